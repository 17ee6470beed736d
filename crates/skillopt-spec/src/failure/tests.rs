use super::*;

fn first(output: &str) -> Signature {
    Fault::all_in(output).remove(0).signature
}

fn pytest(code: &str, error: &str) -> Signature {
    first(&format!("    def test_it():\n>       {code}\nE       {error}\n\nt.py:4: Error\n"))
}

#[test]
fn each_tools_failure_has_a_signature() {
    for (output, language, error_type, keyword) in [
        (
            ">   x.get(1)\n\x1b[31mE   AttributeError: 'NoneType' object has no attribute 'get'\x1b[0m",
            "python",
            "AttributeError",
            "nonetype object has no attribute <name>",
        ),
        (
            "Traceback (most recent call last):\r\n  File \"t.py\", line 9, in test\r\n    \
             self.assertGreaterEqual(left, 0)\r\nAssertionError: -3 not greater than or equal to 0\r\n",
            "python",
            ASSERTION,
            "number fell below zero",
        ),
        (
            "FAILED t.py::test_a - assert [2, 1] == [1, 2]",
            "python",
            ASSERTION,
            "same items in another order",
        ),
        (
            "error[E0308]: mismatched types\n --> a.rs:2:5\n  |\n2 |     v.pop()\n  |     ^^^^^^^ \
             expected `Cart`, found `Option<Cart>`\n\nerror: could not compile `a`",
            "rust",
            "E0308",
            "mismatched types expected <name> found option",
        ),
        (
            "thread 'a' (7) panicked at a.rs:1:1:\nassertion `left == right` failed\n  left: 4\n right: 5",
            "rust",
            ASSERTION,
            "off by one: low",
        ),
        ("# a\n./a.go:4:9: undefined: total", "go", "CompileError", "undefined <name>"),
        (
            "=== RUN   TestA\n    a_test.go:7: expected \"a\", got \"A\"\n--- FAIL: TestA (0.00s)\nFAIL",
            "go",
            ASSERTION,
            "letter case differs",
        ),
        (
            "  ● adds\n\n    expect(received).toEqual(expected)\n\n    - Expected  - 0\n    + Received  + 1\n\n      \
             Array [\n        1,\n    +   1,\n      ]\n\n",
            "js",
            ASSERTION,
            "items are repeated",
        ),
        (
            " FAIL  a.test.js > adds\nReferenceError: cart is not defined",
            "js",
            "ReferenceError",
            "<name> is not defined",
        ),
        ("  1) Add\nE   KeyError: 'a'", "python", "KeyError", "<name>"),
        (
            "checking\nERROR in /srv/a.c after 31 ms\nbye",
            "",
            "Failure",
            "error in <name> after <n> ms",
        ),
    ] {
        let found = first(output);
        let found = (found.language.as_str(), found.error_type.as_str(), found.keyword.as_str());
        assert_eq!(found, (language, error_type, keyword), "{output}");
    }
}

#[test]
fn a_cause_matches_under_other_names_and_no_other_cause_does() {
    let oversold = pytest("assert shelf.left >= 0", "assert -7 >= 0");
    assert!(oversold.similarity(&pytest("assert balance(w) == 0", "assert -250 == 0")) >= 0.78);
    assert!(oversold.similarity(&pytest("assert shelf.left == 5", "assert 4 == 5")) < 0.5);
    let attribute =
        |class| pytest("a.b", &format!("AttributeError: '{class}' object has no attribute 'b'"));
    assert_eq!(attribute("Cart").similarity(&attribute("User")), 1.0);
    assert!(attribute("Cart").similarity(&attribute("NoneType")) < 0.78);
    let status = |got| pytest("assert reply.status_code == 200", &format!("assert {got} == 200"));
    assert!(status(404).similarity(&status(500)) < 0.78);
}

#[test]
fn an_assertion_that_says_little_needs_the_same_subject_and_values() {
    let slug = |code, claim| pytest(code, &format!("AssertionError: assert {claim}"));
    let known = slug("assert slug(title) == wanted", "'a_b' == 'a-b'");
    assert_eq!(known.similarity(&slug("assert slug('A b') == 'a-b'", "'a_b' == 'a-b'")), 1.0);
    assert!(known.similarity(&slug("assert slug(name) == it", "'up_to' == 'up-to'")) >= 0.78);
    assert!(known.similarity(&slug("assert key(title) == wanted", "'a_b' == 'a-b'")) < 0.78);
    let other = slug("assert slug(title) == wanted", "'x-b' == 'a-b'");
    assert!(known.similarity(&other) < 0.78);
    assert!(known.is_same(&other), "within a run, the test still fails as it did");
    let bare = first("not ok 1\n  ---\n    operator: ok\n    expected: true\n    actual: false");
    assert!(bare.similarity(&bare) < 0.78);
    let claim =
        |code| first(&format!("thread 'a' panicked at a.rs:1:1:\nassertion failed: {code}"));
    assert_eq!(claim("near(0.5, 1.0)").similarity(&claim("near(0.5, 1.0)")), 1.0);
    assert!(claim("near(0.5, 1.0)").similarity(&claim("near(7.5, 0.2)")) < 0.78);
}

