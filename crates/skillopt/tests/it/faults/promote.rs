//! A promotion that changes a file, makes one and adds a skill; and its undoing.

use serde_json::json;

use super::audit;
use super::sweep::{self, Scene};
use super::tracer::{Traced, Trial};
use crate::sandbox::Sandbox;

const FILES: [&str; 3] = ["bot/AGENTS.md", "bot/TOOLS.md", "bot/skills/tides/SKILL.md"];
const PROMOTE: &[&str] = &["promote", "--accept-all"];
const UNDO: &[&str] = &["promote", "--undo"];

struct Promotion {
    sandbox: Sandbox,
    args: &'static [&'static str],
    /// The texts of [`FILES`].
    before: [Option<String>; 3],
    after: [Option<String>; 3],
}

fn texts(sandbox: &Sandbox) -> [Option<String>; 3] {
    FILES.map(|file| std::fs::read_to_string(sandbox.path(file)).ok())
}

/// A bot with a plan in its inbox. It has taken an earlier one, which no undo may reach.
fn bot() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("bots.yaml", "bots:\n  ada:\n    workspace: bot\n");
    sandbox.write("bot/AGENTS.md", "# Instructions\nBe accurate.\n");
    sandbox.run(&["promote", "--request"]).ok();
    let earlier =
        json!({"id": "first", "task_exp": [{"scene": "Always", "suggested": "Be kind."}]});
    sandbox.write("inbox/ada.trigger", earlier.to_string());
    sandbox.run(PROMOTE).ok();
    let plan = json!({
        "id": "second",
        "task_exp": [
            {"scene": "Editing", "suggested": "Plan first.", "target_file": "AGENTS.md"},
            {"scene": "Searching", "suggested": "Quote phrases.", "target_file": "TOOLS.md"},
        ],
        "new_skills": [{
            "name": "tides", "reason": "Asked weekly", "cases": "{\"input\": \"High tide?\"}\n",
            "skill_content": "---\nname: tides\ndescription: Tides\n---\nName the harbour.\n",
        }],
    });
    sandbox.write("inbox/ada.trigger", plan.to_string());
    sandbox
}

impl Promotion {
    fn new(is_undoing: bool) -> Self {
        let (promoted, waiting) = (bot(), bot());
        promoted.run(PROMOTE).ok();
        let (old, new) = (texts(&waiting), texts(&promoted));
        assert!(old.iter().zip(&new).all(|(old, new)| old != new));
        match is_undoing {
            false => Self { sandbox: waiting, args: PROMOTE, before: old, after: new },
            true => Self { sandbox: promoted, args: UNDO, before: new, after: old },
        }
    }

    /// Whether the bot has told the Supervisor.
    fn is_acknowledged(&self) -> bool {
        let ack = self.sandbox.read("inbox/ada.ack");
        match self.args == UNDO {
            true => ack.matches("undone").count() == 3,
            false => ack.matches("adopted").count() == 4,
        }
    }
}

impl Scene for Promotion {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.sandbox, self.args)
    }

    fn check(&self, run: &Traced) {
        let (sandbox, is_undoing) = (&self.sandbox, self.args == UNDO);
        for (at, text) in texts(sandbox).iter().enumerate() {
            assert!([&self.before[at], &self.after[at]].contains(&text), "{text:?}");
        }
        // An undo that is complete, and only has not said so, cannot be told from one that has.
        let journal = audit::lines(sandbox, "bot/.skillopt/promotions/journal.jsonl");
        let is_complete = is_undoing && journal.last().unwrap()["event"] == "answered";
        if run.output.code != Some(0) && !is_complete {
            sandbox.run(self.args).ok();
        }
        assert_eq!(texts(sandbox), self.after);
        assert!(self.is_acknowledged(), "{}", sandbox.read("inbox/ada.ack"));
        assert!(!sandbox.path("inbox/ada.trigger").exists());
        let log = sandbox.read("bot/memory/promotion-log.md");
        let counts = ["\n## ", "\n- adopted", "\n- undone"].map(|start| log.matches(start).count());
        assert_eq!(counts, if is_undoing { [3, 4, 3] } else { [2, 4, 0] }, "{log}");
        let cases = audit::lines(sandbox, "bot/.skillopt/skills/tides/eval/cases.jsonl");
        assert!(!cases.is_empty(), "records outlast their skill");
        assert!(cases.iter().all(|case| case["id"] == cases[0]["id"]));
    }
}

#[test]
fn a_promotion_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Promotion::new(false));
}

#[test]
fn a_promotion_is_hindered() {
    sweep::hinder(&Promotion::new(false));
}

#[test]
fn an_undo_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Promotion::new(true));
}

#[test]
fn an_undo_is_hindered() {
    sweep::hinder(&Promotion::new(true));
}
