//! `skillopt signal`: labels the exchanges on stdin by the built-in rules.

use std::borrow::Cow;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use serde_json::{Map, Value, json};
use skillopt_core::signal::{Exchange, classify};
use skillopt_core::{Error, Result};
use skillopt_store::journal::{Line, for_each_line};
use skillopt_store::lenient;

use crate::out;

pub const EXAMPLES: &str = r#"Example:
  echo '{"request":"AI news?","answer":"…","next_message":"No, in English"}' | skillopt signal"#;

const STDIN: &str = "stdin";
const EXPECTED: &str = r#"write one {"request", "answer", "next_message"} object on each line"#;

pub fn run() -> Result<ExitCode> {
    if io::stdin().is_terminal() {
        out::aside(out::DIM, "reading", format_args!("{EXPECTED}; end with Ctrl-D"));
    }
    let (mut status, mut has_warned) = (ExitCode::SUCCESS, false);
    let read = for_each_line::<io::Error>(io::stdin().lock(), |line| {
        match row(&line) {
            Ok(mut row) => {
                if field(&row, "next_message").is_none()
                    && !std::mem::replace(&mut has_warned, true)
                {
                    let cause = "there is no `next_message`, so `user_signal` is null";
                    out::problems(&[Error::invalid(cause).in_file(STDIN).at_line(line.number)]);
                }
                let [request, answer, next] =
                    ["request", "answer", "next_message"].map(|name| text(field(&row, name)));
                let signal = classify(&Exchange::new(&request, &answer, &next)).signal;
                row.insert("user_signal".into(), json!(signal));
                out::json(&row);
            }
            // It keeps its place, so that output and input can be read side by side.
            Err(error) => {
                out::json(&json!({"user_signal": null, "error": error}));
                out::problems(&[error]);
                status = ExitCode::FAILURE;
            }
        }
        // The input may never end.
        if out::is_closed() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    });
    match read {
        Err(error) if !out::is_closed() => Err(Error::io("read", Path::new(STDIN), &error)),
        _ => Ok(status),
    }
}

fn row(line: &Line<'_>) -> Result<Map<String, Value>> {
    lenient::object(line).map_err(|error| error.in_file(STDIN).with_hint(EXPECTED))
}

/// A field, also as `nextMessage` or `Next message`.
fn field<'a>(row: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let bare = |key: &str| key.replace(['_', '-', ' '], "").to_lowercase();
    row.get(name).or_else(|| Some(row.iter().find(|(key, _)| bare(key) == bare(name))?.1))
}

/// The words in a value, which may be a message's list of parts.
fn text(value: Option<&Value>) -> Cow<'_, str> {
    match value {
        None | Some(Value::Null) => "".into(),
        Some(Value::String(text)) => text.into(),
        Some(Value::Array(parts)) => {
            parts.iter().map(|part| text(Some(part))).collect::<Vec<_>>().join("\n").into()
        }
        Some(Value::Object(part)) => text(part.get("text").or(part.get("content"))),
        Some(other) => other.to_string().into(),
    }
}
