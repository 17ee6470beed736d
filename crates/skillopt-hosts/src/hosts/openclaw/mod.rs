//! OpenClaw.

mod inbound;
mod install;
mod read;
mod settings;
mod tools;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use skillopt_store::{Error, Result};

use crate::Environment;
use crate::adapter::{Adapter, Facts, SkillSearch, entries};
use crate::launch::{Launch, Scratch, create};
use crate::read::{Builder, Keys, Outcome, Start};
use crate::settings::Agent;
use crate::trigger::draft::Draft;

pub(super) struct OpenClaw;

const FACTS: Facts = Facts {
    folder: Some(".openclaw"),
    variables: &["OPENCLAW_HOME", "OPENCLAW_PROFILE", "OPENCLAW_STATE_DIR"],
    database: Some(read::DATABASE),
    scheduler: Some("OpenClaw's jobs"),
    ..Facts::NONE
};

#[async_trait]
impl Adapter for OpenClaw {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn moved_folder(&self, environment: &Environment) -> Option<PathBuf> {
        environment.path("OPENCLAW_STATE_DIR").or_else(|| {
            let profile = environment.variable_os("OPENCLAW_PROFILE").filter(|it| *it != "default");
            let suffix = profile.map(|profile| format!("-{}", profile.display()));
            let home =
                environment.path("OPENCLAW_HOME").unwrap_or_else(|| environment.home.clone());
            Some(home.join(format!(".openclaw{}", suffix.unwrap_or_default())))
        })
    }

    fn chats(&self, root: &Path, _: Option<&Path>) -> Vec<(PathBuf, usize)> {
        let of_agent = |agent: PathBuf| {
            [(agent.join("agent").join(read::DATABASE.file_name), 0), (agent.join("sessions"), 3)]
        };
        entries(root.join("agents")).flat_map(of_agent).collect()
    }

    fn skill_folders(&self, search: &SkillSearch<'_>) -> Vec<PathBuf> {
        let workspace = search.workspace();
        let workshops =
            entries(search.root.join("agents")).map(|agent| agent.join("agent/workshop-skills"));
        let folders = [
            workspace.join("skills"),
            workspace.join(".agents/skills"),
            search.shared(),
            search.own(),
        ];
        folders.into_iter().chain(workshops).collect()
    }

    fn agents(&self, environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
        settings::agents(environment, folder)
    }

    fn wrote(&self, record: &Keys<'_>) -> bool {
        record.kind() == "session" || (record.kind() == "message" && record.message.is_some())
    }

    fn read(&self, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome> {
        read::transcript(path, start, out)
    }

    async fn reads_checklist(&self, draft: &Draft<'_>) -> Result<bool> {
        Ok(!install::is_current(draft).await?)
    }

    async fn install(&self, draft: &mut Draft<'_>) -> Result<()> {
        install::plan(draft).await
    }

    fn launch(&self, scratch: &Scratch<'_>) -> Result<Launch> {
        let Scratch { home, own, real } = scratch;
        create(own)?;
        let dir = home.join("workspace");
        let mut launch = Launch::new(dir.clone(), &["agent", "exec", "--json", "--message-file=-"]);
        launch.arguments.push(format!("--cwd={}", dir.display()));
        launch.arguments.push(format!("--state-dir={}", own.display()));
        Ok(Launch { chats: own.clone(), env: vec![("OPENCLAW_STATE_DIR", real.into())], ..launch })
    }

    fn session_command(
        &self,
        workspace: &Path,
        session: &str,
        agents: &[Agent],
    ) -> Result<Option<Vec<String>>> {
        let key = session_key(workspace, session, agents)?;
        Ok(Some(["openclaw", "agent", "--session-key", &key, "--message"].map(String::from).into()))
    }
}

/// A key that names no agent goes to the default one.
fn session_key(workspace: &Path, session: &str, agents: &[Agent]) -> Result<String> {
    if session.starts_with("agent:") || agents.iter().all(|agent| agent.name.is_none()) {
        return Ok(session.into());
    }
    let is_ours = |agent: &&Agent| agent.workspace.canonicalize().is_ok_and(|dir| dir == workspace);
    match agents.iter().find(is_ours).map(|agent| &agent.name) {
        Some(Some(id)) => Ok(format!("agent:{id}:{session}")),
        Some(None) => Ok(session.into()),
        None => Err(Error::invalid("none of OpenClaw's agents has this workspace")),
    }
}
