//! Turns that use no skill improve the project's instruction file.

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE, NEED, requests, role, verdict};

pub const FILE: &str = "\u{feff}# Project\r\n\r\n## Steps\r\n- Read the code.\r\n";
pub const RULE: &str = "No. From now on, always give the full answer.";

/// A Claude Code chat in `folder`, with one request and the user's next words.
pub fn chat(sandbox: &Sandbox, number: usize, folder: &str, time: &str, next: &str) {
    let cwd = sandbox.home().join(folder);
    std::fs::create_dir_all(&cwd).unwrap();
    let said = [
        ("user", format!("Explain module m{number}.")),
        ("assistant", "It is short.".into()),
        ("user", next.into()),
    ];
    let row = |(at, (role, text)): (usize, &(&str, String))| {
        let parent = at.checked_sub(1).map(|at| format!("u{number}-{at}"));
        let message = json!({"role": role, "content": [{"type": "text", "text": text}]});
        let row = json!({
            "type": role, "uuid": format!("u{number}-{at}"), "parentUuid": parent, "cwd": cwd,
            "sessionId": format!("s{number}"), "timestamp": format!("{time}T10:{number:02}:0{at}Z"),
            "message": message,
        });
        format!("{row}\n")
    };
    let rows: String = said.iter().enumerate().map(row).collect();
    sandbox.write(&format!("../.claude/projects/p/s{number}.jsonl"), rows);
}

/// A project with so many chats, in the first two of which the user gives a rule.
fn project(chats: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("CLAUDE.md", FILE);
    for at in 0..chats {
        chat(&sandbox, at, "workspace/src", "2026-01-05", if at < 2 { RULE } else { "Thanks!" });
    }
    sandbox
}

fn first_finding(sandbox: &Sandbox) -> Value {
    sandbox.json(&["findings"])["findings"][0].clone()
}

pub fn round_on_first(sandbox: &Sandbox) -> Value {
    sandbox.json(&["round", "--finding", first_finding(sandbox)["id"].as_str().unwrap()])
}

pub fn imported(server: &Server, more: &str) -> Sandbox {
    let sandbox = project(14);
    sandbox.use_model(server, more);
    assert_eq!(sandbox.json(&["import"])["skills"]["CLAUDE.md"]["imported"], 14);
    sandbox
}

#[test]
fn a_correction_becomes_a_staged_edit_that_is_accepted_counted_and_undone() {
    let server = script::server();
    let sandbox = imported(&server, "");
    let found = first_finding(&sandbox);
    let shown = ["need", "skill", "target", "file", "tasks"].map(|key| &found[key]);
    assert_eq!(json!(shown), json!([NEED, null, "CLAUDE.md", "CLAUDE.md", 2]));

    // The workspace's mode is `auto`.
    let report = round_on_first(&sandbox);
    assert_eq!((verdict(&report), sandbox.read("CLAUDE.md")), (["staged", "better"], FILE.into()));
    assert!(report["added_tokens"].as_i64() > Some(0));
    let copies = |it: &skillopt_testkit::Received| it.system().matches("Read the code.").count();
    assert!(requests(&server, "actor").iter().all(|request| copies(request) == 1));

    sandbox.run(&["accept", "CLAUDE.md"]).ok();
    assert!(sandbox.read("CLAUDE.md").contains(GOOD_RULE));
    chat(&sandbox, 20, "workspace", "2099-01-01", "Thanks!");
    sandbox.run(&["import"]).ok();
    let counts =
        json!({"before": {"chances": 14, "times": 2}, "since": {"chances": 1, "times": 0}});
    assert_eq!(first_finding(&sandbox)["recurrence"], counts);
    sandbox.run(&["rollback", "CLAUDE.md"]).ok();
    assert_eq!(sandbox.read("CLAUDE.md"), FILE);
}

#[test]
fn only_its_own_mode_has_an_edit_kept_unasked() {
    let server = script::server();
    let sandbox = imported(&server, "[skills.'CLAUDE.md']\nmode = 'auto'");
    assert_eq!(verdict(&round_on_first(&sandbox)), ["kept", "better"]);
}

