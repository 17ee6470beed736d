//! A bot's answer, as it stands in `inbox/<bot>.ack`. Bots write it by hand too, so it is read
//! with more patience than a plan.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_base::Result;
use skillopt_core::internal::from_yaml;

/// What has become of an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The bot has said nothing of it.
    Pending,
    /// It is in the bot's files.
    #[serde(alias = "accepted", alias = "accept", alias = "adopt", alias = "采纳")]
    Adopted,
    /// The bot turned it down.
    #[serde(alias = "refused", alias = "reject", alias = "拒绝")]
    Rejected,
    /// The bot wants it, but it has to wait for the next promotion or for a person.
    Waiting,
    /// It could not be applied, as when its entry is gone.
    Skipped,
    /// It was adopted, and taken back.
    Undone,
}

impl Decision {
    /// Whether the last word has not been said.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Waiting)
    }

    pub(crate) fn is_veto(self) -> bool {
        matches!(self, Self::Rejected | Self::Undone)
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub id: String,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[serde(deserialize_with = "crate::or_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<DateTime<Utc>>,
}

/// The rulings on one plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answers {
    pub plan: String,
    /// Why the plan was refused whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert: Option<String>,
    pub decisions: Vec<Ruling>,
}

impl Answers {
    pub fn on(&self, id: &str) -> Option<&Ruling> {
        self.decisions.iter().find(|ruling| ruling.id == id)
    }

    /// Takes a ruling, in place of an earlier one on the same item.
    pub fn set(&mut self, ruling: Ruling) {
        match self.decisions.iter_mut().find(|known| known.id == ruling.id) {
            Some(known) => *known = ruling,
            None => self.decisions.push(ruling),
        }
    }

    pub fn is_final(&self) -> bool {
        self.decisions.iter().all(|ruling| !ruling.decision.is_open())
    }
}

/// The answers on the latest plan, and again those on earlier ones: an acknowledgement may replace
/// one that was not yet collected.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ack {
    plan: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    alert: Option<String>,
    #[serde(deserialize_with = "crate::or_empty")]
    decisions: Vec<Ruling>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Answers>,
}

impl Ack {
    /// The latest answers come first.
    pub fn read(text: &str) -> Result<Vec<Answers>> {
        let ack: Option<Self> = from_yaml(text, "docs/supervisor.md shows its form")?;
        let Self { plan, alert, decisions, earlier } = ack.unwrap_or_default();
        Ok([Answers { plan, alert, decisions }].into_iter().chain(earlier).collect())
    }

    pub fn write(latest: Answers, earlier: Vec<Answers>) -> Result<String> {
        let Answers { plan, alert, decisions } = latest;
        super::to_yaml(&Self { plan, alert, decisions, earlier })
    }
}
