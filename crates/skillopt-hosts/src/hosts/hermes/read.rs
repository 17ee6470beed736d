//! Hermes: OpenAI-style messages in SQLite. A compaction inserts the messages that it keeps again.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{Connection, Row};
use skillopt_store::text::digest;

use crate::read::Database;
use crate::read::builder::{Builder, Request};
use crate::read::messages::ToolCall;
use crate::read::sqlite::{self, Marks};
use crate::read::tagged;
use crate::read::wire::{self, Content, between, starts_with_any};
use crate::{Load, Origin, SkillUse};

pub(super) const DATABASE: Database = Database {
    file_name: "state.db",
    columns: &[("messages", "tool_calls"), ("sessions", "source")],
    known: 22,
    version,
    read,
};

/// Rows that are inserted together are a microsecond apart.
const BATCH_SECONDS: f64 = 2e-4;
const INVOKED: &str = "[IMPORTANT: The user has invoked the \"";
const INSTRUCTION: &str =
    "The user has provided the following instruction alongside the skill invocation: ";
const SUMMARIES: &[&str] = &["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:"];
/// What the host says in the user's role, to keep the agent going.
const NUDGES: &[&str] = &["[System: ", "[Your active task list", "[IMPORTANT: MCP servers"];

/// What stands around a message that reaches the agent in mid-turn.
const STEERING: (&str, &str) = ("[OUT-OF-BAND USER MESSAGE", "[/OUT-OF-BAND USER MESSAGE]");
/// The notes that stand for an attachment.
const MEDIA: &[&str] = &["[The user sent a", "[The user attached a", "[User sent a"];

struct Session {
    source: String,
    parent: String,
    /// Whether older releases compacted it, which they did by starting a child session.
    continued: bool,
    folder: String,
    is_group: bool,
    is_delegate: bool,
    mark: String,
}

struct Message {
    role: String,
    text: String,
    has_media: bool,
    time: f64,
    calls: String,
    call_id: String,
    compacted: bool,
    /// Overheard in a group, and not addressed to the agent.
    observed: bool,
    tokens: Option<u64>,
}

fn version(db: &Connection) -> rusqlite::Result<i64> {
    db.query_row("SELECT max(version) FROM schema_version", [], |row| row.get(0))
}

fn sessions(db: &Connection) -> rusqlite::Result<BTreeMap<String, Session>> {
    let optional = ["parent_session_id", "end_reason", "cwd", "chat_type", "model_config"];
    let optional = sqlite::or_null(db, "sessions", &optional)?;
    let mark = "SELECT max(id) || ' ' || count(*) FROM messages WHERE session_id = sessions.id";
    let mut query =
        db.prepare(&format!("SELECT id, source, ({mark}), {optional} FROM sessions"))?;
    let session = |row: &Row<'_>| Session {
        source: sqlite::text(row, 1),
        mark: sqlite::text(row, 2),
        parent: sqlite::text(row, 3),
        continued: sqlite::bytes(row, 4) == b"compression",
        folder: sqlite::text(row, 5),
        is_group: !matches!(sqlite::bytes(row, 6), b"" | b"dm"),
        is_delegate: sqlite::text(row, 7).contains("_delegate_from"),
    };
    query.query_map([], |row| Ok((sqlite::text(row, 0), session(row))))?.collect()
}

impl Session {
    fn origin(&self) -> Origin {
        match self.source.as_str() {
            "cron" => Origin::Schedule,
            "curator" => Origin::Upkeep,
            "subagent" | "tool" | "webhook" | "kanban" => Origin::Agent,
            _ if self.is_delegate => Origin::Agent,
            _ => Origin::Person,
        }
    }
}

