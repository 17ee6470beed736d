//! Sessions, with a scripted stand-in for `claude`. `e2e/spec.py` runs the real programs.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// A move can set how full the context is, and what was refused.
const CLAUDE: &str = r#"#!/bin/sh
case "$*" in *--tools*) echo '{"type":"result","result":"{\"steps\":[]}"}'; exit;; esac
echo "$*" >> ../calls
used=100
. ../agent.sh
echo '{"type":"assistant","session_id":"s'$number'","message":{"usage":{"input_tokens":'$used'}}}'
echo '{"type":"result","result":"Done.","modelUsage":{"m":{"contextWindow":10000}},"permission_denials":['$denied']}'
"#;

fn claude() -> Rig {
    let rig = Rig::new();
    rig.write("bin/claude", CLAUDE);
    std::fs::set_permissions(rig.path("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    rig.edit("config.yaml", "sh agent.sh", "bin/claude");
    rig
}

fn sessions(rig: &Rig) -> Vec<String> {
    rig.read("calls")
        .lines()
        .map(|call| call.split_once("--resume ").map_or("new", |(_, id)| id).into())
        .collect()
}

#[test]
fn one_conversation_is_resumed_until_it_is_folded() {
    let rig = claude();
    assert_eq!(end(&rig.go(&[&total("a - b"), "used=7300", ":", &total("a + b")])), ("done", 2));
    assert_eq!(sessions(&rig), ["new", "s0", "new", "s2"]);
    let prompts = rig.prompts();
    assert_eq!(
        Vec::from_iter(prompts.iter().map(|prompt| prompt.contains("<spec>"))),
        [true, false, true, false]
    );
    let summary = prompts[2].split("## ").find(|part| part.starts_with("Where the work stands"));
    insta::assert_snapshot!(summary.unwrap());
}

#[test]
fn a_lost_session_is_begun_again() {
    let rig = claude();
    rig.set("executor", "retry_on_timeout: 0");
    let lost = "echo 'No conversation found with session ID: s0' >&2; exit 1";
    assert_eq!(end(&rig.go(&[&total("a + b"), lost, ":"])), ("done", 0));
    assert_eq!(sessions(&rig), ["new", "s0", "new"]);
}

#[test]
fn a_cli_that_may_not_write_is_not_given_more_rights() {
    let rig = claude();
    let run = rig.go(&[r#"denied='{"tool_name":"Write"}'"#]);
    assert_eq!(end(&run), ("permission", 0));
    assert_eq!(rig.read("calls"), "-p --output-format stream-json --verbose\n");
}
