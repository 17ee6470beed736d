//! What went wrong and could go wrong again. Code picks the moments, a model reads each once, and
//! the moments that show one need make one finding.

mod catch_up;
mod decide;
mod failures;
mod group;
mod moment;
mod promise;
mod reader;
mod recurrence;
mod relation;
mod store;
mod subject;
pub(crate) mod triggers;
mod wording;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_model::session::{Checkpoint, Next};
use skillopt_store::text::{one_line, shorten};

pub(crate) use self::catch_up::{estimate as estimate_reading, read};
pub(crate) use self::group::{Group, Groups};
pub use self::moment::Moment;
pub use self::reader::{InView, Reader, Target};
pub use self::recurrence::{Chances, Recurrence};
pub(crate) use self::relation::{Relation, relate};
pub use self::store::Reading;
pub(crate) use self::store::{Checks, Readings};
pub(crate) use self::subject::Subject;
use crate::history::Keep;
use crate::{Error, ErrorKind, Optimizer, Result, Skill, Spent};

/// A finding is listed with so many of its newest quotes, each so long at most.
const QUOTES: usize = 10;
const QUOTE_CHARS: usize = 600;

/// One thing that went wrong, and could go wrong again.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What [`Round::finding`](crate::Round::finding) takes.
    pub id: String,
    /// What showed it.
    pub kind: FindingKind,
    /// What should hold, in one general sentence. Until a model has read the evidence, this is the
    /// user's own words, or the error.
    pub need: String,
    /// Where the need applies: an action such as `git commit`, or `final answer`.
    pub step: Option<String>,
    /// The skill that it concerns, or none if its fix belongs in an instruction file.
    pub skill: Option<String>,
    /// The name that commands take for that skill or instruction file.
    pub target: String,
    /// The file in which the fix belongs, from the workspace or its project if it lies there.
    pub file: String,
    /// In how many tasks it happened.
    pub tasks: usize,
    /// How far it has come.
    pub state: FindingState,
    /// The newest times that it happened.
    pub evidence: Vec<Quote>,
    /// Whether it has come back, once an edit for it has been kept.
    pub recurrence: Option<Recurrence>,
    /// What to do in place of a round, if it is [unenforced](FindingState::Unenforced) or
    /// [disputed](FindingState::Disputed).
    pub advice: Option<String>,
    /// What a person can do about it now. A command in it stands in backticks.
    pub next: Option<String>,
}

/// What showed a [`Finding`]. The more pressing kind comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A user refused a call, stopped the agent, complained, or gave a rule.
    Correction,
    /// A user had to name a skill, or one loaded for a request that it does not fit.
    MissedTrigger,
    /// A tool gave the same error in two tasks or more.
    ToolFailure,
}

/// How far a [`Finding`] has come. The most pressing state comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingState {
    /// A round can work on it.
    Open,
    /// Code is sure that something went wrong, and no model has read it yet.
    Unread,
    /// An edit for it waits for review.
    Staged,
    /// The user has also asked for the opposite, so rounds leave it to them.
    Disputed,
    /// It has come back after two kept edits, so rounds leave it to the user.
    Unenforced,
    /// An edit for it was kept, and it has not come back.
    Fixed,
}

/// One time that a [`Finding`] happened.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quote {
    /// The user's words, or the error.
    pub quote: String,
    /// The id of its case.
    pub case: String,
    /// When that turn began.
    pub timestamp: Option<DateTime<Utc>>,
    /// The call that was refused, stopped or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The call that worked after a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worked: Option<String>,
    /// The request for which a skill should have loaded, or should not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

/// The findings of one skill or of all.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// The most pressing first.
    pub findings: Vec<Finding>,
    /// The moments that no model has read yet. Only those that code is sure of are listed.
    pub unread: usize,
    /// What reading cost this time.
    pub spent: Spent,
    /// Files that could not be read, and why reading stopped early.
    pub problems: Vec<Error>,
    /// What a person can do now. A command in it stands in backticks.
    pub next: String,
}

impl Optimizer {
    /// The findings of the skill of this name, or of all, as they stand. It calls no model.
    pub fn findings(&self, skill: Option<&str>) -> Result<Findings> {
        self.findings_among(self.with_parts(skill)?)
    }

