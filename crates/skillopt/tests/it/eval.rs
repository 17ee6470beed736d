//! `skillopt eval`, and `evals/evals.json` as a source of cases.

use serde_json::{Value, json};
use skillopt_testkit::{Received, Response, Server};

use crate::sandbox::{SKILL, Sandbox};

const JOURNAL: &str = ".skillopt/skills/news/experiments/journal.jsonl";
const EVALS: &str = "skills/news/evals/evals.json";

/// The actor does as well as its skill tells it to, and the judge sees that.
fn script(request: &Received) -> Response {
    let says = |text: &str| request.text().contains(text);
    match request.schema_name() {
        Some("proposal") => Response::object(json!({
            "diagnosis": "Vague.", "hypothesis": "Names help.", "operation": "insert",
            "section": "Steps", "find": "", "text": "Give names.",
        })),
        Some(_) => {
            let score =
                [("GREAT", 5), ("FAIR", 3)].iter().find(|(w, _)| says(w)).map_or(1, |s| s.1);
            Response::judgement("Seen.", score)
        }
        None if says("Give names.") => Response::text("GREAT"),
        None if says("Sum it up.") => Response::text("FAIR"),
        None => Response::text("LOST"),
    }
}

fn with_model(cases: usize, more: &str) -> (Sandbox, Server) {
    let (sandbox, server) = (Sandbox::new(), Server::start(script));
    sandbox.write("skills/news/SKILL.md", SKILL);
    if cases > 0 {
        sandbox.record("news", (0..cases).map(|at| crate::sandbox::case(at, at % 3 == 0)));
    }
    sandbox.use_model(&server, more);
    (sandbox, server)
}

fn actor_calls(server: &Server) -> Vec<Received> {
    server.received().into_iter().filter(|request| request.schema_name().is_none()).collect()
}

fn baseline(sandbox: &Sandbox) -> Value {
    sandbox.json(&["status"])["skills"][0]["baseline_score"].clone()
}

#[test]
fn a_score_becomes_the_baseline_and_is_no_round() {
    let (sandbox, server) = with_model(4, "");
    let found = sandbox.json(&["eval", "news"]);
    assert_eq!(json!([found["score"], found["cases"], found["replays"]]), json!([0.5, 4, 4]));
    assert_eq!(found["metrics"][2]["name"], "no-padding");
    assert!(found["interval"][0].as_f64() < Some(0.4) && found["candidate_score"].is_null());
    assert_eq!(found["spent"]["calls"], server.count());
    assert_eq!(sandbox.read("skills/news/SKILL.md"), SKILL);
    assert_eq!(baseline(&sandbox), 0.5);
    assert_eq!(sandbox.json(&["status"])["rounds_today"], 0);
}

#[test]
fn another_judge_or_metric_voids_the_baseline() {
    let (sandbox, server) = with_model(2, "");
    sandbox.run(&["eval", "news"]).ok();
    for (change, score) in [
        ("[model.actor]\nname = 'other'", json!(0.5)),
        ("[model.judge]\nname = 'other'", Value::Null),
        ("[[skills.news.metrics]]\nname = 'no-padding'", Value::Null),
        ("", json!(0.5)),
    ] {
        sandbox.use_model(&server, change);
        assert_eq!(baseline(&sandbox), score, "{change}");
    }
}

#[test]
fn a_better_file_is_reported_and_not_kept() {
    let (sandbox, _server) = with_model(12, "");
    sandbox.write("new.md", format!("{SKILL}Give names.\n"));
    let found = sandbox.json(&["eval", "news", "--against", "new.md"]);
    let names = ["baseline_score", "candidate_score", "difference", "replays"];
    assert_eq!(json!(names.map(|name| &found[name])), json!([0.5, 1.0, 0.5, 24]));
    assert!(found["interval"][0].as_f64() > Some(0.0));
    assert!(found["summary"].as_str().unwrap().starts_with("The other version is better"));
    assert_eq!(sandbox.read("skills/news/SKILL.md"), SKILL);
    assert_eq!(baseline(&sandbox), 0.5);

    let few = sandbox.run(&["eval", "news", "--against", "new.md", "--cases", "2"]).ok();
    assert!(few.stdout.contains("No difference is proven"), "{}", few.stdout);
}

#[test]
fn without_the_skill_the_actor_has_none_of_it() {
    let (sandbox, server) = with_model(10, "");
    sandbox.write("skills/news/style.md", "House style.");
    let shown = sandbox.run(&["eval", "news", "--without-skill", "--seed", "1"]).ok();
    assert!(
        shown.stdout.contains("The skill helps: with the skill, the score went from 0.00 to 0.50"),
        "{}",
        shown.stdout
    );
    let knows = |request: &&Received| request.text().to_lowercase().contains("skill");
    assert_eq!(actor_calls(&server).iter().filter(knows).count(), 10);
    assert_eq!(sandbox.json(&["eval", "news", "--against", "none"])["candidate_score"], 0.0);

    sandbox.write("none", "Give names.");
    assert_eq!(sandbox.json(&["eval", "news", "--against", "none"])["candidate_score"], 1.0);
}

#[test]
fn a_seed_repeats_the_sample() {
    let (sandbox, server) = with_model(20, "concurrency = 1");
    for seed in ["1", "1", "2"] {
        assert_eq!(sandbox.json(&["eval", "news", "--cases", "3", "--seed", seed])["cases"], 3);
    }
    let asked: Vec<_> = actor_calls(&server).iter().map(|r| r.last_user().to_owned()).collect();
    assert!(asked[..3] == asked[3..6] && asked[..3] != asked[6..], "{asked:?}");
}

