//! `skillopt mcp`: serves an agent over stdio. Stdout carries the protocol and nothing else.

mod params;
mod rounds;
mod tools;

use std::io::IsTerminal;
use std::process::ExitCode;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use skillopt_core::{Error, ErrorKind, Result};
use tokio::io::{AsyncRead, duplex};

use self::tools::Server;
use crate::context::{Context, stop_signal};
use crate::out;

pub const EXAMPLES: &str = "Example:
  claude mcp add skillopt -- skillopt -w ~/.claude mcp";

pub async fn run(context: &Context) -> Result<ExitCode> {
    let root = context.workspace()?.root().to_owned();
    if std::io::stdin().is_terminal() {
        out::aside(out::DIM, "waiting", "for an MCP client on stdin; Ctrl-C ends it");
    }
    let server = Server::new(root, context.approvals());
    let rounds = server.rounds();
    let ended = tokio::select! {
        ended = serve(server) => ended.map(|()| ExitCode::SUCCESS),
        () = stop_signal() => Ok(ExitCode::from(crate::INTERRUPTED)),
    };
    rounds.stop().await;
    ended
}

/// Ends when the client leaves.
async fn serve(server: Server) -> Result<()> {
    match server.serve((stdin(), tokio::io::stdout())).await {
        Ok(session) => drop(session.waiting().await),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => {
            return Err(Error::new(ErrorKind::Invalid, format!("no MCP session began: {error}"))
                .with_hint("have an MCP client start this command; see docs/embedding.md"));
        }
    }
    Ok(())
}

/// A runtime cannot end while it reads stdin, so a signal would leave us waiting for the client.
/// This reads on a thread that nobody waits for.
fn stdin() -> impl AsyncRead + Send + Unpin {
    let (reader, mut writer) = duplex(64 << 10);
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        runtime.block_on(tokio::io::copy(&mut tokio::io::stdin(), &mut writer))
    });
    reader
}
