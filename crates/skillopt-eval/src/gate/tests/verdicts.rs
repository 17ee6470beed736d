//! What comes with a verdict: its interval, and the answers that a win harms.

use super::*;

/// 95%, less two standard errors of 300 rounds.
const COVERED: f64 = 0.925;

/// The share of `rounds` seeds for which `event` happens.
fn share(rounds: u32, mut event: impl FnMut(u64, &mut ChaCha8Rng) -> bool) -> f64 {
    let mut random = ChaCha8Rng::seed_from_u64(14);
    (0..rounds).filter(|&seed| event(seed.into(), &mut random)).count() as f64 / f64::from(rounds)
}

fn holds([low, high]: [f64; 2], truth: f64) -> bool {
    (low..=high).contains(&truth)
}

#[test]
fn the_interval_allows_for_broken_cases_that_were_not_replayed() {
    for (usual, broken) in [(0.0, 13), (0.0, 25), (0.75, 5), (0.75, 13)] {
        let rate = broken as f64 / 100.0;
        let (baseline, candidate) = (usual + rate * (1.0 - usual), 1.0 - rate);
        let covered = share(300, |seed, _| {
            let gate = Gate::new(strata(100, 0, 0), vec![1.0], RULES, seed);
            let (result, _) =
                run(gate, |case| if case < broken { pair(1.0, 0.0) } else { pair(usual, 1.0) });
            holds(result.interval, candidate - baseline)
                && holds(result.score_intervals[1], candidate)
        });
        assert!(covered >= COVERED, "{usual} {broken}: {covered}");
    }
}

#[test]
fn the_interval_covers_however_the_replays_stopped() {
    for (effect, noise) in [(0.0, None), (0.1, None), (0.8, None), (0.1, Some(0.15))] {
        let covered = share(300, |seed, random| {
            let gate = Gate::new(strata(20, 4, 2), vec![1.0], RULES, seed);
            let mut side = |sign: f64| score(random, 0.5 + sign * effect / 2.0, noise);
            holds(run(gate, |_| pair(side(-1.0), side(1.0))).0.interval, effect)
        });
        assert!(covered >= COVERED, "{effect} {noise:?}: {covered}");
    }
}

#[test]
fn a_win_is_tried_on_more_cases_until_its_interval_clears_zero() {
    let result = |cases, candidate| run(gate(cases, 4, 2), |_| pair(0.5, candidate)).0;
    let plain = result(20, 0.8);
    assert!(plain.interval[0] > 0.0 && (11..=14).contains(&plain.pairs), "{plain:?}");
    // No number of pairs that is worth paying for would do that for so small a gain.
    let small = result(100, 0.52);
    assert_eq!((small.cause, small.cases), (Cause::GainProven, 30));
    assert!(holds(small.interval, 0.0));
}

/// Gains on the first metric, and gives the second these scores.
fn on_form([baseline, candidate]: [f64; 2]) -> Option<Pair> {
    Some(Pair { baseline: vec![0.0, baseline], candidate: vec![1.0, candidate] })
}

fn two_metrics(cases: usize, max_pairs: usize, seed: u64) -> Gate {
    Gate::new(strata(cases, 3, 2), vec![0.5; 2], Rules { max_pairs, ..RULES }, seed)
}

/// The total of case 7 ties, and its answer is false.
fn one_false_answer(case: usize) -> Option<Pair> {
    on_form([1.0, if case == 7 { 0.0 } else { 1.0 }])
}

const FALSE_ANSWER: Harm = Harm { case: 7, metric: 1 };

#[test]
fn an_answer_that_stays_far_worse_is_named_after_three_repeats() {
    let (result, asked) = run(two_metrics(10, 150, 1), one_false_answer);
    assert_eq!((result.verdict, &result.harmed[..]), (Verdict::Better, &[FALSE_ANSWER][..]));
    assert_eq!((&asked[10..], result.pairs), (&[7; 3][..], 13));
}

