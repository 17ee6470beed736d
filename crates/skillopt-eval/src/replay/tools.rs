//! The tools that an actor is offered, rebuilt from recorded calls.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use skillopt_model::client::Tool;

use super::recording::is_shown;
use crate::case::{Case, ToolCall, Turn};

/// Besides its own, a case is offered so many of the tools that the other cases use most.
const COMMON_TOOLS: usize = 4;

#[derive(Default)]
struct Seen {
    calls: usize,
    /// Each argument's schema, and in how many calls it stood.
    arguments: Vec<(String, Value, usize)>,
}

/// Every tool of some cases. A schema is made of the arguments' names and types, never their values.
#[derive(Default)]
pub(super) struct Toolbox(BTreeMap<String, Seen>);

impl Toolbox {
    pub fn of<'c>(cases: impl Iterator<Item = &'c Case>, skill: &str) -> Self {
        let mut this = Self::default();
        cases.for_each(|case| this.add(case, skill));
        this
    }

    fn add(&mut self, case: &Case, skill: &str) {
        let earlier: Vec<_> = case.context.iter().filter_map(Turn::as_call).collect();
        for call in earlier.iter().chain(&case.tool_calls).filter(|call| is_shown(call, skill)) {
            let seen = self.0.entry(wire_name(&call.name)).or_default();
            seen.calls += 1;
            for (key, value) in wire_arguments(call).as_object().into_iter().flatten() {
                match seen.arguments.iter_mut().find(|(known, ..)| known == key) {
                    Some((.., times)) => *times += 1,
                    None => seen.arguments.push((key.clone(), schema_of(value), 1)),
                }
            }
        }
    }

    /// The case's own tools and, if it has any, the common ones: an edit may call for a tool that
    /// this case happened not to use.
    pub fn offer(&self, case: &Case, skill: &str) -> Vec<Tool> {
        let own = Self::of([case].into_iter(), skill);
        let mut common: Vec<_> = self.0.iter().filter(|_| !own.0.is_empty()).collect();
        common.sort_by_key(|(_, seen)| std::cmp::Reverse(seen.calls));
        let widest = |(name, seen)| self.0.get_key_value(name).unwrap_or((name, seen));
        let all = own.0.iter().map(widest).chain(common.into_iter().take(COMMON_TOOLS));
        all.collect::<BTreeMap<_, _>>().into_iter().map(|(name, seen)| seen.tool(name)).collect()
    }
}

impl Seen {
    fn tool(&self, name: &str) -> Tool {
        let arguments = self.arguments.iter().filter(|(key, ..)| is_plain_key(key));
        let properties: Map<_, _> =
            arguments.clone().map(|(k, v, _)| (k.clone(), v.clone())).collect();
        let required: Vec<_> = arguments.filter(|it| it.2 == self.calls).map(|it| &it.0).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Tool::new(name, format!("The agent's {name} tool."), schema)
    }
}

/// Whether every server takes an argument of this name in a schema. Claude is the strictest.
fn is_plain_key(key: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=64).contains(&key.len()) && key.chars().all(is_plain)
}

/// A name that every server accepts.
pub(super) fn wire_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().map(plain).take(64).collect();
    if name.is_empty() { "tool".into() } else { name }
}

/// The arguments as an object, which is all that servers accept.
pub(super) fn wire_arguments(call: &ToolCall) -> Value {
    match &call.arguments {
        Value::Object(_) => call.arguments.clone(),
        Value::Null => json!({}),
        other => json!({"input": other}),
    }
}

fn schema_of(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            json!({"type": "array", "items": schema_of(items.first().unwrap_or(&Value::Null))})
        }
        Value::Object(_) => json!({"type": "object"}),
        Value::Number(_) => json!({"type": "number"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::String(_) | Value::Null => json!({"type": "string"}),
    }
}
