//! The words of a text that carry its meaning, in a form that survives light rewording.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;
use skillopt_store::text::{is_han, words};

const FILLERS: &str = "a an the and or but nor so if then than that this these those it its is are be \
    been was were will would can could may might must shall should do does did done don t s not no \
    never always of to in on at by for from with as into about after before when whenever where while \
    which who what how why each every any all some one only also just more most other such same own \
    you your i me my we our they them their he she his her there here up out off have has had use \
    using used make sure please first instead rather both either e g etc \
    的 了 是 在 和 与 或 请 把 被 就 都 也 要 并 及 吗 呢 吧";

/// A word's stem, or two Chinese characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Term {
    hash: u32,
    /// Chinese terms overlap, so it takes about two for a word.
    pub weight: u8,
}

/// The weight of one word.
pub const WORD: usize = 2;

pub fn is_filler(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLERS.split_whitespace().collect());
    ALL.contains(word)
}

pub fn terms(text: &str) -> Vec<Term> {
    let term = |parts: [&str; 2], weight| Term {
        hash: BuildHasherDefault::<DefaultHasher>::default().hash_one(parts) as u32,
        weight,
    };
    let words = words(text);
    let found =
        words.iter().enumerate().filter(|(_, it)| !is_filler(it)).filter_map(|(at, word)| {
            if !word.starts_with(is_han) {
                return word
                    .contains(char::is_alphabetic)
                    .then(|| term([stem(word), ""], WORD as u8));
            }
            let next =
                words.get(at + 1).filter(|next| next.starts_with(is_han) && !is_filler(next))?;
            Some(term([word, next], 1))
        });
    found.collect()
}

pub fn stem(word: &str) -> &str {
    let endings = ["ations", "ation", "ing", "ies", "ied", "ed", "es", "ly", "s", "e", "y"];
    let mut stems = endings.iter().filter_map(|ending| word.strip_suffix(ending));
    let stem = stems.find(|stem| stem.len() > 2).unwrap_or(word);
    // "Omitted" is "omit", and "address" is "addresses".
    let last = stem.chars().next_back().unwrap_or(' ');
    stem.strip_suffix(last).filter(|rest| rest.ends_with(last)).unwrap_or(stem)
}

pub fn weight<'a>(terms: impl IntoIterator<Item = &'a Term>) -> usize {
    terms.into_iter().map(|term| usize::from(term.weight)).sum()
}

pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?]\s|[。！？\n]"));
    END.split(text).map(super::without_bullet).filter(|it| !it.is_empty())
}

pub fn clauses(text: &str) -> impl Iterator<Item = &str> {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[,;:]\s|[，；：]"));
    sentences(text).flat_map(|sentence| END.split(sentence))
}
