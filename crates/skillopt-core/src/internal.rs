//! What skillopt's other loops share with the rounds: metered model calls, guards and the gate.
//! It is no part of the stable API.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use skillopt_base::budget::Amount;
use skillopt_base::model::{Message, Profile, Reply, Request, Shape};
use skillopt_base::redact::Redactor;

pub use crate::calibrate::{JudgeAccuracy, PairTally};
pub use crate::case::{parse_time, read_cases_in_batches};
pub use crate::config::{from_yaml, number};
pub use crate::gate::{Comparison, Verdict};
pub use crate::settle::Settled;

use crate::config::Config;
use crate::evaluator::Evaluator;
use crate::gate::{Aim, Gate, Rules, default_max_pairs};
use crate::guard::{self, Change, Quotes, foreign};
use crate::session::{Checkpoint, Seed, Session};
use crate::{
    Case, Document, Error, Guard, Job, Limits, Metric, Optimizer, Report, Result, Skill, Spent,
    Workspace, round,
};

/// The `skillopt.toml` and the ledger of a folder that need not have `skills/`.
pub fn settings_at(root: &Path) -> Result<Workspace> {
    Workspace::at(root)
}

/// `settings`, whose unattended work also needs these `actions` and `commands` approved.
pub fn with_grants<'a>(
    mut settings: Workspace,
    actions: impl Iterator<Item = String>,
    commands: impl Iterator<Item = &'a [String]>,
) -> Workspace {
    let commands = commands.map(|argv| settings.command_grant(argv));
    settings.more_grants = actions.map(crate::Grant::plain).chain(commands).collect();
    settings
}

/// A workspace at `root` that spends from the ledger of `settings`. It replays with the actor
/// model and runs no command. It also hides what the `[privacy]` of `also_private` asks for.
pub fn scratch(settings: &Workspace, root: &Path, also_private: [bool; 2]) -> Workspace {
    let mut scratch = settings.moved_to(root);
    let Config { model, budget, privacy, .. } = settings.config.clone();
    let redactor = scratch.redactor.with_emails(privacy.redact_emails || also_private[0]);
    scratch.redactor = redactor.with_phones(privacy.redact_phones || also_private[1]);
    scratch.config = Config { model, budget, privacy, ..Config::default() };
    scratch
}

/// Whether the text of a `skillopt.toml` asks to hide e-mail addresses, and phone numbers.
pub fn privacy_in(config: &str) -> Result<[bool; 2]> {
    let privacy = Config::parse(config)?.privacy;
    Ok([privacy.redact_emails, privacy.redact_phones])
}

/// The folder that holds the records of a workspace's skills, if `data_dir` names one.
pub fn data_dir(workspace: &Workspace) -> Option<PathBuf> {
    workspace.config.data_dir.as_ref().map(|dir| workspace.resolve(dir))
}

/// Whether `error` is that of a call which a spending cap kept from being made.
pub fn is_over_budget(error: &Error) -> bool {
    error.cause().contains(Error::from(crate::session::over_budget()).cause())
}

/// What removes a workspace's secrets.
pub fn redactor(workspace: &Workspace) -> &Redactor {
    &workspace.redactor
}

/// Removes a case's secrets, and cuts what is too long.
pub fn prepare(case: &mut Case, redactor: &Redactor) {
    case.prepare(redactor);
}

/// The skills under `folder`. No config is read.
pub fn skills_in(folder: &Path) -> Vec<Skill> {
    crate::skill::discover(folder).0
}

/// A skill's frontmatter with its markers, or nothing.
pub fn frontmatter(skill: &Document) -> &str {
    &skill.text()[skill.outline().frontmatter.clone()]
}

/// The guard that refuses `added` for a hidden character, a URL or a command that neither `known`
/// nor the users of `cases` gave, and why.
pub fn foreign_in(added: &str, known: &str, cases: &[Case]) -> Option<(Guard, String)> {
    let trusted = foreign::trusted_text(&Document::none().with_text(known.into()), cases);
    foreign::check(added, &trusted).err().map(|refusal| (refusal.guard, refusal.why))
}

/// Whether `text` copies a run of words from one of `cases`.
pub fn copies_from(text: &str, cases: &[Case]) -> bool {
    Quotes::new(cases, "").copied_in(text).is_some()
}

/// Whether a sentence of `text` forbids something.
pub fn forbids(text: &str) -> bool {
    !guard::prohibitions(text).is_empty()
}

/// One paid job's model calls: free of secrets, and within a round's and the day's caps.
pub struct Calls<'a>(Session<'a>);

impl<'a> Calls<'a> {
    /// With a `checkpoint` file, a job that was killed does not pay for the same call again.
    pub fn new(optimizer: &'a Optimizer, checkpoint: Option<PathBuf>) -> Result<Self> {
        let open = |path| Checkpoint::open(path, optimizer.workspace.redactor.clone());
        Ok(Self(Session::new(optimizer, checkpoint.map(open).transpose()?.unwrap_or_default())))
    }

    /// What the job's model can take. It is an error if none is set.
    pub fn profile(&self, job: Job) -> Result<Profile> {
        self.0.profile(job)
    }

    /// The tokens that a prompt may have.
    pub fn prompt_room(&self, job: Job) -> Result<usize> {
        self.0.prompt_room(job)
    }

    /// What the calls have cost.
    pub fn spent(&self) -> Spent {
        self.0.spent()
    }

    /// What the caps leave.
    pub fn remaining(&self) -> Result<Amount> {
        self.0.remaining()
    }

    /// Makes one call.
    pub async fn call(&self, job: Job, request: Request) -> Result<Reply> {
        Ok(self.0.call(job, request).await?)
    }

    /// Asks for an object of the given shape, and once more if the reply is not one.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        job: Job,
        messages: Vec<Message>,
        shape: Shape,
        seed: u64,
    ) -> Result<T> {
        Ok(self.0.ask(job, messages, shape, Seed(seed)).await?)
    }

    /// Why the judge finds that a change works against one of the immutable `rules`, if it does.
    pub async fn conflict(
        &self,
        rules: &[String],
        [removed, added]: [&str; 2],
        seed: u64,
    ) -> Result<Option<String>> {
        let change = Change { added: added.into(), removed: removed.into(), ..Change::default() };
        let found = guard::conflict_with_rules(&self.0, rules, &change, Seed(seed)).await?;
        Ok(found.map(|refusal| refusal.why))
    }

    /// Puts two texts of `skill`, the baseline first, through the gate with the default metrics.
    pub async fn compare(
        &self,
        skill: &Skill,
        versions: [&Document; 2],
        cases: &[Case],
        limits: &Limits,
        seed: u64,
    ) -> Result<Comparison> {
        let (metrics, cases) = (Metric::defaults(), cases.iter().collect::<Vec<_>>());
        let longest = versions[usize::from(versions[1].text().len() > versions[0].text().len())];
        let evaluator = Evaluator::new(&self.0, skill, longest, &metrics)?;
        let Limits { min_cases, max_drop, .. } = *limits;
        if evaluator.affordable(longest, cases.clone(), 2, min_cases)?.len() < min_cases {
            return Err(Error::invalid("there are too few cases"));
        }
        let max_pairs = default_max_pairs(cases.len(), min_cases);
        let gate = Gate::new(
            cases.iter().map(|case| round::stratum(case)).collect(),
            metrics.iter().map(|metric| metric.weight).collect(),
            Rules { min_cases, max_drop, max_pairs, aim: Aim::Gain },
            seed,
        );
        let report = &mut Report::default();
        Ok(round::feed(gate, &cases, versions, &evaluator, Seed(seed), report).await?.comparison)
    }
}
