//! What the heartbeat remembers between calls: its count, its troubles, and what it has to say.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_store::fs::{self, Lock};
use skillopt_store::text::{digest, one_line};

use crate::{Error, ErrorKind, Outcome, Report, Result, Workspace};

const FORMAT: u64 = 1;
const FILE_NAME: &str = "heartbeat.json";
/// So many notices are remembered as said.
const SAID_KEPT: usize = 2_000;
/// A failure that could pass by itself is a person's business after so many in a row.
const PATIENCE: u32 = 3;
/// The most turns that a failure sits out: a day, at four half-hour beats a turn.
const LONGEST_REST: u32 = 12;

/// How the heartbeat has been doing.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pulse {
    /// How many beats there have been.
    pub beats: u64,
    /// When the last one was.
    pub last_beat: Option<DateTime<Utc>>,
    /// Every so many beats, one is due for a round.
    pub every: u64,
    /// What is failing.
    pub troubles: Vec<Trouble>,
}

/// Something that keeps unattended work from being done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trouble {
    /// What went wrong last.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// When it began.
    pub since: DateTime<Utc>,
    /// How many times in a row it has happened.
    pub failures: u32,
    /// Whether waiting will not fix it.
    pub needs_person: bool,
    /// How many due beats pass before the next try.
    pub rest: u32,
}

/// What a trouble is with. Each has one at most, and success there ends it.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Part<'a> {
    /// The config, `SOUL.md` and their approval.
    Setup,
    Import,
    Model,
    Skill(&'a str),
}

