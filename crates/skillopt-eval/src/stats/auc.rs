//! How well a score separates the answers that users liked from those they did not.

use super::Z_95;

/// The chance that a liked answer outscores a disliked one, a tie counting half, with its 95%
/// interval. `None` unless there is one of each.
///
/// The interval holds each value whose own variance could explain the measurement (Newcombe's
/// score method), so a perfect separation of a few answers still gets a wide one.
pub fn auc(liked: &[f64], disliked: &[f64]) -> Option<(f64, [f64; 2])> {
    if liked.is_empty() || disliked.is_empty() {
        return None;
    }
    let mut sorted = disliked.to_vec();
    sorted.sort_by(f64::total_cmp);
    let half_wins = |score: &f64| {
        sorted.partition_point(|other| other < score)
            + sorted.partition_point(|other| other <= score)
    };
    let pairs = liked.len() as f64 * disliked.len() as f64;
    let area = liked.iter().map(half_wins).sum::<usize>() as f64 / (2.0 * pairs);

    let others = (liked.len() + disliked.len()) as f64 / 2.0 - 1.0;
    let plausible = |truth: f64| {
        let shared = (1.0 - truth) / (2.0 - truth) + truth / (1.0 + truth);
        let variance = truth * (1.0 - truth) * (1.0 + others * shared) / pairs;
        (area - truth).abs() <= Z_95 * variance.sqrt()
    };
    Some((area, [0.0, 1.0].map(|limit| edge(area, limit, plausible))))
}

/// The last point on the way from `inside` to `outside` at which `holds` is true.
fn edge(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..40 {
        let middle = f64::midpoint(inside, outside);
        if holds(middle) {
            inside = middle;
        } else {
            outside = middle;
        }
    }
    inside
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_count_half() {
        assert_eq!(auc(&[1.0, 0.5], &[0.5, 0.0]).unwrap().0, 0.875);
        let (area, [low, high]) = auc(&[1.0; 9], &[1.0; 9]).unwrap();
        assert!(area == 0.5 && low < 0.3 && high > 0.7);
        assert_eq!(auc(&[1.0], &[]), None);
    }

    #[test]
    fn perfect_separation_convinces_only_in_numbers() {
        let (area, [low, high]) = auc(&[0.9; 2], &[0.1; 2]).unwrap();
        assert!(area == 1.0 && high == 1.0 && low < 0.5);
        let (area, [low, high]) = auc(&[0.1; 20], &[0.9; 20]).unwrap();
        assert!(area == 0.0 && low == 0.0 && 0.05 < high && high < 0.15);
    }
}
