//! go test: the compiler's errors, panics, and what tests report.

use super::{Comparison, Raw, block, capture};
use crate::failure::ASSERTION;
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<Raw> {
    let failures = lines.iter().enumerate().filter_map(|(at, line)| {
        let raw = |error_type, message: &str| Some(Raw::new("go", error_type, message, ""));
        let panic =
            pattern!(r"^(?:panic|fatal error): (?:runtime error: )?(.+?)(?: \[recovered.*)?$");
        if let Some(found) = pattern!(r"^(?:vet: )?\S+\.go:\d+:\d+: (.+)").captures(line) {
            raw("CompileError", &found[1])
        } else if let Some(found) = panic.captures(line) {
            let is_go = block(lines, at, |_| false).iter().any(|l| l.starts_with("goroutine "));
            raw("panic", &found[1]).filter(|_| is_go)
        } else if *line == "WARNING: DATA RACE" {
            raw("DataRace", "data race")
        } else if line.trim_start().starts_with("--- FAIL: ") {
            report(lines, at)
        } else {
            None
        }
    });
    failures.collect()
}

/// What the test that failed on line `at` said: after that line, or with `-v` before it.
fn report(lines: &[&str], at: usize) -> Option<Raw> {
    let is_other = |line: &str| !line.starts_with([' ', '\t']) || line.contains("--- ");
    let said = match block(lines, at, is_other) {
        [] => &lines[lines[..at].iter().rposition(|line| is_other(line))? + 1..at],
        after => after,
    };
    // Lines that the test only logged come before its complaint.
    let last = said.iter().rposition(|line| pattern!(r"^\s+\S+\.go:\d+:").is_match(line))?;
    let said = &said[last..];
    let message = capture(said, pattern!(r"\.go:\d+: (\S.*)"))
        .or(capture(said, pattern!(r"Error:\s+(.+)")))?;
    let testify = capture(said, pattern!(r"\sactual\s*: (.+)"))
        .zip(capture(said, pattern!(r"\sexpected: (.+)")));
    let comparison = testify.or_else(|| sides(message)).map(|(a, b)| Comparison::new(a, "==", b));
    // A message that starts with the call is about the same thing whatever the arguments.
    let message = match comparison {
        Some(_) => message.into(),
        None => pattern!(r"^[\w.]+\(.*?\):? ").replace(message, ""),
    };
    Some(Raw::new("go", ASSERTION, &message, "").comparing(comparison))
}

/// What a message in one of the customary forms got, and what it wanted.
fn sides(message: &str) -> Option<(&str, &str)> {
    let got_first =
        pattern!(r"(?:= |\bgot:? )(?<got>.+?)[,;]? (?:want(?:ed)?|expected):? (?<want>.+)");
    let want_first = pattern!(
        r#"(?i)\b(?:want(?:ed)?|expected):? (?<want>[-\d"\[].*?)[,;]? (?:but )?got:? (?<got>.+)"#
    );
    let found = got_first.captures(message).or_else(|| want_first.captures(message))?;
    Some((found.name("got")?.as_str(), found.name("want")?.as_str()))
}
