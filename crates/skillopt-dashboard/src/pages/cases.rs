//! A skill's cases, to read, label and delete.

use serde_json::{Value, json};
use skillopt_core::view::Chats;
use skillopt_core::{Case, Result, Signal, SignalSource};
use skillopt_store::text::digest;

use super::{PageBody, View, gist, long};
use crate::filters::{SIGNALS, reaction};
use crate::links::{Options, Place};

const CASES_A_PAGE: usize = 30;

impl View<'_> {
    pub fn cases(&self, name: &str, chats: &Chats<'_>, options: &Options) -> Result<PageBody> {
        let place = Place::Cases(name.into());
        let is_wanted = |case: &&Case| {
            options.id.as_ref().is_none_or(|id| *id == case.id)
                && options.signal.as_ref().is_none_or(|show| show == key(case.reaction()))
        };
        let wanted: Vec<_> = chats.cases().iter().filter(is_wanted).collect();
        let (part, paging) = self.paging(&place, options, wanted.len(), CASES_A_PAGE);
        let rows = wanted[part].iter().map(|stored| {
            let case = chats.shown(stored);
            let about = Options {
                case: Some(stored.id.clone()),
                seen: Some(fingerprint(stored)),
                done: None,
                ..options.clone()
            };
            let ((gist, input), mut row) = (gist(&case.input), exchange(&case));
            (row["gist"], row["input"], row["at"]) =
                (gist.into(), input.into(), json!(case.timestamp));
            (row["source"], row["shown_id"]) = (source(&case).into(), case.id.into());
            let is_labelled = options.case == about.case;
            row["is_open"] = (is_labelled || options.id.is_some()).into();
            row["is_labelled"] = is_labelled.into();
            row["action"] = self.links.with(&place, &about).into();
            row
        });
        let filter = |name, show: Option<&str>| {
            let those =
                chats.cases().iter().filter(|case| show.is_none_or(|s| s == key(case.reaction())));
            let link = self
                .links
                .with(&place, &Options { signal: show.map(Into::into), ..Options::default() });
            let is_current = options.signal.as_deref() == show && options.id.is_none();
            json!({"name": name, "count": those.count(), "link": link, "is_current": is_current})
        };
        let signals = SIGNALS.into_iter().rev().map(Some).chain([None]);
        let filters = signals.map(|signal| filter(reaction(signal), Some(key(signal))));
        let values = json!({
            "skill": self.skill_links(name), "problems": self.problems(&chats.problems),
            "filters": std::iter::once(filter("all", None)).chain(filters).collect::<Vec<_>>(),
            "cases": rows.collect::<Vec<_>>(), "paging": paging,
        });
        self.page_body(&place, format!("Cases of {name}"), "cases.html", &values)
    }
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
