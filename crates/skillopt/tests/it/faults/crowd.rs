//! Sixteen processes at once in one workspace.

use std::sync::Barrier;

use super::{audit, stage, sweep};
use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, verdict};

const SKILLS: [&str; 4] = ["news", "tides", "trains", "weather"];
const LIMIT: usize = 3;
/// Each recorder and importer runs so many times.
const TURNS: usize = 4;

/// What one of the crowd was told.
#[derive(Default)]
struct Told {
    /// The cases that it brought, with their skills.
    cases: Vec<(&'static str, String)>,
    stored: u64,
    kept: usize,
}

/// For each skill, one records, one imports, and two run a round.
fn work(sandbox: &Sandbox, worker: usize) -> Told {
    let (skill, mut told) = (SKILLS[worker % 4], Told::default());
    if worker >= 8 {
        let report = sandbox.run(&["round", skill, "--json"]).ok().json();
        told.kept = usize::from(verdict(&report)[0] == "kept");
        return told;
    }
    for turn in 0..TURNS {
        let (skill, number) = (SKILLS[(worker + turn / 2) % 4], worker * TURNS + turn);
        let (input, count) = if worker < 4 {
            let input = format!("said-{number}");
            let stdin = stage::records(std::slice::from_ref(&input));
            (
                input,
                sandbox.pipe(&["record", skill, "--json"], stdin).ok().json()["recorded"].take(),
            )
        } else {
            let input = stage::chat(sandbox, skill, number, Some("Thanks!"));
            (input, sandbox.run(&["import", "--no-model", "--json"]).ok().json()["imported"].take())
        };
        told.cases.push((skill, input));
        told.stored += count.as_u64().unwrap();
    }
    told
}

#[test]
fn sixteen_processes_record_import_and_run_rounds() {
    let server = script::server();
    let (sandbox, ready) = (&stage::workspace(&server, &SKILLS, LIMIT), &Barrier::new(16));
    let told = std::thread::scope(|scope| {
        let start = |worker| {
            scope.spawn(move || {
                ready.wait();
                work(sandbox, worker)
            })
        };
        std::array::from_fn::<_, 16, _>(start).map(|worker| worker.join().unwrap())
    });
    let cases: Vec<_> = told.iter().flat_map(|told| &told.cases).collect();
    assert_eq!(told.iter().map(|told| told.stored).sum::<u64>(), cases.len() as u64);
    for (skill, input) in &cases {
        assert_eq!(audit::inputs(sandbox, skill, "cases.jsonl").get(input), Some(&1), "{input}");
    }
    for skill in SKILLS {
        audit::journal_agrees(sandbox, skill, SKILL);
        audit::log_agrees(sandbox, skill);
    }
    let story: Vec<_> = SKILLS.iter().flat_map(|skill| audit::story(sandbox, skill)).collect();
    let kept = story.iter().filter(|line| line.ends_with("kept")).count();
    assert!(kept > 0 && kept == told.iter().map(|told| told.kept).sum::<usize>(), "{story:?}");
    assert_eq!(story.len(), LIMIT, "{story:?}");
    assert_eq!(Vec::from_iter(audit::ledger(sandbox).into_values()), [(LIMIT, server.count())]);
    audit::tidiness(sandbox);
    sweep::tell(format_args!("{} cases, {story:?}", cases.len()));
}
