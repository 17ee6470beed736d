//! What the recorded scores say. The case is the unit throughout: repeats sharpen a case's mean
//! and never count as more cases.

use super::Stratum;
use super::tally::Tally;
use crate::stats::{Estimate, gain_interval, mean, variance, weighted_interval};

/// A small group borrows the other cases' spread, counted as at most this many cases, so that a
/// large group is held to its own.
const MOST_BORROWED: f64 = 8.0;

/// The level of an interval, in sigmas. The gate stops when the scores look extreme, so the usual
/// 1.96 would hold the truth only 88 times in 100.
const STOPPED: f64 = 2.6;

/// The cases seen so far, each with the number of cases that it stands for.
pub(super) struct Evidence<'a> {
    cases: Vec<(&'a Tally, f64)>,
    /// The share of all cases that these are.
    seen: f64,
}

impl<'a> Evidence<'a> {
    pub fn new(tallies: &'a [Tally]) -> Self {
        let mut cases = Vec::new();
        for stratum in Stratum::ALL {
            let all = tallies.iter().filter(|tally| tally.stratum == stratum);
            let seen = all.clone().filter(|tally| tally.seen());
            let weight = all.count() as f64 / seen.clone().count() as f64;
            cases.extend(seen.map(|tally| (tally, weight)));
        }
        Self { seen: cases.len() as f64 / tallies.len().max(1) as f64, cases }
    }

    pub fn cases(&self) -> usize {
        self.cases.len()
    }

    /// How many pairs told the versions apart.
    pub fn differences(&self) -> usize {
        self.cases.iter().map(|(tally, _)| tally.differences()).sum()
    }

    /// The number of evenly spread pairs that would measure the mean as well as these do.
    pub fn even_pairs(&self) -> f64 {
        let total: f64 = self.cases.iter().map(|(_, weight)| weight).sum();
        let noise = |(tally, weight): &(&Tally, f64)| weight * weight / tally.pairs.len() as f64;
        total * total / self.cases.iter().map(noise).sum::<f64>()
    }

    /// The gain over all cases.
    pub fn gain(&self) -> Estimate {
        self.estimate(|_| true, Tally::gain)
    }

    /// The gain over the cases outside a stratum.
    pub fn gain_outside(&self, stratum: Stratum) -> Estimate {
        self.estimate(|tally| tally.stratum != stratum, Tally::gain)
    }

    /// One metric's gain over all cases.
    pub fn metric_gain(&self, index: usize) -> Estimate {
        let gain = |tally: &Tally| {
            let [baseline, candidate] = tally.metric(index);
            candidate - baseline
        };
        self.estimate(|_| true, gain)
    }

    /// One metric's mean, as `[baseline, candidate]`.
    pub fn metric(&self, index: usize) -> [f64; 2] {
        [0, 1].map(|side| self.estimate(|_| true, |tally| tally.metric(index)[side]).mean)
    }

    /// The 95% interval of `gain`, the step from one mean score to the other. Its lower end is
    /// at no higher level than `bar`, so that it agrees with a test at that bar.
    pub fn gain_interval(&self, gain: Estimate, scores: [f64; 2], bar: f64) -> [f64; 2] {
        gain_interval(gain, self.even_pairs(), scores, self.seen, [bar.min(STOPPED), STOPPED])
    }

    /// The 95% interval of each version's own score, as `[baseline, candidate]`.
    pub fn score_intervals(&self, weights: &[f64]) -> [[f64; 2]; 2] {
        [0, 1].map(|side| {
            let score = |tally: &Tally| {
                weights.iter().enumerate().map(|(at, share)| share * tally.metric(at)[side]).sum()
            };
            let scores: Vec<_> = self.cases.iter().map(|(t, weight)| (score(t), *weight)).collect();
            weighted_interval(&scores, STOPPED)
        })
    }

    /// One stratum against the background of the others, once a case of each has been seen.
    pub fn group(&self, stratum: Stratum) -> Option<Group> {
        let part = |inside: bool| {
            let cases = self.cases.iter().filter(|(tally, _)| (tally.stratum == stratum) == inside);
            Part::new(cases)
        };
        let group = Group { own: part(true), rest: part(false) };
        (!group.own.gains.is_empty() && !group.rest.gains.is_empty()).then_some(group)
    }

