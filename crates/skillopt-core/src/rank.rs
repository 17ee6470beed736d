//! How badly a skill is doing, from its users' recent reactions.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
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
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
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

/// When the reactions came and what they were, newest first. Old ones that came close together
/// share an entry, so that this stays small enough to cache.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reactions(Vec<(Option<i64>, [u32; 4])>);

/// So many of the newest reactions have an entry each. It is no less than `WINDOW`.
const UNPOOLED: usize = 30;
const SIGNALS: [Signal; 4] =
    [Signal::Negative, Signal::FollowUpQuestion, Signal::Satisfied, Signal::Praise];

impl Reactions {
    pub fn of(cases: &[Case], now: DateTime<Utc>) -> Self {
        let timed = |case: &Case| Some((case.timestamp.map(|t| t.timestamp()), case.reaction()?));
        Self::pool(cases.iter().filter_map(timed).collect(), now.timestamp())
    }

    fn pool(mut all: Vec<(Option<i64>, Signal)>, now: i64) -> Self {
        all.sort_by_key(|(time, _)| std::cmp::Reverse(time.unwrap_or(i64::MAX)));
        let newest = all.iter().find_map(|(time, _)| *time).map_or(now, |time| time.min(now));
        // Each span is an eighth longer than the last.
        let span = |time: i64| (((newest - time).max(0) as f64 / 3_600.0).ln_1p() * 8.0) as u32;
        let (recent, older) = all.split_at(UNPOOLED.min(all.len()));
        let groups = recent.chunks(1).chain(older.chunk_by(|a, b| a.0.map(span) == b.0.map(span)));
        let entry = |group: &[(Option<i64>, Signal)]| {
            let sum: Option<i64> = group.iter().map(|(time, _)| *time).sum();
            let count = |signal| group.iter().filter(|(_, own)| *own == signal).count() as u32;
            (sum.map(|sum| sum / group.len() as i64), SIGNALS.map(count))
        };
        Self(groups.map(entry).collect())
    }

    pub fn last(&self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp(self.0.iter().find_map(|(time, _)| *time)?, 0)
    }
}

impl Rates {
    /// The rates as of `now`, or `None` if no user has reacted. A reaction without a time counts
    /// as new.
    pub(crate) fn of(reactions: &Reactions, now: DateTime<Utc>) -> Option<Self> {
        let days = |time: Option<i64>| {
            time.map_or(0.0, |time| (now.timestamp() - time).max(0) as f64 / 86_400.0)
        };
        let aged: Vec<_> = reactions.0.iter().map(|(time, counts)| (days(*time), counts)).collect();
        let (newest, _) = *aged.first()?;
        let half_life =
            aged[WINDOW.min(aged.len()) - 1].0.clamp(HALF_LIFE_DAYS[0], HALF_LIFE_DAYS[1]);
        let half_lives = |age: f64| (age - 1.0).max(0.0) / half_life;
        let top = 0.5_f64.powf(half_lives(newest)).max(LEAST_WEIGHT);
        let weight = |age| top * 0.5_f64.powf(half_lives(age) - half_lives(newest));
        let weights: [f64; 4] = std::array::from_fn(|at| {
            aged.iter().map(|&(age, counts)| weight(age) * f64::from(counts[at])).sum()
        });
        let sum = |value: fn(Signal) -> f64| -> f64 {
            SIGNALS.into_iter().zip(weights).map(|(signal, weight)| weight * value(signal)).sum()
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
            let time = Some((now - TimeDelta::days(days)).timestamp());
            [vec![(time, Signal::Negative); bad], vec![(time, Signal::Satisfied); good]].concat()
        });
        Rates::of(&Reactions::pool(reactions.collect(), now.timestamp()), now).unwrap()
    }

    #[test]
    fn one_of_one_does_not_outrank_thirty_of_sixty() {
        for days in [0, 3, 20, 9_000] {
            assert!(rates(&[(0, 1, 0)]).trouble < rates(&[(days, 30, 30)]).trouble, "{days}");
        }
    }

    #[test]
    fn pooling_old_reactions_hardly_moves_the_rates() {
        let signal = |at: i64| SIGNALS[(at * at / 7 % 4) as usize];
        let all: Vec<_> =
            (0..5_000).map(|at| (Some(2_000_000_000 - at * 3_000), signal(at))).collect();
        let exact = all.iter().map(|&(time, own)| (time, SIGNALS.map(|s| u32::from(s == own))));
        let (exact, pooled) = (Reactions(exact.collect()), Reactions::pool(all, 2_000_000_000));
        assert!(pooled.0.len() < 100);
        for days in [0, 5, 60] {
            let now = DateTime::from_timestamp(2_000_000_000 + days * 86_400, 0).unwrap();
            let [exact, pooled] = [&exact, &pooled].map(|all| Rates::of(all, now).unwrap().trouble);
            assert!((exact - pooled).abs() < 0.005, "{exact} {pooled}");
        }
    }

    #[test]
    fn recent_use_counts_most() {
        let fixed = rates(&[(30, 40, 0), (0, 0, 12)]);
        assert!(fixed.success_rate > 0.99);
        assert!(fixed.trouble < rates(&[(30, 0, 40), (0, 4, 8)]).trouble);
        assert!(rates(&[(90, 30, 0)]).trouble < rates(&[(0, 10, 10)]).trouble);
    }

    #[test]
    fn a_quiet_skill_is_judged_over_a_longer_time() {
        assert!(rates(&[(5, 3, 1), (12, 4, 2)]).trouble > rates(&[(0, 4, 36)]).trouble);
    }
}
