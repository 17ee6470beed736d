//! A person's corrections: labelling a turn and deleting turns, wherever they are stored.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::Serialize;
use skillopt_base::fs::{self, Lock};
use skillopt_base::journal::Line;
use skillopt_base::text::{fold, one_line, shorten};

use super::store::{self, CaseStore, Fate};
use super::traces::{Trace, Traces};
use super::{Case, Signal, SignalSource, lenient};
use crate::{Error, ErrorKind, Result, Skill, Workspace};

/// Which of a skill's cases to delete, archived ones included.
#[derive(Debug, Clone)]
pub struct Selection {
    ids: Option<Vec<String>>,
    before: Option<DateTime<Utc>>,
    text: Option<String>,
}

impl Selection {
    /// Every case.
    pub fn all() -> Self {
        Self { ids: None, before: None, text: None }
    }

    /// The cases with these ids. The start of an id will do, if only one case has it.
    pub fn ids(ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ids: Some(ids.into_iter().map(Into::into).collect()), ..Self::all() }
    }

    /// Of those, only the ones from before `time`.
    #[must_use]
    pub fn before(mut self, time: DateTime<Utc>) -> Self {
        self.before = Some(time);
        self
    }

    /// Of those, only the ones with `text` in any field, in any letter case.
    #[must_use]
    pub fn matching(mut self, text: &str) -> Self {
        self.text = Some(plain(text));
        self
    }

    fn takes(&self, case: &mut Case) -> bool {
        self.ids.as_ref().is_none_or(|ids| ids.contains(&case.id))
            && self.before.is_none_or(|limit| case.timestamp.is_some_and(|at| at < limit))
            && self.text.as_ref().is_none_or(|wanted| {
                case.texts_mut().into_iter().any(|text| plain(text).contains(wanted))
            })
    }

    /// A line that is no case, such as a torn one, may still hold the words.
    fn takes_bad_line(&self, line: &Line<'_>, ids: &BTreeSet<String>) -> bool {
        let text = String::from_utf8_lossy(line.bytes.unwrap_or_default());
        ids.iter().any(|id| text.starts_with(&format!("{{\"id\":\"{id}\"")))
            || (self.ids.is_none() && self.before.is_none())
                && self.text.as_ref().is_none_or(|wanted| plain(&text).contains(wanted))
    }
}

fn plain(text: &str) -> String {
    fold(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Reads a date or a time as a case's `timestamp` may be written. Without a zone, it is in UTC.
pub fn parse_time(text: &str) -> Result<DateTime<Utc>> {
    lenient::time(serde_json::Value::from(text))
        .map_err(|e| Error::invalid(e.to_string()))?
        .ok_or_else(|| Error::invalid("it is not a date; write it like 2026-03-21"))
}

/// The case that was labelled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Labelled {
    /// Its whole id.
    pub id: String,
    /// The skills that have the turn as a case.
    pub skills: Vec<String>,
}

/// What a deletion removes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Deleted {
    /// The ids of the deleted cases, by skill.
    pub cases: BTreeMap<String, BTreeSet<String>>,
    /// How many other cases lose a copy of their words.
    pub scrubbed: usize,
}

/// What a deletion does to one skill.
struct Share {
    skill: Skill,
    gone: BTreeSet<String>,
    scrubbed: BTreeSet<String>,
    has_bad_lines: bool,
}

impl Workspace {
    /// Sets a case's signal, in every skill that has the same turn. No import or model changes it
    /// again. The start of an id will do, if only one case has it.
    pub fn label_case(&self, skill: &Skill, id: &str, signal: Option<Signal>) -> Result<Labelled> {
        let id = whole_ids(skill, &[id.to_owned()])?.remove(0);
        let (turn, _) = select(skill, &Selection::ids([&id]))?;
        let mut holders = Vec::new();
        for other in self.skills_ending_with(skill) {
            let mut is_holder = false;
            scan_all(&other, |_, case| is_holder |= case.is_some_and(|case| turn.holds(&case)))?;
            holders.extend(is_holder.then_some(other));
        }
        for holder in &holders {
            let store = CaseStore::lock(holder)?;
            for path in store::files(holder) {
                store.rewrite(&path, |_, case| match turn.holds(&case) {
                    true => Fate::Replace(Box::new(case.labelled(signal, SignalSource::Person))),
                    false => Fate::Keep,
                })?;
            }
        }
        Ok(Labelled { id, skills: holders.iter().map(|skill| skill.name().to_owned()).collect() })
    }

    /// What [`Workspace::delete_cases`] would remove. Nothing is changed.
    #[doc(hidden)]
    pub fn cases_to_delete(&self, skill: &Skill, which: &Selection) -> Result<Deleted> {
        Ok(summary(&self.plan_deletion(skill, &resolved(skill, which)?)?.1))
    }

    /// Deletes cases for good: from every skill that has the same turn, from the archive, from
    /// other cases' context, and with all that models wrote about them. No import brings them back.
    ///
    /// If a round is running on a skill that is concerned, this fails and changes nothing.
    pub fn delete_cases(&self, skill: &Skill, which: &Selection) -> Result<Deleted> {
        let which = resolved(skill, which)?;
        let _no_import = crate::import::lock(&self.state_dir())?;
        let (turns, shares) = self.plan_deletion(skill, &which)?;
        let _no_rounds: Vec<_> = shares.iter().map(Share::lock).collect::<Result<_>>()?;
        turns.remember(&self.state_dir())?;
        // The selected cases go last, so that after a crash the same command finishes the job.
        for share in &shares {
            share.carry_out(self, &turns, (share.skill.dir() == skill.dir()).then_some(&which))?;
        }
        Ok(summary(&shares))
    }

