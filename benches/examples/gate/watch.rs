//! The error rates of the alarms that undo a kept edit, and of the intervals in reports.

use std::io::Write;

use rand::RngExt;
use skillopt_eval::stats::{auc, dropped_beyond, mean_interval, reactions_worsened};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::world::{Random, SPREAD, Scale, normal, random};
use crate::{Args, Outcome, header, row};

pub fn report(args: &Args, out: &mut impl Write) -> Outcome {
    let mut random = random([args.seed, 0, 0, 0]);
    let mut share = |event: &dyn Fn(&mut Random) -> bool| {
        let count = (0..args.rounds).filter(|_| event(&mut random)).count();
        format!("{:.1}%", 100.0 * count as f64 / args.rounds as f64)
    };

    let rates = ["20% → 20%", "50% → 50%", "20% → 40%", "20% → 60%", "10% → 90%"];
    header(out, "Reactions before, after", &rates)?;
    for (before, after) in [(10, 10), (20, 20), (50, 40), (200, 320)] {
        let cells = [[0.2, 0.2], [0.5, 0.5], [0.2, 0.4], [0.2, 0.6], [0.1, 0.9]]
            .map(|rates| share(&|random| reactions_alarm([before, after], rates, random)));
        row(out, format!("{before}, {after}"), &cells)?;
    }

    header(out, "Measurements of 20 cases", &["0", "-0.04", "-0.10", "-0.15", "-0.30"])?;
    for (name, scale) in [("noise 0.10", Scale::Noisy(0.1)), ("pass/fail", Scale::PassFail)] {
        for looks in [1, 30] {
            let cells = [0.0, -0.04, -0.1, -0.15, -0.3]
                .map(|effect| share(&|random| measurement_alarm(effect, scale, looks, random)));
            row(out, format!("{looks}, {name}"), &cells)?;
        }
    }

    header(out, "95% interval covers", &["5 cases", "20 cases", "100 cases"])?;
    for (name, level, scale) in [
        ("mean 0.6, noise 0.10", 0.6, Scale::Noisy(0.1)),
        ("mean 0.5, pass/fail", 0.5, Scale::PassFail),
        ("mean 0.9, pass/fail", 0.9, Scale::PassFail),
    ] {
        let covers = |cases, random: &mut Random| {
            let scores: Vec<f64> = (0..cases).map(|_| scale.draw(level, random)).collect();
            within(mean_interval(&scores).1, level)
        };
        row(out, name, &[5, 20, 100].map(|cases| share(&|random| covers(cases, random))))?;
    }
    for area in [0.5, 0.9] {
        let cells = [5, 20, 100].map(|cases| share(&|random| auc_covers(area, cases, random)));
        row(out, format!("AUC {area}"), &cells)?;
    }
    Ok(())
}

/// Whether the alarm goes off when it is asked after every reaction.
fn reactions_alarm(counts: [usize; 2], rates: [f64; 2], random: &mut Random) -> bool {
    let [before, after]: [Vec<bool>; 2] = [0, 1]
        .map(|period| (0..counts[period]).map(|_| random.random_bool(rates[period])).collect());
    (1..=after.len()).any(|seen| reactions_worsened(&before, &after[..seen]))
}

/// Whether any of so many measurements undoes an edit to a skill that scored 0.8. All are of the
/// same cases.
fn measurement_alarm(effect: f64, scale: Scale, looks: u32, random: &mut Random) -> bool {
    let kept: Vec<f64> = (0..20).map(|_| 0.8 + effect + SPREAD * normal(random)).collect();
    (1..=looks).any(|look| {
        let pair = |&level: &f64| (scale.draw(0.8, random), scale.draw(level, random));
        dropped_beyond(&kept.iter().map(pair).collect::<Vec<_>>(), 0.05, look)
    })
}

/// With normal scores, and two fifths of the answers disliked.
fn auc_covers(area: f64, cases: usize, random: &mut Random) -> bool {
    let gap = Normal::standard().inverse_cdf(area) * std::f64::consts::SQRT_2;
    let disliked: Vec<f64> = (0..cases * 2 / 5).map(|_| normal(random)).collect();
    let liked: Vec<f64> = (disliked.len()..cases).map(|_| gap + normal(random)).collect();
    auc(&liked, &disliked).is_some_and(|(_, interval)| within(interval, area))
}

fn within([low, high]: [f64; 2], value: f64) -> bool {
    (low..=high).contains(&value)
}
