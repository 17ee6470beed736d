//! Measures how often rounds keep good and useless edits, in simulated worlds. See docs/figures.md.

mod life;
mod plot;
mod rates;
mod rig;
mod rivals;
mod verdicts;
mod watch;
mod world;

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Measures how often rounds keep good and useless edits, in simulated worlds.
///
/// Each round gets a workspace in the temporary folder: point TMPDIR at a RAM disk.
#[derive(Parser)]
struct Args {
    table: Table,
    /// Simulated rounds per cell
    #[arg(long, default_value_t = 2_000, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,
    /// Simulated skills per rule, for `life`
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u64).range(2..))]
    lives: u64,
    /// Where `life` writes its plot, as SVG
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Chooses the random numbers
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// The gate beside other rules, on harmful, useless and good edits
    Rules,
    /// Useless edits under many kinds of scores
    Useless,
    /// A fix of a few complaints among few cases
    FirstWeeks,
    /// How often the interval of a verdict holds the true gain
    Coverage,
    /// How often a win is staged for harm to one answer, and what a plain win costs
    Harm,
    /// How often `check` fails a change
    Check,
    /// Ninety rounds on one skill
    Life,
    /// The alarms that undo a kept edit, and the intervals in reports
    Watch,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let (args, out) = (&Args::parse(), &mut io::stdout());
    let outcome = match args.table {
        Table::Rules => rates::rules(args, out).await,
        Table::Useless => rates::useless(args, out).await,
        Table::FirstWeeks => rates::first_weeks(args, out).await,
        Table::Coverage => verdicts::coverage(args, out).await,
        Table::Harm => verdicts::harm(args, out).await,
        Table::Check => verdicts::check(args, out).await,
        Table::Life => life::report(args, out).await,
        Table::Watch => watch::report(args, out),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::FAILURE
}

/// Starts a Markdown table.
fn header(out: &mut impl Write, first: &str, others: &[&str]) -> io::Result<()> {
    writeln!(out, "\n| {first} | {} |\n|---|{}", others.join(" | "), "--:|".repeat(others.len()))
}

fn row(out: &mut impl Write, name: impl Display, cells: &[String]) -> io::Result<()> {
    writeln!(out, "| {name} | {} |", cells.join(" | "))
}
