//! Reads a line of almost-JSON as scripts write it: with Python's `NaN`, a trailing comma, or half
//! an emoji where a text was cut. What is typed by hand and cannot be repaired is named.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use unicode_normalization::UnicodeNormalization;

use crate::journal::Line;
use crate::text::pattern;
use crate::{Error, Result};

/// Strings are matched too, so that nothing in them is taken for a fault outside.
static PARTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity|,\s*[}\]]"#));
static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\")
});

/// The JSON object on `line`, or an error that names the line.
pub fn object<T: DeserializeOwned>(line: &Line<'_>) -> Result<T> {
    let refuse = |cause| Err(Error::invalid(cause).at_line(line.number));
    let Some(bytes) = line.bytes else { return line.parse() };
    if bytes.starts_with(b"{\0") || bytes.starts_with(b"\0") {
        return refuse("it is not UTF-8 text");
    }
    if !bytes.starts_with(b"{") {
        return refuse("it is not a JSON object");
    }
    line.parse().or_else(|error| {
        let Ok(text) = str::from_utf8(bytes) else { return refuse("it is not UTF-8 text") };
        let repaired = PARTS.replace_all(text, |found: &Captures<'_>| repair(&found[0]));
        // The first error has the column as the user sees it.
        serde_json::from_str(&repaired)
            .map_err(|_| Error::invalid(with_lookalike(error.cause(), text)).at_line(line.number))
    })
}

/// A parser's complaint about a line of JSON, TOML or YAML, and the likely reason if it is one that
/// is hard to see: a character outside quotes that only looks like the right one.
pub fn with_lookalike(cause: &str, line: &str) -> String {
    static ODD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|'[^']*'|#.*|([^\x00-\x7f])"#));
    if line.starts_with("```") {
        return format!("{cause}; the line is a Markdown code fence, which must go");
    }
    let Some(typed) = ODD.captures_iter(line).find_map(|found| found.get(1)) else {
        return cause.into();
    };
    let plain: String = match typed.as_str() {
        "“" | "”" => "\"".into(),
        "‘" | "’" => "'".into(),
        "【" => "[".into(),
        "】" => "]".into(),
        "。" => ".".into(),
        other => other.nfkc().collect(),
    };
    match plain.as_str() {
        " " => format!("{cause}; the line has a no-break or full-width space"),
        _ if plain.is_ascii() => {
            format!("{cause}; the line has `{}` in place of a plain `{plain}`", typed.as_str())
        }
        _ => cause.into(),
    }
}

fn repair(part: &str) -> String {
    let whole = |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
    match part.split_at(1) {
        ("\"", _) => ESCAPES.replace_all(part, whole).into(),
        (",", close) => close.into(),
        _ => "null".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Result<Value> {
        object(&Line { number: 7, bytes: Some(text.as_bytes()) })
    }

    #[test]
    fn faults_are_repaired_and_text_that_looks_like_one_is_not() {
        let line = r#"{"a": [NaN, -Infinity, ], "b": "NaN ,} \\ud83d \ud83d\ude00 \ud83d",}"#;
        assert_eq!(read(line), Ok(json!({"a": [null, null], "b": "NaN ,} \\ud83d 😀 \u{fffd}"})));
    }

    #[test]
    fn what_cannot_be_repaired_is_named() {
        assert_eq!(read("```json").unwrap_err().to_string(), "line 7: it is not a JSON object");
        assert_eq!(read("{\0}\0").unwrap_err().cause(), "it is not UTF-8 text");
        assert_eq!(
            read(r#"{"a": "好，好"，"b": 1}"#).unwrap_err().to_string(),
            "line 7: expected `,` or `}` at column 18; the line has `，` in place of a plain `,`"
        );
        assert_eq!(read(r#"{"a": "to"#).unwrap_err().cause(), "the line is cut off");
    }

    #[test]
    fn text_in_another_script_is_no_slip() {
        for line in ["judge: 完整吗，准确吗？", "a = '：' # 注：", "name: café"] {
            assert_eq!(with_lookalike("bad", line), "bad");
        }
    }
}
