//! Feeds the gate with replays of both versions until it decides.

use rand::seq::SliceRandom;
use skillopt_base::text::count;

use super::experiment::Experiment;
use super::plan::Fitted;
use super::{Reason, Report, ScoredAnswer};
use crate::evaluator::{Evaluator, Source, Task};
use crate::gate::{Aim, Gate, Pair, Rules, Step, Stratum};
use crate::session::Seed;
use crate::{Case, Comparison, Document, Failure, Signal, Verdict};

pub struct Compared {
    pub comparison: Comparison,
    /// Both sides of each scored pair, the live version's first.
    pub answers: Vec<ScoredAnswer>,
}

impl Compared {
    fn side(&self, candidate: bool) -> impl Iterator<Item = &ScoredAnswer> {
        self.answers.iter().filter(move |answer| answer.candidate == candidate)
    }

    pub fn case_ids(&self) -> Vec<String> {
        let ids: std::collections::BTreeSet<_> =
            self.answers.iter().map(|a| a.case.clone()).collect();
        ids.into_iter().collect()
    }

    pub fn unanswered(&self) -> [usize; 2] {
        [false, true].map(|side| self.side(side).map(|scored| scored.answer.unanswered).sum())
    }

    /// Whether the edit sends the actor after things that the recordings do not hold: in a third
    /// more of its replays than the live version.
    pub fn is_blind(&self) -> bool {
        let [live, candidate] =
            [false, true].map(|side| self.side(side).filter(|s| s.answer.unanswered > 0).count());
        candidate > live && 3 * (candidate - live) >= self.side(true).count()
    }
}

impl Experiment<'_> {
    /// A new gate, and the cases that it numbers.
    fn gate(&self, aim: Aim, fitted: &Fitted) -> (Gate, Vec<&Case>) {
        let (subject, max_pairs) = (self.subject, fitted.plan.max_replays / 2);
        let cases = subject.evidence.pick(&self.source.split.gate);
        let rules = Rules {
            min_cases: subject.limits.min_cases,
            max_drop: subject.limits.max_drop,
            max_pairs,
            aim,
        };
        let weights = subject.metrics.iter().map(|metric| metric.weight).collect();
        let strata = cases.iter().map(|case| stratum(case)).collect();
        (Gate::new(strata, weights, rules, self.seed.derive("gate").0), cases)
    }

    /// The cases that the gate will start with, whatever the edit.
    pub fn first_cases(&self, fitted: &Fitted) -> Vec<&Case> {
        let (mut gate, cases) = self.gate(Aim::Gain, fitted);
        match gate.next() {
            Step::Replay(step) => step.into_iter().map(|at| cases[at]).collect(),
            Step::Done(_) => Vec::new(),
        }
    }

    pub async fn compare(
        &self,
        candidate: &Document,
        aim: Aim,
        fitted: &Fitted,
        report: &mut Report,
    ) -> Result<Compared, Failure> {
        let (gate, cases) = self.gate(aim, fitted);
        let versions = [&self.subject.live, candidate];
        feed(gate, &cases, versions, self.evaluator, self.seed, report).await
    }

    /// A winner's mean per metric on fresh replays, its score's interval, and their number. Its
    /// score in the gate is flattered by having won, unless that score never varied. `None` keeps
    /// the gate's.
    pub async fn measure_afresh(
        &self,
        winner: &Document,
        compared: &Compared,
        most: usize,
    ) -> Option<(Vec<f64>, [f64; 2], usize)> {
        let scores =
            |answer: &ScoredAnswer| answer.scores.iter().map(|s| s.score).collect::<Vec<_>>();
        let first = scores(compared.side(true).next()?);
        if compared.side(true).all(|answer| scores(answer) == first) {
            return None;
        }
        let mut cases: Vec<_> = self.subject.evidence.cases.iter().collect();
        cases.shuffle(&mut self.seed.derive("fresh cases").rng());
        cases.truncate(most);
        self.optimizer
            .step(format!("Measuring the winner afresh on {}", count(cases.len(), "case")));
        let results =
            self.evaluator.replay_each(winner, &cases, self.seed.derive("fresh")).await.ok()?;
        let scored: Vec<_> = results.into_iter().flatten().collect();
        let totals: Vec<_> = scored.iter().map(|one| self.evaluator.total(one)).collect();
        let (_, interval) = crate::stats::mean_interval(&totals);
        (2 * scored.len() >= cases.len())
            .then(|| (self.evaluator.means(&scored), interval, scored.len()))
    }
}

/// Replays `cases` under both `versions`, the baseline first, for as long as `gate` asks.
pub async fn feed(
    mut gate: Gate,
    cases: &[&Case],
    versions: [&Document; 2],
    evaluator: &Evaluator<'_>,
    seed: Seed,
    report: &mut Report,
) -> Result<Compared, Failure> {
    let (mut answers, mut out_of_budget) = (Vec::new(), None);
    let comparison = loop {
        let step = match gate.next() {
            Step::Replay(step) => step,
            Step::Done(comparison) => break comparison,
        };
        let more = if report.replays == 0 { "case" } else { "more case" };
        evaluator
            .session
            .optimizer
            .step(format!("Replaying and scoring {} under both versions", count(step.len(), more)));
        // One version after the other, so that a server's prefix cache is hit.
        let sides = versions.into_iter().flat_map(|v| step.iter().map(move |&at| (v, at)));
        let tasks = sides.zip(report.replays..).map(|((version, at), serial)| {
            let seed = seed.derive(format!("gate {serial} {}", cases[at].id));
            Task { source: Source::Replay(version), case: cases[at], seed }
        });
        report.replays += 2 * step.len();
        let mut before = match evaluator.run(&tasks.collect::<Vec<_>>()).await {
            // The estimate was too low. What has been paid for may still give a verdict.
            Err(failure) if failure.reason == Reason::Budget => {
                out_of_budget = Some(failure);
                gate.stop();
                continue;
            }
            results => results?,
        };
        let after = before.split_off(step.len());
        for (at, pair) in step.into_iter().zip(before.into_iter().zip(after).map(|(b, a)| b.zip(a)))
        {
            gate.record(
                at,
                pair.as_ref().map(|(b, a)| Pair { baseline: b.values(), candidate: a.values() }),
            );
            let sides =
                pair.into_iter().flat_map(|(before, after)| [(false, before), (true, after)]);
            answers.extend(sides.map(|(candidate, scored)| ScoredAnswer {
                case: cases[at].id.clone(),
                candidate,
                answer: scored.answer,
                scores: scored.scores,
            }));
        }
    };
    report.cases = comparison.cases;
    if comparison.verdict == Verdict::TooFewPairs {
        return Err(out_of_budget.unwrap_or_else(|| evaluator.why_too_few()));
    }
    if out_of_budget.is_some() {
        report.notes.push("The spending cap ended the replays early.".into());
    }
    Ok(Compared { comparison, answers })
}

pub fn stratum(case: &Case) -> Stratum {
    match case.reaction() {
        Some(Signal::Praise) => Stratum::Praised,
        Some(signal) if signal.is_complaint() => Stratum::Complaint,
        _ => Stratum::Other,
    }
}
