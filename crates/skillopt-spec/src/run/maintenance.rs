//! Undoes a run on a person's word, and frees the space of old checkpoints.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde::Serialize;
use skillopt_store::{ErrorKind, Result};

use super::event::{Event, Turn};
use super::record::Record;
use super::restore::Restorer;
use super::resume::close_call;
use super::{inputs, lock};
use crate::Project;
use crate::checkpoint::Checkpoints;

/// How much of a run to take back.
#[derive(Debug, Clone, Copy, Default)]
pub struct Undo {
    /// The first repair to take back. With 0 it is everything, and the run is over.
    pub from: usize,
    /// Also what changed from the start of a call that was cut off until skillopt next looked.
    pub include_cut_off: bool,
}

/// What undoing a run did. Paths start from the workspace, and the specs' and the config's from
/// the project's folder.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// The run.
    pub run: String,
    /// The files that are as they were.
    pub restored: Vec<String>,
    /// The files that stay, because someone has changed them since or there is no copy.
    pub left: Vec<String>,
    /// The files that stay, because they changed in or after a call that was cut off.
    pub cut_off: Vec<String>,
    /// The folder with copies of the files that this run has put back.
    pub kept_in: Option<PathBuf>,
}

impl Project {
    /// Takes back what the coding CLI changed in a run.
    pub fn undo(&self, id: &str, undo: Undo) -> Result<Undone> {
        self.record(id)?;
        let _lock = lock(self)?;
        let mut record = self.record(id)?;
        let project = &self.working_in(&record.start.workspace);
        let checkpoints = &mut Checkpoints::of(project);
        let start = checkpoints.take()?;
        close_call(&mut record, checkpoints, &start)?;
        inputs::forget_archived(project, &mut record);
        let (turns, skipped): (Vec<_>, Vec<_>) = standing_turns(&record, undo.from)
            .partition(|turn| undo.include_cut_off || !turn.was_cut_off);
        let ends_cut_off = record.unsettled.is_some()
            && record.attempt().turns.last().is_some_and(|turn| turn.was_cut_off);
        let mut restorer = Restorer { project, record: &mut record, checkpoints };
        let mut left = restorer.undo(&turns).map_err(|error| match error.kind() {
            ErrorKind::NotFound => error.with_hint("a run cannot be undone after `spec clean`"),
            _ => error,
        })?;
        let (start, now) = (checkpoints.load(&start)?, checkpoints.now()?);
        let mut restored: Vec<_> = start.changed(&now).into_iter().map(String::from).collect();
        let mut cut_off = BTreeSet::new();
        for turn in &skipped {
            let (before, after) = (checkpoints.load(&turn.before)?, checkpoints.load(&turn.after)?);
            let paths = before.changed(&after).into_iter();
            cut_off.extend(paths.filter(|path| !now.agrees(path, &before)).map(String::from));
        }
        left.retain(|path| !cut_off.contains(path));
        let name = |path: PathBuf| path.display().to_string();
        if ends_cut_off && undo.include_cut_off {
            let inputs = Restorer { project, record: &mut record, checkpoints }.inputs()?;
            restored.extend(inputs.into_iter().map(name));
        } else if ends_cut_off {
            cut_off.extend(inputs::changed(project, &record).into_iter().map(name));
        }
        if undo.from == 0 && !record.is_abandoned {
            record.log(Event::Abandoned { why: "its changes were undone".into() })?;
        }
        let (kept_in, cut_off) = (record.status().kept_in, Vec::from_iter(cut_off));
        Ok(Undone { run: record.id, restored, left, cut_off, kept_in })
    }

    /// Deletes the checkpoints of runs that are over, and gives the bytes freed.
    pub fn clean(&self) -> Result<u64> {
        if !self.state_dir().exists() {
            return Ok(0);
        }
        let _lock = lock(self)?;
        let ((records, problems), checkpoints) = (self.records(), Checkpoints::of(self));
        // A journal that cannot be read may need any of them.
        problems.into_iter().next().map_or(Ok(()), Err)?;
        let mut kept = HashSet::new();
        for record in records.iter().filter(|record| !record.is_over()) {
            kept.extend(record.inputs.values().cloned());
            for id in checkpoints_of(record) {
                kept.extend(checkpoints.load(id)?.objects().chain([id.as_str()]).map(String::from));
            }
        }
        let _ = std::fs::remove_dir_all(self.build_cache());
        checkpoints.objects.keep_only(&kept)
    }
}

/// The calls from repair number `from` on that the run has not itself taken back.
fn standing_turns(record: &Record, from: usize) -> impl Iterator<Item = Turn> {
    record.attempts.iter().skip(from).flat_map(|attempt| {
        let is_undone = attempt.check.as_ref().is_some_and(|check| check.is_undone);
        attempt.turns.iter().filter(move |turn| turn.was_cut_off || !is_undone).cloned()
    })
}

fn checkpoints_of(record: &Record) -> HashSet<&String> {
    let baselines = &record.baselines;
    let mut ids =
        HashSet::from([&record.start.checkpoint, &baselines.origin, &baselines.old_tests]);
    ids.extend(
        baselines
            .own_tests
            .iter()
            .chain(&record.calling)
            .chain(record.pause.iter().map(|(_, id)| id)),
    );
    for attempt in &record.attempts {
        ids.extend(attempt.turns.iter().flat_map(|turn| [&turn.before, &turn.after]));
        ids.extend(attempt.check.iter().map(|check| &check.checkpoint));
    }
    ids
}
