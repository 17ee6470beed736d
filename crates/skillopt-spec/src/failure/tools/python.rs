//! pytest, and the plain tracebacks of unittest and the compiler.

use super::{Comparison, Raw, block};
use crate::failure::ASSERTION;
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<Raw> {
    let heading = pattern!(r"^_+ .*[^_ ].* _+$");
    let found = Vec::from_iter(lines.chunk_by(|_, next| !heading.is_match(next)).flat_map(pytest));
    if !found.is_empty() {
        return found;
    }
    let rule = pattern!(r"^={70}$");
    let (progress, rest) =
        lines.split_at(lines.iter().position(|it| rule.is_match(it)).unwrap_or(lines.len()));
    let found = unittest(progress, &Vec::from_iter(rest.chunk_by(|_, next| !rule.is_match(next))));
    if !found.is_empty() {
        return found;
    }
    let summaries = lines.iter().filter_map(|line| {
        explain(&[&pattern!(r"^(?:FAILED|ERROR) \S+ - (.+)").captures(line)?[1]], "")
    });
    let raised = tracebacks(lines);
    if raised.is_empty() { summaries.collect() } else { raised }
}

/// One test's failure, in the lines that are marked with `E`.
fn pytest(report: &[&str]) -> Vec<Raw> {
    let is_marked = |line: &str| line == "E" || line.starts_with("E ");
    let starts = (0..report.len())
        .filter(|&at| is_marked(report[at]) && (at == 0 || !is_marked(report[at - 1])));
    let found = starts.filter_map(|at| {
        let group = [&report[at..=at], block(report, at, |line| !is_marked(line))].concat();
        let group: Vec<_> = group.iter().map(|line| &line[1..]).collect();
        let trimmed: Vec<_> = group.iter().map(|line| line.trim()).collect();
        let raw = explain(&trimmed, code_before(&report[..at]));
        let raw = match raw {
            Some(raw) if raw.error_type != ASSERTION => raw,
            _ => quoted(&group).or(raw)?,
        };
        Some((at + group.len(), raw))
    });
    // What fixtures logged before or after the test did not fail it.
    let captured = report.chunk_by(|_, next| !pattern!(r"^(?:-+ Captured |=+ )").is_match(next));
    let logged = captured.filter(|part| pattern!(r"^-+ Captured \w+ call").is_match(part[0]));
    let mut logged = logged.flat_map(tracebacks).last();
    unhandled(report, found.collect())
        .into_iter()
        .map(|raw| raw.or_cause(|| logged.take()))
        .collect()
}

/// unittest lets logs through among its marks of progress, or with `-b` adds them to the report.
fn unittest(progress: &[&str], reports: &[&[&str]]) -> Vec<Raw> {
    let marks = pattern!(
        r"(?:^|\.\.\. )(ok|FAIL|ERROR)$|^([.sxuEF]+?)(?:$|[\[{\d]|[A-Z][a-z]|ERROR|WARN|INFO|DEBUG|CRIT)"
    );
    // One for each test that failed, in the order of their reports.
    let (mut logs, mut start) = (Vec::new(), 0);
    for (at, line) in progress.iter().enumerate() {
        let Some(found) = marks.captures(line) else { continue };
        let failed = found.extract::<1>().1[0].match_indices('F');
        logs.extend(failed.map(|(n, _)| if n == 0 { &progress[start..at] } else { &[] }));
        start = at;
    }
    let mut logs = logs.into_iter();
    let found = reports.iter().filter_map(|report| {
        let log = report.get(1)?.starts_with("FAIL: ").then(|| logs.next()).flatten();
        let buffer = report.iter().position(|line| ["Stdout:", "Stderr:"].contains(line));
        let (own, buffered) = report.split_at(buffer.unwrap_or(report.len()));
        // A message may quote a traceback, and then that is the last.
        let last = tracebacks(own).pop()?;
        Some(last.or_cause(|| tracebacks(buffered).pop().or_else(|| tracebacks(log?).pop())))
    });
    found.collect()
}

/// The exceptions of plain tracebacks. Each follows its indented frames.
fn tracebacks(lines: &[&str]) -> Vec<Raw> {
    let found = lines.iter().enumerate().filter_map(|(at, line)| {
        let follows_frames = at > 0 && lines[at - 1].starts_with("  ");
        let line = line.strip_prefix("Sorry: ").or(follows_frames.then_some(line))?;
        Some((at + 1, explain(&[line], code_before(&lines[..at]))?))
    });
    unhandled(lines, found.collect())
}

/// The exception of a traceback in an assertion's message, such as that of a child process.
fn quoted(group: &[&str]) -> Option<Raw> {
    let start =
        group.iter().position(|line| line.ends_with("Traceback (most recent call last):"))?;
    let frames = &group[start + 1..];
    let margin = frames.first()?.find("  File ")?;
    tracebacks(&Vec::from_iter(frames.iter().map(|line| line.get(margin..).unwrap_or_default())))
        .pop()
}

/// Leaves out an exception that was caught, if its handler broke down or raised another. One that
/// made a test give up is the cause of that. Each comes with the number of the line after it.
fn unhandled(lines: &[&str], found: Vec<(usize, Raw)>) -> Vec<Raw> {
    let mut kept: Vec<Raw> = Vec::new();
    let mut before = None;
    for (end, raw) in found {
        let between = &lines[before.replace(end).unwrap_or(end)..end];
        if between.iter().any(|line| line.starts_with("During handling of the above")) {
            if [ASSERTION, "Failed"].contains(&&*raw.error_type) {
                continue;
            }
            kept.pop();
        }
        kept.push(raw);
    }
    kept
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
