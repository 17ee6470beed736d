//! Merges the cases that an import offers into one skill's store.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use chrono::{DateTime, Utc};

use super::Imported;
use crate::case::CaseStore;
use crate::{Case, Error, Result, Signal, SignalSource, Skill, Workspace};

pub(super) struct Merge<'a> {
    skill: &'a Skill,
    offered: Vec<Case>,
    index: Option<Index>,
    counts: Imported,
    failure: Option<Error>,
}

/// What the store holds, without the text.
#[derive(Default)]
struct Index {
    cases: HashMap<String, Entry>,
    retired: HashSet<String>,
    lines: usize,
    /// The file's size and time when this was last true of it.
    stamp: Option<(u64, SystemTime)>,
}

struct Entry {
    time: Option<DateTime<Utc>>,
    /// Once the user has reacted, no transcript has more to tell, and a cut one has less.
    is_final: bool,
    /// Its label, if that is a guess. What the agent did next may not have been written yet.
    guess: Option<Signal>,
    /// Whether this import has counted it already, as it may when a chat was forked.
    counted: bool,
}

impl<'a> Merge<'a> {
    pub fn new(skill: &'a Skill) -> Self {
        Self { skill, offered: Vec::new(), index: None, counts: Imported::default(), failure: None }
    }

    pub fn offer(&mut self, case: Case) {
        self.offered.push(case);
    }

    /// Stores what was offered. After a failure, nothing more is.
    pub fn write(&mut self) {
        let offered = std::mem::take(&mut self.offered);
        if self.failure.is_none() && !offered.is_empty() {
            self.failure = self.merge(offered).err();
        }
    }

    /// Writes the rest, and archives what is past the workspace's limits.
    pub fn close(&mut self, workspace: &Workspace) {
        self.write();
        let (limits, now) = (&workspace.config.retention, workspace.now());
        let is_due = |index: Index| {
            limits.is_exceeded(
                index.cases.values().map(|case| case.time).collect(),
                index.lines,
                now,
            )
        };
        if self.counts != Imported::default()
            && self.index.take().is_some_and(is_due)
            && let Err(error) =
                CaseStore::lock(self.skill).and_then(|s| s.apply_retention(limits, now))
        {
            tracing::warn!("the cases are stored, but old ones were not archived: {error}");
        }
    }

    /// What was stored, and what stopped that.
    pub fn into_result(self) -> (Imported, Option<Error>) {
        (self.counts, self.failure)
    }

    fn merge(&mut self, offered: Vec<Case>) -> Result<()> {
        let store = CaseStore::lock(self.skill)?;
        let is_open = |index: &Index, case: &Case| {
            index.cases.get(&case.id).is_some_and(|e| e.is_open_to(case))
        };
        // The lock was free between batches, so someone may have labelled or deleted a case.
        let (mut index, mut stored) = match self.index.take() {
            Some(index)
                if index.stamp == stamp(&store) && !offered.iter().any(|c| is_open(&index, c)) =>
            {
                (index, HashMap::new())
            }
            before => Index::read(&store, &offered, before.unwrap_or_default())?,
        };
        let (mut changed, mut places) = (Vec::<Case>::new(), HashMap::new());
        for case in offered {
            if index.retired.contains(&case.id)
                || index.cases.get(&case.id).is_some_and(|e| !e.is_open_to(&case))
            {
                continue;
            }
            if let Some(&place) = places.get(&case.id) {
                changed[place] = completed(&changed[place], case);
                continue;
            }
            let old = stored.remove(&case.id);
            let new = if let Some(old) = &old { completed(old, case) } else { case };
            if old.as_ref() == Some(&new) {
                stored.insert(new.id.clone(), new);
            } else {
                places.insert(new.id.clone(), changed.len());
                changed.push(new);
            }
        }
        store.append(&changed)?;
        for case in changed {
            let (is_complaint, id) = (case.is_complaint(), case.id.clone());
            let old = index.cases.insert(id, Entry::of(&case, true));
            self.counts.imported += usize::from(old.is_none());
            self.counts.updated += usize::from(old.is_some_and(|old| !old.counted));
            self.counts.complaints += usize::from(is_complaint);
            index.lines += 1;
        }
        index.stamp = stamp(&store);
        self.index = Some(index);
        Ok(())
    }
}

impl Entry {
    fn of(case: &Case, counted: bool) -> Self {
        let (time, is_final) = (case.timestamp, case.user_followup.is_some());
        Self { time, is_final, guess: guess(case), counted }
    }

    fn is_open_to(&self, new: &Case) -> bool {
        !self.is_final
            || (self.guess.is_some() && new.user_followup.is_some() && self.guess != guess(new))
    }
}

impl Index {
    /// Also gives the stored form of the cases in `wanted`.
    fn read(
        store: &CaseStore,
        wanted: &[Case],
        before: Self,
    ) -> Result<(Self, HashMap<String, Case>)> {
        let wanted: HashSet<_> = wanted.iter().map(|case| &case.id).collect();
        let (mut index, mut stored) =
            (Self { retired: store.retired()?, ..Self::default() }, HashMap::new());
        let is_wanted = |case: &Case| wanted.contains(&case.id);
        store.for_each(is_wanted, |case| {
            let counted = before.cases.get(&case.id).is_some_and(|entry| entry.counted);
            index.cases.insert(case.id.clone(), Entry::of(&case, counted));
            index.lines += 1;
            if is_wanted(&case) {
                stored.insert(case.id.clone(), case);
            }
        })?;
        Ok((index, stored))
    }
}

fn guess(case: &Case) -> Option<Signal> {
    case.user_signal.filter(|_| case.signal_source == Some(SignalSource::Guess))
}

fn stamp(store: &CaseStore) -> Option<(u64, SystemTime)> {
    let file = store.path().metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}

/// `old` with what `new` adds to it. Nothing that a person, a model or a longer transcript gave it
/// is lost.
fn completed(old: &Case, new: Case) -> Case {
    let mut case = old.clone();
    if old.user_followup.is_some() {
        if guess(old).is_some() && old.user_followup == new.user_followup {
            (case.user_signal, case.signal_source) = (new.user_signal, new.signal_source);
        }
        return case;
    }
    if new.tool_calls.len() >= old.tool_calls.len() && !new.output.is_empty() {
        (case.output, case.tool_calls) = (new.output, new.tool_calls);
        case.execution_time_ms = old.execution_time_ms.max(new.execution_time_ms);
        case.token_cost = old.token_cost.max(new.token_cost);
    }
    case.interrupted |= new.interrupted;
    // A reply shows that a person stood behind what looked like a script's request.
    case.automated &= new.automated;
    let is_settled = matches!(old.signal_source, Some(SignalSource::Person | SignalSource::Model));
    if !is_settled && (new.user_signal.is_some() || old.user_signal.is_none()) {
        (case.user_signal, case.signal_source) = (new.user_signal, new.signal_source);
    }
    case.user_followup = new.user_followup;
    case
}
