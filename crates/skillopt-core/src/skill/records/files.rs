//! Tells our files in a folder from those of a skill's author.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use skillopt_store::fs;
use skillopt_store::journal::Line;
use skillopt_store::text::digest;

use super::folder::HEADING;
use super::note;

pub(super) const CASES: &str = "eval/cases.jsonl";
pub(super) const LOCK: &str = "eval/.lock";
pub(super) const IGNORE: &str = "eval/.gitignore";
pub(super) const JOURNAL: &str = "experiments/journal.jsonl";
pub(super) const LOG: &str = "experiments/log.md";
pub const LOG_TITLE: &str = "# Experiments on ";
/// Starts each entry of the log, followed by its place in the journal.
pub const LOG_MARK: &str = "<!-- skillopt entry ";
pub(super) const METRICS: &str = "eval/metrics.json";

/// Our folders, the inner ones first.
pub(super) const FOLDERS: [&str; 6] = [
    "eval/answers",
    "eval/findings",
    "eval/running",
    "eval",
    "experiments/versions",
    "experiments",
];

/// Whether we made `folder`, as far as its `.gitignore` tells.
pub(super) fn is_ignored_whole(folder: &Path) -> bool {
    std::fs::read(folder.join(".gitignore")).is_ok_and(|text| text == b"*\n")
}

/// An author may have git ignore a whole folder too, but does not close it to others.
fn is_made_by_us(folder: &Path) -> bool {
    #[cfg(unix)]
    if folder.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0) {
        return false;
    }
    is_ignored_whole(folder)
}

fn has_history(data: &Path) -> bool {
    let is_ours = |file| {
        let mut lines = BufReader::new(file).split(b'\n').take(2).flatten();
        lines.any(|line| line.trim_ascii_start().starts_with(b"{\"v\":"))
    };
    is_made_by_us(&data.join("experiments"))
        || std::fs::File::open(data.join(JOURNAL)).is_ok_and(is_ours)
}

/// Whether we have stored cases in `data`.
pub(super) fn has_cases(data: &Path) -> bool {
    data.join(LOCK).exists() || is_made_by_us(&data.join("eval"))
}

/// Whether we have stored anything in `data`.
pub(super) fn has_records(data: &Path) -> bool {
    let is_marked = |text: String| text.contains(HEADING);
    has_cases(data)
        || has_history(data)
        || std::fs::read_to_string(data.join(IGNORE)).is_ok_and(is_marked)
        || (data.join(note::FILE).exists() && !super::is_a_skill(data))
}

/// Changes if we store more in `data`.
pub(super) fn stamp(data: &Path) -> String {
    let stamp = |name| data.join(name).metadata().map(|it| fs::stamp(&it)).unwrap_or_default();
    digest([LOCK, JOURNAL, if has_cases(data) { CASES } else { IGNORE }].map(stamp))
}

/// Our files in `data`, relative to it. One that shows another to be ours comes after that one.
pub(super) fn ours(data: &Path) -> Vec<PathBuf> {
    let (has_history, has_cases) = (has_history(data), has_cases(data));
    let is_named = |name: &str, ending, is_part: fn(char) -> bool| {
        name.strip_suffix(ending).is_some_and(|stem| stem.chars().all(is_part))
    };
    let is_ours = |folder: &str, name: &str| match (folder, name) {
        (_, name) if name.starts_with(fs::TEMP_PREFIX) => true,
        ("eval", ".gitignore") => true,
        (_, ".gitignore") => is_ignored_whole(&data.join(folder)),
        ("eval", "cases.jsonl" | "archive.jsonl" | "retired.jsonl" | ".lock") => has_cases,
        ("eval", "metrics.json") => metrics(data).contains_key("v"),
        ("eval", name) => ["criteria.jsonl", "advice.jsonl", "index-cache.json"].contains(&name),
        ("eval/answers", name) => is_named(name, ".jsonl", |c| c.is_ascii_digit()),
        ("eval/findings", name) => {
            ["readings.jsonl", "checks.jsonl", "decisions.jsonl"].contains(&name)
        }
        ("eval/running", _) => is_ignored_whole(&data.join(folder)),
        ("experiments/versions", name) => {
            has_history && is_named(name, ".txt", |c| c.is_ascii_hexdigit())
        }
        (_, name) => {
            let name = name.strip_prefix("earlier-").and_then(|it| it.get(17..)).unwrap_or(name);
            has_history && ["journal.jsonl", "log.md", "recap-cache.json", "lock"].contains(&name)
        }
    };
    let parts = walkdir::WalkDir::new(data.join(crate::skill::parts::FOLDER)).into_iter().flatten();
    let parts = parts.filter(|it| has_cases && it.file_type().is_file());
    let mut found: Vec<PathBuf> =
        parts.filter_map(|it| Some(it.path().strip_prefix(data).ok()?.into())).collect();
    for folder in FOLDERS {
        let entries = std::fs::read_dir(data.join(folder)).into_iter().flatten().flatten();
        let files = entries.filter(|entry| entry.path().is_file());
        let mut names: Vec<_> = files.filter_map(|it| it.file_name().into_string().ok()).collect();
        names.retain(|name| is_ours(folder, name));
        let last = ["journal.jsonl", ".gitignore", ".lock"];
        names.sort_by_key(|name| (last.iter().position(|it| it == name), name.clone()));
        found.extend(names.iter().map(|name| Path::new(folder).join(name)));
    }
    let has_note = data.join(note::FILE).exists() && !super::is_a_skill(data);
    found.extend(has_note.then(|| note::FILE.into()));
    found
}

fn metrics(data: &Path) -> Map<String, Value> {
    let bytes = std::fs::read(data.join(METRICS)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Whether `metrics.json` has keys of the author's beside ours.
pub(super) fn has_authors_metrics(data: &Path) -> bool {
    let ours = ["v", "version", "baseline_score", "metrics", "cases"];
    metrics(data).keys().any(|key| !ours.contains(&key.as_str()))
}

/// Whether we appended this line of an author's case file, to judge by the form that we write.
pub(super) fn is_our_case(line: &Line<'_>) -> bool {
    const START: &[u8] = b"{\"id\":\"";
    let bytes = line.bytes.unwrap_or(START);
    match line.parse::<Map<String, Value>>() {
        Ok(case) => {
            bytes.starts_with(START)
                && case.keys().nth(1).is_some_and(|key| key == "skill")
                && ["output", "user_signal"].iter().all(|key| case.contains_key(*key))
        }
        // A crash tore it.
        Err(_) => bytes.starts_with(START) || (bytes.len() > 1 && START.starts_with(bytes)),
    }
}

/// What an author had written in a `log.md` before we added to it.
pub(super) fn authors_part(log: &[u8]) -> &[u8] {
    let mark = format!("\n{LOG_MARK}");
    let end = log.windows(mark.len()).position(|bytes| bytes == mark.as_bytes());
    let before = &log[..end.unwrap_or(log.len())];
    if before.starts_with(LOG_TITLE.as_bytes()) { &[] } else { before }
}
