//! The gate against scripted replays, then against simulated noise.

use std::collections::HashSet;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

mod verdicts;

const RULES: Rules = Rules { min_cases: 10, max_drop: 0.05, max_pairs: usize::MAX, aim: Aim::Gain };

/// `cases` strata: first the complaints, then the praised ones.
fn strata(cases: usize, complaints: usize, praised: usize) -> Vec<Stratum> {
    let mut strata = vec![Stratum::Complaint; complaints];
    strata.resize(complaints + praised, Stratum::Praised);
    strata.resize(cases, Stratum::Other);
    strata
}

fn gate(cases: usize, complaints: usize, praised: usize) -> Gate {
    Gate::new(strata(cases, complaints, praised), vec![1.0], RULES, 1)
}

fn pair(baseline: f64, candidate: f64) -> Option<Pair> {
    Some(Pair { baseline: vec![baseline], candidate: vec![candidate] })
}

/// Drives a gate to its verdict, checks what holds of every result, and lists the cases asked for.
pub fn run(
    mut gate: Gate,
    mut replay: impl FnMut(usize) -> Option<Pair>,
) -> (Comparison, Vec<usize>) {
    let mut asked = Vec::new();
    let result = loop {
        match gate.next() {
            Step::Done(result) => break result,
            Step::Replay(cases) => {
                assert!(!cases.is_empty());
                cases.iter().for_each(|&case| gate.record(case, replay(case)));
                asked.extend(cases);
            }
        }
    };
    let (gain, [low, high]) = (result.candidate - result.baseline, result.interval);
    assert!(-1.0 <= low && low <= gain + 1e-6 && gain - 1e-6 <= high && high <= 1.0, "{result:?}");
    let [baseline, candidate] = result.score_intervals;
    assert!([[low, high], baseline, candidate].iter().all(|[low, high]| low < high), "{result:?}");
    assert!(result.verdict == Verdict::Better || result.harmed.is_empty(), "{result:?}");
    assert!(result.verdict != Verdict::Unproven || low <= 0.0, "{result:?}");
    assert!(result.verdict == Verdict::TooFewPairs || result.cases >= gate.rules.min_cases);
    assert!(result.pairs <= gate.rules.max_pairs);
    (result, asked)
}

#[test]
fn a_clear_win_costs_ten_pairs_whatever_the_cases() {
    for (cases, complaints, praised) in
        [(10, 0, 0), (12, 3, 2), (20, 20, 0), (40, 9, 31), (1000, 5, 70)]
    {
        let (result, asked) = run(gate(cases, complaints, praised), |_| pair(0.0, 1.0));
        assert_eq!((result.cause, result.cases, asked.len()), (Cause::GainProven, 10, 10));
    }
}

#[test]
fn a_large_win_with_ties_or_a_small_loss_ends_at_the_first_look() {
    for odd_ones in [[1.0, 1.0], [1.0, 0.85]] {
        for seed in 0..20 {
            let gate = Gate::new(strata(12, 3, 2), vec![1.0], RULES, seed);
            let mut odd_ones = odd_ones.iter();
            let mut replay = |case| (case > 4).then(|| odd_ones.next()).flatten();
            let (result, _) =
                run(gate, |case| replay(case).map_or(pair(0.0, 1.0), |&s| pair(1.0, s)));
            assert_eq!((result.verdict, result.pairs), (Verdict::Better, 10));
        }
    }
}

#[test]
fn min_cases_sets_the_first_look() {
    let gate = Gate::new(strata(80, 4, 4), vec![1.0], Rules { min_cases: 50, ..RULES }, 1);
    let (result, _) = run(gate, |_| pair(0.0, 1.0));
    assert_eq!((result.verdict, result.cases, result.pairs), (Verdict::Better, 50, 50));
}

#[test]
fn a_low_min_cases_can_keep_but_not_on_one_case() {
    for (cases, verdict) in
        [(0, Verdict::TooFewPairs), (1, Verdict::Unproven), (3, Verdict::Better)]
    {
        let gate = Gate::new(strata(cases, 0, 0), vec![1.0], Rules { min_cases: 1, ..RULES }, 1);
        assert_eq!(run(gate, |_| pair(0.0, 1.0)).0.verdict, verdict);
    }
}

#[test]
fn identical_scores_stop_once_every_complaint_was_seen() {
    let (result, asked) = run(gate(20, 3, 2), |_| pair(0.3, 0.1 + 0.2));
    assert_eq!((result.cause, asked.len(), result.near_miss), (Cause::NoDifference, 10, false));

    let (result, asked) = run(gate(100, 9, 2), |_| pair(0.5, 0.5));
    assert_eq!((result.cause, result.cases), (Cause::NoDifference, asked.len()));
    assert!((0..9).all(|complaint| asked.contains(&complaint)) && asked.len() <= 15);
}

#[test]
fn deterministic_replays_are_only_probed() {
    let (result, asked) = run(gate(12, 3, 2), |case| pair(0.5, [0.7, 0.7, 0.3][case % 3]));
    assert_eq!((result.verdict, result.cases, asked.len()), (Verdict::Unproven, 12, 16));
}

