//! Finds the words of the user's chats in other text: in an edit, or in what goes into the log.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;
use skillopt_store::text::{is_han, words};

use crate::case::Case;

/// How long a run of words is, where a word counts 3 and a Chinese character 2.
type Length = usize;
/// Eight words in a row are a copy, and so is a whole message of six.
const COPY: [Length; 2] = [24, 18];
/// The log is stricter: five words in a row, or a whole message of two.
const QUOTE: [Length; 2] = [15, 6];

struct Source {
    case: String,
    /// Folded words, each with a space on either side.
    words: String,
    length: Length,
}

/// The words of some cases, to be found again in other text.
pub struct Quotes {
    sources: Vec<Source>,
    /// What the skill says already is no quote.
    skill: String,
}

fn spaced(words: &[String]) -> String {
    format!(" {} ", words.join(" "))
}

fn length(word: &str) -> Length {
    if word.starts_with(is_han) { 2 } else { 3 }
}

impl Quotes {
    /// The words of `cases`, apart from what the text of `skill` says too.
    pub fn new(cases: &[Case], skill: &str) -> Self {
        let (mut sources, mut seen) = (Vec::new(), HashSet::new());
        for case in cases {
            let mut copy = case.clone();
            // Statements about a good answer are not chat, and a rule may repeat them.
            copy.assertions.clear();
            copy.tool_calls.retain(|call| call.loads_skill.is_none());
            for text in copy.texts_mut().into_iter().filter(|text| seen.insert((*text).clone())) {
                let found = words(text);
                sources.push(Source {
                    case: case.id.clone(),
                    words: spaced(&found),
                    length: found.iter().map(|word| length(word)).sum(),
                });
            }
        }
        Self { sources, skill: spaced(&words(skill)) }
    }

    /// The id of a case that `text` copies from.
    pub fn copied_in(&self, text: &str) -> Option<&str> {
        let found = self.find(&words(text), COPY);
        found.into_iter().next().map(|(_, source)| source.case.as_str())
    }

    /// Whether a case has these words in a row.
    pub fn has(&self, text: &str) -> bool {
        let run = spaced(&words(text));
        self.sources.iter().any(|source| source.words.contains(&run))
    }

    /// Whether a case has a number that ends like this one, however its digits are grouped.
    pub fn has_number(&self, number: &str) -> bool {
        let digits: String = number.chars().filter(char::is_ascii_digit).collect();
        let end = &digits[digits.len().saturating_sub(8)..];
        self.sources.iter().any(|source| source.words.replace(' ', "").contains(end))
    }

    /// `text` with each quote replaced by an ellipsis.
    pub fn scrub(&self, text: &str) -> String {
        // Pieces that each hold at most one word, so that a word's piece can be taken out.
        let pieces: Vec<_> =
            text.split_inclusive(|c: char| !c.is_alphanumeric() || is_han(c)).collect();
        let placed = pieces
            .iter()
            .enumerate()
            .flat_map(|(at, p)| words(p).into_iter().map(move |w| (w, at)));
        let (found, places): (Vec<_>, Vec<_>) = placed.unzip();
        let mut hidden = vec![false; pieces.len()];
        for (run, _) in self.find(&found, QUOTE) {
            hidden[places[run.start]..=places[run.end - 1]].fill(true);
        }
        let shown = pieces.iter().enumerate().map(|(at, piece)| match hidden[at] {
            false => piece,
            true if hidden.get(at + 1) == Some(&true) => "",
            true => "[…] ",
        });
        shown.collect::<String>().trim_end().to_owned()
    }

    /// A way to point at a clause that [`scrub`](Self::scrub) leaves readable: by its first words.
    pub fn cite(&self, clause: &str) -> String {
        let ends = clause.char_indices().map(|(at, c)| at + c.len_utf8()).take(60);
        let is_cut =
            |end: &usize| !clause[*end..].starts_with(|c: char| c.is_alphanumeric() && !is_han(c));
        let starts = ends.filter(is_cut).map(|end| &clause[..end]);
        match starts.take_while(|it| self.find(&words(it), QUOTE).is_empty()).last() {
            Some(start) if start == clause => format!("\"{clause}\""),
            Some(start) => format!("the clause that begins \"{}\"", start.trim_end()),
            None => "a clause of it".into(),
        }
    }

    /// The runs of `text` that a source holds: long ones, and shorter ones that are all of it.
    fn find(&self, text: &[String], [part, whole]: [Length; 2]) -> Vec<(Range<usize>, &Source)> {
        let mut found = Vec::new();
        for start in 0..text.len() {
            let mut total = 0;
            for end in start + 1..=text.len() {
                total += length(&text[end - 1]);
                if total < whole {
                    continue;
                }
                let run = spaced(&text[start..end]);
                let holds = |source: &&Source| match total >= part {
                    true => source.words.contains(&run),
                    false => source.length == total && source.words == run,
                };
                let source = self.sources.iter().find(holds).filter(|_| !self.skill.contains(&run));
                found.extend(source.map(|source| (start..end, source)));
                if total >= part {
                    break;
                }
            }
        }
        found
    }
}

/// The id of the one task that worked on a file which `text` names, unless `known` names it too.
pub fn owner_of_file<'c>(text: &str, known: &str, cases: &'c [Case]) -> Option<&'c str> {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)[\w./-]*\w\w\.[a-z][a-z0-9]{0,4}\b"));
    FILE.find_iter(text).map(|it| it.as_str()).filter(|it| !known.contains(it)).find_map(|file| {
        let mut naming = cases.iter().filter(|case| {
            case.input.contains(file)
                || case.tool_calls.iter().any(|call| call.arguments.to_string().contains(file))
        });
        let first = naming.next()?;
        naming.all(|case| case.task() == first.task()).then_some(first.id.as_str())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_one_task_is_no_part_of_a_rule() {
        let mut cases =
            ["Lint src/tax.py by lint.toml", "Lint b.py by lint.toml"].map(|it| Case::new(it, ""));
        (cases[0].id, cases[1].id) = ("a".into(), "b".into());
        let owner = |text, known| owner_of_file(text, known, &cases);
        assert_eq!(owner("Start with `src/tax.py`.", ""), Some("a"));
        assert_eq!(owner("Start with `src/tax.py`.", "Always lint src/tax.py"), None);
        assert_eq!(owner("Obey lint.toml, e.g. for main.py.", ""), None);
    }

    #[test]
    fn the_log_keeps_no_quote() {
        let mut case =
            Case::new("Book the clinic for my mother on Friday please", "帮你预约了周五的诊所");
        case.user_followup = Some("Which clinic?".into());
        let quotes = Quotes::new(&[case], "");
        assert_eq!(
            quotes.scrub("Users ask \"which clinic?\" after: the clinic for my mother on a whim."),
            "Users ask \"[…] \" after: […] a whim."
        );
        assert_eq!(quotes.scrub("回答说预约了周五的诊所，没有名字"), "回答说[…] ，没有名字");
        assert_eq!(quotes.scrub("Name the clinic."), "Name the clinic.");
    }
}
