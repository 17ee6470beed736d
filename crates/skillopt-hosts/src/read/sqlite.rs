//! What the readers of hosts' databases share.

use std::collections::BTreeMap;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
pub(crate) use skillopt_store::sqlite::{beside, open};
use skillopt_store::{Error, ErrorKind};

use crate::Host;

/// For each chat of a database, something that changes when the chat does.
pub(crate) type Marks = BTreeMap<String, String>;

/// The columns of `table`: none, if there is no such table.
pub(crate) fn columns(db: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    db.prepare("SELECT name FROM pragma_table_info(?1)")?
        .query_map([table], |row| row.get(0))?
        .collect()
}

/// A select list of `names`, with NULL for those that an older schema lacks.
pub(crate) fn or_null(db: &Connection, table: &str, names: &[&str]) -> rusqlite::Result<String> {
    let present = columns(db, table)?;
    let known = |name: &&str| {
        if present.iter().any(|column| column == name) { name } else { "NULL" }.to_owned()
    };
    Ok(names.iter().map(known).collect::<Vec<_>>().join(", "))
}

/// A column's text or blob. Anything else is empty.
pub(crate) fn bytes<'a>(row: &'a Row<'_>, index: usize) -> &'a [u8] {
    match row.get_ref(index) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => bytes,
        _ => &[],
    }
}

pub(crate) fn text(row: &Row<'_>, index: usize) -> String {
    String::from_utf8_lossy(bytes(row, index)).into_owned()
}

/// Says that a database is of a release that came after ours.
pub(crate) fn newer_schema(host: Host, found: i64, known: i64, readable: bool) -> Error {
    let outcome = match readable {
        true => "it was read as that version, and anything new in it was left out",
        false => "its tables have changed, so it was not read",
    };
    let cause =
        format!("{host}'s schema is version {found}, and this skillopt knows {known}: {outcome}");
    Error::new(ErrorKind::NewerFormat, cause).with_hint("upgrade skillopt")
}

pub(crate) fn unreadable(host: Host, error: &rusqlite::Error) -> Error {
    Error::invalid(format!("cannot read it as a database of {host}: {error}"))
        .with_hint("import again later; if it still fails, check that the host itself can open it")
}
