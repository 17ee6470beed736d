//! A skill on disk: its folder, and where its cases and history lie.

mod discover;
mod instructions;
mod parts;
mod places;
pub(crate) mod records;

use std::path::{Path, PathBuf};

use skillopt_store::Result;
use skillopt_store::fs::{self, Lock};

pub(crate) use self::discover::{discover, find_plain};
pub(crate) use self::parts::Scope;
pub(crate) use self::places::Places;
use self::records::State;
use crate::{Document, Error};

/// The folders of a skill's records. No replay may see one that lies in the skill's own.
pub(crate) const DATA_FOLDERS: [&str; 2] = ["eval", "experiments"];

/// A skill of a workspace, or an instruction file that is improved like one. This is its place;
/// [`Skill::read`] gives its text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skill {
    name: String,
    dir: PathBuf,
    file: PathBuf,
    data: PathBuf,
    /// The folder of the workspace that keeps its records, or why they cannot be written.
    state: Result<State, Error>,
    form: Form,
    in_plugin: bool,
    /// For an instruction file: the folder that it steers, and the names by which hosts load it.
    project: Option<PathBuf>,
    loaded_as: Vec<&'static str>,
    /// For a part: its owner, and its path from there.
    part_of: Option<(Box<Skill>, String)>,
    /// A copy of its folder as it was, whose tests count too.
    pub(crate) earlier: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Folder,
    /// A command or an instruction file, whose folder is not its own.
    File,
}

impl Skill {
    /// A skill whose records have no place yet.
    fn new(name: String, dir: PathBuf, file: PathBuf, form: Form, in_plugin: bool) -> Self {
        let (data, state, project, loaded_as) =
            (dir.clone(), Ok(State::default()), None, Vec::new());
        Self {
            name,
            dir,
            file,
            data,
            state,
            form,
            in_plugin,
            project,
            loaded_as,
            part_of: None,
            earlier: None,
        }
    }

    /// A skill of which only the records are left.
    pub(crate) fn former(name: String, data: PathBuf, state: State) -> Self {
        Self { state: Ok(state), ..Self::new(name, data, PathBuf::new(), Form::File, false) }
    }

    /// The skills under `folder`, for their names and texts. No config is read, so their records
    /// are not found.
    pub fn all_under(folder: &Path) -> Vec<Self> {
        discover(folder).0
    }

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

    /// The instruction files of the workspace at `root`, whose records have no place yet.
    pub(crate) fn instruction_files(root: &Path) -> Vec<Self> {
        instructions::all(root)
    }

    /// Whether it is no skill, but a file such as `CLAUDE.md`, or one that is loaded along with that.
    pub fn is_instruction_file(&self) -> bool {
        self.owner().project.is_some()
    }

    /// The folder in which it steers a host that loads the instruction file `name`, if it does.
    pub fn steers_as(&self, name: &str) -> Option<&Path> {
        self.project.as_deref().filter(|_| self.loaded_as.contains(&name))
    }

    /// Whether its frontmatter has nanobot put it into every prompt, of which no chat shows a trace.
    pub fn is_always_loaded(&self) -> bool {
        !self.is_instruction_file() && self.read().is_ok_and(|text| text.is_always_loaded())
    }

    /// Whether it is a skill proper, and no command, part or instruction file.
    pub(crate) fn is_in_a_folder(&self) -> bool {
        self.form == Form::Folder
    }

    /// Its files but `SKILL.md` and our own, relative to its folder. Unless `all` is set, only
    /// those that a model may be shown: none that is hidden or that a link brings in from outside.
    pub(crate) fn other_files(&self, all: bool) -> Vec<PathBuf> {
        if self.project.is_some() || self.part_of.is_some() {
            return Vec::new();
        }
        let walk = walkdir::WalkDir::new(self.dir()).min_depth(1).follow_links(all);
        let wanted = walk.sort_by_file_name().into_iter().filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            let is_ours = DATA_FOLDERS.contains(&&*name) || name.eq_ignore_ascii_case("skill.md");
            // `evals/` holds the expected answers of the skill's own test cases.
            let is_private = name == ".git" || (entry.depth() == 1 && (is_ours || name == "evals"));
            !is_private && (all || !(name.starts_with('.') || name == "node_modules"))
        });
        let files = wanted.flatten().filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| Some(entry.path().strip_prefix(self.dir()).ok()?.into())).collect()
    }

    /// The live text.
    pub fn read(&self) -> Result<Document> {
        Document::read(&self.file)
    }

    /// The folder of its records, which holds [`Skill::eval_dir`] and [`Skill::experiments_dir`]. It
    /// may not exist yet.
    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    /// The folder of its cases and of all that quotes them.
    pub fn eval_dir(&self) -> PathBuf {
        self.data.join(DATA_FOLDERS[0])
    }

    /// The folder of its journal, log and versions.
    pub fn experiments_dir(&self) -> PathBuf {
        self.data.join(DATA_FOLDERS[1])
    }

    pub(crate) fn findings_dir(&self) -> PathBuf {
        self.owner().eval_dir().join("findings")
    }

    /// The files of what a model made of its moments, of the needs' checks, and of what the user
    /// decided on findings.
    pub(crate) fn findings_files(&self) -> [PathBuf; 3] {
        ["readings.jsonl", "checks.jsonl", "decisions.jsonl"]
            .map(|name| self.findings_dir().join(name))
    }

    /// Whether its cases and history lie in its own folder, and go when that is replaced.
    pub(crate) fn holds_its_records(&self) -> bool {
        self.form == Form::Folder && self.data == self.dir
    }

    /// Whether it has a folder that only its author writes.
    pub(crate) fn has_own_folder(&self) -> bool {
        self.form == Form::Folder && !self.in_plugin
    }

    pub(crate) fn state(&self) -> Result<&State> {
        self.state.as_ref().map_err(Clone::clone)
    }

    pub(crate) fn keep_records_in(&mut self, data: PathBuf, state: State) {
        if self.form == Form::File {
            self.dir.clone_from(&data);
        }
        (self.data, self.state) = (data, Ok(state));
    }

    /// Has its records read where they lie. With a `failure` to move them, none can be written.
    pub(crate) fn leave_records_in(&mut self, data: PathBuf, failure: Option<Error>) {
        self.data = data;
        failure.into_iter().for_each(|error| self.state = Err(error));
    }

    /// Takes the right to run a round on the skill or to write it, unless someone holds that.
    /// The lock is on the real folder, so it holds across workspaces that share the skill.
    pub(crate) fn try_lock(&self) -> Result<Option<Lock>> {
        if self.form == Form::File {
            self.prepare_records()?;
        }
        Lock::try_take_folder(&self.dir).or_else(|_| {
            // Windows and some network file systems lock files only.
            self.prepare_records()?;
            fs::create_private_dir(&self.experiments_dir())?;
            Lock::try_take(&self.experiments_dir().join("lock"))
        })
    }
}
