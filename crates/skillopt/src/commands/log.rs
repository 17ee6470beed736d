//! `skillopt log`: a skill's rounds and rewrites, or one round in full.

use std::process::ExitCode;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use skillopt_core::view::{Record, SkillView};
use skillopt_core::{Error, ErrorKind, History, Report, Result, Rewrite, Skill};
use skillopt_store::text::{one_line, shell_word, shorten};

use crate::context::Context;
use crate::{out, view};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt log news            Every round, with its verdict
  skillopt log news --round 7  Why round 7 went as it did")]
pub struct Args {
    /// The skill's folder name
    skill: String,
    /// Show this round in full, with each answer and the judge's reasons
    #[arg(long, value_name = "N")]
    round: Option<u32>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    let view = SkillView::of_journal(&workspace, &workspace.skill(&args.skill)?)?;
    let (skill, history, rewrites) = (view.skill(), view.history(), view.history().rewrites());
    out::problems(&view.problems());
    match args.round {
        Some(number) => {
            let round = view.rounds().find(|round| round.number == number);
            one(context, &view, &round.ok_or_else(|| no_round(skill, number))?)?;
        }
        None if context.json => {
            let rounds: Vec<_> = view.rounds().map(|round| as_json(&view, &round)).collect();
            let decisions: Vec<_> = history.decisions().collect();
            out::json(&json!({
                "skill": skill.name(), "rounds": rounds, "decisions": decisions,
                "rewrites": rewrites,
            }));
        }
        None if history.rounds().next().is_none() && rewrites.is_empty() => {
            out::line("No rounds yet.");
            out::next("`skillopt status` shows whether one can run");
        }
        None => {
            all(&view, &rewrites);
            if let Some(Record { number, .. }) = view.rounds().next_back() {
                let name = shell_word(skill.name());
                out::next(format_args!("`skillopt log {name} --round {number}` explains a round"));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn as_json(view: &SkillView<'_>, round: &Record<'_>) -> Value {
    let mut value = json!(view.report_now(round));
    value["standing"] = json!(round.standing);
    value
}

pub fn find<'a>(skill: &Skill, history: &'a History, number: u32) -> Result<&'a Report> {
    history.rounds().find(|it| it.round == Some(number)).ok_or_else(|| no_round(skill, number))
}

fn no_round(skill: &Skill, number: u32) -> Error {
    Error::new(ErrorKind::NotFound, format!("{} has no round {number}", skill.name()))
        .with_hint(format!("`skillopt log {}` lists its rounds", shell_word(skill.name())))
}

fn all(view: &SkillView<'_>, rewrites: &[Rewrite]) {
    let minute = |time: DateTime<Utc>| time.format("%F %R").to_string();
    let rounds = view.rounds().map(|Record { report, standing, .. }| {
        let about = report.hypothesis.as_ref().filter(|_| report.interval.is_some());
        let row = vec![
            report.round.unwrap_or(0).to_string(),
            report.timestamp.map(minute).unwrap_or_default(),
            standing.to_string(),
            out::score(report.baseline_score),
            out::score(report.candidate_score),
            about.unwrap_or(&report.summary).clone(),
        ];
        (report.timestamp, row)
    });
    let rewrites = rewrites.iter().map(|rewrite| {
        let found = rewrite.measured.as_ref();
        let row = vec![
            "-".into(),
            minute(rewrite.timestamp),
            "rewritten".into(),
            out::score(found.map(|found| found.old_score)),
            out::score(found.map(|found| found.new_score)),
            rewrite.summary(),
        ];
        (Some(rewrite.timestamp), row)
    });
    let mut rows: Vec<_> = rewrites.chain(rounds).collect();
    rows.sort_by_key(|(time, _)| *time);
    let rows = rows.into_iter().map(|(_, row)| row);
    out::table(&[">Round", "Time (UTC)", "Outcome", ">Before", ">After", "About"], rows);
}

fn one(context: &Context, view: &SkillView<'_>, round: &Record<'_>) -> Result<()> {
    let (skill, mut report) = (view.skill(), view.report_now(round));
    report.need = view.need(round);
    let (answers, cause) = (skill.answers(round.number)?, skill.failures().remove(&round.number));
    if context.json {
        let mut value = as_json(view, round);
        (value["answers"], value["cause"]) = (json!(answers), json!(cause));
        out::json(&value);
        return Ok(());
    }
    view::details(&report);
    cause.iter().for_each(|cause| out::line(format_args!("Cause: {cause}")));
    let cases = skill.cases()?.cases;
    let short = |text: &str| one_line(&shorten(text, 400));
    for scored in answers {
        if !scored.candidate {
            let request = cases.iter().find(|case| case.id == scored.case).map_or("", |c| &c.input);
            out::styled(
                out::BOLD,
                format_args!("\nCase {}: {}", one_line(&scored.case), short(request)),
            );
        }
        let side = if scored.candidate { "After: " } else { "Before:" };
        let calls =
            scored.answer.tool_calls.iter().map(|it| format!("[{} {}]", it.name, it.arguments));
        let steps: Vec<_> = calls.chain([scored.answer.text]).map(|it| short(&it)).collect();
        out::line(format_args!("  {side} {}", steps.join(" ").trim_end()));
        for (metric, score) in report.metrics.iter().zip(&scored.scores) {
            let line = format!("    {} {:.2} {}", metric.name, score.score, short(&score.reason));
            out::styled(out::DIM, line.trim_end());
        }
    }
    report.hint.iter().for_each(out::next);
    Ok(())
}
