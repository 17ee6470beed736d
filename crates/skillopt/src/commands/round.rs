//! `skillopt round`: one experiment.

use std::path::PathBuf;
use std::process::ExitCode;

use skillopt_core::{Document, Outcome, Report, Result, Round};

use crate::context::Context;
use crate::{out, view};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt round                          The worst skill that is ready
  skillopt round news --dry-run           What a round on `news` would cost
  skillopt round --finding 3f9c2a71d0     Work on one of `skillopt findings`
  skillopt round news --candidate new.md  Test your own edit")]
pub struct Args {
    /// The skill's folder name [default: the worst one]
    skill: Option<String>,
    /// Work on this finding [default: the most pressing one]
    #[arg(long, value_name = "ID")]
    finding: Option<String>,
    /// Test this text instead of proposing an edit
    #[arg(long, value_name = "FILE")]
    candidate: Option<PathBuf>,
    /// You wrote the candidate yourself: test it past the guards that distrust a model
    #[arg(long, requires = "candidate", conflicts_with = "unattended")]
    vouch: bool,
    /// Print the plan and its cost, and spend nothing
    #[arg(long)]
    dry_run: bool,
    /// Repeat an earlier round's random choices
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Nobody is watching: stage a win on cases that the proposer had read
    #[arg(long)]
    unattended: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let attempt = async {
        let mut round = args.skill.as_ref().map_or_else(Round::worst, Round::on);
        if let Some(id) = &args.finding {
            round = round.finding(id);
        }
        if let Some(path) = &args.candidate {
            round = round.candidate(Document::read(path)?).vouched(args.vouch);
        }
        if let Some(seed) = args.seed {
            round = round.seed(seed);
        }
        context.optimizer()?.round(round.dry_run(args.dry_run).unattended(args.unattended)).await
    };
    let report = attempt.await.unwrap_or_else(|e| Report::from_error(args.skill.as_deref(), &e));
    Ok(show(context, &report))
}

/// Prints a round's result, and gives the exit status that goes with it.
pub fn show(context: &Context, report: &Report) -> ExitCode {
    if context.json {
        out::json(report);
    } else if report.round.is_some() || report.outcome != Outcome::Failed {
        view::report(report);
    }
    if let Some(error) = &report.error {
        out::aside(out::BAD, "error", error);
        report.hint.as_ref().inspect(|hint| out::aside(out::NOTICE, "hint", hint));
    }
    if report.outcome == Outcome::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
