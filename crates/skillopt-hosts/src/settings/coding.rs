//! Claude Code and Codex. Their own programs serve as the model, so their logins are never read.

use std::path::{Path, PathBuf};

use skillopt_model::client::{Address, Cli};
use skillopt_store::{Error, ErrorKind, Result, settings};

use super::source::text;
use super::{Agent, HostModel, Route};
use crate::{Environment, Host};

pub(super) fn claude(environment: &Environment, folder: PathBuf) -> Vec<Agent> {
    let model = environment.cli_model(Cli::Claude);
    vec![Agent { host: Host::ClaudeCode, name: None, workspace: folder, model }]
}

/// Skills are in `~/.agents`. Older releases, and some installers, put them in Codex's own folder.
pub(super) fn codex(environment: &Environment, folder: PathBuf) -> Vec<Agent> {
    let mut workspaces = vec![environment.home.join(".agents")];
    if has_skills(&folder) {
        workspaces.insert(usize::from(has_skills(&workspaces[0])), folder);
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

impl Environment {
    /// The usual model of `cli`, if that program is on the `PATH`.
    #[doc(hidden)]
    pub fn cli_model(&self, cli: Cli) -> Result<HostModel> {
        let path = self.program(cli.program()).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("`{cli}` is not on the PATH"))
                .with_hint("install it, or add its folder to the PATH")
        })?;
        Ok(HostModel::new(Route::Cli { cli, path }, None))
    }

    /// Who gets what is sent through `cli`, as far as its settings and variables tell.
    #[doc(hidden)]
    pub fn cli_provider(&self, cli: Cli) -> String {
        let read = |host, name| settings::read(&self.folder(host)?.join(name)).ok();
        let shown = |url: &str| Some(Address::parse(url).ok()?.to_string());
        if cli == Cli::Claude {
            let own = read(Host::ClaudeCode, "settings.json").unwrap_or_default();
            let get = |name: &str| text(&own["env"][name]).or(self.variable(name));
            let clouds = [
                ("BEDROCK", "Amazon Bedrock"),
                ("VERTEX", "Google Vertex"),
                ("FOUNDRY", "Microsoft Foundry"),
            ];
            let is_on =
                |name: &str| get(&format!("CLAUDE_CODE_USE_{name}")).is_some_and(|on| on != "0");
            let cloud =
                clouds.into_iter().find(|(name, _)| is_on(name)).map(|(_, cloud)| cloud.into());
            let other = cloud.or_else(|| shown(get("ANTHROPIC_BASE_URL")?));
            return other.unwrap_or_else(|| "Anthropic".into());
        }
        let own = read(Host::Codex, "config.toml").unwrap_or_default();
        match text(&own["model_provider"]).filter(|name| *name != "openai") {
            Some(name) => text(&own["model_providers"][name]["base_url"])
                .and_then(shown)
                .unwrap_or(name.into()),
            None => text(&own["openai_base_url"]).and_then(shown).unwrap_or("OpenAI".into()),
        }
    }
}
