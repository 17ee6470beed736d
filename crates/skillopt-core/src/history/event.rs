//! The journal's lines. They name cases by id and quote no chat.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_store::markdown::without_bullet;

use super::{Baseline, CalibrationResult, Ending, Remark, Remeasured, Rewrite, ScoreBasis};
use crate::{Document, Report, Result, Skill};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// A round is about to spend. `setup` identifies all that it depends on but its cases.
    Started {
        round: u32,
        seed: u64,
        setup: String,
    },
    Finished(Box<Finished>),
    /// `SKILL.md` is about to become `version`. Once it has, `then` follows.
    Writing {
        version: String,
        then: Box<Event>,
    },
    Accepted {
        round: u32,
        swap: Swap,
    },
    Rejected {
        round: u32,
        why: String,
    },
    Undone {
        round: u32,
        swap: Swap,
        why: String,
    },
    /// A version's score, outside a round.
    Measured(Baseline),
    Calibrated {
        yardstick: ScoreBasis,
        against_users: bool,
        /// It proved nothing, so it neither holds edits back nor lets them through.
        #[serde(default)]
        inconclusive: bool,
        #[serde(default)]
        finding: Option<Box<CalibrationResult>>,
    },
    /// A kept edit was measured against its predecessor again, and held.
    Watched {
        round: u32,
        cases: usize,
    },
    /// This text was found live: the first that we saw, or one with the same instructions.
    Seen {
        version: String,
    },
    Rewritten(Rewrite),
    /// The verdict on the last rewrite.
    Remeasured(Remeasured),
    /// A person had the text from before the last rewrite put back.
    Restored {
        swap: Swap,
    },
}

impl Event {
    /// The round that it is about.
    pub fn round(&self) -> Option<u32> {
        match self {
            Self::Finished(finished) => Some(finished.round()),
            Self::Started { round, .. }
            | Self::Accepted { round, .. }
            | Self::Rejected { round, .. }
            | Self::Undone { round, .. }
            | Self::Watched { round, .. } => Some(*round),
            _ => None,
        }
    }

    /// The round that it records, or is about to.
    pub(super) fn finished_mut(&mut self) -> Option<&mut Finished> {
        match self {
            Self::Finished(finished) => Some(finished),
            Self::Writing { then, .. } => then.finished_mut(),
            _ => None,
        }
    }

    /// Our write of `SKILL.md`, if it was one.
    pub fn swap(&self) -> Option<&Swap> {
        match self {
            Self::Finished(finished) => finished.swap.as_ref(),
            Self::Accepted { swap, .. } | Self::Undone { swap, .. } | Self::Restored { swap } => {
                Some(swap)
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finished {
    /// Its summary, hint and notes are made from `ending` and `remarks` when the line is read.
    #[serde(flatten, serialize_with = "super::format::without_words")]
    pub report: Report,
    pub ending: Ending,
    pub remarks: Vec<Remark>,
    pub change: ChangedLines,
    /// The write that made the edit live.
    pub swap: Option<Swap>,
    /// The scores that the round leaves for the live version and for a proven candidate.
    pub baselines: Vec<Baseline>,
    /// Identifies the skill's cases and their reactions at the time.
    pub evidence: String,
    pub case_count: usize,
    /// The cases that the proposer read.
    pub seen: Vec<String>,
    /// The cases that the gate replayed.
    pub replayed: Vec<String>,
    pub near_miss: bool,
    /// The moments that the edit deals with, if it is kept.
    pub moments: Option<Vec<String>>,
}

impl Finished {
    pub fn round(&self) -> u32 {
        self.report.round.unwrap_or(0)
    }
}

/// The lines that an edit added and removed, without those that are blank or only moved.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ChangedLines {
    pub added: String,
    pub removed: String,
}

impl ChangedLines {
    pub fn new<'a, I: Iterator<Item = &'a str> + Clone>(added: I, removed: I) -> Self {
        let only = |these: &I, others: &I| {
            let is_moved =
                |line| others.clone().any(|other| without_bullet(other) == without_bullet(line));
            let lines = these.clone().filter(|line| !line.trim().is_empty() && !is_moved(line));
            lines.collect::<Vec<_>>().join("\n")
        };
        Self { added: only(&added, &removed), removed: only(&removed, &added) }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}

/// One write of `SKILL.md`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Swap {
    pub from: Stamp,
    pub to: Stamp,
}

impl Swap {
    pub fn new(from: &Document, to: &Document) -> Self {
        let stamp = |document: &Document| Stamp {
            version: document.version(),
            score_text: document.score_text().map(Into::into),
        };
        Self { from: stamp(from), to: stamp(to) }
    }
}

/// Names a file's exact bytes: a version, and the `baseline_score` that stood in it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stamp {
    pub version: String,
    pub score_text: Option<String>,
}

impl Stamp {
    pub fn load(&self, skill: &Skill) -> Result<Document> {
        Ok(skill.version(&self.version)?.with_score_text(self.score_text.as_deref()))
    }
}
