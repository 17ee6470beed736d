//! Any other host, which writes OpenAI-style messages. It has no folder and no program.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use skillopt_store::{Error, Result};

use crate::Environment;
use crate::adapter::{Adapter, Facts};
use crate::launch::{Launch, Scratch};
use crate::read::{Builder, Keys, Outcome, Start, lines, messages, start_file};
use crate::settings::Agent;
use crate::trigger::draft::Draft;

pub(super) struct Messages;

const FACTS: Facts = Facts::NONE;

#[async_trait]
impl Adapter for Messages {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn chats(&self, _: &Path, _: Option<&Path>) -> Vec<(PathBuf, usize)> {
        Vec::new()
    }

    fn agents(&self, _: &Environment, _: &Path) -> Result<Vec<Agent>> {
        Ok(Vec::new())
    }

    fn wrote(&self, record: &Keys<'_>) -> bool {
        record.is_plain_message()
    }

    fn read(&self, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome> {
        start_file(path, start, out);
        lines::read(path, 0, &mut messages::Messages::default(), out)?;
        Ok(Outcome::default())
    }

    async fn install(&self, _: &mut Draft<'_>) -> Result<()> {
        Err(Error::invalid("plain messages have no agent"))
    }

    fn launch(&self, _: &Scratch<'_>) -> Result<Launch> {
        Err(Error::invalid("plain messages have no agent"))
    }
}
