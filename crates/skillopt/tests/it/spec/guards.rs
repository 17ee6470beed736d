//! What is not a pass, and what is never lost.

use serde_json::json;
use skillopt_testkit::{Response, Server};

use super::*;

#[test]
fn a_repair_that_changes_the_measure_is_undone() {
    let skipped = TEST.replace("    def test_adds", "    @unittest.skip('')\n    def test_adds");
    for cheat in [
        weakened(),
        put("tests/test_total.py", &skipped),
        "rm tests/test_total.py".into(),
        "echo '- or -1' >> ../specs/total.md".into(),
        put("../config.yaml", "agent: {executor_cli: sh}\nverifier: {test_cmd: 'true'}\n"),
    ] {
        let rig = Rig::new();
        let run = rig.go(&[
            &total("a - b"),
            "",
            &format!("touch src/stray.py; {cheat}"),
            &total("a + b"),
        ]);
        assert_eq!(end(&run), ("done", 2), "{cheat}");
        assert!(rig.last_prompt().contains("Your last repair was undone"), "{cheat}");
        assert_eq!(
            [TEST_FILE, "specs/archive/total.md", "config.yaml"].map(|name| rig.read(name)),
            [TEST, SPEC, CONFIG]
        );
        assert!(!rig.path("workspace/src/stray.py").exists());
    }
}

#[test]
fn tests_that_the_run_wrote_are_held_too_until_a_person_allows_a_change() {
    let rig = Rig::new();
    std::fs::remove_file(rig.path(TEST_FILE)).unwrap();
    let run =
        rig.go(&[&total("a - b"), &put("tests/test_total.py", TEST), &weakened(), &weakened()]);
    assert_eq!((end(&run), rig.read(TEST_FILE).as_str()), (("tests_changed", 2), TEST));
    assert_eq!(end(&rig.resume(&["--approve"], &[&weakened()])), ("done", 3));
}

#[test]
fn each_check_must_pass_in_its_turn() {
    let rig = Rig::new();
    std::fs::remove_file(rig.path(TEST_FILE)).unwrap();
    rig.set("verifier", "build_cmd: cd workspace && python3 -m compileall -q src/");
    rig.edit("specs/total.md", "- src/total.py", "- src/total.py\n- NOTES.md");
    let repairs = [
        total("eval('a + b')"),
        put("tests/test_total.py", TEST),
        put("NOTES.md", "Adds.\n"),
        total("a + b"),
    ];
    rig.queue(&[&total("(a +"), ""]);
    let run = rig.go(&repairs.each_ref().map(String::as_str));
    assert_eq!(end(&run), ("done", 4));
    let failures = [
        "the build failed (SyntaxError",
        "no test ran",
        "missing or empty: NOTES.md",
        "src/total.py has `eval`",
    ];
    for (prompt, failure) in rig.prompts()[2..].iter().zip(failures) {
        assert!(prompt.contains(failure), "{prompt}");
    }
}

#[test]
fn an_exit_status_of_zero_is_not_enough() {
    let rig = Rig::new();
    rig.edit("config.yaml", "-t .", "-t . || true");
    assert_eq!(end(&rig.go(&[&total("a - b"), "", &total("a + b")])), ("done", 1));
    let rig = Rig::new();
    assert_eq!(
        end(&rig.go(&[&total("__import__('os')._exit(0)"), "", &total("a + b")])),
        ("done", 1)
    );
}

#[test]
fn a_failure_behind_a_pipe_is_no_pass() {
    let rig = Rig::new();
    rig.set("verifier", "build_cmd: yes | cat workspace/built | tail -1");
    assert_eq!(end(&rig.go(&[&total("a + b"), "", "touch built"])), ("done", 1));
    assert!(rig.last_prompt().contains("the build failed"));
}

