//! What a host's own settings say: where its agents keep their skills, and which model they use.
//!
//! A key is only ever named by its place. Nothing here returns one.
//!
//! ```no_run
//! use skillopt_hosts::{Environment, Host};
//!
//! let environment = Environment::new("/home/me").with_variables(std::env::vars_os());
//! for agent in environment.agents(Host::Nanobot)? {
//!     println!("{}:\n{}", agent.workspace.display(), agent.model?.to_toml());
//! }
//! # Ok::<(), skillopt_core::Error>(())
//! ```

mod coding;
mod hermes;
mod hermes_names;
mod model;
mod nanobot;
mod openclaw;
mod providers;
mod source;

use std::path::PathBuf;

pub use skillopt_model::client::{Cli, KeyFile};
use skillopt_store::Result;

pub use model::{HostModel, KeyPlace, Route};

use crate::{Environment, Host};

/// One agent of a host. OpenClaw can run several, and Hermes one for each profile.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Agent {
    /// Its host.
    pub host: Host,
    /// Its name there, if the host has several.
    pub name: Option<String>,
    /// The folder that holds its `skills/`. Neither need exist yet.
    pub workspace: PathBuf,
    /// The model that it uses, or why skillopt cannot use the same.
    pub model: Result<HostModel>,
}

impl Environment {
    /// The agents of `host`, the main one first. There are none if it is not installed, and it is
    /// an error if its settings cannot be read.
    #[doc(hidden)]
    pub fn agents(&self, host: Host) -> Result<Vec<Agent>> {
        let folder = self.folder(host).and_then(|folder| std::path::absolute(folder).ok());
        let Some(folder) = folder.filter(|folder| folder.is_dir()) else { return Ok(Vec::new()) };
        match host {
            Host::Nanobot => nanobot::agents(self, &folder),
            Host::OpenClaw => openclaw::agents(self, &folder),
            Host::Hermes => hermes::agents(self, &folder),
            Host::ClaudeCode => Ok(coding::claude(self, folder)),
            Host::Codex => Ok(coding::codex(self, folder)),
            Host::Messages => Ok(Vec::new()),
        }
    }
}
