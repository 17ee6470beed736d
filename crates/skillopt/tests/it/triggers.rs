//! Missed triggers, rounds on descriptions, and advice on the library.

use serde_json::{Value, json};
use skillopt_testkit::{Received, Response, Server};

use crate::sandbox::Sandbox;
use crate::script::{self, requests, role, verdict};

pub const VAGUE: &str = "\u{feff}---\r\nname: post\r\ndescription: >\r\n  A helper.\r\n# mine\r\nlicense: MIT\r\n---\r\n# Post\r\nHandle it.\r\n";
const BETTER: &str = "Handles mail.";

/// An actor that loads `post` if its description has the request's first word, or says `anything`.
pub fn choose(request: &Received) -> Option<Response> {
    let system = request.system();
    let line = system.lines().find(|line| line.starts_with("- post"))?;
    let first = request.last_user().split(' ').next().unwrap_or_default().to_lowercase();
    let loads = line.contains(&first) || line.contains("anything");
    (role(request) == "choice")
        .then(|| Response::object(json!({"skill": if loads { "post" } else { "none" }})))
}

fn server(description: &'static str) -> Server {
    script::server_but(move |request| match role(request) {
        "description" => {
            Some(Response::object(json!({"diagnosis": "Vague.", "description": description})))
        }
        "trigger" => Some(Response::object(
            json!({"missed": if request.last_user().contains("Mail") { "yes" } else { "no" }}),
        )),
        _ => choose(request),
    })
}

/// A task in which the skill came in at the user's second message.
fn late(number: usize, request: &str, next: &str) -> Value {
    let context = json!([{"role": "user", "content": format!("{request} n{number}")}, {"role": "assistant", "content": "I cannot."}]);
    json!({"id": format!("late{number}"), "input": next, "output": "Done.", "context": context})
}

fn library(server: &Server, missed: usize, more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.use_model(server, more);
    sandbox.write("skills/post/SKILL.md", VAGUE);
    sandbox.write(
        "skills/sky/SKILL.md",
        "---\nname: sky\ndescription: Tells the weather.\n---\nLook up.\n",
    );
    sandbox.record("post", (0..missed).map(|at| late(at, "Mail", "Use the post skill.")));
    sandbox.record(
        "sky",
        (0..12).map(|at| json!({"input": format!("Rain in town{at}x?"), "output": "No."})),
    );
    sandbox
}

fn missed(sandbox: &Sandbox, flags: &[&str]) -> Value {
    let found = sandbox.json(&[&["findings", "post"], flags].concat());
    let mut all = found["findings"].as_array().unwrap().iter();
    all.find(|it| it["kind"] == "missed_trigger").cloned().unwrap_or_default()
}

#[test]
fn a_missed_trigger_leads_to_a_staged_description_and_no_other_byte_changes() {
    let server = server(BETTER);
    let sandbox = library(&server, 14, "");
    let found = missed(&sandbox, &["--no-model"]);
    assert_eq!(
        json!([found["tasks"], found["state"], found["evidence"][0]["request"]]),
        json!([14, "open", "Mail n13"])
    );

    let report = sandbox.json(&["round", "post"]);
    assert_eq!(verdict(&report), ["staged", "better"]);
    assert!(requests(&server, "judgement").is_empty() && requests(&server, "actor").is_empty());
    let drafted = requests(&server, "description")[0].text();
    assert!(
        drafted.matches("Mail n").count() == 6
            && drafted.contains("weather")
            && !drafted.contains("town")
    );

    sandbox.run(&["accept", "post"]).ok();
    assert_eq!(sandbox.read("skills/post/SKILL.md"), VAGUE.replace(">\r\n  A helper.", BETTER));
    assert_eq!(missed(&sandbox, &[])["state"], "fixed");
    let row = &sandbox.json(&["status"])["skills"];
    assert!(
        row.as_array()
            .unwrap()
            .iter()
            .all(|it| it["baseline_score"].is_null() && it["rewrite"].is_null())
    );
    sandbox.run(&["rollback", "post"]).ok();
    assert_eq!(sandbox.read("skills/post/SKILL.md"), VAGUE);
}

