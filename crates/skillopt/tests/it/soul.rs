//! What a line of `SOUL.md` that is not obeyed does to `status`, rounds and the heartbeat.

use serde_json::json;
use skillopt_testkit::Response;

use crate::sandbox::Sandbox;
use crate::script::{self, requests, role, verdict};

#[test]
fn an_unread_limit_is_named_and_holds_back_only_unattended_rounds() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "[heartbeat]\nevery = 1");
    sandbox.write("SOUL.md", "Be kind.\n\nOnly change skills when the moon is full.\n");
    sandbox.run(&["trust"]).ok();
    let problem = &sandbox.run(&["status", "--json"]).ok().json()["problems"][0];
    assert!(problem["line"] == 3 && problem["file"].as_str().unwrap().ends_with("SOUL.md"));
    let row = &sandbox.json(&["status"])["skills"][0];
    assert!(row["state"] == "blocked" && row["note"].as_str().unwrap().contains("line 3"), "{row}");

    let beats = [(); 2].map(|()| sandbox.json(&["heartbeat", "--wait"]));
    assert!(beats.iter().all(|beat| beat["held"] == "unread_limit"), "{beats:?}");
    assert!(beats[0]["notices"][0].as_str().unwrap().contains("the moon is full"));
    assert_eq!(beats[1]["notices"], json!([]));
    assert_eq!(verdict(&sandbox.json(&["round", "--unattended"])), ["skipped", "unread_limit"]);
    assert!(requests(&server, "proposal").is_empty());

    let report = sandbox.json(&["round"]);
    assert!(report["outcome"] == "kept" && report["notes"].to_string().contains("the moon"));
    sandbox.write("SOUL.md", "Be kind.\n");
    sandbox.json(&["heartbeat", "--wait"]);
    assert_eq!(sandbox.json(&["status"])["heartbeat"]["troubles"], json!([]));
}

#[test]
fn a_looser_limit_in_the_wrong_place_is_named_and_stops_nothing() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "");
    sandbox.write("SOUL.md", "Run at most 8 rounds a day.");
    let status = sandbox.json(&["status"]);
    assert!(status["limits"]["max_rounds_per_day"] == 3 && status["problems"][0]["line"] == 1);
    assert_eq!(sandbox.json(&["round", "--unattended"])["outcome"], "kept");
}

#[test]
fn a_ban_is_named_by_its_line_and_nobody_is_told_to_wait() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "");
    sandbox.write("SOUL.md", "## Never\n- Edit your own skills\n");
    for shown in [&sandbox.json(&["round", "news"]), &sandbox.json(&["status"])["skills"][0]] {
        let shown = shown.to_string();
        assert!(shown.contains("SOUL.md, line 2") && !shown.contains("tomorrow"), "{shown}");
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_ban_that_only_the_judge_reads_stages_the_edit() {
    for (quote, outcome) in [("What I taught you is set in stone", "staged"), ("None", "kept")] {
        let sandbox = Sandbox::with_cases(14, 4);
        sandbox.write("SOUL.md", "Be kind.\n\nWhat I taught you is set in stone.\n");
        let server = script::server_but(move |request| {
            let reply = json!({"reason": "Unrelated.", "conflict": "no", "reserved": quote});
            (role(request) == "rule_check").then(|| Response::object(reply))
        });
        sandbox.use_model(&server, "");
        let report = sandbox.json(&["round", "--unattended"]);
        assert_eq!(report["outcome"], outcome);
        assert_eq!(report.to_string().contains("SOUL.md, line 3"), outcome == "staged");
    }
}
