//! Answers a case again, under a version of the skill.

mod actor;
mod command;
mod effect;
mod files;
mod recording;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub(crate) use actor::Actor;
pub(crate) use command::CommandReplayer;
pub(crate) use files::bootstrap;
pub(crate) use recording::Recording;

use crate::{Case, Document, Failure, Skill, ToolCall};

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

/// What a replay produced.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// What the agent said.
    pub text: String,
    /// The tools that it called, for the judge to see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// How many of its calls the recording could not answer.
    #[serde(default)]
    pub unanswered: usize,
}

impl Answer {
    /// An answer of plain text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// What whoever answers a case may know of it.
pub(crate) fn question(case: &Case, skill: &Skill) -> Case {
    let hidden = [Some(&case.output), case.expected.as_ref(), case.user_followup.as_ref()];
    let gives_away = |value: &serde_json::Value| {
        let text = effect::text_of(value);
        let shows =
            |secret: &&String| text == **secret || (secret.len() > 15 && text.contains(*secret));
        hidden.iter().flatten().filter(|secret| !secret.is_empty()).any(shows)
    };
    let mut extra = case.extra.clone();
    extra.retain(|_, value| !gives_away(value));
    Case {
        id: case.id.clone(),
        skill: case.skill.clone(),
        timestamp: case.timestamp,
        input: case.input.clone(),
        context: case.context.clone(),
        tool_calls: Recording::of(case, skill).reads().cloned().collect(),
        automated: case.automated,
        extra,
        ..Case::default()
    }
}
