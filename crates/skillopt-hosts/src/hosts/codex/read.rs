//! Codex CLI: one JSON Lines "rollout" for each session, only ever appended to.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::nested;
use crate::read::builder::{Builder, Request};
use crate::read::lines::{self, Format, Skip};
use crate::read::wire::{self, Content, Text, between, starts_with_any};
use crate::read::{Outcome, Start, start_file};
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
    forked_from_id: Text<'a>,
    turn_id: Text<'a>,
    cwd: Text<'a>,
    source: Value,
    thread_source: Text<'a>,
    role: Text<'a>,
    phase: Text<'a>,
    content: Content<'a>,
    message: Text<'a>,
    images: Option<Vec<IgnoredAny>>,
    local_images: Option<Vec<IgnoredAny>>,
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
struct Codex {
    origin: Origin,
    /// The running task: where it starts, its id, and how many requests it has had.
    task: Option<(u64, String, usize)>,
    /// The session's tokens at the last count. Each count is written more than once.
    total_tokens: Option<u64>,
}

pub(super) fn transcript(
    path: &Path,
    start: Start,
    out: &mut Builder<'_>,
) -> skillopt_store::Result<Outcome> {
    let (offset, mut format) = (start_file(path, start, out), Codex::default());
    if offset > 0 {
        lines::for_each(path, 0, |line| line.bytes.is_some_and(|it| format.header(it, out)))?;
    }
    let seekable = lines::read(path, offset, &mut format, out)?;
    Ok(Outcome::appended_to(seekable, out))
}

impl Format for Codex {
    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        let Row { kind, timestamp, payload } = serde_json::from_str(record)?;
        match &*kind {
            "session_meta" => self.session(&payload, out),
            "turn_context" if !payload.cwd.is_empty() => out.folder = Some((*payload.cwd).into()),
            "event_msg" => {
                if matches!(
                    &*payload.kind,
                    "item_completed" | "exec_command_end" | "patch_apply_end"
                ) {
                    nested::read(record, out);
                }
                self.event(payload, &timestamp, out);
            }
            "response_item" => return self.item(payload, &timestamp, out),
            "turn_context" | "compacted" | "world_state" | "token_usage_record" => {}
            _ => return Err(Skip::Unknown),
        }
        Ok(())
    }
}

impl Codex {
    /// Reads `record` if it is one of the headers that a rollout starts with, and says so.
    pub fn header(&mut self, record: &[u8], out: &mut Builder<'_>) -> bool {
        let row = serde_json::from_slice::<Row<'_>>(record).ok();
        let header = row.filter(|row| &*row.kind == "session_meta");
        header.map(|row| self.session(&row.payload, out)).is_some()
    }

    /// A fork repeats its ancestors' headers after its own. Its turns are scoped by the oldest, so
    /// that those which it copied keep their ids.
    fn session(&mut self, header: &Payload<'_>, out: &mut Builder<'_>) {
        let is_own = out.scope.is_empty();
        out.scope = header.forked_from_id.owned().unwrap_or_else(|| header.id.to_string());
        if is_own {
            out.chat.name = header.id.to_string();
            out.folder = header.cwd.owned().map(Into::into);
            self.origin = match &*header.thread_source {
                _ if header.source.get("subagent").is_some() => Origin::Agent,
                "" | "user" if header.source == "exec" => Origin::Script,
                "" | "user" => Origin::Person,
                "automation" => Origin::Schedule,
                _ => Origin::Agent,
            };
        }
    }

