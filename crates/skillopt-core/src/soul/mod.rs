//! The limits and immutable rules that `SOUL.md` states in prose.

use serde::Serialize;
use skillopt_base::{Error, Result, text};

/// The bounds within which skills may be changed.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// The fewest cases on which an edit must be replayed.
    pub min_cases: usize,
    /// The largest relative fall in score, from 0 to 1, before an edit is rolled back at once.
    pub max_drop: f64,
    /// The most rounds in one local day, across the workspace.
    pub max_rounds_per_day: u32,
    /// Rules that no edit may work against.
    pub immutable_rules: Vec<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { min_cases: 10, max_drop: 0.05, max_rounds_per_day: 3, immutable_rules: Vec::new() }
    }
}

impl Limits {
    /// Reads the text of a `SOUL.md`.
    pub fn parse(text: &str) -> Result<Self> {
        let mut limits = Self::default();
        let mut in_rules = false;
        for (index, line) in text.lines().enumerate() {
            let folded = text::fold(line);
            let has = |words: &[&str]| words.iter().any(|word| folded.contains(word));
            let number = || {
                let mut runs = folded.split(|c: char| !c.is_ascii_digit());
                runs.find_map(|run| run.parse::<u32>().ok())
                    .ok_or_else(|| Error::invalid("this limit has no number").at_line(index + 1))
            };
            if line.starts_with('#') {
                in_rules = has(&["immutable rules", "不可修改的规则"]);
            } else if let Some(rule) = line.strip_prefix("- ").filter(|_| in_rules) {
                limits.immutable_rules.push(rule.trim().to_owned());
            } else if has(&["replay at least", "回放至少"]) {
                limits.min_cases = number()? as usize;
            } else if has(&["score drop", "评分下降"]) {
                limits.max_drop = f64::from(number()?) / 100.0;
            } else if has(&["rounds per day", "rounds a day", "轮优化"]) {
                limits.max_rounds_per_day = number()?;
            }
        }
        Ok(limits)
    }
}
