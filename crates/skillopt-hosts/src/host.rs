//! The agent hosts whose transcripts can be read.

use std::fmt;
use std::str::FromStr;

use skillopt_store::{Error, text};

/// A program that runs an agent and keeps its chats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Host {
    /// nanobot.
    Nanobot,
    /// OpenClaw.
    OpenClaw,
    /// Claude Code.
    ClaudeCode,
    /// Codex CLI.
    Codex,
    /// Hermes.
    Hermes,
    /// Any other host, through OpenAI-style messages in JSON Lines.
    Messages,
}

impl Host {
    /// Every host.
    pub const ALL: &[Self] = &[
        Self::Nanobot,
        Self::OpenClaw,
        Self::ClaudeCode,
        Self::Codex,
        Self::Hermes,
        Self::Messages,
    ];

    /// The name that commands take and cases store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nanobot => "nanobot",
            Self::OpenClaw => "openclaw",
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Hermes => "hermes",
            Self::Messages => "openai",
        }
    }

    /// The name of the host's folder in a home folder.
    pub(crate) fn folder(self) -> Option<&'static str> {
        match self {
            Self::Nanobot => Some(".nanobot"),
            Self::OpenClaw => Some(".openclaw"),
            Self::ClaudeCode => Some(".claude"),
            Self::Codex => Some(".codex"),
            Self::Hermes => Some(".hermes"),
            Self::Messages => None,
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match text::words(name).concat().as_str() {
            "nanobot" => Ok(Self::Nanobot),
            "openclaw" => Ok(Self::OpenClaw),
            "claudecode" | "claude" => Ok(Self::ClaudeCode),
            "codex" | "codexcli" => Ok(Self::Codex),
            "hermes" | "hermesagent" => Ok(Self::Hermes),
            "openai" | "messages" | "generic" | "jsonl" => Ok(Self::Messages),
            _ => {
                let names: Vec<_> = Self::ALL.iter().map(|host| host.name()).collect();
                let name = text::one_line(name);
                Err(Error::invalid(format!("`{name}` is not a host ({})", names.join(", "))))
            }
        }
    }
}
