//! How users reacted to each version of a skill.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{Chats, Level, SkillView};
use crate::history::{Entry, Event};
use crate::{Case, Signal, stats};

/// How many reactions there are of each kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Mix {
    /// Praised.
    pub praise: usize,
    /// Moved on.
    pub satisfied: usize,
    /// Had to ask for more.
    pub follow_up_question: usize,
    /// Corrected.
    pub negative: usize,
}

impl Mix {
    /// Counts one more.
    pub fn add(&mut self, signal: Signal) {
        *match signal {
            Signal::Praise => &mut self.praise,
            Signal::Satisfied => &mut self.satisfied,
            Signal::FollowUpQuestion => &mut self.follow_up_question,
            _ => &mut self.negative,
        } += 1;
    }

    /// Those that are no complaint.
    pub fn good(&self) -> usize {
        self.praise + self.satisfied
    }

    /// All of them.
    pub fn total(&self) -> usize {
        self.good() + self.follow_up_question + self.negative
    }

    /// The share that is no complaint, if there are any.
    pub fn success(&self) -> Option<Level> {
        let all: Vec<_> = (0..self.total()).map(|at| f64::from(at < self.good())).collect();
        let (score, interval) = stats::mean_interval(&all);
        (!all.is_empty()).then_some(Level { score, interval: Some(interval) })
    }
}

/// What wrote a [`Version`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Author {
    /// A person, a host or an update.
    #[default]
    Other,
    /// The round of this number.
    Round(u32),
    /// Taking that round's edit out of a text that someone had changed since.
    Undo(u32),
}

/// A text that was live.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Version {
    /// Counted from 1, in the order of going live. `None` stands for all texts that no round met.
    pub number: Option<usize>,
    /// What wrote it.
    pub author: Author,
    /// Whether it is live now.
    pub is_live: bool,
    /// Its last score.
    pub level: Option<Level>,
    /// The reactions to its answers.
    pub mix: Mix,
    /// Where its newest answer is among the [`Chats`].
    pub sample: Option<usize>,
}

/// A version, from the time when it is first known to be live, and what wrote it.
type LivePeriod<'a> = (DateTime<Utc>, &'a str, Author);

impl SkillView<'_> {
    /// Each version that was live, oldest first. A case that names none counts by its time.
    pub fn versions(&self, chats: &Chats<'_>) -> Vec<Version> {
        let reigns = self.live_periods();
        let (mut ids, mut versions) = (Vec::new(), Vec::new());
        for &(_, id, author) in &reigns {
            if !ids.contains(&id) {
                ids.push(id);
                let (is_live, level) =
                    (id == self.live_version, self.history.baseline(id).map(Level::from));
                versions.push(Version {
                    number: Some(ids.len()),
                    author,
                    is_live,
                    level,
                    ..Version::default()
                });
            }
        }
        let by_time = |case: &Case| {
            let later = reigns.partition_point(|reign| Some(reign.0) <= case.timestamp);
            reigns[later.saturating_sub(1)].1
        };
        let mut others = Version::default();
        for (at, case) in chats.cases().iter().enumerate() {
            let Some(signal) = case.reaction() else { continue };
            let id = case.skill_version.as_deref().unwrap_or_else(|| by_time(case));
            let version =
                ids.iter().position(|known| *known == id).map_or(&mut others, |n| &mut versions[n]);
            version.mix.add(signal);
            version.sample.get_or_insert(at);
        }
        versions.splice(0..0, (others.mix.total() > 0).then_some(others));
        versions
    }

    /// Never empty: it ends with the live version.
    fn live_periods(&self) -> Vec<LivePeriod<'_>> {
        let mut reigns: Vec<LivePeriod<'_>> = Vec::new();
        for Entry { at, event } in self.history.entries() {
            let (swap, author) = match event {
                Event::Finished(finished) => {
                    reigns.extend(
                        finished
                            .report
                            .baseline_version
                            .as_deref()
                            .map(|id| (*at, id, Author::Other)),
                    );
                    (finished.swap.as_ref(), Author::Round(finished.round()))
                }
                Event::Accepted { round, swap } => (Some(swap), Author::Round(*round)),
                Event::Undone { swap, round, .. } => (Some(swap), Author::Undo(*round)),
                Event::Rewritten(rewrite) => {
                    reigns.extend([
                        (*at, &*rewrite.from, Author::Other),
                        (*at, &*rewrite.to, Author::Other),
                    ]);
                    continue;
                }
                _ => continue,
            };
            if let Some(swap) = swap {
                reigns.extend([
                    (*at, &*swap.from.version, Author::Other),
                    (*at, &*swap.to.version, author),
                ]);
            }
        }
        let written = self.skill.file().metadata().and_then(|file| file.modified());
        let since = written.map_or(self.workspace.now(), DateTime::from);
        reigns.push((
            reigns.last().map_or(since, |last| last.0.max(since)),
            &self.live_version,
            Author::Other,
        ));
        reigns.dedup_by_key(|reign| reign.1);
        reigns
    }
}
