//! OpenClaw: a tree of events for each session, in SQLite or, in older releases, in JSON Lines.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::Value;
use skillopt_store::text::{digest, pattern};

use super::inbound::{self, Inbound};
use super::tools;
use crate::Origin;
use crate::read::builder::{Builder, Request};
use crate::read::lines::{self, Format, MAX_RECORD_BYTES, Skip};
use crate::read::sqlite::{self, Marks};
use crate::read::wire::{self, Content, Text, starts_with_any};
use crate::read::{Database, Outcome, Start, database, is_database, skill_use, start_file};

pub(super) const DATABASE: Database = Database {
    file_name: "openclaw-agent.sqlite",
    columns: &[("transcript_events", "event_json")],
    known: 23,
    version,
    read,
};
/// The newest version of a session's header that is known.
const KNOWN_HEADER: i64 = 4;

const NOISE: &[&str] = &[
    "custom",
    "custom_message",
    "model_change",
    "thinking_level_change",
    "compaction",
    "branch_summary",
    "label",
    "leaf",
    "session_info",
];
/// The commands that the gateway answers by itself.
const COMMANDS: &[&str] = &[
    "acp",
    "activation",
    "agents",
    "allowlist",
    "approve",
    "bash",
    "commands",
    "compact",
    "config",
    "context",
    "dashboard",
    "debug",
    "diagnostics",
    "elevated",
    "exec",
    "export-session",
    "export-trajectory",
    "fast",
    "help",
    "login",
    "mcp",
    "model",
    "models",
    "name",
    "new",
    "plugins",
    "queue",
    "reasoning",
    "reset",
    "restart",
    "send",
    "session",
    "status",
    "stop",
    "subagents",
    "tasks",
    "think",
    "tools",
    "trace",
    "tts",
    "update",
    "usage",
    "verbose",
    "whoami",
];
const SCHEDULED: &[&str] =
    &["[OpenClaw heartbeat", "[OpenClaw cron", "[cron:", "Read HEARTBEAT.md"];
const FROM_AGENTS: &[&str] = &[
    "[OpenClaw ",
    "[Inter-session message]",
    "[Subagent ",
    "[System Message]",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
];
const MAINTENANCE_PROMPTS: &[&str] =
    &["Pre-compaction memory flush", "A new session was started via /new"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    id: Text<'a>,
    parent_id: Text<'a>,
    timestamp: Text<'a>,
    version: Text<'a>,
    cwd: Text<'a>,
    custom_type: Text<'a>,
    details: Value,
    message: Option<Message<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    role: Text<'a>,
    custom_type: Text<'a>,
    content: Content<'a>,
    timestamp: Text<'a>,
    model: Text<'a>,
    stop_reason: Text<'a>,
    usage: Value,
    tool_call_id: Text<'a>,
    is_error: Option<bool>,
    details: Value,
    provenance: Value,
    #[serde(rename = "__openclaw")]
    meta: Value,
}

#[derive(Default)]
struct OpenClaw {
    /// The version in the session's header.
    version: Option<i64>,
    /// The requests so far. To prune a tool result, the host writes the
    /// messages after it again.
    requests: HashSet<String>,
    /// The open turn's request, if nothing shows that a person sent it.
    unsigned: Option<String>,
    /// The requests that were answered as a heartbeat is. Its prompt can be set to anything.
    heartbeats: HashSet<String>,
}

pub(super) fn transcript(
    path: &Path,
    start: Start,
    out: &mut Builder<'_>,
) -> skillopt_store::Result<Outcome> {
    if is_database(path) {
        return database(&DATABASE, path, &start.marks, out);
    }
    start_file(path, start, out);
    out.chat.name = chat_name(path);
    let mut format = OpenClaw::default();
    lines::read(path, 0, &mut format, out)?;
    let newer = format.version.filter(|&found| found > KNOWN_HEADER);
    let warn = |found| sqlite::newer_schema(out.chat.host, found, KNOWN_HEADER, true).in_file(path);
    Ok(Outcome { warning: newer.map(warn), ..Outcome::default() })
}

impl Format for OpenClaw {
    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        let mut event: Event<'_> = serde_json::from_str(record)?;
        match (event.message.take(), &*event.kind) {
            (Some(message), "message") => return self.message(&event, message, out),
            (_, "session") => {
                out.folder = event.cwd.owned().map(Into::into);
                self.version = event.version.parse().ok();
            }
            (_, "reset") => out.rewind(usize::MAX),
            (_, "custom_message") if event.custom_type.starts_with(tools::NESTED) => {
                tools::nested(&event.details, out)
            }
            (_, kind) if NOISE.contains(&kind) => {}
            _ => return Err(Skip::Unknown),
        }
        Ok(())
    }
}

