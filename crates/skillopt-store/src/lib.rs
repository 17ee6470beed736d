//! Text and its secrets, files, journals and subprocesses. It knows nothing of models or skills.
//!
//! This crate is internal to skillopt and may change in any release. Hosts use `skillopt-core`.

pub mod change;
pub mod config;
mod error;
pub mod fs;
pub mod hint;
pub mod journal;
pub mod lenient;
pub mod markdown;
pub mod process;
pub mod redact;
pub mod settings;
#[cfg(feature = "sqlite")]
pub mod sqlite;
pub mod text;
pub mod threads;
pub mod token;

pub use error::{Error, ErrorKind, Result};
