//! Takes up a run after a pause or a kill, and tells a person's changes from the agent's.

use skillopt_store::text::fold;
use skillopt_store::{Error, Result};

use super::event::{Baselines, Event, Resumption, Turn};
use super::record::Record;
use super::restore::{Restorer, guards};
use super::task::Task;
use super::{RunStatus, Runner, brief, inputs, runnable};
use crate::checkpoint::Checkpoints;
use crate::excerpt::some_of;
use crate::executor::Executor;
use crate::{Project, Reason, pattern};

/// What a person says to a paused run.
#[derive(Debug, Clone, Default)]
pub struct Answer {
    /// Passed on to the coding CLI.
    pub text: Option<String>,
    /// Allows what the brief asks about. A text that is only a yes does so too.
    pub approve: bool,
}

impl Runner {
    pub(super) async fn go_on(&self, mut record: Record, answer: &Answer) -> Result<RunStatus> {
        let text = answer.text.as_deref().map(str::trim).filter(|text| !text.is_empty());
        let is_yes = pattern!(r"^(y|yes|ok|approved?|go ahead|是|好|同意|确认|批准)[.!。]?$");
        // A mere yes frees the tests only where the brief is about them.
        let is_about_it = record.pause.as_ref().is_none_or(|(brief, _)| {
            brief.reason == Reason::TestsChanged || !brief.reason.may_be_due_to_a_test()
        });
        let is_approved = answer.approve
            || (is_about_it && text.is_some_and(|text| is_yes.is_match(&fold(text))));
        inputs::forget_archived(&self.project, &mut record);
        if record.pause.is_none() && self.pause_if_changed(&mut record)? {
            return Ok(record.status());
        }
        let is_disputed = record.is_paused_for(Reason::ChangedMeanwhile);
        if is_disputed && !is_approved {
            self.put_back_changes(&mut record)?;
        }
        let project = self.reopen(&record)?;
        let mut checkpoints = Checkpoints::of(&project);
        let mut baselines = record.baselines.clone();
        let mut was_edited = false;
        match &record.pause {
            Some(_) if is_disputed && is_approved => {
                (baselines.old_tests, baselines.own_tests) = (checkpoints.take()?, None);
                was_edited = true;
            }
            Some((_, paused)) if !is_disputed => {
                let now = checkpoints.take()?;
                was_edited = now != *paused || !inputs::changed(&project, &record).is_empty();
                baselines = adopt(&checkpoints, &baselines, paused, &now)?;
            }
            _ => {}
        }
        let spec = project.root().join(&record.start.spec);
        project.require_settings()?;
        runnable(&spec)?;
        Executor::of(&project)?;
        project.lessons_if_any()?.check()?;
        let inputs = inputs::save(&project, &spec, &checkpoints.objects)?;
        let answer = text.map(|text| self.redactor.text(text).into());
        record.log(Event::Resumed(Resumption {
            answer,
            is_approved,
            was_edited,
            inputs,
            baselines,
        }))?;
        (self.progress)(&format!("Going on with run {}: {}", record.id, record.start.title));
        Task::new(self, project, record, checkpoints)?.drive().await
    }

    /// The project with its config as it is now, and the run's own workspace.
    fn reopen(&self, record: &Record) -> Result<Project> {
        let usual = Project::open(self.project.root())?;
        let project = usual.working_in(&record.start.workspace);
        if usual.config.agent.workspace.is_some() && usual.code_dir() != project.code_dir() {
            let cause = format!("run {} works in {}", record.id, project.code_dir().display());
            let hint =
                "name that folder again, or start anew by giving `spec run` the flag --fresh";
            return Err(project.at_setting("workspace:", Error::invalid(cause).with_hint(hint)));
        }
        Ok(project)
    }

    /// The config goes first, since it says which tests are held.
    fn put_back_changes(&self, record: &mut Record) -> Result<()> {
        let (project, shown) = (&self.project, record.trail.len());
        Restorer { project, record, checkpoints: &mut Checkpoints::of(project) }.inputs()?;
        let project = &self.reopen(record)?;
        let mut restorer = Restorer { project, record, checkpoints: &mut Checkpoints::of(project) };
        if let Some(before) = &restorer.record.unsettled {
            let (before, now) = (restorer.checkpoints.load(before)?, restorer.checkpoints.now()?);
            let destroyed = restorer.destroyed(&before, &now)?;
            restorer.put_back(&Vec::from_iter(destroyed.iter().map(String::as_str)), &before)?;
        }
        restorer.tampering()?;
        record.trail[shown..].iter().for_each(|entry| (self.progress)(&entry.note));
        Ok(())
    }

    /// After a kill, a changed spec, config or test may be the agent's doing or a person's. So may
    /// a bulk change.
    pub(super) fn pause_if_changed(&self, record: &mut Record) -> Result<bool> {
        let project = &self.project.working_in(&record.start.workspace);
        let checkpoints = &mut Checkpoints::of(project);
        let checkpoint = checkpoints.take()?;
        close_call(record, checkpoints, &checkpoint)?;
        let (now, changed) = (checkpoints.load(&checkpoint)?, inputs::changed(project, record));
        let mut changes: Vec<_> =
            changed.iter().map(|name| format!("{} was changed", name.display())).collect();
        for guard in guards(record, checkpoints)? {
            changes.extend(guard.breaches(project, checkpoints, &now)?.into_iter().map(|b| b.what));
        }
        changes.dedup();
        if let Some(before) = record.unsettled.as_ref().map(|id| checkpoints.load(id)) {
            let destroyed = Restorer { project, record, checkpoints }.destroyed(&before?, &now)?;
            if !destroyed.is_empty() {
                changes.push(format!("these were deleted or overwritten: {}", some_of(&destroyed)));
            }
        }
        if changes.is_empty() {
            return Ok(false);
        }
        let cause = format!("the run was cut off, and since it began {}", changes.join("; "));
        let brief =
            brief::write(record, Reason::ChangedMeanwhile, self.redactor.text(&cause).into(), None);
        record.log(Event::Resumed(Resumption {
            answer: None,
            is_approved: false,
            was_edited: false,
            inputs: record.inputs.clone(),
            baselines: record.baselines.clone(),
        }))?;
        record.log(Event::Paused { brief, checkpoint }).map(|()| true)
    }
}

/// Journals the end of a call that was cut off, at the checkpoint `now`.
pub(super) fn close_call(record: &mut Record, checkpoints: &Checkpoints, now: &str) -> Result<()> {
    let Some(before) = record.calling.clone() else { return Ok(()) };
    let changed_files = checkpoints.load(&before)?.changed(&checkpoints.load(now)?).len();
    let turn =
        Turn { before, after: now.into(), was_cut_off: true, changed_files, ..Turn::default() };
    record.log(Event::Called(turn))
}

/// The baselines with what a person changed between two checkpoints.
fn adopt(
    checkpoints: &Checkpoints,
    baselines: &Baselines,
    before: &str,
    after: &str,
) -> Result<Baselines> {
    let (before, after) = (checkpoints.load(before)?, checkpoints.load(after)?);
    let adopted = |id: &String| {
        let mut snapshot = checkpoints.load(id)?;
        snapshot.adopt(&before, &after);
        checkpoints.save(&snapshot)
    };
    Ok(Baselines {
        origin: adopted(&baselines.origin)?,
        old_tests: adopted(&baselines.old_tests)?,
        own_tests: baselines.own_tests.as_ref().map(adopted).transpose()?,
    })
}
