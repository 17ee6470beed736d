//! Replaces each of a turn's scripts by the calls that it made.
//!
//! The host's own record of those calls comes first. Where it has none, they are read from the
//! script's text. A script stays as it is if its output cannot be shared out among them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use skillopt_store::text::pattern;

use super::javascript::{self, READ_SKILL};
use super::wire;
use crate::Call;
use crate::chat::Layer;

pub(crate) fn unwrap(calls: &mut Vec<Call>) {
    if !calls.iter().any(Call::is_script) {
        return;
    }
    let mut rest = std::mem::take(calls).into_iter().peekable();
    while let Some(mut call) = rest.next() {
        let Layer::Script { source, printed } = std::mem::take(&mut call.layer) else {
            calls.push(call);
            continue;
        };
        let recorded = std::iter::from_fn(|| rest.next_if(|next| next.layer == Layer::Nested));
        let intervention = call.intervention.take();
        calls.extend(made_by(call, &source, &printed, recorded.collect()));
        if let Some((last, intervention)) = calls.last_mut().zip(intervention) {
            last.meet(intervention);
        }
    }
}

/// The calls that stand for `script`, of which there is at least one.
fn made_by(mut script: Call, source: &str, printed: &[String], recorded: Vec<Call>) -> Vec<Call> {
    let mut written = javascript::calls(source);
    written.retain(|(name, _)| recorded.iter().all(|call| call.name != *name));
    let count = written.len();
    let written: Vec<_> = written.into_iter().filter_map(as_call).collect();
    if recorded.is_empty()
        && !script.error
        && written.len() == count
        && let Some(calls) = with_results(&written, printed)
    {
        return calls;
    }
    let names_skill = names_skill(source);
    let (skills, others): (Vec<_>, Vec<_>) =
        printed.iter().partition(|piece| names_skill && skill_name(piece).is_some());
    let (mut calls, unrecorded): (Vec<_>, Vec<_>) = written.into_iter().partition(reads_skill);
    if script.error && skills.is_empty() {
        calls.clear();
    } else if calls.is_empty() && !recorded.iter().any(reads_skill) {
        // The name or the path was computed, so only the text tells which skill it was.
        let names = skills.iter().filter_map(|piece| skill_name(piece));
        calls.extend(names.filter_map(|name| as_call((READ_SKILL.into(), Some(name.into())))));
    }
    for call in &mut calls {
        let is_its =
            |piece: &&&String| skill_name(piece).is_some_and(|n| call.arguments.contains(n));
        call.result = skills.iter().find(is_its).map_or_else(String::new, |text| (*text).clone());
    }
    if !recorded.is_empty() {
        calls.extend(recorded);
        calls.extend(unrecorded.into_iter().filter(|_| !script.error));
    } else if calls.is_empty() || calls.len() < count || script.error {
        // A part of a skill has no frontmatter to be told by.
        if calls.len() <= skills.len() {
            script.result = others.into_iter().cloned().collect::<Vec<_>>().join("\n");
        }
        calls.push(script);
    }
    calls
}

fn as_call((name, argument): (String, Option<Value>)) -> Option<Call> {
    let arguments = match argument? {
        Value::String(skill) if name == READ_SKILL => json!({ "name": skill }).to_string(),
        Value::String(text) => text,
        Value::Null => String::new(),
        value => value.to_string(),
    };
    Some(Call { name, arguments, returned: true, ..Call::default() })
}

/// The calls with their results, if there is one call, or one piece of output for each.
fn with_results(calls: &[Call], printed: &[String]) -> Option<Vec<Call>> {
    let results = match calls.len() {
        0 => return None,
        1 => vec![printed.join("\n")],
        count if count == printed.len() => printed.to_vec(),
        _ => return None,
    };
    let has_skill = calls.iter().any(reads_skill);
    let give = |(call, result): (&Call, String)| {
        let is_misplaced = has_skill && !reads_skill(call) && skill_name(&result).is_some();
        (!is_misplaced).then(|| Call { error: wire::failed(&result), result, ..call.clone() })
    };
    calls.iter().zip(results).map(give).collect()
}

fn names_skill(text: &str) -> bool {
    text.contains("SKILL.md") || text.contains(READ_SKILL)
}

fn reads_skill(call: &Call) -> bool {
    call.name == READ_SKILL || call.arguments.contains("SKILL.md")
}

/// The name in a skill's frontmatter, wherever that stands in `output`, also within JSON.
fn skill_name(output: &str) -> Option<&str> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"---(?:\r?\n|\\r|\\n)(?s:.*?)name: *[\\"']*([^\s\\"']+)"#));
    Some(NAME.captures(output)?.get(1)?.as_str())
}
