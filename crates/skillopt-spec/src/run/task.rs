//! The loop: one move at a time, each journalled before the next is made.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use skillopt_store::Result;
use skillopt_store::fs::Lock;
use skillopt_store::redact::Redactor;
use skillopt_store::text::count;

use super::event::{Event, Plan, Summary};
use super::record::Record;
use super::restore::Restorer;
use super::state::{Move, Passed, Pending, Stage, Unchecked};
use super::{RunStatus, Runner, brief, runnable, status};
use crate::adviser::Adviser;
use crate::checkpoint::{Checkpoints, Snapshot};
use crate::excerpt::some_of;
use crate::executor::Executor;
use crate::halt::{Halt, Reason};
use crate::verify::{Hold, weakening};
use crate::{Lessons, Project, Spec, plan, secrets};

/// A run at work.
pub(super) struct Task<'a> {
    pub runner: &'a Runner,
    /// With the config as it was at the start, whatever becomes of the file.
    pub project: Project,
    pub spec: Spec,
    pub record: Record,
    pub checkpoints: Checkpoints,
    pub lessons: Lessons,
    pub executor: Executor,
    pub deadline: Instant,
    /// The runner's, and it knows the values in `secrets` too.
    pub redactor: Redactor,
    secrets: HashSet<String>,
    /// How much of the trail has been shown.
    shown: usize,
}

impl<'a> Task<'a> {
    pub fn new(
        runner: &'a Runner,
        project: Project,
        record: Record,
        checkpoints: Checkpoints,
    ) -> Result<Self> {
        let time = project.config.agent.time_limit.saturating_sub(record.leave.time_used);
        let mut task = Self {
            runner,
            redactor: runner.redactor.clone(),
            secrets: HashSet::new(),
            shown: record.trail.len(),
            spec: runnable(&project.root().join(&record.start.spec))?,
            lessons: project.lessons()?,
            executor: Executor::of(&project)?,
            deadline: Instant::now() + time,
            project,
            record,
            checkpoints,
        };
        let now = task.checkpoints.now()?;
        task.note_secrets(&now);
        Ok(task)
    }

    pub async fn drive(mut self) -> Result<RunStatus> {
        let at_work = Lock::wait(&self.record.dir.join(status::AT_WORK))?;
        loop {
            let next = match self.record.stage {
                Stage::Pending(stage) => self.plan(stage).await,
                Stage::Executing(stage) => self.step(stage).await,
                Stage::Unverified(stage) | Stage::Repaired(stage) => self.check(stage).await,
                Stage::Failed(stage) => self.look_up(stage),
                Stage::Advised(stage) => self.repair(stage).await,
                Stage::Passed(stage) => self.finish(stage).map_err(Halt::Error),
                Stage::Unchecked(stage) => self.await_acceptance(stage).await,
                Stage::Done => break,
            };
            match next {
                Ok(step) => self.log(Event::Moved(step))?,
                Err(Halt::Pause(reason, cause)) => break self.pause(reason, &cause)?,
                Err(Halt::Error(error)) => return Err(error),
            }
        }
        if let Err(error) = self.tell_skill() {
            tracing::warn!("the run is not recorded as a case: {error}");
        }
        if let Err(error) = self.tell_instruction_file() {
            tracing::warn!("its lessons are not passed on to the instruction file: {error}");
        }
        // Last, since a spec that is still in its place is what brings a cut-off run back here.
        if self.record.is_done() {
            self.tidy();
        }
        drop(at_work);
        Ok(self.record.status())
    }

    pub fn log(&mut self, event: Event) -> Result<()> {
        self.record.log(event)?;
        let shown = std::mem::replace(&mut self.shown, self.record.trail.len());
        self.record.trail[shown..].iter().for_each(|entry| (self.runner.progress)(&entry.note));
        Ok(())
    }

    pub fn clean(&self, text: &str) -> String {
        self.redactor.text(text).into()
    }

    /// From now on, hides the secrets in the env files of `now` and of the project's folder.
    pub fn note_secrets(&mut self, now: &Snapshot) {
        let files = now.paths().filter(|path| secrets::is_env_file(path));
        let files = files.map(|path| self.checkpoints.place(path));
        for file in files.chain([self.project.root().join(".env")]) {
            for value in secrets::values_in(&file) {
                if self.secrets.insert(value.clone()) {
                    self.redactor = std::mem::take(&mut self.redactor).with_literal(value);
                }
            }
        }
    }

