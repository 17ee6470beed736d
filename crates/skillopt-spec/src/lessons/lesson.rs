//! One lesson, and how it earns and loses trust.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_store::text::similarity;
use skillopt_store::{Error, Result};

use super::GENERAL;
use crate::Signature;
use crate::failure::code_likeness;

/// A lesson is trusted after helping so often in a row, and retired after failing to as often.
const STREAK: i64 = 2;
/// An unused lesson loses half its weight in this time.
const HALF_LIFE_DAYS: f64 = 90.0;
/// Below this weight a lesson is pruned: after 180 days, for one that never helped.
const MIN_WEIGHT: f64 = 0.25;
const RETIRED_DAYS: f64 = 30.0;
/// From these shares of their words, or of their code's shape, two fixes are one.
const SAME_WORDS: f64 = 0.5;
const SAME_SHAPE: f64 = 0.8;
/// How the solution ends where the coding CLI said nothing.
pub(crate) const UNEXPLAINED: &str = ", as the diff shows.";

/// How far a lesson is trusted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Offered, as unconfirmed, only once a repair without it has failed.
    #[default]
    Probation,
    /// Offered at once.
    Active,
    /// It misled, and is no longer offered.
    Retired,
}

/// A fix that made the checks pass, and the failure that it fixed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lesson {
    /// Such as `lesson_0007`. The store gives it, and never gives it again.
    #[serde(default)]
    pub id: String,
    /// The category of the spec that it came from.
    #[serde(default = "general")]
    pub category: String,
    /// The failure.
    pub error_signature: Signature,
    /// The failure as it was seen: the message and the line of code.
    #[serde(default)]
    pub trigger_context: String,
    /// The cause and the fix, in the coding agent's words.
    pub solution: String,
    /// The start of the fix's diff.
    #[serde(default)]
    pub patch: String,
    /// The title of the spec that it came from.
    #[serde(default)]
    pub source_spec: String,
    /// When it was learned.
    #[serde(default = "Utc::now")]
    pub created_at: DateTime<Utc>,
    /// How often it was offered, the failure went away, and the run passed.
    #[serde(default)]
    pub hit_count: u32,
    /// When it last helped.
    #[serde(default)]
    pub last_hit_at: Option<DateTime<Utc>>,
    /// How often it was offered and the failure stayed.
    #[serde(default)]
    pub miss_count: u32,
    /// Its hits in a row, or below zero its misses.
    #[serde(default)]
    pub streak: i64,
    /// How far it is trusted.
    #[serde(default)]
    pub status: Standing,
}

fn general() -> String {
    GENERAL.into()
}

impl Lesson {
    pub(crate) fn new(signature: Signature, solution: String, now: DateTime<Utc>) -> Self {
        Self {
            id: String::new(),
            category: general(),
            error_signature: signature,
            trigger_context: String::new(),
            solution,
            patch: String::new(),
            source_spec: String::new(),
            created_at: now,
            hit_count: 0,
            last_hit_at: None,
            miss_count: 0,
            streak: 0,
            status: Standing::Probation,
        }
    }

    /// The lesson, unless a field that it cannot do without is blank.
    pub fn checked(self) -> Result<Self> {
        let needed = [
            ("category", &self.category),
            ("error_type", &self.error_signature.error_type),
            ("solution", &self.solution),
        ];
        match needed.iter().find(|(_, text)| text.trim().is_empty()) {
            Some((name, _)) => Err(Error::invalid(format!("`{name}` is empty"))),
            None => Ok(self),
        }
    }

    /// Grows with its hits, and falls with its misses and the time since it last helped.
    pub fn weight(&self, now: DateTime<Utc>) -> f64 {
        let record = (1.0 + f64::from(self.hit_count)) / (1.0 + f64::from(self.miss_count));
        record * 0.5_f64.powf(self.idle_days(now) / HALF_LIFE_DAYS)
    }

    pub(super) fn is_stale(&self, now: DateTime<Utc>) -> bool {
        self.weight(now) < MIN_WEIGHT
            || (self.status == Standing::Retired && self.idle_days(now) > RETIRED_DAYS)
    }

    /// Whether `other` says the same, or adds code of the same shape.
    pub(crate) fn has_fix_of(&self, other: &Self) -> bool {
        let added = |it: &Self| {
            Vec::from_iter(it.patch.lines().filter_map(|line| line.strip_prefix('+'))).join(" ")
        };
        let [own, others] = [self, other].map(added);
        // One that was written down with no diff may quote the code of its fix.
        let mut quoted = self.solution.split('`').skip(1).step_by(2).filter(|code| code.len() > 4);
        // What the agent does not explain is worded alike for any fix.
        let is_explained = !other.solution.ends_with(UNEXPLAINED);
        (is_explained && similarity(&self.solution, &other.solution) >= SAME_WORDS)
            || (!own.is_empty() && code_likeness(&own, &others) >= SAME_SHAPE)
            || quoted.any(|code| others.contains(code))
    }

    /// Takes in what came of offering it.
    pub(super) fn was_offered(&mut self, helped: bool, now: DateTime<Utc>) {
        if helped {
            self.streak = self.streak.max(0).saturating_add(1);
            (self.hit_count, self.last_hit_at) = (self.hit_count.saturating_add(1), Some(now));
        } else {
            self.streak = self.streak.min(0).saturating_sub(1);
            self.miss_count = self.miss_count.saturating_add(1);
        }
        self.status = match self.streak {
            STREAK.. => Standing::Active,
            1 => self.status,
            streak if streak <= -STREAK => Standing::Retired,
            _ => Standing::Probation,
        };
    }

    fn idle_days(&self, now: DateTime<Utc>) -> f64 {
        let idle = now - self.last_hit_at.unwrap_or(self.created_at);
        idle.num_seconds().max(0) as f64 / 86_400.0
    }
}

impl Standing {
    pub(super) const ALL: [Self; 3] = [Self::Probation, Self::Active, Self::Retired];

    pub(super) fn name(self) -> &'static str {
        ["probation", "active", "retired"][self as usize]
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
