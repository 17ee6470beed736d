//! What a case recorded, and who may see which part. Nothing is executed.
//!
//! A recording holds the old skill, and often the old answer. A replay must find neither.

use serde_json::{Map, Value};
use skillopt_store::text::one_line;

use super::tools::wire_name;
use crate::action::is_change;
use crate::case::{Case, InterventionKind, ToolCall, Turn};
use crate::effect::{COMMAND_KEYS, same_target, shell_command, targets, text_of};
use crate::step::{Cut, TELLING_CHARS, delivers_answer};

/// Arguments that say why or how patiently a call is made, and not what it does.
const INCIDENTAL: [&str; 7] = [
    "description",
    "justification",
    "explanation",
    "timeout",
    "timeout_ms",
    "yield_time_ms",
    "max_output_tokens",
];
/// Arguments that an agent may leave out to mean the usual place.
const PLACES: [&str; 3] = ["cwd", "workdir", "working_dir"];

/// Whether the call asks for the instructions of the skill `name`.
pub(super) fn loads_skill(call: &ToolCall, name: &str) -> bool {
    let name = name.rsplit('/').next().unwrap_or_default();
    let (file, named) = (format!("{}/skill.md", name.to_lowercase()), targets(&call.arguments));
    let mut by_name = ["skill", "name"].iter().filter_map(|key| call.arguments[key].as_str());
    call.loads_skill.as_deref() == Some(name)
        || (named.iter().any(|target| same_target(&target.to_lowercase(), &file))
            && !is_change(call))
        || (call.name.to_lowercase().contains("skill")
            && named.is_empty()
            && by_name.any(|asked| asked.rsplit([':', '/']).next() == Some(name)))
}

/// Whether a call may be shown at all: it loads no skill, and reads none of our own records.
pub(super) fn is_shown(call: &ToolCall, skill: &str) -> bool {
    let name = skill.rsplit('/').next().unwrap_or_default();
    let is_ours = |target: &String| {
        ["eval", "experiments"].iter().any(|folder| target.contains(&format!("{name}/{folder}/")))
    };
    // Most calls never mention the skill, and need no closer look.
    let may_concern = || text_of(&call.arguments).to_lowercase().contains(&name.to_lowercase());
    call.loads_skill.is_none()
        && !(may_concern()
            && (loads_skill(call, skill) || targets(&call.arguments).iter().any(is_ours)))
}

/// The calls of a case as a judge sees them, with no text of the skill.
pub fn judged_calls(case: &Case, skill: &str) -> Vec<ToolCall> {
    case.tool_calls.iter().filter(|call| is_shown(call, skill)).cloned().collect()
}

/// What whoever answers a whole case anew may know of it.
pub fn question(case: &Case, skill: &str) -> Case {
    let hidden = [Some(&case.output), case.expected.as_ref(), case.user_followup.as_ref()];
    let gives_away = |value: &Value| {
        let text = text_of(value);
        let shows =
            |secret: &&String| text == **secret || (secret.len() > 15 && text.contains(*secret));
        hidden.iter().flatten().filter(|secret| !secret.is_empty()).any(shows)
    };
    let mut extra = case.extra.clone();
    extra.retain(|_, value| !gives_away(value));
    let (mut changes, mut reads) = (Vec::new(), Vec::new());
    for call in case.tool_calls.iter().filter(|call| is_shown(call, skill)) {
        if is_change(call) || delivers_answer(call, case) {
            changes.push(call);
        } else if has_result(call) && !changes.iter().any(|change| reads_back(call, change)) {
            reads.push(ToolCall { intervention: None, ..call.clone() });
        }
    }
    Case {
        id: case.id.clone(),
        skill: case.skill.clone(),
        timestamp: case.timestamp,
        input: case.input.clone(),
        context: case.context.clone(),
        tool_calls: reads,
        automated: case.automated,
        working_dir: case.working_dir.clone(),
        extra,
        ..Case::default()
    }
}

fn reads_back(read: &ToolCall, change: &ToolCall) -> bool {
    let values = change.arguments.as_object().into_iter().flat_map(Map::values);
    let mut written = values.filter_map(Value::as_str).flat_map(str::lines).map(str::trim);
    let is_telling = |line: &str| line.chars().count() >= TELLING_CHARS && line.contains(' ');
    let named = targets(&read.arguments);
    written.any(|line| is_telling(line) && read.result.contains(line))
        || targets(&change.arguments).iter().any(|a| named.iter().any(|b| same_target(a, b)))
}

/// A call that the user refused or stopped never gave its own result.
fn has_result(call: &ToolCall) -> bool {
    call.intervention.as_ref().is_none_or(|it| it.kind == InterventionKind::Message)
}

/// Answers a replay's calls, where the recording has the same call in the same state of things.
#[derive(Clone)]
pub(super) struct Recording {
    calls: Vec<ToolCall>,
    /// So many of them have happened.
    now: usize,
}

impl Recording {
    pub fn from(cut: Cut<'_>, skill: &str) -> Self {
        let (before, after) = cut.case.tool_calls.split_at(cut.position());
        let earlier = cut.case.context.iter().filter_map(Turn::as_call);
        let mut calls: Vec<_> = earlier.chain(before.iter().cloned()).collect();
        calls.retain(|call| is_shown(call, skill));
        let now = calls.len();
        let ahead = after.iter().take_while(|call| !delivers_answer(call, cut.case));
        calls.extend(ahead.filter(|call| is_shown(call, skill)).cloned());
        Self { calls, now }
    }

