//! Hermes's `config.yaml` and `.env`. Each profile is a home of its own.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};
use skillopt_store::{Result, settings};

use super::names;
use crate::settings::providers::{self, PROVIDERS, is_same};
use crate::settings::source::{Source, text};
use crate::settings::{Agent, HostModel};
use crate::{Environment, Host};

/// Providers' servers in other regions, which Hermes sets up under the same name.
const REGIONS: [[&str; 2]; 5] = [
    ["zai", "zhipu"],
    ["alibaba", "dashscope"],
    ["moonshot", "moonshot_cn"],
    ["minimax", "minimax_cn"],
    ["step_plan", "stepfun"],
];

pub(super) fn agents(environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
    let read = |home: &Path| Source::read(environment, home.join("config.yaml"))?.with_dotenv(home);
    let agent = |name, workspace, model| Agent { host: Host::Hermes, name, workspace, model };
    let mut agents = vec![agent(None, folder.into(), model(&read(folder)?, folder))];
    let profiles = std::fs::read_dir(folder.join("profiles")).into_iter().flatten().flatten();
    let mut profiles: Vec<PathBuf> = profiles.map(|e| e.path()).filter(|p| p.is_dir()).collect();
    profiles.sort();
    for home in profiles {
        let name = home.file_name().map(|name| name.to_string_lossy().into_owned());
        let model = read(&home).and_then(|source| model(&source, folder));
        agents.push(agent(name, home, model));
    }
    Ok(agents)
}

/// `root` is the main home, on whose `auth.json` a profile falls back.
fn model(source: &Source<'_>, root: &Path) -> Result<HostModel> {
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

    let has_key = |known: &&providers::Provider| variable_of(source, known).is_some();
    let guessed = PROVIDERS.iter().find(has_key).map_or("openrouter", |known| known.names[0]);
    let provider = match given {
        "auto" if url.is_none() => names::provider(guessed),
        _ if own.is_some() => given,
        _ => names::provider(given),
    };
    let known = providers::named(provider).filter(|_| own.is_none());
    // The address of an earlier provider may have been left in the file.
    let is_stale = |url: &String| {
        let (at, own) = (providers::at(url), known.and_then(|known| providers::at(known.url)));
        let pair = at.zip(own).map(|(at, own)| [own.names[0], at.names[0]]);
        pair.is_some_and(|pair| pair[0] != pair[1] && !REGIONS.contains(&pair))
    };
    let variables = known.into_iter().flat_map(|known| known.variables);
    let moved =
        variables.filter_map(|name| source.variable(&name.replace("_API_KEY", "_BASE_URL")));
    let moved = moved.map(|(_, url)| url.to_owned()).find(|url| url.contains("://"));
    let secret = known.and_then(|known| variable_of(source, known));
    let detected = secret.as_ref().filter(|_| provider == "zai");
    let detected = detected.and_then(|(_, key)| detected_endpoint(source, root, key));
    let url = moved.or(detected).or(url.filter(|url| !is_stale(url)));
    if url.is_none() && secret.as_ref().is_some_and(|(_, key)| key.starts_with("sk-kimi-")) {
        return Err(source.unusable("its key is for Kimi Code, which has a protocol of its own"));
    }

    let named = text(&entry["key_env"]).or(text(&entry["api_key_env"]));
    let key = named.map(|name| source.named_variable(name));
    let written = || source.key_at(&format!("{field}.api_key"));
    let key = match known {
        Some(_) => key.or(secret.map(|(place, _)| place)).or_else(written),
        None => key.or_else(written).or_else(|| source.usual_key(url.as_deref()?)),
    };
    let mode = text(&entry["api_mode"]).or(text(&entry["transport"])).unwrap_or_default();
    let is_login =
        ["nous", "openai-codex", "copilot", "copilot-acp", "bedrock"].contains(&provider);
    let is_native = is_login || provider.ends_with("-oauth") || mode.starts_with("anthropic");
    let url = url.as_deref().filter(|_| !is_login);
    let model = source.model(provider, &names::model(provider, &name), url, is_native, key)?;
    let [headers, body] = ["extra_headers", "extra_body"].map(|it| format!("{field}.{it}"));
    let extras = source.extras(None, &headers, &body);
    Ok(HostModel { context_tokens: table["context_length"].as_u64(), extras, ..model })
}

/// The place and the value of the first of the provider's variables that is set.
fn variable_of<'s>(
    source: &'s Source<'_>,
    provider: &providers::Provider,
) -> Option<(crate::settings::KeyPlace, &'s str)> {
    provider.variables.iter().find_map(|name| source.variable(name))
}

/// Z.AI has four endpoints, by region and plan. Hermes tries `key` at each, and notes the one that
/// takes it. At the usual one, an address in the config has the last word.
fn detected_endpoint(source: &Source<'_>, root: &Path, key: &str) -> Option<String> {
    let hash: String = Sha256::digest(key)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let noted = |home: &Path| {
        let store = settings::read(&home.join("auth.json")).ok()?;
        let endpoint = &store["providers"]["zai"]["detected_endpoint"];
        text(&endpoint["base_url"]).filter(|_| endpoint["key_hash"] == *hash).map(String::from)
    };
    let url = source.file.parent().into_iter().chain([root]).find_map(noted)?;
    (url != providers::named("zai")?.url).then_some(url)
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