impl OpenClaw {
    fn message(
        &mut self,
        event: &Event<'_>,
        message: Message<'_>,
        out: &mut Builder<'_>,
    ) -> Result<(), Skip> {
        match &*message.role {
            "user" => self.user(event, message, out),
            "assistant" if matches!(&*message.model, "gateway-injected" | "delivery-mirror") => {}
            "assistant" => {
                let last = !matches!(&*message.stop_reason, "toolUse" | "error");
                // Even a reply without a word shows that the model has taken its step.
                out.say("", last);
                message.content.pieces().for_each(|text| out.say(text, last));
                let calls = message.content.parts.iter().filter(|part| &*part.kind == "toolCall");
                calls.for_each(|part| tools::call(part, out));
                if out.current().is_some_and(|turn| turn.answer == "HEARTBEAT_OK")
                    && let Some(prompt) = self.unsigned.take()
                {
                    self.heartbeats.insert(prompt);
                    out.reassign(Origin::Schedule);
                }
                out.spend(
                    wire::number(&message.usage["totalTokens"]),
                    wire::time(&event.timestamp),
                );
                if &*message.stop_reason == "aborted" {
                    out.interrupt();
                }
            }
            "toolResult" => {
                let (text, failed) = (message.content.into_text(), message.is_error == Some(true));
                tools::result(&message.tool_call_id, text, failed, &message.details, out);
            }
            "custom" if message.custom_type.starts_with(tools::NESTED) => {
                tools::nested(&message.details, out)
            }
            "custom" | "bashExecution" | "system" => {}
            _ => return Err(Skip::Unknown),
        }
        Ok(())
    }

    fn user(&mut self, event: &Event<'_>, message: Message<'_>, out: &mut Builder<'_>) {
        let has_media = message.content.has_media() || message.meta["media"][0].is_object();
        let text = message.content.into_text();
        let inbound = Inbound::of(&text);
        let typed = inbound.words.as_str();
        let command =
            typed.strip_prefix('/').and_then(|rest| rest.split([' ', '@', ':', '\n']).next());
        if let Some(command) = command.filter(|command| COMMANDS.contains(command)) {
            if command == "stop" && !out.is_idle() {
                out.interrupt();
            }
            return out.aside();
        }
        let sent = message.timestamp.owned();
        if sent.as_ref().is_some_and(|sent| !self.requests.insert(digest([sent, &text]))) {
            return out.end_turn();
        }
        let sent = sent.unwrap_or_else(|| event.timestamp.to_string());
        let id = message.meta["senderId"].as_str().map(Into::into).or(inbound.sender);
        let is_owner = message.meta["senderIsOwner"].as_bool();
        let unsigned = (id.is_none() && is_owner.is_none()).then(|| digest([typed]));
        let is_heartbeat = unsigned.as_ref().is_some_and(|it| self.heartbeats.contains(it));
        let unwrapped = inbound::without_headers(&text).0;
        let origin = [unwrapped, typed].map(|it| origin(&out.chat.name, it, &message.provenance));
        let origin = match origin {
            [Origin::Person, Origin::Person] if is_heartbeat => Origin::Schedule,
            [Origin::Person, origin] | [origin, _] => origin,
        };
        let request = Request {
            origin,
            input: typed.to_owned(),
            has_media: has_media || inbound.has_media,
            time: wire::time(&event.timestamp).or_else(|| wire::time(&sent)),
            key: Some(format!("{} {}", &*event.id, wire::moment(&sent))),
            keyed_input: Some(unwrapped.to_owned()),
            parent: event.parent_id.owned(),
            sender: match is_owner {
                Some(true) => None,
                Some(false) => id.or_else(|| Some("guest".into())),
                None => id,
            },
        };
        let mentions = skill_use::mentions(typed);
        if mentions.is_empty() && out.is_steering(&request) {
            return out.steer(typed);
        }
        self.unsigned = unsigned.filter(|_| origin == Origin::Person);
        out.begin(request);
        mentions.into_iter().for_each(|skill| out.load(skill));
    }
}

