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
fn a_message_that_says_little_needs_the_same_code() {
    let total = pytest("assert total(a, b) == 9", "assert 3 == 9");
    assert!(total.similarity(&pytest("assert price(x, y) == 70", "assert 21 == 70")) >= 0.78);
    assert!(total.similarity(&pytest("assert len(page['rows']) == size", "assert 3 == 9")) < 0.78);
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
