//! Takes the last promotion back.

use std::collections::BTreeMap;

use serde::Serialize;
use skillopt_store::{Error, ErrorKind, Result};

use super::books::{Books, Line, Promotion, Swap};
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
    /// The files that are as they were before it.
    pub files: Vec<String>,
    /// Where each of them is kept as it was until now, from the workspace.
    pub kept: BTreeMap<String, String>,
}

impl Promoter {
    /// Restores the bytes from before the last promotion. If a file has changed since, that takes
    /// `force`, and the changed version is kept in the books. After an undo that was cut short, it
    /// only finishes that.
    pub fn undo(&self, force: bool) -> Result<Undone> {
        let nothing = || {
            Error::new(ErrorKind::NotFound, "there is no promotion to undo")
                .in_file(&self.layout.root)
                .with_hint(format!("{} lists the earlier ones", log::NAME))
        };
        let mut books = self.books()?.ok_or_else(nothing)?;
        if let Some(undone) = self.end_undoing(&mut books)? {
            return Ok(undone);
        }
        let (last, at) = (books.last_in_force().ok_or_else(nothing)?.clone(), crate::now());
        if !force {
            last.swaps
                .iter()
                .try_for_each(|swap| self.check_untouched(&books, swap, last.number))?;
        }
        let reverse = |Swap { file, before, .. }: Swap| {
            let now = books.store(self.layout.bytes(&file)?.as_deref())?;
            Ok(Swap { file, before: now, after: before })
        };
        let swaps = last.swaps.into_iter().map(reverse).collect::<Result<_>>()?;
        let adopted =
            last.lines.into_iter().filter(|line| line.ruling.decision == Decision::Adopted);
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
        books.commit(Promotion {
            at,
            plan: last.plan,
            undoes: Some(last.number),
            lines: lines.collect(),
            swaps,
            ..Promotion::default()
        })?;
        self.end_undoing(&mut books)?.ok_or_else(nothing)
    }

    /// Tells the inbox of an undoing whose files are restored, if that is still to do.
    pub(super) fn end_undoing(&self, books: &mut Books<'_>) -> Result<Option<Undone>> {
        let Some(undoing @ Promotion { undoes: Some(number), plan, .. }) = books.open_undoing()
        else {
            return Ok(None);
        };
        let files = undoing.swaps.iter().map(|swap| swap.file.clone()).collect();
        let undone = Undone { undone: *number, plan: plan.clone(), files, kept: undoing.kept() };
        let waiting = (self.plan().ok().flatten())
            .and_then(|mut plan| books.recognise(&mut plan).is_ok().then_some(plan));
        // The answer on a newer plan must still say which of its items are open.
        let newer = waiting.as_ref().filter(|plan| !books.answers(&plan.id).decisions.is_empty());
        self.acknowledge(books, newer.map_or(&undone.plan, |plan| &plan.id), newer)?;
        books.close_undoing()?;
        Ok(Some(undone))
    }

    /// Fails if undoing `swap` would take away what someone has done since promotion `number`.
    fn check_untouched(&self, books: &Books<'_>, swap: &Swap, number: usize) -> Result<()> {
        let (path, what) = match books.version(&swap.file)? {
            now if now == swap.before => return Ok(()),
            now if now != swap.after => (self.layout.root.join(&swap.file), "has changed"),
            _ => {
                // A skill goes with its whole folder.
                let folder = swap.skill_folder().map(|folder| self.layout.root.join(folder));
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
            .with_hint("--force undoes it all the same, and says where today's files are kept"))
    }
}
