//! Fits a round to its budget before anything is spent.

use skillopt_eval::gate::default_max_pairs;
use skillopt_eval::guard;
use skillopt_eval::{Cut, Evaluator, Focus};
use skillopt_model::budget::Amount;
use skillopt_model::session::{Checkpoint, Seed, Session};

use super::context::Context;
use super::source::{self, Source};
use super::{Round, Stop, Subject, skip};
use crate::config::Budget;
use crate::config::shortage;
use crate::history::History;
use crate::replay::Harness;
use crate::{
    Job, Models, Optimizer, Origin, Plan, Reason, Report, Result, Spent, findings, propose,
};

/// Unless its cap was raised, a round goes past so many tokens only to reach a first verdict.
const USUAL_TOKENS: u64 = 400_000;
/// A winner is measured afresh on so many cases at most.
const FRESH_CASES: usize = 30;
/// Each draft is screened on so many of the cases that the proposer saw.
pub const SCREEN_CASES: usize = 4;
/// So many cases stand for all in an estimate.
const SAMPLE: usize = 30;

/// What a round would do without a cap, and what each part costs.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quote {
    drafts: usize,
    seen: usize,
    /// Replays of the live version that show the proposer what goes wrong.
    probes: usize,
    gate_cases: usize,
    min_cases: usize,
    /// Whether the models are so slow that every replay is felt.
    is_slow: bool,
    replay: Spent,
    /// Drafting one idea and checking it against the rules.
    draft: Spent,
    /// Reading moments, and writing and trying a check.
    once: Spent,
    /// What must stay free for the calls that are running.
    headroom: Amount,
}

#[derive(Debug, Clone)]
pub struct Fitted {
    pub plan: Plan,
    pub fresh_cases: usize,
    /// Past so many tokens, nothing is begun that the verdict can do without.
    pub allowance: u64,
    /// Past so many, another draft would take what the gate needs.
    pub for_drafts: u64,
}

/// The fullest plan that the caps allow. `programs` tells whether its commands can be started: a
/// mistyped one is found before it can use up one of the day's rounds.
pub(super) fn fit(context: &Context<'_>, programs: Result<()>) -> Result<Fitted, Stop> {
    if let Err(error) = programs {
        return Err(
            Report { failure_lasts: true, ..Report::failed(Reason::ReplayFailed, &error) }.into()
        );
    }
    let Context { workspace, models, subject, source, session, evaluator, .. } = context;
    let (drafts, caps) = (workspace.config.round.drafts, &workspace.config.budget);
    let quote = quote(subject, source, session, evaluator, models, drafts)?;
    // What an interrupted run has paid for is part of the plan, and is not paid for again.
    let left = session.remaining()? + session.checkpoint().spent().amount();
    quote.fit(left, caps, context.earlier).ok_or_else(|| {
        let (why, hint) = shortage(quote.least(), left, caps);
        skip(Reason::Budget, &why, hint)
    })
}

impl Optimizer {
    /// The room that the barest round on the skill takes, if it has anything to work on. The error
    /// is what would keep that round from starting.
    pub(crate) fn least_round(
        &self,
        subject: &Subject,
        history: &History,
        round: &Round,
    ) -> Option<Result<Amount>> {
        let mut source = source::choose(subject, history, round, false, Seed(0)).ok()?;
        if self.can_read() {
            source.unread = subject.groups(history).unread;
        }
        let Subject { skill, live, metrics, evidence, .. } = subject;
        let (session, harness) =
            (self.session(Checkpoint::default()), Harness::new(self, skill, [live, live]));
        let evaluator = harness.evaluator(&session, metrics, &evidence.turns);
        let drafts = self.workspace.config.round.drafts;
        Some(
            quote(subject, &source, &session, &evaluator, &self.models, drafts)
                .map(|it| it.least()),
        )
    }
}

/// It is an error if a model that the round needs is not set.
fn quote(
    subject: &Subject,
    source: &Source,
    session: &Session,
    evaluator: &Evaluator<'_>,
    models: &Models,
    drafts: usize,
) -> Result<Quote> {
    let (Subject { evidence, limits, .. }, split) = (subject, &source.split);
    let proposes = source.origin == Origin::Proposed;
    let mut draft = Spent::default();
    if proposes {
        draft = propose::estimate(session, &subject.live, evidence, split.seen.len())?;
    }
    if subject.checks_rules(models) {
        draft = draft.plus(guard::estimate_rules(session, limits.rules())?);
    }
    let sample: Vec<_> =
        split.gate.iter().copied().step_by(split.gate.len().div_ceil(SAMPLE).max(1)).collect();
    let cases = evidence.pick(&sample, source.step());
    let cuts = match (&source.candidate, source.step()) {
        (_, Some(step)) => evaluator.cuts(&cases, Focus::Step(step)),
        (Some(new), _) => {
            evaluator.cuts(&cases, Focus::Change([subject.live.text(), new.text.text()]))
        }
        // The step is not known yet, and a call costs more than an answer.
        _ => cases.iter().map(|case| evaluator.fitted(Cut::dearest(case))).collect(),
    };
    let replay = evaluator.estimate_replay(&cuts)?;
    let mut once = findings::estimate_reading(session, subject, &source.unread)?;
    if evaluator.checks_needs() && (source.step().is_some() || !source.unread.is_empty()) {
        once = once.plus(evaluator.estimate_need(&cuts[..cuts.len().min(split.seen.len())])?);
    }
    let seen = if proposes { split.seen.len() } else { 0 };
    Ok(Quote {
        drafts: if proposes { drafts } else { 0 },
        probes: if source.lead.is_none() { seen } else { 0 },
        gate_cases: split.gate.len(),
        min_cases: limits.min_cases,
        is_slow: session.profile(Job::Actor).is_ok_and(|profile| profile.compact),
        headroom: session.headroom(if replay.calls > 0 { replay } else { draft }),
        seen,
        replay,
        draft,
        once,
    })
}

