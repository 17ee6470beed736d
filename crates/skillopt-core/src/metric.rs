//! What an answer is scored on.

use std::collections::HashSet;

use regex::Regex;
use serde::Deserialize;
use skillopt_base::text::{digest, fold, one_line};

use crate::config::{CommandLine, number};
use crate::{Error, Result};

/// The default metric that holds an answer to its case's own criterion.
pub(crate) const NEED: &str = "meets-need";

/// One weighted aspect of an answer, scored from 0 to 1.
#[derive(Debug, Clone)]
pub struct Metric {
    pub(crate) name: String,
    pub(crate) weight: f64,
    pub(crate) method: Method,
}

#[derive(Debug, Clone)]
pub(crate) enum Method {
    /// A model answers this question.
    Judge(String),
    /// A model holds the answer to the case's own criterion.
    Need,
    Check(Check),
    Command(Vec<String>),
}

/// A test in code. An answer passes if it meets every part that is set.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Check {
    #[serde(deserialize_with = "regex")]
    regex: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    not_regex: Option<Regex>,
    #[serde(deserialize_with = "length")]
    max_chars: Option<usize>,
    pub equals_expected: bool,
    valid_json: bool,
}

/// A metric as it is written in a skill or in the config.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MetricSpec {
    name: String,
    #[serde(default, deserialize_with = "number")]
    weight: Option<f64>,
    judge: Option<String>,
    #[serde(default, deserialize_with = "check")]
    check: Option<Check>,
    command: Option<CommandLine>,
}

impl Metric {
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
    pub(crate) fn defaults() -> Vec<Self> {
        let judge = |question: &str| Method::Judge(question.trim().into());
        [
            (NEED, 0.5, Method::Need),
            ("completes-task", 0.35, judge(include_str!("../prompts/metric-completes-task.md"))),
            ("no-padding", 0.15, judge(include_str!("../prompts/metric-no-padding.md"))),
        ]
        .map(|(name, weight, method)| Self { name: name.into(), weight, method })
        .into()
    }

    /// The default metric that needs nothing but a request and its answer.
    pub(crate) fn completes_task() -> Self {
        Self::defaults().swap_remove(1)
    }
}

/// The weighted score of one answer.
pub(crate) fn weighted(metrics: &[Metric], scores: &[f64]) -> f64 {
    metrics.iter().zip(scores).map(|(metric, score)| metric.weight * score).sum()
}

/// Identifies a set of metrics. Scores under different ones cannot be compared.
pub(crate) fn fingerprint(metrics: &[Metric]) -> String {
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

/// Checks metrics as they were written, and makes their weights add up to 1.
pub(crate) fn resolve(specs: Vec<MetricSpec>) -> Result<Vec<Metric>> {
    let (mut metrics, mut names) = (Vec::new(), HashSet::new());
    for MetricSpec { name, weight, judge, check, command } in specs {
        let name = one_line(&name);
        let bad = |cause, hint| Error::invalid(format!("metric `{name}` {cause}")).with_hint(hint);
        let method = match (judge.filter(|question| !question.trim().is_empty()), check, command) {
            (Some(question), None, None) => Method::Judge(question),
            (None, Some(check), None) if !check.is_empty() => Method::Check(check),
            (None, None, Some(command)) => Method::Command(command.0),
            // A default metric is named to keep it beside one's own, or to weigh it anew.
            (None, None, None) => match Metric::defaults().into_iter().find(|m| m.name == name) {
                Some(default) => default.method,
                None => {
                    return Err(bad("has no way to be scored", "give it a `judge` or a `check`"));
                }
            },
            _ => {
                return Err(bad(
                    "needs exactly one way to be scored",
                    "keep one that is not empty",
                ));
            }
        };
        let weight = weight.unwrap_or(1.0);
        if !weight.is_finite() || weight < 0.0 {
            return Err(bad("has a weight below 0", "use a weight such as 0.5"));
        }
        if !names.insert(name.clone()) {
            return Err(bad("is named twice", "rename one"));
        }
        metrics.push(Metric { name, weight, method });
    }
    let total: f64 = metrics.iter().map(|metric| metric.weight).sum();
    if !metrics.is_empty() && total == 0.0 {
        return Err(Error::invalid("every metric has weight 0").with_hint("give one a weight"));
    }
    if !total.is_finite() {
        return Err(Error::invalid("the weights are too large").with_hint("use some such as 0.5"));
    }
    metrics.iter_mut().for_each(|metric| metric.weight /= total);
    Ok(metrics)
}

impl Check {
    fn is_empty(&self) -> bool {
        self.regex.is_none()
            && self.not_regex.is_none()
            && self.max_chars.is_none()
            && !self.equals_expected
            && !self.valid_json
    }

    /// The check as `skillopt.toml` takes it.
    pub fn to_toml(&self) -> toml::Value {
        let Self { regex, not_regex, max_chars, equals_expected, valid_json } = self;
        let parts: [(&str, Option<toml::Value>); 5] = [
            ("regex", regex.as_ref().map(|regex| regex.as_str().into())),
            ("not_regex", not_regex.as_ref().map(|regex| regex.as_str().into())),
            ("max_chars", max_chars.map(|max| i64::try_from(max).unwrap_or(i64::MAX).into())),
            ("equals_expected", equals_expected.then_some(true.into())),
            ("valid_json", valid_json.then_some(true.into())),
        ];
        let set = parts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        toml::Value::Table(set.collect())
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

/// A check that takes no value may stand alone, as in `check: valid_json`.
fn check<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Check>, D::Error> {
    let value = match serde_json::Value::deserialize(input)? {
        serde_json::Value::String(name) => serde_json::json!({name: true}),
        other => other,
    };
    Option::deserialize(value).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn metrics(specs: Value) -> Result<Vec<Metric>> {
        resolve(serde_json::from_value(specs).map_err(|e| Error::invalid(e.to_string()))?)
    }

    #[test]
    fn each_check_passes_and_fails() {
        for (check, good, bad) in [
            (json!({"regex": r"\d$"}), "up 3\n", "up"),
            (json!({"not_regex": "(?i)sorry"}), "Done", "Sorry"),
            (json!({"max_chars": 2}), "你好", "你好吗"),
            (json!("equals_expected"), " human.", "humane"),
            (json!({"valid_json": true}), "[1]", "[1"),
        ] {
            let metrics = metrics(json!([{"name": "m", "check": check}])).unwrap();
            let Method::Check(check) = &metrics[0].method else { panic!("not a check") };
            assert_eq!(check.failure(good, Some("Human")), None, "{good}");
            assert!(check.failure(bad, Some("Human")).is_some(), "{bad}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (specs, cause) in [
            (json!([{"name": "m"}]), "no way to be scored"),
            (json!([{"name": "m", "check": {}}]), "exactly one way"),
            (json!([{"name": "m", "judge": "?", "check": "valid_json"}]), "exactly one way"),
            (json!([{"name": "m", "judge": "?", "weight": -1}]), "below 0"),
            (json!([{"name": "m", "judge": "?", "weight": 0}]), "weight 0"),
            (json!([{"name": "m", "judge": "?"}, {"name": "m", "judge": "!"}]), "named twice"),
            (json!([{"name": "m", "check": {"regex": "("}}]), "unclosed group"),
        ] {
            let error = metrics(specs).unwrap_err();
            assert!(error.cause().contains(cause), "{error}");
        }
    }

    #[test]
    fn a_default_metric_can_be_named() {
        let metrics = metrics(json!([{"name": "meets-need"}])).unwrap();
        assert!(matches!(metrics[0].method, Method::Need));
    }
}
