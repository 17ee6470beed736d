//! The parts of a trigger that hosts share, and the plan that puts them in place.

pub(crate) mod checklist;
pub(crate) mod command;
pub(crate) mod draft;
pub(crate) mod hooks;
mod json;
mod marked;
pub(crate) mod plan;
pub(crate) mod receipt;
pub(crate) mod timers;

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use self::command::Trigger;
use crate::Host;

/// What can call the heartbeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// A host's own hook, job or heartbeat.
    Host(Host),
    /// A line in the user's crontab.
    Cron,
    /// A timer of the user's systemd.
    Systemd,
}

impl Target {
    pub(crate) const TIMERS: [Self; 2] = [Self::Cron, Self::Systemd];

    /// The agent host, unless this is a timer of the system.
    pub fn host(self) -> Option<Host> {
        match self {
            Self::Host(host) => Some(host),
            Self::Cron | Self::Systemd => None,
        }
    }

    /// The name that commands take.
    pub fn name(self) -> &'static str {
        match self {
            Self::Host(host) => host.name(),
            Self::Cron => "cron",
            Self::Systemd => "systemd",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let mut all = Host::ALL.iter().copied().map(Self::Host).chain(Self::TIMERS);
        all.find(|target| target.name() == name)
            .ok_or_else(|| de::Error::custom(format!("unknown target `{name}`")))
    }
}
