//! Hermes. Each of its profiles is a home of its own.

mod install;
mod names;
mod read;
mod settings;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use skillopt_store::Result;

use crate::Environment;
use crate::adapter::{Adapter, Facts, entries};
use crate::launch::{Delivery, Launch, Scratch, link};
use crate::read::{Builder, Outcome, Start};
use crate::settings::Agent;
use crate::trigger::draft::Draft;

pub(super) struct Hermes;

const FACTS: Facts = Facts {
    folder: Some(".hermes"),
    variables: &["HERMES_HOME"],
    database: Some(read::DATABASE),
    ..Facts::NONE
};

#[async_trait]
impl Adapter for Hermes {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn chats(&self, root: &Path, _: Option<&Path>) -> Vec<(PathBuf, usize)> {
        let homes = entries(root.join("profiles")).chain([root.into()]);
        homes.map(|home| (home.join(read::DATABASE.file_name), 0)).collect()
    }

    fn agents(&self, environment: &Environment, folder: &Path) -> Result<Vec<Agent>> {
        settings::agents(environment, folder)
    }

    fn read(&self, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome> {
        crate::read::database(&read::DATABASE, path, &start.marks, out)
    }

    async fn install(&self, draft: &mut Draft<'_>) -> Result<()> {
        install::plan(draft)
    }

    /// Not `--oneshot`, which approves every dangerous command.
    fn launch(&self, scratch: &Scratch<'_>) -> Result<Launch> {
        let (real, own) = (install::profile(scratch.real.clone())?, scratch.own.clone());
        link(&real, &own, &["config.yaml", ".env", "auth.json", "auth.lock"])?;
        let (launch, file) = (Launch::new(own.clone(), &["chat", "-Q"]), own.join("request.json"));
        let env = vec![
            ("HERMES_HOME", own.clone().into()),
            ("HERMES_PREFILL_MESSAGES_FILE", file.clone().into()),
        ];
        Ok(Launch { chats: own, env, delivery: Delivery::Prefill(file), ..launch })
    }
}
