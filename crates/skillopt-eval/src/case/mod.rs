//! A case: one real use of a skill, and how the user reacted.

mod keys;
pub mod lenient;
mod prepare;
pub mod reader;
mod signal;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillopt_store::text::digest;

pub use self::prepare::safe_id;
pub use self::signal::Signal;

/// One use of a skill. Only `input` is required, and fields that we do not know survive.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// Identifies the case: a later one with the same id replaces it. If empty, it is derived from
    /// the timestamp, input and output when the case is stored or read.
    #[serde(default, deserialize_with = "lenient::text")]
    pub id: String,
    /// The skill that was used.
    #[serde(default, deserialize_with = "lenient::name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// When the user asked.
    #[serde(default, deserialize_with = "lenient::time", skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<DateTime<Utc>>,
    /// What the user asked.
    #[serde(deserialize_with = "lenient::text")]
    pub input: String,
    /// What the agent answered.
    #[serde(default, deserialize_with = "lenient::text")]
    pub output: String,
    /// How the user reacted, if they have.
    #[serde(default, deserialize_with = "lenient::signal")]
    pub user_signal: Option<Signal>,
    /// Who settled `user_signal`, if not the built-in rules or the host.
    #[serde(default, deserialize_with = "lenient::source")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal_source: Option<SignalSource>,
    /// The user's next words, as typed.
    #[serde(default, deserialize_with = "lenient::some_text")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_followup: Option<String>,
    /// The earlier turns that are needed to replay the case, oldest first.
    #[serde(default, deserialize_with = "lenient::turns", skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<Turn>,
    /// The tools that the agent called, in order.
    #[serde(default, deserialize_with = "lenient::list", skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The right answer, where one is known.
    #[serde(default, deserialize_with = "lenient::some_text")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// Statements that a good answer makes true.
    #[serde(default, deserialize_with = "lenient::list", skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<String>,
    /// The version of the skill that wrote the answer.
    #[serde(default, deserialize_with = "lenient::some_text")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill_version: Option<String>,
    /// Shared by the turns of one task, which a round counts as one case.
    #[serde(default, deserialize_with = "lenient::some_text")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// Whether a heartbeat, a cron job or another agent asked, rather than a person.
    #[serde(
        default,
        deserialize_with = "lenient::flag",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub automated: bool,
    /// Whether the user stopped the agent before it had finished.
    #[serde(
        default,
        deserialize_with = "lenient::flag",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub interrupted: bool,
    /// Whether the request came with a picture, a recording or the like, which is not stored. Such
    /// a case cannot be replayed.
    #[serde(
        default,
        deserialize_with = "lenient::flag",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub has_media: bool,
    /// The folder that the agent worked in. A replay is given its instruction files.
    #[serde(default, deserialize_with = "lenient::name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_dir: Option<String>,
    /// The tokens that the turn used.
    #[serde(default, deserialize_with = "lenient::count", skip_serializing_if = "Option::is_none")]
    pub token_cost: Option<u64>,
    /// How long the turn took.
    #[serde(default, deserialize_with = "lenient::count", skip_serializing_if = "Option::is_none")]
    pub execution_time_ms: Option<u64>,
    /// Every other field, as it was given.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Case {
    /// The extra field of a case that an agent recorded of itself.
    pub const RECORDED_BY_AGENT: &str = "recorded_by_agent";

    /// A case of the request `input` and the answer `output`.
    pub fn new(input: impl Into<String>, output: impl Into<String>) -> Self {
        Self { input: input.into(), output: output.into(), ..Self::default() }
    }

    /// The user's reaction. A turn that no person asked for has none, unless a person labelled it.
    pub fn reaction(&self) -> Option<Signal> {
        self.user_signal
            .filter(|_| !self.automated || self.signal_source == Some(SignalSource::Person))
    }

    /// Whether the user had to correct the answer or ask for more.
    pub fn is_complaint(&self) -> bool {
        self.reaction().is_some_and(Signal::is_complaint)
    }

    /// Identifies the task that it is a turn of.
    pub fn task(&self) -> &str {
        self.task_id.as_deref().unwrap_or(&self.id)
    }

    /// The same case with the label that `by` gave it.
    #[must_use]
    pub fn labelled(self, user_signal: Option<Signal>, by: SignalSource) -> Self {
        Self { user_signal, signal_source: Some(by), ..self }
    }

    /// Derives the id, if there is none.
    pub fn ensure_id(&mut self) {
        if self.id.is_empty() {
            let time = self.timestamp.map(|t| t.to_rfc3339_opts(SecondsFormat::AutoSi, true));
            self.id = digest([&time.unwrap_or_default(), &self.input, &self.output]);
        }
    }
}

