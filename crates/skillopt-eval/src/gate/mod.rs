//! The gate: decides from paired replays whether a candidate is better than the baseline.
//!
//! It is a state machine without I/O. The caller asks for the next step, replays those
//! cases under both versions, records the scores and asks again. docs/figures.md gives
//! its error rates.
//!
//! A stage replays about ten cases. The first has four places for the cases that an edit aims at and
//! two for praised ones, and means weigh each kind by its share of all cases. Repeats sharpen a
//! case's mean, and never count as more cases. Evidence is in sigmas: the normal deviate with the
//! same one-sided p-value as the paired t-test. After `s` stages:
//!
//! | Decision | When |
//! |---|---|
//! | Keep | The gain is above `2.1 + 0.6/s` sigmas, or 2.0 if no replays are left. Six pairs must differ. |
//! | Keep a fix | The aimed cases gain by 2.6 sigmas, half of that holds without the best one, and the rest are not down. |
//! | Drop a rule of ours | The gain is above -0.02 by the same bar. |
//! | Stop | The gain is below `1.04√s - 1.4` sigmas, a fall beyond `max_drop` is proven, or 150 pairs are spent. |
//! | Refuse a winner | One metric, the praised cases or the aimed ones fell by more than 0.2. |
//!
//! A small gain that is nearly the same everywhere looks certain to a t-test, and could hide a few
//! broken cases, so up to 30 are replayed while its interval holds zero. With deterministic replays,
//! an edit that moves two complaints and nothing else cannot be told from luck, and is kept.

mod comparison;
mod evidence;
mod harm;
mod look;
#[cfg(test)]
mod properties;
mod schedule;
mod tally;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::ControlFlow;

pub use comparison::{Cause, Comparison, Harm, Verdict};
use harm::Suspects;
use look::Look;
use schedule::{Need, Schedule};
use tally::Tally;

/// Pairs between two looks at the evidence.
const STAGE: usize = 10;
/// Pairs that the test leaves unspent for each case that looks harmed, so that it can be repeated.
/// They take at most a quarter of the budget.
const RESERVE: usize = 2;

/// How the user reacted to a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stratum {
    Complaint,
    Praised,
    Other,
}

impl Stratum {
    const ALL: [Self; 3] = [Self::Complaint, Self::Praised, Self::Other];
}

/// What an edit has to prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// That it helps.
    Gain,
    /// The same with fewer false alarms, for a verdict that fails someone's build.
    SureGain,
    /// That it costs less than 0.02: for dropping a rule that skillopt added.
    NoLoss,
}

/// The limits of one comparison.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// No verdict rests on fewer distinct cases.
    pub min_cases: usize,
    /// The tolerated fall of the score, relative to the baseline's.
    pub max_drop: f64,
    /// The most scored pairs that the budget allows. Failed pairs are not counted here; as many
    /// again may fail before the gate gives up.
    pub max_pairs: usize,
    /// What the edit has to prove.
    pub aim: Aim,
}

/// The most pairs that the gate has a use for. Most comparisons take a fifth of them.
pub fn default_max_pairs(cases: usize, min_cases: usize) -> usize {
    (15 * cases).min(15 * STAGE).max(min_cases.saturating_mul(2))
}

/// One case's scores under both versions: one per metric, from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pair {
    pub baseline: Vec<f64>,
    pub candidate: Vec<f64>,
}

impl Pair {
    fn scores(&self) -> impl Iterator<Item = &f64> {
        self.baseline.iter().chain(&self.candidate)
    }

    fn is_valid(&self, metrics: usize) -> bool {
        [self.baseline.len(), self.candidate.len()] == [metrics; 2]
            && self.scores().all(|score| (0.0..=1.0).contains(score))
    }
}

/// What the gate wants next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// Replay these cases under both versions, and record each. A case may come more than once;
    /// every replay must be a fresh sample.
    Replay(Vec<usize>),
    Done(Comparison),
}

/// A comparison under way.
#[derive(Debug)]
pub(crate) struct Gate {
    rules: Rules,
    weights: Vec<f64>,
    order: Vec<usize>,
    tallies: Vec<Tally>,
    /// This step's results, held back so that the order of their arrival cannot matter.
    arrived: Vec<(usize, Option<Pair>)>,
    pairs: usize,
    failures: usize,
    /// Failures since the last step that gave a pair.
    outage: usize,
    /// A win that waits for repeats of the cases that look harmed. They stay out of its figures:
    /// repeating only the cases that fell would flatter the edit.
    win: Option<Comparison>,
}

