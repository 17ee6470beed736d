//! The four ways in which a user reacts to an answer.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillopt_store::{Error, text};

/// What a user's next message says of an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Signal {
    /// They corrected it, or asked for a redo.
    Negative,
    /// They had to ask for more, or gave a rule for next time.
    FollowUpQuestion,
    /// They moved on.
    Satisfied,
    /// They praised it, or said "remember this" of it.
    Praise,
}

impl Signal {
    /// The signal's score, from -1 to +2.
    pub fn score(self) -> i8 {
        match self {
            Self::Negative => -1,
            Self::FollowUpQuestion => 0,
            Self::Satisfied => 1,
            Self::Praise => 2,
        }
    }

    /// Whether the answer fell short.
    pub fn is_complaint(self) -> bool {
        self.score() <= 0
    }

    /// The name under which the signal is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Negative => "negative",
            Self::FollowUpQuestion => "follow_up_question",
            Self::Satisfied => "satisfied",
            Self::Praise => "praise",
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Signal {
    type Err = Error;

    /// Reads a name in any case or spacing, its Chinese form, or its score.
    fn from_str(name: &str) -> Result<Self, Error> {
        let folded = text::fold(name.trim());
        let key = match folded.parse::<f64>() {
            Ok(score) => score.to_string(),
            Err(_) => folded.chars().filter(|c| c.is_alphanumeric()).collect(),
        };
        match key.as_str() {
            "negative" | "correction" | "corrected" | "redo" | "dissatisfied" | "unsatisfied"
            | "否定" | "不满意" | "-1" => Ok(Self::Negative),
            "followupquestion" | "followup" | "追问" | "0" => Ok(Self::FollowUpQuestion),
            "satisfied" | "满意" | "1" => Ok(Self::Satisfied),
            "praise" | "praised" | "remember" | "rememberthis" | "表扬" | "记住" | "记住这个"
            | "2" => Ok(Self::Praise),
            _ => Err(Error::invalid(format!(
                "`{}` is not a user_signal (praise, satisfied, follow_up_question, negative or null)",
                text::one_line(&text::shorten(name, 40))
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_are_read() {
        for name in ["follow_up_question", "Follow-up question", " FollowUp ", "追问", "0"] {
            assert_eq!(name.parse(), Ok(Signal::FollowUpQuestion), "{name}");
        }
        assert_eq!("-1".parse(), Ok(Signal::Negative));
        assert_eq!("+1".parse(), Ok(Signal::Satisfied));
        assert!("meh".parse::<Signal>().is_err());
    }
}
