//! Recognises a deleted turn, and the copies of its words in the turns around it.
//!
//! Only digests are kept. They outlive the deletion, because the host's transcript does too: every
//! later turn of the task would carry the deleted one back in as its context.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use skillopt_base::journal;
use skillopt_base::text::{digest, words};

use super::{Case, Speaker, Turn};
use crate::Result;

const FORMAT: u64 = 1;
/// A shorter message, such as "go on", is often typed again and is then no copy.
const DISTINCT_WORDS: usize = 5;
/// Cases that name no chat are taken to share one if they are this close.
const SAME_CHAT: TimeDelta = TimeDelta::hours(1);

/// What identifies one turn, in any skill.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trace {
    id: String,
    at: Option<DateTime<Utc>>,
    chat: Option<String>,
    input: String,
    output: Option<String>,
}

impl Trace {
    pub fn of(case: &Case) -> Self {
        Self {
            id: digest([&case.id]),
            at: case.timestamp,
            chat: chat(case),
            input: fingerprint(&case.input),
            output: (!case.output.trim().is_empty()).then(|| fingerprint(&case.output)),
        }
    }

    /// An id alone proves nothing: two skills may each have a case "1".
    pub fn is_same_turn(&self, other: &Self) -> bool {
        let is_twin = self.at.is_some() && self.at == other.at && self.output == other.output;
        self.input == other.input && (self.id == other.id || is_twin)
    }

    fn shares_chat(&self, other: &Self) -> bool {
        let is_close = self.at.zip(other.at).is_none_or(|(a, b)| (a - b).abs() <= SAME_CHAT);
        self.chat == other.chat && (self.chat.is_some() || is_close)
    }
}

fn chat(case: &Case) -> Option<String> {
    case.extra.get("session").map(|session| digest([session.to_string()]))
}

/// Covers the two ends only, since a long text's copies are cut in the middle.
fn fingerprint(text: &str) -> String {
    let text = text.trim();
    let head = text.char_indices().nth(2_000).map_or(text.len(), |(at, _)| at);
    let tail = text.char_indices().nth_back(1_000).map_or(0, |(at, _)| at);
    digest([&text[..head], &text[tail..]])
}

fn is_distinct(text: &str) -> bool {
    text.len() > 200 || words(text).len() >= DISTINCT_WORDS
}

/// Some turns, found by the fingerprint of their request or of their answer.
#[derive(Debug, Default)]
pub(crate) struct Traces(HashMap<String, Vec<Trace>>);

impl Traces {
    /// The turns that were deleted from the workspace whose state is in `dir`.
    pub fn deleted(dir: &Path) -> Result<Self> {
        let mut traces = Self::default();
        journal::read_versioned(&file(dir), FORMAT)?.into_iter().for_each(|t| traces.add(t));
        Ok(traces)
    }

    /// Adds these turns to the deleted ones.
    pub fn remember(&self, dir: &Path) -> Result<()> {
        let once = self.0.iter().flat_map(|(key, all)| all.iter().filter(move |t| t.input == *key));
        let lines = once.map(|trace| {
            let mut line = serde_json::json!(trace);
            line["v"] = FORMAT.into();
            line
        });
        journal::append(&file(dir), lines)
    }

