//! Codex's skills and `config.toml`. Its own program serves as the model, so its login is never read.

use std::path::Path;

use skillopt_model::client::{Address, Cli};
use skillopt_store::settings;

use crate::settings::Agent;
use crate::settings::source::text;
use crate::{Environment, Host};

/// Skills are in `~/.agents`. Older releases, and some installers, put them in Codex's own folder.
pub(super) fn agents(environment: &Environment, folder: &Path) -> Vec<Agent> {
    let mut workspaces = vec![environment.home.join(".agents")];
    if has_skills(folder) {
        workspaces.insert(usize::from(has_skills(&workspaces[0])), folder.into());
    }
    let model = environment.cli_model(Cli::Codex);
    let agent =
        |workspace| Agent { host: Host::Codex, name: None, workspace, model: model.clone() };
    workspaces.into_iter().map(agent).collect()
}

/// The skills that come with Codex are in a hidden folder.
fn has_skills(workspace: &Path) -> bool {
    let mut entries = std::fs::read_dir(workspace.join("skills")).into_iter().flatten().flatten();
    entries.any(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
}

pub(super) fn provider(folder: &Path) -> String {
    let own = settings::read(&folder.join("config.toml")).unwrap_or_default();
    let shown = |url: &str| Some(Address::parse(url).ok()?.to_string());
    match text(&own["model_provider"]).filter(|name| *name != "openai") {
        Some(name) => {
            text(&own["model_providers"][name]["base_url"]).and_then(shown).unwrap_or(name.into())
        }
        None => text(&own["openai_base_url"]).and_then(shown).unwrap_or("OpenAI".into()),
    }
}
