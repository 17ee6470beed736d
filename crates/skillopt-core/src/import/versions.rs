//! Tells which version of a skill wrote an answer.

use std::sync::{Mutex, OnceLock, PoisonError};

use chrono::{DateTime, Utc};

use crate::history::Swap;
use crate::{Document, Skill};

/// The known texts of a skill. They are read when first needed.
#[derive(Debug)]
pub struct Versions<'a> {
    skill: &'a Skill,
    live: OnceLock<Option<(Known, Option<DateTime<Utc>>)>>,
    past: OnceLock<Vec<Known>>,
    swaps: OnceLock<Vec<(DateTime<Utc>, Swap)>>,
    /// The last copy and its version. Nearly every copy is the same as the one before.
    last: Mutex<(String, Option<String>)>,
}

#[derive(Debug)]
struct Known {
    id: String,
    text: String,
}

impl<'a> Versions<'a> {
    /// The versions of `skill`: the live one, and those that its rounds have stored.
    pub fn of(skill: &'a Skill) -> Self {
        Self {
            skill,
            live: OnceLock::new(),
            past: OnceLock::new(),
            swaps: OnceLock::new(),
            last: Mutex::default(),
        }
    }

    /// The version that `copy` was made from. It is a whole `SKILL.md`, or all that follows its
    /// frontmatter; a text that we never saw has an id only in the first case.
    pub fn copied(&self, copy: &str) -> Option<String> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0 != copy {
            *last = (copy.to_owned(), self.source_of(copy));
        }
        last.1.clone()
    }

    fn source_of(&self, copy: &str) -> Option<String> {
        let text = comparable(copy);
        let is_source = |known: &&Known| known.text == text || body(&known.text) == text;
        let live = self.live().map(|(live, _)| live).filter(is_source);
        match live.or_else(|| self.past().iter().find(is_source)) {
            Some(known) => Some(known.id.clone()),
            None if body(&text) == text => None,
            None => Some(Document::from_bytes(copy.as_bytes()).ok()?.version()),
        }
    }

    /// The version that was live at `time`, if the file has not changed since or the journal tells.
    pub fn live_at(&self, time: DateTime<Utc>) -> Option<String> {
        let (live, since) = self.live()?;
        if since.is_some_and(|since| since <= time) {
            return Some(live.id.clone());
        }
        let swaps =
            self.swaps.get_or_init(|| self.skill.history().map_or(Vec::new(), |h| h.swaps()));
        let next = swaps.partition_point(|(at, _)| *at <= time);
        let written = &swaps[next.checked_sub(1)?].1.to.version;
        // If another text was found there next, someone else edited the file at an unknown time.
        let found = swaps.get(next).map_or(&live.id, |(_, swap)| &swap.from.version);
        (written == found).then(|| written.clone())
    }

    /// Whether hosts fill in parts of the live text, so that no copy is the same as the file.
    pub fn is_template(&self) -> bool {
        self.live().is_some_and(|(live, _)| {
            ["$ARGUMENTS", "${", "$0", "$1", "!`"].iter().any(|m| live.text.contains(m))
        })
    }

    fn live(&self) -> Option<&(Known, Option<DateTime<Utc>>)> {
        let read = || {
            let live = Known::of(&self.skill.read().ok()?);
            // After the text, so that an edit in between makes the time too late, not too early.
            let since = self.skill.file().metadata().and_then(|file| file.modified());
            Some((live, since.ok().map(Into::into)))
        };
        self.live.get_or_init(read).as_ref()
    }

    fn past(&self) -> &[Known] {
        self.past.get_or_init(|| {
            let files = std::fs::read_dir(self.skill.experiments_dir().join("versions"));
            let documents =
                files.into_iter().flatten().flatten().map(|file| Document::read(&file.path()));
            documents.flatten().map(|document| Known::of(&document)).collect()
        })
    }
}

impl Known {
    fn of(document: &Document) -> Self {
        Self { id: document.version(), text: comparable(document.text()) }
    }
}

/// `text` without what hosts and our own bookkeeping change: line ends, margins and the score.
fn comparable(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').trim().lines().map(str::trim_end);
    lines
        .filter(|line| !line.trim_start().starts_with("baseline_score"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn body(text: &str) -> &str {
    let parts = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    parts.map_or(text, |(_, body)| body.trim_start())
}
