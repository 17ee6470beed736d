//! pytest, and the plain tracebacks of unittest and the compiler.

use super::{Comparison, Raw, block};
use crate::failure::ASSERTION;
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<Raw> {
    let is_marked = |line: &str| line == "E" || line.starts_with("E ");
    let starts = (0..lines.len())
        .filter(|&at| is_marked(lines[at]) && (at == 0 || !is_marked(lines[at - 1])));
    let marked = starts.filter_map(|at| {
        let group = [&lines[at..=at], block(lines, at, |line| !is_marked(line))].concat();
        let group: Vec<_> = group.iter().map(|line| line[1..].trim()).collect();
        explain(&group, code_before(&lines[..at]))
    });
    let found: Vec<_> = marked.collect();
    if !found.is_empty() {
        return found;
    }
    // A traceback's exception follows its indented frames; pytest's summary has it after a dash.
    let plain = lines.iter().enumerate().filter_map(|(at, line)| {
        if let Some(summary) = pattern!(r"^(?:FAILED|ERROR) \S+ - (.+)").captures(line) {
            return explain(&[&summary[1]], "");
        }
        let follows_frames = at > 0 && lines[at - 1].starts_with("  ");
        let line = line.strip_prefix("Sorry: ").or(follows_frames.then_some(line))?;
        explain(&[line], code_before(&lines[..at]))
    });
    plain.collect()
}

/// The failing line: the last one of code, under which there may be a row of markers.
fn code_before<'a>(lines: &[&'a str]) -> &'a str {
    let recent = || lines.iter().rev().take(12);
    let is_code = |line: &&&str| line.starts_with("    ") && line.contains(char::is_alphanumeric);
    let pointed = recent().find_map(|line| line.strip_prefix("> "));
    pointed.or_else(|| recent().take(2).find(is_code).copied()).unwrap_or_default()
}

fn explain(group: &[&str], code: &str) -> Option<Raw> {
    let exception = pattern!(
        r"^(?:[\w.<>]+\.)?([A-Z]\w*(?:Error|Exception|Exit|Warning)|Failed|StopIteration|Exception)(?::\s*(.*))?$"
    );
    let custom = pattern!(r"^(?:[\w<>]+\.)+([A-Z]\w*)(?::\s*(.*))?$");
    let raised = group.iter().find_map(|line| exception.captures(line).or(custom.captures(line)));
    let asserted = group.iter().find_map(|line| {
        line.strip_prefix("AssertionError: ").unwrap_or(line).strip_prefix("assert ")
    });
    let (error_type, message) = match (asserted, &raised) {
        (Some(claim), _) => (ASSERTION, claim),
        (None, Some(found)) => (&found[1], found.get(2).map_or("", |message| message.as_str())),
        (None, None) => {
            (group.iter().find(|l| l.starts_with("fixture "))).map(|l| ("Fixture", *l))?
        }
    };
    let comparison = (error_type == ASSERTION).then(|| comparison(message, asserted.is_some()));
    Some(Raw::new("python", error_type, message, code).comparing(comparison.flatten()))
}

fn comparison(message: &str, is_pytest: bool) -> Option<Comparison> {
    if is_pytest {
        let claim = pattern!(r"^(.+?) (==|!=|<=|>=|<|>|not in|in|is not|is) (.+)$");
        return Some(match claim.captures(message) {
            Some(found) => Comparison::new(&found[1], &found[2], &found[3]),
            None => Comparison::new(message, "is", "True"),
        });
    }
    let claim = pattern!(
        r"^(?:\w+ differ: )?(.+?) (!=|not (?:greater|less) than(?: or equal to)?|is not) (.+?)(?: : .*)?$"
    );
    let found = claim.captures(message)?;
    Some(Comparison::new(&found[1], if found[2].contains("than") { ">" } else { "==" }, &found[3]))
}
