//! Reads a config file, TOML or YAML, with its values as people type them, and names a mistake.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Error;
use crate::lenient::with_lookalike;
use crate::redact::Redactor;
use crate::text::{fold, one_line, shorten};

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

/// A score, written in any way that [`number`] reads.
pub fn score<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    match number(input)? {
        Some(score) if !(0.0..=1.0).contains(&score) => {
            Err(D::Error::custom("a score goes from 0 to 1, so 85% is 0.85"))
        }
        score => Ok(score),
    }
}

/// Reads a key with nothing after it as if it were not there.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// A count that is not zero.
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

/// Reads TOML. An error has the line and, for a misspelt key or value, the nearest right one.
pub fn from_toml<T: DeserializeOwned>(text: &str, hint: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|e| {
        let above = e.span().and_then(|span| text.get(..span.start));
        let hint = match ["escape", "unicode"].iter().any(|word| e.message().contains(word)) {
            true => "put a text with backslashes in single quotes",
            false => hint,
        };
        // The message alone: the parser's excerpt of the line could show a key.
        complaint(e.message(), text, above.map(|it| it.matches('\n').count() + 1), hint)
    })
}

/// The same for YAML.
pub fn from_yaml<T: DeserializeOwned>(text: &str, hint: &str) -> Result<T, Error> {
    serde_saphyr::from_str(text).map_err(|e| {
        let message = e.without_snippet().to_string();
        let is_past_limit = ["budget breached", "alias replay", "recursion limit"];
        let message = match message.split(" at line ").next().unwrap_or_default() {
            _ if text.trim().is_empty() => "it is empty",
            said if is_past_limit.iter().any(|words| said.contains(words)) => {
                "it is too large or nested too deeply, with its aliases written out"
            }
            said if said.contains("cannot deserialize null") => "a key has no value",
            "expected mapping start" => {
                "lines of `key: value` belong here, with no dash before them"
            }
            "expected sequence start" => "a list belongs here, such as `[a, b]`",
            said => said,
        };
        let line = e.location().map(|at| at.line() as usize).filter(|&line| line > 0);
        complaint(message, text, line, hint)
    })
}

/// The error for a parser's `message` about a line of `text`. It quotes no secret.
fn complaint(message: &str, text: &str, line: Option<usize>, hint: &str) -> Error {
    let error = explain(&Redactor::default().text(message), hint);
    let Some(line) = line else { return error };
    let typed = text.lines().nth(line - 1).unwrap_or_default();
    let cause = with_lookalike(&shorten(error.cause(), 300), typed);
    Error::invalid(one_line(&cause)).at_line(line).with_hint(error.hint().unwrap_or(hint))
}

/// For an unknown key or value, the hint is the nearest right one.
fn explain(message: &str, hint: &str) -> Error {
    let unknown = message.split_once("unknown ").and_then(|(_, rest)| {
        let (kind, rest) = rest.split_once(" `")?;
        let (typed, rest) = rest.split_once('`')?;
        Some((if kind == "field" { "key" } else { "value" }, typed, rest.split_once("expected")?.1))
    });
    let Some((kind, typed, expected)) = unknown else {
        let message = match message.rsplit_once("expected ") {
            Some((what, "usize" | "u64" | "u32")) => format!("{what}expected a whole number"),
            Some((what, "f64")) => format!("{what}expected a number"),
            _ => message.into(),
        };
        return Error::invalid(one_line(&message)).with_hint(hint);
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
