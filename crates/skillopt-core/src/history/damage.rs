//! Reads a journal of which some lines may be damaged, so that an undo never takes the wrong edit.

use std::path::Path;

use skillopt_store::journal;

use super::{Entry, Event, History, Keep, format};
use crate::{Document, Error, ErrorKind, Outcome, Result};

/// A line that cannot be read.
#[derive(Debug, Clone, Copy)]
pub(super) struct Damage {
    line: usize,
    /// How many entries come before it.
    after: usize,
}

pub(super) fn read(path: &Path) -> Result<(Vec<Entry>, Vec<Damage>)> {
    let (mut entries, mut damage) = (Vec::new(), Vec::new());
    journal::scan(path, |line| {
        let is_whole = |entry: &Entry| match &entry.event {
            Event::Finished(it) => it.swap.is_some() == (it.report.outcome == Outcome::Kept),
            _ => true,
        };
        match format::parse(&line) {
            Err(newer) if newer.kind() == ErrorKind::NewerFormat => return Err(newer),
            Ok(entry) if is_whole(&entry) => entries.push(entry),
            _ => damage.push(Damage { line: line.number, after: entries.len() }),
        }
        Ok(())
    })?;
    Ok((entries, damage))
}

/// Puts back each write whose own line is lost. The `writing` line before it has the whole event,
/// and the next version that was seen live, or else `live`, tells whether it took place.
pub(super) fn restore_lost_writes(
    entries: &mut Vec<Entry>,
    damage: &mut [Damage],
    live: impl Fn() -> Option<String>,
) {
    for at in (0..entries.len().saturating_sub(1)).rev() {
        let Event::Writing { version, then } = &entries[at].event else { continue };
        let later = || entries[at + 1..].iter().map(|entry| &entry.event);
        let is_journalled = |event: &Event| {
            std::mem::discriminant(event) == std::mem::discriminant(then)
                && event.round() == then.round()
        };
        let was_live = |event: &Event| match (event, event.swap()) {
            (_, Some(swap)) => Some(swap.from.version == *version),
            (Event::Finished(it), _) => Some(it.report.baseline_version.as_ref()? == version),
            (Event::Rewritten(it), _) => Some([&it.from, &it.to].contains(&version)),
            (Event::Seen { version: seen }, _) => Some(seen == version),
            _ => None,
        };
        if !later().any(is_journalled)
            && later().find_map(was_live).unwrap_or_else(|| live().as_ref() == Some(version))
        {
            entries.insert(at + 1, Entry { at: entries[at].at, event: (**then).clone() });
            // Its own damaged line is now accounted for.
            damage.iter_mut().filter(|it| it.after > at + 1).for_each(|it| it.after += 1);
        }
    }
}

impl History {
    /// One for each line of the journal that cannot be read, and is left out.
    pub fn problems(&self) -> Vec<Error> {
        let problem = |Damage { line, .. }: &Damage| {
            Error::invalid("the line is damaged, and what it told is left out")
                .in_file(self.skill.journal_file())
                .at_line(*line)
                .with_hint("restore the line from a backup, or remove it")
        };
        self.damage.iter().map(problem).collect()
    }

    /// Fails if a later edit than `keep` may stand on a line that cannot be read.
    pub(super) fn check_is_last(&self, keep: &Keep<'_>, live: &Document) -> Result<()> {
        let is_it =
            |entry: &Entry| entry.event.swap().is_some_and(|it| std::ptr::eq(it, keep.swap));
        let place = self.entries.iter().position(is_it).unwrap_or(0);
        match self.damage.iter().find(|it| it.after > place) {
            Some(Damage { line, .. }) if live.version() != keep.swap.to.version => {
                let cause = format!(
                    "this line is damaged, and may tell of an edit after that of round {}",
                    keep.round()
                );
                let hint = "nothing was changed; restore the line from a backup, or remove it to \
                            undo that round all the same";
                let error = Error::new(ErrorKind::Conflict, cause).with_hint(hint);
                Err(error.in_file(self.skill.journal_file()).at_line(*line))
            }
            _ => Ok(()),
        }
    }
}
