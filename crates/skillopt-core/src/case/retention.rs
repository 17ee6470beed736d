//! Keeps a case file bounded, by archiving its oldest cases.

use std::collections::{HashMap, HashSet};
use std::io;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::value::{RawValue, to_raw_value};
use skillopt_store::journal;

use super::store::{self, CaseStore, Fate};
use crate::Result;
use crate::config::Retention;

/// Cases outlive their age by up to this, so that the file is not rewritten at every append.
const AGE_SLACK: TimeDelta = TimeDelta::days(7);
const ARCHIVE_BATCH_BYTES: usize = 1 << 20;

impl CaseStore {
    /// Moves the cases that are past the limits to the archive, or deletes them if so configured.
    pub fn apply_retention(&self, limits: &Retention, now: DateTime<Utc>) -> Result<()> {
        let mut lines = if self.skill.has_many_cases() { usize::MAX } else { 0 };
        if lines == 0 {
            journal::scan(self.path(), |_| {
                lines += 1;
                Ok(())
            })?;
        }
        if lines <= limits.keep_newest.min(limits.max_cases) {
            return Ok(());
        }
        let (mut current, mut replaced) = (HashMap::new(), HashSet::new());
        self.skill.skim(
            |_| false,
            |number, case| {
                let earlier =
                    case.ok().and_then(|it| current.insert(it.id, (it.timestamp, number)));
                replaced.extend(earlier.map(|(_, line)| line));
            },
        )?;
        let mut newest_first: Vec<_> = current.iter().map(|(id, place)| (*place, id)).collect();
        newest_first.sort_unstable_by(|a, b| b.cmp(a));
        let times: Vec<_> = newest_first.iter().map(|((time, _), _)| *time).collect();
        let leaving: HashSet<_> =
            newest_first[staying(&times, limits, now)..].iter().map(|(_, id)| *id).collect();
        if leaving.is_empty() && replaced.len() <= current.len() {
            return Ok(());
        }
        let lines = leaving.iter().map(|id| current[*id].1).collect();
        // The archive is written first, so that a crash can repeat a case there but lose none.
        if !limits.delete {
            self.archive(&lines)?;
        } else if !leaving.is_empty() {
            // A running round could write about them again, so they wait for the next append.
            let Some(_no_round) = self.skill.try_lock_with_parts()? else { return Ok(()) };
            self.remove_derived(&leaving.iter().map(|id| (*id).clone()).collect())?;
        }
        self.retire(leaving.iter().copied())?;
        self.rewrite_records(self.path(), |record| {
            let goes = replaced.contains(&record.number) || lines.contains(&record.number);
            Ok(if goes { Fate::Drop } else { Fate::Keep })
        })
    }

    /// Copies the cases on `lines` to the archive, a batch at a time.
    fn archive(&self, lines: &HashSet<usize>) -> Result<()> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        store::scan_records(self.path(), |record| {
            if lines.contains(&record.number) {
                // As it stands, unless it is the almost-JSON that only our reader takes.
                let fixed = || to_raw_value(&super::reader::parse(record).ok()?).ok();
                batch.extend(record.parse::<Box<RawValue>>().ok().or_else(fixed));
                bytes += record.bytes.map_or(0, <[u8]>::len);
            }
            if bytes > ARCHIVE_BATCH_BYTES {
                bytes = 0;
                journal::append(&self.archive_path(), batch.drain(..)).map_err(io::Error::other)?;
            }
            Ok(())
        })?;
        journal::append(&self.archive_path(), batch)
    }
}

impl Retention {
    /// Whether [`CaseStore::apply_retention`] would change a file of `lines` lines whose cases have
    /// these times.
    pub(crate) fn is_exceeded(
        &self,
        mut times: Vec<Option<DateTime<Utc>>>,
        lines: usize,
        now: DateTime<Utc>,
    ) -> bool {
        times.sort_unstable_by(|a, b| b.cmp(a));
        staying(&times, self, now) < times.len() || lines > 2 * times.len()
    }
}

/// How many of the cases stay, given their times from the newest on.
fn staying(times: &[Option<DateTime<Utc>>], limits: &Retention, now: DateTime<Utc>) -> usize {
    let floor = limits.keep_newest.min(limits.max_cases);
    let max_age = TimeDelta::days(limits.max_age_days.into());
    let first_older_than = |age: TimeDelta| {
        let is_old = |time: &Option<DateTime<Utc>>| time.is_some_and(|time| now - time > age);
        times.iter().position(is_old).unwrap_or(times.len()).max(floor).min(times.len())
    };
    let mut count = times.len();
    if first_older_than(max_age + AGE_SLACK) + floor / 10 < count {
        count = first_older_than(max_age);
    }
    if count > limits.max_cases {
        count = (limits.max_cases - limits.max_cases / 10).max(floor);
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stay(fresh: usize, old: usize) -> usize {
        let now = DateTime::from_timestamp(2_000_000_000, 0).unwrap();
        let times = [vec![Some(now); fresh], vec![Some(now - TimeDelta::days(900)); old]].concat();
        staying(&times, &Retention::default(), now)
    }

    #[test]
    fn the_newest_thousand_stay_whatever_their_age() {
        assert_eq!(stay(0, 900), 900);
        assert_eq!(stay(10, 2_000), 1_000);
        assert_eq!(stay(3_000, 500), 3_000);
        assert_eq!(stay(5_000, 0), 5_000);
        assert_eq!(stay(5_001, 0), 4_500);
    }
}
