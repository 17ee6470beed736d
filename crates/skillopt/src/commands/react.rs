//! `skillopt react`: labels a recorded case by the user's next message.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use skillopt_core::Result;
use skillopt_store::fs;

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(after_help = "Example:
  echo 'Which company?' | skillopt react news 3f9a1c0d2b7e4a55")]
pub struct Args {
    /// The skill's folder name
    skill: String,
    /// The case, by the id that `record --json` gave
    id: String,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let workspace = context.approvals().for_recording(&context.workspace()?);
    let skill = workspace.skill(&args.skill)?;
    if std::io::stdin().is_terminal() {
        out::aside(out::DIM, "reading", "the user's next message; end with Ctrl-D");
    }
    let stdin = Path::new("stdin");
    let bytes = fs::read_limited(std::io::stdin(), stdin)?;
    let (message, _) = fs::decode(&bytes).map_err(|e| e.in_file(stdin))?;
    let reaction = workspace.react(&skill, &args.id, message.trim())?;
    match reaction.user_signal {
        _ if context.json => out::json(&reaction),
        Some(signal) => out::line(format_args!("The case's label is {signal}.")),
        None => out::line("The case has no label."),
    }
    Ok(ExitCode::SUCCESS)
}