/// Who settled a case's signal. An import never overrides a person or a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SignalSource {
    /// The built-in rules, which were unsure. A model may settle it later.
    Guess,
    /// A model.
    Model,
    /// A person.
    Person,
}

/// Who spoke an earlier [`Turn`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Speaker {
    /// The user.
    #[serde(alias = "human")]
    User,
    /// The agent.
    #[serde(alias = "agent")]
    Assistant,
    /// The host, with standing instructions.
    System,
    /// A tool, with its result.
    Tool,
}

/// One earlier message of a chat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Turn {
    /// Who spoke.
    #[serde(deserialize_with = "lenient::speaker")]
    pub role: Speaker,
    /// What they said.
    #[serde(default, deserialize_with = "lenient::text")]
    pub content: String,
    /// Every other field, as it was given.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Turn {
    /// A message from `role`.
    pub fn new(role: Speaker, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), extra: Map::new() }
    }

    /// The call whose result this is, if a tool spoke.
    pub fn as_call(&self) -> Option<ToolCall> {
        let field = |name| self.extra.get(name).cloned().unwrap_or_default();
        (self.role == Speaker::Tool).then(|| ToolCall {
            error: field("error") == true,
            intervention: serde_json::from_value(field("intervention")).ok(),
            ..ToolCall::new(
                field("name").as_str().unwrap_or("tool"),
                field("arguments"),
                &self.content,
            )
        })
    }
}

/// A recorded call of a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name.
    #[serde(default, deserialize_with = "lenient::text")]
    pub name: String,
    /// Its arguments, usually an object.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
    /// What it gave back.
    #[serde(default, deserialize_with = "lenient::text")]
    pub result: String,
    /// Whether it failed.
    #[serde(
        default,
        deserialize_with = "lenient::flag",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub error: bool,
    /// The skill that this call loaded, if it loaded one.
    #[serde(default, deserialize_with = "lenient::name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loads_skill: Option<String>,
    /// What the user did about this very call, while the turn ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intervention: Option<Intervention>,
    /// Every other field, as it was given.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// A user's reaction to one call, in the middle of a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Intervention {
    /// What they did.
    pub kind: InterventionKind,
    /// What they typed, without the host's words around it. Empty if they typed nothing.
    #[serde(default, deserialize_with = "lenient::text", skip_serializing_if = "String::is_empty")]
    pub words: String,
}

impl Intervention {
    /// An intervention with the user's `words`, which may be empty.
    pub fn new(kind: InterventionKind, words: impl Into<String>) -> Self {
        Self { kind, words: words.into() }
    }
}

/// How a user stepped in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InterventionKind {
    /// They refused the call at a permission prompt.
    Refusal,
    /// They stopped the turn during the call, or just after it.
    Interruption,
    /// They sent a message during the call, or just after it, and the turn went on.
    Message,
}

impl ToolCall {
    /// A call of `name` that gave `result`.
    pub fn new(name: impl Into<String>, arguments: Value, result: impl Into<String>) -> Self {
        Self { name: name.into(), arguments, result: result.into(), ..Self::default() }
    }
}