impl Quote {
    fn first_look(&self) -> usize {
        self.min_cases.max(self.gate_cases.min(10))
    }

    /// With `drafts` of which `tried` are made.
    fn cost(&self, [drafts, tried]: [usize; 2], pairs: usize, fresh: usize) -> Spent {
        let screening = if drafts > 1 { tried * self.seen.min(SCREEN_CASES) } else { 0 };
        let replays = self.probes + screening + 2 * pairs + fresh;
        let drafting = self.draft.scaled(tried.max(1) as f64);
        self.once.plus(drafting).plus(self.replay.scaled(replays as f64))
    }

    /// The room that the barest round takes.
    pub fn least(&self) -> Amount {
        self.cost([1, 1], self.first_look(), 0).amount() + self.headroom
    }

    /// The fullest plan that `budget` pays for, of a round that has spent `earlier`. The fresh
    /// measurement goes first, then the gate's late looks, then the drafts one by one.
    pub fn fit(&self, budget: Amount, caps: &Budget, earlier: Spent) -> Option<Fitted> {
        let mut budget = budget - self.headroom;
        if caps.tokens_per_round <= Budget::default().tokens_per_round {
            let usual = USUAL_TOKENS.saturating_sub(earlier.tokens);
            budget.tokens = budget.tokens.min(usual.max((self.least() - self.headroom).tokens));
        }
        let first = self.first_look();
        let all_pairs = default_max_pairs(self.gate_cases, self.min_cases).max(first);
        let fits =
            |drafts, pairs, fresh| self.cost([drafts; 2], pairs, fresh).amount().fits(budget);
        let all_fresh = if self.is_slow { first } else { FRESH_CASES.max(first) };
        let fair_gate = all_pairs.min(3 * first);
        let fresh = [all_fresh, first].into_iter().find(|&it| fits(self.drafts, fair_gate, it));
        let drafts = (2..=self.drafts).rev().find(|&drafts| fits(drafts, first + first / 2, 0));
        let (drafts, fresh) = (drafts.unwrap_or(self.drafts.min(1)), fresh.unwrap_or(0));
        let pairs = (first..=all_pairs).rev().find(|&pairs| fits(drafts, pairs, fresh))?;
        let plan = Plan {
            drafts,
            proposer_cases: self.seen,
            gate_cases: self.gate_cases,
            min_replays: 2 * first,
            max_replays: 2 * pairs,
            min_cost: self.cost([drafts, 1], first, 0),
            max_cost: self.cost([drafts; 2], pairs, fresh),
        };
        let last_draft = self.cost([drafts, 1], first + first / 2, 0).tokens - self.once.tokens;
        let for_drafts = budget.tokens.saturating_sub(last_draft);
        Some(Fitted { plan, fresh_cases: fresh.max(first), allowance: budget.tokens, for_drafts })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The drafts and the gate's replays, if each call takes `each` tokens.
    fn fitted(tokens: u64, each: u64) -> Option<(usize, usize)> {
        let mut call = Spent::default();
        (call.calls, call.tokens) = (1, each);
        let counts =
            Quote { drafts: 3, seen: 2, gate_cases: 20, min_cases: 10, ..Quote::default() };
        let (quote, budget) =
            (Quote { replay: call, draft: call, ..counts }, Amount { calls: 10_000, tokens });
        let plan = quote.fit(budget, &Budget::default(), Spent::default())?.plan;
        assert!(plan.max_cost.tokens <= tokens);
        Some((plan.drafts, plan.max_replays))
    }

    #[test]
    fn a_plan_shrinks_to_its_budget_and_then_is_refused() {
        assert_eq!(fitted(1_000_000, 1_000), Some((3, 2 * default_max_pairs(20, 10))));
        assert_eq!(fitted(119_000, 1_000), Some((3, 80)));
        assert_eq!(fitted(79_000, 1_000), Some((3, 60)));
        assert_eq!(fitted(61_000, 1_000), Some((3, 52)));
        assert_eq!(fitted(37_000, 1_000), Some((2, 30)));
        assert_eq!(fitted(21_000, 1_000), Some((1, 20)));
        assert_eq!(fitted(20_000, 1_000), None);
    }

    #[test]
    fn only_a_first_verdict_may_cost_more_than_is_usual() {
        assert_eq!(fitted(1_000_000, 10_000), Some((3, 30)));
        assert_eq!(fitted(1_000_000, 30_000), Some((1, 20)));
    }
}