#[test]
fn a_deterministic_fix_of_the_complaints_is_kept() {
    for (cases, complaints, fixed) in [(10, 2, 2), (18, 2, 2), (12, 3, 2), (20, 5, 5), (1000, 3, 3)]
    {
        let replay = |case| pair(0.5, if case < fixed { 0.9 } else { 0.5 });
        let (result, _) = run(gate(cases, complaints, 2), replay);
        assert_eq!(result.cause, Cause::GainProven, "{fixed} of {complaints} in {cases}");
        assert!(result.cases >= cases.min(20) && result.pairs <= result.cases + 4);
    }
}

#[test]
fn oversampled_complaints_do_not_inflate_the_means() {
    let (result, _) = run(gate(200, 4, 2), |case| pair(if case < 4 { 0.0 } else { 1.0 }, 1.0));
    assert!((result.baseline - 0.98).abs() < 1e-9 && (result.candidate - 1.0).abs() < 1e-9);
}

#[test]
fn one_case_cannot_carry_an_edit() {
    for complaints in 0..4 {
        let replay = |case| pair(0.0, if case == 0 { 1.0 } else { 0.0 });
        assert_eq!(run(gate(10, complaints, 0), replay).0.verdict, Verdict::Unproven);
    }
}

#[test]
fn a_fix_that_the_other_cases_pay_for_is_not_kept() {
    let (result, _) = run(gate(20, 4, 0), |case| pair(0.5, if case < 4 { 0.9 } else { 0.4 }));
    assert_eq!(result.verdict, Verdict::Unproven);
}

#[test]
fn a_win_may_cost_a_metric_a_little_but_not_wreck_it() {
    for (second, cause) in [(0.72, Cause::GainProven), (0.3, Cause::MetricWrecked(1))] {
        let gate = Gate::new(strata(20, 3, 2), vec![0.8, 0.2], RULES, 1);
        let scores = Pair { baseline: vec![0.4, 0.8], candidate: vec![0.9, second] };
        let (result, _) = run(gate, |_| Some(scores.clone()));
        assert_eq!((result.cause, result.pairs), (cause, 10));
        assert!((result.metrics[1][1] - second).abs() < 1e-9);
    }
}

#[test]
fn a_win_that_wrecks_the_praised_cases_is_worse() {
    for (cases, praised) in [(20, 1), (20, 3), (20, 9), (300, 4)] {
        let replay = |case| if case < praised { pair(0.9, 0.3) } else { pair(0.2, 0.9) };
        assert_eq!(run(gate(cases, 0, praised), replay).0.cause, Cause::PraisedWrecked);
    }
}

#[test]
fn one_unlucky_replay_of_a_praised_case_is_checked_and_forgiven() {
    let mut unlucky = true;
    let (result, _) = run(gate(20, 0, 2), |case| match case {
        0 | 1 if std::mem::take(&mut unlucky) => pair(1.0, 0.5),
        0 | 1 => pair(1.0, 1.0),
        _ => pair(0.0, 1.0),
    });
    assert!(result.verdict == Verdict::Better && result.pairs > 10, "{result:?}");
}

#[test]
fn max_drop_is_relative_and_stops_the_replays() {
    let (result, _) = run(gate(20, 3, 2), |_| pair(0.4, 0.37));
    assert_eq!((result.cause, result.pairs), (Cause::BeyondMaxDrop, 10));
    assert_eq!(run(gate(20, 3, 2), |_| pair(0.8, 0.77)).0.cause, Cause::LossProven);
}

#[test]
fn dropping_a_rule_needs_every_case_to_hold() {
    let rules = Rules { aim: Aim::NoLoss, ..RULES };
    let gate = |cases| Gate::new(strata(cases, 2, 2), vec![1.0], rules, 1);
    let (result, _) = run(gate(25), |_| pair(0.8, 0.79));
    assert_eq!((result.cause, result.pairs), (Cause::NoLossProven, 25));
    assert_eq!(run(gate(25), |_| pair(0.8, 0.8)).0.cause, Cause::NoLossProven);
    assert_eq!(run(gate(25), |_| pair(0.8, 0.77)).0.verdict, Verdict::Worse);
    let reopened = |case| pair(0.8, if case < 2 { 0.3 } else { 0.8 });
    assert_ne!(run(gate(140), reopened).0.verdict, Verdict::Better);
}

#[test]
fn a_failing_case_is_replaced_or_given_up() {
    let replay = |case: usize| pair(0.0, 1.0).filter(|_| !case.is_multiple_of(4));
    let (result, _) = run(gate(20, 3, 2), replay);
    assert_eq!((result.verdict, result.pairs), (Verdict::Better, 10));

    let (result, asked) = run(gate(10, 3, 2), |case| pair(0.0, 1.0).filter(|_| case != 7));
    assert_eq!((result.verdict, result.cases, asked.len()), (Verdict::TooFewPairs, 9, 14));
}

