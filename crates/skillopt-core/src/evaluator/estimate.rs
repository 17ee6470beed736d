//! What replaying and scoring will cost, from the very prompts that would be sent.

use skillopt_base::budget::Amount;
use skillopt_base::model::{Message, Request, Usage};
use skillopt_base::text::estimate_tokens;

use super::Evaluator;
use crate::score::{Criteria, Judge};
use crate::session::{Seed, Session};
use crate::{Answer, Case, Document, Job, Result, Scoring, Spent};

/// The usual length of a judgement, a criterion or a proposal.
const SHORT_REPLY_TOKENS: usize = 100;
/// So many cases stand for all.
const SAMPLE: usize = 30;

impl Session<'_> {
    /// The likely cost of a call with a short reply.
    pub fn estimate(&self, job: Job, messages: Vec<Message>) -> Result<Spent> {
        self.estimate_tokens(job, Request::new(messages, 0).estimated_tokens(), SHORT_REPLY_TOKENS)
    }

    fn estimate_tokens(&self, job: Job, input: usize, output: usize) -> Result<Spent> {
        let usage = Usage::new(input as u64, output.min(self.reply_limit(job)?) as u64);
        Ok(Spent::of(usage, self.optimizer.models.assigned(job)?.prices, true))
    }

    /// What the meter holds for one call beyond its likely cost. A plan must leave that free.
    pub fn headroom(&self, per_replay: Spent) -> Amount {
        let limit = Job::ALL.into_iter().filter_map(|job| self.reply_limit(job).ok()).max();
        let held = limit.filter(|_| per_replay.calls > 0).map_or(0, |limit| limit as u64);
        let running = Self::concurrency(self.optimizer) as u64;
        Amount { calls: 0, tokens: (held + per_replay.tokens / 2) * running }
    }
}

impl Evaluator<'_> {
    /// The mean cost of one scored replay. It is an error if a model that this takes is not set.
    pub fn estimate_replay(&self, version: &Document, cases: &[&Case]) -> Result<Spent> {
        let sample: Vec<_> = cases.iter().step_by(cases.len().div_ceil(SAMPLE).max(1)).collect();
        let mut total = Spent::default();
        for case in &sample {
            let mut answer = Answer::new(&case.output);
            if let Some(actor) = &self.actor {
                let actor = actor.as_ref().map_err(Clone::clone)?;
                let (request, recording) = actor.opening(version, case, Seed(0))?;
                answer.tool_calls = recording.reads().cloned().collect();
                // Each tool call is a step, and each step sends all that came before.
                let mut input = request.estimated_tokens();
                for call in case.tool_calls.iter().filter(|_| !request.tools.is_empty()) {
                    total.add(self.session.estimate_tokens(
                        Job::Actor,
                        input,
                        SHORT_REPLY_TOKENS,
                    )?);
                    let room = self.session.prompt_room(Job::Actor)?;
                    input = (input + SHORT_REPLY_TOKENS + estimate_tokens(&call.result)).min(room);
                }
                let output = (estimate_tokens(&case.output) * 3 / 2).max(SHORT_REPLY_TOKENS);
                total.add(self.session.estimate_tokens(Job::Actor, input, output)?);
            }
            total.add(self.estimate_scoring(case, &answer)?);
        }
        Ok(total.scaled(1.0 / sample.len().max(1) as f64))
    }

    /// The cost of scoring one answer.
    pub fn estimate_scoring(&self, case: &Case, answer: &Answer) -> Result<Spent> {
        let mut total = Spent::default();
        for metric in self.metrics.iter().filter(|metric| metric.is_judged() && self.uses_judge()) {
            let prompt =
                Judge(self.session).prompt(&Scoring { metric, case, answer, seed: 0 }, None)?;
            total.add(self.session.estimate(Job::Judge, prompt)?);
        }
        Ok(total)
    }

    /// The mean cost, per case, of the criteria that are still to be written.
    pub fn estimate_criterion(&self, cases: &[&Case]) -> Result<Spent> {
        let mut total = Spent::default();
        if self.needs_criteria() {
            for case in cases.iter().filter(|case| self.criteria.known(case).is_none()) {
                total
                    .add(self.session.estimate(Job::Judge, Criteria::prompt(self.session, case)?)?);
            }
        }
        Ok(total.scaled(1.0 / cases.len().max(1) as f64))
    }

    /// As many of `cases` as the budget pays `replays` replays each for, and an error if that is
    /// fewer than `least`.
    pub fn affordable<'c>(
        &self,
        version: &Document,
        cases: Vec<&'c Case>,
        replays: usize,
        least: usize,
    ) -> Result<Vec<&'c Case>> {
        let each = self.estimate_replay(version, &cases)?.scaled(replays as f64);
        self.within_budget(cases, each, least)
    }

    /// Like [`Evaluator::affordable`], for any cost per case.
    pub fn within_budget<'c>(
        &self,
        mut cases: Vec<&'c Case>,
        each: Spent,
        least: usize,
    ) -> Result<Vec<&'c Case>> {
        let each = each.plus(self.estimate_criterion(&cases)?);
        let paid_for =
            (self.session.remaining()? - self.session.headroom(each)).pays_for(each.amount());
        if paid_for < least.min(cases.len()) {
            return Err(crate::session::over_budget().into());
        }
        cases.truncate(paid_for);
        Ok(cases)
    }
}
