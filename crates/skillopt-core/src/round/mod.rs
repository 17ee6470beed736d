//! One round: pick a skill, find an edit, guard it, compare both versions, keep or roll back.
//! `stages` lists the steps in order.

mod context;
mod draft;
mod edit;
mod needs;
mod plan;
mod rare;
mod reading;
mod record;
mod resume;
mod source;
mod stages;
mod start;
mod subject;
mod trail;
mod trial;
mod verdict;

pub(crate) use plan::shortage;
pub(crate) use subject::Subject;
pub use trail::Running;

use crate::{Document, Error, Optimizer, Reason, Report, Result, Skill};

/// What to run a round on, and how.
#[derive(Debug, Clone, Default)]
pub struct Round {
    skill: Option<String>,
    finding: Option<String>,
    candidate: Option<Document>,
    seed: Option<u64>,
    dry_run: bool,
    unattended: bool,
    vouched: bool,
}

impl Round {
    /// A round on the worst skill that is ready for one.
    pub fn worst() -> Self {
        Self::default()
    }

    /// A round on the skill of this name.
    pub fn on(skill: impl Into<String>) -> Self {
        Self { skill: Some(skill.into()), ..Self::default() }
    }

    /// Works on the [`Finding`](crate::Finding) with this id, rather than on the most pressing one.
    /// A round that names no skill is then on that finding's.
    #[must_use]
    pub fn finding(mut self, id: impl Into<String>) -> Self {
        self.finding = Some(id.into().trim().to_lowercase());
        self
    }

    /// Tests this text on all cases, instead of proposing an edit.
    #[must_use]
    pub fn candidate(mut self, text: Document) -> Self {
        self.candidate = Some(text);
        self
    }

    /// Says that the skill's owner wrote the [`candidate`](Self::candidate), which then passes the
    /// guards that exist to distrust a model. `SOUL.md` still binds it. An unattended round ignores this.
    #[must_use]
    pub fn vouched(mut self, vouched: bool) -> Self {
        self.vouched = vouched;
        self
    }

    /// Fixes the seed, which is otherwise random.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Only makes the plan: nothing is spent or written.
    #[must_use]
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Says that nobody is watching. A win on cases that the proposer had read is then staged.
    #[must_use]
    pub fn unattended(mut self, unattended: bool) -> Self {
        self.unattended = unattended;
        self
    }
}

impl Optimizer {
    /// Runs one round. A round that began and failed is a [`Report`] too; an error means that
    /// none could begin. Dropping the future stops the round, and the next one goes on from there.
    pub async fn round(&self, mut round: Round) -> Result<Report> {
        if let (None, Some(id)) = (&round.skill, &round.finding) {
            round.skill = Some(self.skill_of_finding(id)?.name().into());
        }
        let limits = self.workspace.limits()?;
        let (root, mut notes) = (self.workspace.root(), Vec::new());
        if round.candidate.is_none() && !round.dry_run {
            let undone = self.watch_before_round(round.skill.as_deref()).await;
            notes.extend(
                undone
                    .iter()
                    .map(|d| format!("Round {} of {} was undone. {}", d.round, d.skill, d.why)),
            );
        }
        let skill = self.skill_for(&round)?;
        let report = if let Some(unread) = limits.unread(root).filter(|_| round.unattended) {
            let hint = unread.hint().unwrap_or_default();
            let held = Report::skipped(Reason::UnreadLimit, &unread.to_string(), hint);
            Report { skill: round.skill, ..held }
        } else {
            notes.extend(limits.problems(root).iter().map(|it| format!("{it}.")));
            match skill {
                Ok(skill) => {
                    let (name, mut this) = (skill.name().to_owned(), self.clone());
                    this.workspace.hold_day();
                    let report = this.run(skill, &round, limits).await.or_else(Stop::report)?;
                    Report { skill: Some(name), ..report }
                }
                Err(reason) => Report::skipped(
                    reason,
                    "no skill is ready for a round",
                    "`skillopt status` says what each waits for",
                ),
            }
        };
        let report = Report { notes: [notes, report.notes].concat(), ..report };
        if let Err(error) = self.workspace.note_success(&report) {
            tracing::warn!("{error}");
        }
        Ok(report)
    }

    /// The skill that the round is on, or why none is ready.
    fn skill_for(&self, round: &Round) -> Result<Result<Skill, Reason>> {
        match &round.skill {
            Some(name) => self.workspace.skill(name).map(Ok),
            None => match &self.workspace.skills().skills[..] {
                [only] if round.candidate.is_some() => Ok(Ok(only.clone())),
                _ => self.pick_skill(),
            },
        }
    }

    /// Finds a command or a host that would fail every replay of the skill.
    pub(crate) fn check_programs(&self, skill: &str) -> Result<()> {
        self.check_commands(Some(skill)).and_then(|()| self.check_replayer())
    }
}

/// Why a round goes no further, with nothing in the journal to say so.
enum Stop {
    /// It is skipped, or failed before it began.
    Report(Box<Report>),
    Error(Error),
}

impl Stop {
    fn report(self) -> Result<Report> {
        match self {
            Self::Report(report) => Ok(*report),
            Self::Error(error) => Err(error),
        }
    }
}

impl From<Report> for Stop {
    fn from(report: Report) -> Self {
        Self::Report(Box::new(report))
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

fn skip(reason: Reason, why: &str, hint: &str) -> Stop {
    Report::skipped(reason, why, hint).into()
}
