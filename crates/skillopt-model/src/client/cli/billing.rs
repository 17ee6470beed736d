//! Who pays for a call through a program: its login, unless the config names a key.
//!
//! Both programs prefer a key in the environment to their login, and many shells have one that is
//! meant for other tools.

use std::path::Path;

use super::Cli;
use crate::client::{Address, ApiKey};
use skillopt_store::{Error, ErrorKind, Result, settings};

const ANTHROPIC: &str = "https://api.anthropic.com";

/// The variables in which `cli` looks for a key, the usual one first.
fn key_variables(cli: Cli) -> &'static [&'static str] {
    match cli {
        Cli::Claude => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        Cli::Codex => &["CODEX_API_KEY"],
    }
}

/// The key that a program is given. By default there is none.
#[derive(Debug, Clone, Default)]
pub struct Billing(Option<(&'static str, ApiKey)>);

impl Billing {
    /// Bills the key in the variable `key_env`, or else the login. `folder` has the program's own
    /// settings, and `env` looks up a variable.
    pub fn new(
        cli: Cli,
        key_env: Option<&str>,
        folder: &Path,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let Some(name) = key_env else {
            return match cli {
                Cli::Claude => check_login_stays_home(folder, env).map(|()| Self(None)),
                Cli::Codex => Ok(Self(None)),
            };
        };
        let key = env(name).ok_or_else(|| {
            Error::new(
                ErrorKind::Model,
                format!("the variable with the key for `{cli}` is not set"),
            )
            .with_hint("set it, or remove `api_key_env` from skillopt.toml to use the login")
        })?;
        let known = key_variables(cli);
        let variable = known.iter().find(|known| **known == name).unwrap_or(&known[0]);
        Ok(Self(Some((variable, ApiKey::new(key)))))
    }

    /// The variables to set for `cli`. It takes an empty one for unset.
    pub(super) fn variables(&self, cli: Cli) -> impl Iterator<Item = (&'static str, &str)> {
        key_variables(cli).iter().map(|&name| {
            let own = self.0.as_ref().filter(|(variable, _)| *variable == name);
            (name, own.map_or("", |(_, key)| key.expose()))
        })
    }
}

/// With its key withheld, `claude` would send its login to the gateway that the key is for.
fn check_login_stays_home(folder: &Path, env: &dyn Fn(&str) -> Option<String>) -> Result<()> {
    let own = settings::read(&folder.join("settings.json")).unwrap_or_default();
    let own = |name: &str| own["env"][name].as_str().filter(|it| !it.is_empty()).map(String::from);
    let mut keys = key_variables(Cli::Claude).iter();
    if keys.clone().any(|name| own(name).is_some()) {
        return Ok(());
    }
    let url = own("ANTHROPIC_BASE_URL").or_else(|| env("ANTHROPIC_BASE_URL"));
    let is_foreign = |server: &Address| {
        !server.is_local() && Address::parse(ANTHROPIC).is_ok_and(|it| !it.is_same_server(server))
    };
    let gateway = url.and_then(|url| Address::parse(&url).ok()).filter(is_foreign);
    let Some((gateway, name)) = gateway.zip(keys.find(|name| env(name).is_some())) else {
        return Ok(());
    };
    let cause =
        format!("`claude` is set up for {gateway} with the key in {name}, not for its login");
    Err(Error::new(ErrorKind::Model, cause).with_hint(format!(
        "to bill that key, put `api_key_env = \"{name}\"` under [model] in skillopt.toml"
    )))
}
