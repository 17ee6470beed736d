//! Drawing the next token.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::vocab::Token;

/// Low, because small models wander.
const DEFAULT_TEMPERATURE: f64 = 0.3;

pub(crate) struct Sampler {
    temperature: f64,
    random: ChaCha8Rng,
}

impl Sampler {
    pub fn new(temperature: Option<f64>, seed: Option<u64>) -> Self {
        Self {
            temperature: temperature.unwrap_or(DEFAULT_TEMPERATURE),
            random: ChaCha8Rng::seed_from_u64(seed.unwrap_or_else(rand::random)),
        }
    }

    /// Draws one of the allowed tokens, unless none of them has a usable logit.
    pub fn draw(&mut self, logits: &[f32], allowed: impl Fn(Token) -> bool) -> Option<Token> {
        let usable = |(token, logit): &(Token, &f32)| logit.is_finite() && allowed(*token);
        let candidates: Vec<_> = (0..).zip(logits).filter(usable).collect();
        let &(best, top) = candidates.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        if self.temperature <= 0.0 {
            return Some(best);
        }
        let weight = |logit: &f32| (f64::from(logit - top) / self.temperature).exp();
        let total: f64 = candidates.iter().map(|(_, logit)| weight(logit)).sum();
        let mut left = self.random.random::<f64>() * total;
        let drawn = candidates.iter().find(|(_, logit)| {
            left -= weight(logit);
            left < 0.0
        });
        Some(drawn.map_or(best, |(token, _)| *token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_temperature_and_the_mask() {
        let logits = [0.0, 3f32.ln(), 50.0, f32::NAN];
        for (temperature, expected) in [(0.0, 4000..4001), (0.5, 3530..3670), (1.0, 2900..3100)] {
            let mut sampler = Sampler::new(Some(temperature), Some(1));
            let draws = (0..4000).map(|_| sampler.draw(&logits, |token| token != 2).unwrap());
            let ones: Token = draws.inspect(|token| assert!(*token < 2)).sum();
            assert!(expected.contains(&ones), "{ones} at {temperature}");
        }
        assert_eq!(Sampler::new(None, None).draw(&logits, |token| token == 3), None);
    }
}
