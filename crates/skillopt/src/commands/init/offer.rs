//! Which model to use: the one that was asked for, else the one that the agent uses.

use skillopt_core::{Error, Result};
use skillopt_hosts::settings::{Cli, HostModel, KeyPlace, Route};
use skillopt_model::client::Address;
use skillopt_store::text::is_variable_name;

use super::{Init, Place, place};
use crate::out;

#[derive(clap::Args)]
pub struct Flags {
    /// An OpenAI-compatible server, in place of the agent's own
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// The model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The name of the variable that holds the server's key
    #[arg(long, value_name = "VARIABLE", requires = "base_url")]
    api_key_env: Option<String>,
    /// Reach the model through this program, with its login and without its tools
    #[arg(long, value_parser = ["claude", "codex"], conflicts_with = "base_url")]
    cli: Option<String>,
}

impl Flags {
    pub fn are_given(&self) -> bool {
        self.model.is_some() || self.cli.is_some()
    }
}

/// A server for the config, into which no key may get.
fn server(base_url: &str, name: Option<String>, variable: Option<String>) -> Result<HostModel> {
    let address = Address::parse(base_url);
    if address.map_err(|e| e.with_hint("give one such as http://127.0.0.1:11434/v1"))?.has_secret()
    {
        return Err(Error::invalid("the server's address has a login or a query in it").with_hint(
            "init writes no secret into skillopt.toml; put that address there by hand",
        ));
    }
    if variable.as_ref().is_some_and(|name| !is_variable_name(name)) {
        return Err(Error::invalid("--api-key-env takes a variable's name, not the key")
            .with_hint("write it in capitals and without a `$`, as in --api-key-env MY_KEY"));
    }
    let route =
        Route::Server { base_url: base_url.trim().into(), key: variable.map(KeyPlace::Variable) };
    Ok(HostModel::new(route, name))
}

/// The model that skillopt's own variables name. A trigger does not have them, so it is written down.
fn from_variables() -> Option<HostModel> {
    let get = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let key = get("OPENAI_API_KEY").map(|_| "OPENAI_API_KEY".into());
    let usual = key.as_ref().map(|_| "https://api.openai.com/v1".into());
    server(&get("OPENAI_BASE_URL").or(usual)?, Some(get("SKILLOPT_MODEL")?), key).ok()
}

impl Init<'_> {
    pub(super) async fn choose_model(&self, place: &Place) -> Result<Option<HostModel>> {
        let Flags { base_url, model: name, api_key_env, cli } = &self.args.model;
        if let Some(base_url) = base_url {
            return server(base_url, name.clone(), api_key_env.clone()).map(Some);
        }
        let chosen = match cli.as_deref() {
            Some("claude") => Some(self.environment.cli_model(Cli::Claude)?),
            Some(_) => Some(self.environment.cli_model(Cli::Codex)?),
            None => self.offer(place).await,
        };
        match (chosen, name) {
            // What the host says of its own model does not hold for another.
            (Some(model), Some(name)) => Ok(Some(model.renamed(name))),
            (None, Some(_)) => Err(Error::invalid("found no server for --model")
                .with_hint("name one with --base-url, or a program with --cli")),
            (chosen, None) => Ok(chosen),
        }
    }

    /// Unasked, chat text goes only where the user has already sent it, or has told skillopt to.
    async fn offer(&self, place: &Place) -> Option<HostModel> {
        let mut offers = Vec::from_iter(from_variables().map(|m| ("your variables".to_owned(), m)));
        match place.agent.as_ref().map(|agent| (agent.host, &agent.model)) {
            Some((host, Ok(model))) => offers.push((host.to_string(), model.clone())),
            Some((host, Err(why))) if offers.is_empty() => {
                out::aside(
                    out::NOTICE,
                    "warning",
                    format_args!("{host}'s model cannot be used: {why}"),
                );
            }
            _ => {}
        }
        if !self.asker.has_person() {
            return offers.into_iter().next().map(|(_, model)| model);
        }
        let none_at = if offers.is_empty() { 0 } else { usize::MAX };
        let agents = place::agents(&self.environment, None).0.into_iter();
        let others = agents.filter_map(|agent| Some((agent.host.to_string(), agent.model.ok()?)));
        let programs = [Cli::Claude, Cli::Codex].map(|cli| self.environment.cli_model(cli).ok());
        for (source, model) in
            others.chain(programs.into_iter().flatten().map(|m| ("your PATH".into(), m)))
        {
            if offers.iter().all(|(_, known)| *known != model) {
                offers.push((source, model));
            }
        }
        let offers = offers.into_iter().map(|(source, m)| (format!("From {source}: {m}"), Some(m)));
        let mut offers: Vec<_> = offers.collect();
        offers.insert(none_at.min(offers.len()), ("None for now".into(), None));
        let (options, mut models): (Vec<_>, Vec<_>) = offers.into_iter().unzip();
        match options.len() {
            1 => None,
            _ => models.swap_remove(self.asker.choose("Which model?", &options).await?),
        }
    }
}