#[test]
fn an_outage_or_nonsense_is_never_a_score() {
    let short = Some(Pair { baseline: vec![], candidate: vec![1.0] });
    for reply in [None, pair(0.0, f64::NAN), pair(0.0, 7.0), short] {
        let (result, asked) = run(gate(1000, 3, 2), |_| reply.clone());
        assert_eq!((result.verdict, result.pairs, asked.len()), (Verdict::TooFewPairs, 0, 20));
        let json = serde_json::to_string(&result).unwrap();
        assert_eq!(serde_json::from_str::<Comparison>(&json).unwrap(), result);
    }
}

#[test]
fn a_stopped_gate_decides_on_what_it_has() {
    let mut gate = gate(20, 0, 0);
    let Step::Replay(cases) = gate.next() else { panic!("nothing was replayed") };
    for (case, score) in cases.into_iter().zip([0.8, 0.4].into_iter().cycle()) {
        gate.record(case, pair(0.5, score));
    }
    assert!(matches!(gate.next(), Step::Replay(_)));
    gate.stop();
    let (result, asked) = run(gate, |_| None);
    assert_eq!((result.cause, result.near_miss, asked.len()), (Cause::OutOfReplays, true, 0));
}

#[test]
fn the_seed_chooses_the_cases() {
    let first = |seed| match Gate::new(strata(100, 3, 2), vec![1.0], RULES, seed).next() {
        Step::Replay(cases) => cases.into_iter().collect::<HashSet<_>>(),
        Step::Done(result) => panic!("{result:?}"),
    };
    assert_eq!(first(1), first(1));
    assert_ne!(first(1), first(2));
}

/// A score with noise of standard deviation `noise`, or pass/fail without one.
fn score(random: &mut ChaCha8Rng, mean: f64, noise: Option<f64>) -> f64 {
    let Some(noise) = noise else { return f64::from(random.random::<f64>() < mean) };
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    (mean + noise * radius * (std::f64::consts::TAU * random.random::<f64>()).cos()).clamp(0.0, 1.0)
}

#[test]
fn the_order_of_records_does_not_matter() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    for _ in 0..20 {
        let (mut forwards, mut backwards) = (gate(12, 2, 2), gate(12, 2, 2));
        loop {
            let step = forwards.next();
            assert_eq!(step, backwards.next());
            let Step::Replay(cases) = step else { break };
            let mut replay = |&case| {
                let [old, new, luck] = [0.4, 0.5, 0.5].map(|m| score(&mut random, m, Some(0.3)));
                (case, pair(old, new).filter(|_| luck > 0.3))
            };
            let results: Vec<_> = cases.iter().map(&mut replay).collect();
            results.iter().for_each(|(case, pair)| forwards.record(*case, pair.clone()));
            results.into_iter().rev().for_each(|(case, pair)| backwards.record(case, pair));
        }
    }
}

/// The share kept and the mean replays, on 20 cases with 4 complaints, of an edit that is worth
/// `effects[0]` on those and `effects[1]` on the rest.
fn simulate(rounds: u64, effects: [f64; 2], noise: Option<f64>) -> (f64, f64) {
    let mut random = ChaCha8Rng::seed_from_u64(2024);
    let (mut kept, mut replays) = (0.0, 0.0);
    for seed in 0..rounds {
        let mut truth =
            |case| score(&mut random, 0.4 + effects[usize::from(case >= 4)], Some(0.04));
        let edited: Vec<f64> = (0..20).map(&mut truth).collect();
        let replay = |case: usize| {
            pair(score(&mut random, 0.4, noise), score(&mut random, edited[case], noise))
        };
        let (result, asked) = run(Gate::new(strata(20, 4, 3), vec![1.0], RULES, seed), replay);
        kept += f64::from(result.verdict == Verdict::Better);
        replays += 2.0 * asked.len() as f64;
    }
    (kept / rounds as f64, replays / rounds as f64)
}

// The bounds below are the targets of docs/figures.md plus two standard errors of these few rounds.

#[test]
fn useless_edits_are_rarely_kept() {
    let (kept, replays) = simulate(1000, [0.0; 2], Some(0.1));
    assert!(kept <= 0.064 && replays <= 65.0, "{kept} {replays}");
    let (kept, _) = simulate(500, [0.0; 2], None);
    assert!(kept <= 0.07, "{kept}");
}

#[test]
fn harmful_edits_are_dropped_early() {
    let (kept, replays) = simulate(300, [-0.05; 2], Some(0.1));
    assert!(kept <= 0.01 && replays <= 35.0, "{kept} {replays}");
}

#[test]
fn good_edits_are_mostly_kept() {
    let (kept, replays) = simulate(400, [0.05; 2], Some(0.1));
    assert!(kept >= 0.654 && replays <= 95.0, "{kept} {replays}");
    let (kept, _) = simulate(200, [0.4, 0.0], Some(0.1));
    assert!(kept >= 0.9, "{kept}");
}
