//! Reading findings, editing an instruction file, and `check`: each alone under faults, and in a race.

use std::cell::Cell;

use serde_json::{Value, json};
use skillopt_testkit::Server;

use super::sweep::{self, Scene};
use super::tracer::{Traced, Trial};
use super::{audit, stage};
use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, GOOD_RULE, NEED, requests};
use crate::{check, instructions};

fn needs(sandbox: &Sandbox) -> Value {
    let found = sandbox.run(&["findings", "--json"]).ok().json();
    assert_eq!(found["unread"], 0, "{found}");
    found["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["need"], it["tasks"]]))
        .collect()
}

/// Two complaints, which show one need.
struct Reading {
    sandbox: Sandbox,
    server: Server,
    /// The readings that the model had given before this trial.
    earlier: Cell<usize>,
}

impl Reading {
    fn new() -> Self {
        let server = script::server();
        Self { sandbox: stage::workspace(&server, &["news"], 1), server, earlier: Cell::new(0) }
    }
}

impl Scene for Reading {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn trial(&self) -> Trial<'_> {
        self.earlier.set(requests(&self.server, "reading").len());
        Trial::new(&self.sandbox, &["findings"])
    }

    fn check(&self, _: &Traced) {
        assert_eq!(needs(&self.sandbox), json!([[NEED, 2]]));
        let readings = requests(&self.server, "reading").len() - self.earlier.get();
        assert!(readings <= 3, "only the reading that was under way is paid for twice: {readings}");
    }
}

/// An edit of `CLAUDE.md`, which has a byte order mark and CRLF, is accepted.
struct Accepting(Sandbox);

impl Accepting {
    fn new() -> Self {
        let sandbox = instructions::imported(&script::server(), "");
        let server = script::server();
        sandbox.use_model(&server, "");
        assert_eq!(instructions::round_on_first(&sandbox)["outcome"], "staged");
        Self(sandbox)
    }
}

impl Scene for Accepting {
    fn sandbox(&self) -> &Sandbox {
        &self.0
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.0, &["accept", "CLAUDE.md"])
    }

    fn check(&self, run: &Traced) {
        let (sandbox, old) = (&self.0, instructions::FILE);
        let live = sandbox.read("CLAUDE.md");
        let is_done = live != old;
        assert!(!is_done || live == format!("{old}- {GOOD_RULE}\r\n"), "{live:?}");
        assert!(run.output.code != Some(i32::from(is_done)), "its status is not the truth");
        assert_eq!(sandbox.run(&["accept", "CLAUDE.md"]).code, Some(i32::from(is_done)));
        sandbox.run(&["rollback", "CLAUDE.md"]).ok();
        assert_eq!(sandbox.read("CLAUDE.md"), old);
    }
}

/// A harmless change is checked.
struct Checking {
    sandbox: Sandbox,
    text: String,
    _server: Server,
}

impl Checking {
    fn new() -> Self {
        let server = script::server();
        let (sandbox, text) =
            (check::repository(&server), format!("{SKILL}{GOOD_RULE}\nBe kind.\n"));
        sandbox.write(".skillopt/stay", "");
        sandbox.write(stage::FILE, &text);
        let metric = "[[skills.news.metrics]]\nname = 'full'\ncheck.regex = 'full'\n";
        sandbox.use_model(&server, &format!("concurrency = 1\n{metric}"));
        check::commit_file(&sandbox, "skillopt.toml");
        sandbox.run(&Self::ARGS).ok();
        Self { sandbox, text, _server: server }
    }

    const ARGS: [&str; 3] = ["check", "--against", "main"];
}

impl Scene for Checking {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.sandbox, &Self::ARGS)
    }

    fn check(&self, run: &Traced) {
        assert!(!run.output.stdout.contains("got worse"), "a fault passed for a worse skill");
        assert_eq!(self.sandbox.read(stage::FILE), self.text);
        assert_eq!(self.sandbox.json(&Self::ARGS)["outcome"], "not_worse");
    }
}

#[test]
fn reading_is_killed_and_hindered() {
    sweep::kill_at_every_write(&Reading::new());
    sweep::hinder(&Reading::new());
}

#[test]
fn an_edit_of_an_instruction_file_is_killed_and_hindered() {
    sweep::kill_at_every_write(&Accepting::new());
    sweep::hinder(&Accepting::new());
}

#[test]
fn a_check_is_killed_and_hindered() {
    sweep::kill_at_every_write(&Checking::new());
    sweep::hinder(&Checking::new());
}

fn race(sandbox: &Sandbox, args: &[&str]) -> [Option<i32>; 6] {
    let children = [(); 6].map(|()| sandbox.command(args).spawn().unwrap());
    let mut codes = children.map(|child| child.wait_with_output().unwrap().status.code());
    codes.sort();
    codes
}

#[test]
fn six_processes_read_accept_and_check_at_once() {
    let reading = Reading::new();
    assert_eq!(race(&reading.sandbox, &["findings"]), [Some(0); 6]);
    assert_eq!(needs(&reading.sandbox), json!([[NEED, 2]]));
    let [(_, booked)] = Vec::from_iter(audit::ledger(&reading.sandbox).into_values())[..] else {
        panic!("not one day")
    };
    assert_eq!(booked, reading.server.count());

    let Accepting(sandbox) = Accepting::new();
    assert_eq!(race(&sandbox, &["accept", "CLAUDE.md"]), [0, 1, 1, 1, 1, 1].map(Some));
    assert_eq!(sandbox.read("CLAUDE.md").matches(GOOD_RULE).count(), 1);

    let checking = Checking::new();
    assert_eq!(race(&checking.sandbox, &Checking::ARGS), [Some(0); 6]);
}
