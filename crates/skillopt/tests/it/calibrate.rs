//! `skillopt calibrate`, on a skill and on labelled pairs.

use serde_json::{Value, json};
use skillopt_testkit::{Received, Response, Server};

use crate::sandbox::{SKILL, Sandbox};

const JOURNAL: &str = ".skillopt/skills/news/experiments/journal.jsonl";

/// A judge that always sides with the user on `meets-need`. On the other metrics it gives liked and
/// disliked answers these scores.
fn judge(liked: u8, disliked: u8) -> Server {
    Server::start(move |request| {
        let says = |text| request.text().contains(text);
        let [need, other] = match request.schema_name() {
            None => return Response::text(if says("Give names.") { "GREAT" } else { "LOST" }),
            Some("reading") => return Response::object(json!({"need": "", "about": "one_off"})),
            _ if says("GREAT") => [5, 5],
            _ if says("LOST") => [1, 1],
            _ if says("LIKED") => [5, liked],
            _ => [1, disliked],
        };
        Response::object(json!({
            "reason": "judge-reason", "score": need, "score_1": need, "score_2": other, "score_3": other,
        }))
    })
}

fn cases(liked: usize, disliked: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("skills/news/SKILL.md", SKILL);
    let case = |at: usize| {
        let mut case = crate::sandbox::case(at, at >= liked);
        case["output"] = if at < liked { "LIKED" } else { "SCORNED" }.into();
        case
    };
    sandbox.record("news", (0..liked + disliked).map(case));
    sandbox.write("new.md", format!("{SKILL}Give names.\n"));
    sandbox
}

fn calibrate(sandbox: &Sandbox, server: &Server) -> Value {
    sandbox.use_model(server, "");
    sandbox.run(&["calibrate", "news", "--json"]).ok().json()
}

fn needs_review(sandbox: &Sandbox) -> bool {
    let row = &sandbox.json(&["status"])["skills"][0];
    assert_eq!(row["needs_review"], row["note"].as_str().unwrap().contains("against its users"));
    row["needs_review"] == true
}

fn round(sandbox: &Sandbox) -> Value {
    sandbox.json(&["round", "news", "--candidate", "new.md"])["outcome"].clone()
}

#[test]
fn metrics_that_agree_earn_auto_without_a_replay() {
    let (sandbox, server) = (cases(8, 6), judge(5, 2));
    let found = calibrate(&sandbox, &server);
    assert_eq!(
        json!([found["liked"], found["disliked"], found["auto_earned"]]),
        json!([8, 6, true])
    );
    let words = [0, 1, 2].map(|at| &found["metrics"][at]["agreement"]);
    assert_eq!(json!(words), json!(["circular", "good", "good"]));
    assert_eq!(json!([found["weighted"]["auc"], found["disagreements"]]), json!([1.0, []]));
    assert!(server.received().iter().all(|request| request.schema_name().is_some()));
    assert!(sandbox.run(&["calibrate", "news"]).ok().stdout.contains("`auto` is earned"));
}

#[test]
fn metrics_against_the_users_stage_wins_until_a_good_calibration() {
    let (sandbox, against) = (cases(6, 6), judge(2, 5));
    let found = calibrate(&sandbox, &against);
    // The circular metric alone would have made these look perfect.
    assert_eq!(json!([found["weighted"]["auc"], found["independent"]["auc"]]), json!([1.0, 0.0]));
    assert!(found["against_users"] == true && needs_review(&sandbox));
    assert_eq!(round(&sandbox), "staged");
    assert_eq!(sandbox.read("skills/news/SKILL.md"), SKILL);

    assert_eq!(calibrate(&sandbox, &judge(4, 4))["independent"]["agreement"], "flat");
    assert!(needs_review(&sandbox));

    let agreeing = judge(5, 2);
    calibrate(&sandbox, &agreeing);
    assert!(!needs_review(&sandbox));
    assert_eq!(round(&sandbox), "kept");
}

#[test]
fn the_suggested_metrics_can_be_pasted_and_lift_the_review() {
    let (sandbox, server) = (cases(6, 6), judge(2, 5));
    let found = calibrate(&sandbox, &server);
    assert_eq!(found["metrics"][1]["suggested_weight"], 0.0);
    sandbox.use_model(&server, found["suggested_config"].as_str().unwrap());
    assert!(!needs_review(&sandbox));
    assert_eq!(round(&sandbox), "kept");
}

#[test]
fn disagreements_are_shown_and_never_stored() {
    let (sandbox, server) = (cases(6, 6), judge(2, 5));
    sandbox.use_model(&server, "");
    let shown = sandbox.run(&["calibrate", "news"]).ok().stdout;
    let stored = sandbox.read(JOURNAL) + &sandbox.read(".skillopt/skills/news/experiments/log.md");
    assert!(stored.contains("calibrated"));
    for text in ["request-", "SCORNED", "gripe-", "judge-reason"] {
        assert!(shown.contains(text) && !stored.contains(text), "{text}: {shown}");
    }
}

