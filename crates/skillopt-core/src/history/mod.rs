//! A skill's journal, which is the truth, and what follows from it.

mod answers;
mod baseline;
mod calibration;
mod damage;
mod ending;
mod event;
mod forget;
mod format;
mod log;
mod recap;
mod review;
mod rewrite;
mod unfinished;
mod wording;
mod writer;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use skillopt_store::markdown::without_bullet;

use crate::{Document, Error, ErrorKind, Origin, Outcome, Report, Result, Skill};
pub(crate) use answers::{answer_files, store_answers, store_failure};
pub(crate) use baseline::{Baseline, ScoreBasis, rounded};
pub use calibration::{Agreement, CalibrationResult, MetricSeparation, Separation};
pub(crate) use ending::{Ending, Found, Gate, Remark, WhyStaged};
pub(crate) use event::{ChangedLines, Entry, Event, Finished, Swap};
pub use review::{Action, Decision};
pub use rewrite::{Effect, Remeasured, Rewrite};
pub(crate) use unfinished::{discard_work, work_dir};
pub(crate) use wording::review_hint;
pub(crate) use writer::Writer;

/// So many rounds in a row may fail, and so many may run on one unchanged set of cases. Each has
/// a small chance of keeping a useless edit, and those chances add up.
pub(crate) const PATIENCE: usize = 3;

/// All that has happened to a skill.
#[derive(Debug, Clone)]
pub struct History {
    skill: Skill,
    entries: Vec<Entry>,
    /// Whether the last entry took effect, and the journal only has the intent to it.
    is_unconfirmed: bool,
    damage: Vec<damage::Damage>,
    /// Set if old entries are left out.
    cut: Option<recap::Cut>,
}

/// An edit that went live and has not been undone.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Keep<'a> {
    pub finished: &'a Finished,
    pub swap: &'a Swap,
    pub at: chrono::DateTime<chrono::Utc>,
}

impl Keep<'_> {
    pub fn round(&self) -> u32 {
        self.finished.round()
    }
}

impl Skill {
    /// Its rounds, keeps and rollbacks.
    pub fn history(&self) -> Result<History> {
        let (entries, damage) = damage::read(&self.journal_file())?;
        Ok(self.history_of(entries, damage, None))
    }

    fn history_of(
        &self,
        mut entries: Vec<Entry>,
        mut damage: Vec<damage::Damage>,
        cut: Option<recap::Cut>,
    ) -> History {
        damage::restore_lost_writes(&mut entries, &mut damage, || {
            Some(self.read().ok()?.version())
        });
        let mut is_unconfirmed = false;
        // After a crash around a write, the live file tells whether it happened.
        if let Some(Entry { at, event: Event::Writing { version, then } }) = entries.last().cloned()
            && self.read().is_ok_and(|live| live.version() == version)
        {
            is_unconfirmed = true;
            entries.push(Entry { at, event: *then });
        }
        History { skill: self.clone(), entries, is_unconfirmed, damage, cut }
    }

    /// A text that was live or tried, by the id that [`Document::version`] gives.
    pub fn version(&self, id: &str) -> Result<Document> {
        let path = self.version_file(id);
        let document =
            Document::read(&path).map_err(|e| e.with_hint("restore it from a backup"))?;
        if document.version() != id {
            let error = Error::new(ErrorKind::Invalid, "this stored version has been altered");
            return Err(error.in_file(path).with_hint("restore it from a backup"));
        }
        Ok(document)
    }

    pub(crate) fn journal_file(&self) -> PathBuf {
        self.experiments_dir().join("journal.jsonl")
    }

    /// Not named `SKILL.md`, or hosts would load it.
    fn version_file(&self, id: &str) -> PathBuf {
        let id: String = id.chars().filter(char::is_ascii_alphanumeric).collect();
        self.experiments_dir().join("versions").join(format!("{id}.txt"))
    }
}

impl History {
    /// Every finished round, oldest first.
    pub fn rounds(&self) -> impl DoubleEndedIterator<Item = &Report> {
        self.finished().map(|finished| &finished.report)
    }

    /// The edit that waits for `accept` or `reject`. A newer one takes an older one's place.
    pub fn staged(&self) -> Option<&Report> {
        self.staged_round().map(|finished| &finished.report)
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(crate) fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.entries.iter().map(|entry| &entry.event)
    }

    pub(crate) fn finished(&self) -> impl DoubleEndedIterator<Item = &Finished> {
        self.events().filter_map(|event| match event {
            Event::Finished(finished) => Some(&**finished),
            _ => None,
        })
    }

