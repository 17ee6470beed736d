//! Claude Code: one JSON Lines file for each session and each sub-agent, only ever appended to.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::words::{self, INTERRUPTED, Queue, typed};
use crate::read::builder::{Builder, Request};
use crate::read::lines::{self, Format, Skip};
use crate::read::wire::{self, Content, Part, Text, starts_with_any};
use crate::read::{Keys, Outcome, Start, start_file};
use crate::{Load, Origin, SkillUse};

/// The kinds of record that hold no message, or only repeat one.
const NOISE: &[&str] = &[
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "last-prompt",
    "call-started",
    "tools-used",
    "atis-latch",
    "mode",
    "permission-mode",
    "file-history-snapshot",
    "cost-state",
    "system",
    "progress",
    "summary",
    "custom-title",
    "ai-title",
    "agent-name",
    "tag",
    "pr-link",
    "frame-link",
];
/// Commands that run without the model.
const LOCAL: &[&str] = &["<local-command-", "<bash-", "<user-memory-input>"];
/// How far into a row its ids, its folder and its branch may push what tells its kind.
const HEAD_BYTES: usize = 1024;
const SKILL_LEAD: &str = "Base directory for this skill: ";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    uuid: Text<'a>,
    parent_uuid: Text<'a>,
    timestamp: Text<'a>,
    cwd: Text<'a>,
    turn_origin: Text<'a>,
    origin: Value,
    entrypoint: Text<'a>,
    scheduled_task_id: Text<'a>,
    plan_content: Option<IgnoredAny>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_api_error_message: Option<bool>,
    message: Option<Message<'a>>,
    attachment: Option<Box<Attachment<'a>>>,
    operation: Text<'a>,
    content: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    command_mode: Text<'a>,
    prompt: Content<'a>,
    origin: Value,
    is_meta: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    id: Text<'a>,
    model: Text<'a>,
    stop_reason: Text<'a>,
    content: Content<'a>,
    usage: Option<Box<Usage>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: Value,
    output_tokens: Value,
    cache_creation_input_tokens: Value,
    cache_read_input_tokens: Value,
}

#[derive(Default)]
struct Claude {
    /// Whether the file is a sub-agent's. Its first message decides.
    sidechain: Option<bool>,
    /// The last reply and its tokens. Each of a reply's parts has a row, with the usage so far.
    counted: (String, u64),
    queue: Queue,
    /// Whether the agent has just left plan mode, which the host records as an interruption.
    left_plan: bool,
}

/// `<session>`, or `<session>/subagents/<agent>`.
fn chat_name(path: &Path) -> String {
    let path = path.with_extension("");
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let start = parts.iter().rposition(|part| part == "subagents").unwrap_or(parts.len());
    parts[start.saturating_sub(1)..].join("/")
}

pub(super) fn transcript(
    path: &Path,
    start: Start,
    out: &mut Builder<'_>,
) -> skillopt_store::Result<Outcome> {
    let offset = start_file(path, start, out);
    out.chat.name = chat_name(path);
    let seekable = lines::read(path, offset, &mut Claude::default(), out)?;
    Ok(Outcome::appended_to(seekable, out))
}

pub(super) fn wrote(record: &Keys<'_>) -> bool {
    match record.kind() {
        "user" | "assistant" => record.message.is_some(),
        kind => record.session_id.is_some() && is_known(kind),
    }
}

fn is_known(kind: &str) -> bool {
    NOISE.contains(&kind) || matches!(kind, "attachment" | "queue-operation")
}

impl Format for Claude {
    fn is_noise(&self, record: &[u8]) -> bool {
        static QUEUED: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("queued_command"));
        static TYPE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""type":""#));
        // Before any other `{`, a key can only be one of the row's own.
        let head = record.get(1..record.len().min(HEAD_BYTES)).unwrap_or_default();
        let own = &head[..memchr::memchr(b'{', head).unwrap_or(head.len())];
        let kind = TYPE.find(own).and_then(|at| own[at..].split(|&byte| byte == b'"').nth(3));
        match kind {
            Some(kind) if kind != b"attachment" => NOISE.iter().any(|it| it.as_bytes() == kind),
            None if !own.ends_with(br#","attachment":"#) => false,
            _ => QUEUED.find(record).is_none(),
        }
    }