#[test]
fn another_projects_chats_are_no_cases_and_a_global_file_gets_none() {
    let sandbox = project(1);
    chat(&sandbox, 1, "elsewhere", "2026-01-05", RULE);
    assert_eq!(sandbox.json(&["import"])["imported"], 1);
    chat(&sandbox, 2, "elsewhere", "2026-01-06", RULE);
    assert!(sandbox.run(&["import"]).ok().stderr.contains("a project in another folder"));

    sandbox.write("../.claude/CLAUDE.md", FILE);
    let global = sandbox.home().join(".claude").display().to_string();
    assert_eq!(sandbox.json(&["-w", &global, "import", "--from", &global])["imported"], 0);
}

#[test]
fn a_workspace_of_the_release_waits_for_its_user_and_unattended_work_for_trust() {
    let sandbox = project(3);
    sandbox.write(".skillopt/ledger.json", r#"{"v": 1}"#);
    assert_eq!(sandbox.json(&["import"])["imported"], 0);
    assert!(sandbox.run(&["findings"]).ok().stderr.contains("`instructions = true`"));

    sandbox.run(&["heartbeat"]).ok();
    sandbox.write("skillopt.toml", "instructions = true\n");
    sandbox.run(&["heartbeat", "--min-gap", "0"]);
    assert!(!sandbox.path(".skillopt/skills/CLAUDE.md/eval/cases.jsonl").exists());
    sandbox.run(&["trust"]).ok();
    assert_eq!(sandbox.json(&["import"])["imported"], 3);
}

#[test]
fn init_in_a_project_without_skills_ends_with_its_findings() {
    let sandbox = project(3);
    std::fs::remove_dir(sandbox.path("skills")).unwrap();
    sandbox.write("../.claude/skills/news/SKILL.md", SKILL);
    let shown = sandbox.run(&["init", "--yes", "--no-call"]).ok().stdout;
    assert!(shown.contains("stored too, as cases of CLAUDE.md"), "{shown}");
    let end = shown.split_once("What your agent has got wrong:").unwrap().1;
    for part in [RULE, "CLAUDE.md: correction in 2 tasks", "no model is set", "\nNext:\n"] {
        assert!(end.contains(part), "{shown}");
    }
    assert!(sandbox.path(".claude/skillopt.toml").exists() && !sandbox.path("skills").exists());
}

#[test]
fn init_names_who_gets_the_chats_and_with_no_call_sends_none() {
    for (flags, readings) in [(&[][..], 2), (&["--no-call"], 0)] {
        let (server, sandbox) = (script::server(), project(3));
        let url = server.base_url();
        let shown =
            sandbox.run(&[&["init", "--base-url", &url, "--model", "m"], flags].concat()).ok();
        assert_eq!(requests(&server, "reading").len(), readings);
        assert_eq!(
            shown.stderr.contains(&format!("Excerpts of your chats go to {url}")),
            readings > 0
        );
        assert!(!shown.stdout.contains("sends none"), "{}", shown.stdout);
    }
}

#[test]
fn a_dismissed_finding_stays_away_and_a_reworded_one_is_worked_on_in_those_words() {
    let server = script::server();
    let sandbox = imported(&server, "");
    let id = first_finding(&sandbox)["id"].as_str().unwrap().to_owned();
    sandbox.run(&["findings", "--reword", &id, "--need", "Explain it in depth."]).ok();
    round_on_first(&sandbox);
    assert!(requests(&server, "proposal")[0].text().contains("Explain it in depth."));

    sandbox.run(&["findings", "--dismiss", &id]).ok();
    chat(&sandbox, 20, "workspace", "2026-02-01", "No! You forgot again, always give it all.");
    sandbox.run(&["import"]).ok();
    assert_eq!(first_finding(&sandbox), Value::Null);
}

fn writing_variants() -> Server {
    script::server_but(|request| {
        let written = |at| {
            (format!("request_{at}"), json!(format!("variant {at} of {}", request.last_user())))
        };
        (role(request) == "variants")
            .then(|| Response::object(Value::Object((1..=5).map(written).collect())))
    })
}

#[test]
fn a_suggestion_is_tested_again_once_there_are_enough_real_cases() {
    let (server, sandbox) = (writing_variants(), Sandbox::with_cases(3, 2));
    sandbox.use_model(&server, "");
    round_on_first(&sandbox);
    let state = || sandbox.json(&["status"])["skills"][0]["state"].clone();
    assert_eq!(state(), "in_review");
    sandbox.record("news", (3..13).map(|at| case(at, false)));
    assert_eq!(state(), "ready");
    assert_eq!(verdict(&sandbox.json(&["round"])), ["kept", "better"]);
    assert_eq!(requests(&server, "proposal").len(), 1);
}

#[test]
fn too_few_cases_are_filled_up_with_variants_and_give_only_a_suggestion() {
    let (server, sandbox) = (writing_variants(), Sandbox::with_cases(3, 2));
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["skipped", "too_few_cases"]);
    let report = round_on_first(&sandbox);
    assert_eq!(verdict(&report), ["staged", "suggested"]);
    assert!(
        report["summary"].as_str().unwrap().contains("3 real cases, which were filled up with 9")
    );
    assert_eq!(
        (
            sandbox.read("skills/news/SKILL.md"),
            sandbox.run(&["cases", "news", "--json"]).lines().len()
        ),
        (SKILL.into(), 3)
    );

    let answers = || sandbox.run(&["log", "news", "--round", "1"]).ok().stdout;
    assert!(answers().contains("c0~variant-"));
    sandbox.run(&["cases", "delete", "news", "c0"]).ok();
    assert!(!answers().contains("c0~variant-"));
}