fn read(db: &Connection, known: &Marks, out: &mut Builder<'_>) -> rusqlite::Result<Marks> {
    let sessions = sessions(db)?;
    let optional = sqlite::or_null(db, "messages", &["compacted", "observed", "token_count"])?;
    let mut messages = db.prepare(&format!(
        "SELECT role, content, timestamp, tool_calls, tool_call_id, {optional}
         FROM messages WHERE session_id = ?1 ORDER BY id"
    ))?;
    let prompt = sqlite::or_null(db, "sessions", &["system_prompt"])?;
    let mut prompt = db.prepare(&format!("SELECT {prompt} FROM sessions WHERE id = ?1"))?;
    // A session and its ancestors, nearest first. The bound is for a damaged file with a cycle.
    let lineage = |id| {
        let parent = |&(_, session): &(_, &Session)| sessions.get_key_value(&session.parent);
        std::iter::successors(sessions.get_key_value(id), parent).take(sessions.len())
    };
    let continues = |session: &Session| {
        sessions.get(&session.parent).is_some_and(|p| p.continued && p.origin() == session.origin())
    };
    let has_sequel: HashSet<_> =
        sessions.values().filter(|s| continues(s)).map(|s| &s.parent).collect();
    for id in sessions.keys().filter(|id| !has_sequel.contains(id)) {
        let mut parts: Vec<_> = lineage(id).collect();
        // A branch copies its parent's turns, which must keep their ids.
        let root = parts.last().map_or(id, |(root, _)| root);
        parts.truncate(parts.iter().take_while(|(_, session)| continues(session)).count() + 1);
        parts.reverse();
        if parts.iter().all(|(id, session)| known.get(*id) == Some(&session.mark)) {
            continue;
        }
        out.start_chat(parts[0].0);
        out.scope.clone_from(root);
        out.instructions(&prompt.query_row([id], |row| Ok(sqlite::text(row, 0)))?);
        let mut history = History::default();
        for (id, session) in parts {
            out.folder = (!session.folder.is_empty()).then(|| session.folder.as_str().into());
            let mut rows = messages.query_map([id], |row| Ok(Message::new(row)))?.peekable();
            while let Some(message) = rows.next() {
                let next = rows.peek().and_then(|next| Some(next.as_ref().ok()?.time));
                history.read(message?, next, session, out);
            }
            history.compacted = true;
        }
    }
    Ok(sessions.into_iter().map(|(id, session)| (id, session.mark)).collect())
}

impl Message {
    fn new(row: &Row<'_>) -> Self {
        let text = sqlite::text(row, 1);
        let parts = text.strip_prefix("\0json:").map(|json| match serde_json::from_str(json) {
            Ok(content @ Content { .. }) => (content.has_media(), content.into_text()),
            Err(_) => (false, json.to_owned()),
        });
        let (has_media, text) = parts.unwrap_or((false, text));
        let number = |index| row.get::<_, i64>(index).ok();
        Self {
            role: sqlite::text(row, 0),
            text,
            has_media,
            time: row.get(2).unwrap_or_default(),
            calls: sqlite::text(row, 3),
            call_id: sqlite::text(row, 4),
            compacted: number(5) == Some(1),
            observed: number(6) == Some(1),
            tokens: number(7).and_then(|tokens| tokens.try_into().ok()),
        }
    }
}

/// Tells a chat's messages from the copies that its compactions made.
#[derive(Default)]
struct History {
    seen: HashSet<String>,
    latest: f64,
    compacted: bool,
}

impl History {
    fn read(
        &mut self,
        message: Message,
        next: Option<f64>,
        session: &Session,
        out: &mut Builder<'_>,
    ) {
        let calls: Vec<ToolCall<'_>> = serde_json::from_str(&message.calls).unwrap_or_default();
        let own = without_summary(&message.text);
        let text = own.unwrap_or(&message.text);
        // A copy's tool result may be pruned, so tool traffic goes by its id alone.
        let id = calls.first().map_or(&*message.call_id, |call| &call.id);
        let is_new = self
            .seen
            .insert(digest([message.role.as_str(), if id.is_empty() { text } else { id }]));
        let in_batch = message.time < self.latest + BATCH_SECONDS
            || next.is_some_and(|next| (next - message.time).abs() < BATCH_SECONDS);
        let is_copy = self.compacted && in_batch && !is_new;
        if own.is_some() && !self.compacted {
            // The originals are gone: what follows the summary belongs to some other request.
            out.end_turn();
        }
        self.latest = self.latest.max(message.time);
        self.compacted |= message.compacted;
        if is_copy || message.observed {
            return;
        }
        match message.role.as_str() {
            "user" if text.is_empty() || starts_with_any(text, NUDGES) => {}
            "user" if text.starts_with(STEERING.0) => {
                without_steering(text).1.iter().for_each(|words| out.steer(words))
            }
            "user" => ask(text, &message, session, out),
            "assistant" if text.starts_with("Operation interrupted") => out.interrupt(),
            "assistant" => {
                out.say(text, true);
                calls.iter().for_each(|call| call.add_to(out));
                out.spend(message.tokens, wire::epoch(message.time));
            }
            "tool" => result(&message.call_id, text, out),
            "system" | "session_meta" => {}
            _ => out.skipped += 1,
        }
    }
}

fn result(id: &str, text: &str, out: &mut Builder<'_>) {
    let (text, messages) = without_steering(text);
    let error = wire::failed(text);
    match error.then(|| refusal(text)).flatten() {
        Some(words) => out.refuse(id, &words),
        None => drop(out.result(id, text.to_owned(), error)),
    }
    messages.iter().for_each(|words| out.steer(words));
}

