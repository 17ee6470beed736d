//! Puts an edit through the gate, and measures a winner afresh.

use chrono::TimeDelta;
use rand::seq::SliceRandom;
use skillopt_eval::gate::{Aim, Rules};
use skillopt_eval::{Answer, Compared, Focus, Receipt, Scored, Terms};
use skillopt_store::text::count;

use super::Subject;
use super::context::Context;
use super::edit::NotedEdit;
use super::plan::Fitted;
use super::verdict::End;
use crate::config::metric;
use crate::history::{Baseline, Finished, store_answers};
use crate::{Document, Failure, FindingKind, Outcome, ScoredAnswer, stats};

/// An answer with this score leaves nothing to complain of.
const FIXED: f64 = 0.95;
/// An edit that surely gains this much would have won with any luck, so winning flatters it little.
const BY_FAR: f64 = 0.1;
/// A model may change behind its name, so only so recent replays are used again.
const REUSE_FOR: TimeDelta = TimeDelta::days(7);
const REUSE_ROUNDS: usize = 5;

/// An edit's text, and how it did against the live version.
pub(super) struct Trial {
    pub text: Document,
    pub compared: Compared,
}

/// Replays both versions until the gate has a verdict, and stores the answers behind it.
pub(super) async fn run_gate(
    context: &Context<'_>,
    edit: &NotedEdit,
    fitted: &Fitted,
) -> Result<Trial, Box<End>> {
    let compared = context.compare(&edit.text, fitted).await?;
    store_answers(context.workspace, &context.subject.skill, context.number, &compared.answers)?;
    Ok(Trial { text: edit.text.clone(), compared })
}

impl Context<'_> {
    async fn compare(&self, edited: &Document, fitted: &Fitted) -> Result<Compared, Failure> {
        let Subject { live, evidence, limits, .. } = self.subject;
        let prunes = self.guards.only_drops_own_lines(&live.change_to(edited));
        let rules = Rules {
            min_cases: limits.min_cases,
            max_drop: limits.max_drop,
            max_pairs: fitted.plan.max_replays / 2,
            aim: if prunes { Aim::NoLoss } else { Aim::Gain },
        };
        let (step, [old, new]) =
            (self.source.step(), [live, edited].map(|it| self.harness.text(it)));
        let terms = Terms { rules, step, max_tokens: fitted.allowance, seed: self.seed };
        let cases = evidence.pick(&self.source.split.gate, step);
        self.evaluator.reuse(self.earlier_replays());
        skillopt_eval::compare(&self.evaluator, [&old, &new], &cases, terms).await
    }

    /// The live version's replays in recent rounds. Luck in those must not favour this edit. A
    /// winner's luck counts against it, but a near miss may owe something to an unlucky baseline.
    fn earlier_replays(&self) -> Vec<(Answer, Receipt)> {
        let (Subject { skill, .. }, since) = (self.subject, self.workspace.now() - REUSE_FOR);
        let is_fit = |round: &&Finished| !round.near_miss && round.report.timestamp >= Some(since);
        let rounds = self.history.finished().rev().take(REUSE_ROUNDS).filter(is_fit);
        let answers = rounds.flat_map(|round| {
            let side = round.report.outcome != Outcome::RolledBack;
            let answers = skill.answers(round.round()).unwrap_or_default().into_iter();
            answers.filter(move |it| it.candidate == side)
        });
        answers.filter_map(|it| Some((it.answer, it.receipt?))).collect()
    }

    /// A version's score in the gate: the live one's on `side` 0, and the candidate's on 1.
    pub(super) fn gate_score(
        &self,
        version: &Document,
        compared: &Compared,
        side: usize,
    ) -> Baseline {
        let (found, metrics) = (&compared.comparison, &self.subject.metrics);
        let means: Vec<_> = found.metrics.iter().map(|both| both[side]).collect();
        let (interval, models) = (found.score_intervals[side], self.models);
        Baseline::new(version.version(), metrics, &means, interval, found.cases, models)
    }

    /// A winner's score on fresh replays, since its score in the gate is flattered by having won.
    /// `None` keeps the gate's: if that never varied or won by far, or the budget is spent.
    pub(super) async fn measure_afresh(
        &self,
        winner: &Document,
        compared: &Compared,
        fitted: &Fitted,
    ) -> Option<Baseline> {
        let Subject { live, metrics, evidence, limits, .. } = self.subject;
        let first = values(compared.side(true).next()?);
        if self.subject.listing.is_some()
            || compared.comparison.interval[0] >= BY_FAR
            || compared.side(true).all(|answer| values(answer) == first)
        {
            return None;
        }
        let spent = self.session.spent().tokens;
        let each = spent / self.evaluator.replays().max(1) as u64;
        let paid_for = fitted.allowance.saturating_sub(spent).checked_div(each).unwrap_or(u64::MAX);
        let mut tasks: Vec<_> = (0..evidence.cases().len()).collect();
        tasks.shuffle(&mut self.seed.derive("fresh cases").rng());
        tasks.truncate(paid_for.min(fitted.fresh_cases as u64) as usize);
        if tasks.len() < limits.min_cases {
            return None;
        }
        self.session.step(format!("Measuring the winner afresh on {}", count(tasks.len(), "case")));
        let (step, [old, new]) =
            (self.source.step(), [live, winner].map(|it| self.harness.text(it)));
        let focus = step.map_or(Focus::Change([&old, &new]), Focus::Step);
        let cuts = self.evaluator.cuts(&evidence.pick(&tasks, step), focus);
        let results =
            self.evaluator.replay_each(&new, &cuts, self.seed.derive("fresh")).await.ok()?;
        let scored: Vec<_> = results.into_iter().flatten().collect();
        let totals: Vec<_> = scored.iter().map(|one| self.evaluator.total(one)).collect();
        let (means, (_, interval)) = (Scored::means(&scored), stats::mean_interval(&totals));
        let models = self.models;
        (2 * scored.len() >= cuts.len()).then(|| {
            Baseline::new(winner.version(), metrics, &means, interval, scored.len(), models)
        })
    }

    /// The moments that a winner deals with: those that it was written for, and the complaints
    /// whose cases it now answers well.
    pub(super) fn resolved_findings(&self, compared: &Compared) -> Vec<String> {
        let Subject { metrics, evidence, moments, .. } = self.subject;
        let is_fixed = |turn: usize| {
            let answers = compared.side(true).filter(|it| it.case == evidence.turns[turn].id);
            let totals = answers.map(|answer| metric::weighted(metrics, &values(answer)));
            totals.reduce(f64::min).is_some_and(|least| least >= FIXED)
        };
        let fixed =
            moments.iter().filter(|it| it.kind == FindingKind::Correction && is_fixed(it.turn));
        let own = match &self.source.lead {
            Some(lead) if lead.need.is_some() => lead.moments.iter().collect(),
            _ => self.source.shown(evidence),
        };
        let ids: std::collections::BTreeSet<_> =
            own.into_iter().chain(fixed).map(|it| it.id.clone()).collect();
        ids.into_iter().collect()
    }
}

fn values(answer: &ScoredAnswer) -> Vec<f64> {
    answer.scores.iter().map(|score| score.score).collect()
}
