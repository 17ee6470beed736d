//! Finds a project's runs, and shows them. Nothing here writes, but for a new run's folder.

use std::fmt;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::Serialize;
use skillopt_store::text::shell_word;
use skillopt_store::{Error, ErrorKind, Result};

use super::record::Record;
use super::restore::KEPT;
use super::{Brief, State, Summary, TrailEntry};
use crate::{Project, Reason};

/// The file in a run's folder that is locked while it is at work.
pub(super) const AT_WORK: &str = "at-work";

/// Whether a run is going on, and if not, why.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// A process is at work on it.
    Running,
    /// It waits for a person, with a brief.
    Paused,
    /// Its process ended before it did. It can be resumed.
    Interrupted,
    /// It was undone or replaced before it was done.
    Abandoned,
    /// It was done, and its changes were then taken back.
    Undone,
    /// Its checks passed, but some criterion or constraint has none. It waits to be accepted.
    Unchecked,
    /// Its checks passed, and showed every criterion or were accepted.
    Done,
}

/// One run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunStatus {
    /// Its number and its spec's name, such as `3-login`.
    pub run: String,
    /// The spec's title.
    pub title: String,
    /// The spec's file when the run began.
    pub spec: PathBuf,
    /// Where the spec was moved at the end.
    pub archived_as: Option<PathBuf>,
    /// The skill of which it is a case.
    pub skill: Option<String>,
    /// When it began.
    pub started_at: DateTime<Utc>,
    /// Whether it is going on.
    pub status: Activity,
    /// How many things were not checked although it is done.
    pub not_checked: usize,
    /// What a person can do now, if it has no brief. A command in it stands in backticks.
    pub next: Option<String>,
    /// Its place in the state machine.
    pub state: State,
    /// The plan.
    pub steps: Vec<String>,
    /// The repairs that were made.
    pub repairs: usize,
    /// Whether its first check passed, once there has been one.
    pub first_try: Option<bool>,
    /// The failures for which the lessons were searched.
    pub lookups: usize,
    /// Those for which one matched, though it may have been held back.
    pub matches: usize,
    /// Those for which one was offered.
    pub offers: usize,
    /// What it asks of a person, while it is paused.
    pub brief: Option<Brief>,
    /// What it changed and learned, once its checks pass.
    pub summary: Option<Summary>,
    /// The folder with copies of the files that were put back, if any were.
    pub kept_in: Option<PathBuf>,
    /// All that has happened.
    pub trail: Vec<TrailEntry>,
}

/// A project's runs, and what kept others from being read.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Runs {
    /// Oldest first.
    pub runs: Vec<RunStatus>,
    /// Journals that are damaged or too new.
    pub problems: Vec<Error>,
}

impl Project {
    /// Every run.
    pub fn runs(&self) -> Runs {
        let (records, problems) = self.records();
        Runs { runs: records.iter().map(Record::status).collect(), problems }
    }

    /// The run with this id or number, or the latest of the spec with this name.
    pub fn run(&self, id: &str) -> Result<RunStatus> {
        Ok(self.record(id)?.status())
    }

    pub(super) fn records(&self) -> (Vec<Record>, Vec<Error>) {
        let mut problems = Vec::new();
        let read =
            |(_, dir): (_, PathBuf)| Record::read(&dir).map_err(|e| problems.push(e)).ok()?;
        (self.run_dirs().into_iter().filter_map(read).collect(), problems)
    }

