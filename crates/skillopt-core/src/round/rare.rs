//! A fault so rare that no other case shows it. The gate can then show that an edit does no harm,
//! and only the fault's own evidence can show that it helps. That is no proof, so a person decides.

use std::collections::HashMap;

use skillopt_eval::gate::Verdict;
use skillopt_eval::{Compared, Cut, Scored};
use skillopt_store::text::count;

use super::context::Context;
use super::plan::SCREEN_CASES;
use crate::config::metric::Method;
use crate::{Document, Failure};

/// The live version meets a rare need this well in the gate.
const HARDLY_BROKEN: f64 = 0.9;
/// What noise alone may take off a score that is near its top.
const HARMLESS: f64 = 0.01;
/// On the evidence, the edit must meet the need this well, and better by this much.
pub(super) const MEETS_NEED: f64 = 0.75;
const FIXES: f64 = 0.5;
/// A useless edit wins so many cases and loses none once in 64 times.
const FEWEST_FIXED: usize = 6;
/// A single faulty step is replayed so many times under each version.
const FEWEST_REPLAYS: usize = 2;

/// What replaying the cases that had the fault showed.
pub(super) enum OnEvidence {
    /// The edit fixes it, in so many cases.
    Fixed(usize),
    /// The live version did not make the mistake again.
    NotReproduced,
}

impl Context<'_> {
    /// The place of the metric that holds replays to the round's need, if it has one.
    pub(super) fn need_metric(&self) -> Option<usize> {
        if self.subject.listing.is_some() {
            return Some(0);
        }
        let at = self.subject.metrics.iter().position(|it| matches!(it.method(), Method::Need));
        at.filter(|_| self.source.step().is_some() && self.evaluator.checks_needs())
    }

    /// In how many of the gate's cases the edit newly meets the need, if that is beyond chance and
    /// no case does worse. Where a step is a small part of all work, the budget may end before the
    /// gate has seen enough of the rest.
    pub(super) fn fixed_in_gate(&self, compared: &Compared) -> Option<usize> {
        let (metric, comparison) = (self.need_metric()?, &compared.comparison);
        let mut gains = HashMap::<_, f64>::new();
        for answer in &compared.answers {
            let score = answer.scores[metric].score;
            *gains.entry(&answer.case).or_default() +=
                if answer.candidate { score } else { -score };
        }
        let fixed = gains.values().filter(|&&gain| gain >= FIXES).count();
        let is_harmless = comparison.verdict == Verdict::Unproven
            && comparison.harmed.is_empty()
            && comparison.candidate > comparison.baseline
            && gains.values().all(|&gain| gain > -FIXES);
        (is_harmless && fixed >= FEWEST_FIXED).then_some(fixed)
    }

    /// Just before the faulty steps that the proposer has read, one of each case.
    pub(super) fn faulty_cuts(&self) -> Vec<Cut<'_>> {
        let (evidence, source) = (&self.subject.evidence, self.source);
        let shown = source.shown(evidence).into_iter();
        let faulty = shown.filter_map(|it| it.faulty(source.step()?, &evidence.turns));
        let replayable = faulty.filter(|cut| !cut.case.has_media);
        let mut cuts: Vec<_> = replayable.map(|cut| self.evaluator.fitted(cut)).collect();
        cuts.dedup_by_key(|cut| &cut.case.id);
        cuts.truncate(SCREEN_CASES);
        cuts
    }

    /// How `edited` does on the evidence, if the fault is rare and the rest is unharmed.
    pub(super) async fn try_on_evidence(
        &self,
        edited: &Document,
        Compared { comparison, .. }: &Compared,
    ) -> Result<Option<OnEvidence>, Failure> {
        let live = &self.subject.live;
        let cuts: Vec<_> = self.faulty_cuts().into_iter().map(Cut::in_detail).collect();
        // Most requests that reached the skill did so under the live description.
        let is_rare = self.subject.listing.is_some()
            || self.need_metric().is_some_and(|at| comparison.metrics[at][0] >= HARDLY_BROKEN);
        let is_harmless = comparison.verdict == Verdict::Unproven
            && comparison.candidate >= comparison.baseline - HARMLESS;
        if !is_rare || !is_harmless || cuts.is_empty() {
            return Ok(None);
        }
        let cases = count(cuts.len(), "case");
        self.session.step(format!(
            "The fault is rare, so both versions are tried on the {cases} that had it"
        ));
        let mut means = Vec::new();
        for (side, version) in [live, edited].into_iter().enumerate() {
            let (text, mut scored) = (self.harness.text(version), Vec::new());
            for repeat in 0..FEWEST_REPLAYS.div_ceil(cuts.len()) {
                let seed = self.seed.derive(format!("rare {side} {repeat}"));
                match self.evaluator.check_each(&text, &cuts, seed).await {
                    Err(failure) if failure.is_over_budget() => return Ok(None),
                    more => scored.extend(more?.into_iter().flatten()),
                }
            }
            means.extend((scored.len() >= FEWEST_REPLAYS).then(|| Scored::means(&scored)[0]));
        }
        let [old, new] = means[..] else { return Ok(None) };
        Ok(match () {
            () if old >= MEETS_NEED => Some(OnEvidence::NotReproduced),
            () => {
                (new >= MEETS_NEED && new - old >= FIXES).then_some(OnEvidence::Fixed(cuts.len()))
            }
        })
    }
}
