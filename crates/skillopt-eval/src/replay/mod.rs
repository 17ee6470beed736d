//! Has an agent go on with a case, under a given text.

mod actor;
mod chooser;
mod narrator;
mod past;
mod recording;
mod tools;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use skillopt_model::session::Failure;

pub use self::actor::Actor;
pub use self::chooser::Chooser;
pub(crate) use self::past::{Past, Shown};
pub use self::recording::{judged_calls, question};
use crate::Cut;
use crate::case::{Case, ToolCall};

/// What a replay produced.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// What the agent said. Empty if the replay ended at a tool call.
    pub text: String,
    /// The tools that it called, for the judge to see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// How many of its calls the recording could not answer. They ended the replay.
    #[serde(default)]
    pub unanswered: usize,
}

impl Answer {
    /// An answer of plain text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Whether it ends at a tool call, which is judged as an attempt.
    pub fn is_attempt(&self) -> bool {
        self.text.is_empty() && !self.tool_calls.is_empty()
    }

    /// The attempt at one call.
    pub(crate) fn attempt(call: &ToolCall) -> Self {
        let call = ToolCall::new(&call.name, call.arguments.clone(), "");
        Self { tool_calls: vec![call], ..Self::default() }
    }
}

impl Cut<'_> {
    /// The step that the recording goes on with, as if a replay had taken it.
    pub fn recorded(&self) -> Answer {
        self.call().map_or_else(|| Answer::new(&self.case.output), Answer::attempt)
    }

    /// The same for the few calls that lead up to this one, from the call `first` on, with the cut
    /// before them.
    pub fn recorded_since(self, first: usize) -> (Self, Answer) {
        let first = first.max((self.position() + 1).saturating_sub(actor::STEPS));
        let calls = self.case.tool_calls.iter().take(self.position() + 1).skip(first);
        let calls = calls.filter(|call| call.loads_skill.is_none());
        let tool_calls = calls.flat_map(|call| Answer::attempt(call).tool_calls).collect();
        (Cut::before(self.case, first), Answer { tool_calls, ..Answer::default() })
    }
}

/// Runs whole tasks in place of the actor model, as a command or a real host does.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Answers the case under the instructions `text`. Each call must be a fresh sample.
    async fn run(&self, text: &str, case: &Case, seed: u64) -> Result<Answer, Failure>;
}

/// What an agent has around it besides the text under test.
pub trait Surroundings: Send + Sync {
    /// The name by which a tool call loads the text under test.
    fn name(&self) -> &str;

    /// The names and texts of the instruction files that the host gave the agent in this case.
    fn standing(&self, case: &Case) -> Vec<(String, String)>;

    /// The names of the files that come with the text.
    fn files(&self) -> &[String];

    /// The content of one of those.
    fn read(&self, file: &str) -> Option<String>;
}
