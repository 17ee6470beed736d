//! Has an attempt verified, and takes back what it should not have done.

use skillopt_base::Result;

use super::event::{Check, Turn};
use super::record::Record;
use super::state::{Move, Unverified};
use super::task::Task;
use crate::Project;
use crate::checkpoint::{Checkpoints, Snapshot};
use crate::halt::{Halt, Reason};
use crate::verify::{Guard, Hold, Verdict, Verifier};

impl Task<'_> {
    pub(super) async fn check(&mut self, stage: Unverified) -> Result<Move, Halt> {
        let mut tampering = self.undo_tampering()?;
        let mut verdict = Verdict::tampered(&tampering);
        if tampering.is_empty() {
            verdict = self.verify().await?;
            // The code under test can write files too.
            tampering = self.undo_tampering()?;
            if !tampering.is_empty() {
                verdict = Verdict::tampered(&tampering);
            }
        }
        let turns = own_turns(&self.record);
        let is_undone = !turns.is_empty()
            && self.record.verdict().is_some_and(|before| verdict.is_worse_than(before));
        if is_undone {
            undo(&mut self.checkpoints, &turns)?;
        }
        Ok(stage.checked(Check { verdict, is_undone, checkpoint: self.checkpoints.take()? }))
    }

    async fn verify(&mut self) -> Result<Verdict, Halt> {
        let now = self.checkpoints.take()?;
        let (record, checkpoints) = (&self.record, &self.checkpoints);
        let (origin, now) = (checkpoints.load(&record.baselines.origin)?, checkpoints.load(&now)?);
        checkpoints.drop_bytecode(&origin.changed(&now));
        let may_differ = record.leave.test_edits
            || record.leave.was_edited
            || !self.project.config.verifier.editable_tests.is_empty();
        let verifier = Verifier {
            project: &self.project,
            spec: &self.spec,
            adviser: self.adviser()?,
            redactor: &self.runner.redactor,
            checkpoints,
            origin: &origin,
            now: &now,
            tests_owed: record.verdict().filter(|_| !may_differ).map_or(0, Verdict::tests_owed),
            deadline: self.deadline,
        };
        verifier.verify().await
    }

    /// Puts back the spec, the config and the tests, and says what had been done to them.
    fn undo_tampering(&mut self) -> Result<Vec<String>> {
        let mut found = self.restore_inputs()?;
        found.extend(weakened_tests(&self.project, &self.record, &mut self.checkpoints, true)?);
        Ok(found.iter().map(|what| self.clean(what)).collect())
    }

    /// Takes back a call that destroyed many of the files that were there before the run.
    pub(super) fn undo_bulk_change(
        &mut self,
        before: &Snapshot,
        after: &Snapshot,
    ) -> Result<(), Halt> {
        let (limit, changed) = (self.project.config.executor.bulk_files, before.changed(after));
        if self.record.leave.bulk || changed.len() < limit {
            return Ok(());
        }
        let origin = self.checkpoints.load(&self.record.baselines.origin)?;
        let mut destroyed = Vec::new();
        for path in changed.iter().filter(|path| origin.has(path)) {
            destroyed
                .extend(self.checkpoints.edit(path, before, after)?.destroys().then_some(*path));
        }
        if destroyed.len() < limit {
            return Ok(());
        }
        let left = self.checkpoints.revert(&changed, after, before)?;
        let except = if left.is_empty() {
            String::new()
        } else {
            format!(", except for {}", left.join(", "))
        };
        let (number, some) = (destroyed.len(), destroyed[..destroyed.len().min(3)].join(", "));
        let cause = format!(
            "the coding CLI deleted or overwrote {number} files, such as {some}; that is undone{except}"
        );
        Err(Halt::Pause(Reason::BulkChange, cause))
    }
}

/// How the tests in the workspace have been weakened. With `restore`, they are put back too.
pub(super) fn weakened_tests(
    project: &Project,
    record: &Record,
    checkpoints: &mut Checkpoints,
    restore: bool,
) -> Result<Vec<String>> {
    let own_hold =
        if record.failure().is_some_and(|f| f.is_assertion()) { Hold::Bodies } else { Hold::Count };
    let baselines = &record.baselines;
    // The later checkpoint goes first, so that a file gets back what the run had added to it.
    let held =
        [(baselines.own_tests.as_ref(), own_hold), (Some(&baselines.old_tests), Hold::Everything)];
    let mut found = Vec::new();
    for (id, hold) in held.into_iter().filter(|_| !record.leave.test_edits) {
        let Some(id) = id else { continue };
        let now = checkpoints.take()?;
        let (guard, now) =
            (Guard { snapshot: checkpoints.load(id)?, hold }, checkpoints.load(&now)?);
        let breaches = guard.breaches(project, checkpoints, &now)?;
        if restore {
            let paths: Vec<_> = breaches.iter().map(|breach| breach.path.as_str()).collect();
            checkpoints.revert(&paths, &now, &guard.snapshot)?;
            checkpoints.drop_bytecode(&paths);
        }
        let put_back = if restore { " (the file is put back)" } else { "" };
        found.extend(breaches.iter().map(|breach| format!("{}{put_back}", breach.what)));
    }
    found.dedup();
    Ok(found)
}

/// The calls of the current attempt whose changes are surely the agent's.
fn own_turns(record: &Record) -> Vec<&Turn> {
    record.attempt().turns.iter().filter(|turn| !turn.was_cut_off).collect()
}

/// Takes back what `turns` changed, and gives the files that were changed again since, which stay.
pub(super) fn undo(checkpoints: &mut Checkpoints, turns: &[&Turn]) -> Result<Vec<String>> {
    let mut left = Vec::new();
    for turn in turns.iter().rev() {
        let (before, after) = (checkpoints.load(&turn.before)?, checkpoints.load(&turn.after)?);
        let paths = before.changed(&after);
        left.extend(checkpoints.revert(&paths, &after, &before)?);
        checkpoints.drop_bytecode(&paths);
    }
    left.sort();
    left.dedup();
    Ok(left)
}
