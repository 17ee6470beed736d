//! What in the bot's memory and profile is stale, doubled, missing or misplaced, and which facts in
//! its instructions are stale.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use skillopt_store::redact;
use skillopt_store::text::{digest, estimate_tokens, fold, one_line, shorten, words};

use super::Analyst;
use super::page::{View, labels, language, split, stems, typed};
use super::question::{Found, Question};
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
        ("action", &["add", "update", "remove", "move"]),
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

/// An entry of one of the bot's files.
#[derive(Clone)]
pub struct Held {
    pub entry: Entry,
    pub file: String,
}

impl Analyst<'_> {
    /// One with a secret cannot be named in a plan, and is left alone. So are our own lines.
    pub(super) fn entries_of(&self, file: &str) -> Vec<Held> {
        let entries = markdown::entries(self.snapshot.text(file)).into_iter();
        let is_clean = |text: &str| !text.contains(redact::MARK) && self.redacted(text) == text;
        let clean = entries.filter(|e| {
            is_clean(&e.text) && is_clean(&e.place) && !e.text.contains("<!-- skillopt")
        });
        clean.map(|entry| Held { entry, file: file.into() }).collect()
    }

    /// The profile, and then the files of memory.
    pub(super) fn memory_files(&self) -> impl Iterator<Item = &String> {
        let names = &self.snapshot.names;
        [&names.user, &names.memory].into_iter().chain(&names.notes)
    }

    fn entries(&self) -> Vec<Held> {
        self.memory_files().flat_map(|file| self.entries_of(file)).collect()
    }

    fn line(&self, Held { entry, file }: &Held) -> String {
        let (text, names) =
            (one_line(&shorten(&entry.text, self.page_tokens / 4)), &self.snapshot.names);
        let known =
            [(&names.user, "user"), (&names.memory, "memory"), (&names.methods, "instructions")];
        let label =
            known.iter().find(|(name, _)| *name == file).map_or(&**file, |(_, label)| label);
        if self.is_compact { text } else { format!("[{label}: {}] {text}", entry.place) }
    }

    fn runs<'h>(&self, entries: &'h [Held], tokens: usize) -> Vec<&'h [Held]> {
        split(entries, tokens, usize::MAX, |held| estimate_tokens(&self.line(held)))
    }

    /// The entries to show beside a page: all, or as many as fit of those with most words of it.
    pub(super) fn entries_near(&self, page: &[Record]) -> Vec<Held> {
        let said = stems(&page.iter().map(|record| typed(&record.case) + "\n").collect::<String>());
        let mut entries = self.entries();
        // A small model cannot tell a fact among instructions from a rule.
        if !self.is_compact {
            entries.extend(self.entries_of(&self.snapshot.names.methods));
        }
        entries.sort_by_cached_key(|held| {
            std::cmp::Reverse(stems(&held.entry.text).intersection(&said).count())
        });
        let fitting =
            self.runs(&entries, self.page_tokens * 2 / 5).first().map_or(0, |run| run.len());
        entries.truncate(fitting);
        let place = |held: &Held| self.memory_files().position(|file| *file == held.file);
        entries
            .sort_by_cached_key(|held| (place(held).unwrap_or(usize::MAX), held.entry.lines.start));
        entries
    }

    /// The memory in parts to be checked by themselves, unless all of it stood beside a page.
    pub(super) fn unreviewed(&self, has_read: bool) -> Vec<Vec<Held>> {
        let entries = self.entries();
        let all = entries.len() + self.entries_of(&self.snapshot.names.methods).len();
        let was_shown = has_read && self.entries_near(&[]).len() == all;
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
            let repeated = earlier.iter().find(|other| match other.file == held.file {
                true => other.entry.place == held.entry.place,
                false => {
                    other.file == self.snapshot.names.user
                        && held.entry.field().is_none()
                        && [other, &held].iter().all(|it| is_about_user(&it.entry.place))
                }
            });
            if let Some(other) = repeated {
                let reason = format!("{} says the same.", other.file);
                found.push(Finding::new(self.change(held, "", reason), vec![record(other)]));
            }
            earlier.push(held);
        }
        found
    }

    pub(super) async fn ask_memory(&self, entries: &[Held], page: &[Record]) -> Found {
        let (names, files) = (&self.snapshot.names, &self.snapshot.files);
        let may_add = [&names.user, &names.memory].iter().any(|name| files.contains_key(*name));
        if !may_add && entries.is_empty() {
            return Ok(Vec::new());
        }
        let lines =
            entries.iter().zip(1..).map(|(held, number)| format!("E{number} {}", self.line(held)));
        let texts =
            entries.iter().map(|held| &*held.entry.text).chain(page.iter().map(|r| &*r.case.input));
        let values = json!({
            "known": lines.collect::<Vec<_>>().join("\n"), "work": self.work(page, View::Words),
            "vetoed": self.vetoes(&[ItemKind::Memory, ItemKind::User]), "language": language(texts), "may_add": may_add,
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
        let (reason, section) = (one_line(&said.reason), one_line(&said.section));
        let is_removal = said.action == "remove";
        let text = if is_removal { String::new() } else { one_line(without_bullet(&said.text)) };
        let named = labels(&said.entry, 'e').first().filter(|_| said.action != "add").copied();
        let item = match named.map(|at| entries.get(at)) {
            Some(held) if said.action == "move" => {
                let held = held
                    .filter(|it| it.file != self.snapshot.names.methods && !section.is_empty())?;
                let mut update = self.update(
                    &held.file,
                    held.entry.place.clone(),
                    [&held.entry.text, ""],
                    reason,
                );
                (update.action, update.to) = (Action::Move, section);
                return Some(Finding::new(Item::Memory(update), vec![record(held)]));
            }
            _ if text.is_empty() && !is_removal => return None,
            Some(held) => self.change(held?, &text, reason),
            None if matches!(&*said.action, "add" | "") => {
                let names = &self.snapshot.names;
                self.item(
                    if said.file == "user" { &names.user } else { &names.memory },
                    section,
                    ["", "", &text],
                    reason,
                )
            }
            None => return None,
        };
        let turns = labels(&said.evidence, 't').into_iter().filter_map(|at| page.get(at).cloned());
        let others = labels(&said.evidence, 'e').into_iter().filter(|at| !changed.contains(at));
        let mut records: Vec<_> =
            turns.chain(others.filter_map(|at| entries.get(at).map(record))).collect();
        // Only what the user said is evidence, and nothing is replayed for memory.
        for Record { case, .. } in &mut records {
            (case.tool_calls, case.context, case.output) = Default::default();
        }
        Some(Finding::new(item, records))
    }

    /// The item that makes `held` read `text`, or removes it if that is empty.
    fn change(&self, Held { entry, file }: &Held, text: &str, reason: String) -> Item {
        let parts =
            match entry.field().filter(|_| *file == self.snapshot.names.user && !text.is_empty()) {
                Some((field, value)) => {
                    let own = split_field(text).filter(|(name, _)| same(name, field));
                    [
                        field,
                        if is_unfilled(value) { "" } else { value },
                        own.map_or(text, |(_, new)| new),
                    ]
                }
                None => ["", &entry.text, text],
            };
        self.item(file, entry.place.clone(), parts, reason)
    }

    fn item(
        &self,
        file: &str,
        section: String,
        [field, old, new]: [&str; 3],
        reason: String,
    ) -> Item {
        if file != self.snapshot.names.user {
            return Item::Memory(self.update(file, section, [old, new], reason));
        }
        let [field, old, new] = [field, old, new].map(String::from);
        Item::User(UserUpdate { field, old, new, reason, section, ..UserUpdate::default() })
    }

    fn update(
        &self,
        file: &str,
        section: String,
        texts: [&str; 2],
        reason: String,
    ) -> MemoryUpdate {
        let [old, new] = texts.map(String::from);
        let (action, old, content) = match (old.is_empty(), new.is_empty()) {
            (true, _) => (Action::Add, old, new),
            (false, true) => (Action::Remove, new, old),
            (false, false) => (Action::Update, old, new),
        };
        let file = if file == self.snapshot.names.memory { "" } else { file }.into();
        let (id, to, evidence) = Default::default();
        MemoryUpdate { id, action, reason, section, old, content, to, file, evidence }
    }
}

fn record(Held { entry, file }: &Held) -> Record {
    Record::of_text(Kind::Entry, file, digest([file, &entry.text]), &entry.text)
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
