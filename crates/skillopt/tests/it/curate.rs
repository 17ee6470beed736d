//! `cases label`, `cases delete` and `cases settle`.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use skillopt_testkit::{Received, Response, Server};

use crate::privacy::{echoing_model, files_with, run_round};
use crate::sandbox::{SKILL, Sandbox, case};

fn listed(sandbox: &Sandbox, skill: &str, field: &str) -> Value {
    let cases = sandbox.run(&["cases", skill, "--json"]).ok().lines();
    cases.iter().map(|case| case[field].clone()).collect()
}

fn unsure(number: usize) -> Value {
    let mut case = case(number, false);
    case["signal_source"] = "guess".into();
    case["timestamp"] = (1_790_000_000 + number).into();
    case
}

/// A scripted model's reply that gives every exchange the same label.
fn all_are(label: &str, request: &Received) -> Response {
    let keys = 1..=request.last_user().matches("<next_message>").count();
    Response::object(
        keys.map(|n| (format!("exchange_{n}"), json!(label))).collect::<Map<_, _>>().into(),
    )
}

#[test]
fn no_file_keeps_a_deleted_turn_even_after_a_round() {
    let sandbox = Sandbox::with_cases(12, 6);
    sandbox.write("skills/mail/SKILL.md", SKILL);
    let (request, answer) = ("Find a clinic for zebrapox", "The zebrapox clinic is on Elm Street");
    let mut private = json!({
        "id": "private", "timestamp": "2026-03-21", "input": request, "output": answer,
        "tool_calls": [{"name": "search", "result": "zebrapox results"}],
    });
    sandbox.write(".skillopt/skills/news/eval/archive.jsonl", format!("{private}\n"));
    sandbox.record("news", [private.clone()]);
    private["user_signal"] = "negative".into();
    let before = json!({"id": "before", "input": "Hello", "output": "Hi", "user_signal": "negative", "user_followup": request});
    let after = json!({"id": "after", "input": "And its hours?", "output": "Nine", "context": [
        {"role": "user", "content": "Hello"}, {"role": "user", "content": request},
        {"role": "tool", "content": "zebrapox results"}, {"role": "assistant", "content": answer},
    ]});
    sandbox.record("news", [private.clone(), before]);
    sandbox.record("mail", [private, after, json!({"id": "c1", "input": "Any mail?"})]);
    let server = echoing_model();
    sandbox.use_model(&server, "");
    run_round(&sandbox);
    sandbox.write(".skillopt/skills/news/eval/running/2.jsonl", "zebrapox, from a killed round");
    sandbox.write(".skillopt/skills/news/eval/.skillopt-tmp", "zebrapox, from a killed rewrite");
    let holders = files_with(&sandbox, "zebrapox");
    for file in ["readings.jsonl", "checks.jsonl", "answers/1.jsonl", "archive.jsonl"] {
        assert!(holders.iter().any(|path| path.ends_with(file)), "{file} in {holders:?}");
    }

    let planned = sandbox.json(&["cases", "delete", "news", "priv", "c1", "--dry-run"]);
    assert_eq!(files_with(&sandbox, "zebrapox"), holders);
    let deleted = sandbox.json(&["cases", "delete", "news", "priv", "c1"]);
    assert_eq!(deleted["cases"], json!({"mail": ["private"], "news": ["c1", "private"]}));
    assert_eq!((&deleted["scrubbed"], &planned["cases"]), (&json!(2), &deleted["cases"]));
    assert_eq!(files_with(&sandbox, "zebrapox"), [""; 0]);
    assert_eq!(listed(&sandbox, "mail", "id"), json!(["after", "c1"]));
    assert_eq!(
        listed(&sandbox, "mail", "context")[0],
        json!([{"role": "user", "content": "Hello"}])
    );
    assert_eq!(listed(&sandbox, "news", "user_signal")[11], "negative");
    assert!(sandbox.read(".skillopt/skills/news/eval/answers/1.jsonl").contains("\"c2\""));
    run_round(&sandbox);
}

