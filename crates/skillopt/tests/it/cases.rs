//! `record` and `cases`.

use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn a_file_with_cr_line_ends_is_read_and_added_to() {
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox
        .write(".skillopt/skills/news/eval/cases.jsonl", "{\"input\":\"a\"}\r{\"input\":\"b\"}\r");
    sandbox.pipe(&["record", "news"], "{\"input\":\"c\"}\r{\"Input\":\"d\"}").ok();
    let cases = sandbox.run(&["cases", "news", "--json"]).ok().lines();
    assert_eq!(cases.iter().map(|case| &case["input"]).collect::<Vec<_>>(), ["a", "b", "c", "d"]);
}

#[test]
fn input_past_a_limit_is_refused_or_counted() {
    let sandbox = Sandbox::with_cases(1, 0);
    let refused = sandbox.pipe(&["react", "news", "c0"], "x".repeat(5 << 20)).failed();
    assert!(refused.stderr.contains("stdin: it is larger than the limit of 4 MB"));
    sandbox
        .write(".skillopt/skills/news/eval/cases.jsonl", "x\n".repeat(1_007) + r#"{"input":"a"}"#);
    let listed = sandbox.run(&["cases", "news", "--json"]);
    assert!(listed.lines().len() == 1 && listed.stderr.contains("1007 lines cannot be read"));
}

#[test]
fn a_printed_record_comes_back_with_its_unknown_fields() {
    let sandbox = Sandbox::with_cases(0, 0);
    let printed = "{\n  \"skill\": \"news\",\n  \"timestamp\": \"2026/3/21 9:15\",\n  \"input\": \"新闻？\",\n  \
                   \"sources_used\": [\"arxiv\"],\n  \"user_signal\": \"Follow-up question\"\n}\n";
    for _ in 0..2 {
        assert_eq!(sandbox.pipe(&["record", "--json"], printed).ok().json()["recorded"], 1);
    }
    let cases = sandbox.run(&["cases", "news", "--json"]).ok().lines();
    assert_eq!(cases.len(), 1);
    assert_eq!(cases[0]["sources_used"], json!(["arxiv"]));
    assert_eq!(cases[0]["timestamp"], "2026-03-21T09:15:00Z");
    assert_eq!(cases[0]["user_signal"], "follow_up_question");
}

#[test]
fn a_late_reaction_replaces_its_case() {
    let sandbox = Sandbox::with_cases(2, 0);
    sandbox.record("news", [crate::sandbox::case(0, true)]);
    let cases = sandbox.run(&["cases", "news", "--json"]).ok().lines();
    let signals: Vec<_> = cases.iter().map(|case| case["user_signal"].clone()).collect();
    assert_eq!(signals, ["negative", "satisfied"]);
}

#[test]
fn bad_lines_on_disk_are_named_kept_and_cost_nothing_else() {
    let sandbox = Sandbox::with_cases(0, 0);
    let saved = "\u{feff}{\"input\":\"a\"}\r\n\r\nnot json\r\n{\"input\":\"b\"}\r\n{\"input\":\"to";
    sandbox.write(".skillopt/skills/news/eval/cases.jsonl", saved);
    sandbox.record("news", [json!({"input": "c"})]);
    let listed = sandbox.run(&["cases", "news", "--json"]).ok();
    let inputs: Vec<_> = listed.lines().iter().map(|case| case["input"].clone()).collect();
    assert_eq!(inputs, ["a", "b", "c"]);
    assert!(listed.stderr.contains("cases.jsonl, line 3") && listed.stderr.contains("line 5"));
    assert!(sandbox.read(".skillopt/skills/news/eval/cases.jsonl").starts_with(saved));
}

#[test]
fn bad_lines_on_stdin_fail_the_command_and_spare_the_rest() {
    let sandbox = Sandbox::with_cases(0, 0);
    let lines = "{\"skill\":\"newz\",\"input\":\"a\"}\n{\"skill\":\"news\",\"input\":\"b\"}\n{\"input\":\"c\"}";
    let output = sandbox.pipe(&["record", "--json"], lines).failed();
    assert_eq!(output.json()["recorded"], 1);
    assert!(output.stderr.contains("line 1") && output.stderr.contains("did you mean `news`?"));
    assert!(output.stderr.contains("line 3: the case names no skill"));
}

#[test]
fn chat_cannot_drive_the_terminal() {
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox.record("news", [json!({"input": "a\u{1b}]0;title\u{7}\u{9b}2J"})]);
    for args in [&["cases", "news"][..], &["cases", "news", "--json"]] {
        let stdout = sandbox.run(args).ok().stdout;
        assert!(stdout.contains("title") && !stdout.contains(['\u{1b}', '\u{7}', '\u{9b}']));
    }
}
