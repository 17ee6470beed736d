//! Tells which host wrote a file, from its first records.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use skillopt_store::Result;

use super::wire::Text;
use super::{Database, lines, sqlite};

/// How many lines may say nothing of their host before a file counts as something else.
const MAX_LINES: usize = 200;

/// The keys of a record that give its host away.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Keys<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    #[serde(rename = "_type")]
    pub private_kind: Text<'a>,
    role: Text<'a>,
    pub session_id: Option<IgnoredAny>,
    pub payload: Option<IgnoredAny>,
    pub message: Option<IgnoredAny>,
    messages: Option<IgnoredAny>,
}

impl Keys<'_> {
    /// Whether it is an OpenAI-style message, or a list of them.
    pub fn is_plain_message(&self) -> bool {
        !self.role.is_empty() || self.messages.is_some()
    }

    /// Its `type`. That of a plain message says nothing of its host.
    pub fn kind(&self) -> &str {
        if self.is_plain_message() { "" } else { &self.kind }
    }
}

pub(crate) fn is_database(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending == "db" || ending == "sqlite" || ending == "sqlite3")
}

/// What `recognise` makes of the first record that it knows.
pub(crate) fn recognise_lines<T>(
    path: &Path,
    recognise: impl Fn(&Keys<'_>) -> Option<T>,
) -> Result<Option<T>> {
    let (mut found, mut lines) = (None, 0);
    lines::for_each(path, 0, |line| {
        let text = String::from_utf8_lossy(line.bytes.unwrap_or_default());
        found = serde_json::from_str(&text).ok().as_ref().and_then(&recognise);
        lines += 1;
        found.is_none() && lines < MAX_LINES
    })?;
    Ok(found)
}

/// The one of `schemas` that the database at `path` has.
pub(crate) fn recognise_database<T: Copy>(path: &Path, schemas: &[(T, &Database)]) -> Option<T> {
    // By name first, so that a damaged or newer database is reported rather than passed over.
    let name = path.file_name()?.to_str()?;
    let found = schemas.iter().find(|(_, schema)| schema.file_name == name).or_else(|| {
        let db = sqlite::open(path).ok()?;
        let has = |&(table, column): &(&str, &str)| {
            sqlite::columns(&db, table).is_ok_and(|all| all.iter().any(|c| c == column))
        };
        schemas.iter().find(|(_, schema)| schema.columns.iter().all(has))
    });
    found.map(|&(owner, _)| owner)
}
