//! The 95% interval of a mean of bounded values. Every score and gain gets this one.

use super::{Estimate, TIE, Z_95, mean};

/// The chance that an interval misses the truth.
const MISS: f64 = 0.05;
/// Fewer values than this show too little of their spread to rule anything out.
const FEWEST: f64 = 3.0;

/// The 95% interval of a mean of `draws` values, where one that was not drawn may lie as far out
/// as `extremes`.
///
/// Each end is the farthest of three bounds. Student's suits bell-shaped values. Wilson's allows
/// that a long tail, such as one failure among passes, is heavier than it looks. The rule of three
/// allows for a tail that no draw has shown, so that equal values still give a width.
///
/// `sigmas` sets the level of the first two bounds, for the lower end and the upper. A sample that
/// ended because of what it showed needs more than the usual 1.96.
fn interval(estimate: Estimate, draws: f64, extremes: [f64; 2], sigmas: [f64; 2]) -> [f64; 2] {
    let missed = 1.0 - MISS.powf(1.0 / draws);
    [(0, -1.0), (1, 1.0)].map(|(end, side)| {
        let student = estimate
            .margin(sigmas[end])
            .filter(|_| draws.round() >= FEWEST)
            .unwrap_or(f64::INFINITY);
        let unseen = missed * (extremes[end] - estimate.mean).abs();
        estimate.mean + side * student.max(wilson(estimate, side, sigmas[end])).max(unseen)
    })
}

/// How far Wilson's score interval reaches down (`side` -1) or up (1). It is written in moments,
/// which extends it from passes and failures to any values.
fn wilson(estimate: Estimate, side: f64, sigmas: f64) -> f64 {
    let (z2, variance) = (sigmas * sigmas, estimate.variance.max(TIE * TIE));
    let shift = z2 * side * estimate.skew / variance / 2.0;
    let shrink = 1.0 + z2 / (estimate.freedom + 1.0);
    (shift + (shift * shift + shrink * z2 * variance).sqrt()) / shrink
}

/// The mean of scores from 0 to 1, one per case, with its 95% interval.
pub fn mean_interval(scores: &[f64]) -> (f64, [f64; 2]) {
    let evenly: Vec<_> = scores.iter().map(|&score| (score, 1.0)).collect();
    (mean(scores), weighted_interval(&evenly, Z_95))
}

/// The interval of [`mean_interval`] for `(score, weight)`s, at a level of `sigmas`.
pub(crate) fn weighted_interval(scores: &[(f64, f64)], sigmas: f64) -> [f64; 2] {
    let estimate = Estimate::weighted(scores);
    interval(estimate, estimate.freedom + 1.0, [0.0, 1.0], [sigmas; 2])
        .map(|end| end.clamp(0.0, 1.0))
}

/// The mean gain from `old` scores to `new` ones, paired by case, with its 95% interval. They are
/// a sample of so many `cases`.
pub fn difference_interval(old: &[f64], new: &[f64], cases: usize) -> (f64, [f64; 2]) {
    let gains: Vec<f64> = old.iter().zip(new).map(|(old, new)| new - old).collect();
    let (draws, scores) = (gains.len() as f64, [mean(old), mean(new)]);
    let seen = draws / draws.max(cases as f64).max(1.0);
    (mean(&gains), gain_interval(Estimate::of(&gains), draws, scores, seen, [Z_95; 2]))
}

/// The interval of the `gain` from one mean score to another, from so many `pairs` of replays on
/// the share of all cases that was `seen`.
pub(crate) fn gain_interval(
    gain: Estimate,
    pairs: f64,
    [old, new]: [f64; 2],
    seen: f64,
    sigmas: [f64; 2],
) -> [f64; 2] {
    // A case that was not replayed may do anything. On one that was, a rare replay takes one
    // version to an end of the scale.
    let extreme = |replayed: f64| seen * replayed + (1.0 - seen);
    let extremes = [-extreme(old.max(1.0 - new)), extreme(new.max(1.0 - old))];
    interval(gain, pairs, extremes, sigmas).map(|end| end.clamp(-1.0, 1.0))
}

#[cfg(test)]
mod tests {
    use statrs::function::factorial::binomial;

    use super::*;

