//! The skillopt engine.

mod case;
mod gate;
pub mod signal;
mod soul;
mod stats;

pub use case::{Case, Signal, SignalSource, Speaker, ToolCall, Turn};
pub use gate::{Cause, Comparison, Verdict};
pub use skillopt_base::{Error, ErrorKind, Result};
pub use soul::Limits;
