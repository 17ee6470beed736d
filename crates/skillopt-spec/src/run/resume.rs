//! Takes up a run after a pause or a kill, and tells a person's changes from the agent's.

use skillopt_base::Result;
use skillopt_base::text::fold;

use super::check::weakened_tests;
use super::event::{Baselines, Event, Resumption, Turn};
use super::record::Record;
use super::task::Task;
use super::{RunStatus, Runner, brief, inputs, runnable};
use crate::checkpoint::Checkpoints;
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
        let mut checkpoints = Checkpoints::of(&self.project);
        let text = answer.text.as_deref().map(str::trim).filter(|text| !text.is_empty());
        let is_yes = pattern!(r"^(y|yes|ok|approved?|go ahead|是|好|同意|确认|批准)[.!。]?$");
        let is_approved = answer.approve || text.is_some_and(|text| is_yes.is_match(&fold(text)));
        if record.pause.is_none() && self.pause_if_changed(&mut record, &mut checkpoints)? {
            return Ok(record.status());
        }
        let mut baselines = record.baselines.clone();
        let mut was_edited = false;
        match &record.pause {
            Some((brief, _)) if brief.reason == Reason::ChangedMeanwhile && is_approved => {
                (baselines.old_tests, baselines.own_tests) = (checkpoints.take()?, None);
                was_edited = true;
            }
            Some((brief, _)) if brief.reason == Reason::ChangedMeanwhile => {
                let mut restored = inputs::restore(&self.project, &record, &checkpoints.objects)?;
                let project = Project::open(self.project.root())?;
                checkpoints = Checkpoints::of(&project);
                restored.extend(weakened_tests(&project, &record, &mut checkpoints, true)?);
                restored.iter().for_each(|what| (self.progress)(&self.redactor.text(what)));
            }
            Some((_, paused)) => {
                let now = checkpoints.take()?;
                was_edited = now != *paused || !inputs::changed(&self.project, &record).is_empty();
                baselines = adopt(&checkpoints, &baselines, paused, &now)?;
            }
            None => {}
        }
        let project = Project::open(self.project.root())?;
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

    /// After a kill, a changed spec, config or test may be the agent's doing or a person's.
    fn pause_if_changed(&self, record: &mut Record, checkpoints: &mut Checkpoints) -> Result<bool> {
        let checkpoint = checkpoints.take()?;
        close_call(record, checkpoints, &checkpoint)?;
        let changed = inputs::changed(&self.project, record).into_iter();
        let mut changes: Vec<_> =
            changed.map(|name| format!("{} was changed", name.display())).collect();
        changes.extend(weakened_tests(&self.project, record, checkpoints, false)?);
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
        record.log(Event::Paused { brief, checkpoint }).map(|_| true)
    }
}

/// Journals the end of a call that was cut off, at the checkpoint `now`.
pub(super) fn close_call(record: &mut Record, checkpoints: &Checkpoints, now: &str) -> Result<()> {
    let Some(before) = record.calling.clone() else { return Ok(()) };
    let changed_files = checkpoints.load(&before)?.changed(&checkpoints.load(now)?).len();
    let turn =
        Turn { before, after: now.into(), was_cut_off: true, changed_files, ..Turn::default() };
    record.log(Event::Called(turn)).map(drop)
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
