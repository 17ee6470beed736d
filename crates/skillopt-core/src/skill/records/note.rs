//! The note in a folder of records that says whose they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_store::fs;

use super::Likeness;
use crate::{Result, Skill};

const FORMAT: u64 = 1;
pub(super) const FILE: &str = "skill.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Note {
    v: u64,
    /// Each name that the skill has had, the first one first and today's last.
    pub names: Vec<String>,
    pub file: String,
    pub likeness: Likeness,
    /// The folders in which records had to be left after they were copied, and their stamps then.
    pub left: BTreeMap<String, String>,
}

impl Note {
    pub fn read(data: &Path) -> Option<Self> {
        fs::read_json(&data.join(FILE), FORMAT).ok().flatten()
    }

    /// Whether the skill is still there, and only not among `skills`: another workspace's, say.
    pub fn is_held_by_other(&self, skills: &[Skill]) -> bool {
        let file = PathBuf::from(&self.file);
        file.exists() && skills.iter().all(|skill| skill.file() != file)
    }

    /// Brings the note in `data` up to date with `skill`, and with what `change` does.
    pub fn update(data: &Path, skill: &Skill, change: impl FnOnce(&mut Self)) -> Result<()> {
        let path = data.join(FILE);
        let old: Self = match fs::read_json(&path, FORMAT) {
            Err(error) if error.kind() == crate::ErrorKind::Invalid => Self::default(),
            read => read?.unwrap_or_default(),
        };
        let mut new = Self { v: FORMAT, ..old.clone() };
        if skill.file().exists() {
            (new.file, new.likeness) = (skill.file().to_string_lossy().into(), Likeness::of(skill));
        }
        if !new.names.iter().any(|name| name == skill.name()) {
            new.names.push(skill.name().into());
        }
        change(&mut new);
        if new == old { Ok(()) } else { fs::write_json(&path, &new) }
    }
}

impl Skill {
    /// Makes the folder of its records ready to be written.
    pub(crate) fn prepare_records(&self) -> Result<()> {
        let state = self.state()?;
        if self.holds_its_records() {
            return Ok(());
        }
        state.prepare_for(self.data_dir())?;
        Note::update(self.data_dir(), self, |_| ())
    }

    /// The same for the folder of its cases.
    pub(crate) fn prepare_eval(&self) -> Result<()> {
        self.prepare_records()?;
        super::prepare_eval_dir(&self.eval_dir())
    }

    /// Whether its records were last written for this very folder.
    pub(crate) fn has_known_records(&self) -> bool {
        self.holds_its_records()
            || Note::read(self.data_dir()).is_some_and(|note| note.likeness.is_same_folder(self))
    }

    /// The names under which its records were written, the first one first.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names = Note::read(self.data_dir()).unwrap_or_default().names;
        names.extend(names.is_empty().then(|| self.name().into()));
        names
    }

    /// What its findings' ids derive from, so that a new name pays for no reading again.
    pub(crate) fn first_name(&self) -> String {
        self.names().swap_remove(0)
    }
}
