//! Labels a stored case by what its user said next.

use serde::Serialize;

use super::{Case, CaseStore, Signal, SignalSource, Speaker, Turn};
use crate::signal::{Exchange, Reading, classify};
use crate::{Error, ErrorKind, Result, Skill, Workspace};

/// A task's later turns are replayed after its first exchange and its latest ones, so many
/// messages in all.
const CONTEXT_MESSAGES: usize = 12;

/// What a user's next message made of a case.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reaction {
    /// The case's label now.
    pub user_signal: Option<Signal>,
    /// If the message goes on with the same task, the fields that its own case should have.
    pub continues: Option<Task>,
}

/// What ties a turn to the earlier ones of its task.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Task {
    /// For [`Case::task_id`], so that a round counts the task once.
    pub task_id: String,
    /// For [`Case::context`], without which "which one?" cannot be replayed.
    pub context: Vec<Turn>,
}

impl Workspace {
    /// Stores `next_message` as the reaction to the case `id`, and labels the case by the
    /// [signal rules](crate::signal). Only the first reaction counts, and a label that the case
    /// has already stays. This blocks; [`Chat`](crate::Chat) does not.
    pub fn react(&self, skill: &Skill, id: &str, next_message: &str) -> Result<Reaction> {
        if self.excludes(skill) {
            return Ok(Reaction::default());
        }
        let unknown = || {
            Error::new(ErrorKind::NotFound, format!("{} has no case with this id", skill.name()))
                .in_file(skill.cases_file())
                .with_hint("give the id that `record` gave")
        };
        if !skill.cases_file().exists() && !skill.own_cases_file().exists() {
            return Err(unknown());
        }
        let (store, mut stored) = (CaseStore::lock(skill)?, None);
        let id = super::safe_id(id, &self.redactor);
        let is_it = |case: &Case| case.id == id;
        store.for_each(is_it, |case| stored = Some(case).filter(is_it).or(stored.take()))?;
        let is_stored = stored.is_some();
        let mut case = match stored {
            Some(case) => case,
            None => skill.own_cases()?.cases.into_iter().find(is_it).ok_or_else(unknown)?,
        };
        let reading = read(&case, next_message);
        if case.user_followup.is_none() && !next_message.trim().is_empty() {
            case.user_followup = Some(next_message.into());
            label_by_rules(&mut case);
            case.prepare(&self.redactor);
            match is_stored {
                true => store.append(std::slice::from_ref(&case))?,
                false => store.amend_own(&self.redactor, |it| is_it(&it).then(|| case.clone()))?,
            }
        }
        let user_signal = case.user_signal;
        Ok(Reaction { user_signal, continues: reading.same_task.then(|| Task::after(case)) })
    }
}

fn read(case: &Case, next_message: &str) -> Reading {
    let exchange = Exchange::new(&case.input, &case.output, next_message);
    let used_tools = case.tool_calls.iter().any(|call| call.loads_skill.is_none());
    classify(&exchange.interrupted(case.interrupted).used_tools(used_tools))
}

/// Labels a case by the user's next words, if it has those and nobody has labelled it.
pub(crate) fn label_by_rules(case: &mut Case) {
    if let (Some(words), None, None) = (&case.user_followup, case.user_signal, case.signal_source) {
        let reading = read(case, words);
        case.user_signal = reading.signal;
        case.signal_source = (!reading.sure).then_some(SignalSource::Guess);
    }
}

impl Task {
    fn after(case: Case) -> Self {
        let mut context = case.context;
        context.push(Turn::new(Speaker::User, case.input));
        context.push(Turn::new(Speaker::Assistant, case.output));
        context.drain(2..2 + context.len().saturating_sub(CONTEXT_MESSAGES));
        Self { task_id: case.task_id.unwrap_or(case.id), context }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::changed;

    #[test]
    fn a_long_task_keeps_its_first_exchange_and_its_latest() {
        let mut task = Task::after(changed(Case::new("q0", "a0"), |it| it.id = "first".into()));
        for at in 1..9 {
            let Task { task_id, context } = task;
            let case = Case::new(format!("q{at}"), format!("a{at}"));
            task = Task::after(changed(case, |it| {
                (it.task_id, it.context) = (Some(task_id), context)
            }));
        }
        let said: Vec<_> = task.context.iter().map(|turn| turn.content.as_str()).collect();
        assert_eq!(said.join(" "), "q0 a0 q4 a4 q5 a5 q6 a6 q7 a7 q8 a8");
        assert_eq!(task.task_id, "first");
    }
}
