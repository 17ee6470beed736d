//! A mean and how well it is known.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::{TIE, Z_95};

/// A measured value whose error follows Student's t.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub mean: f64,
    /// The square of the standard error.
    pub variance: f64,
    /// Degrees of freedom of `variance`. With none, nothing is known of the error.
    pub freedom: f64,
}

impl Estimate {
    /// The mean of independent values.
    pub fn of(values: &[f64]) -> Self {
        let count = values.len().max(1) as f64;
        Self { mean: mean(values), variance: variance(values) / count, freedom: count - 1.0 }
    }

    /// The weighted mean of independent `(value, weight)`s. Uneven weights cost freedom (Kish).
    pub fn weighted(values: &[(f64, f64)]) -> Self {
        let total: f64 = values.iter().map(|(_, weight)| weight).sum();
        let shares = || values.iter().map(|(value, weight)| (value, weight / total));
        let mean = shares().map(|(value, share)| value * share).sum();
        if values.len() < 2 {
            return Self { mean, variance: 0.0, freedom: 0.0 };
        }
        let count = 1.0 / shares().map(|(_, share)| share * share).sum::<f64>();
        let squares: f64 = shares().map(|(value, share)| (share * (value - mean)).powi(2)).sum();
        Self { mean, variance: squares * count / (count - 1.0), freedom: count - 1.0 }
    }

    /// This estimate times a constant.
    pub fn times(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, variance: self.variance * factor * factor, ..self }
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
        Self { mean: self.mean + other.mean, variance, freedom }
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

    /// The levels within `sigmas` of the evidence, cut to `range`.
    pub fn interval(self, sigmas: f64, range: [f64; 2]) -> [f64; 2] {
        let Some(t) = self.student() else { return range };
        let reach = t.inverse_cdf(Normal::standard().cdf(sigmas)) * self.variance.sqrt();
        [self.mean - reach, self.mean + reach].map(|end| end.clamp(range[0], range[1]))
    }

    fn student(self) -> Option<StudentsT> {
        let known = self.mean.is_finite() && self.variance.is_finite() && self.freedom > 0.5;
        StudentsT::new(0.0, 1.0, self.freedom).ok().filter(|_| known)
    }
}

/// The mean, or 0 of nothing.
pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |sum, value| sum + value) / values.len().max(1) as f64
}

/// The sample variance, or 0 of fewer than two values.
pub(crate) fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    let squares = values.iter().fold(0.0, |sum, value| sum + (value - centre).powi(2));
    squares / (values.len().max(2) - 1) as f64
}

/// The mean of scores from 0 to 1, one per case, with its 95% interval.
///
/// The interval is Student's after adding one 0 and one 1, in the manner of Agresti and Coull:
/// ten passes out of ten do not show that a skill never fails.
pub fn mean_interval(scores: &[f64]) -> (f64, [f64; 2]) {
    let centre = mean(scores);
    let [low, high] = Estimate::of(&[scores, &[0.0, 1.0]].concat()).interval(Z_95, [0.0, 1.0]);
    (centre, [low.min(centre), high.max(centre)])
}

/// The interval of [`mean_interval`] for `(score, weight)`s, of which there is at least one.
pub(crate) fn weighted_interval(scores: &[(f64, f64)]) -> [f64; 2] {
    let centre = Estimate::weighted(scores).mean;
    let weight = scores.iter().map(|(_, weight)| weight).sum::<f64>() / scores.len() as f64;
    let padded = [scores, &[(0.0, weight), (1.0, weight)]].concat();
    let [low, high] = Estimate::weighted(&padded).interval(Z_95, [0.0, 1.0]);
    [low.min(centre), high.max(centre)]
}

