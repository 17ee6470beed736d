//! The skillopt engine.

mod case;
mod gate;
pub mod import;
pub mod signal;
mod soul;
#[doc(hidden)]
pub mod stats;

pub use case::{Case, Signal, SignalSource, Speaker, ToolCall, Turn};
pub use gate::{Cause, Comparison, Verdict};
pub use import::{CaseSource, ImportReport, REPLAY_FOLDER_PREFIX, REPLAY_MARK};
pub use skillopt_base::{Error, ErrorKind, Result};
pub use soul::Limits;

mod config;
mod metric;
mod skill;
mod workspace;

pub use case::{Cases, read_cases};
pub use config::Mode;
pub use metric::Metric;
pub use skill::{Document, Skill};
pub use workspace::{Skills, Workspace};

/// Compiles a pattern that is written in this crate.
pub(crate) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a built-in pattern is valid")
}
