//! Suggests weights from how well each metric separates.

use super::{Agreement, MetricSeparation};
use crate::config::metric::Method;
use crate::{Metric, Skill};

/// Fills in each row's suggested weight, and gives the config for them if they are news.
pub fn suggest(skill: &Skill, metrics: &[Metric], rows: &mut [MetricSeparation]) -> Option<String> {
    let weights = weights(rows)?;
    rows.iter_mut().zip(&weights).for_each(|(row, &weight)| row.suggested_weight = Some(weight));
    let is_news = rows.iter().zip(&weights).any(|(row, weight)| (row.weight - weight).abs() > 0.01);
    is_news.then(|| config(skill.name(), metrics, &weights))
}

/// A metric that runs against the users is dropped, and one of which nothing is proven keeps its
/// weight. Those that agree share the rest, by how far each is above chance.
fn weights(rows: &[MetricSeparation]) -> Option<Vec<f64>> {
    let is_settled = |row: &&MetricSeparation| {
        row.separation.agreement.is_proven() || row.separation.agreement == Agreement::Against
    };
    let lead = |row: &MetricSeparation| match row.separation.agreement.is_proven() {
        true => row.separation.auc - 0.5,
        false => 0.0,
    };
    let rest: f64 = rows.iter().filter(is_settled).map(|row| row.weight).sum();
    let leads = rows.iter().map(lead).sum::<f64>().max(f64::EPSILON);
    let weight = |row| if is_settled(&row) { rest * lead(row) / leads } else { row.weight };
    let weights: Vec<_> = rows.iter().map(weight).collect();
    let total: f64 = weights.iter().sum();
    (total > 0.0).then(|| weights.iter().map(|w| (w / total * 100.0).round() / 100.0).collect())
}

/// Metrics in `skillopt.toml` replace a skill's own, so each is written out in full.
pub fn config(skill: &str, metrics: &[Metric], weights: &[f64]) -> String {
    let key = table_name(skill);
    let kept = metrics.iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
    let tables = kept.map(|(metric, weight)| {
        let method = match metric.method() {
            Method::Need => String::new(),
            Method::Judge(question) => format!("judge = {}\n", quoted(question)),
            Method::Command(argv) => format!("command = {}\n", toml::Value::from(argv.clone())),
            Method::Check(check) => format!(
                "check = {}\n",
                toml::Value::try_from(check.parts()).expect("a check is plain data")
            ),
        };
        let name = quoted(metric.name());
        format!("[[skills.{key}.metrics]]\nname = {name}\nweight = {weight:.2}\n{method}")
    });
    tables.collect::<Vec<_>>().join("\n")
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A skill's name as it follows `skills.` in the config.
pub fn table_name(skill: &str) -> String {
    let is_bare = skill.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if is_bare { skill.to_owned() } else { quoted(skill) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Separation;
    use crate::config::Config;
    use crate::config::metric;

    fn row(weight: f64, auc: f64, agreement: Agreement) -> MetricSeparation {
        let separation = Separation { auc, interval: [auc; 2], agreement };
        MetricSeparation { name: String::new(), weight, suggested_weight: None, separation }
    }

    #[test]
    fn weight_moves_only_on_evidence() {
        let rows = [
            row(0.3, 1.0, Agreement::Circular),
            row(0.1, 0.4, Agreement::Unclear),
            row(0.4, 0.1, Agreement::Against),
            row(0.1, 0.9, Agreement::Good),
            row(0.1, 0.7, Agreement::Weak),
        ];
        assert_eq!(weights(&rows), Some(vec![0.3, 0.1, 0.0, 0.4, 0.2]));
        assert_eq!(weights(&rows[..3]), Some(vec![0.75, 0.25, 0.0]));
        assert_eq!(weights(&rows[2..3]), None);
    }

    #[test]
    fn the_config_gives_the_same_metrics_back() {
        let check = json!({
            "regex": "\\d'\"", "not_regex": "x", "max_chars": 9, "equals_expected": true,
            "valid_json": true,
        });
        let specs = json!([
            {"name": "meets-need"}, {"name": "简洁 \"a\"", "judge": "Short?\nAnd 'plain'?"},
            {"name": "b", "check": check}, {"name": "c", "command": ["./c", "a b"]},
        ]);
        let metrics = metric::resolve(serde_json::from_value(specs).unwrap()).unwrap();
        let config = Config::parse(&config("work/新闻", &metrics, &[0.25; 4])).unwrap();
        let read = &config.skills["work/新闻"].metrics;
        assert_eq!(metric::fingerprint(read), metric::fingerprint(&metrics));
    }
}
