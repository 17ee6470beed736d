//! One look at the evidence: keep, stop, or replay more.

use std::ops::ControlFlow::{self, Break, Continue};

use super::evidence::{Evidence, Group};
use super::schedule::Need;
use super::{Aim, Cause, Comparison, Gate, STAGE, Stratum, Verdict};
use crate::stats::{Estimate, TIE};

// Evidence is counted in sigmas (see `Estimate::sigmas_above`). These bars were set together by
// simulation, so that all looks at both claims keep under 5% of useless edits: docs/figures.md.

/// Proves a gain while more looks may follow.
const PROOF: f64 = 2.1;
/// Added to that at the first look, and fading after it: ten pairs prove only a plain win.
const EARLY: f64 = 0.6;
/// Added to both bars for [`Aim::SureGain`].
const SURE: f64 = 0.3;
/// Proves a gain on the complaints, or a loss that cuts the replays short.
const STRICT: f64 = 2.6;
/// Proves a gain at the last look, and settles side questions.
const CLEAR: f64 = 2.0;
/// Worth following up.
const HINT: f64 = 1.3;
/// The evidence needed to go on starts here, and rises with the square root of the stages spent.
const PROMISE_START: f64 = -1.45;
const PROMISE_RISE: f64 = 1.04;

/// The gain on the complaints that must be within reach for them to get repeats of their own.
const FIX: f64 = 0.35;
/// A metric or a stratum that falls by more than this is wrecked.
const WRECK: f64 = 0.2;
/// The loss that [`Aim::NoLoss`] tolerates.
const TOLERANCE: f64 = 0.02;
/// A few equal gains have no variance, and would look certain to a t-test.
const FEWEST_DIFFERENCES: usize = 6;
/// A win whose interval holds zero is tried on more cases, up to so many.
const ENOUGH_CASES: usize = 3 * STAGE;
/// The strata that an edit may not wreck.
const GUARDED: [(Stratum, Cause); 2] =
    [(Stratum::Praised, Cause::PraisedWrecked), (Stratum::Complaint, Cause::ComplaintsWrecked)];

/// An answer, unless the look breaks off to have these cases replayed first.
type OrReplay<T> = ControlFlow<Vec<usize>, T>;

/// The evidence at one moment, and the rules to read it by.
pub(super) struct Look<'a> {
    gate: &'a Gate,
    evidence: Evidence<'a>,
    gain: Estimate,
    complaints: Option<Group>,
    /// No more replays can be had, or they would only repeat themselves.
    last: bool,
}

impl<'a> Look<'a> {
    pub fn new(gate: &'a Gate, last: bool) -> Self {
        let evidence = Evidence::new(&gate.tallies);
        // Where complaints are the majority, the mean already speaks for them.
        let complaints =
            evidence.group(Stratum::Complaint).filter(|group| group.share() <= 0.5 + TIE);
        let gain = evidence.gain();
        Self { gate, evidence, gain, complaints, last }
    }

    /// The decision, or else the cases to replay next.
    pub fn decide(&self) -> OrReplay<Comparison> {
        if self.gain.sigmas_above(self.floor()) <= -STRICT {
            return Continue(self.report(Cause::BeyondMaxDrop, self.gain, STRICT));
        }
        if let Some((cause, gain, bar)) = self.win() {
            if let Some(wreck) = self.wreck()? {
                return Continue(self.report(wreck, gain, bar));
            }
            self.rule_out_breakage(gain, bar)?;
            return Continue(self.report(cause, gain, bar));
        }
        for need in self.useful_replays() {
            self.replay(need)?;
        }
        Continue(self.report(self.failure(), self.gain, self.bar()))
    }

    /// Leaves the look with the replays that serve `need`, if there are any.
    fn replay(&self, need: Need) -> OrReplay<()> {
        let cases = self.gate.step(need);
        if cases.is_empty() { Continue(()) } else { Break(cases) }
    }

    fn bar(&self) -> f64 {
        let bar = if self.last { CLEAR } else { PROOF + EARLY / self.stages().max(1.0) };
        if self.gate.rules.aim == Aim::SureGain { bar + SURE } else { bar }
    }

    /// The gain below which the candidate is beyond `max_drop`.
    fn floor(&self) -> f64 {
        -self.gate.rules.max_drop * self.scores(&self.metrics())[0] - TIE
    }

