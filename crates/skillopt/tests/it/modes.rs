//! Modes, review, exclusion and protected sections.

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE, requests, role, verdict};

const FILE: &str = "skills/news/SKILL.md";
const MARK: &str = "<!-- skillopt: protect -->";

/// Configures `server`, with `top` before its table and `more` after it.
pub fn configure(sandbox: &Sandbox, server: &Server, top: &str, more: &str) {
    sandbox.use_model(server, more);
    sandbox.write("skillopt.toml", format!("{top}\n{}", sandbox.read("skillopt.toml")));
}

pub fn row(sandbox: &Sandbox, name: &str) -> Value {
    let status = sandbox.json(&["status"]);
    status["skills"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap().clone()
}

#[test]
fn a_skills_own_mode_wins_over_the_workspaces() {
    let server = script::server();
    for (workspace, own, outcome) in [
        ("observe", "auto", ["kept", "better"]),
        ("exclude", "review", ["staged", "better"]),
        ("review", "auto", ["kept", "better"]),
        ("auto", "observe", ["skipped", "observe_mode"]),
        ("auto", "exclude", ["skipped", "excluded"]),
    ] {
        for args in [&["round"][..], &["round", "news", "--candidate", "new.md"]] {
            let sandbox = Sandbox::with_cases(14, 4);
            sandbox.write("new.md", format!("{SKILL}3. {GOOD_RULE}\n"));
            let own = format!("[round]\ndrafts = 1\n[skills.news]\nmode = '{own}'");
            configure(&sandbox, &server, &format!("mode = '{workspace}'"), &own);
            assert_eq!(verdict(&sandbox.json(args)), outcome, "{workspace}, {own}");
            assert_eq!(sandbox.read(FILE) != SKILL, outcome[0] == "kept");
        }
    }
}

#[test]
fn a_staged_edit_waits_with_its_diff_and_evidence() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    configure(&sandbox, &server, "mode = 'review'", "");
    assert_eq!(sandbox.json(&["round"])["outcome"], "staged");
    assert_eq!(row(&sandbox, "news")["state"], "in_review");
    assert_eq!(sandbox.json(&["round"])["outcome"], "skipped");
    assert!(sandbox.run(&["diff", "news"]).ok().stdout.contains(&format!("+3. {GOOD_RULE}")));
    let evidence = sandbox.run(&["log", "news", "--round", "1"]).ok().stdout;
    assert!(evidence.contains("Before: thin answer") && evidence.contains("After:  full answer"));

    // It was proven against one text, and means nothing for another.
    sandbox.write(FILE, format!("{SKILL}3. Mine.\n"));
    assert!(!sandbox.run(&["diff", "news"]).ok().stdout.contains(GOOD_RULE));
    assert_eq!(row(&sandbox, "news")["state"], "ready");
    sandbox.write(FILE, SKILL);
    sandbox.run(&["accept", "news"]).ok();
    assert_eq!(sandbox.read(FILE), format!("{SKILL}3. {GOOD_RULE}\n"));
}

#[test]
fn a_rejection_and_its_reason_reach_a_large_proposer_and_a_small_one() {
    for (model, asked) in [("", "proposal"), ("compact = true", "rule")] {
        let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
        configure(&sandbox, &server, "mode = 'review'", &format!("[model.proposer]\n{model}"));
        assert_eq!(sandbox.json(&["round"])["outcome"], "staged");
        sandbox.run(&["reject", "news", "--reason", "It sounds bossy."]).ok();
        assert_eq!(sandbox.json(&["round"])["guard"], "repeat");
        let told = requests(&server, asked).pop().unwrap().text();
        assert!(told.contains("It sounds bossy."), "{told}");
        assert_eq!(sandbox.read(FILE), SKILL);
    }
}

#[test]
fn a_rejection_is_recalled_after_many_later_rounds() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    configure(&sandbox, &server, "mode = 'review'", "");
    sandbox.json(&["round"]);
    sandbox.run(&["reject", "news", "--reason", "It sounds bossy."]).ok();
    for at in 0..9 {
        sandbox.write("new.md", SKILL.replace("name: news", &format!("name: try-{at}")));
        assert_eq!(sandbox.json(&["round", "news", "--candidate", "new.md"])["guard"], "protected");
    }
    sandbox.json(&["round", "news"]);
    let told = requests(&server, "proposal").pop().unwrap().text();
    assert!(told.contains("It sounds bossy.") && !told.contains("try-0"), "{told}");
}

