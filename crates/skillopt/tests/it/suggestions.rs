//! Every command that a page or a hint suggests works when it is pasted, in another folder too.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use skillopt_testkit::{Response, Server};

use crate::dashboard::{Dashboard, assert_has};
use crate::sandbox::{SKILL, Sandbox};
use crate::script;

const FILE: &str = "skills/news/SKILL.md";

/// The commands in `text` that stand between `open` and `close`.
pub fn commands(text: &str, [open, close]: [&str; 2]) -> BTreeSet<String> {
    let spans = text.split(open).skip(1).filter_map(|rest| rest.split(close).next());
    let commands = spans.filter(|it| it.starts_with("skillopt ") || it.starts_with("cd "));
    commands.map(|it| it.replace("&amp;", "&").replace("&#x27;", "'")).collect()
}

/// Runs each command in a shell at the root of the file system, and each on the files as they are
/// now. It must succeed, and must not be a round that is skipped.
#[track_caller]
pub fn paste_each(sandbox: &Sandbox, commands: &BTreeSet<String>) {
    let (saved, bin) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_BIN_EXE_skillopt")));
    let path = format!("{}:{}", bin.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir("/").env_clear().env("PATH", &path);
        let output = shell.env("HOME", sandbox.home()).env("SAVED", saved.path()).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && !said.contains("Skipped:"), "{script}\n{said}");
    };
    shell(r#"cp -a "$HOME/." "$SAVED""#);
    for command in commands {
        shell(command);
        shell(r#"find "${HOME:?}" -mindepth 1 -delete && cp -a "$SAVED/." "$HOME""#);
    }
}

/// Runs a command from outside the workspace, and gives the commands that it suggests.
fn suggested_by(sandbox: &Sandbox, args: &[&str]) -> BTreeSet<String> {
    let mut command = sandbox.command(args);
    let output = command.arg("-w").arg(sandbox.path("")).current_dir("/").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!text.starts_with("Next") && !text.starts_with(char::is_whitespace), "{text}");
    commands(&text, ["`", "`"])
}

/// Pastes all that the terminal and the pages suggest, and gives what the first page and `status` say.
#[track_caller]
fn check(sandbox: &Sandbox) -> [String; 2] {
    let asked = [&["status"][..], &["findings", "--no-model"], &["log", "news", "--round", "1"]];
    let asked = asked.into_iter().filter(|args| sandbox.run(args).code == Some(0));
    let mut all: BTreeSet<_> = asked.flat_map(|args| suggested_by(sandbox, args)).collect();
    let dashboard = Dashboard::of(sandbox);
    for page in ["/", "/skills/news", "/skills/news/cases", "/skills/news/rounds/1", "/specs"] {
        let (status, html) = dashboard.ask("GET", page, "");
        all.extend(commands(&html, ["<code>", "</code>"]).into_iter().filter(|_| status == 200));
    }
    let (front, status) = (dashboard.text("/"), sandbox.run(&["status"]).ok().stdout);
    assert!(status.lines().next_back().unwrap().starts_with("Next: "), "{status}");
    assert_has(&front, &[status.lines().next().unwrap().trim_end_matches('.')]);
    paste_each(sandbox, &all);
    [front, status]
}

fn with_model(server: &Server, cases: usize, more: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(cases, 3);
    sandbox.use_model(server, more);
    sandbox
}

#[test]
fn from_a_finding_to_an_undone_edit() {
    let server = script::server();
    let sandbox = with_model(&server, 16, "[skills.news]\nmode = 'review'");
    check(&sandbox).iter().for_each(|it| assert_has(it, &["skillopt round news"]));
    for (step, says) in [
        (&["round"][..], "1 edit waits for your review"),
        (&["accept", "news"], "No skill is due"),
        (&["rollback", "news"], "ready for a round"),
    ] {
        let suggested = suggested_by(&sandbox, step);
        assert!(!suggested.is_empty(), "{step:?}");
        paste_each(&sandbox, &suggested);
        check(&sandbox).iter().for_each(|it| assert_has(it, &[says]));
    }
    let undone = sandbox.json(&["log", "news", "--round", "1"]);
    assert_eq!(undone["standing"], "undone");
    assert!(undone["summary"].as_str().unwrap().starts_with("Undone"), "{undone}");
}

#[test]
fn no_round_is_suggested_that_would_be_skipped() {
    let server = script::server();
    for (config, soul, says) in [
        ("[skills.news]\nmode = 'observe'", "", "set `mode` to"),
        ("[skills.news]\nmode = 'exclude'", "", "excluded"),
        ("[budget]\ncalls_per_round = 5", "", "raise the caps"),
        ("", "max_rounds_per_day: 0", "SOUL.md"),
    ] {
        let sandbox = with_model(&server, 16, config);
        sandbox.write("SOUL.md", soul);
        let [front, status] = check(&sandbox);
        assert_has(&status, &[says]);
        assert!(!(front + &status).contains("skillopt round"), "{config}{soul}");
    }
    let without_model = Sandbox::with_cases(16, 3);
    assert_has(&check(&without_model)[0], &["no model is set"]);
}

#[test]
fn with_few_cases_a_finding_still_gets_a_round_and_with_none_an_import_is_suggested() {
    let server = script::server_but(|request| {
        let variant =
            |at| (format!("request_{at}"), format!("Another {at}, {}.", request.last_user().len()));
        let variants = || Response::object((1..=5).map(variant).collect());
        (script::role(request) == "variants").then(variants)
    });
    assert_has(&check(&with_model(&server, 4, ""))[0], &["skillopt round --finding"]);
    let empty = Sandbox::new();
    empty.write(FILE, SKILL);
    assert_has(&check(&empty)[1], &["skillopt import"]);
}

#[test]
fn a_rollback_that_must_fail_is_not_offered() {
    let server = script::server();
    let sandbox = with_model(&server, 16, "");
    sandbox.run(&["round"]).ok();
    sandbox.write(FILE, sandbox.read(FILE).replace(script::GOOD_RULE, "Do BETTER, my way."));
    check(&sandbox);
    assert!(!sandbox.run(&["log", "news", "--round", "1"]).stdout.contains("rollback"));
}

#[test]
fn a_failure_keeps_its_cause_until_a_case_is_deleted() {
    let server = script::server_but(|request| {
        (script::role(request) == "actor").then(|| Response::error(400, "No such gadget."))
    });
    let sandbox = with_model(&server, 16, "");
    sandbox.run(&["round"]).failed();
    let shown = || sandbox.run(&["log", "news", "--round", "1"]).ok().stdout;
    assert_has(&shown(), &["Failed: ", "No such gadget", "\nNext: "]);
    sandbox.run(&["report"]).ok();
    assert!(!sandbox.read("skillopt-report.html").contains("gadget"));
    sandbox.run(&["cases", "delete", "news", "c15"]).ok();
    assert!(!shown().contains("gadget"));
}
