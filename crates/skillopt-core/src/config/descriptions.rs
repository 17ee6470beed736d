//! The `[descriptions]` table.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillopt_store::Error;

/// How skills' descriptions are tested and edited.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Descriptions {
    /// Whether a proven edit of a description goes live unasked, where the mode is `auto`.
    pub auto: bool,
    /// Whose list of skills a description is tested in, if not the workspace's own host:
    /// `claude-code`, `codex`, `codex-descriptions`, `openclaw`, `hermes` or `nanobot`.
    pub host: Option<ListingHost>,
}

/// Whose way of listing skills is meant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ListingHost {
    /// Claude Code.
    #[default]
    ClaudeCode,
    /// Codex as it comes, which lists no descriptions.
    Codex,
    /// Codex with its feature `omit_skill_descriptions` turned off.
    CodexDescriptions,
    /// OpenClaw.
    Openclaw,
    /// Hermes.
    Hermes,
    /// nanobot.
    Nanobot,
}

impl FromStr for ListingHost {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        serde_json::from_value(name.into()).map_err(|e| Error::invalid(e.to_string()))
    }
}

impl std::fmt::Display for ListingHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["Claude Code", "Codex", "Codex", "OpenClaw", "Hermes", "nanobot"][*self as usize])
    }
}
