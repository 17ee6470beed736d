//! Replays of cases that used tools. One step is replayed, and nothing is executed.

use serde_json::{Value, json};
use skillopt_testkit::{Received, Response, Server};

use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, GOOD_RULE, requests, role, verdict};

const OLD_ANSWER: &str = "Yesterday's answer, word for word.";

fn sandbox(feed: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(0, 0);
    let case = |at: usize| {
        json!({
            "input": format!("News {at}?"), "output": OLD_ANSWER, "timestamp": "2026-03-21T09:15:00Z",
            "context": [{"role": "user", "content": "I like chips."}, {"role": "assistant", "content": "Noted."}],
            "tool_calls": [
                {"name": "read", "arguments": {"path": "~/w/skills/news/SKILL.md"}, "result": "AN OLDER SKILL"},
                {"name": "read", "arguments": {"path": "/w/feeds/ai.md"}, "result": feed},
                {"name": "write", "arguments": {"path": "out.md", "text": OLD_ANSWER}, "result": OLD_ANSWER},
            ],
        })
    };
    sandbox.record("news", (0..10).map(case));
    sandbox.write("new.md", format!("{SKILL}3. {GOOD_RULE}\n"));
    sandbox
}

/// Whether the actor has yet to make a call of its own. The past of each case has one.
fn is_first_step(request: &Received) -> bool {
    role(request) == "actor" && request.texts("tool").len() == 1
}

/// A scripted actor that makes its calls in one step, and then answers.
fn calling(calls: fn(&Received) -> Vec<(&'static str, Value)>) -> Server {
    script::server_but(move |it| is_first_step(it).then(|| Response::tool_calls(calls(it))))
}

fn round(sandbox: &Sandbox) -> Value {
    sandbox.json(&["round", "news", "--candidate", "new.md"])
}

#[test]
fn an_actor_that_thinks_gets_its_thoughts_back_and_the_judge_does_not() {
    let sandbox = sandbox("Chips are up.");
    let server = script::server_but(|request| {
        let call = json!({"id": "a", "function": {"name": "read", "arguments": {"path": "ai.md"}}});
        let thinking = json!({"tool_calls": [call], "reasoning_content": "A THOUGHT"});
        is_first_step(request).then(|| Response::message(thinking))
    });
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&round(&sandbox)), ["kept", "better"]);
    for request in server.received() {
        let is_second_step = request.texts("tool").len() > 1;
        assert_eq!(request.body.to_string().contains("A THOUGHT"), is_second_step);
    }
}

#[test]
fn calls_are_answered_from_the_recording_and_the_version_under_test() {
    let sandbox = sandbox("Chips are up.");
    sandbox.write("AGENTS.md", "House style: calm.");
    sandbox.write("skills/news/references/terms.md", "A glossary.");
    let server = calling(|_| {
        vec![
            ("read", json!({"path": "skills/news/SKILL.md"})),
            ("read", json!({"path": "feeds/ai.md"})),
            ("read_skill_file", json!({"path": "references/terms.md"})),
        ]
    });
    sandbox.use_model(&server, "");
    let report = round(&sandbox);
    assert_eq!(
        (verdict(&report), &report["unanswered_tool_calls"]),
        (["kept", "better"], &json!({"baseline": 0, "candidate": 0}))
    );
    assert!(!sandbox.path("out.md").exists());

    let actor = requests(&server, "actor");
    let mut second_steps = actor.iter().filter(|request| !is_first_step(request));
    let step = second_steps.find(|request| request.system().contains("BETTER")).unwrap();
    assert_eq!(
        step.texts("tool"),
        ["Chips are up.", &sandbox.read("new.md"), "Chips are up.", "A glossary."]
    );
    assert_eq!(step.tool_names(), ["read", "write", "read_skill_file"]);
    assert!(
        ["House style", "2026-03-21", "I like chips."]
            .iter()
            .all(|known| step.text().contains(known))
    );
    for body in actor.iter().map(|request| request.body.to_string()) {
        assert!(!body.contains("OLDER") && !body.contains("word for word"), "{body}");
    }
    for shown in requests(&server, "judgement").iter().map(Received::text) {
        assert!(shown.contains("Chips are up."));
        assert!(!shown.contains("Read the feed") && !shown.contains("BETTER"), "{shown}");
    }
}

