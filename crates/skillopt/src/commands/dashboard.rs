//! `skillopt dashboard`: serves the web view on loopback.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Error, ErrorKind, Result};
use skillopt_dashboard::{Server, Sources};
use skillopt_spec::Project;
use skillopt_store::hint::Folders;
use skillopt_supervisor::Supervisor;

use crate::context::{self, Context};
use crate::out;

#[derive(clap::Args)]
#[command(
    after_help = "It listens on 127.0.0.1 only. To reach it from elsewhere, forward its port \
                        with `ssh -L`."
)]
pub struct Args {
    /// The port [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    places: Places,
}

#[derive(clap::Args)]
pub struct Places {
    /// The folder with bots.yaml [default: the current one]
    #[arg(long, value_name = "DIR")]
    bots: Option<PathBuf>,
    /// The folder with the spec runs' config.yaml [default: the current one]
    #[arg(long, value_name = "DIR")]
    specs: Option<PathBuf>,
}

/// A signal ends it as it does any command that only reads and writes files.
pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let server = Server::bind(args.places.sources(context)?, args.port.unwrap_or(0)).await?;
    if context.json {
        out::json(&json!({"url": server.url()}));
    } else {
        out::line(server.url());
        let advice = "open this address; whoever has it can read your chats. Ctrl-C stops it.";
        out::aside(out::GOOD, "dashboard", advice);
    }
    server.run().await.map(|()| ExitCode::SUCCESS)
}

impl Places {
    /// No model is called. The judge's name only tells whether a stored score still holds.
    pub fn sources(self, context: &Context) -> Result<Sources> {
        let here = context::here()?;
        let root = context.workspace().map(|workspace| workspace.root().to_owned());
        // What was named must be there.
        if context.names_workspace() {
            root.clone()?;
        }
        // One that is there and cannot be read spoils only its own pages.
        if let Some(Err(error)) = self.bots.as_deref().map(Supervisor::open)
            && error.kind() == ErrorKind::NotFound
        {
            return Err(error);
        }
        self.specs.as_deref().map(require_project).transpose()?;

        let name =
            root.as_ref().unwrap_or(&here).file_name().unwrap_or_default().to_string_lossy().into();
        let is_project_named = self.specs.is_some();
        let [bots, project] =
            [self.bots, self.specs].map(|dir| dir.map_or(here.clone(), |dir| here.join(dir)));
        let folders = Folders {
            workspace: root.clone().ok(),
            bots: Some(bots.clone()),
            specs: Some(project.clone()),
        };
        let workspace = move || context::open(&root.clone()?).map(context::quiet_optimizer);
        Ok(Sources {
            name,
            folders,
            is_project_named,
            project,
            supervisor_dir: bots.clone(),
            workspace: Box::new(workspace),
            supervisor: Box::new(move || super::supervisor::open(&bots)),
            after_deletion: super::supervisor::known::forget_deleted,
        })
    }
}

/// Any folder opens as a project, even the `specs/` inside one.
fn require_project(dir: &Path) -> Result<()> {
    if !dir.join("config.yaml").is_file() && Project::open(dir)?.runs().runs.is_empty() {
        let error = Error::new(ErrorKind::NotFound, "it has no config.yaml and no spec runs");
        return Err(error
            .in_file(dir)
            .with_hint("name the folder in which your spec runs take place"));
    }
    Ok(())
}
