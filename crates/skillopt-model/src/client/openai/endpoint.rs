//! The settings of one model on one server.

use std::fmt;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::target;
use crate::client::{KeyFile, Profile, Request};
use skillopt_store::{Error, Result};

/// A key for a model's server. It is never printed.
#[derive(Debug, Clone)]
pub struct ApiKey(SecretString);

impl ApiKey {
    /// The key, without the space or byte-order mark that a file or shell left around it.
    pub fn new(key: impl AsRef<str>) -> Self {
        Self(key.as_ref().trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').into())
    }

    pub(crate) fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl From<String> for ApiKey {
    fn from(key: String) -> Self {
        Self::new(key)
    }
}

impl From<&str> for ApiKey {
    fn from(key: &str) -> Self {
        Self::new(key)
    }
}

/// The field that limits a reply's length. If the server refuses it, the other one is tried.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TokenLimitField {
    /// `max_tokens`. The default, because servers that dislike it say so, while some ignore the
    /// other and write without limit.
    #[default]
    MaxTokens,
    /// `max_completion_tokens`, which OpenAI's reasoning models need.
    MaxCompletionTokens,
}

/// Where a model is and how to call it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Endpoint {
    /// The API's address, such as `http://127.0.0.1:11434/v1`.
    pub base_url: String,
    /// The model's name on that server.
    pub name: String,
    /// Sent as a bearer token, unless it is missing or blank.
    pub api_key: Option<ApiKey>,
    /// The variable that the key came from. It is named in messages, and never read.
    pub key_env: Option<String>,
    /// The file that the key came from, likewise.
    pub key_file: Option<KeyFile>,
    /// The longest that one attempt may take, from connecting to the reply's last byte.
    pub timeout: Duration,
    /// How many more attempts follow a passing failure. Only one follows a time-out, and a throttle
    /// is waited out in any case.
    pub retries: u32,
    /// The longest pause between two attempts, whatever the server asks for.
    pub max_retry_wait: Duration,
    /// Replaces each request's temperature.
    pub temperature: Option<f64>,
    /// Replaces each request's token limit.
    pub max_tokens: Option<usize>,
    /// The field that carries the token limit.
    pub token_limit_field: TokenLimitField,
    /// Further fields for each request's body.
    pub extra_body: Map<String, Value>,
    /// Further headers, by name. Their values may be secrets.
    pub extra_headers: Vec<(String, String)>,
    /// The proxy for every request, in place of the environment's. It may hold a password.
    pub proxy: Option<String>,
    /// What the model can take.
    pub profile: Profile,
}

impl Endpoint {
    /// The model `name` at `base_url`, with no key and with patience for a slow local server.
    pub fn new(base_url: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            base_url: base_url.into(),
            name: name.into(),
            api_key: None,
            key_env: None,
            key_file: None,
            timeout: Duration::from_secs(600),
            retries: 4,
            max_retry_wait: Duration::from_secs(60),
            temperature: None,
            max_tokens: None,
            token_limit_field: TokenLimitField::default(),
            extra_body: Map::new(),
            extra_headers: Vec::new(),
            proxy: None,
            profile: Profile::default(),
        }
    }

    /// The proxy's address, without its password.
    pub fn shown_proxy(&self) -> Option<String> {
        let url = target::parse_proxy(self.proxy.as_deref()?).ok()?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Some(format!("{}://{}{port}", url.scheme(), url.host_str()?))
    }

    pub(super) fn key(&self) -> Option<&str> {
        self.api_key.as_ref().map(ApiKey::expose).filter(|key| !key.is_empty())
    }

    pub(super) fn token_limit(&self, request: &Request) -> usize {
        self.max_tokens.unwrap_or(request.max_tokens)
    }

    /// The key's variable, unless it looks as if the key itself was written in its place.
    fn key_variable(&self) -> Option<&str> {
        self.key_env.as_deref().filter(|name| skillopt_store::text::is_variable_name(name))
    }

    /// What to do about a key that is missing or no good.
    pub(super) fn key_hint(&self) -> String {
        if let Some(file) = &self.key_file {
            return format!(
                "check that {file} (`api_key_file` in skillopt.toml) is this server's key"
            );
        }
        match (self.key().is_some(), self.key_variable()) {
            (true, Some(name)) => {
                format!(
                    "check that {name} (`api_key_env` in skillopt.toml) holds this server's key"
                )
            }
            (false, Some(name)) => {
                format!("no key was sent: set {name} (`api_key_env` in skillopt.toml)")
            }
            (_, None) => {
                "set `api_key_env` in skillopt.toml to the name of the variable that holds this \
                 server's key"
                    .into()
            }
        }
    }

    /// Refuses settings with which no call could work.
    pub(super) fn check(&self) -> Result<()> {
        let bad = |key: &str, is: &str, want: &str| {
            Err(Error::invalid(format!("the model's `{key}` is {is}"))
                .with_hint(format!("set `{key}` in skillopt.toml to {want}")))
        };
        if self.name.trim().is_empty() {
            return bad("name", "empty", "the model's name on the server");
        }
        if self.timeout.is_zero() {
            return bad("timeout_secs", "0", "the seconds that a reply may take");
        }
        if self.max_tokens == Some(0) {
            return bad("max_tokens", "0", "the longest reply that you want");
        }
        if let Some(value) = self.temperature.filter(|value| !value.is_finite() || *value < 0.0) {
            return bad("temperature", &value.to_string(), "a number from 0 to 2");
        }
        self.extra_body.iter().try_for_each(|(field, value)| check_extra(field, value))
    }

    /// Whether `extra_body` may give `field` this value.
    pub fn takes_extra(field: &str, value: &Value) -> bool {
        check_extra(field, value).is_ok()
    }
}

fn check_extra(field: &str, value: &Value) -> Result<()> {
    let instead = match field {
        "model" => "; set `name` instead",
        "max_tokens" | "max_completion_tokens" => "; set `max_tokens` beside it instead",
        "messages" | "tools" => "",
        "stream" if *value != false => "",
        "n" if *value != 1 => "",
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("the model's `extra_body` cannot set `{field}`"))
        .with_hint(format!("remove it from `extra_body` in skillopt.toml{instead}")))
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("base_url", &target::parse(&self.base_url).ok().map(|url| target::show(&url)))
            .field("name", &self.name)
            .field("api_key", &self.api_key)
            .field("key_env", &self.key_variable())
            .field("timeout", &self.timeout)
            .field("retries", &self.retries)
            .field("profile", &self.profile)
            .finish_non_exhaustive()
    }
}
