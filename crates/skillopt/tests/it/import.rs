use serde_json::{Value, json};

use crate::sandbox::{SKILL, Sandbox};

const WRONG: &str = "No, that's wrong. Those are Monday's stories.";

/// A nanobot chat that uses `skill`, with times that have no zone.
pub fn chat(skill: &str, reaction: Option<&str>) -> String {
    let arguments = json!({"path": format!("{skill}/SKILL.md")}).to_string();
    let rows = [
        json!({"_type": "metadata", "key": "cli:direct"}),
        json!({"role": "user", "content": "Brief me.", "timestamp": "2026-03-21T09:15:00"}),
        json!({"role": "assistant", "tool_calls": [{"function": {"name": "read_file", "arguments": arguments}}]}),
        json!({"role": "tool", "content": SKILL}),
        json!({"role": "assistant", "content": "1. A story."}),
    ];
    let reaction = reaction.map(|words| json!({"role": "user", "content": words}));
    rows.iter().chain(&reaction).map(|row| format!("{row}\n")).collect()
}

/// Gives the sandbox's skill `news` a chat on a host in its home.
fn host_chat(sandbox: &Sandbox, reaction: Option<&str>) {
    let folder = sandbox.home().join(".nanobot/sessions/w");
    let text = chat(&sandbox.path("skills/news").display().to_string(), reaction);
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(folder.join("s.jsonl"), text))
        .expect("a chat");
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("skills/news/SKILL.md", SKILL);
    sandbox
}

fn counts(result: &Value) -> [&Value; 2] {
    [&result["imported"], &result["updated"]]
}

#[test]
fn a_late_reaction_updates_its_case_in_any_time_zone() {
    let mut sandbox = sandbox();
    host_chat(&sandbox, None);
    sandbox.set_env("TZ", "CST-8");
    assert_eq!(counts(&sandbox.json(&["import"])), [1, 0]);
    assert_eq!(sandbox.run(&["import"]).ok().stdout, "Nothing new in 1 transcript.\n");
    host_chat(&sandbox, Some(WRONG));
    sandbox.set_env("TZ", "PST8");
    let result = sandbox.json(&["import", "--host", "nanobot"]);
    assert_eq!(result["skills"], json!({"news": {"imported": 0, "updated": 1, "complaints": 1}}));
    let [case] = &sandbox.run(&["cases", "news", "--json"]).lines()[..] else {
        panic!("not one case")
    };
    assert_eq!(
        [&case["timestamp"], &case["user_signal"], &case["user_followup"]],
        ["2026-03-21T01:15:00Z", "negative", WRONG]
    );
}

#[test]
fn a_copy_is_matched_by_name_and_shown_by_skill() {
    let sandbox = sandbox();
    sandbox.write("copy/s.jsonl", chat("/elsewhere/news", Some(WRONG)) + "{\"_type\":\"new\"}\n");
    let from = sandbox.path("copy").display().to_string();
    insta::assert_snapshot!(sandbox.run(&["import", "--from", &from]).ok().stdout, @r"
    Skill  New  Updated  Possible complaints
    news     1        0                    1
    Imported 1 case from 1 transcript, and updated 0.
    Skipped 1 record of a kind that is unknown or damaged.
    Next: `skillopt findings` shows what your agent got wrong
    ");
    std::fs::remove_file(sandbox.path(".skillopt/skills/news/eval/cases.jsonl")).unwrap();
    assert_eq!(counts(&sandbox.json(&["import", "--from", &from])), [0, 0]);
    assert_eq!(counts(&sandbox.json(&["import", "--from", &from, "--again"])), [1, 0]);
}

#[test]
fn a_broken_host_fails_the_import_only_if_it_is_all_there_is() {
    let sandbox = sandbox();
    std::fs::create_dir_all(sandbox.home().join(".hermes")).unwrap();
    std::fs::write(sandbox.home().join(".hermes/state.db"), "no database ".repeat(99)).unwrap();
    assert!(sandbox.run(&["import"]).failed().stderr.contains("state.db: cannot read it"));
    host_chat(&sandbox, None);
    let result = sandbox.json(&["import"]);
    assert_eq!((&result["imported"], result["problems"].as_array().unwrap().len()), (&json!(1), 1));
}

#[test]
fn a_host_that_is_missing_or_unknown_gets_a_next_step() {
    let sandbox = sandbox();
    assert!(sandbox.run(&["import"]).ok().stdout.contains("--from"));
    let missing = sandbox.run(&["import", "--host", "codex"]).failed().stderr;
    assert!(missing.contains(".codex") && missing.contains("--from"), "{missing}");
    assert!(sandbox.run(&["import", "--from", "nowhere"]).failed().stderr.contains("nowhere"));
    let unknown = sandbox.run(&["import", "--host", "clod"]);
    assert_eq!((unknown.code, unknown.stderr.contains("claude-code")), (Some(2), true));
}
