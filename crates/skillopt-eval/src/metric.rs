//! What an answer is scored on.

use regex::Regex;
use serde::{Deserialize, Serialize};
use skillopt_store::text::{digest, fold, one_line};

/// The default metric that holds an answer to what users need.
const NEED: &str = "meets-need";

/// One weighted aspect of an answer, scored from 0 to 1.
#[derive(Debug, Clone)]
pub struct Metric {
    pub(crate) name: String,
    pub(crate) weight: f64,
    pub(crate) method: Method,
}

/// How a metric is scored.
#[derive(Debug, Clone)]
pub enum Method {
    /// A model answers this question.
    Judge(String),
    /// The answer is held to the needs that apply to it.
    Need,
    /// Code tests the answer.
    Check(Check),
    /// The user's own program scores it.
    Command(Vec<String>),
}

/// A test in code. An answer passes if it meets every part that is set.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Check {
    #[serde(deserialize_with = "regex")]
    regex: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    not_regex: Option<Regex>,
    #[serde(deserialize_with = "length")]
    max_chars: Option<usize>,
    /// Whether the answer must be the case's `expected`.
    pub equals_expected: bool,
    valid_json: bool,
}

impl Metric {
    /// A metric. The weights of those that are used together must add up to 1.
    pub fn new(name: impl Into<String>, weight: f64, method: Method) -> Self {
        Self { name: name.into(), weight, method }
    }

    /// How it is scored.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its share of the score. The weights of a skill's metrics add up to 1.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Whether a model scores it.
    pub fn is_judged(&self) -> bool {
        matches!(self.method, Method::Judge(_) | Method::Need)
    }

    /// The metrics of a skill that names none. General rubrics saturate, so half of the weight
    /// goes to what this very user wanted.
    pub fn defaults() -> Vec<Self> {
        let judge = |question: &str| Method::Judge(question.trim().into());
        [
            (NEED, 0.5, Method::Need),
            ("completes-task", 0.35, judge(include_str!("../prompts/metric-completes-task.md"))),
            ("no-padding", 0.15, judge(include_str!("../prompts/metric-no-padding.md"))),
        ]
        .map(|(name, weight, method)| Self { name: name.into(), weight, method })
        .into()
    }

    /// Whether a skill loads for the requests that it should, and for no others.
    pub fn loads_rightly() -> Self {
        Self::new(
            "loads-rightly",
            1.0,
            Method::Check(Check { equals_expected: true, ..Check::default() }),
        )
    }

    /// The default metric that needs nothing but a request and its answer.
    pub fn completes_task() -> Self {
        Self::defaults().swap_remove(1)
    }
}

/// The weighted score of one answer.
pub fn weighted(metrics: &[Metric], scores: &[f64]) -> f64 {
    metrics.iter().zip(scores).map(|(metric, score)| metric.weight * score).sum()
}

/// Identifies a set of metrics. Scores under different ones cannot be compared.
pub fn fingerprint(metrics: &[Metric]) -> String {
    digest(metrics.iter().map(|metric| {
        let method = match &metric.method {
            Method::Judge(question) => serde_json::json!({"judge": question}),
            Method::Need => serde_json::json!("need"),
            Method::Command(argv) => serde_json::json!({"command": argv}),
            Method::Check(Check { regex, not_regex, max_chars, equals_expected, valid_json }) => {
                let patterns = [regex, not_regex].map(|r| r.as_ref().map(Regex::as_str));
                serde_json::json!([patterns, max_chars, equals_expected, valid_json])
            }
        };
        format!("{} {:.4} {method}", metric.name, metric.weight)
    }))
}

impl Check {
    /// Whether no part is set.
    pub fn is_empty(&self) -> bool {
        self.regex.is_none()
            && self.not_regex.is_none()
            && self.max_chars.is_none()
            && !self.equals_expected
            && !self.valid_json
    }

    /// The parts that are set, under the keys that a config has for them.
    pub fn parts(&self) -> impl Serialize + use<> {
        let Self { regex, not_regex, max_chars, equals_expected, valid_json } = self;
        let mut parts = serde_json::json!({
            "regex": regex.as_ref().map(Regex::as_str),
            "not_regex": not_regex.as_ref().map(Regex::as_str),
            "max_chars": max_chars.map(|max| i64::try_from(max).unwrap_or(i64::MAX)),
            "equals_expected": equals_expected.then_some(true),
            "valid_json": valid_json.then_some(true),
        });
        parts.as_object_mut().into_iter().for_each(|all| all.retain(|_, part| !part.is_null()));
        parts
    }

    /// The first part that `answer` fails, if any.
    pub fn failure(&self, answer: &str, expected: Option<&str>) -> Option<String> {
        let answer = answer.trim();
        let plain = |text: &str| one_line(fold(text).trim_end_matches(['.', '。', ' ', '\n']));
        if let Some(regex) = self.regex.as_ref().filter(|regex| !regex.is_match(answer)) {
            Some(format!("does not match `{regex}`"))
        } else if let Some(regex) = self.not_regex.as_ref().filter(|regex| regex.is_match(answer)) {
            Some(format!("matches `{regex}`"))
        } else if let Some(max) = self.max_chars.filter(|&max| answer.chars().count() > max) {
            Some(format!("is longer than {max} characters"))
        } else if self.equals_expected && expected.map(plain) != Some(plain(answer)) {
            Some("is not exactly the expected answer".into())
        } else if self.valid_json && serde_json::from_str::<serde::de::IgnoredAny>(answer).is_err()
        {
            Some("is not valid JSON".into())
        } else {
            None
        }
    }
}

fn regex<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Regex>, D::Error> {
    let source = String::deserialize(input)?;
    Regex::new(&source).map(Some).map_err(|e| {
        let why = e.to_string().lines().next_back().unwrap_or_default().replace("error: ", "");
        serde::de::Error::custom(format!("`{source}` is not a regular expression: {why}"))
    })
}

fn length<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<usize>, D::Error> {
    let typed = serde_json::Value::deserialize(input)?;
    let text = typed.as_str().map_or_else(|| typed.to_string(), fold);
    let unreadable = |_| serde::de::Error::custom(format!("`{text}` is not a whole number"));
    (!typed.is_null()).then(|| text.parse().map_err(unreadable)).transpose()
}
