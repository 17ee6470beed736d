//! Daily limits that hold across crashes and processes, and a meter that checks each call.

mod tab;

use std::collections::BTreeMap;
use std::ops::{Add, Sub};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use skillopt_store::fs::{self, Lock};
use skillopt_store::{Error, Result};

use self::tab::{Abandoned, Tab};

const FORMAT: u64 = 1;
const DAYS_KEPT: usize = 60;
/// Booked ahead of need, so that most calls leave the ledger alone.
const LEASE: Amount = Amount { calls: 20, tokens: 20_000 };

/// So many model calls and tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    /// Calls of a model, and runs of a command or a host.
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
    /// The part of that which each running job has booked, by the name of its tab.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    booked: BTreeMap<String, Amount>,
}

impl Day {
    /// Replaces a job's booking by what it used. If that is not known, the booking stands.
    fn close(&mut self, tab: &str, used: Option<Amount>) {
        if let Some(booked) = self.booked.remove(tab) {
            self.spent = self.spent - booked + used.unwrap_or(booked);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct LedgerFile {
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
        Ok(self.read()?.0.days.remove(&self.date).unwrap_or_default())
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

    /// The book with each job that was killed charged what it had sent, and those jobs' tabs.
    fn read(&self) -> Result<(LedgerFile, Vec<Abandoned>)> {
        let abandoned = tab::abandoned(&self.dir);
        let mut book: LedgerFile = fs::read_json(&self.path(), FORMAT)?.unwrap_or_default();
        for Abandoned { path, sent } in &abandoned {
            book.days.values_mut().for_each(|day| day.close(&tab::name(path), *sent));
        }
        Ok((book, abandoned))
    }

    fn update<T>(&self, change: impl FnOnce(&mut Day) -> T) -> Result<T> {
        fs::create_private_dir(&self.dir)?;
        let _lock = Lock::wait(&self.dir.join("ledger.lock"))?;
        let (book, abandoned) = self.read()?;
        let mut book = LedgerFile { v: FORMAT, ..book };
        let result = change(book.days.entry(self.date).or_default());
        // By distance rather than age: a clock that once jumped ahead must not push today out.
        if book.days.len() > DAYS_KEPT {
            let farthest = book.days.keys().max_by_key(|day| (**day - self.date).abs()).copied();
            book.days.retain(|day, _| Some(*day) != farthest);
        }
        fs::write_json(&self.path(), &book)?;
        abandoned.iter().try_for_each(|tab| fs::remove(&tab.path))?;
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
    /// Spent, with each running call at the size of its prompt.
    sent: Amount,
    /// Where that is written down, once anything is booked.
    tab: Option<Tab>,
    /// Entered in the ledger.
    booked: Amount,
    /// The most by which a call cost more than was held for it. Later calls allow for that.
    overshoot: u64,
}

/// The right to make one call. Unless it is settled, the call counts at the size of its prompt.
#[derive(Debug)]
#[must_use]
pub struct Ticket {
    prompt: u64,
    asked: u64,
    held: u64,
}

impl Meter {
    /// A meter that has spent nothing yet.
    pub fn new(ledger: Ledger, job_cap: Amount, day_cap: Amount) -> Self {
        Self { ledger, job_cap, day_cap, state: Mutex::default() }
    }

    /// The ledger's folder.
    pub(crate) fn dir(&self) -> &std::path::Path {
        &self.ledger.dir
    }

    /// What may still be spent.
    pub fn remaining(&self) -> Result<Amount> {
        let state = self.state();
        let others = self.ledger.day()?.spent - state.booked;
        Ok(self.job_cap.least(self.day_cap - others) - state.used)
    }

    /// Holds `most` tokens for a call that sends about `prompt`, or gives `None` if that could pass
    /// a cap. A run of a command takes none.
    pub fn reserve(&self, prompt: u64, most: u64) -> Result<Option<Ticket>, Error> {
        let mut state = self.state();
        let held = if most == 0 { 0 } else { most.saturating_add(state.overshoot) };
        let used = state.used + Amount { calls: 1, tokens: held };
        if !used.fits(self.job_cap) || !self.write_to_ledger(&mut state, used, LEASE)? {
            return Ok(None);
        }
        let sent = state.sent + Amount { calls: 1, tokens: prompt };
        state.tab.iter().try_for_each(|tab| tab.write(sent))?;
        (state.used, state.sent) = (used, sent);
        Ok(Some(Ticket { prompt, asked: most, held }))
    }

    /// Sets `amount` of the day's allowance aside for this job, if so much is left. Jobs that start
    /// together would otherwise share it, and all run out half way.
    pub fn set_aside(&self, amount: Amount) -> Result<bool> {
        self.write_to_ledger(&mut self.state(), amount, Amount::default())
    }

    /// Books `total` in the ledger, and as much of `spare` as is free.
    fn write_to_ledger(&self, state: &mut State, total: Amount, spare: Amount) -> Result<bool> {
        if !total.fits(state.booked) {
            state.booked = self.ledger.update(|day| -> Result<Amount> {
                let free = self.day_cap - day.spent;
                if !(total - state.booked).fits(free) {
                    return Ok(state.booked);
                }
                let tab = match &mut state.tab {
                    Some(tab) => tab,
                    none => none.insert(Tab::open(&self.ledger.dir)?),
                };
                let granted = (total + spare - state.booked).least(free);
                day.spent = day.spent + granted;
                day.booked.insert(tab.name(), state.booked + granted);
                Ok(state.booked + granted)
            })??;
        }
        Ok(total.fits(state.booked))
    }

    /// Replaces what was held for a call by what it cost.
    pub fn settle(&self, ticket: Ticket, tokens: u64) {
        let mut state = self.state();
        state.used.tokens = state.used.tokens.saturating_sub(ticket.held).saturating_add(tokens);
        state.overshoot = state.overshoot.max(tokens.saturating_sub(ticket.asked));
        state.sent.tokens = state.sent.tokens.saturating_sub(ticket.prompt).saturating_add(tokens);
        // The next call writes the same again, and is not made if that fails.
        let _ = state.tab.as_ref().map(|tab| tab.write(state.sent));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let state = self.state();
        if let Some(tab) = &state.tab
            && let Err(error) = self.ledger.update(|day| day.close(&tab.name(), Some(state.sent)))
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
        let ticket = meter.reserve(0, 60).unwrap().unwrap();
        assert!(meter.reserve(0, 60).unwrap().is_none());
        meter.settle(ticket, 30);
        assert_eq!(meter.remaining().unwrap().tokens, 70);
        drop(meter);
        assert_eq!(ledger(&dir, 1).day().unwrap().spent, Amount { calls: 1, tokens: 30 });
    }

    /// Leaves the files as a job would that is killed with one call done and one running.
    fn kill_a_job(dir: &tempfile::TempDir) -> PathBuf {
        let meter = Meter::new(ledger(dir, 1), tokens(90_000), tokens(100_000));
        assert!(meter.set_aside(tokens(80_000)).unwrap());
        meter.settle(meter.reserve(1_000, 5_000).unwrap().unwrap(), 1_200);
        let _running = meter.reserve(1_000, 5_000).unwrap().unwrap();
        assert_eq!(ledger(dir, 1).day().unwrap().spent, tokens(80_000));
        let tab = meter.state().tab.take().unwrap();
        let path = dir.path().join(tab.name());
        std::fs::hard_link(&path, dir.path().join("kept")).unwrap();
        drop(tab);
        std::fs::copy(dir.path().join("kept"), &path).unwrap();
        path
    }

    #[test]
    fn a_killed_job_is_charged_what_it_had_sent() {
        let dir = tempfile::tempdir().unwrap();
        let (tab, sent) = (kill_a_job(&dir), Amount { calls: 2, tokens: 2_200 });
        assert_eq!(ledger(&dir, 1).day().unwrap().spent, sent);
        assert!(ledger(&dir, 2).admit("on the next day", 1).unwrap());
        assert!(!tab.exists());
        assert_eq!(ledger(&dir, 1).day().unwrap().spent, sent);
    }

    #[test]
    fn if_a_crash_loses_what_was_sent_the_booking_stands() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(kill_a_job(&dir), "").unwrap();
        assert_eq!(ledger(&dir, 1).day().unwrap().spent, tokens(80_000));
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
        meter.settle(meter.reserve(0, 10).unwrap().unwrap(), 60);
        assert!(meter.reserve(0, 10).unwrap().is_none());
    }
}
