//! Recognises a deleted turn, and the copies of its words in the turns around it.
//!
//! Only digests are kept. They outlive the deletion, because the host's transcript does too: every
//! later turn of the task would carry the deleted one back in as its context.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use skillopt_store::text::{digest, words};
use skillopt_store::{fs, journal};

use super::{Case, Speaker, Turn};
use crate::Result;

const FORMAT: u64 = 1;
const DELETED: &str = "deleted.jsonl";
const EXCLUDED_KEPT: usize = 100;
/// So many texts are looked for within others, which keeps a large deletion linear.
const MAX_QUOTES: usize = 200;
/// A shorter answer, such as "Done.", tells nothing.
const TELLING_WORDS: usize = 3;
/// A shorter message, such as "go on", is often typed again and is then no copy.
const DISTINCT_WORDS: usize = 5;
/// Cases that name no chat are taken to share one if they are this close.
const SAME_CHAT: TimeDelta = TimeDelta::hours(1);

/// What identifies one turn, in any skill.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Trace {
    id: String,
    at: Option<DateTime<Utc>>,
    chat: Option<String>,
    input: String,
    output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    followup: Option<String>,
}

impl Trace {
    pub fn of(case: &Case) -> Self {
        Self {
            id: digest([&case.id]),
            at: case.timestamp,
            chat: chat(case),
            input: fingerprint(&case.input),
            output: (!case.output.trim().is_empty()).then(|| fingerprint(&case.output)),
            followup: case.user_followup.as_deref().filter(|it| is_distinct(it)).map(fingerprint),
        }
    }

    pub fn at(&self) -> Option<DateTime<Utc>> {
        self.at
    }

