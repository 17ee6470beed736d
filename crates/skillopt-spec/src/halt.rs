//! Why a run stops before it is done.

use serde::{Deserialize, Serialize};
use skillopt_model::client::{ModelError, ModelErrorKind};
use skillopt_store::Error;

/// Why a run is paused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The checks still fail after `max_iterations` repairs.
    MaxIterations,
    /// The run has used its time.
    TimeLimit,
    /// No lesson is anything like the failure, and two repairs did not fix it.
    UnfamiliarFailure,
    /// The checks pass, but some criterion or constraint has none.
    Unchecked,
    /// The work deletes or overwrites in bulk, or cannot be undone.
    BulkChange,
    /// Two repairs in a row tried to change tests.
    TestsChanged,
    /// The spec, the config or a test changed while the run was cut off, and nobody knows who did it.
    ChangedMeanwhile,
    /// The account has reached a usage limit.
    UsageLimit,
    /// Calls of the model and the coding CLI have reached the day's cap.
    Budget,
    /// The login or key is missing or refused.
    Auth,
    /// The coding CLI's own permission checks kept it from working.
    Permission,
    /// The coding CLI kept failing or timing out.
    ExecutorFailed,
    /// A program that the checks need is missing.
    MissingTool,
}

impl Reason {
    /// Whether the cause lies outside the run, so that going on takes no decision.
    pub fn is_outage(self) -> bool {
        use Reason::{Auth, Budget, ExecutorFailed, MissingTool, Permission, UsageLimit};
        matches!(self, UsageLimit | Budget | Auth | Permission | ExecutorFailed | MissingTool)
    }

    /// Whether the run may be stuck on a test that is wrong.
    pub(crate) fn may_be_due_to_a_test(self) -> bool {
        use Reason::{MaxIterations, TestsChanged, TimeLimit, UnfamiliarFailure};
        matches!(self, TestsChanged | MaxIterations | UnfamiliarFailure | TimeLimit)
    }
}

#[derive(Debug)]
pub(crate) enum Halt {
    /// A person is needed, for this reason and cause.
    Pause(Reason, String),
    Error(Error),
}

impl Halt {
    /// The pause for a failure that no retry fixes: a usage limit, a spent budget or a lost login.
    pub fn for_account(error: &ModelError) -> Option<Self> {
        let reason = match error.kind {
            ModelErrorKind::Quota | ModelErrorKind::Throttled => Reason::UsageLimit,
            ModelErrorKind::Budget => Reason::Budget,
            ModelErrorKind::Auth => Reason::Auth,
            _ => return None,
        };
        Some(Self::Pause(reason, error.message.clone()))
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
