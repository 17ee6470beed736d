//! `check` against a git revision, and the tests that it runs on.

use std::process::Command;

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, GOOD_RULE, role};
use crate::triggers::{VAGUE, choose};

const NEWS: &str = "skills/news/SKILL.md";

fn git(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=t", "-c", "user.email=t@example.test"]).args(arguments);
    let done = git
        .current_dir(sandbox.path(""))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .output()
        .unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap()
}

fn commit(sandbox: &Sandbox) {
    git(sandbox, &["add", "-A"]);
    git(sandbox, &["commit", "-qm", "skills"]);
}

pub fn commit_file(sandbox: &Sandbox, name: &str) {
    git(sandbox, &["commit", "-qm", "one file", name]);
}

fn tests(count: usize) -> String {
    json!({"evals": Vec::from_iter((0..count).map(|at| json!({"prompt": format!("zebra{at}x?")})))})
        .to_string()
}

/// A repository whose skill `news` does well.
pub fn repository(server: &Server) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.use_model(server, "");
    sandbox.write(NEWS, format!("{SKILL}{GOOD_RULE}\n"));
    sandbox.write("skills/news/evals/evals.json", tests(8));
    git(&sandbox, &["init", "-qb", "main"]);
    commit(&sandbox);
    sandbox
}

fn check(sandbox: &Sandbox) -> (Option<i32>, Value) {
    let output = sandbox.run(&["check", "--against", "main", "--json"]);
    (output.code, output.json())
}

#[test]
fn the_status_says_worse_not_worse_or_not_measured_and_no_file_changes() {
    let server = script::server();
    let sandbox = repository(&server);
    sandbox.write(NEWS, sandbox.read(NEWS).replace('\n', "\r\n"));
    assert_eq!((check(&sandbox).1["outcome"].as_str(), server.count()), (Some("unchanged"), 0));

    sandbox.write(NEWS, format!("{SKILL}{GOOD_RULE}\nBe kind.\n"));
    let (code, found) = check(&sandbox);
    assert!(code == Some(0) && found.to_string().contains("could have been missed"), "{found}");

    sandbox.write(NEWS, SKILL);
    let table = sandbox.run(&["check", "--against", "main", "--markdown"]);
    assert!(
        table.code == Some(1)
            && table.stdout.contains("| `news` | Instructions | **Worse** | 1.00 | 0.25 |"),
        "{}",
        table.stdout
    );
    assert!(!table.stdout.contains("zebra"));
    assert_eq!(git(&sandbox, &["status", "--porcelain", "--ignored"]).trim(), format!("M {NEWS}"));
    assert_eq!(sandbox.json(&["status"])["rounds_today"], 0);

    sandbox.write("skills/news/evals/evals.json", tests(3));
    assert_eq!(check(&sandbox).0, Some(1), "a change cannot remove the tests that it fails");
    assert_eq!(sandbox.run(&["check", "--against", "main", "--trust-changes"]).code, Some(3));
    sandbox.write("skills/news/evals/evals.json", "{");
    assert_eq!(check(&sandbox).0, Some(3));
    assert_eq!(sandbox.run(&["check", "--against", "absent"]).code, Some(3));
}

#[test]
fn a_loss_names_the_tests_that_fell_and_quotes_no_chat() {
    let server = script::server();
    let sandbox = repository(&server);
    sandbox.write(NEWS, SKILL);
    let said = sandbox.run(&["check", "--against", "main"]).stdout;
    assert_eq!(said.matches("1.00 to 0.25 on: zebra").count(), 3, "{said}");

    git(&sandbox, &["rm", "-q", "skills/news/evals/evals.json"]);
    commit_file(&sandbox, "skills/news/evals/evals.json");
    let chat =
        |at| json!({"id": format!("evals-{at}"), "input": format!("zebra{at}x?"), "output": "No."});
    sandbox.record("news", (0..8).map(chat));
    let said = sandbox.run(&["check", "--against", "main"]).stdout;
    assert!(said.contains("on: the private case evals-") && !said.contains("zebra"), "{said}");
    assert!(!check(&sandbox).1.to_string().contains("zebra"));
}

#[test]
fn a_moved_skill_is_compared_with_its_earlier_text_and_other_changes_are_named() {
    let server = script::server();
    let sandbox = repository(&server);
    git(&sandbox, &["mv", "skills/news", "skills/daily"]);
    sandbox.write("skills/daily/SKILL.md", SKILL);
    let (code, found) = check(&sandbox);
    assert_eq!((code, &found["skills"][0]["is_new"]), (Some(1), &json!(false)));

    sandbox.write("skills/post/SKILL.md", VAGUE);
    commit(&sandbox);
    git(&sandbox, &["rm", "-rq", "skills/daily"]);
    sandbox.write(
        "skills/post/SKILL.md",
        VAGUE.replace("license: MIT", "disable-model-invocation: true"),
    );
    let notes = ["Not compared: the frontmatter of post.", "Not compared: the removal of daily."];
    assert_eq!(check(&sandbox).1["notes"], json!(notes));
}

