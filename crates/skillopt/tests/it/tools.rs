//! Replays of cases that used tools. Nothing is executed: the recording answers.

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

/// A scripted actor that makes its calls in one step, and then answers.
fn calling(calls: fn(&Received) -> Vec<(&'static str, Value)>) -> Server {
    script::server_but(move |request| {
        let is_first_step = role(request) == "actor" && request.texts("tool").is_empty();
        is_first_step.then(|| Response::tool_calls(calls(request)))
    })
}

fn round(sandbox: &Sandbox) -> Value {
    sandbox.json(&["round", "news", "--candidate", "new.md"])
}

#[test]
fn an_actor_that_thinks_gets_its_thoughts_back_and_the_judge_does_not() {
    let sandbox = sandbox("Chips are up.");
    let server = script::server_but(|request| {
        let is_first_step = role(request) == "actor" && request.texts("tool").is_empty();
        let call = json!({"id": "a", "function": {"name": "read", "arguments": {"path": "ai.md"}}});
        let thinking = json!({"tool_calls": [call], "reasoning_content": "A THOUGHT"});
        is_first_step.then(|| Response::message(thinking))
    });
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&round(&sandbox)), ["kept", "better"]);
    for request in server.received() {
        let is_second_step = !request.texts("tool").is_empty();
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
            ("write", json!({"path": "out.md", "text": "new text"})),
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
    let mut second_steps = actor.iter().filter(|request| !request.texts("tool").is_empty());
    let step = second_steps.find(|request| request.system().contains("BETTER")).unwrap();
    assert_eq!(
        step.texts("tool"),
        [&sandbox.read("new.md"), "Chips are up.", "A glossary.", "Done."]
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
        assert!(shown.contains("Chips are up.") && shown.contains("new text"));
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

#[test]
fn an_edit_that_blinds_the_replay_is_not_kept_unseen() {
    let sandbox = sandbox("Chips are up.");
    let server = calling(|request| {
        let feed =
            if request.system().contains("BETTER") { "feeds/other.md" } else { "feeds/ai.md" };
        vec![("read", json!({"path": feed}))]
    });
    sandbox.use_model(&server, "");
    let report = round(&sandbox);
    assert_eq!(
        (verdict(&report), &report["unanswered_tool_calls"]),
        (["staged", "better"], &json!({"baseline": 0, "candidate": 10}))
    );
    assert!(report["notes"][0].as_str().unwrap().contains("replay.command"));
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
