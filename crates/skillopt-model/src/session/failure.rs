//! Why a replay or a score could not be had. A failure is never turned into a score.

use skillopt_store::{Error, ErrorKind, process};

use crate::client::{FailureClass, ModelError, ModelErrorKind};

/// A failed replay or scoring.
#[derive(Debug, Clone)]
pub struct Failure {
    error: Box<Error>,
    culprit: Culprit,
    next: Next,
    class: Option<FailureClass>,
}

/// What failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Culprit {
    /// A command, or a host's own replayer or scorer.
    Program,
    /// A model call.
    Model(ModelErrorKind),
    /// Anything else, as the error's own kind tells.
    Other,
}

/// What is worth doing after a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// Try once more.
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
        Self { error: Box::new(error), culprit: Culprit::Program, next: Next::Retry, class: None }
    }

    /// A failure that every other step would meet too. It ends the round.
    pub fn fatal(cause: impl Into<String>) -> Self {
        Self::new(cause).then(Next::Stop)
    }

    /// The failure of a command from the config.
    pub fn of_command(argv: &[String], failure: &process::Failure) -> Self {
        let mut this = match failure {
            process::Failure::Start(_) => Self::fatal(format!("`{}` {failure}", argv[0])),
            process::Failure::Failed(_) => Self::new(format!("`{}` {failure}", argv[0])),
        };
        *this.error =
            this.error.with_hint("check that command in skillopt.toml, and run it by hand");
        this
    }

    /// The same failure, with another consequence.
    #[must_use]
    pub fn then(self, next: Next) -> Self {
        Self { next, ..self }
    }

    /// The same failure as the last of so many of `who`'s, which ends the job.
    pub(super) fn given_up(mut self, who: &str, times: usize) -> Self {
        let cause = format!("{who} failed {times} times in a row: {}", self.error.cause());
        *self.error = self.error.with_cause(cause);
        self.then(Next::Stop)
    }

    pub(super) fn class(&self) -> Option<FailureClass> {
        self.class
    }

    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// What failed.
    pub fn culprit(&self) -> Culprit {
        self.culprit
    }

    /// What is worth doing now.
    pub fn next(&self) -> Next {
        self.next
    }

    /// Whether a spending cap stopped the work.
    pub fn is_over_budget(&self) -> bool {
        self.error.kind() == ErrorKind::Budget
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
        let (culprit, class) = (Culprit::Model(error.kind), error.class);
        Self { culprit, error: Box::new(error.into()), next, class }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error: Box::new(error), culprit: Culprit::Other, next: Next::Stop, class: None }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        *failure.error
    }
}
