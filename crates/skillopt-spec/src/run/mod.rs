//! Starts and resumes runs. `task` has the loop, and `state` the moves that it can make.

mod brief;
mod check;
mod event;
mod inputs;
mod maintenance;
mod memory;
mod record;
mod restore;
mod resume;
mod skill;
mod state;
mod status;
mod task;
mod trail;
mod turn;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use skillopt_core::Workspace;
use skillopt_model::client::Model;
use skillopt_store::fs::{self, Lock};
use skillopt_store::redact::Redactor;
use skillopt_store::{Error, ErrorKind, Result};

use crate::checkpoint::Checkpoints;
use crate::executor::Executor;
use crate::verify::Gate;
use crate::{Part, Project, Reason, Severity, Spec};
pub use event::{Brief, Summary};
use event::{Event, Skill, Start};
pub use maintenance::{Undo, Undone};
use record::Record;
pub use resume::Answer;
pub use state::State;
pub use status::{Activity, RunStatus, Runs};
use task::Task;
pub use trail::TrailEntry;

/// Drives the coding CLI until a spec's checks pass, or a person is needed.
pub struct Runner {
    project: Project,
    planner: Option<Arc<dyn Model>>,
    redactor: Redactor,
    skill: Option<Skill>,
    progress: Box<dyn Fn(&str)>,
}

impl Runner {
    /// A runner with no planning model, which says nothing.
    pub fn new(project: Project) -> Self {
        Self {
            project,
            planner: None,
            redactor: Redactor::default(),
            skill: None,
            progress: Box::new(|_| {}),
        }
    }

    /// Plans and reviews with `model`.
    #[must_use]
    pub fn with_planner(self, model: Option<Arc<dyn Model>>) -> Self {
        Self { planner: model, ..self }
    }

    /// Removes secrets with `redactor`, which may know some by value.
    #[must_use]
    pub fn with_redactor(self, redactor: Redactor) -> Self {
        Self { redactor, ..self }
    }

