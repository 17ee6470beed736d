//! Holds the limits of `SOUL.md` to what a person has approved.

use super::Limits;

/// The loosest that the limits may be, whatever the file says.
#[derive(Debug, Clone)]
pub struct Ceiling {
    /// In the form of [`Limits::looseness`].
    pub looseness: [(&'static str, f64); 3],
    /// The rules that hold even if they are taken out of the file.
    pub rules: Vec<String>,
}

impl Limits {
    /// Each limit by its key, negative if lower is looser.
    pub(crate) fn looseness(&self) -> [(&'static str, f64); 3] {
        [
            ("min_cases", -(self.min_cases as f64)),
            ("max_drop", self.max_drop),
            ("max_rounds_per_day", self.max_rounds_per_day.into()),
        ]
    }

    pub(crate) fn held_to(mut self, ceiling: &Ceiling) -> Self {
        let own = self.looseness();
        let [cases, drop, rounds] = [0, 1, 2].map(|at| own[at].1.min(ceiling.looseness[at].1));
        (self.min_cases, self.max_drop) = (-cases as usize, drop);
        self.max_rounds_per_day = rounds as u32;
        let stands = |rule| self.immutable_rules.contains(rule) || self.rest.demands.contains(rule);
        let dropped: Vec<_> = ceiling.rules.iter().filter(|rule| !stands(rule)).cloned().collect();
        self.immutable_rules.extend(dropped);
        self
    }
}
