//! `skillopt calibrate`: checks the metrics against the users, or the judge against labels.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use skillopt_core::JudgeAccuracy;
use skillopt_core::{Calibration, Result, Separation};
use skillopt_store::text::one_line;

use crate::context::Context;
use crate::out::{self, BAD, BOLD, DIM, GOOD, NOTICE};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt calibrate news                 Do its metrics agree with its users?
  skillopt calibrate --pairs pairs.jsonl  How often is the judge right?")]
pub struct Args {
    /// The skill's folder name
    #[arg(required_unless_present = "pairs", conflicts_with_all = ["pairs", "limit"])]
    skill: Option<String>,
    /// Test the judge on JSON Lines of `input`, `output_1`, `output_2` and `label` (1 or 2)
    #[arg(long, value_name = "FILE")]
    pairs: Option<PathBuf>,
    /// Take a sample of so many pairs
    #[arg(long, value_name = "N", requires = "pairs")]
    limit: Option<NonZeroUsize>,
    /// Decides the sample [default: random for a skill, 0 for pairs]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let optimizer = context.optimizer()?;
    if let Some(file) = &args.pairs {
        // The same sample by default, so that two judges can be compared.
        let (limit, seed) = (args.limit.map(NonZeroUsize::get), args.seed.unwrap_or(0));
        let accuracy = optimizer.judge_accuracy(file, limit, seed).await?;
        if context.json { out::json(&accuracy) } else { show_accuracy(&accuracy) }
    } else {
        let calibration = optimizer.calibrate(&args.skill.unwrap_or_default(), args.seed).await?;
        if context.json { out::json(&calibration) } else { show(&calibration) }
    }
    Ok(ExitCode::SUCCESS)
}

fn show(calibration: &Calibration) {
    let Calibration { skill, summary, notes, spent, seed, .. } = calibration;
    if calibration.metrics.is_empty() {
        out::styled(NOTICE.bold(), summary);
        return notes.iter().for_each(out::line);
    }
    out::styled(BOLD, format_args!("\n{skill}\n"));
    table(calibration);
    disagreements(calibration);
    if let Some(config) = &calibration.suggested_config {
        out::styled(
            BOLD,
            "\nTo use the suggested weights, make these its metrics in skillopt.toml:",
        );
        out::line(format_args!("\n{}", config.trim_end()));
    }
    let colour = match (calibration.auto_earned, calibration.against_users) {
        (true, _) => GOOD,
        (_, true) => BAD,
        _ => NOTICE,
    };
    out::styled(colour.bold(), format_args!("\n{summary}"));
    notes.iter().for_each(out::line);
    out::styled(DIM, format_args!("{spent}; seed {seed}"));
}

fn table(Calibration { metrics, weighted, independent, .. }: &Calibration) {
    let row = |name: &str, weights: [String; 2], separation: &Separation| {
        let (Separation { auc, interval, agreement, .. }, [now, suggested]) = (separation, weights);
        vec![
            name.into(),
            now,
            suggested,
            format!("{auc:.2}"),
            span(*interval),
            agreement.to_string(),
        ]
    };
    let each = metrics.iter().map(|metric| {
        let weights = [Some(metric.weight), metric.suggested_weight].map(out::score);
        row(&metric.name, weights, &metric.separation)
    });
    let totals = [
        ("Score", *weighted),
        ("Score, not circular", independent.filter(|_| independent != weighted)),
    ];
    let totals =
        totals.iter().filter_map(|(name, s)| Some(row(name, Default::default(), s.as_ref()?)));
    let header = ["Metric", ">Weight", ">Suggested", ">AUC", ">95% interval", "Agreement"];
    out::table(&header, each.chain(totals));
    out::styled(DIM, "AUC: how often a liked answer outscores a disliked one. Chance gives 0.50.");
}

fn disagreements(calibration: &Calibration) {
    if !calibration.disagreements.is_empty() {
        out::styled(BOLD, "\nWorst disagreements");
    }
    for one in &calibration.disagreements {
        let signal = one.user_signal.map(|signal| signal.to_string()).unwrap_or_default();
        out::line(format_args!("\n{} ({signal}) scored {:.2}", one_line(&one.case), one.score));
        out::line(format_args!("  Request: {}\n  Answer:  {}", one.input, one.output));
        one.user_followup.as_ref().inspect(|said| out::line(format_args!("  User:    {said}")));
        for (metric, score) in calibration.metrics.iter().zip(&one.scores) {
            let line = format!("  {} {:.2} {}", metric.name, score.score, score.reason);
            out::styled(DIM, line.trim_end());
        }
    }
}

fn show_accuracy(accuracy: &JudgeAccuracy) {
    let JudgeAccuracy { judge, total, subsets, notes, spent, seed, .. } = accuracy;
    out::styled(BOLD, format_args!("\nJudge {judge}\n"));
    let rows = subsets.iter().map(|(name, tally)| (name.as_str(), tally)).chain([("All", total)]);
    let rows = rows.map(|(name, tally)| {
        let counts = [tally.pairs, tally.right, tally.wrong, tally.tied].map(|n| n.to_string());
        let shares = [format!("{:.2}", tally.accuracy), span(tally.interval)];
        [name.into()].into_iter().chain(counts).chain(shares).collect()
    });
    let header = ["Subset", ">Pairs", ">Right", ">Wrong", ">Tied", ">Accuracy", ">95% interval"];
    out::table(&header, rows);
    out::line("\nEach output was scored alone. A tie counts half, and chance gives 0.50.");
    notes.iter().for_each(out::line);
    out::styled(DIM, format_args!("{spent}; seed {seed}"));
}

fn span([low, high]: [f64; 2]) -> String {
    format!("{low:.2} to {high:.2}")
}
