//! A skill's cases, to read, label and delete.

use serde_json::{Value, json};
use skillopt_core::view::Chats;
use skillopt_core::{Case, Result, Selection, Signal, SignalSource, ToolCall, Turn};
use skillopt_eval::action::quoted;
use skillopt_store::text::{digest, shorten};

use super::{PageBody, View, gist, long};
use crate::filters::{SIGNALS, reaction};
use crate::links::{Options, Place};

const CASES_A_PAGE: usize = 30;
/// A case can have 200 calls. Among other cases, each of its texts is cut to so many characters.
pub(super) const IN_A_LIST: usize = 400;
/// Beside the signals, the filter for reactions that the rules could only guess.
const UNSURE: &str = "unsure";

impl View<'_> {
    pub fn cases(&self, name: &str, chats: &Chats<'_>, options: &Options) -> Result<PageBody> {
        let place = Place::Cases(name.into());
        let words = options.q.as_deref().map(str::trim).filter(|words| !words.is_empty());
        let search = words.map(|words| Selection::all().matching(words));
        let is_found = |case: &&Case| search.as_ref().is_none_or(|it| it.includes(case));
        let found: Vec<_> = chats.cases().iter().filter(is_found).collect();
        let is_wanted = |case: &&&Case| {
            options.id.as_ref().is_none_or(|id| *id == case.id)
                && is_shown(case, options.signal.as_deref())
        };
        let wanted: Vec<_> = found.iter().filter(is_wanted).collect();
        let (part, paging) = self.paging(&place, options, wanted.len(), CASES_A_PAGE);
        let chars = if wanted.len() > 1 { IN_A_LIST } else { usize::MAX };
        let rows = wanted[part].iter().map(|stored| {
            let (case, seen) = (Some(stored.id.clone()), Some(fingerprint(stored)));
            let about = Options { case, seen, ..options.filters() };
            let (mut row, is_labelled) =
                (whole(&chats.shown(stored), chars), options.case == about.case);
            let alone = Options { id: Some(stored.id.clone()), ..options.filters() };
            row["alone"] = (wanted.len() > 1).then(|| self.links.with(&place, &alone)).into();
            row["is_open"] = (is_labelled || options.id.is_some() || wanted.len() == 1).into();
            row["is_labelled"] = is_labelled.into();
            row["action"] = self.links.with(&place, &about).into();
            row
        });
        let filter = |(name, show): (&str, Option<&str>)| {
            let count = found.iter().filter(|case| is_shown(case, show)).count();
            let (signal, q) = (show.map(Into::into), options.q.clone());
            let link = self.links.with(&place, &Options { signal, q, ..Options::default() });
            let is_current = options.signal.as_deref() == show && options.id.is_none();
            json!({"name": name, "count": count, "link": link, "is_current": is_current})
        };
        let signals = SIGNALS.into_iter().rev().map(Some).chain([None]);
        let signals = signals.map(|signal| (reaction(signal), Some(key(signal))));
        let filters = [("all", None)].into_iter().chain(signals).chain([(UNSURE, Some(UNSURE))]);
        let values = json!({
            "skill": self.skill_links(name), "problems": self.problems(&chats.problems),
            "filters": filters.map(filter).collect::<Vec<_>>(), "has_any": !chats.cases().is_empty(),
            "search": {"token": self.links.token(), "words": words, "signal": options.signal},
            "cases": rows.collect::<Vec<_>>(), "paging": paging,
        });
        self.page_body(&place, format!("Cases of {name}"), "cases.html", &values)
    }
}

fn is_shown(case: &Case, filter: Option<&str>) -> bool {
    match filter {
        None => true,
        Some(UNSURE) => case.signal_source == Some(SignalSource::Guess),
        Some(signal) => signal == key(case.reaction()),
    }
}

/// All that is stored of a case, with `chars` of each earlier message and each result.
fn whole(case: &Case, chars: usize) -> Value {
    let turn = |turn: &Turn| match turn.as_call() {
        Some(made) => json!({"call": call(&made, chars)}),
        None => json!({"call": null, "role": turn.role, "text": shorten(&turn.content, chars)}),
    };
    let ((line, input), mut row) = (gist(&case.input), exchange(case));
    let mut rest = json!(case);
    let shown = ["id", "input", "output", "user_signal", "user_followup", "context", "tool_calls"];
    shown.iter().for_each(|key| _ = rest.as_object_mut().and_then(|rest| rest.remove(*key)));
    let field = |(key, value): (&String, &Value)| {
        [key.clone(), long(&value.as_str().map_or_else(|| value.to_string(), Into::into))]
    };
    (row["gist"], row["input"], row["at"]) = (line.into(), input.into(), json!(case.timestamp));
    row["reply"] = case.user_followup.as_deref().map(|words| gist(words).0).into();
    (row["source"], row["shown_id"]) = (source(case).into(), case.id.as_str().into());
    (row["context"], row["calls"]) =
        (case.context.iter().map(turn).collect(), calls(case, chars).into());
    row["fields"] = json!(rest.as_object().into_iter().flatten().map(field).collect::<Vec<_>>());
    row
}

pub(super) fn calls(case: &Case, chars: usize) -> Vec<Value> {
    case.tool_calls.iter().map(|made| call(made, chars)).collect()
}

fn call(call: &ToolCall, chars: usize) -> Value {
    let (line, whole) = gist(&quoted(call));
    let stepped_in = call.intervention.as_ref();
    json!({
        "gist": line, "whole": whole.map(|it| shorten(&it, chars).into_owned()),
        "result": shorten(&call.result, chars), "has_failed": call.error,
        "stepped_in": stepped_in.map(|it| json!({"kind": it.kind, "words": long(&it.words)})),
    })
}

/// A request, its answer, and what the user made of that.
pub(super) fn exchange(case: &Case) -> Value {
    json!({
        "input": long(&case.input), "output": long(&case.output), "signal": key(case.reaction()),
        "followup": case.user_followup.as_deref().map(long),
    })
}

/// Identifies the words that a page shows of a case. A later line with its id may bring others.
pub fn fingerprint(case: &Case) -> String {
    digest([case.input.as_str(), &case.output, case.user_followup.as_deref().unwrap_or_default()])
}

fn key(signal: Option<Signal>) -> &'static str {
    signal.map_or("none", Signal::as_str)
}

fn source(case: &Case) -> Option<&'static str> {
    match case.signal_source {
        Some(SignalSource::Person) => Some("a person set its reaction"),
        _ if case.automated => Some("no person asked for it"),
        Some(SignalSource::Model) => Some("a model read its reaction"),
        Some(SignalSource::Guess) => Some("the rules were unsure of its reaction"),
        _ => None,
    }
}
