//! Reads a host's database while the host runs, without writing a byte or holding it up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};
use skillopt_base::{Error, ErrorKind};

use crate::Host;

/// For each chat of a database, something that changes when the chat does.
pub(crate) type Marks = BTreeMap<String, String>;

/// The file beside the database that ends in `suffix`.
pub(crate) fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Even a read-only connection creates `-wal` and `-shm` files and writes to the second, so each
/// state that a database can be found in needs its own way in.
pub(super) fn open(path: &Path) -> rusqlite::Result<Connection> {
    let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (logged, shared) = (beside(&path, "-wal").exists(), beside(&path, "-shm").exists());
    let options = match (logged, shared) {
        (true, true) => "readonly_shm=1",
        // A copy: nobody has it open, and the log's index is built in memory.
        (true, false) if cfg!(windows) => "vfs=win32-none",
        (true, false) => "vfs=unix-none",
        (false, _) => "immutable=1",
    };
    let escape = |&byte: &u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).into()
        }
        _ => format!("%{byte:02x}"),
    };
    let name: String = path.as_os_str().as_encoded_bytes().iter().map(escape).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{name}?{options}"), flags)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.busy_timeout(Duration::from_secs(2))?;
    if logged && !shared {
        db.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    Ok(db)
}

/// The columns of `table`: none, if there is no such table.
pub(super) fn columns(db: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    db.prepare("SELECT name FROM pragma_table_info(?1)")?
        .query_map([table], |row| row.get(0))?
        .collect()
}

/// A select list of `names`, with NULL for those that an older schema lacks.
pub(super) fn or_null(db: &Connection, table: &str, names: &[&str]) -> rusqlite::Result<String> {
    let present = columns(db, table)?;
    let known = |name: &&str| {
        if present.iter().any(|column| column == name) { name } else { "NULL" }.to_owned()
    };
    Ok(names.iter().map(known).collect::<Vec<_>>().join(", "))
}

/// A column's text or blob. Anything else is empty.
pub(super) fn bytes<'a>(row: &'a Row<'_>, index: usize) -> &'a [u8] {
    match row.get_ref(index) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => bytes,
        _ => &[],
    }
}

pub(super) fn text(row: &Row<'_>, index: usize) -> String {
    String::from_utf8_lossy(bytes(row, index)).into_owned()
}

/// Says that a database is of a release that came after ours.
pub(super) fn newer_schema(host: Host, found: i64, known: i64, readable: bool) -> Error {
    let outcome = match readable {
        true => "it was read as that version, and anything new in it was left out",
        false => "its tables have changed, so it was not read",
    };
    let cause =
        format!("{host}'s schema is version {found}, and this skillopt knows {known}: {outcome}");
    Error::new(ErrorKind::NewerFormat, cause).with_hint("upgrade skillopt")
}

pub(super) fn unreadable(host: Host, error: &rusqlite::Error) -> Error {
    Error::invalid(format!("cannot read it as a database of {host}: {error}"))
        .with_hint("import again later; if it still fails, check that the host itself can open it")
}