#[test]
fn too_few_on_one_side_costs_nothing() {
    let (sandbox, server) = (cases(20, 2), judge(2, 5));
    let summary = calibrate(&sandbox, &server)["summary"].to_string();
    assert!(
        summary.contains("Too few") && summary.contains("20 liked and 2 disliked"),
        "{summary}"
    );
    assert!(server.count() == 0 && !sandbox.path(JOURNAL).exists());
}

#[test]
fn a_small_budget_buys_a_balanced_sample() {
    let (sandbox, server) = (cases(60, 8), judge(5, 2));
    sandbox.use_model(&server, "[budget]\ncalls_per_round = 10");
    let found = sandbox.json(&["calibrate", "news"]);
    assert_eq!(json!([found["liked"], found["disliked"], server.count()]), json!([5, 5, 10]));
}

#[test]
fn checks_are_calibrated_without_a_model() {
    let sandbox = cases(6, 6);
    sandbox.write("skillopt.toml", "[[skills.news.metrics]]\nname = 'm'\ncheck.max_chars = 5");
    assert_eq!(sandbox.json(&["calibrate", "news"])["metrics"][0]["auc"], 1.0);
}

/// Gives each output the score that it names, as in `worth-4`.
fn literal(request: &Received) -> Response {
    let text = request.text();
    assert_eq!(text.matches("worth-").count(), 1, "each output is scored alone");
    match text.split("worth-").nth(1).and_then(|rest| rest[..1].parse::<u8>().ok()) {
        Some(score) => Response::object(json!({"reason": "Seen.", "score": score})),
        None => Response::text("No idea."),
    }
}

fn with_pairs(pairs: &[(&str, &str, &str, u8)]) -> (Sandbox, Server) {
    let (sandbox, server) = (Sandbox::new(), Server::start(literal));
    let lines = pairs.iter().enumerate().map(|(at, (subset, first, second, label))| {
        let pair = json!({
            "subset": subset, "input": format!("ask-{at}"), "label": label,
            "output_1": format!("worth-{first}"), "output_2": format!("worth-{second}"),
        });
        format!("{pair}\n")
    });
    sandbox.write("pairs.jsonl", lines.collect::<String>());
    sandbox.use_model(&server, "");
    (sandbox, server)
}

#[test]
fn pairs_are_right_wrong_tied_or_failed() {
    let (sandbox, _server) = with_pairs(&[
        ("easy", "5", "1", 1),
        ("easy", "2", "3", 2),
        ("hard", "4", "2", 2),
        ("hard", "3", "3", 1),
        ("hard", "3", "?", 1),
    ]);
    let found = sandbox.json(&["calibrate", "--pairs", "pairs.jsonl"]);
    let tally = |of: &Value| json!(["right", "wrong", "tied", "accuracy"].map(|name| &of[name]));
    assert_eq!(tally(&found), json!([2, 1, 1, 0.625]));
    assert_eq!(tally(&found["subsets"]["hard"]), json!([0, 1, 1, 0.25]));
    assert_eq!(found["failed"], 1);
}

#[test]
fn a_limit_takes_the_same_sample_each_time() {
    let (sandbox, server) = with_pairs(&[("all", "5", "1", 1); 30]);
    for _ in 0..2 {
        let shown = sandbox.run(&["calibrate", "--pairs", "pairs.jsonl", "--limit", "4"]).ok();
        assert!(shown.stdout.contains("All         4      4"), "{}", shown.stdout);
    }
    let asked: std::collections::HashSet<_> =
        server.received().iter().map(Received::text).collect();
    assert_eq!((server.count(), asked.len()), (16, 8));

    sandbox.use_model(&server, "concurrency = 1\n[budget]\ncalls_per_round = 12");
    let capped = sandbox.json(&["calibrate", "--pairs", "pairs.jsonl"]);
    assert_eq!(capped["notes"], json!(["The spending caps allowed 6 of 30 pairs."]));
}

#[test]
fn a_bad_pair_is_named_before_anything_is_spent() {
    let (sandbox, server) = with_pairs(&[("all", "5", "1", 1), ("all", "5", "1", 0)]);
    let failed = sandbox.run(&["calibrate", "--pairs", "pairs.jsonl"]).failed();
    assert!(failed.stderr.contains("pairs.jsonl, line 2: `label`"), "{}", failed.stderr);
    assert_eq!(server.count(), 0);
}

#[test]
fn in_review_it_says_whether_to_move_on_to_auto() {
    for (server, advice) in
        [(judge(5, 1), "under [skills.news]"), (judge(3, 3), "stay in `review`")]
    {
        let sandbox = cases(10, 10);
        sandbox.use_model(&server, "[skills.news]\nmode = 'review'");
        assert!(sandbox.run(&["calibrate", "news"]).ok().stdout.contains(advice));
    }
}
