//! Answers an actor's tool calls from what a case recorded. Nothing is executed.
//!
//! A recording holds the old skill, and often the old answer. So a read of the skill is left to the
//! version under test, and a call that writes or sends is stubbed, its arguments never shown.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use skillopt_base::model::Tool;
use skillopt_base::text::{one_line, shorten, similarity};

use super::effect::{changes_things, is_search, same_target, targets, text_of};
use crate::skill::DATA_FOLDERS;
use crate::{Case, Skill, ToolCall, Turn};

/// A text this long does not come up twice by chance.
const TELLING_CHARS: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Read,
    /// A read from an earlier turn of the task. It answers the same call again.
    EarlierRead,
    /// It loaded the skill under test.
    SkillLoad,
    Change,
    /// It read back what the old version wrote, or read our own records.
    Withheld,
}

/// What a recording says to a call.
#[derive(Debug, PartialEq)]
pub enum Served {
    Result {
        text: String,
        error: bool,
    },
    /// The call asks for the skill under test.
    Skill,
    /// The recording has nothing for it. The text tells the actor what there is.
    Missing(String),
}

pub struct Recording {
    skill: String,
    calls: Vec<(Kind, ToolCall)>,
    used: Vec<bool>,
}

impl Recording {
    pub fn of(case: &Case, skill: &Skill) -> Self {
        let name = skill.name().rsplit('/').next().unwrap_or_default().to_owned();
        let mut this = Self { skill: name, calls: Vec::new(), used: Vec::new() };
        for call in case.context.iter().filter_map(Turn::as_call) {
            if this.kind_of(&call, case.output.trim()) == Kind::Read {
                this.calls.push((Kind::EarlierRead, call));
            }
        }
        for call in &case.tool_calls {
            this.calls.push((this.kind_of(call, case.output.trim()), call.clone()));
        }
        this.used = this.calls.iter().map(|(kind, _)| *kind == Kind::EarlierRead).collect();
        this
    }

    fn kind_of(&self, call: &ToolCall, old_answer: &str) -> Kind {
        let is_telling = |text: &str| text.chars().count() >= TELLING_CHARS;
        let named = targets(&call.arguments);
        let is_ours = |target: &String| {
            DATA_FOLDERS.iter().any(|folder| target.contains(&format!("{}/{folder}/", self.skill)))
        };
        let reads_back = |(kind, change): &(Kind, ToolCall)| {
            let values = change.arguments.as_object().into_iter().flat_map(Map::values);
            let mut written = values.filter_map(Value::as_str).flat_map(str::lines).map(str::trim);
            *kind == Kind::Change
                && (written.any(|line| {
                    is_telling(line) && line.contains(' ') && call.result.contains(line)
                }) || targets(&change.arguments)
                    .iter()
                    .any(|a| named.iter().any(|b| same_target(a, b))))
        };
        if changes_things(&call.name, &call.arguments)
            || (is_telling(old_answer) && text_of(&call.arguments).contains(old_answer))
        {
            Kind::Change
        } else if call.loads_skill.as_ref() == Some(&self.skill) || self.loads_skill(call) {
            Kind::SkillLoad
        } else if named.iter().any(is_ours) || self.calls.iter().any(reads_back) {
            Kind::Withheld
        } else {
            Kind::Read
        }
    }

    fn loads_skill(&self, call: &ToolCall) -> bool {
        let file = format!("{}/skill.md", self.skill.to_lowercase());
        let named = targets(&call.arguments);
        let by_name = ["skill", "name"].iter().filter_map(|key| call.arguments[key].as_str());
        named.iter().any(|target| same_target(&target.to_lowercase(), &file))
            || (call.name.to_lowercase().contains("skill")
                && named.is_empty()
                && by_name
                    .into_iter()
                    .any(|name| name.rsplit([':', '/']).next() == Some(&self.skill)))
    }

    /// The recorded calls that anyone may see.
    pub fn reads(&self) -> impl Iterator<Item = &ToolCall> {
        self.calls.iter().filter(|(kind, _)| *kind == Kind::Read).map(|(_, call)| call)
    }

    /// The results of those calls, so that they can be fitted to a context.
    pub fn results_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.calls
            .iter_mut()
            .filter(|(kind, _)| *kind == Kind::Read)
            .map(|(_, call)| &mut call.result)
    }

    /// All recorded calls as a judge sees them, with no text of the skill.
    pub fn for_judge(&self) -> Vec<ToolCall> {
        let shown = self
            .calls
            .iter()
            .filter(|(kind, _)| !matches!(kind, Kind::SkillLoad | Kind::EarlierRead));
        shown.map(|(_, call)| call.clone()).collect()
    }

    /// The recorded tools. A schema is made of the arguments' names and types, never their values.
    pub fn tools(&self) -> Vec<Tool> {
        let mut tools: BTreeMap<String, Map<String, Value>> = BTreeMap::new();
        for (_, call) in &self.calls {
            let properties = tools.entry(wire_name(&call.name)).or_default();
            for (key, value) in call.arguments.as_object().into_iter().flatten() {
                properties.insert(key.clone(), schema_of(value));
            }
        }
        let tool = |(name, properties): (String, _)| {
            let description = format!("The agent's {name} tool.{}", self.known_calls(&name));
            Tool::new(name, description, json!({"type": "object", "properties": properties}))
        };
        tools.into_iter().map(tool).collect()
    }

    /// The actor cannot look around as a real agent can, so it is told which reads have a result.
    fn known_calls(&self, tool: &str) -> String {
        let calls = self.reads().filter(|call| wire_name(&call.name) == tool).take(5);
        let known: Vec<_> =
            calls.map(|call| one_line(&shorten(&call.arguments.to_string(), 160))).collect();
        match known.is_empty() {
            true => String::new(),
            false => format!(" Calls that are available: {}", known.join(", ")),
        }
    }

    pub fn serve(&mut self, name: &str, arguments: &Value) -> Served {
        let same_tool = || self.calls.iter().filter(|(_, call)| wire_name(&call.name) == name);
        let only_changed = same_tool().next().is_some() && same_tool().all(|c| c.0 == Kind::Change);
        let asked = ToolCall::new(name, arguments.clone(), "");
        if changes_things(name, arguments) {
            return Served::Result { text: "Done.".into(), error: false };
        }
        if self.loads_skill(&asked) {
            return Served::Skill;
        }
        if only_changed && targets(arguments).is_empty() {
            return Served::Result { text: "Done.".into(), error: false };
        }
        let matches = self
            .calls
            .iter()
            .enumerate()
            .filter(|(_, (kind, _))| matches!(kind, Kind::Read | Kind::EarlierRead));
        let matches = matches.filter_map(|(at, (_, call))| {
            Some((closeness(&asked, call, self.used[at])?, !self.used[at], std::cmp::Reverse(at)))
        });
        match matches.max_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)) {
            Some((_, _, std::cmp::Reverse(at))) => {
                self.used[at] = true;
                let call = &self.calls[at].1;
                Served::Result { text: call.result.clone(), error: call.error }
            }
            None => {
                Served::Missing(format!("This call is not available.{}", self.known_calls(name)))
            }
        }
    }
}