    fn event(&mut self, event: Payload<'_>, time: &str, out: &mut Builder<'_>) {
        match &*event.kind {
            "task_started" | "turn_started" => {
                self.task = Some((out.offset, event.turn_id.to_string(), 0));
                // A task that no request follows is a compaction.
                out.aside();
            }
            "user_message" => {
                let has_media =
                    [event.images, event.local_images].iter().flatten().any(|it| !it.is_empty());
                self.ask(Request { has_media, ..self.request(&event.message, time) }, out);
            }
            "item_completed" => {
                if let Some(item) = event.item.filter(|item| &*item.kind == "UserMessage") {
                    let has_media = item.content.has_media();
                    self.ask(
                        Request { has_media, ..self.request(&item.content.into_text(), time) },
                        out,
                    );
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

    fn ask(&mut self, request: Request, out: &mut Builder<'_>) {
        if is_unstarted(out, &request.input) {
            return;
        }
        let (start, is_first) =
            self.task.as_mut().map_or((out.offset, false), |(start, _, requests)| {
                *requests += 1;
                (*start, *requests == 1)
            });
        match !is_first && out.is_steering(&request) {
            true => out.steer(&request.input),
            false => out.begin_at(start, request),
        }
    }

    fn request(&self, text: &str, time: &str) -> Request {
        // The editor extension puts the open files first.
        let typed = text.rsplit_once("## My request for Codex:").map_or(text, |(_, typed)| typed);
        // A fork copies a task's id but not its times. Early releases only numbered their tasks.
        let task = self.task.as_ref().filter(|(_, id, _)| id.len() >= 32);
        let key = task.map(|(_, id, requests)| format!("{id} {requests}"));
        let origin = match text.trim_start() {
            text if starts_with_any(text, &["<subagent_notification>", "<hook_prompt"]) => {
                Origin::Agent
            }
            text if text.starts_with("<heartbeat>") => Origin::Schedule,
            _ => self.origin,
        };
        let (input, time) = (typed.trim().to_owned(), wire::time(time));
        Request { origin, input, time, key, ..Request::default() }
    }

    fn item(&mut self, item: Payload<'_>, time: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        match (&*item.kind, &*item.role) {
            ("message", "assistant") => {
                out.say(&item.content.into_text(), &*item.phase != "commentary")
            }
            ("message", role) => {
                let is_user = role == "user";
                self.given(item.content, is_user, time, out);
                return Ok(());
            }
            ("function_call", _)
                if &*item.name == "wait"
                    && is_for_script(item.arguments)
                    && out.wait_for_script(&item.call_id) => {}
            (kind @ ("function_call" | "custom_tool_call"), _) => {
                let arguments = wire::arguments(item.arguments.or(item.input));
                out.call(&item.call_id, &item.name, &arguments);
                if (kind, &*item.name) == ("custom_tool_call", "exec") {
                    out.script(&arguments);
                }
            }
            (kind, _) if kind.ends_with("_call") => {
                let arguments = wire::arguments(item.action.or(item.arguments));
                out.call(&item.call_id, kind.trim_end_matches("_call"), &arguments);
            }
            (kind, _) if kind.ends_with("_output") => output(&item.call_id, item.output, out),
            ("reasoning" | "ghost_snapshot" | "compaction", _) => return Ok(()),
            _ => return Err(Skip::Unknown),
        }
        out.spend(None, wire::time(time));
        Ok(())
    }

    /// A message to the model: a skill, the host's instructions, or the user's words once more.
    fn given(&self, content: Content<'_>, is_user: bool, time: &str, out: &mut Builder<'_>) {
        let (has_media, text) = (content.has_media(), &content.into_text());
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
            out.propose(Request { has_media, ..self.request(text, time) });
        }
    }
}

/// Some releases have another `wait`, for sub-agents.
fn is_for_script(arguments: Option<&RawValue>) -> bool {
    arguments.is_some_and(|raw| raw.get().contains("cell_id"))
}

fn output(id: &str, output: Content<'_>, out: &mut Builder<'_>) {
    if out.is_running_script(id) {
        let mut pieces: Vec<_> = output.pieces().map(str::to_owned).collect();
        let failed = pieces.first().is_some_and(|first| first.starts_with("Script failed"));
        if let Some(first) = pieces.first_mut().filter(|first| first.starts_with("Script ")) {
            *first = first.split_once("\nOutput:\n").map_or("", |(_, rest)| rest).to_owned();
        }
        pieces.retain(|piece| !piece.is_empty());
        return out.printed(id, pieces, failed);
    }
    let result = output.into_text();
    let is_brief = result.len() < 400 && !result.contains("\nOutput:");
    let last = result.trim_end().rsplit('\n').next().filter(|_| is_brief).unwrap_or_default();
    // A policy's refusal says "rejected by user approval settings".
    if last.contains("rejected by user") && !last.contains("approval settings") {
        out.refuse(id, "");
    } else if last.starts_with("aborted by user") {
        out.cut_short(id, result);
    } else {
        let error = wire::failed(&result);
        out.result(id, result, error);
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
