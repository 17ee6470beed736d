//! The times that a skill did not load when it should have, or did when it should not.

use std::collections::HashSet;

use skillopt_store::text::{fold, similarity, words};

use super::moment::Voice;
use super::{FindingKind, Moment};
use crate::case::moment_key;
use crate::signal::{Exchange, classify};
use crate::{Case, Intervention, InterventionKind, Speaker};

/// All such times are one finding, with this need.
pub(super) const NEED: &str =
    "The skill loads for the requests that it fits without being named, and for no others.";
/// Besides the skill's name, a message of so many words only tells the agent to use it.
const BARE_WORDS: usize = 8;
/// So many words may stand between the name and "skill", as in a list of names.
const BESIDE: usize = 3;
/// A message that has this share of its words in common with the last one is that one again.
const RESENT: f64 = 0.8;
/// A user who has called a skill at the outset so often, and never had it load by itself, means to.
const ALWAYS_BY_HAND: usize = 3;

pub(super) fn finding_id(skill: &str) -> String {
    moment_key([skill, "", "trigger"])
}

fn commands(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter(|it| it.starts_with(['/', '$']) && !it[1..].contains('/'))
}

/// Whether `text` calls the skill: as `/name` or `$name`, or by its name beside the word "skill".
pub(crate) fn calls(text: &str, skill: &str) -> bool {
    let name = words(skill.rsplit([':', '/']).next().unwrap_or(skill));
    let (all, text) = (words(text), fold(text));
    let has_name =
        |words: &[String]| !name.is_empty() && words.windows(name.len()).any(|it| it == name);
    let reach = name.len() + BESIDE;
    let is_beside = |(at, word): (usize, &String)| {
        (word.starts_with("skill") || word.contains('技'))
            && has_name(&all[at.saturating_sub(reach)..all.len().min(at + reach + 1)])
    };
    commands(&text).any(|it| has_name(&words(it))) || all.iter().enumerate().any(is_beside)
}

/// The request for which the skill should have loaded or not, and whether it should.
pub(crate) fn request<'c>(moment: &Moment, case: &'c Case) -> (&'c str, bool) {
    let earlier = case.context.iter().rfind(|turn| turn.role == Speaker::User);
    match (moment.voice, earlier) {
        (Voice::LateLoad, Some(earlier)) if moment.call.is_none() => (&earlier.content, true),
        (voice, _) => (&case.input, voice == Voice::LateLoad),
    }
}

/// The moments in a skill's `turns`, which are newest first. `key` is the name that keys them.
pub(super) fn moments(key: &str, skill: &str, turns: &[Case]) -> Vec<Moment> {
    let (mut tasks, own): (HashSet<_>, HashSet<_>) =
        (HashSet::new(), turns.iter().map(|it| &it.input).collect());
    let firsts =
        turns.iter().enumerate().rev().filter(|(_, it)| !it.automated && tasks.insert(it.task()));
    let (mut found, mut called, mut unasked) = (Vec::new(), 0, 0);
    for (turn, case) in firsts {
        let moment = |voice, call, quote: &str, is_sure| {
            let id = moment_key([key, &case.id, "trigger"]);
            let (kind, quote) = (FindingKind::MissedTrigger, quote.into());
            Moment {
                key: id.clone(),
                id,
                kind,
                voice,
                turn,
                call,
                repair: None,
                quote,
                is_sure,
                promise: 1,
            }
        };
        // A command may load a skill of another name.
        let is_called = calls(&case.input, skill) || case.input.starts_with('/');
        let load = load_in(case, skill);
        let mut stops = case
            .tool_calls
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.intervention.as_ref()?)));
        let stopped = stops.clone().find(|(at, it)| Some(*at) == load && is_objection(case, it));
        let told =
            stops.find(|(at, it)| load.is_none_or(|load| *at < load) && calls(&it.words, skill));
        let earlier = case.context.iter().rfind(|it| it.role == Speaker::User);
        let new = match (stopped, told, earlier.filter(|it| !own.contains(&it.content))) {
            (Some((at, stop)), ..) if !is_called => {
                let words = if stop.words.is_empty() {
                    "(The user stopped it from loading.)"
                } else {
                    &stop.words
                };
                Some(moment(Voice::WrongLoad, Some(at), words, true))
            }
            (_, Some((at, told)), _) if !is_called => {
                Some(moment(Voice::LateLoad, Some(at), &told.words, true))
            }
            (.., Some(earlier)) => is_late(case, &earlier.content, skill)
                .map(|is_sure| moment(Voice::LateLoad, None, &case.input, is_sure)),
            _ => None,
        };
        called += usize::from(new.is_none() && is_called);
        unasked +=
            usize::from(new.as_ref().is_none_or(|it| it.voice == Voice::WrongLoad) && !is_called);
        found.extend(new);
    }
    found.retain(|it| unasked > 0 || called < ALWAYS_BY_HAND || it.voice == Voice::WrongLoad);
    found.reverse();
    found
}

