//! One reader for each language's test tools.

mod go;
mod js;
mod python;
mod rust;

use super::contrast::Comparison;
use crate::pattern;

/// The message of a command that printed nothing.
pub(super) const SILENCE: &str = "no output";

/// A failure as a tool printed it.
pub(super) struct Raw {
    pub language: &'static str,
    pub error_type: String,
    pub message: String,
    pub code: String,
    pub comparison: Option<Comparison>,
}

impl Raw {
    pub fn new(language: &'static str, error_type: &str, message: &str, code: &str) -> Self {
        let [error_type, message, code] = [error_type, message, code].map(|t| t.trim().to_owned());
        Self { language, error_type, message, code, comparison: None }
    }

    fn comparing(self, comparison: Option<Comparison>) -> Self {
        Self { comparison, ..self }
    }

    /// The exception that was `logged`, if this is an assertion that only noticed a breakdown.
    fn or_cause(self, logged: impl FnOnce() -> Option<Self>) -> Self {
        let context = format!("{} {}", self.message, self.code);
        let is_echo = self.comparison.as_ref().is_some_and(|it| it.is_breakdown(&context));
        is_echo.then(logged).flatten().unwrap_or(self)
    }
}

/// The failures in `output`, as the first reader that finds any sees them.
pub(super) fn read(output: &str) -> Vec<Raw> {
    let lines: Vec<_> = output.lines().collect();
    let readers = [rust::read, go::read, js::read, python::read];
    let found = readers.iter().map(|read| read(&lines)).find(|found| !found.is_empty());
    found.unwrap_or_else(|| {
        let sounds_bad = pattern!(r"(?i)error|fail|panic|exception|not ok|错误|失败");
        let last = lines.iter().rfind(|line| !line.trim().is_empty());
        let line = lines.iter().find(|line| sounds_bad.is_match(line)).or(last);
        vec![Raw::new("", "Failure", line.unwrap_or(&SILENCE), "")]
    })
}

/// The lines after line `at` that belong to it: up to the next that `starts_another`.
fn block<'a>(
    lines: &'a [&'a str],
    at: usize,
    starts_another: impl Fn(&str) -> bool,
) -> &'a [&'a str] {
    const MAX_LINES: usize = 400;
    let rest = &lines[at + 1..lines.len().min(at + 1 + MAX_LINES)];
    &rest[..rest.iter().position(|line| starts_another(line)).unwrap_or(rest.len())]
}

/// The first group of the first line that matches.
fn capture<'a>(lines: &[&'a str], pattern: &regex::Regex) -> Option<&'a str> {
    lines.iter().find_map(|line| Some(pattern.captures(line)?.get(1)?.as_str()))
}
