//! Daily limits that hold across crashes and processes, and a meter that checks each call.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::fs::{self, Lock};
use crate::{Error, Result};

const FORMAT: u64 = 1;
const DAYS_KEPT: usize = 60;
/// Booked ahead of need, so that most calls touch no file. A crash forfeits what is booked.
const LEASE: Amount = Amount { calls: 20, tokens: 20_000 };

/// So many model calls and tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    /// Calls.
    pub calls: u64,
    /// Tokens, read and written.
    pub tokens: u64,
}

impl Amount {
    /// One call of so many tokens.
    pub fn call(tokens: usize) -> Self {
        Self { calls: 1, tokens: tokens as u64 }
    }

    /// Whether neither part is above `cap`'s.
    pub fn fits(self, cap: Self) -> bool {
        self.calls <= cap.calls && self.tokens <= cap.tokens
    }

    /// The lesser of each part.
    #[must_use]
    pub fn least(self, other: Self) -> Self {
        Self { calls: self.calls.min(other.calls), tokens: self.tokens.min(other.tokens) }
    }

    /// This amount, `count` times.
    #[must_use]
    pub fn times(self, count: usize) -> Self {
        Self { calls: self.calls * count as u64, tokens: self.tokens * count as u64 }
    }

    /// How many of `each` this amount pays for.
    pub fn pays_for(self, each: Self) -> usize {
        let counts = [self.calls.checked_div(each.calls), self.tokens.checked_div(each.tokens)];
        counts.into_iter().flatten().min().map_or(usize::MAX, |count| count as usize)
    }
}

impl Add for Amount {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let tokens = self.tokens.saturating_add(other.tokens);
        Self { calls: self.calls.saturating_add(other.calls), tokens }
    }
}

impl Sub for Amount {
    type Output = Self;
    /// Never below zero.
    fn sub(self, other: Self) -> Self {
        let tokens = self.tokens.saturating_sub(other.tokens);
        Self { calls: self.calls.saturating_sub(other.calls), tokens }
    }
}

/// What one day has used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Day {
    /// The rounds that began to spend, by id.
    pub rounds: Vec<String>,
    /// What was spent, or is booked by a running job.
    pub spent: Amount,
}

#[derive(Default, Serialize, Deserialize)]
struct Book {
    v: u64,
    days: BTreeMap<NaiveDate, Day>,
}

/// One day's page of a workspace's ledger.
#[derive(Debug, Clone)]
pub struct Ledger {
    dir: PathBuf,
    date: NaiveDate,
}

impl Ledger {
    /// The page for `date` of the ledger in `dir`.
    pub fn new(dir: PathBuf, date: NaiveDate) -> Self {
        Self { dir, date }
    }

    /// What the day has used so far.
    pub fn day(&self) -> Result<Day> {
        Ok(self.read()?.days.remove(&self.date).unwrap_or_default())
    }

    /// Counts a round, unless the day has had `limit` others. A resumed round counts once.
    pub fn admit(&self, round: &str, limit: usize) -> Result<bool> {
        self.update(|day| {
            if day.rounds.len() < limit && !day.rounds.iter().any(|id| id == round) {
                day.rounds.push(round.to_owned());
            }
            day.rounds.iter().any(|id| id == round)
        })
    }

    fn path(&self) -> PathBuf {
        self.dir.join("ledger.json")
    }

    fn read(&self) -> Result<Book> {
        Ok(fs::read_json(&self.path(), FORMAT)?.unwrap_or_default())
    }

    fn update<T>(&self, change: impl FnOnce(&mut Day) -> T) -> Result<T> {
        fs::create_private_dir(&self.dir)?;
        let _lock = Lock::wait(&self.dir.join("ledger.lock"))?;
        let mut book = Book { v: FORMAT, ..self.read()? };
        let result = change(book.days.entry(self.date).or_default());
        // By distance rather than age: a clock that once jumped ahead must not push today out.
        if book.days.len() > DAYS_KEPT {
            let farthest = book.days.keys().max_by_key(|day| (**day - self.date).abs()).copied();
            book.days.retain(|day, _| Some(*day) != farthest);
        }
        fs::write_json(&self.path(), &book)?;
        Ok(result)
    }
}

/// Holds one job's calls to its own cap and to the day's.
#[derive(Debug)]
pub struct Meter {
    ledger: Ledger,
    job_cap: Amount,
    day_cap: Amount,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Spent, with each running call at its worst.
    used: Amount,
    /// Entered in the ledger.
    booked: Amount,
    /// The most by which a call cost more than was held for it. Later calls allow for that.
    overshoot: u64,
}

/// The right to make one call. Unless it is settled, the call counts at its worst.
#[derive(Debug)]
#[must_use]
pub struct Ticket {
    asked: u64,
    held: u64,
}

impl Meter {
    /// A meter that has spent nothing yet.
    pub fn new(ledger: Ledger, job_cap: Amount, day_cap: Amount) -> Self {
        Self { ledger, job_cap, day_cap, state: Mutex::default() }
    }

