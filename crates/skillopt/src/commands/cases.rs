//! `skillopt cases`: lists a skill's cases, and labels or deletes some.

use std::process::ExitCode;

use chrono::{DateTime, Utc};
use clap::ArgGroup;
use serde_json::json;
use skillopt_core::{Deleted, Result, Selection, Signal};
use skillopt_core::{Settled, parse_time};
use skillopt_store::text::{count, one_line, shorten};

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    after_help = "Examples:
  skillopt cases news                          List them
  skillopt cases label news 3f9a negative      That user was not content
  skillopt cases delete news --matching Alice  Forget every case that names her",
    override_usage = "skillopt cases <SKILL>\n       skillopt cases <COMMAND>"
)]
pub struct Args {
    /// The skill's folder name
    #[arg(required = true)]
    skill: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Correct the reaction of a case
    Label {
        /// The skill's folder name
        skill: String,
        /// The case's id, or its start
        id: String,
        /// praise, satisfied, follow_up_question, negative or none
        #[arg(value_parser = label, allow_negative_numbers = true)]
        signal: Label,
    },
    /// Delete cases for good, wherever they are stored
    Delete(Delete),
    /// Have the judge model label the reactions that the rules were unsure of
    Settle {
        /// The skill's folder name [default: all]
        skill: Option<String>,
    },
}

#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("which").required(true).multiple(true),
    override_usage = "skillopt cases delete <SKILL> <ID...|--all|--before DATE|--matching TEXT>"
)]
struct Delete {
    /// The skill's folder name
    skill: String,
    /// The cases' ids, or their starts
    #[arg(group = "which", value_name = "ID")]
    ids: Vec<String>,
    /// Every case of the skill
    #[arg(long, group = "which", conflicts_with_all = ["ids", "before", "matching"])]
    all: bool,
    /// Only cases from before this date or time (UTC, unless it names a zone)
    #[arg(long, group = "which", value_name = "DATE", value_parser = parse_time)]
    before: Option<DateTime<Utc>>,
    /// Only cases with this text in any field, in any letter case
    #[arg(long, group = "which", value_name = "TEXT")]
    matching: Option<String>,
    /// Show what would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy)]
struct Label(Option<Signal>);

fn label(name: &str) -> Result<Label> {
    match name.trim().to_lowercase().as_str() {
        "none" | "null" => Ok(Label(None)),
        _ => name.parse().map(Some).map(Label),
    }
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    match &args.action {
        None => list(context, args.skill.as_deref().unwrap_or_default())?,
        Some(Action::Label { skill, id, signal }) => relabel(context, skill, id, signal.0)?,
        Some(Action::Delete(args)) => delete(context, args)?,
        Some(Action::Settle { skill }) => return settle(context, skill.as_deref()).await,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(context: &Context, skill: &str) -> Result<()> {
    let found = context.workspace()?.skill(skill)?.cases()?;
    out::problems(&found.problems);
    if context.json {
        found.cases.iter().for_each(out::json);
    } else if found.cases.is_empty() {
        out::line("No cases yet.");
        out::next("use your agent, and `skillopt import` then reads its new chats");
    } else {
        let short = |text: &str| shorten(&one_line(text), 40).into_owned();
        let rows = found.cases.iter().map(|case| {
            let unlabelled = if case.automated { "automated" } else { "-" };
            let is_guess = case.signal_source == Some(skillopt_core::SignalSource::Guess);
            let reaction = case.reaction().map_or(unlabelled, Signal::as_str);
            vec![
                case.id.clone(),
                case.timestamp.map_or("-".into(), |time| time.format("%F %R").to_string()),
                format!("{reaction}{}", if is_guess { " (unsure)" } else { "" }),
                short(&case.input),
                short(case.user_followup.as_deref().unwrap_or_default()),
            ]
        });
        out::table(&["Id", "Time (UTC)", "Reaction", "Request", "Next words"], rows);
    }
    Ok(())
}

fn relabel(context: &Context, skill: &str, id: &str, signal: Option<Signal>) -> Result<()> {
    let workspace = context.workspace()?;
    let case = workspace.label_case(&workspace.skill(skill)?, id, signal)?;
    if context.json {
        out::json(&json!({"id": case.id, "user_signal": signal, "skills": case.skills}));
    } else {
        let (name, skills) = (signal.map_or("none", Signal::as_str), case.skills.join(", "));
        out::line(format_args!("Labelled {} as {name} in {skills}.", one_line(&case.id)));
    }
    Ok(())
}

fn delete(context: &Context, args: &Delete) -> Result<()> {
    let workspace = context.workspace()?;
    // The records of a skill outlast it.
    let skill = workspace.skill(&args.skill).or_else(|error| {
        workspace.former_skills()?.into_iter().find(|it| it.name() == args.skill).ok_or(error)
    })?;
    let mut which = if args.ids.is_empty() { Selection::all() } else { Selection::ids(&args.ids) };
    if let Some(time) = args.before {
        which = which.before(time);
    }
    if let Some(text) = &args.matching {
        which = which.matching(text);
    }
    let Deleted { cases, scrubbed, left_in, .. } = match args.dry_run {
        true => workspace.cases_to_delete(&skill, &which)?,
        false => workspace.delete_cases(&skill, &which)?,
    };
    if !args.dry_run {
        super::supervisor::known::forget_deleted(workspace.root())?;
    }
    let left_in: Vec<_> = left_in.iter().map(|path| path.to_string_lossy()).collect();
    for path in &left_in {
        let note = format!("{path} is never written by skillopt, so the words stay in that file");
        out::aside(out::NOTICE, "note", note);
    }
    if context.json {
        let deleted = cases.get(skill.name()).map_or(0, |ids| ids.len());
        out::json(&json!({
            "deleted": deleted, "cases": cases, "scrubbed": scrubbed, "left_in": left_in,
            "dry_run": args.dry_run,
        }));
        return Ok(());
    }
    let [delete, remove] =
        if args.dry_run { ["Would delete", "Would remove"] } else { ["Deleted", "Removed"] };
    if cases.is_empty() {
        out::line("No case matches.");
    }
    for (name, ids) in &cases {
        out::line(format_args!("{delete} {} of {name}.", count(ids.len(), "case")));
        ids.iter()
            .filter(|_| args.dry_run)
            .for_each(|id| out::line(format_args!("  {}", one_line(id))));
    }
    if scrubbed > 0 {
        let others = count(scrubbed, "other case");
        out::line(format_args!("{remove} copies of the same words from {others}."));
    }
    Ok(())
}

async fn settle(context: &Context, skill: Option<&str>) -> Result<ExitCode> {
    let settled = context.optimizer()?.settle_signals(skill).await?;
    out::problems(&settled.problems);
    match context.json {
        true => out::json(&settled),
        false => out::line(describe(&settled)),
    }
    Ok(if settled.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What came of settling, for people.
pub fn describe(result: &Settled) -> String {
    let Settled { settled, changed, remaining, spent, .. } = result;
    let done = format!("Settled {}; {changed} changed ({spent}).", count(*settled, "unsure label"));
    match remaining {
        0 if spent.calls == 0 => "No label is unsure.".into(),
        0 => done,
        _ => out::hint(format!("{done} Run `skillopt cases settle` for the {remaining} left.")),
    }
}
