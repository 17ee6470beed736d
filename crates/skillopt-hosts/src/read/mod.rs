//! One reader for each host. They all speak to a [`Builder`], which makes the turns.

mod builder;
mod claude;
mod code_mode;
mod codex;
mod hermes;
mod javascript;
mod lines;
mod messages;
mod nanobot;
mod openclaw;
mod shell;
mod skill_use;
mod sniff;
mod sqlite;
mod tagged;
mod wire;

use std::path::Path;

use rusqlite::Connection;
use skillopt_store::redact::Redactor;
use skillopt_store::{Error, Result};

use self::builder::Builder;
pub(crate) use self::builder::{Branch, Sink};
pub(crate) use self::sniff::{is_database, sniff};
pub(crate) use self::sqlite::{Marks, beside};
use crate::Host;

/// How much of a transcript an earlier read has covered.
#[derive(Default)]
pub(crate) struct Start {
    /// The offset of a turn, in a file that is only appended to.
    pub offset: u64,
    /// The branch that leads to that turn.
    pub branch: Branch,
    /// The chats of a database.
    pub marks: Marks,
}

/// What a read found besides turns.
#[derive(Default)]
pub(crate) struct Outcome {
    pub skipped: u64,
    /// Something that the user should know, though the transcript was read.
    pub warning: Option<Error>,
    /// The live branch, if a later read may start in the middle of the file.
    pub resumable: Option<Branch>,
    pub marks: Marks,
}

/// A host's SQLite schema.
struct Database {
    /// The newest version that is known.
    known: i64,
    version: fn(&Connection) -> rusqlite::Result<i64>,
    /// Reads the chats whose marks have changed, and gives the marks of all.
    read: fn(&Connection, &Marks, &mut Builder<'_>) -> rusqlite::Result<Marks>,
}

/// Gives `sink` the turns of the transcript at `path` that come after `start`.
pub(crate) fn read(
    host: Host,
    path: &Path,
    start: Start,
    redactor: &Redactor,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let mut out = Builder::new(host, redactor, sink);
    let outcome = match host {
        Host::Hermes => database(&hermes::DATABASE, path, &start.marks, &mut out),
        Host::OpenClaw if is_database(path) => {
            database(&openclaw::DATABASE, path, &start.marks, &mut out)
        }
        _ => file(host, path, start, &mut out),
    }?;
    out.end_chat();
    let warning = outcome.warning.or(out.warning.map(|warning| warning.in_file(path)));
    Ok(Outcome { skipped: out.skipped, warning, ..outcome })
}

fn file(host: Host, path: &Path, start: Start, out: &mut Builder<'_>) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    out.start_chat(&path.file_stem().unwrap_or_default().to_string_lossy());
    out.branch = start.branch;
    if start.offset > 0 {
        out.resume_conversation();
    }
    let resumable = match host {
        Host::ClaudeCode => {
            out.chat.name = claude::chat_name(path);
            lines::read(path, start.offset, &mut claude::Claude::default(), out)?
        }
        Host::Codex => {
            let mut format = codex::Codex::default();
            if start.offset > 0 {
                lines::for_each(path, 0, |line| {
                    line.bytes.is_some_and(|it| format.header(it, out))
                })?;
            }
            lines::read(path, start.offset, &mut format, out)?
        }
        Host::OpenClaw => {
            let mut format = openclaw::OpenClaw::default();
            out.chat.name = openclaw::chat_name(path);
            lines::read(path, 0, &mut format, out)?;
            let newer = format.version.filter(|&found| found > openclaw::KNOWN_HEADER);
            let warn = |found| sqlite::newer_schema(host, found, openclaw::KNOWN_HEADER, true);
            outcome.warning = newer.map(|found| warn(found).in_file(path));
            false
        }
        Host::Nanobot => {
            out.folder = nanobot::workspace(path);
            lines::read(path, 0, &mut nanobot::Nanobot::default(), out)?;
            false
        }
        Host::Hermes | Host::Messages => {
            lines::read(path, 0, &mut messages::Messages::default(), out)?;
            false
        }
    };
    outcome.resumable = resumable.then(|| std::mem::take(&mut out.branch));
    Ok(outcome)
}

/// Hosts raise their schema's version often, and seldom for the tables that we read. So a newer
/// one is tried, and reported either way.
fn database(
    schema: &Database,
    path: &Path,
    known: &Marks,
    out: &mut Builder<'_>,
) -> Result<Outcome> {
    let host = out.chat.host;
    let db = sqlite::open(path).map_err(|e| sqlite::unreadable(host, &e).in_file(path))?;
    let newer = (schema.version)(&db).ok().filter(|&found| found > schema.known);
    let warn =
        |found, readable| sqlite::newer_schema(host, found, schema.known, readable).in_file(path);
    match ((schema.read)(&db, known, out), newer) {
        (Ok(marks), _) => Ok(Outcome {
            marks,
            warning: newer.map(|found| warn(found, true)),
            ..Outcome::default()
        }),
        (Err(_), Some(found)) => Err(warn(found, false)),
        (Err(error), None) => Err(sqlite::unreadable(host, &error).in_file(path)),
    }
}
