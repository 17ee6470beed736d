//! The only code that writes `SKILL.md` and the journal.

use std::io::{self, Write};

use chrono::{DateTime, Utc};
use skillopt_base::fs::{self, Lock};
use skillopt_base::journal;

use super::{Entry, Event, FORMAT, History};
use crate::{Document, Error, ErrorKind, Result, Skill, Workspace};

/// A skill's history, under the skill's lock.
pub struct Writer<'a> {
    pub(super) workspace: &'a Workspace,
    pub history: History,
    _lock: Lock,
}

impl<'a> Writer<'a> {
    /// Takes the skill's lock, finishes what a crash left undone and journals what others have
    /// written, or gives `None` if the skill is busy.
    pub fn try_open(workspace: &'a Workspace, skill: &Skill) -> Result<Option<Self>> {
        let Some(lock) = skill.try_lock()? else { return Ok(None) };
        let mut history = skill.recent_history()?;
        let confirmed = history.entries.len() - std::mem::take(&mut history.unconfirmed);
        let unconfirmed = history.entries.split_off(confirmed);
        let mut writer = Self { workspace, history, _lock: lock };
        for Entry { at, event } in unconfirmed {
            writer.append_at(at, event)?;
        }
        writer.see_again()?;
        Ok(Some(writer))
    }

    /// Like [`Writer::try_open`], where being busy is an error.
    pub fn open(workspace: &'a Workspace, skill: &Skill) -> Result<Self> {
        Self::try_open(workspace, skill)?.ok_or_else(|| {
            Error::new(ErrorKind::Conflict, "a round is running on this skill")
                .in_file(skill.dir())
                .with_hint("try again when it has ended")
        })
    }

    pub fn append(&mut self, event: Event) -> Result<()> {
        self.append_at(self.workspace.now(), event)
    }

    fn append_at(&mut self, at: DateTime<Utc>, event: Event) -> Result<()> {
        let skill = &self.history.skill;
        let is_news =
            !matches!(event, Event::Started { .. } | Event::Writing { .. } | Event::Seen { .. });
        let ends_a_round = matches!(event, Event::Finished(_));
        let entry = Entry { at, event };
        fs::create_private_dir(&skill.experiments_dir())?;
        journal::append_versioned(&skill.journal_file(), FORMAT, &entry)?;
        self.history.entries.push(entry);
        if is_news {
            // These follow from the journal, so the next write makes up for a failed one.
            let recap = if ends_a_round { self.history.write_recap() } else { Ok(()) };
            let written = [recap, self.history.write_log(), self.history.write_metrics()];
            for error in written.into_iter().filter_map(Result::err) {
                tracing::warn!("not brought up to date: {error}");
            }
        }
        Ok(())
    }

    /// Stores a text under its version id, exactly and unredacted.
    pub fn store(&self, document: &Document) -> Result<String> {
        let (skill, version) = (&self.history.skill, document.version());
        if skill.version(&version).is_err() {
            fs::create_private_dir(&skill.experiments_dir())?;
            fs::create_private_dir(&skill.experiments_dir().join("versions"))?;
            fs::write_atomic(&skill.version_file(&version), &document.to_bytes())?;
        }
        Ok(version)
    }

    /// The live text, if it is still the version `expected`.
    pub fn live(&self, expected: &str) -> Result<Document> {
        let skill = &self.history.skill;
        let live = skill.read().ok().filter(|live| live.version() == expected);
        live.ok_or_else(|| changed(skill))
    }

    /// Replaces the live text `from` by `to` and journals `event`, as one step: whenever the
    /// process dies, the journal and the file agree afterwards.
    pub fn swap(&mut self, from: &Document, to: &Document, event: Event) -> Result<()> {
        self.store(from)?;
        let version = self.store(to)?;
        self.append(Event::Writing { version, then: Box::new(event.clone()) })?;
        let skill = &self.history.skill;
        fs::write_atomic_with(skill.file(), |file| {
            file.write_all(&to.to_bytes())?;
            file.sync_all()?;
            // Hosts and editors take no lock of ours, so look again as late as can be.
            match std::fs::read(skill.file())? == from.to_bytes() {
                true => Ok(()),
                false => Err(io::Error::other(changed(skill))),
            }
        })?;
        self.append(event)
    }
}

fn changed(skill: &Skill) -> Error {
    Error::new(ErrorKind::Conflict, "it has changed since the edit was tested")
        .in_file(skill.file())
        .with_hint("nothing was overwritten; run a new round on the current text")
}
