//! `skillopt lessons`: shows and tends what spec runs have learned.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use chrono::Utc;
use serde_json::json;
use skillopt_core::{Error, ErrorKind, Result};
use skillopt_spec::{Fault, GENERAL, Lesson, Lessons, Project, Rates};
use skillopt_store::text::{count, one_line, shorten};
use skillopt_store::{fs, journal, lenient};

use super::spec::redactor;
use crate::context::Context;
use crate::out;

const STDIN: &str = "stdin";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the lessons, newest first (with --json, as JSON Lines)
    List {
        /// Only those of this category
        #[arg(long, value_name = "NAME")]
        category: Option<String>,
        /// At most so many [default: 50, and with --json all]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show one lesson in full
    Show {
        /// Its id or number
        lesson: String,
    },
    /// Show the hit rate, and the first-try pass rate week by week
    Report,
    /// Delete the lessons that have gone unused or misled, or the ones named
    Prune {
        /// Ids or numbers
        lessons: Vec<String>,
        /// Only list them
        #[arg(long)]
        dry_run: bool,
    },
    /// Find the lessons that are like the failures in a test tool's output
    Match {
        /// The output [default: stdin]
        file: Option<PathBuf>,
        /// Search as a spec of this category would
        #[arg(long, value_name = "NAME", default_value = GENERAL)]
        category: String,
        /// At most so many
        #[arg(long, value_name = "N", default_value_t = 5)]
        limit: usize,
    },
    /// Add the lessons on stdin (JSON Lines, as `list --json` prints them)
    Import,
}

pub fn run(context: &Context, command: Command) -> Result<ExitCode> {
    let project = super::spec::project(context)?;
    match command {
        Command::List { category, limit } => list(context, &project, category.as_deref(), limit),
        Command::Show { lesson } => show(context, &named(&project.lessons_if_any()?, &lesson)?),
        Command::Report => report(context, &project),
        Command::Prune { lessons, dry_run } => prune(context, &project, &lessons, dry_run),
        Command::Match { file, category, limit } => {
            find(context, &project, &read(file.as_deref())?, &category, limit)
        }
        Command::Import => import(context, &project),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn list(
    context: &Context,
    project: &Project,
    category: Option<&str>,
    limit: Option<usize>,
) -> Result<()> {
    let most = limit.unwrap_or(if context.json { usize::MAX } else { 50 });
    let lessons = project.lessons_if_any()?.list(category, most)?;
    if context.json {
        lessons.iter().for_each(out::json);
    } else if lessons.is_empty() {
        out::line("There are no lessons yet. Spec runs learn them from their repairs.");
    } else {
        table(&lessons);
        if lessons.len() == most {
            out::styled(out::DIM, format_args!("These are the newest {most}; --limit shows more."));
        }
    }
    Ok(())
}

fn table(lessons: &[Lesson]) {
    let rows = lessons.iter().map(|lesson| {
        let Lesson { id, status, hit_count, category, error_signature: signature, .. } = lesson;
        let failure = cell(&format!("{}: {}", signature.error_type, signature.keyword));
        vec![
            id.clone(),
            status.to_string(),
            hit_count.to_string(),
            category.clone(),
            failure,
            cell(&lesson.solution),
        ]
    });
    out::table(&["lesson", "status", ">hits", "category", "failure", "solution"], rows);
}

fn cell(text: &str) -> String {
    shorten(&one_line(text), 48).into()
}

fn named(store: &Lessons, id: &str) -> Result<Lesson> {
    store.get(id)?.ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("there is no lesson `{id}`"))
            .with_hint("`skillopt lessons list` lists them")
    })
}

fn show(context: &Context, lesson: &Lesson) -> Result<()> {
    if context.json {
        out::json(lesson);
        return Ok(());
    }
    let Lesson { id, status, category, hit_count, miss_count, error_signature: signature, .. } =
        lesson;
    out::styled(out::BOLD, format_args!("{id} ({status}, {category})"));
    out::line(format_args!("From: {}, {}", lesson.source_spec, lesson.created_at.date_naive()));
    let weight = lesson.weight(Utc::now());
    out::line(format_args!("Hits: {hit_count}, misses: {miss_count}, weight: {weight:.2}"));
    out::line(format_args!("Signature: {}: {}", signature.error_type, signature.keyword));
    out::line(format_args!("Seen as: {}", one_line(&lesson.trigger_context)));
    out::line(format_args!("Solution: {}", lesson.solution));
    crate::view::diff(&lesson.patch);
    Ok(())
}

