//! The third question: what in `MEMORY.md` and `USER.md` is stale, doubled or missing.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use skillopt_store::redact;
use skillopt_store::text::{digest, fold, one_line, shorten, words};

use super::Analyst;
use super::page::{View, labels, language, split, stems, typed};
use super::questions::{Found, Question};
use crate::finding::Finding;
use crate::markdown::{self, Entry, is_unfilled, same, split_field, without_bullet};
use crate::pattern;
use crate::plan::{Action, Item, ItemKind, MemoryUpdate, UserUpdate};
use crate::source::{Kind, Record};

const MEMORY: Question = Question {
    name: "memory",
    prompts: [
        include_str!("../../prompts/memory.md"),
        include_str!("../../prompts/memory-compact.md"),
    ],
    keys: &[
        ("evidence", &[]),
        ("reason", &[]),
        ("action", &["add", "update", "remove"]),
        ("entry", &[]),
        ("file", &["memory", "user"]),
        ("section", &[]),
        ("text", &[]),
    ],
    compact_keys: &["evidence", "entry", "text"],
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    evidence: String,
    reason: String,
    action: String,
    entry: String,
    file: String,
    section: String,
    text: String,
}

/// An entry of one of the two files.
#[derive(Clone)]
pub struct Held {
    entry: Entry,
    is_profile: bool,
}

impl Analyst<'_> {
    /// The profile's first. One with a secret cannot be named in a plan, and is left alone.
    fn entries(&self) -> Vec<Held> {
        let of = |is_profile| {
            let entries = markdown::entries(self.snapshot.text(self.file(is_profile))).into_iter();
            let is_clean = |text: &str| !text.contains(redact::MARK) && self.redacted(text) == text;
            let clean = entries.filter(move |e| is_clean(&e.text) && is_clean(&e.place));
            clean.map(move |entry| Held { entry, is_profile })
        };
        of(true).chain(of(false)).collect()
    }

    fn file(&self, is_profile: bool) -> &str {
        if is_profile { &self.snapshot.names.user } else { &self.snapshot.names.memory }
    }

    fn line(&self, Held { entry, is_profile }: &Held) -> String {
        let text = one_line(&shorten(&entry.text, self.page_tokens / 4));
        match self.is_compact {
            true => text,
            false => {
                format!("[{}: {}] {text}", if *is_profile { "user" } else { "memory" }, entry.place)
            }
        }
    }

    fn runs<'h>(&self, entries: &'h [Held], tokens: usize) -> Vec<&'h [Held]> {
        split(entries, tokens, usize::MAX, |held| self.line(held))
    }

    /// The entries to show beside a page: all, or as many as fit of those with most words of it.
    pub(super) fn entries_near(&self, page: &[Record]) -> Vec<Held> {
        let said = stems(&page.iter().map(|record| typed(&record.case) + "\n").collect::<String>());
        let mut entries = self.entries();
        entries.sort_by_cached_key(|held| {
            std::cmp::Reverse(stems(&held.entry.text).intersection(&said).count())
        });
        let fitting =
            self.runs(&entries, self.page_tokens * 2 / 5).first().map_or(0, |run| run.len());
        entries.truncate(fitting);
        entries.sort_by_key(|held| (!held.is_profile, held.entry.lines.start));
        entries
    }

    /// The memory in parts to be checked by themselves, unless all of it stood beside a page.
    pub(super) fn unreviewed(&self, has_read: bool) -> Vec<Vec<Held>> {
        let entries = self.entries();
        let was_shown = has_read && self.entries_near(&[]).len() == entries.len();
        // A small model is only asked to compare entries with what the user said.
        if was_shown || self.is_compact || entries.len() < 2 {
            return Vec::new();
        }
        self.runs(&entries, self.page_tokens).into_iter().map(Vec::from).collect()
    }

    /// Entries that repeat another word for word, which takes no model to see. Under two headings,
    /// the same words may be about two things.
    pub(super) fn duplicates(&self) -> Vec<Finding> {
        let (entries, mut first, mut found) = (self.entries(), HashMap::new(), Vec::new());
        for held in
            entries.iter().filter(|held| !held.entry.is_nested && words(&held.entry.text).len() > 2)
        {
            let earlier: &mut Vec<&Held> =
                first.entry(markdown::key(&held.entry.text)).or_default();
            let repeated = earlier.iter().find(|other| match other.is_profile == held.is_profile {
                true => other.entry.place == held.entry.place,
                false => {
                    held.entry.field().is_none()
                        && [other, &held].iter().all(|it| is_about_user(&it.entry.place))
                }
            });
            if let Some(other) = repeated {
                let reason = format!("{} says the same.", self.file(other.is_profile));
                found.push(Finding {
                    item: change(held, "", reason),
                    records: vec![self.record(other)],
                });
            }
            earlier.push(held);
        }
        found
    }

    fn record(&self, Held { entry, is_profile }: &Held) -> Record {
        let file = self.file(*is_profile);
        Record::of_text(Kind::Entry, file, digest([file, &entry.text]), &entry.text)
    }

    pub(super) async fn ask_memory(&self, entries: &[Held], page: &[Record]) -> Found {
        if [true, false].iter().all(|&which| !self.snapshot.files.contains_key(self.file(which))) {
            return Ok(Vec::new());
        }
        let lines =
            entries.iter().zip(1..).map(|(held, number)| format!("E{number} {}", self.line(held)));
        let texts =
            entries.iter().map(|held| &*held.entry.text).chain(page.iter().map(|r| &*r.case.input));
        let values = json!({
            "known": lines.collect::<Vec<_>>().join("\n"), "work": self.work(page, View::Words),
            "vetoed": self.vetoes(&[ItemKind::Memory, ItemKind::User]), "language": language(texts),
        });
        let (mut found, mut changed) = (Vec::new(), Vec::new());
        for change in self.ask::<Change>(&MEMORY, values).await? {
            // An entry that is changed proves nothing: two that repeat each other must not both go.
            let mut spoken_for = changed.clone();
            spoken_for.extend(labels(&change.entry, 'e'));
            if let Some(finding) = self.finding(change, entries, page, &spoken_for) {
                found.push((finding, Vec::new()));
                changed = spoken_for;
            }
        }
        Ok(found)
    }

    fn finding(
        &self,
        said: Change,
        entries: &[Held],
        page: &[Record],
        changed: &[usize],
    ) -> Option<Finding> {
        let text = if said.action == "remove" {
            String::new()
        } else {
            one_line(without_bullet(&said.text))
        };
        let reason = one_line(&said.reason);
        let item = match labels(&said.entry, 'e').first().filter(|_| said.action != "add") {
            _ if text.is_empty() && said.action != "remove" => return None,
            Some(&at) => change(entries.get(at)?, &text, reason),
            None if matches!(&*said.action, "add" | "") => {
                let (is_profile, section) = (said.file == "user", one_line(&said.section));
                let is_new = entries.iter().all(|held| !same(&held.entry.text, &text));
                is_new.then(|| item(is_profile, section, ["", "", &text], reason))?
            }
            None => return None,
        };
        // What is new in an entry must come from the user's own words or from another entry.
        let (new, old) = (stems(item.adds()), stems(item.removes()));
        let claim = if new.is_subset(&old) { old } else { &new - &old };
        let turns = labels(&said.evidence, 't').into_iter().filter_map(|at| page.get(at).cloned());
        let others = labels(&said.evidence, 'e').into_iter().filter(|at| !changed.contains(at));
        let cited = turns.chain(others.filter_map(|at| Some(self.record(entries.get(at)?))));
        let mut records: Vec<_> =
            cited.filter(|record| !stems(&typed(&record.case)).is_disjoint(&claim)).collect();
        // Nothing is replayed for memory, so the rest of a turn need not be kept.
        for Record { case, .. } in &mut records {
            (case.tool_calls, case.context, case.output) = Default::default();
        }
        (!records.is_empty()).then_some(Finding { item, records })
    }
}

