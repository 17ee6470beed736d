//! What a job cost.

use std::fmt;

use crate::budget::Amount;
use crate::model::Usage;
use serde::{Deserialize, Serialize};

/// Model calls, tokens and money. What replay and metric commands spend is not known to us.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spent {
    /// Model calls.
    pub calls: u64,
    /// Tokens, read and written.
    pub tokens: u64,
    /// Money, in the currency of the configured prices, if there are any.
    pub cost: Option<f64>,
    /// Whether some of the tokens are our estimate rather than a server's count.
    pub estimated: bool,
}

impl Spent {
    /// One call.
    pub(super) fn of(usage: Usage, prices: Option<[f64; 2]>, estimated: bool) -> Self {
        let cost = prices.map(|[i, o]| (usage.input as f64 * i + usage.output as f64 * o) / 1e6);
        Self { calls: 1, tokens: usage.input.saturating_add(usage.output), cost, estimated }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.calls += other.calls;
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
        Self { calls: scale(self.calls), tokens: scale(self.tokens), cost, ..self }
    }

    /// What counts against a cap.
    pub fn amount(self) -> Amount {
        Amount { calls: self.calls, tokens: self.tokens }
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
        let calls = crate::text::count(self.calls as usize, "model call");
        write!(f, "{calls}, {about}{} tokens", self.tokens)?;
        self.cost.map_or(Ok(()), |cost| write!(f, ", cost {cost:.4}"))
    }
}
