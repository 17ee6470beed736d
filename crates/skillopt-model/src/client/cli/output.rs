//! Reads what `claude -p --output-format json` (or `stream-json`) and `codex exec --json` print.

use serde_json::{Value, json};

use super::Cli;
use crate::client::Usage;

/// What a run of a [`Cli`] reported. All of it is missing if the program printed no JSON.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct CliOutput {
    /// The agent's last message, if the run succeeded.
    pub text: Option<String>,
    /// Why the run failed, in the program's words. [`Cli::explain`] classes it.
    pub error: Option<String>,
    /// The id by which the session can be resumed.
    pub session: Option<String>,
    /// The tokens used, cached ones included.
    pub usage: Option<Usage>,
    /// The cost in US dollars at list prices, which only `claude` reports.
    pub cost_usd: Option<f64>,
    /// Whether the run got as far as reporting success or failure.
    pub finished: bool,
    /// The size of the conversation at its last reply, which only `claude` reports.
    pub context_tokens: Option<u64>,
    /// The size of the model's window, likewise.
    pub window_tokens: Option<u64>,
}

/// Something that the agent did on its way. Its texts may hold secrets.
#[derive(Debug, Clone, PartialEq)]
pub enum CliAction {
    /// It wrote a message.
    Said(String),
    /// It called a tool.
    Called {
        /// Ties the call to its result.
        id: String,
        /// The tool's name.
        name: String,
        /// What the tool was given.
        arguments: Value,
    },
    /// A tool gave its result.
    Returned {
        /// That of the last call with this id.
        id: String,
        /// The result's text.
        output: String,
        /// Whether the tool failed.
        is_error: bool,
    },
    /// It says that it changes the file at this path.
    Edited(String),
    /// The program's own permission checks refused the tool of this name.
    Denied(String),
}

/// The fields in which `claude` counts the tokens that it read.
const CLAUDE_INPUT: [&str; 3] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];

impl Cli {
    /// Reads the program's stdout. Lines that are not its events are passed over.
    pub fn read(self, stdout: &str) -> CliOutput {
        self.read_actions(stdout, drop)
    }

    /// The same, and gives `visit` each thing that the agent did, in order.
    pub fn read_actions(self, stdout: &str, visit: impl FnMut(CliAction)) -> CliOutput {
        let events = match serde_json::from_str(stdout) {
            // With `verbose` in its settings, `claude` prints a list of all events.
            Ok(Value::Array(events)) => events,
            Ok(event) => vec![event],
            Err(_) => stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect(),
        };
        let mut output = CliOutput::default();
        events.iter().flat_map(|event| output.take(self, event)).for_each(visit);
        output
    }
}

impl CliOutput {
    /// Adds a line of stdout, for a caller that reads them as they come, and gives what the agent
    /// did in it. `None` if the line is no event.
    pub fn take_line(&mut self, cli: Cli, line: &str) -> Option<Vec<CliAction>> {
        Some(self.take(cli, &serde_json::from_str(line).ok()?))
    }

    fn take(&mut self, cli: Cli, event: &Value) -> Vec<CliAction> {
        match cli {
            Cli::Claude => {
                self.take_claude(event);
                claude_actions(event)
            }
            Cli::Codex => {
                self.take_codex(event);
                codex_actions(event).unwrap_or_default()
            }
        }
    }

    fn take_claude(&mut self, event: &Value) {
        self.session = text(&event["session_id"]).or(self.session.take());
        // A sub-agent has a context of its own.
        if let Some(used) = usage(&event["message"]["usage"], &CLAUDE_INPUT)
            && event["parent_tool_use_id"].is_null()
        {
            self.context_tokens = Some(used.input.saturating_add(used.output));
        }
        if let Some(models) = event["modelUsage"].as_object() {
            let windows = models.values().filter_map(|model| model["contextWindow"].as_u64());
            self.window_tokens = windows.max().filter(|&size| size > 0);
        }
        if event["type"] != "result" {
            return;
        }
        self.usage = usage(&event["usage"], &CLAUDE_INPUT);
        self.cost_usd = event["total_cost_usd"].as_f64();
        self.finished = true;
        // A refused request has the subtype `success` too, with the refusal as its result.
        let subtype = text(&event["subtype"]).filter(|subtype| subtype != "success");
        if event["is_error"] != true && subtype.is_none() {
            (self.text, self.error) = (text(&event["result"]), None);
            return;
        }
        let said = text(&event["result"]).or_else(|| text(&event["errors"][0])).or(subtype);
        let said = said.unwrap_or_else(|| "it failed without saying why".into());
        let status = event["api_error_status"].as_u64().filter(|s| !said.contains(&s.to_string()));
        let status = status.map(|status| format!(" (status {status})")).unwrap_or_default();
        (self.text, self.error) = (None, Some(said + &status));
    }

    fn take_codex(&mut self, event: &Value) {
        match event["type"].as_str().unwrap_or_default() {
            "thread.started" => self.session = text(&event["thread_id"]),
            "item.completed" if event["item"]["type"] == "agent_message" => {
                self.text = text(&event["item"]["text"]);
            }
            // Each reconnection is reported as an error, so one counts only if no success follows.
            "error" => self.error = text(&event["message"]),
            "turn.completed" => {
                self.usage = usage(&event["usage"], &["input_tokens"]);
                (self.error, self.finished) = (None, true);
            }
            "turn.failed" => {
                let said = text(&event["error"]["message"]).or(self.error.take());
                self.error = said.or_else(|| Some("it failed without saying why".into()));
                (self.text, self.finished) = (None, true);
            }
            _ => {}
        }
    }
}

