//! What is stored, who can read it, what is sent, and for how long it stays.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox, case};

const CASES: &str = ".skillopt/skills/news/eval/cases.jsonl";

/// Everything below `dir`, folders included.
fn entries(dir: &Path) -> Vec<PathBuf> {
    let own = std::fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> = own.flat_map(|path| [entries(&path), vec![path]].concat()).collect();
    all.sort();
    all
}

/// The files of the whole scratch home that hold `words`.
pub fn files_with(sandbox: &Sandbox, words: &str) -> Vec<String> {
    let holds = |path: &PathBuf| {
        std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(words))
    };
    let name = |path: PathBuf| {
        let within = path.strip_prefix(sandbox.path("")).unwrap_or(&path);
        within.to_string_lossy().replace('\\', "/")
    };
    entries(sandbox.home()).into_iter().filter(holds).map(name).collect()
}

/// A scripted model that repeats what it is told wherever it can, and likes the edit.
pub fn echoing_model() -> Server {
    Server::start(|request| {
        let said = request.last_user();
        match request.schema_name() {
            Some("reading") => Response::reading(request, said),
            Some("check") => {
                Response::object(json!({"fixed": "Dated:", "test": "question", "value": said}))
            }
            Some("judgement") => {
                let score = if said.contains("Dated:") { 5 } else { 2 };
                Response::judgement(said, score)
            }
            Some("signals") => Response::object(json!({"exchange_1": "negative"})),
            _ if request.system().contains("Give the date") => {
                Response::text(format!("Dated: {said}"))
            }
            _ => Response::text(said),
        }
    })
}

/// Tests one added line on every case of `news`.
pub fn run_round(sandbox: &Sandbox) {
    let cases = sandbox.run(&["cases", "news", "--json"]).lines().len();
    sandbox.write("SOUL.md", format!("min_cases: {cases}"));
    sandbox.write(
        "candidate.md",
        sandbox.read("skills/news/SKILL.md") + &format!("- Give the date of {cases} items.\n"),
    );
    let report =
        sandbox.run(&["round", "news", "--candidate", "candidate.md", "--json"]).ok().json();
    assert!(report["replays"].as_u64() > Some(0), "{report}");
}

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn case_full_of(secret: &str, number: usize) -> Value {
    let text = format!("about {secret} number {number}");
    json!({
        "id": text, "task_id": text, "skill_version": text, "input": text, "output": text,
        "user_signal": "negative", "user_followup": text, "expected": text,
        "context": [{"role": "user", "content": text, "note": text}],
        "tool_calls": [{"name": text, "arguments": {secret: [text]}, "result": text, "log": text}],
        "mine": {"deep": [text]}, secret: 1,
    })
}

#[test]
fn record_keeps_a_secret_in_no_field_and_spares_hashes() {
    let sandbox = Sandbox::with_cases(0, 0);
    let ordinary = "9fceb02d0ae598e95dc970b74767f19372d61af8 123e4567-e89b-12d3-a456-426614174000";
    let url = "postgres://app:tulip42x@db/main";
    sandbox.record("news", [case_full_of(&token(), 0), case_full_of(url, 1)]);
    sandbox.record("news", [json!({"input": ordinary, "assertions": [token()]})]);
    assert_eq!([files_with(&sandbox, &token()), files_with(&sandbox, "tulip42x")], [[""; 0]; 2]);
    assert_eq!(files_with(&sandbox, ordinary), [CASES]);
    assert_eq!(sandbox.run(&["cases", "news", "--json"]).lines().len(), 3);
}

#[test]
fn addresses_and_numbers_go_only_if_asked() {
    let (mail, phone) = ("ada@example.com", "+44 20 7946 0958");
    for (setting, left) in
        [("", [1, 1]), ("redact_emails = true", [0, 1]), ("redact_phones = true", [1, 0])]
    {
        let sandbox = Sandbox::with_cases(0, 0);
        sandbox.write("skillopt.toml", format!("[privacy]\n{setting}"));
        sandbox.record("news", [json!({"input": format!("Write to {mail} or call {phone}")})]);
        assert_eq!([mail, phone].map(|text| files_with(&sandbox, text).len()), left, "{setting}");
    }
}

#[test]
fn no_secret_in_a_users_own_files_reaches_the_model_or_our_files() {
    // The key has no shape by which it could be known.
    let (mut sandbox, key) = (Sandbox::with_cases(0, 0), "plainoldwords");
    let server = echoing_model();
    sandbox.set_env("MY_KEY", key);
    sandbox.use_model(&server, "api_key_env = 'MY_KEY'");
    sandbox.record("news", [case_full_of(key, 0)]);
    assert_eq!(files_with(&sandbox, key), [""; 0]);

    let secrets = format!("{key} {}", token());
    let mut cases: Vec<_> = (0..12).map(|number| case_full_of(&secrets, number)).collect();
    cases[0]["signal_source"] = "guess".into();
    sandbox.write(CASES, cases.iter().map(|case| format!("{case}\n")).collect::<String>());
    sandbox.write("skills/news/SKILL.md", SKILL.replace("feed", &format!("feed with {secrets}")));
    sandbox.run(&["cases", "settle"]).ok();
    run_round(&sandbox);
    let received = server.received();
    assert!(received.iter().any(|request| request.system().contains("feed with [redacted]")));
    for secret in [key, &token()] {
        assert!(received.iter().all(|request| !request.body.to_string().contains(secret)));
        let mut holders = files_with(&sandbox, secret);
        holders.retain(|path| !path.contains("/versions/"));
        assert_eq!(holders, [CASES, "candidate.md", "skills/news/SKILL.md"]);
    }
    assert!(sandbox.read("skills/news/SKILL.md").contains(&secrets));
}

