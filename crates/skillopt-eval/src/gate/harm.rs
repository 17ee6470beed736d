//! Single answers that an edit makes far worse, which a mean can hide.

use super::Harm;
use super::tally::Tally;
use crate::stats::{TIE, mean};

/// A metric whose mean on one case falls by this much is far worse: three steps of a 1-to-5 scale.
const FAR: f64 = 0.6;
/// A pair bears that out if it falls by this much, which leaves room for a noisy judge.
const AGAIN: f64 = 0.5;
/// A pair that does not fall cancels so many that do.
const CANCELS: i32 = 2;
/// Noise alone makes a pair fall most often when both versions pass on the toss of a coin.
const FALL_BY_CHANCE: f64 = 0.25;
/// The share of wins in which such noise may name a case.
const FALSE_ALARMS: f64 = 0.02;

/// The metrics of single cases that look far worse so far.
pub(super) struct Suspects {
    /// Each with its lead: the pairs that fell, less those cancelled.
    leads: Vec<(Harm, i32)>,
    /// The lead that noise does not explain.
    proof: i32,
}

impl Suspects {
    pub fn new(tallies: &[Tally], metrics: usize) -> Self {
        let (mut leads, mut chances) = (Vec::new(), 0.0);
        for (case, tally) in tallies.iter().enumerate() {
            for metric in 0..metrics {
                let falls: Vec<f64> = tally
                    .pairs
                    .iter()
                    .map(|p| p.baseline[metric] - p.candidate[metric] + TIE)
                    .collect();
                let lead = falls.iter().map(|&fall| if fall >= AGAIN { 1 } else { -CANCELS }).sum();
                chances += f64::from(falls.iter().any(|&fall| fall >= FAR));
                if lead > 0 && mean(&falls) >= FAR {
                    leads.push((Harm { case, metric }, lead));
                }
            }
        }
        // Every first fall is one more chance for noise to go on falling (Bonferroni).
        let repeats = (FALSE_ALARMS / f64::max(chances, 1.0)).log(FALL_BY_CHANCE).ceil();
        Self { leads, proof: 1 + repeats as i32 }
    }

    /// The cases that are neither cleared nor proven harmed.
    pub fn open(&self) -> Vec<usize> {
        let proven =
            |case| self.leads.iter().any(|(h, lead)| h.case == case && *lead >= self.proof);
        let mut cases: Vec<usize> = self.leads.iter().map(|(harm, _)| harm.case).collect();
        cases.dedup();
        cases.retain(|&case| !proven(case));
        cases
    }

    /// Every suspect that was not cleared.
    pub fn harmed(&self) -> Vec<Harm> {
        self.leads.iter().map(|(harm, _)| *harm).collect()
    }
}