#[test]
fn cases_are_chosen_by_date_by_text_or_all() {
    let sandbox = Sandbox::with_cases(0, 0);
    let lines = "{\"id\":\"old\",\"input\":\"a\",\"timestamp\":\"2026-01-01\"}\n\
                 {\"id\":\"new\",\"input\":\"b\",\"timestamp\":\"2026-03-01\"}\n\
                 {\"id\":\"told\",\"input\":\"c\",\"note\":{\"deep\":\"Ada  Lovelace\"}}\n\
                 {\"input\":\"torn ada lovelace\n{\"input\":\"torn too\n";
    sandbox.write(".skillopt/skills/news/eval/cases.jsonl", lines);
    sandbox.run(&["cases", "delete", "news", "--before", "2026-02-01"]).ok();
    assert_eq!(listed(&sandbox, "news", "id"), json!(["new", "told"]));
    sandbox.run(&["cases", "delete", "news", "--matching", "ADA lovelace"]).ok();
    let left = sandbox.read(".skillopt/skills/news/eval/cases.jsonl");
    assert!(!left.contains("ovelace") && left.contains("torn too") && left.contains("new"));
    sandbox.run(&["cases", "delete", "news", "--all"]).ok();
    assert_eq!(sandbox.read(".skillopt/skills/news/eval/cases.jsonl"), "");
}

#[test]
fn a_doubtful_choice_deletes_nothing() {
    let sandbox = Sandbox::with_cases(3, 0);
    let delete = |args: &[&str]| sandbox.run(&[&["cases", "delete", "news"], args].concat());
    assert!(delete(&["c"]).failed().stderr.contains("3 cases have an id that starts `c`"));
    assert!(delete(&["c0", "x"]).failed().stderr.contains("there is no case `x`"));
    delete(&[""]).failed();
    delete(&["--matching", " "]).failed();
    for wrong in [&[][..], &["--all", "c0"], &["--before", "01/02/2026"]] {
        assert_eq!(delete(wrong).code, Some(2), "{wrong:?}");
    }
    assert_eq!(listed(&sandbox, "news", "id"), json!(["c0", "c1", "c2"]));
}

#[test]
fn nothing_is_deleted_under_a_running_round() {
    let sandbox = Sandbox::with_cases(12, 6);
    let (tell, told) = std::sync::mpsc::channel();
    let server = Server::start(move |_| {
        let _ = tell.send(());
        Response::hang()
    });
    sandbox.use_model(&server, "");
    let mut round = sandbox.command(&["round", "news"]).spawn().unwrap();
    told.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    let refused = sandbox.run(&["cases", "delete", "news", "c0"]);
    round.kill().unwrap();
    round.wait().unwrap();
    assert!(refused.failed().stderr.contains("`news` is busy"));
    assert_eq!(sandbox.json(&["cases", "delete", "news", "c0"])["deleted"], 1);
}

#[test]
fn a_label_reaches_every_skill_that_has_the_turn() {
    let sandbox = Sandbox::with_cases(2, 0);
    sandbox.write("skills/mail/SKILL.md", SKILL);
    sandbox.record("mail", [case(0, false), json!({"id": "c1", "input": "Another turn"})]);
    let labelled = sandbox.json(&["cases", "label", "news", "c0", "negative"]);
    assert_eq!(labelled["skills"], json!(["mail", "news"]));
    assert_eq!(sandbox.json(&["cases", "label", "news", "c1", "none"])["skills"], json!(["news"]));
    assert_eq!(listed(&sandbox, "news", "user_signal"), json!(["negative", null]));
    assert_eq!(listed(&sandbox, "mail", "signal_source"), json!(["person", null]));
    assert_eq!(sandbox.run(&["cases", "label", "news", "c0", "meh"]).code, Some(2));
}

#[test]
fn unsure_labels_are_settled_newest_first_and_once() {
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox.write("skills/mail/SKILL.md", SKILL);
    sandbox.record("news", (0..205).map(unsure).chain([case(900, false)]));
    sandbox.record("mail", [unsure(204)]);
    let server = Server::start(|request| all_are("negative", request));
    sandbox.use_model(&server, "");
    let first = sandbox.json(&["cases", "settle"]);
    assert_eq!([&first["settled"], &first["changed"], &first["remaining"]], [200, 200, 5]);
    let sources = listed(&sandbox, "news", "signal_source");
    assert_eq!(json!([sources[4], sources[5], sources[205]]), json!(["guess", "model", null]));
    assert_eq!(listed(&sandbox, "mail", "user_signal"), json!(["negative"]));
    for settled in [5, 0] {
        assert_eq!(sandbox.json(&["cases", "settle", "news"])["settled"], settled);
        assert_eq!(server.count(), 11);
    }
}

#[test]
fn another_language_stays_null_unless_the_model_can_tell() {
    for (label, signal) in [("negative", json!("negative")), ("unclear", Value::Null)] {
        let sandbox = Sandbox::with_cases(0, 0);
        sandbox
            .record("news", [json!({"input": "Nachrichten?", "user_followup": "Das ist falsch"})]);
        assert!(sandbox.run(&["cases", "settle"]).failed().stderr.contains("no model is set"));
        let server = Server::start(move |request| all_are(label, request));
        sandbox.use_model(&server, "");
        assert_eq!(sandbox.json(&["cases", "settle"])["settled"], 1);
        assert_eq!(listed(&sandbox, "news", "user_signal")[0], signal);
    }
}

