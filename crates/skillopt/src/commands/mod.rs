//! One file per command.

pub mod calibrate;
pub mod cases;
pub mod dashboard;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod eval;
pub mod heartbeat;
pub mod import;
pub mod init;
pub mod install;
pub mod lessons;
pub mod log;
pub mod mcp;
pub mod promote;
pub mod react;
pub mod record;
pub mod report;
pub mod review;
pub mod round;
pub mod signal;
pub mod spec;
pub mod status;
pub mod supervisor;
pub mod trust;
pub mod watch;
