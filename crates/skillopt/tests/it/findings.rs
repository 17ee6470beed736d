//! `skillopt findings`, a round on one, and the check of its need.

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, NEED, requests, role, verdict};

fn listed(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let output = sandbox.run(&[&["findings", "--json"], args].concat()).ok();
    output.json()["findings"].as_array().unwrap().clone()
}

fn with_model(cases: usize, complaints: usize, server: &Server) -> Sandbox {
    let sandbox = Sandbox::with_cases(cases, complaints);
    sandbox.use_model(server, "");
    sandbox
}

#[test]
fn each_moment_is_read_once_and_only_what_concerns_the_skill_counts() {
    let server = script::server_but(|request| {
        let is_other = role(request) == "reading" && request.text().contains("gripe-0.");
        is_other.then(|| Response::object(json!({"need": "", "about": "other_work"})))
    });
    let sandbox = with_model(14, 4, &server);
    let unread = listed(&sandbox, &["--no-model"]);
    assert_eq!((unread.len(), &unread[0]["state"], server.count()), (4, &json!("unread"), 0));

    let [found] = &listed(&sandbox, &["news"])[..] else { panic!("not one finding") };
    assert_eq!(
        json!(["kind", "need", "skill", "file", "tasks", "state"].map(|key| &found[key])),
        json!(["correction", NEED, "news", "skills/news/SKILL.md", 3, "open"])
    );
    assert_eq!(found["evidence"][0]["quote"], "gripe-3.");
    assert_eq!(sandbox.json(&["status"])["skills"][0]["complaints"], 3);
    assert_eq!(listed(&sandbox, &[]), listed(&sandbox, &["--no-model"]));
    assert_eq!(verdict(&sandbox.json(&["round"])), ["kept", "better"]);
    assert_eq!(requests(&server, "reading").len(), 4);
    assert_eq!(sandbox.read(".skillopt/skills/news/eval/findings/.gitignore").trim(), "*");
}

#[test]
fn a_kept_finding_waits_for_new_evidence_and_opens_again_when_it_comes_back() {
    let server = script::server();
    let sandbox = with_model(14, 3, &server);
    let id = listed(&sandbox, &[])[0]["id"].as_str().unwrap().to_owned();
    let report = sandbox.json(&["round", "--finding", &id]);
    assert_eq!((verdict(&report), &report["finding"]), (["kept", "better"], &json!(id)));
    let told = requests(&server, "proposal")[0].text();
    assert!((0..3).all(|at| told.contains(&format!("gripe-{at}."))) && told.contains(NEED));

    let calls = server.count();
    assert_eq!(listed(&sandbox, &[])[0]["state"], "fixed");
    assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["skipped", "nothing_to_improve"]);
    assert_eq!(server.count(), calls);
    sandbox.record("news", [case(20, true)]);
    assert_eq!(listed(&sandbox, &[])[0]["state"], "open");
    let unknown = sandbox.run(&["round", "--finding", "nope"]).failed().stderr;
    assert!(unknown.contains("no finding `nope`") && unknown.contains("skillopt findings"));
}

#[test]
fn an_edit_that_half_works_leaves_its_finding_open_for_a_better_wording() {
    let server = script::server_but(|request| {
        let is_asked =
            |at: usize| request.last_user().contains(case(at, false)["input"].as_str().unwrap());
        match role(request) {
            "check" => Some(script::check("contains", "full")),
            "proposal" if request.text().contains("3. Do BETTER.") => {
                Some(Response::object(json!({
                    "diagnosis": "Too weak.", "hypothesis": "It must be firm.", "operation": "replace",
                    "section": "", "find": "Do BETTER.", "text": "Always do BETTER, without fail.",
                })))
            }
            "actor"
                if !request.system().contains("without fail")
                    && (4..30).step_by(2).any(is_asked) =>
            {
                Some(Response::text("thin answer"))
            }
            _ => None,
        }
    });
    let sandbox = with_model(30, 3, &server);
    let report = sandbox.json(&["round", "--seed", "1"]);
    assert_eq!(verdict(&report), ["kept", "better"]);
    assert!(report["notes"].to_string().contains("its finding stays open"), "{report}");
    assert_eq!(listed(&sandbox, &[])[0]["state"], "open");

    assert_eq!(verdict(&sandbox.json(&["round", "--seed", "1"])), ["kept", "better"]);
    assert_eq!(listed(&sandbox, &[])[0]["state"], "fixed");
    assert!(sandbox.read("skills/news/SKILL.md").ends_with("3. Always do BETTER, without fail.\n"));
}

#[test]
fn a_single_remark_is_staged_unless_it_was_given_as_a_rule() {
    for (words, outcome) in
        [("No, that is too thin.", "staged"), ("Never answer so thinly.", "kept")]
    {
        let server = script::server();
        let sandbox = with_model(12, 0, &server);
        let mut remark = case(20, true);
        remark["user_followup"] = words.into();
        sandbox.record("news", [remark]);
        assert_eq!(sandbox.json(&["round"])["outcome"], outcome, "{words}");
    }
}

