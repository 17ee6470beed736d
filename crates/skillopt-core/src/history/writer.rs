//! The only code that writes `SKILL.md` and the journal.

use skillopt_store::change::FileChange;
use skillopt_store::fs::{self, Lock};
use skillopt_store::journal;

use super::format::FORMAT;
use super::{Entry, Event, History, discard_work};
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
        let mut writer = Self { workspace, history: skill.recent_history()?, _lock: lock };
        writer.history.problems().iter().for_each(|problem| tracing::warn!("{problem}"));
        writer.recover()?;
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

    fn recover(&mut self) -> Result<()> {
        if self.history.is_unconfirmed {
            self.confirm()?
        } else {
            self.derive()
        }
        let skill = &self.history.skill;
        // Skills get published, so nothing of ours may stay beside `SKILL.md`.
        warn(fs::remove_leftovers(&fs::real_folder(skill.file())));
        if self.history.interrupted().is_none() {
            warn(discard_work(skill));
        }
        Ok(())
    }

    pub fn append(&mut self, event: Event) -> Result<()> {
        self.confirm()?;
        let entry = Entry { at: self.workspace.now(), event };
        self.journal(&entry)?;
        self.history.entries.push(entry);
        self.derive();
        Ok(())
    }

    /// Journals the last entry, if so far only the live file shows that it took effect.
    fn confirm(&mut self) -> Result<()> {
        if let Some(entry) = self.history.entries.last().filter(|_| self.history.is_unconfirmed) {
            self.journal(entry)?;
            self.history.is_unconfirmed = false;
            self.derive();
        }
        Ok(())
    }

    fn journal(&self, entry: &Entry) -> Result<()> {
        let skill = &self.history.skill;
        skill.prepare_records()?;
        fs::create_private_dir(&skill.experiments_dir())?;
        journal::append_versioned(&skill.journal_file(), FORMAT, entry)
    }

    /// Writes what follows from the journal's last entry. The next writer makes up for a failure.
    fn derive(&self) {
        match self.history.events().next_back() {
            None | Some(Event::Started { .. } | Event::Writing { .. } | Event::Seen { .. }) => {
                return;
            }
            Some(Event::Finished(_)) => warn(self.history.write_recap()),
            Some(_) => {}
        }
        warn(self.history.write_log());
        warn(self.history.write_metrics());
    }

    /// Stores a text under its version id, exactly and unredacted.
    pub fn store(&self, document: &Document) -> Result<String> {
        let (skill, version) = (&self.history.skill, document.version());
        if skill.version(&version).is_err() {
            skill.prepare_records()?;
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
    /// process dies, the journal and the file agree afterwards. After an error, the file is as it was.
    pub fn swap(&mut self, from: &Document, to: &Document, event: Event) -> Result<()> {
        if self.history.skill.is_in_plugin() {
            return Err(Error::invalid("a plugin's skill is not edited")
                .in_file(self.history.skill.file())
                .with_hint("copy it into `skills/`, and work on the copy"));
        }
        self.store(from)?;
        let version = self.store(to)?;
        self.append(Event::Writing { version, then: Box::new(event.clone()) })?;
        let skill = &self.history.skill;
        let (before, after) = (Some(from.to_bytes()), Some(to.to_bytes()));
        let applied = FileChange { file: skill.file().into(), before, after }.apply();
        applied.map_err(|e| if e.kind() == ErrorKind::Conflict { changed(skill) } else { e })?;
        // It has happened, even if the journal cannot take this line now.
        self.history.entries.push(Entry { at: self.workspace.now(), event });
        self.history.is_unconfirmed = true;
        warn(self.confirm());
        Ok(())
    }
}

fn warn(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("not brought up to date: {error}");
    }
}

fn changed(skill: &Skill) -> Error {
    Error::new(ErrorKind::Conflict, "it has changed since the edit was tested")
        .in_file(skill.file())
        .with_hint("nothing was overwritten; run a new round on the current text")
}
