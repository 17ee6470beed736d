//! A mean and how well it is known.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::TIE;

/// A measured value whose error follows Student's t.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub mean: f64,
    /// The square of the standard error.
    pub variance: f64,
    /// Degrees of freedom of `variance`. With none, nothing is known of the error.
    pub freedom: f64,
    /// The third central moment of the error: negative if the values have a long tail downwards.
    pub skew: f64,
}

impl Estimate {
    /// The mean of independent values.
    pub fn of(values: &[f64]) -> Self {
        Self::weighted(&values.iter().map(|&value| (value, 1.0)).collect::<Vec<_>>())
    }

    /// The weighted mean of independent `(value, weight)`s. Uneven weights cost freedom (Kish).
    pub fn weighted(values: &[(f64, f64)]) -> Self {
        let total: f64 = values.iter().map(|(_, weight)| weight).sum();
        let shares = || values.iter().map(|(value, weight)| (value, weight / total));
        let mean: f64 = shares().map(|(value, share)| value * share).sum();
        if values.len() < 2 {
            return Self { mean, variance: 0.0, freedom: 0.0, skew: 0.0 };
        }
        let count = 1.0 / shares().map(|(_, share)| share * share).sum::<f64>();
        let moment = |power| -> f64 {
            let sum =
                shares().map(|(value, share)| (share * (value - mean)).powi(power)).sum::<f64>();
            sum * count / (count - 1.0)
        };
        Self { mean, variance: moment(2), freedom: count - 1.0, skew: moment(3) }
    }

    /// This estimate times a constant.
    pub fn times(self, factor: f64) -> Self {
        let (variance, skew) = (self.variance * factor.powi(2), self.skew * factor.powi(3));
        Self { mean: self.mean * factor, variance, skew, ..self }
    }

    /// The sum of two independent estimates (Welch and Satterthwaite).
    pub fn plus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let doubt = |part: Self| (part.variance / variance).powi(2) / part.freedom;
        let freedom = if self.freedom.min(other.freedom) <= 0.0 {
            0.0
        } else if variance > 0.0 {
            1.0 / (doubt(self) + doubt(other))
        } else {
            self.freedom + other.freedom
        };
        Self { mean: self.mean + other.mean, variance, freedom, skew: self.skew + other.skew }
    }

    /// The standard error. Never zero, so that rounding is not taken for a difference.
    pub fn error(self) -> f64 {
        self.variance.sqrt().max(TIE)
    }

    /// The chance of measuring this little if the true value is `level`.
    pub fn chance_below(self, level: f64) -> f64 {
        self.student().map_or(0.5, |t| t.cdf((self.mean - level) / self.error()))
    }

    /// The evidence that the true value is above `level` (below, if negative), as the number of
    /// standard deviations that would be as surprising if the error were known exactly.
    pub fn sigmas_above(self, level: f64) -> f64 {
        Normal::standard().inverse_cdf(self.chance_below(level).clamp(1e-12, 1.0 - 1e-12))
    }

    /// How far from the mean the evidence reaches `sigmas`, if anything is known of the error.
    pub fn margin(self, sigmas: f64) -> Option<f64> {
        Some(self.student()?.inverse_cdf(Normal::standard().cdf(sigmas)) * self.variance.sqrt())
    }

    fn student(self) -> Option<StudentsT> {
        let known = self.mean.is_finite() && self.variance.is_finite() && self.freedom > 0.5;
        StudentsT::new(0.0, 1.0, self.freedom).ok().filter(|_| known)
    }
}

/// The mean, or 0 of nothing.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |sum, value| sum + value) / values.len().max(1) as f64
}

/// The sample variance, or 0 of fewer than two values.
pub(crate) fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    let squares = values.iter().fold(0.0, |sum, value| sum + (value - centre).powi(2));
    squares / (values.len().max(2) - 1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Z_95;

    #[test]
    fn the_margin_is_students() {
        // s = 1.5811 and t(4) = 2.7764, from the tables.
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]);
        let margin = estimate.margin(Z_95).unwrap();
        assert!((margin - 1.9632).abs() < 1e-4);
        assert!((estimate.sigmas_above(3.0 - margin) - Z_95).abs() < 1e-6);
    }

    #[test]
    fn equal_weights_change_nothing_and_uneven_ones_cost_freedom() {
        let even = Estimate::weighted(&[(0.1, 3.0), (0.5, 3.0), (0.6, 3.0)]);
        assert!((even.variance - variance(&[0.1, 0.5, 0.6]) / 3.0).abs() < 1e-12);
        let uneven = Estimate::weighted(&[(0.1, 1.0), (0.5, 1.0), (0.6, 8.0)]);
        assert!((uneven.mean - 0.54).abs() < 1e-12 && uneven.freedom < 1.0);
    }
}
