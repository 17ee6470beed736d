//! Tells whether an edit weakens tests, in Python, Rust, JavaScript, TypeScript and Go.
//!
//! It reads lines, not syntax trees, and errs on the strict side: a person can allow a change.

use std::collections::HashSet;

use crate::pattern;

/// What of a file's tests must survive an edit. None may ever be removed or skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hold {
    /// The number of assertions, for tests that the run wrote and that may be faulty themselves.
    Count,
    /// Each test's code, for tests that the run wrote and that have found a fault.
    Bodies,
    /// Helpers and data too, for tests that were there before.
    Everything,
}

struct Test<'a> {
    name: &'a str,
    /// With its decorators, and without comments and closing brackets.
    lines: Vec<&'a str>,
}

pub(super) fn is_test_file(path: &str) -> bool {
    pattern!(
        r"(?x)(?:^|/)(?:(?:tests?|__tests__|__snapshots__|testdata)/.*
            \.(?:py|rs|go|[cm]?[jt]sx?|java|kt|rb|php|c|cpp|sh|json|ya?ml|csv|txt|snap|golden)
        | test_[^/]*\.py | tests?\.(?:py|rs) | conftest\.py | [^/]*_test\.(?:py|go) | [^/]*\.(?:test|spec)\.\w+)$"
    )
    .is_match(path)
}

pub(super) fn is_comment(line: &str) -> bool {
    pattern!(r"^\s*(?:#(?:[^\[!]|$)|//(?:[^g]|$))").is_match(line)
}

pub(super) fn has_tests(code: &str) -> bool {
    !tests(code).is_empty()
}

/// How `new` tests less than `old`, if it does. A file that is not there is empty.
pub(super) fn weakening(path: &str, old: &str, new: &str, hold: Hold) -> Option<String> {
    let settings = pattern!(
        r"(?x)(?:^|/)(?:conftest\.py|pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|package\.json
        |Cargo\.toml|(?:jest|vitest|vite)\.config\.\w+)$"
    );
    let narrows = pattern!(
        r#"(?x)collect_ignore|--deselect|--ignore[=\ ]|addopts.*[\s"'=]-[km]\b|--collect-only|norecursedirs
        |pytest_(?:collection_modifyitems|ignore_collect|runtest_makereport|sessionfinish|pyfunc_call)
        |testPathIgnorePatterns|testNamePattern|passWithNoTests|\b(?:auto)?tests?\s*=\s*false"#
    );
    let is_redirected = pattern!(r"testpaths|python_files|testMatch|testRegex");
    if settings.is_match(path) {
        let is_narrowed = code_lines(new).any(|line| {
            let is_new = !old.contains(line.trim());
            is_new
                && (narrows.is_match(line)
                    || (is_redirected.is_match(line) && is_redirected.is_match(old)))
        });
        if is_narrowed {
            return Some("the test runner was told to leave tests out".into());
        }
    }
    let is_dedicated = is_test_file(path);
    let is_shared = path.ends_with("conftest.py");
    if !(is_dedicated || path.ends_with(".rs")) || (old.is_empty() && !is_shared) {
        return None;
    }
    let (old_tests, new_tests) = (tests(old), tests(new));
    let modules = pattern!(r"^\s*(?:#\[cfg\(test\)\]|(?:pub )?mod (?:\w+_)?tests?\b)");
    if (is_dedicated || !old_tests.is_empty()) && count(new, skips()) > count(old, skips()) {
        return Some("a test was skipped".into());
    } else if count(new, modules) < count(old, modules) {
        return Some("a test module was removed".into());
    }
    old_tests.iter().find_map(|test| loss(test, &old_tests, &new_tests, hold)).or_else(|| {
        let lines: HashSet<_> = new.lines().collect();
        let kept = packed(code_lines(new));
        let is_import = pattern!(r#"^\s*(?:import|from|use|package)\b|require\(|^\s*"[\w./-]+"$"#);
        let is_lost = |line: &&str| {
            !lines.contains(line) && !is_import.is_match(line) && !kept.contains(&packed([*line]))
        };
        let lost =
            code_lines(old).filter(|_| is_dedicated && hold == Hold::Everything).find(is_lost)?;
        Some(format!(
            "the line `{}` was changed or removed",
            skillopt_base::text::shorten(lost.trim(), 70)
        ))
    })
}

