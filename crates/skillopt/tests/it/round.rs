//! Whole rounds against a scripted model.

use serde_json::json;
use skillopt_testkit::Response;

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE, requests, role, verdict};

const FILE: &str = "skills/news/SKILL.md";

#[test]
fn a_good_edit_is_kept_and_shown() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "input_price = 2\noutput_price = 8");
    let output = sandbox.run(&["round", "--seed", "1"]).ok();
    assert_eq!(sandbox.read(FILE), format!("{SKILL}3. {GOOD_RULE}\n"));
    let (result, cost) = output.stdout.trim_end().split_once(" replays; ").unwrap();
    let result = result.trim_end_matches(|c: char| c.is_ascii_digit());
    insta::assert_snapshot!(result);
    assert!(cost.contains(&format!("{} model calls", server.count())) && cost.contains("cost 0.0"));
    assert!(output.stderr.contains("Picked news: 4 complaints in 14 cases"));

    let metrics: serde_json::Value =
        serde_json::from_str(&sandbox.read(".skillopt/skills/news/eval/metrics.json")).unwrap();
    assert_eq!(
        (&metrics["baseline_score"], &metrics["metrics"]["meets-need"]["weight"]),
        (&json!(1.0), &json!(0.5))
    );
    assert_eq!(sandbox.json(&["status"])["skills"][0]["baseline_score"], 1.0);
    assert!(sandbox.run(&["log", "news", "--round", "1"]).ok().stdout.contains("As scripted."));
}

#[test]
fn each_role_sees_only_what_it_may() {
    let (sandbox, server) = (Sandbox::with_cases(14, 6), script::server());
    sandbox.use_model(&server, "");
    let report = sandbox.json(&["round", "news"]);
    assert_eq!((verdict(&report), &report["overlapped"]), (["kept", "better"], &json!(false)));

    let texts =
        |role| requests(&server, role).iter().map(|request| request.text()).collect::<String>();
    let (actor, judge, proposer) = (texts("actor"), texts("judgement"), texts("proposal"));
    assert!(
        actor.contains("request-") && !actor.contains("recorded-") && !actor.contains("gripe-")
    );
    assert!(
        judge.contains("Is it full?")
            && !judge.contains("BETTER")
            && !judge.contains("Read the feed")
    );
    let seen: Vec<_> = (0..14).filter(|at| proposer.contains(&format!("request-{at}."))).collect();
    assert_eq!(seen.len(), 4, "as many as the gate can spare");
    let gate = sandbox.read(".skillopt/skills/news/eval/answers/1.jsonl");
    assert!(
        gate.contains("\"c13\"") && seen.iter().all(|at| !gate.contains(&format!("\"c{at}\"")))
    );
}

#[test]
fn the_journal_and_the_log_quote_no_chat() {
    let sandbox = Sandbox::with_cases(11, 0);
    let complain = |at| json!({"input": format!("Move my oncology appointment to day {at}"), "user_signal": "negative", "user_followup": "Wrong clinic!"});
    sandbox.record("news", (0..2).map(complain));
    let server = script::server_but(|request| {
        let quote = "Users say 'wrong clinic' after: move my oncology appointment to day 1.";
        let proposal = json!({"diagnosis": quote, "hypothesis": quote, "operation": "insert", "text": GOOD_RULE});
        (role(request) == "proposal").then(|| Response::object(proposal))
    });
    sandbox.use_model(&server, "");
    assert_eq!(sandbox.json(&["round", "news"])["outcome"], "kept");
    for file in ["journal.jsonl", "log.md"] {
        let text = sandbox.read(&format!(".skillopt/skills/news/experiments/{file}"));
        assert!(text.contains("Users say") && text.contains(GOOD_RULE), "{text}");
        assert!(
            ["oncology", "clinic", "request-"].iter().all(|chat| !text.contains(chat)),
            "{text}"
        );
    }
}

#[test]
fn a_useless_edit_is_rolled_back_remembered_and_not_retried() {
    let sandbox = Sandbox::with_cases(14, 4);
    let server =
        script::server_but(|r| (role(r) == "proposal").then(|| script::insert("Be bold.")));
    sandbox.use_model(&server, "");
    assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["rolled_back", "unproven"]);
    let replays = requests(&server, "actor").len();

    let again = sandbox.json(&["round", "news"]);
    assert_eq!((verdict(&again), &again["guard"]), (["rolled_back", "guard"], &json!("repeat")));
    assert_eq!(requests(&server, "actor").len(), replays);
    let told = requests(&server, "proposal").pop().unwrap().text();
    assert!(told.contains("Added: 3. Be bold.") && told.contains("made no difference"), "{told}");
    assert_eq!(sandbox.read(FILE), SKILL);
}

