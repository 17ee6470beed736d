//! Reads a user's next message as feedback on an answer, without a model.
//!
//! Quotations, code and pasted material are set aside, and the first rule of `rules` that applies
//! decides. Corrections that are plain statements or questions are often missed, and sarcasm reads
//! as praise. Real complaints are rare, so one label is weak evidence.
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
mod objection;
mod prose;
mod rules;
#[cfg(test)]
mod tests;

use skillopt_eval::case::Signal;

use self::language::Language;
use self::prose::Prose;
use self::rules::Message;

/// Chat commands that stop an answer or take it back.
const REJECTING_COMMANDS: [&str; 6] = ["stop", "abort", "cancel", "retry", "undo", "rewind"];

/// A request, the agent's answer, and what the user said next.
#[derive(Debug, Clone, Copy)]
pub struct Exchange<'a> {
    request: &'a str,
    answer: &'a str,
    next_message: &'a str,
    interrupted: bool,
    used_tools: bool,
}

impl<'a> Exchange<'a> {
    /// An exchange in which the agent finished its answer.
    pub fn new(request: &'a str, answer: &'a str, next_message: &'a str) -> Self {
        let [request, answer, next_message] = [request, answer, next_message]
            .map(|text| text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
        Self { request, answer, next_message, interrupted: false, used_tools: false }
    }

    /// Says whether the user stopped the agent before it had finished.
    #[must_use]
    pub fn interrupted(mut self, interrupted: bool) -> Self {
        self.interrupted = interrupted;
        self
    }

    /// Says that the agent used tools for its answer. Otherwise only the answer's words can tell.
    #[must_use]
    pub fn used_tools(mut self, used_tools: bool) -> Self {
        self.used_tools = used_tools;
        self
    }
}

/// What the next message says of the answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// The label, or `None` if the message is empty, is in neither English nor Chinese, or says
    /// nothing of the answer: it owns a mistake of the user's, or moves on after an apology.
    pub signal: Option<Signal>,
    /// False for a close call, which a model should settle if there is one. Another language is
    /// never sure; an empty message is.
    pub sure: bool,
    /// Whether the message goes on with the same task rather than opening a new one. Bare thanks
    /// or praise ends a task.
    pub same_task: bool,
    /// Whether it states a rule for the future: "from now on", "always", "never", "next time".
    pub lasting: bool,
    /// Whether it faults what the agent did ("you forgot", "I told you") and not just the result.
    pub blames_agent: bool,
    /// Whether it replies to a question with which the answer ended.
    pub answers_agent: bool,
    /// Whether it holds an order, such as "fix the header".
    pub asks_for_work: bool,
}

impl Reading {
    /// Whether words that came with a refusal lay no blame: they praise, or own a mistake.
    pub fn excuses(&self) -> bool {
        self.signal == Some(Signal::Praise) || (self.signal.is_none() && self.same_task)
    }

    fn same_task(signal: Signal, sure: bool) -> Self {
        Self { signal: Some(signal), sure, same_task: true, ..Self::default() }
    }

    fn new_task(signal: Signal, sure: bool) -> Self {
        Self { signal: Some(signal), sure, ..Self::default() }
    }

    fn unlabelled(sure: bool) -> Self {
        Self { sure, ..Self::default() }
    }
}

/// Labels one exchange. Only the ends of long texts are read.
pub fn classify(exchange: &Exchange<'_>) -> Reading {
    let reading = read_words(exchange);
    let is_satisfied = reading.signal == Some(Signal::Satisfied);
    let is_own_mistake = reading.signal.is_none() && reading.same_task;
    if exchange.was_stopped() && !is_own_mistake {
        let moved_on = is_satisfied && reading.sure && !reading.same_task;
        Reading { signal: Some(Signal::Negative), sure: true, same_task: !moved_on, ..reading }
    } else if is_satisfied && context::apologises(exchange.answer) {
        // To be let off after a correction is not one more success.
        Reading { signal: None, sure: true, ..reading }
    } else {
        reading
    }
}

/// Whether `answer` only apologises or promises to do better, and so is no new try at the task.
pub fn is_bare_apology(answer: &str) -> bool {
    const MOST_BYTES: usize = 300;
    let presents =
        || answer.trim().contains(['\n', ':', '：', '`']) || answer.contains(char::is_numeric);
    answer.len() <= MOST_BYTES && context::apologises(answer) && !presents()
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
