//! `[model] cli`, with scripts that stand in for the programs. `e2e/first_run.py` runs the real ones.
#![cfg(unix)]

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::script;

/// Answers every role. Its actor does better under any skill that says `BETTER`.
const CLAUDE: &str = r#"
printf '%s\n' "$@" > ~/arguments; echo "$SKILLOPT_NESTED:$(ls -A)" > ~/surroundings
while [ "$1" != --system-prompt-file ]; do shift; done
system=$(cat "$2"); chat=$(cat)
case "$system" in
  *"You are an agent"*BETTER*) reply='full answer' ;;
  *"You are an agent"*) reply='thin answer' ;;
  *) case "$chat" in *"full answer"*) score=5 ;; *) score=2 ;; esac
     reply='{\"diagnosis\":\"Thin.\",\"hypothesis\":\"A rule helps.\",'
     reply=$reply'\"operation\":\"insert\",\"section\":\"Steps\",\"text\":\"Do BETTER.\",'
     reply=$reply'\"need\":\"Be full.\",\"about\":\"habit\",'
     reply=$reply'\"fixed\":\"full answer\",\"test\":\"contains\",\"value\":\"full\",'
     reply=$reply'\"conflict\":\"no\",\"score_1\":'$score',\"score_2\":'$score',\"score_3\":'$score'}' ;;
esac
printf '{"type":"result","result":"%s","usage":{"input_tokens":90,"output_tokens":10}}' "$reply"
"#;

fn with_program(name: &str, script: &str) -> Sandbox {
    let mut sandbox = Sandbox::with_cases(12, 6);
    sandbox.stand_in(name, script);
    sandbox.run(&["init", "--cli", name, "--mode", "auto", "--no-call"]).ok();
    // As under cron.
    sandbox.set_env("PATH", "/nowhere");
    sandbox
}

fn model_row(sandbox: &Sandbox) -> Value {
    let report = sandbox.json(&["doctor"]);
    report["checks"].as_array().unwrap().iter().find(|row| row["check"] == "model").unwrap().clone()
}

#[test]
fn a_whole_round_runs_through_the_program_in_an_empty_folder() {
    let sandbox = with_program("claude", CLAUDE);
    let report = sandbox.json(&["round", "news"]);
    assert_eq!(script::verdict(&report), ["kept", "better"]);
    assert_eq!(report["spent"]["tokens"], report["spent"]["calls"].as_u64().unwrap() * 100);
    let arguments = sandbox.read("../arguments");
    assert!(arguments.contains("--tools\n\n") && !arguments.contains("request-"), "{arguments}");
    assert_eq!(sandbox.read("../surroundings"), "1:\n");
    let mut names = fs::read_dir(sandbox.home()).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().starts_with("skillopt-model")));
}

#[test]
fn a_usage_limit_stops_a_round_at_once() {
    let result = json!({"type": "result", "is_error": true, "result": "Usage limit reached"});
    let sandbox = with_program("claude", &format!("echo >> ~/calls; echo '{result}'; exit 1"));
    let report = sandbox.json(&["round", "news"]);
    assert_eq!(script::verdict(&report), ["failed", "model_failed"]);
    assert!(report["hint"].as_str().unwrap().contains("limit resets"), "{report}");
    assert!(sandbox.read("../calls").len() < 10, "it goes on past the first wave of calls");
}

#[test]
fn each_way_of_failing_has_its_own_advice() {
    let refused = json!({"type": "turn.failed", "error": {"message": "401 Unauthorized"}});
    let cut_short =
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "O"}});
    for (script, fix) in [
        (format!("echo '{refused}'; exit 1"), "codex login"),
        ("echo 'error: unexpected argument' >&2; exit 2".into(), "up to date"),
        ("echo 'WARNING: quota' >&2; exit 1".into(), "try again later"),
        (format!("echo '{cut_short}'"), "works by hand"),
        ("rm \"$0\"".into(), "cli_path"),
    ] {
        let row = model_row(&with_program("codex", &script));
        assert!(row["status"] == "failed" && row["fix"].as_str().unwrap().contains(fix), "{row}");
    }
}

