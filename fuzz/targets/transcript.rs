//! Transcripts of every host. The way in which a file was saved changes no turn, and a second
//! import finds nothing new.
//!
//! The first byte picks the reader, and JSON Lines follow. For a database, each line is a row.

use std::path::Path;

use rusqlite::{Connection, params};
use serde_json::Value;
use skillopt_core::Workspace;
use skillopt_hosts::fuzzing::turns;
use skillopt_hosts::{Chats, Host, Store};

pub fn fuzz(data: &[u8]) {
    let Some((reader, data)) = data.split_first() else { return };
    let dir = crate::scratch();
    let (host, name) = match reader % 7 {
        0 => (Host::ClaudeCode, "chat.jsonl"),
        1 => (Host::Codex, "chat.jsonl"),
        2 => (Host::Nanobot, "chat.jsonl"),
        3 => (Host::OpenClaw, "chat.jsonl"),
        4 => (Host::Messages, "chat.jsonl"),
        5 => (Host::OpenClaw, "openclaw-agent.sqlite"),
        _ => (Host::Hermes, "state.db"),
    };
    let path = dir.join(name);
    let is_lines = name.ends_with(".jsonl");
    match is_lines {
        true => write(&path, data),
        false => database(host, &path, data).expect("the rows can be stored"),
    }
    let Ok((found, skills)) = turns(host, &path) else { return };
    import(&dir, &path, &skills);
    // The decoder sees no byte order mark in a file of two bytes, which is then refused.
    if let Some(saved) = crate::as_on_windows(data).filter(|_| is_lines && !data.is_empty()) {
        write(&path, &saved);
        assert_eq!(turns(host, &path), Ok((found, skills)));
    }
}

fn write(path: &Path, bytes: &[u8]) {
    let folder = path.parent().expect("a file has a folder");
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, bytes)).expect("it writes");
}

/// Imports into a workspace that has the skills which the chat names.
fn import(dir: &Path, transcript: &Path, skills: &[String]) {
    let is_plain = |name: &&String| {
        (1..64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let Some(name) = skills.iter().find(is_plain) else { return };
    write(&dir.join("home/skills").join(name).join("SKILL.md"), b"# Steps\nAnswer.\n");
    let Ok(stores) = Store::detect(transcript, None) else { return };
    let (workspace, chats) = (Workspace::open(dir.join("home")), Chats::new(stores));
    let workspace = workspace.expect("the workspace opens");
    let first = workspace.import(&chats).expect("a transcript cannot stop an import");
    if first.total().imported == 0 {
        return;
    }
    // Without its cursors, the import reads everything again.
    std::fs::remove_file(dir.join("home/.skillopt/import.json"))
        .expect("the import left its cursors");
    let again = workspace.import(&chats).expect("a transcript cannot stop an import");
    assert_eq!(again.total().imported, 0);
}

fn database(host: Host, path: &Path, lines: &[u8]) -> rusqlite::Result<()> {
    let db = Connection::open(path)?;
    db.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN")?;
    db.execute_batch(match host {
        Host::Hermes => {
            "CREATE TABLE sessions (id PRIMARY KEY, source, parent_session_id, end_reason);
             CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls,
                 tool_call_id, timestamp, compacted, token_count)"
        }
        _ => "CREATE TABLE transcript_events (session_id, seq INTEGER PRIMARY KEY, event_json)",
    })?;
    for line in lines.split(|&byte| byte == b'\n') {
        if host != Host::Hermes {
            db.execute("INSERT INTO transcript_events VALUES ('s', NULL, ?1)", [line])?;
        } else if let Ok(row) = serde_json::from_slice::<Value>(line) {
            let text = |key: &str| row[key].as_str().unwrap_or_default();
            let session = ["session_id", "source", "parent_session_id", "end_reason"].map(text);
            db.execute("INSERT OR IGNORE INTO sessions VALUES (?1, ?2, ?3, ?4)", session)?;
            let [role, content, calls, id] =
                ["role", "content", "tool_calls", "tool_call_id"].map(text);
            let [compacted, tokens] = ["compacted", "token_count"].map(|key| row[key].as_i64());
            let time = row["timestamp"].as_f64();
            db.execute(
                "INSERT INTO messages VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
                params![session[0], role, content, calls, id, time, compacted, tokens],
            )?;
        }
    }
    db.execute_batch("COMMIT")
}
