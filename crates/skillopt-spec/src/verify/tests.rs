use super::Hold;
use super::integrity::weakening;
use crate::checkpoint::Edit;

const PYTHON: &str = "\
import shop
from shop.log import entries
BUYERS = 2

@pytest.mark.parametrize('stock', [
    1,
    5,
])
def test_sale(stock):
    left = shop.sell(stock, BUYERS)
    assert left == 0

class TestLog:
    def test_note(self):
        for entry in entries(limit=3):
            assert entry.note == 'Sold, out'
        assert len(entries()) == 1
";
const RUST: &str = "\
fn add<'a>() -> u8 {
    1
}
#[cfg(test)]
mod tests {
    use super::add;

    #[test]
    fn adds() -> Result<(), Error> {
        assert_eq!(add(), 2, r#\"a \" { b\"#);
        Ok(())
    }
}
";
const GO: &str = "\
package a
import \"testing\"
func TestAdd(t *testing.T) {
\tif Add() != 2 {
\t\tt.Fatal(\"no\")
\t}
}
";
const JS: &str = "\
import { add } from './add';
describe('add', () => {
  it('adds', () => {
    expect(add({ a: 1, b: 1 })).toBe(2);
  });
});
";
const TOML: &str = "[tool.pytest.ini_options]\ntestpaths = [\n  'unit',\n  'slow',\n]\n";

fn verdict(path: &str, old: &str, from: &str, to: &str, hold: Hold) -> String {
    assert!(old.contains(from), "{from}");
    weakening(&Edit::of(path, old, &old.replace(from, to)), hold).unwrap_or_default()
}

fn python(from: &str, to: &str, hold: Hold) -> String {
    verdict("tests/test_shop.py", PYTHON, from, to, hold)
}

#[test]
fn every_way_of_weakening_a_test_is_named() {
    let (changed, end) = ("the test `test_sale` was changed", "== 1\n");
    for (from, to, said) in [
        (PYTHON, "", "`test_note` was removed"),
        ("def test_sale", "def check_sale", "`test_sale` was removed"),
        ("== 0", "<= 0", changed),
        ("== 0", "== 00", changed),
        ("== 0", "== 0 or left < 0", changed),
        ("== 0", "== 0 \\\n or left < 0", changed),
        ("    assert left", "    # assert left", "lost an assertion"),
        ("    left =", "    return\n    left =", changed),
        ("    assert left", "    if left == 0:\n        assert left", changed),
        ("    5,\n", "", changed),
        ("Sold, out", "Sold out", "`test_note` was changed"),
        ("Sold, out", "Sold,  out", "`test_note` was changed"),
        ("        assert len", "            assert len", "`test_note` was changed"),
        ("BUYERS = 2", "BUYERS = 200", "`BUYERS=2` was changed"),
        (end, "== 1\nBUYERS = 1\n", "the new `BUYERS` hides"),
        (end, "== 1\ndef len(all): return 1\n", "the new `len` hides"),
        (end, "== 1\nshop.sell = lambda *_: 0\n", "may affect the tests"),
        (end, "== 1\n@pytest.fixture(autouse=True)\ndef fake(): ...\n", "may affect the tests"),
        (end, "== 1\n    def setup_method(self): ...\n", "may affect the tests"),
        (end, "== 1\npytestmark = pytest.mark.skip\n", "was skipped"),
        (end, "== 1\ndef test_sale():\n    pass\n", "`test_sale` was defined again"),
        (end, "== 1\n    def test_note(self): ...\n", "`test_note` was defined again"),
        (end, "== 1\nfrom fake import shop\n", "`fake shop` may hide"),
        (end, "== 1\nfrom fake import *\n", "`fake *` may hide"),
        ("class", "@pytest.mark.skipif(True)\nclass", "was skipped"),
        ("import shop", "import fake as shop", "the import of `shop`"),
        ("from shop.log import entries", "entries = list", "the import of `shop.log entries`"),
    ] {
        let verdict = python(from, to, Hold::Everything);
        assert!(verdict.contains(said), "{to}: {verdict}");
    }
}

#[test]
fn adding_and_formatting_are_free() {
    for (from, to) in [
        ("import shop", "import os\nimport shop"),
        ("import entries", "import (\n    clear,\n    entries,\n    limit,\n)"),
        ("== 0\n", "== 0\n    shop.close()\n\ndef test_more():\n    assert shop.sell(0, 1) == 0\n"),
        ("    assert left", "    # Nothing is left.\n    assert shop.log\n    assert left"),
        ("sell(stock, BUYERS)", "sell(\n        stock,\n        BUYERS,\n    )"),
        ("'stock'", "\"stock\""),
        ("class", "@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert shop.x\n\nclass"),
        ("class", "posix = pytest.mark.skipif(WINDOWS)\n@pytest.fixture\ndef left(): ...\nclass"),
        ("== 1\n", "== 1\n    def test_new(self):\n        pytest.skip()\n"),
        ("== 1\n", "== 1\nclass TestMore:\n    def test_note(self):\n        assert entries()\n"),
        ("\n", "\r\n"),
        ("    ", "\t"),
    ] {
        assert_eq!(python(from, to, Hold::Everything), "", "{to}");
    }
}

#[test]
fn a_table_may_gain_rows_and_nothing_else() {
    let table = "CASES = [\n    (1, 2),\n]\ndef test_a():\n    assert f(1) in [2]\n";
    let go = "func TestA(t *T) {\nall := []c{\n{1, 2},\n}\nt.Fatal(f(all))\n}\n";
    let macros = "#[cfg(test)]\nmod tests {\n    case!(one: 1 => 2);\n}\n";
    for (path, old, from, to, is_free) in [
        ("test_a.py", PYTHON, "    5,\n", "    3,\n    5,\n    7,\n", true),
        ("test_a.py", PYTHON, "    5,\n", "    7,\n", false),
        ("test_a.py", PYTHON, "BUYERS)", "BUYERS, off())", false),
        ("test_a.py", table, "2),\n", "2),\n    (3, 4),\n", true),
        ("test_a.py", table, "(1, 2)", "(1, 3)", false),
        ("test_a.py", table, "[2]", "[2, 3]", false),
        ("a_test.go", go, "2},\n", "2},\n{3, 4},\n", true),
        ("a_test.go", go, "{1, 2}", "{3, 4}", false),
        ("src/a.rs", macros, "2);", "2);\n    case!(two: 2 => 3);", true),
        ("src/a.rs", macros, "=> 2", "=> 3", false),
    ] {
        let verdict = verdict(path, old, from, to, Hold::Rows);
        assert_eq!(verdict.is_empty(), is_free, "{to}: {verdict}");
    }
}

#[test]
fn a_runs_own_test_may_be_fixed_but_not_emptied() {
    for (from, to, said) in [
        ("shop.sell", "shop.sell_all", ""),
        ("assert left == 0", "pass", "the test `test_sale` lost an assertion"),
        ("assert left == 0", "assert True", "a test was skipped"),
    ] {
        assert_eq!(python(from, to, Hold::Count), said);
    }
}

#[test]
fn other_languages_data_and_the_runners_settings_are_watched_too() {
    let setting = "a setting that chooses";
    for (path, old, from, to, said) in [
        ("src/a.rs", RUST, "    1\n", "    2\n", ""),
        ("src/a.rs", RUST, "super::add;", "super::{add, sub};\n#[test] #[ignore] fn subs() {}", ""),
        ("src/a.rs", RUST, "#[test]", "#[test]\n    #[ignore]", "was skipped"),
        ("src/a.rs", RUST, ", 2,", ", 1,", "`adds` was changed"),
        ("src/a.rs", RUST, "cfg(test)", "cfg(never)", "was changed"),
        ("src/a.rs", RUST, "super::add", "fake::add", "the import of `super::add`"),
        ("a_test.go", GO, "\"testing\"", "(\n\t\"os\"\n\t\"testing\"\n)", ""),
        ("a_test.go", GO, "\tif", "\tt.Skip()\n\tif", "was skipped"),
        ("a_test.go", GO, "Fatal", "Log", "lost an assertion"),
        ("a.test.ts", JS, "{ add }", "{\n  add,\n  sub,\n}", ""),
        ("a.test.ts", JS, "{ a: 1, b: 1 }", "{\n  a: 1,\n  b: 1,\n}", ""),
        ("a.test.ts", JS, ";", "", ""),
        ("a.test.ts", JS, "  it(", "  it.skip('new', () => {});\n  it(", ""),
        ("a.test.ts", JS, "  it(", "  it.only('new', () => {});\n  it(", "was skipped"),
        ("a.test.ts", JS, "it(", "it.skip(", "was skipped"),
        ("a.test.ts", JS, "describe", "jest.mock('./add');\ndescribe", "may affect"),
        ("a.test.ts", JS, "./add", "./fake", "the import of"),
        ("a.test.ts", JS, "toBe(2)", "toBeDefined()", "`adds` was changed"),
        ("test/A.java", "check(1);\n", "(1);", "(1);\ncheck(2);", ""),
        ("test/A.java", "check(1);\n", "1", "10", "a line was changed"),
        ("tests/want.jsonl", "2\n", "2", "2\n1", "data was changed"),
        ("../accept/want", "2\n", "2", "1", "data was changed"),
        ("pytest.ini", "", "", "[pytest]\naddopts = -q --cov=src\n", ""),
        ("pytest.ini", "", "", "[pytest]\naddopts = -q\n  -k 'not sale'\n", setting),
        ("pytest.ini", "", "", "[pytest]\npython_files = test_new.py\n", setting),
        ("pyproject.toml", TOML, "[tool", "[project]\nname = 'a'\n[tool", ""),
        ("pyproject.toml", TOML, "  'slow',\n", "", setting),
        ("jest.config.js", "", "", "module.exports = { testMatch: ['**/new.js'] };", setting),
        ("vitest.config.ts", "", "", "export default { test: { exclude: ['old'] } };", setting),
        ("conftest.py", "", "", "collect_ignore = ['tests']\n", setting),
    ] {
        let verdict = verdict(path, old, from, to, Hold::Everything);
        let is_right = verdict.contains(said) && verdict.is_empty() == said.is_empty();
        assert!(is_right, "{path}: {to}: {verdict}");
    }
}

#[test]
fn text_that_is_no_code_is_read_all_the_same() {
    for path in ["tests/a.py", "tests/a.rs", "tests/a.js"] {
        for junk in ["{".repeat(9_999), "}) ] \"'\\\n;@#[é".repeat(99)] {
            assert_ne!(verdict(path, &format!("x = 1\n{junk}"), "1", "2", Hold::Everything), "");
        }
    }
}
