//! `heartbeat` and `trust`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE};

const FILE: &str = "skills/news/SKILL.md";

/// A skill with complaints, and an approved config. `top` goes before its tables.
fn ready(server: &Server, top: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(16, 8);
    sandbox.use_model(server, "");
    sandbox.write("skillopt.toml", format!("{top}\n{}", sandbox.read("skillopt.toml")));
    sandbox.run(&["trust"]).ok();
    sandbox
}

fn beat(sandbox: &Sandbox) -> Value {
    sandbox.run(&["heartbeat", "--wait", "--json"]).ok().json()
}

/// What each of so many beats printed, where that is not `HEARTBEAT_OK`.
fn said(sandbox: &Sandbox, beats: usize) -> Vec<String> {
    let all = (0..beats).map(|_| sandbox.run(&["heartbeat", "--wait"]).ok());
    all.map(|out| out.stdout + &out.stderr).filter(|text| text != "HEARTBEAT_OK\n").collect()
}

#[test]
fn the_fourth_beat_improves_the_worst_skill_and_then_nothing_new_calls_no_model() {
    let server = script::server();
    let sandbox = ready(&server, "");
    sandbox.write("skills/fine/SKILL.md", SKILL);
    sandbox.record("fine", (100..116).map(|at| case(at, false)));
    for number in 1..=3 {
        let beat = beat(&sandbox);
        assert_eq!([&beat["beat"], &beat["due"]], [&json!(number), &json!(false)]);
        assert_eq!((&beat["picked"], server.count()), (&Value::Null, 0));
    }
    let due = beat(&sandbox);
    assert_eq!([&due["due"], &due["picked"]], [&json!(true), &json!("news")]);
    assert_eq!(script::verdict(&due["round"]), ["kept", "better"]);
    assert!(sandbox.read(FILE).contains(GOOD_RULE));

    let calls = server.count();
    assert_eq!(said(&sandbox, 8), [""; 0]);
    assert_eq!(server.count(), calls);
    sandbox.record("news", [case(50, true)]);
    assert_eq!([(); 4].map(|()| beat(&sandbox))[3]["picked"], "news");
}

#[test]
fn a_round_goes_on_after_the_beat_has_returned() {
    let gate = Arc::new(Mutex::new(()));
    let (closed, waiting) = (gate.lock().unwrap(), gate.clone());
    let server = script::server_but(move |_| waiting.lock().ok().and(None));
    let sandbox = ready(&server, "[heartbeat]\nevery = 1");
    // The model answers nothing yet, so this would hang if it waited or lent its pipes.
    assert_eq!(sandbox.run(&["heartbeat"]).ok().stdout, "HEARTBEAT_OK\n");
    let wait_for = |is_so: &dyn Fn() -> bool| {
        let pause = || std::thread::sleep(std::time::Duration::from_millis(100));
        assert!((0..3_000).any(|_| is_so() || (pause(), false).1));
    };
    wait_for(&|| sandbox.path(".skillopt/skills/news/experiments/journal.jsonl").exists());
    assert_eq!(sandbox.json(&["heartbeat"])["held"], "busy");
    drop(closed);
    wait_for(&|| sandbox.read(FILE).contains(GOOD_RULE));
    wait_for(&|| beat(&sandbox)["held"].is_null());
}

#[test]
fn concurrent_beats_are_all_counted_and_throttled_or_nested_ones_are_not() {
    let mut sandbox = Sandbox::new();
    let children = [(); 8].map(|()| sandbox.command(&["heartbeat"]).spawn().unwrap());
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(sandbox.json(&["heartbeat", "--min-gap", "30"])["held"], "too_soon");
    assert_eq!(sandbox.run(&["heartbeat", "--quiet"]).ok().stdout, "");
    sandbox.set_env("SKILLOPT_NESTED", "1");
    assert_eq!(sandbox.pipe(&["heartbeat", "--hook"], "{}").ok().stdout, "");
    assert_eq!(sandbox.json(&["status"])["heartbeat"]["beats"], 9);
    sandbox.run(&["trust"]).failed();
}

