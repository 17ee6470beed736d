//! How badly a skill is doing, from its users' recent reactions.

use chrono::{DateTime, Utc};
use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF};

use crate::history::rounded;
use crate::{Case, Signal};

/// A skill's half-life is the age of this many reactions, within these bounds in days. So a busy
/// skill is judged by its last day, and a quiet one by its last weeks.
const WINDOW: usize = 10;
const HALF_LIFE_DAYS: [f64; 2] = [1.0, 14.0];
/// However long ago a skill was last used, that use counts this much.
const LEAST_WEIGHT: f64 = 0.05;
/// As if one use in six had gone wrong before any was seen.
const PRIOR: [f64; 2] = [1.0, 5.0];

/// A skill's reactions, weighted to recent use.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rates {
    /// The share that was satisfied or gave praise.
    pub success_rate: f64,
    /// The share that had to ask for more.
    pub follow_up_rate: f64,
    /// The mean of the signals' scores, from -1 to +2.
    pub mean_signal: f64,
    /// A cautious estimate of the share of uses that go wrong, from 0 to 1. It ranks the skills.
    pub trouble: f64,
}

/// When each reaction came, and what it was.
pub(crate) type Reactions = Vec<(Option<DateTime<Utc>>, Signal)>;

pub(crate) fn reactions(cases: &[Case]) -> Reactions {
    cases.iter().filter_map(|case| Some((case.timestamp, case.reaction()?))).collect()
}

impl Rates {
    /// The rates as of `now`, or `None` if no user has reacted. A reaction without a time counts
    /// as new.
    pub(crate) fn of(reactions: &Reactions, now: DateTime<Utc>) -> Option<Self> {
        let days = |time: &Option<DateTime<Utc>>| {
            time.map_or(0.0, |time| (now - time).num_seconds().max(0) as f64 / 86_400.0)
        };
        let mut aged: Vec<_> =
            reactions.iter().map(|(time, signal)| (days(time), *signal)).collect();
        aged.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (newest, _) = *aged.first()?;
        let half_life =
            aged[WINDOW.min(aged.len()) - 1].0.clamp(HALF_LIFE_DAYS[0], HALF_LIFE_DAYS[1]);
        let half_lives = |age: f64| (age - 1.0).max(0.0) / half_life;
        let top = 0.5_f64.powf(half_lives(newest)).max(LEAST_WEIGHT);
        let sum = |value: fn(Signal) -> f64| -> f64 {
            let weight = |age| top * 0.5_f64.powf(half_lives(age) - half_lives(newest));
            aged.iter().map(|&(age, signal)| weight(age) * value(signal)).sum()
        };
        let bad = sum(|signal| match signal {
            Signal::Negative => 1.0,
            Signal::FollowUpQuestion => 0.7,
            _ => 0.0,
        });
        let (total, praise) = (sum(|_| 1.0), sum(|signal| f64::from(signal == Signal::Praise)));
        // The low end of what is plausible, so that one bad use of one proves little.
        let belief = Beta::new(PRIOR[0] + bad, PRIOR[1] + total - bad + praise / 2.0).ok()?;
        let share = |value| rounded(sum(value) / total);
        Some(Self {
            success_rate: share(|signal| f64::from(!signal.is_complaint())),
            follow_up_rate: share(|signal| f64::from(signal == Signal::FollowUpQuestion)),
            mean_signal: share(|signal| signal.score().into()),
            trouble: rounded(belief.inverse_cdf(0.2)),
        })
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    /// Groups of (days ago, negative, satisfied).
    fn rates(groups: &[(i64, usize, usize)]) -> Rates {
        let now = DateTime::from_timestamp(2_000_000_000, 0).unwrap();
        let reactions = groups.iter().flat_map(|&(days, bad, good)| {
            let time = Some(now - TimeDelta::days(days));
            [vec![(time, Signal::Negative); bad], vec![(time, Signal::Satisfied); good]].concat()
        });
        Rates::of(&reactions.collect(), now).unwrap()
    }

    #[test]
    fn one_of_one_does_not_outrank_thirty_of_sixty() {
        for days in [0, 3, 20, 9_000] {
            assert!(rates(&[(0, 1, 0)]).trouble < rates(&[(days, 30, 30)]).trouble, "{days}");
        }
    }

    #[test]
    fn recent_use_counts_most() {
        let mended = rates(&[(30, 40, 0), (0, 0, 12)]);
        assert!(mended.success_rate > 0.99);
        assert!(mended.trouble < rates(&[(30, 0, 40), (0, 4, 8)]).trouble);
        assert!(rates(&[(90, 30, 0)]).trouble < rates(&[(0, 10, 10)]).trouble);
    }

    #[test]
    fn a_quiet_skill_is_judged_over_a_longer_time() {
        assert!(rates(&[(5, 3, 1), (12, 4, 2)]).trouble > rates(&[(0, 4, 36)]).trouble);
    }
}
