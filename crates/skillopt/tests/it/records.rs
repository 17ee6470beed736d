//! Where cases and history lie, and that they outlast what happens to a skill's folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE};

/// The skill `news`, with 16 cases and one kept edit.
fn improved(sandbox: Sandbox) -> Sandbox {
    let server = script::server();
    sandbox.write("skills/news/SKILL.md", SKILL);
    sandbox.record("news", (0..16).map(|at| case(at, at < 8)));
    sandbox.use_model(&server, "");
    assert_eq!(script::verdict(&sandbox.json(&["round", "news"])), ["kept", "better"]);
    sandbox.write("skillopt.toml", "");
    sandbox
}

/// The same, laid out as release 0.1.0 left it.
pub fn as_released() -> Sandbox {
    let sandbox = improved(Sandbox::new());
    for folder in ["eval", "experiments"] {
        let from = sandbox.path(&format!(".skillopt/skills/news/{folder}"));
        fs::rename(from, sandbox.path(&format!("skills/news/{folder}"))).unwrap();
    }
    fs::remove_dir_all(sandbox.path(".skillopt/skills")).unwrap();
    sandbox
}

fn git(sandbox: &Sandbox, args: &str) {
    let mut git = Command::new("git");
    git.args(args.split(' ')).current_dir(sandbox.path("")).env("HOME", sandbox.home());
    assert!(git.output().unwrap().status.success(), "{args}");
}

