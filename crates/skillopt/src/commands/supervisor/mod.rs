//! `skillopt supervisor`: growth plans for whole agents.

pub mod known;
mod register;
mod run;
mod status;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::Result;
use skillopt_supervisor::Supervisor;

use crate::context::{self, Context};
use crate::{out, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt supervisor register       Add the agents on this machine to bots.yaml
  skillopt supervisor plan nanobot   Analyse one now
  skillopt promote nanobot           See its plan
  skillopt supervisor run            Keep answering the bots' requests")]
pub struct Args {
    /// The Supervisor's folder, with bots.yaml and inbox/
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    pub dir: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the agents of the hosts on this machine, or the one in --workspace, to bots.yaml
    Register(register::Args),
    /// Watch the inbox, and analyse each bot when it is due
    Run(run::Args),
    /// Analyse bots now, whatever their schedule says
    Plan {
        /// Their names in bots.yaml
        #[arg(required = true)]
        bots: Vec<String>,
    },
    /// Show each bot's plans, what it adopted, and how its users reacted
    Status {
        /// Show this bot's items too
        bot: Option<String>,
    },
    /// Offer a bot on this machine to a Supervisor on another
    Serve {
        /// Its name in bots.yaml
        bot: String,
        /// Where to listen
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7433")]
        listen: SocketAddr,
    },
    /// Approve bots.yaml and skillopt.toml for `run --unattended`
    Trust(super::trust::Args),
}

pub async fn run(context: &Context, Args { dir, command }: Args) -> Result<ExitCode> {
    if matches!(command, Command::Run(_) | Command::Plan { .. }) && open(&dir).is_ok() {
        known::note(&dir);
    }
    match command {
        Command::Register(args) => register::run(context, &dir, &args),
        Command::Run(args) => run::run(context, &open(&dir)?, &args).await,
        Command::Plan { bots } => run::plan(context, &open(&dir)?, &bots).await,
        Command::Status { bot } => status::run(context, &open(&dir)?, bot.as_deref()),
        Command::Serve { bot, listen } => serve(context, &open(&dir)?, &bot, listen).await,
        Command::Trust(args) => super::trust::run(context, &open(&dir)?.settings()?, &args),
    }
}

pub fn open(dir: &Path) -> Result<Supervisor> {
    let supervisor = Supervisor::open(dir)?.with_tokens(|name| std::env::var(name).ok());
    let supervisor = supervisor.with_approvals(context::approvals());
    Ok(context::environment()
        .into_iter()
        .fold(supervisor.on_progress(progress::say), Supervisor::with_hosts))
}

async fn serve(
    context: &Context,
    supervisor: &Supervisor,
    bot: &str,
    address: SocketAddr,
) -> Result<ExitCode> {
    let endpoint = supervisor.endpoint(bot, address).await?;
    let url = format!("http://{}", endpoint.address()?);
    if !address.ip().is_loopback() {
        let risk =
            "chats and the token travel unencrypted; put a tunnel or an HTTPS proxy in front";
        out::aside(out::NOTICE, "warning", risk);
    }
    if context.json {
        out::json(
            &json!({"bot": bot, "url": url, "token_file": endpoint.token_file().to_string_lossy()}),
        );
    } else {
        out::line(format_args!(
            "Serving {bot} at {url}. The token is in {}",
            endpoint.token_file().display()
        ));
    }
    endpoint.serve().await.map(|()| ExitCode::SUCCESS)
}
