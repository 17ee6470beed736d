//! What would keep a round from starting now. Nothing suggests a round without asking here.

use serde::{Deserialize, Serialize};
use skillopt_model::budget::{Amount, Day};

use crate::config::shortage;
use crate::findings::{Group, Subject};
use crate::history::{History, review_hint};
use crate::round::{ALLOW_ROUNDS, RunningRound, WAIT_FOR_ROUND};
use crate::{Error, FindingState, Findings, Limits, Mode, Optimizer, Result, Round};

/// Why a round would not start, and what to do about it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Obstacle {
    pub why: String,
    pub next: String,
}

pub(super) const SET_MODEL: &str = "`skillopt init --help` shows how to set a model";

impl Obstacle {
    fn new(why: impl Into<String>, next: impl Into<String>) -> Self {
        Self { why: why.into(), next: next.into() }
    }
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::new(error.cause(), error.hint().unwrap_or("`skillopt doctor` checks the set-up"))
    }
}

impl Optimizer {
    /// What stands in the way of a round on the skill `name` that needs room for `least`.
    pub(super) fn obstacle(
        &self,
        name: &str,
        least: Result<Amount, Obstacle>,
        limits: &Limits,
        today: &Day,
    ) -> Result<(), Obstacle> {
        let without_model = |lack| match self.models.is_empty() {
            true => Obstacle::new("no model is set", SET_MODEL),
            false => lack,
        };
        let (least, caps) = (least.map_err(without_model)?, &self.workspace.config.budget);
        if let Some(why) = limits.obstacle() {
            return Err(Obstacle::new(why, "change that line of SOUL.md, if rounds may run"));
        }
        let left = caps.per_round().least(caps.per_day() - today.spent);
        if !least.fits(left) {
            let (why, next) = shortage(least, left, caps);
            return Err(Obstacle::new(why, next));
        }
        if today.rounds.len() >= limits.max_rounds_per_day as usize {
            let next = "wait for tomorrow, or raise `max_rounds_per_day` in SOUL.md";
            return Err(Obstacle::new("today has had its rounds", next));
        }
        Ok(self.check_programs(name)?)
    }

    /// What a person can do about each of a skill's findings. Pricing a round is slow, so the first
    /// that is open stands for all.
    pub(crate) fn next_steps(
        &self,
        subject: &Subject,
        history: &History,
        groups: &[Group],
    ) -> Vec<Option<String>> {
        let is_open = |group: &Group| group.state <= FindingState::Unread;
        let is_spent = |group: &Group| subject.evidence.is_exhausted(history, Some(&group.id));
        let first = groups.iter().find(|group| is_open(group) && !is_spent(group));
        let held = first.and_then(|group| self.check_start(subject, history, &group.id).err());
        let next = |group: &Group| match (group.state, &held) {
            (FindingState::Staged, _) => Some(review_hint(subject.skill.name())),
            _ if !is_open(group) => None,
            _ if is_spent(group) => {
                Some("three rounds have failed on it, so the next needs new chats".into())
            }
            (_, Some(Obstacle { why, next })) => Some(format!("{why}: {next}")),
            (_, None) => Some(format!("`skillopt round --finding {}` tries an edit", group.id)),
        };
        groups.iter().map(next).collect()
    }

    /// What to do after a list of findings, of which none may have a step of its own.
    pub(crate) fn step_after(&self, found: &Findings) -> String {
        let own = found.findings.iter().find_map(|it| it.next.clone());
        own.unwrap_or_else(|| match (found.unread, self.models.is_empty()) {
            (0, _) => super::row::IMPORT.into(),
            (_, true) => SET_MODEL.into(),
            (_, false) => "`skillopt findings` has the model read more of your remarks".into(),
        })
    }

    fn check_start(&self, subject: &Subject, history: &History, id: &str) -> Result<(), Obstacle> {
        let (Subject { skill, limits, evidence, .. }, workspace) = (subject, &self.workspace);
        if workspace.mode(skill) == Mode::Observe {
            return Err(Obstacle::new("chats are only recorded", ALLOW_ROUNDS));
        }
        if RunningRound::is_on(skill) {
            return Err(Obstacle::new("its skill is busy", WAIT_FOR_ROUND));
        }
        if evidence.count == 0 {
            return Err(Obstacle::new("no case can be replayed", super::row::IMPORT));
        }
        let least = self.least_round(subject, history, &Round::worst().finding(id));
        let closed = || Obstacle::new("no edit is possible", "leave a section unprotected");
        let least = least.ok_or_else(closed)?.map_err(Obstacle::from);
        self.obstacle(skill.name(), least, limits, &workspace.ledger().day()?)
    }
}
