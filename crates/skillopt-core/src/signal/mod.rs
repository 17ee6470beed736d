//! Reads a user's next message as feedback on an answer, without a model.
//!
//! ```
//! use skillopt_core::Signal;
//! use skillopt_core::signal::{Exchange, classify};
//!
//! let reading = classify(&Exchange::new("Today's news?", "…", "No, those are Monday's."));
//! assert_eq!(reading.signal, Some(Signal::Negative));
//! assert!(reading.same_task);
//! ```

mod context;
mod cues;
mod language;
mod prose;
mod rules;
#[cfg(test)]
mod tests;

use self::language::Language;
use self::prose::Prose;
use self::rules::Message;
use crate::Signal;

/// Chat commands that stop an answer or take it back.
const REJECTING_COMMANDS: [&str; 6] = ["stop", "abort", "cancel", "retry", "undo", "rewind"];

/// A request, the agent's answer, and what the user said next.
#[derive(Debug, Clone, Copy)]
pub struct Exchange<'a> {
    request: &'a str,
    answer: &'a str,
    next_message: &'a str,
    interrupted: bool,
}

impl<'a> Exchange<'a> {
    /// An exchange in which the agent finished its answer.
    pub fn new(request: &'a str, answer: &'a str, next_message: &'a str) -> Self {
        let [request, answer, next_message] = [request, answer, next_message]
            .map(|text| text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
        Self { request, answer, next_message, interrupted: false }
    }

    /// Says whether the user stopped the agent before it had finished.
    #[must_use]
    pub fn interrupted(mut self, interrupted: bool) -> Self {
        self.interrupted = interrupted;
        self
    }
}

/// What the next message says of the answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// The label, or `None` if the message is empty or in neither English nor Chinese.
    pub signal: Option<Signal>,
    /// False for a close call, which a model should settle if there is one. Another language is
    /// never sure; an empty message is.
    pub sure: bool,
    /// Whether the message goes on with the same task rather than opening a new one. Bare thanks
    /// or praise ends a task.
    pub same_task: bool,
}

impl Reading {
    fn same_task(signal: Signal, sure: bool) -> Self {
        Self { signal: Some(signal), sure, same_task: true }
    }

    fn new_task(signal: Signal, sure: bool) -> Self {
        Self { signal: Some(signal), sure, same_task: false }
    }

    fn unlabelled(sure: bool) -> Self {
        Self { signal: None, sure, same_task: false }
    }
}

/// Labels one exchange. Only the ends of long texts are read.
pub fn classify(exchange: &Exchange<'_>) -> Reading {
    let reading = read_words(exchange);
    if !exchange.was_stopped() {
        return reading;
    }
    let moved_on = reading == Reading::new_task(Signal::Satisfied, true);
    Reading { signal: Some(Signal::Negative), sure: true, same_task: !moved_on }
}

fn read_words(exchange: &Exchange<'_>) -> Reading {
    if exchange.next_message.is_empty() {
        return Reading::unlabelled(true);
    }
    if let Some(name) = exchange.command() {
        return match REJECTING_COMMANDS.contains(&name.as_str()) {
            true => Reading::same_task(Signal::Negative, true),
            false => Reading::new_task(Signal::Satisfied, !exchange.is_repeat()),
        };
    }
    let prose = Prose::of(exchange.next_message).without_material();
    match Language::of(&prose) {
        Language::Other | Language::Unknown => Reading::unlabelled(false),
        Language::Unclear if exchange.is_foreign() => Reading::unlabelled(false),
        _ if prose.clauses.is_empty() && !prose.has_paste => wordless(exchange.next_message),
        _ => Message::new(exchange, prose).read(),
    }
}

/// Question marks alone show that the answer puzzled; other signs say nothing that we can read.
fn wordless(message: &str) -> Reading {
    match message.starts_with(['?', '？', '❓', '🤔']) {
        true => Reading::same_task(Signal::FollowUpQuestion, false),
        false => Reading::unlabelled(false),
    }
}
