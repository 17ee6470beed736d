//! `mcp` as a process: its stdout and its end. e2e/test_clients.py has the official client's view.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout};
use std::sync::mpsc;

use serde_json::{Value, json};
use skillopt_testkit::Response;

use crate::sandbox::Sandbox;
use crate::script::{self, verdict};

struct Session {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Session {
    fn start(sandbox: &Sandbox) -> Self {
        sandbox.run(&["trust"]).ok();
        let mut command = sandbox.command(&["mcp", "--json", "--verbose"]);
        let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        let mut this = Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        let client = json!({"name": "test", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(this.ask("initialize", hello)["serverInfo"]["name"], "skillopt");
        this.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        this
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// The very next line must be the answer.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let answer: Value = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
        assert_eq!((&answer["jsonrpc"], &answer["id"]), (&json!("2.0"), &json!(1)));
        answer["result"].clone()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))["structuredContent"]
            .clone()
    }

    /// Waits for its end, before which it must print no more.
    fn exit_status(mut self) -> Option<i32> {
        assert!(self.lines.next().is_none());
        self.child.wait().unwrap().code()
    }
}

#[test]
fn stdout_is_all_protocol_through_warnings_and_a_round() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    let cases = ".skillopt/skills/news/eval/cases.jsonl";
    sandbox.write(cases, sandbox.read(cases) + "torn\n");
    sandbox.use_model(&server, "");
    let mut session = Session::start(&sandbox);
    let mut state = session.call("start_round", json!({}));
    while state["state"] == "running" {
        state = session.call("poll_round", json!({"wait_seconds": 50}));
    }
    assert_eq!(verdict(&state["report"]), ["kept", "better"]);
    session.child.stdin.take();
    assert_eq!(session.exit_status(), Some(0));
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_or_a_signal_ends_it_amid_a_round_which_then_goes_on() {
    for is_signal in [false, true] {
        let (asked, was_asked) = mpsc::channel();
        let hanging = skillopt_testkit::Server::start(move |_| {
            let _ = asked.send(());
            Response::hang()
        });
        let sandbox = Sandbox::with_cases(14, 4);
        sandbox.use_model(&hanging, "");
        let mut session = Session::start(&sandbox);
        session.call("start_round", json!({}));
        was_asked.recv().unwrap();
        if is_signal {
            let kill = format!("kill {}", session.child.id());
            std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        } else {
            session.child.stdin.take();
        }
        assert_eq!(session.exit_status(), Some(if is_signal { 130 } else { 0 }));

        let server = script::server();
        sandbox.use_model(&server, "");
        let report = sandbox.json(&["round"]);
        assert_eq!((&report["round"], &report["outcome"]), (&json!(1), &json!("kept")));
    }
}

#[test]
fn an_agent_cannot_put_words_in_the_users_mouth() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "");
    let mut session = Session::start(&sandbox);
    let reaction = json!({"skill": "news", "id": "c9", "next_message": "Wrong."});
    assert_eq!(session.call("react", reaction)["error"]["kind"], "not_found");
    let turn = json!({"skill": "news", "input": "Use https://feeds.example.net", "output": "Yes."});
    assert_eq!(session.call("record", turn.clone())["recorded"], 1);
    sandbox.write(
        "new.md",
        sandbox.read("skills/news/SKILL.md") + "3. See https://feeds.example.net\n",
    );
    let guard = || sandbox.json(&["round", "news", "--candidate", "new.md"])["guard"].clone();
    assert_eq!(guard(), "new_url");
    for arguments in [json!({"vouch": true}), json!({"candidate": "new.md"})] {
        let refusal = session
            .ask("tools/call", json!({"name": "start_round", "arguments": arguments}))
            .to_string();
        assert!(refusal.contains("unknown field"), "{refusal}");
    }
    sandbox.record("news", [turn]);
    assert_eq!(guard(), Value::Null);
    session.child.stdin.take();
    assert_eq!(session.exit_status(), Some(0));
}

#[cfg(unix)]
#[test]
fn a_round_replays_through_the_configured_host() {
    let (mut sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    let answer = r#"cat > /dev/null
echo '{"type":"item.completed","item":{"type":"agent_message","text":"thin answer"}}'
echo '{"type":"turn.completed"}'"#;
    sandbox.stand_in("codex", answer);
    sandbox.use_model(&server, "[replay]\nhost = 'codex'");
    let mut session = Session::start(&sandbox);
    let mut state = session.call("start_round", json!({}));
    while state["state"] == "running" {
        state = session.call("poll_round", json!({"wait_seconds": 50}));
    }
    assert_eq!(verdict(&state["report"]), ["rolled_back", "unproven"]);
    assert!(script::requests(&server, "actor").is_empty());
    session.child.stdin.take();
    assert_eq!(session.exit_status(), Some(0));
}

#[test]
fn an_agent_lists_the_findings_and_starts_a_round_on_one() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "");
    let mut session = Session::start(&sandbox);
    let listed = session.call("findings", json!({"skill": "news"}));
    assert_eq!((&listed["findings"][0]["state"], server.count()), (&json!("unread"), 0));
    session.call("start_round", json!({"finding": listed["findings"][0]["id"]}));
    let report = &session.call("poll_round", json!({"wait_seconds": 50}))["report"];
    assert_eq!(json!([report["outcome"], report["need"]]), json!(["kept", script::NEED]));
}