/// How well a recorded read stands in for the call that was made, if at all.
fn closeness(asked: &ToolCall, recorded: &ToolCall, used: bool) -> Option<f64> {
    if asked.name != wire_name(&recorded.name) {
        return None;
    }
    let alike = similarity(&text_of(&asked.arguments), &text_of(&recorded.arguments));
    let [wanted, known] = [asked, recorded].map(|call| targets(&call.arguments));
    let fits = if is_search(&asked.name) {
        // A first search finds what the old one found; a further one asks for something new.
        !used || alike >= 0.5
    } else if wanted.is_empty() && known.is_empty() {
        alike >= 0.6
    } else {
        wanted.len() == known.len()
            && wanted.iter().all(|a| known.iter().any(|b| same_target(a, b)))
    };
    fits.then_some(alike)
}

/// A name that every server accepts.
fn wire_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().map(plain).take(64).collect();
    if name.is_empty() { "tool".into() } else { name }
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

#[cfg(test)]
mod tests {
    use super::*;

    const OLD_ANSWER: &str = "Chips are up and rates are down today.";

    fn recording() -> Recording {
        let mut case = Case::new("News?", OLD_ANSWER);
        case.tool_calls = vec![
            ToolCall::new("read", json!({"path": "~/w/skills/news/SKILL.md"}), "OLD SKILL"),
            ToolCall::new("read", json!({"path": "/w/feeds/ai.md"}), "ai feed"),
            ToolCall::new("web.search", json!({"query": "chip prices"}), "hits"),
            ToolCall::new("write", json!({"path": "out.md", "text": OLD_ANSWER}), OLD_ANSWER),
            ToolCall::new("read", json!({"path": "/w/out.md"}), OLD_ANSWER),
            ToolCall::new("ping_team", json!({"note": OLD_ANSWER}), "ok"),
        ];
        Recording::of(&case, &Skill::named("news"))
    }

    fn text(served: Served) -> String {
        match served {
            Served::Result { text, .. } => text,
            Served::Skill => "skill".into(),
            Served::Missing(_) => "missing".into(),
        }
    }

    #[test]
    fn calls_are_answered_by_what_they_ask_for() {
        let mut recording = recording();
        let mut ask = |name, arguments| text(recording.serve(name, &arguments));
        assert_eq!(ask("read", json!({"path": "skills/news/SKILL.md"})), "skill");
        assert_eq!(ask("read", json!({"path": "feeds/ai.md"})), "ai feed");
        assert_eq!(ask("read", json!({"path": "feeds/sport.md"})), "missing");
        assert_eq!(ask("web_search", json!({"query": "semiconductors"})), "hits");
        assert_eq!(ask("web_search", json!({"query": "football"})), "missing");
        assert_eq!(ask("write", json!({"path": "out.md", "text": "new"})), "Done.");
        assert_eq!(ask("ping_team", json!({"note": "new"})), "Done.");
        assert_eq!(ask("read", json!({"path": "out.md"})), "missing");
    }

    #[test]
    fn a_read_from_an_earlier_turn_answers_again_unless_this_turn_has_its_own() {
        let mut case: Case = serde_json::from_value(json!({"input": "Again?", "context": [
            {"role": "tool", "name": "read", "arguments": {"path": "a.md"}, "content": "earlier"},
        ]}))
        .unwrap();
        let ask = |case: &Case| {
            text(Recording::of(case, &Skill::named("news")).serve("read", &json!({"path": "a.md"})))
        };
        assert_eq!(ask(&case), "earlier");
        case.tool_calls.push(ToolCall::new("read", json!({"path": "a.md"}), "now"));
        assert_eq!(ask(&case), "now");
    }

    #[test]
    fn neither_the_old_skill_nor_the_old_answer_is_on_show() {
        let recording = recording();
        let shown = json!([recording.tools(), recording.reads().collect::<Vec<_>>()]).to_string();
        assert!(shown.contains("feeds/ai.md") && shown.contains("ping_team"));
        assert!(!shown.contains("OLD SKILL") && !shown.contains(OLD_ANSWER), "{shown}");
    }
}