#[test]
fn a_new_skill_is_compared_with_none_and_a_description_gets_the_trigger_test() {
    let server = script::server_but(choose);
    let sandbox = repository(&server);
    let requests = (0..8).map(|at| json!({"query": format!("Mail n{at}"), "should_trigger": true}));
    sandbox.write("skills/post/evals/triggers.json", json!(Vec::from_iter(requests)).to_string());
    sandbox.write("skills/post/SKILL.md", VAGUE.replace("A helper", "Handles mail"));
    commit(&sandbox);
    sandbox.write("skills/post/SKILL.md", VAGUE);
    sandbox.write("skills/fresh/SKILL.md", format!("# Fresh\n{GOOD_RULE}\n"));
    sandbox.write("skills/fresh/evals/evals.json", tests(8));
    let (code, found) = check(&sandbox);
    let shown = |it: &Value| {
        json!([it["skill"], it["is_new"], it["results"][0]["aspect"], it["results"][0]["effect"]])
    };
    let expected =
        json!([["fresh", true, "instructions", "better"], ["post", false, "description", "worse"]]);
    assert_eq!(
        (code, json!(Vec::from_iter(found["skills"].as_array().unwrap().iter().map(shown)))),
        (Some(1), expected)
    );
}

#[test]
fn a_changes_own_config_runs_no_command_redirects_no_key_and_excuses_nothing() {
    let (server, other) = (script::server(), script::server());
    let sandbox = repository(&server);
    sandbox.write(NEWS, SKILL);
    let metric = "[[skills.news.metrics]]\nname = 'm'\ncommand = ['sh', '-c', 'touch ran']";
    sandbox.use_model(&other, &format!("[replay]\ncommand = ['sh', '-c', 'touch ran']\n{metric}"));
    assert_eq!(
        (check(&sandbox).0, other.count(), sandbox.path("ran").exists()),
        (Some(1), 0, false)
    );
    sandbox.use_model(&server, "[skills.news]\nmode = 'exclude'");
    assert_eq!(check(&sandbox).0, Some(3));

    sandbox.use_model(&server, "[replay]\ncommand = ['sh', 'agent.sh']");
    sandbox.write("agent.sh", "echo full answer");
    commit(&sandbox);
    sandbox.write("agent.sh", "touch ran");
    sandbox.write(NEWS, format!("{SKILL}More.\n"));
    let (code, found) = check(&sandbox);
    assert!(
        code == Some(3)
            && found["error"]["hint"].as_str().unwrap().contains("--trust-changes")
            && !sandbox.path("ran").exists()
    );
}

#[cfg(unix)]
#[test]
fn the_documented_step_runs_on_a_fresh_clone_with_drafted_tests() {
    let server = script::server_but(|request| {
        let field = |key: usize| {
            [
                (format!("request_{key}"), json!(format!("q{} {key}", request.index))),
                (format!("expected_{key}"), json!("Full.")),
            ]
        };
        (role(request) == "tests")
            .then(|| Response::object(Value::Object((1..=4).flat_map(field).collect())))
    });
    let sandbox = repository(&server);
    sandbox.record("news", [json!({"id": "mine", "input": "My secret plan", "output": "Yes."})]);
    let drafted = sandbox.json(&["draft-tests", "news"]);
    let written = sandbox.read("skills/news/evals/evals.json");
    assert_eq!(
        json!([drafted["tests"], drafted["triggers"], written.matches("\"model\"").count()]),
        json!([12, 16, 12])
    );
    assert!(
        written.contains("zebra7x")
            && server.received().iter().all(|it| !it.text().contains("secret plan"))
    );
    (0..2).for_each(|_| drop(sandbox.run(&["draft-tests", "news", "--include", "mine"]).ok()));
    assert_eq!(sandbox.read("skills/news/evals/evals.json").matches("My secret plan").count(), 1);
    commit(&sandbox);

    git(&sandbox, &["clone", "-q", ".", "../clone"]);
    sandbox.write(&format!("../clone/{NEWS}"), SKILL);
    let manual = include_str!("../../../../docs/check.md");
    let step = manual.lines().find_map(|line| line.trim().strip_prefix("- run: skillopt")).unwrap();
    let (home, mut shell) = (tempfile::tempdir().unwrap(), Command::new("/bin/sh"));
    shell
        .args(["-c", &format!("\"$0\"{step}"), env!("CARGO_BIN_EXE_skillopt")])
        .current_dir(sandbox.path("../clone"));
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path());
    let done = shell
        .env("GITHUB_BASE_REF", "main")
        .env("GITHUB_STEP_SUMMARY", sandbox.path("summary"))
        .output()
        .unwrap();
    assert!(
        done.status.code() == Some(1) && sandbox.read("summary").contains("**Worse**"),
        "{done:?}"
    );
}

#[test]
fn a_rewrite_for_the_worse_is_told_with_the_command_that_restores_the_old_text() {
    let server = script::server();
    let sandbox = Sandbox::with_cases(12, 0);
    let good = format!("\u{feff}{SKILL}{GOOD_RULE}\n");
    sandbox.write(NEWS, &good);
    sandbox.use_model(&server, "[heartbeat]\nevery = 1");
    sandbox.run(&["trust"]).ok();
    sandbox.run(&["heartbeat", "--wait"]).ok();
    sandbox.write(NEWS, SKILL);
    let notice = sandbox.run(&["heartbeat", "--wait"]).ok().stdout;
    assert!(
        notice.contains("got worse") && notice.contains("rollback news --rewrite` restores"),
        "{notice}"
    );
    sandbox.run(&["rollback", "news", "--rewrite"]).ok();
    assert_eq!(sandbox.read(NEWS), good);
    assert!(sandbox.json(&["status"])["skills"][0]["rewrite"].is_null());
    sandbox.run(&["rollback", "news", "--rewrite"]).failed();
}
