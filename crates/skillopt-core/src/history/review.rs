//! What a person decides: accept, reject and roll back.

use serde::Serialize;
use skillopt_store::text::{one_line, shell_word};

use super::{Event, History, Rewrite, Swap, Writer};
use crate::document::{check_protected, unified_diff};
use crate::{Document, Error, ErrorKind, Result, Skill, Workspace};

/// What was done to a round's edit after the round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// It was staged, and is now live.
    Accepted,
    /// It was staged, and is now dropped.
    Rejected,
    /// It was live, and is now undone.
    RolledBack,
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Accepted => "accepted",
            Self::Rejected => "rejected",
            Self::RolledBack => "undone",
        })
    }
}

/// A decision on a round's edit.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// The skill.
    pub skill: String,
    /// The round that made the edit.
    pub round: u32,
    /// What was done.
    pub action: Action,
    /// Why.
    pub why: String,
    /// When.
    pub timestamp: chrono::DateTime<chrono::Utc>,
}

impl Decision {
    /// What a person can do after it. A command in it stands in backticks.
    pub fn next(&self) -> String {
        let name = shell_word(&self.skill);
        match self.action {
            Action::Accepted => format!(
                "your agent reads the new text from its next chat on; `skillopt rollback {name}` \
                 undoes the edit"
            ),
            Action::Rejected | Action::RolledBack => format!(
                "that edit is not proposed again; `skillopt findings {name}` shows what is still open"
            ),
        }
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "The edit of round {} on {} is {}.", self.round, self.skill, self.action)
    }
}

impl History {
    /// Every accept, reject and rollback, oldest first.
    pub fn decisions(&self) -> impl DoubleEndedIterator<Item = Decision> {
        self.entries.iter().filter_map(|entry| {
            let (round, action, why) = match &entry.event {
                Event::Accepted { round, .. } => (*round, Action::Accepted, "Accepted by hand."),
                Event::Rejected { round, why } => (*round, Action::Rejected, why.as_str()),
                Event::Undone { round, why, .. } => (*round, Action::RolledBack, why.as_str()),
                _ => return None,
            };
            let skill = self.skill.name().into();
            Some(Decision { skill, round, action, why: why.into(), timestamp: entry.at })
        })
    }

    /// All that differs between the text that the first round met and the live one.
    pub fn total_diff(&self) -> Result<String> {
        let Some(first) = self.rounds().find_map(|round| round.baseline_version.as_ref()) else {
            return Ok(String::new());
        };
        Ok(unified_diff(&self.skill.version(first)?, &self.skill.read()?))
    }

    fn nothing(&self, cause: &str) -> Error {
        let hint = format!("`skillopt log {}` shows its rounds", shell_word(self.skill.name()));
        Error::new(ErrorKind::NotFound, cause).in_file(self.skill.dir()).with_hint(hint)
    }

    fn last_decision(&self) -> Result<Decision> {
        self.decisions().next_back().ok_or_else(|| self.nothing("nothing was decided"))
    }
}

impl Workspace {
    /// Makes the staged edit live, if the skill is still the text that it was tested against.
    pub fn accept(&self, skill: &Skill) -> Result<Decision> {
        self.accept_in(Writer::open(self, skill)?)
    }

    fn accept_in(&self, mut writer: Writer<'_>) -> Result<Decision> {
        let (history, skill) = (&writer.history, &writer.history.skill);
        let staged =
            history.staged_round().ok_or_else(|| history.nothing("no edit waits for review"))?;
        let (round, report) = (staged.round(), &staged.report);
        let live = writer.live(report.baseline_version.as_deref().unwrap_or_default())?;
        let candidate = skill.version(report.candidate_version.as_deref().unwrap_or_default())?;
        check_protected(&self.read_protected(skill)?, &candidate).map_err(|refusal| {
            Error::new(ErrorKind::Conflict, format!("round {round} cannot go live: {refusal}"))
                .in_file(skill.file())
                .with_hint("reject it, or take the section out of `protect` in skillopt.toml")
        })?;
        let candidate = candidate.with_score(report.measured_score);
        writer.swap(
            &live,
            &candidate,
            Event::Accepted { round, swap: Swap::new(&live, &candidate) },
        )?;
        writer.history.last_decision()
    }

    /// Drops the staged edit. The next proposer is told `why`.
    pub fn reject(&self, skill: &Skill, why: Option<&str>) -> Result<Decision> {
        self.reject_in(Writer::open(self, skill)?, why)
    }