#[test]
fn a_program_needs_approval_for_unattended_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("skillopt.toml", "[model.judge]\ncli = 'codex'");
    let missing = &sandbox.json(&["trust", "--dry-run"])["unapproved"];
    assert_eq!(missing[0]["allows"], "run `codex`, and send chat text through it");
}

/// Notes the keys that it is given, and fails.
const NOTES_KEYS: &str =
    "echo \"$ANTHROPIC_API_KEY,$ANTHROPIC_AUTH_TOKEN,$CODEX_API_KEY\" > ~/keys";

#[test]
fn the_login_pays_unless_the_config_names_a_key() {
    for (name, by_default, with_key) in
        [("claude", ",,c", "mine,,c"), ("codex", "a,b,", "a,b,mine")]
    {
        let mut sandbox = with_program(name, NOTES_KEYS);
        let variables = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY", "MY_KEY"];
        for (variable, key) in variables.into_iter().zip(["a", "b", "c", "mine"]) {
            sandbox.set_env(variable, key);
        }
        sandbox.run(&["eval", "news"]);
        assert_eq!(sandbox.read("../keys").trim(), by_default);
        sandbox.write("skillopt.toml", sandbox.read("skillopt.toml") + "api_key_env = 'MY_KEY'");
        sandbox.run(&["eval", "news"]);
        assert_eq!(sandbox.read("../keys").trim(), with_key);
    }
}

#[test]
fn the_login_is_not_sent_to_a_gateway_in_place_of_its_key() {
    let mut sandbox = with_program("claude", NOTES_KEYS);
    sandbox.set_env("ANTHROPIC_BASE_URL", "https://gateway.test");
    sandbox.set_env("ANTHROPIC_AUTH_TOKEN", "the-gateways");
    let line = "api_key_env = \"ANTHROPIC_AUTH_TOKEN\"";
    assert!(sandbox.run(&["eval", "news"]).failed().stderr.contains(line));
    assert!(!sandbox.path("../keys").exists());
    sandbox.write("skillopt.toml", sandbox.read("skillopt.toml") + line);
    sandbox.run(&["eval", "news"]);
    assert_eq!(sandbox.read("../keys").trim(), ",the-gateways,");
}

#[test]
fn codex_finds_its_login_but_not_the_users_instructions() {
    let script =
        "[ $1 = exec ] && cd ${CODEX_HOME:-~/.codex} && ls > ~/seen && echo new > auth.json";
    let sandbox = with_program("codex", script);
    for name in ["AGENTS.md", "AGENTS.override.md", "auth.json", "config.toml"] {
        sandbox.write(&format!("../.codex/{name}"), "");
    }
    model_row(&sandbox);
    assert_eq!(sandbox.read("../seen"), "auth.json\nconfig.toml\n");
    assert_eq!(sandbox.read("../.codex/auth.json"), "new\n");

    sandbox.write("../.codex/config.toml", "cli_auth_credentials_store = 'keyring'");
    model_row(&sandbox);
    assert!(sandbox.read("../seen").contains("AGENTS.md"), "a keyring knows only the real home");
}

#[test]
fn a_programs_key_a_proxy_and_a_header_each_need_approval() {
    let server = "base_url = 'http://a.test/v1'\nname = 'm'";
    for (approved, more, shown) in [
        ("cli = 'claude'", "api_key_env = 'MY_KEY'", "with the key in MY_KEY"),
        (server, "proxy = 'http://b.test'", "through the proxy http://b.test"),
        (server, "extra_headers.A = { file = '~/f.json', field = 'x' }", "A: `x` of ~/f.json"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("skillopt.toml", format!("[model]\n{approved}"));
        sandbox.run(&["trust"]).ok();
        sandbox.write("skillopt.toml", format!("[model]\n{approved}\n{more}"));
        let missing = sandbox.json(&["trust", "--dry-run"])["unapproved"].to_string();
        assert!(missing.contains(shown), "{missing}");
    }
}
