//! The `claude` and `codex` programs, for users who have a subscription and no key.

mod billing;
mod claude;
mod codex;
mod model;
mod output;
mod trouble;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use billing::Billing;
pub use model::{CliModel, CliSettings};
pub use output::{CliAction, CliOutput};

/// An agent's command-line program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cli {
    /// Claude Code.
    #[serde(alias = "Claude", alias = "claude-code")]
    Claude,
    /// Codex CLI.
    #[serde(alias = "Codex")]
    Codex,
}

impl Cli {
    /// The name of the program.
    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }
}

impl fmt::Display for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.program())
    }
}
