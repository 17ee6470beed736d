//! Undoes a run on a person's word, and frees the space of old checkpoints.

use std::collections::HashSet;

use serde::Serialize;
use skillopt_base::Result;

use super::event::Event;
use super::record::Record;
use super::resume::close_call;
use super::{check, lock};
use crate::Project;
use crate::checkpoint::Checkpoints;

/// What undoing a run did.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// The run.
    pub run: String,
    /// The files that are as they were.
    pub restored: Vec<String>,
    /// The files that stay, because someone has changed them since or they were too large to copy.
    pub left: Vec<String>,
}

impl Project {
    /// Takes back what the coding CLI changed in a run, from repair number `from` on. From 0 it
    /// takes back everything, and a run that was unfinished is over.
    pub fn undo(&self, id: &str, from: usize) -> Result<Undone> {
        self.record(id)?;
        let _lock = lock(self)?;
        let (mut record, mut checkpoints) = (self.record(id)?, Checkpoints::of(self));
        let before = checkpoints.take()?;
        close_call(&mut record, &checkpoints, &before)?;
        let attempts = record.attempts.iter().skip(from);
        let standing =
            attempts.filter(|attempt| attempt.check.as_ref().is_none_or(|check| !check.is_undone));
        let turns: Vec<_> = standing.flat_map(|attempt| &attempt.turns).collect();
        let left = check::undo(&mut checkpoints, &turns)?;
        let after = checkpoints.take()?;
        if from == 0 && !record.is_over() {
            record.log(Event::Abandoned { why: "its changes were undone".into() })?;
        }
        let (before, after) = (checkpoints.load(&before)?, checkpoints.load(&after)?);
        let restored = before.changed(&after).into_iter().map(Into::into).collect();
        Ok(Undone { run: record.id, restored, left })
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
        checkpoints.objects.keep_only(&kept)
    }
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