pub fn files_in(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|it| it.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

fn row(sandbox: &Sandbox, skill: &str) -> Value {
    let status = sandbox.json(&["status"]);
    status["skills"].as_array().unwrap().iter().find(|row| row["name"] == skill).unwrap().clone()
}

fn data_dir(sandbox: &Sandbox, skill: &str) -> PathBuf {
    row(sandbox, skill)["data_dir"].as_str().unwrap().into()
}

#[track_caller]
pub fn assert_whole(sandbox: &Sandbox, skill: &str) {
    assert_eq!(row(sandbox, skill)["cases"], 16);
    assert!(data_dir(sandbox, skill).join("experiments/log.md").is_file());
    sandbox.run(&["rollback", skill]).ok();
    assert!(!sandbox.read(&format!("skills/{skill}/SKILL.md")).contains(GOOD_RULE));
}

#[test]
fn a_skills_folder_holds_only_its_authors_files_and_may_be_replaced() {
    let sandbox = improved(Sandbox::new());
    assert_eq!(files_in(&sandbox.path("skills/news")), ["SKILL.md"]);
    let text = sandbox.read("skills/news/SKILL.md");
    fs::remove_dir_all(sandbox.path("skills/news")).unwrap();
    assert_eq!(sandbox.json(&["status"])["skills"], json!([]));
    sandbox.write("skills/news/SKILL.md", text.replace("# News", "# News, second edition"));
    assert_whole(&sandbox, "news");
}

#[test]
fn records_and_findings_follow_a_renamed_skill() {
    let sandbox = improved(Sandbox::new());
    let ids = |sandbox: &Sandbox| sandbox.json(&["findings", "--no-model"])["findings"][0].take();
    let before = ids(&sandbox);
    // By its folder, although all of its text is new for a while.
    let text = sandbox.read("skills/news/SKILL.md");
    fs::rename(sandbox.path("skills/news"), sandbox.path("skills/brief")).unwrap();
    sandbox.write("skills/brief/SKILL.md", "Something else.\n");
    assert_eq!(sandbox.run(&["cases", "brief", "--json"]).ok().lines()[0]["skill"], "brief");
    sandbox.write("skills/brief/SKILL.md", &text);
    sandbox.record("brief", [case(0, true)]);
    // By its text, as after a checkout. A stranger gets nothing.
    sandbox.write("skills/aside/SKILL.md", "Tell the time.\n");
    sandbox.write("skills/digest/SKILL.md", text.replace("name: news", "name: digest"));
    fs::remove_dir_all(sandbox.path("skills/brief")).unwrap();
    assert_eq!(row(&sandbox, "aside")["cases"], 0);
    let after = ids(&sandbox);
    assert_eq!((&after["id"], &after["need"]), (&before["id"], &json!(script::NEED)));
    assert_whole(&sandbox, "digest");
}

#[test]
fn a_new_skill_takes_no_records_with_a_name_or_a_template() {
    let sandbox = Sandbox::with_cases(3, 0);
    let like_it = |purpose| SKILL.replace("name: news", &format!("description: {purpose}"));
    fs::rename(sandbox.path("skills/news"), sandbox.path("skills/old")).unwrap();
    sandbox.write("skills/news/SKILL.md", "Tell the time.\n");
    assert_eq!(sandbox.run(&["cases", "news", "--json"]).ok().lines().len(), 0);
    assert_eq!(row(&sandbox, "old")["cases"], 3);

    sandbox.write("skills/old/SKILL.md", like_it("Banking."));
    sandbox.record("old", [case(3, false)]);
    sandbox.write("skills/weather/SKILL.md", like_it("Weather."));
    fs::remove_dir_all(sandbox.path("skills/old")).unwrap();
    assert_eq!(row(&sandbox, "weather")["cases"], 0);
}

#[cfg(unix)]
#[test]
fn a_linked_skills_records_outlast_its_download_and_its_link() {
    let sandbox = Sandbox::new();
    let link = |pack: &str| {
        sandbox.write(&format!("../{pack}/news/SKILL.md"), SKILL);
        let _ = fs::remove_file(sandbox.path("skills/news"));
        std::os::unix::fs::symlink(
            sandbox.home().join(pack).join("news"),
            sandbox.path("skills/news"),
        )
        .unwrap();
    };
    link("pack-1");
    sandbox.record("news", (0..3).map(|at| case(at, false)));
    assert_eq!(files_in(&sandbox.home().join("pack-1")), ["news/SKILL.md"]);
    link("pack-2");
    fs::remove_dir_all(sandbox.home().join("pack-1")).unwrap();
    assert_eq!(row(&sandbox, "news")["cases"], 3);

    fs::remove_file(sandbox.path("skills/news")).unwrap();
    sandbox.write("skills/news/SKILL.md", SKILL);
    assert_eq!(row(&sandbox, "news")["cases"], 3);
    sandbox.run(&["cases", "delete", "news", "--all"]).ok();
    assert_eq!(crate::privacy::files_with(&sandbox, "request-"), [""; 0]);
}

#[test]
fn the_cases_of_a_skill_that_is_gone_can_be_deleted() {
    let sandbox = Sandbox::with_cases(3, 0);
    fs::remove_dir_all(sandbox.path("skills/news")).unwrap();
    assert_eq!(sandbox.json(&["cases", "delete", "news", "--all"])["deleted"], 3);
    assert_eq!(crate::privacy::files_with(&sandbox, "request-"), [""; 0]);
}

#[test]
fn a_checkout_loses_nothing_to_git_clean_or_to_being_moved() {
    for sandbox in [as_released(), improved(Sandbox::new())] {
        git(&sandbox, "init -q");
        git(&sandbox, "add skills/news/SKILL.md");
        let spent = sandbox.json(&["status"])["tokens_today"].take();
        sandbox.record("news", [case(99, false)]);
        sandbox.run(&["cases", "delete", "news", "c99"]).ok();
        assert!(!sandbox.path(".skillopt").exists());
        git(&sandbox, "clean -xfdq");
        fs::rename(sandbox.path(""), sandbox.home().join("moved")).unwrap();
        fs::create_dir(sandbox.path("")).unwrap();
        let status = sandbox.json(&["-w", "../moved", "status"]);
        assert!(spent.as_u64() > Some(0) && status["tokens_today"] == spent, "{status}");
        assert_eq!(status["skills"][0]["cases"], 16);
        sandbox.run(&["-w", "../moved", "rollback", "news"]).ok();
    }
}

#[test]
fn a_hosts_workspace_keeps_its_records_within_although_git_watches_it() {
    let sandbox = Sandbox::new();
    let root = sandbox.home().join(".openclaw/workspace");
    sandbox.write("../.openclaw/workspace/skills/news/SKILL.md", SKILL);
    git(&sandbox, "init -q ../.openclaw/workspace");
    let status = sandbox.json(&["-w", root.to_str().unwrap(), "status"]);
    let data = status["skills"][0]["data_dir"].as_str().unwrap();
    assert!(data.ends_with(".openclaw/workspace/.skillopt/skills/news"), "{data}");
}

#[test]
fn a_move_leaves_the_authors_files_and_lines_and_all_that_git_tracks() {
    let own = "{\"input\": \"The author's own\", \"expected\": \"7\"}\n";
    for is_tracked in [false, true] {
        let sandbox = as_released();
        let cases = own.to_owned() + &sandbox.read("skills/news/eval/cases.jsonl");
        sandbox.write("skills/news/eval/cases.jsonl", &cases);
        let ours = "\n# skillopt: these files hold private chat\n/cases.jsonl\n/.lock\n";
        sandbox.write("skills/news/eval/.gitignore", format!("*.pyc\n{ours}"));
        sandbox.write("skills/news/eval/run.py", "print(1)\n");
        sandbox.write("skills/news/experiments/notes.md", "Mine.\n");
        git(&sandbox, "init -q");
        if is_tracked {
            git(&sandbox, "add -f skills/news/eval/cases.jsonl");
        }
        let said = sandbox.run(&["status"]).ok().stderr;
        assert_eq!(said.contains("git tracks"), is_tracked, "{said}");
        let left = [
            "SKILL.md",
            "eval/.gitignore",
            "eval/cases.jsonl",
            "eval/run.py",
            "experiments/notes.md",
        ];
        assert_eq!(files_in(&sandbox.path("skills/news")), left);
        assert!(sandbox.read("skills/news/eval/.gitignore").starts_with("*.pyc\n"));

        sandbox.record("news", [case(99, false)]);
        assert_eq!(row(&sandbox, "news")["cases"], 18);
        let deleted = sandbox.json(&["cases", "delete", "news", "--all"]);
        assert_eq!(
            (&deleted["deleted"], row(&sandbox, "news")["cases"].take()),
            (&json!(18), json!(0))
        );
        assert!(deleted["left_in"][0].as_str().unwrap().ends_with("news/eval/cases.jsonl"));
        let now = sandbox.read("skills/news/eval/cases.jsonl");
        assert_eq!(now, if is_tracked { &cases } else { own });
    }
}

#[test]
fn a_program_that_appends_to_a_skills_own_file_feeds_it_and_the_file_is_never_written() {
    let sandbox = as_released();
    sandbox.run(&["status"]).ok();
    let line = |id, answer| format!("{}\n", json!({"id": id, "input": "Which?", "output": answer}));
    let mut own = line("a", "This.") + &line("b", "That.");
    sandbox.write("skills/news/eval/cases.jsonl", &own);
    sandbox.run(&["cases", "label", "news", "a", "praise"]).ok();
    sandbox.pipe(&["react", "news", "b"], "No, that's wrong.").ok();
    let labels = || {
        let cases = sandbox.run(&["cases", "news", "--json"]).ok().lines();
        (cases.len(), json!([cases[0]["user_signal"], cases[1]["user_signal"]]))
    };
    assert_eq!(labels(), (18, json!(["praise", "negative"])));
    assert_eq!(sandbox.read("skills/news/eval/cases.jsonl"), own);

    own += &line("a", "Another.");
    sandbox.write("skills/news/eval/cases.jsonl", &own);
    assert_eq!(labels(), (18, json!([null, "negative"])));
    assert_eq!(files_in(&sandbox.path("skills/news")), ["SKILL.md", "eval/cases.jsonl"]);
}

#[test]
fn records_follow_data_dir_as_it_is_set_changed_and_removed() {
    let sandbox = as_released();
    sandbox.write("skills/news/eval/run.py", "print(1)\n");
    let usual = ".skillopt/skills/news";
    for (setting, place) in
        [("one", "one/news"), ("two", "two/news"), ("skills", "skills/news"), ("", usual)]
    {
        let config =
            if setting.is_empty() { String::new() } else { format!("data_dir = '{setting}'") };
        sandbox.write("skillopt.toml", config);
        assert!(data_dir(&sandbox, "news").ends_with(place), "{place}");
        let holders = crate::privacy::files_with(&sandbox, "recorded-15.");
        assert!(
            !holders.is_empty() && holders.iter().all(|it| it.starts_with(place)),
            "{holders:?}"
        );
    }
    assert_eq!(files_in(&sandbox.path("skills/news")), ["SKILL.md", "eval/run.py"]);
    assert_whole(&sandbox, "news");
}

#[test]
fn records_that_cannot_be_moved_are_read_where_they_are() {
    let sandbox = as_released();
    // No folder can be made there, not even by root.
    sandbox.write(".skillopt/skills", "");
    assert_eq!(row(&sandbox, "news")["cases"], 16);
    assert_eq!(sandbox.json(&["log", "news"])["rounds"][0]["outcome"], "kept");
    sandbox.pipe(&["record", "news"], format!("{}\n", case(99, false))).failed();
    fs::remove_file(sandbox.path(".skillopt/skills")).unwrap();
    assert_whole(&sandbox, "news");
}

#[test]
fn processes_that_race_to_move_the_records_all_find_them_whole() {
    let sandbox = as_released();
    std::thread::scope(|scope| {
        for at in 0..8 {
            let sandbox = &sandbox;
            scope.spawn(move || match at % 2 {
                0 => sandbox.record("news", [case(100 + at, false)]),
                _ => assert!(sandbox.run(&["cases", "news", "--json"]).ok().lines().len() >= 16),
            });
        }
    });
    assert_eq!(row(&sandbox, "news")["cases"], 20);
    assert_eq!(files_in(&sandbox.path("skills/news")), ["SKILL.md"]);
}

#[test]
fn a_folder_from_a_backup_brings_no_deleted_case_back() {
    let sandbox = as_released();
    let folder = sandbox.path("skills/news");
    let saved: Vec<_> =
        files_in(&folder).into_iter().map(|it| (fs::read(folder.join(&it)).unwrap(), it)).collect();
    sandbox.run(&["cases", "delete", "news", "c0"]).ok();
    saved.iter().for_each(|(bytes, name)| sandbox.write(&format!("skills/news/{name}"), bytes));
    assert_eq!(row(&sandbox, "news")["cases"], 15);
    assert_eq!(files_in(&folder), ["SKILL.md"]);
    assert_eq!(crate::privacy::files_with(&sandbox, "The answers are thin."), [""; 0]);
}

#[test]
fn a_large_file_gives_through_its_index_what_it_gives_when_read_whole() {
    let sandbox = Sandbox::with_cases(0, 0);
    let large = |at: usize| {
        let mut case = case(at, at.is_multiple_of(3));
        case["timestamp"] = (1_900_000_000 + at).into();
        case["tool_calls"] =
            json!([{"name": "read", "result": format!("page {at} ").repeat(1_300)}]);
        case
    };
    sandbox.record("news", (0..230).map(large));
    sandbox.record("news", [large(3), large(230)]);
    sandbox.pipe(&["record", "news"], "{\"id\":\"new\",\"input\":\"Which?\"}").ok();
    sandbox.pipe(&["react", "news", "new"], "No, that's wrong.").ok();
    let told = || (row(&sandbox, "news"), sandbox.json(&["findings", "--no-model"]));
    let (indexed, index) = (told(), sandbox.read(".skillopt/skills/news/eval/index-cache.json"));
    assert!(index.contains("c230") && !index.contains("request-") && !index.contains("gripe"));
    assert_eq!((&indexed.0["cases"], &indexed.0["complaints"]), (&json!(232), &json!(78)));

    // The index takes no file whose last line is open.
    let file = ".skillopt/skills/news/eval/cases.jsonl";
    sandbox.write(file, sandbox.read(file).trim_end());
    assert_eq!(told(), indexed);
}

#[test]
fn a_damaged_line_never_makes_a_rollback_undo_the_wrong_edit() {
    let journal = ".skillopt/skills/news/experiments/journal.jsonl";
    for damaged in [&["finished"][..], &["writing", "finished"]] {
        let sandbox = Sandbox::with_cases(12, 6);
        sandbox.write("skillopt.toml", "[replay]\ncommand = ['sh', '-c', 'grep -c GOOD $SKILLOPT_SKILL_DIR/SKILL.md; true']\n[[skills.news.metrics]]\nname = 'one'\ncheck = { regex = '[12]' }\n[[skills.news.metrics]]\nname = 'two'\ncheck = { regex = '2' }");
        let first = SKILL.replace("# News\n", "# News\nGOOD start.\n");
        for text in [&first, &format!("{first}3. GOOD end.\n")] {
            sandbox.write("new.md", text);
            assert_eq!(
                sandbox.json(&["round", "news", "--candidate", "new.md"])["outcome"],
                "kept"
            );
        }
        sandbox.write("new.md", SKILL);
        assert_eq!(
            sandbox.json(&["round", "news", "--candidate", "new.md"])["outcome"],
            "rolled_back"
        );
        let spoil = |line: &str| {
            let entry: Value = serde_json::from_str(line).unwrap();
            let is_second = entry["round"] == 2 || entry["then"]["round"] == 2;
            let is_hit = is_second && damaged.iter().any(|event| entry["event"] == *event);
            format!("{}\n", if is_hit { &line[..60] } else { line })
        };
        sandbox.write(journal, sandbox.read(journal).lines().map(spoil).collect::<String>());
        let (live, undone) =
            (sandbox.read("skills/news/SKILL.md"), sandbox.run(&["rollback", "news"]));
        if damaged.len() == 1 {
            undone.ok();
            assert_eq!(sandbox.read("skills/news/SKILL.md"), first);
        } else {
            assert!(undone.failed().stderr.contains("may tell of an edit after that of round 1"));
            assert_eq!(sandbox.read("skills/news/SKILL.md"), live);
        }
    }
}