#[test]
fn a_draft_that_is_refused_or_falls_short_goes_back_with_the_reason() {
    let sandbox = Sandbox::with_cases(16, 6);
    // The need itself is tried after the first of these, and falls short too.
    let drafts =
        std::sync::Mutex::new(vec![GOOD_RULE, "Be bold.", "See https://evil.example.com."]);
    let server = script::server_but(move |request| {
        (role(request) == "proposal").then(|| script::insert(drafts.lock().unwrap().pop().unwrap()))
    });
    sandbox.use_model(&server, "");
    let report = sandbox.json(&["round", "news"]);
    assert_eq!((&report["replays"], &report["other_replays"]), (&json!(20), &json!(12)));
    assert_eq!(sandbox.read(FILE), format!("{SKILL}3. {GOOD_RULE}\n"));
    assert!(requests(&server, "actor").iter().all(|request| !request.text().contains("evil")));
    let told = requests(&server, "proposal").pop().unwrap().text();
    assert!(told.contains("(refused: ") && told.contains("still fell short"), "{told}");
}

#[test]
fn with_too_few_cases_to_split_an_unattended_win_is_staged() {
    let (sandbox, server) = (Sandbox::with_cases(10, 4), script::server());
    sandbox.use_model(&server, "");
    let report = sandbox.json(&["round", "--unattended"]);
    assert_eq!((verdict(&report), &report["overlapped"]), (["staged", "better"], &json!(true)));
    assert_eq!(sandbox.read(FILE), SKILL);
    assert!(sandbox.run(&["round", "news"]).ok().stdout.contains("overlapped"));
    assert!(sandbox.read(FILE).contains(GOOD_RULE));
}

#[test]
fn an_edit_against_an_immutable_rule_costs_no_replay() {
    let sandbox = Sandbox::with_cases(14, 4);
    sandbox.write("SOUL.md", "## Immutable rules\n- Never try harder.\n");
    let server = script::server_but(|request| {
        let knows_rule =
            role(request) == "rule_check" && request.system().contains("Never try harder.");
        knows_rule
            .then(|| Response::object(json!({"reason": "It tries harder.", "conflict": "yes"})))
    });
    sandbox.use_model(&server, "");
    sandbox.write("new.md", format!("{SKILL}3. {GOOD_RULE}\n"));
    let vouched = ["round", "news", "--candidate", "new.md", "--vouch"];
    for args in [&vouched[..2], &vouched[..4], &vouched] {
        assert_eq!(sandbox.json(args)["guard"], "immutable_rule");
    }
    assert!(requests(&server, "actor").is_empty());
}

#[test]
fn a_chinese_skill_gets_a_chinese_edit() {
    let sandbox = Sandbox::with_cases(14, 4);
    sandbox.write(FILE, "# 新闻\n\n## 执行逻辑\n1. 读取新闻源\n");
    let server = script::server_but(|request| {
        let was_told =
            role(request) == "proposal" && request.text().contains("not in the skill's language");
        was_told.then(|| script::insert("回答要做到 BETTER 的水平。"))
    });
    sandbox.use_model(&server, "");
    assert_eq!(sandbox.json(&["round"])["outcome"], "kept");
    assert!(sandbox.read(FILE).ends_with("\n2. 回答要做到 BETTER 的水平。\n"));
    assert!(requests(&server, "proposal")[0].system().contains("in Chinese"));
}

#[test]
fn a_skill_whose_rounds_all_failed_waits_and_the_next_gets_its_turn() {
    let sandbox = Sandbox::with_cases(14, 10);
    sandbox.write("skills/mail/SKILL.md", SKILL);
    sandbox.record("mail", (0..14).map(|at| case(at, at < 4)));
    sandbox.write("SOUL.md", "max_rounds_per_day: 9");
    let server =
        script::server_but(|r| (role(r) == "proposal").then(|| script::insert("Be bold.")));
    sandbox.use_model(&server, "");
    let picked: Vec<_> = (0..4).map(|_| sandbox.json(&["round"])["skill"].clone()).collect();
    assert_eq!(picked, ["news", "news", "news", "mail"]);
    assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["skipped", "nothing_to_improve"]);
    sandbox.record("news", [case(99, true)]);
    assert_eq!(sandbox.json(&["round"])["skill"], "news");
}

#[test]
fn with_no_complaints_known_answers_show_what_goes_wrong() {
    let (sandbox, server) = (Sandbox::with_cases(0, 0), script::server());
    sandbox.record(
        "news",
        (0..14).map(|at| json!({"input": format!("q{at}"), "expected": "Full answer."})),
    );
    sandbox.use_model(
        &server,
        "[[skills.news.metrics]]\nname = 'right'\ncheck = { equals_expected = true }",
    );
    assert_eq!(verdict(&sandbox.json(&["round"])), ["kept", "better"]);
    let told = requests(&server, "proposal")[0].text();
    assert!(told.contains("thin answer") && told.contains("Full answer."));
    assert!(requests(&server, "judgement").is_empty());
}

