//! Jest and Vitest, and the TypeScript compiler.

use super::{Comparison, Raw, block, capture};
use crate::failure::ASSERTION;
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<Raw> {
    let starts = |line: &str| pattern!(r"^  ● \S|^ FAIL  \S").is_match(line);
    let failures = lines.iter().enumerate().filter_map(|(at, line)| {
        if let Some(found) = pattern!(r"\berror (TS\d+): (.+)").captures(line) {
            return Some(Raw::new("js", &found[1], &found[2], ""));
        }
        (starts(line) && *line != "  ● Console").then(|| failure(block(lines, at, starts)))?
    });
    failures.collect()
}

fn failure(body: &[&str]) -> Option<Raw> {
    let first = body.iter().map(|line| line.trim()).find(|line| !line.is_empty())?;
    let pointer = body.iter().position(|line| pattern!(r"^\s+\|\s+\^").is_match(line));
    let code =
        pointer.and_then(|at| capture(&body[at.checked_sub(1)?..at], pattern!(r"\d+ ?\|(.*)")));
    let raw =
        |error_type, message: &str| Raw::new("js", error_type, message, code.unwrap_or_default());
    if let Some(found) = pattern!(r"^expect\(.*?\)\.([\w.]+)\(").captures(first) {
        return Some(match jest_sides(body) {
            Some((actual, expected)) => {
                raw(ASSERTION, &format!("{actual} {} {expected}", &found[1]))
                    .comparing(Some(Comparison::new(&actual, operator(&found[1]), &expected)))
            }
            None => raw(ASSERTION, &pattern!("[A-Z]").replace_all(&found[1], " $0")),
        });
    }
    let Some(found) = pattern!(r"^(\w*Error)(?: \[\w+\])?: (.*)").captures(first) else {
        return Some(raw("Error", first));
    };
    let claim = pattern!(
        r"^expected (.+) (to (?:not )?(?:be(?: (?:greater|less) than(?: or equal to)?)?|(?:\w+ )?equal|include|contain)) (.+?)(?: // .*)?$"
    );
    let sides = claim.captures(&found[2]).filter(|_| &found[1] == ASSERTION);
    let comparison = sides.map(|sides| Comparison::new(&sides[1], operator(&sides[2]), &sides[3]));
    Some(raw(&found[1], &found[2]).comparing(comparison))
}

/// Jest prints both sides on a line each, or as the difference between them.
fn jest_sides(body: &[&str]) -> Option<(String, String)> {
    let actual = capture(body, pattern!(r"^\s+Received[\w ]*:\s+(.+)"));
    let expected = capture(body, pattern!(r"^\s+Expected[\w ]*:\s+(?:not |[<>]=? )?(.+)"));
    if let Some((actual, expected)) = actual.zip(expected) {
        return Some((actual.into(), expected.into()));
    }
    let start = body.iter().position(|line| line.trim_start().starts_with("+ Received"))?;
    let rows = body.iter().skip(start + 2).map(|row| row.trim()).take_while(|row| !row.is_empty());
    let side = |other: &str| {
        let own = rows.clone().filter(|row| !row.starts_with(other));
        let own = own.map(|row| row.strip_prefix("+ ").or(row.strip_prefix("- ")).unwrap_or(row));
        own.collect::<String>().replace("Array [", "[")
    };
    Some((side("- "), side("+ ")))
}

fn operator(matcher: &str) -> &'static str {
    let has = |words: &[&str]| words.iter().any(|word| matcher.to_lowercase().contains(word));
    match () {
        () if has(&["not"]) => "!=",
        () if has(&["than"]) => ">",
        () if has(&["include", "contain", "match"]) => "in",
        () => "==",
    }
}
