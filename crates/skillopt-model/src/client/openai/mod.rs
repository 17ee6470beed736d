//! The client for OpenAI-compatible servers, none of which is quite compatible.
//!
//! A call goes through [`dialect`] (the body, in the form that this server takes), async-openai,
//! [`transport`] (one attempt), and then [`reply`] or [`refusal`]. [`pace`] decides on retries.
//!
//! A prompt that the server cuts silently is noticed only if the tokens that it read are far below
//! our estimate, or next to a power of two. A count of 1,000 or less may be a placeholder.

mod dialect;
mod endpoint;
#[cfg(fuzzing)]
pub(super) mod fuzzing;
mod pace;
mod refusal;
mod reply;
mod target;
mod transport;
mod usage;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_openai::Client;
use async_openai::error::OpenAIError;
use async_trait::async_trait;
use serde_json::Value;
use skillopt_store::threads::lock;

use super::{
    FailureClass, Model, ModelError, ModelErrorKind, Profile, Reply, Request, Tally, Usage,
};
use dialect::Dialect;
pub use endpoint::{ApiKey, Endpoint, TokenLimitField};
use pace::Pace;
pub use target::Address;
use target::Target;
use transport::{Transport, TransportError};

/// The user is told of a pause that is longer than this.
const QUIET_PAUSE: Duration = Duration::from_secs(15);

/// A model behind an OpenAI-compatible chat API. It remembers which fields its server refuses,
/// so share one between calls.
pub struct OpenAiModel {
    endpoint: Endpoint,
    client: Client<Target>,
    dialect: Mutex<Dialect>,
    /// The shapes that have worked, or have failed in every format. A failure of one of these is
    /// not put down to its form.
    tried: Mutex<HashSet<Option<String>>>,
    pace: Pace,
}

/// The tally of a call that nobody meters.
struct Uncounted;

impl Tally for Uncounted {
    fn begin(&self) -> Result<(), ModelError> {
        Ok(())
    }

    fn failed(&self, _: Option<Usage>) {}
}

impl OpenAiModel {
    /// Checks the settings. Nothing is sent until the first call.
    pub fn new(endpoint: Endpoint) -> skillopt_store::Result<Self> {
        endpoint.check()?;
        let target = Target::new(&endpoint)?;
        let http = target.http_client()?;
        let transport = Arc::new(Transport {
            http: http.clone(),
            target: target.clone(),
            timeout: endpoint.timeout,
        });
        let service = tower::service_fn(move |request| {
            let transport = Arc::clone(&transport);
            async move { transport.send(request).await.map_err(|e| OpenAIError::Boxed(Box::new(e))) }
        });
        let client = Client::build(http, target).with_http_service(service);
        let (dialect, tried, pace) = Default::default();
        Ok(Self { endpoint, client, dialect, tried, pace })
    }

    /// Sends the request, and sends it again for as long as waiting or another form may help.
    ///
    /// Each call works on its own copy of the dialect, so that several refusals of one field count
    /// once, and shares it only when it has worked, so that a misread refusal teaches nothing.
    async fn exchange(&self, request: &Request, tally: &dyn Tally) -> Result<Reply, ModelError> {
        let (endpoint, target) = (&self.endpoint, self.client.config());
        let shape = request.shape.as_ref().map(|shape| shape.name.clone());
        let (mut tries, may_guess) =
            (self.pace.tries(endpoint), !lock(&self.tried).contains(&shape));
        let mut dialect = *lock(&self.dialect);
        tries.ready().await;
        loop {
            let body = dialect.body(endpoint, request);
            tally.begin()?;
            let sent = self.client.chat().create_byot(&body).await.map_err(TransportError::from);
            let (error, pause, other) = match sent.map(|answer| self.read(&answer, request)) {
                Ok(Err(error)) if error.class == Some(FailureClass::Empty) => {
                    (error, None, dialect.with_plainer_format(&body).filter(|_| may_guess))
                }
                Ok(result) => {
                    lock(&self.dialect).learn(dialect);
                    lock(&self.tried).extend(result.is_ok().then_some(shape));
                    return result;
                }
                Err(setback) => {
                    let error = setback.explain(target, endpoint, &body);
                    let other = match &setback {
                        TransportError::Refused(refusal) if refusal.is_about_body() => {
                            let is_vague = may_guess && error.kind == ModelErrorKind::BadReply;
                            dialect
                                .after(refusal, &body)
                                .or(dialect.guess(&body).filter(|_| is_vague))
                        }
                        _ => None,
                    };
                    (error, tries.pause_after(&setback), other)
                }
            };
            if pause.is_none() && other.is_none() {
                lock(&self.tried).extend((error.kind == ModelErrorKind::BadReply).then_some(shape));
                return Err(error);
            }
            tally.failed(error.usage);
            dialect = other.unwrap_or(dialect);
            tries.ready().await;
            if let Some(pause) = pause {
                if pause > QUIET_PAUSE {
                    tracing::warn!("waiting {} s, since {error}", pause.as_secs());
                }
                tokio::time::sleep(pause).await;
            }
        }
    }

    fn read(&self, answer: &Value, request: &Request) -> Result<Reply, ModelError> {
        usage::check_whole_prompt_was_read(answer, request, self.name())
            .and_then(|()| reply::read(answer, request, &self.endpoint))
            .map_err(|error| ModelError { usage: usage::read(answer), ..error })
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
        self.complete_counted(request, &Uncounted).await
    }

    async fn complete_counted(
        &self,
        request: &Request,
        tally: &dyn Tally,
    ) -> Result<Reply, ModelError> {
        if !request.tools.is_empty() && !self.endpoint.profile.tools {
            let message = format!("{} is set up without tool calling", self.name());
            return Err(ModelError::new(ModelErrorKind::NoTools, message)
                .with_hint("set `tools = true` in skillopt.toml if it can call tools"));
        }
        self.exchange(request, tally).await
    }
}

impl fmt::Debug for OpenAiModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiModel").field("endpoint", &self.endpoint).finish_non_exhaustive()
    }
}