#[test]
fn the_caps_shrink_or_refuse_it() {
    let (sandbox, server) = with_model(12, "[budget]\ncalls_per_round = 9");
    let found = sandbox.json(&["eval", "news"]);
    assert_eq!(found["notes"], json!(["The spending caps allowed 4 of 12 cases."]));
    assert_eq!(server.count(), 8);

    sandbox.use_model(&server, "[budget]\ncalls_per_day = 9");
    assert!(sandbox.run(&["eval", "news"]).failed().stderr.contains("spending cap"));
    assert_eq!(server.count(), 8);
}

#[test]
fn what_was_paid_for_counts_when_the_estimate_was_low() {
    let (sandbox, _) = with_model(12, "");
    let server = Server::start(|request| script(request).usage(900, 0));
    sandbox.use_model(&server, "max_tokens = 200\n[budget]\ntokens_per_round = 20000\n");
    let found = sandbox.json(&["eval", "news"]);
    assert!((1..12).contains(&found["cases"].as_u64().unwrap()), "{found}");
    assert!(found["spent"]["tokens"].as_u64() <= Some(20_000));
}

#[test]
fn a_failure_is_no_score() {
    let (sandbox, _) = with_model(3, "");
    let server = Server::start(|request| match request.last_user() {
        "request-1." => Response::error(500, "down"),
        _ => script(request),
    });
    sandbox.use_model(&server, "");
    let found = sandbox.json(&["eval", "news"]);
    assert_eq!(json!([found["score"], found["cases"]]), json!([0.5, 2]));
    assert!(found["notes"][0].as_str().unwrap().starts_with("1 of 3 cases failed"));

    let (journal, down) = (sandbox.read(JOURNAL), Server::sequence([Response::error(500, "down")]));
    sandbox.use_model(&down, "");
    assert!(sandbox.run(&["eval", "news", "--json"]).failed().json()["error"].is_object());
    assert_eq!(sandbox.read(JOURNAL), journal);
}

#[cfg(unix)]
#[test]
fn a_busy_skill_is_measured_but_not_journalled() {
    let (sandbox, _server) = with_model(2, "");
    let round = std::fs::File::open(sandbox.path("skills/news")).unwrap();
    round.lock().unwrap();
    let found = sandbox.json(&["eval", "news"]);
    assert_eq!(found["score"], 0.5);
    assert!(found["notes"][0].as_str().unwrap().contains("not recorded"));
    assert!(!sandbox.path(JOURNAL).exists());
}

#[cfg(unix)]
#[test]
fn a_command_needs_no_model_and_gets_the_input_files() {
    let sandbox = Sandbox::new();
    sandbox.write("skills/news/SKILL.md", SKILL);
    sandbox.write("skills/news/style.md", "House style.");
    sandbox.write("skills/news/evals/files/a.pdf", b"\0\xff");
    sandbox.write(EVALS, json!([{"prompt": "Go.", "files": ["evals/files/a.pdf"]}]).to_string());
    sandbox.write(
        "skillopt.toml",
        r#"replay.command = ["sh", "-c", "cd $SKILLOPT_SKILL_DIR; find . -type f -size +0"]
        skills.news.metrics = [
            { name = "input", check = { regex = "evals/files/a.pdf", not_regex = "evals.json" } },
            { name = "skill", check = { regex = "SKILL.md|style.md" } },
        ]"#,
    );
    let found = sandbox.json(&["eval", "news", "--without-skill"]);
    let sides = |at: usize| ["score", "candidate_score"].map(|name| &found["metrics"][at][name]);
    assert_eq!(json!([sides(0), sides(1)]), json!([[1.0, 1.0], [1.0, 0.0]]), "{found}");
    assert_eq!(found["spent"]["calls"], 0);
}

#[test]
fn a_new_skill_is_measured_and_improved_on_its_own_tests() {
    let (sandbox, server) = with_model(0, "");
    let test = |id: usize| {
        json!({
            "id": id, "prompt": format!("prompt-{id}."), "expected_output": "wanted-output",
            "assertions": ["wanted-claim"], "files": ["evals/files/feed.txt"],
        })
    };
    sandbox.write(EVALS, json!({"evals": (0..14).map(test).collect::<Vec<_>>()}).to_string());
    sandbox.write("skills/news/evals/files/feed.txt", "feed-text");
    let row = &sandbox.json(&["status"])["skills"][0];
    assert_eq!(json!([row["cases"], row["state"]]), json!([14, "ready"]));
    assert_eq!(sandbox.json(&["eval", "news"])["cases"], 14);
    assert!(server.received().iter().any(|request| request.text().contains("wanted-claim")));

    assert_eq!(sandbox.json(&["round"])["outcome"], "kept");
    for request in actor_calls(&server) {
        assert!(request.last_user().contains("feed-text") && !request.text().contains("wanted-"));
    }
    assert!(!sandbox.path(".skillopt/skills/news/eval/cases.jsonl").exists());
}

#[test]
fn a_bad_evals_file_is_named_and_stops_nothing_else() {
    let (sandbox, _server) = with_model(2, "");
    sandbox.write("skills/fresh/SKILL.md", SKILL);
    assert!(sandbox.run(&["eval", "fresh"]).failed().stderr.contains("this skill has no cases"));
    for file in [EVALS, "skills/fresh/evals/evals.json"] {
        sandbox.write(file, "{\"evals\": [");
    }
    let failed = sandbox.run(&["eval", "fresh"]).failed();
    assert!(failed.stderr.contains("evals.json: it is not valid JSON"), "{}", failed.stderr);
    let measured = sandbox.run(&["eval", "news"]).ok();
    assert!(measured.stdout.contains("on 2 cases") && measured.stderr.contains("evals.json"));
    assert_eq!(sandbox.json(&["status"])["problems"].as_array().unwrap().len(), 2);
}