    /// The claim that is proven, with the estimate and the bar that prove it.
    fn win(&self) -> Option<(Cause, Estimate, f64)> {
        if self.evidence.differences() >= FEWEST_DIFFERENCES {
            if self.gain.sigmas_above(0.0) >= self.bar() {
                return Some((Cause::GainProven, self.gain, self.bar()));
            }
            // A few ties do not show that the other cases hold.
            let sampled = self.seen_all() || self.evidence.cases() >= 2 * STAGE;
            if let Some(gain) = self.gain_with_complaints_fixed().filter(|_| sampled) {
                if gain.sigmas_above(0.0) >= CLEAR {
                    return Some((Cause::GainProven, gain, CLEAR));
                }
                if self.last && self.rest_holds() && gain.mean > 0.0 {
                    return Some((Cause::ComplaintsFixed, gain, CLEAR));
                }
            }
        }
        // A rule may matter to a few cases only, so none that can be replayed is left out.
        let no_loss = self.gate.rules.aim == Aim::NoLoss
            && self.seen_all()
            && self.gain.mean >= self.floor()
            && self.gain.sigmas_above(-TOLERANCE) >= self.bar();
        no_loss.then(|| (Cause::NoLossProven, self.gain, self.bar()))
    }

    /// The overall gain, if the complaints are proven to gain on more than one case. Their
    /// difference from the other cases is then an effect, and no longer counts as error.
    fn gain_with_complaints_fixed(&self) -> Option<Estimate> {
        let group = self.complaints.as_ref()?;
        let (gain, others) = (group.gain(), group.gain_without_best()?);
        let fixed = gain.sigmas_above(0.0) >= STRICT
            && others.sigmas_above(0.0) >= HINT
            && others.mean >= gain.mean / 2.0;
        fixed.then(|| {
            let rest = self.evidence.gain_outside(Stratum::Complaint);
            group.gain().times(group.share()).plus(rest.times(1.0 - group.share()))
        })
    }

    /// Leaves the look with more cases, if those not yet replayed could hide enough breakage to
    /// outweigh a proven gain.
    fn rule_out_breakage(&self, gain: Estimate, bar: f64) -> OrReplay<()> {
        let [low, _] = self.evidence.gain_interval(gain, self.scores(&self.metrics()), bar);
        if low > 0.0 || self.seen_all() || self.evidence.cases() >= ENOUGH_CASES {
            return Continue(());
        }
        // The room for breakage shrinks in proportion to the pairs, so ask for no more than that.
        let needed = (self.evidence.even_pairs() * -low / gain.mean).ceil().max(1.0) as usize;
        let mut cases = self.gate.step(Need::All);
        cases.truncate(needed.min(ENOUGH_CASES - self.evidence.cases()));
        Break(cases)
    }

    /// Whether every case that can be replayed has been.
    fn seen_all(&self) -> bool {
        self.last || self.gate.schedule().unseen(Need::All).is_empty()
    }

    fn rest_holds(&self) -> bool {
        self.evidence.gain_outside(Stratum::Complaint).sigmas_above(0.0) > -HINT
    }

    /// What a winning edit wrecks. A fall that may be noise is replayed until it is clear or gone;
    /// if the replays end first, it stands as measured.
    fn wreck(&self) -> OrReplay<Option<Cause>> {
        let metric = |i| (Cause::MetricWrecked(i), self.evidence.metric_gain(i), Need::All);
        let mut parts: Vec<_> = (0..self.gate.weights.len()).map(metric).collect();
        for (stratum, cause) in GUARDED {
            match self.evidence.group(stratum) {
                Some(group) => parts.push((cause, group.gain(), Need::Only(stratum))),
                None if self.gate.seen(stratum).count() == 0 => {
                    self.replay(Need::Unseen(stratum))?
                }
                None => {}
            }
        }
        parts.retain(|(_, gain, _)| gain.mean < -WRECK - TIE);
        if let Some((cause, ..)) = parts.iter().find(|part| part.1.sigmas_above(-WRECK) <= -CLEAR) {
            return Continue(Some(*cause));
        }
        let Some(&(cause, _, need)) = parts.first() else { return Continue(None) };
        self.replay(need)?;
        Continue(Some(cause))
    }