#[test]
fn a_failed_batch_changes_nothing_and_the_budget_holds() {
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox.record("news", (0..60).map(unsure));
    let server = Server::start(|request| match request.last_user().contains("next-59.") {
        true => Response::object(json!({"exchange_1": "negative"})),
        false => all_are("praise", request),
    });
    sandbox.use_model(&server, "[budget]\ncalls_per_day = 3");
    let output = sandbox.run(&["cases", "settle"]).failed();
    assert!(output.stderr.contains("spending cap") && output.stdout.contains("40 left"));
    let signals = listed(&sandbox, "news", "user_signal");
    assert_eq!([&signals[0], &signals[20], &signals[59]], ["satisfied", "praise", "satisfied"]);
    assert_eq!(server.count(), 3);
}

#[test]
fn what_a_person_does_while_the_model_thinks_stands() {
    let sandbox = Arc::new(Sandbox::with_cases(0, 0));
    sandbox.record("news", (0..3).map(unsure));
    let person = Mutex::new(Some(sandbox.clone()));
    let server = Server::start(move |request| {
        let sandbox = person.lock().unwrap().take().unwrap();
        sandbox.run(&["cases", "label", "news", "c0", "praise"]).ok();
        sandbox.run(&["cases", "delete", "news", "c1"]).ok();
        all_are("negative", request)
    });
    sandbox.use_model(&server, "");
    assert_eq!(sandbox.json(&["cases", "settle"])["settled"], 1);
    assert_eq!(listed(&sandbox, "news", "user_signal"), json!(["praise", "negative"]));
}

/// Imports one chat in which each of `requests` is answered.
fn import(sandbox: &Sandbox, requests: &[&str], flags: &[&str]) -> crate::sandbox::Output {
    let turn = |request: &&str| {
        let answer = json!({"role": "assistant", "content": format!("Here you are: {request}")});
        format!("{}\n{answer}\n", json!({"role": "user", "content": request}))
    };
    let chats = tempfile::tempdir().unwrap();
    let file = chats.path().join("chat.jsonl");
    std::fs::write(&file, requests.iter().map(turn).collect::<String>()).unwrap();
    sandbox.run(&[&["import", "--json", "--from", file.to_str().unwrap()], flags].concat()).ok()
}

#[test]
fn no_import_brings_back_deleted_words_or_overrides_a_person() {
    let sandbox = Sandbox::with_cases(0, 0);
    let chat =
        ["/news today", "No, that's wrong. I meant zebrapox.", "Wrong again.", "Still wrong."];
    import(&sandbox, &chat[..3], &[]);
    let ids = listed(&sandbox, "news", "id");
    sandbox.run(&["cases", "delete", "news", ids[1].as_str().unwrap()]).ok();
    sandbox.run(&["cases", "label", "news", ids[2].as_str().unwrap(), "praise"]).ok();
    assert_eq!(import(&sandbox, &chat, &["--again"]).json()["imported"], 1);
    assert_eq!(files_with(&sandbox, "zebrapox"), [""; 0]);
    assert_eq!(listed(&sandbox, "news", "user_signal"), json!(["negative", "praise", null]));
    assert_eq!(listed(&sandbox, "news", "context")[2].as_array().unwrap().len(), 4);
}

#[test]
fn import_settles_when_it_has_news_and_outlives_a_failing_model() {
    let chat = ["/news heute", "Das ist leider falsch", "/news morgen", "/news gestern"];
    let sandbox = Sandbox::with_cases(0, 0);
    let server = Server::start(|request| match request.index {
        0 => Response::error(401, "no such key"),
        _ => all_are("negative", request),
    });
    sandbox.use_model(&server, "");
    import(&sandbox, &chat[..2], &["--no-model"]);
    import(&sandbox, &chat[..2], &[]);
    assert_eq!(server.count(), 0);
    let warned = import(&sandbox, &chat[..3], &[]);
    assert!(warned.stderr.contains("the cases are stored") && warned.json()["imported"] == 1);
    assert_eq!(listed(&sandbox, "news", "user_signal")[0], Value::Null);
    assert!(import(&sandbox, &chat, &[]).json()["settled"].as_u64() > Some(0));
    assert_eq!(listed(&sandbox, "news", "user_signal")[0], "negative");
}
