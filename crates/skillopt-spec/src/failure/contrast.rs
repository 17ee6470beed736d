//! Says how a value differs from the one that a test wanted.
//!
//! With placeholders for their values, all failed assertions would look alike. The way in which
//! the two values differ is what points at a cause, and it holds under other names and numbers.

use skillopt_store::text::shorten;

use super::normalise::steady;
use crate::pattern;

/// Starts a description that fits too many causes to identify one.
pub(super) const VAGUE: &str = "wrong ";

/// Whether a description points at one kind of mistake, whatever the code and the values.
pub(super) fn is_telling(description: &str) -> bool {
    let telling = pattern!(
        r"(?x)^(?:number\ fell | rounding\ error | fraction\ lost | white\ space | letter\ case
        | same\ items | items\ are | (?:promise|nan|infinity)\ in\ place | text\ in\ place\ of\ number)"
    );
    telling.is_match(description)
}

/// The two sides of a failed assertion, as the tool printed them.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Comparison {
    actual: String,
    operator: String,
    expected: String,
}

#[derive(Debug, PartialEq)]
enum Value<'a> {
    Number(f64),
    Text(&'a str),
    List(Vec<&'a str>),
    /// Anything else, by its class.
    Other(&'static str),
}

impl<'a> Value<'a> {
    fn read(text: &'a str) -> Self {
        let text = text.trim();
        let inside = |open: &[char], close: &[char]| text.strip_prefix(open)?.strip_suffix(close);
        if let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
            Self::Number(number)
        } else if let Some(text) = inside(&['\'', '"'], &['\'', '"']) {
            Self::Text(text)
        } else if let Some(items) = inside(&['[', '('], &[']', ')']) {
            let separator = if items.contains(',') { ',' } else { ' ' };
            Self::List(items.split(separator).map(str::trim).filter(|i| !i.is_empty()).collect())
        } else {
            Self::Other(match text {
                "None" | "null" | "undefined" | "nil" | "<nil>" => "nothing",
                "NaN" | "nan" => "nan",
                "Infinity" | "inf" | "+Inf" => "infinity",
                "True" | "true" => "true",
                "False" | "false" => "false",
                _ if text.starts_with("Promise") || text.starts_with("<coroutine") => "promise",
                _ if text.starts_with("Err(") => "error",
                _ => "object",
            })
        }
    }

    fn class(&self) -> &'static str {
        match self {
            Self::Number(_) => "number",
            Self::Text(_) => "text",
            Self::List(_) => "list",
            Self::Other(class) => class,
        }
    }
}

impl Comparison {
    pub fn new(actual: &str, operator: &str, expected: &str) -> Self {
        Self { actual: actual.into(), operator: operator.into(), expected: expected.into() }
    }

