//! The entry point for everything that replays or judges.

use std::sync::Arc;

use crate::metric::Method;
use crate::{Approvals, Metric, Models, Replayer, Scorer, Workspace};

/// Runs rounds and measurements in a workspace.
#[derive(Clone)]
pub struct Optimizer {
    pub(crate) workspace: Workspace,
    pub(crate) models: Models,
    pub(crate) replayer: Option<Arc<dyn Replayer>>,
    pub(crate) scorer: Option<Arc<dyn Scorer>>,
    pub(crate) approvals: Approvals,
    listener: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// What a running job is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// A step begins, or something was found on the way. The text is for people.
    Step(String),
    /// So many of the step's answers are scored.
    #[non_exhaustive]
    Scored {
        /// Finished, with a score or without.
        done: usize,
        /// Begun or planned.
        total: usize,
    },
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
        let scoring = metrics.iter().filter_map(|metric| match &metric.method {
            Method::Command(argv) => Some(argv.as_slice()),
            _ => None,
        });
        replay.map(|command| command.0.as_slice()).chain(scoring)
    }

    /// Whether the actor model answers the cases.
    pub(crate) fn uses_actor(&self) -> bool {
        let replay = &self.workspace.config.replay;
        self.replayer.is_none() && replay.command.is_none() && replay.host.is_none()
    }

    /// Finds what would fail every replay.
    pub(crate) fn check_replayer(&self) -> crate::Result<()> {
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
