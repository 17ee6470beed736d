//! Values and mistakes as people type them, in TOML and YAML alike.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use skillopt_base::text::{fold, one_line};

use crate::Error;

/// A program and its arguments.
#[derive(Debug, Clone, PartialEq)]
pub struct CommandLine(pub Vec<String>);

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Vec::<String>::deserialize(Value::deserialize(input)?) {
            Ok(argv) if argv.first().is_some_and(|program| !program.is_empty()) => Ok(Self(argv)),
            _ => Err(D::Error::custom(
                "a command is a list of words, run without a shell, such as [\"./check\", \"-q\"]",
            )),
        }
    }
}

/// A number, also quoted, full-width, with a decimal comma or as a percentage.
pub fn number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let text = match Value::deserialize(input)? {
        Value::Null => return Ok(None),
        Value::String(text) => fold(&text).replace(',', "."),
        other => other.to_string(),
    };
    let (digits, scale) = text.strip_suffix('%').map_or((text.as_str(), 1.0), |n| (n, 100.0));
    match digits.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Some(number / scale)),
        _ => Err(D::Error::custom(format!("`{text}` is not a number"))),
    }
}

pub fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    match usize::deserialize(input)? {
        0 => Err(D::Error::custom("this must be at least 1")),
        count => Ok(count),
    }
}

/// The name that was most likely meant by `typed`.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = names.into_iter().map(|name| (strsim::jaro_winkler(&fold(typed), name), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Turns a parser's message into an error. For an unknown key or value, the hint is the nearest
/// right one.
pub fn explain(message: &str, hint: &str) -> Error {
    let unknown = message.split_once("unknown ").and_then(|(_, rest)| {
        let (kind, rest) = rest.split_once(" `")?;
        let (typed, rest) = rest.split_once('`')?;
        Some((if kind == "field" { "key" } else { "value" }, typed, rest.split_once("expected")?.1))
    });
    let Some((kind, typed, expected)) = unknown else {
        return Error::invalid(one_line(message)).with_hint(hint);
    };
    let names = expected.trim_start_matches(" one of").split([',', '`', ' ']);
    // Spellings with capitals are only aliases.
    let is_name = |name: &&str| name.starts_with(char::is_lowercase) && *name != "or";
    let names: Vec<_> = names.filter(is_name).collect();
    let hint = match nearest(typed, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of: {}", names.join(", ")),
    };
    Error::invalid(format!("unknown {kind} `{}`", one_line(typed))).with_hint(hint)
}
