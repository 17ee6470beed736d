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

mod model;
pub(crate) mod providers;
pub(crate) mod source;

use std::path::PathBuf;

pub use skillopt_model::client::{Cli, KeyFile};
use skillopt_store::{Error, ErrorKind, Result};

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
    /// The usual model of `cli`, if that program is on the `PATH`.
    pub fn cli_model(&self, cli: Cli) -> Result<HostModel> {
        let path = self.program(cli.program()).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("`{cli}` is not on the PATH"))
                .with_hint("install it, or add its folder to the PATH")
        })?;
        Ok(HostModel::new(Route::Cli { cli, path }, None))
    }
}
