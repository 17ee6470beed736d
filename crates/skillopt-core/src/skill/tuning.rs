//! The self-optimization section: metrics and scores, as YAML amid Markdown.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use skillopt_base::text::fold;

use super::Outline;
use crate::config::{explain, number};
use crate::metric::{self, Method, Metric, MetricSpec};
use crate::{Error, Result, pattern};

const KEYS: [&str; 3] = ["metrics", "baseline_score", "target_score"];
const HINT: &str = "mend the self-optimization section, or remove it to use the default metrics";

/// What a skill says of how it is measured.
#[derive(Debug, Clone, Default)]
pub struct Tuning {
    /// Empty if the section names none.
    pub metrics: Vec<Metric>,
    pub baseline_score: Option<f64>,
    pub target_score: Option<f64>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct Yaml {
    metrics: Option<Vec<MetricSpec>>,
    #[serde(deserialize_with = "number")]
    baseline_score: Option<f64>,
    #[serde(deserialize_with = "number")]
    target_score: Option<f64>,
}

impl Tuning {
    pub(super) fn read(text: &str, outline: &Outline) -> Result<Self> {
        let line_of = |offset: usize| text[..offset].matches('\n').count() + 1;
        let section = match outline.tuning.as_slice() {
            [] => return Ok(Self::default()),
            [section] => section,
            [_, second, ..] => {
                return Err(Error::invalid("there is a second self-optimization section")
                    .at_line(line_of(second.start))
                    .with_hint("merge the two"));
            }
        };
        let first_line = line_of(section.start);
        let yaml = yaml_in(&text[section.clone()]);
        let parsed = serde_saphyr::from_str::<Option<Yaml>>(&yaml).map_err(|e| {
            let line = e.location().map_or(0, |at| at.line().saturating_sub(1) as usize);
            let message = e.without_snippet().to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            explain(cause, HINT).at_line(first_line + line)
        })?;
        Self::check(parsed.unwrap_or_default()).map_err(|e| e.at_line(first_line))
    }

    fn check(yaml: Yaml) -> Result<Self> {
        let Yaml { metrics, baseline_score, target_score } = yaml;
        if [baseline_score, target_score].iter().flatten().any(|s| !(0.0..=1.0).contains(s)) {
            return Err(Error::invalid("baseline_score and target_score go from 0 to 1")
                .with_hint("write 85% as 0.85"));
        }
        let metrics = metric::resolve(metrics.unwrap_or_default())?;
        if let Some(metric) = metrics.iter().find(|m| matches!(m.method, Method::Command(_))) {
            let cause =
                format!("metric `{}` has a command, which a skill may not name", metric.name);
            return Err(Error::invalid(cause).with_hint("move the metrics to skillopt.toml"));
        }
        Ok(Self { metrics, baseline_score, target_score })
    }
}

/// The YAML of a section, line for line: prose and fences become blank lines, so that an error's
/// line number still holds. Tabs and full-width colons, which people type and YAML refuses, are
/// mended.
fn yaml_in(section: &str) -> String {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(\s*(?:- +)?)([A-Za-z_][\w-]*) *(?::|：) *"));
    static FIELDS: [&str; 4] = ["name", "weight", "judge", "check"];
    let mut margin = None;
    let lines = section.lines().map(|line| {
        let content = line.trim_start();
        let indent = line[..line.len() - content.len()].replace(['\t', '\u{3000}'], "  ");
        let mut line = " ".repeat(indent.chars().count()) + content;
        let depth = line.len() - content.len();
        let mut starts_setting = false;
        if let Some(found) = KEY.captures(&line) {
            let key = fold(&found[2]);
            // A near miss is kept, so that it is named as a mistake rather than skipped as prose.
            starts_setting = KEYS.iter().any(|known| strsim::levenshtein(known, &key) <= 2);
            if starts_setting || FIELDS.contains(&key.as_str()) {
                line = format!("{}{key}: {}", &found[1], &line[found[0].len()..]);
            }
        }
        let is_fence = content.starts_with("```") || content.starts_with("~~~");
        margin = match margin {
            None if starts_setting => Some(depth),
            Some(margin) if !is_fence => {
                let belongs = depth > margin || content.is_empty() || content.starts_with("# ");
                let is_item = content.starts_with("- ") && content.contains([':', '：']);
                (starts_setting || belongs || is_item).then_some(margin)
            }
            _ => None,
        };
        margin.map_or(String::new(), |margin| line[margin.min(depth)..].to_owned()) + "\n"
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str = "metrics:\n  - name: coverage   # 覆盖率\n    weight: 3\n    judge: \"是否完整？\"\n\
                        \x20 - name: numbers\n    weight: 1\n    check: { regex: '\\d' }\n\n\
                        baseline_score: 0.72\ntarget_score: 0.85\n";

    fn read(section: &str) -> Result<Tuning> {
        let text = format!("# Skill\n\n## Self-optimization\n{section}");
        Tuning::read(&text, &Outline::of(&text))
    }

    #[test]
    fn every_way_of_typing_it_reads_the_same() {
        for section in [
            YAML.to_owned(),
            format!(
                "How it is scored: see below.\n\n```yaml\n{YAML}```\n\nThanks!\n## Next\nmetrics: 1"
            ),
            YAML.replace('\n', "\r\n"),
            YAML.replace("weight: ", "Weight：").replace("metrics:", "metrics："),
            YAML.replace("\n    ", "\n\t\t").replace("\n  -", "\n\t-"),
            YAML.replace("\n  ", "\n").replace("0.85", "85%").replace("0.72", "０.７２"),
            YAML.lines().map(|line| format!("    {line}\n")).collect(),
        ] {
            let tuning = read(&section).unwrap();
            let metrics: Vec<_> = tuning.metrics.iter().map(|m| (m.name(), m.weight())).collect();
            assert_eq!(metrics, [("coverage", 0.75), ("numbers", 0.25)], "{section}");
            assert_eq!((tuning.baseline_score, tuning.target_score), (Some(0.72), Some(0.85)));
        }
    }

    #[test]
    fn metrics_may_be_left_out() {
        assert!(read("target_score: 0.9\n").unwrap().metrics.is_empty());
        assert!(read("Nothing yet.\n").unwrap().metrics.is_empty());
    }

    #[test]
    fn a_mistake_names_its_line_and_the_right_key() {
        let error = read(&YAML.replace("target_score", "target_scor")).unwrap_err();
        assert_eq!((error.line(), error.hint()), (Some(13), Some("did you mean `target_score`?")));
    }

    #[test]
    fn a_skill_cannot_name_a_command() {
        let error = read("metrics:\n  - name: x\n    command: [./run]\n").unwrap_err();
        assert!(error.cause().contains("a skill may not name"));
    }
}
