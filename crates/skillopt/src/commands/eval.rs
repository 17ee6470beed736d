//! `skillopt eval`: measures a skill, and changes nothing.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use skillopt_core::{Document, Eval, Evaluation, Measure, Result};
use skillopt_store::text::count;

use crate::context::Context;
use crate::out::{self, BOLD, DIM};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt eval news                   The live version's score
  skillopt eval news --against new.md  Is this text better?
  skillopt eval news --without-skill   Does the skill help at all?")]
pub struct Args {
    /// The skill's folder name
    skill: String,
    /// Compare with this text
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Compare with no skill at all (also `--against none`)
    #[arg(long, conflicts_with = "against")]
    without_skill: bool,
    /// Take so many cases at most [default: 50]
    #[arg(long, value_name = "N")]
    cases: Option<NonZeroUsize>,
    /// Repeat an earlier run's random choices
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let means_none = |path: &PathBuf| path == Path::new("none") && !path.is_file();
    let without_skill = args.without_skill || args.against.as_ref().is_some_and(means_none);
    let mut eval = Eval::of(args.skill);
    if without_skill {
        eval = eval.without_skill();
    } else if let Some(path) = &args.against {
        eval = eval.against(Document::read(path)?);
    }
    if let Some(most) = args.cases {
        eval = eval.cases(most.get());
    }
    if let Some(seed) = args.seed {
        eval = eval.seed(seed);
    }
    let evaluation = context.optimizer()?.eval(eval).await?;
    if context.json {
        out::json(&evaluation);
    } else {
        show(&evaluation, without_skill);
    }
    Ok(ExitCode::SUCCESS)
}

fn show(evaluation: &Evaluation, without_skill: bool) {
    let Evaluation { skill, total, metrics, summary, notes, replays, spent, seed, .. } = evaluation;
    out::styled(BOLD, format_args!("\n{skill}\n"));
    let columns: &[&str] = match total.candidate_score {
        None => &[">Score"],
        Some(_) if without_skill => &[">Without", ">With", ">Change"],
        Some(_) => &[">Live", ">Other", ">Change"],
    };
    let rows = metrics.iter().map(|m| (m.name.as_str(), format!("{:.2}", m.weight), &m.measure));
    let rows = rows.chain([("Score", String::new(), total)]).map(|(name, weight, measure)| {
        [vec![name.into(), weight], cells(measure, without_skill)].concat()
    });
    out::table(&[&["Metric", ">Weight"], columns, &[">95% interval"]].concat(), rows);
    out::styled(BOLD, format_args!("\n{summary}"));
    notes.iter().for_each(out::line);
    out::styled(DIM, format_args!("{}; {spent}; seed {seed}", count(*replays, "replay")));
}

/// Against no skill, the change shown is what the skill adds.
fn cells(measure: &Measure, without_skill: bool) -> Vec<String> {
    let (live, [low, high]) = (measure.score, measure.interval);
    let (before, after, low, high) = match measure.candidate_score {
        None => return vec![format!("{live:.2}"), format!("{low:.2} to {high:.2}")],
        Some(other) if without_skill => (other, live, 0.0 - high, 0.0 - low),
        Some(other) => (live, other, low, high),
    };
    let change = out::signed(after - before);
    vec![format!("{before:.2}"), format!("{after:.2}"), change, format!("{low:+.2} to {high:+.2}")]
}