#[test]
fn a_harmed_answer_is_named_whenever_its_case_is_replayed() {
    for cases in [12, 20, 40] {
        for seed in 0..30 {
            let (result, asked) = run(two_metrics(cases, 150, seed), one_false_answer);
            assert_eq!(result.verdict, Verdict::Better);
            assert_eq!(result.harmed == [FALSE_ANSWER], asked.contains(&7));
        }
    }
}

#[test]
fn one_unlucky_answer_costs_one_repeat_which_stays_out_of_the_means() {
    let mut unlucky = true;
    let replay = |case| on_form([1.0, f64::from(case != 7 || !std::mem::take(&mut unlucky))]);
    let (result, _) = run(two_metrics(10, 150, 1), replay);
    assert_eq!((result.verdict, result.harmed.len(), result.pairs), (Verdict::Better, 0, 11));
    assert!((result.metrics[1][1] - 0.9).abs() < 1e-9);
}

#[test]
fn two_steps_down_a_scale_of_five_are_not_far() {
    let replay = |case| on_form([1.0, if case == 7 { 0.5 } else { 1.0 }]);
    let (result, _) = run(two_metrics(10, 150, 1), replay);
    assert_eq!((result.verdict, result.harmed.len(), result.pairs), (Verdict::Better, 0, 10));
}

#[test]
fn a_fall_that_cannot_be_repeated_stands() {
    assert_eq!(run(two_metrics(10, 10, 1), one_false_answer).0.harmed, [FALSE_ANSWER]);

    let mut first = true;
    let replay = |case| one_false_answer(case).filter(|_| case != 7 || std::mem::take(&mut first));
    assert_eq!(run(two_metrics(10, 150, 1), replay).0.harmed, [FALSE_ANSWER]);

    let mut gate = two_metrics(10, 150, 1);
    (0..10).for_each(|case| gate.record(case, one_false_answer(case)));
    assert_eq!(gate.next(), Step::Replay(vec![7]));
    gate.stop();
    assert_eq!(run(gate, |_| None).0.harmed, [FALSE_ANSWER]);
}

#[test]
fn the_test_leaves_room_to_repeat_a_fall() {
    let mut gate = two_metrics(100, 20, 1);
    let Step::Replay(first) = gate.next() else { panic!("nothing was replayed") };
    // A gain so small that the gate would spend every pair on new cases.
    let replay = |case| {
        let (form, truth) = if case == first[0] { (1.0, 0.2) } else { (0.2, 0.8) };
        Some(Pair { baseline: vec![0.0, 0.8], candidate: vec![form, truth] })
    };
    let (result, asked) = run(gate, replay);
    assert_eq!(result.harmed, [Harm { case: first[0], metric: 1 }]);
    assert_eq!((result.cases, &asked[18..]), (18, &[first[0]; 2][..]));
}

/// A check that goes from 0.1 to 0.9, beside two metrics that are only noise.
fn plain_win(cases: usize, noise: Option<f64>, seed: u64, random: &mut ChaCha8Rng) -> Comparison {
    let gate = Gate::new(strata(cases, 0, 2), vec![0.5, 0.35, 0.15], RULES, seed);
    let mut side = |check| {
        [(check, None), (0.5, noise), (0.5, noise)].map(|(mean, noise)| score(random, mean, noise))
    };
    run(gate, |_| Some(Pair { baseline: side(0.1).into(), candidate: side(0.9).into() })).0
}

#[test]
fn noise_alone_rarely_names_a_case() {
    for (cases, noise) in [(11, None), (40, None), (20, Some(0.3))] {
        let named =
            share(300, |seed, random| !plain_win(cases, noise, seed, random).harmed.is_empty());
        assert!(named <= 0.02, "{cases} {noise:?}: {named}");
    }
}

#[test]
fn a_plain_win_on_eleven_noisy_cases_mostly_takes_fifteen_pairs_or_fewer() {
    let quick = share(300, |seed, random| {
        let result = plain_win(11, Some(0.25), seed, random);
        result.verdict == Verdict::Better && result.harmed.is_empty() && result.pairs <= 15
    });
    assert!(quick >= 0.65, "{quick}");
}
