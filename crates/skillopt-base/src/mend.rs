//! Reads a line of almost-JSON as scripts write it: with Python's `NaN`, a trailing comma, or half
//! an emoji where a text was cut.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

use crate::journal::Line;
use crate::{Error, Result};

/// Strings are matched too, so that nothing in them is taken for a fault outside.
static PARTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity|,\s*[}\]]"#));
static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\")
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}

/// The JSON object on `line`, or an error that names the line.
pub fn object<T: DeserializeOwned>(line: &Line<'_>) -> Result<T> {
    let refuse = |cause| Err(Error::invalid(cause).at_line(line.number));
    let Some(bytes) = line.bytes else { return line.parse() };
    if !bytes.starts_with(b"{") {
        return refuse("it is not a JSON object");
    }
    line.parse().or_else(|error| {
        let Ok(text) = str::from_utf8(bytes) else { return refuse("it is not UTF-8 text") };
        if text.contains("}\r{") {
            return refuse("its objects are parted by CR alone, not by line feeds");
        }
        let mended = PARTS.replace_all(text, |found: &Captures<'_>| mend(&found[0]));
        // The first error has the column as the user sees it.
        serde_json::from_str(&mended).map_err(|_| error)
    })
}

fn mend(part: &str) -> String {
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
    fn faults_are_mended_and_text_that_looks_like_one_is_not() {
        let line = r#"{"a": [NaN, -Infinity, ], "b": "NaN ,} \\ud83d \ud83d\ude00 \ud83d",}"#;
        assert_eq!(read(line), Ok(json!({"a": [null, null], "b": "NaN ,} \\ud83d 😀 \u{fffd}"})));
    }

    #[test]
    fn what_cannot_be_mended_is_named() {
        assert_eq!(read("```json").unwrap_err().to_string(), "line 7: it is not a JSON object");
        assert!(read("{}\r{}").unwrap_err().cause().contains("CR alone"));
        assert_eq!(read(r#"{"a": "to"#).unwrap_err().cause(), "the line is cut off");
    }
}