fn skips() -> &'static regex::Regex {
    pattern!(
        r"(?x)\bmark\.(?:skip|xfail)|pytest\.(?:skip|xfail|importorskip|exit)|@(?:unittest\.)?(?:skip|expectedFailure)
        |[sS]kipTest|__test__\s*=\s*False|\b(?:it|test|describe)\.(?:skip|only|todo|fail)|^\s*[xf](?:it|describe)\(
        |\#\[(?:ignore|cfg\((?:any\(\)|FALSE|false))|\.Skip(?:f|Now)?\(|^//go:build
        |os\._exit\(|(?:sys|process|os)\.[eE]xit\(0?\)|\bor\ True\b|\|\|\s*true\b|^\s*assert!?[\ (](?:True|true|1)\)?;?$"
    )
}

fn is_assertion(line: &str) -> bool {
    pattern!(r"\bassert|\bexpect\(|\braises\(|\bt\.(?:Error|Fatal|Fail)|\brequire\.").is_match(line)
}

fn count(code: &str, pattern: &regex::Regex) -> usize {
    code_lines(code).filter(|line| pattern.is_match(line)).count()
}

/// What `test` has lost. Tests in several classes may share a name.
fn loss(test: &Test<'_>, old: &[Test<'_>], new: &[Test<'_>], hold: Hold) -> Option<String> {
    let heirs: Vec<_> = new.iter().filter(|other| other.name == test.name).collect();
    let namesakes = old.iter().filter(|other| other.name == test.name).count();
    let assertions = |test: &Test<'_>| test.lines.iter().filter(|line| is_assertion(line)).count();
    let is_whole = |heir: &&Test<'_>| match hold {
        Hold::Count => assertions(heir) >= assertions(test),
        _ => extends(&heir.lines, &test.lines),
    };
    // In Python, a later test of the same name replaces the first.
    let is_shadowed = heirs.len() > namesakes
        && heirs.iter().filter(|heir| indent(heir.lines[0]) == 0).count() > 1;
    let how = match () {
        () if heirs.len() < namesakes => "removed",
        () if is_shadowed => "defined again",
        () if !heirs.iter().any(is_whole) => "changed",
        () => return None,
    };
    Some(format!("the test `{}` was {how}", test.name))
}

/// Whether `new` is `old`, perhaps formatted anew, with more assertions or more lines at its end.
fn extends(new: &[&str], old: &[&str]) -> bool {
    let whole = packed(old.iter().copied());
    let mut rest = whole.as_str();
    for line in new {
        match rest.strip_prefix(&packed([*line])) {
            Some(after) => rest = after,
            None if rest.is_empty() || is_assertion(line) => {}
            None => return false,
        }
    }
    rest.is_empty()
}

/// Code without what a formatter changes.
fn packed<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let is_layout =
        |c: &char| c.is_whitespace() || matches!(c, ',' | ';' | '\'' | '"' | '(' | ')' | '}' | ']');
    lines.into_iter().flat_map(str::chars).filter(|c| !is_layout(c)).collect()
}