    /// Whether it tells only that a server or a program broke down: by a 5xx or an exit status.
    pub fn is_breakdown(&self, context: &str) -> bool {
        let has = |it: &regex::Regex| it.is_match(&self.actual) || it.is_match(&self.expected);
        let is_http =
            pattern!("(?i)status").is_match(context) || has(pattern!(r#"^['"(\[{]?[2-4]0\d\b"#));
        (is_http && has(pattern!(r#"^['"]?5\d\d\b"#)))
            || pattern!("(?i)500 Internal Server").is_match(context)
            || (pattern!("(?i)(?:return|exit)_?code").is_match(context) && has(pattern!("^0$")))
    }

    /// Whether the values say nothing but yes or no.
    pub fn is_bare(&self) -> bool {
        [&self.actual, &self.expected]
            .iter()
            .all(|it| ["true", "false"].contains(&Value::read(it).class()))
    }

    /// The two values if they are short, and the part in which they differ, which the same cause
    /// may show for other inputs too. A few digits would not be telling.
    pub fn details(&self) -> Vec<String> {
        const MAX_CHARS: usize = 80;
        let [a, b] = [&self.actual, &self.expected].map(|it| Vec::from_iter(steady(it).chars()));
        let start = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
        let ends = a[start..].iter().rev().zip(b[start..].iter().rev());
        let end = ends.take_while(|(a, b)| a == b).count();
        let whole = (a.len().max(b.len()) <= MAX_CHARS).then_some((0, 0));
        let part = (Value::read(&self.actual).class() != "number").then_some((start, end));
        let detail = |(start, end): (usize, usize)| {
            let sides = [&a, &b].map(|it| String::from_iter(&it[start..it.len() - end]));
            sides.map(|it| shorten(&it, MAX_CHARS).into_owned()).join(" for ")
        };
        whole.into_iter().chain(part).map(detail).collect()
    }

    /// The difference in a few words. `code` is the line that compared the two.
    pub fn describe(&self, code: &str) -> String {
        let (actual, expected) = (Value::read(&self.actual), Value::read(&self.expected));
        let classes = (actual.class(), expected.class());
        match (&actual, self.operator.as_str(), &expected) {
            (_, operator @ ("in" | "not in" | "!="), _)
            | (_, operator @ "is not", Value::Other("object")) => {
                format!("{VAGUE}{} {operator} {}", classes.0, classes.1)
            }
            (&Value::Number(a), "==", &Value::Number(b)) if is_status(code, [a, b]) => {
                format!("status{a} for status{b}")
            }
            (&Value::Number(a), operator, &Value::Number(b)) => numbers(a, b, operator == "=="),
            (Value::Text(a), _, Value::Text(b)) => texts(a, b),
            (Value::List(a), _, Value::List(b)) => lists(a, b),
            _ if classes.0 == classes.1 || ["true", "false"].contains(&classes.0) => {
                format!("{VAGUE}{}", classes.0)
            }
            _ => format!("{} in place of {}", classes.0, classes.1),
        }
    }
}

/// HTTP statuses are names rather than amounts.
fn is_status(code: &str, numbers: [f64; 2]) -> bool {
    pattern!("(?i)status").is_match(code) && numbers.iter().all(|n| (100.0..600.0).contains(n))
}

fn numbers(actual: f64, expected: f64, is_exact: bool) -> String {
    let gap = (actual - expected).abs();
    let side = if actual < expected { "low" } else { "high" };
    match () {
        () if actual < 0.0 && expected >= 0.0 => "number fell below zero".into(),
        () if !is_exact => format!("{VAGUE}number past a bound: {side}"),
        () if gap < 1e-6 * expected.abs().max(1.0) => "rounding error in a float".into(),
        () if gap < 1.0 && actual.fract() * expected.fract() == 0.0 => {
            format!("fraction lost or gained: {side}")
        }
        () if gap == 1.0 => format!("off by one: {side}"),
        () if actual == 0.0 => "number stayed at zero".into(),
        () => format!("{VAGUE}number: {side}"),
    }
}

fn texts(actual: &str, expected: &str) -> String {
    let packed = |text: &str| pattern!(r"\s|\\[nrt]").replace_all(text, "").into_owned();
    match () {
        () if actual.is_empty() => "text is empty".into(),
        () if packed(actual) == packed(expected) => "white space differs".into(),
        () if actual.to_lowercase() == expected.to_lowercase() => "letter case differs".into(),
        () if expected.contains(actual) => format!("{VAGUE}text: shorter"),
        () if actual.contains(expected) => format!("{VAGUE}text: longer"),
        () => format!("{VAGUE}text"),
    }
}

fn lists(actual: &[&str], expected: &[&str]) -> String {
    let within = |a: &[&str], b: &[&str]| a.iter().all(|item| b.contains(item));
    let is_as_long = actual.len() == expected.len();
    match (within(actual, expected), within(expected, actual)) {
        _ if actual.is_empty() => "list is empty".into(),
        (true, true) if is_as_long => "same items in another order".into(),
        (true, true) => "items are repeated".into(),
        (true, false) => format!("{VAGUE}list: items missing"),
        (false, true) => format!("{VAGUE}list: extra items"),
        (false, false) => format!("{VAGUE}list"),
    }
}
