//! What earlier releases stored still opens, and their commands still give what they gave.
//!
//! Each file in `tests/released` holds a home folder as one release left it, with that release's
//! flags and answers. Never change one. `write.rs` makes the next.
#![cfg(target_os = "linux")]

mod home;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::home::{Files, Home};
use crate::script;

/// Fields that hold wording, or follow from the time. They must stay, and may hold anything.
const FREE: &[&str] = &[
    "summary",
    "note",
    "notes",
    "hint",
    "message",
    "detail",
    "fix",
    "description",
    "instructions",
    "allows",
    "notices",
    "options",
    "title",
    "serverInfo",
    "rounds_today",
    "tokens_today",
];

/// Results that 0.1.0 got wrong: the command, the place in its output, and the right JSON.
/// A skill whose last keep scored 1.00 has no round to run until there is new evidence.
/// A line of SOUL.md under no heading about self-optimization loosens no limit.
const CORRECTED: &[(&str, &str, &str)] = &[
    ("status", "/0/skills/0/state", "\"content\""),
    ("status", "/0/limits/max_rounds_per_day", "3"),
];

#[derive(Serialize, Deserialize)]
struct Release {
    /// By command.
    flags: BTreeMap<String, Vec<String>>,
    steps: Vec<Step>,
    files: Files,
}

/// A command, run in the workspace after those before it.
#[derive(Serialize, Deserialize)]
struct Step {
    command: String,
    stdin: String,
    status: Option<i32>,
    /// Each line of JSON that it printed.
    output: Vec<Value>,
}

impl Step {
    fn run(home: &Home, command: &str, stdin: &str) -> Self {
        let args: Vec<_> = command.split(' ').chain(["--json"]).collect();
        let output = home.pipe(&args, stdin);
        Self {
            command: command.into(),
            stdin: stdin.into(),
            status: output.code,
            output: output.lines(),
        }
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

/// Each under its version.
fn releases() -> BTreeMap<String, Release> {
    let files = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: &Path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let version = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let releases: BTreeMap<_, _> = files.map(|it| (version(&it), read(&it))).collect();
    assert!(!releases.is_empty());
    releases
}

/// Where `now` lacks something that `then` had. It may have more. A stored `"*"` stands for a value
/// that differed between two runs.
fn lack(then: &Value, now: &Value) -> Option<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then.iter().find_map(|(key, then)| {
            let Some(now) = now.get(key) else { return Some(format!(".{key} is gone")) };
            lack(then, now).filter(|_| !is_free(key, then)).map(|rest| format!(".{key}{rest}"))
        }),
        (Value::Array(then), Value::Array(now)) => {
            then.iter().enumerate().find_map(|(at, then)| {
                let is_there = now.iter().any(|now| lack(then, now).is_none());
                let rest = now.get(at).map_or(Some(" is gone".into()), |now| lack(then, now));
                rest.filter(|_| !is_there).map(|rest| format!("[{at}]{rest}"))
            })
        }
        _ => (then != now && then != "*").then(|| format!(" was {then}, and is {now}")),
    }
}

fn is_free(key: &str, value: &Value) -> bool {
    FREE.contains(&key) && (key == "serverInfo" || !value.is_object())
}

#[test]
fn a_lost_field_or_a_changed_value_is_noticed() {
    let then = json!({"rounds": [{"round": 1, "summary": "Kept.", "at": "*"}]});
    let now = |round: Value| lack(&then, &json!({"new": 0, "rounds": [round]}));
    assert_eq!(now(json!({"round": 1, "summary": "It stays.", "at": 7, "new": 0})), None);
    assert_eq!(now(json!({"round": 1, "at": 7})).unwrap(), ".rounds[0].summary is gone");
    assert_eq!(now(json!({"round": 2})).unwrap(), ".rounds[0].round was 1, and is 2");
}

#[test]
fn every_released_flag_is_still_there() {
    let sandbox = crate::sandbox::Sandbox::new();
    for (command, flags) in releases().values().flat_map(|release| &release.flags) {
        let now = write::flags_of(&sandbox, command);
        assert!(flags.iter().all(|flag| now.contains(flag)), "{command}: {flags:?}, now {now:?}");
    }
}

#[test]
fn every_released_workspace_opens_whole_and_works() {
    for (version, release) in releases() {
        let corrected = if version == "0.1.0" { CORRECTED } else { &[] };
        let home = Home::with(&release.files);
        for then in &release.steps {
            let now = Step::run(&home, &then.command, &then.stdin);
            assert_eq!(now.status, then.status, "{}: {:?}", then.command, now.output);
            let mut expected = json!(then.output);
            for (_, place, right) in corrected.iter().filter(|it| it.0 == then.command) {
                expected.pointer_mut(place).into_iter().for_each(|it| *it = right.parse().unwrap());
            }
            assert_eq!(lack(&expected, &json!(now.output)), None, "{version}: {}", then.command);
        }
        // The steps have undone every edit.
        assert_eq!(home.read("skills/news/SKILL.md"), write::SKILL);
        assert_eq!(home.read("AGENTS.md"), crate::supervisor::AGENTS);
        if release.files.contains_key("workspace/CLAUDE.md") {
            assert_eq!(home.read("CLAUDE.md"), crate::instructions::FILE);
        }

        let server = script::server();
        home.use_model(&server, "");
        let report = home.json(&["round", "tides"]);
        assert_eq!((&report["round"], script::verdict(&report)), (&json!(1), ["kept", "better"]));
    }
}
