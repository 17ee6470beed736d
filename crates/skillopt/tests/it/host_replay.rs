//! `[replay] host`, with stand-ins for the hosts. The real ones are tried in `e2e/`.
#![cfg(unix)]

use serde_json::json;

use crate::sandbox::{SKILL, Sandbox};

/// Answers with the last line of the skill that it finds, and notes what it was given.
const CODEX: &str = r#"
{ cat; echo "$HOME $CODEX_HOME $SKILLOPT_NESTED"; find . -type f; } >> "$CODEX_HOME/seen"
text=$(tail -n 1 .agents/skills/news/SKILL.md)
echo '{"type":"item.completed","item":{"type":"agent_message","text":"'"$text"'"}}'
echo '{"type":"turn.completed"}'"#;

fn sandbox(host: &str, script: &str) -> Sandbox {
    let mut sandbox = Sandbox::with_cases(12, 6);
    sandbox.stand_in(host, script);
    let metric = "{ name = 'names', weight = 1, check = { regex = 'Name' } }";
    let config = format!("replay.host = '{host}'\nskills.news.metrics = [{metric}]");
    sandbox.write("skillopt.toml", config);
    sandbox.write("new.md", format!("{SKILL}3. Name the companies.\n"));
    sandbox
}

fn round(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.json(&["round", "news", "--candidate", "new.md"])
}

#[test]
fn the_host_gets_the_version_under_test_in_a_scratch_home() {
    let sandbox = sandbox("codex", CODEX);
    sandbox.write("../.codex/seen", "");
    sandbox.write("AGENTS.md", "Be brief.");
    sandbox.write("MEMORY.md", "The user wants names.");
    let missing = &sandbox.json(&["trust", "--dry-run"])["unapproved"];
    assert_eq!(
        *missing,
        json!([{"allows": "replay cases through codex, which runs its real tools"}])
    );
    let report = round(&sandbox);
    assert_eq!(report["outcome"], "kept", "{report}");
    assert_eq!(
        report["spent"]["runs"],
        sandbox.read("../.codex/seen").matches("[skillopt").count()
    );

    let (seen, home) = (sandbox.read("../.codex/seen"), sandbox.home().display());
    assert!(seen.starts_with("[skillopt replay]\n"), "{seen}");
    for shown in ["request-", "./AGENTS.md", &format!("{home}/.codex 1\n")] {
        assert!(seen.contains(shown), "{shown}");
    }
    for hidden in ["recorded-", "gripe-", "MEMORY.md", "cases.jsonl", &format!("{home} ")] {
        assert!(!seen.contains(hidden), "{hidden}");
    }
    let mut left = std::fs::read_dir(sandbox.home()).unwrap().map(|e| e.unwrap().file_name());
    assert!(!left.any(|name| name.to_str().unwrap().starts_with("skillopt-replay-")));
}

#[test]
fn an_error_that_the_host_prints_as_its_answer_is_no_score() {
    let report = round(&sandbox("nanobot", "echo 'Error: Name a valid key'"));
    assert_eq!([&report["outcome"], &report["reason"]], ["failed", "replay_failed"]);
    assert!(report.to_string().contains("Name a valid key"), "{report}");
}

#[test]
fn a_missing_host_uses_up_no_round() {
    let sandbox = sandbox("hermes", "");
    std::fs::remove_file(sandbox.path("../bin/hermes")).unwrap();
    assert!(round(&sandbox).to_string().contains("`hermes`, which is not on the PATH"));
    assert_eq!(sandbox.json(&["status"])["rounds_today"], 0);
    sandbox.write("skillopt.toml", "replay.host = 'nanobt'");
    assert!(sandbox.run(&["status"]).failed().stderr.contains("did you mean `nanobot`?"));
}

#[test]
fn no_chat_text_is_an_argument() {
    for (host, file) in [("nanobot", "AGENTS.md"), ("hermes", "$HERMES_PREFILL_MESSAGES_FILE")] {
        let script = format!("echo \"$*\" > $NOTES/arguments; cat {file} > $NOTES/file");
        let mut sandbox = sandbox(host, &script);
        let home = sandbox.home().display().to_string();
        sandbox.set_env("NOTES", &home);
        round(&sandbox);
        let arguments = sandbox.read("../arguments");
        assert!(arguments.contains("[skillopt replay]") && !arguments.contains("request-"));
        assert!(sandbox.read("../file").contains("request-"));
    }
}

#[test]
fn a_host_is_not_run_past_the_days_calls() {
    let sandbox = sandbox("codex", CODEX);
    sandbox.write("../.codex/seen", "");
    sandbox.write("skillopt.toml", sandbox.read("skillopt.toml") + "\nbudget.calls_per_day = 10");
    assert_eq!(round(&sandbox)["reason"], "budget");
    assert_eq!(sandbox.read("../.codex/seen"), "");
}
