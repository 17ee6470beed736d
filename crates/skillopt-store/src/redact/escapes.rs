//! Sees through `\uXXXX`, which is how Python writes Chinese in JSON, and Go an `&`.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Span;

/// Runs `find` on `text` with those escapes decoded, and gives its spans as places in `text`.
pub fn find_through(text: &str, find: impl Fn(&str) -> Vec<Span>) -> Vec<Span> {
    static ESCAPE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r"\u"));
    let mut decoded = String::new();
    // Where each escape ends: in `decoded`, and in `text`.
    let mut ends = Vec::new();
    let mut from = 0;
    for at in ESCAPE.find_iter(text.as_bytes()) {
        let Some(c) = text.get(at + 2..at + 6).and_then(decode) else { continue };
        decoded.push_str(text[from..at].trim_end_matches('\\'));
        decoded.push(c);
        from = at + 6;
        ends.push((decoded.len(), from));
    }
    if ends.is_empty() {
        return find(text);
    }
    decoded.push_str(&text[from..]);
    let original = |at: usize| match ends[..ends.partition_point(|end| end.0 <= at)].last() {
        Some((in_decoded, in_text)) => in_text + (at - in_decoded),
        None => at,
    };
    find(&decoded).into_iter().map(|span| original(span.start)..original(span.end)).collect()
}

/// Half of a surrogate pair is no character, but ends a word as the whole would.
fn decode(hex: &str) -> Option<char> {
    let code = u32::from_str_radix(hex, 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}
