//! A skill on disk: its folder, its text, and where its cases and history live.

mod discover;
mod document;
mod edit;
mod outline;
mod places;
mod protect;
mod steps;
mod tuning;

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_base::Result;
use skillopt_base::fs::{self, Lock};

pub(crate) use discover::{discover, find_plain};
pub use document::Document;
pub(crate) use edit::Edit;
pub(crate) use outline::Outline;
pub(crate) use places::Places;
pub(crate) use steps::doubles_step;

use crate::workspace::STATE_FOLDER;

/// Our own folders within a skill's. No replay may see them.
pub(crate) const DATA_FOLDERS: [&str; 2] = ["eval", "experiments"];

/// A skill of a workspace. This is its place; [`Skill::read`] gives its text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    name: String,
    dir: PathBuf,
    file: PathBuf,
    data: PathBuf,
    form: Form,
    in_plugin: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Folder,
    /// One file in Claude Code's `commands/`, where any other Markdown file would be a command too.
    Command,
}

/// The folder within `parent` for the skill called `name`. Windows allows no colon there.
fn folder_in(parent: &Path, name: &str) -> PathBuf {
    parent.join(name.replace(':', "+"))
}

impl Skill {
    /// The name of its folder. Where two skills share one, their categories are part of the name.
    /// A plugin's skill is called `plugin:name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The real path of its folder, which identifies it across workspaces. A command has none, and
    /// gives one of ours that may not exist yet.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Its `SKILL.md`, in whatever letter case it has, or a command's own file.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Whether a plugin brought it. Its cases are gathered, but it is never edited: the plugin's
    /// next update would undo that.
    pub fn is_in_plugin(&self) -> bool {
        self.in_plugin
    }

    /// Whether its frontmatter has nanobot put it into every prompt, of which no chat shows a trace.
    #[doc(hidden)]
    pub fn is_always_loaded(&self) -> bool {
        let Ok(document) = self.read() else { return false };
        let front = document.text()[document.outline().frontmatter.clone()].trim();
        let yaml = front.trim_start_matches("---").trim_end_matches("---");
        let Ok(fields) = serde_saphyr::from_str::<Value>(yaml) else {
            // Many descriptions have a colon that YAML does not allow.
            return yaml.lines().any(|line| line.trim_end() == "always: true");
        };
        let quoted = fields["metadata"].as_str().and_then(|json| serde_json::from_str(json).ok());
        let metadata: &Value = quoted.as_ref().unwrap_or(&fields["metadata"]);
        let own = metadata.get("nanobot").unwrap_or(&metadata["openclaw"]);
        fields["always"] == true || own["always"] == true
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
        self.form == Form::Folder && self.data == self.dir
    }

    /// Has git ignore the workspace's own folder, if the records are to be the first thing in it.
    pub(crate) fn prepare_state_folder(&self) -> Result<()> {
        let folder = self.data.ancestors().nth(2).filter(|it| it.ends_with(STATE_FOLDER));
        folder.map_or(Ok(()), fs::create_private_dir)
    }

    /// Takes the right to run a round on the skill or to write it, unless someone holds that.
    /// The lock is on the real folder, so it holds across workspaces that share the skill.
    pub(crate) fn try_lock(&self) -> Result<Option<Lock>> {
        if self.form == Form::Command {
            self.prepare_state_folder()?;
            fs::create_private_dir(&self.dir)?;
        }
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
        let data = match self.holds_its_records() {
            true => data_dir.join(&self.name),
            false => folder_in(data_dir, &self.name),
        };
        if has_records && !self.data.starts_with(workspace) && !data.exists() {
            return Ok(self);
        }
        let before = std::mem::replace(&mut self.data, data);
        for (folder, proof) in DATA_FOLDERS.into_iter().zip(["cases.jsonl", "journal.jsonl"]) {
            let (old, new) = (before.join(folder), self.data.join(folder));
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