#[test]
fn a_missing_name_needs_the_same_name_or_code_of_the_same_shape() {
    let unknown = |code, name| pytest(code, &format!("NameError: name '{name}' is not defined"));
    let known = unknown("return os.sep", "os");
    assert_eq!(known.similarity(&unknown("here = os.getcwd()", "os")), 1.0);
    assert_eq!(known.similarity(&unknown("return sys.argv", "sys")), 1.0);
    assert!(known.similarity(&unknown("rows[key] = row", "row")) < 0.78);
}

#[test]
fn a_lesson_from_before_there_were_clues_goes_by_its_keyword_and_code() {
    let is_found = |new: Signature, code| {
        let old = Signature { shape: normalise::code(code), clues: Vec::new(), ..new.clone() };
        new.similarity(&old) >= 0.78
    };
    assert!(is_found(pytest("a.b", "NameError: name 'a' is not defined"), "return f(x)"));
    let vague = || pytest("assert total(a, b) == 9", "assert 3 == 9");
    assert!(is_found(vague(), "assert price(x, y) == 70"));
    assert!(!is_found(vague(), "assert len(page['rows']) == size") && !is_found(vague(), ""));
}

fn types(output: &str) -> Vec<String> {
    Fault::all_in(output).into_iter().map(|fault| fault.signature.error_type).collect()
}

fn traceback(error: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    u.get(k)\n{error}\n"
    )
}

#[test]
fn a_python_traceback_decides_wherever_it_is_printed() {
    let error = "AttributeError: 'NoneType' object has no attribute 'get'";
    let (bug, harmless) = (traceback(error), traceback("OSError: cold"));
    let noticed = "___ test_a ___\n>   assert reply.status_code == 200\nE   assert 500 == 200\n\n";
    let marked = String::from_iter(bug.lines().map(|line| format!("E     {line}\n")));
    let failed = |claim: &str| {
        let claim = traceback(&format!("AssertionError: {claim}"));
        format!("{}\nFAIL: test_a\n{}\n{claim}\n", "=".repeat(70), "-".repeat(70))
    };
    let (status, sum) = (failed("500 != 200"), failed("3 != 9"));
    for output in [
        format!("{noticed}--- Captured log call ---\nERROR app: Exception on /\n{bug}"),
        format!(
            ">   assert done.returncode == 0\nE   AssertionError: it said\n{marked}E   assert 1 == 0"
        ),
        format!(
            "E   KeyError: 1\n\nDuring handling of the above exception\n>   u.get(k)\nE   {error}"
        ),
        format!("{harmless}.[12:00] ERROR in app\n{bug}F\n{status}"),
        format!("test_a ... ERROR:app\n{bug}FAIL\ntest_b ... ERROR:app\n{harmless}ok\n{status}"),
        format!("F\n{status}Stderr:\n{bug}"),
    ] {
        let found = Vec::from_iter(Fault::all_in(&output).into_iter().map(|it| it.signature));
        assert_eq!(found, [pytest("u.get(k)", error)], "{output}");
    }
    for output in [
        format!("{noticed}--- Captured log setup ---\n{harmless}"),
        format!(
            "{noticed}___ test_b ___\nE   assert 3 == 9\n--- Captured log call ---\n{harmless}"
        ),
        format!("{harmless}.F\n{status}"),
        format!("{harmless}FF\n{sum}{status}"),
    ] {
        assert!(types(&output).iter().all(|it| it == ASSERTION), "{output}");
    }
}

