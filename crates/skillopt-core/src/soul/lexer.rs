//! Sentences in English or Chinese, as the same few tokens.

use std::collections::HashMap;
use std::sync::LazyLock;

use skillopt_base::text::{fold, is_han};

use super::number;
use super::vocabulary::{NEED_A_NUMBER, PHRASES, TRADITIONAL, Token};

/// A sentence's tokens, and for each the line that it is on, counted from 0.
#[derive(Debug, Default)]
pub struct Sentence {
    pub tokens: Vec<Token>,
    pub lines: Vec<usize>,
    /// The places of the bounds that make no sense without a number.
    pub need_a_number: Vec<usize>,
}

/// The phrases by their first character.
static INDEX: LazyLock<HashMap<char, Vec<(&str, Token)>>> = LazyLock::new(|| {
    let mut index: HashMap<_, Vec<_>> = HashMap::new();
    for (token, phrases) in PHRASES {
        for phrase in phrases.split('|') {
            index.entry(phrase.chars().next().unwrap_or(' ')).or_default().push((phrase, *token));
        }
    }
    index
});

static SIMPLE: LazyLock<HashMap<char, char>> = LazyLock::new(|| {
    TRADITIONAL.chars().step_by(2).zip(TRADITIONAL.chars().skip(1).step_by(2)).collect()
});

/// `text` in lower case, with plain digits and punctuation and simplified characters.
pub fn plain(text: &str) -> String {
    fold(text).replace('’', "'").chars().map(|c| *SIMPLE.get(&c).unwrap_or(&c)).collect()
}

/// The sentences of a block of text.
pub fn sentences(text: &str) -> Vec<Sentence> {
    let (flat, line_starts) = flatten(text);
    let mut sentences = Vec::new();
    let mut sentence = Sentence::default();
    let mut rest = flat.trim_start();
    while !rest.is_empty() {
        let line = line_starts.partition_point(|&start| start <= flat.len() - rest.len()) - 1;
        let is_stop = rest.starts_with([';', '。', '!']) || rest.starts_with(". ");
        let (tokens, after) = next(rest);
        if is_stop {
            sentences.push(std::mem::take(&mut sentence));
        }
        let said = rest[..rest.len() - after.len()].trim_end();
        if NEED_A_NUMBER.split('|').any(|bound| bound == said) {
            sentence.need_a_number.push(sentence.tokens.len());
        }
        for token in tokens.into_iter().filter(|&token| token != Token::Filler) {
            sentence.tokens.push(token);
            sentence.lines.push(line);
        }
        rest = after.trim_start();
    }
    sentences.push(sentence);
    sentences
}

/// `text` as one plain line, and where each of its lines starts in that.
fn flatten(text: &str) -> (String, Vec<usize>) {
    let mut flat = String::new();
    let mut starts = Vec::new();
    for line in text.split('\n').map(str::trim) {
        starts.push(flat.len());
        if starts_statement(line) && !flat.ends_with([',', ':']) {
            flat.push(';');
        } else if ["每", "如果", "评分", "評分", "所有"]
            .iter()
            .any(|opener| line.starts_with(opener))
        {
            // Chinese has no capitals to tell by, so this only starts a clause.
            flat.push(',');
        }
        for word in plain(&split_names(line)).split_whitespace() {
            if !flat.ends_with(is_han) && !word.starts_with(is_han) {
                flat.push(' ');
            }
            flat.push_str(word);
        }
    }
    (flat, starts)
}

/// Whether `line` starts anew, though the one before may have had no full stop.
fn starts_statement(line: &str) -> bool {
    let key = line.split_once([':', '：', '=']).map(|(key, _)| key.trim());
    line.starts_with(char::is_uppercase)
        || line.starts_with("- ")
        || key.is_some_and(|key| !key.contains(' '))
}

/// Parts the words of `min_cases`, `maxDrop` and `twenty-five`.
fn split_names(line: &str) -> String {
    let chars: Vec<_> = line.chars().collect();
    let mut parted = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let before = at.checked_sub(1).map_or(' ', |before| chars[before]);
        let joins = before.is_ascii_alphanumeric()
            && chars.get(at + 1).is_some_and(char::is_ascii_alphabetic);
        match c {
            '_' => parted.push(' '),
            '-' if joins => parted.push(' '),
            'A'..='Z' if before.is_ascii_lowercase() => parted.extend([' ', c]),
            _ => parted.push(c),
        }
    }
    parted
}

/// The tokens for the word or phrase that `text` starts with, and what follows it.
fn next(text: &str) -> ([Token; 2], &str) {
    let one = |token, rest| ([token, Token::Filler], rest);
    for (name, count) in [("once", 1.0), ("twice", 2.0), ("thrice", 3.0)] {
        if let Some(rest) = number::word(text, name) {
            // "Roll back at once" and "once the score drops" count nothing.
            let counts = ["a", "per", "every", "each", "daily", "in", "weekly", "hourly"];
            let counts = name != "once" || counts.iter().any(|w| number::word(rest, w).is_some());
            return if counts {
                ([Token::Number(count), Token::Times], rest)
            } else {
                one(Token::Filler, rest)
            };
        }
    }
    if let Some((share, rest)) = text.strip_prefix("百分之").and_then(number::read) {
        return ([share, Token::Percent], rest);
    }
    match (phrase(text), number::read(text)) {
        (Some((_, after)), Some((number, rest))) if rest.len() < after.len() => one(number, rest),
        // In Chinese, what the rounds are of follows at once.
        (Some((Token::Round, rest)), _) if text.starts_with('轮') => {
            ([Token::Round, Token::Of], rest)
        }
        (Some((token, rest)), _) | (None, Some((token, rest))) => one(token, rest),
        (None, None) => {
            let mut chars = text.chars();
            match chars.next() {
                Some('|') => one(Token::Colon, chars.as_str()),
                Some('a'..='z') => one(Token::Word, text.trim_start_matches(is_in_word)),
                Some(c) if c.is_alphanumeric() => one(Token::Word, chars.as_str()),
                _ => one(Token::Filler, chars.as_str()),
            }
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '\''
}

/// The longest known phrase that `text` starts with.
fn phrase(text: &str) -> Option<(Token, &str)> {
    let fits = |&(phrase, token): &(&str, Token)| {
        let rest = match phrase.strip_suffix('*') {
            Some(stem) => text.strip_prefix(stem)?.trim_start_matches(is_in_word),
            None if phrase.ends_with(is_in_word) => number::word(text, phrase)?,
            None => text.strip_prefix(phrase)?,
        };
        Some((token, rest))
    };
    INDEX.get(&text.chars().next()?)?.iter().filter_map(fits).min_by_key(|(_, rest)| rest.len())
}
