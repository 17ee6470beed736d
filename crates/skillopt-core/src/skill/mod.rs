//! A skill on disk: its folder, its text, and where its cases and history live.

mod discover;
mod document;
mod edit;
mod outline;
mod protect;
mod steps;
mod tuning;

use std::path::{Path, PathBuf};

use skillopt_base::Result;
use skillopt_base::fs::{self, Lock};

pub(crate) use discover::{discover, find_plain};
pub use document::Document;
pub(crate) use edit::Edit;
pub(crate) use outline::Outline;

/// Our own folders within a skill's. No replay may see them.
pub(crate) const DATA_FOLDERS: [&str; 2] = ["eval", "experiments"];

/// A skill of a workspace. This is its place; [`Skill::read`] gives its text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    name: String,
    dir: PathBuf,
    file: PathBuf,
    data: PathBuf,
}

impl Skill {
    /// The name of its folder. Where two skills share one, their categories are part of the name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The real path of its folder, which identifies it across workspaces.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Its `SKILL.md`, in whatever letter case it has.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The live text.
    pub fn read(&self) -> Result<Document> {
        Document::read(&self.file)
    }

    /// The folder of its cases and of all that quotes them.
    pub fn eval_dir(&self) -> PathBuf {
        self.data.join(DATA_FOLDERS[0])
    }

    /// The folder of its journal, log and versions.
    pub fn experiments_dir(&self) -> PathBuf {
        self.data.join(DATA_FOLDERS[1])
    }

    /// Whether its cases and history lie in its own folder, and go when that is replaced.
    #[doc(hidden)]
    pub fn holds_its_records(&self) -> bool {
        self.data == self.dir
    }

    /// Takes the right to run a round on the skill or to write it, unless someone holds that.
    /// The lock is on the real folder, so it holds across workspaces that share the skill.
    pub(crate) fn try_lock(&self) -> Result<Option<Lock>> {
        Lock::try_take_folder(&self.dir).or_else(|_| {
            // Windows and some network file systems lock files only.
            fs::create_private_dir(&self.experiments_dir())?;
            Lock::try_take(&self.experiments_dir().join("lock"))
        })
    }

    /// Keeps cases and history under `data_dir`, taking along what the skill's folder holds. The
    /// records of a skill that is linked in from outside `workspace` are another's too, and stay.
    pub(crate) fn with_data_in(mut self, data_dir: &Path, workspace: &Path) -> Result<Self> {
        let has_records = self.cases_file().exists() || self.journal_file().exists();
        if has_records && !self.dir.starts_with(workspace) && !data_dir.join(&self.name).exists() {
            return Ok(self);
        }
        self.data = data_dir.join(&self.name);
        for (folder, proof) in DATA_FOLDERS.into_iter().zip(["cases.jsonl", "journal.jsonl"]) {
            let (old, new) = (self.dir.join(folder), self.data.join(folder));
            if old.join(proof).exists() && !new.exists() {
                fs::create_private_dir(&self.data)?;
                std::fs::rename(&old, &new).map_err(|e| {
                    let hint = format!("move it to {} yourself, as data_dir asks", new.display());
                    crate::Error::io("move", &old, &e).with_hint(hint)
                })?;
                tracing::warn!("moved {} to {}, as data_dir asks", old.display(), new.display());
            }
        }
        Ok(self)
    }
}