    /// The replays that could still lead to a keep, the most useful first.
    fn useful_replays(&self) -> Vec<Need> {
        let mut needs = Vec::new();
        if let Some(gain) = self.gain_with_complaints_fixed() {
            if self.rest_holds() || gain.sigmas_above(0.0) > promise(self.stages()) {
                needs.push(Need::All);
            }
        } else if let Some(group) = self.complaints.as_ref().filter(|group| may_be_fixed(group)) {
            needs.extend(group.needs_repeats().then_some(Need::Only(Stratum::Complaint)));
            needs.push(Need::Besides(Stratum::Complaint));
            needs.push(Need::All);
        }
        let level = if self.gate.rules.aim == Aim::NoLoss { -TOLERANCE } else { 0.0 };
        let moved = self.evidence.differences() > 0 || self.gate.rules.aim == Aim::NoLoss;
        if moved && self.gain.sigmas_above(level) > promise(self.stages()) {
            needs.push(Need::All);
        }
        // An edit often touches a few complaints and nothing else.
        let complaints = self.gate.seen(Stratum::Complaint);
        if complaints.clone().count() < 2 * STAGE
            && complaints.clone().all(|t| t.differences() == 0)
        {
            needs.push(Need::Unseen(Stratum::Complaint));
        }
        needs
    }

    /// How many stages' worth of evidence there is on the mean.
    fn stages(&self) -> f64 {
        self.evidence.even_pairs() / STAGE as f64
    }

    /// Why an edit without a win is not kept.
    fn failure(&self) -> Cause {
        if self.gain.mean < self.floor() {
            Cause::BeyondMaxDrop
        } else if self.evidence.differences() == 0 {
            Cause::NoDifference
        } else if self.gain.sigmas_above(0.0) <= -self.bar() {
            Cause::LossProven
        } else if let Some(cause) = self.plain_wreck() {
            cause
        } else if self.gate.room_to_test() == 0 {
            Cause::OutOfReplays
        } else {
            Cause::Futile
        }
    }

    /// A wreck that needs no more replays to be seen. It may be what kept a gain from being proven.
    fn plain_wreck(&self) -> Option<Cause> {
        let metric = (0..self.gate.weights.len())
            .find(|&index| self.evidence.metric_gain(index).sigmas_above(-WRECK) <= -STRICT);
        let is_wrecked = |group: Group| group.gain().mean + STRICT * group.rough_error() < -WRECK;
        let mut strata = GUARDED.into_iter();
        let stratum =
            strata.find(|&(stratum, _)| self.evidence.group(stratum).is_some_and(is_wrecked));
        metric.map(Cause::MetricWrecked).or(stratum.map(|(_, cause)| cause))
    }

    /// The result when too few cases were scored: the means so far, and no claim about them.
    pub fn too_few(&self) -> Comparison {
        self.report(Cause::ReplaysFailed, Estimate { freedom: 0.0, ..self.gain }, PROOF)
    }

    fn report(&self, cause: Cause, gain: Estimate, bar: f64) -> Comparison {
        let (verdict, metrics) = (cause.verdict(), self.metrics());
        let [baseline, candidate] = self.scores(&metrics);
        let mut interval = self.evidence.gain_interval(gain, [baseline, candidate], bar);
        if verdict == Verdict::Unproven {
            // What the test did not rule out, the interval must not either.
            interval[0] = interval[0].min(0.0);
        }
        let hinted = |gain: Estimate| gain.sigmas_above(0.0) >= HINT;
        let promising = hinted(gain) || self.complaints.as_ref().is_some_and(|g| hinted(g.gain()));
        Comparison {
            verdict,
            cause,
            baseline,
            candidate,
            interval,
            score_intervals: self.evidence.score_intervals(&self.gate.weights),
            metrics,
            cases: self.evidence.cases(),
            pairs: self.gate.pairs,
            near_miss: verdict == Verdict::Unproven && gain.mean > 0.0 && promising,
            harmed: Vec::new(),
        }
    }

    fn metrics(&self) -> Vec<[f64; 2]> {
        (0..self.gate.weights.len()).map(|index| self.evidence.metric(index)).collect()
    }

    /// The weighted means, as `[baseline, candidate]`.
    fn scores(&self, metrics: &[[f64; 2]]) -> [f64; 2] {
        [0, 1].map(|side| {
            let weighted =
                metrics.iter().zip(&self.gate.weights).map(|(m, weight)| m[side] * weight);
            weighted.sum::<f64>().clamp(0.0, 1.0)
        })
    }
}

/// The evidence that justifies more replays after so many stages.
fn promise(stages: f64) -> f64 {
    PROMISE_START + PROMISE_RISE * stages.sqrt()
}

/// Whether a real fix of more than one complaint is still plausible.
fn may_be_fixed(complaints: &Group) -> bool {
    let (gain, error) = (complaints.gain().mean, complaints.rough_error());
    let shared = |others: Estimate| others.sigmas_above(gain / 2.0) > -CLEAR;
    gain + CLEAR * error >= FIX
        && gain > error * promise(complaints.repeats() / (2 * STAGE) as f64)
        && complaints.gain_without_best().is_some_and(shared)
}
