//! Claude Code.

mod read;
mod settings;
mod words;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use skillopt_model::client::Cli;
use skillopt_store::Result;

use crate::adapter::{Adapter, Facts, SkillSearch};
use crate::launch::{Launch, Scratch};
use crate::read::{Builder, Keys, Outcome, Start};
use crate::settings::Agent;
use crate::trigger::draft::Draft;
use crate::trigger::hooks;
use crate::{Environment, Host};

pub(super) struct ClaudeCode;

const FACTS: Facts = Facts {
    folder: Some(".claude"),
    variables: &["CLAUDE_CONFIG_DIR"],
    project_folder: Some(".claude"),
    has_commands: true,
    appends_to_files: true,
    has_hook: true,
    cli: Some(Cli::Claude),
    ..Facts::NONE
};

#[async_trait]
impl Adapter for ClaudeCode {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// Releases before 2.1.277 do not fall back on `AGENTS.md`.
    fn instruction_files(&self) -> &'static [&'static str] {
        &["CLAUDE.md", "AGENTS.md"]
    }

    fn chats(&self, root: &Path, _: Option<&Path>) -> Vec<(PathBuf, usize)> {
        vec![(root.join("projects"), 6)]
    }

    fn skill_folders(&self, search: &SkillSearch<'_>) -> Vec<PathBuf> {
        [search.own()].into_iter().chain(search.in_projects(".claude/skills")).collect()
    }

    fn agents(&self, environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
        let model = environment.cli_model(Cli::Claude);
        Ok(vec![Agent { host: Host::ClaudeCode, name: None, workspace: folder.into(), model }])
    }

    fn provider(&self, environment: &Environment, folder: &Path) -> Option<String> {
        Some(settings::provider(environment, folder))
    }

    fn wrote(&self, record: &Keys<'_>) -> bool {
        read::wrote(record)
    }

    fn read(&self, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome> {
        read::transcript(path, start, out)
    }

    async fn install(&self, draft: &mut Draft<'_>) -> Result<()> {
        hooks::plan(draft, "settings.json", None)
    }

    /// The user's skills outrank a project's, so only the project's are loaded. The user's settings
    /// still hold, permissions and all.
    fn launch(&self, scratch: &Scratch<'_>) -> Result<Launch> {
        let dir = scratch.home.join("project");
        let arguments = [
            "-p",
            "--no-session-persistence",
            "--verbose",
            "--output-format=stream-json",
            "--setting-sources=project",
        ];
        let mut launch = Launch::new(dir.clone(), &arguments);
        let settings = Some(scratch.real.join("settings.json")).filter(|file| file.is_file());
        launch.arguments.extend(settings.map(|file| format!("--settings={}", file.display())));
        let env = vec![("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1".into())];
        Ok(Launch {
            skills: dir.join(".claude").join("skills"),
            env,
            needs_real_home: true,
            ..launch
        })
    }
}
