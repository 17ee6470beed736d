//! The entry point for everything that replays or judges.

use std::sync::Arc;

use skillopt_model::budget::Meter;
use skillopt_model::session::{Checkpoint, Listener, Session};
use skillopt_store::process::find_program;

use crate::config::metric::Method;
use crate::{Approvals, Job, Metric, Models, Progress, Replayer, Scorer, Spent, Workspace};

/// Runs rounds and measurements in a workspace.
#[derive(Clone)]
pub struct Optimizer {
    pub(crate) workspace: Workspace,
    pub(crate) models: Models,
    pub(crate) replayer: Option<Arc<dyn Replayer>>,
    pub(crate) scorer: Option<Arc<dyn Scorer>>,
    pub(crate) approvals: Approvals,
    listener: Listener,
}

impl Optimizer {
    /// An optimizer that calls `models`.
    pub fn new(workspace: Workspace, models: Models) -> Self {
        let (approvals, listener) = (Approvals::default(), Arc::new(|_| ()));
        Self { workspace, models, replayer: None, scorer: None, approvals, listener }
    }

    /// Lets the [heartbeat](Self::heartbeat) use what `approvals` has approved. Without them it
    /// uses no command, no server and no looser limit from the workspace's files.
    #[must_use]
    pub fn with_approvals(mut self, approvals: Approvals) -> Self {
        self.approvals = approvals;
        self
    }

    /// Replays through `replayer`, in place of the actor model or the configured command.
    #[must_use]
    pub fn with_replayer(mut self, replayer: Arc<dyn Replayer>) -> Self {
        self.replayer = Some(replayer);
        self
    }

    /// Scores the judged metrics with `scorer`, in place of the judge model.
    #[must_use]
    pub fn with_scorer(mut self, scorer: Arc<dyn Scorer>) -> Self {
        self.scorer = Some(scorer);
        self
    }

    /// Tells `listener` of progress.
    #[must_use]
    pub fn on_progress(mut self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listener);
        self
    }

    /// The workspace that it works in.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// One paid job's model calls, within a round's and the day's caps.
    pub fn session(&self, checkpoint: Checkpoint) -> Session {
        self.session_after(Spent::default(), checkpoint)
    }

    /// The same, for a job that has spent `earlier` in another session.
    pub(crate) fn session_after(&self, earlier: Spent, checkpoint: Checkpoint) -> Session {
        let (workspace, budget) = (&self.workspace, &self.workspace.config.budget);
        // The ledger would pass for that of an earlier release. Its own write reports any trouble.
        _ = workspace.note_if_new();
        let job_cap = budget.per_round() - earlier.plus(checkpoint.spent()).amount();
        let meter = Meter::new(workspace.ledger(), job_cap, budget.per_day());
        let models = Job::ALL.map(|job| self.models.assigned(job).cloned());
        Session::new(models, meter, checkpoint, workspace.redactor.clone(), self.listener.clone())
    }

    pub(crate) fn tell(&self, progress: Progress) {
        (self.listener)(progress);
    }

    pub(crate) fn step(&self, text: impl Into<String>) {
        self.tell(Progress::Step(text.into()));
    }

    /// The configured commands that replaying and scoring will run.
    pub(crate) fn commands<'a>(
        &'a self,
        metrics: &'a [Metric],
    ) -> impl Iterator<Item = &'a [String]> {
        let replay =
            self.workspace.config.replay.command.iter().filter(|_| self.replayer.is_none());
        let scoring = metrics.iter().filter_map(|metric| match metric.method() {
            Method::Command(argv) => Some(argv.as_slice()),
            _ => None,
        });
        replay.map(|command| command.0.as_slice()).chain(scoring)
    }

    /// Finds a replay or metric command that cannot be started, before anything is spent. With no
    /// `skill`, those of every skill are looked for.
    pub fn check_commands(&self, skill: Option<&str>) -> crate::Result<()> {
        let (root, skills) = (self.workspace.root(), &self.workspace.config.skills);
        let own = skills.iter().filter(|(name, _)| skill.is_none_or(|skill| skill == *name));
        let metrics: Vec<_> = own.flat_map(|(_, config)| config.metrics.clone()).collect();
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        for name in self.commands(&metrics).map(|argv| &argv[0]) {
            let (folders, why, hint): (Vec<_>, _, _) = match name.contains(['/', '\\']) {
                true if root.join(name).exists() => {
                    (vec![root.into()], "cannot be run", "make it executable, as with `chmod +x`")
                }
                true => (Vec::new(), "does not exist", "give its path from the workspace"),
                false => {
                    let hint = "install it, or give its path from the workspace, such as `./name`";
                    (std::env::split_paths(&path).collect(), "is not on the PATH", hint)
                }
            };
            if find_program(name, folders.into_iter()).is_none() {
                let cause = format!("the command `{name}` {why}");
                return Err(crate::config::invalid(root, cause).with_hint(hint));
            }
        }
        Ok(())
    }

    /// Finds a command or a host that would fail every replay of the skill.
    pub(crate) fn check_programs(&self, skill: &str) -> crate::Result<()> {
        self.check_commands(Some(skill)).and_then(|()| self.check_replayer())
    }

    /// Whether the actor model answers the cases.
    pub(crate) fn uses_actor(&self) -> bool {
        let replay = &self.workspace.config.replay;
        self.replayer.is_none() && replay.command.is_none() && replay.host.is_none()
    }

    /// Whether it answers those of `skill`. A host or a command is given a skill's folder to try,
    /// and would go on reading the live instruction file.
    pub(crate) fn uses_actor_for(&self, skill: &crate::Skill) -> bool {
        self.uses_actor() || skill.is_instruction_file() || skill.part_path().is_some()
    }

    /// Finds what would fail every replay.
    pub fn check_replayer(&self) -> crate::Result<()> {
        match (&self.replayer, self.workspace.config.replay.host) {
            (Some(replayer), _) => replayer.check(),
            (None, None) => Ok(()),
            (None, Some(host)) => {
                let cause = format!("this program cannot replay through {}", host.name());
                Err(crate::config::invalid(self.workspace.root(), cause)
                    .with_hint("give the optimizer a `skillopt_hosts::HostReplayer`"))
            }
        }
    }
}
