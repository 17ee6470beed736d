//! A clock that jumps, between commands and within one.

use serde_json::Value;

use super::stage::{self, FILE, better};
use super::sweep::Snapshot;
use super::tracer::{DAY, Fault, Point, Trial};
use super::{audit, sweep};
use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, verdict};

/// 2027-07-01.
const TODAY: i64 = 21_000;
const DECADE: i64 = 3_650;

fn on(day: i64, sandbox: &Sandbox, args: &[&str]) -> Value {
    Trial::new(sandbox, &[args, &["--json"]].concat()).on_day(day).run().output.ok().json()
}

#[test]
fn a_day_that_comes_back_has_had_its_rounds_and_the_rest_goes_on() {
    let server = script::server();
    let sandbox = stage::workspace(&server, &["news"], 1);
    sandbox.write("better.md", better());
    let round = |day| on(day, &sandbox, &["round", "news", "--candidate", "better.md"]);
    let days = [TODAY, TODAY + DECADE, TODAY - 1, 0];
    for (beats, day) in days.into_iter().enumerate() {
        assert_eq!(verdict(&round(day)), ["kept", "better"]);
        // The last keep is the one that was made last, whatever its date.
        assert_eq!(on(TODAY, &sandbox, &["rollback", "news"])["round"], beats + 1);
        assert_eq!(verdict(&round(TODAY)), ["skipped", "daily_limit"]);
        let status = on(day, &sandbox, &["status"]);
        assert_eq!([&status["rounds_today"], &status["skills"][0]["cases"]], [1, stage::CASES]);
        assert_eq!(on(day, &sandbox, &["heartbeat", "--wait"])["beat"], beats + 1);
    }
    let dates = Vec::from_iter(audit::ledger(&sandbox).into_keys());
    assert_eq!(dates, ["1970-01-01", "2027-06-30", "2027-07-01", "2037-06-28"]);
    audit::journal_agrees(&sandbox, "news", SKILL);
    audit::log_agrees(&sandbox, "news");
}

#[test]
fn a_jump_within_a_round_changes_neither_its_verdict_nor_its_day() {
    let server = script::server();
    let sandbox = stage::workspace(&server, &["news"], 1);
    let start = Snapshot::of(&sandbox.path(""));
    let round = || Trial::new(&sandbox, &["round", "news", "--seed", "7"]).on_day(TODAY);
    let (writes, calls) = (round().run().writes.len(), server.count());
    let jumps = [DAY, -DAY, DECADE * DAY, -DECADE * DAY].repeat(2);
    for (at, &jump) in jumps.iter().enumerate() {
        start.restore();
        let point = Point::Write(at * writes / (jumps.len() + 2));
        round().fault(Fault::Jump(jump), point).run().output.ok();
        assert_eq!(sandbox.read(FILE), better());
        assert_eq!(audit::ledger(&sandbox), [("2027-07-01".into(), (1, calls))].into());
        let ended = audit::journal(&sandbox, "news").pop().unwrap();
        assert!(!ended["at"].as_str().unwrap().starts_with("2027-07-01"), "it never jumped");
        audit::journal_agrees(&sandbox, "news", SKILL);
    }
    sweep::tell(format_args!("{} jumps", jumps.len()));
}

#[test]
fn a_wrong_date_loses_no_case() {
    let sandbox = Sandbox::new();
    sandbox.write("skills/news/SKILL.md", SKILL);
    sandbox.write("skillopt.toml", "[retention]\nkeep_newest = 2");
    for day in [TODAY, TODAY + DECADE, 0, TODAY + 1] {
        let stdin = stage::records(&["a", "b", "c"].map(|part| format!("said-{day}{part}")));
        Trial::new(&sandbox, &["record", "news"]).stdin(&stdin).on_day(day).run().output.ok();
    }
    let [current, archived] =
        ["cases.jsonl", "archive.jsonl"].map(|file| audit::inputs(&sandbox, "news", file));
    assert!(!archived.is_empty() && archived.keys().all(|input| !current.contains_key(input)));
    assert_eq!(current.len() + archived.len(), 12);
}
