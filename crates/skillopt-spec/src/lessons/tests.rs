use chrono::{Duration, Utc};
use serde_json::json;
use skillopt_store::ErrorKind;
use skillopt_store::redact::Redactor;

use super::*;
use crate::Fault;

fn lesson(message: &str, category: &str) -> Lesson {
    let signature = Fault::of_kind("ValueError", message).signature;
    Lesson { category: category.into(), ..Lesson::new(signature, "Fix it.".into(), Utc::now()) }
}

fn store(lessons: &[Lesson]) -> Lessons {
    let store = Lessons::open_if_any("nowhere.db".as_ref()).unwrap();
    store.add(lessons, &Redactor::default()).unwrap();
    store
}

fn found(store: &Lessons, message: &str, category: &str) -> Vec<String> {
    let matches = store.similar(&lesson(message, "").error_signature, category).unwrap();
    matches.into_iter().filter(|m| m.similarity >= 0.78).map(|m| m.lesson.id).collect()
}

#[test]
fn a_lookup_keeps_to_its_category_and_the_general_one() {
    let store = store(&["auth", "stock", GENERAL].map(|category| lesson("bad date 'x'", category)));
    let mut own = found(&store, "bad date 'y'", "Stock");
    own.sort();
    assert_eq!(own, ["lesson_0002", "lesson_0003"]);
    assert_eq!(found(&store, "bad date 'y'", GENERAL).len(), 3);
    assert!(found(&store, "the queue is closed", GENERAL).is_empty());
}

#[test]
fn the_match_is_found_among_more_lessons_than_are_read() {
    let words = ["queue", "row", "date", "key", "file", "port", "lock", "page", "user", "job"];
    let message =
        |n: usize| format!("{} {} has no {}", words[n / 100], words[n / 10 % 10], words[n % 10]);
    let store = store(&Vec::from_iter((0..1_000).map(|n| lesson(&message(n), GENERAL))));
    assert_eq!(found(&store, &message(123), GENERAL)[0], "lesson_0124");
}

#[test]
fn clues_find_the_match_among_many_lessons_with_one_keyword() {
    let signature = |n| Fault::all_in(&format!("E   assert {n} == 5000")).remove(0).signature;
    let lesson = |n| Lesson::new(signature(n), "Fix it.".into(), Utc::now());
    let store = store(&Vec::from_iter((1..=1_000).map(lesson)));
    let matches = store.similar(&signature(123), GENERAL).unwrap();
    assert_eq!((&*matches[0].lesson.id, matches[1].similarity), ("lesson_0123", 0.5));
}

#[test]
fn a_lesson_is_trusted_after_two_hits_in_a_row_and_retired_after_two_misses() {
    use Standing::{Active, Probation, Retired};
    let store = store(&[lesson("bad date", GENERAL)]);
    let outcomes = [true, false, true, true, true, false, false];
    let standings = outcomes.iter().enumerate().map(|(at, &helped)| {
        for _repeat in 0..2 {
            store.count_offer("lesson_0001", &at.to_string(), helped, Utc::now()).unwrap();
        }
        store.get("1").unwrap().unwrap().status
    });
    let expected = [Probation, Probation, Probation, Active, Active, Probation, Retired];
    assert_eq!(standings.collect::<Vec<_>>(), expected);
    assert_eq!(store.get("1").unwrap().unwrap().hit_count, 4);
    assert!(found(&store, "bad date", GENERAL).is_empty());
}

#[test]
fn lessons_that_helped_decay_later() {
    let proven = Lesson { hit_count: 3, ..lesson("b", GENERAL) };
    let retired = Lesson { status: Standing::Retired, ..lesson("c", GENERAL) };
    let store = store(&[lesson("a", GENERAL), proven, retired]);
    let stale = |days| store.stale(Utc::now() + Duration::days(days)).unwrap();
    assert_eq!([0, 31, 181, 361].map(|days| stale(days).len()), [0, 1, 2, 3]);
    store.remove(&stale(361)).unwrap();
    let ids = store.add(&[lesson("d", GENERAL)], &Redactor::default()).unwrap();
    assert_eq!(ids, ["lesson_0004"], "an id is never given twice");
}

#[test]
fn a_lesson_from_elsewhere_is_normalised_and_loses_its_secrets() {
    let given = json!({
        "error_signature": {"error_type": "ValueError", "keyword": "bad port 8080 in 'a.ini'",
            "clues": ["postgres://app:tulip4242@db/x"]},
        "solution": "Connect to postgres://app:tulip4242@db/x instead.",
    });
    let store = store(&[serde_json::from_value(given).unwrap()]);
    assert_eq!(found(&store, "bad port 99 in 'b.ini'", GENERAL), ["lesson_0001"]);
    assert!(!json!(store.get("1").unwrap()).to_string().contains("tulip"));
}

#[test]
fn a_damaged_foreign_or_newer_file_is_refused_untouched() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("lessons.db");
    let refusal = || {
        let before = std::fs::read(&path).unwrap();
        let error = Lessons::open(&path).and_then(|store| store.check()).unwrap_err();
        assert_eq!(std::fs::read(&path).unwrap(), before);
        std::fs::remove_file(&path).unwrap();
        error
    };
    let sql = |sql| rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    std::fs::write(&path, "this is no database, though it is long enough to be one").unwrap();
    assert!(refusal().cause().contains("damaged"));
    Lessons::open(&path).unwrap().add(&[lesson("a", GENERAL)], &Redactor::default()).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[4096..8192].fill(0xff);
    std::fs::write(&path, bytes).unwrap();
    assert!(refusal().cause().contains("damaged"));
    sql("CREATE TABLE lessons (id TEXT)");
    assert!(refusal().cause().contains("another program"));
    sql("CREATE TABLE lessons (id TEXT); PRAGMA user_version = 1");
    assert!(refusal().cause().contains("another program"));
    Lessons::open(&path).unwrap();
    sql("PRAGMA user_version = 2");
    assert_eq!(refusal().kind(), ErrorKind::NewerFormat);
}