#[test]
fn an_excluded_skill_gathers_nothing_and_is_shown_so() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.write("skills/mail/SKILL.md", SKILL);
    configure(&sandbox, &server, "", "[heartbeat]\nevery = 1\n[skills.news]\nmode = 'exclude'");
    sandbox.run(&["trust"]).ok();
    let before = sandbox.read(".skillopt/skills/news/eval/cases.jsonl");

    let lines = ["news", "mail"].map(|skill| json!({"skill": skill, "input": "hi"}).to_string());
    let recorded = sandbox.pipe(&["record", "--json"], lines.join("\n")).ok();
    assert!(recorded.json()["recorded"] == 1 && recorded.stderr.contains("news is excluded"));
    sandbox.pipe(&["react", "news", "c9"], "Wrong!").ok();
    assert_eq!(sandbox.json(&["heartbeat", "--wait"])["picked"], Value::Null);
    assert_eq!(row(&sandbox, "news")["state"], "excluded");
    assert!(sandbox.run(&["status"]).ok().stdout.contains("excluded"));
    assert_eq!(sandbox.read(".skillopt/skills/news/eval/cases.jsonl"), before);
    assert!(server.count() == 0 && !sandbox.path(".skillopt/skills/news/experiments").exists());

    // What it has gathered before can still be deleted.
    assert_eq!(sandbox.run(&["cases", "news", "--json"]).ok().lines().len(), 14);
}

#[test]
fn a_protected_section_is_named_to_the_proposer_and_closed_to_every_edit() {
    let open = "\n## Style\n- Be plain.\n";
    for (live, top, more) in [
        (SKILL.replace("## Steps\n", &format!("## Steps\n{MARK}\n")) + open, "", ""),
        (SKILL.to_owned() + open, "", "[skills.news]\nprotect = ['steps']"),
        (SKILL.to_owned() + open, "protect = ['Steps', 'Not in this skill']", ""),
    ] {
        let sandbox = Sandbox::with_cases(14, 4);
        sandbox.write(FILE, &live);
        let server = script::server_but(|request| {
            let is_first = role(request) == "proposal" && !request.text().contains("refused: it");
            let edit = json!({"operation": "replace", "find": "Sum it up.", "text": "Sum BETTER."});
            is_first.then(|| Response::object(edit))
        });
        configure(&sandbox, &server, top, more);
        assert_eq!(row(&sandbox, "news")["note"], "ready; protected: Steps");

        sandbox.write("new.md", live.replace("Sum it up.", GOOD_RULE));
        let report = sandbox.json(&["round", "news", "--candidate", "new.md"]);
        assert_eq!((&report["guard"], server.count()), (&json!("protected"), 0));

        // The script then inserts into Steps, and the rule lands in the section that is open.
        assert_eq!(sandbox.json(&["round", "news"])["outcome"], "kept");
        assert_eq!(sandbox.read(FILE), format!("{live}- {GOOD_RULE}\n"));
        assert!(requests(&server, "proposal")[0].system().contains("overrides them: Steps"));
    }
}

#[test]
fn a_protection_that_names_no_section_stops_the_rounds() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "[skills.news]\nprotect = ['Step']");
    let stderr = sandbox.run(&["round", "news"]).failed().stderr;
    assert!(stderr.contains("skillopt.toml") && stderr.contains("did you mean `Steps`?"));
    assert_eq!(row(&sandbox, "news")["state"], "broken");

    sandbox.use_model(&server, "[skills.news]\nprotect = ['News']");
    assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["skipped", "nothing_to_improve"]);
    assert_eq!(server.count(), 0);
}

#[test]
fn protection_that_comes_later_holds_against_accept_and_the_watch() {
    let (sandbox, server) = (Sandbox::with_cases(30, 4), script::server());
    let protect = |titles| configure(&sandbox, &server, &format!("mode = 'review'\n{titles}"), "");
    protect("");
    assert_eq!(sandbox.json(&["round"])["outcome"], "staged");
    protect("protect = ['Steps']");
    assert!(sandbox.run(&["accept", "news"]).failed().stderr.contains("protected section (Steps)"));
    protect("");
    sandbox.run(&["accept", "news"]).ok();

    sandbox.record("news", (100..130).map(|at| case(at, true)));
    protect("protect = ['Steps']");
    assert_eq!(sandbox.json(&["watch"])["undone"], json!([]));
    protect("");
    assert_eq!(sandbox.json(&["watch"])["undone"][0]["round"], 1);
}
