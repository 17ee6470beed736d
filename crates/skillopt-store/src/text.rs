//! Small facts about text that may be English or Chinese.

use std::borrow::Cow;
use std::collections::HashSet;

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

/// Whether `c` is a Chinese character.
pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}')
}

/// Whether `text` reads as Chinese. Chinese prose is full of English terms, and one character
/// says as much as several letters, so a minority of characters is enough.
pub fn is_chinese(text: &str) -> bool {
    let han = text.chars().filter(|&c| is_han(c)).count();
    han * 5 > text.chars().filter(char::is_ascii_alphabetic).count()
}

/// Lower case, with full-width letters, digits and punctuation turned into their plain forms.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Everyday Chinese needs no tables either, and an import folds every message.
    let quickly = text.chars().map(|c| match c {
        '\0'..='\x7f' | '、' | '。' | '\u{4e00}'..='\u{9fff}' => Some(c.to_ascii_lowercase()),
        '！'..='～' => char::from_u32(c as u32 - 0xfee0).map(|c| c.to_ascii_lowercase()),
        _ => None,
    });
    quickly
        .collect::<Option<_>>()
        .unwrap_or_else(|| text.nfkc().flat_map(char::to_lowercase).collect())
}

/// The folded words of `text`. Each Chinese character is a word.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in fold(text).split(|c: char| !c.is_alphanumeric()) {
        for piece in run.split_inclusive(is_han) {
            let han = piece.chars().next_back().filter(|&c| is_han(c));
            let other = piece.trim_end_matches(is_han);
            words.extend((!other.is_empty()).then(|| other.to_owned()));
            words.extend(han.map(String::from));
        }
    }
    words
}

/// The share of their words that two texts have in common, from 0 to 1.
pub fn similarity(a: &str, b: &str) -> f64 {
    let [a, b] = [a, b].map(|text| words(text).into_iter().collect::<HashSet<_>>());
    match a.union(&b).count() {
        0 => 1.0,
        all => a.intersection(&b).count() as f64 / all as f64,
    }
}

/// A rough count of tokens: four ASCII characters, or one of any other kind.
pub fn estimate_tokens(text: &str) -> usize {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + text.chars().count() - ascii
}

/// At most `max_chars` characters of `text`: its start and its end, around a mark that says how
/// much is missing. Results and errors tend to stand at the end, so both ends are kept.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    const MARK_ROOM: usize = 36;
    if text.len() <= max_chars {
        return text.into();
    }
    let total = text.chars().count();
    if total <= max_chars {
        return text.into();
    }
    let offset = |chars| text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at);
    if max_chars < 2 * MARK_ROOM {
        return format!("{}…", &text[..offset(max_chars.saturating_sub(1))]).into();
    }
    let kept = max_chars - MARK_ROOM;
    let (head, tail) = (&text[..offset(kept - kept / 3)], &text[offset(total - kept / 3)..]);
    format!("{head}\n[… {} characters cut …]\n{tail}", total - kept).into()
}

/// The largest limit under which parts of these sizes, each cut to it, add up to `total` at most.
/// Short parts so stay whole, and the longest give way.
pub fn common_limit(sizes: &[usize], total: usize) -> usize {
    let mut sorted = sizes.to_vec();
    sorted.sort_unstable();
    let mut room = total;
    for (at, size) in sorted.into_iter().enumerate() {
        let share = room / (sizes.len() - at);
        if size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// Whether `c` can drive a terminal, reorder what a reader sees, or spell words that a model
/// reads and a person cannot see.
pub fn is_unprintable(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// `text` with a visible mark in place of each character that [`is_unprintable`].
pub fn printable(text: &str) -> String {
    let shown = |c| if is_unprintable(c) { '\u{fffd}' } else { c };
    text.chars().filter(|&c| c != '\r').map(shown).collect()
}

/// `text` as one printable line.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Whether `word` looks like an environment variable's name, as hardly any key does.
pub fn is_variable_name(word: &str) -> bool {
    let fits = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    !word.is_empty() && word.chars().all(fits)
}

/// A number with its noun, as in "1 case" and "2 cases".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Sixteen hex digits that identify a list of parts. Stored ids depend on this never changing.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    let start = hash.finalize()[..8].iter().fold(0, |bits, &byte| (bits << 8) | u64::from(byte));
    format!("{start:016x}")
}

/// `word` as it would be typed into a shell, for a command that a message suggests.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.into(), Into::into)
}

/// Compiles a pattern that is written in our own code.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a built-in pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_split_chinese_from_latin() {
        assert_eq!(words("搜索ＡＩ新闻, Today's"), ["搜", "索", "ai", "新", "闻", "today", "s"]);
    }

    #[test]
    fn the_quick_way_of_folding_agrees_with_unicode() {
        let text: String =
            ('！'..='～').chain('\u{4e00}'..='\u{9fff}').chain("、。Az".chars()).collect();
        assert_eq!(fold(&text), text.nfkc().collect::<String>().to_lowercase());
    }

    #[test]
    fn chinese_with_english_terms_is_chinese() {
        assert!(is_chinese("使用 tavily-search 工具搜索"));
        assert!(!is_chinese("Search the news, and greet the user with 你好 if they ask for it."));
    }

    #[test]
    fn shorten_keeps_both_ends_within_the_limit() {
        let text = format!("start{}end", "新".repeat(5_000));
        let short = shorten(&text, 200);
        assert!(short.starts_with("start") && short.ends_with("end"));
        assert!(short.chars().count() <= 200);
        assert_eq!(shorten("abcdefgh", 4), "abc…");
    }

    #[test]
    fn only_the_longest_parts_give_way() {
        assert_eq!(common_limit(&[10, 500, 90], 150), 70);
        assert_eq!(common_limit(&[10, 20], 30), usize::MAX);
    }

    #[test]
    fn escape_sequences_do_not_survive() {
        assert_eq!(printable("a\x1b[2J\r\nb\u{9b}"), "a\u{fffd}[2J\nb\u{fffd}");
    }

    #[test]
    fn digest_tells_parts_apart() {
        assert_ne!(digest(["ab", "c"]), digest(["a", "bc"]));
    }
}
