//! Drives the binary as a user would, in scratch folders and against scripted models on loopback.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

mod calibrate;
mod candidate;
mod cases;
mod cli_model;
mod curate;
mod dashboard;
mod demo;
mod doctor;
mod eval;
mod faults;
mod heartbeat;
mod host_replay;
mod import;
mod init;
mod install;
mod library;
mod mcp;
mod modes;
mod privacy;
mod released;
mod report;
mod rewrite;
mod round;
mod sandbox;
mod script;
mod shell;
mod signal;
mod spec;
mod status;
mod story;
mod supervisor;
mod text;
mod tools;
mod trouble;
mod upkeep;
