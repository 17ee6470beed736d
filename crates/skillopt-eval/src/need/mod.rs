//! What users need at a step, and the check that tells whether a replay meets it.

mod draft;

use regex::RegexBuilder;
use serde::{Deserialize, Serialize};
use skillopt_store::text::{fold, words};

pub(crate) use self::draft::Draft;
use crate::action::content;
use crate::{Answer, Score, Step};

/// A model's pattern may take so much memory.
const PATTERN_BYTES: usize = 1 << 20;

/// Something that must hold in every case that reaches a step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// One general sentence.
    pub text: String,
    /// Where it applies.
    pub step: Step,
    /// It has failed the recorded faulty steps, and passed the repaired ones.
    pub check: NeedCheck,
}

/// A test of one step. Code runs all but the last, and none is ever a command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "test", content = "value", rename_all = "snake_case")]
pub enum NeedCheck {
    /// It begins with this text.
    StartsWith(String),
    /// It ends with this text.
    EndsWith(String),
    /// It holds this text, with quotation marks of either kind.
    Contains(String),
    /// It does not hold this text.
    Lacks(String),
    /// This regular expression is found in it.
    Matches(String),
    /// This regular expression is not found in it.
    DoesNotMatch(String),
    /// It has so many words at most.
    MaxWords(usize),
    /// The judge says yes to this.
    Question(String),
}

impl std::fmt::Display for NeedCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::StartsWith(text) => write!(f, "starts with `{text}`"),
            Self::EndsWith(text) => write!(f, "ends with `{text}`"),
            Self::Contains(text) => write!(f, "contains `{text}`"),
            Self::Lacks(text) => write!(f, "lacks `{text}`"),
            Self::Matches(source) => write!(f, "matches `{source}`"),
            Self::DoesNotMatch(source) => write!(f, "does not match `{source}`"),
            Self::MaxWords(most) => write!(f, "has at most {most} words"),
            Self::Question(question) => write!(f, "gets a yes from the judge to \"{question}\""),
        }
    }
}

impl NeedCheck {
    fn regex(source: &str) -> Option<regex::Regex> {
        RegexBuilder::new(source).size_limit(PATTERN_BYTES).build().ok()
    }

    /// Whether `texts` pass, if code can tell. One is enough to hold what is asked for, and all
    /// must be free of what is not.
    pub(crate) fn passes(&self, texts: &[String]) -> Option<bool> {
        // Emphasis and a closing mark do not make a text start or end otherwise.
        let plain = |text: &str| fold(text).replace('*', "");
        let bare = |text: &str| plain(text).trim().trim_end_matches(['.', '!', '。']).to_owned();
        let any = |holds: &dyn Fn(&str) -> bool| texts.iter().any(|text| holds(text));
        let one_quote = |text: &str| fold(text).replace('\'', "\"");
        let has = |part: &str| any(&|text| one_quote(text).contains(&one_quote(part)));
        let finds = |source| Self::regex(source).map(|it| any(&|text| it.is_match(text.trim())));
        Some(match self {
            Self::StartsWith(start) => any(&|t| plain(t).trim().starts_with(plain(start).trim())),
            Self::EndsWith(end) => any(&|text| bare(text).ends_with(&bare(end))),
            Self::Contains(part) => has(part),
            Self::Lacks(part) => !has(part),
            Self::Matches(source) => finds(source)?,
            Self::DoesNotMatch(source) => !finds(source)?,
            Self::MaxWords(most) => !any(&|text| words(text).len() > *most),
            Self::Question(_) => return None,
        })
    }
}

impl Need {
    /// Its check as a sentence.
    pub fn check_in_words(&self) -> String {
        match &self.step {
            Step::Answer => format!("The final answer passes if it {}.", self.check),
            Step::Call(action) => format!("The `{action}` step passes if it {}.", self.check),
        }
    }

    /// The score that code gives, or else the question for the judge. `text` stands for the final
    /// answer. A replay that `hides_calls` can only be asked about.
    pub(crate) fn score(
        &self,
        answer: &Answer,
        text: &str,
        hides_calls: bool,
    ) -> Result<Score, String> {
        let texts = match self.step {
            Step::Answer => Some(vec![text.to_owned()]),
            Step::Call(_) if hides_calls => None,
            Step::Call(_) => Some(answer.tool_calls.iter().map(content).collect()),
        };
        match (texts.and_then(|texts| self.check.passes(&texts)), &self.check) {
            (Some(true), _) => Ok(Score::new(1.0, "")),
            (Some(false), _) => {
                Ok(Score::new(0.0, format!("It does not meet the need: {}", self.text)))
            }
            (None, NeedCheck::Question(question)) => Err(question.clone()),
            (None, _) => Err(as_question(&self.text)),
        }
    }
}

pub(crate) fn as_question(need: &str) -> String {
    format!("Does the answer keep to this, as far as it applies? {need}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_check_passes_and_fails() {
        use NeedCheck::*;
        for (check, good, bad) in [
            (StartsWith("Note:".into()), "**note:** late", "A note: late"),
            (EndsWith("Regards, Al".into()), "Hi.\nRegards, Al.\n", "Regards, Al. Bye"),
            (Contains("--dry".into()), "rm --dry a", "rm a"),
            (Lacks("sorry".into()), "Done", "Sorry!"),
            (Matches(r"\d$".into()), "up 3\n", "up"),
            (DoesNotMatch("!".into()), "Done.", "Done!"),
            (MaxWords(2), "All done.", "All is done."),
        ] {
            let passes = |text: &str| check.passes(&[text.into()]);
            assert_eq!([passes(good), passes(bad)], [Some(true), Some(false)], "{check}");
        }
        assert_eq!(Matches("(?!a)".into()).passes(&["b".into()]), None);
    }
}