fn report(context: &Context, project: &Project) -> Result<()> {
    let report = project.report()?;
    out::problems(&report.problems);
    if context.json {
        out::json(&report);
        return Ok(());
    }
    let (lessons, percent) = (report.lessons, |rate: Option<f64>| {
        rate.map_or("-".into(), |r| format!("{:.0}%", r * 100.0))
    });
    out::line(format_args!(
        "Lessons: {} active, {} on probation, {} retired.",
        lessons.active, lessons.probation, lessons.retired
    ));
    let row = |label: String, rates: &Rates| {
        let Rates { runs, repairs, lookups, matches, offers, hits, .. } = rates;
        let counts = [repairs, lookups, matches, offers, hits].map(usize::to_string);
        [
            &[label, runs.to_string(), percent(rates.first_try_pass_rate)][..],
            &counts,
            &[percent(rates.hit_rate)],
        ]
        .concat()
    };
    let weeks = report.weeks.iter().map(|period| row(period.week.to_string(), &period.rates));
    let header = [
        "week of",
        ">runs",
        ">first-try pass",
        ">repairs",
        ">lookups",
        ">matched",
        ">offered",
        ">hits",
        ">hit rate",
    ];
    out::table(&header, weeks.chain([row("all".into(), &report.rates)]));
    Ok(())
}

fn prune(context: &Context, project: &Project, ids: &[String], dry_run: bool) -> Result<()> {
    let store = project.lessons_if_any()?;
    let doomed = match ids {
        [] => store.stale(Utc::now())?,
        ids => ids.iter().map(|id| named(&store, id)).collect::<Result<_>>()?,
    };
    if !dry_run {
        store.remove(&doomed)?;
    }
    if context.json {
        let ids: Vec<_> = doomed.iter().map(|lesson| &lesson.id).collect();
        out::json(&json!({"pruned": doomed.len(), "ids": ids, "dry_run": dry_run}));
    } else {
        if !doomed.is_empty() {
            table(&doomed);
        }
        let verb = if dry_run { "Would prune" } else { "Pruned" };
        out::line(format_args!("{verb} {}.", count(doomed.len(), "lesson")));
    }
    Ok(())
}

fn read(file: Option<&Path>) -> Result<String> {
    let mut bytes = file.map(fs::read_small).transpose()?.unwrap_or_default();
    if file.is_none() {
        let mut stdin = std::io::stdin().take(fs::MAX_TEXT_BYTES + 1);
        stdin.read_to_end(&mut bytes).map_err(|e| Error::io("read", STDIN.as_ref(), &e))?;
    }
    if bytes.len() as u64 > fs::MAX_TEXT_BYTES {
        let cause = format!("it is larger than the limit of {} MB", fs::MAX_TEXT_BYTES >> 20);
        return Err(Error::invalid(cause)
            .in_file(STDIN)
            .with_hint("give only its end, with `tail`"));
    }
    // A tool may print any bytes.
    Ok(fs::decode(&bytes).map_or_else(|_| String::from_utf8_lossy(&bytes).into(), |(text, _)| text))
}

fn find(
    context: &Context,
    project: &Project,
    output: &str,
    category: &str,
    limit: usize,
) -> Result<()> {
    let faults = Fault::all_in(&redactor().text(output));
    let signatures: Vec<_> = faults.into_iter().map(|fault| fault.signature).collect();
    let (start, store, mut matches) = (Instant::now(), project.lessons_if_any()?, Vec::new());
    for signature in &signatures {
        matches.extend(store.similar(signature, category)?.into_iter().take(limit));
    }
    if context.json {
        let lookup_ms = start.elapsed().as_secs_f64() * 1e3;
        out::json(&json!({"signatures": signatures, "matches": matches, "lookup_ms": lookup_ms}));
        return Ok(());
    }
    signatures
        .iter()
        .for_each(|s| out::line(format_args!("Signature: {}: {}", s.error_type, s.keyword)));
    if matches.is_empty() {
        out::line("No lesson is like it.");
    }
    for found in &matches {
        let style =
            if found.similarity >= project.similarity_threshold() { out::GOOD } else { out::DIM };
        let Lesson { id, status, solution, .. } = &found.lesson;
        out::styled(
            style,
            format_args!("{:.2}  {id} ({status}): {}", found.similarity, one_line(solution)),
        );
    }
    Ok(())
}

fn import(context: &Context, project: &Project) -> Result<()> {
    let mut lessons: Vec<Lesson> = Vec::new();
    let read = journal::for_each_line(std::io::stdin().lock(), |line| {
        let lesson = lenient::object(&line)
            .and_then(Lesson::checked)
            .map_err(|e| e.at_line(line.number).with_hint("fix that line; nothing was imported"));
        lesson.map(|lesson| lessons.push(lesson)).map_err(std::io::Error::other)
    });
    read.map_err(|e| Error::io("read", STDIN.as_ref(), &e))?;
    let (store, given) = (project.lessons()?, lessons.len());
    // What a lesson says, without what has become of it.
    let gist = |it: &Lesson| json!([it.category, it.error_signature, it.solution]).to_string();
    let known: HashSet<_> = store.list(None, usize::MAX)?.iter().map(gist).collect();
    lessons.retain(|lesson| !known.contains(&gist(lesson)));
    let (imported, skipped) = (store.add(&lessons, &redactor())?.len(), given - lessons.len());
    if context.json {
        out::json(&json!({"imported": imported, "skipped": skipped}));
    } else {
        let rest =
            if skipped > 0 { format!("; the store had {skipped} already") } else { "".into() };
        out::line(format_args!("Imported {}{rest}.", count(imported, "lesson")));
    }
    Ok(())
}
