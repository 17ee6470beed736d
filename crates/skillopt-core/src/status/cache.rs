//! Each skill's standing, kept until one of its files changes. Losing this costs only time.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use skillopt_model::budget::Amount;
use skillopt_store::fs;
use skillopt_store::text::digest;
use skillopt_store::threads::side_by_side;

use super::{Obstacle, SkillStatus};
use crate::rank::Reactions;
use crate::round::RunningRound;
use crate::{Error, ErrorKind, Result, Skill};

/// A workspace that has no state yet gets none for the sake of fewer cases than this.
const WORTH_A_FOLDER: usize = 2_000;

/// What follows from a skill's files. It quotes no chat.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub row: SkillStatus,
    pub reactions: Reactions,
    pub days: Vec<super::survey::Day>,
    /// Whether a case, the text or a person's decision has changed since its last round.
    pub has_news: bool,
    /// If it is ready, the room that its barest round takes, or what that round lacks.
    pub least: Option<Result<Amount, Obstacle>>,
    /// The edit that waits for review: what identifies it, and both scores.
    pub staged: Option<(String, Option<[f64; 2]>)>,
    /// The findings that have come back since their edit was kept, with how often.
    pub recurred: Vec<(String, String)>,
    /// What is wrong in its files.
    pub problems: Vec<Problem>,
    /// Changes whenever one of the skill's files does.
    pub stamp: String,
    /// Whether it holds for as long as the stamp does.
    #[serde(skip)]
    pub is_stable: bool,
    /// Whether a round is running on it now.
    #[serde(skip)]
    pub is_running: bool,
}

/// An [`Error`] in a form that can be stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Problem {
    kind: ErrorKind,
    cause: String,
    file: Option<PathBuf>,
    line: Option<usize>,
    hint: Option<String>,
}

impl Problem {
    /// Whether it is a bad line whose cause quotes nothing. Any other may quote a chat or pass by
    /// itself, so it is found again each time.
    pub fn may_be_cached(&self) -> bool {
        self.line.is_some() && !self.cause.contains(['"', '`', '\''])
    }
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        let (file, hint) = (error.path().map(Into::into), error.hint().map(Into::into));
        Self { kind: error.kind(), cause: error.cause().into(), file, line: error.line(), hint }
    }
}

impl From<&Problem> for Error {
    fn from(problem: &Problem) -> Self {
        let error =
            problem.file.iter().fold(Self::new(problem.kind, &problem.cause), Self::in_file);
        problem
            .hint
            .iter()
            .fold(problem.line.into_iter().fold(error, Self::at_line), Self::with_hint)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    setting: String,
    skills: Vec<T>,
}

pub(super) struct Cache {
    path: PathBuf,
    pub setting: String,
    known: HashMap<String, Standing>,
    has_missed: bool,
    /// Whether an earlier standing will do for a skill that takes long to read.
    pub is_hurried: bool,
}

impl Cache {
    /// Standings under any other `setting` are not used.
    pub fn open(state_dir: &Path, setting: String) -> Self {
        let path = state_dir.join("status-cache.json");
        let stored = std::fs::read(&path).ok().and_then(|b| serde_json::from_slice(&b).ok());
        let stored = stored.filter(|stored: &Stored<Standing>| stored.setting == setting);
        let skills = stored.into_iter().flat_map(|stored| stored.skills);
        let known = skills.map(|standing| (standing.row.name.clone(), standing)).collect();
        Self { path, setting, known, has_missed: false, is_hurried: false }
    }

    /// Each skill's standing, from `assess` if it is not known.
    pub fn get(
        &mut self,
        skills: &[Skill],
        assess: impl Fn(&Skill) -> Standing + Sync,
    ) -> Vec<Standing> {
        let (mut standings, mut missed) = (Vec::new(), Vec::new());
        for (at, skill) in skills.iter().enumerate() {
            // Before the files are read, so that a change meanwhile is seen next time.
            let (stamp, is_settled) = stamp(skill);
            let known = self.known.remove(skill.name()).filter(|known| {
                known.stamp == stamp || (self.is_hurried && skill.has_many_cases())
            });
            missed.extend(known.is_none().then_some((at, stamp, is_settled)));
            standings.push(Standing { is_stable: true, ..known.unwrap_or_default() });
        }
        let found = side_by_side(&missed, |(at, ..)| assess(&skills[*at]));
        for ((at, stamp, is_settled), found) in missed.into_iter().zip(found) {
            let is_stable = found.is_stable && is_settled;
            self.has_missed |= is_stable;
            standings[at] = Standing { stamp, is_stable, ..found };
        }
        for (standing, skill) in standings.iter_mut().zip(skills) {
            standing.row.data_dir = skill.data_dir().to_string_lossy().into();
            standing.is_running = RunningRound::is_on(skill);
        }
        standings
    }

    /// Knows a standing that [`Cache::get`] gave for the next time too.
    pub fn keep(&mut self, standing: &Standing) {
        if standing.is_stable {
            self.known.insert(standing.row.name.clone(), standing.clone());
        }
    }

    pub fn save(self, standings: &[Standing]) -> Result<()> {
        let dir = self.path.parent().unwrap_or(&self.path);
        let cases: usize = standings.iter().map(|standing| standing.row.cases).sum();
        if !self.has_missed || (cases < WORTH_A_FOLDER && !dir.is_dir()) {
            return Ok(());
        }
        let skills = standings.iter().filter(|standing| standing.is_stable).collect();
        fs::create_private_dir(dir)?;
        fs::write_atomic_with(&self.path, |file| {
            let mut out = BufWriter::new(file);
            serde_json::to_writer(&mut out, &Stored { setting: self.setting, skills })?;
            out.flush()
        })
    }
}

/// The stamp of a skill's files, and whether another change would be sure to alter it. Two writes
/// within one tick of the file system's clock can leave the same size and time.
fn stamp(skill: &Skill) -> (String, bool) {
    let [readings, _, decisions] = skill.findings_files();
    let [stored, own, retired] = skill.owner().case_files();
    let files = [
        skill.file(),
        &stored,
        &own,
        &retired,
        &skill.tests_file(),
        &skill.journal_file(),
        &readings,
        &decisions,
    ]
    .map(|path| std::fs::metadata(path).ok());
    let is_settled = files.iter().flatten().all(|file| {
        let Ok(time) = file.modified() else { return false };
        let is_coarse =
            time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|t| t.subsec_nanos() == 0);
        let tick = Duration::from_millis(if is_coarse { 2_000 } else { 20 });
        time.elapsed().unwrap_or_else(|ahead| ahead.duration()) > tick
    });
    (digest(files.map(|file| file.as_ref().map(fs::stamp).unwrap_or_default())), is_settled)
}