    /// What two records of one turn have in common. An id alone proves nothing: two skills may each
    /// have a case "1".
    fn marks(&self) -> impl Iterator<Item = String> {
        let twin = |at| format!("{} {at} {:?}", self.input, self.output);
        self.at.map(twin).into_iter().chain([format!("{} {}", self.input, self.id)])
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

/// Some turns, known by digests alone.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Trace>", into = "Vec<Trace>")]
pub struct Traces {
    all: HashSet<Trace>,
    marks: HashSet<String>,
    ids: HashSet<String>,
    /// By the fingerprint of their request, their answer or the reaction to them.
    by_text: HashMap<String, Vec<Trace>>,
    /// Their texts, while a deletion has them at hand.
    quotes: Vec<String>,
    /// Whether the same request with the same answer, in the same chat, is the same turn.
    is_loose: bool,
}

impl From<Vec<Trace>> for Traces {
    fn from(all: Vec<Trace>) -> Self {
        let mut traces = Self::default();
        all.into_iter().for_each(|trace| traces.add(trace));
        traces
    }
}

impl From<Traces> for Vec<Trace> {
    fn from(traces: Traces) -> Self {
        traces.all.into_iter().collect()
    }
}

impl Traces {
    /// The turns that were deleted from the workspace whose state is in `dir`.
    pub(crate) fn deleted(dir: &Path) -> Result<Self> {
        journal::read_versioned::<Trace>(&dir.join(DELETED), FORMAT).map(Self::from)
    }

    /// Adds these turns to the deleted ones.
    pub(crate) fn remember(&self, dir: &Path) -> Result<()> {
        journal::append(&dir.join(DELETED), self.all.iter().map(line))
    }

    pub(crate) fn loose(turns: Vec<Trace>) -> Self {
        Self { is_loose: true, ..turns.into() }
    }

    /// The latest turns that were recorded for an excluded skill, once `more` are among them. A
    /// host may go on to record those for another skill.
    pub(crate) fn excluded(dir: &Path, more: &[Trace]) -> Result<Self> {
        let path = dir.join("excluded.jsonl");
        let mut turns: Vec<Trace> = journal::read_versioned(&path, FORMAT)?;
        if !more.is_empty() {
            fs::create_private_dir(dir)?;
            if turns.len() > 2 * EXCLUDED_KEPT {
                turns.drain(..turns.len() - EXCLUDED_KEPT);
                let lines: String = turns.iter().map(|turn| format!("{}\n", line(turn))).collect();
                fs::write_atomic(&path, lines.as_bytes())?;
            }
            journal::append(&path, more.iter().map(line))?;
        }
        Ok(Self::loose([&turns, more].concat()))
    }

    pub(crate) fn add(&mut self, trace: Trace) {
        if self.all.insert(trace.clone()) {
            self.marks.extend(trace.marks());
            self.ids.insert(trace.id.clone());
            for key in trace.output.iter().chain(&trace.followup).chain([&trace.input]) {
                self.by_text.entry(key.clone()).or_default().push(trace.clone());
            }
        }
    }

    /// Has an earlier turn go too if it only contains a text of `case`.
    pub(crate) fn add_quotes(&mut self, case: &Case) {
        let texts = [&case.input, &case.output].into_iter().filter(|text| is_distinct(text));
        let room = MAX_QUOTES - self.quotes.len();
        self.quotes.extend(texts.take(room).map(|text| text.trim().to_owned()));
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether one of the turns had this id.
    pub fn has_id(&self, id: &str) -> bool {
        self.ids.contains(&digest([id]))
    }

    /// Whether `case` is one of the turns.
    pub fn holds(&self, case: &Case) -> bool {
        let own = Trace::of(case);
        let is_alike =
            |it: &Trace| it.input == own.input && it.output == own.output && it.shares_chat(&own);
        match self.is_loose {
            // A request alone, with neither an answer nor a chat, may be anyone's.
            true if own.output.is_none() && own.chat.is_none() => false,
            true if self.with_text(&own.input).any(is_alike) => true,
            _ => own.marks().any(|mark| self.marks.contains(&mark)),
        }
    }

    fn with_text(&self, fingerprint: &str) -> impl Iterator<Item = &Trace> {
        self.by_text.get(fingerprint).into_iter().flatten()
    }

    /// Takes the turns' words out of another case, and says whether it had any.
    pub fn scrub(&self, case: &mut Case) -> bool {
        let own = Trace::of(case);
        let is_copy = |text: &str, find: fn(&Trace) -> Option<&String>| {
            let key = fingerprint(text);
            self.with_text(&key)
                .any(|t| find(t) == Some(&key) && (t.shares_chat(&own) || is_distinct(text)))
        };
        let followup = case.user_followup.as_mut().filter(|text| is_copy(text, |t| Some(&t.input)));
        // Empty rather than absent, so that no import fills it in again. The label stays.
        let had_followup = followup.map(String::clear).is_some();

        let before = case.context.len();
        let exchanges = case.context.chunk_by(|_, next| next.role != Speaker::User);
        let kept = exchanges.filter(|turns| !self.holds_exchange(turns, &own)).flatten();
        let repeats = |Turn { content, .. }: &Turn| {
            let has_words = || content.len() > 200 || words(content).len() >= TELLING_WORDS;
            (is_copy(content, |t| t.output.as_ref()) && has_words())
                || is_copy(content, |t| t.followup.as_ref())
                || self.quotes.iter().any(|quote| content.contains(quote))
        };
        case.context = kept.filter(|turn| !repeats(turn)).cloned().collect();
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
        self.with_text(&key).filter(|trace| trace.input == key).any(|trace| {
            let (is_near, is_rare) = (trace.shares_chat(owner), is_distinct(&request.content));
            match (&answer, &trace.output) {
                // The answer may have been unfinished when it was stored.
                (Some(copy), Some(original)) => copy == original || is_near && is_rare,
                _ => is_near || is_rare,
            }
        })
    }
}

fn line(trace: &Trace) -> serde_json::Value {
    let mut line = serde_json::json!(trace);
    line["v"] = FORMAT.into();
    line
}

#[cfg(test)]
mod tests {
    use skillopt_store::text::shorten;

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
