//! `skillopt dashboard`: serves the web view on loopback.

use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Optimizer, Result, Workspace};
use skillopt_dashboard::{Server, Sources};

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
}

/// A signal ends it as it does any command that only reads and writes files.
pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let server = Server::bind(sources(context)?, args.port.unwrap_or(0)).await?;
    if context.json {
        out::json(&json!({"url": server.url()}));
    } else {
        out::line(server.url());
        let advice = "open this address; whoever has it can read your chats. Ctrl-C stops it.";
        out::aside(out::GOOD, "dashboard", advice);
    }
    server.run().await.map(|()| ExitCode::SUCCESS)
}

/// No model is called. The judge's name tells whether a stored score still holds.
pub fn sources(context: &Context) -> Result<Sources> {
    let root = context.workspace()?.root().to_owned();
    let open = move || {
        let workspace = Workspace::open(&root)?.hiding_keys(|name| std::env::var(name).ok());
        let models = context::models(&workspace);
        Ok(Optimizer::new(workspace, models))
    };
    Ok(Sources { open: Box::new(open) })
}
