//! What a host answered and which tools it called, or else why it failed.

use std::path::Path;

use serde_json::{Value, json};
use skillopt_core::{Answer, ToolCall};
use skillopt_model::client::Cli;
use skillopt_store::process::Ended;
use skillopt_store::redact::Redactor;

use crate::hosts;
use crate::read::{Sink, Start};
use crate::{Chat, Host, Store, Turn};

/// The cause of a failure follows the name of the host's program.
pub fn read(host: Host, ended: &Ended, chats: &Path) -> Result<Answer, String> {
    let answer = match host.facts().cli {
        Some(cli @ Cli::Claude) => from_events(cli, &ended.stdout, claude_calls)?,
        Some(cli) => from_events(cli, &ended.stdout, codex_calls)?,
        None => from_chat(host, chats),
    };
    // nanobot exits with 0 when its model fails, but stores no answer.
    answer.filter(|answer| ended.status.success() && !answer.text.trim().is_empty()).ok_or_else(
        || {
            let last_words = |text: &str| {
                let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
                lines[lines.len().saturating_sub(3)..].join(" ")
            };
            let (stdout, stderr) = (last_words(&ended.stdout), last_words(&ended.stderr));
            format!("gave no answer ({}): {stdout} {stderr}", ended.status)
        },
    )
}

/// The answer of a replay in which `cli` printed `stdout`.
#[cfg(fuzzing)]
pub fn printed(cli: Cli, stdout: &str) -> Option<Answer> {
    from_events(cli, stdout, if cli == Cli::Claude { claude_calls } else { codex_calls }).ok()?
}

fn from_events(
    cli: Cli,
    stdout: &str,
    calls: fn(&[Value]) -> Vec<ToolCall>,
) -> Result<Option<Answer>, String> {
    let output = cli.read(stdout);
    if let Some(error) = output.error {
        return Err(format!("failed: {error}"));
    }
    let events: Vec<_> = stdout.lines().filter_map(|l| serde_json::from_str(l).ok()).collect();
    Ok(output.text.filter(|_| output.finished).map(|text| answer(text, calls(&events))))
}

fn answer(text: String, mut calls: Vec<ToolCall>) -> Answer {
    // The judge must not see the skill's text, which would tell it the version.
    calls.retain(|call| call.name != "Skill" && !call.arguments.to_string().contains("SKILL.md"));
    let mut answer = Answer::new(text);
    answer.tool_calls = calls;
    answer
}

fn call(name: &str, arguments: Value, result: String, is_error: bool) -> ToolCall {
    let mut call = ToolCall::new(name, arguments, result);
    call.error = is_error;
    call
}

/// A string, or the texts in a list of parts.
fn text(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().map(|part| &part["text"]);
    parts.chain([content]).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}

fn claude_calls(events: &[Value]) -> Vec<ToolCall> {
    let parts = || events.iter().filter_map(|e| e["message"]["content"].as_array()).flatten();
    let with_result = |used: &Value| {
        let result = parts().find(|part| part["tool_use_id"] == used["id"]).unwrap_or(&Value::Null);
        let (name, said) = (text(&used["name"]), text(&result["content"]));
        call(&name, used["input"].clone(), said, result["is_error"] == true)
    };
    parts().filter(|part| part["type"] == "tool_use").map(with_result).collect()
}

fn codex_calls(events: &[Value]) -> Vec<ToolCall> {
    let items = events.iter().filter(|e| e["type"] == "item.completed").map(|e| &e["item"]);
    let as_call = |item: &Value| {
        let (name, arguments, result) = match item["type"].as_str()? {
            "command_execution" => {
                ("exec_command", json!({"cmd": item["command"]}), &item["aggregated_output"])
            }
            "mcp_tool_call" => {
                (item["tool"].as_str()?, item["arguments"].clone(), &item["result"]["content"])
            }
            "file_change" => ("apply_patch", item["changes"].clone(), &item["status"]),
            "web_search" => ("web_search", json!({"query": item["query"]}), &Value::Null),
            _ => return None,
        };
        Some(call(name, arguments, text(result), item["status"] == "failed"))
    };
    items.filter_map(as_call).collect()
}

/// What these hosts print is laid out for a terminal, or lacks the tools.
fn from_chat(host: Host, chats: &Path) -> Option<Answer> {
    struct Replays(Vec<Turn>);
    impl Sink for Replays {
        fn turn(&mut self, _: &Chat, _: Turn) {}
        fn replay(&mut self, turn: Turn) {
            self.0.push(turn);
        }
    }
    let mut replays = Replays(Vec::new());
    for transcript in Store::detect(chats, Some(host)).ok()?.first()?.transcripts().0 {
        let redactor = Redactor::default();
        hosts::read(host, transcript.path(), Start::default(), &redactor, &mut replays).ok()?;
    }
    let turn =
        replays.0.into_iter().find(|turn| turn.input.contains(skillopt_core::REPLAY_MARK))?;
    let calls = turn.calls.into_iter().filter(|used| used.loads_skill.is_none()).map(|used| {
        let arguments = serde_json::from_str(&used.arguments).unwrap_or(used.arguments.into());
        call(&used.name, arguments, used.result, used.error)
    });
    Some(answer(turn.answer, calls.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_judge_gets_each_call_with_its_result_but_never_the_skill() {
        let message = |parts: Value| json!({"message": {"content": parts}});
        let used =
            |id, name, input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let events = [
            message(json!([
                used("a", "Skill", json!({"skill": "news"})),
                used("b", "Read", json!({"file_path": "/tmp/news/SKILL.md"})),
                used("c", "Bash", json!({"command": "feed"})),
            ])),
            message(json!([{"tool_use_id": "b", "content": "The skill."}])),
            message(json!([{"tool_use_id": "c", "content": [{"text": "down"}], "is_error": true}])),
            json!({"type": "result", "subtype": "success", "result": "No news."}),
        ];
        let read = |events: &[Value]| {
            let stdout: String = events.iter().map(|event| format!("{event}\n")).collect();
            from_events(Cli::Claude, &stdout, claude_calls).unwrap()
        };
        let answer = read(&events).unwrap();
        assert_eq!(answer.text, "No news.");
        assert_eq!(
            answer.tool_calls,
            [call("Bash", json!({"command": "feed"}), "down".into(), true)]
        );
        assert_eq!(read(&events[..3]), None);
    }
}
