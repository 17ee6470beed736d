//! `skillopt diff`: what a round changed, or what all of them did.

use std::process::ExitCode;

use serde_json::json;
use skillopt_core::Result;

use crate::context::Context;
use crate::{out, view};

#[derive(clap::Args)]
#[command(after_help = "Without --round, it shows the edit that waits for review or, if there is \
                        none, the live text against the one that the first round met.")]
pub struct Args {
    /// The skill's folder name
    skill: String,
    /// Show the edit that this round tried
    #[arg(long, value_name = "N")]
    round: Option<u32>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let skill = context.workspace()?.skill(&args.skill)?;
    let history = skill.history()?;
    let asked = args.round.map(|number| super::log::find(&skill, &history, number)).transpose()?;
    let report = asked.or(history.staged());
    let diff = match report {
        Some(report) => report.diff.clone().unwrap_or_default(),
        None => history.total_diff()?,
    };
    let round = report.and_then(|report| report.round);
    if context.json {
        out::json(&json!({"skill": skill.name(), "round": round, "diff": diff}));
    } else if diff.is_empty() {
        out::line("No change.");
    } else {
        let (old, new) = round.map_or(("first".into(), "live".into()), |number| {
            (format!("before round {number}"), format!("round {number}"))
        });
        out::styled(out::BOLD, format_args!("--- SKILL.md\t{old}\n+++ SKILL.md\t{new}"));
        view::diff(&diff);
    }
    Ok(ExitCode::SUCCESS)
}
