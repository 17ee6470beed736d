//! What identifies a kind of failure, and how alike two kinds are.

use serde::{Deserialize, Serialize};

use super::{contrast, normalise};
use crate::pattern;

/// The error type of a test whose expectation did not hold, in any language.
pub(crate) const ASSERTION: &str = "AssertionError";
/// From here on, two signatures are one failure.
const SAME: f64 = 0.8;
const MAX_CLUES: usize = 24;
/// From here on, two lines of code have one shape.
const SAME_SHAPE: f64 = 0.9;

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
    /// Where the keyword fits many causes: the functions under test with the values that they
    /// gave, or the message with its names. There are some for each test that failed in this way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clues: Vec<String>,
}

/// A signature's features folded into bits, so that a lookup can rank many by their index alone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Sketch {
    pub keyword: i64,
    pub shape: i64,
}

impl Signature {
    /// How likely the two have one cause, from 0 to 1. Failures of different types or languages
    /// have nothing in common. A keyword that fits many causes gets no further than half, unless
    /// the clues agree, or it says something and the code has the same shape.
    pub fn similarity(&self, other: &Self) -> f64 {
        let likeness = self.likeness(other);
        let is_vague = self.is_vague() && other.is_vague();
        let fewest = self.clues.len().min(other.clues.len());
        if likeness == 0.0 || (fewest == 0 && !is_vague) {
            return likeness;
        }
        // A lesson from before there were clues has only its code to go by.
        let has_shape = (fewest == 0 || !is_vague)
            && !self.shape.is_empty()
            && overlap(&self.shape, &other.shape) >= SAME_SHAPE;
        // One that was written down for any language is taken at its word.
        let by_kind =
            if has_shape || self.language != other.language { likeness } else { likeness / 2.0 };
        match self.clues.iter().filter(|clue| other.clues.contains(clue)).count().min(fewest) {
            0 => by_kind,
            // About half of them pass the usual threshold.
            shared => by_kind.max(0.6 + 0.4 * shared as f64 / fewest as f64),
        }
    }

    /// How alike the two are in kind.
    fn likeness(&self, other: &Self) -> f64 {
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

    /// Whether, within one run, it is the same failure. A value that is wrong in a new way is.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.likeness(other) >= SAME
    }

    /// Whether the keyword fits many causes. What a compiler says does not.
    pub(super) fn needs_clue(&self) -> bool {
        match self.error_type.as_str() {
            _ if self.language.is_empty() => false,
            _ if self.is_assertion() => !contrast::is_telling(&self.keyword),
            kind if pattern!(r"^(?:CompileError|(?:E|TS)\d+)$").is_match(kind) => false,
            _ => normalise::is_about_names(&self.keyword),
        }
    }

    /// pytest has a type of its own for an exception that did not come.
    pub(super) fn is_assertion(&self) -> bool {
        [ASSERTION, "Failed"].contains(&self.error_type.as_str())
    }

    fn is_vague(&self) -> bool {
        self.keyword.starts_with(contrast::VAGUE)
    }

    pub(super) fn add_clues(&mut self, clues: impl IntoIterator<Item = String>) {
        for clue in clues {
            if self.clues.len() < MAX_CLUES && !self.clues.contains(&clue) {
                self.clues.push(clue);
            }
        }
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
        // Two bits for each clue, so that it counts among many lessons with one keyword.
        let hashes =
            self.clues.iter().map(|it| features(it).into_iter().fold(0, u64::wrapping_add));
        let clues = hashes.fold(0, |bits, hash| bits | 1 << (hash >> 58) | 1 << (hash >> 52 & 63));
        Sketch { keyword: bits(&self.keyword), shape: bits(&self.shape) | clues }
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
        if has_words && !self.is_vague() { 0.15 } else { 0.5 }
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
