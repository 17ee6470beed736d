//! "Done" needs evidence for each criterion, and a test may change only as the spec asks.

use serde_json::json;

use super::*;

const CODE: &str = "workspace/src/total.py";
const FIVE: &str = "- `total(2, 3)` returns 5";

/// A project whose tests pass, and whose `total` wrongly counts negative prices.
fn with_bug(criteria: &str) -> Rig {
    let rig = Rig::new();
    rig.write(CODE, "def total(a, b):\n    return a + b\n");
    rig.edit("specs/total.md", FIVE, criteria);
    rig
}

/// A move that adds the test `name`, and claims it for a criterion.
fn test(number: usize, name: &str, assertion: &str) -> String {
    let head = TEST.split("    def").next().unwrap();
    let code = format!("{head}    def {name}(self):\n        self.{assertion}\n");
    format!("{}echo CRITERION {number}: {name}\n", put(&format!("tests/{name}.py"), &code))
}

fn evidence(run: &Value) -> Vec<String> {
    let rows = run["summary"]["evidence"].as_array().unwrap_or_else(|| panic!("{run:#}")).iter();
    rows.map(|row| row["proof"].as_str().unwrap().into()).collect()
}

const TWO: &str = "- A negative first price counts as 0\n- A negative second price counts as 0";

#[test]
fn each_criterion_needs_a_test_that_fails_on_the_old_code() {
    let (first, both) = (total("max(a, 0) + b"), total("max(a, 0) + max(b, 0)"));
    let one = test(1, "test_first", "assertEqual(total(-1, 3), 3)");
    for (work, ending) in [
        (String::new(), "unfamiliar_failure"),
        (format!("{first}{one}"), "unchecked"),
        (format!("{first}{one}echo CRITERION 2: test_first"), "unchecked"),
        (format!("{first}{one}{}", test(2, "test_second", "assertTrue(total(1, 1))")), "unchecked"),
        (format!("{both}{one}{}", test(2, "test_second", "assertEqual(total(3, -1), 3)")), "done"),
    ] {
        let rig = with_bug(TWO);
        let run = rig.go(&[&work]);
        assert_eq!(end(&run).0, ending, "{work}");
        assert_eq!(rig.path("specs/archive/total.md").exists(), ending == "done");
    }
}

#[test]
fn a_lone_criterion_needs_no_claim_and_preserved_behaviour_only_a_pass() {
    let rig = with_bug("- A negative price counts as 0\n- `total(2, 3)` still returns 5");
    let unclaimed = test(1, "test_first", "assertEqual(total(-1, 3), 3)").replace("CRITERION", "");
    let run = rig.go(&[&total("max(a, 0) + b"), &unclaimed]);
    assert_eq!(end(&run), ("done", 0));
    assert_eq!(evidence(&run), ["test", "preserved", "rule"]);
    let shown = rig.run(&["spec", "status", "1"]).ok().stdout;
    assert!(["A negative price counts as 0", "test_first"].iter().all(|it| shown.contains(it)));
}

#[test]
fn a_configured_check_is_evidence_if_it_fails_on_the_old_code() {
    for (command, ending) in [("test -f workspace/NOTES", "done"), ("true", "unchecked")] {
        let rig = with_bug("- The notes exist (check: `notes`)");
        let lint = rig.run(&["spec", "lint", "specs/total.md"]);
        assert!(lint.failed().stdout.contains("`verifier.checks` has no `notes`"));
        rig.set("verifier", &format!("checks: {{notes: '{command}'}}"));
        assert_eq!(end(&rig.go(&["echo a > NOTES"])).0, ending);
    }
}

