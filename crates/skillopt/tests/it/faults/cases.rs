//! `import` and `record`, each of which also moves old cases to the archive.

use std::collections::{BTreeMap, BTreeSet};

use super::sweep::{self, Scene};
use super::tracer::{Traced, Trial};
use super::{audit, stage};
use crate::sandbox::{SKILL, Sandbox};

const WRONG: &str = "No, that's wrong.";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("skillopt.toml", "[retention]\nmax_cases = 4\nkeep_newest = 4");
    sandbox.write("skills/news/SKILL.md", SKILL);
    sandbox
}

/// Each input that a skill has, current or archived, with the number of its cases.
fn stored(sandbox: &Sandbox, skill: &str) -> BTreeMap<String, usize> {
    let mut ids: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for file in ["archive.jsonl", "cases.jsonl"] {
        for case in audit::lines(sandbox, &format!(".skillopt/skills/{skill}/eval/{file}")) {
            let input = case["input"].as_str().unwrap().into();
            ids.entry(input).or_default().insert(case["id"].to_string());
        }
    }
    ids.into_iter().map(|(input, ids)| (input, ids.len())).collect()
}

fn once_each(inputs: &[String]) -> BTreeMap<String, usize> {
    inputs.iter().map(|input| (input.clone(), 1)).collect()
}

#[track_caller]
fn assert_has(sandbox: &Sandbox, skill: &str, inputs: &[String]) {
    let stored = stored(sandbox, skill);
    assert!(inputs.iter().all(|input| stored.get(input) == Some(&1)), "{stored:?}");
}

/// Brings a late reaction and new cases to one skill, and its first cases to another.
struct Import {
    sandbox: Sandbox,
    /// The first three are stored already.
    news: Vec<String>,
    tides: Vec<String>,
}

impl Import {
    fn new() -> Self {
        let sandbox = sandbox();
        sandbox.write("skills/tides/SKILL.md", SKILL.replace("news", "tides"));
        let chat = |skill, number, reaction| stage::chat(&sandbox, skill, number, reaction);
        (0..3).for_each(|number| drop(chat("news", number, (number < 2).then_some(WRONG))));
        sandbox.run(&["import"]).ok();
        let news = (0..6).map(|number| chat("news", number, Some(WRONG))).collect();
        let tides = (6..8).map(|number| chat("tides", number, Some(WRONG))).collect();
        Self { sandbox, news, tides }
    }
}

impl Scene for Import {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.sandbox, &["import", "--json"])
    }

    fn check(&self, run: &Traced) {
        let sandbox = &self.sandbox;
        assert_has(sandbox, "news", &self.news[..3]);
        for (skill, inputs) in [("news", &self.news), ("tides", &self.tides)] {
            if run.output.code == Some(0) && run.output.json()["skills"][skill].is_object() {
                assert_has(sandbox, skill, inputs);
            }
        }
        assert_eq!(sandbox.json(&["import"])["problems"], serde_json::json!([]));
        assert_eq!(stored(sandbox, "news"), once_each(&self.news));
        assert_eq!(audit::inputs(sandbox, "tides", "cases.jsonl"), once_each(&self.tides));
        let listed = sandbox.run(&["cases", "news", "--json"]).ok();
        assert_eq!(listed.stderr, "", "a line is torn");
        assert!(listed.lines().iter().all(|case| case["user_followup"] == WRONG));
    }
}

#[test]
fn an_import_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Import::new());
}

#[test]
fn an_import_is_hindered() {
    sweep::hinder(&Import::new());
}

/// Adds three cases to three, and sends them again unless they were acknowledged.
struct Record {
    sandbox: Sandbox,
    inputs: Vec<String>,
    stdin: String,
}

impl Record {
    fn new() -> Self {
        let (sandbox, inputs) = (sandbox(), Vec::from_iter((0..6).map(|n| format!("said-{n}"))));
        sandbox.pipe(&["record", "news"], stage::records(&inputs[..3])).ok();
        Self { sandbox, stdin: stage::records(&inputs[3..]), inputs }
    }
}

impl Scene for Record {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.sandbox, &["record", "news"]).stdin(&self.stdin)
    }

    fn check(&self, run: &Traced) {
        let sandbox = &self.sandbox;
        assert_has(sandbox, "news", &self.inputs[..3]);
        if run.output.code != Some(0) {
            sandbox.pipe(&["record", "news"], &self.stdin).ok();
        }
        assert_eq!(stored(sandbox, "news"), once_each(&self.inputs));
        assert_eq!(sandbox.run(&["cases", "news", "--json"]).ok().stderr, "", "a line is torn");
    }
}

#[test]
fn a_record_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Record::new());
}

#[test]
fn a_record_is_hindered() {
    sweep::hinder(&Record::new());
}
