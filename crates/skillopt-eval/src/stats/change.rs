//! What a comparison of two versions comes to, and the one way to say it.

use std::fmt;

use serde::{Deserialize, Serialize};
use skillopt_store::text::count;

use super::{difference_interval, mean};

/// Two versions' scores on the same cases.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Change {
    /// The first version's mean.
    pub before: f64,
    /// The second's.
    pub after: f64,
    /// Where the true change lies, at 95%.
    pub interval: [f64; 2],
    /// The cases that were scored under both.
    pub cases: usize,
}

/// What a change did to a score.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// It rose, by more than chance can explain.
    Better,
    /// It fell, by more than chance can explain.
    Worse,
    /// Neither is proven.
    NoClearChange,
}

impl Change {
    /// From each case's score under either version, for some of so many `cases`.
    pub fn between(before: &[f64], after: &[f64], cases: usize) -> Self {
        let (_, interval) = difference_interval(before, after, cases);
        Self { before: mean(before), after: mean(after), interval, cases: after.len() }
    }

    /// From the second version to the first.
    #[must_use]
    pub fn reversed(self) -> Self {
        let [low, high] = self.interval;
        // Negating a zero would show as "-0.00".
        Self { before: self.after, after: self.before, interval: [0.0 - high, 0.0 - low], ..self }
    }

    /// The words after "the", with each case called a `noun`.
    pub fn described(&self, noun: &str) -> String {
        let Self { before, after, interval: [low, high], cases } = *self;
        format!(
            "score went from {before:.2} to {after:.2} on {}; the true change is likely between \
             {low:+.2} and {high:+.2}",
            count(cases, noun)
        )
    }

    /// The verdict, for a number of cases that was fixed beforehand. The [gate](crate::gate) looks
    /// several times, and has its own.
    pub fn effect(&self) -> Effect {
        match self.interval {
            [low, _] if low > super::TIE => Effect::Better,
            [_, high] if high < -super::TIE => Effect::Worse,
            _ => Effect::NoClearChange,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {}", self.described("case"))
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::NoClearChange => "no clear change",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_beyond_chance_is_called_one() {
        let effect = |new: &[f64]| Change::between(&[0.5; 12], new, 12).effect();
        assert_eq!(effect(&[0.75; 12]), Effect::Better);
        assert_eq!(effect(&[0.25; 12]), Effect::Worse);
        assert_eq!(effect(&[0.5; 12]), Effect::NoClearChange);
        assert_eq!(effect(&[1.0, 0.0, 0.75].repeat(4)), Effect::NoClearChange);
    }
}
