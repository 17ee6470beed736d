//! Puts a new instruction in the middle of a list of steps, where their order matters.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::words;

use super::Document;
use crate::pattern;

/// A list item's indent, its bullet or else its number and the mark after that.
pub(super) static ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^( *)(?:([-*+])|(\d{1,9})([.)])) +"));

/// A rule that says what it comes before.
static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:before|prior to) ([^,.;:]+)|([^，。；在\s]{2,8}?)(?:之前|以前|前)")
});

/// Words that begin alike for so many letters are taken for forms of one.
const STEM_CHARS: usize = 4;

/// Each line with its offset.
fn lines(text: &str, range: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = range.start;
    text[range].split_inclusive('\n').map(move |line| {
        offset += line.len();
        (offset - line.len(), line)
    })
}

/// The first line of each numbered step that may be edited, with its offset.
fn numbered(skill: &Document) -> impl Iterator<Item = (usize, &str)> {
    let all = skill.outline().editable().flat_map(|it| lines(skill.text(), it.range.clone()));
    all.filter(|(_, line)| ITEM.captures(line).is_some_and(|it| it.get(3).is_some()))
}

/// Where the numbered step starts that `rule` says to come before, if it names one.
pub(super) fn step_named_by(skill: &Document, rule: &str) -> Option<usize> {
    let stems = |text: &str| -> Vec<String> {
        let telling =
            words(text).into_iter().filter(|word| !word.is_ascii() || word.len() >= STEM_CHARS);
        telling.map(|word| word.chars().take(STEM_CHARS).collect()).collect()
    };
    let named = BEFORE.captures(rule)?;
    let wanted = stems(named.get(1).or(named.get(2))?.as_str());
    // What a step does stands first in it, so the earliest mention decides between two.
    let ranked = numbered(skill).filter_map(|(at, line)| {
        let own = stems(line);
        let place = own.iter().position(|stem| Some(stem) == wanted.first())?;
        Some((std::cmp::Reverse(wanted.iter().filter(|it| own.contains(it)).count()), place, at))
    });
    ranked.min().map(|(.., at)| at)
}

/// The one numbered step within `range` that names `action`, if `rule` may stand before it.
pub(super) fn step_doing<'a>(
    skill: &'a Document,
    range: &Range<usize>,
    [action, rule]: [&str; 2],
) -> Option<&'a str> {
    static AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:after|once)|后"));
    let mut steps = numbered(skill).filter(|(at, line)| range.contains(at) && names(line, action));
    steps.next().filter(|_| steps.next().is_none() && !AFTER.is_match(rule)).map(|(_, line)| line)
}

/// Whether `rule` is the skill's step for `action` in other words. With both, an agent might take
/// the step twice, and a replay ends at the first.
pub(crate) fn doubles_step(skill: &Document, action: &str, rule: &str) -> bool {
    let verb = |line: &str| words(&ITEM.replace(line, "")).into_iter().next();
    let step = step_doing(skill, &(0..skill.text().len()), [action, rule]);
    names(rule, action) && !BEFORE.is_match(rule) && step.is_some_and(|it| verb(it) == verb(rule))
}

fn names(line: &str, action: &str) -> bool {
    let action = words(action);
    !action.is_empty() && words(line).windows(action.len()).any(|it| it == action)
}

/// The splice that puts `text` before the list item or the paragraph at `offset`.
pub(super) fn insertion_before(source: &str, offset: usize, text: &str) -> (Range<usize>, String) {
    let end = source[offset..].find('\n').map_or(source.len(), |at| offset + at + 1);
    let above: Vec<_> = lines(source, 0..end).collect();
    let is_break =
        |line: &str| line.trim().is_empty() || line.starts_with('#') || line.trim() == "---";
    let opens = |at: &usize| {
        *at == 0
            || ITEM.is_match(above[*at].1)
            || is_break(above[*at].1)
            || is_break(above[at - 1].1)
    };
    let (start, line) = above[(0..above.len()).rfind(opens).unwrap_or(0)];
    let Some(item) = ITEM.captures(line) else { return (start..start, format!("{text}\n\n")) };
    let hanging = format!("\n{}", " ".repeat(item[0].len()));
    let mut new = format!("{}{}\n", &item[0], ITEM.replace(text, "").replace('\n', &hanging));

    // The later items move up by one, for as long as they count on.
    let (indent, mut due) =
        (item[1].len(), item.get(3).and_then(|it| it.as_str().parse::<u64>().ok()));
    let (mut renumbered, mut items) = ((start, new.len()), 0);
    let plain = new.clone();
    for (at, line) in lines(source, start..source.len()) {
        let sibling = ITEM.captures(line).filter(|it| it[1].len() == indent);
        match (sibling.as_ref().and_then(|it| it.get(3)), due) {
            (Some(number), Some(expected)) if number.as_str().parse() == Ok(expected) => {
                new += &format!("{}{}", &line[..indent], expected + 1);
                (renumbered, items) = ((at + number.end(), new.len()), items + 1);
                new += &line[number.end()..];
                due = Some(expected + 1);
            }
            // Every item has the same number, and Markdown does the counting.
            (Some(_), Some(_)) if items == 1 => return (start..start, plain),
            (None, _) if line.trim().is_empty() || line.starts_with(&" ".repeat(indent + 1)) => {
                new += line
            }
            _ => break,
        }
    }
    new.truncate(renumbered.1);
    (start..renumbered.0, new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_step_in_other_words_is_a_double() {
        let skill = Document::from_bytes(b"1. Build.\n2. Run `npm publish`.\n").unwrap();
        let doubles = |rule| doubles_step(&skill, "npm publish", rule);
        assert!(doubles("Run npm publish with the beta tag."));
        assert!(!doubles("Run the tests before `npm publish`."));
        assert!(!doubles("Run the tests."));
        assert!(!doubles("Always give `npm publish` the beta tag."));
    }
}
