//! The word and the colour in which a state is shown.

use serde::Serialize;
use skillopt_core::State;
use skillopt_core::view::Standing;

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

    pub fn of_state(state: State) -> Self {
        let tone = match state {
            State::Ready | State::Running => "busy",
            State::Blocked | State::InReview => "wait",
            State::AtTarget => "good",
            State::Broken => "bad",
            _ => "quiet",
        };
        Self::new(state, tone)
    }
}
