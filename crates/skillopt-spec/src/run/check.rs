//! Has an attempt verified, and takes back what it should not have done.

use std::collections::BTreeSet;
use std::path::Path;

use skillopt_store::Result;

use super::event::{Check, Event};
use super::state::{Move, Unverified};
use super::task::Task;
use crate::Part;
use crate::checkpoint::Snapshot;
use crate::excerpt::some_of;
use crate::halt::{Halt, Reason};
use crate::verify::{Breach, Verdict, Verifier, is_test_data, may_have_tests};

impl Task<'_> {
    /// Runs the tests before any change, to learn how many there are, which are red and what they write.
    pub(super) async fn measure(&mut self) -> Result<(), Halt> {
        let before = self.checkpoints.now()?;
        if self.record.tests_owed.is_some() || !may_have_tests(&before) {
            return Ok(());
        }
        (self.runner.progress)("Running the tests as they are");
        let (tests_owed, red) = self.verifier(&before)?.measure().await?;
        self.note_artefacts(&before)?;
        let checkpoint = self.checkpoints.take()?;
        Ok(self.log(Event::Measured { tests_owed, red, checkpoint })?)
    }

    pub(super) async fn check(&mut self, stage: Unverified) -> Result<Move, Halt> {
        let (mut breaches, mut verdict) = (self.restorer().tampering()?, None);
        // Changed data may only be what a test wrote when the CLI ran it. Running it tells.
        if breaches.iter().all(|breach| is_test_data(&breach.path)) {
            verdict = Some(self.verify().await?);
            breaches.retain(|breach| !self.record.artefacts.contains(&breach.path));
            // The code under test can write files too.
            breaches.extend(self.restorer().tampering()?);
        }
        let what: Vec<_> = breaches.iter().map(|breach| self.describe(breach)).collect();
        let verdict =
            verdict.filter(|_| what.is_empty()).unwrap_or_else(|| Verdict::tampered(&what));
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
        let record = &self.record;
        let origin = self.checkpoints.load(&record.baselines.origin)?;
        self.checkpoints.drop_bytecode(&origin.changed(&now));
        let may_differ = record.leave.test_edits
            || record.leave.was_edited
            || !self.project.config.verifier.editable_tests.is_empty();
        let owed = record.verdict().map(Verdict::tests_owed).max(record.tests_owed);
        let owed = owed.filter(|_| !may_differ).unwrap_or(0);
        let own = self.own_files()?;
        let is_own = |path: &str| own.iter().any(|it| Path::new(path).starts_with(it));
        let old_code = self.old_code(&origin, is_own)?;
        let held = self.checkpoints.load(&record.baselines.old_tests)?;
        let is_work = |path: &&str| is_own(path) && !record.artefacts.contains(*path);
        let verifier = Verifier {
            origin: &origin,
            old_code: &old_code,
            is_idle: !record.leave.was_edited && !old_code.changed(&now).iter().any(is_work),
            held_tests: Some(&held).filter(|_| !record.leave.test_edits),
            tests_owed: owed,
            ..self.verifier(&now)?
        };
        let verdict = verifier.verify().await?;
        self.note_artefacts(&now)?;
        Ok(verdict)
    }

    /// The files that the CLI has touched, and the files and folders that the spec asks for.
    fn own_files(&self) -> Result<BTreeSet<String>> {
        let mut own = self.record.touched_files(&self.checkpoints, |_| true)?;
        own.extend(self.spec.items(Part::Deliverables).flat_map(|item| item.paths()));
        Ok(own)
    }

    /// The code as it was. What a person changed during a pause stays, as it may be other work,
    /// unless it is in a file of this run's.
    fn old_code(&self, origin: &Snapshot, is_own: impl Fn(&str) -> bool) -> Result<Snapshot> {
        let (start, mut old) =
            (self.checkpoints.load(&self.record.start.checkpoint)?, origin.clone());
        origin
            .changed(&start)
            .into_iter()
            .filter(|it| is_own(it))
            .for_each(|path| old.copy(path, &start));
        Ok(old)
    }

    /// A verifier for the workspace `now`, which it compares with itself.
    fn verifier<'a>(&'a self, now: &'a Snapshot) -> Result<Verifier<'a>, Halt> {
        let Self { project, spec, redactor, checkpoints, deadline, record, .. } = self;
        let checks = record.attempts.iter().filter_map(|attempt| attempt.check.as_ref());
        let mut failures = checks.filter_map(|check| check.verdict.failure());
        let has_asked = failures.any(|it| it.asks_for_tests());
        Ok(Verifier {
            project,
            spec,
            adviser: self.adviser()?,
            redactor,
            checkpoints,
            origin: now,
            now,
            old_code: now,
            is_idle: false,
            held_tests: None,
            artefacts: &record.artefacts,
            red_before: &record.red_before,
            claims: record.claims(),
            may_ask_for_tests: !has_asked || record.leave.has_untold_answer(),
            tests_owed: 0,
            deadline: *deadline,
        })
    }

    /// Journals the data files among the tests that the checks have written since `before`.
    fn note_artefacts(&mut self, before: &Snapshot) -> Result<()> {
        let now = self.checkpoints.now()?;
        let is_new = |path: &&str| is_test_data(path) && !self.record.artefacts.contains(*path);
        let paths: Vec<_> =
            before.changed(&now).into_iter().filter(is_new).map(Into::into).collect();
        if paths.is_empty() { Ok(()) } else { self.log(Event::Artefacts { paths }) }
    }

    pub(super) fn describe(&self, breach: &Breach) -> String {
        self.clean(&format!("{} (the file is put back)", breach.what))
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