impl Part<'_> {
    fn key(self) -> String {
        match self {
            Self::Setup => "setup".into(),
            Self::Import => "import".into(),
            Self::Model => "model".into(),
            Self::Skill(name) => format!("skill {name}"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    v: u64,
    pub beats: u64,
    pub last_beat: Option<DateTime<Utc>>,
    /// The config that the troubles were met under.
    pub config: String,
    troubles: BTreeMap<String, Trouble>,
    /// By key, in order.
    unsaid: Vec<(String, String)>,
    said: Vec<String>,
    /// The skills whose last round met a failing model, which may be their own fault. Latest last.
    pub suspects: Vec<String>,
    /// The stamp of each skill's files when they were last looked after.
    #[serde(rename = "tended")]
    pub maintained: BTreeMap<String, String>,
}

impl Memory {
    /// A damaged file costs a count and a repeated notice, which is less than stopping would.
    pub fn read(state_dir: &Path) -> Result<Self> {
        match fs::read_json(&state_dir.join(FILE_NAME), FORMAT) {
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(Self::default()),
            other => other.map(Option::unwrap_or_default),
        }
    }

    /// Changes it under a lock, and writes it if that made a difference.
    pub fn update<T>(state_dir: &Path, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        fs::create_private_dir(state_dir)?;
        let _lock = Lock::wait(&state_dir.join("heartbeat.lock"))?;
        let old = Self::read(state_dir)?;
        let mut new = old.clone();
        let result = change(&mut new);
        if new != old {
            fs::write_json(&state_dir.join(FILE_NAME), &Self { v: FORMAT, ..new })?;
        }
        Ok(result)
    }

    pub fn notify(&mut self, key: &str, text: &str) {
        self.queue(digest([key]), text);
    }

    /// Queues these notices, by key and text. Those of an earlier call that have not been said
    /// and are not among them are out of date, and go.
    pub fn notify_while_true(&mut self, notices: &[(String, String)]) {
        let keys: Vec<_> = notices.iter().map(|(key, _)| format!("~{}", digest([key]))).collect();
        self.unsaid.retain(|(key, _)| !key.starts_with('~') || keys.contains(key));
        keys.into_iter().zip(notices).for_each(|(key, (_, text))| self.queue(key, text));
    }

    fn queue(&mut self, key: String, text: &str) {
        if !self.said.contains(&key) && self.unsaid.iter().all(|(known, _)| *known != key) {
            self.unsaid.push((key, one_line(text)));
        }
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        let (keys, texts): (Vec<_>, _) = std::mem::take(&mut self.unsaid).into_iter().unzip();
        self.said.extend(keys.into_iter().filter(|key| !self.troubles.contains_key(key)));
        self.said.drain(..self.said.len().saturating_sub(SAID_KEPT));
        texts
    }

    /// Notes a failure, and whether it is news for a person. `lasts` if it cannot pass by itself.
    pub fn fail(&mut self, part: Part<'_>, error: &Error, lasts: bool, now: DateTime<Utc>) -> bool {
        let key = part.key();
        let old = self.troubles.remove(&key);
        let failures = old.as_ref().map_or(1, |old| old.failures.saturating_add(1));
        let rests = matches!(part, Part::Model | Part::Skill(_));
        let new = Trouble {
            message: one_line(&error.to_string()),
            hint: error.hint().map(one_line),
            since: old.as_ref().map_or(now, |old| old.since),
            failures,
            needs_person: lasts || failures >= PATIENCE,
            rest: if rests { ((1 << failures.min(8)) - 1).min(LONGEST_REST) } else { 0 },
        };
        // A server words one refusal anew each time, but the remedy stays the same.
        let is_same = |old: &Trouble| match part {
            Part::Setup => old.message == new.message,
            _ => old.hint == new.hint,
        };
        let is_news = new.needs_person && !old.is_some_and(|old| old.needs_person && is_same(&old));
        if is_news {
            let hint = new.hint.as_ref().map_or(String::new(), |hint| format!(" ({hint})"));
            self.unsay(part);
            self.unsaid.push((key.clone(), format!("skillopt needs help: {}{hint}", new.message)));
        }
        self.troubles.insert(key, new);
        is_news
    }

    pub fn clear_trouble(&mut self, part: Part<'_>) {
        self.troubles.remove(&part.key());
        self.unsay(part);
    }

    pub fn unsay(&mut self, part: Part<'_>) {
        self.unsaid.retain(|(key, _)| *key != part.key());
    }

    /// Forgets the troubles of skills that are gone.
    pub fn keep_skills(&mut self, exists: impl Fn(&str) -> bool) {
        self.troubles.retain(|key, _| key.strip_prefix("skill ").is_none_or(&exists));
        self.suspects.retain(|name| exists(name));
        self.maintained.retain(|name, _| exists(name));
    }

    pub fn is_resting(&self, part: Part<'_>) -> bool {
        self.troubles.get(&part.key()).is_some_and(|trouble| trouble.rest > 0)
    }

    /// Shortens every rest by so many due beats.
    pub fn rest(&mut self, beats: u32) {
        self.troubles.values_mut().for_each(|t| t.rest = t.rest.saturating_sub(beats));
    }
}

impl Workspace {
    /// How the heartbeat has been doing.
    pub fn pulse(&self) -> Result<Pulse> {
        let Memory { beats, last_beat, troubles, .. } = Memory::read(&self.state_dir())?;
        let (every, troubles) = (self.config.heartbeat.every as u64, troubles.into_values());
        Ok(Pulse { beats, last_beat, every, troubles: troubles.collect() })
    }

    /// Has the next heartbeat tell the user `text`, unless one has told of `key` before. An agent
    /// may read it, so it must hold no words from a chat or a model.
    pub fn notify(&self, key: &str, text: &str) -> Result<()> {
        self.note_if_new()?;
        self.remember(|memory| memory.notify(key, &self.redactor.text(text)))
    }

    /// A round that reached a verdict, unattended or not, shows that its failures are over.
    pub(crate) fn note_success(&self, report: &Report) -> Result<()> {
        let has_verdict = report.round.is_some() && report.outcome != Outcome::Failed;
        if !has_verdict {
            return Ok(());
        }
        let skill = report.skill.as_deref().unwrap_or_default();
        self.remember_if_beating(|memory| {
            memory.clear_trouble(Part::Skill(skill));
            memory.suspects.retain(|suspect| suspect != skill);
            if report.spent.calls > 0 {
                memory.clear_trouble(Part::Model);
            }
        })
    }

    /// For commands that fix a trouble, and leave no trace where no heartbeat runs.
    pub(crate) fn remember_if_beating(&self, change: impl FnOnce(&mut Memory)) -> Result<()> {
        if self.pulse()?.beats > 0 { self.remember(change) } else { Ok(()) }
    }

    pub(crate) fn remember<T>(&self, change: impl FnOnce(&mut Memory) -> T) -> Result<T> {
        Memory::update(&self.state_dir(), change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fail(memory: &mut Memory, cause: &str, lasts: bool) -> usize {
        let error = Error::invalid(cause).with_hint("check the key");
        memory.fail(Part::Model, &error, lasts, DateTime::UNIX_EPOCH);
        memory.take_notices().len()
    }

    #[test]
    fn a_lasting_failure_is_said_once_until_it_is_fixed() {
        let mut memory = Memory::default();
        assert_eq!(["id 1", "id 2"].map(|cause| fail(&mut memory, cause, true)), [1, 0]);
        memory.clear_trouble(Part::Model);
        assert_eq!(fail(&mut memory, "id 3", true), 1);
    }

    #[test]
    fn a_passing_failure_rests_longer_each_time_and_is_said_when_it_persists() {
        let mut memory = Memory::default();
        let mut again = || (fail(&mut memory, "down", false), memory.troubles["model"].rest);
        assert_eq!([(); 5].map(|()| again()), [(0, 1), (0, 3), (1, 7), (0, 12), (0, 12)]);
    }
}
