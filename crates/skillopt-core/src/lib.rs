//! The skillopt engine.

mod case;
pub mod signal;
mod soul;

pub use case::{Case, Signal, SignalSource, Speaker, ToolCall, Turn};
pub use skillopt_base::{Error, ErrorKind, Result};
pub use soul::Limits;