#[test]
fn a_server_that_was_not_approved_gets_nothing() {
    let (approved, other) = (script::server(), script::server());
    let sandbox = ready(&approved, "");
    sandbox.record("news", [json!({"input": "a", "output": "b", "user_followup": "unsure"})]);
    sandbox.use_model(
        &approved,
        &format!("[model.judge]\nname = 'j'\nbase_url = '{}'", other.base_url()),
    );
    let [notice] = &said(&sandbox, 8)[..] else { panic!("it is said once") };
    assert!(notice.contains(&other.base_url()) && notice.contains("trust`"), "{notice}");
    assert_eq!((approved.count(), other.count()), (0, 0));
    assert!(sandbox.run(&["status"]).ok().stdout.contains("Needs you since"));

    assert_eq!(sandbox.json(&["trust", "--dry-run"])["unapproved"].as_array().unwrap().len(), 1);
    sandbox.run(&["trust"]).ok();
    assert_eq!(said(&sandbox, 4), [""; 0]);
    assert!(sandbox.read(FILE).contains(GOOD_RULE));
    assert_eq!(sandbox.json(&["status"])["heartbeat"]["troubles"], json!([]));
    assert_eq!(sandbox.json(&["trust", "--revoke"])["approved"], json!([]));
}

#[cfg(unix)]
#[test]
fn a_script_that_changed_since_it_was_approved_is_not_run() {
    let server = script::server();
    let sandbox = ready(&server, "[heartbeat]\nevery = 1\n[replay]\ncommand = ['sh', 'ask.sh']");
    sandbox.write("ask.sh", "echo thin answer");
    sandbox.run(&["trust"]).ok();
    sandbox.write("ask.sh", "touch ran; echo thin answer");
    let held = beat(&sandbox);
    assert_eq!([&held["picked"], &held["held"]], ["news", "setup"]);
    assert!(!sandbox.path("ran").exists());
    sandbox.run(&["trust"]).ok();
    beat(&sandbox);
    assert!(sandbox.path("ran").exists());
}

#[test]
fn a_looser_limit_holds_only_as_far_as_it_was_approved() {
    let server = script::server_but(|request| {
        (script::role(request) == "proposal").then(|| script::insert("Be bold."))
    });
    let sandbox = ready(&server, "[heartbeat]\nevery = 1");
    let rounds_after_beats = |first: usize| {
        for at in first..first + 6 {
            sandbox.record("news", [case(100 + at, true)]);
            beat(&sandbox);
        }
        sandbox.json(&["status"])["rounds_today"].clone()
    };
    sandbox.write("SOUL.md", "max_rounds_per_day: 50");
    assert_eq!(rounds_after_beats(0), 3);
    sandbox.write("SOUL.md", "max_rounds_per_day: 4");
    sandbox.run(&["trust"]).ok();
    sandbox.write("SOUL.md", "max_rounds_per_day: 50\nmin_cases: 2");
    assert_eq!(rounds_after_beats(10), 4);
    assert_eq!(beat(&sandbox)["held"], "daily_limit");
    assert_eq!(sandbox.json(&["trust", "--dry-run"])["unapproved"].as_array().unwrap().len(), 2);
}

#[test]
fn a_bad_key_is_said_once_and_tried_ever_less_often() {
    let is_bad = Arc::new(AtomicBool::new(true));
    let refuses = is_bad.clone();
    let server = script::server_but(move |_| {
        refuses.load(Ordering::SeqCst).then(|| Response::error(401, "Incorrect API key"))
    });
    let sandbox = ready(&server, "[heartbeat]\nevery = 1");
    let beats = [(); 6].map(|()| beat(&sandbox));
    let tried = beats.each_ref().map(|beat| beat["round"]["outcome"] == "failed");
    assert_eq!(tried, [true, false, true, false, false, false]);
    assert!(beats.iter().all(|beat| beat["picked"] == "news"));
    let notices = beats.map(|beat| beat["notices"].as_array().unwrap().len());
    assert_eq!(notices, [1, 0, 0, 0, 0, 0]);
    assert!(sandbox.run(&["status"]).ok().stdout.contains("Incorrect API key"));

    is_bad.store(false, Ordering::SeqCst);
    assert_eq!(beat(&sandbox)["round"]["outcome"], "kept");
    assert_eq!(sandbox.json(&["status"])["heartbeat"]["troubles"], json!([]));
}

