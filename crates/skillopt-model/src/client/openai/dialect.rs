//! A request's body, in the form that one server takes.

use serde_json::{Map, Value, json};

use super::refusal::Refusal;
use super::{Endpoint, TokenLimitField};
use crate::client::{Message, Request, Role, Shape, Tool, ToolRequest};

/// Words with which a server objects to a token limit's size, and not to its field.
const WRONG_SIZE: &[&str] = &[
    "too large",
    "range",
    "at most",
    "at least",
    "less than",
    "greater than",
    "maximum",
    "exceed",
];

/// Words with which a server objects to the form of reply that was asked for. A gateway passes on
/// those of the provider behind it.
const FORMAT_WORDS: [&str; 7] = [
    "json_schema",
    "json_object",
    "schema",
    "output_format",
    "output_config",
    "response_schema",
    "structured",
];

/// Where a message has the thinking behind its tool calls: at DeepSeek and Kimi, and at OpenRouter.
/// They refuse the calls' results unless it comes back.
pub(super) const THOUGHT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning_details"];

/// What a server is known to refuse. Each part only ever moves on, so rewording comes to an end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Dialect {
    other_limit_field: bool,
    no_temperature: bool,
    no_seed: bool,
    no_cache_mark: bool,
    format: Format,
    /// What `enable_thinking` says.
    thinking: Thinking,
    /// What `reasoning_effort` says where tools are offered. Some models cannot have both.
    effort: Thinking,
    thoughts: Thoughts,
}

/// How JSON is asked for, best first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    #[default]
    Schema,
    Object,
    Omitted,
}

/// What becomes of a field that lets the model think.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Thinking {
    #[default]
    AsConfigured,
    Off,
    Omitted,
}

/// Which of the assistant's earlier messages carry their thinking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Thoughts {
    #[default]
    AsGiven,
    /// Also the turns of a recorded chat, which get a blank.
    All,
    Omitted,
}

impl Dialect {
    pub fn body(self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut messages: Value = request.messages.iter().map(|m| self.message(m)).collect();
        if let Some(parts) = self.marked_for_cache(endpoint, request) {
            messages[0]["content"] = parts;
        }
        let tools: Option<Value> =
            (!request.tools.is_empty()).then(|| request.tools.iter().map(tool).collect());
        let format = request.shape.as_ref().and_then(|shape| self.response_format(shape, request));
        let fields = [
            ("model", json!(endpoint.name.trim())),
            ("messages", messages),
            (self.limit_field(endpoint), json!(endpoint.token_limit(request))),
            ("temperature", json!(endpoint.temperature.or(request.temperature))),
            ("seed", json!(request.seed.map(narrow_seed))),
            ("tools", tools.unwrap_or_default()),
            ("response_format", format.unwrap_or_default()),
        ];
        let mut body = Map::from_iter(fields.map(|(name, value)| (name.to_owned(), value)));
        body.extend(endpoint.extra_body.clone());
        if self.thinking == Thinking::Off {
            body.insert("enable_thinking".into(), false.into());
        }
        if !request.tools.is_empty() && self.effort != Thinking::AsConfigured {
            let effort = (self.effort == Thinking::Off).then_some("none");
            body.insert("reasoning_effort".into(), json!(effort));
        }
        // Some servers refuse a field even when it is null.
        body.retain(|name, value| !value.is_null() && !self.omits(name));
        body.into()
    }

    /// The dialect to try after `body` was refused, if the refusal names something to change.
    pub fn after(self, refusal: &Refusal, body: &Value) -> Option<Self> {
        let limits = ["max_tokens", "max_completion_tokens"];
        let mut fields = [&limits[..], &["temperature", "seed", "response_format"]].concat();
        fields.retain(|field| !body[field].is_null());
        if fields.contains(&"response_format") {
            fields.extend(FORMAT_WORDS);
        }
        fields.push("enable_thinking");
        fields.extend(body["tools"].is_array().then_some("reasoning_effort"));
        fields.extend(has_cache_mark(body).then_some("cache_control"));
        if body["messages"].as_array()?.iter().any(|message| message["role"] == "assistant") {
            fields.extend(THOUGHT_FIELDS);
        }

        let mut next = self;
        let field = refusal.blames(&fields)?;
        match field {
            "temperature" => next.no_temperature = true,
            "seed" => next.no_seed = true,
            "enable_thinking" if body[field] == false => next.thinking = Thinking::Omitted,
            "enable_thinking" => next.thinking = self.thinking.max(Thinking::Off),
            "reasoning_effort" if body[field] == "none" => next.effort = Thinking::Omitted,
            "reasoning_effort" => next.effort = self.effort.max(Thinking::Off),
            "cache_control" => next.no_cache_mark = true,
            "reasoning_content" if self.thoughts == Thoughts::AsGiven => {
                next.thoughts = Thoughts::All;
            }
            _ if THOUGHT_FIELDS.contains(&field) => next.thoughts = Thoughts::Omitted,
            _ if limits.contains(&field) => next.other_limit_field |= !refusal.mentions(WRONG_SIZE),
            _ => next = self.with_plainer_format(body)?,
        }
        (next != self).then(|| {
            tracing::debug!("the server objects to `{field}`; asking again in another form");
            next
        })
    }

