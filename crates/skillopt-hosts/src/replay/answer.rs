//! What a host answered and which tools it called, or else why it failed.

use std::path::Path;

use serde_json::Value;
use skillopt_core::{Answer, ToolCall};
use skillopt_model::client::{Cli, CliAction};
use skillopt_store::process::Ended;
use skillopt_store::redact::Redactor;

use crate::hosts;
use crate::read::{Sink, Start};
use crate::{Chat, Host, Store, Turn};

/// The cause of a failure follows the name of the host's program.
pub fn read(host: Host, ended: &Ended, chats: &Path) -> Result<Answer, String> {
    let answer = match host.facts().cli {
        Some(cli) => from_events(cli, &ended.stdout)?,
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
pub fn from_events(cli: Cli, stdout: &str) -> Result<Option<Answer>, String> {
    let mut calls = Vec::new();
    let output = cli.read_actions(stdout, |action| match action {
        CliAction::Called { id, name, arguments } => {
            calls.push((id, ToolCall::new(&name, arguments, String::new())))
        }
        CliAction::Returned { id, output, is_error } => {
            if let Some((_, call)) = calls.iter_mut().rfind(|(called, _)| *called == id) {
                (call.result, call.error) = (output, is_error);
            }
        }
        CliAction::Said(_) | CliAction::Edited(_) | CliAction::Denied(_) => {}
    });
    if let Some(error) = output.error {
        return Err(format!("failed: {error}"));
    }
    let calls = calls.into_iter().map(|(_, call)| call).collect();
    Ok(output.text.filter(|_| output.finished).map(|text| answer(text, calls)))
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
    use serde_json::json;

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
            message(json!([{"type": "tool_result", "tool_use_id": "b", "content": "The skill."}])),
            message(
                json!([{"type": "tool_result", "tool_use_id": "c", "content": [{"text": "down"}], "is_error": true}]),
            ),
            json!({"type": "result", "subtype": "success", "result": "No news."}),
        ];
        let read = |events: &[Value]| {
            let stdout: String = events.iter().map(|event| format!("{event}\n")).collect();
            from_events(Cli::Claude, &stdout).unwrap()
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
