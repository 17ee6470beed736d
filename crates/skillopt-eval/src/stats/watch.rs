//! When to undo an edit that was kept. However often they are asked, the two alarms together
//! undo at most 5% of harmless edits.

use statrs::function::factorial::ln_binomial;

use super::{Estimate, TIE};

const REACTION_ALARMS: f64 = 0.03;
const MEASUREMENT_ALARMS: f64 = 0.02;

/// Reactions are tested when there are this many, and each time their number has doubled.
const FIRST_CHECKPOINT: usize = 5;
/// Each checkpoint spends this share of the false alarms that the earlier ones left.
const SPENT_PER_CHECKPOINT: f64 = 0.25;
/// A few equal drops have no variance, and would look certain to a t-test.
const FEWEST_DROPS: usize = 5;

/// Whether users complain more since a keep. `true` is a complaint, in time order; `before` must
/// stay fixed while `after` grows.
///
/// Fisher's exact test at each checkpoint. The next checkpoint is tested early, as if no more
/// complaints will come, which raises its alarm sooner and adds no false ones.
pub fn reactions_worsened(before: &[bool], after: &[bool]) -> bool {
    let complaints = |reactions: &[bool]| reactions.iter().filter(|&&bad| bad).count();
    let earlier = (complaints(before), before.len());
    let (mut checkpoint, mut unspent) = (FIRST_CHECKPOINT, REACTION_ALARMS);
    loop {
        let later = (complaints(&after[..checkpoint.min(after.len())]), checkpoint);
        if fisher(earlier, later) <= unspent * SPENT_PER_CHECKPOINT {
            return true;
        }
        if checkpoint >= after.len() {
            return false;
        }
        checkpoint *= 2;
        unspent *= 1.0 - SPENT_PER_CHECKPOINT;
    }
}

/// The chance that so many of the complaints fall in the later period by luck. Each period is
/// `(complaints, reactions)`.
fn fisher(earlier: (usize, usize), later: (usize, usize)) -> f64 {
    let ways = |of: usize, chosen: usize| ln_binomial(of as u64, chosen as u64);
    let complaints = earlier.0 + later.0;
    let all = ways(earlier.1 + later.1, complaints);
    (later.0..=complaints.min(later.1))
        .map(|late| (ways(later.1, late) + ways(earlier.1, complaints - late) - all).exp())
        .sum()
}

/// Whether a fresh measurement shows a kept version more than `max_drop` (relative) below the
/// previous one. `pairs` has `(previous, kept)` per case; `look` counts this keep's measurements
/// from 1.
pub fn dropped_beyond(pairs: &[(f64, f64)], max_drop: f64, look: u32) -> bool {
    let margins: Vec<f64> =
        pairs.iter().map(|(previous, kept)| kept - previous * (1.0 - max_drop)).collect();
    let drops = margins.iter().filter(|&&margin| margin < -TIE).count();
    // 1/2 + 1/6 + 1/12 + … = 1
    let look = f64::from(look.max(1));
    let allowed = MEASUREMENT_ALARMS / (look * (look + 1.0));
    drops >= FEWEST_DROPS && Estimate::of(&margins).chance_below(0.0) <= allowed
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn reactions(count: usize, complaint_every: usize) -> Vec<bool> {
        (1..=count).map(|n| n % complaint_every == 0).collect()
    }

    #[test]
    fn fishers_tea_tasting() {
        assert!((fisher((0, 4), (4, 4)) - 1.0 / 70.0).abs() < 1e-12);
        assert!((fisher((1, 4), (3, 4)) - 17.0 / 70.0).abs() < 1e-12);
    }

    #[test]
    fn a_run_of_complaints_needs_a_better_past_to_compare_with() {
        assert!(reactions_worsened(&reactions(30, 10), &[true; 4]));
        assert!(!reactions_worsened(&reactions(30, 10), &[true; 2]));
        assert!(!reactions_worsened(&reactions(30, 10), &[]));
        assert!(!reactions_worsened(&[], &[true; 50]));
        assert!(!reactions_worsened(&reactions(30, 2), &reactions(500, 3)));
    }

    #[test]
    fn asking_after_every_reaction_raises_few_false_alarms() {
        let mut random = ChaCha8Rng::seed_from_u64(3);
        let mut alarms = |rate_after: f64| {
            let watch = |_: &u32| {
                let before: Vec<bool> = (0..40).map(|_| random.random_bool(0.2)).collect();
                let after: Vec<bool> = (0..80).map(|_| random.random_bool(rate_after)).collect();
                (0..=80).any(|seen| reactions_worsened(&before, &after[..seen]))
            };
            (0..200).filter(watch).count()
        };
        assert!(alarms(0.2) <= 6);
        assert!(alarms(0.6) >= 170);
    }

    #[test]
    fn a_drop_must_be_clear_and_beyond_max_drop() {
        let pairs = |kept: f64| -> Vec<(f64, f64)> {
            (0..10).map(|case| (0.8, kept + 0.05 * f64::from(case % 2))).collect()
        };
        assert!(dropped_beyond(&pairs(0.7), 0.05, 1));
        assert!(!dropped_beyond(&pairs(0.7), 0.05, 40), "later looks ask for more");
        assert!(!dropped_beyond(&pairs(0.7), 0.1, 1));
        assert!(!dropped_beyond(&pairs(0.75), 0.05, 1));
        assert!(dropped_beyond(&[(1.0, 0.0); 10], 0.05, 40));
        assert!(!dropped_beyond(&[(1.0, 0.0); 2], 0.05, 1));
        assert!(!dropped_beyond(&[], 0.05, 1));
    }
}
