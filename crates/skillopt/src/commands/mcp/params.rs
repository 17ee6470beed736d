//! The tools' arguments, whose comments the agent reads. An unknown one is an error, so that no
//! agent believes it has set a limit or supplied a text.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// The name of the skill's folder.
    pub skill: String,
    /// The user's request, word for word.
    pub input: String,
    /// Your answer, word for word.
    pub output: String,
    /// The tools that you called for it, in order. A replay is answered from these.
    #[serde(default)]
    pub tool_calls: Vec<Call>,
    /// What the user said next, word for word, if they have said it yet.
    pub next_message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Call {
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    pub result: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct React {
    /// The name of the skill's folder.
    pub skill: String,
    /// The id that `record` gave.
    pub id: String,
    /// What the user said next, word for word.
    pub next_message: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// The name of the skill's folder. Without it, the worst skill that is ready.
    pub skill: Option<String>,
    /// The id of the finding to work on. Without it, the most pressing one.
    pub finding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// The name of the skill's folder. Without it, every skill.
    pub skill: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    /// How long to wait for the round's end, in seconds: 50 at most.
    #[serde(default)]
    pub wait_seconds: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The name of the skill's folder.
    pub skill: String,
    /// One round, by its number.
    pub round: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// The name of the skill's folder.
    pub skill: String,
    /// What the edit made worse. It goes into the log, and to whoever drafts the next edit.
    pub reason: String,
}
