//! Why a model gave no usable reply.

use super::Usage;

/// The class of a [`ModelError`], which decides what a caller does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The key is missing or refused.
    Auth,
    /// The account is out of credit.
    Quota,
    /// The server went on limiting the rate of calls for longer than it is waited for.
    Throttled,
    /// The settings are wrong, such as the address or the model's name.
    Setup,
    /// The server could not be reached, timed out or failed, retries included.
    Unavailable,
    /// The prompt does not fit the context, or the server silently cut it.
    TooLong,
    /// The model or its server cannot call tools.
    NoTools,
    /// The reply is empty, cut off, filtered or not in the form asked for.
    BadReply,
    /// The call would pass a spending cap, and was not made.
    Budget,
}

/// A failed call. It is never turned into a score.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// The class of the failure.
    pub kind: ModelErrorKind,
    /// What happened, free of secrets.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// What the failed call cost, if the server said.
    pub usage: Option<Usage>,
    pub(crate) class: Option<FailureClass>,
}

/// The ways of a [`ModelErrorKind::BadReply`] that call for something other than the same again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailureClass {
    /// It ended with nothing said.
    Empty,
    /// Thinking took most of the token limit.
    Overthought,
    /// The answer itself ran past the limit.
    Rambled,
}

impl ModelError {
    /// A failure of the given kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, usage: None, class: None }
    }

    /// Says what to do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Whether every other call would fail in the same way, so that work should stop now.
    pub fn is_fatal(&self) -> bool {
        use ModelErrorKind::{Auth, Budget, Quota, Setup, Throttled};
        matches!(self.kind, Auth | Quota | Throttled | Setup | Budget)
    }
}

impl From<ModelError> for skillopt_store::Error {
    fn from(error: ModelError) -> Self {
        let hint = error.hint.unwrap_or_else(|| "check [model] in skillopt.toml".into());
        let kind = match error.kind {
            ModelErrorKind::Budget => skillopt_store::ErrorKind::Budget,
            _ => skillopt_store::ErrorKind::Model,
        };
        Self::new(kind, error.message).with_hint(hint)
    }
}