impl Gate {
    /// Starts a comparison on one case per entry of `strata`. `weights` sum to 1.
    pub fn new(strata: Vec<Stratum>, weights: Vec<f64>, rules: Rules, seed: u64) -> Self {
        Self {
            rules,
            weights,
            order: schedule::order(&strata, seed),
            tallies: strata.into_iter().map(Tally::new).collect(),
            arrived: Vec::new(),
            pairs: 0,
            failures: 0,
            outage: 0,
            win: None,
        }
    }

    /// Takes the result of one replay that [`Gate::next`] asked for: `None` if a side failed.
    /// Anything but one score from 0 to 1 per metric is a failure too.
    pub fn record(&mut self, case: usize, pair: Option<Pair>) {
        self.arrived.push((case, pair.filter(|pair| pair.is_valid(self.weights.len()))));
    }

    /// Looks at what was recorded, and decides or asks for more.
    pub fn next(&mut self) -> Step {
        self.take_arrivals();
        let win = match self.win.take().map_or_else(|| self.test(), Step::Done) {
            Step::Done(comparison) if comparison.verdict == Verdict::Better => comparison,
            step => return step,
        };
        self.win = Some(win.clone());
        let suspects = self.suspects();
        let mut cases = suspects.open();
        cases.retain(|&case| self.tallies[case].usable());
        cases.truncate(self.room());
        if cases.is_empty() {
            // A fall that could not be repeated stands: asking a person is the cheaper mistake.
            Step::Done(Comparison { harmed: suspects.harmed(), pairs: self.pairs, ..win })
        } else {
            Step::Replay(cases)
        }
    }

    /// The next step of the test of the mean.
    fn test(&self) -> Step {
        let seen = self.tallies.iter().filter(|tally| tally.seen()).count();
        let fewest = self.rules.min_cases.max(1);
        let mut unseen = self.schedule().unseen(Need::All);
        if seen + unseen.len().min(self.room()) < fewest {
            return Step::Done(Look::new(self, true).too_few());
        }
        unseen.truncate(fewest.max(STAGE).saturating_sub(seen).min(self.room()));
        if !unseen.is_empty() {
            return Step::Replay(unseen);
        }
        let last = self.step(Need::All).is_empty();
        match Look::new(self, last).decide() {
            ControlFlow::Break(cases) => Step::Replay(cases),
            ControlFlow::Continue(comparison) => Step::Done(comparison),
        }
    }

    /// Whether the mean has won, and the last step repeats cases that look harmed.
    pub fn is_checking_harm(&self) -> bool {
        self.win.is_some()
    }

    /// Ends the comparison with the pairs that it has, as if the budget had been no larger.
    pub fn stop(&mut self) {
        self.take_arrivals();
        self.rules.max_pairs = self.pairs;
    }

    fn take_arrivals(&mut self) {
        let mut arrived = std::mem::take(&mut self.arrived);
        // Failures first, so that a case that also gave a pair ends the step as a working one.
        arrived.sort_by(|(_, a), (_, b)| match (a, b) {
            (Some(a), Some(b)) => a.scores().partial_cmp(b.scores()).unwrap_or(Ordering::Equal),
            _ => a.is_some().cmp(&b.is_some()),
        });
        for (case, pair) in arrived {
            if let Some(pair) = pair {
                self.tallies[case].add(pair, &self.weights);
                self.pairs += 1;
                self.outage = 0;
            } else {
                self.tallies[case].failures += 1;
                self.failures += 1;
                self.outage += 1;
            }
        }
    }

    /// The most pairs that this comparison may have.
    fn budget(&self) -> usize {
        self.rules.max_pairs.min(default_max_pairs(self.tallies.len(), self.rules.min_cases))
    }

    /// How many more pairs may be asked for.
    fn room(&self) -> usize {
        let broken = self.outage >= 2 * STAGE || self.failures > self.budget();
        if broken { 0 } else { self.budget().saturating_sub(self.pairs) }
    }

    /// How many of those the test of the mean may have.
    fn room_to_test(&self) -> usize {
        let reserve = (RESERVE * self.suspects().open().len()).min(self.budget() / 4);
        self.room().saturating_sub(reserve)
    }

    fn suspects(&self) -> Suspects {
        Suspects::new(&self.tallies, self.weights.len())
    }

    fn schedule(&self) -> Schedule<'_> {
        Schedule { tallies: &self.tallies, order: &self.order }
    }

    fn step(&self, need: Need) -> Vec<usize> {
        let mut cases = self.schedule().step(need);
        cases.truncate(self.room_to_test());
        cases
    }

    fn seen(&self, stratum: Stratum) -> impl Iterator<Item = &Tally> + Clone {
        self.tallies.iter().filter(move |tally| tally.stratum == stratum && tally.seen())
    }
}
