//! Codex CLI.

mod nested;
mod read;
mod settings;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use skillopt_model::client::Cli;
use skillopt_store::Result;

use crate::Environment;
use crate::adapter::{Adapter, Facts, SkillSearch};
use crate::launch::{Launch, Scratch};
use crate::read::{Builder, Keys, Outcome, Start};
use crate::settings::Agent;
use crate::trigger::draft::Draft;
use crate::trigger::hooks;

pub(super) struct Codex;

const FACTS: Facts = Facts {
    folder: Some(".codex"),
    variables: &["CODEX_HOME"],
    project_folder: Some(".agents"),
    appends_to_files: true,
    has_hook: true,
    cli: Some(Cli::Codex),
    ..Facts::NONE
};

#[async_trait]
impl Adapter for Codex {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn chats(&self, root: &Path, _: Option<&Path>) -> Vec<(PathBuf, usize)> {
        vec![(root.join("sessions"), 5), (root.join("archived_sessions"), 5)]
    }

    fn skill_folders(&self, search: &SkillSearch<'_>) -> Vec<PathBuf> {
        let projects =
            search.in_projects(".agents/skills").chain(search.in_projects(".codex/skills"));
        projects.chain([search.shared(), search.own()]).collect()
    }

    fn agents(&self, environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
        Ok(settings::agents(environment, folder))
    }

    fn provider(&self, _: &Environment, folder: &Path) -> Option<String> {
        Some(settings::provider(folder))
    }

    fn wrote(&self, record: &Keys<'_>) -> bool {
        matches!(record.kind(), "session_meta" | "response_item" | "event_msg")
            && record.payload.is_some()
    }

    fn read(&self, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome> {
        read::transcript(path, start, out)
    }

    async fn install(&self, draft: &mut Draft<'_>) -> Result<()> {
        let note = "Codex runs a new or changed hook only once you trust it: use /hooks in Codex.";
        hooks::plan(draft, "hooks.json", Some(note))
    }

    fn launch(&self, scratch: &Scratch<'_>) -> Result<Launch> {
        let arguments = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "-"];
        let (dir, env) =
            (scratch.home.join("project"), vec![("CODEX_HOME", scratch.real.clone().into())]);
        Ok(Launch {
            skills: dir.join(".agents").join("skills"),
            env,
            ..Launch::new(dir, &arguments)
        })
    }
}
