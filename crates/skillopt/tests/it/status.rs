//! `status`, finding the workspace, and wrong usage.

use serde_json::json;

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script;

#[test]
fn skills_are_ranked_worst_first_and_a_broken_one_stops_no_other() {
    let sandbox = Sandbox::with_cases(60, 30);
    for (name, cases, complaints) in [("once", 1, 1), ("fine", 20, 0), ("office/unused", 0, 0)] {
        sandbox.write(&format!("skills/{name}/SKILL.md"), SKILL);
        sandbox.record(name, (0..cases).map(|at| case(at, at < complaints)));
    }
    sandbox.write("skills/binary/SKILL.md", b"\xff\x00\xfe");
    sandbox.write(
        "skills/typo/SKILL.md",
        "# T\n## Self-optimization\nmetrics:\n  - name: a\n    wieght: 1\n",
    );
    sandbox.write(
        "SOUL.md",
        "## Immutable rules\n- Never lie.\n\n## Limits\nReplay at least twelve cases.\n",
    );
    sandbox.use_model(&script::server(), "");
    let output = sandbox.run(&["status"]).ok();
    insta::assert_snapshot!(output.stdout);
    assert!(
        output.stderr.contains("typo/SKILL.md, line 5")
            && output.stderr.contains("did you mean `weight`?")
    );
    assert_eq!(
        sandbox.json(&["status"])["limits"],
        json!({"min_cases": 12, "max_drop": 0.05, "max_rounds_per_day": 3, "immutable_rules": ["Never lie."]})
    );
}

#[test]
fn a_skill_at_its_target_is_left_alone_until_someone_complains() {
    let sandbox = Sandbox::with_cases(12, 0);
    sandbox.write(
        "skills/news/SKILL.md",
        format!("{SKILL}## 自优化配置\nbaseline_score: 0.9\ntarget_score: 0.85\n"),
    );
    sandbox.use_model(&script::server(), "");
    let row = || sandbox.json(&["status"])["skills"][0].clone();
    assert_eq!((&row()["state"], &row()["baseline_score"]), (&json!("at_target"), &json!(0.9)));
    sandbox.record("news", [case(99, true)]);
    assert_eq!(row()["state"], "ready");
}

#[test]
fn a_skill_is_ready_only_if_its_round_would_run() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    let row = || sandbox.json(&["status"])["skills"][0].clone();
    let is_blocked_by = |cause: &str| {
        let row = row();
        assert!(
            row["state"] == "blocked" && row["note"].as_str().unwrap().contains(cause),
            "{row}"
        );
    };
    is_blocked_by("no model");
    sandbox.use_model(&server, "[budget]\ntokens_per_round = 9000");
    is_blocked_by("the caps leave 9000");
    let hint = sandbox.json(&["round", "news"])["hint"].to_string();
    assert!(hint.contains("raise the caps") && !hint.contains("tomorrow"), "{hint}");

    sandbox.write("plain-file", "");
    for command in ["no-such-agent", "./plain-file"].into_iter().filter(|_| cfg!(unix)) {
        sandbox.use_model(&server, &format!("[replay]\ncommand = ['{command}']"));
        is_blocked_by(command);
        assert!(sandbox.run(&["doctor", "--no-call"]).failed().stdout.contains("FAIL  commands"));
        let report = sandbox.json(&["round", "news"]);
        assert_eq!(json!([report["reason"], report["replays"]]), json!(["replay_failed", 0]));
    }
    assert_eq!(json!([server.count(), sandbox.json(&["status"])["rounds_today"]]), json!([0, 0]));
    sandbox.use_model(&server, "");
    assert_eq!(row()["state"], "ready");
}

#[test]
fn the_workspace_comes_from_the_flag_the_variable_or_the_nearest_folder() {
    let mut sandbox = Sandbox::with_cases(0, 0);
    sandbox.write("project/.claude/skills/inner/SKILL.md", SKILL);
    sandbox.write("project/src/main.rs", "");
    let found =
        sandbox.command(&["status"]).current_dir(sandbox.path("project/src")).output().unwrap();
    assert!(String::from_utf8_lossy(&found.stdout).contains("inner"));
    sandbox.set_env("SKILLOPT_WORKSPACE", "project/.claude");
    assert_eq!(sandbox.json(&["status"])["skills"][0]["name"], "inner");
    assert_eq!(sandbox.json(&["status", "-w", "."])["skills"][0]["name"], "news");
}

#[test]
fn failures_and_wrong_usage_are_json_too() {
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox.write("SOUL.md", "# Limits\n\nmin_cases: several\n");
    assert_eq!(sandbox.run(&["status", "--json"]).failed().json()["error"]["line"], 3);
    let output = sandbox.run(&["stauts", "--json"]);
    assert_eq!((output.code, &output.json()["error"]["kind"]), (Some(2), &json!("invalid")));
}
