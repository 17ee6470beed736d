//! The service under async-openai: time-outs, retries, and bodies of bounded size.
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
use crate::model::ModelError;
use crate::model::ModelErrorKind::{BadReply, Setup, Unavailable};

const MAX_BODY_MIB: usize = 8;
const FIRST_WAIT: Duration = Duration::from_millis(500);

/// Why a request got no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// What that means depends on what was asked.
    #[error("the server refused the request")]
    Refused(Refusal),
    #[error(transparent)]
    Other(ModelError),
}

impl From<OpenAIError> for Failure {
    fn from(error: OpenAIError) -> Self {
        let ours = match error {
            OpenAIError::Boxed(error) => error.downcast().ok(),
            _ => None,
        };
        // async-openai's own errors can quote the address or the body.
        ours.map_or_else(unsendable, |failure| *failure)
    }
}

/// Why one attempt failed.
enum Setback {
    TimedOut,
    /// The connection or the body broke, for this reason.
    Broken(String),
    Failed(Failure),
}

pub(super) struct Transport {
    http: reqwest::Client,
    target: Target,
    timeout: Duration,
    retries: u32,
    max_wait: Duration,
}

impl Transport {
    pub fn new(http: reqwest::Client, target: Target, endpoint: &Endpoint) -> Self {
        let Endpoint { timeout, retries, max_retry_wait: max_wait, .. } = *endpoint;
        Self { http, target, timeout, retries, max_wait }
    }

    pub async fn send(
        &self,
        request: HttpRequestFactory,
    ) -> Result<reqwest::Response, Box<Failure>> {
        let (mut retries, mut timeouts) = (0, 0);
        loop {
            let setback = match tokio::time::timeout(self.timeout, self.attempt(&request)).await {
                Ok(Ok(answer)) => return Ok(http::Response::new(answer.to_string()).into()),
                Ok(Err(setback)) => setback,
                Err(_) => Setback::TimedOut,
            };
            let (may_pass, asked) = match &setback {
                // A model that is too slow stays too slow, and each attempt may be billed.
                Setback::TimedOut => (timeouts == 0, None),
                Setback::Broken(_) => (true, None),
                Setback::Failed(Failure::Refused(refusal)) => {
                    (refusal.may_pass(), refusal.retry_after)
                }
                Setback::Failed(Failure::Other(_)) => (false, None),
            };
            if !may_pass || retries >= self.retries {
                return Err(Box::new(self.give_up(setback)));
            }
            let wait = wait(retries, asked, self.max_wait, rand::random());
            tracing::debug!("trying {} again in {wait:.1?}", self.target.shown());
            tokio::time::sleep(wait).await;
            retries += 1;
            timeouts += u32::from(matches!(setback, Setback::TimedOut));
        }
    }

    async fn attempt(&self, request: &HttpRequestFactory) -> Result<Value, Setback> {
        let request = request.build().await.map_err(|_| Setback::Failed(unsendable()))?;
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
            return Err(Setback::Failed(Failure::Refused(refusal)));
        }
        json.ok_or_else(|| self.not_json(body))
    }

    async fn body(&self, response: &mut reqwest::Response) -> Result<String, Setback> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|e| self.broken(e))? {
            if body.len() + chunk.len() > MAX_BODY_MIB << 20 {
                let message = format!("{} sent more than {MAX_BODY_MIB} MiB", self.target.shown());
                let hint = "check `base_url` and `token_limit_field` in skillopt.toml";
                return Err(failed(ModelError::new(BadReply, message).with_hint(hint)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    fn broken(&self, error: reqwest::Error) -> Setback {
        let connecting = error.is_connect();
        let cause = self.target.quote(&crate::http::root_cause(error));
        // rustls's errors arrive wrapped in `io::Error`s that hide their type.
        let hint = if connecting && cause.contains("certificate") {
            "check `base_url` in skillopt.toml; name a private authority's bundle in SSL_CERT_FILE"
        } else if connecting && cause.contains("corrupt message") {
            "if the server speaks plain HTTP, start `base_url` in skillopt.toml with http://"
        } else {
            return Setback::Broken(cause);
        };
        let message = format!("cannot connect securely to {}: {cause}", self.target.shown());
        failed(ModelError::new(Setup, message).with_hint(hint))
    }

    fn redirected(&self, headers: &HeaderMap) -> Setback {
        let location = headers.get(LOCATION).and_then(|value| value.to_str().ok());
        let place = location.and_then(|location| self.target.show_redirect(location));
        let place = place.as_deref().unwrap_or("another address");
        let message =
            format!("{} redirects to {place}, which was not followed", self.target.shown());
        let hint = "if you trust that address, make it the `base_url` in skillopt.toml";
        failed(ModelError::new(Setup, message).with_hint(hint))
    }

    fn not_json(&self, body: &str) -> Setback {
        if body.is_empty() || body.starts_with('{') {
            return Setback::Broken("its JSON is incomplete".into());
        }
        let what = if body.starts_with('<') { "a web page" } else { "something other than JSON" };
        let message = format!("{} answered with {what}", self.target.shown());
        let hint = "set `base_url` in skillopt.toml to the API's address, which mostly ends in /v1";
        failed(ModelError::new(Setup, message).with_hint(hint))
    }

    fn give_up(&self, setback: Setback) -> Failure {
        let server = self.target.shown();
        let (message, hint) = match setback {
            Setback::Failed(failure) => return failure,
            Setback::TimedOut => (
                format!("{server} timed out after {:?}", self.timeout),
                "raise `timeout_secs` in skillopt.toml, or lower `concurrency` for a local server",
            ),
            Setback::Broken(cause) => (
                format!("no answer from {server}: {cause}"),
                "check that the server is running, and `base_url` in skillopt.toml",
            ),
        };
        Failure::Other(ModelError::new(Unavailable, message).with_hint(hint))
    }
}

fn failed(error: ModelError) -> Setback {
    Setback::Failed(Failure::Other(error))
}

fn unsendable() -> Failure {
    let error = ModelError::new(Setup, "cannot make a request from the model's settings");
    Failure::Other(error.with_hint("check `base_url` and `extra_body` in skillopt.toml"))
}

/// The pause after `retries` earlier ones. `jitter`, from 0 to 1, keeps calls that failed together
/// from returning together.
fn wait(retries: u32, asked: Option<Duration>, max: Duration, jitter: f64) -> Duration {
    let least = asked.unwrap_or(FIRST_WAIT.saturating_mul(2u32.saturating_pow(retries))).min(max);
    least.saturating_add(least.mul_f64(jitter / 4.0)).min(max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_obey_the_server_and_are_capped() {
        let millis = |retries, asked: Option<u64>, jitter| {
            wait(retries, asked.map(Duration::from_secs), Duration::from_secs(60), jitter)
                .as_millis()
        };
        assert_eq!([0, 1, 2, 99].map(|n| millis(n, None, 0.0)), [500, 1000, 2000, 60_000]);
        assert_eq!(millis(1, None, 1.0), 1250);
        assert_eq!([0, 7, u64::MAX].map(|s| millis(0, Some(s), 0.0)), [0, 7000, 60_000]);
        assert_eq!(millis(0, Some(59), 1.0), 60_000);
    }
}
