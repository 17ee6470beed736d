//! Metrics as a skill or the config names them.

use std::collections::HashSet;

use serde::Deserialize;
pub use skillopt_eval::metric::Metric;
pub(crate) use skillopt_eval::metric::{Check, Method, fingerprint, weighted};
use skillopt_store::text::one_line;

use crate::config::{CommandLine, number};
use crate::{Error, Result};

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
            (None, None, None) => match Metric::defaults().into_iter().find(|m| m.name() == name) {
                Some(default) => default.method().clone(),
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
        metrics.push((name, weight, method));
    }
    let total: f64 = metrics.iter().map(|(_, weight, _)| weight).sum();
    if !metrics.is_empty() && total == 0.0 {
        return Err(Error::invalid("every metric has weight 0").with_hint("give one a weight"));
    }
    if !total.is_finite() {
        return Err(Error::invalid("the weights are too large").with_hint("use some such as 0.5"));
    }
    let share =
        |(name, weight, method): (String, f64, _)| Metric::new(name, weight / total, method);
    Ok(metrics.into_iter().map(share).collect())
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
            let Method::Check(check) = metrics[0].method() else { panic!("not a check") };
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
        assert!(matches!(metrics[0].method(), Method::Need));
    }
}