#[test]
fn a_description_is_kept_unasked_only_after_an_opt_in_that_was_approved() {
    let server = server(BETTER);
    let sandbox = library(&server, 14, "");
    sandbox.run(&["trust"]).ok();
    sandbox.use_model(&server, "[descriptions]\nauto = true");
    assert!(
        sandbox
            .run(&["trust", "--dry-run"])
            .ok()
            .stdout
            .contains("keep edits of descriptions unasked")
    );
    assert_eq!(verdict(&sandbox.json(&["round", "post"])), ["kept", "better"]);
}

#[test]
fn a_description_that_loads_for_everything_is_not_kept() {
    let server = server("Handles mail and anything else.");
    let sandbox = library(&server, 14, "[descriptions]\nauto = true");
    let report = sandbox.json(&["round", "post"]);
    assert_eq!(
        (verdict(&report), sandbox.read("skills/post/SKILL.md")),
        (["rolled_back", "worse"], VAGUE.into())
    );
    assert!(report["summary"].as_str().unwrap().contains("requests of other work"));
}

#[test]
fn one_miss_gives_a_suggestion_and_a_host_that_shows_no_description_gives_no_round() {
    let server = server(BETTER);
    let sandbox = library(&server, 1, "[descriptions]\nhost = 'codex'");
    let id = missed(&sandbox, &[])["id"].as_str().unwrap().to_owned();
    assert!(
        sandbox.json(&["round", "--finding", &id])["summary"]
            .as_str()
            .unwrap()
            .contains("Codex does not show")
    );
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&sandbox.json(&["round", "--finding", &id])), ["staged", "suggested"]);
}

#[test]
fn only_real_misses_are_findings() {
    let server = server(BETTER);
    let tasks = |front: &str, cases: Vec<Value>, flags: &[&str]| {
        let sandbox = library(&server, 0, "");
        sandbox.write("skills/post/SKILL.md", VAGUE.replace("# mine", front));
        sandbox.record("post", cases);
        missed(&sandbox, flags)["tasks"].as_u64().unwrap_or(0)
    };
    let (named, by_code) = (late(0, "Mail", "用 post 技能"), &["--no-model"][..]);
    assert_eq!(tasks("", vec![named.clone()], by_code), 1);
    assert_eq!(tasks("disable-model-invocation: true", vec![named.clone()], &[]), 0);
    assert_eq!(tasks("", vec![late(0, "Mail", "/post")], &[]), 0, "that is the next job");
    let called = (0..3).map(|at| json!({"input": format!("/post {at}"), "output": "Done."}));
    assert_eq!(tasks("", called.chain([named]).collect(), &[]), 0, "it is always called by hand");

    let load = json!({"name": "Skill", "loads_skill": "post", "intervention": {"kind": "refusal", "words": ""}});
    assert_eq!(tasks("", vec![json!({"input": "Blog it", "tool_calls": [load]})], by_code), 1);
    let complaints =
        vec![late(0, "Mail", "No, that's wrong."), late(1, "Sing", "No, that's wrong.")];
    assert_eq!([by_code, &[]].map(|flags| tasks("", complaints.clone(), flags)), [0, 1]);
}

#[test]
fn doctor_names_cut_unused_and_competing_descriptions() {
    let sandbox = Sandbox::new();
    let long = "Reads, writes and files the mail of any account that you have set up here.";
    for (name, words) in [("inbox", long), ("post", long), ("sky", "Tells the weather.")] {
        sandbox.write(
            &format!("skills/{name}/SKILL.md"),
            format!("---\ndescription: {words}\n---\nDo it.\n"),
        );
    }
    let on = |day: &str| json!({"input": day, "timestamp": format!("2026-{day}T10:00:00Z"), "host": "hermes"});
    sandbox.record("post", [on("01-01")]);
    sandbox.record("sky", [on("03-01")]);
    let said = sandbox.run(&["doctor", "--no-call"]).stdout;
    for words in [
        "Hermes cuts 2 descriptions at about 60",
        "used 2 skills, whose lines cost",
        "inbox and post are described alike",
    ] {
        assert!(said.contains(words), "{said}");
    }
}
