//! The SQLite file. Each change is one transaction, and a file that is not ours is never written.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use rusqlite::types::Type;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Row, Transaction, TransactionBehavior, params,
};
use serde::Serialize;
use skillopt_store::redact::Redactor;
use skillopt_store::text::{fold, shorten};
use skillopt_store::{Error, ErrorKind, Result, fs};

use super::{Lesson, Standing};
use crate::{Signature, pattern};

const FORMAT: i64 = 1;
/// "SkOp" in the file's header, since other programs have a version 1 too.
const APPLICATION: i64 = 0x536b_4f70;
const MAX_TEXT_CHARS: usize = 2_000;
const SCHEMA: &str = "
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    category TEXT NOT NULL,
    error_signature TEXT NOT NULL,
    trigger_context TEXT NOT NULL,
    solution TEXT NOT NULL,
    patch TEXT NOT NULL,
    source_spec TEXT NOT NULL,
    created_at TEXT NOT NULL,
    hit_count INTEGER NOT NULL,
    last_hit_at TEXT,
    miss_count INTEGER NOT NULL,
    streak INTEGER NOT NULL,
    status TEXT NOT NULL,
    -- Derived from error_signature, for the index.
    error_type TEXT NOT NULL,
    keyword_sketch INTEGER NOT NULL,
    shape_sketch INTEGER NOT NULL
);
CREATE INDEX lookup ON lessons (error_type, status, category, keyword_sketch, shape_sketch);
-- The offers whose outcome is counted, so that a resumed run counts none twice.
CREATE TABLE offers (occasion TEXT PRIMARY KEY) WITHOUT ROWID;";

/// An open lessons store.
#[derive(Debug)]
pub struct Lessons {
    pub(super) db: Connection,
    path: PathBuf,
}

/// How many lessons there are of each standing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LessonCounts {
    /// Offered at once.
    pub active: usize,
    /// Not yet confirmed.
    pub probation: usize,
    /// No longer offered.
    pub retired: usize,
}

