//! All that came before a cut, condensed to a fixed size. Both versions and the judge get the same.

use serde::Serialize;
use serde_json::Value;
use skillopt_model::prompt;
use skillopt_store::text::estimate_tokens;

use super::recording::is_shown;
use crate::Cut;
use crate::action::{actions, quoted};
use crate::case::{InterventionKind, Speaker, ToolCall};

/// The size of the past of one step. Twenty replays with a long skill then still fit a round.
const STEP_TOKENS: usize = 2_000;
/// A detailed cut gets so many times that.
const DETAIL: usize = 4;
/// So many calls and messages are shown, and of those so many calls get most of the room.
const CALLS_SHOWN: usize = 8;
const MESSAGES_SHOWN: usize = 4;
const RECENT_CALLS: usize = 3;
/// So many kinds of the calls that are left out are named.
const ACTIONS_NAMED: usize = 12;
/// What a call takes besides its texts.
const CALL_TOKENS: usize = 25;

#[derive(Debug, Clone)]
pub(crate) enum Event {
    Said(Speaker, String),
    Called(Box<ToolCall>),
}

#[derive(Debug, Clone)]
pub(crate) struct Past {
    /// Oldest first.
    pub events: Vec<Event>,
    /// The index of the case's own request.
    pub request: usize,
    /// The kinds of the older calls that are left out.
    pub left_out: Vec<String>,
}

/// An event as a prompt shows it.
#[derive(Serialize)]
pub(crate) struct Shown {
    pub tag: &'static str,
    pub text: String,
    /// A call's result.
    pub result: Option<String>,
}

impl Past {
    /// The past of `cut` in at most `room` tokens.
    pub fn of(cut: Cut<'_>, skill: &str, room: usize) -> Self {
        let case = cut.case;
        let earlier = case.context.iter().map(|turn| {
            turn.as_call().map_or_else(
                || Event::Said(turn.role, turn.content.clone()),
                |call| Event::Called(call.into()),
            )
        });
        let request = Event::Said(Speaker::User, case.input.clone());
        let own =
            case.tool_calls[..cut.position()].iter().map(|call| Event::Called(as_met(call).into()));
        let mut events: Vec<_> = earlier.chain([request]).chain(own).collect();
        events.retain(|event| !matches!(event, Event::Called(call) if !is_shown(call, skill)));
        let left_out = if cut.is_stepwise() { drop_oldest(&mut events) } else { Vec::new() };
        let request = events.iter().rposition(|event| matches!(event, Event::Said(..)));
        let mut this = Self { request: request.unwrap_or(0), events, left_out };
        this.fit(if cut.is_stepwise() { room.min(step_tokens(cut)) } else { room });
        this
    }

    /// About what [`Past::of`] will take, without making it.
    pub fn size(cut: Cut<'_>) -> usize {
        let case = cut.case;
        let said = case.context.iter().map(|turn| &turn.content).chain([&case.input]);
        let calls = case.tool_calls[..cut.position()].iter().rev().take(CALLS_SHOWN);
        let calls = calls.map(|call| CALL_TOKENS + (call.result.len() + quoted(call).len()) / 4);
        let all = said.map(|text| estimate_tokens(text)).chain(calls).sum::<usize>();
        if cut.is_stepwise() { all.min(step_tokens(cut)) } else { all }
    }

    /// The request and the latest calls may take two thirds, and whatever the rest leaves.
    fn fit(&mut self, room: usize) {
        let calls = self.events.iter().filter(|event| matches!(event, Event::Called(_))).count();
        let room = room.saturating_sub(calls * CALL_TOKENS).max(room / 2);
        let first_recent = self.events.len().saturating_sub(RECENT_CALLS).max(self.request);
        let (mut recent, mut older) = (Vec::new(), Vec::new());
        for (at, event) in self.events.iter_mut().enumerate() {
            let is_recent = at == self.request || at >= first_recent;
            event.texts_into(if is_recent { &mut recent } else { &mut older });
        }
        let size = |texts: &[&mut String]| texts.iter().map(|t| estimate_tokens(t)).sum::<usize>();
        let for_older = room.saturating_sub(size(&recent)).max(room / 3);
        prompt::fit(older.iter_mut().map(|text| &mut **text), for_older);
        prompt::fit(recent, room.saturating_sub(size(&older)));
    }

