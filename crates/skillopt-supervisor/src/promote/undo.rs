//! Takes the last promotion back.

use std::collections::BTreeMap;

use serde::Serialize;
use skillopt_store::change::{State, StoredChange};
use skillopt_store::{Error, ErrorKind, Result};

use super::history::{History, Line, Promotion, skill_folder};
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
    /// `force`, and the changed version is kept in the history. After an undo that was cut short, it
    /// only finishes that.
    pub fn undo(&self, force: bool) -> Result<Undone> {
        let nothing = || {
            Error::new(ErrorKind::NotFound, "there is no promotion to undo")
                .in_file(&self.layout.root)
                .with_hint(format!("{} lists the earlier ones", log::NAME))
        };
        let mut history = self.history()?.ok_or_else(nothing)?;
        if let Some(undone) = self.end_undoing(&mut history)? {
            return Ok(undone);
        }
        let (last, at) = (history.last_in_force().ok_or_else(nothing)?.clone(), crate::now());
        if !force {
            last.changes
                .iter()
                .try_for_each(|change| self.check_untouched(&history, change, last.number))?;
        }
        let reverse = |change: StoredChange| {
            let now = self.layout.bytes(&change.file)?;
            history.versions.reverse(change, now.as_deref())
        };
        let changes = last.changes.into_iter().map(reverse).collect::<Result<_>>()?;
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

    /// Tells the inbox of an undoing whose files are restored, if that is still to do.
    pub(super) fn end_undoing(&self, history: &mut History<'_>) -> Result<Option<Undone>> {
        let Some(undoing @ Promotion { undoes: Some(number), plan, .. }) = history.open_undoing()
        else {
            return Ok(None);
        };
        let files = undoing.changes.iter().map(|change| change.file.clone()).collect();
        let undone = Undone { undone: *number, plan: plan.clone(), files, kept: undoing.kept() };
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
            .with_hint("--force undoes it all the same, and says where today's files are kept"))
    }
}
