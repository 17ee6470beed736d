//! Repairs what typing and pasting do to YAML: tabs, no-break spaces, full-width punctuation,
//! code fences and lost line breaks.

use crate::pattern;

const SECTIONS: [&str; 6] = ["agent", "spec", "executor", "verifier", "memory", "budget"];

/// The text as YAML, and whether it had been flattened into one line. Otherwise every line stays
/// where it was.
pub(super) fn repair(text: &str) -> (String, bool) {
    let text = &text.replace('\u{a0}', " ");
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let flat = lines.next().filter(|line| {
        lines.next().is_none() && pattern!(r"^\s*[a-z]+:\s+[a-z_]+:\s").is_match(line)
    });
    let unfolded = flat.map(unflatten);
    let lines = unfolded.as_ref().unwrap_or(text).lines();
    (lines.map(|line| repair_line(line) + "\n").collect(), flat.is_some())
}

/// Starts a line at each key. A comment ends at a word that can only be a key.
fn unflatten(line: &str) -> String {
    let parts = pattern!(r#""(?:[^"\\]|\\.)*"|\s'[^']*'|(?:^|\s)(?:(#)|([a-z_]+):)"#);
    let mut in_comment = false;
    let unfolded = parts.replace_all(line, |found: &regex::Captures<'_>| {
        in_comment |= found.get(1).is_some();
        let key = found.get(2).map_or("", |key| key.as_str());
        let is_section = SECTIONS.contains(&key);
        let is_sure = is_section || key.contains('_') || ["dir", "store"].contains(&key);
        if key.is_empty() || (in_comment && !is_sure) {
            return found[0].to_owned();
        }
        in_comment = false;
        format!("\n{}{key}:", if is_section { "" } else { "  " })
    });
    unfolded.into()
}

fn repair_line(line: &str) -> String {
    let content = line.trim_start();
    if line.starts_with("```") {
        return String::new();
    }
    let indent = line[..line.len() - content.len()].replace(['\t', '\u{3000}'], "  ");
    let indent = " ".repeat(indent.chars().count());
    let Some(found) = pattern!(r"^([a-z_]+) *(?:：|:(?:\s|$))\s*(.*)").captures(content) else {
        return indent + content;
    };
    // Within a command, such punctuation may be meant.
    let value = match found[2].chars().next() {
        Some('[') => found[2].replace(['“', '”'], "\"").replace('，', ","),
        Some('“') => found[2].replace(['“', '”'], "\""),
        _ => found[2].to_owned(),
    };
    format!("{indent}{}: {value}", &found[1])
}
