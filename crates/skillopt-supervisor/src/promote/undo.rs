//! Takes the last promotion back, or single items.

use std::collections::BTreeMap;

use serde::Serialize;
use skillopt_store::change::{State, StoredChange};
use skillopt_store::text::one_line;
use skillopt_store::{Error, ErrorKind, Result, fs};

use super::history::{History, Line, Promotion, skill_folder};
use super::rebase::rebase;
use super::{Promoter, log};
use crate::plan::{Decision, Ruling};

/// A promotion that was taken back.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// Its number.
    pub undone: usize,
    /// Its plan's id.
    pub plan: String,
    /// The ids of the items that were taken back.
    pub items: Vec<String>,
    /// The files that no longer have them.
    pub files: Vec<String>,
    /// Where each of them is kept as it was until now, from the workspace.
    pub kept: BTreeMap<String, String>,
}

impl Promoter {
    /// Restores the bytes from before the last promotion. If a file has changed since, that takes
    /// `force`, and the changed version is kept in the history. After an undo that was cut short, it
    /// only finishes that. If `items` are named, only those are taken back, from any promotion.
    pub fn undo(&self, items: &[String], force: bool) -> Result<Undone> {
        let nothing = || {
            Error::new(ErrorKind::NotFound, "there is no promotion to undo")
                .in_file(&self.layout.root)
                .with_hint(format!("{} lists the earlier ones", log::NAME))
        };
        let mut history = self.history()?.ok_or_else(nothing)?;
        if let Some(undone) = self.end_undoing(&mut history)? {
            return Ok(undone);
        }
        let mut adopted = history.standing();
        adopted.retain(|(_, line)| line.ruling.decision == Decision::Adopted);
        let newest = |id: &String| {
            adopted.iter().find(|(_, line)| line.ruling.id == *id).ok_or_else(|| {
                Error::new(ErrorKind::NotFound, format!("no item `{}` is adopted", one_line(id)))
                    .with_hint(format!("{} lists them", log::NAME))
            })
        };
        let first = items.first().map_or_else(|| adopted.first().ok_or_else(nothing), newest)?;
        let (last, at) = (first.0.clone(), crate::now());
        if let Some(other) = items
            .iter()
            .map(newest)
            .collect::<Result<Vec<_>>>()?
            .iter()
            .find(|it| it.0.plan != last.plan)
        {
            let cause = format!("`{}` is an item of another plan", other.1.ruling.id);
            return Err(Error::invalid(cause).with_hint("undo it by itself; nothing was changed"));
        }
        adopted.retain(|(of, line)| match items {
            [] => of.number == last.number,
            _ => of.plan == last.plan && items.contains(&line.ruling.id),
        });
        let adopted: Vec<_> = adopted.into_iter().map(|(_, line)| line).collect();
        let all = last.lines.iter().filter(|line| line.ruling.decision == Decision::Adopted);
        let is_whole = items.is_empty() && all.count() == adopted.len();
        let own =
            adopted.iter().flat_map(|line| &line.change).filter(|it| skill_folder(it).is_some());
        let guarded: Vec<_> = if is_whole { last.changes.iter().collect() } else { own.collect() };
        if !force {
            guarded
                .iter()
                .try_for_each(|change| self.check_untouched(&history, change, last.number))?;
        }
        let reverse = |change: &StoredChange| {
            history.versions.reverse(change.clone(), self.layout.bytes(&change.file)?.as_deref())
        };
        let changes = match is_whole {
            true => guarded.into_iter().map(reverse).collect::<Result<_>>()?,
            false => self.changes_for(&history, &adopted, true)?,
        };
        let adopted = adopted.into_iter().rev().cloned();
        let lines = adopted.map(|line| Line {
            ruling: Ruling {
                decision: Decision::Undone,
                reason: String::new(),
                at: Some(at),
                ..line.ruling
            },
            removed: String::new(),
            ..line
        });
        history.commit(Promotion {
            at,
            plan: last.plan,
            undoes: Some(last.number),
            lines: lines.collect(),
            changes,
            ..Promotion::default()
        })?;
        self.end_undoing(&mut history)?.ok_or_else(nothing)
    }