    /// Calls `progress` with a line as each thing happens.
    #[must_use]
    pub fn on_progress(self, progress: impl Fn(&str) + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Records new runs as cases of a skill, and offers it the lessons that keep helping.
    pub fn for_skill(self, workspace: &Workspace, name: &str) -> Result<Self> {
        let name = workspace.skill(name)?.name().into();
        let skill = Skill { name, workspace: workspace.root().into() };
        Ok(Self { skill: Some(skill), ..self })
    }

    /// Runs the spec at `path`. An unfinished run of it goes on, unless it waits for a decision or
    /// `fresh` asks for a new one.
    pub async fn run(&self, path: &Path, fresh: bool) -> Result<RunStatus> {
        let path = path.canonicalize().map_err(|e| Error::io("read", path, &e))?;
        let spec = runnable(&path)?;
        self.project.require_settings()?;
        let _lock = lock(&self.project)?;
        let name = self.project.relative(&path);
        let (mut records, problems) = self.project.records();
        // A newer skillopt's run may be unfinished, and shares the checkpoints.
        problems.into_iter().find(|e| e.kind() == ErrorKind::NewerFormat).map_or(Ok(()), Err)?;
        if let Some(done) = records.pop_if(|last| {
            !fresh && last.start.spec == name && inputs::only_lacks_archiving(&self.project, last)
        }) {
            let project = self.project.working_in(&done.start.workspace);
            let checkpoints = Checkpoints::of(&project);
            return Task::new(self, project, done, checkpoints)?.drive().await;
        }
        let mut unfinished: Vec<_> = records.into_iter().filter(|run| !run.is_over()).collect();
        if let Some(last) = unfinished.last_mut().filter(|last| fresh || last.start.spec != name)
            && self.is_in_doubt(last)
        {
            return Ok(last.status());
        }
        match unfinished.into_iter().rfind(|record| record.start.spec == name) {
            Some(record) if fresh => self.start(&path, &spec, Some(record)).await,
            Some(record)
                if record.pause.as_ref().is_some_and(|(brief, _)| !brief.reason.is_outage()) =>
            {
                Ok(record.status())
            }
            Some(record) => self.go_on(record, &Answer::default()).await,
            None => self.start(&path, &spec, None).await,
        }
    }

    /// Goes on with the run `id`, or with the latest that is unfinished.
    pub async fn resume(&self, id: Option<&str>, answer: &Answer) -> Result<RunStatus> {
        self.project.unfinished(id)?;
        let _lock = lock(&self.project)?;
        self.go_on(self.project.unfinished(id)?, answer).await
    }

    /// Takes a person's word for what nothing could check in the run `id`, or in the latest such.
    pub async fn accept(&self, id: Option<&str>) -> Result<RunStatus> {
        let mut records = match id {
            Some(id) => vec![self.project.record(id)?],
            None => self.project.records().0,
        };
        records.retain(|record| record.is_paused_for(Reason::Unchecked));
        let record = records.pop().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "no such run waits to be accepted")
                .with_hint("`skillopt spec status` lists the runs; only an unchecked one can be")
        })?;
        self.resume(Some(&record.id), &Answer { text: None, approve: true }).await
    }

    /// The paused run of another spec whose unfinished work is in the way of the spec at `path`: it
    /// has one of its files, or has broken the build.
    pub fn blocker(&self, path: &Path) -> Result<Option<String>> {
        let files =
            |spec: Spec| Vec::from_iter(spec.items(Part::Deliverables).flat_map(|it| it.paths()));
        let (wanted, root) = (files(Spec::read(path)?), self.project.root());
        let (mut records, _) = self.project.records();
        records.retain(|it| it.pause.is_some() && !it.is_paused_for(Reason::Unchecked));
        // Of two that are in each other's way, the earlier goes first.
        for record in records.iter().take_while(|it| root.join(&it.start.spec) != path) {
            let checkpoints = Checkpoints::of(&self.project.working_in(&record.start.workspace));
            let mut taken = record.touched_files(&checkpoints, |_| true)?;
            taken.extend(Spec::read(&root.join(&record.start.spec)).map(files).unwrap_or_default());
            let meet =
                |a: &String, b: &String| Path::new(a).starts_with(b) || Path::new(b).starts_with(a);
            let is_shared = taken.iter().any(|a| wanted.iter().any(|b| meet(a, b)));
            if is_shared || record.failure().is_some_and(|it| it.gate == Gate::Build) {
                return Ok(Some(record.id.clone()));
            }
        }
        Ok(None)
    }

    /// Pauses a run that was cut off with its tests or specs changed. A new run would take those
    /// changes for a person's, so a person is told of them once.
    fn is_in_doubt(&self, record: &mut Record) -> bool {
        inputs::forget_archived(&self.project, record);
        // Starting afresh is the way out of damaged checkpoints.
        let unsure = |error| tracing::warn!("the run that was cut off is not examined: {error}");
        record.pause.is_none() && self.pause_if_changed(record).map_err(unsure).unwrap_or(false)
    }

    async fn start(&self, path: &Path, spec: &Spec, replaced: Option<Record>) -> Result<RunStatus> {
        let project = &self.project;
        // What would stop the run shows before there is one.
        Executor::of(project)?;
        project.lessons()?.check()?;
        for finding in spec.lint_in(project).iter().filter(|f| f.severity == Severity::Uncheckable)
        {
            tracing::warn!("{}", finding.to_error(project.relative(path)));
        }
        let workspace = project.code_dir();
        std::fs::create_dir_all(workspace).map_err(|e| Error::io("create", workspace, &e))?;
        let project = &project.working_in(workspace);
        let mut checkpoints = Checkpoints::of(project);
        let start = Start {
            spec: project.relative(path).into(),
            title: self.redactor.text(&spec.title).into(),
            workspace: Path::new(".").join(project.relative(project.code_dir())),
            skill: self.skill.clone(),
            inputs: inputs::save(project, path, &checkpoints.objects)?,
            checkpoint: checkpoints.take()?,
        };
        if let Some(mut record) = replaced {
            record.log(Event::Abandoned { why: "the spec was started afresh".into() })?;
        }
        let record = Record::create(project.new_run_dir(path)?, start)?;
        (self.progress)(&format!("Run {}: {}", record.id, record.start.title));
        Task::new(self, project.clone(), record, checkpoints)?.drive().await
    }
}

/// The spec at `path`, unless it lacks a part.
fn runnable(path: &Path) -> Result<Spec> {
    let spec = Spec::read(path)?;
    let error = spec.lint().into_iter().find(|finding| finding.severity == Severity::Error);
    error.map_or(Ok(spec), |finding| Err(finding.to_error(path)))
}

/// Runs share the workspace, so there is one at a time. A holder that is just ending is waited for.
fn lock(project: &Project) -> Result<Lock> {
    // The folder above is ours too, and rounds keep their ledger in it.
    project.state_dir().parent().map_or(Ok(()), fs::create_private_dir)?;
    fs::create_private_dir(&project.state_dir())?;
    for _ in 0..40 {
        match Lock::try_take(&project.state_dir().join("lock"))? {
            Some(lock) => return Ok(lock),
            None => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    Err(Error::new(ErrorKind::Conflict, "another run is at work in this project")
        .in_file(project.root())
        .with_hint("wait for it; `skillopt spec status` shows how far it is"))
}
