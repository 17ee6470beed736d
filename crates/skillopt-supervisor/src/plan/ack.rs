//! A bot's answer, as it stands in `inbox/<bot>.ack`. Bots write it by hand too, so it is read
//! with more patience than a plan.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillopt_store::config::from_yaml;
use skillopt_store::text::fold;
use skillopt_store::{Error, Result};

use super::{Key, Plan};

/// What has become of an item.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", from = "String")]
#[non_exhaustive]
pub enum Decision {
    /// The bot has said nothing of it.
    #[default]
    Pending,
    /// It is in the bot's files.
    Adopted,
    /// The bot turned it down.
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

/// A word that is not known decides nothing, and costs no other item its decision.
impl From<String> for Decision {
    fn from(word: String) -> Self {
        match fold(&word).trim_matches(|c: char| !c.is_alphanumeric()).trim_start_matches('已') {
            "adopted" | "adopt" | "accepted" | "accept" | "applied" | "采纳" | "接受" => {
                Self::Adopted
            }
            "rejected" | "reject" | "refused" | "declined" | "拒绝" | "不采纳" => {
                Self::Rejected
            }
            "waiting" | "等待" => Self::Waiting,
            "skipped" | "跳过" => Self::Skipped,
            "undone" => Self::Undone,
            _ => Self::Pending,
        }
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
    #[serde(default, deserialize_with = "crate::or_default")]
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[serde(deserialize_with = "crate::or_default")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "time")]
    pub at: Option<DateTime<Utc>>,
    /// Of the item as it then was. A ruling that is written by hand has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
}

/// A time that cannot be read is as good as none.
fn time<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<DateTime<Utc>>, D::Error> {
    Ok(Option::<String>::deserialize(input)?.and_then(|text| text.parse().ok()))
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

    /// The last ruling on an item that said the same.
    pub fn by_digest(&self, key: &Key) -> Option<&Ruling> {
        self.decisions.iter().rfind(|ruling| ruling.digest == key.digest)
    }

    /// The answers with one ruling for each of these items, in their order.
    pub fn about(&self, keys: &[Key]) -> Self {
        let on = |key: &Key| {
            let is_named = |it: &&Ruling| it.digest.is_empty() && fold(&it.id) == fold(&key.id);
            let given = self.by_digest(key).or_else(|| self.decisions.iter().rfind(is_named));
            Ruling {
                id: key.id.clone(),
                decision: given.map_or(Decision::Pending, |it| it.decision),
                reason: given.map(|it| it.reason.clone()).unwrap_or_default(),
                at: given.and_then(|it| it.at),
                digest: key.digest.clone(),
            }
        };
        let decisions = keys.iter().map(on).collect();
        Self { plan: self.plan.clone(), alert: self.alert.clone(), decisions }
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
    #[serde(skip_deserializing)]
    v: u64,
    plan: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    alert: Option<String>,
    #[serde(deserialize_with = "crate::or_default")]
    decisions: Vec<Ruling>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Answers>,
    /// The plans as they were decided. The Supervisor may not have seen them so.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    plans: Vec<Plan>,
}

impl Ack {
    /// Fails if a newer release wrote `text`.
    pub fn check_version(text: &str) -> Result<()> {
        super::check_version(unfenced(text))
    }

    /// The answers, of which the latest come first, and the copies of their plans.
    pub fn read(text: &str) -> Result<(Vec<Answers>, Vec<Plan>)> {
        Self::check_version(text)?;
        let hint =
            "correct or remove it; the plan stays open, and docs/supervisor.md shows the form";
        let ack: Option<Self> = from_yaml(unfenced(text), hint)?;
        let Self { plan, alert, decisions, earlier, mut plans, .. } = ack.unwrap_or_default();
        // No decisions close the plan, so decisions under a mistyped key must not pass for none.
        let fields: Value = from_yaml(unfenced(text), hint).unwrap_or_default();
        let stray = fields.as_object().into_iter().flatten().find(|(key, value)| {
            (value.is_array() || value.is_object())
                && !["decisions", "earlier", "plans"].contains(&key.as_str())
        });
        if let Some((key, _)) = stray.filter(|_| decisions.is_empty()) {
            return Err(
                Error::invalid(format!("it has `{key}`, and no `decisions`")).with_hint(hint)
            );
        }
        plans.retain(|plan| !plan.id.is_empty() && plan.check().is_ok());
        Ok(([Answers { plan, alert, decisions }].into_iter().chain(earlier).collect(), plans))
    }

    pub fn write(latest: Answers, earlier: Vec<Answers>, plans: Vec<Plan>) -> Result<String> {
        let Answers { plan, alert, decisions } = latest;
        super::to_yaml(&Self { v: super::FORMAT, plan, alert, decisions, earlier, plans })
    }
}

/// A model may write the file as it would a message, in a code span or block.
fn unfenced(text: &str) -> &str {
    let Some(inner) = text.trim().strip_prefix('`') else { return text };
    let block = inner.strip_prefix("``").and_then(|rest| rest.split_once('\n'));
    block.map_or(inner, |(_language, lines)| lines).trim_matches('`')
}
