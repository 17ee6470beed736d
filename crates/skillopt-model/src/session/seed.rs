//! Randomness that a round can repeat.

use skillopt_store::text::digest;

/// A source of repeatable randomness, from which each step draws its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seed(pub u64);

impl Seed {
    /// A fresh seed, small enough for every server and every JSON reader.
    pub fn random() -> Self {
        Self(rand::random::<u32>().into())
    }

    /// The seed of the step with this label.
    #[must_use]
    pub fn derive(self, label: impl std::fmt::Display) -> Self {
        let hex = digest([self.0.to_string(), label.to_string()]);
        Self(u64::from_str_radix(&hex, 16).unwrap_or_default())
    }

    /// Its random numbers.
    pub fn rng(self) -> rand_chacha::ChaCha8Rng {
        rand::SeedableRng::seed_from_u64(self.0)
    }
}
