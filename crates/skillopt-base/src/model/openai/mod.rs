//! The client for OpenAI-compatible servers, none of which is quite compatible.
//!
//! A call goes through [`dialect`] (the body, in the form that this server takes), async-openai,
//! [`transport`] (time-outs and retries), and then [`reply`] or [`refusal`].

mod dialect;
mod endpoint;
#[cfg(fuzzing)]
pub(super) mod fuzzing;
mod refusal;
mod reply;
mod target;
mod transport;
mod usage;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_openai::Client;
use async_openai::error::OpenAIError;
use async_trait::async_trait;
use serde_json::Value;

use super::{Model, ModelError, ModelErrorKind, Profile, Reply, Request};
use dialect::Dialect;
pub use endpoint::{ApiKey, Endpoint, TokenLimitField};
pub use target::Address;
use target::Target;
use transport::{Failure, Transport};

/// A model behind an OpenAI-compatible chat API. It remembers which fields its server refuses,
/// so share one between calls.
pub struct OpenAiModel {
    endpoint: Endpoint,
    client: Client<Target>,
    dialect: Mutex<Dialect>,
}

impl OpenAiModel {
    /// Checks the settings. Nothing is sent until the first call.
    pub fn new(endpoint: Endpoint) -> crate::Result<Self> {
        endpoint.check()?;
        let target = Target::new(&endpoint)?;
        let http = target.http_client()?;
        let transport = Arc::new(Transport::new(http.clone(), target.clone(), &endpoint));
        let service = tower::service_fn(move |request| {
            let transport = Arc::clone(&transport);
            async move { transport.send(request).await.map_err(|e| OpenAIError::Boxed(e)) }
        });
        let client = Client::build(http, target).with_http_service(service);
        Ok(Self { endpoint, client, dialect: Mutex::default() })
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends the request, rewording it for as long as the server names a field that can go.
    ///
    /// Each call works on its own copy of the dialect, so that several refusals of one field count
    /// once, and shares it only when it has worked, so that a misread refusal teaches nothing.
    async fn exchange(&self, request: &Request) -> Result<Value, ModelError> {
        let mut dialect = *self.dialect();
        loop {
            let body = dialect.body(&self.endpoint, request);
            let refusal = match self.client.chat().create_byot(&body).await.map_err(Failure::from) {
                Ok(answer) => {
                    self.dialect().learn(dialect);
                    return Ok(answer);
                }
                Err(Failure::Refused(refusal)) => refusal,
                Err(Failure::Other(error)) => return Err(error),
            };
            match dialect.after(&refusal, &body) {
                Some(next) => dialect = next,
                None => return Err(refusal.explain(self.client.config(), &self.endpoint, &body)),
            }
        }
    }
}

#[async_trait]
impl Model for OpenAiModel {
    fn name(&self) -> &str {
        &self.endpoint.name
    }

    fn profile(&self) -> Profile {
        self.endpoint.profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        if !request.tools.is_empty() && !self.endpoint.profile.tools {
            let message = format!("{} is set up without tool calling", self.name());
            return Err(ModelError::new(ModelErrorKind::NoTools, message)
                .with_hint("set `tools = true` in skillopt.toml if it can call tools"));
        }
        let answer = self.exchange(request).await?;
        let usage = usage::read(&answer);
        usage::check_whole_prompt_was_read(&answer, request, self.name())
            .and_then(|()| reply::read(&answer, request, &self.endpoint))
            .map_err(|error| ModelError { usage, ..error })
    }
}

impl fmt::Debug for OpenAiModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiModel").field("endpoint", &self.endpoint).finish_non_exhaustive()
    }
}