/// Whether the headings in `place` name nobody and nothing but the user.
fn is_about_user(place: &str) -> bool {
    static GENERAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:long.term|memory|user|profile|basic|information|preferences|facts|notes|about me|\.md|长期|记忆|用户|信息|档案|偏好|[ -])*$",
        )
    });
    markdown::steps(place).all(|step| GENERAL.is_match(&fold(step)))
}

/// The item that makes `held` read `text`, or removes it if that is empty.
fn change(Held { entry, is_profile }: &Held, text: &str, reason: String) -> Item {
    let parts = match entry.field().filter(|_| *is_profile && !text.is_empty()) {
        Some((field, value)) => {
            let own = split_field(text).filter(|(name, _)| same(name, field));
            [field, if is_unfilled(value) { "" } else { value }, own.map_or(text, |(_, new)| new)]
        }
        None => ["", &entry.text, text],
    };
    item(*is_profile, entry.place.clone(), parts, reason)
}

fn item(is_profile: bool, section: String, parts: [&str; 3], reason: String) -> Item {
    let [field, old, new] = parts.map(String::from);
    if is_profile {
        return Item::User(UserUpdate {
            field,
            old,
            new,
            reason,
            section,
            ..UserUpdate::default()
        });
    }
    let (action, old, content) = match (old.is_empty(), new.is_empty()) {
        (true, _) => (Action::Add, old, new),
        (false, true) => (Action::Remove, new, old),
        (false, false) => (Action::Update, old, new),
    };
    Item::Memory(MemoryUpdate {
        id: String::new(),
        action,
        reason,
        section,
        old,
        content,
        evidence: Vec::new(),
    })
}
