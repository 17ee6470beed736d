//! `skillopt accept`, `reject` and `rollback`: a person's word on an edit.

use std::process::ExitCode;

use skillopt_core::{Action, Result};

use crate::context::Context;
use crate::out;

pub const REJECT_EXAMPLES: &str = "Example:
  skillopt reject news --reason 'Too formal'";
pub const ROLLBACK_EXAMPLES: &str = "Examples:
  skillopt rollback news            Undo the last kept edit; again for the one before
  skillopt rollback news --round 7  Only if that is the edit of round 7";

#[derive(clap::Args)]
#[command(after_help = "Example:
  skillopt diff news && skillopt accept news")]
pub struct Accept {
    /// The skill's folder name
    skill: String,
    /// Act only if this round's edit is the one concerned
    #[arg(long, value_name = "N")]
    round: Option<u32>,
}

#[derive(clap::Args)]
pub struct Overrule {
    /// The skill's folder name
    skill: String,
    /// Act only if this round's edit is the one concerned
    #[arg(long, value_name = "N")]
    round: Option<u32>,
    /// Why. It goes into the log, and to the next proposer
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    edit: Overrule,
    /// Undo someone else's rewrite instead, such as the host's
    #[arg(long, conflicts_with_all = ["round", "reason"])]
    rewrite: bool,
}

pub fn rollback(context: &Context, Rollback { edit, rewrite }: &Rollback) -> Result<ExitCode> {
    if !rewrite {
        return decide(context, Action::RolledBack, edit);
    }
    let workspace = context.workspace()?;
    let skill = workspace.skill(&edit.skill)?;
    let undone = workspace.undo_rewrite(&skill)?;
    match context.json {
        true => out::json(&serde_json::json!({"skill": skill.name(), "undone": undone})),
        false => {
            let kept = skill.experiments_dir().join("versions");
            out::line(format_args!(
                "{} is as it was before the rewrite, which is kept in {}.",
                skill.name(),
                kept.display()
            ));
            out::next("`skillopt status` shows how each skill is doing");
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn accept(context: &Context, args: Accept) -> Result<ExitCode> {
    let Accept { skill, round } = args;
    decide(context, Action::Accepted, &Overrule { skill, round, reason: None })
}

pub fn decide(context: &Context, action: Action, args: &Overrule) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    let (skill, why) = (workspace.skill(&args.skill)?, args.reason.as_deref());
    let decision = match (args.round, action) {
        (Some(round), _) => workspace.decide(&skill, round, action, why),
        (None, Action::Accepted) => workspace.accept(&skill),
        (None, Action::Rejected) => workspace.reject(&skill, why),
        (None, _) => workspace.rollback(&skill, why),
    }?;
    match context.json {
        true => out::json(&decision),
        false => {
            out::line(&decision);
            out::next(decision.next());
        }
    }
    Ok(ExitCode::SUCCESS)
}
