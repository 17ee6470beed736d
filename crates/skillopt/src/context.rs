//! What every command starts from: the flags and the environment, resolved once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillopt_core::CONFIG_FILE;
use skillopt_core::{Approvals, Error, ErrorKind, Models, Optimizer, Result, Workspace};
use skillopt_hosts::{Environment, Host, HostReplayer};
use skillopt_store::process::NESTED;
use tokio::sync::Notify;

use crate::{embedded, out, progress};

pub struct Context {
    pub json: bool,
    workspace: Option<PathBuf>,
    /// Signalled once a command starts work that must be ended in good order.
    working: Notify,
}

impl Context {
    pub fn new(global: Global) -> Self {
        let from_env = std::env::var_os("SKILLOPT_WORKSPACE").filter(|dir| !dir.is_empty());
        let workspace = global.workspace.or(from_env.map(PathBuf::from));
        Self { json: global.json, workspace, working: Notify::new() }
    }

    pub fn workspace(&self) -> Result<Workspace> {
        self.workspace_without_keys().map(hiding_keys).inspect(|it| self.approvals().resume(it))
    }

    /// The workspace, before any file or variable that its config names is read.
    pub fn workspace_without_keys(&self) -> Result<Workspace> {
        let workspace = match &self.workspace {
            Some(dir) => Workspace::open(dir),
            None => {
                let (here, nearest) = (here()?, Workspace::find(here()?));
                let is_unclear = match &nearest {
                    Ok(found) => {
                        (is_near_by_chance(found.root(), &here) || !found.has_skills_folder())
                            && !found.root().join(CONFIG_FILE).exists()
                    }
                    Err(error) => error.kind() == ErrorKind::NotFound,
                };
                is_unclear.then(set_up_workspace).flatten().map_or(nearest, Workspace::open)
            }
        };
        workspace.map(with_hosts_skills)
    }

    /// The workspace for storing cases. Deleting old ones cannot be undone, so it waits for approval.
    pub fn recording(&self, workspace: Workspace) -> Workspace {
        let held = self.approvals().for_recording(&workspace);
        if held.deletes_old_cases() != workspace.deletes_old_cases() {
            let note = "old cases are archived, not deleted, until you run `skillopt trust`";
            out::aside(out::NOTICE, "note", note);
        }
        if self.approvals().excluded_names(&workspace)
            != Approvals::default().excluded_names(&workspace)
        {
            let note = "a skill that was excluded stays so. If it was renamed, rename it under \
                        [skills] too; `skillopt trust` would end the exclusion";
            out::aside(out::NOTICE, "note", note);
        }
        held
    }

    /// Whether the user said which workspace is meant.
    pub fn names_workspace(&self) -> bool {
        self.workspace.is_some()
    }

    /// The workspace with its configured models. None is loaded or called until it is needed.
    pub fn optimizer(&self) -> Result<Optimizer> {
        let workspace = self.workspace()?;
        let models = models(&workspace);
        Ok(self.optimizer_with(workspace, models))
    }

    pub fn optimizer_with(&self, workspace: Workspace, models: Models) -> Optimizer {
        self.working.notify_one();
        assemble(workspace, models).with_approvals(self.approvals()).on_progress(progress::show)
    }

