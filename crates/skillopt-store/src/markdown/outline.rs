//! Where a text's frontmatter, headings and blocks lie, as byte ranges of it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use crate::text::pattern;

/// Limit: After so many code fences that never close, the next hides the headings below it. Each
/// one has the rest parsed anew.
const MAX_OPEN_FENCES: usize = 20;

static FRONTMATTER: LazyLock<Regex> = LazyLock::new(|| {
    // Closed by its marker or, failing that, by the end of its `key: value` lines.
    pattern(
        r"(?mR)\A\s*---[ \t]*\r?\n(?:(?s:.*?)^(?:---|\.\.\.)[ \t]*(?:\r?\n|\z)|(?:(?:[\w-]+:|[ \t]).*\r?\n)+)",
    )
});

/// What a part of a text is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A heading of this level, outside any list or quotation.
    Heading(usize),
    /// An item of a list that is within no other block.
    Item,
    /// A block of HTML, such as a comment, that is within no other block.
    Html,
    /// HTML within another block.
    InnerHtml,
    /// Any other outermost block but a rule. A list comes before its items.
    Block,
}

/// A part of a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    /// What it is.
    pub kind: Kind,
    /// Where it lies, with its marks.
    pub range: Range<usize>,
}

/// The structure of a Markdown text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outline {
    /// The text as it was parsed, with plain line ends and blanks. Every offset is as it was.
    pub text: String,
    /// The frontmatter with its markers, which may be empty.
    pub frontmatter: Range<usize>,
    /// What follows it, in the order in which each part starts.
    pub parts: Vec<Part>,
    /// Its fenced code blocks that are closed, at any depth.
    pub(super) code: Vec<Range<usize>>,
}

impl Outline {
    /// Reads any text.
    pub fn of(text: &str) -> Self {
        let (start, mut parts, mut code) = (frontmatter(text).len(), Vec::new(), Vec::new());
        let text = with_plain_heading_spaces(&with_line_feeds(text)).into_owned();
        (0..=MAX_OPEN_FENCES)
            .try_fold(start, |from, _| read_parts(&text, from, &mut parts, &mut code));
        Self { text, frontmatter: 0..start, parts, code }
    }

    /// Where the line starts on which `part` does.
    pub fn line_start(&self, part: &Part) -> usize {
        self.text[..part.range.start].rfind('\n').map_or(0, |at| at + 1).max(self.frontmatter.end)
    }
}

/// The frontmatter that `text` starts with, with its markers, or nothing.
pub fn frontmatter(text: &str) -> &str {
    FRONTMATTER.find(text).map_or("", |found| found.as_str())
}

/// A lone CR ends a line in Markdown, so it must for us. Every offset stays as it is.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.split('\r').skip(1).all(|rest| rest.starts_with('\n')) {
        return text.into();
    }
    let parts: Vec<_> = text.split("\r\n").map(|part| part.replace('\r', "\n")).collect();
    parts.join("\r\n").into()
}

/// Markdown sees no heading where a no-break or full-width space follows the `#`, but its author
/// does. Every offset stays as it is.
fn with_plain_heading_spaces(text: &str) -> Cow<'_, str> {
    static ODD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(#{1,6})([\u00a0\u3000])"));
    if !text.contains("#\u{a0}") && !text.contains("#\u{3000}") {
        return text.into();
    }
    ODD.replace_all(text, |it: &regex::Captures<'_>| it[1].to_owned() + &" ".repeat(it[2].len()))
}

/// Adds the parts from `from` on. A fence that is never closed would hide the rest of the file,
/// though its author and its readers see headings there, so this says where to go on after one.
fn read_parts(
    text: &str,
    from: usize,
    parts: &mut Vec<Part>,
    code: &mut Vec<Range<usize>>,
) -> Option<usize> {
    let mut depth = 0;
    for (event, range) in Parser::new_ext(&text[from..], Options::ENABLE_TABLES).into_offset_iter()
    {
        let range = from + range.start..from + range.end;
        let kind = match (&event, depth) {
            (Event::Start(Tag::Heading { level, .. }), 0) => Some(Kind::Heading(*level as usize)),
            (Event::Start(Tag::HtmlBlock), 0) => Some(Kind::Html),
            (Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_), _) => Some(Kind::InnerHtml),
            (Event::Start(Tag::Item), 1) => Some(Kind::Item),
            (Event::Start(_), 0) => Some(Kind::Block),
            _ => None,
        };
        parts.extend(kind.map(|kind| Part { kind, range: range.clone() }));
        match event {
            Event::Start(Tag::CodeBlock(kind)) if kind.is_fenced() => {
                let source = &text[range.clone()];
                let (opening, rest) = source.split_once('\n').unwrap_or((source, ""));
                let fence =
                    &opening[..opening.find(|c| c != '`' && c != '~').unwrap_or(opening.len())];
                let last = rest.lines().next_back().unwrap_or_default();
                if last
                    .trim_start_matches(|c: char| c == '>' || c.is_whitespace())
                    .starts_with(fence)
                {
                    code.push(range);
                } else if depth == 0 {
                    return Some(range.end - rest.len());
                }
                depth += 1;
            }
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_in_order_and_an_unclosed_fence_hides_none() {
        let text = "---\na: 1\n---\n# A\n- b <i>\n  - c\n\n<!-- d -->\n```\n##\u{3000}E\n";
        let Outline { frontmatter, parts, .. } = Outline::of(text);
        let kinds: Vec<_> = parts.iter().map(|part| part.kind).collect();
        use Kind::*;
        assert_eq!(kinds, [Heading(1), Block, Item, InnerHtml, Html, Block, Heading(2)]);
        assert_eq!(&text[frontmatter], "---\na: 1\n---\n");
        assert_eq!(&text[parts[6].range.clone()], "##\u{3000}E\n");
    }
}
