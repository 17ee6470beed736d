//! How many tests a tool says that it ran.

use serde::{Deserialize, Serialize};

use crate::pattern;

/// The tests of one run, over all its suites.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub passed: usize,
    pub failed: usize,
    /// Whether some of the counts are of packages, as they are with `go test`.
    pub is_rough: bool,
}

impl Tally {
    /// The tally in `output`, or `None` if it has no summary that we know.
    pub fn read(output: &str) -> Option<Self> {
        let tallies = [summaries(output), unittest(output), go(output)].into_iter().flatten();
        tallies.reduce(Self::plus)
    }

    pub fn ran(self) -> usize {
        self.passed + self.failed
    }

    fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            failed: self.failed + other.failed,
            is_rough: self.is_rough || other.is_rough,
        }
    }
}

/// Lines such as "1 failed, 2 passed": pytest, cargo, Jest, Vitest, Mocha and Node's own runner.
fn summaries(output: &str) -> Option<Tally> {
    let summary = pattern!(
        r"(?x)^(?:=+\ |test\ result:\ \w+\.\ |Tests:\ +|\ +Tests\ +|.*\ tests?\ run:\ |\ *)
            \d+\ (?:errors?\ in|(?:(?:pass|fail)\w*|skipped|deselected|xfailed|xpassed|todo|total)
                (?:\ in\ |\ *(?:$|[,;|(=.])))
        |^[\#ℹ]\ (?:pass|fail)\ +\d+$
        |^(?:=+\ )?no\ tests\ ran|^No\ test(?:s|\ files)\ found"
    );
    let counts = pattern!(r"(\d{1,9}) (pass|xpassed|fail|error)|^. (pass|fail) +(\d{1,9})");
    let tallies = output.lines().filter(|line| summary.is_match(line)).map(|line| {
        let sum = |is_pass: bool| {
            let found =
                counts.captures_iter(line).filter(|found| found[0].contains("pass") == is_pass);
            found
                .filter_map(|found| found.get(1).or(found.get(4))?.as_str().parse::<usize>().ok())
                .sum()
        };
        Tally { passed: sum(true), failed: sum(false), is_rough: false }
    });
    tallies.reduce(Tally::plus)
}

fn unittest(output: &str) -> Option<Tally> {
    let runs = pattern!(r"(?m)^Ran (\d{1,9}) tests? in .*\s+(.*)").captures_iter(output);
    let tallies = runs.map(|run| {
        let sum = |names: &regex::Regex| -> usize {
            names.captures_iter(&run[2]).filter_map(|found| found[1].parse::<usize>().ok()).sum()
        };
        let failed = sum(pattern!(r"(?:\(|, )(?:failures|errors)=(\d{1,9})"));
        let idle = sum(pattern!(r"(?:skipped|expected failures)=(\d{1,9})"));
        let passed = run[1].parse::<usize>().unwrap_or(0).saturating_sub(failed + idle);
        Tally { passed, failed, is_rough: false }
    });
    tallies.reduce(Tally::plus)
}

fn go(output: &str) -> Option<Tally> {
    let count = |lines: &regex::Regex| lines.find_iter(output).count();
    if count(pattern!(r"(?m)^(?:ok|FAIL|\?) *\t|^go: warning: .* matched no packages")) == 0 {
        return None;
    }
    let is_verbose = output.contains("=== RUN ");
    let passed = match is_verbose {
        true => count(pattern!(r"(?m)^--- PASS: ")),
        false => {
            count(pattern!(r"(?m)^ok *\t")).saturating_sub(count(pattern!(r"\[no tests to run\]")))
        }
    };
    Some(Tally { passed, failed: count(pattern!(r"(?m)^--- FAIL: ")), is_rough: !is_verbose })
}
