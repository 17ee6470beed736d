//! One workspace is used for days on end, and killed at random. Nothing is put back in between, so
//! kills also meet the recovery from earlier ones.

use std::collections::{BTreeMap, HashMap};

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::stage::{self, FILE, better};
use super::tracer::{Fault, Point, Trial};
use super::{audit, sweep};
use crate::sandbox::{SKILL, Sandbox};
use crate::script;

const KILLS: usize = 200;
const LIMIT: usize = 2;
const RECORD: &[&str] = &["record", "tides"];
const IMPORT: &[&str] = &["import", "--no-model"];
const ROUND: &[&str] = &["round", "news", "--candidate", "better.md"];
const ROLLBACK: &[&str] = &["rollback", "news"];

struct Life {
    sandbox: Sandbox,
    rng: ChaCha8Rng,
    day: i64,
    /// The most system calls that each command has been seen to make.
    lengths: HashMap<&'static str, usize>,
    kills: BTreeMap<&'static str, usize>,
    chats: Vec<String>,
    acknowledged: Vec<String>,
}

impl Life {
    /// Whether the command succeeded. The first run of each is left alone, to learn its length.
    fn run(&mut self, args: &'static [&'static str], stdin: &str) -> bool {
        let mut trial = Trial::new(&self.sandbox, args).stdin(stdin).on_day(self.day);
        let (share, is_torn) = (self.rng.random_range(0.0..1.15), self.rng.random_bool(0.25));
        if let Some(&length) = self.lengths.get(args[0]) {
            let fault = if is_torn { Fault::Tear } else { Fault::Kill };
            trial = trial.fault(fault, Point::Call((share * length as f64) as usize));
        }
        let run = trial.run();
        audit::ending(&self.sandbox, &run);
        let length = self.lengths.entry(args[0]).or_default();
        *length = run.calls.max(*length);
        *self.kills.entry(args[0]).or_default() += usize::from(run.signal.is_some());
        run.signal.is_none()
    }

    fn step(&mut self, number: usize) {
        match self.rng.random_range(0..20) {
            0 => self.day += 1,
            1..5 => {
                let inputs = ["a", "b"].map(|part| format!("said-{number}{part}"));
                if self.run(RECORD, &stage::records(&inputs)) {
                    self.acknowledged.extend(inputs);
                }
            }
            5..9 => {
                self.chats.push(stage::chat(&self.sandbox, "tides", number, Some("Thanks!")));
                if self.run(IMPORT, "") {
                    self.acknowledged.append(&mut self.chats);
                }
            }
            _ => {
                self.run(if self.sandbox.read(FILE) == SKILL { ROUND } else { ROLLBACK }, "");
            }
        }
    }

    fn check(&self) {
        assert!([SKILL.into(), better()].contains(&self.sandbox.read(FILE)));
        let stored = audit::inputs(&self.sandbox, "tides", "cases.jsonl");
        assert!(stored.values().all(|&lines| lines == 1), "{stored:?}");
        assert!(self.acknowledged.iter().all(|input| stored.contains_key(input)), "{stored:?}");
        assert!(audit::ledger(&self.sandbox).values().all(|&(rounds, _)| rounds <= LIMIT));
    }
}

#[test]
fn two_hundred_kills_at_random() {
    let server = script::server();
    let sandbox = stage::workspace(&server, &["news", "tides"], LIMIT);
    sandbox.write("better.md", better());
    let (lengths, kills, chats, acknowledged) = Default::default();
    let mut life =
        Life { sandbox, rng: sweep::rng(), day: 21_000, lengths, kills, chats, acknowledged };
    for number in 0.. {
        life.step(number);
        life.check();
        if life.kills.values().sum::<usize>() == KILLS {
            break;
        }
    }
    life.lengths.clear();
    assert!(life.run(IMPORT, "") && life.run(ROUND, ""));
    life.acknowledged.append(&mut life.chats);
    life.check();

    let sandbox = &life.sandbox;
    audit::journal_agrees(sandbox, "news", SKILL);
    audit::tidiness(sandbox);
    let mut days: BTreeMap<String, usize> = BTreeMap::new();
    for line in audit::journal(sandbox, "news").iter().filter(|line| line["outcome"] == "kept") {
        *days.entry(line["at"].as_str().unwrap()[..10].into()).or_default() += 1;
    }
    assert!(days.len() > 1 && days.values().all(|&rounds| rounds <= LIMIT), "{days:?}");
    let booked: usize = audit::ledger(sandbox).values().map(|(_, calls)| calls).sum();
    assert!(booked >= server.count());
    let (kills, cases) = (&life.kills, life.acknowledged.len());
    sweep::tell(format_args!("{kills:?}; {cases} cases acknowledged; keeps by day: {days:?}"));
}
