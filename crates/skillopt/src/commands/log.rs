//! `skillopt log`: a skill's rounds, or one of them in full.

use std::process::ExitCode;

use serde_json::json;
use skillopt_base::text::{one_line, shorten};
use skillopt_core::{Error, ErrorKind, History, Report, Result, Skill};

use crate::context::Context;
use crate::{out, view};

#[derive(clap::Args)]
pub struct Args {
    /// The skill's folder name
    skill: String,
    /// Show this round in full, with each answer and the judge's reasons
    #[arg(long, value_name = "N")]
    round: Option<u32>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let skill = context.workspace()?.skill(&args.skill)?;
    let history = skill.history()?;
    match args.round {
        Some(number) => one(context, &skill, find(&skill, &history, number)?)?,
        None if context.json => {
            let (rounds, decisions): (Vec<_>, Vec<_>) =
                (history.rounds().collect(), history.decisions().collect());
            out::json(&json!({"skill": skill.name(), "rounds": rounds, "decisions": decisions}));
        }
        None if history.rounds().next().is_none() => {
            out::line(format_args!(
                "No rounds yet. Run one with `skillopt round {}`.",
                skill.name()
            ));
        }
        None => all(&history),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn find<'a>(skill: &Skill, history: &'a History, number: u32) -> Result<&'a Report> {
    history.rounds().find(|report| report.round == Some(number)).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("{} has no round {number}", skill.name()))
            .with_hint(format!("`skillopt log {}` lists its rounds", skill.name()))
    })
}

fn all(history: &History) {
    let rows = history.rounds().map(|report| {
        let later = history.decisions().filter(|decision| Some(decision.round) == report.round);
        let outcome =
            later.fold(report.outcome.to_string(), |so_far, d| format!("{so_far}, {}", d.action));
        let about = report.hypothesis.as_ref().filter(|_| report.interval.is_some());
        vec![
            report.round.unwrap_or(0).to_string(),
            report.timestamp.map(|time| time.format("%F %R").to_string()).unwrap_or_default(),
            outcome,
            out::score(report.baseline_score),
            out::score(report.candidate_score),
            about.unwrap_or(&report.summary).clone(),
        ]
    });
    out::table(&[">Round", "Time (UTC)", "Outcome", ">Before", ">After", "About"], rows);
}

fn one(context: &Context, skill: &Skill, report: &Report) -> Result<()> {
    let answers = skill.answers(report.round.unwrap_or(0))?;
    if context.json {
        let mut value = json!(report);
        value["answers"] = json!(answers);
        out::json(&value);
        return Ok(());
    }
    view::report(report);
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
        out::line(format_args!("  {side} {}", short(&scored.answer.text)));
        for (metric, score) in report.metrics.iter().zip(&scored.scores) {
            let line = format!("    {} {:.2} {}", metric.name, score.score, short(&score.reason));
            out::styled(out::DIM, line.trim_end());
        }
    }
    Ok(())
}