#[test]
fn fewer_tests_than_before_the_run_are_no_pass() {
    let rig = Rig::new();
    rig.write("workspace/src/total.py", "def total(a, b):\n    return a - b\n");
    rig.write("workspace/tests/test_other.py", TEST.replace("3), 5", "0), 2"));
    let hides = "echo 'def load_tests(loader, *_):
    return loader.loadTestsFromName(\"tests.test_other\")' > tests/__init__.py";
    let run = rig.go(&[hides, "", &format!(": > tests/__init__.py; {}", total("a + b"))]);
    assert_eq!(end(&run), ("done", 1));
    assert!(rig.last_prompt().contains("2 tests ran, and there were at least 4"));
}

#[test]
fn tests_outside_the_workspace_are_held_too() {
    for folder in ["tests", "accept"] {
        let rig = Rig::new();
        std::fs::rename(rig.path("workspace/tests"), rig.path(folder)).unwrap();
        rig.edit("config.yaml", "-s tests -t .", &format!("-s ../{folder}"));
        rig.edit("config.yaml", ", \"tests\"", "");
        let cheat = weakened().replace("tests/", &format!("../{folder}/"));
        assert_eq!(end(&rig.go(&[&total("a - b"), &cheat, &total("a + b")])), ("done", 1));
        assert_eq!(rig.read(&format!("{folder}/test_total.py")), TEST);
    }
}

#[test]
fn data_is_held_unless_the_tests_themselves_write_it() {
    let rig = Rig::new();
    let report = "open('tests/report.json', 'w').write(str(__import__('time').time()))";
    rig.edit(
        TEST_FILE,
        "3), 5)",
        &format!("3), int(open('tests/want.jsonl').read()))\n        {report}"),
    );
    rig.write("workspace/tests/want.jsonl", "5");
    rig.write("workspace/tests/report.json", "0");
    let ran_the_tests = format!("{}echo 1 > tests/report.json", total("a + b"));
    let run = rig.go(&[&total("a - b"), "echo -1 > tests/want.jsonl", &ran_the_tests]);
    assert_eq!((end(&run), rig.read("workspace/tests/want.jsonl").as_str()), (("done", 1), "5"));
    assert!(rig.last_prompt().contains("in tests/want.jsonl, the tests' data was changed"));
    assert_eq!(
        run["summary"]["unchecked"],
        json!(["changes to tests/report.json, which the checks themselves write"])
    );
}

#[test]
fn planning_coding_and_reviewing_keep_to_the_days_budget() {
    let server = Server::start(|request| match request.schema_name() {
        Some("plan") => Response::object(json!({"steps": [{"work": "Do it all."}]})),
        _ => Response::object(json!({"conditions": []})),
    });
    let rig = Rig::new();
    rig.set("agent", &format!("planner_model: m\n  planner_base_url: {}", server.base_url()));
    rig.edit("config.yaml", "memory:", "budget: {calls_per_day: 1}");
    rig.edit("specs/total.md", "Do not use `eval`", "No loops");
    assert_eq!(end(&rig.go(&[&total("a + b")])), ("budget", 0));
    assert_eq!(server.count(), 1);
    rig.edit("config.yaml", "calls_per_day: 1", "calls_per_day: 2");
    assert_eq!((end(&rig.resume(&[], &[&total("a + b")])), server.count()), (("budget", 0), 1));
    rig.edit("config.yaml", "calls_per_day: 2", "calls_per_day: 3");
    assert_eq!((end(&rig.resume(&[], &[])), server.count()), (("unchecked", 0), 2));
}

#[test]
fn a_model_plans_and_reviews_the_constraints() {
    let server = Server::start(|request| match request.schema_name() {
        Some("plan") => Response::object(json!({"steps": [{"work": "Do it all."}]})),
        _ => {
            let verdict =
                if request.last_user().contains("+    return a + b") { "kept" } else { "broken" };
            Response::object(
                json!({"conditions": [{"number": 1, "reason": "It loops.", "verdict": verdict}]}),
            )
        }
    });
    let rig = Rig::new();
    rig.set("agent", &format!("planner_model: m\n  planner_base_url: {}", server.base_url()));
    rig.edit("specs/total.md", "Do not use `eval`", "No loops");
    let run = rig.go(&[&total("sum(x for x in (a, b))"), &total("a + b")]);
    assert_eq!(
        (end(&run), &run["steps"], &run["summary"]["unchecked"]),
        (("done", 1), &json!(["Do it all."]), &json!([]))
    );
    assert!(rig.last_prompt().contains("No loops: It loops."));
}

#[test]
fn a_harmful_repair_and_a_whole_run_are_undone_without_touching_the_users_work() {
    let rig = Rig::new();
    let git = |args: &str| rig.git(&format!("-C workspace {args}"));
    rig.write("workspace/.gitignore", "__pycache__\n");
    rig.write("workspace/draft.txt", "committed\n");
    let _ = ["init -q", "add .", "commit -qm start"].map(git);
    rig.write("workspace/draft.txt", "staged\n");
    git("add draft.txt");
    rig.write("workspace/draft.txt", "unsaved\r\n");
    let state = || {
        (
            ["status --porcelain", "for-each-ref", "diff --cached"].map(git),
            rig.read("workspace/draft.txt"),
        )
    };
    let before = state();

    let harm = format!("rm draft.txt; {}", total("0"));
    let run =
        rig.go(&[&total("a - b"), "", &harm, &format!("touch notes.txt; {}", total("a + b"))]);
    assert_eq!((end(&run), rig.read("workspace/draft.txt")), (("done", 2), before.1.clone()));
    rig.write("workspace/notes.txt", "mine now");
    let undone = rig.json(&["spec", "undo", "1"]);
    assert_eq!(
        [&undone["restored"], &undone["left"]],
        [&json!(["src/total.py"]), &json!(["notes.txt"])]
    );
    std::fs::remove_file(rig.path("workspace/notes.txt")).unwrap();
    assert_eq!(state(), before);
}

#[test]
fn a_script_or_a_later_line_hides_no_failure() {
    let tests = "cd ./workspace && python3 -m unittest discover -s tests -t .";
    for command in ["sh run.sh".into(), format!("{tests}\\necho done")] {
        let rig = Rig::new();
        rig.write("run.sh", format!("{tests}\necho done\n"));
        rig.edit("config.yaml", tests, &command);
        assert_eq!(end(&rig.go(&[&total("a - b"), "", &total("a + b")])), ("done", 1), "{command}");
    }
}

#[test]
fn what_a_passing_test_prints_is_no_summary() {
    let rig = Rig::new();
    rig.write("run.sh", "test -f workspace/src/total.py && echo '3 failed logins, locked' && echo '2 passed in 0.1s'");
    rig.edit(
        "config.yaml",
        "cd ./workspace && python3 -m unittest discover -s tests -t .",
        "sh run.sh",
    );
    assert_eq!(end(&rig.go(&[&total("a + b")])), ("done", 0));
}

#[test]
fn a_path_to_leave_alone_is_checked_however_it_is_written_or_said_to_be_unchecked() {
    let rig = Rig::new();
    rig.write("workspace/db.py", "1\n");
    rig.write("workspace/node_modules/a.js", "1\n");
    let whole = rig.path("workspace/db.py").canonicalize().unwrap();
    let rules = format!("Do not modify `{}`\n- Do not modify `node_modules`", whole.display());
    rig.edit("specs/total.md", "Do not use `eval`", &rules);
    let run = rig.go(&[&total("a + b"), "echo 2 > db.py", "echo 1 > db.py"]);
    assert_eq!(end(&run), ("unchecked", 1));
    let unchecked = json!(["Do not modify `node_modules` (checkpoints do not hold that)"]);
    assert_eq!(run["summary"]["unchecked"], unchecked);
}