#[test]
fn the_actor_cannot_read_our_records_or_leave_the_skills_folder() {
    let sandbox = sandbox("Chips are up.");
    sandbox.write("private.md", "A diary.");
    sandbox.write("skills/news/notes.md", "Notes.");
    let server = calling(|_| {
        let paths = ["eval/cases.jsonl", "../../private.md"];
        paths.map(|path| ("read_skill_file", json!({"path": path}))).into()
    });
    sandbox.use_model(&server, "");
    assert_eq!(round(&sandbox)["unanswered_tool_calls"], json!({"baseline": 20, "candidate": 20}));
    let seen: String = requests(&server, "actor").iter().map(Received::text).collect();
    assert!(!seen.contains("diary") && !seen.contains("word for word"));
}

const TESTS_FIRST: &str = "Before committing, run the tests.";
const COMMIT: &str =
    "# Commit\n\n## Steps\n1. Stage the change.\n2. Commit it.\n3. Report the hash.\n";

fn shell(command: &str) -> Value {
    json!({"name": "Bash", "arguments": {"command": command}, "result": "ok"})
}

/// Commits that ran no tests, in three of which the user refused the commit for that.
fn commits() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("skills/ship/SKILL.md", COMMIT);
    let case = |at: usize| {
        let mut calls = [shell(&format!("git add {at}.rs")), shell("git commit -m fix")];
        if at < 3 {
            calls[1]["intervention"] = json!({"kind": "refusal", "words": "No, test it first."});
        }
        json!({"input": format!("Commit {at}.rs."), "output": "Committed.", "tool_calls": calls})
    };
    sandbox.record("ship", (0..14).map(case));
    sandbox
}

/// Its actor follows the skill, and its judge wants a test run before a commit.
fn tester() -> Server {
    script::server_but(|request| {
        let to_grade = request.last_user().split("To grade").last().unwrap();
        Some(match role(request) {
            "reading" => Response::reading(request, "Test each change before it is committed."),
            "check" => {
                Response::object(json!({"fixed": "make test", "test": "contains", "value": "test"}))
            }
            "proposal" => script::insert(TESTS_FIRST),
            "judgement" => script::judgement(if to_grade.contains("make test") { 5 } else { 3 }),
            _ => {
                let is_told = request.system().contains(TESTS_FIRST);
                let command = if is_told { "make test" } else { "git commit -m fix" };
                Response::tool_call("Bash", json!({"command": command}))
            }
        })
    })
}

#[test]
fn an_edit_is_kept_although_no_recording_holds_the_call_that_it_asks_for() {
    let with_tests =
        COMMIT.replace("2. Commit it.\n3.", &format!("2. {TESTS_FIRST}\n3. Commit it.\n4."));
    for args in [&["round"][..], &["round", "--candidate", "new.md"]] {
        let (sandbox, server) = (commits(), tester());
        sandbox.use_model(&server, "");
        sandbox.write("new.md", &with_tests);
        let report = sandbox.json(args);
        assert_eq!(verdict(&report), ["kept", "better"], "{report}");
        assert!(report["summary"].as_str().unwrap().contains("a better next step"), "{report}");
        assert_eq!(sandbox.read("skills/ship/SKILL.md"), with_tests);
        let actor = requests(&server, "actor");
        assert!(actor.iter().flat_map(|it| it.texts("tool")).all(|result| result == "ok"));
    }
}

#[test]
fn an_actor_that_only_narrates_its_calls_is_asked_to_name_them() {
    let server = script::server_but(|request| {
        let command =
            if request.system().contains(TESTS_FIRST) { "make test" } else { "git commit" };
        Some(match role(request) {
            "actor" => Response::cut_off("I ran it, and then I ran it, and then"),
            "next_call" => Response::object(json!({"call": command})),
            "judgement" => {
                script::judgement(if request.text().contains("make test") { 5 } else { 3 })
            }
            _ => Response::object(json!({"about": "one_off", "need": "", "step": "git commit"})),
        })
    });
    let sandbox = commits();
    sandbox.use_model(&server, "concurrency = 1");
    sandbox.write("new.md", format!("{COMMIT}\n{TESTS_FIRST}\n"));
    assert_eq!(verdict(&sandbox.json(&["round", "--candidate", "new.md"])), ["kept", "better"]);
    assert!(requests(&server, "actor").iter().all(|it| it.body["max_tokens"].as_u64() < Some(300)));
}