#[test]
fn a_broken_rule_is_reworded_and_not_repeated_and_then_left_to_the_user() {
    let rewords = |request: &skillopt_testkit::Received| {
        let edit = json!({
            "diagnosis": "Unclear.", "hypothesis": "Clearer.", "operation": "replace",
            "section": "", "find": GOOD_RULE, "text": "Do BETTER and BEST.",
        });
        let text = request.text();
        match role(request) {
            "proposal" if text.contains("must be reworded or moved") => {
                Some(Response::object(edit))
            }
            "proposal" if text.contains(GOOD_RULE) => Some(script::insert("Answer at length.")),
            "actor"
                if text.contains("request-2")
                    && text.contains("2099")
                    && !text.contains("BEST") =>
            {
                Some(Response::text("thin answer"))
            }
            _ => None,
        }
    };
    let server = script::server_but(rewords);
    let sandbox = Sandbox::with_cases(14, 3);
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&round_on_first(&sandbox)), ["kept", "better"]);
    let later = |at: usize, is_complaint| {
        let mut case = case(at, is_complaint);
        case["timestamp"] = json!("2099-01-01T00:00:00Z");
        case
    };
    sandbox.record("news", (200..260).map(|at| later(at, at == 200)));
    assert_eq!(verdict(&round_on_first(&sandbox)), ["kept", "better"]);
    assert!(!sandbox.read("skills/news/SKILL.md").contains("Answer at length."));

    sandbox.record("news", [later(300, true)]);
    let found = first_finding(&sandbox);
    assert_eq!(found["state"], "unenforced");
    assert!(found["advice"].as_str().unwrap().contains("hook"));
    assert_eq!(sandbox.json(&["round", "news"])["finding"], Value::Null);
}

#[test]
fn a_plain_win_at_a_rare_step_is_suggested_when_the_budget_ends_first() {
    let server = script::server_but(|request| {
        let (is_ours, is_told) =
            (request.text().contains("Ship "), request.system().contains("BETTER"));
        match role(request) {
            "check" => Some(Response::object(
                json!({"fixed": "make quick", "test": "contains", "value": "quick"}),
            )),
            "judgement" => Some(script::judgement(5)),
            "actor" if is_ours => Some(Response::tool_call(
                "exec",
                json!({"command": if is_told { "make quick" } else { "make all" }}),
            )),
            _ => None,
        }
    });
    let sandbox = Sandbox::with_cases(0, 0);
    let task = |at: usize| {
        let mut case = case(at, at < 2);
        if at < 30 {
            case["input"] = json!(format!("Ship {at}."));
            case["output"] = json!("");
            case["tool_calls"] = json!([{"name": "exec", "arguments": {"command": "make all"}, "result": format!("built {at}")}]);
        }
        case
    };
    sandbox.record("news", (0..120).map(task));
    sandbox.use_model(&server, "[budget]\ncalls_per_round = 90");
    let report = round_on_first(&sandbox);
    assert_eq!(verdict(&report), ["staged", "suggested"], "{report}");
    assert!(
        report["summary"].as_str().unwrap().contains("where the live version broke it"),
        "{report}"
    );
}
