//! A running round's progress, written where another process can read it.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_store::fs::Lock;
use skillopt_store::journal;
use skillopt_store::threads::lock;

use crate::history::work_dir;
use crate::{Optimizer, Progress, Skill};

const FORMAT: u64 = 1;
const FILE: &str = "progress.jsonl";
/// Held while the round runs. A reader that tried the skill's own lock would turn a round away.
const LOCK: &str = "progress.lock";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Began { round: u32, at: DateTime<Utc> },
    Step(String),
    Scored([usize; 2]),
}

/// A round that has begun and not ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunningRound {
    /// Its number.
    pub round: u32,
    /// When it began, or last went on.
    pub since: DateTime<Utc>,
    /// Its steps so far. They may hold a model's words on the chats.
    pub steps: Vec<String>,
    /// So many of the last step's answers are scored, of so many.
    pub scored: Option<[usize; 2]>,
    /// Whether its process is still there. If not, the next round goes on with it.
    pub alive: bool,
}

/// Copies progress to a file, once the round has begun to spend.
#[derive(Clone, Default)]
pub(super) struct Trail(Arc<Mutex<Option<PathBuf>>>);

impl Trail {
    /// An optimizer that tells this trail as well as its own listener.
    pub fn following(&self, optimizer: &Optimizer) -> Optimizer {
        let (trail, inner) = (self.clone(), optimizer.clone());
        optimizer.clone().on_progress(move |progress| {
            match &progress {
                Progress::Step(text) => {
                    trail.write(&Line::Step(inner.workspace.redactor.text(text).into()))
                }
                Progress::Scored { done, total, .. } => trail.write(&Line::Scored([*done, *total])),
                _ => {}
            }
            inner.tell(progress);
        })
    }

    /// The round counts as alive for as long as the result is held.
    pub fn begin(&self, skill: &Skill, round: u32, at: DateTime<Utc>) -> Option<Lock> {
        let held = Lock::wait(&work_dir(skill).join(LOCK)).ok()?;
        *lock(&self.0) = Some(work_dir(skill).join(FILE));
        self.write(&Line::Began { round, at });
        Some(held)
    }

    /// Progress is not worth failing a round for.
    fn write(&self, line: &Line) {
        if let Some(path) = &*lock(&self.0)
            && let Err(error) = journal::append_cached(path, FORMAT, line)
        {
            tracing::debug!("progress was not stored: {error}");
        }
    }
}

impl RunningRound {
    /// Whether some process is at work on a round of the skill.
    pub(crate) fn is_on(skill: &Skill) -> bool {
        let lock = File::open(work_dir(skill).join(LOCK));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The skill's unfinished round, in whichever process. Asking changes nothing.
    pub fn on(skill: &Skill) -> Option<Self> {
        let (dir, alive, mut found) = (work_dir(skill), Self::is_on(skill), None);
        for line in journal::read_versioned(&dir.join(FILE), FORMAT).ok()? {
            match (line, &mut found) {
                (Line::Began { round, at }, _) => {
                    found = Some(Self { round, since: at, steps: Vec::new(), scored: None, alive });
                }
                (Line::Step(text), Some(running)) => {
                    running.steps.push(text);
                    running.scored = None;
                }
                (Line::Scored(counts), Some(running)) => running.scored = Some(counts),
                (_, None) => {}
            }
        }
        found
    }
}
