//! The bot's own record of its days: `HISTORY.md`, `history.jsonl` and daily notes.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use chrono::{DateTime, NaiveDate, Utc};
use serde::Deserialize;
use skillopt_store::redact::Redactor;
use skillopt_store::text::digest;
use skillopt_store::{Error, Result, journal};

use super::{Content, Kind, Place, Record, is_history};
use crate::layout::Layout;

/// A longer line becomes several notes, so that each fits any model's context.
const NOTE_CHARS: usize = 800;
const PARAGRAPH_BYTES: usize = 1 << 20;

/// The registered history. Hosts have renamed it, so its successors beside it count too.
pub(super) fn places(layout: &Layout, problems: &mut Vec<Error>) -> Vec<Place> {
    let mut names = BTreeSet::new();
    for name in layout.memory_files.iter().filter(|name| is_history(name)) {
        let parent = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let folder = if layout.root.join(name).is_dir() { name } else { parent };
        let files = std::fs::read_dir(layout.root.join(folder)).into_iter().flatten().flatten();
        let beside = files.filter_map(|file| file.file_name().into_string().ok()).filter(|file| {
            ["history.jsonl", "HISTORY.md"].contains(&file.as_str())
                || (file.ends_with(".md") && date_in(file).is_some())
        });
        names.extend(
            beside.map(|file| format!("{folder}/{file}").trim_start_matches("./").to_owned()),
        );
        names.insert(name.clone());
    }
    let place = |name: String| {
        let path = layout.readable(&name).map_err(|e| problems.push(e)).ok()?;
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        let stamp = skillopt_store::fs::stamp(&file);
        Some(Place { path, stamp, content: Content::Notes(name) })
    };
    names.into_iter().filter_map(place).collect()
}

/// The day that a line or a file name starts with.
fn date_in(text: &str) -> Option<DateTime<Utc>> {
    let day = text.trim_start_matches(['[', '#', '-', ' ']).get(..10)?;
    Some(day.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?.and_utc())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    timestamp: String,
    content: String,
    session_key: Option<String>,
}

/// Gives each line of the file as a note. Summaries of the Supervisor's own `session` are left out.
pub(super) fn read(
    path: &Path,
    name: &str,
    session: &str,
    redactor: &Redactor,
    visit: &mut dyn FnMut(Record),
) -> Result<()> {
    let day = date_in(name.rsplit('/').next().unwrap_or(name));
    let mut notes = Notes { name, redactor, visit, day, repeats: HashMap::new() };
    let (mut paragraph, mut last) = (String::new(), 0);
    journal::scan(path, |line| {
        if name.ends_with(".jsonl") {
            match line.parse::<Summary>() {
                Ok(summary) if summary.session_key.as_deref() == Some(session) => {}
                Ok(Summary { timestamp, content, .. }) => {
                    notes.day = date_in(&timestamp);
                    notes.paragraph(&content, true);
                }
                Err(error) => tracing::warn!("skipped {}", error.in_file(path)),
            }
            return Ok(());
        }
        if line.number > last + 1 || paragraph.len() > PARAGRAPH_BYTES {
            notes.paragraph(&std::mem::take(&mut paragraph), false);
        }
        last = line.number;
        paragraph.extend([&*String::from_utf8_lossy(line.bytes.unwrap_or_default()), "\n"]);
        Ok(())
    })?;
    notes.paragraph(&paragraph, false);
    Ok(())
}

struct Notes<'a> {
    name: &'a str,
    redactor: &'a Redactor,
    visit: &'a mut dyn FnMut(Record),
    day: Option<DateTime<Utc>>,
    /// The same words on another day are another note.
    repeats: HashMap<String, usize>,
}

impl Notes<'_> {
    /// A note is a line, so that adding to a paragraph leaves its earlier notes as they were. Secrets
    /// go first, since a private key has many lines.
    fn paragraph(&mut self, text: &str, is_one_task: bool) {
        let mut task = None;
        for line in self.redactor.text(text).lines() {
            self.day = date_in(line).or(self.day);
            if !is_one_task && (date_in(line).is_some() || line.starts_with(['-', '*', '#'])) {
                task = None;
            }
            if line.starts_with('#') || !line.contains(char::is_alphabetic) {
                continue;
            }
            for piece in line.chars().collect::<Vec<_>>().chunks(NOTE_CHARS) {
                let piece: String = piece.iter().collect();
                let words = digest([self.name, &piece]);
                let nth = self.repeats.entry(words.clone()).and_modify(|n| *n += 1).or_insert(0);
                let id = digest([words, nth.to_string()]);
                let mut note = Record::of_text(Kind::Note, self.name, id.clone(), &piece);
                note.case.timestamp = self.day;
                note.case.task_id = Some(task.get_or_insert(id).clone());
                (self.visit)(note);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notes(name: &str, text: &str) -> Vec<Record> {
        let dir = tempfile::tempdir().unwrap();
        let (path, mut found) = (dir.path().join(name), Vec::new());
        std::fs::write(&path, text).unwrap();
        read(&path, name, "system:coach", &Redactor::default(), &mut |note| found.push(note))
            .unwrap();
        found
    }

    #[test]
    fn an_entry_is_one_task_and_growing_the_file_keeps_its_ids() {
        let text = "# History\n[2026-03-01 10:00] Fixed a port.\nIt took long.\n[2026-03-02 09:00] Again.\n";
        let (before, after) =
            (notes("HISTORY.md", text), notes("HISTORY.md", &format!("{text}It took long.")));
        assert!(before[0].task() == before[1].task() && before[1].task() != before[2].task());
        assert_eq!(before[2].case.timestamp, date_in("2026-03-02"));
        assert!(before.iter().zip(&after).all(|(a, b)| a.case.id == b.case.id));
        assert_ne!(after[1].case.id, after[3].case.id);
    }

    #[test]
    fn a_key_of_many_lines_and_the_supervisors_session_stay_out() {
        let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n".repeat(3);
        let text = format!("-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\n");
        assert!(notes("HISTORY.md", &text).iter().all(|note| !note.case.input.contains("MIIE")));
        let lines = "{\"content\":\"Plan\",\"session_key\":\"system:coach\"}\n{torn\n{\"content\":\"Work\"}";
        let found = notes("history.jsonl", lines);
        assert_eq!(found.iter().map(|note| &*note.case.input).collect::<Vec<_>>(), ["Work"]);
    }
}
