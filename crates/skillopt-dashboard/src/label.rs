//! The word and the colour in which a state is shown.

use serde::Serialize;
use skillopt_core::view::Standing;
use skillopt_core::{SkillStatus, State};

/// A state in a word, and the colour that goes with it.
#[derive(Serialize)]
pub struct Label {
    pub word: String,
    pub tone: &'static str,
}

impl Label {
    pub fn new(word: impl ToString, tone: &'static str) -> Self {
        Self { word: word.to_string(), tone }
    }

    pub fn of(standing: Standing) -> Self {
        let tone = match standing {
            Standing::Kept | Standing::Accepted => "good",
            Standing::Staged => "wait",
            Standing::RolledBack | Standing::Rejected | Standing::Undone => "bad",
            Standing::Outdated | Standing::Skipped | Standing::Failed => "quiet",
        };
        Self::new(standing, tone)
    }

    /// What a skill's note adds to its state's label.
    pub fn remark(row: &SkillStatus) -> Option<&str> {
        match row.state {
            State::TooFewCases | State::Waiting | State::Blocked | State::Broken => Some(&row.note),
            _ => row.note.split_once("; ").map(|(_, remarks)| remarks),
        }
    }

    pub fn of_state(state: State, is_running: bool) -> Self {
        match state {
            _ if is_running => Self::new("in a round", "busy"),
            State::Ready => Self::new("ready for a round", "busy"),
            State::Blocked => Self::new("held up", "wait"),
            State::InReview => Self::new("in review", "wait"),
            State::Content => Self::new("doing well", "good"),
            State::AtTarget => Self::new("at its target", "good"),
            State::TooFewCases => Self::new("gathering cases", "quiet"),
            State::Observing => Self::new("observing", "quiet"),
            State::Excluded => Self::new("excluded", "quiet"),
            State::Broken => Self::new("broken", "bad"),
            _ => Self::new("waiting", "quiet"),
        }
    }
}
