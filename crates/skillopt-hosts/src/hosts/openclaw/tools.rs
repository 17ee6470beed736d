//! OpenClaw's tool calls and results, also those of code mode.

use serde::Deserialize;
use serde_json::Value;

use crate::read::builder::Builder;
use crate::read::javascript::READ_SKILL;
use crate::read::wire::{self, Content, Part};

/// The `customType` of a message that records a script's call.
pub(super) const NESTED: &str = "openclaw.nested-tool.";

pub(super) fn call(part: &Part<'_>, out: &mut Builder<'_>) {
    if &*part.name == "wait" && out.wait_for_script(&part.id) {
        return;
    }
    let arguments = wire::arguments(part.arguments);
    out.call(&part.id, &part.name, &arguments);
    // The shell has the same name as the tool that runs scripts.
    if &*part.name == "exec"
        && let Ok(arguments) = serde_json::from_str::<Value>(&arguments)
        && let Some(source) = (arguments["code"].as_str())
            .or(arguments["command"].as_str().filter(|text| text.contains(READ_SKILL)))
    {
        out.script(source);
    }
}

pub(super) fn result(id: &str, text: String, failed: bool, details: &Value, out: &mut Builder<'_>) {
    let error = failed
        || wire::number::<i64>(&details["exitCode"]).is_some_and(|code| code != 0)
        || matches!(details["status"].as_str(), Some("error" | "failed"));
    if out.is_running_script(id) {
        let outcome =
            serde_json::from_str(&text).ok().filter(|it: &Value| it["status"].is_string());
        let error = error || outcome.as_ref().is_some_and(|it| it["status"] == "failed");
        out.printed(id, outcome.map_or_else(|| vec![text], |it| printed(&it)), error);
    } else if error && is_refusal(&text) {
        out.refuse(id, "");
    } else {
        // A call that gave way to the user's message did not fail.
        let is_skipped = wire::starts_with_any(&text, &["Skipped to process", "Skipped due to"]);
        out.result(id, text, error && !is_skipped);
    }
}

fn is_refusal(text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    first.starts_with("Denied by user")
        || (first.starts_with("Exec denied (") && first.contains("user-denied)"))
}

/// What a script printed, returned and threw.
fn printed(outcome: &Value) -> Vec<String> {
    let output = outcome["output"].as_array().into_iter().flatten();
    let output = output.map(|item| item.get("text").or(item.get("value")).unwrap_or(item));
    let value = &outcome["value"];
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let all = output.chain(values).chain([&outcome["error"]]).filter(|it| !it.is_null());
    all.map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into)).collect()
}

/// Reads the details of a [`NESTED`] message.
pub(super) fn nested(details: &Value, out: &mut Builder<'_>) {
    let field = |key| details[key].as_str().unwrap_or_default();
    let (id, returned) = (field("toolCallId"), &details["result"]);
    out.nested_call(
        field("parentToolCallId"),
        id,
        field("toolName"),
        &details["input"].to_string(),
    );
    let text = Content::deserialize(&returned["content"]).unwrap_or_default().into_text();
    result(id, text, details["isError"] == true, &returned["details"], out);
}