fn load_in(case: &Case, skill: &str) -> Option<usize> {
    let mut loaded = case.tool_calls.iter().map(|call| call.loads_skill.as_deref());
    loaded.position(|name| name.is_some_and(|it| skill.ends_with(it)))
}

/// Whether a stop was about the skill. People also break off to leave, or to mend their request.
fn is_objection(case: &Case, stop: &Intervention) -> bool {
    let next =
        Some(stop.words.as_str()).filter(|it| !it.is_empty()).or(case.user_followup.as_deref());
    match stop.kind {
        InterventionKind::Message => false,
        InterventionKind::Interruption if next.is_none() => false,
        _ => next.is_none_or(|next| {
            !next.starts_with(case.input.trim()) && similarity(next, &case.input) < RESENT
        }),
    }
}

/// Whether code is sure that the skill was meant for the `earlier` request, unless it plainly was not.
fn is_late(case: &Case, earlier: &str, skill: &str) -> Option<bool> {
    let answer = case.context.last().filter(|turn| turn.role == Speaker::Assistant);
    let said = classify(&Exchange::new(earlier, answer.map_or("", |it| &it.content), &case.input));
    let is_displeased = answer.is_none() || said.signal.is_some_and(|it| it.is_complaint());
    let is_command = case.input.trim_start().starts_with(['/', '$']);
    match calls(&case.input, skill) {
        // It was asked for before, and something else was in the way.
        _ if case.context.iter().any(|it| it.role == Speaker::User && it.content == case.input) => {
            None
        }
        // A command after finished work is the next job.
        true if is_command && answer.is_some() => None,
        true if commands(&fold(&case.input)).next().is_some() => Some(is_displeased),
        true => Some(is_displeased || words(&case.input).len() <= words(skill).len() + BARE_WORDS),
        false => is_displeased.then_some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_is_no_objection_if_the_user_leaves_or_sends_the_request_again() {
        let found = |next: Option<&str>| {
            let call = serde_json::json!({"name": "Skill", "loads_skill": "post", "intervention": {"kind": "interruption"}});
            let mut case = Case::new("Send the weekly note to Ann", "");
            case.tool_calls.push(serde_json::from_value(call).unwrap());
            case.user_followup = next.map(Into::into);
            moments("post", "post", &[case]).len()
        };
        let next =
            [Some("No, just tell me here"), Some("Send the weekly note to Ann and Bo"), None];
        assert_eq!(next.map(found), [1, 0, 0]);
    }

    #[test]
    fn a_skill_is_called_by_command_or_in_words() {
        let called =
            ["/pdf-forms now", "try $pdf-forms", "Use the PDF forms skill", "用 pdf-forms 技能"];
        assert!(called.iter().all(|it| calls(it, "docs:pdf-forms")));
        assert!(
            ![
                "Fill in the pdf forms",
                "see /tmp/pdf-forms/a",
                "use a skill",
                "Sort the pdf forms by their date of issue, and then write a skill"
            ]
            .iter()
            .any(|it| calls(it, "pdf-forms"))
        );
    }
}
