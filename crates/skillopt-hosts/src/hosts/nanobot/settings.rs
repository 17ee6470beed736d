//! nanobot's `config.json`, whose names may be in camel case or in snake case.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_store::Result;

use crate::environment::expand;
use crate::settings::providers::{self, is_same};
use crate::settings::source::{Source, text};
use crate::settings::{Agent, HostModel};
use crate::{Environment, Host};

const DEFAULT_MODEL: &str = "anthropic/claude-opus-4-5";
/// Providers that sign in through a browser, and so are chosen without a key.
const LOGINS: [&str; 3] = ["openai_codex", "github_copilot", "xai_grok"];
/// Servers on this machine, which are chosen by their address. Some are known by their port.
const LOCAL: [(&str, &str); 5] = [
    ("vllm", ""),
    ("ollama", "11434"),
    ("lm_studio", "1234"),
    ("atomic_chat", "1337"),
    ("ovms", ""),
];
/// Gateways that take a model's name without anything that stands before a slash.
const BARE_NAMES: [&str; 4] =
    ["aihubmix", "volcengine_coding_plan", "byteplus", "byteplus_coding_plan"];

/// The providers in the order in which nanobot tries them. After a colon stand the words in a
/// model's name that pick it, besides its own name.
const ORDER: &str = "custom azure_openai:azure bedrock openrouter orcarouter shengsuanyun edenai \
    aimlapi_gateway opencode opencode_zen opencode_go huggingface skywork:skyclaw,apifree aihubmix \
    siliconflow novita volcengine:volces,ark volcengine_coding_plan byteplus byteplus_coding_plan \
    anthropic:claude openai:gpt deepseek gemini:gemma zhipu:glm,zai dashscope:qwen modelscope \
    moonshot:kimi kimi_coding:kimi_for_coding minimax minimax_anthropic mistral:stral stepfun:step \
    xiaomi_mimo:mimo longcat ant_ling:ling_,ring_ vllm ollama:nemotron lm_studio atomic_chat ovms \
    nvidia:nemotron groq qianfan:ernie";

pub(super) fn agents(environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
    let source = Source::read(environment, folder.join("config.json"))?;
    let workspace = source.path(source.get("agents.defaults.workspace"));
    let workspace = workspace.unwrap_or_else(|| folder.join("workspace"));
    Ok(vec![Agent { host: Host::Nanobot, name: None, workspace, model: model(&source) }])
}

/// The workspace that the config in `folder` names, as it is written there.
pub(super) fn named_workspace(folder: &Path, home: &Path) -> Option<PathBuf> {
    let config = skillopt_store::settings::read(&folder.join("config.json")).ok()?;
    Some(expand(Path::new(config["agents"]["defaults"]["workspace"].as_str()?), home))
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
    let place = |name| entry(own, name).map(|(field, _)| format!("providers.{spelt}.{field}"));
    let key = place("api_key").and_then(|field| source.key_at(&field));
    let usual = || Some(providers::named(provider)?.url.to_owned());
    let url = source.filled(get(own, "api_base")).or_else(usual).map(|url| with_query(url, own));
    let is_among = |names: &[&str]| names.iter().any(|name| is_same(name, provider));
    let is_native =
        is_among(&["anthropic", "kimi_coding", "bedrock", "azure_openai"]) || is_among(&LOGINS);
    let name = match name.rsplit_once('/') {
        Some((_, bare)) if is_among(&BARE_NAMES) => bare,
        _ => providers::model_name(provider, &name),
    };
    let model = source.model(provider, name, url.as_deref(), is_native, key)?;

    // Later releases keep one proxy for all providers.
    let shared = (*get(own, "use_proxy") == true).then(|| "network.proxy".to_owned());
    let proxy = place("proxy").filter(|field| text(source.get(field)).is_some()).or(shared);
    let [headers, body] = ["extra_headers", "extra_body"].map(|it| place(it).unwrap_or_default());
    let extras = source.extras(proxy.as_deref(), &headers, &body);
    let context_tokens = get(preset, "context_window_tokens").as_u64();
    Ok(HostModel { context_tokens, extras, ..model })
}

/// `url` with the provider's `extraQuery`, such as a gateway's `api-version`.
fn with_query(url: String, provider: &Value) -> String {
    let pairs = get(provider, "extra_query").as_object().into_iter().flatten();
    pairs.filter_map(|(name, value)| Some((name, text(value)?))).fold(url, |url, (name, value)| {
        format!("{url}{}{name}={value}", if url.contains('?') { '&' } else { '?' })
    })
}

/// The provider that nanobot picks for `model`: the one in front of its name, else one that the
/// name has a word of, else a local server, else the first that is set up.
fn guess<'a>(all: &'a Value, model: &'a str) -> Option<&'a str> {
    let setting = |provider: &str, field| text(get(get(all, provider), field));
    let has_key = |provider: &&str| setting(provider, "api_key").is_some();
    let has_address = |provider: &&str| setting(provider, "api_base").is_some();
    let known = || ORDER.split(' ').map(|it| it.split_once(':').unwrap_or((it, "")));
    let is_known = |name: &str| known().any(|(known, _)| is_same(known, name));
    let is_local = |name: &str| LOCAL.iter().any(|(local, _)| is_same(local, name));

    let prefix = model.split_once('/').map(|(prefix, _)| prefix);
    let is_login = |name: &str| LOGINS.iter().any(|login| is_same(login, name));
    let is_usable = |it: &&str| has_key(it) || has_address(it) || is_local(it) || is_login(it);
    let is_bare = !prefix.is_some_and(is_known);
    let plain = model.to_lowercase().replace('-', "_");
    let by_word = known().filter(|(name, words)| {
        let is_set_up = if is_local(name) { is_bare && has_address(name) } else { has_key(name) };
        let mut words = words.split(',').chain([*name]).filter(|it| !["", "custom"].contains(it));
        is_set_up && words.any(|word| plain.contains(word))
    });
    let at_own_port = |(name, port): &(&str, &str)| {
        !port.is_empty() && setting(name, "api_base").is_some_and(|url| url.contains(port))
    };
    let local = LOCAL.into_iter().filter(at_own_port).chain(LOCAL).map(|(name, _)| name);
    let local = local.filter(|it| is_bare && has_address(it));
    let keyed = known().map(|(name, _)| name).filter(has_key);
    let others = all.as_object().into_iter().flat_map(|all| all.keys()).map(String::as_str);
    let mut rest =
        by_word.map(|(name, _)| name).chain(local).chain(keyed).chain(others.filter(has_address));
    prefix.filter(is_usable).or_else(|| rest.next())
}
