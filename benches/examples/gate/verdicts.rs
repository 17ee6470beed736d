//! Whether a verdict is honest: its interval holds the truth, and a harmed answer holds it back.

use std::io::Write;

use rand::RngExt;
use skillopt_core::Outcome::{Kept, Staged};
use skillopt_core::Report;

use crate::rig::{Others, Rig, Truth};
use crate::world::Scale::{self, FiveSteps, Noisy, PassFail};
use crate::world::{Random, mean, random};
use crate::{Args, Outcome, header, row};

/// Cases by their levels, as `[before, after]` the edit.
#[derive(Clone, Copy)]
struct World {
    scale: Scale,
    usual: [f64; 2],
    /// The share of cases that go from passing to failing instead.
    broken: f64,
}

/// The share of intervals that hold the true gain, and their mean width.
pub async fn coverage(args: &Args, out: &mut impl Write) -> Outcome {
    let worlds = [
        ("noise 0.10, +0.05", Noisy(0.1), [0.6, 0.65], 0.0),
        ("1 to 5, no change", FiveSteps(0.15), [0.6, 0.6], 0.0),
        ("pass/fail, no change", PassFail, [0.5, 0.5], 0.0),
        ("pass/fail, +0.1", PassFail, [0.5, 0.6], 0.0),
        ("pass/fail, +0.8", PassFail, [0.1, 0.9], 0.0),
        ("no noise, 87% fixed and 13% broken", PassFail, [0.0, 1.0], 0.13),
        ("noise 0.05, +0.1 and 5% broken", Noisy(0.05), [0.6, 0.7], 0.05),
    ];
    header(out, "World", &["12 cases", "20 cases", "100 cases"])?;
    for ((name, scale, usual, broken), line) in worlds.into_iter().zip(50..) {
        let (world, mut cells) = (World { scale, usual, broken }, Vec::new());
        for cases in [12, 20, 100] {
            let (mut held, mut widths) = (Vec::new(), Vec::new());
            for round in 0..args.rounds {
                let random = random([args.seed, line, cases as u64, round]);
                let (report, truth) = world.round(cases, None, random).await?;
                let [low, high] = report.interval.ok_or("a round gave no interval")?;
                held.push((low..=high).contains(&truth));
                widths.push(high - low);
            }
            cells.push(format!("{} ({:.2})", percent(held), mean(widths)));
        }
        row(out, name, &cells)?;
    }
    Ok(())
}

/// A plain win on one metric, while the others are noise, with and without one harmed answer.
pub async fn harm(args: &Args, out: &mut impl Write) -> Outcome {
    let world = World { scale: PassFail, usual: [0.1, 0.9], broken: 0.0 };
    let noises = [
        ("1 to 5, noise 0.15", FiveSteps(0.15), 0.75),
        ("1 to 5, noise 0.30", FiveSteps(0.3), 0.6),
        ("pass/fail, 90% passing", PassFail, 0.9),
        ("pass/fail, 50% passing", PassFail, 0.5),
    ];
    let titles =
        ["None of 11", "None of 40", "1 of 12", "1 of 20", "1 of 40", "Kept within 15 pairs"];
    header(out, "The other metrics", &titles)?;
    for ((name, scale, level), line) in noises.into_iter().zip(70..) {
        let (mut cells, mut quick) = (Vec::new(), Vec::new());
        let columns = [(11, false), (40, false), (12, true), (20, true), (40, true)];
        for ((cases, is_harmed), column) in columns.into_iter().zip(0..) {
            let (mut staged, mut replays) = (Vec::new(), Vec::new());
            for round in 0..args.rounds {
                let mut random = random([args.seed, line, column, round]);
                let harmed = is_harmed.then(|| random.random_range(0..cases));
                let others = Some(Others { scale, level, harmed });
                let (report, _) = world.round(cases, others, random).await?;
                staged.push(report.outcome == Staged);
                replays.push(report.replays as f64);
                if column == 0 {
                    quick.push(report.outcome == Kept && report.replays <= 2 * 15);
                }
            }
            cells.push(format!("{} ({:.0})", percent(staged), mean(replays)));
        }
        cells.push(percent(quick));
        row(out, name, &cells)?;
    }
    Ok(())
}

fn percent(events: Vec<bool>) -> String {
    format!("{:.1}%", 100.0 * mean(events.into_iter().map(f64::from)))
}

/// The share of changes that `check` fails, on 20 cases whose levels differ.
pub async fn check(args: &Args, out: &mut impl Write) -> Outcome {
    header(out, "Scores", &["No change", "Costs 0.05", "Costs 0.10"])?;
    let scales = [
        ("Noise 0.10", Noisy(0.1)),
        ("1 to 5, noise 0.15", FiveSteps(0.15)),
        ("Pass or fail", PassFail),
    ];
    for ((name, scale), line) in scales.into_iter().zip(90..) {
        let mut cells = Vec::new();
        for (cost, column) in [0.0, 0.05, 0.1].into_iter().zip(0..) {
            let mut failed = Vec::new();
            for round in 0..args.rounds {
                let mut random = random([args.seed, line, column, round]);
                let rig = Rig::new(Truth {
                    start: (0..20).map(|_| random.random_range(0.5..0.85)).collect(),
                    scales: vec![scale; 20],
                    failures: 0.0,
                    ideas: Box::new(move |live, _| vec![-cost; live.len()]),
                    others: None,
                    random,
                })?;
                rig.record((0..20).map(|case| (case, skillopt_core::Signal::Satisfied)))?;
                failed.push(rig.check_fails().await?);
            }
            cells.push(percent(failed));
        }
        row(out, name, &cells)?;
    }
    Ok(())
}

impl World {
    /// One real round on a supplied edit, and the true gain of the first metric on its cases.
    async fn round(
        self,
        cases: usize,
        others: Option<Others>,
        mut random: Random,
    ) -> Outcome<(Report, f64)> {
        let draw = |_| if random.random_bool(self.broken) { [1.0, 0.0] } else { self.usual };
        let levels: Vec<[f64; 2]> = (0..cases).map(draw).collect();
        let gain = |&[old, new]: &[f64; 2]| self.scale.expected(new) - self.scale.expected(old);
        let truth = mean(levels.iter().map(gain));
        let rig = Rig::new(Truth {
            start: levels.iter().map(|[old, _]| *old).collect(),
            scales: vec![self.scale; cases],
            failures: 0.0,
            ideas: Box::new(move |_, _| levels.iter().map(|[old, new]| new - old).collect()),
            others,
            random,
        })?;
        rig.record_usual(cases, 4)?;
        Ok((rig.round(true).await?, truth))
    }
}