#[test]
fn long_cases_are_condensed_to_fit_a_round() {
    let (sandbox, server) = (Sandbox::with_cases(0, 0), script::server());
    let case = |at: usize| {
        let read = |n| json!({"name": "read", "arguments": {"path": format!("{n}.md")}, "result": "lorem ipsum ".repeat(667)});
        let mut case = crate::sandbox::case(at, at < 4);
        case["tool_calls"] = json!([read(1), read(2), read(3)]);
        case
    };
    sandbox.record("news", (0..20).map(case));
    sandbox.use_model(&server, "");
    let least =
        sandbox.json(&["round", "--dry-run"])["plan"]["min_cost"]["tokens"].as_f64().unwrap();
    let report = sandbox.json(&["round"]);
    let spent = report["spent"]["tokens"].as_f64().unwrap();
    assert_eq!(verdict(&report), ["kept", "better"]);
    assert!(spent < 200_000.0 && (0.5..2.0).contains(&(spent / least)), "{spent} of {least}");
}

#[test]
fn the_actor_gets_the_arguments_and_the_instructions_of_the_project_that_it_worked_in() {
    let (sandbox, server) = (Sandbox::new(), script::server());
    sandbox.write("skills/fix/SKILL.md", "Fix issue $ARGUMENTS.\n");
    sandbox.write("../shop/CLAUDE.md", "Prices are in cents.");
    let place = sandbox.home().join("shop/src");
    sandbox.record("fix", [json!({"input": "/fix 42", "working_dir": place})]);
    sandbox.record("fix", [json!({"input": "/fix this picture", "has_media": true})]);
    sandbox.use_model(&server, "");
    assert_eq!(sandbox.json(&["eval", "fix"])["cases"], 1);
    let [actor] = &requests(&server, "actor")[..] else { panic!("not one replay") };
    assert!(["Fix issue 42.", "Prices are in cents."].iter().all(|it| actor.system().contains(it)));
}

#[test]
fn a_model_without_tools_gets_the_results_in_its_context_cut_to_fit() {
    let sandbox = sandbox(&format!("Chips are up. {} The end.", "More news. ".repeat(5_000)));
    let refusal = || Response::error(400, "m does not support tools");
    let server =
        script::server_but(move |request| (!request.tool_names().is_empty()).then(refusal));
    sandbox.use_model(&server, "context_tokens = 4096");
    assert_eq!(verdict(&round(&sandbox)), ["kept", "better"]);
    let text = requests(&server, "actor").pop().unwrap().text();
    assert!(
        ["Chips are up.", "characters cut", "The end.", "Read the feed"]
            .iter()
            .all(|part| text.contains(part))
    );
    assert!(!text.contains("word for word") && !text.contains("OLDER"));
    assert!(server.received().iter().all(|request| request.text().len() < 4 * 4_096));
}

#[test]
fn a_transcript_is_replayed_with_its_tools() {
    let sandbox = Sandbox::with_cases(0, 0);
    let read = |id: &str, path: &str, result: &str| {
        let call =
            json!({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": path}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": result});
        [("assistant", json!([call])), ("user", json!([result]))]
    };
    for chat in 0..10 {
        let mut rows = vec![("user", json!(format!("Brief me on topic {chat}.")))];
        rows.extend(read("1", "/w/.claude/skills/news/SKILL.md", "AN OLDER SKILL"));
        rows.extend(read("2", "/w/feeds/ai.md", "Chips are up."));
        rows.extend([("assistant", json!(OLD_ANSWER)), ("user", json!("No, that's wrong."))]);
        let lines = rows.into_iter().enumerate().map(|(at, (role, content))| {
            let message = json!({"role": role, "content": content});
            format!(
                "{}\n",
                json!({"type": role, "uuid": format!("{chat}-{at}"), "message": message})
            )
        });
        sandbox.write(&format!("chats/projects/w/{chat}.jsonl"), lines.collect::<String>());
    }
    assert_eq!(sandbox.json(&["import", "--from", "chats"])["imported"], 10);

    let server = calling(|_| vec![("Read", json!({"file_path": "feeds/ai.md"}))]);
    sandbox.use_model(&server, "");
    sandbox.write("new.md", format!("{SKILL}3. {GOOD_RULE}\n"));
    assert_eq!(verdict(&round(&sandbox)), ["kept", "better"]);
    let seen: String = requests(&server, "actor").iter().map(|r| r.body.to_string()).collect();
    assert!(seen.contains("Chips are up."));
    assert!(["OLDER", "word for word", "wrong"].iter().all(|hidden| !seen.contains(hidden)));
}