    /// What may still be spent.
    pub fn remaining(&self) -> Result<Amount> {
        let state = self.state();
        let others = self.ledger.day()?.spent - state.booked;
        Ok(self.job_cap.least(self.day_cap - others) - state.used)
    }

    /// Holds `tokens` for a call, or gives `None` if that could pass a cap.
    pub fn reserve(&self, tokens: u64) -> Result<Option<Ticket>, Error> {
        let mut state = self.state();
        let held = tokens.saturating_add(state.overshoot);
        let used = state.used + Amount { calls: 1, tokens: held };
        if !used.fits(self.job_cap) {
            return Ok(None);
        }
        if !self.book(&mut state, used, LEASE)? {
            return Ok(None);
        }
        state.used = used;
        Ok(Some(Ticket { asked: tokens, held }))
    }

    /// Sets `amount` of the day's allowance aside for this job, if so much is left. Jobs that start
    /// together would otherwise share it, and all run out half way.
    pub fn set_aside(&self, amount: Amount) -> Result<bool> {
        self.book(&mut self.state(), amount, Amount::default())
    }

    /// Books `total` in the ledger, and as much of `spare` as is free.
    fn book(&self, state: &mut State, total: Amount, spare: Amount) -> Result<bool> {
        if !total.fits(state.booked) {
            let granted = self.ledger.update(|day| {
                let free = self.day_cap - day.spent;
                let fits = (total - state.booked).fits(free);
                let granted = fits.then(|| (total + spare - state.booked).least(free));
                day.spent = day.spent + granted.unwrap_or_default();
                granted
            })?;
            state.booked = state.booked + granted.unwrap_or_default();
        }
        Ok(total.fits(state.booked))
    }

    /// Replaces what was held for a call by what it cost.
    pub fn settle(&self, ticket: Ticket, tokens: u64) {
        let mut state = self.state();
        state.used.tokens = state.used.tokens.saturating_sub(ticket.held).saturating_add(tokens);
        state.overshoot = state.overshoot.max(tokens.saturating_sub(ticket.asked));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let State { used, booked, .. } = *self.state();
        if used != booked
            && let Err(error) = self.ledger.update(|day| day.spent = day.spent + used - booked)
        {
            tracing::warn!("today's spending is not exact: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(dir: &tempfile::TempDir, day: u32) -> Ledger {
        Ledger::new(dir.path().into(), NaiveDate::from_ymd_opt(2026, 3, day).unwrap())
    }

    fn tokens(tokens: u64) -> Amount {
        Amount { calls: 1_000, tokens }
    }

    #[test]
    fn rounds_are_counted_once_each_and_per_day() {
        let dir = tempfile::tempdir().unwrap();
        let admitted = ["a", "a", "b", "c", "b"].map(|id| ledger(&dir, 1).admit(id, 2).unwrap());
        assert_eq!(admitted, [true, true, true, false, true]);
        assert!(ledger(&dir, 2).admit("c", 2).unwrap());
    }

    #[test]
    fn a_call_that_could_pass_the_cap_is_refused_beforehand() {
        let dir = tempfile::tempdir().unwrap();
        let meter = Meter::new(ledger(&dir, 1), tokens(100), tokens(1_000));
        let ticket = meter.reserve(60).unwrap().unwrap();
        assert!(meter.reserve(60).unwrap().is_none());
        meter.settle(ticket, 30);
        assert_eq!(meter.remaining().unwrap().tokens, 70);
        drop(meter);
        assert_eq!(ledger(&dir, 1).day().unwrap().spent, Amount { calls: 1, tokens: 30 });
    }

    #[test]
    fn a_crash_frees_nothing_that_was_spent() {
        let dir = tempfile::tempdir().unwrap();
        let crashed = Meter::new(ledger(&dir, 1), tokens(90_000), tokens(100_000));
        let _running = crashed.reserve(50_000).unwrap().unwrap();
        std::mem::forget(crashed);
        let next = Meter::new(ledger(&dir, 1), tokens(90_000), tokens(100_000));
        assert!(next.reserve(50_001).unwrap().is_none());
        assert!(next.reserve(30_000).unwrap().is_some());
    }

    #[test]
    fn what_one_job_has_set_aside_no_other_gets_until_it_ends() {
        let dir = tempfile::tempdir().unwrap();
        let [first, second] =
            [(); 2].map(|()| Meter::new(ledger(&dir, 1), tokens(100), tokens(100)));
        assert!(first.set_aside(Amount::call(60)).unwrap());
        assert!(!second.set_aside(Amount::call(60)).unwrap());
        drop(first);
        assert!(second.set_aside(Amount::call(60)).unwrap());
    }

    #[test]
    fn a_server_that_counts_more_than_we_do_is_allowed_for() {
        let dir = tempfile::tempdir().unwrap();
        let meter = Meter::new(ledger(&dir, 1), tokens(100), tokens(100));
        meter.settle(meter.reserve(10).unwrap().unwrap(), 60);
        assert!(meter.reserve(10).unwrap().is_none());
    }
}