    /// What makes the changes of these items in today's files, in this order, or takes them back.
    pub(super) fn changes_for(
        &self,
        history: &History<'_>,
        lines: &[&Line],
        is_undo: bool,
    ) -> Result<Vec<StoredChange>> {
        let mut files = BTreeMap::new();
        for Line { ruling, change, .. } in lines {
            let StoredChange { file, before, after } = change.as_ref().ok_or_else(|| {
                Error::invalid(format!(
                    "release 0.1.0 adopted `{}`, and kept no change of its own",
                    ruling.id
                ))
                .with_hint("only its whole promotion can be undone; nothing was changed")
            })?;
            let version = |name: &Option<String>| {
                history.versions.after(&StoredChange {
                    file: file.clone(),
                    before: None,
                    after: name.clone(),
                })
            };
            let (from, to) = if is_undo {
                (version(after)?, version(before)?)
            } else {
                (version(before)?, version(after)?)
            };
            let now = files.remove(file).map_or_else(|| self.layout.bytes(file), Ok)?;
            let is_skill = file.ends_with("/SKILL.md");
            if now == from || (is_skill && is_undo) {
                files.insert(file.clone(), to);
                continue;
            }
            let decode = |bytes: &Option<Vec<u8>>| fs::decode(bytes.as_deref().unwrap_or_default());
            let (text, saved) = decode(&now).map_err(|e| e.in_file(self.layout.root.join(file)))?;
            let text = rebase([&decode(&from)?.0, &decode(&to)?.0], &text)
                .filter(|_| !is_skill)
                .ok_or_else(|| {
                    Error::new(
                        ErrorKind::Conflict,
                        format!("the lines of `{}` have changed since", ruling.id),
                    )
                    .in_file(self.layout.root.join(file))
                    .with_hint("edit the file by hand; nothing was changed")
                })?;
            files.insert(file.clone(), Some(saved.encode(&text)));
        }
        let record = |(file, after): (String, Option<Vec<u8>>)| {
            let before = self.layout.bytes(&file)?;
            history.versions.record(file, before.as_deref(), after.as_deref())
        };
        files.into_iter().map(record).collect()
    }

    /// Tells the inbox of an undoing whose files are restored, if that is still to do.
    pub(super) fn end_undoing(&self, history: &mut History<'_>) -> Result<Option<Undone>> {
        let Some(undoing @ Promotion { undoes: Some(number), plan, .. }) = history.open_undoing()
        else {
            return Ok(None);
        };
        let files = undoing.changes.iter().map(|change| change.file.clone()).collect();
        let undone = Undone {
            undone: *number,
            plan: plan.clone(),
            items: undoing.lines.iter().map(|it| it.ruling.id.clone()).collect(),
            files,
            kept: undoing.kept(),
        };
        let waiting = (self.plan().ok().flatten())
            .and_then(|mut plan| history.recognise(&mut plan).is_ok().then_some(plan));
        // The answer on a newer plan must still say which of its items are open.
        let newer = waiting.as_ref().filter(|plan| !history.answers(&plan.id).decisions.is_empty());
        self.acknowledge(history, newer.map_or(&undone.plan, |plan| &plan.id), newer)?;
        history.close_undoing()?;
        Ok(Some(undone))
    }

    /// Fails if undoing `change` would take away what someone has done since promotion `number`.
    fn check_untouched(
        &self,
        history: &History<'_>,
        change: &StoredChange,
        number: usize,
    ) -> Result<()> {
        let (path, what) = match history.state(change)? {
            State::Before => return Ok(()),
            State::Conflict => (self.layout.root.join(&change.file), "has changed"),
            State::After => {
                // A skill goes with its whole folder.
                let folder = skill_folder(change).map(|folder| self.layout.root.join(folder));
                let inside = folder.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
                let mut added = inside.filter(|entry| {
                    let name = entry.file_name().to_string_lossy().into_owned();
                    !name.starts_with('.') && !["SKILL.md", "eval", "experiments"].contains(&&*name)
                });
                let Some(entry) = added.next() else { return Ok(()) };
                (entry.path(), "was added")
            }
        };
        Err(Error::new(ErrorKind::Conflict, format!("it {what} since promotion {number}"))
            .in_file(path)
            .with_hint("--force undoes it all the same, and says where today's files are kept; --item ID undoes one item"))
    }
}
