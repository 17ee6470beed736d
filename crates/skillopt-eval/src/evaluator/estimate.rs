//! What replaying and scoring will cost, from the sizes of what would be sent.

use skillopt_model::session::{Spent, over_budget};
use skillopt_store::Result;
use skillopt_store::text::estimate_tokens;

use super::{Agent, Evaluator};
use crate::action::quoted;
use crate::{Answer, Cut};

/// So many cuts stand for all.
const SAMPLE: usize = 30;

impl Evaluator<'_> {
    /// The mean cost of one scored replay. It is an error if a model that this takes is not set.
    pub fn estimate_replay(&self, cuts: &[Cut<'_>]) -> Result<Spent> {
        let sample: Vec<_> = cuts.iter().step_by(cuts.len().div_ceil(SAMPLE).max(1)).collect();
        let each = sample.iter().map(|&&cut| {
            let replay = match &self.agent {
                Agent::Actor(actor) => (**actor).as_ref().map_err(Clone::clone)?.estimate(cut)?,
                Agent::Chooser(chooser) => chooser.estimate(cut.case)?,
                Agent::Runner(_) => Spent::of_runs(1),
            };
            Ok(replay.plus(self.estimate_scoring(cut, &cut.recorded())?))
        });
        Ok(each.sum::<Result<Spent>>()?.scaled(1.0 / sample.len().max(1) as f64))
    }

    /// The cost of scoring one answer.
    pub fn estimate_scoring(&self, cut: Cut<'_>, answer: &Answer) -> Result<Spent> {
        let calls = answer.tool_calls.iter().map(|call| quoted(call) + &call.result);
        let work =
            calls.map(|it| estimate_tokens(&it)).sum::<usize>() + estimate_tokens(&answer.text);
        let outside = self.metrics.iter().filter_map(|metric| self.outside_scorer(metric));
        let runs = Spent::of_runs(outside.count());
        match self.questions(cut) {
            0 => Ok(runs),
            questions => Ok(self.judge.estimate(cut, work, questions)?.plus(runs)),
        }
    }

    /// As many of `items` as the budget pays `each` for, and an error if that is fewer than `least`.
    pub fn within_budget<T>(&self, mut items: Vec<T>, each: Spent, least: usize) -> Result<Vec<T>> {
        let room = self.session.remaining()? - self.session.headroom(each);
        let paid_for = room.pays_for(each.amount());
        if paid_for < least.min(items.len()) {
            return Err(over_budget().into());
        }
        items.truncate(paid_for);
        Ok(items)
    }
}
