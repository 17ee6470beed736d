//! The report, and what it leaves out.

use serde_json::json;
use skillopt_testkit::Response;

use crate::dashboard::{after_a_round, assert_has, words};
use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, GOOD_RULE};

/// Each field that can carry chat has a text of its own that starts with this.
const MARKER: &str = "PRIVATE";

fn private_case(at: usize) -> serde_json::Value {
    let text = |field: &str| format!("{MARKER} {field} number {at}");
    json!({
        "id": format!("{MARKER}-id-{at}"), "task_id": text("task"), "input": text("input"),
        "output": text("output"), "user_followup": text("followup"), "expected": text("expected"),
        "user_signal": if at.is_multiple_of(2) { "negative" } else { "satisfied" },
        "context": [{"role": "user", "content": text("context")}], "session": text("extra"),
        "skill_version": (at == 0).then(|| text("version")),
        "tool_calls": [{"name": "PRIVATE_tool", "arguments": {"q": text("query")}, "result": text("result")}],
    })
}

/// A kept round, a refused one and a calibration, in which models repeat all the chat they can.
fn indiscreet() -> Sandbox {
    let server = script::server_but(|request| {
        let is_full = request.last_user().contains("full answer");
        Some(match script::role(request) {
            "proposal" => Response::object(json!({
                "diagnosis": "PRIVATE diagnosis", "hypothesis": "It fixes PRIVATE hypothesis too.",
                "operation": "insert", "section": "Steps", "find": "", "text": GOOD_RULE,
            })),
            "reading" => Response::reading(request, "PRIVATE need"),
            "check" => script::check("question", "PRIVATE check"),
            "judgement" => Response::judgement("PRIVATE reason", if is_full { 5 } else { 2 }),
            _ if request.system().contains("BETTER") => Response::text("PRIVATE full answer"),
            _ => Response::text("PRIVATE thin answer"),
        })
    });
    let sandbox = Sandbox::new();
    sandbox.write("skills/news/SKILL.md", SKILL);
    sandbox.record("news", (0..16).map(private_case));
    sandbox.use_model(&server, "");
    assert_eq!(script::verdict(&sandbox.json(&["round"])), ["kept", "better"]);
    let live = sandbox.read("skills/news/SKILL.md");
    sandbox.write("refused.md", live + "4. See https://PRIVATE.example/a first.\n");
    assert_eq!(script::verdict(&sandbox.json(&["round", "--candidate", "refused.md"]))[1], "guard");
    sandbox.run(&["calibrate", "news"]).ok();
    sandbox.record("news", [private_case(16)]);
    let cases = sandbox.read(".skillopt/skills/news/eval/cases.jsonl");
    sandbox.write(
        ".skillopt/skills/news/eval/cases.jsonl",
        cases + "{\"input\": \"x\", \"user_signal\": \"PRIVATE line\"}\n",
    );
    sandbox
}

#[test]
fn it_holds_no_chat_unless_asked() {
    let sandbox = indiscreet();
    sandbox.run(&["report", "--output", "shared.html"]).ok();
    let shared = sandbox.read("shared.html");
    assert!(!shared.to_uppercase().contains(MARKER), "{}", words(&shared));
    assert!(!shared.contains(sandbox.home().file_name().unwrap().to_str().unwrap()));
    assert_has(
        &words(&shared),
        &[
            GOOD_RULE,
            "Adds “",
            "Kept: the edit gives",
            "Refused before any replay.",
            "1 problem",
            "AUC",
        ],
    );

    sandbox.run(&["report", "--output", "own.html", "--with-chat"]).ok();
    let own = sandbox.read("own.html").to_uppercase();
    for field in [
        "input",
        "output",
        "followup",
        "diagnosis",
        "hypothesis",
        "need",
        "check",
        "reason",
        "full answer",
        "thin answer",
        "line",
    ] {
        assert_has(&own, &[&format!("{MARKER} {field}").to_uppercase()]);
    }
}

#[test]
fn it_is_one_file_in_which_every_link_leads_somewhere() {
    let sandbox = after_a_round("review");
    sandbox.write("skills/torn/SKILL.md", b"\xff\xff");
    for more in [&[][..], &["--with-chat"]] {
        sandbox.run(&[&["report"], more].concat()).ok();
        let html = sandbox.read("skillopt-report.html");
        let links: Vec<_> =
            html.split(" href=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert!(links.len() > 8);
        for link in links.into_iter().filter(|link| !link.starts_with("data:")) {
            assert!(
                link.starts_with('#') && html.contains(&format!("id=\"{}\"", &link[1..])),
                "{link}"
            );
        }
        for absent in ["<form", "<script", " src=", "url(", "token="] {
            assert!(!html.contains(absent), "{absent}");
        }
    }
}

#[test]
fn a_secret_in_a_file_written_by_hand_stays_out() {
    let (sandbox, key) = (after_a_round("auto"), format!("ghp_{}", "a1B2c3D4e5F6".repeat(3)));
    sandbox.write(
        ".skillopt/skills/news/eval/cases.jsonl",
        json!({"input": format!("my key {key}")}).to_string(),
    );
    sandbox.write("skills/news/SKILL.md", format!("{SKILL}Sign in with {key}\n"));
    sandbox.run(&["report", "--with-chat"]).ok();
    let html = sandbox.read("skillopt-report.html");
    assert!(html.contains("my key") && html.contains("Sign in with") && !html.contains(&key));
}

#[test]
fn what_cannot_be_read_is_left_out_with_a_warning() {
    let sandbox = after_a_round("auto");
    sandbox.write("skills/torn/SKILL.md", b"\xff\xff");
    sandbox.write("bots.yaml", "PRIVATE: key\n");
    let output = sandbox.run(&["report", "--json"]).ok();
    assert_has(&output.stderr, &["torn", "bots.yaml"]);
    assert_eq!(output.json()["problems"].as_array().unwrap().len(), 2);
    let html = sandbox.read("skillopt-report.html");
    assert_has(&words(&html), &[GOOD_RULE, "Bots Its files could not be read"]);
    assert!(!html.contains(MARKER));
}

#[test]
fn a_place_that_cannot_take_it_is_an_error() {
    let sandbox = Sandbox::with_cases(1, 0);
    let skill = "skills/news/SKILL.md";
    assert_has(&sandbox.run(&["report", "-o", skill]).failed().stderr, &["is no report"]);
    assert_eq!(sandbox.read(skill), SKILL);
    sandbox.write("old.html", "<p>Old");
    sandbox.write("empty", "");
    for name in ["old.html", "empty", "empty"] {
        sandbox.run(&["report", "-o", name]).ok();
    }
    assert_has(
        &sandbox.run(&["report", "-o", "skills"]).failed().stderr,
        &["skills: it is not a file"],
    );
    assert_has(
        &sandbox.run(&["report", "-o", "gone/a.html"]).failed().stderr,
        &["gone/a.html: cannot write"],
    );
}
