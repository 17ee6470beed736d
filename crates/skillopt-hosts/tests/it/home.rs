//! A scratch home folder with one workspace, and chats in any host's store.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};
use serde_json::Value;
use skillopt_core::{Case, ImportReport, Workspace};
use skillopt_hosts::{Chats, Environment, Store};

use crate::formats::{self, SKILL, Step};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Claude,
    Codex,
    Nanobot,
    OpenClawLines,
    OpenClaw,
    Hermes,
    Messages,
}

impl Format {
    pub const LINES: [Self; 5] =
        [Self::Claude, Self::Codex, Self::Nanobot, Self::OpenClawLines, Self::Messages];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::LINES.into_iter().chain([Self::OpenClaw, Self::Hermes])
    }

    /// Its workspace and its transcript.
    fn places(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => (".claude", ".claude/projects/p/s.jsonl"),
            Self::Codex => (".agents", ".codex/sessions/2026/01/02/rollout.jsonl"),
            Self::Nanobot => (".nanobot/workspace", ".nanobot/sessions/w/s.jsonl"),
            Self::OpenClawLines => {
                (".openclaw/workspace", ".openclaw/agents/main/sessions/s.jsonl")
            }
            Self::OpenClaw => {
                (".openclaw/workspace", ".openclaw/agents/main/agent/openclaw-agent.sqlite")
            }
            Self::Hermes => (".hermes", ".hermes/state.db"),
            Self::Messages => ("bot", "logs/chat.jsonl"),
        }
    }
}

pub struct Home {
    _dir: tempfile::TempDir,
    pub path: PathBuf,
    pub format: Format,
    pub workspace: PathBuf,
    pub transcript: PathBuf,
    /// The folder of the skill `news`.
    pub news: String,
}

impl Home {
    pub fn new(format: Format) -> Self {
        let dir = tempfile::Builder::new().prefix("家 #100%").tempdir().unwrap();
        let path = dir.path().canonicalize().unwrap();
        let (workspace, transcript) = format.places();
        let (workspace, transcript) = (path.join(workspace), path.join(transcript));
        fs::create_dir_all(transcript.parent().unwrap()).unwrap();
        Self { news: add_skill(&workspace, "news"), _dir: dir, path, format, workspace, transcript }
    }

    pub fn rows(&self, steps: &[Step<'_>]) -> Vec<Value> {
        let cwd = self.workspace.to_str().unwrap();
        match self.format {
            Format::Claude => formats::claude(steps, cwd),
            Format::Codex => formats::codex(steps, cwd),
            Format::Nanobot => formats::nanobot(steps),
            Format::OpenClawLines | Format::OpenClaw => formats::openclaw(steps, cwd),
            Format::Hermes | Format::Messages => {
                formats::messages(steps, self.format == Format::Hermes)
            }
        }
    }

    /// Replaces the chat.
    pub fn chat(&self, steps: &[Step<'_>]) {
        self.write(&self.rows(steps));
    }

    pub fn write(&self, rows: &[Value]) {
        if Format::LINES.contains(&self.format) {
            return fs::write(&self.transcript, formats::lines(rows)).unwrap();
        }
        let db = self.database();
        let table = if self.format == Format::Hermes { "messages" } else { "transcript_events" };
        db.execute(&format!("DELETE FROM {table}"), []).unwrap();
        self.insert(&db, "s", rows);
    }

    /// The host's own connection.
    pub fn database(&self) -> Connection {
        let db = Connection::open(&self.transcript).unwrap();
        let schema = match self.format {
            Format::Hermes => {
                "CREATE TABLE IF NOT EXISTS schema_version AS SELECT 22 AS version;
                 CREATE TABLE IF NOT EXISTS sessions (id PRIMARY KEY, source, parent_session_id, end_reason, chat_type);
                 CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content,
                     tool_calls, tool_call_id, timestamp REAL, compacted DEFAULT 0);"
            }
            _ => {
                "PRAGMA user_version = 23;
                 CREATE TABLE IF NOT EXISTS transcript_events (session_id, seq INTEGER PRIMARY KEY, event_json, event_zstd);"
            }
        };
        db.execute_batch(&format!("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; {schema}"))
            .unwrap();
        db
    }

    pub fn insert(&self, db: &Connection, session: &str, rows: &[Value]) {
        for row in rows {
            if self.format == Format::Hermes {
                db.execute(
                    "INSERT OR IGNORE INTO sessions (id, source) VALUES (?1, 'cli')",
                    [session],
                )
                .unwrap();
                let sql = "INSERT INTO messages (session_id, role, content, tool_calls, tool_call_id, timestamp)
                           VALUES (?1, ?2 ->> 'role', ?2 ->> 'content', ?2 ->> 'tool_calls', ?2 ->> 'tool_call_id',
                                   unixepoch(?2 ->> 'timestamp'))";
                db.execute(sql, [session, &row.to_string()]).unwrap();
            } else {
                let json = row.to_string();
                let packed = json
                    .contains("toolResult")
                    .then(|| zstd::encode_all(json.as_bytes(), 1).unwrap());
                let sql = "INSERT INTO transcript_events (session_id, event_json, event_zstd) VALUES (?1, ?2, ?3)";
                db.execute(sql, params![session, packed.is_none().then_some(json), packed])
                    .unwrap();
            }
        }
    }

    pub fn report(&self) -> ImportReport {
        let stores = match self.format {
            Format::Messages => Store::detect(self.transcript.parent().unwrap(), None).unwrap(),
            _ => Environment::new(&self.path).discover(),
        };
        Workspace::open(&self.workspace).unwrap().import(&Chats::new(stores)).unwrap()
    }

    /// How many cases were new, and how many were updated.
    #[track_caller]
    pub fn import(&self) -> (usize, usize) {
        let report = self.report();
        assert_eq!(report.problems, [], "{:?}", self.format);
        (report.total().imported, report.total().updated)
    }

    /// The cases of `news` after an import, oldest first.
    #[track_caller]
    pub fn cases(&self) -> Vec<Case> {
        self.import();
        cases(&self.workspace, "news")
    }
}

pub fn cases(workspace: &Path, skill: &str) -> Vec<Case> {
    let mut cases =
        Workspace::open(workspace).unwrap().skill(skill).unwrap().cases().unwrap().cases;
    cases.sort_by_key(|case| case.timestamp);
    cases
}

pub fn add_skill(workspace: &Path, name: &str) -> String {
    let folder = workspace.join("skills").join(name);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("SKILL.md"), SKILL).unwrap();
    folder.to_str().unwrap().to_owned()
}

/// Each case's request and the user's next words.
pub fn pairs(cases: &[Case]) -> Vec<(&str, Option<&str>)> {
    cases.iter().map(|case| (case.input.as_str(), case.user_followup.as_deref())).collect()
}

pub const ASK: &str = "Brief me on today's news.";
pub const WRONG: &str = "No, that's wrong. Those stories are from last week.";
pub const OTHER: &str = "How tall is Mount Fuji?";

/// A task of two turns, then a new topic.
pub fn story(news: &str) -> [Step<'_>; 10] {
    use Step::*;
    [
        Ask(ASK),
        Load(news),
        Run("no feed", 1),
        Run("old stories", 0),
        Say("1. Old."),
        Ask(WRONG),
        Run("new stories", 0),
        Say("1. New."),
        Ask(OTHER),
        Say("3,776 m."),
    ]
}
