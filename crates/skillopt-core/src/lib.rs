//! The skillopt engine.

mod case;
pub mod signal;

pub use case::{Case, Signal, SignalSource, Speaker, ToolCall, Turn};
pub use skillopt_base::{Error, ErrorKind, Result};