#[cfg(unix)]
fn is_private(path: &Path) -> bool {
    std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077 == 0
}

#[cfg(unix)]
#[test]
fn all_that_we_create_is_private_and_ignored_also_in_a_data_dir() {
    for (setting, data) in [("", ".skillopt/skills/news"), ("data_dir = 'data'\n", "data/news")] {
        let (sandbox, server) = (Sandbox::with_cases(12, 6), echoing_model());
        sandbox.use_model(&server, "");
        sandbox.write("skillopt.toml", setting.to_owned() + &sandbox.read("skillopt.toml"));
        run_round(&sandbox);
        sandbox.run(&["cases", "delete", "news", "c0"]).ok();
        for dir in [".skillopt".into(), format!("{data}/eval"), format!("{data}/experiments")] {
            assert_eq!(sandbox.read(&format!("{dir}/.gitignore")), "*\n");
            for path in entries(&sandbox.path(&dir)).into_iter().chain([sandbox.path(&dir)]) {
                assert!(is_private(&path), "{path:?}");
            }
        }
        let holders = files_with(&sandbox, "request-1.");
        assert!(
            holders.len() > 1 && holders.iter().all(|p| p.starts_with(&format!("{data}/eval/")))
        );
    }
}

#[cfg(unix)]
#[test]
fn in_the_users_own_eval_folder_only_our_files_are_hidden() {
    let (cases, ignore) = ("skills/news/eval/cases.jsonl", "skills/news/eval/.gitignore");
    for theirs in ["", "*.log"] {
        let sandbox = Sandbox::with_cases(0, 0);
        sandbox.write("skillopt.toml", "data_dir = 'skills'");
        sandbox.write(cases, "{\"input\":\"by hand\"}\n");
        if !theirs.is_empty() {
            sandbox.write(ignore, theirs);
        }
        (0..2).for_each(|number| sandbox.record("news", [case(number, false)]));
        assert!(is_private(&sandbox.path(cases)));
        let ignored = sandbox.read(ignore);
        let times = |line| ignored.lines().filter(|found| *found == line).count();
        assert_eq!([times("/cases.jsonl"), times("/criteria.jsonl"), times("*")], [1, 1, 0]);
        assert_eq!(times("*.log"), usize::from(!theirs.is_empty()));
    }
}

#[test]
fn old_cases_are_archived_by_count_and_by_age_or_deleted_if_approved() {
    let by_age = "max_age_days = 30\nkeep_newest = 2";
    for (limits, staying) in [("max_cases = 4", 4), (by_age, 2)] {
        for (delete, is_approved) in [(false, true), (true, false), (true, true)] {
            let sandbox = Sandbox::with_cases(0, 0);
            sandbox.write("skillopt.toml", format!("[retention]\n{limits}\ndelete = {delete}"));
            if is_approved {
                sandbox.run(&["trust"]).ok();
            }
            let criterion = r#"{"v":1,"case":"c0","basis":"","criterion":"request-0."}"#;
            sandbox.write(".skillopt/skills/news/eval/criteria.jsonl", criterion);
            let dated = |number: usize| {
                let mut case = case(number, false);
                case["timestamp"] = format!("2020-01-0{}", number + 1).into();
                case
            };
            sandbox.record("news", (0..6).map(dated));
            let cases = sandbox.run(&["cases", "news", "--json"]).ok().lines();
            assert_eq!((cases.len(), &cases[staying - 1]["id"]), (staying, &json!("c5")));
            let kept = [
                ".skillopt/skills/news/eval/archive.jsonl",
                ".skillopt/skills/news/eval/criteria.jsonl",
            ];
            let copies = if delete && is_approved { 0 } else { 2 };
            assert_eq!(files_with(&sandbox, "request-0."), kept[..copies]);
        }
    }
}

#[test]
fn a_long_field_is_cut_and_a_line_over_the_limit_costs_no_other() {
    let sandbox = Sandbox::with_cases(0, 0);
    let line = |chars: usize| json!({"input": "a", "output": "lorem ".repeat(chars / 6)});
    let input = format!("{}\n{}\n{}\n", line(17 << 20), line(300_000), case(0, false));
    let output = sandbox.pipe(&["record", "news"], input).failed();
    assert!(output.stderr.contains("line 1: the line is longer than 16 MB"));
    let cases = sandbox.run(&["cases", "news", "--json"]).ok().lines();
    let kept = cases[0]["output"].as_str().unwrap().chars().count();
    assert!(cases.len() == 2 && (255_000..=256_000).contains(&kept), "{kept}");
}

#[test]
fn a_newer_case_file_is_refused_untouched() {
    let sandbox = Sandbox::with_cases(0, 0);
    let newer = "{\"id\":\"a\",\"input\":\"a\"}\n{\"skillopt_format\":2,\"input\":\"b\"}\n";
    sandbox.write(CASES, newer);
    let commands: [&[&str]; 4] = [
        &["record", "news"],
        &["cases", "news"],
        &["cases", "label", "news", "a", "praise"],
        &["cases", "delete", "news", "--all"],
    ];
    for args in commands {
        let output = sandbox.pipe(args, case(0, false).to_string()).failed();
        assert!(output.stderr.contains("upgrade skillopt"), "{args:?}: {}", output.stderr);
        assert_eq!(sandbox.read(CASES), newer);
    }
}
