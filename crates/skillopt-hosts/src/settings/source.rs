//! A host's settings file with the variables that it can refer to.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use skillopt_model::client::{Address, Endpoint, KeyFile};
use skillopt_store::{Error, ErrorKind, Result, settings};

use super::model::{Extras, Setting};
use super::{HostModel, KeyPlace, Route, providers};
use crate::Environment;
use crate::environment::expand;

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").expect("a built-in pattern is valid"));

/// Starts a Claude subscription's token, which is for Anthropic's own program only.
const SUBSCRIPTION_TOKEN: &str = "sk-ant-oat";

pub(crate) struct Source<'a> {
    environment: &'a Environment,
    pub file: PathBuf,
    pub settings: Value,
    /// The host's own variables: each table's file, the path to it there, and its content.
    variables: Vec<(PathBuf, &'static str, Value)>,
}

/// A value's text, unless it is blank.
pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

impl<'a> Source<'a> {
    pub fn read(environment: &'a Environment, file: PathBuf) -> Result<Self> {
        Ok(Self { environment, settings: settings::read(&file)?, file, variables: Vec::new() })
    }

    /// Also takes variables from the `.env` file in `folder`.
    pub fn with_dotenv(mut self, folder: &Path) -> Result<Self> {
        let file = folder.join(".env");
        self.variables.push((file.clone(), "", settings::read(&file)?));
        Ok(self)
    }

    /// Also takes variables from the table at `prefix`, which ends in a dot.
    pub fn with_table(mut self, prefix: &'static str) -> Self {
        let table = self.get(prefix.trim_end_matches('.')).clone();
        self.variables.push((self.file.clone(), prefix, table));
        self
    }

    pub fn get(&self, field: &str) -> &Value {
        settings::find(&self.settings, field).map_or(&Value::Null, |(_, value)| value)
    }

    /// A variable's place and value. A file is preferred, since a hook can read it too.
    pub fn variable(&self, name: &str) -> Option<(KeyPlace, &str)> {
        let in_file = self.variables.iter().find_map(|(file, prefix, table)| {
            let place = KeyFile::new(file, Some(format!("{prefix}{name}")));
            Some((KeyPlace::File(place), text(&table[name])?))
        });
        in_file
            .or_else(|| Some((KeyPlace::Variable(name.into()), self.environment.variable(name)?)))
    }

    /// The place of a variable that the settings name. The host's service may have one that this
    /// process lacks.
    pub fn named_variable(&self, name: &str) -> KeyPlace {
        self.variable(name).map_or_else(|| KeyPlace::Variable(name.into()), |(place, _)| place)
    }

    /// The first of a provider's usual variables that is set.
    pub fn usual_key(&self, url: &str) -> Option<KeyPlace> {
        providers::at(url)?.variables.iter().find_map(|name| Some(self.variable(name)?.0))
    }

    /// The key that is written at `field`, or that `${NAME}` there stands for.
    pub fn key_at(&self, field: &str) -> Option<KeyPlace> {
        Some(match REFERENCE.captures(text(self.get(field))?) {
            Some(reference) => self.named_variable(&reference[1]),
            None => KeyPlace::File(KeyFile::new(&self.file, Some(field.into()))),
        })
    }

    /// The text at `field`, in a form for a config that holds no secret.
    fn setting_at(&self, field: &str) -> Option<Setting> {
        let written = text(self.get(field))?;
        let Some(reference) = REFERENCE.captures(written) else {
            return Some(Setting::InFile(KeyFile::new(&self.file, Some(field.into()))));
        };
        Some(match self.named_variable(&reference[1]) {
            KeyPlace::File(file) if reference[0] == *written => Setting::InFile(file),
            _ => Setting::Text(written.into()),
        })
    }

    /// The proxy, the table of headers and the table of body fields at these places.
    pub fn extras(&self, proxy: Option<&str>, headers: &str, body: &str) -> Extras {
        let table = |field| self.get(field).as_object().into_iter().flatten();
        let header = |(name, _): (&String, _)| {
            Some((name.clone(), self.setting_at(&format!("{headers}.{name}"))?))
        };
        let body = table(body).filter(|(field, value)| Endpoint::takes_extra(field, value));
        // Written out if it has no password, so that whoever approves the config sees the address.
        let proxy = proxy.and_then(|field| match text(self.get(field))? {
            plain if !plain.contains(['@', '$']) => Some(Setting::Text(plain.into())),
            _ => self.setting_at(field),
        });
        let body = body.map(|(field, value)| (field.clone(), value.clone())).collect();
        Extras { proxy, headers: table(headers).filter_map(header).collect(), body }
    }

    /// A text with each `${NAME}` filled in.
    pub fn filled(&self, value: &Value) -> Option<String> {
        let fill =
            |found: &Captures<'_>| self.variable(&found[1]).map_or(&found[0], |v| v.1).to_owned();
        Some(REFERENCE.replace_all(text(value)?, fill).into_owned())
    }

    pub fn path(&self, value: &Value) -> Option<PathBuf> {
        Some(
            self.environment
                .home
                .join(expand(Path::new(&self.filled(value)?), &self.environment.home)),
        )
    }

    /// The model `name` of `provider`, at `url` or else at that provider's usual address.
    pub fn model(
        &self,
        provider: &str,
        name: &str,
        url: Option<&str>,
        is_native: bool,
        key: Option<KeyPlace>,
    ) -> Result<HostModel> {
        let url = url.or(providers::named(provider).map(|known| known.url));
        let url = url.and_then(|url| providers::chat_api(url, is_native));
        let Some((url, address)) = url.and_then(|url| Some((url, Address::parse(url).ok()?)))
        else {
            let cause =
                format!("skillopt knows no OpenAI-compatible API of its provider `{provider}`");
            return Err(self.unusable(cause));
        };
        if address.has_secret() || url.contains("${") {
            return Err(
                self.unusable("its server's address has a secret or an unset variable in it")
            );
        }
        let secret = match &key {
            Some(KeyPlace::File(file)) => file.secret().ok(),
            Some(KeyPlace::Variable(name)) => self.environment.variable(name).map(String::from),
            None if address.is_local() || providers::at(url).is_none() => None,
            None => return Err(self.unusable(format!("found no API key for `{provider}`"))),
        };
        if secret.is_some_and(|secret| secret.starts_with(SUBSCRIPTION_TOKEN)) {
            return Err(self.unusable("it signs in with a Claude subscription, not an API key"));
        }
        let route = Route::Server { base_url: url.trim_end_matches('/').into(), key };
        Ok(HostModel::new(route, Some(name.into())))
    }

    pub fn unusable(&self, cause: impl Into<String>) -> Error {
        Error::new(ErrorKind::Model, cause)
            .in_file(&self.file)
            .with_hint("name a model with --base-url and --model, or a program with --cli")
    }
}
