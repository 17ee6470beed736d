//! `experiments/log.md`: the journal for people. Their own notes in it stay.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use skillopt_store::fs;
use skillopt_store::text::{one_line, printable};

use super::recap::Cut;
use super::{Entry, Event, History, Rewrite};
use crate::skill::records::{LOG_MARK, LOG_TITLE};
use crate::{Report, Result};

/// The last entry is looked for in so much of the log's end first.
const TAIL_BYTES: u64 = 32 << 10;

impl History {
    /// Appends the entries that the log lacks.
    pub(super) fn write_log(&self) -> Result<()> {
        let path = self.skill.experiments_dir().join("log.md");
        let written = last_mark(&path, TAIL_BYTES).or_else(|| last_mark(&path, u64::MAX));
        let Cut { carried, covers } = self.cut.unwrap_or_default();
        // The last entry that a recap covers is a round, which a log that is up to date has.
        let Some(skipped) = written.unwrap_or(0).checked_sub(covers) else {
            return self.skill.history()?.write_log();
        };
        let mut text = match path.metadata().is_ok_and(|file| file.len() > 0) {
            true => String::new(),
            false => format!("{LOG_TITLE}{}\n", escaped(self.skill.name())),
        };
        for (place, entry) in (covers + 1..).zip(&self.entries[carried..]).skip(skipped) {
            text.extend(
                section(entry).map(|section| format!("\n{LOG_MARK}{place} -->\n{section}")),
            );
        }
        fs::append(&path, text.as_bytes())
    }
}

/// What rounds lose with a deleted case.
#[derive(Default)]
pub(super) struct Lost {
    pub texts: Vec<String>,
    pub diffs: Vec<String>,
}

/// Takes out of the log at `path` what it has of these, and leaves `rest` for each text.
pub(super) fn remove(path: &Path, Lost { texts, diffs }: &Lost, rest: &str) -> Result<()> {
    let bytes = std::fs::read(path).map_err(|e| crate::Error::io("read", path, &e))?;
    let old = fs::decode(&bytes).map_or_else(|_| String::from_utf8_lossy(&bytes).into(), |it| it.0);
    let mut log = old.replace("\r\n", "\n");
    for diff in diffs {
        log = log.replace(&format!("diff\n{}\n", printable(diff.trim_end())), "diff\n");
    }
    let lost: HashSet<_> = texts.iter().map(|text| escaped(text)).collect();
    let cleared = |line: &str| match line.split_once(": ") {
        Some((label, text)) if label.starts_with("- ") && lost.contains(text) => {
            format!("{label}: {rest}")
        }
        _ => if !line.is_empty() && lost.contains(line) { rest } else { line }.to_owned(),
    };
    let new = log.split('\n').map(cleared).collect::<Vec<_>>().join("\n");
    if new == old { Ok(()) } else { fs::write_atomic(path, new.as_bytes()) }
}

/// The place in the journal of the last entry within so many bytes of the log's end.
fn last_mark(path: &Path, within: u64) -> Option<usize> {
    let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(within))).ok()?;
    file.read_to_end(&mut tail).ok()?;
    // The first line may have been cut.
    let place = |line: &str| line.strip_prefix(LOG_MARK)?.split(' ').next()?.parse().ok();
    String::from_utf8_lossy(&tail).split_once('\n')?.1.lines().rev().find_map(place)
}

fn section(Entry { at, event }: &Entry) -> Option<String> {
    let at = at.format("%Y-%m-%d %H:%M UTC");
    let (round, what, body) = match event {
        Event::Finished(finished) => {
            // Programs read these headings, which have the words of the JSON.
            let outcome = match finished.report.outcome {
                crate::Outcome::RolledBack => "rolled back".into(),
                other => other.to_string(),
            };
            (finished.round(), outcome, round(&finished.report))
        }
        Event::Accepted { round, .. } => {
            (*round, "accepted".into(), "The edit is now live.\n".into())
        }
        Event::Rejected { round, why } => (*round, "rejected".into(), escaped(why) + "\n"),
        Event::Undone { round, why, .. } => (*round, "undone".into(), escaped(why) + "\n"),
        Event::Rewritten(rewrite) => {
            let Rewrite { from, to, .. } = rewrite;
            return Some(format!(
                "## Rewritten outside skillopt ({at})\n\n{}The text went from \
                 `versions/{from}.txt` to `versions/{to}.txt`.\n",
                rewrite.losses()
            ));
        }
        Event::Restored { swap } => {
            return Some(format!(
                "## The rewrite: undone ({at})\n\nThe text is `versions/{}.txt` again.\n",
                swap.to.version
            ));
        }
        Event::Remeasured(found) => {
            return Some(format!("## The rewrite: {} ({at})\n\n{}\n", found.effect, found.summary));
        }
        _ => return None,
    };
    Some(format!("## Round {round}: {what} ({at})\n\n{body}"))
}

