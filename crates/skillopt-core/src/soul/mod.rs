//! The limits and immutable rules that `SOUL.md` states in prose.
//!
//! `outline` cuts the Markdown into blocks, and `rules` picks the bullets under the right heading.
//! `lexer` turns each sentence, in either language, into the same few tokens, and `statement`
//! decides from those what each number is about.

mod lexer;
mod number;
mod outline;
mod rules;
mod statement;
#[cfg(test)]
mod tests;
mod vocabulary;

use serde::Serialize;
use skillopt_base::{Error, Result, text};

use statement::{Limit, Topic};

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
    /// Reads the text of a `SOUL.md`, in English or Chinese. A limit that it does not state keeps
    /// its default. If it states one twice, the stricter wins, since that obeys both lines.
    ///
    /// ```
    /// let limits = skillopt_core::Limits::parse("Replay at least a dozen cases. 每天最多两轮。")?;
    /// assert_eq!((limits.min_cases, limits.max_rounds_per_day), (12, 2));
    /// # Ok::<(), skillopt_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A line looks like a limit but cannot be read as one. The error names the line.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Result<Self> {
        let blocks = outline::blocks(text);
        let (mut cases, mut drops, mut rounds) = (Vec::new(), Vec::new(), Vec::new());
        for block in &blocks {
            for sentence in lexer::sentences(&block.text) {
                for (line, limit) in statement::limits(&sentence) {
                    match limit.map_err(|(topic, why)| unreadable(block, line, topic, why))? {
                        Limit::Cases(count) => cases.push(count),
                        Limit::Drop(share) => drops.push(share),
                        Limit::Rounds(count) => rounds.push(count),
                    }
                }
            }
        }
        let default = Self::default();
        Ok(Self {
            min_cases: cases.into_iter().max().unwrap_or(default.min_cases),
            max_drop: drops.into_iter().reduce(f64::min).unwrap_or(default.max_drop),
            max_rounds_per_day: rounds.into_iter().min().unwrap_or(default.max_rounds_per_day),
            immutable_rules: rules::collect(&blocks),
        })
    }
}

/// The error for a limit on the `line`th line of `block`, counted from 0.
fn unreadable(block: &outline::Block, line: usize, topic: Topic, why: &str) -> Error {
    let (name, english, chinese) = match topic {
        Topic::Cases => ("cases to replay", "Replay at least 10 cases", "至少回放 10 条案例"),
        Topic::Drop => (
            "score drops",
            "Roll back if the score drops by more than 5%",
            "评分下降超过 5% 就回滚",
        ),
        Topic::Rounds => ("rounds", "Run at most 3 rounds per day", "每天最多 3 轮优化"),
    };
    let written = text::one_line(block.text.lines().nth(line).unwrap_or_default());
    let example = if text::is_chinese(&written) { chinese } else { english };
    let written = text::shorten(&written, 70);
    Error::invalid(format!("\"{written}\" looks like a limit on {name}, but {why}"))
        .at_line(block.line + line)
        .with_hint(format!("write it like \"{example}\", or put it in <!-- --> if it is no limit"))
}