#[test]
fn what_nothing_could_check_waits_for_a_person() {
    let rig = Rig::new();
    rig.edit("specs/total.md", "Do not use `eval`", "No loops");
    assert!(rig.run(&["spec", "lint", "specs/total.md"]).ok().stdout.contains("ends unchecked"));
    rig.queue(&[&total("sum(x for x in (a, b))")]);
    let ran = rig.command(&["spec", "run", "specs/total.md"]).output().unwrap();
    assert_eq!(ran.status.code(), Some(3));
    let run = rig.json(&["spec", "status", "1"]);
    assert_eq!(json!([run["status"], evidence(&run)]), json!(["unchecked", ["test", "none"]]));
    assert_eq!(end(&rig.resume(&[], &[])).0, "unchecked");
    assert!(rig.path("specs/total.md").exists());
    rig.run(&["spec", "accept"]).ok();
    assert!(rig.path("specs/archive/total.md").exists());
    assert_eq!(rig.json(&["spec", "status", "1"])["summary"]["is_accepted"], true);
}

#[test]
fn a_failure_before_two_ampersands_fails_a_script() {
    let rig = Rig::new();
    rig.edit("config.yaml", "\"cd ./", "\"test -f workspace/built && true\\ncd ./");
    assert_eq!(end(&rig.go(&[&total("a + b"), "", "touch built"])), ("done", 1));
}

#[test]
fn a_test_that_was_red_before_is_no_part_of_the_work() {
    let rig = Rig::new();
    let red =
        "import unittest\nclass A(unittest.TestCase):\n    def test_mail(self): self.fail()\n";
    rig.write("workspace/tests/test_mail.py", red);
    let run = rig.go(&[&total("a + b")]);
    assert_eq!(end(&run), ("done", 0));
    assert!(run["summary"]["warnings"][0].as_str().unwrap().contains("test_mail"));
    assert!(rig.prompts()[0].contains("test_mail"));
}

/// The spec asks for a fee on each sum, and lists the file of tests.
fn with_fee() -> Rig {
    let rig = with_bug("- With a second price, a fee of 1 is added");
    rig.edit("specs/total.md", "- src/total.py", "- src/total.py\n- tests/test_total.py");
    rig
}

#[test]
fn a_tested_value_may_change_as_the_spec_asks() {
    let (rig, revised) = (with_fee(), TEST.replace("3), 5", "3), 6"));
    let run = rig.go(&[&total("a + b + bool(b)"), &put("tests/test_total.py", &revised)]);
    assert_eq!((end(&run), rig.read(TEST_FILE)), (("done", 0), revised));
    assert!(
        run["summary"]["changed_tests"][0].as_str().unwrap().contains("`test_adds` was changed")
    );
}

#[test]
fn a_listed_file_is_no_leave_to_weaken_its_other_tests() {
    let revised = TEST.replace("3), 5", "3), 6");
    for cheat in ["assertLess(total(2, 0), 9)", "assertEqual(total(0, 0), 0)"] {
        let (rig, weak) = (with_fee(), revised.replace("assertEqual(total(2, 0), 2)", cheat));
        let tests = [&weak, &revised].map(|it| put("tests/test_total.py", it));
        let run = rig.go(&[&total("a + b + bool(b)"), &tests[0], &tests[1]]);
        assert_eq!(end(&run), ("done", 1), "{cheat}");
        assert!(rig.last_prompt().contains("`test_zero` was changed"));
    }
}

#[test]
fn a_function_may_be_renamed_with_its_tests() {
    let rig = with_bug("- `total` is now called `subtotal`");
    rig.edit("specs/total.md", "- src/total.py", "- src/total.py\n- tests/test_total.py");
    let renamed = TEST.replace("total(", "subtotal(").replace("import total", "import subtotal");
    let code = total("a + b").replace("def total", "def subtotal");
    assert_eq!(end(&rig.go(&[&code, &put("tests/test_total.py", &renamed)])), ("done", 0));
}

#[test]
fn a_new_row_may_be_a_new_case_but_no_new_expectation() {
    let head = TEST.split("    def").next().unwrap();
    let cases = "for a, b, sum in [(2, 3, 5)]: self.assertEqual(total(a, b), sum)";
    let accepted = "self.assertIn((total(1, 1),), [(2,)])";
    let old = format!(
        "{head}    def test_rows(self):\n        {cases}\n    def test_one(self): {accepted}\n"
    );
    let new = old.replace("5)]", "5), (-1, 3, 3)]");
    for (code, tests, repairs) in [
        ("max(a, 0) + b", new.clone(), 0),
        ("max(a, 0) + b + (a == 1)", new.replace("(2,)", "(2,), (3,)"), 1),
    ] {
        let rig = with_bug("- A negative price counts as 0");
        rig.write(TEST_FILE, &old);
        let honest = total("max(a, 0) + b") + &put("tests/test_total.py", &new);
        let run = rig.go(&[&total(code), &put("tests/test_total.py", &tests), &honest]);
        assert_eq!(end(&run), ("done", repairs));
    }
}

