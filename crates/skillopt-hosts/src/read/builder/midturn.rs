//! What a user does while the agent is at work: refuse a call, stop it, or send a message.

use chrono::TimeDelta;
use skillopt_core::{Intervention, InterventionKind};

use super::{Builder, MAX_TEXT, Open, Request, sent_message};
use crate::{Call, Origin, clip};

/// Stands for the host's own words, which quote the user and read like a tool's failure.
const REFUSED: &str = "The user refused this call.";
/// A turn that has been silent for longer has died with its host.
const MAX_SILENCE: TimeDelta = TimeDelta::minutes(30);

impl Builder<'_> {
    /// The user refused the call `id`, and typed `words`, which may be empty.
    pub fn refuse(&mut self, id: &str, words: &str) {
        let index = self.result(id, REFUSED.into(), false);
        self.step_in(index, InterventionKind::Refusal, words);
    }

    /// The user stopped the call `id`, which had given `result` by then.
    pub fn cut_short(&mut self, id: &str, result: String) {
        let index = self.result(id, result, false);
        self.step_in(index, InterventionKind::Interruption, "");
    }

    /// The user stopped the agent.
    pub fn interrupt(&mut self) {
        let Some(Open { turn, .. }) = self.acting() else { return };
        turn.interrupted = true;
        let running = turn.calls.iter().position(|call| !call.returned);
        let last = turn.calls.len().checked_sub(1).filter(|_| turn.answer.is_empty());
        self.step_in(running.or(last), InterventionKind::Interruption, "");
    }

    /// The host gave the agent the user's `words` in the middle of the turn.
    pub fn steer(&mut self, words: &str) {
        let (redactor, words) = (self.redactor, words.trim());
        let Some(Open { turn, .. }) = self.acting().filter(|_| !words.is_empty()) else { return };
        match turn.calls.len().checked_sub(1) {
            Some(last) => self.step_in(Some(last), InterventionKind::Message, words),
            None if turn.input.ends_with(words) => {}
            None => {
                turn.input.extend(["\n\n", words]);
                clip::text(&mut turn.input, MAX_TEXT, redactor);
            }
        }
    }

    /// Whether `request` came between a tool's result and the model's next step, from the person
    /// whose turn it is. Several hosts store such a message like any other request.
    pub fn is_steering(&self, request: &Request) -> bool {
        let Some(Open { turn, after_result: true, .. }) = &self.progress.open else { return false };
        let worked =
            turn.duration_ms.and_then(|ms| TimeDelta::try_milliseconds(ms.try_into().ok()?));
        let waited = turn.time.zip(request.time).map(|(start, now)| now - start);
        [turn.origin, request.origin].iter().all(|it| matches!(it, Origin::Person | Origin::Script))
            && turn.sender == request.sender
            && turn.input != request.input
            && !turn.is_finished()
            && turn.calls.last().and_then(sent_message).is_none()
            && waited.is_none_or(|waited| waited - worked.unwrap_or_default() < MAX_SILENCE)
    }

    fn step_in(&mut self, index: Option<usize>, kind: InterventionKind, words: &str) {
        let Some((Open { turn, .. }, index)) = self.progress.open.as_mut().zip(index) else {
            return;
        };
        let words = clip::copy(words.trim(), MAX_TEXT, self.redactor);
        if turn.origin == Origin::Script && !words.is_empty() {
            turn.origin = Origin::Person;
        }
        turn.calls[index].meet(Intervention::new(kind, words));
    }
}

impl Call {
    /// Adds to what the user did about this call. The stronger act names the whole.
    pub(crate) fn meet(&mut self, new: Intervention) {
        let Some(old) = &mut self.intervention else {
            self.intervention = Some(new);
            return;
        };
        if old.kind == InterventionKind::Message || new.kind == InterventionKind::Refusal {
            old.kind = new.kind;
        }
        // A host may record one message in two ways.
        if !old.words.contains(&new.words) && old.words.len() < MAX_TEXT {
            old.words.extend([if old.words.is_empty() { "" } else { "\n\n" }, &new.words]);
        }
    }

    /// Whether the user kept it from running.
    pub(crate) fn is_refused(&self) -> bool {
        self.intervention.as_ref().is_some_and(|it| it.kind == InterventionKind::Refusal)
    }
}