    /// A tool's result stands twice in its row, and nothing after the first is needed. Within a
    /// string these quotes would be escaped; within an object, the short row would not parse.
    fn useful_length(&self, record: &[u8]) -> Option<usize> {
        static RESULT: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""tool_result""#));
        static REPEAT: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","toolUseResult":"#));
        RESULT.find(&record[..record.len().min(HEAD_BYTES)])?;
        REPEAT.find(record)
    }

    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        let mut row: Row<'_> = serde_json::from_str(record)?;
        let Some(message) =
            row.message.take().filter(|_| matches!(&*row.kind, "user" | "assistant"))
        else {
            self.delivered(&mut row)
                .iter()
                .filter_map(|it| words::steering(it))
                .for_each(|it| out.steer(it));
            return if is_known(&row.kind) { Ok(()) } else { Err(Skip::Unknown) };
        };
        // Early releases wrote a sub-agent's rows between those of its parent.
        let sidechain = row.is_sidechain == Some(true);
        if sidechain && !*self.sidechain.get_or_insert(true) {
            return Ok(());
        }
        self.sidechain.get_or_insert(false);
        match &*row.kind {
            "assistant" => self.assistant(&row, &message, out),
            _ => self.user(&row, message.content, out),
        }
        Ok(())
    }
}

impl Claude {
    /// The message of the user's that `row` shows to have reached the agent in mid-turn.
    fn delivered(&mut self, row: &mut Row<'_>) -> Option<String> {
        if &*row.kind == "queue-operation" {
            return self.queue.follow(&row.operation, std::mem::take(&mut row.content).into_text());
        }
        let queued = row.attachment.take().filter(|it| &*it.kind == "queued_command")?;
        let is_typed = matches!(&*queued.command_mode, "prompt" | "")
            && matches!(queued.origin["kind"].as_str(), None | Some("human"))
            && queued.is_meta != Some(true)
            && row.is_sidechain != Some(true);
        is_typed.then(|| queued.prompt.into_text())
    }

    fn assistant(&mut self, row: &Row<'_>, message: &Message<'_>, out: &mut Builder<'_>) {
        if row.is_api_error_message == Some(true) || &*message.model == "<synthetic>" {
            return;
        }
        // Older releases leave no other trace of the skill behind a command.
        let command =
            out.proposed().filter(|it| matches!(it.origin, Origin::Person | Origin::Script));
        if let Some(name) = command.and_then(|request| request.input.split_whitespace().next()) {
            out.load(SkillUse::named(name, Load::Mentioned));
        }
        for text in message.content.pieces() {
            out.say(text, &*message.stop_reason != "tool_use");
        }
        for part in message.content.parts.iter().filter(|part| &*part.kind == "tool_use") {
            out.call(&part.id, &part.name, &wire::arguments(part.input));
        }
        let tokens = message.usage.iter().flat_map(|usage| {
            let cache = [&usage.cache_creation_input_tokens, &usage.cache_read_input_tokens];
            [&usage.input_tokens, &usage.output_tokens]
                .into_iter()
                .chain(cache)
                .filter_map(wire::number::<u64>)
        });
        let tokens = tokens.fold(0, u64::saturating_add);
        let again = !message.id.is_empty() && self.counted.0 == *message.id;
        let more = tokens.saturating_sub(if again { self.counted.1 } else { 0 });
        out.spend(Some(more), wire::time(&row.timestamp));
        self.counted = (message.id.to_string(), tokens);
    }

