//! How often one round keeps an edit of a known worth, and at what cost.

use std::io::Write;

use rand::RngExt;

use crate::rig::{Rig, Truth};
use crate::rivals::Rival;
use crate::world::{Random, SPREAD, Scale, normal, random};
use crate::{Args, Outcome, header, row};

/// A kind of skill and edit. Pairs are `[complaints, other cases]`.
#[derive(Clone, Copy)]
struct World {
    /// The least and the most.
    cases: [usize; 2],
    complaints: [usize; 2],
    levels: [f64; 2],
    scales: [Scale; 2],
    effects: [f64; 2],
    spread: f64,
    /// Whether one complaint alone gets the effect.
    lucky: bool,
    failures: f64,
    /// Whether the edit is given, or drafted and screened by the round.
    supplied: bool,
}

const USUAL: World = World {
    cases: [20, 20],
    complaints: [4, 4],
    levels: [0.6, 0.6],
    scales: [Scale::Noisy(0.1); 2],
    effects: [0.0, 0.0],
    spread: SPREAD,
    lucky: false,
    failures: 0.0,
    supplied: true,
};
const PASS_FAIL: [Scale; 2] = [Scale::PassFail; 2];
const FIRST_WEEKS: World =
    World { cases: [12, 20], complaints: [3, 5], levels: [0.3, 0.8], ..USUAL };

/// The gate and the other rules, on edits of four sizes.
pub async fn rules(args: &Args, out: &mut impl Write) -> Outcome {
    header(out, "Rule", &["-0.05", "0", "+0.05", "+0.08"])?;
    let worlds = [-0.05, 0.0, 0.05, 0.08].map(|effect| World { effects: [effect; 2], ..USUAL });
    row(out, "skillopt, `--candidate`", &cells(args, 1, &worlds).await?)?;
    // The proposer takes four of these complaints, which leaves the gate the same cases as above.
    let proposed =
        worlds.map(|w| World { cases: [24, 24], complaints: [8, 8], supplied: false, ..w });
    row(out, "skillopt, proposed edit", &cells(args, 2, &proposed).await?)?;
    for rival in [
        Rival::HigherMean(10),
        Rival::HigherMean(30),
        Rival::OneError,
        Rival::TTest,
        Rival::SignBetting,
    ] {
        row(out, rival, &worlds.map(|world| world.under(rival, args)))?;
    }
    Ok(())
}

/// Edits that must not be kept, in worlds that could fool a test.
pub async fn useless(args: &Args, out: &mut impl Write) -> Outcome {
    let (noisy, steps) = (|noise| [Scale::Noisy(noise); 2], [Scale::FiveSteps(0.15); 2]);
    let worlds = [
        ("10 cases", World { cases: [10, 10], ..USUAL }),
        ("100 cases", World { cases: [100, 100], ..USUAL }),
        ("every case a complaint", World { complaints: [20, 20], ..USUAL }),
        ("noise 0.20", World { scales: noisy(0.2), ..USUAL }),
        ("pass/fail", World { scales: PASS_FAIL, ..USUAL }),
        ("pass/fail, 95% passing", World { scales: PASS_FAIL, levels: [0.95; 2], ..USUAL }),
        ("1 to 5, with ties", World { scales: steps, ..USUAL }),
        ("1 to 5, mostly 5", World { scales: steps, levels: [0.95; 2], ..USUAL }),
        (
            "the candidate's replays fail a third of the time",
            World { failures: 1.0 / 3.0, ..USUAL },
        ),
        ("no noise, effect varying by 0.15", World { scales: noisy(0.0), spread: 0.15, ..USUAL }),
        (
            "+0.4 on the complaints, -0.1 on the rest",
            World { levels: [0.3, 0.7], effects: [0.4, -0.1], ..USUAL },
        ),
        (
            "+0.6 on one complaint alone",
            World { levels: [0.3, 0.7], effects: [0.6, 0.0], lucky: true, ..USUAL },
        ),
    ];
    header(out, "World", &["Kept (replays)"])?;
    for ((name, world), line) in worlds.into_iter().zip(10..) {
        row(out, name, &cells(args, line, &[world]).await?)?;
    }
    Ok(())
}