    /// The recorded result of the same call, or of each of the commands that it joins with `&&`.
    pub fn serve(&mut self, asked: &ToolCall) -> Option<ToolCall> {
        let command = shell_command(&asked.name, &asked.arguments);
        let mut served = asked.clone();
        if let Some(recorded) = self.take(asked, command.as_deref()) {
            (served.result, served.error) = (recorded.result.clone(), recorded.error);
            return Some(served);
        }
        let (mut ahead, mut results) = (self.clone(), Vec::new());
        for part in command?.split("&&") {
            let recorded = ahead.take(asked, Some(part))?;
            results.push(recorded.result.clone());
            served.error = recorded.error;
            if served.error {
                break;
            }
        }
        (self.now, served.result) = (ahead.now, results.join("\n"));
        Some(served)
    }

    /// A result holds only as long as nothing was changed: from the last change to the next.
    fn take(&mut self, asked: &ToolCall, command: Option<&str>) -> Option<&ToolCall> {
        let (past, ahead) = self.calls.split_at(self.now);
        let start = past.iter().rposition(is_change).map_or(0, |at| at + 1);
        let end = ahead.iter().position(is_change).map_or(ahead.len(), |at| at + 1);
        let mut nearest_first = (self.now..self.now + end).chain((start..self.now).rev());
        let at = nearest_first.find(|&at| is_same(asked, command, &self.calls[at]))?;
        self.now = self.now.max(at + 1);
        Some(&self.calls[at])
    }
}

fn is_same(asked: &ToolCall, command: Option<&str>, recorded: &ToolCall) -> bool {
    let same_value = |a: &Value, b: &Value| match (a.as_str(), b.as_str()) {
        (Some(a), Some(b)) => same_target(a.trim_start_matches("./"), b.trim_start_matches("./")),
        _ => a == b,
    };
    let agree = |key: &String| {
        let [a, b] = [asked, recorded].map(|call| &call.arguments[key]);
        INCIDENTAL.contains(&key.as_str())
            || (command.is_some() && COMMAND_KEYS.contains(&key.as_str()))
            || (PLACES.contains(&key.as_str()) && (a.is_null() || b.is_null()))
            || same_value(a, b)
    };
    let same_arguments = match [asked, recorded].map(|call| call.arguments.as_object()) {
        [Some(a), Some(b)] => a.keys().chain(b.keys()).all(agree),
        _ => command.is_some() || text_of(&asked.arguments) == text_of(&recorded.arguments),
    };
    let recorded_command = shell_command(&recorded.name, &recorded.arguments);
    asked.name == wire_name(&recorded.name)
        && has_result(recorded)
        && command.map(one_line) == recorded_command.as_deref().map(one_line)
        && same_arguments
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const OLD_ANSWER: &str = "Chips are up and rates are down today.";

    fn shell(command: &str, result: &str) -> ToolCall {
        ToolCall::new("Bash", json!({"command": command, "description": result}), result)
    }

    fn read(line: usize, result: &str) -> ToolCall {
        ToolCall::new("Read", json!({"file_path": "/w/src/a.rs", "offset": line}), result)
    }

    fn results(recorded: Vec<ToolCall>, at: usize, asked: &[ToolCall]) -> Vec<String> {
        let case = Case { tool_calls: recorded, ..Case::new("Do it.", OLD_ANSWER) };
        let mut recording = Recording::from(Cut::before(&case, at), "news");
        asked.iter().map(|call| recording.serve(call).map_or("-".into(), |c| c.result)).collect()
    }

    #[test]
    fn another_description_or_two_joined_commands_are_the_same_call() {
        let recorded = || vec![shell("git status", "dirty"), shell("git diff", "+1")];
        assert_eq!(results(recorded(), 0, &[shell("git  status", "")]), ["dirty"]);
        assert_eq!(results(recorded(), 0, &[shell("git status && git diff", "")]), ["dirty\n+1"]);
        assert_eq!(results(recorded(), 0, &[shell("git status && git log", "")]), ["-"]);
        assert_eq!(results(recorded(), 0, &[shell("git diff --staged", "")]), ["-"]);
    }

    #[test]
    fn a_call_never_gets_the_result_of_another() {
        let edit = || ToolCall::new("Edit", json!({"file_path": "/w/src/a.rs", "new": "x"}), "ok");
        let recorded =
            || vec![read(1, "old top"), edit(), read(900, "new end"), read(1, "new top")];
        assert_eq!(results(recorded(), 0, &[read(900, ""), read(1, "")]), ["-", "old top"]);
        assert_eq!(results(recorded(), 2, &[read(1, ""), read(900, "")]), ["new top", "new end"]);
        assert_eq!(results(recorded(), 1, &[edit(), read(1, "")]), ["ok", "new top"]);
        let relative = ToolCall::new("Read", json!({"file_path": "src/a.rs", "offset": 1}), "");
        assert_eq!(results(recorded(), 0, &[relative]), ["old top"]);
    }

    #[test]
    fn neither_the_old_skill_nor_the_old_answer_is_on_show() {
        let mut case = Case::new("News?", OLD_ANSWER);
        case.tool_calls = vec![
            ToolCall::new("read", json!({"path": "~/w/skills/news/SKILL.md"}), "OLD SKILL"),
            ToolCall::new("read", json!({"path": "skills/news/eval/cases.jsonl"}), "OUR RECORDS"),
            ToolCall::new("read", json!({"path": "/w/feeds/ai.md"}), "ai feed"),
            ToolCall::new("write", json!({"path": "out.md", "text": OLD_ANSWER}), OLD_ANSWER),
            ToolCall::new("read", json!({"path": "/w/out.md"}), OLD_ANSWER),
        ];
        assert_eq!(question(&case, "news").tool_calls, case.tool_calls[2..3]);
        let served = results(case.tool_calls.clone(), 0, &case.tool_calls);
        assert_eq!(served, ["-", "-", "ai feed", "-", "-"]);
    }
}
