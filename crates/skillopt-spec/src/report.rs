//! Whether the lessons pay off: how often they match and help, and how often a first try passes.

use std::collections::BTreeMap;

use chrono::{NaiveDate, Weekday};
use serde::Serialize;
use skillopt_store::{Error, Result};

use crate::{LessonCounts, Project, RunStatus};

/// Counts over some runs. A rate is `None` while there is nothing to divide by.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rates {
    /// The runs that have been checked at least once.
    pub runs: usize,
    /// Those whose first check passed.
    pub first_try_passes: usize,
    /// Their share.
    pub first_try_pass_rate: Option<f64>,
    /// The repairs that were made.
    pub repairs: usize,
    /// The failures for which the lessons were searched.
    pub lookups: usize,
    /// Those for which a lesson matched.
    pub matches: usize,
    /// Those for which one was offered. A lesson on probation is held back at first.
    pub offers: usize,
    /// Those that an offered lesson fixed, in a run that then passed.
    pub hits: usize,
    /// Hits for each lookup.
    pub hit_rate: Option<f64>,
}

/// The runs that began in one week.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Period {
    /// Its Monday, in UTC.
    pub week: NaiveDate,
    /// What came of them.
    #[serde(flatten)]
    pub rates: Rates,
}

/// The state of a project's memory.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the store holds.
    pub lessons: LessonCounts,
    /// Over all runs.
    #[serde(flatten)]
    pub rates: Rates,
    /// Oldest first.
    pub weeks: Vec<Period>,
    /// Journals that could not be read.
    pub problems: Vec<Error>,
}

impl Project {
    /// Derives the report from the journals and the store.
    pub fn report(&self) -> Result<Report> {
        let all = self.runs();
        let checked: Vec<_> = all.runs.iter().filter(|run| run.first_try.is_some()).collect();
        let mut weeks: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &run in &checked {
            weeks
                .entry(run.started_at.date_naive().week(Weekday::Mon).first_day())
                .or_default()
                .push(run);
        }
        Ok(Report {
            lessons: self.lessons_if_any()?.counts()?,
            rates: Rates::of(&checked),
            weeks: weeks
                .iter()
                .map(|(&week, runs)| Period { week, rates: Rates::of(runs) })
                .collect(),
            problems: all.problems,
        })
    }
}

impl Rates {
    fn of(runs: &[&RunStatus]) -> Self {
        let sum = |count: fn(&RunStatus) -> usize| runs.iter().map(|run| count(run)).sum::<usize>();
        let share = |part: usize, all: usize| (all > 0).then(|| part as f64 / all as f64);
        let first_try_passes = sum(|run| usize::from(run.first_try == Some(true)));
        let hits = sum(|run| run.summary.as_ref().map_or(0, |summary| summary.helped.len()));
        let lookups = sum(|run| run.lookups);
        Self {
            runs: runs.len(),
            first_try_passes,
            first_try_pass_rate: share(first_try_passes, runs.len()),
            repairs: sum(|run| run.repairs),
            lookups,
            matches: sum(|run| run.matches),
            offers: sum(|run| run.offers),
            hits,
            hit_rate: share(hits, lookups),
        }
    }
}