fn claude_actions(event: &Value) -> Vec<CliAction> {
    let mut actions = Vec::new();
    for part in list(&event["message"]["content"]) {
        match part["type"].as_str().unwrap_or_default() {
            "text" if event["type"] == "assistant" => {
                actions.push(CliAction::Said(content(&part["text"])))
            }
            "tool_use" => {
                let (id, name) = (content(&part["id"]), content(&part["name"]));
                let edits = ["Write", "Edit", "MultiEdit"].contains(&name.as_str());
                actions.push(CliAction::Called { id, name, arguments: part["input"].clone() });
                actions
                    .extend(edits.then(|| CliAction::Edited(content(&part["input"]["file_path"]))));
            }
            "tool_result" => actions.push(CliAction::Returned {
                id: content(&part["tool_use_id"]),
                output: content(&part["content"]),
                is_error: part["is_error"] == true,
            }),
            _ => {}
        }
    }
    let denials = list(&event["permission_denials"]);
    actions.extend(denials.map(|denial| CliAction::Denied(content(&denial["tool_name"]))));
    actions
}

/// Tools get the names that they have in Codex's transcripts.
fn codex_actions(event: &Value) -> Option<Vec<CliAction>> {
    let item = Some(&event["item"]).filter(|_| event["type"] == "item.completed")?;
    let (name, arguments, result) = match item["type"].as_str()? {
        "agent_message" => return Some(vec![CliAction::Said(content(&item["text"]))]),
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
    let (id, is_error) = (content(&item["id"]), item["status"] == "failed");
    let mut actions = vec![
        CliAction::Called { id: id.clone(), name: name.into(), arguments },
        CliAction::Returned { id, output: content(result), is_error },
    ];
    actions
        .extend(list(&item["changes"]).map(|change| CliAction::Edited(content(&change["path"]))));
    Some(actions)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string as it is, or the texts in a list of parts.
fn content(value: &Value) -> String {
    let parts = list(value).map(|part| &part["text"]);
    parts.chain([value]).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Zeros mean that nothing was counted, not that the run was free.
fn usage(counts: &Value, read: &[&str]) -> Option<Usage> {
    let count = |name: &str| counts[name].as_u64().unwrap_or(0);
    let input = read.iter().fold(0_u64, |sum, name| sum.saturating_add(count(name)));
    let usage = Usage {
        cache_read: count("cache_read_input_tokens").max(count("cached_input_tokens")),
        cache_written: count("cache_creation_input_tokens"),
        ..Usage::new(input, count("output_tokens"))
    };
    Some(usage).filter(|usage| *usage != Usage::default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn claudes_result_is_found_alone_in_a_list_or_in_a_stream() {
        let start = json!({"type": "system", "subtype": "init", "session_id": "s1"});
        let result = json!({
            "type": "result", "subtype": "success", "is_error": false, "result": "Hi",
            "session_id": "s1", "total_cost_usd": 0.25,
            "usage": {"input_tokens": 3, "cache_read_input_tokens": 40, "output_tokens": 5},
        });
        let expected = CliOutput {
            text: Some("Hi".into()),
            error: None,
            session: Some("s1".into()),
            usage: Some(Usage { cache_read: 40, ..Usage::new(43, 5) }),
            cost_usd: Some(0.25),
            finished: true,
            ..CliOutput::default()
        };
        let stream = format!("a warning\r\n{start}\r\n{result}\r\n");
        for stdout in [format!("{result:#}"), json!([start, result]).to_string(), stream] {
            assert_eq!(Cli::Claude.read(&stdout), expected, "{stdout}");
        }
        assert_eq!(Cli::Claude.read("Segmentation fault"), CliOutput::default());
    }

    #[test]
    fn a_refusal_is_never_an_answer() {
        let refused = json!({
            "type": "result", "subtype": "success", "is_error": true, "result": "No.",
            "api_error_status": 403, "usage": {"input_tokens": 0, "output_tokens": 0},
        });
        let output = Cli::Claude.read(&refused.to_string());
        assert_eq!((output.text, output.usage), (None, None));
        assert_eq!(output.error.unwrap(), "No. (status 403)");
        let stopped = json!({"type": "result", "subtype": "error_max_turns"});
        assert_eq!(Cli::Claude.read(&stopped.to_string()).error.unwrap(), "error_max_turns");
    }

    #[test]
    fn codexs_turn_decides_whether_an_error_counts() {
        let said = |text| json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}});
        let start = [
            json!({"type": "thread.started", "thread_id": "t1"}),
            json!({"type": "error", "message": "Reconnecting... 1/5"}),
            said("Let me see."),
            said("Hi"),
        ];
        let read = |end: Value| {
            Cli::Codex
                .read(&start.iter().chain([&end]).map(|e| format!("{e}\n")).collect::<String>())
        };
        let counts = json!({"input_tokens": 43, "cached_input_tokens": 40, "output_tokens": 5});
        let done = read(json!({"type": "turn.completed", "usage": counts}));
        assert_eq!((done.text.as_deref(), done.error), (Some("Hi"), None));
        assert_eq!(
            (done.session.as_deref(), done.usage),
            (Some("t1"), Some(Usage { cache_read: 40, ..Usage::new(43, 5) }))
        );
        let failed = read(json!({"type": "turn.failed", "error": {"message": "Gone."}}));
        assert_eq!((failed.text, failed.error.as_deref()), (None, Some("Gone.")));
        assert!(!read(json!({"type": "turn.started"})).finished);
    }
}
