//! Tells which host wrote a file, from its first records.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use skillopt_store::Result;

use super::wire::Text;
use super::{claude, lines, sqlite};
use crate::Host;

/// How many lines may say nothing of their host before a file counts as something else.
const MAX_LINES: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Keys<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    #[serde(rename = "_type")]
    nanobot_kind: Text<'a>,
    role: Text<'a>,
    session_id: Option<IgnoredAny>,
    payload: Option<IgnoredAny>,
    message: Option<IgnoredAny>,
    messages: Option<IgnoredAny>,
}

pub(crate) fn is_database(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending == "db" || ending == "sqlite" || ending == "sqlite3")
}

/// The host that wrote the file at `path`, if it is a transcript.
pub(crate) fn sniff(path: &Path) -> Result<Option<Host>> {
    if is_database(path) {
        return Ok(sniff_database(path));
    }
    let (mut host, mut lines) = (None, 0);
    lines::for_each(path, 0, |line| {
        let text = String::from_utf8_lossy(line.bytes.unwrap_or_default());
        host = serde_json::from_str(&text).ok().as_ref().and_then(host_of);
        lines += 1;
        host.is_none() && lines < MAX_LINES
    })?;
    Ok(host)
}

fn host_of(keys: &Keys<'_>) -> Option<Host> {
    match &*keys.kind {
        _ if &*keys.nanobot_kind == "metadata" => Some(Host::Nanobot),
        _ if !keys.role.is_empty() || keys.messages.is_some() => Some(Host::Messages),
        "session_meta" | "response_item" | "event_msg" if keys.payload.is_some() => {
            Some(Host::Codex)
        }
        "session" => Some(Host::OpenClaw),
        "message" if keys.message.is_some() => Some(Host::OpenClaw),
        "user" | "assistant" if keys.message.is_some() => Some(Host::ClaudeCode),
        kind if keys.session_id.is_some() && claude::is_known(kind) => Some(Host::ClaudeCode),
        _ => None,
    }
}

fn sniff_database(path: &Path) -> Option<Host> {
    // By name first, so that a damaged or newer database is reported rather than passed over.
    match path.file_name()?.to_str()? {
        "state.db" => Some(Host::Hermes),
        "openclaw-agent.sqlite" => Some(Host::OpenClaw),
        _ => {
            let db = sqlite::open(path).ok()?;
            let has = |table, column| {
                sqlite::columns(&db, table).is_ok_and(|all| all.iter().any(|c| c == column))
            };
            let hermes = has("messages", "tool_calls") && has("sessions", "source");
            has("transcript_events", "event_json")
                .then_some(Host::OpenClaw)
                .or(hermes.then_some(Host::Hermes))
        }
    }
}
