//! Reads a case's keys in any letter case: `Output`, `userSignal`, `User Signal`. Kept as unknown
//! fields, they would leave the case without its answer or its reaction, and nobody would be told.

use serde_json::{Map, Value};

use super::Case;

const CASE: &[&str] = &[
    "id",
    "skill",
    "timestamp",
    "input",
    "output",
    "user_signal",
    "signal_source",
    "user_followup",
    "context",
    "tool_calls",
    "expected",
    "assertions",
    "skill_version",
    "task_id",
    "automated",
    "interrupted",
    "has_media",
    "working_dir",
    "token_cost",
    "execution_time_ms",
];
const TURN: &[&str] = &["role", "content"];
const CALL: &[&str] = &["name", "arguments", "result", "error", "loads_skill", "intervention"];

/// Whether one of the case's unknown fields is a known one, spelt otherwise.
pub fn has_stray(case: &Case) -> bool {
    let has =
        |extra: &Map<String, Value>, known| extra.keys().any(|key| meant(key, known).is_some());
    has(&case.extra, CASE)
        || case.context.iter().any(|turn| has(&turn.extra, TURN))
        || case.tool_calls.iter().any(|call| has(&call.extra, CALL))
}

/// Gives a case's keys our spelling, and says whether that changed any.
pub fn respell(case: &mut Map<String, Value>) -> bool {
    let mut changed = respell_in(case, CASE);
    for (list, known) in [("context", TURN), ("tool_calls", CALL)] {
        let items = case.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        items.filter_map(Value::as_object_mut).for_each(|it| changed |= respell_in(it, known));
    }
    changed
}

/// A key stays as it is if ours is there too.
fn respell_in(object: &mut Map<String, Value>, known: &[&'static str]) -> bool {
    let mut changed = false;
    for &ours in known {
        let typed = object.keys().find(|key| meant(key, &[ours]).is_some()).cloned();
        let typed = typed.filter(|_| !object.contains_key(ours));
        if let Some(value) = typed.and_then(|typed| object.shift_remove(&typed)) {
            object.insert(ours.into(), value);
            changed = true;
        }
    }
    changed
}

fn meant(typed: &str, known: &[&'static str]) -> Option<&'static str> {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    // By custom, `_id` is a database's own.
    known.iter().copied().find(|key| !typed.starts_with('_') && letters(key).eq(letters(typed)))
}
