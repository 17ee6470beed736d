//! Runs, for the terminal.

use std::path::Path;

use chrono::Local;
use skillopt_spec::{Activity, Brief, Evidence, How, RunStatus, Summary, Undone};
use skillopt_store::text::{count, one_line, shorten};

use crate::out;

const RUNS_LISTED: usize = 20;
const FILES_LISTED: usize = 30;
const TEXT_CHARS: usize = 70;

pub fn list(runs: &[RunStatus]) {
    let rows = runs[runs.len().saturating_sub(RUNS_LISTED)..].iter().map(|run| {
        let started = run.started_at.with_timezone(&Local).format("%F %R").to_string();
        vec![
            run.run.clone(),
            started,
            run.status.to_string(),
            run.repairs.to_string(),
            run.title.clone(),
        ]
    });
    out::table(&["run", "started", "status", ">repairs", "spec"], rows);
}

pub fn trail(run: &RunStatus) {
    out::styled(out::BOLD, format_args!("Run {}: {}", run.run, run.title));
    for entry in &run.trail {
        let time = entry.at.with_timezone(&Local).format("%T");
        out::line(format_args!("  {time}  {:10}  {}", entry.state, entry.note));
    }
    outcome(run);
}

pub fn outcome(run: &RunStatus) {
    match (&run.summary, &run.brief) {
        (Some(done), unchecked) => {
            summary(run, done);
            unchecked.iter().for_each(options);
        }
        (_, Some(paused)) => brief(run, paused),
        _ => out::line(format_args!("It is {}.", run.status)),
    }
    copies(run.kept_in.as_deref());
    run.next.iter().for_each(out::next);
}

pub fn undone(undone: &Undone) {
    let files = count(undone.restored.len(), "file");
    out::line(format_args!("Put back {files} of run {}.", undone.run));
    copies(undone.kept_in.as_deref());
    for file in &undone.left {
        let why = "it has been changed since, or there is no copy";
        out::styled(out::NOTICE, format_args!("{file} stays: {why}."));
    }
    if !undone.cut_off.is_empty() {
        let why = "they changed in or after a call that was cut off, so they may be your work";
        out::styled(out::NOTICE, format_args!("These stay, because {why}:"));
        undone.cut_off.iter().for_each(|file| out::line(format_args!("  {file}")));
        out::line("To take them back too, run this again with --include-cut-off.");
    }
}

fn copies(folder: Option<&Path>) {
    if let Some(folder) = folder {
        out::line(format_args!("Copies of the files that were put back: {}", folder.display()));
    }
}

fn summary(run: &RunStatus, summary: &Summary) {
    let tests = summary.tests_passed.map(|tests| format!("{} passed, ", count(tests, "test")));
    let repairs = match run.repairs {
        0 => "on the first try".into(),
        repairs => format!("after {}", count(repairs, "repair")),
    };
    let (style, end) = match run.status {
        Activity::Unchecked => (out::NOTICE, "Unchecked"),
        _ if summary.is_accepted => (out::GOOD, "Accepted"),
        _ => (out::GOOD, "Done"),
    };
    out::styled(
        style,
        format_args!("{end}: {} ({}{repairs})", run.title, tests.unwrap_or_default()),
    );
    if !summary.evidence.is_empty() {
        let row = |it: &Evidence| {
            vec![one_line(&shorten(&it.text, TEXT_CHARS)), it.proof.to_string(), it.detail.clone()]
        };
        out::table(&["Criterion or constraint", "Evidence", ""], summary.evidence.iter().map(row));
    }
    for change in summary.changes.iter().take(FILES_LISTED) {
        let how = match change.how {
            How::Added => "added",
            How::Modified => "modified",
            How::Deleted => "deleted",
        };
        out::line(format_args!(
            "  {how:8}  {} (+{} -{})",
            change.path, change.added, change.removed
        ));
    }
    if summary.changes.len() > FILES_LISTED {
        out::line(format_args!("  and {} more", summary.changes.len() - FILES_LISTED));
    }
    for (label, lessons) in [("Helped by", &summary.helped), ("Learned", &summary.learned)] {
        if !lessons.is_empty() {
            out::line(format_args!("{label}: {}", lessons.join(", ")));
        }
    }
    let mut unchecked = summary.unchecked.clone();
    unchecked.retain(|note| summary.evidence.iter().all(|row| !note.starts_with(&row.text)));
    for (label, notes) in [
        ("Changed test", &summary.changed_tests),
        ("Not checked", &unchecked),
        ("Warning", &summary.warnings),
    ] {
        notes.iter().for_each(|note| out::styled(out::NOTICE, format_args!("{label}: {note}")));
    }
}

fn brief(run: &RunStatus, brief: &Brief) {
    out::styled(out::NOTICE, format_args!("Paused: {} (run {})", run.title, run.run));
    out::line(format_args!("State: {}; {}", brief.state, brief.progress));
    out::line(format_args!("Cause: {}", brief.cause));
    options(brief);
}

fn options(brief: &Brief) {
    out::line("Options:");
    brief.options.iter().for_each(|option| out::line(format_args!("  - {option}")));
}
