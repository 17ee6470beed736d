//! Hosts whose model writes scripts that call the tools.

use serde_json::{Value, json};
use skillopt_core::{Case, InterventionKind};

use crate::formats::Step::*;
use crate::formats::{SKILL, with};
use crate::home::{ASK, Format, Home};

/// The case of a turn with the rows `work`. It knows its skill's version and holds none of its text.
#[track_caller]
fn case(home: &Home, ask: &str, work: Vec<Value>) -> Case {
    let mut rows = home.rows(&[Ask(ask), Say("A.")]);
    let end = rows.len() - 1;
    rows.splice(end..end, work);
    home.write(&rows);
    let [case] = &home.cases()[..] else { panic!("not one case") };
    assert!(!json!(case).to_string().contains("three stories"), "{case:?}");
    assert_eq!(case.tool_calls[0].loads_skill.as_deref(), Some("news"));
    case.clone()
}

/// The calls after the one that loaded the skill.
fn calls(case: &Case) -> Value {
    let calls = case.tool_calls[1..].iter();
    calls.map(|call| json!([call.name, call.arguments, call.result, call.error])).collect()
}

fn item(payload: Value) -> Value {
    json!({"type": "response_item", "payload": payload})
}

fn script(id: &str, source: &str) -> Value {
    item(json!({"type": "custom_tool_call", "name": "exec", "call_id": id, "input": source}))
}

fn output(id: &str, state: &str, printed: &[&str]) -> Value {
    let header = format!("Script {state}\nWall time 0.2 seconds\nOutput:\n");
    let parts = [&*header].into_iter().chain(printed.iter().copied());
    let parts: Vec<_> = parts.map(|text| json!({"type": "input_text", "text": text})).collect();
    item(json!({"type": "custom_tool_call_output", "call_id": id, "output": parts}))
}

fn completed(item: Value) -> Value {
    json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}})
}

fn ran(command: &str, output: &str, code: i32) -> Value {
    completed(
        json!({"type": "CommandExecution", "id": format!("exec-{command}"), "cwd": "file:///a%20b",
        "command": ["/bin/sh", "-lc", command], "aggregated_output": output, "exit_code": code}),
    )
}

#[test]
fn codexs_record_of_a_script_replaces_the_script() {
    let home = Home::new(Format::Codex);
    let changes = json!({"a.md": {"type": "add", "content": "x\n"}});
    let wait = json!({"type": "function_call", "name": "wait", "call_id": "w", "arguments": "{\"cell_id\":\"1\"}"});
    let work = vec![
        script("s", "for (const cmd of all) text(await tools.exec_command({cmd}))"),
        ran(&format!("cat '{}/SKILL.md'", home.news), SKILL, 0),
        output("s", "running with cell ID 1", &[SKILL]),
        item(wait),
        ran("feed", "no feed", 2),
        completed(
            json!({"type": "FileChange", "id": "exec-2", "changes": changes, "stdout": "ok"}),
        ),
        output("w", "completed", &["no feed"]),
    ];
    let case = case(&home, ASK, work);
    let patch = "*** Begin Patch\n*** Add File: a.md\n+x\n*** End Patch";
    let feed = json!({"cmd": "feed", "workdir": "/a b"});
    assert_eq!(
        calls(&case),
        json!([["exec_command", feed, "no feed", true], ["apply_patch", patch, "ok", false]])
    );
    assert!(case.skill_version.is_some());
}

#[test]
fn without_a_record_the_calls_are_read_from_the_script() {
    let both = |home: &Home| {
        let read = format!("tools.exec_command({{cmd: `cat '{}/SKILL.md'`}})", home.news);
        format!("const all = await Promise.all([{read}, tools.exec_command({{cmd: 'feed'}})]);")
    };
    let home = Home::new(Format::Codex);
    let work = vec![script("s", &both(&home)), output("s", "completed", &[SKILL, "stories"])];
    let expected = json!([["exec_command", {"cmd": "feed"}, "stories", false]]);
    assert_eq!(calls(&case(&home, ASK, work)), expected);

    // Output that cannot be shared out stays with its script, but for the skill.
    let joined = json!([SKILL, "stories"]).to_string();
    for (printed, result) in [(&["stories", SKILL][..], "stories"), (&[&*joined], "")] {
        let home = Home::new(Format::Codex);
        let work = vec![script("s", &both(&home)), output("s", "completed", printed)];
        assert_eq!(calls(&case(&home, ASK, work)), json!([["exec", both(&home), result, false]]));
    }
}

#[test]
fn a_script_that_failed_before_it_read_the_skill_has_not_used_it() {
    let home = Home::new(Format::Codex);
    let source = format!("oops(); tools.exec_command({{cmd: \"cat '{}/SKILL.md'\"}})", home.news);
    let mut rows = home.rows(&[Ask(ASK), Say("A.")]);
    rows.splice(5..5, [script("s", &source), output("s", "failed", &["Script error:\nno oops"])]);
    home.write(&rows);
    assert_eq!(home.cases(), []);
}

/// An OpenClaw script, the calls that it made, and what it gave back.
fn cell(code: &str, nested: &[Value], outcome: Value) -> Vec<Value> {
    let call = json!({"type": "toolCall", "id": code, "name": "exec", "arguments": {"code": code}});
    let nested = nested.iter().map(|details| {
        let details = with(json!({"parentToolCallId": code, "toolCallId": "n"}), details.clone());
        json!({"role": "custom", "customType": "openclaw.nested-tool.v1", "details": details})
    });
    let text = with(json!({"status": "completed"}), outcome).to_string();
    let result = json!({"role": "toolResult", "toolCallId": code, "content": [{"text": text}]});
    let messages = [json!({"role": "assistant", "content": [call]})].into_iter().chain(nested);
    messages.chain([result]).map(|message| json!({"type": "message", "message": message})).collect()
}

#[test]
fn openclaws_scripts_give_their_skill_and_their_nested_calls() {
    let feed = [json!({"toolName": "exec", "input": {"command": "feed"},
        "result": {"content": [{"type": "text", "text": "no feed"}], "details": {"exitCode": 1}}})];
    let run = || cell("return exec({command: 'feed'})", &feed, json!({"value": {"exitCode": 1}}));
    let printed = || json!({"output": [{"type": "text", "text": SKILL}]});
    for (ask, work) in [
        (
            ASK,
            [cell("return await skills.read('news')", &[], json!({"value": SKILL})), run()]
                .concat(),
        ),
        ("/news today", cell("text(await skills.read(\"news\")); exec({})", &feed, printed())),
        (ASK, cell("text(await skills.read(all[0].name)); exec({})", &feed, printed())),
    ] {
        let case = case(&Home::new(Format::OpenClaw), ask, work);
        assert_eq!(calls(&case), json!([["exec", {"command": "feed"}, "no feed", true]]));
        assert!(case.skill_version.is_some());
    }
}

#[test]
fn stopping_a_script_concerns_its_last_call() {
    let home = Home::new(Format::Codex);
    let work = vec![
        script("s", "work()"),
        ran(&format!("cat '{}/SKILL.md'", home.news), SKILL, 0),
        ran("feed", "", 0),
        json!({"type": "event_msg", "payload": {"type": "turn_aborted", "reason": "interrupted"}}),
    ];
    let calls = case(&home, ASK, work).tool_calls;
    let kinds: Vec<_> = calls.iter().map(|call| Some(call.intervention.as_ref()?.kind)).collect();
    assert_eq!(kinds, [None, Some(InterventionKind::Interruption)]);
}
