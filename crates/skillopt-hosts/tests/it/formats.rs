//! One script of a chat, written as each host would store it.

use serde_json::{Value, json};

pub const SKILL: &str = "---\nname: news\n---\n\nGive three stories.\n";

#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    Ask(&'a str),
    /// A cron job's request.
    Cron(&'a str),
    /// Loads the skill in this folder.
    Load(&'a str),
    /// Runs a command that prints this and exits with that.
    Run(&'a str, i32),
    Say(&'a str),
}

pub fn seconds(at: usize) -> i64 {
    1_700_000_000 + at as i64
}

fn time(at: usize) -> String {
    chrono::DateTime::from_timestamp(seconds(at), 0).unwrap().to_rfc3339()
}

fn name(folder: &str) -> &str {
    folder.rsplit('/').next().unwrap()
}

fn rows(steps: &[Step<'_>], row: impl Fn(usize, String, Step<'_>) -> Vec<Value>) -> Vec<Value> {
    steps.iter().enumerate().flat_map(|(at, step)| row(at, format!("id{at}"), *step)).collect()
}

pub fn claude(steps: &[Step<'_>], cwd: &str) -> Vec<Value> {
    rows(steps, |at, id, step| {
        let row = |kind: &str, content: Value| {
            let usage = json!({"input_tokens": 90, "output_tokens": 10});
            json!({"parentUuid": format!("before-{id}"), "type": kind, "uuid": id, "cwd": cwd,
                "timestamp": time(at), "message": {"id": id, "content": content, "usage": usage}})
        };
        let call = |name: &str, input: Value, result: &str, error: bool| {
            let result = json!({"type": "tool_result", "tool_use_id": id, "content": result, "is_error": error});
            let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
            vec![row("assistant", json!([call])), row("user", json!([result]))]
        };
        match step {
            Step::Ask(text) => vec![row("user", json!(text))],
            Step::Cron(text) => {
                vec![with(
                    row("user", json!(text)),
                    json!({"isMeta": true, "turnOrigin": "scheduled"}),
                )]
            }
            Step::Load(folder) => {
                let body =
                    format!("Base directory for this skill: {folder}\n\nGive three stories.\n");
                let mut rows = call("Skill", json!({"skill": name(folder)}), "Launching", false);
                rows.push(with(row("user", json!(body)), json!({"isMeta": true})));
                rows
            }
            Step::Run(output, code) => call("Bash", json!({"command": "feed"}), output, code != 0),
            Step::Say(text) => vec![row("assistant", json!([{"type": "text", "text": text}]))],
        }
    })
}

pub fn codex(steps: &[Step<'_>], cwd: &str) -> Vec<Value> {
    let header =
        json!({"type": "session_meta", "payload": {"id": "s", "cwd": cwd, "source": "cli"}});
    let rest = rows(steps, |at, id, step| {
        let row =
            |kind: &str, payload| json!({"timestamp": time(at), "type": kind, "payload": payload});
        let said = |role: &str, text: &str| {
            row(
                "response_item",
                json!({"type": "message", "role": role, "content": [{"text": text}]}),
            )
        };
        let ask = |text: &str| {
            vec![
                row("event_msg", json!({"type": "task_started", "turn_id": format!("{id:->36}")})),
                said("user", "<environment_context>\n</environment_context>"),
                said("user", text),
                row("event_msg", json!({"type": "user_message", "message": text})),
            ]
        };
        let run = |cmd: &str, output: &str, code: i32| {
            let arguments = json!({"cmd": cmd}).to_string();
            let output =
                format!("Wall time: 0 seconds\nProcess exited with code {code}\nOutput:\n{output}");
            let call = json!({"type": "function_call", "name": "exec_command", "call_id": id, "arguments": arguments});
            let result = json!({"type": "function_call_output", "call_id": id, "output": output});
            vec![row("response_item", call), row("response_item", result)]
        };
        match step {
            Step::Ask(text) => ask(text),
            Step::Cron(text) => ask(&format!("<heartbeat>{text}</heartbeat>")),
            Step::Load(folder) => run(&format!("sed -n '1,200p' '{folder}/SKILL.md'"), SKILL, 0),
            Step::Run(output, code) => run("feed", output, code),
            Step::Say(text) => vec![said("assistant", text)],
        }
    });
    [vec![header], rest].concat()
}

pub fn openclaw(steps: &[Step<'_>], cwd: &str) -> Vec<Value> {
    let rest = rows(steps, |at, id, step| {
        let row = |message| {
            json!({"type": "message", "id": id, "parentId": format!("before-{id}"), "timestamp": time(at),
                "message": with(message, json!({"timestamp": seconds(at) * 1000}))})
        };
        let call = |name: &str, arguments: Value, output: &str, code: i32| {
            let call = json!({"type": "toolCall", "id": id, "name": name, "arguments": arguments});
            let result = json!({"role": "toolResult", "toolCallId": id, "isError": false,
                "content": [{"type": "text", "text": output}], "details": {"exitCode": code}});
            vec![row(json!({"role": "assistant", "content": [call]})), row(result)]
        };
        match step {
            Step::Ask(text) => vec![row(json!({"role": "user", "content": text}))],
            Step::Cron(text) => {
                vec![row(json!({"role": "user", "content": format!("[cron:1 job] {text}")}))]
            }
            Step::Load(folder) => {
                call("read", json!({"path": format!("{folder}/SKILL.md")}), SKILL, 0)
            }
            Step::Run(output, code) => call("exec", json!({"command": "feed"}), output, code),
            Step::Say(text) => {
                vec![row(json!({"role": "assistant", "content": [{"type": "text", "text": text}]}))]
            }
        }
    });
    [vec![json!({"type": "session", "version": 4, "cwd": cwd})], rest].concat()
}

/// OpenAI-style messages, with nanobot's tools or with Hermes's.
pub fn messages(steps: &[Step<'_>], hermes: bool) -> Vec<Value> {
    rows(steps, |at, id, step| {
        let local = time(at).parse::<chrono::DateTime<chrono::Local>>().unwrap().naive_local();
        let row =
            |role: &str, text: &str| json!({"role": role, "content": text, "timestamp": local});
        let call = |name: &str, arguments: Value, result: &str| {
            let call =
                json!({"id": id, "function": {"name": name, "arguments": arguments.to_string()}});
            let result = with(row("tool", result), json!({"tool_call_id": id}));
            vec![with(row("assistant", ""), json!({"tool_calls": [call]})), result]
        };
        match step {
            Step::Ask(text) => vec![row("user", text)],
            Step::Cron(text) if hermes => {
                vec![row("user", &format!("[IMPORTANT: Background process] {text}"))]
            }
            Step::Cron(text) => {
                vec![with(
                    row("user", text),
                    json!({"_automation_turn": {"kind": "cron"}, "automated": true}),
                )]
            }
            Step::Load(folder) if hermes => {
                let result = json!({"content": SKILL, "skill_dir": folder}).to_string();
                call("skill_view", json!({"name": name(folder)}), &result)
            }
            Step::Load(folder) => {
                call("read_file", json!({"path": format!("{folder}/SKILL.md")}), SKILL)
            }
            Step::Run(output, code) if hermes => {
                let result =
                    json!({"output": output, "exit_code": code, "error": null}).to_string();
                call("terminal", json!({"command": "feed"}), &result)
            }
            Step::Run(output, code) => {
                call("exec", json!({"command": "feed"}), &format!("{output}\n\nExit code: {code}"))
            }
            Step::Say(text) => vec![row("assistant", text)],
        }
    })
}

pub fn nanobot(steps: &[Step<'_>]) -> Vec<Value> {
    [vec![json!({"_type": "metadata", "key": "cli:direct"})], messages(steps, false)].concat()
}

/// `object` with the fields of `more`.
pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}
