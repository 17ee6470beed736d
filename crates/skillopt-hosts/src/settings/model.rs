//! A host's model in skillopt's terms.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use skillopt_model::client::{Cli, KeyFile};

/// More context than this only makes a round dearer.
const USUAL_CONTEXT_TOKENS: u64 = 32_000;

/// A model, and the way to it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct HostModel {
    /// How it is reached.
    pub route: Route,
    /// Its name. A program has a default.
    pub name: Option<String>,
    /// The size of its context, if the host's settings say.
    pub context_tokens: Option<u64>,
    /// The price of a million tokens read and written, likewise.
    pub prices: Option<[f64; 2]>,
    /// The price of a million tokens read from the cache, likewise.
    pub cached_price: Option<f64>,
    pub(crate) extras: Extras,
}

/// What else the host sends to its server, and by which way.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Extras {
    pub proxy: Option<Setting>,
    pub headers: Vec<(String, Setting)>,
    pub body: Map<String, Value>,
}

/// A text for the config, or the place of one that may be a secret.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Setting {
    Text(String),
    InFile(KeyFile),
}

impl Setting {
    fn to_toml(&self) -> toml::Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::InFile(KeyFile { path, field, .. }) => {
                let place = [
                    ("file", path.to_string_lossy()),
                    ("field", field.clone().unwrap_or_default().into()),
                ];
                toml::Table::from_iter(place.map(|(key, text)| (key.into(), text.as_ref().into())))
                    .into()
            }
        }
    }
}

/// How a model is reached.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Route {
    /// Through an OpenAI-compatible API.
    Server {
        /// Its address, which holds no secret.
        base_url: String,
        /// Where its key is, if it needs one.
        key: Option<KeyPlace>,
    },
    /// Through an agent's own program.
    Cli {
        /// Which one.
        cli: Cli,
        /// Where it is, since cron does not have the user's `PATH`.
        path: PathBuf,
    },
}

/// Where a key is kept.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum KeyPlace {
    /// In the variable of this name, which a hook or a cron job may not have.
    Variable(String),
    /// In a file.
    File(KeyFile),
}

impl HostModel {
    /// The model `name` on `route`.
    pub fn new(route: Route, name: Option<String>) -> Self {
        let extras = Extras::default();
        Self { route, name, context_tokens: None, prices: None, cached_price: None, extras }
    }

    /// Another model on the same route. What the host says of its own model does not hold for it.
    #[must_use]
    pub fn renamed(self, name: &str) -> Self {
        Self { extras: self.extras, ..Self::new(self.route, Some(name.into())) }
    }

    /// The `[model]` table of a `skillopt.toml` that uses it.
    pub fn to_toml(&self) -> String {
        let path = |path: &Path| toml::Value::from(path.to_string_lossy().as_ref());
        let mut lines = vec![match &self.route {
            Route::Server { base_url, .. } => ("base_url", base_url.as_str().into()),
            Route::Cli { cli, .. } => ("cli", cli.program().into()),
        }];
        lines.extend(self.name.as_deref().map(|name| ("name", name.into())));
        match &self.route {
            Route::Server { key: None, .. } => {}
            Route::Server { key: Some(KeyPlace::Variable(name)), .. } => {
                lines.push(("api_key_env", name.as_str().into()));
            }
            Route::Server { key: Some(KeyPlace::File(file)), .. } => {
                lines.push(("api_key_file", path(&file.path)));
                lines.extend(file.field.as_deref().map(|field| ("api_key_field", field.into())));
            }
            Route::Cli { path: program, .. } => lines.push(("cli_path", path(program))),
        }
        let Extras { proxy, headers, body } = &self.extras;
        lines.extend(proxy.as_ref().map(|proxy| ("proxy", proxy.to_toml())));
        let headers = headers.iter().map(|(name, value)| (name.clone(), value.to_toml()));
        // TOML has no null, and a field that is null is not sent anyway.
        let body =
            body.iter().filter_map(|(k, v)| Some((k.clone(), toml::Value::try_from(v).ok()?)));
        let tables =
            [("extra_headers", headers.collect()), ("extra_body", toml::Table::from_iter(body))];
        lines.extend(
            tables.into_iter().filter(|(_, it)| !it.is_empty()).map(|(k, it)| (k, it.into())),
        );
        let small = self.context_tokens.filter(|tokens| (1..USUAL_CONTEXT_TOKENS).contains(tokens));
        lines.extend(small.map(|tokens| ("context_tokens", (tokens as i64).into())));
        if let Some([input, output]) = self.prices {
            lines.extend([("input_price", input.into()), ("output_price", output.into())]);
        }
        lines.extend(self.cached_price.map(|price| ("cached_input_price", price.into())));
        lines
            .iter()
            .fold("[model]\n".into(), |text, (key, value)| format!("{text}{key} = {value}\n"))
    }
}

impl fmt::Display for HostModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_deref().unwrap_or("the usual model");
        match &self.route {
            Route::Cli { cli, .. } => write!(f, "{name} of the `{cli}` program, with its login"),
            Route::Server { base_url, key: None } => write!(f, "{name} at {base_url}"),
            Route::Server { base_url, key: Some(key) } => {
                write!(f, "{name} at {base_url}, with the key in {key}")
            }
        }
    }
}

impl fmt::Display for KeyPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "the variable {name}"),
            Self::File(file) => file.fmt(f),
        }
    }
}