/// Few cases, fewer complaints, and an edit that helps only those.
pub async fn first_weeks(args: &Args, out: &mut impl Write) -> Outcome {
    let worlds = [
        ("noise 0.10", FIRST_WEEKS),
        (
            "noise 0.25 on complaints, 0.05 elsewhere",
            World { scales: [0.25, 0.05].map(Scale::Noisy), ..FIRST_WEEKS },
        ),
        ("pass/fail", World { scales: PASS_FAIL, ..FIRST_WEEKS }),
    ];
    let titles = ["`--candidate`, 0", "`--candidate`, +0.4", "Proposed, 0", "Proposed, +0.4"];
    header(out, "Scores", &titles)?;
    for ((name, world), line) in worlds.into_iter().zip(30..) {
        let worlds = [(true, 0.0), (true, 0.4), (false, 0.0), (false, 0.4)]
            .map(|(supplied, fix)| World { supplied, effects: [fix, 0.0], ..world });
        row(out, name, &cells(args, line, &worlds).await?)?;
    }
    Ok(())
}

async fn cells(args: &Args, line: u64, worlds: &[World]) -> Outcome<Vec<String>> {
    let mut cells = Vec::new();
    for (world, column) in worlds.iter().zip(0..) {
        let mut results = Vec::new();
        for round in 0..args.rounds {
            results.push(world.round(random([args.seed, line, column, round])).await?);
        }
        cells.push(cell(&results));
    }
    Ok(cells)
}

/// The share kept and the mean replays.
fn cell(results: &[(bool, usize)]) -> String {
    let kept = results.iter().filter(|(kept, _)| *kept).count() as f64;
    let replays = results.iter().map(|(_, replays)| replays).sum::<usize>() as f64;
    let rounds = results.len() as f64;
    format!("{:.1}% ({:.0})", 100.0 * kept / rounds, replays / rounds)
}

impl World {
    /// One real round: whether the edit was kept unasked, and the gate's replays.
    async fn round(self, mut random: Random) -> Outcome<(bool, usize)> {
        let [cases, complaints] =
            [self.cases, self.complaints].map(|[a, b]| random.random_range(a..=b));
        let kind = move |case: usize| usize::from(case >= complaints);
        let effect = move |case: usize, random: &mut Random| {
            let usual = self.effects[if self.lucky && case > 0 { 1 } else { kind(case) }];
            usual + self.spread * normal(random)
        };
        let rig = Rig::new(Truth {
            start: (0..cases).map(|case| self.levels[kind(case)]).collect(),
            scales: (0..cases).map(|case| self.scales[kind(case)]).collect(),
            failures: self.failures,
            ideas: Box::new(move |_, random| (0..cases).map(|case| effect(case, random)).collect()),
            others: None,
            random,
        })?;
        rig.record_usual(cases, complaints)?;
        let report = rig.round(self.supplied).await?;
        Ok((report.outcome == skillopt_core::Outcome::Kept, report.replays))
    }

    /// Another rule's cell, for a world whose cases are all alike.
    fn under(self, rival: Rival, args: &Args) -> String {
        let decide = |round| {
            let mut random = random([args.seed, 0, self.effects[1].to_bits(), round]);
            let (level, scale) = (self.levels[1], self.scales[1]);
            let edited: Vec<f64> = (0..self.cases[0])
                .map(|_| level + self.effects[1] + self.spread * normal(&mut random))
                .collect();
            let pairs =
                edited.iter().cycle().map(|&new| [level, new].map(|l| scale.draw(l, &mut random)));
            let ruling = rival.decide(pairs);
            (ruling.kept, ruling.replays)
        };
        cell(&(0..args.rounds).map(decide).collect::<Vec<_>>())
    }
}
