//! Other rules for keeping an edit, to compare the gate with.

use std::fmt;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::world::mean;

#[derive(Clone, Copy)]
pub enum Rival {
    /// Keeps the higher mean of so many pairs.
    HigherMean(usize),
    /// Keeps a gain above one standard error, on 20 pairs.
    OneError,
    /// A one-sided t-test at 5%, on 10 pairs.
    TTest,
    /// Bets half its wealth on each pair's sign for up to 60 pairs, and keeps at 20 times its stake.
    SignBetting,
}

pub struct Ruling {
    pub kept: bool,
    pub replays: usize,
    /// The mean scores that it saw, as `[baseline, candidate]`.
    pub scores: [f64; 2],
}

impl Rival {
    /// Decides from an endless supply of `[baseline, candidate]` scores.
    pub fn decide(self, supply: impl Iterator<Item = [f64; 2]>) -> Ruling {
        let most = match self {
            Self::HigherMean(pairs) => pairs,
            Self::OneError => 20,
            Self::TTest => 10,
            Self::SignBetting => 60,
        };
        let mut pairs: Vec<[f64; 2]> = supply.take(most).collect();
        let gains: Vec<f64> =
            pairs.iter().map(|[baseline, candidate]| candidate - baseline).collect();
        let (gain, error) = (mean(gains.clone()), (gains.iter().variance() / most as f64).sqrt());
        let kept = match self {
            Self::HigherMean(_) => gain > 0.0,
            Self::OneError => gain > error,
            Self::TTest => {
                StudentsT::new(0.0, 1.0, 9.0).is_ok_and(|t| gain > t.inverse_cdf(0.95) * error)
            }
            Self::SignBetting => {
                let mut wealth = 1.0;
                let won = gains.iter().position(|&gain| {
                    wealth *= if gain == 0.0 { 1.0 } else { 1.0 + 0.5 * gain.signum() };
                    wealth >= 20.0
                });
                won.inspect(|&at| pairs.truncate(at + 1)).is_some()
            }
        };
        let scores = [0, 1].map(|side| mean(pairs.iter().map(|pair| pair[side])));
        Ruling { kept, replays: 2 * pairs.len(), scores }
    }
}

impl fmt::Display for Rival {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HigherMean(pairs) => write!(out, "higher mean, {pairs} pairs"),
            Self::OneError => write!(out, "above one standard error, 20 pairs"),
            Self::TTest => write!(out, "t-test at 5%, 10 pairs"),
            Self::SignBetting => write!(out, "sign betting, up to 60 pairs"),
        }
    }
}
