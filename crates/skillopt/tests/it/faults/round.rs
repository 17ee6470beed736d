//! A round that keeps its edit, `accept` and `rollback`: the three commands that write `SKILL.md`.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use skillopt_testkit::{Response, Server};

use super::audit;
use super::stage::{self, FILE, better};
use super::sweep::{self, Scene, Snapshot};
use super::tracer::{Fault, Point, Traced, Trial};
use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, verdict};

const KEPT: &str = "Round 1: kept";

/// Whether the live text is `new`. It is whole in any case, and a command that has ended has told
/// the truth about it.
fn has_changed(sandbox: &Sandbox, run: &Traced, [old, new]: [&str; 2]) -> bool {
    let live = sandbox.read(FILE);
    let expected = match run.output.code {
        Some(0) => new,
        Some(1) => old,
        _ => [old, new][usize::from(live == new)],
    };
    assert_eq!(live, expected, "{}{}", run.output.stdout, run.output.stderr);
    live == new
}

fn all_agrees(sandbox: &Sandbox) {
    audit::journal_agrees(sandbox, "news", SKILL);
    audit::log_agrees(sandbox, "news");
    assert!(
        !sandbox.path(".skillopt/skills/news/eval/running").exists(),
        "a round looks unfinished"
    );
    assert_eq!(audit::inputs(sandbox, "news", "cases.jsonl").len(), stage::CASES);
}

/// The day's only round.
struct Round {
    sandbox: Sandbox,
    server: Server,
    /// The model calls before this trial.
    earlier: Cell<usize>,
    /// Those of a round without a fault.
    usual: Cell<Option<usize>>,
}

impl Round {
    fn new() -> Self {
        let server = script::server();
        let sandbox = stage::workspace(&server, &["news"], 1);
        Self { sandbox, server, earlier: Cell::new(0), usual: Cell::new(None) }
    }
}

impl Scene for Round {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn trial(&self) -> Trial<'_> {
        self.earlier.set(self.server.count());
        Trial::new(&self.sandbox, &["round", "news", "--seed", "7"])
    }

    fn check(&self, run: &Traced) {
        let sandbox = &self.sandbox;
        let is_kept = has_changed(sandbox, run, [SKILL, &better()]);
        let has_failed = audit::story(sandbox, "news") == ["Round 1: failed"];
        let again = sandbox.json(&["round", "news"]);
        let expected = if is_kept || has_failed { "daily_limit" } else { "better" };
        assert_eq!(verdict(&again)[1], expected, "{again}");
        assert!(has_failed || audit::story(sandbox, "news") == [KEPT]);
        assert!(!has_failed || run.output.code == Some(1));
        all_agrees(sandbox);

        let calls = self.server.count() - self.earlier.get();
        let [(rounds, booked)] = Vec::from_iter(audit::ledger(sandbox).into_values())[..] else {
            panic!("not one day")
        };
        assert!(rounds == 1 && booked >= calls, "{rounds} rounds, {booked} of {calls} calls");
        // Only the call that was under way is paid for twice.
        let usual = self.usual.get().unwrap_or(calls);
        self.usual.set(Some(usual));
        assert!(calls <= usual + 1, "{calls} calls, against {usual}");
    }
}

#[test]
fn a_round_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Round::new());
}

#[test]
fn a_round_is_hindered() {
    sweep::hinder(&Round::new());
}

