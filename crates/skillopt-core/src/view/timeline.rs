//! The live version's score after each thing that happened to a skill.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{SkillView, Standing};
use crate::history::{Baseline, Entry, Event, Finished};

/// A measured score.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Level {
    /// The mean.
    pub score: f64,
    /// Its 95% interval, if that was stored.
    pub interval: Option<[f64; 2]>,
}

/// What happened at a [`Point`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The live version was measured: by `eval`, or by the round that then beat it.
    Measured,
    /// The round of this number ended.
    Round(u32, Standing),
    /// That round's edit was accepted.
    Accepted(u32),
    /// That round's edit was undone.
    Undone(u32),
    /// Someone else changed the text.
    Rewritten,
}

/// One step of a skill's life.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    /// When.
    pub at: DateTime<Utc>,
    /// What.
    pub moment: Moment,
    /// The score of the version that was live afterwards, if it is known.
    pub live: Option<Level>,
    /// The score of an edit that was tried and did not go live then.
    pub tried: Option<f64>,
    /// Whether the metrics or the judge changed, so that earlier scores cannot be compared.
    pub is_rescaled: bool,
}

impl From<&Baseline> for Level {
    fn from(baseline: &Baseline) -> Self {
        Self { score: baseline.score, interval: baseline.interval }
    }
}

#[derive(Default)]
struct Timeline<'a> {
    points: Vec<Point>,
    /// The measurement that the last scored point shows.
    last: Option<&'a Baseline>,
    /// Each version's last measurement.
    known: HashMap<&'a str, &'a Baseline>,
}

impl SkillView<'_> {
    /// The skill's life, oldest first.
    pub fn timeline(&self) -> Vec<Point> {
        let mut line = Timeline::default();
        for Entry { at, event } in self.history.entries() {
            match event {
                Event::Finished(finished) => {
                    line.round(*at, finished, self.record(finished).standing)
                }
                Event::Measured(baseline) => line.measure(*at, baseline),
                Event::Rewritten(rewrite) => {
                    line.push(*at, Moment::Rewritten, line.comparable(&rewrite.to), None);
                }
                Event::Accepted { round, swap } => line.accept(*at, *round, &swap.to.version),
                Event::Undone { round, swap, .. } => {
                    line.push(*at, Moment::Undone(*round), line.comparable(&swap.to.version), None);
                }
                _ => {}
            }
        }
        line.points
    }
}

impl<'a> Timeline<'a> {
    fn push(
        &mut self,
        at: DateTime<Utc>,
        moment: Moment,
        live: Option<&'a Baseline>,
        tried: Option<f64>,
    ) {
        let is_rescaled = self.last.zip(live).is_some_and(|(a, b)| a.yardstick != b.yardstick);
        self.points.push(Point { at, moment, live: live.map(Level::from), tried, is_rescaled });
        self.known.extend(live.map(|baseline| (baseline.version.as_str(), baseline)));
        self.last = live.or(self.last);
    }

    fn round(&mut self, at: DateTime<Utc>, finished: &'a Finished, standing: Standing) {
        let (before, winner) = (finished.baselines.first(), finished.baselines.get(1));
        // A win needs a point to rise from.
        if let (Some(before), Some(_)) = (before, winner)
            && self
                .last
                .is_none_or(|l| (&l.version, &l.yardstick) != (&before.version, &before.yardstick))
        {
            self.measure(at, before);
        }
        self.known.extend(finished.baselines.iter().map(|one| (one.version.as_str(), one)));
        let moment = Moment::Round(finished.round(), standing);
        match finished.swap {
            Some(_) => self.push(at, moment, winner, None),
            None => self.push(at, moment, before, finished.report.candidate_score),
        }
    }

    /// The first measurement of a rewrite is that rewrite's score.
    fn measure(&mut self, at: DateTime<Utc>, baseline: &'a Baseline) {
        let rewrite =
            self.points.pop_if(|last| last.moment == Moment::Rewritten && last.live.is_none());
        let (at, moment) = rewrite.map_or((at, Moment::Measured), |own| (own.at, own.moment));
        self.push(at, moment, Some(baseline), None);
    }

    /// An edit that is accepted before anything else happens shares its round's point.
    fn accept(&mut self, at: DateTime<Utc>, round: u32, version: &str) {
        let live = self.comparable(version);
        let is_own = |last: &mut Point| matches!(last.moment, Moment::Round(n, _) if n == round);
        match self.points.pop_if(is_own) {
            Some(own) => self.push(own.at, own.moment, live, None),
            None => self.push(at, Moment::Accepted(round), live, None),
        }
    }

    /// A version's last score, if it was measured as the latest one was.
    fn comparable(&self, version: &str) -> Option<&'a Baseline> {
        let known = self.known.get(version).copied();
        known.filter(|known| self.last.is_some_and(|last| last.yardstick == known.yardstick))
    }
}
