//! What has been noticed so far, with its evidence, across pages and analyses.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use skillopt_core::Case;
use skillopt_store::text::{one_line, shorten};

use crate::markdown::same;
use crate::plan::{Citation, Item, ItemKind, Target, Withheld};
use crate::source::{Kind, Record, Snapshot};

/// The newest records that a finding keeps.
const MAX_RECORDS: usize = 40;
const MAX_LEADS: usize = 60;
const QUOTED: usize = 3;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub item: Item,
    pub records: Vec<Record>,
    /// Whether the user was told that it belongs elsewhere. It then waits for new evidence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_referred: bool,
}

impl Finding {
    pub fn new(item: Item, records: Vec<Record>) -> Self {
        Self { item, records, is_referred: false }
    }

    /// The same, with a method that was meant for a skill aimed at the bot's instructions.
    pub fn in_own_file(&self, snapshot: &Snapshot) -> Self {
        let mut this = self.clone();
        if let (Item::Method(method), Target::Skill) =
            (&mut this.item, self.item.target(&snapshot.names))
        {
            method.target_file.clone_from(&snapshot.names.methods);
        }
        this
    }

    /// Lists it as kept out of a plan.
    pub fn withheld(&self, title: String, reason: impl Into<String>) -> Withheld {
        let evidence = self.records.iter().map(|record| record.case.id.clone()).collect();
        Withheld { title, reason: reason.into(), evidence }
    }

    /// How often it was seen. The turns of a task count once, and a note may retell a turn.
    pub fn occurrences(&self) -> usize {
        let tasks = |kind| {
            let records = self.records.iter().filter(|record| record.kind == kind);
            records.map(Record::task).collect::<HashSet<_>>().len()
        };
        tasks(Kind::Turn).max(tasks(Kind::Note))
    }

    pub fn has_enough_evidence(&self) -> bool {
        match self.item.kind() {
            _ if self.is_referred => false,
            ItemKind::Method => self.occurrences() >= 2,
            ItemKind::Skill => self.occurrences() >= 3,
            ItemKind::Memory | ItemKind::User => !self.records.is_empty(),
        }
    }

    pub fn turns(&self) -> Vec<Case> {
        let turns = self.records.iter().filter(|record| record.kind == Kind::Turn);
        turns.map(|record| record.case.clone()).collect()
    }

    pub fn citations(&self) -> Vec<Citation> {
        let cite = |(at, Record { source, case, .. }): (usize, &Record)| Citation {
            id: case.id.clone(),
            source: source.clone(),
            time: case.timestamp,
            quote: if at < QUOTED {
                shorten(&one_line(&case.input), 70).into()
            } else {
                String::new()
            },
        };
        self.records.iter().enumerate().map(cite).collect()
    }

    fn absorb(&mut self, records: Vec<Record>) {
        self.is_referred = false;
        for record in records {
            self.records.retain(|known| known.case.id != record.case.id);
            self.records.push(record);
        }
        self.records.drain(..self.records.len().saturating_sub(MAX_RECORDS));
    }
}

/// Oldest first. A finding keeps its place, which is its label in prompts.
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn new(leads: Vec<Finding>) -> Self {
        Self(leads)
    }

    pub fn of_kind(&self, kind: ItemKind) -> impl DoubleEndedIterator<Item = (usize, &Finding)> {
        self.0.iter().enumerate().filter(move |(_, finding)| finding.item.kind() == kind)
    }

    /// Adds a finding, to an earlier one if it is the same. The model may name those as `leads`.
    pub fn add(&mut self, Finding { item, records, .. }: Finding, leads: &[usize]) {
        let named = self.of_kind(item.kind()).find(|(at, _)| leads.contains(at)).map(|(at, _)| at);
        let same_entry = |known: &Item| {
            known.kind() == item.kind()
                && !item.removes().is_empty()
                && known.other_file() == item.other_file()
                && same(known.removes(), item.removes())
        };
        let alike =
            || self.0.iter().position(|known| known.item.repeats(&item) || same_entry(&known.item));
        match named.or_else(alike) {
            // Of two changes to one entry, the later knows more.
            Some(at) if !item.removes().is_empty() => self.0[at] = Finding::new(item, records),
            Some(at) => self.0[at].absorb(records),
            None => {
                let mut finding = Finding::new(item, Vec::new());
                finding.absorb(records);
                self.0.push(finding);
            }
        }
    }

    /// Takes out each finding for which there is a reason to drop it, and lists it with that.
    pub fn drop_where(&mut self, reason: impl Fn(&Finding) -> Option<String>) -> Vec<Withheld> {
        let mut dropped = Vec::new();
        self.0.retain(|it| {
            reason(it).map(|why| dropped.push(it.withheld(it.item.title(), why))).is_none()
        });
        dropped
    }

    /// Takes out what has enough evidence, the best proven first and no more than a bot can weigh
    /// at once.
    pub fn take_ready(&mut self, with_memory: bool) -> Vec<Finding> {
        self.0.sort_by_cached_key(|finding| std::cmp::Reverse(finding.occurrences().max(1)));
        let entries = if with_memory { 10 } else { 0 };
        let mut room = [5usize, entries, entries, 2];
        let takes = |finding: &mut Finding| {
            let left = &mut room[finding.item.kind() as usize];
            let fits = finding.has_enough_evidence() && *left > 0;
            *left -= usize::from(fits);
            fits
        };
        self.0.extract_if(.., takes).collect()
    }

    /// What is worth keeping for next time: the ripe that found no room, then the newest.
    pub fn into_leads(mut self) -> Vec<Finding> {
        self.0.sort_by_cached_key(Finding::has_enough_evidence);
        let unripe = self.0.iter().filter(|finding| !finding.has_enough_evidence()).count();
        self.0[..unripe]
            .sort_by_key(|finding| finding.records.last().and_then(|r| r.case.timestamp));
        self.0.split_off(unripe.saturating_sub(MAX_LEADS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Method;

    fn method(advice: &str, seen: &[(Kind, &str, &str)]) -> Finding {
        let record = |&(kind, id, task): &(Kind, &str, &str)| {
            let mut record = Record::of_text(kind, "chat", id.into(), "text");
            record.case.task_id = Some(task.into());
            record
        };
        let item = Item::Method(Method { suggested: advice.into(), ..Method::default() });
        Finding::new(item, seen.iter().map(record).collect())
    }

    #[test]
    fn one_task_is_no_pattern_however_often_it_is_told() {
        let once = [(Kind::Turn, "1", "a"), (Kind::Turn, "2", "a"), (Kind::Note, "3", "n")];
        let mut findings = Findings::new(vec![method("Read the error first", &once)]);
        findings.add(method("Read the error first.", &once[..1]), &[]);
        assert!(findings.take_ready(true).is_empty());
        findings.add(method("Look at what went wrong", &[(Kind::Turn, "4", "b")]), &[0]);
        let ripe = findings.take_ready(true);
        assert_eq!((ripe.len(), ripe[0].occurrences(), ripe[0].records.len()), (1, 2, 4));
    }
}
