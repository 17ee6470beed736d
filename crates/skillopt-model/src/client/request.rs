//! What is sent to a model, and what comes back.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillopt_store::text::estimate_tokens;

use super::Shape;
use crate::message::{Message, Role, ToolRequest};

/// The reply as the next message of its chat.
impl From<Reply> for Message {
    fn from(Reply { text, tool_calls, extra, .. }: Reply) -> Self {
        Self { tool_calls, extra, ..Self::new(Role::Assistant, text) }
    }
}

/// A tool that the model may call.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// The name by which it is called.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

impl Tool {
    /// A tool with the given JSON Schema for its arguments.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

impl ToolRequest {
    /// A call of the tool `name`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments, extra: Map::new() }
    }
}

/// One call of a model.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The chat so far.
    pub messages: Vec<Message>,
    /// The tools on offer.
    pub tools: Vec<Tool>,
    /// The JSON object that the reply should be. The prompt asks for it too, and the caller
    /// validates the reply, so a model may ignore this.
    pub shape: Option<Shape>,
    /// The longest reply that is wanted.
    pub max_tokens: usize,
    /// How freely to sample. `None` leaves it to the model.
    pub temperature: Option<f64>,
    /// Makes sampling repeatable, where the model can. A fresh sample has a fresh seed.
    pub seed: Option<u64>,
    /// Set if many requests begin with the same system message, but for so many bytes at its end.
    /// The rest is worth caching.
    #[serde(skip)]
    pub cache_all_but: Option<usize>,
}

impl Request {
    /// A request for a plain reply of at most `max_tokens`.
    pub fn new(messages: Vec<Message>, max_tokens: usize) -> Self {
        let (tools, shape, temperature, seed) = (Vec::new(), None, None, None);
        Self { messages, tools, shape, max_tokens, temperature, seed, cache_all_but: None }
    }

    /// A rough size of the prompt.
    pub fn estimated_tokens(&self) -> usize {
        let json = |value: &Value| estimate_tokens(&value.to_string());
        let messages = self.messages.iter().map(|message| {
            let calls = message.tool_calls.iter().map(|call| 8 + json(&call.arguments));
            let extra = message.extra.values().map(json);
            4 + estimate_tokens(&message.content) + calls.chain(extra).sum::<usize>()
        });
        let tools =
            self.tools.iter().map(|t| estimate_tokens(&t.description) + json(&t.parameters));
        messages.chain(tools).sum()
    }
}

/// A model's answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What it said, without its thinking. Empty only if it called a tool.
    pub text: String,
    /// The tools that it wants to call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolRequest>,
    /// What the call cost. `None` means unknown, not free.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Further fields that the server wants back with the tool calls, such as the model's thinking.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

impl Reply {
    /// A reply of plain text, at an unknown cost.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), tool_calls: Vec::new(), usage: None, extra: Map::new() }
    }
}

/// The tokens that a call used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens read, cached ones included.
    pub input: u64,
    /// Tokens written, thinking included.
    pub output: u64,
    /// Of the tokens read, those that came from the provider's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_read: u64,
    /// Of the tokens read, those that the provider charged for putting into its cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_written: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    /// Tokens read and written.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }
}