    fn reject_in(&self, mut writer: Writer<'_>, why: Option<&str>) -> Result<Decision> {
        let history = &writer.history;
        let staged =
            history.staged_round().ok_or_else(|| history.nothing("no edit waits for review"))?;
        let why = one_line(&self.redactor.text(why.unwrap_or("Rejected by hand.")));
        writer.append(Event::Rejected { round: staged.round(), why })?;
        writer.history.last_decision()
    }

    /// Undoes the last edit that was kept. If nothing else has changed since, the exact bytes come
    /// back; changes made elsewhere in the file stay.
    pub fn rollback(&self, skill: &Skill, why: Option<&str>) -> Result<Decision> {
        self.rollback_in(Writer::open(self, skill)?, why)
    }

    /// Puts back the exact text from before someone else's rewrite, which the live text must still
    /// be. The rewritten text stays among the skill's versions.
    pub fn undo_rewrite(&self, skill: &Skill) -> Result<Rewrite> {
        let mut writer = Writer::open(self, skill)?;
        let history = &writer.history;
        let rewrite = history
            .live_rewrite()
            .ok_or_else(|| history.nothing("its text is no rewrite of someone else's"))?;
        let (live, old) = (skill.read()?, skill.version(&rewrite.against)?);
        writer.swap(&live, &old, Event::Restored { swap: Swap::new(&live, &old) })?;
        Ok(rewrite)
    }

    fn rollback_in(&self, mut writer: Writer<'_>, why: Option<&str>) -> Result<Decision> {
        writer.undo(one_line(&self.redactor.text(why.unwrap_or("Rolled back by hand."))))
    }

    /// Accepts, rejects or rolls back, but only if that concerns the edit of `round`. So a person
    /// decides on the edit that they have read, and a request that is sent twice acts once.
    pub fn decide(
        &self,
        skill: &Skill,
        round: u32,
        action: Action,
        why: Option<&str>,
    ) -> Result<Decision> {
        let writer = Writer::open(self, skill)?;
        let history = &writer.history;
        let (open, state) = match action {
            Action::RolledBack => {
                (history.keeps().pop().map(|keep| keep.round()), "the last one kept")
            }
            _ => (history.staged_round().map(|staged| staged.round()), "waiting for review"),
        };
        if open != Some(round) {
            let error = Error::new(
                ErrorKind::Conflict,
                format!("the edit of round {round} is not {state}"),
            );
            return Err(error.with_hint("nothing was changed; look at the skill's rounds again"));
        }
        match action {
            Action::Accepted => self.accept_in(writer),
            Action::Rejected => self.reject_in(writer, why),
            Action::RolledBack => self.rollback_in(writer, why),
        }
    }
}

impl History {
    /// The last edit that was kept, and `live` without it.
    pub(crate) fn undoing(&self, live: &Document) -> Result<(u32, Document)> {
        let keep =
            self.keeps().pop().ok_or_else(|| self.nothing("no kept edit is left to undo"))?;
        let (round, skill) = (keep.round(), &self.skill);
        self.check_is_last(&keep, live)?;
        let (before, after) = (keep.swap.from.load(skill)?, keep.swap.to.load(skill)?);
        let restored = match live.version() == after.version() {
            true => before,
            false => take_out(live, &before, &after).ok_or_else(|| {
                let old = skill.version_file(&keep.swap.from.version);
                let cause = format!("the lines that round {round} edited have been changed since");
                Error::new(ErrorKind::Conflict, cause).in_file(skill.file()).with_hint(format!(
                    "nothing was overwritten; undo it by hand, from the earlier text in {}",
                    old.display()
                ))
            })?,
        };
        Ok((round, restored))
    }
}

impl Writer<'_> {
    pub fn undo(&mut self, why: String) -> Result<Decision> {
        let skill = &self.history.skill;
        // A recap knows of no damage to the lines that it stands for.
        let (history, live) = (skill.history()?, skill.read()?);
        let (round, restored) = history.undoing(&live)?;
        let event = Event::Undone { round, swap: Swap::new(&live, &restored), why };
        self.swap(&live, &restored, event)?;
        self.history.last_decision()
    }
}

/// `live` without the edit from `before` to `after`, unless later changes overlap it.
fn take_out(live: &Document, before: &Document, after: &Document) -> Option<Document> {
    let [base, theirs] = [after, before].map(|other| other.with_score_text(live.score_text()));
    let merged = diffy::merge(base.text(), live.text(), theirs.text()).ok()?;
    Some(live.with_text(merged).with_score_text(before.score_text()))
}