/// A tool's own result, and the user's messages that the host has appended to it.
fn without_steering(mut text: &str) -> (&str, Vec<&str>) {
    let mut messages = Vec::new();
    while let Some((before, block)) =
        text.trim_end().strip_suffix(STEERING.1).and_then(|rest| rest.rsplit_once(STEERING.0))
    {
        messages.insert(0, block.split_once(']').map_or(block, |(_, words)| words));
        text = before.trim_end();
    }
    (text, messages)
}

/// The reason that the user gave, if a failed call was one that they denied.
fn refusal(result: &str) -> Option<String> {
    let fields: serde_json::Value = serde_json::from_str(result).ok()?;
    let error = fields["error"].as_str()?.strip_prefix("BLOCKED: ")?;
    let verdict = error.split('.').next().unwrap_or_default();
    let reason = between(error, "Reason given by the user: \"", "\". The user has NOT");
    (verdict.contains("denied by user") || verdict.starts_with("User denied"))
        .then(|| reason.unwrap_or_default().to_owned())
}

/// What a message said before a summary was merged into it, if one was.
fn without_summary(text: &str) -> Option<&str> {
    if text.starts_with("[PRIOR CONTEXT") {
        return Some(between(text, "]", "[END OF PRIOR CONTEXT").unwrap_or_default().trim());
    }
    let after =
        text.split_once("--- END OF CONTEXT SUMMARY").and_then(|(_, end)| end.split_once("---"));
    starts_with_any(text, SUMMARIES).then(|| after.map_or("", |(_, after)| after.trim()))
}

fn ask(text: &str, message: &Message, session: &Session, out: &mut Builder<'_>) {
    let text = tagged::within(text, tagged::is_recalled);
    let mut text = text.rsplit_once("\n\n[New message]\n").map_or(text, |(_, new)| new);
    while starts_with_any(text, &["[System note: ", "[Replying to"])
        && let Some((_, after)) = text.split_once("]\n\n")
    {
        text = after;
    }
    let is_notice =
        |text: &str| starts_with_any(text, &["[IMPORTANT: Background", "[ASYNC DELEGATION"]);
    let named =
        text.strip_prefix('[').and_then(|rest| rest.split_once("] ")).filter(|(name, _)| {
            session.is_group && !name.contains('\n') && !name.starts_with("IMPORTANT")
        });
    let (sender, text) = named.map_or((None, text), |(name, text)| (Some(name.to_owned()), text));
    let origin = if is_notice(text) { Origin::Agent } else { session.origin() };
    let (skills, typed) = invoked(text);
    let input = match (origin, skills.first()) {
        (Origin::Person, Some(skill)) => format!("/{} {typed}", skill.name),
        _ if typed.starts_with("[IMPORTANT: You are running as a scheduled") => {
            typed.split_once("]\n\n").map_or(typed, |(_, task)| task).to_owned()
        }
        _ => typed.to_owned(),
    };
    // Row ids and times change when the host rewrites a chat, so there is no key.
    let (input, time) = (input.trim().to_owned(), wire::epoch(message.time));
    let has_media = message.has_media || typed.lines().any(|line| starts_with_any(line, MEDIA));
    out.begin(Request { origin, input, has_media, time, sender, ..Request::default() });
    skills.into_iter().for_each(|skill| out.load(skill));
}

/// The skills that the host put into a request, and the words that were typed beside them.
fn invoked(text: &str) -> (Vec<SkillUse>, &str) {
    if !text.starts_with(INVOKED) {
        return (Vec::new(), text);
    }
    let is_bundle = text.lines().next().is_some_and(|line| line.contains(" skill bundle,"));
    let (blocks, typed) = match text.split_once("\n\n[Loaded as part of the ").filter(|_| is_bundle)
    {
        Some((header, _)) => {
            let typed = header.split_once("\nUser instruction: ").map_or("", |(_, typed)| typed);
            (text.split("\n\n[Loaded as part of the ").skip(1), typed)
        }
        None => {
            let (blocks, typed) = text.rsplit_once(INSTRUCTION).unwrap_or((text, ""));
            (
                blocks.split(INVOKED).skip(1),
                typed.split("\n\n[Runtime note:").next().unwrap_or(typed),
            )
        }
    };
    let skill = |block: &str| {
        let (note, rest) = block.split_once("]\n\n")?;
        Some(match rest.split_once("\n\n[Skill directory: ") {
            Some((body, rest)) => {
                SkillUse::in_folder(rest.split(']').next()?, Load::Invoked).with_text(body)
            }
            None => SkillUse::named(note.split('"').next()?, Load::Invoked).with_text(rest),
        })
    };
    (blocks.filter_map(skill).collect(), typed)
}
