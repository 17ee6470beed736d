//! How `codex` is kept to one answer. It has no switch for that, so each part is turned off.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::CliSettings;
use super::model::Launch;
use crate::client::{ModelError, ModelErrorKind};
use skillopt_store::settings;

const ARGUMENTS: [&str; 6] =
    ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"];

/// Set with `-c`, which passes over a name that a release does not know; `--disable` would fail.
/// With `incremental_tools` and no tools, the instructions would be sent twice.
const FEATURES_OFF: &str = "apps browser_use code_mode code_mode_host code_mode_only computer_use \
    current_time_reminder daemon_auto_start enable_fanout goals hooks image_generation \
    incremental_tools js_repl memories multi_agent multi_agent_v2 plugins request_permissions_tool \
    shell_snapshot shell_tool sleep_tool standalone_web_search token_budget tool_suggest \
    unbounded_connection_retries unified_exec view_image";

const SETTINGS: [&str; 11] = [
    "agents.enabled=false",
    "developer_instructions=\"\"",
    "include_apps_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "notify=[]",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    "web_search=\"disabled\"",
];

const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "AGENTS.override.md"];
const SYSTEM_SETTINGS: &str = "/etc/codex/config.toml";

pub(super) fn launch(
    settings: &CliSettings,
    system_file: &str,
    catalogue_file: Option<&str>,
    chat: &str,
) -> Result<Launch, ModelError> {
    let quoted = |text: &str| json!(text).to_string();
    let mut changes = SETTINGS.map(String::from).to_vec();
    changes.extend(FEATURES_OFF.split(' ').map(|name| format!("features.{name}=false")));
    changes.push(format!("model_instructions_file={}", quoted(system_file)));
    changes.extend(catalogue_file.map(|file| format!("model_catalog_json={}", quoted(file))));
    // Tables are merged, so an empty one would turn off no server.
    let servers = mcp_servers(settings)?;
    let servers: Vec<_> =
        servers.iter().map(|n| format!("{}={{enabled=false}}", quoted(n))).collect();
    changes.push(format!("mcp_servers={{{}}}", servers.join(",")));
    let skills =
        mentions(chat).into_iter().map(|n| format!("{{name={},enabled=false}}", quoted(n)));
    changes.push(format!("skills.config=[{}]", skills.collect::<Vec<_>>().join(",")));

    let mut arguments = ARGUMENTS.map(String::from).to_vec();
    arguments.extend(changes.into_iter().flat_map(|change| ["-c".into(), change]));
    arguments.extend(settings.name.iter().map(|name| format!("--model={name}")));
    arguments.push("-".into());
    Ok(Launch { arguments, ..Launch::default() })
}

/// A home in `scratch` with links to all that the real one has but the user's own instructions,
/// which no setting leaves out. `codex` renews its login in place, and so through the link.
///
/// There is none if the login is in a keyring, where it is found by the real home's path.
pub(super) fn home_without_instructions(
    settings: &CliSettings,
    scratch: &Path,
) -> io::Result<Option<PathBuf>> {
    let has_instructions = |home: &&PathBuf| INSTRUCTIONS.iter().any(|it| home.join(it).exists());
    let Some(real) = settings.codex_home.as_ref().filter(has_instructions) else { return Ok(None) };
    let store = [real.join("config.toml"), SYSTEM_SETTINGS.into()].into_iter().find_map(|file| {
        Some(settings::read(&file).ok()?["cli_auth_credentials_store"].as_str()?.to_owned())
    });
    let in_keyring = match store.as_deref() {
        Some("keyring") => true,
        Some("auto") => !real.join("auth.json").exists(),
        _ => false,
    };
    if in_keyring || !cfg!(unix) {
        return Ok(None);
    }
    let home = std::path::absolute(scratch.join("codex"))?;
    std::fs::create_dir(&home)?;
    #[cfg(unix)]
    for entry in std::fs::read_dir(std::path::absolute(real)?)? {
        let (entry, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if !INSTRUCTIONS.iter().any(|it| name.eq_ignore_ascii_case(it)) {
            std::os::unix::fs::symlink(entry, home.join(name))?;
        }
    }
    Ok(Some(home))
}

fn mcp_servers(settings: &CliSettings) -> Result<BTreeSet<String>, ModelError> {
    let own = settings.codex_home.as_ref().map(|home| home.join("config.toml"));
    let mut names = BTreeSet::new();
    for file in own.into_iter().chain([PathBuf::from(SYSTEM_SETTINGS)]) {
        let config = settings::read(&file).map_err(|error| {
            ModelError::new(ModelErrorKind::Setup, error.to_string()).with_hint("repair that file")
        })?;
        names.extend(config["mcp_servers"].as_object().into_iter().flat_map(|t| t.keys().cloned()));
    }
    Ok(names)
}

/// The words after a `$`. Each could name a skill, which `codex` would then add to the prompt: in
/// a replay, the live version beside the one under test.
fn mentions(chat: &str) -> BTreeSet<&str> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"_-:".contains(c);
    let words = chat.split('$').skip(1).filter_map(|rest| rest.split(ends_name).next());
    words.filter(|word| word.len() <= 128 && word.contains(char::is_alphabetic)).collect()
}

pub(super) fn list_models() -> Launch {
    Launch { arguments: vec!["debug".into(), "models".into()], ..Launch::default() }
}

/// The catalogue of models without the tools that it gives each, which no setting takes away.
pub(super) fn without_tools(catalogue: &str) -> Option<String> {
    let mut catalogue: Value = serde_json::from_str(catalogue).ok()?;
    let none = json!({
        "tool_mode": null, "apply_patch_tool_type": null, "experimental_supported_tools": [],
        "supports_search_tool": false,
    });
    for model in catalogue.get_mut("models")?.as_array_mut().filter(|all| !all.is_empty())? {
        model.as_object_mut()?.extend(none.as_object()?.clone());
    }
    Some(catalogue.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_that_could_load_a_skill_is_found() {
        let found = mentions("Use $news-brief, [$a:b](x) and $news-brief. It costs $5 or $.");
        assert_eq!(Vec::from_iter(found), ["a:b", "news-brief"]);
    }
}
