//! The skillopt engine.

mod case;

pub use case::{Case, Signal, SignalSource, Speaker, ToolCall, Turn};
pub use skillopt_base::{Error, ErrorKind, Result};