    pub fn add(&mut self, trace: Trace) {
        for key in trace.output.iter().chain([&trace.input]) {
            let known = self.0.entry(key.clone()).or_default();
            if !known.contains(&trace) {
                known.push(trace.clone());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `case` is one of the turns.
    pub fn holds(&self, case: &Case) -> bool {
        let own = Trace::of(case);
        self.0.get(&own.input).into_iter().flatten().any(|trace| trace.is_same_turn(&own))
    }

    /// Takes the turns' words out of another case, and says whether it had any.
    pub fn scrub(&self, case: &mut Case) -> bool {
        let own = Trace::of(case);
        let is_copy = |text: &str, find: fn(&Trace) -> Option<&String>| {
            let key = fingerprint(text);
            let mut found = self.0.get(&key).into_iter().flatten();
            found.any(|t| find(t) == Some(&key) && (t.shares_chat(&own) || is_distinct(text)))
        };
        let followup = case.user_followup.as_mut().filter(|text| is_copy(text, |t| Some(&t.input)));
        // Empty rather than absent, so that no import fills it in again. The label stays.
        let had_followup = followup.map(String::clear).is_some();

        let before = case.context.len();
        let exchanges = case.context.chunk_by(|_, next| next.role != Speaker::User);
        let kept = exchanges.filter(|turns| !self.holds_exchange(turns, &own)).flatten();
        let is_answer = |turn: &Turn| {
            turn.role == Speaker::Assistant
                && is_distinct(&turn.content)
                && is_copy(&turn.content, |t| t.output.as_ref())
        };
        case.context = kept.filter(|turn| !is_answer(turn)).cloned().collect();
        had_followup || case.context.len() < before
    }

    /// Whether a request in the context of `owner`, with its tools and answer, is one of the turns.
    fn holds_exchange(&self, turns: &[Turn], owner: &Trace) -> bool {
        let Some(request) = turns.first().filter(|turn| turn.role == Speaker::User) else {
            return false;
        };
        let key = fingerprint(&request.content);
        let answer = turns.iter().rfind(|turn| turn.role == Speaker::Assistant);
        let answer = answer.map(|turn| fingerprint(&turn.content));
        self.0.get(&key).into_iter().flatten().filter(|trace| trace.input == key).any(|trace| {
            let (is_near, is_rare) = (trace.shares_chat(owner), is_distinct(&request.content));
            match (&answer, &trace.output) {
                // The answer may have been unfinished when it was stored.
                (Some(copy), Some(original)) => copy == original || is_near && is_rare,
                _ => is_near || is_rare,
            }
        })
    }
}

fn file(dir: &Path) -> PathBuf {
    dir.join("deleted.jsonl")
}

#[cfg(test)]
mod tests {
    use skillopt_base::text::shorten;

    use super::*;

    fn in_chat(chat: &str, input: &str, output: &str) -> Case {
        let mut case = Case::new(input, output);
        case.extra.insert("session".into(), chat.into());
        case
    }

    /// What is left of these earlier turns of a case in `chat`, once `gone` is deleted.
    fn left(gone: &Case, chat: &str, context: &[(Speaker, &str)]) -> Vec<String> {
        let mut traces = Traces::default();
        traces.add(Trace::of(gone));
        let mut case = in_chat(chat, "And then?", "Nothing.");
        case.context = context.iter().map(|(role, text)| Turn::new(*role, *text)).collect();
        traces.scrub(&mut case);
        case.context.into_iter().map(|turn| turn.content).collect()
    }

    #[test]
    fn a_copy_that_was_cut_goes_with_its_tool_results() {
        let long = "a long private letter ".repeat(2_000);
        let (gone, cut) = (in_chat("a", &long, "Done."), shorten(&long, 16_000));
        let context = [
            (Speaker::User, &*cut),
            (Speaker::Tool, "its result"),
            (Speaker::Assistant, "Done."),
            (Speaker::User, "Next"),
            (Speaker::Assistant, "Done."),
        ];
        assert_eq!(left(&gone, "a fork", &context), ["Next", "Done."]);
    }

    #[test]
    fn the_same_few_words_typed_again_are_no_copy() {
        let gone = in_chat("a", "go on", "Part two.");
        let again = [(Speaker::User, "go on"), (Speaker::Assistant, "Part three.")];
        assert_eq!(left(&gone, "a", &again), ["go on", "Part three."]);
        assert_eq!(left(&gone, "b", &again[..1]), ["go on"]);
        assert_eq!(left(&gone, "a", &again[..1]), [""; 0]);
    }
}
