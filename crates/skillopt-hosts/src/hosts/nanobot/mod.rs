//! nanobot.

mod install;
mod read;
mod settings;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use skillopt_store::{Result, fs};

use crate::Environment;
use crate::adapter::{Adapter, Facts, SkillSearch};
use crate::launch::{Delivery, Launch, Scratch, link};
use crate::read::{Builder, Keys, Outcome, Start};
use crate::settings::Agent;
use crate::trigger::draft::Draft;

pub(super) struct Nanobot;

const FACTS: Facts = Facts {
    folder: Some(".nanobot"),
    has_always_loaded_skills: true,
    drops_old_turns: true,
    has_local_times: true,
    ..Facts::NONE
};

#[async_trait]
impl Adapter for Nanobot {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn chats(&self, root: &Path, home: Option<&Path>) -> Vec<(PathBuf, usize)> {
        // Older releases keep their sessions in the workspace.
        let named = home.and_then(|home| settings::named_workspace(root, home));
        let workspaces = [root.join("workspace")].into_iter().chain(named);
        workspaces
            .map(|folder| (folder.join("sessions"), 1))
            .chain([(root.join("sessions"), 2)])
            .collect()
    }

    fn skill_folders(&self, search: &SkillSearch<'_>) -> Vec<PathBuf> {
        vec![search.workspace().join("skills")]
    }

    fn agents(&self, environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
        settings::agents(environment, folder)
    }

    fn wrote(&self, record: &Keys<'_>) -> bool {
        &*record.private_kind == "metadata"
    }

    fn read(&self, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome> {
        read::transcript(path, start, out)
    }

    async fn reads_checklist(&self, _: &Draft<'_>) -> Result<bool> {
        Ok(true)
    }

    async fn install(&self, draft: &mut Draft<'_>) -> Result<()> {
        install::plan(draft)
    }

    fn launch(&self, scratch: &Scratch<'_>) -> Result<Launch> {
        let Scratch { real, own, .. } = scratch;
        link(real, own, &["auth"])?;
        // nanobot would follow a link, and store the chat beside the real file.
        let config = real.join("config.json");
        if config.exists() {
            fs::write_atomic(&own.join("config.json"), &fs::read_small(&config)?)?;
        }
        let dir = own.join("workspace");
        let arguments = ["agent", "--no-markdown", "--workspace", &dir.to_string_lossy()];
        let launch = Launch::new(dir.clone(), &arguments);
        Ok(Launch { chats: own.clone(), delivery: Delivery::Instructions, ..launch })
    }

    fn session_command(
        &self,
        workspace: &Path,
        session: &str,
        _: &[Agent],
    ) -> Result<Option<Vec<String>>> {
        let workspace = workspace.to_string_lossy();
        let words =
            ["nanobot", "agent", "--workspace", &workspace, "--session", session, "--message"];
        Ok(Some(words.map(String::from).into()))
    }
}
