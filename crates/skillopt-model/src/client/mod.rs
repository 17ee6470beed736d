//! One interface to every language model.

mod cli;
mod error;
mod key_file;
mod openai;
mod request;
mod shape;

use async_trait::async_trait;

pub use crate::message::{Message, Role, ToolRequest};
pub use cli::{Billing, Cli, CliAction, CliModel, CliOutput, CliSettings};
pub(crate) use error::FailureClass;
pub use error::{ModelError, ModelErrorKind};
pub use key_file::KeyFile;
#[cfg(fuzzing)]
pub use openai::fuzzing::read_body;
pub use openai::{Address, ApiKey, Endpoint, OpenAiModel, TokenLimitField};
pub use request::{Reply, Request, Tool, Usage};
pub use shape::{Field, FieldKind, Shape};

/// A chat model.
#[async_trait]
pub trait Model: Send + Sync {
    /// The model's name, for logs and to tell whether two scores can be compared.
    fn name(&self) -> &str;

    /// What the model can take.
    fn profile(&self) -> Profile {
        Profile::default()
    }

    /// Answers one request. An empty, cut-off or filtered reply is an error.
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// The same, with `tally` told of each request that this takes. Whoever owns the tally ends
    /// the last one, with the result. A model that makes one request for each call need not
    /// implement it.
    async fn complete_counted(
        &self,
        request: &Request,
        tally: &dyn Tally,
    ) -> Result<Reply, ModelError> {
        tally.begin()?;
        self.complete(request).await
    }
}

/// Counts the requests of one call, retries included.
pub trait Tally: Sync {
    /// A request is about to be sent. An error forbids it.
    fn begin(&self) -> Result<(), ModelError>;

    /// It has failed, at this cost if that is known.
    fn failed(&self, usage: Option<Usage>);
}

/// What a model can take, so that prompts and plans can be fitted to it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The size of the context, for prompt and reply together.
    pub context_tokens: usize,
    /// How many requests may run at once.
    pub concurrency: usize,
    /// Whether the model is small or slow, and needs the short form of each prompt.
    pub compact: bool,
    /// Whether the model can call tools.
    pub tools: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self { context_tokens: 32_000, concurrency: 4, compact: false, tools: true }
    }
}
