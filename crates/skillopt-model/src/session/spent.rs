//! What a job cost.

use std::fmt;

use super::Assigned;
use crate::budget::Amount;
use crate::client::Usage;
use serde::{Deserialize, Serialize};

/// Model calls, runs of other programs, tokens and money.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spent {
    /// Requests to models, also those that failed or were abandoned.
    pub calls: u64,
    /// Runs of a command, a host, or a host's own replayer or scorer. Each counts as a call against
    /// the caps. Their tokens are not known.
    pub runs: u64,
    /// Tokens, read and written.
    pub tokens: u64,
    /// Of those, the ones that were read from the provider's cache.
    pub cached_tokens: u64,
    /// Money, in the currency of the configured prices, if there are any.
    pub cost: Option<f64>,
    /// Whether some of the tokens are our estimate rather than a server's count.
    pub estimated: bool,
}

impl Spent {
    /// One call.
    pub(super) fn of(usage: Usage, assigned: &Assigned, estimated: bool) -> Self {
        let (tokens, cost) = (usage.input.saturating_add(usage.output), assigned.cost(usage));
        Self { calls: 1, runs: 0, tokens, cached_tokens: usage.cache_read, cost, estimated }
    }

    /// So many runs of other programs.
    pub fn of_runs(runs: usize) -> Self {
        Self { runs: runs as u64, ..Self::default() }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.runs += other.runs;
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.cost = [self.cost, other.cost].into_iter().flatten().reduce(|a, b| a + b);
        self.estimated |= other.estimated;
    }

    /// Both together.
    #[must_use]
    pub fn plus(mut self, other: Self) -> Self {
        self.add(other);
        self
    }

    /// So many times as much.
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        let scale = |count: u64| (count as f64 * factor).ceil() as u64;
        let cost = self.cost.map(|cost| cost * factor);
        let [calls, runs, tokens, cached_tokens] =
            [self.calls, self.runs, self.tokens, self.cached_tokens].map(scale);
        Self { calls, runs, tokens, cached_tokens, cost, ..self }
    }

    /// What counts against a cap.
    pub fn amount(self) -> Amount {
        Amount { calls: self.calls + self.runs, tokens: self.tokens }
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::plus)
    }
}

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = if self.estimated { "about " } else { "" };
        let calls = skillopt_store::text::count(self.calls as usize, "model call");
        write!(f, "{calls}, {about}{} tokens", self.tokens)?;
        if self.cached_tokens > 0 {
            write!(f, " ({} cached)", self.cached_tokens)?;
        }
        self.cost.map_or(Ok(()), |cost| write!(f, ", cost {cost:.4}"))?;
        if self.runs > 0 {
            write!(
                f,
                ", {} of a command or host",
                skillopt_store::text::count(self.runs as usize, "run")
            )?;
        }
        Ok(())
    }
}
