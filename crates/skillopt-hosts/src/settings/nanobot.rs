//! nanobot's `config.json`, whose names may be in camel case or in snake case.

use std::path::Path;

use serde_json::Value;
use skillopt_base::Result;

use super::providers::{self, PROVIDERS, is_same};
use super::source::{Source, text};
use super::{Agent, HostModel};
use crate::{Environment, Host};

const DEFAULT_MODEL: &str = "anthropic/claude-opus-4-5";
/// Providers that sign in through a browser, and so are chosen without a key.
const LOGINS: [&str; 3] = ["openai_codex", "github_copilot", "xai_grok"];

pub(super) fn agents(environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
    let source = Source::read(environment, folder.join("config.json"))?;
    let workspace = source.path(source.get("agents.defaults.workspace"));
    let workspace = workspace.unwrap_or_else(|| folder.join("workspace"));
    Ok(vec![Agent { host: Host::Nanobot, name: None, workspace, model: model(&source) }])
}

/// The entry of `table` that has this name in any spelling.
fn entry<'a>(table: &'a Value, name: &str) -> Option<(&'a String, &'a Value)> {
    table.as_object()?.iter().find(|(key, _)| is_same(key, name))
}

fn get<'a>(table: &'a Value, name: &str) -> &'a Value {
    entry(table, name).map_or(&Value::Null, |(_, value)| value)
}

fn model(source: &Source<'_>) -> Result<HostModel> {
    let (defaults, all) = (source.get("agents.defaults"), source.get("providers"));
    let presets = get(&source.settings, "model_presets");
    let preset = text(get(defaults, "model_preset")).and_then(|name| presets.get(name));
    let preset = preset.unwrap_or(defaults);
    let name = source.filled(&preset["model"]).unwrap_or_else(|| DEFAULT_MODEL.into());
    let chosen = text(&preset["provider"]).filter(|provider| *provider != "auto");
    let Some(provider) = chosen.or_else(|| guess(all, &name)) else {
        return Err(source.unusable("no provider is set up in it"));
    };
    let (spelt, own) = entry(all, provider).map_or((provider, &Value::Null), |(k, v)| (k, v));
    let key = entry(own, "api_key")
        .and_then(|(field, _)| source.key_at(&format!("providers.{spelt}.{field}")));
    let url = source.filled(get(own, "api_base"));
    let is_native = ["anthropic", "kimi_coding", "bedrock", "azure_openai"].iter().chain(&LOGINS);
    let is_native = { is_native }.any(|native| is_same(native, provider));
    let name = providers::model_name(provider, &name);
    let model = source.model(provider, name, url.as_deref(), is_native, key)?;
    Ok(HostModel { context_tokens: get(preset, "context_window_tokens").as_u64(), ..model })
}

/// The provider that nanobot picks for `model`: the one in front of its name, else its maker,
/// else a local server, else the first that is set up.
fn guess<'a>(all: &'a Value, model: &'a str) -> Option<&'a str> {
    let has = |provider: &str, field| text(get(get(all, provider), field)).is_some();
    let is_set_up = |provider: &&str| has(provider, "api_key") || has(provider, "api_base");
    let prefix = model.split_once('/').map(|(prefix, _)| prefix);
    let needs_nothing = |prefix| LOGINS.iter().chain(&["ollama"]).any(|name| is_same(name, prefix));
    let lower = model.to_lowercase();
    let makers =
        PROVIDERS.iter().filter(|p| p.families.iter().any(|family| lower.contains(family)));
    let is_bare = prefix.and_then(providers::named).is_none();
    let local =
        ["vllm", "ollama", "lm_studio"].into_iter().filter(|p| is_bare && has(p, "api_base"));
    let keyed = ["custom"].into_iter().chain(PROVIDERS.iter().map(|provider| provider.names[0]));
    let others = all.as_object().into_iter().flat_map(|all| all.keys()).map(String::as_str);
    prefix.filter(|prefix| is_set_up(prefix) || needs_nothing(prefix)).or_else(|| {
        let makers = makers.map(|provider| provider.names[0]).filter(|p| has(p, "api_key"));
        makers.chain(local).chain(keyed.filter(|p| has(p, "api_key"))).chain(others).find(is_set_up)
    })
}
