//! Runs that nobody watches: who is told, what goes on, and what waits for leave.

use serde_json::json;
use skillopt_testkit::{Response, Server};

use super::*;

#[test]
fn a_pause_is_told_and_blocks_only_specs_with_the_same_files() {
    let rig = Rig::in_sandbox(Sandbox::with_cases(1, 0));
    rig.set("verifier", "checks: {notes: test -f workspace/NOTES.md}");
    let notes = SPEC.replace("`total(2, 3)` returns 5", "The notes exist (check: `notes`)");
    let notes = notes.replace("src/total.py", "NOTES.md").replace("`total(a, b)` adds two", "List");
    rig.write("specs/u-notes.md", notes.replace("Totals", "Notes"));
    rig.write("specs/v-same.md", SPEC);
    rig.queue(&[&total("a - b"), "", "", "", "echo a > NOTES.md"]);
    let all = rig.json(&["spec", "run"]);
    let ends: Vec<_> = all["runs"].as_array().unwrap().iter().map(|run| end(run).0).collect();
    assert_eq!(
        json!([ends, all["blocked"]]),
        json!([["unfamiliar_failure", "done"], ["v-same.md"]])
    );

    let told = rig.run(&["heartbeat"]).ok().stdout;
    assert!(told.contains("1-total is paused") && told.contains("2-u-notes is done"), "{told}");
    assert!(!rig.run(&["heartbeat"]).ok().stdout.contains("spec run"));
}

#[test]
fn an_irreversible_step_pauses_however_it_is_worded() {
    let rig = Rig::new();
    rig.edit("specs/total.md", "adds two prices", "deletes a user's records for good");
    assert_eq!((end(&rig.go(&[])).0, rig.prompts().len()), ("bulk_change", 0));

    let plan = json!({"steps": [{"work": "Forget the customer.", "irreversible": "yes"}]});
    let (rig, server) = (Rig::new(), Server::start(move |_| Response::object(plan.clone())));
    rig.set("agent", &format!("planner_model: m\n  planner_base_url: {}", server.base_url()));
    let run = rig.go(&[&total("a + b")]);
    assert_eq!((end(&run).0, rig.prompts().len()), ("bulk_change", 0));
    assert!(run["brief"]["cause"].as_str().unwrap().contains("Forget the customer."));
    assert_eq!(end(&rig.resume(&["--approve"], &[])), ("done", 0));
}
