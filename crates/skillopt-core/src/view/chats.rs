//! A skill's cases and replays: all that quotes chat.

use std::cmp::Reverse;

use super::Record;
use crate::{Case, Error, Result, ScoredAnswer, Skill, Workspace};

/// A skill's cases, newest first.
#[derive(Debug)]
pub struct Chats<'a> {
    workspace: &'a Workspace,
    skill: Skill,
    cases: Vec<Case>,
    /// The lines that could not be read. They may quote those lines.
    pub problems: Vec<Error>,
}

/// One case, as both versions answered it in a round.
#[derive(Debug, Clone)]
pub struct Pair {
    /// The case, unless it has been archived since.
    pub case: Option<Case>,
    /// The live version's answer.
    pub before: ScoredAnswer,
    /// The candidate's.
    pub after: ScoredAnswer,
}

impl<'a> Chats<'a> {
    /// Reads the skill's cases.
    pub fn read(workspace: &'a Workspace, skill: &Skill) -> Result<Self> {
        let crate::Cases { mut cases, problems } = skill.cases()?;
        cases.reverse();
        cases.sort_by_cached_key(|case| Reverse(case.timestamp));
        Ok(Self { workspace, skill: skill.clone(), cases, problems })
    }

    /// The cases as they are stored. Pass each through [`Chats::shown`] before showing it.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// A case without secrets. Its file may have been written by hand.
    pub fn shown(&self, case: &Case) -> Case {
        let mut case = case.clone();
        case.prepare(&self.workspace.redactor);
        case
    }

    /// The complaints that the round's proposer read, as far as they are still there.
    pub fn complaints(&self, round: &Record<'_>) -> Vec<Case> {
        let seen = self.cases.iter().filter(|case| round.seen.contains(&case.id));
        seen.filter(|case| case.is_complaint()).map(|case| self.shown(case)).collect()
    }

    /// The round's replays in pairs. They are kept for the last 20 rounds.
    pub fn pairs(&self, round: &Record<'_>) -> Result<Vec<Pair>> {
        let answers = self.skill.answers(round.number)?;
        let is_test = |one: &ScoredAnswer| self.cases.iter().all(|case| case.id != one.case);
        let tests = match answers.iter().any(is_test) {
            true => self.skill.owner().cases_and_tests()?.cases,
            false => Vec::new(),
        };
        let (mut answers, mut pairs) = (answers.into_iter().peekable(), Vec::new());
        while let Some(before) = answers.find(|answer| !answer.candidate) {
            let Some(after) = answers.next_if(|a| a.candidate && a.case == before.case) else {
                continue;
            };
            let case = self.cases.iter().chain(&tests).find(|case| case.id == before.case);
            let case = case.map(|case| self.shown(case));
            pairs.push(Pair { case, before, after });
        }
        Ok(pairs)
    }
}
