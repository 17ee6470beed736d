//! The service under async-openai: one attempt, bounded in time and in size.
//!
//! Only JSON that reports no error gets past it. async-openai would lose the status of an error
//! that it cannot parse, and log the body in full.

use std::time::Duration;

use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::header::{HeaderMap, LOCATION};
use serde_json::Value;

use super::Endpoint;
use super::refusal::Refusal;
use super::target::Target;
use crate::client::ModelErrorKind::{BadReply, Setup, Unavailable};
use crate::client::{ModelError, Usage};

const MAX_BODY_MIB: usize = 8;

/// Why one attempt failed.
#[derive(Debug, thiserror::Error)]
#[error("the request got no answer")]
pub(super) enum TransportError {
    TimedOut,
    /// The connection or the body broke.
    Broken(ModelError),
    /// What that means depends on what was asked.
    Refused(Refusal),
    /// Trying again is no use.
    Failed(ModelError),
}

impl From<OpenAIError> for TransportError {
    fn from(error: OpenAIError) -> Self {
        let ours = match error {
            OpenAIError::Boxed(error) => error.downcast().ok(),
            _ => None,
        };
        // async-openai's own errors can quote the address or the body.
        ours.map_or_else(unsendable, |setback| *setback)
    }
}

impl TransportError {
    /// What it means for the user, if nothing more can be tried. `body` is what was sent.
    pub fn explain(&self, target: &Target, endpoint: &Endpoint, body: &Value) -> ModelError {
        match self {
            Self::Refused(refusal) => refusal.explain(target, endpoint, body),
            Self::Broken(error) | Self::Failed(error) => error.clone(),
            Self::TimedOut => {
                let message = format!("{} timed out after {:?}", target.shown(), endpoint.timeout);
                ModelError::new(Unavailable, message).with_hint(
                    "raise `timeout_secs` in skillopt.toml, or lower `concurrency` for a local server",
                )
            }
        }
    }
}

pub(super) struct Transport {
    pub http: reqwest::Client,
    pub target: Target,
    pub timeout: Duration,
}

impl Transport {
    pub async fn send(
        &self,
        request: HttpRequestFactory,
    ) -> Result<reqwest::Response, TransportError> {
        let answer = tokio::time::timeout(self.timeout, self.attempt(&request)).await;
        Ok(http::Response::new(answer.map_err(|_| TransportError::TimedOut)??.to_string()).into())
    }

    async fn attempt(&self, request: &HttpRequestFactory) -> Result<Value, TransportError> {
        let request = request.build().await.map_err(|_| unsendable())?;
        let mut response = self.http.execute(request).await.map_err(|e| self.broken(e))?;
        let status = response.status();
        if status.is_redirection() {
            return Err(self.redirected(response.headers()));
        }
        let body = match self.body(&mut response).await {
            // The status says enough: a 401 whose body broke is still not worth repeating.
            Err(_) if !status.is_success() => String::new(),
            body => body?,
        };
        let body = body.trim_start_matches('\u{feff}').trim();
        let json = serde_json::from_str::<Value>(body).ok();
        let answer = json.as_ref().unwrap_or(&Value::Null);
        if !status.is_success() || Refusal::hides_in(answer) {
            let refusal = Refusal::new(status.as_u16(), response.headers(), answer, body);
            return Err(TransportError::Refused(refusal));
        }
        json.ok_or_else(|| self.not_json(body))
    }

    async fn body(&self, response: &mut reqwest::Response) -> Result<String, TransportError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|e| self.broken(e))? {
            if body.len() + chunk.len() > MAX_BODY_MIB << 20 {
                let message = format!("{} sent more than {MAX_BODY_MIB} MiB", self.target.shown());
                let hint = "check `base_url` and `token_limit_field` in skillopt.toml";
                return Err(TransportError::Failed(
                    ModelError::new(BadReply, message).with_hint(hint),
                ));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    fn broken(&self, error: reqwest::Error) -> TransportError {
        let connecting = error.is_connect();
        let cause = self.target.quote(&crate::http::root_cause(error));
        // rustls's errors arrive wrapped in `io::Error`s that hide their type.
        let hint = if connecting && cause.contains("certificate") {
            "check `base_url` in skillopt.toml; name a private authority's bundle in SSL_CERT_FILE"
        } else if connecting && cause.contains("corrupt message") {
            "if the server speaks plain HTTP, start `base_url` in skillopt.toml with http://"
        } else {
            return self.no_answer(&cause, connecting.then(Usage::default));
        };
        let message = format!("cannot connect securely to {}: {cause}", self.target.shown());
        TransportError::Failed(ModelError::new(Setup, message).with_hint(hint))
    }

    fn redirected(&self, headers: &HeaderMap) -> TransportError {
        let location = headers.get(LOCATION).and_then(|value| value.to_str().ok());
        let place = location.and_then(|location| self.target.show_redirect(location));
        let place = place.as_deref().unwrap_or("another address");
        let message =
            format!("{} redirects to {place}, which was not followed", self.target.shown());
        let hint = "if you trust that address, make it the `base_url` in skillopt.toml";
        TransportError::Failed(ModelError::new(Setup, message).with_hint(hint))
    }

    fn not_json(&self, body: &str) -> TransportError {
        if body.is_empty() || body.starts_with('{') {
            return self.no_answer("its JSON is incomplete", None);
        }
        let what = if body.starts_with('<') { "a web page" } else { "something other than JSON" };
        let message = format!("{} answered with {what}", self.target.shown());
        let hint = "set `base_url` in skillopt.toml to the API's address, which mostly ends in /v1";
        TransportError::Failed(ModelError::new(Setup, message).with_hint(hint))
    }

    fn no_answer(&self, cause: &str, usage: Option<Usage>) -> TransportError {
        let message = format!("no answer from {}: {cause}", self.target.shown());
        let hint = match self.target.has_proxy() {
            true => "check that the proxy is running, and `proxy` and `base_url` in skillopt.toml",
            false => "check that the server is running, and `base_url` in skillopt.toml",
        };
        TransportError::Broken(ModelError {
            usage,
            ..ModelError::new(Unavailable, message).with_hint(hint)
        })
    }
}

fn unsendable() -> TransportError {
    let error = ModelError::new(Setup, "cannot make a request from the model's settings");
    TransportError::Failed(error.with_hint("check `base_url` and `extra_body` in skillopt.toml"))
}