    pub fn shown(&self) -> Vec<Shown> {
        let show = |(at, event): (usize, &Event)| match event {
            Event::Called(call) => Shown::call(call),
            Event::Said(speaker, text) => {
                let tag = match speaker {
                    _ if at == self.request => "request",
                    Speaker::Assistant => "earlier_answer",
                    _ => "earlier_message",
                };
                Shown { tag, text: text.clone(), result: None }
            }
        };
        self.events.iter().enumerate().map(show).collect()
    }
}

impl Shown {
    pub fn call(call: &ToolCall) -> Self {
        let result = format!("{}{}", if call.error { "(failed) " } else { "" }, call.result);
        Self { tag: "tool_call", text: quoted(call), result: Some(result) }
    }
}

impl Event {
    fn texts_into<'a>(&'a mut self, texts: &mut Vec<&'a mut String>) {
        let mut values = match self {
            Self::Said(_, text) => return texts.push(text),
            Self::Called(call) => {
                texts.push(&mut call.result);
                vec![&mut call.arguments]
            }
        };
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => texts.push(text),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values_mut()),
                _ => {}
            }
        }
    }
}

fn step_tokens(cut: Cut<'_>) -> usize {
    if cut.is_detailed { DETAIL * STEP_TOKENS } else { STEP_TOKENS }
}

/// A call with all that the agent learned from it, the user's words included.
fn as_met(call: &ToolCall) -> ToolCall {
    let mut met = call.clone();
    if let Some(it) = met.intervention.take() {
        met.result = match it.kind {
            InterventionKind::Refusal => format!("The user refused this call. {}", it.words),
            InterventionKind::Interruption => format!("The user stopped this call. {}", it.words),
            InterventionKind::Message => format!("{}\nThe user wrote: {}", call.result, it.words),
        };
    }
    met
}

/// Keeps the task's first message and the latest events, and gives the kinds of the dropped calls.
fn drop_oldest(events: &mut Vec<Event>) -> Vec<String> {
    let calls = events.iter().filter(|event| matches!(event, Event::Called(_))).count();
    let (mut calls, mut messages) = (calls, events.len() - calls);
    let (mut left_out, mut is_first) = (Vec::new(), true);
    events.retain(|event| match event {
        Event::Called(call) if calls > CALLS_SHOWN => {
            calls -= 1;
            for action in actions(call) {
                left_out.retain(|known| *known != action);
                left_out.push(action);
            }
            false
        }
        Event::Said(..) if !std::mem::take(&mut is_first) && messages > MESSAGES_SHOWN => {
            messages -= 1;
            false
        }
        _ => true,
    });
    left_out.split_off(left_out.len().saturating_sub(ACTIONS_NAMED))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::case::Case;

    #[test]
    fn a_long_past_has_a_fixed_size_and_keeps_its_latest_calls() {
        let call = |at: usize| {
            let command = if at == 0 { "go test".into() } else { format!("cat {at}.txt") };
            ToolCall::new(
                "Bash",
                json!({"command": command}),
                format!("r{at} {}", "x ".repeat(9_000)),
            )
        };
        let case =
            Case { tool_calls: (0..60).map(call).collect(), ..Case::new("Fix it.", "Done.") };
        let past = Past::of(Cut::before(&case, 50), "news", 30_000);
        let shown = json!(past.shown()).to_string();
        assert!((STEP_TOKENS * 3 / 4..STEP_TOKENS * 11 / 10).contains(&estimate_tokens(&shown)));
        assert!(shown.contains("Fix it.") && shown.contains("r49 ") && !shown.contains("r50 "));
        assert_eq!(past.left_out, ["go test", "cat"]);
        let detailed = Past::of(Cut::before(&case, 50).in_detail(), "news", 30_000);
        assert!(estimate_tokens(&json!(detailed.shown()).to_string()) > 3 * STEP_TOKENS);
    }
}