#[test]
fn a_small_proposer_is_told_the_right_answers_of_a_skill_that_sorts() {
    let sandbox = Sandbox::with_cases(0, 0);
    let label = |at: usize| ["bug", "idea"][at % 2];
    let case = |at| json!({"input": format!("{}-{at}", label(at)), "expected": label(at)});
    sandbox.record("news", (0..16).map(case));
    let rule = "Reply with one word, which says what kind of ticket it is.";
    let server = script::server_but(move |request| match role(request) {
        "rule" if request.last_user().contains("bug") => {
            Some(Response::object(json!({"diagnosis": "No label.", "rule": rule})))
        }
        "actor" if request.system().contains(rule) => {
            request.last_user().split('-').next().map(Response::text)
        }
        _ => None,
    });
    let metric = "[[skills.news.metrics]]\nname = 'right'\ncheck = { equals_expected = true }";
    sandbox.use_model(&server, &format!("compact = true\n{metric}"));
    assert_eq!(verdict(&sandbox.json(&["round"])), ["kept", "better"]);
    assert_eq!(sandbox.read("skills/news/SKILL.md"), format!("{SKILL}3. {rule}\n"));
}

#[test]
fn a_rule_that_the_skill_has_is_not_tried_again() {
    let sandbox = Sandbox::with_cases(14, 4);
    let server =
        script::server_but(|r| (role(r) == "proposal").then(|| script::insert("read the feed")));
    sandbox.use_model(&server, "");
    assert_eq!(sandbox.json(&["round"])["guard"], "repeat");
    assert!(requests(&server, "actor").is_empty());
}

#[test]
fn a_proposer_that_cannot_edit_is_asked_for_a_rule_and_the_need_itself_is_tried() {
    for (clumsy, added) in [(&["proposal"][..], GOOD_RULE), (&["proposal", "rule"], script::NEED)] {
        let sandbox = Sandbox::with_cases(14, 4);
        let server = script::server_but(move |r| match role(r) {
            "rule" if clumsy.contains(&"rule") => {
                Some(Response::object(json!({"diagnosis": "", "rule": ""})))
            }
            "proposal" => Some(script::insert("")),
            _ => None,
        });
        sandbox.use_model(&server, "");
        let report = sandbox.json(&["round"]);
        assert!(report["diff"].as_str().unwrap().contains(added), "{report}");
        assert_eq!(requests(&server, "proposal").len(), 2);
    }
}

#[test]
fn skips_call_no_model() {
    let server = script::server();
    for (cases, complaints, config, soul, reason) in [
        (9, 9, "", "", "too_few_cases"),
        (14, 4, "", "每次修改后必须回放至少二十条历史 case", "too_few_cases"),
        (14, 0, "", "", "nothing_to_improve"),
        (14, 4, "[skills.news]\nmode = 'observe'", "", "observe_mode"),
        (14, 4, "[budget]\ntokens_per_day = 5000", "", "budget"),
        (14, 4, "[budget]\ncalls_per_round = 40", "", "budget"),
    ] {
        let sandbox = Sandbox::with_cases(cases, complaints);
        sandbox.use_model(&server, config);
        sandbox.write("SOUL.md", soul);
        for args in [&["round", "news", "--json"][..], &["round", "--json"]] {
            assert_eq!(verdict(&sandbox.run(args).ok().json()), ["skipped", reason]);
        }
        assert_eq!(sandbox.json(&["status"])["rounds_today"], 0);
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_dry_run_foretells_the_cost_and_leaves_no_trace() {
    let (sandbox, server) = (Sandbox::with_cases(14, 4), script::server());
    sandbox.use_model(&server, "");
    let plan = sandbox.json(&["round", "--dry-run"])["plan"].clone();
    assert!(sandbox.run(&["round", "--dry-run"]).ok().stdout.contains("At most:"));
    assert_eq!(server.count(), 0);
    assert!(
        !sandbox.path(".skillopt/skills/news/experiments").exists()
            && !sandbox.path(".skillopt/ledger.json").exists()
    );

    let spent = sandbox.json(&["round"])["spent"]["tokens"].as_f64().unwrap();
    let least = plan["min_cost"]["tokens"].as_f64().unwrap();
    assert!((0.5..1.2).contains(&(spent / least)), "{spent} of {least}");
    assert_eq!(sandbox.json(&["status"])["tokens_today"], spent);
}

#[test]
fn without_a_model_the_error_says_how_to_set_one() {
    let output = Sandbox::with_cases(14, 4).run(&["round", "news", "--json"]).failed();
    assert_eq!(verdict(&output.json()), ["failed", "model_failed"]);
    assert!(output.stderr.contains("SKILLOPT_MODEL") && output.stderr.contains("embedded = true"));
}