#[test]
fn a_failing_skill_does_not_keep_the_next_worst_from_its_turn() {
    let server = script::server();
    let metric = "[[skills.news.metrics]]\nname = 'm'\nweight = 1\ncommand = ['./gone']";
    let sandbox = ready(&server, &format!("[heartbeat]\nevery = 1\n{metric}"));
    sandbox.write("skills/next/SKILL.md", SKILL);
    sandbox.record("next", (100..116).map(|at| case(at, at < 104)));
    let [first, second] = [(); 2].map(|()| beat(&sandbox));
    assert_eq!([&first["picked"], &first["round"]["outcome"]], ["news", "failed"]);
    assert_eq!([&second["picked"], &second["round"]["outcome"]], ["next", "kept"]);
}

#[test]
fn a_staged_edit_is_announced_once_and_a_rejection_brings_another_round() {
    let server = script::server();
    let sandbox = ready(&server, "mode = 'review'");
    let [notice] = &said(&sandbox, 9)[..] else { panic!("it is said once") };
    assert!(notice.contains("diff news") && !notice.contains("HEARTBEAT_OK"), "{notice}");
    assert_eq!(sandbox.read(FILE), SKILL);
    sandbox.run(&["reject", "news", "--reason", "Too shouty."]).ok();
    said(&sandbox, 3);
    assert!(
        script::requests(&server, "proposal").pop().unwrap().last_user().contains("Too shouty.")
    );
}

#[test]
fn a_broken_config_is_said_once_and_a_hook_never_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("skillopt.toml", "mdoe = 'auto'");
    assert!(sandbox.run(&["heartbeat"]).failed().stderr.contains("did you mean `mode`"));
    assert_eq!(said(&sandbox, 1), [""; 0]);
    sandbox.write("skillopt.toml", "mode = 'atuo'");
    let hook = || sandbox.pipe(&["heartbeat", "--hook"], "{}").ok();
    assert!(hook().json()["systemMessage"].as_str().unwrap().contains("`auto`"));
    assert_eq!(hook().stdout, "");
}

