//! cargo: the compiler's errors, and the panics of tests.

use super::{Comparison, Raw, block, capture};
use crate::failure::ASSERTION;
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<Raw> {
    let failures = lines.iter().enumerate().filter_map(|(at, line)| {
        if pattern!(r"^\s*thread '.*' .*panicked at ").is_match(line) {
            return panic(block(lines, at, |line| {
                line.trim().is_empty() || line.starts_with("note:")
            }));
        }
        let found = pattern!(r"^error(?:\[(E\d+)\])?: (.+)").captures(line)?;
        let body = block(lines, at, |line| line.is_empty());
        body.first().filter(|place| place.trim_start().starts_with("--> "))?;
        Some(compiler(found.get(1).map_or("CompileError", |code| code.as_str()), &found[2], body))
    });
    failures.collect()
}

fn compiler(error_type: &str, headline: &str, body: &[&str]) -> Raw {
    let marker = body.iter().position(|line| pattern!(r"^\s*\|[\s|_-]*\^").is_match(line));
    let before = &body[..marker.unwrap_or(0)];
    let code = before.iter().rev().find_map(|line| capture(&[line], pattern!(r"^\s*\d+ \|(.*)")));
    // "Mismatched types" says little without the types.
    let types = capture(body, pattern!(r"\^.*?(expected .+, found .+)"));
    let message = types.map_or(headline.into(), |types| format!("{headline}: {types}"));
    Raw::new("rust", error_type, &message, code.unwrap_or_default())
}

fn panic(body: &[&str]) -> Option<Raw> {
    let message = body.first()?.trim();
    let Some(claim) = message.strip_prefix("assertion ") else {
        return Some(Raw::new("rust", "panic", message, ""));
    };
    let sides =
        capture(body, pattern!(r"^\s*left: (.*)")).zip(capture(body, pattern!(r"^\s*right: (.*)")));
    Some(match sides {
        Some((left, right)) => {
            let operator = if claim.contains("left != right") { "!=" } else { "==" };
            Raw::new("rust", ASSERTION, &format!("{left} {operator} {right}"), "")
                .comparing(Some(Comparison::new(left, operator, right)))
        }
        // `assert!` shows its code and no values.
        None => {
            let code = claim.trim_start_matches("failed: ");
            Raw::new("rust", ASSERTION, code, code)
                .comparing(Some(Comparison::new("false", "is", "true")))
        }
    })
}
