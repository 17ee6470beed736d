//! What must hold after any fault. The files are read here as plain JSON and text, so that a fault
//! in the program's own readers cannot hide one in its writers.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::tracer::{Fault, Traced};
use crate::sandbox::{Output, Sandbox};

/// The folders that we make for private things.
const PRIVATE: [&str; 4] = [".skillopt", "eval", "experiments", "inbox"];
/// SQLite reports a full disk and a read-only one alike, so this step covers both.
const DATABASE_STEP: &str = "check its permissions, and that the disk has room";

/// A run ends as its fault would have it, and a failure names the file, the cause and a next step.
pub fn ending(sandbox: &Sandbox, run: &Traced) {
    let Output { code, stdout, stderr } = &run.output;
    let said = format!("{stdout}{stderr}");
    let explains = |cause, step| {
        let home = sandbox.home().file_name().unwrap().to_str().unwrap();
        let has_step = [step, DATABASE_STEP].iter().any(|step| said.contains(step));
        has_step && said.contains(home) && said.contains(cause)
    };
    let is_fitting = match (run.fault, code, run.signal) {
        (Some(Fault::Kill), _, signal) => signal == Some(libc::SIGKILL),
        (_, Some(0), _) | (Some(Fault::Tear), _, Some(libc::SIGKILL)) => true,
        (Some(Fault::CtrlC), Some(130), _) | (Some(Fault::CtrlC), _, Some(libc::SIGINT)) => true,
        (Some(Fault::DiskFull), Some(1 | 3), _) => explains("disk", "free some disk space"),
        (Some(Fault::ReadOnly), Some(1 | 3), _) => explains("permissions", "check the permissions"),
        (Some(Fault::IoError), Some(1 | 3), _) => explains("error", "check the file"),
        _ => false,
    };
    assert!(is_fitting, "{:?} ended with {code:?}, signal {:?}: {said}", run.fault, run.signal);
}

/// No temporary file lies among the user's, and neither git nor other users see what is private.
pub fn tidiness(sandbox: &Sandbox) {
    let mut entries = walkdir::WalkDir::new(sandbox.path("")).into_iter();
    while let Some(entry) = entries.next() {
        let path = entry.unwrap().into_path();
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(!name.starts_with(".skillopt-"), "{} is left over", path.display());
        if std::fs::read(path.join(".gitignore")).is_ok_and(|ignored| ignored == b"*\n") {
            entries.skip_current_dir();
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
        } else if PRIVATE.contains(&name) {
            assert_eq!(path.read_dir().unwrap().count(), 0, "git sees {}", path.display());
        }
    }
}

/// The whole lines of a file that may be missing.
pub fn lines(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let bytes = std::fs::read(sandbox.path(name)).unwrap_or_default();
    bytes.split(|&b| b == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

fn json(sandbox: &Sandbox, name: &str) -> Value {
    let bytes = std::fs::read(sandbox.path(name));
    bytes.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap())
}

pub fn journal(sandbox: &Sandbox, skill: &str) -> Vec<Value> {
    lines(sandbox, &format!(".skillopt/skills/{skill}/experiments/journal.jsonl"))
}

/// What the journal says was decided, such as "Round 1: kept".
pub fn story(sandbox: &Sandbox, skill: &str) -> Vec<String> {
    let told = |line: &Value| {
        let what = match line["event"].as_str()? {
            "finished" => line["outcome"].as_str()?,
            event @ ("accepted" | "undone") => event,
            event => return (event == "rewritten").then(|| event.into()),
        };
        Some(format!("Round {}: {}", line["round"], what.replace('_', " ")))
    };
    journal(sandbox, skill).iter().filter_map(told).collect()
}

/// The journal's edits lead from `first` to the live text without a gap, and `metrics.json` is
/// about that text.
pub fn journal_agrees(sandbox: &Sandbox, skill: &str, first: &str) {
    let text = |version: &Value| {
        sandbox.read(&format!(
            ".skillopt/skills/{skill}/experiments/versions/{}.txt",
            version.as_str().unwrap()
        ))
    };
    let mut told = first.to_owned();
    for line in journal(sandbox, skill).iter().filter(|line| line["swap"].is_object()) {
        assert_eq!(text(&line["swap"]["from"]["version"]), told, "{line}");
        told = text(&line["swap"]["to"]["version"]);
    }
    assert_eq!(sandbox.read(&format!("skills/{skill}/SKILL.md")), told);
    if told != first
        || sandbox.path(&format!(".skillopt/skills/{skill}/eval/metrics.json")).exists()
    {
        let metrics = json(sandbox, &format!(".skillopt/skills/{skill}/eval/metrics.json"));
        assert_eq!(text(&metrics["version"]), told, "metrics.json is out of date");
    }
}

/// The log has each of the journal's decisions, once and whole.
pub fn log_agrees(sandbox: &Sandbox, skill: &str) {
    let path = sandbox.path(&format!(".skillopt/skills/{skill}/experiments/log.md"));
    let log = std::fs::read_to_string(path).unwrap_or_default();
    let headings = log.lines().filter_map(|line| line.strip_prefix("## ")?.split(" (").next());
    assert_eq!(Vec::from_iter(headings), story(sandbox, skill), "{log}");
    assert!(log.is_empty() || log.ends_with('\n'), "{log}");
}

/// The rounds and the model calls that the ledger has for each day.
pub fn ledger(sandbox: &Sandbox) -> BTreeMap<String, (usize, usize)> {
    let book = json(sandbox, ".skillopt/ledger.json");
    let count = |(date, day): (&String, &Value)| {
        let calls = day["spent"]["calls"].as_u64().unwrap() as usize;
        (date.clone(), (day["rounds"].as_array().unwrap().len(), calls))
    };
    book["days"].as_object().into_iter().flatten().map(count).collect()
}

/// How many lines of a skill's case file have each `input`.
pub fn inputs(sandbox: &Sandbox, skill: &str, file: &str) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for case in lines(sandbox, &format!(".skillopt/skills/{skill}/eval/{file}")) {
        *counts.entry(case["input"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    counts
}
