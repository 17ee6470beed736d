//! Changes to `SKILL.md` that we did not make: by a person, a host or an update.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_eval::guard::Change;
pub use skillopt_eval::stats::Effect;
use skillopt_store::markdown::without_bullet;
use skillopt_store::text::similarity;

use super::{Entry, Event, History, Writer};
use crate::document::unified_diff;
use crate::{Document, Result};

/// Someone else's change to a skill's instructions. It is never undone for them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rewrite {
    /// When it was noticed or, if it has yet to be journalled, when the file was saved.
    pub timestamp: DateTime<Utc>,
    /// The version that was live before.
    pub from: String,
    /// The version that took its place.
    pub to: String,
    /// The version that it is measured against: `from`, or the one before a run of rewrites of
    /// which none was measured.
    pub against: String,
    /// The rounds whose kept lines it took out.
    pub dropped_rounds: Vec<u32>,
    /// How it scores, once it is measured.
    #[serde(default)]
    pub measured: Option<Remeasured>,
}

/// A rewrite and the text before it, replayed on the same cases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remeasured {
    /// The verdict.
    pub effect: Effect,
    /// The earlier text's score.
    pub old_score: f64,
    /// The rewritten text's score.
    pub new_score: f64,
    /// Where the true change lies, at 95%.
    pub interval: [f64; 2],
    /// The cases that were scored under both.
    pub cases: usize,
    /// All that in plain words.
    pub summary: String,
    /// When it was measured.
    pub timestamp: DateTime<Utc>,
}

impl Rewrite {
    /// What is known of it, in plain words.
    pub fn summary(&self) -> String {
        let found = self.measured.as_ref().map_or("It is not measured.", |found| &found.summary);
        format!("{}{found}", self.losses())
    }

    /// A sentence on the kept edits that it took out, if any, with a space after it.
    pub(super) fn losses(&self) -> String {
        let rounds: Vec<_> = self.dropped_rounds.iter().map(u32::to_string).collect();
        match &rounds[..] {
            [] => String::new(),
            [one] => format!("It took out the edit of round {one}. "),
            _ => format!("It took out the edits of rounds {}. ", rounds.join(", ")),
        }
    }
}

impl History {
    /// Every rewrite by someone else, oldest first, with one that has yet to be journalled.
    pub fn rewrites(&self) -> Vec<Rewrite> {
        let saved = || Some(self.skill.file().metadata().ok()?.modified().ok()?.into());
        let unnoticed = self.skill.read().ok().and_then(|live| self.rewrite_to(&live, saved()?));
        self.journalled_rewrites().into_iter().chain(unnoticed).collect()
    }

    /// What a rewrite changed.
    pub fn rewrite_diff(&self, rewrite: &Rewrite) -> Result<String> {
        let live = self.skill.read().ok().filter(|live| live.version() == rewrite.to);
        let new = live.map_or_else(|| self.skill.version(&rewrite.to), Ok)?;
        Ok(unified_diff(&self.skill.version(&rewrite.from)?, &new))
    }

    /// The rewrite that the live instructions come from, unless we have changed them since.
    pub(crate) fn live_rewrite(&self) -> Option<Rewrite> {
        let mut rewrites = self.rewrites();
        let is_journalled = rewrites.len() == self.journalled_rewrites().len();
        rewrites.pop().filter(|_| !is_journalled || self.is_as_rewritten())
    }

    /// Whether `change` is much the same as a kept edit that a rewrite has since removed. That may
    /// have been an update's accident, or a person's will.
    pub(crate) fn was_taken_out(&self, change: &Change) -> bool {
        let dropped: Vec<_> =
            self.rewrites().into_iter().flat_map(|it| it.dropped_rounds).collect();
        let mut rounds = self.finished().filter(|round| dropped.contains(&round.round()));
        rounds.any(|round| {
            similarity(without_bullet(&round.change.added), without_bullet(&change.added)) >= 0.5
        })
    }

    /// The last rewrite, unless it has been measured or undone.
    pub(crate) fn unmeasured_rewrite(&self) -> Option<Rewrite> {
        let last =
            self.events().rfind(|it| matches!(it, Event::Rewritten(_) | Event::Restored { .. }));
        self.journalled_rewrites()
            .pop()
            .filter(|it| it.measured.is_none() && matches!(last, Some(Event::Rewritten(_))))
    }

    fn is_as_rewritten(&self) -> bool {
        let last = self.events().rev().find_map(|event| match event {
            Event::Rewritten(_) => Some(true),
            _ => event.swap().map(|_| false),
        });
        last == Some(true)
    }

    pub(crate) fn journalled_rewrites(&self) -> Vec<Rewrite> {
        let mut rewrites: Vec<Rewrite> = Vec::new();
        for Entry { event, .. } in &self.entries {
            match (event, rewrites.last_mut()) {
                (Event::Rewritten(rewrite), _) => rewrites.push(rewrite.clone()),
                (Event::Remeasured(found), Some(last)) => last.measured = Some(found.clone()),
                _ => {}
            }
        }
        rewrites
    }

    /// The version that was live when we last looked. Its text is stored.
    pub(super) fn last_seen(&self) -> Option<&str> {
        self.events().rev().find_map(|event| match (event, event.swap()) {
            (_, Some(swap)) => Some(swap.to.version.as_str()),
            (Event::Finished(round), _) => round.report.baseline_version.as_deref(),
            (Event::Rewritten(Rewrite { to: version, .. }) | Event::Seen { version }, _) => {
                Some(version)
            }
            _ => None,
        })
    }

    /// The rewrite that `live` is, if its instructions are not those that we last saw. Line ends,
    /// metrics and all frontmatter but the description change no answer.
    fn rewrite_to(&self, live: &Document, timestamp: DateTime<Utc>) -> Option<Rewrite> {
        let to = live.version();
        let from = self.last_seen().filter(|seen| *seen != to)?;
        let old = self.skill.version(from).ok()?;
        let [before, after] = [&old, live].map(|whole| whole.with_text(whole.body()));
        if before.change_to(&after).is_empty() && old.description() == live.description() {
            return None;
        }
        let unmeasured = self.journalled_rewrites().pop().filter(|earlier| {
            earlier.measured.is_none() && earlier.against != to && self.is_as_rewritten()
        });
        let against = unmeasured.map_or(from.to_owned(), |earlier| earlier.against);
        let rounds = |text| self.own_lines(text).into_iter().map(|(keep, _)| keep.round());
        let mut dropped_rounds: Vec<_> = rounds(&old).collect();
        dropped_rounds.dedup();
        let kept: Vec<_> = rounds(live).collect();
        dropped_rounds.retain(|round| !kept.contains(round));
        Some(Rewrite { timestamp, from: from.into(), to, against, dropped_rounds, measured: None })
    }
}

impl Writer<'_> {
    /// Stores and journals the live text, if it is not the one that we last saw.
    pub fn see(&mut self) -> Result<()> {
        // Whoever needs the text will say what is wrong with it.
        let Ok(live) = self.history.skill.read() else { return Ok(()) };
        if self.history.last_seen() == Some(&live.version()) {
            return Ok(());
        }
        let version = self.store(&live)?;
        let rewrite = self.history.rewrite_to(&live, self.workspace.now());
        self.append(rewrite.map_or(Event::Seen { version }, Event::Rewritten))
    }

    /// Like [`Writer::see`], but it begins no history.
    pub(super) fn see_again(&mut self) -> Result<()> {
        if self.history.last_seen().is_some() { self.see() } else { Ok(()) }
    }
}