    /// The staged edit, if it won only on variants and has not met real cases since.
    pub(crate) fn suggestion(&self) -> Option<&Finished> {
        self.staged_round().filter(|it| matches!(it.ending, Ending::OnVariants { .. }))
    }

    fn staged_round(&self) -> Option<&Finished> {
        let staged = self.last_staged()?;
        let has_lost = |later: &Finished| {
            later.round() > staged.round()
                && later.report.outcome == Outcome::RolledBack
                && later.report.candidate_version == staged.report.candidate_version
        };
        let is_suggestion = matches!(staged.ending, Ending::OnVariants { .. });
        (!is_suggestion || !self.finished().any(has_lost)).then_some(staged)
    }

    fn last_staged(&self) -> Option<&Finished> {
        self.events().rev().find_map(|event| match event {
            Event::Finished(round) if round.report.outcome == Outcome::Staged => {
                Some(Some(&**round))
            }
            Event::Finished(round) if round.report.outcome == Outcome::Kept => Some(None),
            Event::Accepted { .. } | Event::Rejected { .. } => Some(None),
            _ => None,
        })?
    }

    /// The round that began last, with its seed and set-up, if it never finished.
    pub(crate) fn interrupted(&self) -> Option<(u32, u64, &str)> {
        self.events().rev().find_map(|event| match event {
            Event::Started { round, seed, setup } => Some(Some((*round, *seed, setup.as_str()))),
            Event::Finished(_) => Some(None),
            _ => None,
        })?
    }

    pub(crate) fn next_round(&self) -> u32 {
        let numbers = self.events().filter_map(|event| match event {
            Event::Started { round, .. } => Some(*round),
            Event::Finished(finished) => Some(finished.round()),
            _ => None,
        });
        numbers.max().unwrap_or(0) + 1
    }

    /// Each time that we changed the live version, oldest first.
    pub(crate) fn swaps(&self) -> Vec<(chrono::DateTime<chrono::Utc>, Swap)> {
        let swap = |Entry { at, event }: &Entry| Some((*at, event.swap()?.clone()));
        self.entries.iter().filter_map(swap).collect()
    }

    /// The edits that went live and were not undone, oldest first.
    pub(crate) fn keeps(&self) -> Vec<Keep<'_>> {
        let (mut keeps, mut rounds) = (Vec::new(), HashMap::new());
        for Entry { at, event } in &self.entries {
            match event {
                Event::Finished(finished) => {
                    rounds.insert(finished.round(), &**finished);
                    keeps.extend(finished.swap.as_ref().map(|swap| Keep {
                        finished,
                        swap,
                        at: *at,
                    }));
                }
                Event::Accepted { round, swap } => {
                    let finished = rounds.get(round);
                    keeps.extend(finished.map(|finished| Keep { finished, swap, at: *at }));
                }
                Event::Undone { round, .. } => keeps.retain(|keep| keep.round() != *round),
                _ => {}
            }
        }
        keeps
    }

    /// Why a person or the watch turned down a round's proven edit, if they did.
    pub(crate) fn overruled(&self, number: u32) -> Option<&str> {
        self.events().find_map(|event| match event {
            Event::Rejected { round, why } | Event::Undone { round, why, .. }
                if *round == number =>
            {
                Some(why.as_str())
            }
            _ => None,
        })
    }

    /// The lines of `live` that rounds added, with the keep that added each. A line that replaced
    /// the author's own is the author's still.
    pub(crate) fn own_lines(&self, live: &Document) -> Vec<(Keep<'_>, String)> {
        let present: HashSet<_> = live.text().lines().map(without_bullet).collect();
        let mut own = self.lines_ever_owned();
        own.retain(|(_, line)| present.contains(line.as_str()));
        own
    }

    fn lines_ever_owned(&self) -> Vec<(Keep<'_>, String)> {
        let keeps =
            self.keeps().into_iter().filter(|keep| keep.finished.report.origin != Origin::Prune);
        let (mut own, mut known) = (Vec::new(), HashSet::new());
        for keep in keeps {
            let ChangedLines { added, removed } = &keep.finished.change;
            if removed.lines().all(|line| known.contains(without_bullet(line))) {
                known.extend(added.lines().map(|line| without_bullet(line).to_owned()));
                own.extend(added.lines().map(|line| (keep, without_bullet(line).to_owned())));
            }
        }
        own
    }
}
