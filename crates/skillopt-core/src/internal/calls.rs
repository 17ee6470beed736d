//! Metered model calls, the check of immutable rules and the gate, for work that is no round.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use skillopt_base::budget::Amount;
use skillopt_base::model::{Message, Profile, Shape};

use crate::evaluator::Evaluator;
use crate::gate::{Aim, Comparison, Gate, Rules, default_max_pairs};
use crate::guard::{self, Change};
use crate::session::{Checkpoint, Seed, Session};
use crate::{
    Case, Document, Error, Job, Limits, Metric, Optimizer, Report, Result, Skill, Spent, round,
};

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
