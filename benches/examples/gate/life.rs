//! A skill's first 90 rounds, under skillopt and under other rules.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;
use rand::seq::SliceRandom;
use skillopt_core::{Origin, Reason, Signal};
use statrs::distribution::{Continuous, ContinuousCDF, Normal};
use statrs::statistics::Statistics;

use crate::rig::{Rig, Truth};
use crate::rivals::Rival;
use crate::world::{Random, SPREAD, Scale, exponential, mean, normal, random};
use crate::{Args, Outcome, header, plot, row};

const ROUNDS: usize = 90;
const FIRST_CASES: usize = 20;
/// Before each round.
const NEW_CASES: usize = 2;
const CASES: usize = FIRST_CASES + NEW_CASES * ROUNDS;
const NOISE: f64 = 0.1;
const SCALE: Scale = Scale::Noisy(NOISE);
/// The first version's mean level, and the standard deviation between cases.
const START: [f64; 2] = [0.3, 0.1];
/// Above this level, good edits shrink with the room that is left.
const CROWDED: f64 = 0.6;

/// What happened to one skill.
#[derive(Default)]
struct Life {
    /// `[true, reported]` after each round.
    scores: Vec<[f64; 2]>,
    added: usize,
    /// Added, though they did not raise the true score.
    useless: usize,
    dropped: usize,
    replays: usize,
}

pub async fn report(args: &Args, out: &mut impl Write) -> Outcome {
    let mut ours = Vec::new();
    for run in 0..args.lives {
        ours.push(under_skillopt(random([args.seed, 90, 0, run])).await?);
    }
    let budget = mean(ours.iter().map(|life| life.replays as f64)) / ROUNDS as f64;
    let pairs = |drafts: f64| (budget / 2.0 / drafts).ceil() as usize;
    let mut rules = vec![("skillopt".to_owned(), ours)];
    for (name, rival, drafts) in [
        ("higher mean, same budget".into(), Rival::HigherMean(pairs(1.0)), 1),
        ("the same, split over 3 drafts".into(), Rival::HigherMean(pairs(3.0)), 3),
    ]
    .into_iter()
    .chain([Rival::HigherMean(10), Rival::OneError, Rival::TTest].map(|r| (r.to_string(), r, 1)))
    {
        let life = |run| under_rival(rival, drafts, random([args.seed, 90, 0, run]));
        rules.push((name, (0..args.lives).map(life).collect()));
    }

    let titles = [
        "True score at the end",
        "Edits kept",
        "Useless ones",
        "Rules dropped",
        "Replays a round",
        "Reported - true",
        "Absolute error",
    ];
    header(out, "Rule", &titles)?;
    for (name, lives) in &rules {
        row(out, name, &summary(lives))?;
    }
    if let Some(path) = &args.plot {
        let panels: Vec<_> =
            rules.iter().map(|(name, lives)| (name.clone(), course(lives))).collect();
        std::fs::write(path, plot::svg(&panels)?)?;
    }
    Ok(())
}

fn summary(lives: &[Life]) -> [String; 7] {
    let ends = || lives.iter().map(|life| life.scores[ROUNDS - 1][0]);
    let count = |of: fn(&Life) -> usize| mean(lives.iter().map(|life| of(life) as f64));
    let errors =
        || lives.iter().flat_map(|life| &life.scores).map(|[truth, reported]| reported - truth);
    [
        format!("{:.3} ± {:.3}", mean(ends()), (ends().variance() / lives.len() as f64).sqrt()),
        format!("{:.1}", count(|life| life.added)),
        format!("{:.1}", count(|life| life.useless)),
        format!("{:.1}", count(|life| life.dropped)),
        format!("{:.0}", count(|life| life.replays) / ROUNDS as f64),
        format!("{:+.3}", mean(errors())),
        format!("{:.3}", mean(errors().map(f64::abs))),
    ]
}

/// The mean `[true, reported]` score after each round.
fn course(lives: &[Life]) -> Vec<[f64; 2]> {
    let at =
        |round: usize| [0, 1].map(|line| mean(lives.iter().map(|life| life.scores[round][line])));
    (0..ROUNDS).map(at).collect()
}

fn first_levels(random: &mut Random) -> Vec<f64> {
    (0..CASES).map(|_| START[0] + START[1] * normal(random)).collect()
}