    #[test]
    fn equal_values_leave_room_for_a_rare_opposite() {
        assert_eq!(mean_interval(&[]), (0.0, [0.0, 1.0]));
        assert_eq!(mean_interval(&[0.7]), (0.7, [0.0, 1.0]));
        // Ten draws miss a share of 0.259 one time in twenty.
        let near = |a: [f64; 2], b: [f64; 2]| (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) < 1e-3;
        assert!(near(mean_interval(&[1.0; 10]).1, [0.741, 1.0]));
        assert!(near(weighted_interval(&[(0.0, 3.0); 10], Z_95), [0.0, 0.259]));
        assert!(near(difference_interval(&[0.0; 10], &[1.0; 10], usize::MAX).1, [0.482, 1.0]));
        assert!(near(difference_interval(&[0.0; 10], &[0.0; 10], usize::MAX).1, [-0.259, 0.259]));
        assert!(near(mean_interval(&[0.5; 400]).1, [0.496, 0.504]));
    }

    #[test]
    fn a_small_even_gain_convinces_in_numbers_or_on_all_cases() {
        let low =
            |seen, cases| difference_interval(&vec![0.5; seen], &vec![0.75; seen], cases).1[0];
        assert!(low(10, 100) < 0.0 && low(14, 100) > 0.0);
        assert!(low(10, 10) > 0.0 && low(4, 4) < 0.0);
    }

    #[test]
    fn spread_values_get_students_interval_and_a_long_tail_wilsons() {
        let spread: Vec<f64> = (0..50).map(|case| f64::from(case % 5) / 4.0).collect();
        // s = 0.3571 and t(49) = 2.0096.
        assert!((mean_interval(&spread).1[1] - 0.6015).abs() < 1e-4);
        let passes: Vec<f64> = (0..100).map(|case| f64::from(case >= 5)).collect();
        // Wilson's interval for 95 of 100 starts at 0.888.
        assert!((mean_interval(&passes).1[0] - 0.888).abs() < 1e-3);
    }

    #[test]
    fn uneven_weights_widen_a_scores_interval() {
        let scores = [0.2, 0.4, 0.4, 0.6, 0.6, 0.8, 0.5, 0.5];
        let [low, high] = weighted_interval(&scores.map(|score| (score, 3.0)), Z_95);
        let (_, even) = mean_interval(&scores);
        assert!((low - even[0]).abs() < TIE && (high - even[1]).abs() < TIE);
        let weight = |score: f64| if score == 0.2 || score == 0.8 { 9.0 } else { 1.0 };
        let uneven = weighted_interval(&scores.map(|score| (score, weight(score))), Z_95);
        assert!(uneven[0] < low && high < uneven[1]);
    }

    /// Exact coverage, for values that are `rare` at each rate from 1% to 99%, and else `usual`.
    #[test]
    fn the_interval_covers_every_rate_of_breakage() {
        type Formula = fn(&[f64]) -> (f64, [f64; 2]);
        let gains: Formula = |gains| {
            let old: Vec<f64> = gains.iter().map(|&gain| f64::from(gain < 0.0)).collect();
            let new: Vec<f64> = old.iter().zip(gains).map(|(old, gain)| old + gain).collect();
            difference_interval(&old, &new, usize::MAX)
        };
        let worlds: [(Formula, f64, f64); 5] = [
            (mean_interval, 1.0, 0.0),
            (mean_interval, 0.75, 0.0),
            (gains, 1.0, -1.0),
            (gains, 0.1, -1.0),
            (gains, 0.0, 1.0),
        ];
        for (formula, usual, rare) in worlds {
            for cases in [3, 5, 10, 20, 50, 100] {
                let sample = |count| -> Vec<f64> {
                    (0..cases).map(|case| if case < count { rare } else { usual }).collect()
                };
                let intervals: Vec<_> =
                    (0..=cases).map(|count| formula(&sample(count)).1).collect();
                let coverage = |percent: u8| {
                    let rate = f64::from(percent) / 100.0;
                    let truth = usual + rate * (rare - usual);
                    let chance = |count: u64| {
                        let others = (1.0 - rate).powf((cases - count) as f64);
                        binomial(cases, count) * rate.powf(count as f64) * others
                    };
                    let holds =
                        |(_, [low, high]): &(u64, &[f64; 2])| (low..=high).contains(&&truth);
                    (0..).zip(&intervals).filter(holds).map(|(count, _)| chance(count)).sum::<f64>()
                };
                let all: Vec<f64> = (1..100).map(coverage).collect();
                let (least, usually) = (all.iter().copied().fold(1.0, f64::min), mean(&all));
                assert!(least >= 0.93 && usually >= 0.95, "{cases} of {usual}: {least} {usually}");
            }
        }
    }
}
