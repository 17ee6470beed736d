//! Which workspace to set up, and whose it is.

use std::fmt;
use std::path::{Path, PathBuf};

use skillopt_core::CONFIG_FILE;
use skillopt_core::{Error, ErrorKind, Result, Workspace};
use skillopt_hosts::settings::Agent;
use skillopt_hosts::{Environment, Host};
use skillopt_store::text::count;

use super::Init;
use crate::context;

pub struct Place {
    /// Its real path, if it exists.
    pub root: PathBuf,
    /// The agent that works there.
    pub agent: Option<Agent>,
    pub skills: usize,
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

impl Place {
    fn new(root: &Path, agent: Option<&Agent>) -> Self {
        let skills = skillopt_core::Skill::all_under(&root.join("skills")).len();
        Self { root: real(root), agent: agent.cloned(), skills }
    }

    pub fn is_set_up(&self) -> bool {
        self.root.join(CONFIG_FILE).exists()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (", self.root.display())?;
        if let Some(Agent { host, name, .. }) = &self.agent {
            write!(
                f,
                "{host}{}, ",
                name.as_ref().map_or(String::new(), |name| format!(" {name}"))
            )?;
        }
        write!(f, "{})", count(self.skills, "skill"))
    }
}

/// The agents of all hosts or of one, and the hosts whose settings cannot be read.
pub(super) fn agents(environment: &Environment, only: Option<Host>) -> (Vec<Agent>, Vec<Error>) {
    let hosts = Host::ALL.iter().filter(|&&host| only.is_none_or(|only| only == host));
    let (mut agents, mut problems) = (Vec::new(), Vec::new());
    for &host in hosts {
        agents.extend(environment.agents(host).map_err(|e| problems.push(e)).unwrap_or_default());
    }
    (agents, problems)
}

/// The git checkout that the user is standing in, if it has no skill and no instruction file.
pub(super) fn bare_project() -> Option<PathBuf> {
    let here = context::here().ok()?;
    let top = here.ancestors().find(|it| it.join(".git").exists())?;
    let is_bare = Workspace::find(&here).ok().is_none_or(|it| !it.root().starts_with(top));
    is_bare.then(|| top.into())
}

/// The agent that works in `root`. A project's skills are those of the host that its folder names.
fn owner<'a>(agents: &'a [Agent], root: &Path) -> Option<&'a Agent> {
    let in_project =
        |agent: &&Agent| agent.host.project_folder().is_some_and(|it| root.ends_with(it));
    agents.iter().find(|agent| real(&agent.workspace) == root).or(agents.iter().find(in_project))
}

impl Init<'_> {
    /// The workspace to set up, the others that were found, and what stood in the way of finding.
    pub(super) async fn choose_place(&self) -> Result<(Place, Vec<Place>, Vec<Error>)> {
        let (agents, mut problems) = agents(&self.environment, self.args.host);
        if let Some(host) = self.args.host.filter(|_| agents.is_empty()) {
            let missing = Error::new(ErrorKind::NotFound, format!("{host} is not installed here"));
            return Err(problems
                .pop()
                .unwrap_or(missing.with_hint("run it once, or leave --host out")));
        }
        let mut places: Vec<_> = agents.iter().map(|a| Place::new(&a.workspace, Some(a))).collect();
        places.sort_by_key(|place| std::cmp::Reverse(place.skills));
        if let Some(root) = self.meant(&agents)? {
            let asked_for = agents.first().filter(|_| self.args.host.is_some());
            places.retain(|other| other.root != root);
            return Ok((Place::new(&root, owner(&agents, &root).or(asked_for)), places, problems));
        }
        if places.is_empty() {
            let none =
                Error::new(ErrorKind::NotFound, "found no agent, and no folder with `skills/`");
            let hint = "in a project, create a CLAUDE.md or AGENTS.md first; or name your agent's folder \
                        with --workspace, or try `skillopt demo`";
            return Err(problems.pop().unwrap_or(none.with_hint(hint)));
        }
        let options: Vec<_> = places.iter().map(Place::to_string).collect();
        let chosen = match options.len() {
            1 => 0,
            _ => self.asker.choose("Which workspace?", &options).await.unwrap_or(0),
        };
        Ok((places.remove(chosen), places, problems))
    }

    /// Where a project that has only instruction files gets its workspace: in the folder from which
    /// its host would load skills, so that the first skill does not start another.
    fn in_project(&self, found: &Workspace, agents: &[Agent]) -> Option<PathBuf> {
        let root = found.root();
        let hosts = agents.iter().filter_map(|agent| agent.host.project_folder());
        let mut folders: Vec<_> = hosts.collect();
        folders.sort_by_key(|folder| (*folder == ".claude") != root.join("CLAUDE.md").exists());
        let is_home = std::env::home_dir().is_some_and(|home| real(&home) == root);
        match folders.first() {
            _ if root.join(CONFIG_FILE).exists() || agents.is_empty() => Some(root.into()),
            Some(folder) if !is_home => Some(root.join(folder)),
            _ => self.args.from.is_some().then(|| root.into()),
        }
    }

    /// The workspace that the user has named, or is standing in.
    fn meant(&self, agents: &[Agent]) -> Result<Option<PathBuf>> {
        let is_missing = |error: &Error| error.kind() == ErrorKind::NotFound;
        if let Some(named) = self.context.named_folder() {
            return match Workspace::open(named) {
                Ok(workspace) => Ok(Some(workspace.root().into())),
                Err(error) if is_missing(&error) && named.is_dir() => Ok(Some(real(named))),
                Err(error) => Err(error),
            };
        }
        let here = context::here()?;
        // The skills in the home folder lie above every project, and must not hide one that has none.
        let home = std::env::home_dir().map(|home| real(&home));
        let mut below_home = here.ancestors().take_while(|it| Some(*it) != home.as_deref());
        let found = Workspace::find(&here).map(|found| {
            match context::is_near_by_chance(found.root(), &here) {
                true => below_home.find_map(|folder| Workspace::open(folder).ok()).unwrap_or(found),
                false => found,
            }
        });
        let root = match found {
            Ok(found) if !found.has_skills_folder() && owner(agents, found.root()).is_none() => {
                return Ok(self.in_project(&found, agents));
            }
            Ok(workspace) => workspace.root().to_owned(),
            Err(error) if is_missing(&error) => return Ok(None),
            Err(error) => return Err(error),
        };
        let is_by_chance = context::is_near_by_chance(&root, &here) && !agents.is_empty();
        let is_others = self.args.host.is_some() && owner(agents, &root).is_none();
        Ok(Some(root).filter(|_| !is_by_chance && !is_others))
    }
}
