//! Metered model calls, the check of immutable rules and the gate, for work that is no round.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use skillopt_model::budget::Amount;
use skillopt_model::client::{Message, Profile, Shape};

use crate::guard::{self, Change};
use crate::replay::Harness;
use crate::{Case, Document, Error, Job, Limits, Metric, Optimizer, Result, Skill, Spent};
use skillopt_eval::gate::{Aim, Comparison, Rules, default_max_pairs};
use skillopt_eval::{Focus, Terms};
use skillopt_model::session::{Checkpoint, Seed, Session};

/// One paid job's model calls: free of secrets, and within a round's and the day's caps.
pub struct Calls<'a>(Session, &'a Optimizer);

impl<'a> Calls<'a> {
    /// With a `checkpoint` file, a job that was killed does not pay for the same call again.
    pub fn new(optimizer: &'a Optimizer, checkpoint: Option<PathBuf>) -> Result<Self> {
        let open = |path| Checkpoint::open(path, optimizer.workspace.redactor.clone());
        Ok(Self(
            optimizer.session(checkpoint.map(open).transpose()?.unwrap_or_default()),
            optimizer,
        ))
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

    /// Counts a run of a command or a host that is about to start, unless it would pass a cap.
    pub fn count_run(&self) -> Result<()> {
        Ok(self.0.count_run().map(drop)?)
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

    /// Why the judge finds that a change works against the rules of a `SOUL.md`, if it does.
    pub async fn conflict(
        &self,
        soul: &Limits,
        [removed, added]: [&str; 2],
        seed: u64,
    ) -> Result<Option<String>> {
        let change = Change { added: added.into(), removed: removed.into(), ..Change::default() };
        let found = guard::conflict_with_rules(&self.0, soul, &change, Seed(seed)).await?;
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
        let (metrics, harness) = (Metric::defaults(), Harness::new(self.1, skill, versions));
        let evaluator = harness.evaluator(&self.0, &metrics, cases);
        let (cases, [old, new]) = (Vec::from_iter(cases), versions.map(|it| harness.text(it)));
        let Limits { min_cases, max_drop, .. } = *limits;
        let cuts = evaluator.cuts(&cases, Focus::Change([&old, &new]));
        let each = evaluator.estimate_replay(&cuts)?.scaled(2.0);
        if evaluator.within_budget(cuts, each, min_cases)?.len() < min_cases {
            return Err(Error::invalid("there are too few cases"));
        }
        let max_pairs = default_max_pairs(cases.len(), min_cases);
        let rules = Rules { min_cases, max_drop, max_pairs, aim: Aim::Gain };
        let terms = Terms { rules, step: None, max_tokens: u64::MAX, seed: Seed(seed) };
        Ok(skillopt_eval::compare(&evaluator, [&old, &new], &cases, terms).await?.comparison)
    }
}
