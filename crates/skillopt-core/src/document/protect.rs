//! The sections that their owner has put out of every edit's reach, by a marker or in the config.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use skillopt_store::text::{fold, words};

use super::Outline;
use super::outline::{Section, section_at};
use crate::pattern;

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)<!--\s*skillopt[\s:：-]*(\w+)\s*-->"));

/// A slip of the finger must not leave a section open.
fn is_marker(comment: &Captures<'_>) -> bool {
    strsim::levenshtein(&fold(&comment[1]), "protect") <= 2
}

/// Where `<!-- skillopt: protect -->` stands in the piece of HTML at `html`.
pub(super) fn markers(text: &str, html: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let found = COMMENT.captures_iter(&text[html.clone()]).filter(is_marker);
    let found = found.filter_map(|comment| comment.get(0));
    found.map(move |marker| html.start + marker.start()..html.start + marker.end())
}

pub(super) fn without_markers(text: &str) -> Cow<'_, str> {
    let kept =
        |comment: &Captures<'_>| if is_marker(comment) { "" } else { &comment[0] }.to_owned();
    COMMENT.replace_all(text, kept)
}

/// Protects the section that `marker` stands in. One on the last line above a heading is about
/// that heading, and becomes part of its section.
pub(super) fn mark(text: &str, marker: &Range<usize>, sections: &mut [Section]) {
    let at = section_at(sections, marker.start);
    let (own, next) = match &mut sections[at..] {
        [own, next, ..] => (own, next),
        last => return last.iter_mut().for_each(|own| own.is_protected = true),
    };
    let below = &text[marker.end..next.range.start];
    if !below.trim().is_empty() {
        own.is_protected = true;
        return;
    }
    let line_start = text[..marker.start].rfind('\n').map_or(0, |at| at + 1);
    let above = text.get(own.body_start..line_start);
    let is_last_line = text[line_start..marker.start].trim().is_empty();
    // Alone between two headings, it goes with the nearer one, and else with the upper.
    let is_nearer_next = above.is_some_and(|above| {
        own.level == 0
            || !above.trim().is_empty()
            || above.matches('\n').count() >= below.matches('\n').count()
    });
    if is_last_line && is_nearer_next {
        (own.range.end, next.range.start, next.is_protected) = (line_start, line_start, true);
    } else {
        own.is_protected = true;
    }
}

impl Section {
    /// Whether `title` names it, whatever the letter case and punctuation.
    pub fn is_titled(&self, title: &str) -> bool {
        let wanted = words(title);
        self.level > 0
            && if wanted.is_empty() { self.title == title } else { words(&self.title) == wanted }
    }
}

impl Outline {
    /// Also protects the sections with these titles.
    pub(super) fn protect(&mut self, titles: &[String]) {
        for section in &mut self.sections {
            section.is_protected |= titles.iter().any(|title| section.is_titled(title));
        }
        self.listed = titles.to_vec();
    }

    /// The title of each protected section, and where it lies with its subsections.
    pub fn protected_sections(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let protected = self.sections.iter().enumerate().filter(|(_, own)| own.is_protected);
        protected.map(|(at, own)| {
            let is_within = |next: &&Section| own.level > 0 && next.level > own.level;
            let last = self.sections[at + 1..].iter().take_while(is_within).last().unwrap_or(own);
            let title = if own.level > 0 { &own.title } else { "the text above the first heading" };
            (title, own.range.start..last.range.end)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Document;
    use crate::document::Edit;

    const MARK: &str = "<!-- skillopt: protect -->";

    fn document(text: &str) -> Document {
        Document::from_bytes(text.replace('@', MARK).as_bytes()).unwrap()
    }

    #[test]
    fn a_marker_protects_the_section_that_a_reader_would_take_it_for() {
        for (text, titles) in [
            ("## A\n@\na\n## B\nb\n", "A"),
            ("## A @\na\n## B\nb\n", "A"),
            ("## A\n- a @\n## B\nb\n", "A"),
            ("## A\na\n@\n## B\nb\n", "B"),
            ("## A\na\n\n@\n\n## B\nb\n", "B"),
            ("## A\na\n## B\nb\n@", "B"),
            ("# A\n\n@\n## B\nb\n", "B"),
            ("## A\n@\n### B\nb\n", "A"),
            ("## A\n\n@\n\n### B\nb\n", "A"),
            ("---\nname: x\n---\n@\n## A\na\n", "A"),
            ("@\nIntro.\n## A\na\n", "the text above the first heading"),
            ("## A\n<!--SkillOpt：Protected-->\na\n## B\n<!-- skillopt protcet -->\nb\n", "A, B"),
            ("## A\nWrite `@`.\n```\n@\n```\n<!-- skillopt: notes -->\n", ""),
        ] {
            for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
                assert_eq!(document(&text).protected_titles().join(", "), titles, "{text:?}");
            }
        }
    }

    #[test]
    fn a_rule_is_placed_outside_protected_sections_and_above_their_markers() {
        let insert = Edit::Insert { section: "Rules".into(), text: "New.".into() };
        let live = document("## Steps\n- a\n\n@\n## Rules\nr\n### Output\no\n");
        let expected = document("## Steps\n- a\n- New.\n\n@\n## Rules\nr\n### Output\no\n");
        assert_eq!(insert.apply(&live).unwrap(), expected);
        assert!(live.has_open_section() && live.body().contains("### Output"));
        assert!(!document("# All\n@\nText.\n## Rules\nr\n").has_open_section());
    }

    #[test]
    fn a_marker_does_not_hide_the_metrics() {
        let live = document("# A\na\n## Self-optimization @\ntarget_score: 0.9\n");
        assert_eq!(live.tuning().unwrap().target_score, Some(0.9));
    }
}
