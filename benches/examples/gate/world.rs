//! Simulated cases, edits and scores.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

pub type Random = ChaCha8Rng;

/// The standard deviation of an edit's effect between cases.
pub const SPREAD: f64 = 0.04;

/// Randomness of its own for each list of numbers.
pub fn random(numbers: [u64; 4]) -> Random {
    let mut seed = [0; 32];
    for (bytes, number) in seed.chunks_mut(8).zip(numbers) {
        bytes.copy_from_slice(&number.to_le_bytes());
    }
    Random::from_seed(seed)
}

pub fn normal(random: &mut Random) -> f64 {
    let radius = (2.0 * exponential(random)).sqrt();
    radius * (std::f64::consts::TAU * random.random::<f64>()).cos()
}

pub fn exponential(random: &mut Random) -> f64 {
    -(1.0 - random.random::<f64>()).ln()
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), v| (sum + v, count + 1.0));
    sum / f64::max(count, 1.0)
}

/// How one replay's score comes from the case's true level.
#[derive(Clone, Copy)]
pub enum Scale {
    /// With normal noise of this standard deviation, cut to 0 and 1.
    Noisy(f64),
    /// The same, rounded to five steps.
    FiveSteps(f64),
    /// 1 with the level as its chance, else 0.
    PassFail,
}

impl Scale {
    pub fn draw(self, level: f64, random: &mut Random) -> f64 {
        match self {
            Self::Noisy(noise) => (level + noise * normal(random)).clamp(0.0, 1.0),
            Self::FiveSteps(noise) => (Self::Noisy(noise).draw(level, random) * 4.0).round() / 4.0,
            Self::PassFail => f64::from(random.random::<f64>() < level),
        }
    }

    /// The mean of all draws, which cutting and rounding move away from the level.
    pub fn expected(self, level: f64) -> f64 {
        let normal = Normal::standard();
        match self {
            Self::Noisy(0.0) | Self::PassFail => level.clamp(0.0, 1.0),
            Self::Noisy(noise) => {
                let above =
                    |gap: f64| gap * normal.cdf(gap / noise) + noise * normal.pdf(gap / noise);
                above(level) - above(level - 1.0)
            }
            Self::FiveSteps(noise) => {
                mean([0.125, 0.375, 0.625, 0.875].map(|edge| normal.cdf((level - edge) / noise)))
            }
        }
    }
}
