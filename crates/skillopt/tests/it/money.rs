//! Every call and every run is capped and counted, whatever becomes of it.
#![cfg(unix)]

use std::sync::mpsc;

use serde_json::json;
use skillopt_testkit::Response;

use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, role, verdict};

#[test]
fn a_killed_round_is_charged_about_what_it_sent() {
    let sandbox = Sandbox::with_cases(14, 4);
    let (hanging, is_hanging) = mpsc::channel();
    let server = script::server_but(move |request| match request.index {
        10 => Some(hanging.send(()).map(|()| Response::hang()).unwrap()),
        _ => Some(script::reply(request).usage(900, 100)),
    });
    sandbox.use_model(&server, "concurrency = 1");
    let mut child = sandbox.command(&["round"]).spawn().unwrap();
    is_hanging.recv().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    // Ten answers, and the prompt that was on its way.
    let charged = sandbox.json(&["status"])["tokens_today"].as_u64().unwrap();
    assert!((10_001..11_000).contains(&charged), "{charged}");
}

#[test]
fn calls_that_are_abandoned_when_a_round_stops_are_counted() {
    let sandbox = Sandbox::with_cases(14, 4);
    let actors = std::sync::atomic::AtomicUsize::new(0);
    let server = script::server_but(move |request| {
        let next = || actors.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        match (role(request) == "actor").then(next)? {
            10..13 => Some(Response::hang()),
            13 => Some(Response::error(401, "The key was revoked")),
            _ => None,
        }
    });
    sandbox.use_model(&server, "");
    let report = sandbox.json(&["round"]);
    assert_eq!(verdict(&report), ["failed", "model_failed"]);
    assert!(report["spent"]["calls"].as_u64() >= Some(server.count() as u64), "{report}");
    assert_eq!(sandbox.json(&["status"])["tokens_today"], report["spent"]["tokens"]);
}

/// A skill that is replayed and scored by commands, each of which notes its runs in `~/runs`.
fn with_commands(replay: &str, calls_per_day: usize) -> Sandbox {
    let mut sandbox = Sandbox::with_cases(12, 6);
    sandbox.stand_in("agent", &format!("echo >> ~/runs; {replay}"));
    sandbox.stand_in("grade", "echo >> ~/runs; grep -q Name && echo 1 || echo 0");
    let metric = "{ name = 'names', weight = 1, command = ['grade'] }";
    let config = format!("replay.command = ['agent']\nskills.news.metrics = [{metric}]");
    sandbox.write("skillopt.toml", format!("{config}\nbudget.calls_per_day = {calls_per_day}"));
    sandbox.write("new.md", format!("{SKILL}3. Name the companies.\n"));
    sandbox.write("../runs", "");
    sandbox
}

const REPLAY: &str = "tail -n 1 $SKILLOPT_SKILL_DIR/SKILL.md";
const ROUND: &[&str] = &["round", "news", "--candidate", "new.md"];

#[test]
fn runs_of_commands_count_against_the_days_calls() {
    let sandbox = with_commands(REPLAY, 10);
    assert_eq!(verdict(&sandbox.json(ROUND)), ["skipped", "budget"]);
    assert_eq!(sandbox.read("../runs"), "");
    for _ in 0..2 {
        sandbox.run(&["eval", "news"]);
    }
    assert!(sandbox.read("../runs").len() <= 10);

    let sandbox = with_commands(REPLAY, 60);
    let report = sandbox.json(ROUND);
    assert_eq!(verdict(&report), ["kept", "better"]);
    assert_eq!(report["spent"]["runs"], sandbox.read("../runs").len());
    sandbox.run(&["eval", "news"]);
    sandbox.run(&["eval", "news"]).failed();
    assert!(sandbox.read("../runs").len() <= 60);
}

#[test]
fn a_command_that_keeps_failing_is_given_up_on() {
    let sandbox = with_commands("echo 'no such agent' >&2; exit 1", 4_000);
    let report = sandbox.json(ROUND);
    assert_eq!(verdict(&report), ["failed", "replay_failed"]);
    assert_eq!((sandbox.read("../runs").len(), &report["spent"]["runs"]), (5, &json!(5)));
    assert!(report["error"].to_string().contains("no such agent"), "{report}");
}