    /// The same for these skills.
    pub fn findings_among(&self, skills: Vec<Skill>) -> Result<Findings> {
        let (mut all, mut ranked) = (Findings::default(), Vec::new());
        for subject in self.subjects_of(skills, &mut all.problems) {
            let history = subject.skill.recent_history()?;
            let (groups, keeps) = (subject.groups(&history), history.keeps());
            all.unread += groups.unread.len();
            let steps = self.next_steps(&subject, &history, &groups.listed);
            ranked.extend(groups.listed.iter().zip(steps).map(|(group, next)| {
                (group.rank(), Finding { next, ..self.shown(group, &subject, &keeps) })
            }));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        all.findings = ranked.into_iter().map(|(_, finding)| finding).collect();
        Ok(Findings { next: self.step_after(&all), ..all })
    }

    /// Like [`Optimizer::findings`], once the judge model has read the newest unread moments,
    /// within the spending caps. What it has read is stored, and never paid for again.
    pub async fn read_findings(&self, skill: Option<&str>) -> Result<Findings> {
        if self.models.is_empty() {
            return self.findings(skill);
        }
        let (session, mut problems) = (self.session(Checkpoint::default()), Vec::new());
        for subject in self.subjects(skill, &mut Vec::new())? {
            // Someone who only observes has not agreed to sending chats, unless they name the skill.
            if (skill.is_some() || self.workspace.mode(&subject.skill).has_rounds())
                && let Err(failure) = read(&session, &subject, None).await
            {
                problems.push(failure.error().clone());
                if failure.next() == Next::Stop {
                    break;
                }
            }
        }
        let mut found = self.findings(skill)?;
        found.problems.append(&mut problems);
        Ok(Findings { spent: session.spent(), ..found })
    }

    /// About what [`Optimizer::read_findings`] would spend now on all skills.
    pub fn reading_cost(&self) -> Result<Spent> {
        let (session, mut problems) = (self.session(Checkpoint::default()), Vec::new());
        let subjects = self.subjects(None, &mut problems)?;
        let cost = |subject: Subject| {
            let unread = subject.groups(&subject.skill.recent_history()?).unread;
            estimate_reading(&session, &subject, &unread)
        };
        subjects.filter(|it| self.workspace.mode(&it.skill).has_rounds()).map(cost).sum()
    }

    fn subjects<'a>(
        &'a self,
        name: Option<&str>,
        problems: &'a mut Vec<Error>,
    ) -> Result<impl Iterator<Item = Subject> + Send + use<'a>> {
        Ok(self.subjects_of(self.with_parts(name)?, problems))
    }

    /// The skill of this name and its parts, or all that can be edited.
    fn with_parts(&self, name: Option<&str>) -> Result<Vec<Skill>> {
        let Some(name) = name else { return Ok(self.workspace.targets().skills) };
        let named = self.workspace.skill(name)?;
        let parts = named.parts().into_iter().filter(Skill::is_editable_part);
        Ok([named].into_iter().chain(parts).collect())
    }

    fn subjects_of<'a>(
        &'a self,
        mut skills: Vec<Skill>,
        problems: &'a mut Vec<Error>,
    ) -> impl Iterator<Item = Subject> + Send + use<'a> {
        skills.retain(|skill| !self.workspace.excludes(skill));
        let limits = self.workspace.limits().unwrap_or_default();
        let subject = move |skill| self.subject(skill, limits.clone());
        skills.into_iter().filter_map(move |it| subject(it).map_err(|e| problems.push(e)).ok())
    }

    /// The skill that has the finding `id`.
    pub(crate) fn skill_of_finding(&self, id: &str) -> Result<Skill> {
        for subject in self.subjects(None, &mut Vec::new())? {
            if subject.has_finding(id) {
                return Ok(subject.skill);
            }
        }
        Err(no_such_finding(id))
    }

    fn shown(
        &self,
        group: &Group,
        Subject { skill, evidence, .. }: &Subject,
        keeps: &[Keep<'_>],
    ) -> Finding {
        let short = |text: &str| shorten(text, QUOTE_CHARS).into_owned();
        let quote = |moment: &Moment| {
            let case = &evidence.turns[moment.turn];
            let call = |at: usize| short(&skillopt_eval::action::quoted(&case.tool_calls[at]));
            Quote {
                quote: short(&self.workspace.redactor.text(&moment.quote)),
                case: case.id.clone(),
                timestamp: case.timestamp,
                call: moment.call.map(call),
                worked: moment.repair.map(call),
                request: (group.kind == FindingKind::MissedTrigger)
                    .then(|| short(triggers::request(moment, case).0)),
            }
        };
        let quotes: Vec<_> = group.moments.iter().take(QUOTES).map(quote).collect();
        let need = match (&group.need, group.state) {
            (Some((need, _)), _) => need.clone(),
            (None, _) if group.is_unexplained => {
                "Users rejected these answers, and did not say why.".into()
            }
            (None, _) => one_line(&quotes[0].quote),
        };
        let top = ["CLAUDE.md", "AGENTS.md"].iter().find_map(|name| skill.owner().steers_as(name));
        let file =
            skill.file().strip_prefix(top.unwrap_or(self.workspace.root())).unwrap_or(skill.file());
        Finding {
            id: group.id.clone(),
            kind: group.kind,
            step: group.step().map(|step| match group.kind {
                FindingKind::MissedTrigger => "choice of a skill".into(),
                _ => step.to_string(),
            }),
            skill: (!skill.is_instruction_file()).then(|| skill.owner().name().into()),
            target: skill.name().into(),
            recurrence: Recurrence::of(group, keeps, evidence),
            advice: match &group.disputed_by {
                Some(other) => Some(format!(
                    "Finding {other} asks for the opposite. `skillopt findings --dismiss {other}` \
                     drops that one."
                )),
                None => (group.state == FindingState::Unenforced)
                    .then(|| recurrence::enforcement(group, evidence)),
            },
            file: file.to_string_lossy().into_owned(),
            tasks: group.tasks,
            state: group.state,
            evidence: quotes,
            next: None,
            need,
        }
    }
}

pub(crate) fn no_such_finding(id: &str) -> Error {
    let id = one_line(&shorten(id, 40));
    Error::new(ErrorKind::NotFound, format!("there is no finding `{id}`"))
        .with_hint("`skillopt findings` lists them, each with its id")
}

impl std::fmt::Display for FindingKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Correction => "correction",
            Self::MissedTrigger => "missed trigger",
            Self::ToolFailure => "tool failure",
        })
    }
}

impl std::fmt::Display for FindingState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Open => "open",
            Self::Unread => "unread",
            Self::Staged => "staged",
            Self::Disputed => "disputed",
            Self::Unenforced => "unenforced",
            Self::Fixed => "fixed",
        })
    }
}
