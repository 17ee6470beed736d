//! Scores one answer on one metric.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use skillopt_model::session::Failure;

use crate::Answer;
use crate::case::Case;
use crate::metric::Metric;

/// A way to score the judged metrics, such as a host's own grader.
#[async_trait]
pub trait Scorer: Send + Sync {
    /// Scores one answer on one metric.
    async fn score(&self, scoring: &Scoring<'_>) -> Result<Score, Failure>;
}

/// One answer, to be scored on one metric. It does not say which version wrote the answer.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Scoring<'a> {
    /// What to score.
    pub metric: &'a Metric,
    /// The whole case, with `expected` and the user's reaction.
    pub case: &'a Case,
    /// The answer. If the replay ended at a tool call, its text is the recorded one.
    pub answer: &'a Answer,
    /// Differs from scoring to scoring.
    pub seed: u64,
}

/// A score from 0 to 1, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// From 0 to 1. Anything else is a failure.
    pub score: f64,
    /// Why, for people and for the proposer.
    #[serde(default)]
    pub reason: String,
}

impl Score {
    /// A score with its reason.
    pub fn new(score: f64, reason: impl Into<String>) -> Self {
        Self { score, reason: reason.into() }
    }
}
