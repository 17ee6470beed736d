//! `[model]`, and its overrides for one role.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};
use skillopt_model::client::{Cli, TokenLimitField};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ModelConfig {
    /// The address of an OpenAI-compatible server.
    pub base_url: Option<String>,
    /// The model's name there.
    pub name: Option<String>,
    /// The variable that holds the key.
    pub api_key_env: Option<String>,
    /// A file that holds the key, such as your agent's own config.
    pub api_key_file: Option<PathBuf>,
    /// The key's place in that file.
    pub api_key_field: Option<String>,
    /// `claude` or `codex`, to use that program in place of a server.
    pub cli: Option<Cli>,
    /// Where that program is.
    pub cli_path: Option<PathBuf>,
    /// Whether the model runs inside skillopt.
    pub embedded: Option<bool>,
    /// How long a call may take. The default is 600.
    pub timeout_secs: Option<NonZeroUsize>,
    /// How often a failed call is tried again. The default is 4.
    pub retries: Option<u32>,
    /// The defaults are 0 for the judge, 0.7 for the proposer and 0.2 for the actor.
    pub temperature: Option<f64>,
    /// The longest reply, thinking included. Unless it is set, it starts at 4,096 (200 if
    /// `compact`) and grows for a model that thinks past it.
    pub max_tokens: Option<NonZeroUsize>,
    /// `max_tokens` or `max_completion_tokens`, for a server that needs one of them.
    pub token_limit_field: Option<TokenLimitField>,
    /// Further fields for each request.
    pub extra_body: Option<Map<String, Value>>,
    /// Further headers for this server.
    pub extra_headers: Option<BTreeMap<String, Setting>>,
    /// An `http`, `https`, `socks5` or `socks5h` proxy for this server.
    pub proxy: Option<Setting>,
    /// Prompts are cut to fit this. The default is 32,000.
    pub context_tokens: Option<NonZeroUsize>,
    /// How many calls run at once. The default is 4, and the lowest of the roles holds for all.
    pub concurrency: Option<NonZeroUsize>,
    /// Whether to use short prompts, for a very small model.
    pub compact: Option<bool>,
    /// Whether the model can call tools. It can, unless it is `compact`.
    pub tools: Option<bool>,
    /// The price of a million tokens read, to show costs.
    pub input_price: Option<f64>,
    /// The price of a million tokens written.
    pub output_price: Option<f64>,
    /// The same for cached tokens. The default is a tenth of `input_price` for Claude, and else
    /// half.
    pub cached_input_price: Option<f64>,
    pub actor: Option<Box<ModelConfig>>,
    pub judge: Option<Box<ModelConfig>>,
    pub proposer: Option<Box<ModelConfig>>,
}

/// A text that may be a secret, and so need not stand in the config.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "give a text, or { file = \"…\", field = \"…\" }"
)]
pub enum Setting {
    /// Each `${NAME}` in it stands for that variable.
    Text(String),
    InFile {
        file: PathBuf,
        field: String,
    },
}

impl ModelConfig {
    /// This table and those of the roles.
    pub fn tables(&self) -> impl Iterator<Item = &Self> {
        let roles = [&self.actor, &self.judge, &self.proposer].into_iter().flatten();
        roles.map(|role| &**role).chain([self])
    }

    /// Why these settings cannot all hold, if they cannot.
    pub fn contradiction(&self) -> Option<&'static str> {
        let has_route = self.proxy.is_some() || self.extra_headers.is_some();
        if self.cli.is_some()
            && (self.base_url.is_some() || self.embedded == Some(true) || has_route)
        {
            Some("`cli` has its own server: it takes no `base_url`, `proxy`, headers or `embedded`")
        } else if self.cli.is_some() && self.api_key_file.is_some() {
            Some("`cli` takes a key only from `api_key_env`")
        } else if has_route && self.base_url.is_none() {
            Some("`proxy` and `extra_headers` need the `base_url` that they are for")
        } else if self.cli_path.is_some() && self.cli.is_none() {
            Some("`cli_path` needs `cli`")
        } else if self.api_key_file.is_some() && self.api_key_env.is_some() {
            Some("`api_key_file` and `api_key_env` each name a key")
        } else if self.api_key_file.is_some() && self.base_url.is_none() {
            Some("`api_key_file` needs the `base_url` that its key is for")
        } else if self.api_key_field.is_some() && self.api_key_file.is_none() {
            Some("`api_key_field` needs `api_key_file`")
        } else {
            None
        }
    }

    /// What the config says for each role, with the common settings filled in.
    pub fn roles(&self) -> [Self; 3] {
        [&self.actor, &self.judge, &self.proposer]
            .map(|own| own.as_ref().map_or_else(|| self.clone(), |own| own.over(self)))
    }

    /// These settings, completed from `base`. If they name another server, nothing that belongs
    /// to `base`'s server comes along, its key least of all.
    pub fn over(&self, base: &Self) -> Self {
        let address =
            |config: &Self| Some(config.base_url.as_ref()?.trim().trim_end_matches('/').to_owned());
        let elsewhere = (self.base_url.is_some() && address(self) != address(base))
            || (self.cli.is_some() && self.cli != base.cli)
            || (self.embedded.is_some()
                && self.embedded.unwrap_or(false) != base.embedded.unwrap_or(false));
        let mut base = match elsewhere {
            true => {
                Self { timeout_secs: base.timeout_secs, retries: base.retries, ..Self::default() }
            }
            false => base.clone(),
        };
        if self.api_key_env.is_some() || self.api_key_file.is_some() {
            (base.api_key_env, base.api_key_file, base.api_key_field) = (None, None, None);
        }
        let own = self.clone();
        Self {
            base_url: own.base_url.or(base.base_url),
            name: own.name.or(base.name),
            api_key_env: own.api_key_env.or(base.api_key_env),
            api_key_file: own.api_key_file.or(base.api_key_file),
            api_key_field: own.api_key_field.or(base.api_key_field),
            cli: own.cli.or(base.cli),
            cli_path: own.cli_path.or(base.cli_path),
            embedded: own.embedded.or(base.embedded),
            timeout_secs: own.timeout_secs.or(base.timeout_secs),
            retries: own.retries.or(base.retries),
            temperature: own.temperature.or(base.temperature),
            max_tokens: own.max_tokens.or(base.max_tokens),
            token_limit_field: own.token_limit_field.or(base.token_limit_field),
            extra_body: own.extra_body.or(base.extra_body),
            extra_headers: own.extra_headers.or(base.extra_headers),
            proxy: own.proxy.or(base.proxy),
            context_tokens: own.context_tokens.or(base.context_tokens),
            concurrency: own.concurrency.or(base.concurrency),
            compact: own.compact.or(base.compact),
            tools: own.tools.or(base.tools),
            input_price: own.input_price.or(base.input_price),
            output_price: own.output_price.or(base.output_price),
            cached_input_price: own.cached_input_price.or(base.cached_input_price),
            ..own
        }
    }
}
