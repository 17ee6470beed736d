//! Read-only views of all that is stored on a skill, for a program that shows it. They take no
//! lock, write nothing and hold no secret. Only [`Chats`] and a round's need hold chat.

mod chats;
mod timeline;
mod versions;

use std::collections::HashMap;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;
use skillopt_store::text::shell_word;

use crate::findings::Readings;
pub use crate::history::CalibrationResult;
use crate::history::{Entry, Event, Finished};
pub use crate::round::RunningRound;
pub use crate::status::survey::{DAYS_SHOWN, Day, SkillSnapshot, Snapshot, StatusReader};
use crate::{
    Action, Decision, Document, Error, History, Outcome, Report, Result, Rewrite, Skill, Workspace,
};
pub use chats::{Chats, Pair};
pub use timeline::{Level, Moment, Point};
pub use versions::{Author, Mix, Version};

/// A skill's journal and live text, as they were when read.
#[derive(Debug)]
pub struct SkillView<'a> {
    workspace: &'a Workspace,
    skill: Skill,
    history: History,
    live: Document,
    live_version: String,
    decisions: HashMap<u32, Vec<Decision>>,
    staged: Option<u32>,
    last_kept: Option<u32>,
}

/// What has become of a round's edit by now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The round made it live.
    Kept,
    /// It waits for a person.
    Staged,
    /// A person made it live.
    Accepted,
    /// A person dropped it.
    Rejected,
    /// It was staged, and the skill has changed since or a newer edit took its place.
    Outdated,
    /// It was live, and was undone.
    Undone,
    /// The round turned it down.
    RolledBack,
    /// The round found nothing to try.
    Skipped,
    /// The round reached no verdict.
    Failed,
}

/// A finished round, and what became of it.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Record<'a> {
    /// Its number.
    pub number: u32,
    /// What it found.
    pub report: &'a Report,
    /// What has become of its edit.
    pub standing: Standing,
    /// What was done to it later, oldest first.
    pub decisions: &'a [Decision],
    #[serde(skip)]
    seen: &'a [String],
}

/// The last calibration.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Calibrated<'a> {
    /// When.
    pub at: DateTime<Utc>,
    /// What it found.
    pub finding: &'a CalibrationResult,
    /// Whether the metrics are still the ones that it checked.
    pub is_current: bool,
}

impl<'a> SkillView<'a> {
    /// Reads the skill's journal and text, and none of its cases.
    pub fn open(workspace: &'a Workspace, skill: &Skill) -> Result<Self> {
        Self::with_text(workspace, skill, skill.read()?)
    }

    /// The same, also for a skill whose text cannot be read.
    pub fn of_journal(workspace: &'a Workspace, skill: &Skill) -> Result<Self> {
        Self::with_text(workspace, skill, skill.read().unwrap_or_else(|_| Document::none()))
    }

    fn with_text(workspace: &'a Workspace, skill: &Skill, live: Document) -> Result<Self> {
        let history = skill.history()?;
        let mut decisions: HashMap<_, Vec<_>> = HashMap::new();
        history.decisions().for_each(|one| decisions.entry(one.round).or_default().push(one));
        let (skill, staged) = (skill.clone(), history.staged().and_then(|report| report.round));
        Ok(Self {
            workspace,
            skill,
            last_kept: history.keeps().pop().map(|keep| keep.round()),
            history,
            live_version: live.version(),
            live,
            decisions,
            staged,
        })
    }

