//! What the journal keeps of a calibration.

use serde::{Deserialize, Serialize};

/// What the journal keeps of a [`Calibration`](crate::Calibration). It quotes no chat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CalibrationResult {
    /// The finding in plain words.
    pub summary: String,
    /// Each metric alone.
    pub metrics: Vec<MetricSeparation>,
}

/// How well a score tells liked answers from disliked ones.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Separation {
    /// The chance that a liked answer outscores a disliked one. A tie counts half.
    pub auc: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// The same in a word.
    pub agreement: Agreement,
}

/// One metric's part of a [`Calibration`](crate::Calibration).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MetricSeparation {
    /// The metric's name.
    pub name: String,
    /// Its share of the score.
    pub weight: f64,
    /// A better share, unless no metric deserves one.
    pub suggested_weight: Option<f64>,
    /// How well it separates.
    #[serde(flatten)]
    pub separation: Separation,
}

/// A [`Separation`] in a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Agreement {
    /// Liked answers clearly score higher, most of the time.
    Good,
    /// They clearly score higher, with many exceptions.
    Weak,
    /// The separation could be chance.
    Unclear,
    /// Every answer got the same score.
    Flat,
    /// Disliked answers clearly score higher.
    Against,
    /// The metric is made from the reactions, so its agreeing with them proves nothing.
    Circular,
}
