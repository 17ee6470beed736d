//! Replaces a project's own names, strings and numbers with placeholders.

use std::collections::HashSet;
use std::sync::LazyLock;

use skillopt_store::text::{is_han, one_line};

use crate::pattern;

const NAME: &str = "<name>";

/// Types and functions of the languages themselves. They say what went wrong, so they stay.
const BUILT_IN: &str = "NoneType None int float str bytes list dict tuple set bool coroutine \
    function method generator module type object Decimal date datetime timedelta UUID \
    Option Result Some Ok Err String Vec Box Rc Arc Mutex RefCell HashMap Future Iterator Debug \
    Display Clone Copy Send Sync Default PartialEq Eq Ord Hash Sized From FromResidual Serialize \
    Deserialize unwrap expect mut dyn impl char usize isize u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 \
    undefined null NaN Promise Array Object JSON Date BigInt \
    nil string error int64 int32 uint float64 interface any map chan struct";

/// What gives a line of code its shape.
const KEYWORDS: &str = "assert return raise throw await async if else for while in is not and or \
    with import from new let const var fn func def len expect True False true false self this \
    environ";

/// Messages in which a name stands without quotes. Each group is one.
const BARE_NAMES: &str = r"(?x)
    ^(\S+)\ is\ not\ (?:defined|a\ function|a\ constructor|iterable)
  | ^undefined:\ (\S+) | declared\ and\ not\ used:\ (\S+) | ^(\S+)\ (?:declared|redeclared)
  | type\ (\S+)\ has\ no\ field\ or\ method\ ([^\s),]+) | \ but\ (\S+)\ returns
  | ^cannot\ use\ (\S+) | (?:call|argument)\ to\ (\S+) | no\ such\ (?:table|column):\ (\S+)";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// An error message as lower-case words and placeholders.
pub(super) fn message(text: &str) -> String {
    let text = pattern!(BARE_NAMES).replace_all(text, |found: &regex::Captures<'_>| {
        let (mut text, start) = (found[0].to_owned(), found.get_match().start());
        for name in found.iter().skip(1).flatten().collect::<Vec<_>>().into_iter().rev() {
            text.replace_range(name.start() - start..name.end() - start, NAME);
        }
        text
    });
    let tokens = pattern!(
        r#"(?x)<(?:name|n)> | \p{Han}
        | \B'(?<single>[^']*)' | "(?<double>[^"]*)" | `(?<code>[^`]*)`
        | (?<number>-?\b(?:0x[0-9a-f]+|\d+(?:\.\d+)?)[a-zµ]{0,2}\b)
        | [\w/\\&&\P{Han}]+(?:[./\\:'-]+[\w&&\P{Han}]+)*(?<call>\()?"#
    );
    let mut words: Vec<String> = Vec::new();
    for found in tokens.captures_iter(&text) {
        let word = found[0].trim_end_matches('(');
        let quoted = found.name("single").or(found.name("double"));
        if let Some(code) = found.name("code") {
            words.extend(type_words(code.as_str()));
        } else if let Some(quoted) = quoted.map(|quoted| quoted.as_str()) {
            words.push(if is_in(BUILT_IN, quoted) { quoted.to_lowercase() } else { NAME.into() });
        } else if found.name("number").is_some() {
            words.push("<n>".into());
        } else if is_in(BUILT_IN, word) || (found.name("call").is_none() && is_prose(word)) {
            words.push(word.to_lowercase());
        } else {
            words.push(NAME.into());
        }
    }
    words.dedup_by(|a, b| a == b && a.starts_with('<'));
    words.join(" ")
}

/// The built-in types that a normalised message names.
pub(super) fn types(keyword: &str) -> impl Iterator<Item = &str> {
    static KNOWN: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let words = BUILT_IN.split_whitespace().chain(["unit", "ref", "integer"]);
        words.map(str::to_lowercase).collect()
    });
    keyword.split(' ').filter(|word| KNOWN.contains(*word))
}

