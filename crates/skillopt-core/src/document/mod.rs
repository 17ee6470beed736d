//! One version of a skill's text, exact to the byte, and the edits that make another.

mod diff;
mod edit;
mod fields;
mod guarded;
mod outline;
mod protect;
mod steps;
mod tuning;

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::fs::{self, Saved};
use skillopt_store::text::digest;

pub(crate) use self::diff::unified_diff;
pub(crate) use self::edit::Edit;
pub(crate) use self::guarded::check_protected;
pub(crate) use self::outline::Outline;
pub(crate) use self::steps::doubles_step;
use self::tuning::Tuning;
use crate::{Error, Result, pattern};

/// Limit: A skill with more headings is refused, since some checks compare each section with each
/// other.
const MAX_HEADINGS: usize = 10_000;

/// The text of a `SKILL.md`, which remembers how it was saved.
#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    text: String,
    saved: Saved,
    outline: Outline,
}

impl Document {
    /// Reads UTF-8, or UTF-16 with a byte order mark.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (text, saved) = fs::decode(bytes)?;
        // Edits end their lines in LF or CRLF, and would leave such a file with both kinds.
        if text.trim_end().contains('\r') && !text.contains('\n') {
            let error = Error::invalid("its lines end in a carriage return alone");
            return Err(error.with_hint("save it with LF or CRLF line ends"));
        }
        let outline = Outline::of(&text);
        if outline.sections.len() - 1 > MAX_HEADINGS {
            let error = Error::invalid(format!("it has more than {MAX_HEADINGS} headings"));
            return Err(error.with_hint("move reference material into files of its own"));
        }
        Ok(Self { outline, text, saved })
    }

    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_bytes(&fs::read_small(path)?).map_err(|e| e.in_file(path))
    }

    /// The text, without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of the file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.saved.encode(&self.text)
    }

    /// Identifies this version. The `baseline_score` number is bookkeeping, and no part of it.
    pub fn version(&self) -> String {
        let number = self.score_range().unwrap_or(0..0);
        digest([self.saved.encode(&self.spliced_text(number, ""))])
    }

    /// The version that stands for having no skill.
    pub(crate) fn none() -> Self {
        Self::from_bytes(b"").expect("no bytes are valid text")
    }

    pub(crate) fn is_none(&self) -> bool {
        self.text.is_empty()
    }

    pub(crate) fn outline(&self) -> &Outline {
        &self.outline
    }

    /// The same text, in which the sections with these titles are protected like marked ones.
    pub(crate) fn protecting(mut self, titles: &[String]) -> Self {
        self.outline.protect(titles);
        self
    }

    pub(crate) fn protected_titles(&self) -> Vec<String> {
        self.outline.protected_sections().map(|(title, _)| title.to_owned()).collect()
    }

    /// Whether the protected sections leave an edit anywhere to go.
    pub(crate) fn has_open_section(&self) -> bool {
        let has_text = |range: &Range<usize>| !self.text[range.clone()].trim().is_empty();
        self.protected_titles().is_empty() || self.outline.editable().any(|s| has_text(&s.range))
    }

    /// What the self-optimization section says.
    pub(crate) fn tuning(&self) -> Result<Tuning> {
        Tuning::read(&self.text, &self.outline)
    }

    /// Another text, saved in the same way.
    pub(crate) fn with_text(&self, text: String) -> Self {
        Self { outline: Outline::of(&text), text, saved: self.saved }
    }

    pub(crate) fn splice(&self, range: Range<usize>, with: &str) -> Self {
        self.with_text(self.spliced_text(range, with))
    }

    fn spliced_text(&self, range: Range<usize>, with: &str) -> String {
        [&self.text[..range.start], with, &self.text[range.end..]].concat()
    }

    /// The `baseline_score` number as it is written.
    pub(crate) fn score_text(&self) -> Option<&str> {
        self.score_range().map(|range| &self.text[range])
    }

    /// The same version with `number` as its `baseline_score`, if it has one.
    pub(crate) fn with_score_text(&self, number: Option<&str>) -> Self {
        match (self.score_range(), number) {
            (Some(range), Some(number)) => self.splice(range, number),
            _ => self.clone(),
        }
    }

    pub(crate) fn with_score(&self, score: Option<f64>) -> Self {
        self.with_score_text(score.map(|score| format!("{score:.2}")).as_deref())
    }

    fn score_range(&self) -> Option<Range<usize>> {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            // All of the value or none, since `7e-1` must not become `0.81e-1`.
            let number = r"\+?(?:\d*[.,．，]?\d+|\d+\.)(?:e[+-]?\d+)?(?: *[%％])?";
            let gap = r"[^\S\r\n]*";
            pattern(&format!(
                r#"(?imR)^{gap}baseline_score{gap}[:：]{gap}["']?({number})["']?{gap}(?:#|$)"#
            ))
        });
        let section = self.outline.tuning.first()?;
        let found = NUMBER.captures(&self.text[section.clone()])?.get(1)?;
        Some(section.start + found.start()..section.start + found.end())
    }

    /// What an `actor` reads of it. A host shows the whole file; a small model is only confused by
    /// frontmatter and metrics.
    pub fn as_given_to(&self, actor: crate::model::Profile) -> String {
        if actor.compact { self.body() } else { self.text.clone() }
    }

    /// The instructions alone, without frontmatter and the self-optimization section.
    pub fn body(&self) -> String {
        let sections = self.outline.instructions().map(|section| &self.text[section.range.clone()]);
        sections.collect::<String>().trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\u{feff}---\r\nname: x\r\n---\r\n# X\r\nbaseline_score: 1 is prose.\r\n\
                        ## Self-optimization\r\nbaseline_score: 0.720 # measured\r\n";

    #[test]
    fn the_score_is_no_part_of_the_version() {
        let old = Document::from_bytes(TEXT.as_bytes()).unwrap();
        let new = old.with_score_text(Some("0.81"));
        assert_eq!(new.to_bytes(), TEXT.replace("0.720", "0.81").as_bytes());
        assert_eq!(new.version(), old.version());
        assert_ne!(old.with_text(old.text().replace("prose", "text")).version(), old.version());
    }

    #[test]
    fn a_score_is_replaced_whole_however_it_is_written() {
        for typed in ["7e-1", "70 %", "７０％", "1.", "+.7", "'0,7'"] {
            let old = Document::from_bytes(TEXT.replace("0.720", typed).as_bytes()).unwrap();
            assert_eq!(old.with_score(Some(0.81)).tuning().unwrap().baseline_score, Some(0.81));
        }
    }

    #[test]
    fn lines_that_end_in_cr_alone_are_refused_rather_than_misread() {
        let error = Document::from_bytes(TEXT.replace('\n', "").as_bytes()).unwrap_err();
        assert!(error.cause().contains("carriage return"));
    }

    #[test]
    fn the_body_leaves_out_what_measures_it() {
        let document = Document::from_bytes(TEXT.as_bytes()).unwrap();
        assert_eq!(document.body(), "# X\r\nbaseline_score: 1 is prose.");
    }

    #[test]
    fn the_limit_on_headings_is_exact() {
        let read = |count| Document::from_bytes("# a\n".repeat(count).as_bytes());
        assert!(read(MAX_HEADINGS).is_ok());
        assert_eq!(read(MAX_HEADINGS + 1).unwrap_err().cause(), "it has more than 10000 headings");
    }
}
