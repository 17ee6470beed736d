//! From a server's answer to a [`Reply`], or to the reason why it is none.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use skillopt_store::text::estimate_tokens;

use super::dialect::THOUGHT_FIELDS;
use super::refusal::OTHER_MODEL_HINT;
use super::{Endpoint, usage};
use crate::client::{FailureClass, ModelError, ModelErrorKind, Reply, Request, ToolRequest};

// Finish reasons. Any other, such as `eos_token` or none at all, is a normal end.
const CUT_OFF: &[&str] = &["length", "max_tokens", "max_output_tokens", "context_window"];
const FILTERED: &[&str] =
    &["filter", "safety", "refusal", "recitation", "sensitive", "prohibited", "blocklist"];

const THINKING_TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];

pub(super) fn read(
    answer: &Value,
    request: &Request,
    endpoint: &Endpoint,
) -> Result<Reply, ModelError> {
    let (choice, usage) = (&answer["choices"][0], usage::read(answer));
    let (message, limit) = (&choice["message"], endpoint.token_limit(request));
    let content = content(&message["content"]);
    let text = without_thinking(&content);
    let tool_calls = tool_calls(message, request);

    let finish = choice["finish_reason"].as_str().unwrap_or_default().to_ascii_lowercase();
    let finished = |reasons: &[&str]| reasons.iter().any(|reason| finish.contains(reason));
    let at_limit = usage.is_some_and(|usage| usage.output >= limit as u64);
    let cut_off = finished(CUT_OFF) || (finish.is_empty() && at_limit);
    let empty = text.is_empty() && tool_calls.is_empty();
    let thought = text != content.trim() || thought_apart(answer);

    let declined = finished(FILTERED) || (empty && has_text(&message["refusal"]));
    // Some servers show no sign of thinking but that the answer is far short of the limit.
    let written = estimate_tokens(text) + estimate_tokens(&message["tool_calls"].to_string());
    // In JSON mode, a model may fill the limit with blanks.
    let blanks = content.len() - content.trim_end().len();
    let class = match cut_off {
        _ if declined || !choice.is_object() => None,
        true if written + blanks < limit / if thought { 2 } else { 8 } => {
            Some(FailureClass::Overthought)
        }
        true => Some(FailureClass::Rambled),
        false => empty.then_some(FailureClass::Empty),
    };

    let (what, hint) = if declined {
        ("declined to answer, or its reply was filtered".into(), OTHER_MODEL_HINT)
    } else if empty && cut_off {
        (format!("spent all of its {limit} tokens before it began to answer"), THINKING_HINT)
    } else if empty && thought {
        ("thought, but gave no answer".into(), THINKING_HINT)
    } else if cut_off {
        let hint = if thought { THINKING_HINT } else { "raise `max_tokens` in skillopt.toml" };
        (format!("was cut off at the limit of {limit} tokens"), hint)
    } else if !choice.is_object() {
        ("sent no chat reply".into(), "check that `base_url` in skillopt.toml is a chat API")
    } else if empty {
        ("gave an empty reply".into(), OTHER_MODEL_HINT)
    } else {
        let extra = if tool_calls.is_empty() { Map::new() } else { thoughts(message) };
        return Ok(Reply { text: text.into(), tool_calls, usage, extra });
    };
    let message = format!("{} {what}", endpoint.name);
    Err(ModelError { class, ..ModelError::new(ModelErrorKind::BadReply, message).with_hint(hint) })
}

const THINKING_HINT: &str =
    "thinking counts too: raise `max_tokens` in skillopt.toml, or turn it down in `extra_body`";

fn has_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

/// Whether the server kept the model's thinking out of the content.
fn thought_apart(answer: &Value) -> bool {
    let message = &answer["choices"][0]["message"];
    let tokens = &answer["usage"]["completion_tokens_details"]["reasoning_tokens"];
    has_text(&message["reasoning"])
        || has_text(&message["reasoning_content"])
        || tokens.as_u64() > Some(0)
}

fn thoughts(message: &Value) -> Map<String, Value> {
    let given = THOUGHT_FIELDS.into_iter().filter(|field| !message[field].is_null());
    given.map(|field| (field.to_owned(), message[field].clone())).collect()
}

/// The text of a string or of an array of parts.
fn content(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(content).collect(),
        Value::Object(part) => match value["type"].as_str() {
            None | Some("text" | "output_text") if value["thought"] != true => {
                part.get("text").map(content).unwrap_or_default()
            }
            _ => String::new(),
        },
        _ => String::new(),
    }
}

/// What follows the thinking. Nothing does if the thinking never ends.
fn without_thinking(content: &str) -> &str {
    let mut text = content.trim();
    for (open, close) in THINKING_TAGS {
        // A chat template may have supplied `<think>`, so that only its end is in the content.
        if text.starts_with(open) || open == "<think>" {
            text = after_thinking(text, close);
        }
        if text.starts_with(open) {
            return "";
        }
    }
    text
}

/// What follows the last `close` that the answer does not merely quote, as code or within JSON.
fn after_thinking<'a>(mut text: &'a str, close: &str) -> &'a str {
    let mut from = 0;
    while let Some(start) = text[from..].find(close).map(|at| from + at) {
        let end = start + close.len();
        if text[..start].ends_with('`') && text[end..].starts_with('`') {
            from = end;
        } else if from == 0 && serde_json::from_str::<IgnoredAny>(text).is_ok() {
            break;
        } else {
            (text, from) = (text[end..].trim_start(), 0);
        }
    }
    text
}

fn tool_calls(message: &Value, request: &Request) -> Vec<ToolRequest> {
    let (mut calls, mut ids) = (Vec::new(), HashSet::new());
    for call in message["tool_calls"].as_array().into_iter().flatten() {
        let function = &call["function"];
        let Some(name) = function["name"].as_str().filter(|name| !name.is_empty()) else {
            continue;
        };
        let given = call["id"].as_str().filter(|id| !id.is_empty()).map(str::to_owned);
        // Unique in the chat, and nine letters or digits long, as the strictest servers want.
        let made_up = (calls.len()..).map(|n| format!("c{:04}{n:04}", request.messages.len()));
        let id = given.into_iter().chain(made_up).find(|id| ids.insert(id.clone()));
        let id = id.unwrap_or_default();
        let mut extra = call.as_object().cloned().unwrap_or_default();
        extra.retain(|key, value| {
            !value.is_null() && !matches!(key.as_str(), "id" | "type" | "function" | "index")
        });
        calls.push(ToolRequest {
            extra,
            ..ToolRequest::new(id, name, arguments(&function["arguments"]))
        });
    }
    calls
}

fn arguments(given: &Value) -> Value {
    match given {
        Value::Object(_) => given.clone(),
        Value::String(text) if !text.trim().is_empty() => {
            serde_json::from_str(text).map_or_else(|_| given.clone(), Value::Object)
        }
        Value::String(_) | Value::Null => Map::new().into(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_that_is_made_up_is_none_that_was_given() {
        let call = |id| json!({"id": id, "function": {"name": "f"}});
        let message = json!({"tool_calls": [call("c00000001"), call("")]});
        let calls = tool_calls(&message, &Request::new(Vec::new(), 1));
        assert_eq!([&calls[0].id, &calls[1].id], ["c00000001", "c00000002"]);
    }
}
