//! The outline of a Markdown text, by blocks and by lines.

mod lines;
mod outline;

use std::sync::LazyLock;

use regex::Regex;

pub use self::lines::{Line, Role};
pub use self::outline::{Kind, Outline, Part, frontmatter, with_line_feeds};
use crate::text::pattern;

/// A list item's bullet or number, with the space around it.
pub static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+•]|\d+[.)])\s+"));

/// A line without its bullet or number, so that renumbering a list changes nothing.
pub fn without_bullet(line: &str) -> &str {
    line[BULLET.find(line).map_or(0, |bullet| bullet.end())..].trim()
}
