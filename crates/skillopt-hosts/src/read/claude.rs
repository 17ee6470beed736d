//! Claude Code: one JSON Lines file for each session and each sub-agent, only ever appended to.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::Value;

use super::builder::{Builder, Request};
use super::lines::{Format, Skip};
use super::wire::{self, Content, Text, between, starts_with_any};
use crate::{Load, Origin, SkillUse};

/// The kinds of record that hold no message, or only repeat one.
const NOISE: &[&str] = &[
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "attachment",
    "last-prompt",
    "queue-operation",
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
];
/// What the host and editors put beside the user's words.
const ADDED: &[&str] = &["system-reminder", "ide_opened_file", "ide_selection"];
/// Commands that run without the model.
const LOCAL: &[&str] = &["<local-command-", "<bash-", "<user-memory-input>"];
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
    scheduled_task_id: Text<'a>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_api_error_message: Option<bool>,
    message: Option<Message<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    id: Text<'a>,
    model: Text<'a>,
    stop_reason: Text<'a>,
    content: Content<'a>,
    usage: Option<Usage>,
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
pub(super) struct Claude {
    /// Whether the file is a sub-agent's. Its first message decides.
    sidechain: Option<bool>,
    /// The last reply and its tokens. Each of a reply's parts has a row, with the usage so far.
    counted: (String, u64),
}

/// `<session>`, or `<session>/subagents/<agent>`.
pub(super) fn chat_name(path: &Path) -> String {
    let path = path.with_extension("");
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let start = parts.iter().rposition(|part| part == "subagents").unwrap_or(parts.len());
    parts[start.saturating_sub(1)..].join("/")
}

pub(super) fn is_known(kind: &str) -> bool {
    NOISE.contains(&kind)
}

impl Format for Claude {
    fn is_noise(&self, record: &[u8]) -> bool {
        if let Some(rest) = record.strip_prefix(br#"{"type":""#) {
            let kind = rest.split(|&byte| byte == b'"').next().unwrap_or_default();
            return NOISE.iter().any(|noise| noise.as_bytes() == kind);
        }
        // Within the first bytes, and before any `{`, a key can only be one of the row's own.
        let head = record.get(1..record.len().min(120)).unwrap_or_default();
        let own = &head[..memchr::memchr(b'{', head).unwrap_or(head.len())];
        own.ends_with(br#","attachment":"#)
    }

    /// A tool's result stands twice in its row, and nothing after the first is needed. Within a
    /// string these quotes would be escaped; within an object, the short row would not parse.
    fn essence(&self, record: &[u8]) -> Option<usize> {
        static RESULT: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""tool_result""#));
        static REPEAT: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","toolUseResult":"#));
        RESULT.find(&record[..record.len().min(512)])?;
        REPEAT.find(record)
    }

    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        let mut row: Row<'_> = serde_json::from_str(record)?;
        let Some(message) =
            row.message.take().filter(|_| matches!(&*row.kind, "user" | "assistant"))
        else {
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
            _ => user(&row, message.content, out),
        }
        Ok(())
    }
}

impl Claude {
    fn assistant(&mut self, row: &Row<'_>, message: &Message<'_>, out: &mut Builder<'_>) {
        if row.is_api_error_message == Some(true) || &*message.model == "<synthetic>" {
            return;
        }
        // Older releases leave no other trace of the skill behind a command.
        let command = out.proposed().filter(|request| request.origin == Origin::Person);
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
}

fn user(row: &Row<'_>, mut content: Content<'_>, out: &mut Builder<'_>) {
    let mut returned = false;
    for part in content.parts.extract_if(.., |part| &*part.kind == "tool_result") {
        out.result(&part.tool_use_id, part.content.into_text(), part.is_error == Some(true));
        returned = true;
    }
    let pieces = content.pieces().map(typed).filter(|piece| !piece.is_empty());
    let text = pieces.collect::<Vec<_>>().join("\n");
    if text.starts_with("[Request interrupted by user") {
        return out.interrupt();
    }
    if returned || text.is_empty() || row.is_compact_summary == Some(true) {
        return;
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
        sender: None,
    };
    if let Some(command) = command(&text) {
        // Built-in commands look like skills until the model acts on one.
        out.propose(request(origin, command));
    } else if row.is_meta != Some(true) || !row.turn_origin.is_empty() || origin == Origin::Schedule
    {
        out.begin(request(origin, text));
    } else if out.is_idle() && out.proposed().is_none() && !text.starts_with("Stop hook feedback") {
        out.propose(request(Origin::Schedule, text));
    }
}

fn origin(row: &Row<'_>, text: &str) -> Origin {
    match &*row.turn_origin {
        _ if row.is_sidechain == Some(true) => Origin::Agent,
        "human" | "sdk" => Origin::Person,
        "scheduled" => Origin::Schedule,
        "" if !row.scheduled_task_id.is_empty() => Origin::Schedule,
        "" if text.starts_with("This session is being continued from a previous") => Origin::Upkeep,
        "" if !starts_with_any(text, &["<task-notification>", "<teammate-message"]) => {
            Origin::Person
        }
        _ => Origin::Agent,
    }
}

/// `text` without the tagged blocks that were put before and after it.
fn typed(text: &str) -> &str {
    let text = text.trim();
    if !text.starts_with('<') && !text.ends_with('>') {
        return text;
    }
    let rest = ADDED.iter().find_map(|tag| {
        let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
        let after = text.strip_prefix(&open).and_then(|rest| rest.split_once(&close));
        let before = || text.strip_suffix(&close)?.rsplit_once(&open);
        after.map(|(_, after)| after).or_else(|| Some(before()?.0))
    });
    rest.map_or(text, typed)
}

/// `/name arguments`, from the tags that it is stored in.
fn command(text: &str) -> Option<String> {
    let name = between(text, "<command-name>", "</command-name>")
        .filter(|_| text.starts_with("<command-"))?;
    let arguments = between(text, "<command-args>", "</command-args>").unwrap_or_default();
    Some(format!("/{} {}", name.trim().trim_start_matches('/'), arguments.trim()).trim_end().into())
}
