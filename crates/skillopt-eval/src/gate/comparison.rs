//! What the gate found.

use serde::{Deserialize, Serialize};

/// The outcome of replaying two versions side by side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether the candidate may replace the baseline.
    pub verdict: Verdict,
    /// Why.
    pub cause: Cause,
    /// The baseline's mean score. Repeats of a case count as one case, and complaints, praised
    /// cases and the others each count by their share of all cases, however many were replayed.
    pub baseline: f64,
    /// The candidate's mean score, on the same cases.
    pub candidate: f64,
    /// The 95% interval of `candidate - baseline`. It holds zero if the verdict is `Unproven`. It
    /// allows for rare failures that no replay showed, so that of a small win may hold zero too.
    pub interval: [f64; 2],
    /// The 95% intervals of `baseline` and of `candidate`, each on its own.
    pub score_intervals: [[f64; 2]; 2],
    /// Each metric's mean, as `[baseline, candidate]`.
    pub metrics: Vec<[f64; 2]>,
    /// Distinct cases that were scored under both versions.
    pub cases: usize,
    /// Scored pairs of replays, repeats included.
    pub pairs: usize,
    /// Unproven, but promising enough to try again on new cases.
    pub near_miss: bool,
    /// The answers that a `Better` candidate makes far worse. Unless this is empty, a person
    /// should decide.
    #[serde(default)]
    pub harmed: Vec<Harm>,
}

/// One metric of one case that fell far, and did so again on the repeats that could be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Harm {
    /// The case's index among those that the gate was given.
    pub case: usize,
    /// The metric's index.
    pub metric: usize,
}

/// Whether a candidate may replace the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It may.
    Better,
    /// It does harm.
    Worse,
    /// The replays show neither.
    Unproven,
    /// Too many replays failed to say anything.
    TooFewPairs,
}

/// The reason for a [`Verdict`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The mean score rose beyond chance.
    GainProven,
    /// The complaints improved beyond chance and the mean rose. The other cases show no loss, but
    /// are too noisy to prove the rise of the mean.
    ComplaintsFixed,
    /// The skill is proven no worse without the rule that the edit drops.
    NoLossProven,
    /// The candidate scored more than `max_drop` below the baseline.
    BeyondMaxDrop,
    /// The mean score fell beyond chance, though by less than `max_drop`.
    LossProven,
    /// The metric with this index fell by more than 0.2.
    MetricWrecked(usize),
    /// The cases that users praised fell by more than 0.2.
    PraisedWrecked,
    /// The cases that users complained of fell by more than 0.2.
    ComplaintsWrecked,
    /// Both versions scored the same on every case.
    NoDifference,
    /// More replays were unlikely to prove a gain.
    Futile,
    /// The replays ran out before anything was proven.
    OutOfReplays,
    /// Fewer than `min_cases` cases could be scored under both versions.
    ReplaysFailed,
}

impl Cause {
    pub(super) fn verdict(self) -> Verdict {
        match self {
            Self::GainProven | Self::ComplaintsFixed | Self::NoLossProven => Verdict::Better,
            Self::BeyondMaxDrop
            | Self::LossProven
            | Self::MetricWrecked(_)
            | Self::PraisedWrecked
            | Self::ComplaintsWrecked => Verdict::Worse,
            Self::NoDifference | Self::Futile | Self::OutOfReplays => Verdict::Unproven,
            Self::ReplaysFailed => Verdict::TooFewPairs,
        }
    }
}

impl Comparison {
    /// The two scores, and what lies between them.
    pub fn change(&self) -> crate::stats::Change {
        let Self { baseline: before, candidate: after, interval, cases, .. } = *self;
        crate::stats::Change { before, after, interval, cases }
    }
}
