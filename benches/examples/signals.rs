//! Scores the model-free signals against labelled chats. See docs/figures.md.
//!
//! Each line has `source`, `conversation`, `lang`, `request`, `answer`, `next_message` and `label`,
//! which is a signal or `not_negative`. A hash of `conversation` splits the rows into a studied and
//! a held-out half. While you change rules, use `--studied-only --misses`.

use std::collections::BTreeSet;
use std::error::Error;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use serde::Deserialize;
use skillopt_core::Signal;
use skillopt_core::signal::{Exchange, Reading, classify};
use skillopt_store::{journal, text};

const SIGNALS: [Signal; 4] =
    [Signal::Negative, Signal::FollowUpQuestion, Signal::Satisfied, Signal::Praise];

/// Scores the model-free signals against labelled chats.
#[derive(Parser)]
struct Args {
    /// JSON Lines with source, conversation, lang, request, answer, next_message and label
    file: PathBuf,
    /// Leave the held-out half unscored, as one should while changing the rules
    #[arg(long)]
    studied_only: bool,
    /// List the rows of the studied half that got another label than their own
    #[arg(long)]
    misses: bool,
}

#[derive(Deserialize)]
struct Row {
    source: String,
    conversation: String,
    lang: String,
    request: String,
    answer: String,
    next_message: String,
    /// A signal's name, or `not_negative` where the source says no more than that.
    label: String,
}

impl Row {
    fn read(&self) -> Reading {
        classify(&Exchange::new(&self.request, &self.answer, &self.next_message))
    }

    /// Rows are split by conversation, since the turns of one chat resemble each other.
    fn is_studied(&self) -> bool {
        text::digest([&self.conversation]).as_str() < "8"
    }

    fn is_negative(&self) -> bool {
        self.label == Signal::Negative.as_str()
    }

    fn is_flagged(&self) -> bool {
        self.read().signal == Some(Signal::Negative)
    }

    fn agrees(&self) -> bool {
        match self.label.as_str() {
            "not_negative" => !self.is_flagged(),
            label => self.read().signal.is_some_and(|signal| signal.as_str() == label),
        }
    }
}

fn main() -> ExitCode {
    match run(&Args::parse(), &mut io::stdout().lock()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let mut rows = load(&args.file)?;
    rows.retain(|row| row.is_studied() || !args.studied_only);
    // First, so that the rules are not compiled yet.
    speed(&rows, out)?;
    negatives(&rows, out)?;
    labels(&rows, out)?;
    if args.misses {
        misses(&rows, out)?;
    }
    Ok(())
}

fn load(path: &Path) -> skillopt_store::Result<Vec<Row>> {
    let mut rows = Vec::new();
    journal::scan(path, |line| line.parse().map(|row| rows.push(row)))?;
    if rows.is_empty() {
        let error = skillopt_store::Error::invalid("the file is missing or has no rows");
        return Err(error.in_file(path).with_hint("see docs/figures.md for its format"));
    }
    Ok(rows)
}

fn speed(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    const PASSES: u32 = 21;
    let time = |work: &dyn Fn()| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let pass = || rows.iter().for_each(|row| _ = black_box(row.read()));
    let median = |work: &dyn Fn()| {
        let mut times: Vec<_> = (0..PASSES).map(|_| time(work)).collect();
        times.sort();
        times[times.len() / 2]
    };
    let first = time(&pass);
    let warm = median(&pass);
    let huge = "Here is one more line of the log, 还有一行日志。\n".repeat(200_000);
    let large = median(&|| _ = black_box(classify(&Exchange::new(&huge, &huge, &huge[5..]))));
    writeln!(
        out,
        "Start-up {:.1?}; then {:.1?} a row, and {large:.1?} for three texts of {} MB \
         (medians of {PASSES} passes).",
        first.saturating_sub(warm),
        warm.div_f64(rows.len().max(1) as f64),
        huge.len() / 1_000_000,
    )
}

fn negatives(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n| Language | Rows | Negatives found | False alarms |\n|---|---|---|---|")?;
    // Chats with coding agents are reported as one set, whatever their language.
    for lang in distinct(rows, |row| &row.lang).into_iter().chain(["any"]) {
        for (name, half) in [("studied", Some(true)), ("held out", Some(false)), ("all", None)] {
            let (negative, other): (Vec<_>, Vec<_>) = rows
                .iter()
                .filter(|row| lang == "any" || row.lang == lang)
                .filter(|row| half.is_none_or(|half| half == row.is_studied()))
                .partition(|row| row.is_negative());
            let [found, false_alarms] = [negative, other].map(|rows| share(&rows, Row::is_flagged));
            writeln!(out, "| {lang} | {name} | {found} | {false_alarms} |")?;
        }
    }
    let (sure, unsure): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.read().sure);
    let [sure, unsure] = [sure, unsure].map(|rows| share(&rows, Row::agrees));
    writeln!(out, "\nAgreement with the label: {sure} when sure, {unsure} when not.")?;
    let flagged = rows.iter().filter(|row| row.is_flagged());
    let (sure, unsure): (Vec<_>, Vec<_>) = flagged.partition(|row| row.read().sure);
    let [sure, unsure] = [sure, unsure].map(|rows| share(&rows, Row::is_negative));
    writeln!(out, "Of the negatives given, right: {sure} when sure, {unsure} when not.")
}

fn labels(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    let names = SIGNALS.map(Signal::as_str).join(" | ");
    writeln!(out, "\n| Source | Its label | {names} | null |\n{}|", "|---".repeat(7))?;
    for source in distinct(rows, |row| &row.source) {
        for label in SIGNALS.map(Signal::as_str).into_iter().chain(["not_negative"]) {
            let group = rows.iter().filter(|row| row.source == source && row.label == label);
            let read: Vec<_> = group.map(|row| row.read().signal).collect();
            if !read.is_empty() {
                let count = |signal| read.iter().filter(|&&s| s == signal).count().to_string();
                let counts = SIGNALS.map(Some).map(count).join(" | ");
                writeln!(out, "| {source} | {label} | {counts} | {} |", count(None))?;
            }
        }
    }
    Ok(())
}

fn misses(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    writeln!(out)?;
    for row in rows.iter().filter(|row| row.is_studied() && !row.agrees()) {
        let read = row.read().signal.map_or("null", Signal::as_str);
        let message = text::one_line(&text::shorten(&row.next_message, 300));
        writeln!(out, "{}: {} read as {read}: {message}", row.source, row.label)?;
    }
    Ok(())
}

fn distinct(rows: &[Row], field: impl Fn(&Row) -> &String) -> BTreeSet<&str> {
    rows.iter().map(|row| field(row).as_str()).collect()
}

fn share(rows: &[&Row], test: impl Fn(&Row) -> bool) -> String {
    let hits = rows.iter().filter(|row| test(row)).count();
    match rows.len() {
        0 => "-".to_owned(),
        all => format!("{hits}/{all} ({:.1}%)", 100.0 * hits as f64 / all as f64),
    }
}
