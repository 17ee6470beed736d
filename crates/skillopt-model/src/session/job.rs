//! The roles that models play.

use std::fmt;
use std::sync::Arc;

use crate::client::{Model, Usage};

/// What a model does in a round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
    /// Per million tokens read from the provider's cache.
    pub cached_price: Option<f64>,
    /// Replaces each request's limit.
    pub max_tokens: Option<usize>,
}

/// The shares of the input price that cached tokens cost where the config does not say: Claude's
/// for a read, the dearest usual one for another model's, and that of all who charge for a write.
const CLAUDE_CACHE_READ: f64 = 0.1;
const CACHE_READ: f64 = 0.5;
const CACHE_WRITE: f64 = 1.25;

impl Assigned {
    /// A model of which the config says nothing.
    pub fn new(model: Arc<dyn Model>) -> Self {
        Self { model, prices: None, cached_price: None, max_tokens: None }
    }

    pub(super) fn cost(&self, usage: Usage) -> Option<f64> {
        let [input, output] = self.prices?;
        let is_claude = self.model.name().to_lowercase().contains("claude");
        let usual = input * if is_claude { CLAUDE_CACHE_READ } else { CACHE_READ };
        let fresh =
            usage.input.saturating_sub(usage.cache_read.saturating_add(usage.cache_written));
        let parts = [
            (fresh, input),
            (usage.cache_read, self.cached_price.unwrap_or(usual)),
            (usage.cache_written, input * CACHE_WRITE),
            (usage.output, output),
        ];
        Some(parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6)
    }
}