    fn estimate(&self, within: impl Fn(&Tally) -> bool, value: impl Fn(&Tally) -> f64) -> Estimate {
        let cases = self.cases.iter().filter(|(tally, _)| within(tally));
        Estimate::weighted(
            &cases.map(|(tally, weight)| (value(tally), *weight)).collect::<Vec<_>>(),
        )
    }
}

/// Some cases' gains, with their variance split into its two sources.
struct Part {
    gains: Vec<f64>,
    /// The number of cases that these stand for.
    weight: f64,
    repeats: f64,
    /// The variance of a case's mean that comes from replay noise, as repeats show it.
    noise: f64,
}

impl Part {
    fn new<'a>(cases: impl Iterator<Item = &'a (&'a Tally, f64)> + Clone) -> Self {
        let tallies = cases.clone().map(|(tally, _)| tally);
        let repeats = tallies.clone().map(|tally| tally.repeats()).sum::<usize>() as f64;
        let per_pair = tallies.clone().map(|tally| tally.scatter()).sum::<f64>() / repeats.max(1.0);
        let noises: Vec<f64> = tallies.clone().map(|t| per_pair / t.pairs.len() as f64).collect();
        Self {
            gains: tallies.map(|tally| tally.gain()).collect(),
            weight: cases.map(|(_, weight)| weight).sum(),
            repeats,
            noise: mean(&noises),
        }
    }

    /// The variance that noise does not explain: the edit really moves cases by different amounts.
    fn spread(&self) -> f64 {
        (variance(&self.gains) - self.noise).max(0.0)
    }

    fn freedom(&self) -> f64 {
        self.gains.len() as f64 - 1.0
    }
}

/// A stratum that may be too small to show its own variance. Its noise comes from its own repeats,
/// since it may be noisier than the rest. How far the edit moves single cases comes from all cases.
pub(super) struct Group {
    own: Part,
    rest: Part,
}

impl Group {
    /// The stratum's share of all cases.
    pub fn share(&self) -> f64 {
        self.own.weight / (self.own.weight + self.rest.weight)
    }

    /// The gain in this stratum. It proves nothing until there are repeats.
    pub fn gain(&self) -> Estimate {
        self.estimate(&self.own.gains, self.spread())
    }

    /// The gain without the case that gained most, unless that is the only one.
    pub fn gain_without_best(&self) -> Option<Estimate> {
        let mut gains = self.own.gains.clone();
        gains.sort_by(f64::total_cmp);
        gains.pop();
        (!gains.is_empty()).then(|| self.estimate(&gains, self.rest.spread()))
    }

    /// A standard error that needs no repeats, for deciding whether to pay for some.
    pub fn rough_error(&self) -> f64 {
        let per_case = if self.own.repeats > 0.0 {
            self.own.noise + self.spread()
        } else {
            variance(&self.own.gains).max(variance(&self.rest.gains))
        };
        (per_case / self.own.gains.len() as f64).sqrt()
    }

    /// Whether replaying this stratum would tell more about its gain than replaying the others.
    pub fn needs_repeats(&self) -> bool {
        self.own.repeats < 4.0 || self.own.noise >= self.rest.spread()
    }

    pub fn repeats(&self) -> f64 {
        self.own.repeats
    }

    fn borrowed(&self) -> f64 {
        self.rest.freedom().min(MOST_BORROWED)
    }

    fn spread(&self) -> f64 {
        let (own, borrowed) = (self.own.freedom(), self.borrowed());
        (own * self.own.spread() + borrowed * self.rest.spread()) / (own + borrowed).max(1.0)
    }

    fn estimate(&self, gains: &[f64], spread: f64) -> Estimate {
        let count = gains.len() as f64;
        let noise = Estimate {
            mean: mean(gains),
            variance: self.own.noise / count,
            freedom: self.own.repeats,
            skew: 0.0,
        };
        let freedom = self.own.freedom() + self.borrowed();
        noise.plus(Estimate { mean: 0.0, variance: spread / count, freedom, skew: 0.0 })
    }
}
