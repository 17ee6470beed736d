//! Codex CLI: one JSON Lines "rollout" for each session, only ever appended to.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::builder::{Builder, Request};
use super::lines::{Format, Skip};
use super::wire::{self, Content, Text, between};
use crate::{Load, Origin, SkillUse};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    timestamp: Text<'a>,
    payload: Payload<'a>,
}

/// The fields of every kind of payload that matters.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    id: Text<'a>,
    turn_id: Text<'a>,
    cwd: Text<'a>,
    source: Value,
    thread_source: Text<'a>,
    role: Text<'a>,
    phase: Text<'a>,
    content: Content<'a>,
    message: Text<'a>,
    item: Option<Item<'a>>,
    name: Text<'a>,
    call_id: Text<'a>,
    arguments: Option<&'a RawValue>,
    input: Option<&'a RawValue>,
    action: Option<&'a RawValue>,
    output: Content<'a>,
    info: Value,
    reason: Text<'a>,
    num_turns: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    content: Content<'a>,
}

#[derive(Default)]
pub(super) struct Codex {
    origin: Origin,
    /// The running task: where it starts, its id, and how many requests it has had.
    task: Option<(u64, String, usize)>,
    /// The session's tokens at the last count. Each count is written more than once.
    total_tokens: Option<u64>,
}

impl Format for Codex {
    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        let Row { kind, timestamp, payload } = serde_json::from_str(record)?;
        match &*kind {
            // A fork repeats its parent's header after its own.
            "session_meta" if out.folder.is_none() => {
                out.chat.name = payload.id.to_string();
                out.folder = payload.cwd.owned().map(Into::into);
                self.origin = match &*payload.thread_source {
                    _ if payload.source.get("subagent").is_some() => Origin::Agent,
                    "" | "user" => Origin::Person,
                    "automation" => Origin::Schedule,
                    _ => Origin::Agent,
                };
            }
            "turn_context" if !payload.cwd.is_empty() => out.folder = Some((*payload.cwd).into()),
            "event_msg" => self.event(payload, &timestamp, out),
            "response_item" => return self.item(payload, &timestamp, out),
            "session_meta" | "turn_context" | "compacted" | "world_state"
            | "token_usage_record" => {}
            _ => return Err(Skip::Unknown),
        }
        Ok(())
    }
}

impl Codex {
    fn event(&mut self, event: Payload<'_>, time: &str, out: &mut Builder<'_>) {
        match &*event.kind {
            "task_started" | "turn_started" => {
                self.task = Some((out.offset, event.turn_id.to_string(), 0));
                // A task that no request follows is a compaction.
                out.aside();
            }
            "user_message" => self.ask(&event.message, time, out),
            "item_completed" => {
                if let Some(item) = event.item.filter(|item| &*item.kind == "UserMessage") {
                    self.ask(&item.content.into_text(), time, out);
                }
            }
            "token_count" => {
                let [total, last] = ["total_token_usage", "last_token_usage"]
                    .map(|usage| wire::number::<u64>(&event.info[usage]["total_tokens"]));
                if total.is_some() && std::mem::replace(&mut self.total_tokens, total) != total {
                    out.spend(last.filter(|_| total > Some(0)), None);
                }
            }
            "turn_aborted" if matches!(&*event.reason, "interrupted" | "") => out.interrupt(),
            "thread_rolled_back" => out.rewind(event.num_turns.unwrap_or(1)),
            _ => {}
        }
    }

    fn ask(&mut self, text: &str, time: &str, out: &mut Builder<'_>) {
        let request = self.request(text, time, out);
        if is_unstarted(out, &request.input) {
            return;
        }
        let start = self.task.as_mut().map_or(out.offset, |(start, _, requests)| {
            *requests += 1;
            *start
        });
        out.begin_at(start, request);
    }

    fn request(&self, text: &str, time: &str, out: &Builder<'_>) -> Request {
        // The editor extension puts the open files first.
        let typed = text.rsplit_once("## My request for Codex:").map_or(text, |(_, typed)| typed);
        // A fork copies a task's id but not its times. Early releases only numbered their tasks.
        let key = match &self.task {
            Some((_, id, requests)) if id.len() >= 32 => format!("{id} {requests}"),
            _ => format!("{} {}", out.chat.name, wire::moment(time)),
        };
        let origin = match text.trim_start() {
            text if text.starts_with("<subagent_notification>") => Origin::Agent,
            text if text.starts_with("<heartbeat>") => Origin::Schedule,
            _ => self.origin,
        };
        let (input, time) = (typed.trim().to_owned(), wire::time(time));
        Request { origin, input, time, key: Some(key), ..Request::default() }
    }

    fn item(&mut self, item: Payload<'_>, time: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        match (&*item.kind, &*item.role) {
            ("message", "assistant") => {
                out.say(&item.content.into_text(), &*item.phase != "commentary")
            }
            ("message", role) => {
                let is_user = role == "user";
                self.given(&item.content.into_text(), is_user, time, out);
                return Ok(());
            }
            ("function_call" | "custom_tool_call", _) => {
                out.call(
                    &item.call_id,
                    &item.name,
                    &wire::arguments(item.arguments.or(item.input)),
                );
            }
            (kind, _) if kind.ends_with("_call") => {
                let arguments = wire::arguments(item.action.or(item.arguments));
                out.call(&item.call_id, kind.trim_end_matches("_call"), &arguments);
            }
            (kind, _) if kind.ends_with("_output") => {
                let result = item.output.into_text();
                let error = wire::failed(&result);
                out.result(&item.call_id, result, error);
            }
            ("reasoning" | "ghost_snapshot" | "compaction", _) => return Ok(()),
            _ => return Err(Skip::Unknown),
        }
        out.spend(None, wire::time(time));
        Ok(())
    }

    /// A message to the model: a skill, the host's instructions, or the user's words once more.
    fn given(&self, text: &str, is_user: bool, time: &str, out: &mut Builder<'_>) {
        if let Some(skill) = injected_skill(text) {
            return out.load(skill);
        }
        let tag = text.strip_prefix('<').and_then(|rest| rest.split_once('>')).map(|(tag, _)| tag);
        let is_tagged =
            tag.is_some_and(|tag| tag.contains(['_', ' ']) && text.trim_end().ends_with('>'));
        if !is_user || text.starts_with("# AGENTS.md instructions") {
            out.instructions(text);
        } else if out.is_idle() && (!is_tagged || tag == Some("subagent_notification")) {
            // An event with the same words follows, unless the rollout has no events.
            out.propose(self.request(text, time, out));
        }
    }
}

/// Whether the open turn is this same request, told in the other vocabulary.
fn is_unstarted(out: &Builder<'_>, input: &str) -> bool {
    out.current()
        .is_some_and(|turn| turn.input == input && turn.calls.is_empty() && !turn.is_finished())
}

/// The skill that Codex adds for `$name`.
fn injected_skill(text: &str) -> Option<SkillUse> {
    let inner = text.strip_prefix("<skill>")?.trim_end().trim_end_matches("</skill>");
    let folder = between(inner, "<path>", "SKILL.md</path>");
    Some(match folder.zip(inner.split_once("</path>\n")) {
        Some((folder, (_, body))) => SkillUse::in_folder(folder, Load::Invoked)
            .with_text(body.strip_suffix('\n').unwrap_or(body)),
        None => SkillUse::named(between(inner, "<name>", "</name>")?, Load::Invoked),
    })
}
