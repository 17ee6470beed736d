//! The scores of one case.

use super::{Pair, Stratum};
use crate::stats::{TIE, mean, variance};

/// A case that fails this often in a row is not asked for again.
const MOST_FAILURES: usize = 5;

/// Everything recorded for one case.
#[derive(Debug)]
pub(super) struct Tally {
    pub stratum: Stratum,
    pub pairs: Vec<Pair>,
    /// Each pair's weighted `candidate - baseline`.
    pub gains: Vec<f64>,
    /// Failures since the last step that gave a pair.
    pub failures: usize,
}

impl Tally {
    pub fn new(stratum: Stratum) -> Self {
        Self { stratum, pairs: Vec::new(), gains: Vec::new(), failures: 0 }
    }

    pub fn add(&mut self, pair: Pair, weights: &[f64]) {
        let changes = pair.candidate.iter().zip(&pair.baseline).map(|(new, old)| new - old);
        let gain: f64 = changes.zip(weights).map(|(change, weight)| change * weight).sum();
        self.gains.push(if gain.abs() < TIE { 0.0 } else { gain });
        self.pairs.push(pair);
        self.failures = 0;
    }

    pub fn seen(&self) -> bool {
        !self.pairs.is_empty()
    }

    pub fn usable(&self) -> bool {
        self.failures < MOST_FAILURES
    }

    pub fn gain(&self) -> f64 {
        mean(&self.gains)
    }

    /// One metric's mean, as `[baseline, candidate]`.
    pub fn metric(&self, index: usize) -> [f64; 2] {
        let add = |[old, new]: [f64; 2], pair: &Pair| {
            [old + pair.baseline[index], new + pair.candidate[index]]
        };
        self.pairs.iter().fold([0.0; 2], add).map(|sum| sum / self.pairs.len() as f64)
    }

    pub fn repeats(&self) -> usize {
        self.pairs.len().saturating_sub(1)
    }

    /// The sum of squares that repeats of this case show.
    pub fn scatter(&self) -> f64 {
        variance(&self.gains) * self.repeats() as f64
    }

    /// How many pairs told the versions apart.
    pub fn differences(&self) -> usize {
        self.gains.iter().filter(|&&gain| gain != 0.0).count()
    }

    /// Whether a repeat ever gave another result.
    pub fn varies(&self) -> bool {
        self.gains.iter().any(|gain| (gain - self.gains[0]).abs() > TIE)
    }
}
