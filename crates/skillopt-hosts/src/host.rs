//! The names of the hosts. How to find, read, install and run one is in its folder under `hosts/`.

use std::fmt;
use std::str::FromStr;

use skillopt_store::{Error, text};

/// Declares [`Host`] from each host's name and the other names that a user may type for it.
macro_rules! hosts {
    ($($(#[$doc:meta])* $host:ident = $name:literal $(| $alias:literal)*,)*) => {
        /// A program that runs an agent and keeps its chats.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Host {
            $($(#[$doc])* $host,)*
        }

        impl Host {
            /// Every host.
            pub const ALL: &[Self] = &[$(Self::$host),*];

            fn names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$host => &[$name $(, $alias)*],)*
                }
            }
        }
    };
}

hosts! {
    /// nanobot.
    Nanobot = "nanobot",
    /// OpenClaw.
    OpenClaw = "openclaw",
    /// Claude Code.
    ClaudeCode = "claude-code" | "claude",
    /// Codex CLI.
    Codex = "codex" | "codex-cli",
    /// Hermes.
    Hermes = "hermes" | "hermes-agent",
    /// Any other host, through OpenAI-style messages in JSON Lines.
    Messages = "openai" | "messages" | "generic" | "jsonl",
}

impl Host {
    /// The name that commands take and cases store.
    pub fn name(self) -> &'static str {
        self.names()[0]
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
        let typed = text::words(name).concat();
        let is_meant = |host: &&Self| host.names().iter().any(|it| it.replace('-', "") == typed);
        Self::ALL.iter().find(is_meant).copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|host| host.name()).collect();
            let name = text::one_line(name);
            Error::invalid(format!("`{name}` is not a host ({})", names.join(", ")))
        })
    }
}