    pub fn restorer(&mut self) -> Restorer<'_> {
        let Self { project, record, checkpoints, .. } = self;
        Restorer { project, record, checkpoints }
    }

    pub fn time_left(&self) -> Result<Duration, Halt> {
        self.deadline.checked_duration_since(Instant::now()).ok_or_else(|| self.out_of_time())
    }

    pub fn out_of_time(&self) -> Halt {
        let minutes = self.project.config.agent.time_limit.as_secs_f64() / 60.0;
        Halt::Pause(
            Reason::TimeLimit,
            format!("the run has reached its time limit of {minutes} min"),
        )
    }

    pub fn adviser(&self) -> Result<Adviser<'_>, Halt> {
        Ok(Adviser {
            project: &self.project,
            model: self.runner.planner.as_ref(),
            executor: &self.executor,
            redactor: &self.redactor,
            timeout: self.time_left()?,
        })
    }

    async fn plan(&mut self, stage: Pending) -> Result<Move, Halt> {
        self.measure().await?;
        let (steps, irreversible) = plan::steps(&self.spec, &self.adviser()?).await?;
        Ok(stage.planned(Plan {
            steps: steps.iter().map(|step| self.clean(step)).collect(),
            irreversible: irreversible.map(|step| self.clean(&step)),
            lessons: self.lessons_up_front()?,
        }))
    }

    async fn await_acceptance(&mut self, stage: Unchecked) -> Result<Move, Halt> {
        let leave = &self.record.leave;
        if leave.is_accepted {
            return Ok(stage.accepted());
        } else if leave.was_edited || leave.has_untold_answer() {
            return self.check(stage.reopened()).await;
        }
        let rows = self.record.summary.iter().flat_map(|summary| &summary.evidence);
        let open = count(rows.filter(|row| row.is_open()).count(), "point");
        Err(Halt::Pause(
            Reason::Unchecked,
            format!("the checks pass, but nothing could check {open} of the spec"),
        ))
    }

    fn finish(&mut self, stage: Passed) -> Result<Move> {
        let baselines = &self.record.baselines;
        let origin = self.checkpoints.load(&baselines.origin)?;
        let now =
            self.checkpoints.load(baselines.own_tests.as_ref().unwrap_or(&baselines.origin))?;
        let (mut changes, mut changed_tests) = (Vec::new(), Vec::new());
        let touched = self.record.touched_files(&self.checkpoints, |_| true)?;
        let (own, mut doubtful) =
            (self.record.touched_files(&self.checkpoints, |turn| !turn.was_cut_off)?, Vec::new());
        for edit in self.checkpoints.edits(&origin, &now) {
            let edit = edit?;
            // The rest is what the checks wrote, such as reports of coverage.
            if !touched.contains(edit.path) {
                continue;
            }
            let is_old = origin.has(edit.path) && !self.record.artefacts.contains(edit.path);
            let how = weakening(&edit, Hold::Everything).filter(|_| is_old);
            changed_tests.extend(how.map(|how| self.clean(&format!("in {}, {how}", edit.path))));
            match own.contains(edit.path) {
                true => changes.push(edit.summary()),
                false => doubtful.push(edit.path.to_owned()),
            }
        }
        let verdict = self.record.verdict().cloned().unwrap_or_default();
        let mut summary = Summary {
            changes,
            changed_tests,
            evidence: verdict.evidence,
            tests_passed: verdict.tally.filter(|tally| !tally.is_rough).map(|tally| tally.passed),
            unchecked: verdict.unchecked,
            ..Summary::default()
        };
        if !doubtful.is_empty() {
            summary.warnings.push(format!(
                "changed in or after a call that was cut off, by the run or by someone else: {}",
                some_of(&doubtful)
            ));
        }
        if verdict.is_flaky {
            summary.warnings.push("a check failed, then passed twice with nothing changed".into());
        }
        if !verdict.still_red.is_empty() {
            summary.warnings.push(format!(
                "red before the run, and still red: {}",
                some_of(&verdict.still_red)
            ));
        }
        let rewritten = self.record.artefacts.iter().filter(|path| origin.has(path));
        let rewritten: Vec<_> = rewritten.cloned().collect();
        if !rewritten.is_empty() {
            let files = some_of(&rewritten);
            summary
                .unchecked
                .push(format!("changes to {files}, which the checks themselves write"));
        }
        self.learn(&mut summary)?;
        Ok(stage.finished(summary))
    }

    /// The work is done, so what fails here is only reported.
    fn tidy(&mut self) {
        if let Err(error) = self.archive() {
            tracing::warn!("the spec is not archived: {error}");
        }
        if self.project.config.memory.auto_prune {
            let stale = self.lessons.stale(chrono::Utc::now());
            match stale.and_then(|stale| self.lessons.remove(&stale).map(|()| stale.len())) {
                Ok(0) => {}
                Ok(pruned) => {
                    (self.runner.progress)(&format!("Pruned {}", count(pruned, "stale lesson")))
                }
                Err(error) => tracing::warn!("the lessons are not pruned: {error}"),
            }
        }
    }

    fn pause(&mut self, reason: Reason, cause: &str) -> Result<()> {
        // From here on a change to these files is a person's, so none of the agent's may stay.
        for breach in self.restorer().tampering()? {
            tracing::warn!("{}", self.describe(&breach));
        }
        let brief = brief::write(&self.record, reason, self.clean(cause), self.executor.cli());
        let checkpoint = self.checkpoints.take()?;
        self.log(Event::Paused { brief, checkpoint })
    }
}
