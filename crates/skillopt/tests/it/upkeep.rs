//! Rounds that need no proposer: retrying a near miss, and dropping a rule that is not needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE, requests, role, verdict};

const FILE: &str = "skills/news/SKILL.md";

/// A scripted model whose actor does well with or without the rule while the switch is on.
fn switchable(on: bool) -> (Server, Arc<AtomicBool>) {
    let switch = Arc::new(AtomicBool::new(on));
    let is_on = switch.clone();
    let server = script::server_but(move |request| {
        (role(request) == "actor" && is_on.load(SeqCst)).then(|| Response::text("full answer"))
    });
    (server, switch)
}

#[test]
fn a_near_miss_is_retried_on_new_cases_that_the_proposer_never_read() {
    let (sandbox, (server, switch)) = (Sandbox::with_cases(14, 4), switchable(true));
    sandbox.use_model(&server, "[round]\ndrafts = 1");
    assert_eq!(verdict(&sandbox.json(&["round"])), ["rolled_back", "unproven"]);
    // What counts as near is the gate's business, and is tested there.
    let journal = ".skillopt/skills/news/experiments/journal.jsonl";
    sandbox.write(journal, sandbox.read(journal).replace("near_miss\":false", "near_miss\":true"));

    sandbox.record("news", (20..24).map(|at| case(at, false)));
    assert_eq!(sandbox.json(&["round", "--dry-run"])["origin"], "proposed");
    sandbox.record("news", [case(24, false)]);
    switch.store(false, SeqCst);
    let report = sandbox.json(&["round"]);
    assert_eq!((verdict(&report), &report["origin"]), (["kept", "better"], &"retry".into()));
    assert_eq!(
        (requests(&server, "proposal").len(), &report["plan"]["gate_cases"]),
        (1, &15.into())
    );
}

#[test]
fn a_rule_is_questioned_once_users_are_content_and_goes_only_if_it_is_not_needed() {
    for (is_needed, outcome) in [(true, "rolled_back"), (false, "kept")] {
        let (sandbox, (server, switch)) = (Sandbox::with_cases(14, 4), switchable(false));
        sandbox.use_model(&server, "");
        assert_eq!(sandbox.json(&["round"])["outcome"], "kept");
        sandbox.record("news", (20..30).map(|at| case(at, false)));
        assert_eq!(sandbox.json(&["status"])["skills"][0]["state"], "content");

        sandbox.record("news", (30..50).map(|at| case(at, false)));
        switch.store(!is_needed, SeqCst);
        let report = sandbox.json(&["round"]);
        assert_eq!((&report["origin"], &report["outcome"]), (&"prune".into(), &outcome.into()));
        let rule = if is_needed { format!("3. {GOOD_RULE}\n") } else { String::new() };
        assert_eq!(sandbox.read(FILE), format!("{SKILL}{rule}"));
        assert_eq!(sandbox.json(&["status"])["skills"][0]["state"], "content");
    }
}
