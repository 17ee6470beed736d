//! Compares two texts: feeds the gate with replays of both until it decides.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use skillopt_model::session::{Failure, Seed};
use skillopt_store::text::count;

use crate::case::{Case, Signal};
use crate::evaluator::Judging;
use crate::gate::{self, Comparison, Gate, Pair, Rules, Stratum, Verdict};
use crate::{Answer, Cut, Evaluator, Focus, Receipt, Score, Source, Step, Task};

/// At least one case in so many looks for harm away from the step, if `min_cases` leaves room.
const ELSEWHERE_EVERY: usize = 4;

/// What a comparison is to show, and what it may take.
#[derive(Debug, Clone, Copy)]
pub struct Terms<'a> {
    /// The gate's limits.
    pub rules: Rules,
    /// The step that the second text is to improve. Without one, the changed lines decide.
    pub step: Option<&'a Step>,
    /// No look after the first begins if it would take the session past so many tokens.
    pub max_tokens: u64,
    /// Decides the order of the cases and the models' sampling.
    pub seed: Seed,
}

/// One of the gate's replays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScoredAnswer {
    /// The case's id.
    pub case: String,
    /// Whether the candidate answered, rather than the live version.
    pub candidate: bool,
    /// What it answered.
    pub answer: Answer,
    /// One per metric, in the order of the round's report.
    pub scores: Vec<Score>,
    /// What lets a later round use it again.
    #[serde(default, skip_serializing)]
    pub receipt: Option<Receipt>,
}

/// The gate's verdict, and the replays behind it.
#[derive(Debug, Clone)]
pub struct Compared {
    /// The verdict. It knows each case by its index among those given.
    pub comparison: Comparison,
    /// Both sides of each scored pair, the first text's first.
    pub answers: Vec<ScoredAnswer>,
    /// Whether replays took single steps rather than whole tasks.
    pub is_stepwise: bool,
    /// Whether the budget ended the replays before the gate would have.
    pub was_cut_short: bool,
    /// Whether the second text met the first open need, in each replay for which code can tell.
    pub need_met: Vec<bool>,
}

impl Compared {
    /// The second text's replays, or the first's.
    pub fn side(&self, candidate: bool) -> impl Iterator<Item = &ScoredAnswer> {
        self.answers.iter().filter(move |answer| answer.candidate == candidate)
    }
}

/// Replays `cases` under both `texts`, the baseline first, for as long as the gate asks. Each case
/// must be a task of its own.
pub async fn compare(
    evaluator: &Evaluator<'_>,
    texts: [&str; 2],
    cases: &[&Case],
    terms: Terms<'_>,
) -> Result<Compared, Failure> {
    let (session, cuts) = (evaluator.session, cuts(evaluator, texts, cases, &terms));
    let strata = cuts.iter().map(|cut| stratum(cut, terms.step)).collect();
    let weights = evaluator.metrics().iter().map(|metric| metric.weight).collect();
    let mut gate = Gate::new(strata, weights, terms.rules, terms.seed.derive("gate").0);
    let (mut answers, mut replays, before) = (Vec::new(), 0, session.spent().tokens);
    let (mut is_stepwise, mut was_cut_short, mut out_of_budget) = (false, false, None);
    let mut need_met = Vec::new();
    let comparison = loop {
        let batch = match gate.next() {
            gate::Step::Replay(batch) => batch,
            gate::Step::Done(comparison) => break comparison,
        };
        let spent = session.spent().tokens;
        let next = (spent - before) * 2 * batch.len() as u64 / replays.max(1) as u64;
        if answers.len() >= 2 * terms.rules.min_cases && spent + next > terms.max_tokens {
            was_cut_short = true;
            gate.stop();
            continue;
        }
        let more = if replays == 0 { "case" } else { "more case" };
        session.step(format!(
            "Replaying and scoring {} under both versions",
            count(batch.len(), more)
        ));
        // One version after the other, so that a server's prefix cache is hit.
        let sides = texts.into_iter().flat_map(|text| batch.iter().map(move |&at| (text, at)));
        let tasks = sides.zip(replays..).map(|((text, at), serial)| {
            let seed = terms.seed.derive(format!("gate {serial} {}", cases[at].id));
            Task { source: Source::Replay(text), cut: cuts[at], seed }
        });
        replays += 2 * batch.len();
        // Harm must not rest on one slip of the judge, handed out again.
        let judging = if gate.is_checking_harm() { Judging::Afresh } else { Judging::Once };
        let run = evaluator.run_judging(&tasks.collect::<Vec<_>>(), judging).await;
        let mut old = match run {
            // The estimate was too low. What has been paid for may still give a verdict.
            Err(failure) if failure.is_over_budget() => {
                (was_cut_short, out_of_budget) = (true, Some(failure));
                gate.stop();
                continue;
            }
            results => results?,
        };
        let new = old.split_off(batch.len());
        for (at, pair) in batch.into_iter().zip(old.into_iter().zip(new).map(|(a, b)| a.zip(b))) {
            is_stepwise |= cuts[at].is_stepwise();
            let scores =
                pair.as_ref().map(|(a, b)| Pair { baseline: a.values(), candidate: b.values() });
            gate.record(at, scores);
            let new = pair.as_ref().map(|(_, new)| &new.answer);
            need_met.extend(new.and_then(|answer| evaluator.meets_need(cuts[at], answer)));
            let sides = pair.into_iter().flat_map(|(old, new)| [(false, old), (true, new)]);
            answers.extend(sides.map(|(candidate, scored)| ScoredAnswer {
                case: cases[at].id.clone(),
                candidate,
                answer: scored.answer,
                scores: scored.scores,
                receipt: scored.receipt,
            }));
        }
    };
    if comparison.verdict == Verdict::TooFewPairs {
        return Err(out_of_budget.unwrap_or_else(|| evaluator.why_too_few()));
    }
    Ok(Compared { comparison, answers, is_stepwise, was_cut_short, need_met })
}

/// Cases that never reach the step show whether the edit harms other work. If there are too few
/// of those, some that do reach it are cut elsewhere.
fn cuts<'a>(
    evaluator: &Evaluator<'_>,
    texts: [&'a str; 2],
    cases: &[&'a Case],
    terms: &Terms<'a>,
) -> Vec<Cut<'a>> {
    let Some(step) = terms.step else { return evaluator.cuts(cases, Focus::Change(texts)) };
    let mut cuts = evaluator.cuts(cases, Focus::Step(step));
    let mut reaching: Vec<_> = (0..cuts.len()).filter(|&at| cuts[at].leads_to(step)).collect();
    let wanted = (cuts.len() / ELSEWHERE_EVERY).saturating_sub(cuts.len() - reaching.len());
    let spare = wanted.min(reaching.len().saturating_sub(terms.rules.min_cases));
    reaching.shuffle(&mut terms.seed.derive("elsewhere").rng());
    for at in reaching.into_iter().take(spare) {
        cuts[at] = evaluator.fitted(Cut::besides(cases[at], step));
    }
    cuts
}

/// The gate follows up on the cases that an edit is aimed at, and guards those that were praised.
fn stratum(cut: &Cut<'_>, step: Option<&Step>) -> Stratum {
    match cut.case.reaction() {
        Some(Signal::Praise) => Stratum::Praised,
        _ if step.map_or(cut.case.is_complaint(), |step| cut.leads_to(step)) => Stratum::Complaint,
        _ => Stratum::Other,
    }
}
