//! Why a replay or a score could not be had. A failure is never turned into a score.

use skillopt_base::model::{ModelError, ModelErrorKind};
use skillopt_base::process;

use crate::{Error, ErrorKind, Reason};

/// A failed replay or scoring.
#[derive(Debug, Clone)]
pub struct Failure {
    pub(crate) error: Box<Error>,
    pub(crate) reason: Reason,
    pub(crate) next: Next,
    /// The model cannot call tools, and the retry should do without.
    pub(crate) wants_no_tools: bool,
}

/// What is worth doing after a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Retry,
    /// Go on without this one.
    Drop,
    /// Everything else would fail too.
    Stop,
}

impl Failure {
    /// A failure that may pass. The step is tried once more, and then its pair is dropped.
    pub fn new(cause: impl Into<String>) -> Self {
        let error = Error::new(ErrorKind::Io, cause).with_hint("run the replay by hand to see why");
        Self {
            error: Box::new(error),
            reason: Reason::ReplayFailed,
            next: Next::Retry,
            wants_no_tools: false,
        }
    }

    /// A failure that every other step would meet too. It ends the round.
    pub fn fatal(cause: impl Into<String>) -> Self {
        Self { next: Next::Stop, ..Self::new(cause) }
    }

    pub(crate) fn of_command(argv: &[String], failure: &process::Failure) -> Self {
        let mut this = match failure {
            process::Failure::Start(_) => Self::fatal(format!("`{}` {failure}", argv[0])),
            process::Failure::Failed(_) => Self::new(format!("`{}` {failure}", argv[0])),
        };
        *this.error =
            this.error.with_hint("check that command in skillopt.toml, and run it by hand");
        this
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        let next = match error.kind {
            _ if error.is_fatal() => Next::Stop,
            ModelErrorKind::BadReply | ModelErrorKind::NoTools => Next::Retry,
            // The client has retried already.
            _ => Next::Drop,
        };
        let reason = match error.kind {
            ModelErrorKind::Budget => Reason::Budget,
            _ => Reason::ModelFailed,
        };
        let wants_no_tools = error.kind == ModelErrorKind::NoTools;
        Self { error: Box::new(error.into()), reason, next, wants_no_tools }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let reason = Reason::of(&error);
        Self { error: Box::new(error), reason, next: Next::Stop, wants_no_tools: false }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        *failure.error
    }
}