#[test]
fn an_error_that_recurs_is_a_finding_with_no_user_and_no_model() {
    let sandbox = Sandbox::with_cases(0, 0);
    let case = |name: &str| {
        let call = |command: String, error: &str| json!({"name": "Bash", "arguments": {"command": command}, "result": error, "error": !error.is_empty()});
        let error = format!("fatal: pathspec '{name}' did not match any files");
        let calls = [
            call(format!("git add {name} 1.md"), &error),
            call(format!("git add '{name} 1.md'"), ""),
        ];
        json!({"input": format!("Commit {name}."), "output": "Done.", "tool_calls": calls})
    };
    sandbox.record("news", [case("plan")]);
    assert!(listed(&sandbox, &[]).is_empty());
    sandbox.record("news", [case("notes")]);
    let [found] = &listed(&sandbox, &[])[..] else { panic!("not one finding") };
    assert_eq!(json!([found["kind"], found["tasks"]]), json!(["tool_failure", 2]));
    assert!(sandbox.run(&["findings"]).ok().stdout.contains("Worked: git add 'notes 1.md'"));
}

#[test]
fn a_check_that_passes_the_faulty_steps_is_written_again() {
    let server = script::server_but(|request| {
        let was_told = request.text().contains("passes a faulty step");
        let check = if was_told { ("contains", "full") } else { ("lacks", "thin") };
        (role(request) == "check").then(|| script::check(check.0, check.1))
    });
    let report = with_model(14, 3, &server).json(&["round"]);
    assert_eq!(verdict(&report), ["kept", "better"]);
    assert_eq!(report["check"], "The final answer passes if it contains `full`.");
    assert!(requests(&server, "judgement").iter().all(|it| !it.text().contains("score_3")));
}

#[test]
fn a_judge_that_is_blind_to_the_need_decides_nothing() {
    let server = script::server_but(|it| (role(it) == "judgement").then(|| script::judgement(5)));
    let sandbox = with_model(14, 3, &server);
    assert_eq!(verdict(&sandbox.json(&["round"])), ["skipped", "cannot_tell"]);
    assert!(requests(&server, "actor").is_empty() && requests(&server, "proposal").is_empty());
    assert_eq!(sandbox.read("skills/news/SKILL.md"), SKILL);
}

#[test]
fn the_seventh_correction_weighs_as_much_as_the_second_and_the_first_still_counts() {
    let latest = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let (seen, order) = (latest.clone(), std::sync::atomic::Ordering::SeqCst);
    let server = script::server_but(move |request| {
        let word = WORDS[seen.load(order)];
        let said = WORDS.iter().filter(|it| request.system().contains(**it));
        Some(match role(request) {
            "reading" => Response::reading(request, &format!("Always say {word}.")),
            "comparison" => script::comparison("further"),
            "check" => Response::object(json!({"fixed": word, "test": "contains", "value": word})),
            "proposal" => script::insert(&format!("Always say {word}.")),
            "judgement" => script::judgement(4),
            "actor" => Response::text(said.fold("Well".to_owned(), |all, it| all + " " + it)),
            _ => return None,
        })
    });
    const WORDS: [&str; 7] = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove"];
    let sandbox = with_model(14, 0, &server);
    sandbox.write("SOUL.md", "max_rounds_per_day: 9\n");
    for (at, word) in WORDS.iter().enumerate() {
        latest.store(at, order);
        let mut remark = case(20 + at, true);
        remark["user_followup"] = format!("No. From now on, always say {word}.").into();
        sandbox.record("news", [remark]);
        let report = sandbox.json(&["round"]);
        assert_eq!(verdict(&report), ["kept", "better"], "{report}");
        let gain = report["candidate_score"].as_f64().unwrap()
            - report["baseline_score"].as_f64().unwrap();
        assert!((gain - if at == 0 { 0.5 } else { 0.25 }).abs() < 1e-9, "{word}: {gain}");
    }
    sandbox.write("new.md", sandbox.read("skills/news/SKILL.md").replace("amber", "hello"));
    let report = sandbox.json(&["round", "--candidate", "new.md"]);
    assert_eq!(verdict(&report), ["rolled_back", "worse"]);
}

#[test]
fn a_later_edit_is_held_to_the_need_of_an_earlier_keep() {
    let server = script::server_but(|request| match role(request) {
        "check" => Some(script::check("contains", "full")),
        "judgement" => Some(script::judgement(if request.text().contains("curt") { 5 } else { 4 })),
        "actor" if request.system().contains("Be curt.") => Some(Response::text("curt answer")),
        _ => None,
    });
    let sandbox = with_model(14, 3, &server);
    assert_eq!(sandbox.json(&["round"])["outcome"], "kept");
    sandbox.write("new.md", sandbox.read("skills/news/SKILL.md") + "4. Be curt.\n");
    assert_eq!(
        verdict(&sandbox.json(&["round", "--candidate", "new.md"])),
        ["rolled_back", "worse"]
    );
}
