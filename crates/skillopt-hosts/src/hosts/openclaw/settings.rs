//! OpenClaw's `openclaw.json`, and the auth profiles that it keeps beside it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_model::client::KeyFile;
use skillopt_store::text::is_variable_name;
use skillopt_store::{Result, settings};

use crate::settings::source::{Source, text};
use crate::settings::{Agent, HostModel, KeyPlace, providers};
use crate::{Environment, Host};

pub(super) fn agents(environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
    let file =
        environment.path("OPENCLAW_CONFIG_PATH").unwrap_or_else(|| folder.join("openclaw.json"));
    let source = Source::read(environment, file)?.with_dotenv(folder)?;
    let source = source.with_table("env.vars.").with_table("env.");
    let root = source.path(source.get("agents.defaults.workspace"));
    let usual = root.clone().or_else(|| environment.path("OPENCLAW_WORKSPACE_DIR"));
    let usual = usual.unwrap_or_else(|| folder.join("workspace"));

    let roster = agents_in(source.get("agents"));
    let is_legacy = source.get("agents.list").is_array();
    let agent = |(at, &(id, entry)): (usize, &(&str, &Value))| {
        let workspace = source.path(&entry["workspace"]).unwrap_or_else(|| match &root {
            _ if roster.len() == 1 || (is_legacy && at == 0) => usual.clone(),
            Some(root) if !is_legacy => root.join(id),
            _ => folder.join(format!("workspace-{id}")),
        });
        let name = (roster.len() > 1).then(|| id.to_owned());
        Agent { host: Host::OpenClaw, name, workspace, model: model(&source, folder, id, entry) }
    };
    Ok(roster.iter().enumerate().map(agent).collect())
}

/// Each agent's id and settings, the default one first.
fn agents_in(agents: &Value) -> Vec<(&str, &Value)> {
    let entries = agents["entries"].as_object().into_iter().flatten();
    let listed = agents["list"].as_array().into_iter().flatten();
    let mut all: Vec<_> = entries.map(|(id, entry)| (id.as_str(), entry)).collect();
    all.extend(listed.filter_map(|entry| Some((text(&entry["id"])?, entry))));
    all.sort_by_key(|(_, entry)| entry["default"] != true);
    if all.is_empty() { vec![("main", &Value::Null)] } else { all }
}

fn model(source: &Source<'_>, folder: &Path, id: &str, entry: &Value) -> Result<HostModel> {
    let primary = |model: &Value| source.filled(model).or_else(|| source.filled(&model["primary"]));
    let chosen = primary(&entry["model"]).or_else(|| primary(source.get("agents.defaults.model")));
    let chosen = chosen.ok_or_else(|| source.unusable("it names no model"))?;
    let mut aliases = source.get("agents.defaults.models").as_object().into_iter().flatten();
    let full =
        aliases.find(|(_, model)| model["alias"] == chosen).map_or(&chosen, |(full, _)| full);
    let Some((provider, name)) = full.split_once('/') else {
        return Err(source.unusable(format!("its model `{full}` names no provider")));
    };
    let own = &source.get("models.providers")[provider];
    let usual = providers::named(provider).map(|known| known.url.to_owned());
    let mut url = source.filled(&own["baseUrl"]).or(usual);
    let api = text(&own["api"]).unwrap_or("openai-completions");
    if api == "ollama" {
        url = url.map(|url| format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1")));
    }
    let field = format!("models.providers.{provider}.apiKey");
    let key = key_at(source, &field).or_else(|| profile_key(source, folder, id, provider));
    let key = key.or_else(|| source.usual_key(url.as_deref()?));
    let is_native = !["openai-completions", "openai-responses", "ollama"].contains(&api);
    let model = source.model(provider, name, url.as_deref(), is_native, key)?;

    let listed = own["models"].as_array().into_iter().flatten().find(|model| model["id"] == name);
    let listed = listed.unwrap_or(&Value::Null);
    let prices = listed["cost"]["input"].as_f64().zip(listed["cost"]["output"].as_f64());
    // Its set-up writes zeros where it does not know.
    let prices = prices.map(<[f64; 2]>::from).filter(|prices| *prices != [0.0; 2]);
    let cached_price = listed["cost"]["cacheRead"].as_f64().filter(|price| *price > 0.0);
    let extras = source.extras(None, &format!("models.providers.{provider}.headers"), "");
    let context_tokens = listed["contextWindow"].as_u64();
    Ok(HostModel { context_tokens, prices, cached_price, extras, ..model })
}

/// A key may also be a bare variable's name, or a reference to a secret.
fn key_at(source: &Source<'_>, field: &str) -> Option<KeyPlace> {
    let value = source.get(field);
    let is_name = |word: &&str| word.contains('_') && is_variable_name(word);
    let named = text(value).filter(is_name).map(|name| source.named_variable(name));
    named.or_else(|| source.key_at(field)).or_else(|| referred(source, value))
}

/// The place of a secret in a variable or a file. One that a command prints has none.
fn referred(source: &Source<'_>, reference: &Value) -> Option<KeyPlace> {
    let id = text(&reference["id"])?;
    match text(&reference["source"])? {
        "env" => Some(source.named_variable(id)),
        "file" => {
            let store = &source.get("secrets.providers")[text(&reference["provider"])?];
            let names = id.strip_prefix('/').map(|pointer| pointer.replace('/', "."));
            let field = names.map(|names| names.replace("~1", "/").replace("~0", "~"));
            Some(KeyPlace::File(KeyFile::new(source.path(&store["path"])?, field)))
        }
        _ => None,
    }
}

/// The key of the provider's preferred auth profile. Releases have kept those in three places.
fn profile_key(source: &Source<'_>, folder: &Path, id: &str, provider: &str) -> Option<KeyPlace> {
    let of_agent = |id: &str, file| folder.join("agents").join(id).join("agent").join(file);
    let stores: [(PathBuf, &str); 5] = [
        (of_agent(id, "openclaw-agent.sqlite"), "auth_profile_store.primary.profiles"),
        (folder.join("state/openclaw.sqlite"), "config_machine_state.authProfiles.store.profiles"),
        (of_agent("main", "openclaw-agent.sqlite"), "auth_profile_store.primary.profiles"),
        (of_agent(id, "auth-profiles.json"), "profiles"),
        (of_agent("main", "auth-profiles.json"), "profiles"),
    ];
    let order = source.get("auth.order")[provider].as_array();
    let rank = |name: &str| order.and_then(|all| all.iter().position(|listed| listed == name));
    stores.into_iter().find_map(|(file, field)| {
        let store = settings::read_around(&file, field).ok()?;
        let profiles = settings::find(&store, field)?.1.as_object()?.iter();
        let usable = profiles.filter(|(_, p)| p["provider"] == provider && p["type"] == "api_key");
        let (name, profile) = usable.min_by_key(|(name, _)| rank(name).unwrap_or(usize::MAX))?;
        let written = KeyPlace::File(KeyFile::new(file, Some(format!("{field}.{name}.key"))));
        referred(source, &profile["keyRef"]).or(text(&profile["key"]).map(|_| written))
    })
}
