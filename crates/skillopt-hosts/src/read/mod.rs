//! What the hosts' readers share. Each speaks to a [`Builder`], which makes the turns.

pub(crate) mod builder;
mod code_mode;
pub(crate) mod javascript;
pub(crate) mod lines;
pub(crate) mod messages;
mod shell;
pub(crate) mod skill_use;
mod sniff;
pub(crate) mod sqlite;
pub(crate) mod tagged;
pub(crate) mod wire;

use std::path::Path;

use rusqlite::Connection;
use skillopt_store::{Error, Result};

pub(crate) use self::builder::{Branch, Builder, Sink};
pub(crate) use self::sniff::{Keys, is_database, recognise_database, recognise_lines};
pub(crate) use self::sqlite::{Marks, beside};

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

impl Outcome {
    /// The end of a file that is only appended to. A compressed one is not `seekable`.
    pub fn appended_to(seekable: bool, out: &mut Builder<'_>) -> Self {
        Self { resumable: seekable.then(|| std::mem::take(&mut out.branch)), ..Self::default() }
    }
}

/// A host's SQLite schema.
pub(crate) struct Database {
    /// What the host calls the file.
    pub file_name: &'static str,
    /// Tables and columns by which it is known under another name.
    pub columns: &'static [(&'static str, &'static str)],
    /// The newest version that is known.
    pub known: i64,
    pub version: fn(&Connection) -> rusqlite::Result<i64>,
    /// Reads the chats whose marks have changed, and gives the marks of all.
    pub read: fn(&Connection, &Marks, &mut Builder<'_>) -> rusqlite::Result<Marks>,
}

/// Starts the chat in the file at `path`, and gives the offset to read from.
pub(crate) fn start_file(path: &Path, start: Start, out: &mut Builder<'_>) -> u64 {
    out.start_chat(&path.file_stem().unwrap_or_default().to_string_lossy());
    out.branch = start.branch;
    if start.offset > 0 {
        out.resume_conversation();
    }
    start.offset
}

/// Hosts raise their schema's version often, and seldom for the tables that we read. So a newer
/// one is tried, and reported either way.
pub(crate) fn database(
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