#[test]
fn an_error_logged_in_javascript_decides_a_5xx_unless_another_test_logged_it() {
    let logged = |error, file| format!("    {error}: no\n        at view (/app/{file}.js:3:9)\n\n");
    let (bug, harmless) = (logged("TypeError", "src/a"), logged("Error", "src/a"));
    let jest = "  ● a\n\n    expect(received).toBe(expected)\n\n    Expected: 200\n    Received: 500\n\n\
                Tests:       1 failed, 1 passed, 2 total";
    let vitest = " FAIL  a.test.js > a\nAssertionError: expected 500 to be 200";
    for (output, error_type) in [
        (
            format!("  console.error\n{harmless}  console.error\n{bug}FAIL a.js\n{jest}"),
            "TypeError",
        ),
        (format!("FAIL a.js\n  ● Console\n\n{bug}{jest}"), "TypeError"),
        (format!("FAIL a.js\n  ● Console\n\n{harmless}{jest}"), ASSERTION),
        (format!("{}FAIL a.js\n{jest}", logged("TypeError", "a.test")), ASSERTION),
        (format!("PASS b.js\n  ● Console\n\n{bug}FAIL a.js\n{jest}"), ASSERTION),
        (format!("stderr | a.test.js > a\n{harmless}{vitest}"), "Error"),
        (format!("stderr | a.test.js > b\n{bug}{vitest}"), ASSERTION),
    ] {
        assert_eq!(types(&output), [error_type], "{output}");
    }
}

#[test]
fn mocha_tape_and_node_give_one_signature_for_one_failure() {
    let diff = "+ actual - expected\n    \n    + 'a_b'\n    - 'a-b'\n";
    let wrong = [
        "  1) slug\n\n  1 failing\n\n  1) slug\n       joins:\n     AssertionError [ERR_ASSERTION]: 'a_b' == 'a-b'".into(),
        "  1 failing\n\n  1) joins:\n     AssertionError: expected 'a_b' to equal 'a-b'".into(),
        "not ok 2 joins\n  ---\n    operator: equal\n    expected: |-\n      'a-b'\n    actual: 'a_b'\n  ...".into(),
        format!("✖ failing tests:\n\n✖ joins (1.2ms)\n  AssertionError [ERR_ASSERTION]: no\n  {diff}      at a.js:1:1"),
        format!(
            "not ok 1 - joins\n  ---\n  failureType: 'testCodeFailure'\n  error: |-\n    no\n    {diff}  \
             name: 'AssertionError'\n  ...\n\
             not ok 1 - slug\n  ---\n  failureType: 'subtestsFailed'\n  error: '1 subtest failed'\n  ..."
        ),
    ];
    for output in wrong {
        let [fault] = &Fault::all_in(&output)[..] else { panic!("{output}") };
        assert_eq!(fault.signature.clues, ["'a_b' for 'a-b'", "_ for -"], "{output}");
    }
    let crash = "/a.js:3\n  cart.add(1);\n  ^\n\nReferenceError: cart is not defined\n    at f (/a.js:3:3)\n\nNode.js v20.1.0";
    let commented = String::from_iter(crash.lines().map(|line| format!("# {line}\n")));
    assert_eq!((first(crash).shape.as_str(), first(&commented)), ("x . x ( n ) ;", first(crash)));
}

#[test]
fn repeats_of_one_failure_count_once() {
    let output = "E   assert -1 >= 0\n\nE   assert -4 >= 0\n\nE   KeyError: 'a'\n";
    assert_eq!(Fault::all_in(output).len(), 2);
}

#[test]
fn each_tools_tests_are_counted() {
    for (output, counts) in [
        ("===== 1 failed, 2 passed, 3 skipped in 0.1s =====", Some((2, 1))),
        ("2 skipped, 1 xfailed in 0.01s", Some((0, 0))),
        ("no tests ran in 0.01s", Some((0, 0))),
        (
            "Ran 5 tests in 0.1s\n\nFAILED (failures=1, skipped=1, expected failures=1)",
            Some((2, 1)),
        ),
        ("Ran 0 tests in 0.000s\n\nOK", Some((0, 0))),
        (
            "test result: ok. 3 passed; 0 failed; 1 ignored\ntest result: ok. 0 passed; 0 failed",
            Some((3, 0)),
        ),
        ("Test Suites: 1 passed, 1 total\nTests:       1 skipped, 4 passed, 5 total", Some((4, 0))),
        (" Test Files  1 failed (1)\n      Tests  1 failed | 2 passed (3)", Some((2, 1))),
        ("# tests 2\n# pass 2\n# fail 0", Some((2, 0))),
        ("?   \ta\t[no test files]\nok  \tb\t0.1s [no tests to run]", Some((0, 0))),
        ("ok  \tb\t(cached)", Some((1, 0))),
        ("=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\nok  \tb\t0.1s", Some((0, 0))),
        ("all is well", None),
    ] {
        assert_eq!(Tally::read(output).map(|t| (t.passed, t.failed)), counts, "{output}");
    }
}
