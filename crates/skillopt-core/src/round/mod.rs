//! One round on a skill: find an edit, guard it, compare both versions, keep or roll back.
//! `stages` lists the steps in order.

mod context;
mod description;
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
mod trail;
mod trial;
mod variants;
mod verdict;

pub(crate) use self::start::{ALLOW_ROUNDS, WAIT_FOR_ROUND};
pub use self::trail::RunningRound;
use crate::findings::Subject;
use crate::{Document, Error, Reason, Report, Result};

/// What to run a round on, and how.
#[derive(Debug, Clone, Default)]
pub struct Round {
    pub(crate) skill: Option<String>,
    pub(crate) finding: Option<String>,
    pub(crate) candidate: Option<Document>,
    seed: Option<u64>,
    pub(crate) dry_run: bool,
    pub(crate) unattended: bool,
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
