//! Reads a user's next message as feedback on an answer, without a model.

use skillopt_base::text;

use crate::Signal;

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
    /// False for a close call, which a model should settle if there is one.
    pub sure: bool,
    /// Whether the message goes on with the same task rather than opening a new one.
    pub same_task: bool,
}

/// Labels one exchange.
pub fn classify(exchange: &Exchange<'_>) -> Reading {
    let next = text::fold(&text::shorten(exchange.next_message.trim(), 400));
    let has = |cues: &[&str]| cues.iter().any(|cue| next.contains(cue));
    let stopped = exchange.interrupted
        || next == "/stop"
        || has(&["[request interrupted by user"])
        || exchange.answer.ends_with("[Request interrupted by user]");
    let repeated = !next.is_empty() && exchange.request.trim() == exchange.next_message.trim();
    let (signal, same_task) = if stopped || repeated || has(&["that's wrong", "不对", "重新"]) {
        (Some(Signal::Negative), true)
    } else if next.is_empty() {
        (None, false)
    } else if has(&["always ", "next time", "where did", "以后"]) || next.starts_with("and ") {
        (Some(Signal::FollowUpQuestion), true)
    } else if has(&["perfect", "remember this", "太好了", "记住"]) {
        (Some(Signal::Praise), false)
    } else {
        (Some(Signal::Satisfied), false)
    };
    Reading { signal, sure: stopped || next.is_empty(), same_task }
}
