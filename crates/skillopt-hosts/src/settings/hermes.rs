//! Hermes's `config.yaml` and `.env`. Each profile is a home of its own.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_base::Result;

use super::providers::{self, PROVIDERS, is_same};
use super::source::{Source, text};
use super::{Agent, HostModel};
use crate::{Environment, Host};

pub(super) fn agents(environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
    let read = |home: &Path| Source::read(environment, home.join("config.yaml"))?.with_dotenv(home);
    let agent = |name, workspace, model| Agent { host: Host::Hermes, name, workspace, model };
    let mut agents = vec![agent(None, folder.into(), model(&read(folder)?))];
    let profiles = std::fs::read_dir(folder.join("profiles")).into_iter().flatten().flatten();
    let mut profiles: Vec<PathBuf> = profiles.map(|e| e.path()).filter(|p| p.is_dir()).collect();
    profiles.sort();
    for home in profiles {
        let name = home.file_name().map(|name| name.to_string_lossy().into_owned());
        let model = read(&home).and_then(|source| model(&source));
        agents.push(agent(name, home, model));
    }
    Ok(agents)
}

fn model(source: &Source<'_>) -> Result<HostModel> {
    let table = source.get("model");
    let name =
        [&table["default"], &table["model"], table].into_iter().find_map(|n| source.filled(n));
    let name = name.ok_or_else(|| source.unusable("it names no model"))?;
    let given = text(&table["provider"]).unwrap_or("auto");
    let own = own_provider(source, given.trim_start_matches("custom:"));
    let field = own.as_deref().unwrap_or("model");
    let entry = source.get(field);
    let url = ["base_url", "api", "url"].into_iter().filter_map(|key| source.filled(&entry[key]));
    let url = { url }.find(|url| url.contains("://"));

    let has_key = |known: &&providers::Provider| source.usual_key(known.url).is_some();
    let guessed = PROVIDERS.iter().find(has_key).map_or("openrouter", |known| known.names[0]);
    let provider = match given {
        "auto" if url.is_none() => guessed,
        _ => given,
    };
    let known = providers::named(provider).filter(|_| own.is_none());
    // The address of an earlier provider may have been left in the file.
    let is_stale =
        |url: &String| providers::at(url).zip(known).is_some_and(|(a, b)| a.url != b.url);
    let variables = known.into_iter().flat_map(|known| known.variables);
    let moved =
        variables.filter_map(|name| source.variable(&name.replace("_API_KEY", "_BASE_URL")));
    let moved = moved.map(|(_, url)| url.to_owned()).find(|url| url.contains("://"));
    let url = moved.or(url.filter(|url| !is_stale(url)));

    let named = text(&entry["key_env"]).or(text(&entry["api_key_env"]));
    let key = named.map(|name| source.named_variable(name));
    let written = || source.key_at(&format!("{field}.api_key"));
    let key = match known {
        Some(known) => key.or_else(|| source.usual_key(known.url)).or_else(written),
        None => key.or_else(written).or_else(|| source.usual_key(url.as_deref()?)),
    };
    let mode = text(&entry["api_mode"]).or(text(&entry["transport"])).unwrap_or_default();
    let is_login =
        ["nous", "openai-codex", "copilot", "copilot-acp", "bedrock"].contains(&provider);
    let is_native = is_login || provider.ends_with("-oauth") || mode.starts_with("anthropic");
    let url = url.as_deref().filter(|_| !is_login);
    let model =
        source.model(provider, providers::model_name(provider, &name), url, is_native, key)?;
    Ok(HostModel { context_tokens: table["context_length"].as_u64(), ..model })
}

/// The path to the settings of a provider that the user has defined.
fn own_provider(source: &Source<'_>, name: &str) -> Option<String> {
    let is_it =
        |entry: &Value| text(&entry["name"]).is_some_and(|n| is_same(&n.replace(' ', ""), name));
    let has_address =
        |entry: &Value| ["base_url", "api", "url"].iter().any(|k| entry[k].is_string());
    let mut named = source.get("providers").as_object().into_iter().flatten();
    let named =
        named.find(|(key, entry)| (is_same(key, name) || is_it(entry)) && has_address(entry));
    named.map(|(key, _)| format!("providers.{key}")).or_else(|| {
        let at = source.get("custom_providers").as_array()?.iter().position(is_it)?;
        Some(format!("custom_providers.{at}"))
    })
}
