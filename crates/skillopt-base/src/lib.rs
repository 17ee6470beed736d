//! Plumbing that skillopt's loops share: the model client, budgets, redaction, atomic files,
//! journals and subprocesses.
//!
//! This crate is internal to skillopt and may change in any release. Hosts use `skillopt-core`.

pub mod budget;
mod error;
pub mod fs;
pub mod http;
pub mod journal;
pub mod markdown;
pub mod mend;
pub mod model;
pub mod process;
pub mod prompt;
pub mod redact;
pub mod session;
pub mod settings;
#[cfg(feature = "sqlite")]
pub mod sqlite;
pub mod text;
pub mod threads;
pub mod token;

pub use error::{Error, ErrorKind, Result};