    /// The dialect that asks for JSON in the next plainer way than `body` did.
    pub fn with_plainer_format(self, body: &Value) -> Option<Self> {
        let format = if self.format == Format::Schema { Format::Object } else { Format::Omitted };
        body["response_format"].is_object().then_some(Self { format, ..self })
    }

    /// The dialect to try after `body` was refused for no reason that it names.
    pub fn guess(self, body: &Value) -> Option<Self> {
        let unmarked = has_cache_mark(body).then_some(Self { no_cache_mark: true, ..self });
        self.with_plainer_format(body).or(unmarked)
    }

    /// Adds what another call found out.
    pub fn learn(&mut self, other: Self) {
        self.other_limit_field |= other.other_limit_field;
        self.no_temperature |= other.no_temperature;
        self.no_seed |= other.no_seed;
        self.no_cache_mark |= other.no_cache_mark;
        self.effort = self.effort.max(other.effort);
        self.format = self.format.max(other.format);
        self.thinking = self.thinking.max(other.thinking);
        self.thoughts = self.thoughts.max(other.thoughts);
    }

    fn omits(self, field: &str) -> bool {
        match field {
            "temperature" => self.no_temperature,
            "seed" => self.no_seed,
            "response_format" => self.format == Format::Omitted,
            "enable_thinking" => self.thinking == Thinking::Omitted,
            _ => false,
        }
    }

    fn limit_field(self, endpoint: &Endpoint) -> &'static str {
        let configured_old = endpoint.token_limit_field == TokenLimitField::MaxTokens;
        if configured_old == self.other_limit_field {
            "max_completion_tokens"
        } else {
            "max_tokens"
        }
    }

    /// The system message in parts, if this model caches only what is marked. Claude does, and so
    /// does Qwen behind OpenRouter. The others cache unasked.
    fn marked_for_cache(self, endpoint: &Endpoint, request: &Request) -> Option<Value> {
        let name = endpoint.name.trim();
        if self.no_cache_mark
            || !(name.to_lowercase().contains("claude") || name.starts_with("qwen/"))
        {
            return None;
        }
        let text = &request.messages.first().filter(|it| it.role == Role::System)?.content;
        let end = text.len().checked_sub(request.cache_all_but?).filter(|&end| end > 0)?;
        let (shared, own) = text.split_at_checked(end)?;
        let shared =
            json!({"type": "text", "text": shared, "cache_control": {"type": "ephemeral"}});
        let own = (!own.trim().is_empty()).then(|| json!({"type": "text", "text": own}));
        Some([shared].into_iter().chain(own).collect())
    }

    fn message(self, message: &Message) -> Value {
        let mut sent = json!({"role": message.role, "content": message.content});
        if !message.tool_calls.is_empty() {
            sent["tool_calls"] = message.tool_calls.iter().map(tool_call).collect();
            if message.content.is_empty() {
                sent["content"] = Value::Null;
            }
        }
        if let Some(id) = &message.tool_call_id {
            sent["tool_call_id"] = json!(id);
        }
        for (field, value) in message.extra.iter().filter(|_| self.thoughts != Thoughts::Omitted) {
            sent[field] = value.clone();
        }
        let is_blank = sent["reasoning_content"].as_str().is_none_or(str::is_empty);
        if self.thoughts == Thoughts::All && message.role == Role::Assistant && is_blank {
            // Kimi refuses an empty string.
            sent["reasoning_content"] = json!(" ");
        }
        sent
    }

    fn response_format(self, shape: &Shape, request: &Request) -> Option<Value> {
        let says_json = |message: &Message| message.content.to_ascii_lowercase().contains("json");
        match self.format {
            Format::Schema => Some(json!({
                "type": "json_schema",
                "json_schema": {"name": shape.name, "strict": true, "schema": shape.schema()},
            })),
            // Servers refuse this mode unless the prompt has the word.
            Format::Object if request.messages.iter().any(says_json) => {
                Some(json!({"type": "json_object"}))
            }
            Format::Object | Format::Omitted => None,
        }
    }
}

fn has_cache_mark(body: &Value) -> bool {
    body["messages"][0]["content"].is_array()
}

/// Folds a seed into 31 bits, which every server's integer type holds.
fn narrow_seed(seed: u64) -> u64 {
    (seed ^ (seed >> 31) ^ (seed >> 62)) & 0x7fff_ffff
}

fn tool_call(call: &ToolRequest) -> Value {
    // Servers parse the arguments of earlier calls, and refuse a chat where they are no object.
    let arguments = match &call.arguments {
        Value::Object(_) => call.arguments.to_string(),
        Value::Null => "{}".into(),
        other => json!({"input": other}).to_string(),
    };
    let mut sent = Value::Object(call.extra.clone());
    sent["id"] = json!(call.id);
    sent["type"] = json!("function");
    sent["function"] = json!({"name": call.name, "arguments": arguments});
    sent
}

fn tool(tool: &Tool) -> Value {
    let Tool { name, description, parameters } = tool;
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}
