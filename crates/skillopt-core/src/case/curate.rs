//! A person's corrections: choosing cases, and labelling a turn wherever it is stored.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Serialize;
use skillopt_store::text::{fold, one_line, shell_word, shorten};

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

    /// Whether it includes `case`.
    pub fn includes(&self, case: &Case) -> bool {
        self.takes(&mut case.clone())
    }

    fn takes(&self, case: &mut Case) -> bool {
        self.ids.as_ref().is_none_or(|ids| ids.contains(&case.id))
            && self.before.is_none_or(|limit| case.timestamp.is_some_and(|at| at < limit))
            && self.text.as_ref().is_none_or(|wanted| {
                case.texts_mut().into_iter().any(|text| plain(text).contains(wanted))
            })
    }

    /// A line that is no case, such as a torn one, may still hold the words.
    pub(super) fn takes_bad_line(&self, line: &[u8], ids: &BTreeSet<String>) -> bool {
        let text = String::from_utf8_lossy(line);
        let id = text.strip_prefix("{\"id\":\"").and_then(|rest| rest.split_once('"'));
        id.is_some_and(|(id, _)| ids.contains(id))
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

impl Workspace {
    /// Sets a case's signal, in every skill that has the same turn. No import or model changes it
    /// again. The start of an id will do, if only one case has it.
    pub fn label_case(&self, skill: &Skill, id: &str, signal: Option<Signal>) -> Result<Labelled> {
        let skill = skill.owner();
        let id = whole_ids(skill, &[id.to_owned()])?.remove(0);
        let (turn, _) = select(skill, &Selection::ids([&id]))?;
        let mut holders = Vec::new();
        for other in self.skills_ending_with(skill)? {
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
            store.amend_own(&self.redactor, |case| {
                turn.holds(&case).then(|| case.labelled(signal, SignalSource::Person))
            })?;
        }
        Ok(Labelled { id, skills: holders.iter().map(|skill| skill.name().to_owned()).collect() })
    }

    /// All whose records may hold a turn of `last`, skills that are gone too.
    pub(super) fn skills_ending_with(&self, last: &Skill) -> Result<Vec<Skill>> {
        let others = self.owners().skills.into_iter().chain(self.former_skills()?);
        Ok(others.filter(|skill| skill.dir() != last.dir()).chain([last.clone()]).collect())
    }
}

/// Calls `visit` with the author's cases and with every line of a skill's archive and case file,
/// replaced ones too.
pub(super) fn scan_all(skill: &Skill, mut visit: impl FnMut(&[u8], Option<Case>)) -> Result<()> {
    skill.own_cases()?.cases.into_iter().for_each(|case| visit(&[], Some(case)));
    store::files(skill).iter().try_for_each(|path| {
        store::scan(path, |line, case| {
            visit(line.bytes.unwrap_or_default(), case.ok());
            Ok(())
        })
    })
}

/// The selected cases, in each form that they have had, and their ids.
pub(super) fn select(skill: &Skill, which: &Selection) -> Result<(Traces, BTreeSet<String>)> {
    let (mut all, mut ids, mut turns) = (Vec::new(), BTreeSet::new(), Traces::default());
    scan_all(skill, |_, case| {
        let Some(mut case) = case else { return };
        if which.takes(&mut case) {
            ids.insert(case.id.clone());
            turns.add_quotes(&case);
        }
        all.push((Trace::of(&case), case.id));
    })?;
    all.into_iter().filter(|(_, id)| ids.contains(id)).for_each(|(trace, _)| turns.add(trace));
    Ok((turns, ids))
}

pub(super) fn resolved(skill: &Skill, which: &Selection) -> Result<Selection> {
    if which.text.as_deref() == Some("") {
        let error = Error::invalid("the text to match is empty, and every case would match");
        return Err(error.with_hint("give some words; nothing was deleted"));
    }
    let mut ids = which.ids.as_ref().map(|ids| whole_ids(skill.owner(), ids)).transpose()?;
    if ids.is_none() && skill.part_path().is_some() {
        let mut turns = Vec::new();
        scan_all(skill.owner(), |_, case| turns.extend(case))?;
        skill.keep_in_view(&mut turns);
        ids = Some(turns.into_iter().map(|case| case.id).collect());
    }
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
        let hint = format!(
            "nothing was changed; `skillopt cases {}` lists the ids",
            shell_word(skill.name())
        );
        Err(error.in_file(skill.cases_file()).with_hint(hint))
    };
    starts.iter().map(whole).collect()
}
