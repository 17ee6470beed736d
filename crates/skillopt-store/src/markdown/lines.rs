//! An outline line by line, for readers that also take what people type in place of Markdown.

use std::ops::Range;

use super::{Kind, Outline};

/// What a line is part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The frontmatter, or one of its markers.
    Frontmatter,
    /// It opens or closes a block of code.
    Fence,
    /// It lies between two fences.
    Code,
    /// A comment that starts its own line.
    Comment,
    /// A heading of this level that starts with `#`.
    Heading(usize),
    /// Anything else, blank lines too.
    Text,
}

/// One line of a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// What it is part of.
    pub role: Role,
    /// Where it lies, with its line end.
    pub range: Range<usize>,
}

impl Outline {
    /// Every line, in order.
    pub fn lines(&self) -> Vec<Line> {
        let mut end = 0;
        let line = |text: &str| {
            end += text.len();
            let role = if end <= self.frontmatter.end { Role::Frontmatter } else { Role::Text };
            Line { role, range: end - text.len()..end }
        };
        let mut lines: Vec<_> = self.text.split_inclusive('\n').map(line).collect();
        for part in &self.parts {
            let start = self.text[self.line_start(part)..part.range.end].trim_start();
            let role = match part.kind {
                Kind::Heading(level) if start.starts_with('#') => Role::Heading(level),
                Kind::Html | Kind::InnerHtml if start.starts_with("<!--") => Role::Comment,
                _ => continue,
            };
            touched(&mut lines, &part.range).iter_mut().for_each(|line| line.role = role);
        }
        for block in &self.code {
            if let [first, code @ .., last] = touched(&mut lines, block) {
                (first.role, last.role) = (Role::Fence, Role::Fence);
                code.iter_mut().for_each(|line| line.role = Role::Code);
            }
        }
        lines
    }
}

fn touched<'a>(lines: &'a mut [Line], range: &Range<usize>) -> &'a mut [Line] {
    let first = lines.partition_point(|line| line.range.end <= range.start);
    let end = lines.partition_point(|line| line.range.start < range.end);
    &mut lines[first..end]
}

#[cfg(test)]
mod tests {
    use super::Role::*;
    use super::*;

    fn roles(text: &str) -> Vec<Role> {
        Outline::of(text).lines().into_iter().map(|line| line.role).collect()
    }

    #[test]
    fn code_and_comments_hide_headings_at_any_depth() {
        let text = "# A\n- b\n  ~~~\n  # c\n  ```\n  ~~~\n<!--\n# d\n-->\ne <!-- f -->\n---";
        let expected =
            [Heading(1), Text, Fence, Code, Code, Fence, Comment, Comment, Comment, Text, Text];
        assert_eq!(roles(text), expected);
    }

    #[test]
    fn a_fence_that_never_closes_hides_nothing() {
        let expected = [Frontmatter, Frontmatter, Frontmatter, Text, Heading(2)];
        assert_eq!(roles("---\na: 1\n---\n```\n## B\n"), expected);
    }
}