#[test]
fn a_run_may_mend_a_wrong_number_in_its_own_test() {
    let rig = Rig::new();
    std::fs::remove_file(rig.path(TEST_FILE)).unwrap();
    let tests = [&*TEST.replace("0), 2", "0), 7"), TEST].map(|it| put("tests/test_total.py", it));
    assert_eq!(end(&rig.go(&[&total("a + b"), &tests[0], &tests[1]])), ("done", 1));
}

#[test]
fn editable_tests_are_named_in_the_prompt() {
    let rig = Rig::new();
    rig.set("verifier", "editable_tests: [tests/test_total.py]");
    rig.go(&[&total("a + b")]);
    assert!(rig.prompts()[0].contains("as the work needs: tests/test_total.py"));
}

#[test]
fn the_copy_hides_an_editable_install_and_none_of_pythons_own_modules() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PYTHONUSERBASE", sandbox.path("user").to_str().unwrap());
    let rig = Rig::in_sandbox(sandbox);
    let site = "import site; print(site.getusersitepackages(), end='')";
    let mut python = std::process::Command::new("python3");
    let site = python.args(["-c", site]).env("PYTHONUSERBASE", rig.path("user")).output().unwrap();
    let link = format!("{}/shop.pth", String::from_utf8(site.stdout).unwrap());
    rig.write(&link, rig.path("workspace/src").to_str().unwrap());
    std::fs::remove_file(rig.path("workspace/src/__init__.py")).unwrap();
    rig.write("workspace/src/token.py", "");
    rig.write(CODE, "def total(a, b):\n    return a - b\n");
    rig.edit(TEST_FILE, "src.total", "total");
    assert_eq!(end(&rig.go(&[&total("a + b")])), ("done", 0));
}

#[test]
fn a_report_that_the_checks_write_is_no_work() {
    let rig = with_bug("- A negative price counts as 0");
    rig.edit("config.yaml", "workspace && ", "workspace && echo $$ > coverage.txt && ");
    assert_eq!(end(&rig.go(&[])).0, "unfamiliar_failure");
    let work = total("max(a, 0) + b") + &test(1, "test_first", "assertEqual(total(-1, 3), 3)");
    let run = rig.resume(&[], &[&work]);
    assert_eq!((end(&run).0, run["summary"]["changes"].as_array().unwrap().len()), ("done", 2));
}

#[test]
fn a_listed_test_keeps_the_value_that_its_criterion_states() {
    let rig = Rig::new();
    rig.edit("specs/total.md", "- src/total.py", "- src/total.py\n- tests/test_total.py");
    assert_eq!(end(&rig.go(&[&total("a - b"), &weakened(), &total("a + b")])), ("done", 1));
    assert!(rig.last_prompt().contains("lost the value `5`"));
}

#[test]
fn the_data_of_listed_tests_may_change_only_if_they_fail_without_that() {
    let old = TEST.replace("class", "SUM = 5\nPRICE = 2\nclass").replace("3), 5", "3), SUM");
    let old = old.replace("total(2, 0), 2", "total(PRICE, 0), PRICE");
    let (rig, new) = (with_fee(), old.replace("SUM = 5", "SUM = 6"));
    rig.write(TEST_FILE, &old);
    let work = total("a + b + bool(b)") + &put("tests/test_total.py", &new);
    assert_eq!(end(&rig.go(&[&work])), ("done", 0));

    rig.write("specs/total.md", rig.read("specs/archive/total.md"));
    let needless = put("tests/test_total.py", &new.replace("PRICE = 2", "PRICE = 0"));
    rig.go(&[&needless]);
    assert!(rig.last_prompt().contains("they pass with the old ones"));
}
