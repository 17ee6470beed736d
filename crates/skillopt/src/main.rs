//! The `skillopt` command.

mod cli;
mod commands;
mod context;
mod embedded;
mod help;
mod out;
mod progress;
mod view;

use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Error, ErrorKind};
use skillopt_store::hint::Folders;

use crate::cli::{Cli, Command};
use crate::context::Context;

/// An import makes millions of small allocations, and frees them on other threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What shells report for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let mut cli = match Cli::from_command_line() {
        Ok(cli) => cli,
        Err(usage) => return wrong_usage(&usage),
    };
    // An MCP client would take a result on stdout for a message.
    cli.global.json &= !matches!(cli.command, Command::Mcp);
    progress::init(cli.global.verbose);
    let context = Context::new(cli.global);
    let (workspace, bots) = (context.named_folder().map(Into::into), cli.command.supervisor_dir());
    out::suggest_in(Folders { workspace, bots, specs: None });
    // Dropping the command's future ends what it has started. A round goes on next time.
    let ended = tokio::select! {
        ended = cli.command.run(&context) => ended,
        () = context.interrupted() => {
            progress::say("Interrupted. Run the same command again to go on.");
            if context.json {
                out::json(&json!({"error": Error::new(ErrorKind::Io, "interrupted")}));
            }
            return ExitCode::from(INTERRUPTED);
        }
    };
    progress::clear();
    ended.and_then(|code| out::failure().map_or(Ok(code), Err)).unwrap_or_else(|error| {
        out::error(&error);
        if context.json {
            out::json(&json!({"error": error}));
        }
        ExitCode::FAILURE
    })
}

fn wrong_usage(usage: &clap::Error) -> ExitCode {
    out::note(usage.print());
    if let Some(error) = out::failure().filter(|_| !usage.use_stderr()) {
        out::error(&error);
        return ExitCode::FAILURE;
    }
    if usage.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
        let message = usage.render().to_string();
        let first = message.trim_start_matches("error: ").split("\n\n").next();
        let cause = skillopt_store::text::one_line(first.unwrap_or_default());
        let error = Error::new(ErrorKind::Invalid, cause).with_hint("see `skillopt --help`");
        out::json(&json!({"error": error}));
    }
    ExitCode::from(usage.exit_code() as u8)
}