fn round(report: &Report) -> String {
    let mut out = format!("{}\n\n", escaped(&report.summary));
    let texts = [
        ("Need", &report.need),
        ("Check", &report.check),
        ("Diagnosis", &report.diagnosis),
        ("Hypothesis", &report.hypothesis),
    ];
    let texts = texts.into_iter().filter_map(|(label, text)| Some((label, text.as_ref()?)));
    for (label, text) in texts.chain(report.notes.iter().map(|note| ("Note", note))) {
        let _ = writeln!(out, "- {label}: {}", escaped(text));
    }
    let _ = writeln!(out, "- Spent: {}. Seed: {}.", report.spent, report.seed.unwrap_or_default());
    if let Some(diff) = &report.diff {
        // Longer than any run of backticks within, so the diff cannot close it.
        let longest = diff.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        let _ = write!(out, "\n{fence}diff\n{}\n{fence}\n", printable(diff.trim_end()));
    }
    if let (Some(before), Some(after)) = (report.baseline_score, report.candidate_score) {
        out.push_str("\n| Metric | Weight | Before | After |\n|---|---|---|---|\n");
        for row in &report.metrics {
            let (name, weight) = (escaped(&row.name), row.weight);
            let _ = writeln!(
                out,
                "| {name} | {weight:.2} | {:.2} | {:.2} |",
                row.baseline_score, row.candidate_score
            );
        }
        let _ = writeln!(out, "| **Score** | | {before:.2} | {after:.2} |");
    }
    out
}

/// One line in which nothing is a link, an image, a tag, a table cell or the start of a block.
fn escaped(text: &str) -> String {
    let (text, mut out) = (one_line(text), String::new());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_in_word =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match c {
            '>' | '-' | '+' | '=' if at == 0 => out.extend(['\\', c]),
            '.' | ')' if at > 0 && before.bytes().all(|b| b.is_ascii_digit()) => {
                out.extend(['\\', c])
            }
            '_' if !is_in_word => out.extend(['\\', c]),
            '<' => out.push_str("&lt;"),
            '&' => out.push_str("&amp;"),
            '\\' | '`' | '[' | ']' | '|' | '*' | '#' | '~' | '$' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn a_line_of_the_log_reads_back_as_it_was_written() {
        for text in
            ["~~~ x", "> a", "- a", "1. a", "---", "_a_ b_c __d__", "*a* [b](c) <i> &amp; `d`"]
        {
            let line = escaped(text);
            let parts = Parser::new_ext(&line, Options::all() - Options::ENABLE_SMART_PUNCTUATION)
                .map(|event| match event {
                    Event::Text(text) => text.to_string(),
                    Event::Start(Tag::Paragraph) | Event::End(_) => String::new(),
                    other => panic!("{other:?} in {line}"),
                });
            assert_eq!(parts.collect::<String>(), text);
        }
    }

    #[test]
    fn a_models_text_stays_text() {
        let text = "<script>x</script> ![a](http://a.example/b)\n# Title \x1b[2J\n```\n<b>";
        let report = Report {
            hypothesis: Some(text.into()),
            diff: Some(format!("+{text}")),
            ..Report::default()
        };
        let log = round(&report);
        assert!(log.contains("script") && !log.contains('\x1b'));
        for event in Parser::new(&log) {
            let is_markup = matches!(
                event,
                Event::Html(_)
                    | Event::InlineHtml(_)
                    | Event::Start(Tag::Image { .. } | Tag::Heading { .. })
            );
            assert!(!is_markup, "{event:?} in {log}");
        }
    }
}
