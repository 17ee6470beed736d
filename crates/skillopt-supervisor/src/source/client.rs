//! Reads a bot on another machine, through the endpoint that runs there.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use skillopt_model::http;
use skillopt_model::http::{body, root_cause};
use skillopt_store::text::{one_line, shorten};
use skillopt_store::{Error, ErrorKind, Result};

use super::MAX_BODY_BYTES;
use crate::inbox::{Mail, Slot};
use crate::source::{Cursor, News, Snapshot};

const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: String,
}

impl Client {
    pub fn new(url: &str, bot: &str, token: &str) -> Result<Self> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Error::invalid("`url` is not an http:// or https:// address")
                .with_hint("give the address that `supervisor serve` prints on the bot's machine")
        })?;
        url.set_path(&format!("{}/v1/bots/{bot}", url.path().trim_end_matches('/')));
        // A redirect would take the token and the plan elsewhere.
        let http = http::client(&url, Policy::none())
            .map_err(|why| Error::new(ErrorKind::Io, format!("cannot set up HTTPS: {why}")))?;
        Ok(Self { http, url, token: token.trim().into() })
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        sent: Vec<u8>,
    ) -> Result<T> {
        let failed = |why: String, hint: &str| {
            let server = self.url.origin().ascii_serialization();
            Error::new(ErrorKind::Io, format!("{server}: {why}")).with_hint(hint)
        };
        let unanswered = |why| failed(why, "check that `supervisor serve` runs there");
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path()));
        let request =
            self.http.request(method, url).bearer_auth(&self.token).body(sent).timeout(TIMEOUT);
        let response = request.send().await.map_err(|e| unanswered(root_cause(e)))?;
        let status = response.status();
        let reply = body(response, MAX_BODY_BYTES).await.map_err(unanswered)?;
        match status {
            StatusCode::OK => serde_json::from_slice(&reply).map_err(|_| {
                failed(
                    "its reply cannot be read".into(),
                    "check `url`, and run the same skillopt on both machines",
                )
            }),
            StatusCode::UNAUTHORIZED => Err(failed(
                "it refused the token".into(),
                "check the variable that `token_env` names",
            )),
            _ => {
                let said = one_line(&shorten(&String::from_utf8_lossy(&reply), 400));
                let hint = match status {
                    StatusCode::UNPROCESSABLE_ENTITY => "fix that on the bot's machine",
                    _ => "check `url`, and that the bot has the same name on both machines",
                };
                Err(failed(format!("{status}: {said}"), hint))
            }
        }
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.call(Method::GET, "files", Vec::new()).await
    }

    pub async fn news(&self, cursor: &Cursor) -> Result<News> {
        self.call(Method::POST, "history", serde_json::json!(cursor).to_string().into()).await
    }

    pub async fn mail(&self) -> Result<Mail> {
        self.call(Method::GET, "inbox", Vec::new()).await
    }

    pub async fn trigger(&self) -> Result<Option<String>> {
        self.call(Method::GET, "inbox/trigger", Vec::new()).await
    }

    pub async fn deliver(&self, plan: String) -> Result<()> {
        self.call(Method::PUT, "inbox/trigger", plan.into()).await
    }

    pub async fn remove(&self, slot: Slot) -> Result<()> {
        self.call(Method::DELETE, &format!("inbox/{}", slot.name()), Vec::new()).await
    }
}