/// A person's word on the edit of round 1.
struct Decision {
    sandbox: Sandbox,
    args: [&'static str; 4],
    texts: [String; 2],
    story: [&'static str; 2],
}

impl Decision {
    fn after_a_round(mode: &str) -> Sandbox {
        let server = script::server();
        let sandbox = stage::workspace(&server, &["news"], 1);
        stage::configure(&sandbox, &format!("mode = '{mode}'"));
        sandbox.run(&["round", "news"]).ok();
        sandbox
    }

    fn accept() -> Self {
        Self {
            sandbox: Self::after_a_round("review"),
            args: ["accept", "news", "--round", "1"],
            texts: [SKILL.into(), better()],
            story: ["Round 1: staged", "Round 1: accepted"],
        }
    }

    fn rollback() -> Self {
        Self {
            sandbox: Self::after_a_round("auto"),
            args: ["rollback", "news", "--round", "1"],
            texts: [better(), SKILL.into()],
            story: [KEPT, "Round 1: undone"],
        }
    }
}

impl Scene for Decision {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.sandbox, &self.args)
    }

    fn check(&self, run: &Traced) {
        let sandbox = &self.sandbox;
        let is_done = has_changed(sandbox, run, self.texts.each_ref().map(String::as_str));
        // Readers recover nothing, and still tell the truth.
        let decisions = sandbox.json(&["log", "news"])["decisions"].as_array().unwrap().len();
        assert_eq!(decisions, usize::from(is_done));
        assert_eq!(sandbox.run(&self.args).code, Some(i32::from(is_done)));
        assert_eq!(audit::story(sandbox, "news"), self.story);
        all_agrees(sandbox);
    }
}

#[test]
fn a_decision_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Decision::accept());
    sweep::kill_at_every_write(&Decision::rollback());
}

#[test]
fn a_decision_is_hindered() {
    sweep::hinder(&Decision::accept());
    sweep::hinder(&Decision::rollback());
}

#[test]
fn a_read_only_folder_is_found_before_anything_is_spent() {
    for (folder, settings) in [("", ""), ("skills", ""), ("skills", "data_dir = 'data'")] {
        let Round { sandbox, server, .. } = Round::new();
        stage::configure(&sandbox, settings);
        sandbox.run(&["cases", "news"]).ok();
        let frozen =
            |args| Trial::new(&sandbox, args).within(folder).fault(Fault::ReadOnly, Point::Call(0));
        for reader in [&["status"][..], &["cases", "news"], &["log", "news"]] {
            frozen(reader).run().output.ok();
        }
        let run = frozen(&["round", "news"]).run();
        audit::ending(&sandbox, &run);
        assert_eq!((run.output.code, server.count()), (Some(1), 0), "{folder} {settings}");
        assert_eq!(verdict(&sandbox.json(&["round", "news"])), ["kept", "better"]);
    }
}

#[test]
fn the_provider_dies_at_every_call() {
    let left = Arc::new(AtomicUsize::new(usize::MAX));
    let counter = Arc::clone(&left);
    let server = script::server_but(move |request| {
        let is_dead = counter.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err();
        is_dead.then(|| match request.index % 3 {
            0 => Response::disconnect(),
            1 => script::reply(request).drop_mid_body(),
            _ => Response::error(503, "down"),
        })
    });
    let sandbox = stage::workspace(&server, &["news"], 2);
    let start = Snapshot::of(&sandbox.path(""));
    let round = || sandbox.json(&["round", "news", "--seed", "7"]);
    let (gate, calls) = (round()["replays"].as_u64().unwrap() as usize, server.count());
    for answered in 0..calls {
        start.restore();
        left.store(answered, SeqCst);
        let report = round();
        // Once the edit is drafted and the gate has decided, only the fresh score is lost.
        if answered <= gate && report["outcome"] != "kept" {
            assert_eq!(verdict(&report), ["failed", "model_failed"], "after {answered}");
            all_agrees(&sandbox);
            left.store(usize::MAX, SeqCst);
            assert_eq!(verdict(&round()), ["kept", "better"]);
        } else {
            assert!(report["cases"].as_u64() >= Some(5), "{report}");
            assert_eq!(report["measured_score"], 1.0, "a failure became a score");
        }
        assert_eq!(sandbox.read(FILE), better());
        all_agrees(&sandbox);
    }
    sweep::tell(format_args!("at each of {calls} calls"));
}