/// An edit's effect on each case. The share of good ones falls from 35% to 10%; they average +0.05.
/// Another 30% change nothing on the whole, and the rest average -0.03.
fn idea(round: usize, levels: &[f64], random: &mut Random) -> Vec<f64> {
    let good = 0.35 - 0.25 * round as f64 / (ROUNDS - 1) as f64;
    let room = ((1.0 - mean(levels.iter().copied())) / (1.0 - CROWDED)).clamp(0.0, 1.0);
    let effect = match random.random::<f64>() {
        luck if luck < good => 0.05 * room * exponential(random),
        luck if luck < good + 0.3 => 0.0,
        _ => -0.03 * exponential(random),
    };
    let quirks: Vec<f64> = levels.iter().map(|_| SPREAD * normal(random)).collect();
    let drift = mean(quirks.iter().copied());
    quirks.iter().map(|quirk| effect + quirk - drift).collect()
}

/// The score that endless replays of every case, past and future, would give.
fn true_score(levels: &[f64]) -> f64 {
    // The mean of max(0, level + noise).
    let above_zero = |level: f64| {
        let (bell, z) = (Normal::standard(), level / NOISE);
        level * bell.cdf(z) + NOISE * bell.pdf(z)
    };
    mean(levels.iter().map(|&level| above_zero(level) - above_zero(level - 1.0)))
}

impl Life {
    fn count_addition(&mut self, before: &[f64], after: &[f64]) {
        self.added += 1;
        self.useless += usize::from(mean(after.iter().zip(before).map(|(a, b)| a - b)) < 1e-9);
    }
}

async fn under_skillopt(mut random: Random) -> Outcome<Life> {
    let (round, mut life) = (Arc::new(AtomicUsize::new(0)), Life::default());
    let now = Arc::clone(&round);
    let rig = Rig::new(Truth {
        start: first_levels(&mut random),
        scales: vec![SCALE; CASES],
        failures: 0.0,
        others: None,
        ideas: Box::new(move |levels, random| idea(now.load(Ordering::Relaxed), levels, random)),
        random: crate::world::random(random.random()),
    })?;
    let mut recorded = 0;
    for number in 0..ROUNDS {
        round.store(number, Ordering::Relaxed);
        let (before, cases) = (rig.levels(), FIRST_CASES + NEW_CASES * (number + 1));
        rig.record((recorded..cases).map(|case| (case, reaction(&before, case, &mut random))))?;
        recorded = cases;
        let (report, after) = (rig.round(false).await?, rig.levels());
        match (report.reason, report.origin) {
            (Reason::Better, Origin::Prune) => life.dropped += 1,
            (Reason::Better, _) => life.count_addition(&before, &after),
            _ => {}
        }
        let truth = true_score(&after);
        // Until a round has run there is no score to be wrong about.
        life.scores.push([truth, rig.baseline_score()?.unwrap_or(truth)]);
    }
    Ok(Life { replays: rig.replays(), ..life })
}

/// Users complain of an answer well below what they are used to, and praise one well above.
fn reaction(levels: &[f64], case: usize, random: &mut Random) -> Signal {
    match SCALE.draw(levels[case], random) - true_score(levels) {
        surprise if surprise < -0.1 => Signal::Negative,
        surprise if surprise > 0.2 => Signal::Praise,
        _ => Signal::Satisfied,
    }
}

/// Each round tests `drafts` edits on random cases, keeps the best that passes, and reports the
/// score that the live version had in that test.
fn under_rival(rival: Rival, drafts: usize, mut random: Random) -> Life {
    let (mut levels, mut life) = (first_levels(&mut random), Life::default());
    for round in 0..ROUNDS {
        let mut cases: Vec<usize> = (0..FIRST_CASES + NEW_CASES * (round + 1)).collect();
        cases.shuffle(&mut random);
        let mut tests = Vec::new();
        for _ in 0..drafts {
            let effects = idea(round, &levels, &mut random);
            let edited: Vec<f64> =
                levels.iter().zip(effects).map(|(level, by)| level + by).collect();
            let pair =
                |&case: &usize| [levels[case], edited[case]].map(|l| SCALE.draw(l, &mut random));
            let ruling = rival.decide(cases.iter().cycle().map(pair));
            life.replays += ruling.replays;
            tests.push((ruling, edited));
        }
        let mut reported = mean(tests.iter().map(|(ruling, _)| ruling.scores[0]));
        tests.retain(|(ruling, _)| ruling.kept);
        if let Some((ruling, edited)) =
            tests.into_iter().max_by(|a, b| a.0.scores[1].total_cmp(&b.0.scores[1]))
        {
            life.count_addition(&levels, &edited);
            (levels, reported) = (edited, ruling.scores[1]);
        }
        life.scores.push([true_score(&levels), reported]);
    }
    life
}
