//! The roles that models play.

use std::fmt;
use std::sync::Arc;

use crate::model::Model;

/// What a model does in a round.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Job {
    /// Answers a case, following a version of the skill.
    Actor,
    /// Scores answers, reads reactions, and checks edits against the immutable rules.
    Judge,
    /// Diagnoses complaints and drafts edits.
    Proposer,
}

impl Job {
    /// Every job.
    pub const ALL: [Self; 3] = [Self::Actor, Self::Judge, Self::Proposer];
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["actor", "judge", "proposer"][*self as usize])
    }
}

/// A job's model, with what the config says of its cost.
#[derive(Clone)]
pub struct Assigned {
    /// The model.
    pub model: Arc<dyn Model>,
    /// Per million tokens read and written.
    pub prices: Option<[f64; 2]>,
    /// Replaces each request's limit.
    pub max_tokens: Option<usize>,
}