    fn plan_deletion(&self, skill: &Skill, which: &Selection) -> Result<(Traces, Vec<Share>)> {
        let (turns, ids) = select(skill, which)?;
        let mut shares = Vec::new();
        for other in self.skills_ending_with(skill) {
            let is_named = other.dir() == skill.dir();
            let (mut gone, mut scrubbed, mut has_bad_lines) = Default::default();
            scan_all(&other, |line, case| match case {
                Some(case) if turns.holds(&case) => _ = BTreeSet::insert(&mut gone, case.id),
                Some(mut case) => {
                    BTreeSet::extend(&mut scrubbed, turns.scrub(&mut case).then_some(case.id));
                }
                None => {
                    has_bad_lines = has_bad_lines || is_named && which.takes_bad_line(line, &ids)
                }
            })?;
            if has_bad_lines || !gone.is_empty() || !scrubbed.is_empty() {
                shares.push(Share { skill: other, gone, scrubbed, has_bad_lines });
            }
        }
        Ok((turns, shares))
    }

    fn skills_ending_with(&self, last: &Skill) -> impl Iterator<Item = Skill> {
        let others = self.skills().skills.into_iter().filter(|skill| skill.dir() != last.dir());
        others.chain([last.clone()])
    }
}

impl Share {
    fn lock(&self) -> Result<Lock> {
        self.skill.try_lock()?.ok_or_else(|| {
            let cause = format!("`{}` is busy: a round is running on it", self.skill.name());
            Error::new(ErrorKind::Conflict, cause)
                .with_hint("nothing was deleted; try again when the round has ended")
        })
    }

    fn carry_out(
        &self,
        workspace: &Workspace,
        turns: &Traces,
        named: Option<&Selection>,
    ) -> Result<()> {
        let store = CaseStore::lock(&self.skill)?;
        let touched = self.gone.iter().chain(&self.scrubbed);
        // A round knows a hand-written case by its id without secrets.
        let ids = touched.flat_map(|id| [id.clone(), super::safe_id(id, &workspace.redactor)]);
        store.remove_derived(&ids.collect())?;
        store.retire(&self.gone)?;
        let named = named.filter(|_| self.has_bad_lines);
        for path in store::files(&self.skill) {
            store.rewrite_records(&path, |line| {
                Ok(match store::parse_known(line)?.ok() {
                    Some(case) if self.gone.contains(&case.id) => Fate::Drop,
                    Some(mut case) => match turns.scrub(&mut case) {
                        true => Fate::Replace(Box::new(case)),
                        false => Fate::Keep,
                    },
                    None if named.is_some_and(|n| n.takes_bad_line(line, &self.gone)) => Fate::Drop,
                    None => Fate::Keep,
                })
            })?;
        }
        // A rewrite that was killed leaves its half-written copy behind.
        fs::remove_leftovers(&self.skill.eval_dir())
    }
}

fn summary(shares: &[Share]) -> Deleted {
    let losers = shares.iter().filter(|share| !share.gone.is_empty());
    Deleted {
        cases: losers.map(|share| (share.skill.name().to_owned(), share.gone.clone())).collect(),
        scrubbed: shares.iter().map(|share| share.scrubbed.difference(&share.gone).count()).sum(),
    }
}

/// Calls `visit` with every line of a skill's archive and case file, replaced ones too.
fn scan_all(skill: &Skill, mut visit: impl FnMut(&Line<'_>, Option<Case>)) -> Result<()> {
    store::files(skill).iter().try_for_each(|path| {
        store::scan(path, |line, case| {
            visit(line, case.ok());
            Ok(())
        })
    })
}

/// The selected cases, in each form that they have had, and their ids.
fn select(skill: &Skill, which: &Selection) -> Result<(Traces, BTreeSet<String>)> {
    let (mut all, mut ids) = (Vec::new(), BTreeSet::new());
    scan_all(skill, |_, case| {
        let Some(mut case) = case else { return };
        if which.takes(&mut case) {
            ids.insert(case.id.clone());
        }
        all.push((Trace::of(&case), case.id));
    })?;
    let mut turns = Traces::default();
    all.into_iter().filter(|(_, id)| ids.contains(id)).for_each(|(trace, _)| turns.add(trace));
    Ok((turns, ids))
}

fn resolved(skill: &Skill, which: &Selection) -> Result<Selection> {
    if which.text.as_deref() == Some("") {
        let error = Error::invalid("the text to match is empty, and every case would match");
        return Err(error.with_hint("give some words; nothing was deleted"));
    }
    let ids = which.ids.as_ref().map(|ids| whole_ids(skill, ids)).transpose()?;
    Ok(Selection { ids, ..which.clone() })
}

fn whole_ids(skill: &Skill, starts: &[String]) -> Result<Vec<String>> {
    let mut known = BTreeSet::new();
    scan_all(skill, |_, case| known.extend(case.map(|case| case.id)))?;
    let whole = |start: &String| {
        let start = if known.contains(start) { start } else { start.trim() };
        let found: Vec<_> =
            known.iter().filter(|id| !start.is_empty() && id.starts_with(start)).collect();
        let shown = one_line(&shorten(start, 60));
        let error = match found[..] {
            [first, ..] if first == start || found.len() == 1 => return Ok(first.clone()),
            [] => Error::new(ErrorKind::NotFound, format!("there is no case `{shown}`")),
            _ => Error::invalid(format!("{} cases have an id that starts `{shown}`", found.len())),
        };
        let hint = format!("nothing was changed; `skillopt cases {}` lists the ids", skill.name());
        Err(error.in_file(skill.cases_file()).with_hint(hint))
    };
    starts.iter().map(whole).collect()
}
