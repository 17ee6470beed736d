//! Has an attempt verified, and takes back what it should not have done.

use skillopt_base::Result;

use super::event::Check;
use super::restore::some_of;
use super::state::{Move, Unverified};
use super::task::Task;
use crate::checkpoint::Snapshot;
use crate::halt::{Halt, Reason};
use crate::verify::{Verdict, Verifier};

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
        // What changed around a call that was cut off may be a person's work.
        let turns = self.record.attempt().turns.iter().filter(|turn| !turn.was_cut_off);
        let turns: Vec<_> = turns.cloned().collect();
        let is_undone = !turns.is_empty()
            && self.record.verdict().is_some_and(|before| verdict.is_worse_than(before));
        if is_undone {
            self.restorer().undo(&turns)?;
        }
        Ok(stage.checked(Check { verdict, is_undone, checkpoint: self.checkpoints.take()? }))
    }

    async fn verify(&mut self) -> Result<Verdict, Halt> {
        let now = self.checkpoints.now()?;
        self.note_secrets(&now);
        let (record, checkpoints) = (&self.record, &self.checkpoints);
        let origin = checkpoints.load(&record.baselines.origin)?;
        checkpoints.drop_bytecode(&origin.changed(&now));
        let may_differ = record.leave.test_edits
            || record.leave.was_edited
            || !self.project.config.verifier.editable_tests.is_empty();
        let verifier = Verifier {
            project: &self.project,
            spec: &self.spec,
            adviser: self.adviser()?,
            redactor: &self.redactor,
            checkpoints,
            origin: &origin,
            now: &now,
            tests_owed: record.verdict().filter(|_| !may_differ).map_or(0, Verdict::tests_owed),
            deadline: self.deadline,
        };
        verifier.verify().await
    }

    pub(super) fn undo_tampering(&mut self) -> Result<Vec<String>> {
        let found = self.restorer().tampering()?;
        Ok(found.iter().map(|what| self.clean(what)).collect())
    }

    /// Takes back a call that destroyed many of the files that were there before the run.
    pub(super) fn undo_bulk_change(
        &mut self,
        before: &Snapshot,
        after: &Snapshot,
    ) -> Result<(), Halt> {
        let destroyed = self.restorer().destroyed(before, after)?;
        if destroyed.is_empty() {
            return Ok(());
        }
        let left = self.restorer().put_back(&before.changed(after), before)?;
        let except = match left.is_empty() {
            true => String::new(),
            false => format!(", except for {}, which could not be put back", some_of(&left)),
        };
        let what = some_of(&destroyed);
        let cause = format!("the coding CLI deleted or overwrote {what}; that is undone{except}");
        Err(Halt::Pause(Reason::BulkChange, cause))
    }
}