#[test]
fn the_cached_status_follows_every_file() {
    let sandbox = Sandbox::with_cases(12, 4);
    let row = || {
        // Files this new are never cached.
        std::thread::sleep(std::time::Duration::from_millis(30));
        beat(&sandbox);
        let cached = sandbox.json(&["status"])["skills"][0].clone();
        std::fs::remove_file(sandbox.path(".skillopt/status-cache.json")).unwrap();
        assert_eq!(sandbox.json(&["status"])["skills"][0], cached);
        cached
    };
    assert_eq!(row()["state"], "blocked");
    sandbox.record("news", [case(20, true)]);
    assert_eq!(row()["complaints"], 5);
    sandbox.write(FILE, format!("{SKILL}\n## Self-optimization\nbaseline_score: 0.5\n"));
    assert_eq!(row()["baseline_score"], 0.5);
    sandbox.write("skills/news/evals/evals.json", r#"{"evals": [{"prompt": "Hi"}]}"#);
    assert_eq!(row()["cases"], 14);
    sandbox.write("SOUL.md", "Replay at least 20 cases.");
    assert_eq!(row()["state"], "too_few_cases");
    sandbox.write("skillopt.toml", "mode = 'observe'");
    assert_eq!(row()["state"], "observing");
}

#[test]
fn an_edit_under_review_is_not_swapped_nor_announced_once_it_is_decided() {
    let server = script::server();
    let sandbox = ready(&server, "mode = 'review'\n[heartbeat]\nevery = 1");
    sandbox.run(&["heartbeat", "--work=news"]).ok();
    let again = sandbox.json(&["round", "news", "--unattended"]);
    assert_eq!(script::verdict(&again), ["skipped", "busy"]);
    sandbox.run(&["accept", "news", "--round", "2"]).failed();
    sandbox.run(&["accept", "news", "--round", "1"]).ok();
    assert_eq!(said(&sandbox, 1), [""; 0]);
}

#[test]
fn a_line_that_was_deleted_by_hand_is_not_put_back_unasked() {
    let server = script::server();
    let sandbox = ready(&server, "[heartbeat]\nevery = 1");
    assert_eq!(beat(&sandbox)["round"]["outcome"], "kept");
    sandbox.write(FILE, SKILL);
    sandbox.record("news", [case(50, true)]);
    assert_eq!(beat(&sandbox)["round"]["outcome"], "staged");
    assert_eq!(sandbox.read(FILE), SKILL);
}

#[test]
fn a_skill_that_the_provider_refuses_goes_last_and_a_broken_one_is_said_once() {
    let server = script::server_but(|request| {
        request.text().contains("Taboo").then(|| Response::error(400, "Filtered"))
    });
    let sandbox = ready(&server, "[heartbeat]\nevery = 1\n[skills.lost]\nprotect = ['Legal']");
    sandbox.write(FILE, format!("{SKILL}Taboo\n"));
    for name in ["next", "lost"] {
        sandbox.write(&format!("skills/{name}/SKILL.md"), SKILL);
        sandbox.record(name, (100..116).map(|at| case(at, at < 104)));
    }
    let beats = [(); 3].map(|()| beat(&sandbox));
    assert_eq!([&beats[0]["picked"], &beats[0]["round"]["outcome"]], ["news", "failed"]);
    assert_eq!([&beats[2]["picked"], &beats[2]["round"]["outcome"]], ["next", "kept"]);
    assert_eq!(json!(beats).to_string().matches("cannot work on the skill lost").count(), 1);
}

#[cfg(unix)]
#[test]
fn whatever_could_leak_or_destroy_cases_needs_approval() {
    let sandbox = Sandbox::new();
    let link = sandbox.home().join("link");
    std::os::unix::fs::symlink(sandbox.path(""), &link).unwrap();
    let linked = format!("[replay]\ncommand = ['{}/ask']", link.display());
    let missing = || sandbox.json(&["trust", "--dry-run"])["unapproved"].as_array().unwrap().len();
    for config in [&linked, "[model]\ncli = 'claude'\ncli_path = './ask'"] {
        sandbox.write("skillopt.toml", config);
        sandbox.write("ask", "old");
        sandbox.run(&["trust"]).ok();
        sandbox.write("ask", "new");
        assert_eq!(missing(), 1, "{config}");
    }
    for config in ["[model]\nname = 'gpt'", "[retention]\ndelete = true"] {
        sandbox.write("skillopt.toml", "");
        sandbox.run(&["trust"]).ok();
        sandbox.write("skillopt.toml", config);
        assert_eq!(missing(), 1, "{config}");
    }
}

#[test]
fn doctor_sends_no_key_to_an_unapproved_server_and_forgets_what_is_fixed() {
    let (mut sandbox, server) = (Sandbox::with_cases(1, 0), script::server());
    sandbox.use_model(&server, "api_key_env = 'OTHER_TOKEN'");
    sandbox.set_env("OTHER_TOKEN", "not-for-this-server");
    beat(&sandbox);
    sandbox.run(&["doctor"]).failed();
    assert_eq!(server.count(), 0);
    sandbox.run(&["trust"]).ok();
    sandbox.run(&["doctor"]).ok();
    assert_eq!(server.count(), 3);
}

#[test]
fn a_skill_is_watched_again_if_the_model_was_down() {
    let is_down = Arc::new(AtomicBool::new(false));
    let down = is_down.clone();
    let server = script::server_but(move |_| {
        down.load(Ordering::SeqCst).then(|| Response::error(503, "down"))
    });
    let sandbox = ready(&server, "[heartbeat]\nevery = 1");
    assert_eq!(beat(&sandbox)["round"]["outcome"], "kept");
    sandbox.record("news", (100..120).map(|at| case(at, false)));
    let is_watched =
        || sandbox.read(".skillopt/skills/news/experiments/journal.jsonl").contains("watched");
    is_down.store(true, Ordering::SeqCst);
    beat(&sandbox);
    assert!(!is_watched());
    is_down.store(false, Ordering::SeqCst);
    said(&sandbox, 3);
    assert!(is_watched());
}
