//! Whatever makes unattended work bolder waits for `trust`.

use serde_json::{Value, json};

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE};

/// The notices of so many beats, and the last one's round.
fn beats(sandbox: &Sandbox, count: usize) -> (Vec<String>, Value) {
    let mut all: Vec<_> = (0..count).map(|_| sandbox.json(&["heartbeat", "--wait"])).collect();
    let notices = all.iter().flat_map(|beat| beat["notices"].as_array().unwrap().clone());
    (notices.map(|it| it.as_str().unwrap().into()).collect(), all.pop().unwrap()["round"].take())
}

fn waiting(sandbox: &Sandbox) -> Vec<String> {
    let grants = sandbox.json(&["trust", "--dry-run"])["unapproved"].take();
    grants.as_array().unwrap().iter().map(|it| it["allows"].as_str().unwrap().into()).collect()
}

#[test]
fn review_holds_until_auto_is_approved_and_the_user_is_told_once() {
    let server = script::server();
    for later in [Some("mode = 'auto'"), Some("[skills.news]\nmode = 'auto'"), None] {
        let mut sandbox = Sandbox::with_cases(16, 8);
        sandbox.set_env("OPENAI_BASE_URL", &server.base_url());
        sandbox.set_env("SKILLOPT_MODEL", "m");
        // Nobody has run `trust`: the first beat takes the settings as they are.
        sandbox.write("skillopt.toml", "mode = 'review'");
        assert_eq!(beats(&sandbox, 1).0, [""; 0]);
        match later {
            Some(config) => sandbox.write("skillopt.toml", config),
            None => std::fs::remove_file(sandbox.path("skillopt.toml")).unwrap(),
        }
        let (notices, round) = beats(&sandbox, 3);
        assert_eq!(notices.iter().filter(|it| it.contains("in place of `review`")).count(), 1);
        assert_eq!(round["outcome"], "staged", "{later:?}");
        assert!(!sandbox.read("skills/news/SKILL.md").contains(GOOD_RULE));

        sandbox.run(&["trust", "--revoke"]).ok();
        assert!(sandbox.run(&["trust"]).ok().stdout.contains("`auto`"));
        sandbox.run(&["reject", "news"]).ok();
        assert_eq!((waiting(&sandbox), beats(&sandbox, 1).0), (vec![], vec![]));
    }
}

#[test]
fn a_removed_rule_and_a_removed_protection_still_bind_a_round() {
    let server = script::server();
    let sandbox = Sandbox::with_cases(16, 8);
    sandbox.write("skills/news/SKILL.md", format!("{SKILL}\n## Notes\nNone.\n"));
    sandbox.write(
        "SOUL.md",
        "## Immutable rules\n- Never praise the weather.\n## Boundaries\n- No puns.\n",
    );
    sandbox.use_model(&server, "[skills.news]\nprotect = ['Steps']");
    sandbox.run(&["trust"]).ok();
    std::fs::remove_file(sandbox.path("SOUL.md")).unwrap();
    sandbox.use_model(&server, "");
    beats(&sandbox, 4);
    let live = sandbox.read("skills/news/SKILL.md");
    assert!(live.starts_with(&format!("{SKILL}\n## Notes")), "{live}");
    let checks = script::requests(&server, "rule_check");
    assert!(!checks.is_empty() && checks.iter().all(|it| it.text().contains("praise the weather")));
    assert!(checks[0].text().contains("No puns"));
}

#[test]
fn what_was_tightened_since_an_approval_is_not_loosened_without_one() {
    let sandbox = Sandbox::with_cases(1, 0);
    sandbox.run(&["trust"]).ok();
    let strict = "protect = ['Legal']\n[model]\nbase_url = 'http://127.0.0.1:9/v1'\nname = 'm'\n\
                  [budget]\ncalls_per_day = 10\n[privacy]\nredact_emails = true\n[heartbeat]\nevery = 8";
    sandbox.write("skillopt.toml", strict);
    sandbox.write("SOUL.md", "min_cases: 20\n");
    beats(&sandbox, 1);
    sandbox.write("skillopt.toml", "");
    sandbox.write("SOUL.md", "");
    assert_eq!(
        waiting(&sandbox),
        [
            "edit sections `Legal`",
            "store and send e-mail addresses",
            "spend 4000 calls per day",
            "be due once in 4 beats",
            "decide on as few as 10 cases",
            "use the model that the environment names, in place of the config's",
        ]
    );
    sandbox.record("news", [json!({"input": "Write to ada@example.com"})]);
    assert_eq!(crate::privacy::files_with(&sandbox, "ada@"), [""; 0]);
    sandbox.run(&["trust"]).ok();
    assert_eq!(waiting(&sandbox), [""; 0]);
}

#[test]
fn another_data_dir_gets_no_chat_until_it_is_approved() {
    let sandbox = Sandbox::with_cases(3, 0);
    sandbox.run(&["trust"]).ok();
    sandbox.write("skillopt.toml", "data_dir = 'public'");
    assert!(beats(&sandbox, 2).0.concat().contains("move cases and history to public"));
    sandbox.record("news", [case(3, false)]);
    assert!(sandbox.run(&["status"]).ok().stderr.contains("the records stay where they are"));
    assert!(!sandbox.path("public").exists());
    sandbox.run(&["trust"]).ok();
    assert_eq!(sandbox.json(&["status"])["skills"][0]["cases"], 4);
    assert!(sandbox.path("public/news/eval/cases.jsonl").exists());
}

#[test]
fn an_excluded_skill_stays_excluded_under_a_new_name() {
    let sandbox = Sandbox::new();
    sandbox.write("skills/diary/SKILL.md", SKILL);
    sandbox.write("skillopt.toml", "[skills.diary]\nmode = 'exclude'");
    sandbox.run(&["trust"]).ok();
    std::fs::rename(sandbox.path("skills/diary"), sandbox.path("skills/journal")).unwrap();
    let recorded =
        || sandbox.pipe(&["record", "journal", "--json"], "{\"input\":\"Dear diary\"}").ok().json();
    assert_eq!(recorded()["recorded"], 0);
    assert_eq!(waiting(&sandbox), ["work on journal in the mode `auto`, in place of `exclude`"]);
    sandbox.write("skillopt.toml", "");
    sandbox.run(&["trust"]).ok();
    assert_eq!(recorded()["recorded"], 1);
}

#[test]
fn a_workspace_that_is_moved_sheds_no_restraint() {
    let sandbox = Sandbox::with_cases(1, 0);
    sandbox.write("../first/skills/news/SKILL.md", SKILL);
    sandbox.write("../first/skillopt.toml", "mode = 'review'");
    sandbox.run(&["-w", "../first", "trust"]).ok();
    std::fs::rename(sandbox.home().join("first"), sandbox.home().join("second")).unwrap();
    sandbox.write("../second/skillopt.toml", "");
    let said = sandbox.run(&["-w", "../second", "heartbeat"]).ok().stdout;
    assert!(said.contains("in place of `review`"), "{said}");
}
