//! `skillopt diff`: what a round or a rewrite changed, or what all of them did.

use std::process::ExitCode;

use serde::Serialize;
use skillopt_core::{Error, ErrorKind, Report, Result, Skill};

use crate::context::Context;
use crate::{out, view};

#[derive(clap::Args)]
#[command(after_help = "Without --round, it shows the edit that waits for review or, if there is \
                        none, the live text against the one that the first round met.

Examples:
  skillopt diff news
  skillopt diff news --round 7")]
pub struct Args {
    /// The skill's folder name
    skill: String,
    /// Show the edit that this round tried
    #[arg(long, value_name = "N")]
    round: Option<u32>,
    /// Show the last change that someone else made
    #[arg(long, conflicts_with = "round")]
    rewrite: bool,
}

#[derive(Serialize)]
pub struct Diff {
    skill: String,
    round: Option<u32>,
    pub diff: String,
    /// What to call the two texts.
    #[serde(skip)]
    sides: [String; 2],
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let skill = context.workspace()?.skill(&args.skill)?;
    let found = if args.rewrite { last_rewrite(&skill)? } else { find(&skill, args.round)? };
    let name = skillopt_store::text::shell_word(skill.name());
    if context.json {
        out::json(&found);
    } else if found.diff.is_empty() {
        let tried = skill.history()?.rounds().rfind(|it| it.diff.is_some()).and_then(|it| it.round);
        let tried = tried.filter(|_| args.round.is_none() && !args.rewrite);
        out::line("No change.");
        if let Some(round) = tried {
            out::next(format_args!(
                "`skillopt diff {name} --round {round}` shows the last edit tried"
            ));
        }
    } else {
        let [old, new] = &found.sides;
        let file = skill.file().file_name().unwrap_or_default().to_string_lossy();
        let file = skillopt_store::text::one_line(&file);
        out::styled(out::BOLD, format_args!("--- {file}\t{old}\n+++ {file}\t{new}"));
        view::diff(&found.diff);
        // Not on stdout, which is a patch.
        if found.round.is_some() && args.round.is_none() {
            let step = format!(
                "`skillopt accept {name}` makes it live, and `skillopt reject {name}` drops it"
            );
            out::aside(out::PLAIN, "Next", step);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The edit of this round, else the one that can be accepted, else all since the first round.
pub fn find(skill: &Skill, round: Option<u32>) -> Result<Diff> {
    let history = skill.history()?;
    let asked = round.map(|number| super::log::find(skill, &history, number)).transpose()?;
    let live = skill.read().ok().map(|live| live.version());
    let report = asked.or(history.staged().filter(|staged| staged.baseline_version == live));
    let (round, diff) = match report {
        Some(Report { round, diff, .. }) => (*round, diff.clone().unwrap_or_default()),
        None => (None, history.total_diff()?),
    };
    let sides = round.map_or(["first".into(), "live".into()], |number| {
        [format!("before round {number}"), format!("round {number}")]
    });
    Ok(Diff { skill: skill.name().into(), round, diff, sides })
}

fn last_rewrite(skill: &Skill) -> Result<Diff> {
    let history = skill.history()?;
    let rewrite = history.rewrites().pop().ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("no rewrite of {} is known", skill.name()))
            .with_hint("rewrites are noticed from a skill's first round or due heartbeat on")
    })?;
    let diff = history.rewrite_diff(&rewrite)?;
    let sides = [rewrite.from, rewrite.to].map(|version| format!("version {version}"));
    Ok(Diff { skill: skill.name().into(), round: None, diff, sides })
}
