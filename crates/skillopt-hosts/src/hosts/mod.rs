//! One folder for each host. To add one, give it a line in `host.rs`, and implement [`Adapter`] in a
//! new folder here.

mod claude;
mod codex;
mod hermes;
mod messages;
mod nanobot;
mod openclaw;

use std::path::{Path, PathBuf};

use skillopt_model::client::Cli;
use skillopt_store::Result;
use skillopt_store::redact::Redactor;

use crate::adapter::{Adapter, Facts};
use crate::read::{self, Builder, Outcome, Sink, Start};
use crate::settings::Agent;
use crate::{Environment, Host};

impl Host {
    pub(crate) fn adapter(self) -> &'static dyn Adapter {
        match self {
            Self::Nanobot => &nanobot::Nanobot,
            Self::OpenClaw => &openclaw::OpenClaw,
            Self::ClaudeCode => &claude::ClaudeCode,
            Self::Codex => &codex::Codex,
            Self::Hermes => &hermes::Hermes,
            Self::Messages => &messages::Messages,
        }
    }

    pub(crate) fn facts(self) -> &'static Facts {
        self.adapter().facts()
    }

    /// The name of the folder that holds a project's `skills/`, if this is a coding agent.
    pub fn project_folder(self) -> Option<&'static str> {
        self.facts().project_folder
    }

    /// The command that says something in `session` of the agent in `workspace`, a real path. The
    /// message is to follow as its last argument. `None` if the host has no named sessions, and an
    /// error if it must choose among its `agents` and none works there.
    pub fn session_command(
        self,
        workspace: &Path,
        session: &str,
        agents: &[Agent],
    ) -> Result<Option<Vec<String>>> {
        self.adapter().session_command(workspace, session, agents)
    }
}

impl Environment {
    /// The folder that `host` keeps its files in, whether or not it exists.
    pub fn folder(&self, host: Host) -> Option<PathBuf> {
        host.adapter().moved_folder(self).or_else(|| Some(self.home.join(host.facts().folder?)))
    }

    /// The agents of `host`, the main one first. There are none if it is not installed, and it is
    /// an error if its settings cannot be read.
    pub fn agents(&self, host: Host) -> Result<Vec<Agent>> {
        let folder = self.folder(host).and_then(|folder| std::path::absolute(folder).ok());
        let Some(folder) = folder.filter(|folder| folder.is_dir()) else { return Ok(Vec::new()) };
        host.adapter().agents(self, &folder)
    }

    /// Who gets what is sent through `cli`, as far as its settings and variables tell.
    pub fn cli_provider(&self, cli: Cli) -> String {
        let host = Host::ALL.iter().find(|host| host.facts().cli == Some(cli));
        let provider = host.and_then(|&host| host.adapter().provider(self, &self.folder(host)?));
        provider.unwrap_or_else(|| format!("the provider of `{cli}`"))
    }
}

/// Gives `sink` the turns of the transcript at `path` that come after `start`.
pub(crate) fn read(
    host: Host,
    path: &Path,
    start: Start,
    redactor: &Redactor,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let mut out = Builder::new(host, redactor, sink);
    let outcome = host.adapter().read(path, start, &mut out)?;
    out.end_chat();
    let warning = outcome.warning.or(out.warning.map(|warning| warning.in_file(path)));
    Ok(Outcome { skipped: out.skipped, warning, ..outcome })
}

/// The host that wrote the file at `path`, if it is a transcript.
pub(crate) fn writer_of(path: &Path) -> Result<Option<Host>> {
    let hosts = || Host::ALL.iter().copied();
    if read::is_database(path) {
        let schemas = hosts().filter_map(|host| Some((host, host.facts().database.as_ref()?)));
        return Ok(read::recognise_database(path, &schemas.collect::<Vec<_>>()));
    }
    read::recognise_lines(path, |record| hosts().find(|host| host.adapter().wrote(record)))
}