impl Lessons {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            path.parent().map_or(Ok(()), fs::create_private_dir)?;
            hide_from_git(path)?;
            fs::open_private(path)?;
        }
        Self::connect(Connection::open(path), path)
    }

    pub(crate) fn open_if_any(path: &Path) -> Result<Self> {
        match path.metadata().is_ok_and(|file| file.len() > 0) {
            true => Self::open(path),
            false => Self::connect(Connection::open_in_memory(), path),
        }
    }

    fn connect(db: rusqlite::Result<Connection>, path: &Path) -> Result<Self> {
        let store = Self { db: db.map_err(|e| trouble(path, &e))?, path: path.into() };
        let marks = store.attempt(|db| {
            db.busy_timeout(Duration::from_secs(30))?;
            let read = |name| db.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
            let marks = || read("user_version").and_then(|v| Ok((read("application_id")?, v)));
            if marks()? == (0, 0) {
                let change = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
                if !db.prepare("SELECT 1 FROM sqlite_master")?.exists([])? {
                    db.execute_batch(SCHEMA)?;
                    db.pragma_update(None, "application_id", APPLICATION)?;
                    db.pragma_update(None, "user_version", FORMAT)?;
                }
                change.commit()?;
            }
            marks()
        })?;
        match marks {
            (APPLICATION, FORMAT) => Ok(store),
            (APPLICATION, version @ FORMAT..) => {
                Err(Error::newer_format(version as u64, FORMAT as u64).in_file(path))
            }
            _ => Err(Error::invalid("this database was made by another program")
                .in_file(path)
                .with_hint("point `memory.store` at a new file; `skillopt lessons import --help` shows how to fill it")),
        }
    }

    /// Reads the whole file, so that damage shows before any work depends on it.
    pub(crate) fn check(&self) -> Result<()> {
        let verdict: String =
            self.attempt(|db| db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        if verdict == "ok" { Ok(()) } else { Err(damaged(&self.path, &verdict)) }
    }

    /// Stores lessons without their secrets, all or none, and gives their ids.
    pub fn add(&self, lessons: &[Lesson], redactor: &Redactor) -> Result<Vec<String>> {
        self.change(|db| {
            let mut insert = db.prepare(
                "INSERT INTO lessons VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?;
            let clean = |text: &str| shorten(&redactor.text(text), MAX_TEXT_CHARS).into_owned();
            let ids = lessons.iter().map(|lesson| {
                let signature = lesson.error_signature.clone();
                let Signature { keyword, shape, clues, .. } = &lesson.error_signature;
                let (keyword, shape) = (clean(keyword), clean(shape));
                let clues = clues.iter().map(|clue| clean(clue)).collect();
                let signature = Signature { keyword, shape, clues, ..signature }.normalised();
                let sketch = signature.sketch();
                insert.insert(params![
                    fold(&lesson.category),
                    serde_json::json!(signature).to_string(),
                    clean(&lesson.trigger_context),
                    clean(&lesson.solution),
                    clean(&lesson.patch),
                    clean(&lesson.source_spec),
                    stamp(lesson.created_at),
                    lesson.hit_count,
                    lesson.last_hit_at.map(stamp),
                    lesson.miss_count,
                    lesson.streak,
                    lesson.status.name(),
                    signature.error_type,
                    sketch.keyword,
                    sketch.shape,
                ])
            });
            ids.map(|number| number.map(id)).collect()
        })
    }

    /// The newest lessons, at most `limit` of them, of one category or of all.
    pub fn list(&self, category: Option<&str>, limit: usize) -> Result<Vec<Lesson>> {
        self.attempt(|db| {
            db.prepare("SELECT * FROM lessons WHERE ?1 IS NULL OR category = ?1 ORDER BY id DESC")?
                .query_map([category.map(fold)], lesson)?
                .take(limit)
                .collect()
        })
    }

    /// The lesson with this id or number.
    pub fn get(&self, id: &str) -> Result<Option<Lesson>> {
        self.attempt(|db| fetch(db, number(id)))
    }

    /// How many lessons there are.
    pub fn counts(&self) -> Result<LessonCounts> {
        let count = |status: Standing| {
            let sql = "SELECT count(*) FROM lessons WHERE status = ?";
            self.attempt(|db| db.query_row(sql, [status.name()], |row| row.get::<_, u32>(0)))
        };
        let [probation, active, retired] = Standing::ALL.map(|s| count(s).map(|n| n as usize));
        Ok(LessonCounts { active: active?, probation: probation?, retired: retired? })
    }

    /// The lessons that have gone unused for too long, or were retired a while ago.
    pub fn stale(&self, now: DateTime<Utc>) -> Result<Vec<Lesson>> {
        self.attempt(|db| {
            db.prepare("SELECT * FROM lessons")?
                .query_map([], lesson)?
                .filter(|lesson| lesson.as_ref().map_or(true, |lesson| lesson.is_stale(now)))
                .collect()
        })
    }

    /// Deletes these lessons.
    pub fn remove(&self, lessons: &[Lesson]) -> Result<()> {
        self.change(|db| {
            let mut delete = db.prepare("DELETE FROM lessons WHERE id = ?")?;
            lessons.iter().try_for_each(|lesson| delete.execute([number(&lesson.id)]).map(drop))
        })
    }

    /// Counts what came of offering a lesson, once for each `occasion`.
    pub(crate) fn count_offer(
        &self,
        id: &str,
        occasion: &str,
        helped: bool,
        now: DateTime<Utc>,
    ) -> Result<()> {
        self.change(|db| {
            let is_new = db.execute("INSERT OR IGNORE INTO offers VALUES (?)", [occasion])? > 0;
            let Some(mut lesson) = fetch(db, number(id))?.filter(|_| is_new) else { return Ok(()) };
            lesson.was_offered(helped, now);
            let Lesson { hit_count, last_hit_at, miss_count, streak, status, .. } = lesson;
            db.execute(
                "UPDATE lessons SET (hit_count, last_hit_at, miss_count, streak, status)
                 = (?, ?, ?, ?, ?) WHERE id = ?",
                params![
                    hit_count,
                    last_hit_at.map(stamp),
                    miss_count,
                    streak,
                    status.name(),
                    number(id)
                ],
            )
            .map(drop)
        })
    }

    pub(super) fn attempt<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        work(&self.db).map_err(|e| trouble(&self.path, &e))
    }

    fn change<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.attempt(|db| {
            let change = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let result = work(db)?;
            change.commit().map(|()| result)
        })
    }
}

