//! `skillopt listing`: the skills as the agent sees them when it chooses one.

use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{ListingHost, Result};

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(after_help = "Example:
  skillopt listing --host openclaw")]
pub struct Args {
    /// claude-code, codex, codex-descriptions, openclaw, hermes or nanobot [default: the workspace's]
    #[arg(long, value_name = "HOST")]
    host: Option<ListingHost>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let listing = context.workspace()?.listing(args.host);
    match context.json {
        true => out::json(&json!({"host": listing.host(), "skills": listing.skills()})),
        false => listing.text().lines().for_each(out::line),
    }
    Ok(ExitCode::SUCCESS)
}
