//! Changes to a skill by a person, a host or an update.

use serde_json::json;
use skillopt_testkit::{Response, Server};

use crate::modes::{configure, row};
use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE};

const FILE: &str = "skills/news/SKILL.md";
const JOURNAL: &str = ".skillopt/skills/news/experiments/journal.jsonl";

fn good() -> String {
    format!("{SKILL}3. {GOOD_RULE}\n")
}

/// A skill with so many content users, whose text `live` one heartbeat has seen.
fn seen(server: &Server, live: &str, cases: usize, top: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(cases, 0);
    sandbox.write(FILE, live);
    configure(&sandbox, server, top, "[heartbeat]\nevery = 1");
    sandbox.run(&["trust"]).ok();
    assert_eq!(said(&sandbox), "");
    sandbox
}

/// What a due heartbeat tells the user.
fn said(sandbox: &Sandbox) -> String {
    sandbox.run(&["heartbeat", "--wait", "--quiet"]).ok().stdout
}

#[test]
fn a_rewrite_is_measured_said_once_and_left_in_place() {
    for (old, new, effect, words) in [
        (SKILL.to_owned(), good(), "better", "got better: the score went from 0.25 to 1.00"),
        (good(), SKILL.to_owned(), "worse", "got worse: the score went from 1.00 to 0.25"),
        (
            SKILL.to_owned(),
            SKILL.replace("Sum", "Add"),
            "no_clear_change",
            "went from 0.25 to 0.25",
        ),
    ] {
        let server = script::server();
        let sandbox = seen(&server, &old, 12, "");
        sandbox.write(FILE, &new);
        assert!(row(&sandbox, "news")["note"].to_string().contains("rewritten, not measured"));
        assert!(sandbox.run(&["log", "news"]).ok().stdout.contains("It is not measured."));
        assert_eq!(server.count(), 0);

        let notice = said(&sandbox);
        assert!(notice.contains(words), "{notice}");
        assert!((20..=24).contains(&script::requests(&server, "actor").len()));
        let status = row(&sandbox, "news");
        assert_eq!(status["rewrite"]["measured"]["effect"], effect);
        assert_eq!(status["baseline_score"], status["rewrite"]["measured"]["new_score"]);
        assert!(sandbox.run(&["log", "news"]).ok().stdout.contains(words));
        assert!(sandbox.read(".skillopt/skills/news/experiments/log.md").contains(words));
        for (side, text) in [("from", &old), ("to", &new)] {
            let version = status["rewrite"][side].as_str().unwrap();
            assert_eq!(
                sandbox.read(&format!(".skillopt/skills/news/experiments/versions/{version}.txt")),
                *text
            );
        }

        let calls = server.count();
        assert_eq!([said(&sandbox), said(&sandbox)], ["", ""]);
        assert_eq!((server.count(), sandbox.read(FILE)), (calls, new));
        assert_eq!(sandbox.json(&["status"])["rounds_today"], 0);
    }
}

#[test]
fn our_own_writes_and_a_resave_are_no_rewrites() {
    let server = script::server();
    let sandbox = seen(&server, SKILL, 12, "");
    sandbox.write("new.md", good());
    assert_eq!(sandbox.json(&["round", "news", "--candidate", "new.md"])["outcome"], "kept");
    let calls = server.count();
    assert_eq!(said(&sandbox), "");
    sandbox.run(&["rollback", "news"]).ok();
    assert_eq!(said(&sandbox), "");
    sandbox.write(
        FILE,
        format!("\u{feff}{}\r\n", SKILL.replace("news\n", "n\n").replace('\n', "\r\n")),
    );
    assert_eq!(said(&sandbox), "");
    assert_eq!((&sandbox.json(&["log", "news"])["rewrites"], server.count()), (&json!([]), calls));
}

#[test]
fn an_update_that_replaces_the_folder_is_measured_against_the_text_before_it() {
    let words = "It took out the edit of round 1. The skill got worse";
    for top in ["data_dir = 'data'", ""] {
        let server = script::server();
        let sandbox = seen(&server, SKILL, 12, top);
        sandbox.write("new.md", good());
        assert_eq!(sandbox.json(&["round", "news", "--candidate", "new.md"])["outcome"], "kept");
        std::fs::remove_dir_all(sandbox.path("skills/news")).unwrap();
        assert_eq!(said(&sandbox), "");
        sandbox.write(FILE, SKILL.replace("the feed", "both feeds"));
        let notice = said(&sandbox);
        assert!(notice.contains(words), "{notice}");
        assert_eq!(said(&sandbox), "");
    }
}

#[test]
fn rewrites_wait_for_enough_cases_and_are_then_measured_as_one() {
    let server = script::server();
    let sandbox = seen(&server, &good(), 9, "");
    for text in [SKILL, &SKILL.replace("Sum", "Add")] {
        sandbox.write(FILE, text);
        assert_eq!(said(&sandbox), "");
    }
    assert_eq!(server.count(), 0);
    assert!(sandbox.run(&["diff", "news", "--rewrite"]).ok().stdout.contains("+2. Add it up."));
    sandbox.record("news", [case(50, false)]);
    assert!(said(&sandbox).contains("from 1.00 to 0.25 on 10 cases"));

    // One a day unasked, and any number when asked.
    sandbox.write(FILE, good());
    let calls = server.count();
    assert_eq!((said(&sandbox), server.count()), (String::new(), calls));
    assert_eq!(
        sandbox.json(&["watch", "--measure"])["rewrites"]["news"]["measured"]["effect"],
        "better"
    );
}

#[test]
fn observing_or_a_spent_budget_keeps_the_history_and_calls_no_model() {
    for top in ["mode = 'observe'", "budget.calls_per_day = 30"] {
        let server = script::server();
        let sandbox = seen(&server, SKILL, 12, top);
        sandbox.write(FILE, good());
        assert_eq!(said(&sandbox), "");
        assert!(sandbox.read(JOURNAL).contains("\"rewritten\"") && server.count() == 0);
    }
}

#[test]
fn a_failed_measurement_is_no_verdict_and_backs_off() {
    let server = Server::start(|_| Response::error(401, "bad key"));
    let sandbox = seen(&server, SKILL, 12, "");
    sandbox.write(FILE, good());
    assert!(said(&sandbox).contains("skillopt needs help"));
    assert_eq!(sandbox.json(&["heartbeat", "--wait"])["held"], "backoff");
    assert!(row(&sandbox, "news")["rewrite"]["measured"].is_null());

    let fixed = script::server();
    configure(&sandbox, &fixed, "", "[heartbeat]\nevery = 1");
    sandbox.run(&["trust"]).ok();
    assert!(said(&sandbox).contains("got better"));
    assert_eq!(sandbox.json(&["status"])["heartbeat"]["troubles"], json!([]));
}

#[test]
fn complaints_never_undo_a_persons_rewrite_of_a_kept_edit() {
    let server = script::server();
    let sandbox = seen(&server, SKILL, 30, "");
    sandbox.write("new.md", good());
    sandbox.json(&["round", "news", "--candidate", "new.md"]);
    sandbox.write(FILE, good() + "4. Mine.\n");
    sandbox.record("news", (100..130).map(|at| case(at, true)));
    assert_eq!(sandbox.json(&["watch", "--measure"])["undone"], json!([]));
    assert_eq!(sandbox.read(FILE), good() + "4. Mine.\n");
}