    fn user(&mut self, row: &Row<'_>, mut content: Content<'_>, out: &mut Builder<'_>) {
        let results = content.parts.extract_if(.., |part| &*part.kind == "tool_result");
        let returned = results.map(|part| self.result(part, out)).count() > 0;
        let pieces = content.pieces().map(typed).filter(|piece| !piece.is_empty());
        let text = pieces.collect::<Vec<_>>().join("\n");
        if text.starts_with(INTERRUPTED) {
            if !std::mem::take(&mut self.left_plan) {
                out.interrupt();
            }
            return;
        }
        // The user can allow a call and add a remark, which then stands beside its result.
        if returned && row.is_meta != Some(true) && text != "Tool loaded." {
            words::steering(&text).into_iter().for_each(|words| out.steer(words));
        }
        if returned || text.is_empty() || row.is_compact_summary == Some(true) {
            return;
        }
        self.left_plan = false;
        // The host clears the context, and asks for the accepted plan in the user's name.
        if row.plan_content.is_some() {
            out.rewind(usize::MAX);
        }
        if let Some(rest) = text.strip_prefix(SKILL_LEAD) {
            let (folder, body) = rest.split_once('\n').unwrap_or((rest, ""));
            let body = body.rsplit_once("\n\nARGUMENTS: ").map_or(body, |(body, _)| body);
            return out.load(SkillUse::in_folder(folder, Load::Invoked).with_text(body));
        }
        if starts_with_any(&text, LOCAL) {
            return out.withdraw();
        }
        out.folder = row.cwd.owned().map(Into::into);
        let origin = origin(row, &text);
        let request = |origin, input| Request {
            origin,
            input,
            time: wire::time(&row.timestamp),
            // Not the session's id: a fork copies its rows into a new session.
            key: Some(format!("{} {}", &*row.uuid, wire::moment(&row.timestamp)))
                .filter(|key| key.len() > 1),
            parent: row.parent_uuid.owned(),
            has_media: content.has_media(),
            ..Request::default()
        };
        if let Some(command) = words::command(&text) {
            // Built-in commands look like skills until the model acts on one.
            out.propose(request(origin, command));
        } else if row.is_meta != Some(true)
            || !row.turn_origin.is_empty()
            || origin == Origin::Schedule
        {
            self.queue.begin_turn();
            out.begin(request(origin, text));
        } else if out.is_idle()
            && out.proposed().is_none()
            && !text.starts_with("Stop hook feedback")
        {
            out.propose(request(Origin::Schedule, text));
        }
    }

    fn result(&mut self, part: Part<'_>, out: &mut Builder<'_>) {
        let (id, error) = (&*part.tool_use_id, part.is_error == Some(true));
        let text = part.content.into_text();
        let refusal = error.then(|| words::refusal(&text)).flatten();
        // To accept a plan and clear the context is recorded as a refusal without words.
        if refusal == Some("")
            && let Some(plan) = plan(id, out)
        {
            out.result(id, String::new(), false);
            out.say(&plan, true);
            self.left_plan = true;
        } else if let Some(words) = refusal {
            out.refuse(id, words);
        } else if error && text.lines().take(2).any(|line| line.starts_with(INTERRUPTED)) {
            out.cut_short(id, text);
        } else {
            out.result(id, text, error);
        }
    }
}

/// The plan that the call `id` puts to the user.
fn plan(id: &str, out: &Builder<'_>) -> Option<String> {
    let call = out.current()?.calls.last().filter(|it| it.id == id && it.name == "ExitPlanMode")?;
    serde_json::from_str::<Value>(&call.arguments).ok()?["plan"].as_str().map(Into::into)
}

fn origin(row: &Row<'_>, text: &str) -> Origin {
    // The desktop app and the editors use the SDK too, under names of their own.
    let is_headless = row.entrypoint.starts_with("sdk") || row.entrypoint.ends_with("-action");
    match (&*row.turn_origin, row.origin["kind"].as_str()) {
        _ if row.is_sidechain == Some(true) => Origin::Agent,
        ("scheduled", _) => Origin::Schedule,
        ("", _) if !row.scheduled_task_id.is_empty() => Origin::Schedule,
        ("", _) if text.starts_with("This session is being continued from a") => Origin::Upkeep,
        _ if words::is_notice(text) => Origin::Agent,
        ("human", _) | ("" | "sdk", Some("human" | "channel")) => Origin::Person,
        ("sdk", None) if row.entrypoint.is_empty() => Origin::Script,
        ("" | "sdk", None) if is_headless => Origin::Script,
        ("" | "sdk", None) => Origin::Person,
        _ => Origin::Agent,
    }
}
