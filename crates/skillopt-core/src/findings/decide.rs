//! What a user says of a finding: that it is none, or what its need really is.

use std::collections::BTreeSet;

use skillopt_eval::action::actions;
use skillopt_eval::{Step, Steps};
use skillopt_store::text::one_line;

use super::store::{Reading, Readings};
use super::{FindingKind, Group, Subject, no_such_finding};
use crate::{Error, Limits, Optimizer, Result};

const MAX_NEED_CHARS: usize = 600;

impl Optimizer {
    /// Takes a finding off the list for good, with all later moments that a model finds to be the same.
    pub fn dismiss_finding(&self, id: &str) -> Result<()> {
        let id = &id.trim().to_lowercase();
        if Readings::open(&self.skill_of_finding(id)?)?.is_dismissed(id) {
            return Ok(());
        }
        let (subject, group) = self.finding(id)?;
        // It names no case, so that deleting one does not bring the rest back.
        let keys = group.moments.iter().filter(|_| group.need.is_none()).map(|it| &it.key);
        let ids: BTreeSet<_> = keys.chain([&group.id]).collect();
        ids.into_iter().try_for_each(|id| Readings::decide(&subject.skill, id, Vec::new(), None))
    }

    /// Gives a finding the user's own wording of its need, which rounds then work on.
    pub fn reword_finding(&self, id: &str, need: &str) -> Result<()> {
        let need = one_line(&self.workspace.redactor.text(need));
        if !(1..=MAX_NEED_CHARS).contains(&need.chars().count()) {
            let error = Error::invalid(format!("a need has 1 to {MAX_NEED_CHARS} characters"));
            return Err(error.with_hint("say in one sentence what the agent should do"));
        }
        let (Subject { skill, evidence, mut readings, .. }, group) = self.finding(id)?;
        if group.is_unexplained {
            let error = Error::invalid("that finding only gathers rejections that gave no reason");
            return Err(
                error.with_hint("`skillopt round --help` shows how to test an edit of your own")
            );
        }
        if group.kind == FindingKind::MissedTrigger {
            let error =
                Error::invalid("that finding gathers requests, and has no need to be worded");
            return Err(error.with_hint(
                "edit the skill's description, and test that with `skillopt check --against HEAD`",
            ));
        }
        let case = |turn: usize| evidence.turns[turn].id.clone();
        if group.need.is_some() {
            let cases = group.moments.iter().map(|moment| case(moment.turn)).collect();
            return Readings::decide(&skill, &group.id, cases, Some(need));
        }
        // No model has named a step, so it is the one at which the user spoke.
        let steps = Steps::of(&evidence.turns);
        group.moments.iter().try_for_each(|moment| {
            let call = moment.call.map(|at| &evidence.turns[moment.turn].tool_calls[at]);
            let action = call.and_then(|call| actions(call).pop());
            let step = action.map_or(Step::Answer, |action| steps.step(&action));
            let reading = Reading::Need {
                finding: group.id.clone(),
                need: need.clone(),
                step,
                file: None,
                against: None,
            };
            readings.add(&skill, &moment.key, vec![case(moment.turn)], reading)
        })
    }

    fn finding(&self, id: &str) -> Result<(Subject, Group)> {
        let id = &id.trim().to_lowercase();
        let subject = self.subject(self.skill_of_finding(id)?, Limits::default())?;
        let group = subject.groups(&subject.skill.recent_history()?).named(id).cloned();
        Ok((subject, group.ok_or_else(|| no_such_finding(id))?))
    }
}