    /// The skill.
    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    /// Its journal.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// Every finished round, oldest first.
    pub fn rounds(&self) -> impl DoubleEndedIterator<Item = Record<'_>> {
        self.history.finished().map(|finished| self.record(finished))
    }

    /// The round that is running, or was interrupted.
    pub fn running(&self) -> Option<RunningRound> {
        RunningRound::on(&self.skill)
            .filter(|running| self.rounds().all(|r| r.number != running.round))
    }

    /// The round whose edit was kept last, and why a rollback could not undo it, if so.
    pub fn last_keep(&self) -> Option<(u32, Result<()>)> {
        Some((self.last_kept?, self.history.undoing(&self.live).map(drop)))
    }

    /// The round's report as things stand now: later decisions change its words and its hint.
    pub fn report_now(&self, round: &Record<'_>) -> Report {
        let mut report = round.report.clone();
        let found = report.summary.split_once(": ").map_or(&*report.summary, |(_, found)| found);
        let opening = match round.standing {
            Standing::Accepted => "Accepted, and made live",
            Standing::Rejected => "Rejected, and never live",
            Standing::Undone => "Undone: this edit was live, and is no longer",
            Standing::Outdated => {
                "Outdated: it can no longer be accepted, since the skill has changed or a newer \
                 edit has taken its place"
            }
            Standing::Kept => "",
            _ => return report,
        };
        if !opening.is_empty() {
            report.summary = format!("{opening}. Its round found that {found}");
        }
        report.notes.retain(|note| !note.starts_with("It is not live yet"));
        let name = shell_word(self.skill.name());
        let is_last = self.last_kept == Some(round.number);
        report.hint = Some(match is_last && self.history.undoing(&self.live).is_ok() {
            true => format!("`skillopt rollback {name}` undoes it"),
            false => format!("`skillopt findings {name}` shows what is still open"),
        });
        report
    }

    /// The need that the round worked on, which may quote chat. The journal has it without the
    /// user's own words.
    pub fn need(&self, round: &Record<'_>) -> Option<String> {
        let is_cut = round.report.need.as_ref().is_some_and(|need| need.contains("[…]"));
        let readings = is_cut.then(|| Readings::open(&self.skill).ok()).flatten();
        let is_its = |(id, _): &(&str, &str)| Some(*id) == round.report.finding.as_deref();
        let whole = readings.as_ref().and_then(|it| it.needs().into_iter().find(is_its));
        whole.map(|(_, need)| need.to_owned()).or_else(|| round.report.need.clone())
    }

    /// What is wrong in the journal.
    pub fn problems(&self) -> Vec<Error> {
        self.history.problems()
    }

    /// Identifies all that a decision on `round` rests on: its edit, and the live text. Its number
    /// does not, since a skill that is installed afresh counts from 1 again.
    pub fn fingerprint(&self, round: &Record<'_>) -> String {
        let edit = round.report.candidate_version.as_deref().unwrap_or_default();
        skillopt_store::text::digest([edit, &self.live_version])
    }

    /// The score at which the skill is left alone.
    pub fn target(&self) -> Option<f64> {
        let configured = self.workspace.config.skills.get(self.skill.name());
        configured.and_then(|skill| skill.target_score).or(self.live.tuning().ok()?.target_score)
    }

    /// All that differs between the text that the first round met and the live one.
    pub fn total_diff(&self) -> Result<String> {
        Ok(self.workspace.redactor.text(&self.history.total_diff()?).into_owned())
    }

    /// The newest changes that others made to the text, each with its diff if that is stored.
    pub fn rewrites(&self, most: usize) -> Vec<(Rewrite, String)> {
        let with_diff = |rewrite| {
            let diff = self.history.rewrite_diff(&rewrite).unwrap_or_default();
            (rewrite, self.workspace.redactor.text(&diff).into_owned())
        };
        self.history.rewrites().into_iter().rev().take(most).map(with_diff).collect()
    }

    /// The last calibration whose finding was stored.
    pub fn calibration(&self) -> Option<Calibrated<'_>> {
        self.history.entries().iter().rev().find_map(|Entry { at, event }| {
            let Event::Calibrated { yardstick, finding: Some(finding), .. } = event else {
                return None;
            };
            let metrics = self.workspace.metrics(&self.skill, &self.live).unwrap_or_default();
            let now = crate::history::ScoreBasis::new(&metrics, &crate::Models::default());
            Some(Calibrated { at: *at, finding, is_current: yardstick.holds_under(&now) })
        })
    }

    fn record<'s>(&'s self, finished: &'s Finished) -> Record<'s> {
        let (number, report) = (finished.round(), &finished.report);
        let decisions = self.decisions.get(&number).map_or(&[][..], Vec::as_slice);
        let is_open = self.staged == Some(number)
            && report.baseline_version.as_ref() == Some(&self.live_version);
        let standing = match (decisions.last().map(|last| last.action), report.outcome) {
            (Some(Action::Accepted), _) => Standing::Accepted,
            (Some(Action::Rejected), _) => Standing::Rejected,
            (Some(Action::RolledBack), _) => Standing::Undone,
            (None, Outcome::Kept) => Standing::Kept,
            (None, Outcome::Staged) if is_open => Standing::Staged,
            (None, Outcome::Staged) => Standing::Outdated,
            (None, Outcome::RolledBack) => Standing::RolledBack,
            (None, Outcome::Skipped) => Standing::Skipped,
            (None, Outcome::Failed) => Standing::Failed,
        };
        Record { number, report, standing, decisions, seen: &finished.seen }
    }
}

/// When the skill's journal was last written. Nothing is read.
pub fn last_written(skill: &Skill) -> Option<std::time::SystemTime> {
    skill.journal_file().metadata().and_then(|file| file.modified()).ok()
}

/// In the terminal's words.
impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kept => Outcome::Kept.fmt(f),
            Self::Staged => Outcome::Staged.fmt(f),
            Self::RolledBack => Outcome::RolledBack.fmt(f),
            Self::Skipped => Outcome::Skipped.fmt(f),
            Self::Failed => Outcome::Failed.fmt(f),
            Self::Accepted => Action::Accepted.fmt(f),
            Self::Rejected => Action::Rejected.fmt(f),
            Self::Undone => Action::RolledBack.fmt(f),
            Self::Outdated => f.pad("outdated"),
        }
    }
}
