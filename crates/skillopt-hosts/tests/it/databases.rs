//! Hosts that keep their chats in SQLite.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::json;
use skillopt_core::ErrorKind;

use crate::formats::Step::*;
use crate::home::{ASK, Format, Home, OTHER, WRONG, pairs, story};

const BOTH: [Format; 2] = [Format::OpenClaw, Format::Hermes];

/// The database and the files beside it.
fn files(home: &Home) -> BTreeMap<PathBuf, Vec<u8>> {
    let all =
        fs::read_dir(home.transcript.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    all.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

#[test]
fn a_live_log_is_read_while_the_host_is_writing() {
    for home in BOTH.map(Home::new) {
        let (db, rows) = (home.database(), home.rows(&story(&home.news)));
        let (done, rest) = rows.split_at(rows.len() - 2);
        home.insert(&db, "s", done);
        db.execute_batch("BEGIN IMMEDIATE").unwrap();
        home.insert(&db, "s", rest);
        assert!(home.transcript.metadata().unwrap().len() <= 4096, "all is in the log");
        assert_eq!(home.import(), (2, 0));
        db.execute_batch("COMMIT").unwrap();
        assert_eq!(home.import(), (0, 1));
    }
}

#[test]
fn no_byte_of_a_store_changes_in_any_state() {
    for format in BOTH {
        // Closed; copied with its log; left by a crash.
        for kept in [&[][..], &["-wal"], &["-wal", "-shm"]] {
            let home = Home::new(format);
            let db = home.database();
            home.insert(&db, "s", &home.rows(&story(&home.news)));
            let live = files(&home);
            drop(db);
            for (path, bytes) in live.iter().filter(|_| !kept.is_empty()) {
                if *path == home.transcript
                    || kept.iter().any(|end| path.to_str().unwrap().ends_with(end))
                {
                    fs::write(path, bytes).unwrap();
                }
            }
            let before = files(&home);
            assert_eq!(
                (home.import(), before.len()),
                ((2, 0), kept.len() + 1),
                "{format:?} {kept:?}"
            );
            assert!(files(&home) == before, "{format:?} {kept:?}");
        }
    }
}

#[test]
fn a_newer_schema_is_named_and_read_if_it_can_be() {
    for (format, raise, rename) in [
        (
            Format::OpenClaw,
            "PRAGMA user_version = 99",
            "ALTER TABLE transcript_events RENAME TO events",
        ),
        (
            Format::Hermes,
            "UPDATE schema_version SET version = 99",
            "ALTER TABLE messages RENAME TO events",
        ),
    ] {
        for (change, imported) in [(raise.to_owned(), 2), (format!("{rename}; {raise}"), 0)] {
            let home = Home::new(format);
            home.chat(&story(&home.news));
            home.database().execute_batch(&change).unwrap();
            let report = home.report();
            let [problem] = &report.problems[..] else { panic!("{report:?}") };
            assert_eq!(
                (problem.kind(), report.total().imported),
                (ErrorKind::NewerFormat, imported)
            );
            assert!(
                problem.cause().contains("version 99") && problem.path() == Some(&home.transcript)
            );
        }
    }
}

#[test]
fn the_copies_that_hermes_makes_to_compact_are_not_turns() {
    for child in [false, true] {
        let home = Home::new(Format::Hermes);
        let (db, rows) = (home.database(), home.rows(&story(&home.news)));
        let (before, after) = rows.split_at(rows.len() - 2);
        home.insert(&db, "s", before);
        assert_eq!(home.import(), (2, 0));
        let summary =
            json!({"role": "user", "content": "[CONTEXT COMPACTION — REFERENCE ONLY] News."});
        let mut kept = [&before[..1], &[summary], &before[before.len() - 4..]].concat();
        kept.iter_mut().for_each(|row| row["timestamp"] = json!("2023-11-14T22:13:27.5"));
        let compact = match child {
            true => {
                "UPDATE sessions SET end_reason = 'compression'; INSERT INTO sessions VALUES ('t', 'cli', 's', NULL, NULL)"
            }
            false => "UPDATE messages SET compacted = 1",
        };
        db.execute_batch(compact).unwrap();
        home.insert(&db, if child { "t" } else { "s" }, &[&kept, after].concat());
        assert_eq!(home.import(), (0, 1));
        assert_eq!(pairs(&home.cases()), [(ASK, Some(WRONG)), (WRONG, Some(OTHER))]);
    }
}

#[test]
fn a_chat_that_hermes_writes_anew_keeps_its_ids() {
    let home = Home::new(Format::Hermes);
    home.chat(&story(&home.news));
    assert_eq!(home.import(), (2, 0));
    let mut rows = home.rows(&story(&home.news));
    rows.iter_mut().for_each(|row| row["timestamp"] = json!("2024-01-01T00:00:00"));
    home.write(&rows);
    assert_eq!((home.report().read, home.cases().len()), (1, 2));
}

#[test]
fn hermes_commands_give_the_typed_words() {
    let body = "\n\n---\nname: news\n---\n\nGive three stories.\n\n";
    for text in [
        format!(
            "[IMPORTANT: The user has invoked the \"news\" skill.]{body}The user has provided the following instruction alongside the skill invocation: short"
        ),
        format!(
            "[IMPORTANT: The user has invoked the \"all\" skill bundle, loading 1.]\n\nUser instruction: short\n\n[Loaded as part of the \"all\" skill bundle.]{body}[Skill directory: ~/.hermes/skills/news]"
        ),
    ] {
        let home = Home::new(Format::Hermes);
        home.chat(&[Ask(&text), Say("A.")]);
        let case = home.cases().remove(0);
        assert_eq!((&*case.input, case.skill_version.is_some()), ("/news short", true));
    }
}

#[test]
fn a_move_from_json_lines_to_sqlite_repeats_nothing() {
    let mut home = Home::new(Format::OpenClawLines);
    home.chat(&story(&home.news)[..8]);
    assert_eq!(home.import(), (2, 0));
    home.format = Format::OpenClaw;
    home.transcript = home.path.join(".openclaw/agents/main/agent/openclaw-agent.sqlite");
    fs::create_dir(home.transcript.parent().unwrap()).unwrap();
    home.chat(&story(&home.news));
    assert_eq!(home.import(), (0, 1));
}
