//! How a host brings its own agent to replay cases.

use async_trait::async_trait;

use crate::{Answer, Case, Document, Failure, Skill};

/// A way to answer a case under given instructions, such as a host's own agent.
#[async_trait]
pub trait Replayer: Send + Sync {
    /// Answers the case. Each call must be a fresh sample.
    async fn replay(&self, trial: &Trial<'_>) -> Result<Answer, Failure>;

    /// Finds what would fail every replay, before it can use up one of the day's rounds.
    fn check(&self) -> crate::Result<()> {
        Ok(())
    }
}

/// One case, to be answered under one version.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Trial<'a> {
    /// The skill. Its live file is not necessarily the version under test.
    pub skill: &'a Skill,
    /// The version under test.
    pub instructions: &'a Document,
    /// The case, without the recorded answer, `expected`, the reaction, or tool calls that would
    /// give them away.
    pub case: &'a Case,
    /// Differs from trial to trial, and is the same when a round is run again from its seed.
    pub seed: u64,
}
