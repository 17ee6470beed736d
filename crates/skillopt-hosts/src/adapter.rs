//! What a host's folder under `hosts/` must tell: how to find, read, install and run the host.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use skillopt_model::client::Cli;
use skillopt_store::Result;

use crate::Environment;
use crate::launch::{Launch, Scratch};
use crate::read::{Builder, Database, Keys, Outcome, Start};
use crate::settings::Agent;
use crate::trigger::draft::Draft;

/// What can be said of a host without looking at any file.
pub(crate) struct Facts {
    /// The name of its folder in a home folder. A host without one cannot be installed or run.
    pub folder: Option<&'static str>,
    /// The variables that move that folder.
    pub variables: &'static [&'static str],
    /// The folder of a project that holds its `skills/`, for a coding agent.
    pub project_folder: Option<&'static str>,
    /// Whether a file in `commands/`, beside `skills/`, is a skill too.
    pub has_commands: bool,
    /// Whether it puts the skills that are marked `always` into every prompt.
    pub has_always_loaded_skills: bool,
    /// The database that holds its chats.
    pub database: Option<Database>,
    /// Whether each chat has a file that is only appended to, so that a read can be resumed.
    pub appends_to_files: bool,
    /// Whether a save may drop the turn that loaded a skill, while the task goes on.
    pub drops_old_turns: bool,
    /// Whether it stores times without their zone.
    pub has_local_times: bool,
    /// Whether its trigger fires after each turn, and not by the clock.
    pub has_hook: bool,
    /// What to call its list of jobs, if only its program can tell what is in there.
    pub scheduler: Option<&'static str>,
    /// Its program, if that prints its answers as events. Others are read from the stored chat.
    pub cli: Option<Cli>,
}

impl Facts {
    pub const NONE: Self = Self {
        folder: None,
        variables: &[],
        project_folder: None,
        has_commands: false,
        has_always_loaded_skills: false,
        database: None,
        appends_to_files: false,
        drops_old_turns: false,
        has_local_times: false,
        has_hook: false,
        scheduler: None,
        cli: None,
    };
}

#[async_trait]
pub(crate) trait Adapter: Sync {
    fn facts(&self) -> &'static Facts;

    /// The names of a project's instruction file. The host loads the first that is there.
    fn instruction_files(&self) -> &'static [&'static str] {
        &["AGENTS.md"]
    }

    /// Where [`Facts::variables`] move its folder, if they do.
    fn moved_folder(&self, environment: &Environment) -> Option<PathBuf> {
        self.facts().variables.iter().find_map(|name| environment.path(name))
    }

    /// The transcripts and the folders to search in its folder `root`, each with how deep. There is
    /// a `home` unless `root` is a copy.
    fn chats(&self, root: &Path, home: Option<&Path>) -> Vec<(PathBuf, usize)>;

    /// The folders in which it looks for a skill's name, in its own order.
    fn skill_folders(&self, search: &SkillSearch<'_>) -> Vec<PathBuf> {
        vec![search.own()]
    }

    /// Its agents, the main one first.
    fn agents(&self, environment: &Environment, folder: &Path) -> Result<Vec<Agent>>;

    /// Who gets what is sent through [`Facts::cli`].
    fn provider(&self, _environment: &Environment, _folder: &Path) -> Option<String> {
        None
    }

    /// Whether a record of a stray JSON Lines file is one of its own.
    fn wrote(&self, _record: &Keys<'_>) -> bool {
        false
    }

    /// Tells `out` of the messages at `path` that come after `start`.
    fn read(&self, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome>;

    /// Whether the installed host gives its agent the tasks in `HEARTBEAT.md`.
    async fn reads_checklist(&self, _: &Draft<'_>) -> Result<bool> {
        Ok(false)
    }

    /// Says what should stand where for it to call the heartbeat, or no longer to.
    async fn install(&self, draft: &mut Draft<'_>) -> Result<()>;

    /// How to start one turn of its agent in a scratch folder.
    fn launch(&self, scratch: &Scratch<'_>) -> Result<Launch>;

    /// See [`crate::Host::session_command`].
    fn session_command(
        &self,
        _workspace: &Path,
        _session: &str,
        _agents: &[Agent],
    ) -> Result<Option<Vec<String>>> {
        Ok(None)
    }
}

/// The places from which a host's search for a skill starts.
pub(crate) struct SkillSearch<'a> {
    /// The host's folder.
    pub root: &'a Path,
    pub home: &'a Path,
    /// The folder that the agent worked in.
    pub cwd: Option<&'a Path>,
}

impl SkillSearch<'_> {
    pub fn own(&self) -> PathBuf {
        self.root.join("skills")
    }

    /// The skills that several hosts share.
    pub fn shared(&self) -> PathBuf {
        self.home.join(".agents/skills")
    }

    pub fn workspace(&self) -> PathBuf {
        self.cwd.map_or_else(|| self.root.join("workspace"), Into::into)
    }

    /// `folder` in the working folder and in each one above it.
    pub fn in_projects(&self, folder: &'static str) -> impl Iterator<Item = PathBuf> {
        self.cwd.into_iter().flat_map(Path::ancestors).map(move |project| project.join(folder))
    }
}

/// What is in `folder`, if it can be listed.
pub(crate) fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