/// Whether `text` tells the agent how to stay silent, or ends with the time that the host adds to
/// a scheduled prompt.
fn is_heartbeat_prompt(text: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let silence = r"(?:(?i-u:reply|respond|answer|say|return|output)|回复|回答)[^.\n?]{0,24}HEARTBEAT_OK[^?？]*\z";
        pattern(&format!(r"{silence}|\nCurrent time: .*\(.*\).*(?:\nReference UTC: .*)?\z"))
    });
    SIGNS.is_match(text)
}

fn origin(chat: &str, text: &str, provenance: &Value) -> Origin {
    let tool = provenance["sourceTool"].as_str().unwrap_or_default();
    if chat.contains(":cron:")
        || matches!(tool, "cron" | "heartbeat")
        || starts_with_any(text, SCHEDULED)
        || is_heartbeat_prompt(text)
    {
        Origin::Schedule
    } else if starts_with_any(text, MAINTENANCE_PROMPTS) {
        Origin::Upkeep
    } else if [":subagent:", ":hook:"].iter().any(|kind| chat.contains(kind))
        || provenance["kind"].as_str().is_some_and(|kind| kind != "external_user")
        || starts_with_any(text, FROM_AGENTS)
    {
        Origin::Agent
    } else {
        Origin::Person
    }
}

/// The key that `sessions.json` has for a session file, or else the file's name.
fn chat_name(path: &Path) -> String {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry {
        session_id: Option<String>,
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let id = name.split(".jsonl").next().unwrap_or_default();
    let mut index = Vec::new();
    let _ = std::fs::File::open(path.with_file_name("sessions.json"))
        .and_then(|file| file.take(MAX_RECORD_BYTES as u64).read_to_end(&mut index));
    let index: HashMap<String, Entry> = serde_json::from_slice(&index).unwrap_or_default();
    let keys = index.into_iter().filter(|(_, entry)| entry.session_id.as_deref() == Some(id));
    // A cron job's run has a second, longer key.
    keys.map(|(key, _)| key).min().unwrap_or_else(|| id.to_owned())
}

fn version(db: &Connection) -> rusqlite::Result<i64> {
    db.query_row("PRAGMA user_version", [], |row| row.get(0))
}

fn read(db: &Connection, known: &Marks, out: &mut Builder<'_>) -> rusqlite::Result<Marks> {
    // Releases that keep their chats in JSON Lines have this database too, for other things.
    if sqlite::columns(db, "transcript_events")?.is_empty() && version(db)? < DATABASE.known {
        return Ok(Marks::new());
    }
    let keys = pairs(db, "session_windows", "session_key")?;
    let generations = pairs(db, "transcript_rewrite_watermarks", "generation")?;
    let ends = "SELECT session_id, max(seq) || ' ' || count(*) FROM transcript_events GROUP BY 1";
    let mut marks: Marks =
        db.prepare(ends)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let packed = sqlite::or_null(db, "transcript_events", &["event_zstd"])?;
    let mut events = db.prepare(&format!(
        "SELECT event_json, {packed} FROM transcript_events WHERE session_id = ?1 ORDER BY seq"
    ))?;
    for (session, mark) in &mut marks {
        mark.extend([" ", generations.get(session).map_or("", String::as_str)]);
        if known.get(session) == Some(mark) {
            continue;
        }
        out.start_chat(keys.get(session).unwrap_or(session));
        let (mut format, mut rows) = (OpenClaw::default(), events.query([session])?);
        while let Some(row) = rows.next()? {
            let fed = match sqlite::bytes(row, 0) {
                [] => unpack(sqlite::bytes(row, 1))
                    .and_then(|json| lines::feed(&mut format, &json, out)),
                json => lines::feed(&mut format, json, out),
            };
            out.skipped += u64::from(fed.is_err());
        }
    }
    Ok(marks)
}

/// One column of a table that may not exist, by session.
fn pairs(db: &Connection, table: &str, column: &str) -> rusqlite::Result<HashMap<String, String>> {
    if !sqlite::columns(db, table)?.iter().any(|name| name == column) {
        return Ok(HashMap::new());
    }
    let mut query = db.prepare(&format!("SELECT session_id, {column} FROM {table}"))?;
    query.query_map([], |row| Ok((sqlite::text(row, 0), sqlite::text(row, 1))))?.collect()
}

fn unpack(frame: &[u8]) -> Result<Vec<u8>, Skip> {
    let mut json = Vec::new();
    zstd::Decoder::with_buffer(frame)
        .and_then(|decoder| decoder.take(MAX_RECORD_BYTES as u64).read_to_end(&mut json))
        .map_or(Err(Skip::Unknown), |_| Ok(json))
}
