//! Rounds whose server misbehaves, whose process dies, or whose skill is edited meanwhile.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use skillopt_testkit::Response;

use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, GOOD_RULE, requests, role, verdict};

const FILE: &str = "skills/news/SKILL.md";

#[test]
fn a_refused_key_ends_the_round_at_once() {
    let sandbox = Sandbox::with_cases(14, 4);
    let server = script::server_but(|_| Some(Response::error(401, "Incorrect API key")));
    sandbox.use_model(&server, "concurrency = 1");
    let output = sandbox.run(&["round", "--json"]).failed();
    assert_eq!((verdict(&output.json()), server.count()), (["failed", "model_failed"], 1));
    assert!(output.stderr.contains("api_key_env"));
}

#[test]
fn a_server_that_dies_mid_round_is_given_up_on() {
    let sandbox = Sandbox::with_cases(40, 4);
    let server =
        script::server_but(|r| (role(r) != "proposal").then(|| Response::error(503, "down")));
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&sandbox.json(&["round"])), ["failed", "model_failed"]);
    assert!(requests(&server, "actor").len() <= 10);
    assert_eq!(sandbox.read(FILE), SKILL);
}

#[test]
fn a_failed_judgement_is_never_a_score() {
    // Only the live version's answers go unjudged. As zeros, they would hand this useless edit a win.
    for bad in [
        || script::judgement(9),
        || Response::cut_off("{\"reason\": \"It"),
        || Response::text("Good!"),
    ] {
        let sandbox = Sandbox::with_cases(12, 4);
        let server = script::server_but(move |request| match role(request) {
            "judgement" if request.text().contains("thin answer") => Some(bad()),
            "judgement" => Some(script::judgement(2)),
            "check" => Some(script::check("lacks", "recorded")),
            _ => None,
        });
        sandbox.use_model(&server, "");
        assert_eq!(verdict(&sandbox.json(&["round"])), ["failed", "model_failed"]);
        assert_eq!(sandbox.read(FILE), SKILL);
    }
}

#[test]
fn thinking_fences_and_passing_faults_do_not_change_the_verdict() {
    let (sandbox, judged) = (Sandbox::with_cases(16, 4), AtomicUsize::new(0));
    let server = script::server_but(move |request| {
        let score = if request.last_user().contains("full answer") { 5 } else { 2 };
        let scores =
            ["", "_1", "_2", "_3", "_4"].map(|n| format!(r#""score{n}": "{score}""#)).join(",");
        let dressed = format!("<think>{{\"score\": 3}}</think>```json\n{{{scores}}}\n```");
        (role(request) == "judgement").then(|| match judged.fetch_add(1, SeqCst) {
            6 => Response::disconnect(),
            12 | 20 => Response::text(""),
            _ => Response::text(dressed),
        })
    });
    sandbox.use_model(&server, "");
    let report = sandbox.json(&["round"]);
    assert_eq!(verdict(&report), ["kept", "better"]);
    assert_eq!(
        (report["baseline_score"].as_f64(), report["candidate_score"].as_f64()),
        (Some(0.25), Some(1.0))
    );
}

#[test]
fn a_proposer_that_cannot_place_an_edit_is_asked_for_a_plain_rule() {
    let sandbox = Sandbox::with_cases(14, 4);
    let server =
        script::server_but(|r| (role(r) == "proposal").then(|| Response::text("Add a rule.")));
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&sandbox.json(&["round"])), ["kept", "better"]);
    assert_eq!(sandbox.read(FILE), format!("{SKILL}3. {GOOD_RULE}\n"));
}

#[test]
fn a_server_that_costs_more_than_estimated_cannot_pass_the_cap() {
    let sandbox = Sandbox::with_cases(14, 4);
    let server =
        skillopt_testkit::Server::start(|request| script::reply(request).usage(9_000, 1_000));
    sandbox.use_model(&server, "[budget]\ntokens_per_round = 300000");
    let report = sandbox.json(&["round"]);
    assert_eq!(verdict(&report), ["failed", "budget"]);
    assert!((20..=30).contains(&server.count()), "{}", server.count());
}

#[test]
fn a_change_made_meanwhile_is_never_overwritten() {
    let sandbox = Sandbox::with_cases(14, 4);
    let (file, theirs) = (sandbox.path(FILE), format!("{SKILL}3. My own step.\n"));
    let text = theirs.clone();
    let server = script::server_but(move |request| {
        (role(request) == "actor").then(|| std::fs::write(&file, &text).unwrap());
        None
    });
    sandbox.use_model(&server, "");
    assert_eq!(
        verdict(&sandbox.run(&["round", "--json"]).failed().json()),
        ["failed", "skill_changed"]
    );
    assert_eq!(sandbox.read(FILE), theirs);
}

#[test]
fn a_running_round_holds_the_skill_and_a_killed_one_resumes_without_paying_again() {
    let whole = {
        let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
        sandbox.use_model(&server, "concurrency = 1");
        sandbox.run(&["round", "--seed", "7"]).ok();
        server.count()
    };
    let sandbox = Sandbox::with_cases(14, 4);
    sandbox.write("SOUL.md", "At most one optimization round a day.");
    let ((hanging, is_hanging), has_hung) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
    let server = script::server_but(move |request| {
        (request.index == 50 && !has_hung.swap(true, SeqCst)).then(|| {
            hanging.send(()).unwrap();
            Response::hang()
        })
    });
    sandbox.use_model(&server, "concurrency = 1");
    let mut child = sandbox.command(&["round", "--seed", "7"]).spawn().unwrap();
    is_hanging.recv().unwrap();
    assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["skipped", "busy"]);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(
        (sandbox.read(FILE).as_str(), &sandbox.json(&["status"])["rounds_today"]),
        (SKILL, &1.into())
    );

    sandbox.record("news", [crate::sandbox::case(99, true)]);
    let report = sandbox.json(&["round"]);
    assert_eq!((verdict(&report), &report["round"]), (["kept", "better"], &1.into()));
    let of_the_round = whole - requests(&server, "reading").len();
    assert_eq!((server.count(), &report["spent"]["calls"]), (whole + 1, &of_the_round.into()));
    assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["skipped", "daily_limit"]);
}

#[test]
fn each_server_gets_its_own_key_or_none() {
    let mut sandbox = Sandbox::with_cases(14, 4);
    let (main, judge) = (script::server(), script::server());
    sandbox.set_env("OPENAI_API_KEY", "for-openai");
    sandbox.set_env("MY_KEY", "for-main");
    let url = judge.base_url();
    sandbox.use_model(
        &main,
        &format!("api_key_env = 'MY_KEY'\n[model.judge]\nbase_url = '{url}'\nname = 'j'"),
    );
    assert_eq!(sandbox.json(&["round"])["outcome"], "kept");
    assert!(main.received().iter().all(|r| r.header("authorization") == Some("Bearer for-main")));
    assert!(
        judge.received().iter().all(|r| r.header("authorization").is_none() && r.model() == "j")
    );
    assert!(requests(&main, "judgement").is_empty() && requests(&judge, "actor").is_empty());
    assert!(main.peak_concurrency() <= 4 && judge.count() > 0);
}