/// The mean of paired differences, one per case, with its 95% interval.
///
/// The interval is Student's after adding the largest difference once in each direction, or a whole
/// point if all are ties: three equal gains do not prove a gain.
pub(crate) fn difference_interval(differences: &[f64]) -> (f64, [f64; 2]) {
    let centre = mean(differences);
    let largest = differences.iter().fold(0.0, |largest, one| one.abs().max(largest));
    // A handful of cases may agree by luck, and then says little of how far others would differ.
    let least = (2.0 / differences.len() as f64).min(1.0);
    let reach = if largest < TIE { 1.0 } else { largest.max(least) };
    let padded = [differences, &[-reach, reach]].concat();
    let [low, high] = Estimate::of(&padded).interval(Z_95, [-1.0, 1.0]);
    (centre, [low.min(centre), high.max(centre)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uneven_weights_widen_a_scores_interval() {
        let scores = [0.2, 0.4, 0.4, 0.6, 0.6, 0.8, 0.5, 0.5];
        let [low, high] = weighted_interval(&scores.map(|score| (score, 3.0)));
        let (_, even) = mean_interval(&scores);
        assert!((low - even[0]).abs() < TIE && (high - even[1]).abs() < TIE);
        let weight = |score: f64| if score == 0.2 || score == 0.8 { 9.0 } else { 1.0 };
        let uneven = weighted_interval(&scores.map(|score| (score, weight(score))));
        assert!(uneven[0] < low && high < uneven[1]);
    }

    #[test]
    fn equal_differences_convince_only_in_numbers() {
        assert!(difference_interval(&[0.25; 4]).1[0] < 0.0);
        let (centre, [low, high]) = difference_interval(&[0.25; 10]);
        assert!(centre == 0.25 && 0.1 < low && high < 0.35);
        assert!(difference_interval(&[0.01, 0.03]).1[0] < -0.5);
        assert!(difference_interval(&[0.0; 10]).1[1] > 0.25);
    }

    #[test]
    fn the_interval_is_students() {
        // s = 1.5811 and t(4) = 2.7764, from the tables.
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]);
        let [low, high] = estimate.interval(Z_95, [-9.0, 9.0]);
        assert!((low - 1.0368).abs() < 1e-4 && (high - 4.9632).abs() < 1e-4);
        assert!((estimate.sigmas_above(low) - Z_95).abs() < 1e-6);
    }

    #[test]
    fn equal_weights_change_nothing_and_uneven_ones_cost_freedom() {
        let even = Estimate::weighted(&[(0.1, 3.0), (0.5, 3.0), (0.6, 3.0)]);
        assert!((even.variance - Estimate::of(&[0.1, 0.5, 0.6]).variance).abs() < 1e-12);
        let uneven = Estimate::weighted(&[(0.1, 1.0), (0.5, 1.0), (0.6, 8.0)]);
        assert!((uneven.mean - 0.54).abs() < 1e-12 && uneven.freedom < 1.0);
    }

    #[test]
    fn few_or_equal_scores_leave_room_for_doubt() {
        assert_eq!(mean_interval(&[]), (0.0, [0.0, 1.0]));
        assert_eq!(mean_interval(&[0.7]), (0.7, [0.0, 1.0]));
        let (centre, [low, high]) = mean_interval(&[1.0; 10]);
        assert!(centre == 1.0 && high == 1.0 && (0.7..0.75).contains(&low));
        let (_, [low, high]) = mean_interval(&[0.5; 400]);
        assert!(0.49 < low && low < 0.5 && 0.5 < high && high < 0.51);
    }

    #[test]
    fn the_interval_covers_pass_rates() {
        for (cases, rate) in [(10, 0.5), (10, 0.9), (20, 0.97), (50, 0.7), (50, 0.05)] {
            let chance = |passes: usize| {
                let ways = statrs::function::factorial::binomial(cases as u64, passes as u64);
                ways * f64::powi(rate, passes as i32)
                    * f64::powi(1.0 - rate, (cases - passes) as i32)
            };
            let covers = |&passes: &usize| {
                let scores: Vec<f64> = (0..cases).map(|case| f64::from(case < passes)).collect();
                let (_, [low, high]) = mean_interval(&scores);
                (low..=high).contains(&rate)
            };
            let coverage: f64 = (0..=cases).filter(covers).map(chance).sum();
            assert!(coverage >= 0.92, "{cases} cases at {rate}: {coverage}");
        }
    }
}
