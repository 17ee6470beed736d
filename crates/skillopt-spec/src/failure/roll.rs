//! Which tests a tool says have failed, and which files it could not load.

use serde::{Deserialize, Serialize};

use crate::pattern;

/// Among the unloaded files, it stands for all of them.
pub(crate) const EVERY_FILE: &str = "*";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Roll {
    /// As the tool names them, once for each time that it does.
    pub failed: Vec<String>,
    /// Paths, or Python's names for modules.
    pub unloaded: Vec<String>,
    /// Whether the tool stopped at a failure, and left other tests out.
    pub is_partial: bool,
}

impl Roll {
    /// Reads pytest, unittest, cargo, go test, Jest, Vitest, Mocha, AVA, Node's own runner and TAP.
    pub fn read(output: &str) -> Self {
        let unloaded = pattern!(
            r"(?xm)^ERROR\ ([^\s:]+)(?:\ -\ .*)?$ | ^ERROR:\ (\S+)\ \(unittest\.loader\._FailedTest
            | ^\ FAIL\ \ (\S+)\ \[ | ^\ ?FAIL\ +(\S+).*\n\s*●\ Test\ suite\ failed\ to\ run
            | ^(?:not\ ok\ \d+\ -|✖)\ (\S+\.[cm]?[jt]s)(?:\ \(.*ms\))?$"
        );
        let failed = pattern!(
            r"(?xm)^(?:FAILED|ERROR)\ (\S+::.+?)(?:\ -\ .*)?$ | ^(?:FAIL|ERROR):\ \w+\ \((\S+\.test\w*)\)
            | ^(?:FAIL|ERROR):\ (\w+)\ \([\w.]+\) | ^----\ (.+?)(?:\ \(line\ \d+\))?\ stdout\ ----$
            | ^test\ (.+?)(?:\ \(line\ \d+\)|\ -\ should\ panic)?\ \.\.\.\ FAILED | ^\s*---\ FAIL:\ (\S+)
            | ^\ \ ●\ (.+) | ^\ FAIL\ \ (\S+\ >\ .+) | ^\s*✖\ (.+)\ \([\d.]+ms\)$ | ^\s*✘\ \[fail\]:\ (.+)
            | ^\s*not\ ok\ \d+\ -\ (.+) | ^\ \ \d+\)\ (.+(?:\n\ {5,}\S.*?)*?):$"
        );
        let names = |found: regex::Captures<'_>| {
            let name = found.iter().skip(1).flatten().next()?.as_str();
            Some(name.split_whitespace().collect::<Vec<_>>().join(" "))
        };
        let mut unloaded: Vec<_> = unloaded.captures_iter(output).filter_map(names).collect();
        let is_test = |name: &String| {
            !unloaded.contains(name)
                && !pattern!(r"_FailedTest|^Console$|^Test suite failed|# TODO").is_match(name)
        };
        let named = failed.captures_iter(output).filter_map(names);
        let failed = named.chain(under_titles(output)).filter(is_test).collect();
        if pattern!(r"(?m)^error: could not compile|\[(?:build|setup) failed\]$").is_match(output) {
            unloaded.push(EVERY_FILE.into());
        }
        let is_partial = pattern!(r"!+ (?:stopping after|Interrupted)|(?m)^Bail out!")
            .is_match(output)
            || (output.contains("to rerun pass")
                && !pattern!(r"\d targets? failed").is_match(output));
        Self { failed, unloaded, is_partial }
    }

    pub fn is_empty(&self) -> bool {
        self.failed.is_empty() && self.unloaded.is_empty()
    }

    pub fn has_failed(&self, test: &str) -> bool {
        self.failed.iter().any(|name| is_same_test(name, test))
    }

    pub fn could_not_load(&self, path: &str) -> bool {
        let stem = std::path::Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        let is_it = |name: &String| name == EVERY_FILE || parts(name).contains(&parts(&stem)[0]);
        !parts(&stem).is_empty() && self.unloaded.iter().any(is_it)
    }

    /// Whether it names failures, and `earlier` had every one of them as often.
    pub fn is_within(&self, earlier: &Self) -> bool {
        let times = |all: &[String], name| all.iter().filter(|it| *it == name).count();
        !self.is_empty()
            && self.failed.iter().all(|it| times(&self.failed, it) <= times(&earlier.failed, it))
            && self.unloaded.iter().all(|it| it != EVERY_FILE && earlier.unloaded.contains(it))
    }

    /// Each test and file once.
    pub fn names(&self) -> Vec<String> {
        let mut names = [&self.failed[..], &self.unloaded].concat();
        names.retain(|name| name != EVERY_FILE);
        names.sort();
        names.dedup();
        names
    }
}

/// tape numbers assertions, and gives their test's title in a comment above them.
fn under_titles(output: &str) -> impl Iterator<Item = String> {
    let mut title = "";
    output.lines().filter_map(move |line| {
        title = line.strip_prefix("# ").unwrap_or(title);
        pattern!(r"^not ok \d+ [^-]").is_match(line).then(|| title.into())
    })
}

fn parts(name: &str) -> Vec<&str> {
    let name = name.split_once('[').filter(|_| name.ends_with(']')).map_or(name, |it| it.0);
    name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty()).collect()
}

/// Whether two names mean one test. Either may have its file, class or suite in front.
pub(crate) fn is_same_test(a: &str, b: &str) -> bool {
    let [a, b] =
        [a, b].map(|name| Vec::from_iter(parts(name).into_iter().filter(|it| *it != "py")));
    !a.is_empty() && !b.is_empty() && (a.ends_with(&b) || b.ends_with(&a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_names_its_failed_test() {
        for output in [
            "FAILED tests/test_a.py::A::test_adds[1-2] - assert 1 == 2",
            "FAIL: test_adds (tests.test_a.A.test_adds)",
            "ERROR: test_adds (tests.test_a.A)",
            "test a::test_adds ... FAILED",
            "--- FAIL: test_adds (0.00s)",
            "  ● a › test_adds",
            " FAIL  a.test.js > a > test_adds",
            "    not ok 2 - test_adds",
            "# test_adds\nok 1 fine\nnot ok 2 should be equal",
            "  1 failing\n\n  1) a\n       test_adds:\n     AssertionError: no match:",
        ] {
            let roll = Roll::read(output);
            assert!(roll.has_failed("test_adds") && roll.names().len() == 1, "{output}: {roll:?}");
            assert!(!roll.has_failed("adds") && !roll.could_not_load("tests/test_a.py"));
        }
    }

    #[test]
    fn a_file_that_does_not_load_is_no_test() {
        for output in [
            "ERROR tests/test_a.py - ImportError: no",
            "ERROR: tests.test_a (unittest.loader._FailedTest.tests.test_a)",
            "error: could not compile `a` (lib test) due to 1 previous error",
            "FAIL ./test_a.js\n  ● Test suite failed to run",
            "not ok 1 - /tmp/a/test_a.js",
        ] {
            let roll = Roll::read(output);
            assert!(roll.failed.is_empty() && roll.could_not_load("tests/test_a.py"), "{roll:?}");
        }
    }
}
