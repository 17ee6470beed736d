//! What a calibration found, in numbers and in words.

use std::fmt;

use serde::Serialize;

use super::FEWEST;
use crate::history::{Agreement, CalibrationResult, MetricSeparation, Separation, rounded};
use crate::{Case, Score, Signal, Spent, stats};

/// From this AUC on, a separation is called good.
const GOOD: f64 = 0.75;

/// How well a skill's metrics agree with its users.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The skill's name.
    pub skill: String,
    /// The finding in plain words.
    pub summary: String,
    /// Answers that were praised, or after which the user moved on.
    pub liked: usize,
    /// Answers that were corrected, or after which the user had to ask for more.
    pub disliked: usize,
    /// Each metric alone. It is empty if a side has too few answers.
    pub metrics: Vec<MetricSeparation>,
    /// The score as a round weighs it.
    pub weighted: Option<Separation>,
    /// That score without the metric that is made from the reactions. The finding rests on this.
    pub independent: Option<Separation>,
    /// Whether the metrics clearly agree with the users.
    pub auto_earned: bool,
    /// Whether they clearly run against the users.
    pub against_users: bool,
    /// Whether proven edits are now staged, because of this calibration or an earlier one.
    pub needs_review: bool,
    /// The metrics with their suggested weights, for `skillopt.toml`, if those differ.
    pub suggested_config: Option<String>,
    /// The worst first. They quote chat, so they are stored nowhere.
    pub disagreements: Vec<Disagreement>,
    /// What else a reader should know.
    pub notes: Vec<String>,
    /// What it cost.
    pub spent: Spent,
    /// Repeats the choice of cases.
    pub seed: u64,
}

/// An answer on which the metrics and the user disagree.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Disagreement {
    /// The case's id.
    pub case: String,
    /// How the user reacted.
    pub user_signal: Option<Signal>,
    /// The request, shortened.
    pub input: String,
    /// The answer, shortened.
    pub output: String,
    /// The complaint, if it was one.
    pub user_followup: Option<String>,
    /// Its score on the independent metrics.
    pub score: f64,
    /// One per metric, in the order of the calibration's.
    pub scores: Vec<Score>,
}

impl Agreement {
    pub(super) fn is_proven(self) -> bool {
        matches!(self, Self::Good | Self::Weak)
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Good => "good",
            Self::Weak => "weak",
            Self::Unclear => "unclear",
            Self::Flat => "flat: one score for all",
            Self::Against => "against the users",
            Self::Circular => "circular: made from the reactions",
        })
    }
}

impl Separation {
    pub(super) fn of(liked: &[f64], disliked: &[f64]) -> Self {
        let (auc, [low, high]) = stats::auc(liked, disliked).unwrap_or((0.5, [0.0, 1.0]));
        let agreement = match () {
            () if liked.iter().chain(disliked).all(|s| Some(s) == liked.first()) => Agreement::Flat,
            () if high < 0.5 => Agreement::Against,
            () if low <= 0.5 => Agreement::Unclear,
            () if auc < GOOD => Agreement::Weak,
            () => Agreement::Good,
        };
        Self { auc: rounded(auc), interval: [low, high].map(rounded), agreement }
    }
}

impl Calibration {
    pub(super) fn new(skill: &str, seed: u64) -> Self {
        Self { skill: skill.into(), seed, ..Self::default() }
    }

    pub(super) fn count<'a>(&mut self, cases: impl Iterator<Item = &'a Case>) {
        let (disliked, liked): (Vec<_>, Vec<_>) = cases.partition(|case| case.is_complaint());
        (self.liked, self.disliked) = (liked.len(), disliked.len());
    }

    pub(super) fn has_enough(&self) -> bool {
        self.liked.min(self.disliked) >= FEWEST
    }

    pub(super) fn decide(&mut self, independent: Separation) {
        self.auto_earned = independent.agreement.is_proven();
        self.against_users = independent.agreement == Agreement::Against;
        self.independent = Some(independent);
    }

    pub(super) fn finding(&self) -> CalibrationResult {
        CalibrationResult { summary: self.sentence(), metrics: self.metrics.clone() }
    }

    fn sentence(&self) -> String {
        let sides = format!("{} liked and {} disliked answers", self.liked, self.disliked);
        match self.independent {
            None if !self.has_enough() => format!(
                "Too few cases to calibrate: there are {sides}, and it takes {FEWEST} of each. \
                 Run it again once users have reacted to more."
            ),
            None => "Nothing can be checked: the only metric is made from the reactions.".into(),
            Some(Separation { auc, interval: [low, high], agreement }) => {
                let finding = match agreement {
                    Agreement::Good => "The metrics agree with the users, so `auto` is earned",
                    Agreement::Weak => {
                        "The metrics weakly agree with the users, so `auto` is earned"
                    }
                    Agreement::Against => "The metrics run against the users",
                    Agreement::Flat => "The metrics give every answer the same score",
                    _ => "It is not clear yet whether the metrics agree with the users",
                };
                format!("{finding} (AUC {auc:.2}, likely {low:.2} to {high:.2}, on {sides}).")
            }
        }
    }

    /// Puts the finding into words.
    pub(super) fn conclude(&mut self) {
        self.summary = self.sentence();
        for MetricSeparation { name, separation, .. } in &self.metrics {
            self.notes.extend(match separation.agreement {
                Agreement::Circular => Some(format!(
                    "`{name}` is made from each user's reaction, so it separates them trivially. \
                     The finding leaves it out."
                )),
                Agreement::Against => {
                    Some(format!("`{name}` favours answers that users disliked."))
                }
                _ => None,
            });
        }
        if self.needs_review {
            let since =
                if self.against_users { "From now on" } else { "Since an earlier calibration," };
            self.notes.push(format!(
                "{since} `auto` falls back to `review` for this skill, until its metrics or its \
                 judge change, or a calibration finds that they agree with the users."
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_has_its_evidence() {
        let scores = |ones: usize, all: usize| -> Vec<_> {
            (0..all).map(|at| f64::from(at < ones)).collect()
        };
        for (liked, disliked, all, word) in [
            (9, 1, 10, Agreement::Good),
            (21, 9, 30, Agreement::Weak),
            (7, 3, 10, Agreement::Unclear),
            (3, 7, 10, Agreement::Unclear),
            (10, 10, 10, Agreement::Flat),
            (1, 9, 10, Agreement::Against),
        ] {
            let found = Separation::of(&scores(liked, all), &scores(disliked, all));
            assert_eq!(found.agreement, word, "{found:?}");
        }
    }
}