/// Whether a normalised message says little without its names: that one is missing, or a word or two.
pub(super) fn is_about_names(keyword: &str) -> bool {
    let missing = pattern!(
        r"(?x)is\ not\ (?:defined|a\ function) | (?:<name>|object)\ has\ no\ attribute
        | cannot\ read\ properties | on\ an\ err\ value | required\ positional"
    );
    let words = keyword.split(' ').filter(|word| !word.starts_with('<')).count();
    // The type alone tells of a missing `await`.
    (missing.is_match(keyword) && !keyword.starts_with("coroutine "))
        || (words < 3 && keyword.contains('<'))
}

/// What a line of a test is about: the functions that it calls, or else its other names.
pub(super) fn subject(line: &str) -> String {
    let asserts = pattern!(r"^(?:assert|to[A-Z]|(?:deep|strict)?[eE]qual$|approx$)");
    let tokens = pattern!(r#"'[^']*'|"[^"]*"|\b([^\W\d]\w*)(\()?"#).captures_iter(line);
    let mut names: Vec<_> =
        tokens.filter_map(|it| Some((it.get(1)?.as_str(), it.get(2).is_some()))).collect();
    names.retain(|(it, _)| !asserts.is_match(it) && !is_in(KEYWORDS, it) && !is_in(BUILT_IN, it));
    let has_calls = names.iter().any(|(_, is_call)| *is_call);
    let names = names.into_iter().filter(|(_, is_call)| *is_call == has_calls);
    Vec::from_iter(names.map(|(name, _)| name)).join(" ")
}

/// `text` in one line, without the addresses and temporary files that differ from run to run.
pub(super) fn steady(text: &str) -> String {
    one_line(&pattern!(r"\b0x[0-9a-f]{6,}|/(?:tmp|var/folders)/[\w./-]+").replace_all(text, "…"))
}

/// Whether a word outside quotes reads as language rather than as an identifier or a path.
fn is_prose(word: &str) -> bool {
    let is_class = word.ends_with("Error") || word.ends_with("Exception");
    word.starts_with('<')
        || word.starts_with(is_han)
        || is_class
        || pattern!(r"^(?:\p{L}\p{Ll}*(?:['-]\p{Ll}+)*|[A-Z]+)$").is_match(word)
}

/// The built-in parts of a type or expression that a compiler quotes.
fn type_words(code: &str) -> Vec<String> {
    let parts = pattern!(r"\w+|\(\)|[&?]").find_iter(code).map(|part| part.as_str());
    let known = parts.filter_map(|part| match part {
        "()" if code == "()" => Some("unit".into()),
        "&" => Some("ref".into()),
        "?" => Some("try".into()),
        // The width of a number is seldom the cause.
        _ if pattern!(r"^(?:[ui](?:\d+|size)|integer)$").is_match(part) => Some("integer".into()),
        _ => is_in(BUILT_IN, part).then(|| part.to_lowercase()),
    });
    let known: Vec<_> = known.collect();
    if known.is_empty() { vec![NAME.into()] } else { known }
}

/// A line of code as its keywords and punctuation, with `x`, `s` and `n` for the rest.
pub(super) fn code(line: &str) -> String {
    let tokens = pattern!(r#"'[^']*'|"[^"]*"|`[^`]*`|\d[\w.]*|\w+|[=!<>]=+|\S"#).find_iter(line);
    let shape = tokens.map(|token| match token.as_str() {
        word if word.starts_with(['\'', '"', '`']) => "s",
        word if word.starts_with(|c: char| c.is_ascii_digit()) => "n",
        word if is_in(KEYWORDS, word) || is_in(BUILT_IN, word) => word,
        word if word.starts_with(|c: char| c.is_alphabetic() || c == '_') => "x",
        sign => sign,
    });
    shape.collect::<Vec<_>>().join(" ")
}
