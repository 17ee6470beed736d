//! What identifies a kind of failure, and how alike two kinds are.

use serde::{Deserialize, Serialize};

use super::{contrast, normalise};

/// The error type of a test whose expectation did not hold, in any language.
pub(crate) const ASSERTION: &str = "AssertionError";
/// From here on, two signatures are one failure.
const SAME: f64 = 0.8;

/// A failure without its names, paths and numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "a signature, as `skillopt lessons match --json` prints it")]
#[non_exhaustive]
pub struct Signature {
    /// `python`, `rust`, `js` or `go`. If it is empty, any language matches.
    #[serde(default)]
    pub language: String,
    /// The exception's class or the compiler's code.
    pub error_type: String,
    /// The message with placeholders. For an assertion, how the value differs from the wanted one.
    pub keyword: String,
    /// The line of code that failed, with placeholders.
    #[serde(default)]
    pub shape: String,
}

/// A signature's features folded into bits, so that a lookup can rank many by their index alone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Sketch {
    pub keyword: i64,
    pub shape: i64,
}

impl Signature {
    /// From 0 to 1. Failures of different types or languages have nothing in common.
    pub fn similarity(&self, other: &Self) -> f64 {
        let is_foreign = self.language != other.language
            && !self.language.is_empty()
            && !other.language.is_empty();
        if is_foreign || self.error_type != other.error_type {
            return 0.0;
        }
        let mut keyword = overlap(&self.keyword, &other.keyword);
        // One word among many, but `NoneType` where there was `str` is another cause.
        if keyword > 0.5 && !normalise::types(&self.keyword).eq(normalise::types(&other.keyword)) {
            keyword *= 0.8;
        }
        if self.shape.is_empty() || other.shape.is_empty() {
            return keyword;
        }
        let weight = self.shape_weight().max(other.shape_weight());
        keyword + weight * (overlap(&self.shape, &other.shape) - keyword)
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.similarity(other) >= SAME
    }

    /// A signature from elsewhere, whose keyword may still have names and numbers in it.
    pub(crate) fn normalised(self) -> Self {
        match self.language.is_empty() {
            true => Self { keyword: normalise::message(&self.keyword), ..self },
            false => self,
        }
    }

    pub(crate) fn sketch(&self) -> Sketch {
        let bits = |text| features(text).iter().fold(0, |bits, hash| bits | 1 << (hash >> 58));
        Sketch { keyword: bits(&self.keyword), shape: bits(&self.shape) }
    }

    /// Estimates the similarity to each sketch that it is given.
    pub(crate) fn estimator(&self) -> impl Fn(Sketch) -> f64 {
        let (own, weight) = (self.sketch(), self.shape_weight());
        let overlap = |a: i64, b: i64| match a | b {
            0 => 1.0,
            either => f64::from((a & b).count_ones()) / f64::from(either.count_ones()),
        };
        move |other| {
            let keyword = overlap(own.keyword, other.keyword);
            match own.shape == 0 || other.shape == 0 {
                true => keyword,
                false => keyword + weight * (overlap(own.shape, other.shape) - keyword),
            }
        }
    }

    /// Where the message says next to nothing, as with a wrong number, the code must be alike too.
    fn shape_weight(&self) -> f64 {
        let has_words = self.keyword.split(' ').any(|word| word.starts_with(char::is_alphabetic));
        if has_words && !self.keyword.starts_with(contrast::VAGUE) { 0.15 } else { 0.5 }
    }
}

/// How alike two pieces of code are without their names and values, from 0 to 1.
pub(crate) fn code_likeness(a: &str, b: &str) -> f64 {
    overlap(&normalise::code(a), &normalise::code(b))
}

/// The share of their words and pairs of words that two texts have in common.
fn overlap(a: &str, b: &str) -> f64 {
    let (a, b) = (features(a), features(b));
    let shared = a.iter().filter(|hash| b.binary_search(hash).is_ok()).count();
    match a.len() + b.len() - shared {
        0 => 1.0,
        all => shared as f64 / all as f64,
    }
}

/// Sorted hashes of the words and pairs of words. Stored sketches depend on this never changing.
fn features(text: &str) -> Vec<u64> {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, part: u64| (hash.rotate_left(29) ^ part).wrapping_mul(GOLDEN);
    let hash = |word: &str| mix(word.bytes().map(u64::from).fold(GOLDEN, mix), 0);
    let words: Vec<_> = text.split_whitespace().map(hash).collect();
    let pairs = words.windows(2).map(|pair| mix(pair[0], pair[1]));
    let mut features: Vec<_> = words.iter().copied().chain(pairs).collect();
    features.sort_unstable();
    features.dedup();
    features
}
