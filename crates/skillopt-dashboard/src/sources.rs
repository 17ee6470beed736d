//! Where the pages come from.

use std::path::{Path, PathBuf};

use skillopt_core::{Error, ErrorKind, Optimizer, Result};
use skillopt_spec::Project;
use skillopt_store::hint::Folders;
use skillopt_supervisor::{BotStatus, Supervisor};

/// It is called for each page, so that a changed config shows at once.
pub type Opener<T> = Box<dyn Fn() -> Result<T> + Send + Sync>;

/// What there is to show. Any of the three may be missing, which is [`ErrorKind::NotFound`].
pub struct Sources {
    /// Stands in the head of each page: the name of a folder.
    pub name: String,
    /// Opens the workspace.
    pub workspace: Opener<Optimizer>,
    /// Opens the registry of bots.
    pub supervisor: Opener<Supervisor>,
    /// Has the Supervisors forget what was just deleted from the workspace at this path.
    pub after_deletion: fn(&Path) -> Result<()>,
    /// The Supervisor's folder.
    pub supervisor_dir: PathBuf,
    /// The folder of the spec runs.
    pub project: PathBuf,
    /// Whether that folder was named, so that a config there must be ours.
    pub is_project_named: bool,
    /// For the commands that pages suggest, which are pasted into another terminal.
    pub folders: Folders,
}

/// Which of the sources are there.
#[derive(Clone, Copy)]
pub(crate) struct Present {
    pub skills: bool,
    pub bots: bool,
    pub specs: bool,
}

impl Sources {
    /// It is an error if there is nothing at all, or if the workspace is there and cannot be used.
    pub(crate) fn present(&self) -> Result<Present> {
        let bots = !(self.supervisor)().is_err_and(|error| is_missing(&error));
        let specs =
            self.is_surely_ours() || Project::open(&self.project).is_ok_and(|it| it.is_set_up());
        match (self.workspace)() {
            Err(error) if !is_missing(&error) || !(bots || specs) => Err(error),
            // A Supervisor's folder and a project have instruction files too.
            Ok(it) if !(bots || specs) || !it.workspace().targets().skills.is_empty() => {
                Ok(Present { skills: true, bots, specs })
            }
            _ => Ok(Present { skills: false, bots, specs }),
        }
    }

    pub(crate) fn bots(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<BotStatus>> {
        match (self.supervisor)() {
            Err(error) if is_missing(&error) => Ok(Vec::new()),
            supervisor => Ok(supervisor?.status_of(wanted).bots),
        }
    }

    /// Other programs have a `config.yaml` too, so one that cannot be read is ours only if there
    /// are runs beside it, or its folder was named.
    pub(crate) fn project(&self) -> Result<Option<Project>> {
        match Project::open(&self.project) {
            Err(_) if !self.is_surely_ours() => Ok(None),
            project => project.map(Some),
        }
    }

    fn is_surely_ours(&self) -> bool {
        self.is_project_named || self.project.join(".skillopt/spec/runs").is_dir()
    }
}

fn is_missing(error: &Error) -> bool {
    error.kind() == ErrorKind::NotFound
}
