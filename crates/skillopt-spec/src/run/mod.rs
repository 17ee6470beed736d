//! Starts and resumes runs. `task` has the loop, and `state` the moves that it can make.

mod brief;
mod check;
mod event;
mod inputs;
mod memory;
mod record;
mod resume;
mod skill;
mod state;
mod status;
mod task;
mod trail;
mod turn;
mod upkeep;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillopt_base::fs::{self, Lock};
use skillopt_base::model::Model;
use skillopt_base::redact::Redactor;
use skillopt_base::{Error, ErrorKind, Result};
use skillopt_core::Workspace;

pub use event::{Brief, Summary};
pub use resume::Answer;
pub use state::State;
pub use status::{Activity, RunStatus, Runs};
pub use trail::TrailEntry;
pub use upkeep::Undone;

use crate::checkpoint::Checkpoints;
use crate::executor::Executor;
use crate::{Project, Severity, Spec};
use event::{Event, Start};
use record::Record;
use task::Task;

/// Drives the coding CLI until a spec's checks pass, or a person is needed.
pub struct Runner {
    project: Project,
    planner: Option<Arc<dyn Model>>,
    redactor: Redactor,
    skill: Option<(String, PathBuf)>,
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
        let skill = (workspace.skill(name)?.name().to_owned(), workspace.root().to_owned());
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
        let mut records = self.project.records().0.into_iter().rev();
        match records.find(|record| record.start.spec == name && !record.is_over()) {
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

    async fn start(&self, path: &Path, spec: &Spec, replaced: Option<Record>) -> Result<RunStatus> {
        let project = &self.project;
        // What would stop the run shows before there is one.
        Executor::of(project)?;
        project.lessons()?.check()?;
        for finding in spec.lint().iter().filter(|f| f.severity == Severity::Uncheckable) {
            tracing::warn!("{}", finding.to_error(project.relative(path)));
        }
        let workspace = project.code_dir();
        std::fs::create_dir_all(&workspace).map_err(|e| Error::io("create", &workspace, &e))?;
        let mut checkpoints = Checkpoints::of(project);
        let start = Start {
            spec: project.relative(path).into(),
            title: self.redactor.text(&spec.title).into(),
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

/// Runs share the workspace, so there is one at a time.
fn lock(project: &Project) -> Result<Lock> {
    fs::create_private_dir(&project.state_dir())?;
    Lock::try_take(&project.state_dir().join("lock"))?.ok_or_else(|| {
        Error::new(ErrorKind::Conflict, "another run is at work in this project")
            .in_file(project.root())
            .with_hint("wait for it; `skillopt spec status` shows how far it is")
    })
}