    /// The folder that `--workspace` or its variable names, which need not have `skills/`.
    pub fn named_folder(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    /// Has a signal drop the command's future from now on, which ends what it has started.
    pub fn end_in_good_order(&self) {
        self.working.notify_one();
    }

    pub fn approvals(&self) -> Approvals {
        approvals()
    }

    /// Ends when the user or the system asks us to stop. Commands that only read and write files
    /// never get here, and are ended by the signal itself: their writes are atomic.
    pub async fn interrupted(&self) {
        self.working.notified().await;
        stop_signal().await;
    }
}

pub fn approvals() -> Approvals {
    std::env::home_dir().map(Approvals::in_home).unwrap_or_default()
}

/// Ends at Ctrl-C or SIGTERM.
pub async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        tokio::select! {
            _ = terminate.recv() => return,
            Ok(()) = tokio::signal::ctrl_c() => return,
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}

/// The workspace at `root`, as its files are now.
pub fn open(root: &Path) -> Result<Workspace> {
    Workspace::open(root).map(with_hosts_skills).map(hiding_keys)
}

/// OpenClaw keeps skills in its own folder too, wherever its config puts an agent's workspace.
fn with_hosts_skills(workspace: Workspace) -> Workspace {
    let Ok(hosts) = environment() else { return workspace };
    let mut agents = hosts.agents(Host::OpenClaw).unwrap_or_default().into_iter();
    let agent =
        agents.find(|a| a.workspace.canonicalize().is_ok_and(|real| real == workspace.root()));
    match hosts.folder(Host::OpenClaw).zip(agent) {
        Some((folder, agent)) => workspace.of_openclaw(folder, agent.name),
        None => workspace,
    }
}

/// The workspace with its configured models, for work that shows no progress.
pub fn quiet_optimizer(workspace: Workspace) -> Optimizer {
    let models = models(&workspace);
    assemble(workspace, models)
}

fn assemble(workspace: Workspace, models: Models) -> Optimizer {
    let host = environment().ok().and_then(|hosts| HostReplayer::configured(&workspace, hosts));
    let optimizer = Optimizer::new(workspace, models);
    match host {
        Some(host) => optimizer.with_replayer(Arc::new(host)),
        None => optimizer,
    }
}

/// The path by which others are to call this program.
pub fn own_program() -> Result<PathBuf> {
    let this = std::env::current_exe().map_err(|e| Error::io("find", Path::new("skillopt"), &e))?;
    // A package manager's link outlives the release that it leads to.
    let is_this = |link: &PathBuf| link.canonicalize().ok() == this.canonicalize().ok();
    let link = environment().ok().and_then(|hosts| hosts.program("skillopt")).filter(is_this);
    Ok(link.unwrap_or(this))
}

pub fn hiding_keys(workspace: Workspace) -> Workspace {
    workspace.hiding_keys(|name| std::env::var(name).ok())
}

/// The current folder.
pub fn here() -> Result<PathBuf> {
    std::env::current_dir().map_err(|e| Error::io("open", Path::new("."), &e))
}

/// Every folder in a home is near `~/.claude`, which says nothing of what the user means.
pub fn is_near_by_chance(root: &Path, here: &Path) -> bool {
    let Some(home) = std::env::home_dir() else { return false };
    let is_root = |name: &&str| home.join(name).canonicalize().is_ok_and(|real| real == root);
    [".claude", ".agents"].iter().any(is_root) && !here.starts_with(root)
}

/// The workspace of a host that has a config, if there is just one.
pub fn set_up_workspace() -> Option<PathBuf> {
    let environment = environment().ok()?;
    let agents = Host::ALL.iter().flat_map(|&host| environment.agents(host).unwrap_or_default());
    let roots = agents.filter_map(|agent| agent.workspace.canonicalize().ok());
    let mut roots = roots.filter(|root| root.join(CONFIG_FILE).is_file());
    let first = roots.next()?;
    roots.all(|other| other == first).then_some(first)
}

/// Whether an agent that we started is running us.
pub fn is_nested() -> bool {
    std::env::var_os(NESTED).is_some_and(|value| !value.is_empty())
}

/// `deed` is for a person to do.
pub fn refuse_if_nested(deed: &str) -> Result<()> {
    if is_nested() {
        let error = Error::invalid(format!("an agent that skillopt started cannot {deed}"));
        return Err(error.with_hint("run this in your own terminal"));
    }
    Ok(())
}

/// What tells where the hosts are.
pub fn environment() -> Result<Environment> {
    let home = std::env::home_dir().ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "there is no home folder to look for hosts in")
            .with_hint("set HOME")
    })?;
    Ok(Environment::new(home).with_variables(std::env::vars_os()))
}

/// The models that the workspace's config or the environment names.
pub fn models(workspace: &Workspace) -> Models {
    Models::configured_with(workspace, &|name| std::env::var(name).ok(), &embedded::model)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// The folder that holds `skills/` [default: $SKILLOPT_WORKSPACE, else the nearest one]
    #[arg(short, long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Also log retries and dropped replays
    #[arg(short, long, global = true)]
    pub verbose: bool,
}
