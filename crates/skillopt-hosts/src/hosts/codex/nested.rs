//! The events in which Codex records what a script ran.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Call;
use crate::read::builder::Builder;
use crate::read::wire::{self, Content, Text};

/// An item of `item_completed`, or in older releases an event of its own.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Ran<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    item: Option<Box<Ran<'a>>>,
    id: Text<'a>,
    call_id: Text<'a>,
    status: Text<'a>,
    command: Value,
    cwd: Text<'a>,
    aggregated_output: Text<'a>,
    exit_code: Value,
    changes: Value,
    stdout: Text<'a>,
    stderr: Text<'a>,
    server: Text<'a>,
    tool: Text<'a>,
    arguments: Value,
    result: Option<Returned<'a>>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Returned<'a> {
    content: Content<'a>,
}

/// Reads an event that may tell of a script's call.
pub(super) fn read(record: &str, out: &mut Builder<'_>) {
    #[derive(Deserialize)]
    struct Row<'a> {
        #[serde(borrow)]
        payload: Ran<'a>,
    }
    if !out.has_call(Call::is_script) {
        return;
    }
    let Ok(Row { mut payload }) = serde_json::from_str(record) else { return };
    let ran = payload.item.take().map_or(payload, |item| *item);
    let id = if ran.id.is_empty() { &*ran.call_id } else { &*ran.id };
    // The model's direct calls have such events too.
    if !id.is_empty() && out.has_call(|call| call.id == id) {
        return;
    }
    let (name, arguments, result) = match &*ran.kind {
        "CommandExecution" | "exec_command_end" => {
            let arguments = command(&ran.command, &ran.cwd, out.folder.as_deref());
            ("exec_command".into(), arguments.to_string(), ran.aggregated_output.to_string())
        }
        "FileChange" | "patch_apply_end" => {
            ("apply_patch".into(), patch(&ran.changes), [&*ran.stdout, &*ran.stderr].concat())
        }
        "McpToolCall" => {
            let error = ran.error["message"].as_str().unwrap_or_default();
            let result = ran.result.map_or_else(|| error.into(), |it| it.content.into_text());
            (format!("mcp__{}__{}", &*ran.server, &*ran.tool), ran.arguments.to_string(), result)
        }
        _ => return,
    };
    out.nested_call("", id, &name, &arguments);
    let code = wire::number::<i64>(&ran.exit_code).unwrap_or(0);
    match &*ran.status {
        "declined" => out.refuse(id, ""),
        status => drop(out.result(id, result, status == "failed" || code != 0)),
    }
}

/// The arguments of `exec_command`, as the model would have given them.
fn command(words: &Value, cwd: &str, folder: Option<&Path>) -> Value {
    let listed: Vec<_> = words.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let mut arguments = match listed[..] {
        [] => json!({ "cmd": words }),
        [_, .., "-lc" | "-c" | "-Command", script] => json!({ "cmd": script }),
        _ => json!({ "cmd": shlex::try_join(listed).unwrap_or_default() }),
    };
    let decoded = |path| percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let cwd = cwd.strip_prefix("file://").map_or(cwd.into(), decoded);
    if !cwd.is_empty() && folder != Some(Path::new(&*cwd)) {
        arguments["workdir"] = cwd.into();
    }
    arguments
}

/// The patch that makes `changes`.
fn patch(changes: &Value) -> String {
    let file = |(path, change): (&String, &Value)| {
        let text = |key| change[key].as_str().unwrap_or_default();
        match text("type") {
            "add" => {
                let lines = text("content").lines().flat_map(|line| ["+", line, "\n"]);
                format!("*** Add File: {path}\n{}", lines.collect::<String>())
            }
            "delete" => format!("*** Delete File: {path}\n"),
            _ => format!("*** Update File: {path}\n{}\n", text("unified_diff").trim_end()),
        }
    };
    let files: String = changes.as_object().into_iter().flatten().map(file).collect();
    format!("*** Begin Patch\n{files}*** End Patch")
}
