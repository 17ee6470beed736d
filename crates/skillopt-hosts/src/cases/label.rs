//! Tells whether a user's next turn is about a skill's work, or about other work.
//!
//! The words cannot tell: "it still crashes" after a commit is about the code. What the agent then
//! did can, since it goes back to whatever the user was unhappy with.

use skillopt_core::Signal;
use skillopt_core::signal::Reading;

use super::work::Work;
use crate::Turn;

/// A skill's part in a task so far.
pub(super) struct Part<'a> {
    name: &'a str,
    /// What was done from its load on.
    work: Work,
    /// Whether files were changed before its load, so that it was one step of a larger job.
    is_late: bool,
}

/// What the next turn means for one skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Label {
    pub signal: Option<Signal>,
    pub sure: bool,
    /// Whether the next turn is a case of the skill too.
    pub goes_on: bool,
    /// Whether the message speaks of the skill or of what it ran.
    pub is_named: bool,
}

/// How the next turn's work stands to the skill's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    Same,
    Unclear,
    Other,
}

impl Label {
    /// What the words alone say.
    pub fn of(reading: Reading) -> Self {
        let Reading { signal, sure, same_task, .. } = reading;
        Self { signal, sure, goes_on: same_task, is_named: false }
    }

    pub fn is_complaint(&self) -> bool {
        self.signal.is_some_and(Signal::is_complaint)
    }
}

impl<'a> Part<'a> {
    /// The part of the skill that chats call `name`, in the `turns` that have it.
    pub fn new(name: &'a str, turns: impl Iterator<Item = &'a Turn>) -> Self {
        let name = name.rsplit(':').next().unwrap_or(name);
        let mut part = Self { name, work: Work::default(), is_late: false };
        for turn in turns {
            let load = turn.calls.iter().position(|call| call.loads_skill.as_deref() == Some(name));
            let (before, after) = turn.calls.split_at(load.unwrap_or(0));
            if load.is_some() {
                (part.work, part.is_late) = (Work::default(), !Work::of(before).files.is_empty());
            }
            part.work.add(after);
        }
        part
    }

    /// Weighs the `reading` of the message that followed `last` against the `work` that it led to.
    pub fn label(&self, last: &Turn, message: &str, reading: Reading, work: &Work) -> Label {
        let is_named = self.is_named_in(message);
        let words = Label { is_named, ..Label::of(reading) };
        let tie = self.tie(reading, is_named, work);
        let goes_on = reading.same_task && tie == Tie::Same;
        if !words.is_complaint() {
            return Label { goes_on, ..words };
        }
        let rejects = reading.signal == Some(Signal::Negative);
        // These are about the agent's way of working, whatever it takes to put that right.
        let on_conduct = reading.lasting || reading.blames_agent || last.interrupted;
        match tie {
            Tie::Same => {
                // Work on the same files may fix what the skill says nothing of, and after a
                // change a question is as likely the next step as a sign that something lacked.
                let may_be_next_step = self.work.has_changes() || work.delegates();
                let is_plain = self.work.files.is_empty() && (rejects || !may_be_next_step);
                let is_confirmed = reading.lasting && self.work.is_redone_by(work);
                let sure = is_confirmed || (reading.sure && (is_plain || on_conduct));
                Label { sure, goes_on, ..words }
            }
            Tie::Unclear if rejects || on_conduct => {
                let sure = reading.sure && on_conduct && (is_named || !self.is_late);
                Label { sure, goes_on: reading.same_task && !self.work.has_changes(), ..words }
            }
            Tie::Other if last.interrupted || (on_conduct && !self.is_late) => {
                Label { sure: false, goes_on, ..words }
            }
            _ => Label { signal: Some(Signal::Satisfied), sure: false, goes_on, is_named },
        }
    }

    fn tie(&self, reading: Reading, is_named: bool, next: &Work) -> Tie {
        let has_changes = self.work.has_changes();
        if self.work.is_redone_by(next) {
            Tie::Same
        } else if !has_changes && !self.is_late {
            // Its product is the answer. The agent may well find another way to a better one.
            let is_objection = reading.signal == Some(Signal::Negative);
            match next.has_changes() && !reading.answers_agent {
                true if is_objection => Tie::Unclear,
                true => Tie::Other,
                false => Tie::Same,
            }
        } else if next.is_empty() && is_named {
            Tie::Same
        } else if is_named && !reading.asks_for_work {
            Tie::Unclear
        } else if self.work.files.is_empty() && (self.is_late || !next.files.is_empty()) {
            Tie::Other
        } else {
            Tie::Unclear
        }
    }

    /// Whether `message` has a word of the skill's name, or the verb of a git command that it ran.
    fn is_named_in(&self, message: &str) -> bool {
        /// Words of skills' names that any request to a coding agent may have.
        const COMMON: &[&str] = &["code", "changes", "project", "user", "text", "create", "with"];
        let message: String = message.chars().take(600).flat_map(char::to_lowercase).collect();
        let verbs = self.work.commands.iter().filter_map(|command| command.strip_prefix("git "));
        let terms = self.name.split(['-', '_']).chain(verbs);
        let mut terms = terms.filter(|term| term.len() > 3 && !COMMON.contains(term));
        terms.any(|term| message.contains(term))
    }
}
