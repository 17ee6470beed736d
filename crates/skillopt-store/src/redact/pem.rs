//! Private key blocks. Tool output cuts them off, numbers their lines and puts them in strings, so
//! a block is followed by its long lines of base64, whatever stands between them.

use super::cursor::{Cursor, ahead, behind, leading};
use super::{Span, looks};

/// The most bytes between two lines of a key: line ends, numbers, quotes, indentation.
const GAP: usize = 40;
/// The most bytes between a marker and a full line: headers like `DEK-Info`, or a short last line.
const EDGE: usize = 120;
const MIN_LINE: usize = 20;

/// The block that the words at `hit` open or close. It starts no earlier than `floor`.
pub fn read(text: &str, hit: Span, floor: usize) -> Option<Span> {
    if text[hit.clone()].ends_with(':') {
        // PuTTY's "Private-Lines:" has no closing marker.
        return body_end(text, hit.end).map(|end| hit.end..end);
    }
    let before = behind(text, hit.start, 32);
    let label = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == ' ');
    let start = hit.start - before.len() + label.strip_suffix("---")?.trim_end_matches('-').len();
    let end = marker_end(text, hit.end);
    match before[label.len()..].split_whitespace().next()? {
        "BEGIN" => block_end(text, end).map(|end| start..end),
        "END" => body_start(text, start, floor.min(start)).map(|start| start..end),
        _ => None,
    }
}

fn marker_end(text: &str, at: usize) -> usize {
    let mut cursor = Cursor { text, at };
    cursor.eat(" BLOCK");
    cursor.eat_while(|c| c == '-');
    cursor.at
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

fn is_line(run: &str) -> bool {
    run.len() >= MIN_LINE && !looks::is_words(run)
}

/// Where the block whose opening marker ends at `from` ends.
fn block_end(text: &str, from: usize) -> Option<usize> {
    let body = body_end(text, from);
    let at = body.unwrap_or(from);
    let rest = ahead(text, at, EDGE);
    if let Some((between, closing)) = rest.split_once("---END ")
        && let Some(label) = closing.find("KEY")
    {
        let is_tiny_key = between.chars().all(|c| is_base64(c) || " \r\n\\-".contains(c))
            && between.split(|c| !is_base64(c)).any(|run| run.len() >= 4);
        let end = marker_end(text, at + rest.len() - closing.len() + label + "KEY".len());
        return (body.is_some() || is_tiny_key).then_some(end);
    }
    // Cut off, perhaps within a line.
    let mut cursor = Cursor { text, at };
    let stub = if cursor.eat_line_end() { cursor.eat_while(is_base64) } else { "" };
    let is_word = stub.chars().skip(1).all(|c| c.is_ascii_lowercase());
    if is_word || body.is_none() && looks::is_words(stub) { body } else { Some(cursor.at) }
}

/// The end of the last full line after `from`.
fn body_end(text: &str, from: usize) -> Option<usize> {
    let (mut at, mut end) = (from, None);
    while at <= end.map_or(from + EDGE, |end| end + GAP) {
        let run = leading(&text[at..], is_base64);
        let Some(next) = text[at..].chars().next().filter(|_| !text[at..].starts_with("---"))
        else {
            break;
        };
        at += run.len().max(next.len_utf8());
        if is_line(run) {
            end = Some(at);
        }
    }
    end
}

/// The start of the first full line before `to`.
fn body_start(text: &str, to: usize, floor: usize) -> Option<usize> {
    let (mut rest, mut start) = (&text[floor..to], None);
    while floor + rest.len() + start.map_or(EDGE, |_| GAP) >= start.unwrap_or(to) {
        let before = rest.trim_end_matches(is_base64);
        if is_line(&rest[before.len()..]) {
            start = Some(floor + before.len() + usize::from(before.ends_with('\\')));
        }
        let Some(before) = before.strip_suffix(|_| true).filter(|_| !before.ends_with("---"))
        else {
            break;
        };
        rest = before;
    }
    start
}
