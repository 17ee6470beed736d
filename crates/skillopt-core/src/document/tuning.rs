//! The self-optimization section: metrics and scores, as YAML amid Markdown.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use skillopt_store::text::{fold, words};

use super::Outline;
use super::outline::is_tuning_title;
use crate::config::metric::{self, Method, Metric, MetricSpec};
use crate::config::{from_yaml, score};
use crate::{Error, Result, pattern};

const KEYS: [&str; 3] = ["metrics", "baseline_score", "target_score"];
const HINT: &str = "fix the self-optimization section, or remove it to use the default metrics";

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
    #[serde(deserialize_with = "score")]
    baseline_score: Option<f64>,
    #[serde(deserialize_with = "score")]
    target_score: Option<f64>,
}

impl Tuning {
    pub(super) fn read(text: &str, outline: &Outline) -> Result<Self> {
        let text = &*skillopt_store::markdown::with_line_feeds(text);
        let line_of = |offset: usize| text[..offset].matches('\n').count() + 1;
        let section = match outline.tuning.as_slice() {
            [] => {
                let Some(heading) = missed_heading(text) else { return Ok(Self::default()) };
                return Err(Error::invalid("this is almost the self-optimization heading")
                    .at_line(line_of(heading))
                    .with_hint("write `## Self-optimization` or `## 自优化配置`, with the space"));
            }
            [section] => section,
            [_, second, ..] => {
                return Err(Error::invalid("there is a second self-optimization section")
                    .at_line(line_of(second.start))
                    .with_hint("merge the two"));
            }
        };
        let first_line = line_of(section.start);
        let parsed = yaml_in(&text[section.clone()])
            .and_then(|yaml| from_yaml::<Option<Yaml>>(&yaml, HINT))
            .map_err(|error| {
                let line = first_line + error.line().unwrap_or(1) - 1;
                error.at_line(line)
            })?;
        Self::check(parsed.unwrap_or_default()).map_err(|e| e.at_line(first_line))
    }

    fn check(yaml: Yaml) -> Result<Self> {
        let Yaml { metrics, baseline_score, target_score } = yaml;
        let metrics = metric::resolve(metrics.unwrap_or_default())?;
        if let Some(metric) = metrics.iter().find(|m| matches!(m.method(), Method::Command(_))) {
            let cause =
                format!("metric `{}` has a command, which a skill may not name", metric.name());
            return Err(Error::invalid(cause).with_hint("move the metrics to skillopt.toml"));
        }
        Ok(Self { metrics, baseline_score, target_score })
    }
}

/// Where a heading stands that was meant to start the section, but is misspelt or no heading to
/// Markdown. The settings below it would be taken for instructions, and the defaults would score.
fn missed_heading(text: &str) -> Option<usize> {
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?im)^(?:metrics|baseline_score|target_score) *[:：]"));
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?mR)^([#＃]+[^\S\r\n]?|\*\*)(.{0,60})"));
    let setting = SETTING.find_iter(text).last()?;
    let is_missed = |heading: &regex::Captures<'_>| match is_tuning_title(&heading[2]) {
        // One without a fault is an example in a code block.
        true => !heading[1].trim_start_matches('#').starts_with(char::is_whitespace),
        false => strsim::levenshtein(&words(&heading[2]).concat(), "selfoptimization") <= 2,
    };
    Some(HEADING.captures_iter(&text[..setting.start()]).find(is_missed)?.get(0)?.start())
}