    pub(super) fn record(&self, id: &str) -> Result<Record> {
        let stem = Path::new(id).file_stem().unwrap_or_default().to_string_lossy();
        let is_meant = |(number, dir): &(u32, PathBuf)| {
            id.parse() == Ok(*number)
                || dir.ends_with(id)
                || dir.ends_with(format!("{number}-{stem}"))
        };
        let dir = self.run_dirs().into_iter().rfind(is_meant);
        dir.map(|(_, dir)| Record::read(&dir)).transpose()?.flatten().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no run `{id}`"))
                .in_file(self.root())
                .with_hint("`skillopt spec status` lists the runs")
        })
    }

    /// The run `id`, or else the latest, that can go on.
    pub(super) fn unfinished(&self, id: Option<&str>) -> Result<Record> {
        let (records, problems) = match id {
            Some(id) => (vec![self.record(id)?], Vec::new()),
            None => self.records(),
        };
        records.into_iter().rfind(|record| !record.is_over()).ok_or_else(|| {
            problems.into_iter().next_back().unwrap_or_else(|| {
                let cause =
                    id.map_or("no run is unfinished".into(), |id| format!("run `{id}` is over"));
                Error::new(ErrorKind::NotFound, cause)
                    .with_hint("`skillopt spec run --help` shows how to start one")
            })
        })
    }

    pub(super) fn new_run_dir(&self, spec: &Path) -> Result<PathBuf> {
        let number = self.run_dirs().last().map_or(1, |(number, _)| number + 1);
        let name = format!("{number}-{}", spec.file_stem().unwrap_or_default().to_string_lossy());
        let dir = self.state_dir().join("runs").join(name);
        std::fs::create_dir_all(&dir).map_err(|e| Error::io("create", &dir, &e))?;
        Ok(dir)
    }

    fn run_dirs(&self) -> Vec<(u32, PathBuf)> {
        let entries =
            std::fs::read_dir(self.state_dir().join("runs")).into_iter().flatten().flatten();
        let numbered = entries.filter_map(|entry| {
            Some((entry.file_name().to_str()?.split_once('-')?.0.parse().ok()?, entry.path()))
        });
        let mut dirs: Vec<_> = numbered.collect();
        dirs.sort();
        dirs
    }
}

impl Record {
    /// With a shared lock, so that two who ask at once do not take each other for the run.
    fn is_at_work(&self) -> bool {
        let lock = File::open(self.dir.join(AT_WORK));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(super) fn status(&self) -> RunStatus {
        let asks_for_tests = |number| {
            self.verdict_before(number)
                .and_then(|it| it.failure())
                .is_some_and(|it| it.asks_for_tests())
        };
        let lookups = || {
            let repairs = (1..self.attempts.len()).filter(|&number| !asks_for_tests(number));
            repairs.map(|number| &self.attempts[number].lookup).filter(|it| !it.is_by_hand)
        };
        let status = match () {
            () if self.is_done() && self.is_abandoned => Activity::Undone,
            () if self.is_done() => Activity::Done,
            () if self.is_abandoned => Activity::Abandoned,
            () if self.is_paused_for(Reason::Unchecked) => Activity::Unchecked,
            () if self.pause.is_some() => Activity::Paused,
            () if self.is_at_work() => Activity::Running,
            () => Activity::Interrupted,
        };
        let summary =
            self.summary.clone().filter(|_| matches!(status, Activity::Done | Activity::Unchecked));
        let resume = || format!("`skillopt spec resume {}` goes on with it", shell_word(&self.id));
        RunStatus {
            not_checked: summary.as_ref().map_or(0, |summary| summary.unchecked.len()),
            next: (status == Activity::Interrupted).then(resume),
            summary,
            run: self.id.clone(),
            title: self.start.title.clone(),
            spec: self.start.spec.clone(),
            archived_as: self.archived.clone(),
            skill: self.start.skill.as_ref().map(|skill| skill.name.clone()),
            started_at: self.started_at,
            status,
            state: self.stage.state(),
            steps: self.plan.steps.clone(),
            repairs: self.repairs(),
            first_try: self.attempts[0]
                .check
                .as_ref()
                .map(|check| check.verdict.failure().is_none()),
            lookups: lookups().count(),
            matches: lookups()
                .filter(|lookup| lookup.offer.is_some() || lookup.withheld.is_some())
                .count(),
            offers: lookups().filter(|lookup| lookup.offer.is_some()).count(),
            brief: self.pause.as_ref().map(|(brief, _)| brief.clone()),
            kept_in: Some(self.dir.join(KEPT)).filter(|dir| dir.exists()),
            trail: self.trail.clone(),
        }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