/// Lessons quote code. In a folder that was there already, git goes on seeing everything else.
fn hide_from_git(store: &Path) -> Result<()> {
    let file = store.with_file_name(".gitignore");
    let name = store.file_name().unwrap_or_default().to_string_lossy();
    let name = pattern!(r"[\\*?\[ ]").replace_all(&name, r"\$0");
    let ours = format!("# skillopt: lessons quote private code\n/{name}\n/{name}-journal\n");
    let lines = match std::fs::read(&file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    {
        Ok(text) if text == "*\n" || text.contains(&ours) => return Ok(()),
        Ok(_) => format!("\n{ours}"),
        Err(_) => ours,
    };
    fs::append(&file, lines.as_bytes())
}

pub(super) fn fetch(db: &Connection, number: i64) -> rusqlite::Result<Option<Lesson>> {
    db.query_row("SELECT * FROM lessons WHERE id = ?", [number], lesson).optional()
}

pub(super) fn lesson(row: &Row<'_>) -> rusqlite::Result<Lesson> {
    fn parsed<T, E: std::error::Error + Send + Sync + 'static>(
        value: Result<T, E>,
    ) -> rusqlite::Result<T> {
        value.map_err(|e| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, e.into()))
    }
    let text = |name: &str| row.get::<_, String>(name);
    let last_hit_at: Option<String> = row.get("last_hit_at")?;
    Ok(Lesson {
        id: id(row.get("id")?),
        category: text("category")?,
        error_signature: parsed(serde_json::from_str(&text("error_signature")?))?,
        trigger_context: text("trigger_context")?,
        solution: text("solution")?,
        patch: text("patch")?,
        source_spec: text("source_spec")?,
        created_at: parsed(text("created_at")?.parse())?,
        hit_count: row.get("hit_count")?,
        last_hit_at: parsed(last_hit_at.map(|at| at.parse()).transpose())?,
        miss_count: row.get("miss_count")?,
        streak: row.get("streak")?,
        status: parsed(serde_json::from_value(text("status")?.into()))?,
    })
}

fn id(number: i64) -> String {
    format!("lesson_{number:04}")
}

/// No lesson has the number 0.
fn number(id: &str) -> i64 {
    id.trim_start_matches("lesson_").parse().unwrap_or(0)
}

fn stamp(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn trouble(path: &Path, error: &rusqlite::Error) -> Error {
    use ErrorCode::*;
    let (kind, hint) = match error.sqlite_error_code() {
        Some(DatabaseBusy | DatabaseLocked) => {
            (ErrorKind::Conflict, "close the program that has it open")
        }
        Some(CannotOpen | ReadOnly | PermissionDenied | DiskFull | SystemIoFailure) => {
            (ErrorKind::Io, "check its permissions, and that the disk has room")
        }
        _ => return damaged(path, &error.to_string()),
    };
    Error::new(kind, format!("cannot use the lessons database: {error}"))
        .in_file(path)
        .with_hint(hint)
}

fn damaged(path: &Path, how: &str) -> Error {
    let how = skillopt_store::text::one_line(how);
    Error::invalid(format!("the lessons database is damaged: {how}")).in_file(path).with_hint(
        "it was left as it is; restore a copy, try `sqlite3 FILE .recover`, or move it away to \
         start with no lessons",
    )
}