/// The YAML of a section, line for line: prose and fences become blank lines, so that an error's
/// line number still holds. Tabs and full-width colons, which people type and YAML refuses, are
/// fixed.
fn yaml_in(section: &str) -> Result<String> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(\s*(?:- +)?)([A-Za-z_][\w-]*)\s*[:：]\s*"));
    static SCORE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:baseline|target)(?: score)? *[:：] *[\d.]+%?\s*$"));
    static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern("^(?:name|weight|judge|check|(?:not_)?regex|max_chars|equals_expected|valid_json)$")
    });
    let mut margin = None;
    let lines = section.lines().enumerate().map(|(at, line)| {
        let content = line.trim_start();
        let indent = line[..line.len() - content.len()].replace(['\t', '\u{3000}'], "  ");
        let mut line = " ".repeat(indent.chars().count()) + content;
        let depth = line.len() - content.len();
        let (mut starts_setting, mut starts_metric) = (SCORE.is_match(content), false);
        if let Some(found) = KEY.captures(&line) {
            let key = fold(&found[2]);
            // A near miss is kept, so that it is named as a mistake rather than skipped as prose.
            starts_setting |= KEYS.iter().any(|known| strsim::levenshtein(known, &key) <= 2);
            starts_metric = key == "name" && found[1].contains('-');
            if starts_setting || FIELDS.is_match(&key) {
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
        if starts_metric && margin.is_none() {
            let error = Error::invalid("this metric stands under no `metrics:`").at_line(at + 1);
            return Err(error.with_hint("put `metrics:` on the line above the first metric"));
        }
        Ok(margin.map_or(String::new(), |margin| line[margin.min(depth)..].to_owned()) + "\n")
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
    fn the_line_below_an_empty_heading_is_not_its_title() {
        for text in ["#\nSelf-optimizaton\nmetrics:", "#\r\nSelf-optimizaton\r\nmetrics:"] {
            assert_eq!(missed_heading(text), None, "{text:?}");
        }
    }

    #[test]
    fn a_stray_carriage_return_hides_no_setting() {
        let text = "# A\nText.\r## Self-optimization\rbaseline_score: 0.5\rtarget_score: 0.9\n";
        let tuning = Tuning::read(text, &Outline::of(text)).unwrap();
        assert_eq!((tuning.baseline_score, tuning.target_score), (Some(0.5), Some(0.9)));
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
            YAML.replace("weight:", "weight\u{a0}:")
                .replace("{ regex: '\\d' }", "\n      Max_Chars：４０"),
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

    #[test]
    fn no_setting_is_passed_over_as_prose() {
        let line = |old, new| read(&YAML.replace(old, new)).unwrap_err().line();
        assert_eq!(line("metrics", "criteria"), Some(5));
        assert_eq!(line("target_score", "Target score"), Some(13));
        assert_eq!(line("target_score", "target"), Some(13));
        assert!(read("Target: fewer complaints.\n").is_ok());
    }

    #[test]
    fn a_heading_that_just_misses_is_named() {
        let read = |text: &str| Tuning::read(text, &Outline::of(text));
        for heading in [
            "##自优化配置",
            "＃＃ Self-optimization",
            "## Self-optimizaton",
            "**Self-optimization**",
        ] {
            let error = read(&format!("# A\n{heading}\n{YAML}")).unwrap_err();
            assert_eq!(error.line(), Some(2), "{heading}");
        }
        assert!(read(&format!("```\n## Self-optimization\n{YAML}```\n")).is_ok());
        assert!(read("## Self-organization\nLet the team decide.\n").is_ok());
    }

    #[test]
    fn numbers_and_aliases_cannot_grow_without_bound() {
        let huge = YAML.replace("weight: 3", "weight: 1e308").replace("t: 1\n", "t: 1e308\n");
        assert_eq!(read(&huge).unwrap_err().cause(), "the weights are too large");
        let level = |n| format!("    - &a{} [{}]\n", n + 1, vec![format!("*a{n}"); 10].join(","));
        let bomb = format!("    - &a0 x\n{}", (0..9).map(level).collect::<String>());
        for check in [bomb, format!("     {}", "[".repeat(1_000))] {
            let error = read(&format!("metrics:\n  - name: a\n    check:\n{check}")).unwrap_err();
            assert!(error.cause().contains("too large or nested too deeply"), "{error}");
        }
    }
}