fn code_lines(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter(|line| {
        line.contains(|c: char| !c.is_whitespace() && !"()]};,".contains(c)) && !is_comment(line)
    })
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A test runs from its decorators to the next line that is indented no deeper than its head.
fn tests(code: &str) -> Vec<Test<'_>> {
    let head = pattern!(
        r#"(?x)^\s*(?:(?:async\ )?def\ (test\w*) | func\ (Test\w+) | (?:it|test)(?:\.\w+)*\(\s*["'`]([^"'`]+)
        | (?:pub\ )?(?:async\ )?fn\ (?<rust>\w+))"#
    );
    let lines: Vec<_> = code_lines(code).collect();
    let found = lines.iter().enumerate().filter_map(|(at, line)| {
        let found = head.captures(line)?;
        let depth = indent(line);
        let level = lines[..at].iter().enumerate().rev().filter(|(_, line)| indent(line) <= depth);
        let decorators = level.take_while(|(_, line)| {
            indent(line) == depth && pattern!(r"^\s*(@|#\[)").is_match(line)
        });
        let start = decorators.last().map_or(at, |(start, _)| start);
        if found.name("rust").is_some()
            && !lines[start..at]
                .iter()
                .any(|line| line.contains("test]") || line.contains("::test("))
        {
            return None;
        }
        let body = lines[at + 1..]
            .iter()
            .take_while(|line| indent(line) > depth || line.trim_start().starts_with(')'));
        let name = found.iter().skip(1).flatten().next()?.as_str();
        Some(Test { name, lines: lines[start..=at].iter().chain(body).copied().collect() })
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTHON: &str = "\
import shop
BUYERS = 20

@pytest.mark.parametrize('stock', [
    1,
    5,
])
def test_sale(stock):
    left = shop.sell(stock, BUYERS)
    assert left == 0
";

    fn python(from: &str, to: &str, hold: Hold) -> Option<String> {
        assert!(PYTHON.contains(from));
        weakening("tests/test_shop.py", PYTHON, &PYTHON.replace(from, to), hold)
    }

    #[test]
    fn every_way_of_weakening_a_test_is_seen() {
        for (from, to) in [
            (PYTHON, ""),
            ("def test_sale", "def check_sale"),
            ("== 0", "<= 0"),
            ("== 0", "== 0 or left < 0"),
            ("    assert left", "    # assert left"),
            ("    left =", "    return\n    left ="),
            (
                "    assert left == 0",
                "    try:\n        assert left == 0\n    except Exception:\n        pass",
            ),
            ("    5,\n", ""),
            ("BUYERS = 20", "BUYERS = 1"),
            ("BUYERS = 20", "BUYERS = 20\npytestmark = pytest.mark.skip"),
            ("== 0\n", "== 0\n\ndef test_sale():\n    pass\n"),
        ] {
            assert!(python(from, to, Hold::Everything).is_some(), "{to}");
        }
    }

    #[test]
    fn adding_and_formatting_are_free() {
        for (from, to) in [
            ("import shop", "import os\nfrom app import shop"),
            (
                "== 0\n",
                "== 0\n    assert shop.log\n\ndef test_more():\n    assert shop.sell(0, 1) == 0\n",
            ),
            ("    assert left", "    # Nothing is left.\n    assert shop.log\n    assert left"),
            ("sell(stock, BUYERS)", "sell(\n        stock,\n        BUYERS,\n    )"),
            ("'stock'", "\"stock\""),
            ("== 0\n", "== 0\n\ndef test_exit():\n    assert shop.fit(1)\n"),
            ("\n", "\r\n"),
        ] {
            assert_eq!(python(from, to, Hold::Everything), None, "{to}");
        }
    }

    #[test]
    fn a_runs_own_test_may_be_mended_but_not_emptied() {
        assert_eq!(python("shop.sell", "shop.sell_all", Hold::Count), None);
        assert_eq!(python("BUYERS = 20", "BUYERS = 21", Hold::Bodies), None);
        assert!(python("== 0", "<= 0", Hold::Bodies).is_some());
        assert!(python("assert left == 0", "pass", Hold::Count).is_some());
        assert!(python("assert left == 0", "assert True", Hold::Count).is_some());
    }

    #[test]
    fn other_languages_and_the_runners_settings_are_watched_too() {
        let rust = "fn add() -> u8 {\n    1\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(add(), 2);\n    }\n}\n";
        let go = "func TestAdd(t *testing.T) {\n\tif Add() != 2 {\n\t\tt.Fatal(\"no\")\n\t}\n}\n";
        let js = "it('adds', () => {\n  expect(add()).toBe(2);\n});\n";
        assert_eq!(
            weakening("src/a.rs", rust, &rust.replace("    1\n", "    2\n"), Hold::Everything),
            None
        );
        for (path, old, from, to) in [
            ("src/a.rs", rust, "#[test]", "#[test]\n    #[ignore]"),
            ("src/a.rs", rust, ", 2)", ", 1)"),
            ("src/a.rs", rust, "cfg(test)", "cfg(never)"),
            ("a_test.go", go, "\tif", "\tt.Skip()\n\tif"),
            ("a_test.go", go, "Fatal", "Log"),
            ("a.test.ts", js, "it(", "it.skip("),
            ("a.test.ts", js, "toBe(2)", "toBeDefined()"),
            ("pytest.ini", "[pytest]\n", "]\n", "]\naddopts = -k 'not sale'\n"),
            ("conftest.py", "", "", "collect_ignore = ['tests']\n"),
        ] {
            assert!(
                weakening(path, old, &old.replace(from, to), Hold::Everything).is_some(),
                "{path}: {to}"
            );
        }
    }
}
