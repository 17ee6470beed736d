//! The entries of a memory file, and edits that leave every other byte as it was.

mod insert;
mod place;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
pub use skillopt_store::markdown::without_bullet;
use skillopt_store::markdown::{BULLET, Line, Outline, Role};
use skillopt_store::text::{fold, is_han};

pub use self::insert::with_bullet;
pub use self::place::steps;
use self::place::{Trail, ends_in, has_title};
use crate::pattern;

/// A bullet with its wrapped lines, or one line of prose.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// Its whole lines.
    pub lines: Range<usize>,
    /// Its words, without bullet and line end.
    pub body: Range<usize>,
    /// The same on one line.
    pub text: String,
    /// The heading above it.
    pub section: String,
    /// All headings and entries that it stands under, as in `People > Ann`. The same words in two
    /// places may be about two things.
    pub place: String,
    pub is_nested: bool,
}

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\*\*|__)?([^*:：\n]{1,40}?)(?:\*\*|__)?(?::(?:\*\*|__)?(?:\s+|$)|：(?:\*\*|__)?\s*)",
    )
});

impl Entry {
    /// The name and the value of an entry like `**Name**: value`.
    pub fn field(&self) -> Option<(&str, &str)> {
        split_field(&self.text)
    }

    /// Whether a plan's `section` can mean it. An empty one means any.
    pub fn is_in(&self, section: &str) -> bool {
        section.is_empty() || same(&self.section, section) || ends_in(&self.place, section)
    }

    /// Whether it is in `section`, and not under another entry there.
    pub fn is_directly_in(&self, section: &str) -> bool {
        ends_in(&self.place, section) || (self.is_in(section) && !self.is_nested)
    }

    /// Whether the next lines of `text` belong under it.
    pub fn has_children(&self, text: &str) -> bool {
        let own = &text[self.lines.clone()];
        let heads_a_list = !BULLET.is_match(own) && key(own).ends_with(':');
        let next = text[self.lines.end..].lines().find(|line| !line.trim().is_empty());
        next.is_some_and(|next| {
            indent(next) > indent(own) || (heads_a_list && BULLET.is_match(next))
        })
    }
}

pub fn split_field(text: &str) -> Option<(&str, &str)> {
    let found = FIELD.captures(text)?;
    Some((found.get(1)?.as_str().trim(), &text[found.get(0)?.end()..]))
}

/// Whether a text only marks a place for a value, as `(your name)` does.
pub fn is_placeholder(text: &str) -> bool {
    let text = fold(text.trim());
    text.is_empty() || (text.starts_with('(') && text.find(')') == Some(text.len() - 1))
}

/// Whether a field has no value yet. People put real ones in parentheses too, so it must sound like
/// a template's prompt.
pub fn is_unfilled(value: &str) -> bool {
    static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^(?:\(\s*(?:
                (?:your|what\syou|e\.g|optional|preferred|ides\b|你的|您的|例如|可选)[^)]*
                |name|none(?:\syet)?|nothing\syet|not\sset|unknown|n/a|tbd|todo|to\sbe\sfilled(?:\sin)?
                |未设置|未知|待填写?|暂无
            )\s*\))?$",
        )
    });
    PROMPT.is_match(fold(value).trim_matches([' ', '_', '*']))
}

/// Whether two texts differ at most in spacing, case, bullets, emphasis and the final stop.
pub fn same(a: &str, b: &str) -> bool {
    key(a) == key(b)
}

pub fn key(text: &str) -> String {
    let text = fold(without_bullet(text));
    let letters = text.chars().filter(|c| !c.is_whitespace() && *c != '*');
    letters.collect::<String>().trim_end_matches(['.', '。']).to_owned()
}

/// Whether `text` has `words` from the start of a sentence: "Do not shout" does not say "Shout".
pub fn says(text: &str, words: &str) -> bool {
    fn sentences(text: &str) -> impl Iterator<Item = String> {
        let lines = text.lines().map(without_bullet);
        lines.flat_map(|line| line.split(['.', ':', '!', '?', '。', '：', '！', '？'])).map(key)
    }
    let (mut all, mut starts) = (String::new(), Vec::new());
    for sentence in sentences(text) {
        starts.push(all.len());
        all += &sentence;
    }
    let wanted: String = sentences(words).collect();
    starts.into_iter().any(|start| all[start..].starts_with(&wanted))
}

/// Where `part` stands in `text` as whole words: `Java` is not in `JavaScript`, nor `C` in `C++`.
pub fn whole_words(text: &str, part: &str) -> Vec<Range<usize>> {
    fn joins(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
        let is_letter = |c: char| (c.is_alphanumeric() && !is_han(c)) || "+#_".contains(c);
        let next = beyond.next();
        let next = if next.is_some_and(|c| ".-".contains(c)) { beyond.next() } else { next };
        edge.is_some_and(is_letter) && next.is_some_and(is_letter)
    }
    let is_whole = |at: &Range<usize>| {
        !joins(part.chars().next(), text[..at.start].chars().rev())
            && !joins(part.chars().next_back(), text[at.end..].chars())
    };
    text.match_indices(part).map(|(at, _)| at..at + part.len()).filter(is_whole).collect()
}

fn indent(line: &str) -> usize {
    line[..line.len() - line.trim_start().len()].replace('\t', "    ").len()
}

/// A heading's level and title.
type Heading<'a> = (usize, &'a str);

/// The lines outside frontmatter, code blocks and comments: where each starts, its text, and the
/// heading that it is.
fn prose(text: &str) -> impl Iterator<Item = (usize, &str, Option<Heading<'_>>)> {
    Outline::of(text).lines().into_iter().filter_map(|Line { role, range }| {
        let (start, line) = (range.start, &text[range]);
        match role {
            Role::Heading(level) => {
                Some((start, line, Some((level, line.trim().trim_start_matches('#').trim()))))
            }
            Role::Text => Some((start, line, None)),
            _ => None,
        }
    })
}

pub fn entries(text: &str) -> Vec<Entry> {
    let (mut entries, mut section) = (Vec::<Entry>::new(), "");
    let (mut trail, has_title) = (Trail::default(), has_title(text));
    for (start, line, heading) in prose(text) {
        let (words, end) = (without_bullet(line), start + line.trim_end().len());
        let is_nested = line.starts_with([' ', '\t']);
        let wraps = |last: &&mut Entry| {
            is_nested && !BULLET.is_match(line) && last.lines.end == start && !words.is_empty()
        };
        if let Some((level, title)) = heading {
            section = title;
            trail.enter(level, title);
        } else if let Some(last) = entries.last_mut().filter(wraps) {
            (last.lines.end, last.body.end) = (start + line.len(), end);
            last.text.extend([" ", words]);
        } else if words.contains(char::is_alphanumeric) && !is_placeholder(words) {
            // A line of prose heads the bullets that follow it.
            let is_bullet = BULLET.is_match(line);
            let depth = Trail::LABEL + indent(line) + usize::from(is_bullet);
            trail.leave(depth);
            entries.push(Entry {
                lines: start..start + line.len(),
                body: end - words.len()..end,
                text: words.into(),
                section: section.into(),
                place: trail.place(has_title),
                is_nested,
            });
            trail.enter(depth, words);
        }
    }
    entries
}

pub fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

pub fn splice(text: &str, range: Range<usize>, with: &str) -> String {
    [&text[..range.start], with, &text[range.end..]].concat()
}

/// `text` with a new section at its end.
pub fn with_section(text: &str, title: &str, body: &str) -> String {
    let end = line_end(text);
    let breaks =
        text.chars().rev().take_while(|c| c.is_whitespace()).filter(|&c| c == '\n').count();
    let gap = if text.is_empty() { 0 } else { 2usize.saturating_sub(breaks) };
    let body: String = body.trim().lines().flat_map(|line| [line, end]).collect();
    format!("{text}{}## {title}{end}{body}", end.repeat(gap))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frontmatter_and_code_hold_no_entries() {
        let text = "---\ntitle: Memory\n---\n- tea\n~~~\n# note\n```\nmake\n~~~\n- milk\n";
        let found: Vec<_> = entries(text).into_iter().map(|it| (it.text, it.section)).collect();
        assert_eq!(found, [("tea".into(), String::new()), ("milk".into(), String::new())]);
    }

    const TEXT: &str = "# Memory\n<!--\n- hidden\n-->\n## Work\n- **Role**: (your role)\n\
                        - Uses Vue,\n  and likes it\n\n## Home\n(Nothing yet)\n```\n# code\n```\n\n---\nEnd";

    #[test]
    fn entries_leave_out_headings_comments_code_and_placeholders() {
        let found = entries(TEXT);
        let texts: Vec<_> = found.iter().map(|entry| entry.text.as_str()).collect();
        assert_eq!(texts, ["**Role**: (your role)", "Uses Vue, and likes it", "End"]);
        assert_eq!(found[0].field(), Some(("Role", "(your role)")));
        assert_eq!(&TEXT[found[1].lines.clone()], "- Uses Vue,\n  and likes it\n");
        assert_eq!(split_field("**项目：**商城"), Some(("项目", "商城")));
        assert_eq!(split_field("See https://example.com at 9:30"), None);
    }

    #[test]
    fn a_bullet_goes_to_the_end_of_its_section() {
        for text in [TEXT.to_owned(), TEXT.replace('\n', "\r\n")] {
            let (end, with) =
                (line_end(&text), |section| with_bullet(&text, section, "New").unwrap());
            assert_eq!(with("work"), text.replace("likes it", &format!("likes it{end}- New")));
            assert!(with("Home").contains(&format!("```{end}- New{end}{end}---")));
            assert_eq!(with(""), format!("{text}{end}- New{end}"));
            assert_eq!(with("Pets"), format!("{text}{end}{end}## Pets{end}- New{end}"));
        }
    }

    #[test]
    fn an_entry_knows_all_that_it_stands_under() {
        let text = "# Memory\n- a\n## Ann\n### Health\n- b\n  - c\n- d\n## Bob\n### Health\n\
                    Pets:\n- e\n\nf\n- g\n";
        let places: Vec<_> = entries(text).into_iter().map(|entry| entry.place).collect();
        let (ann, bob) = ("Ann > Health", "Bob > Health");
        let [b, pets] = ["Ann > Health > b", "Bob > Health > Pets:"];
        assert_eq!(places, ["Memory", ann, b, ann, bob, pets, bob, "Bob > Health > f"]);
        assert_eq!(entries("# Ann\n## Health\n- a\n# Bob\n")[0].place, ann);
        let with = |section| with_bullet(text, section, "New");
        assert_eq!(with(bob), Some(format!("{text}- New\n")));
        assert_eq!(with(b), Some(text.replace("  - c\n", "  - c\n  - New\n")));
        assert_eq!(with("Health > d"), Some(text.replace("- d\n", "- d\n  - New\n")));
        assert_eq!(with(pets), Some(text.replace("- e\n", "- e\n- New\n")));
        assert_eq!(with("Health"), None);
        let notes = "## Work\n### Notes\n## Notes\n";
        assert_eq!(with_bullet(notes, "Notes", "New"), Some(format!("{notes}- New\n")));
        assert_eq!(entries("# Safety rules\n## Releases\n- a")[0].place, "Safety rules > Releases");
    }

    #[test]
    fn only_a_templates_prompt_is_no_value() {
        let prompts =
            ["", "(your role, e.g., developer)", "_(optional)_", "(not set)", "（未设置）"];
        assert!(prompts.into_iter().all(is_unfilled));
        assert!(!is_unfilled("(none known except penicillin)") && !is_unfilled("(555 0100)"));
    }

    #[test]
    fn a_text_says_only_what_begins_a_sentence() {
        let text =
            "Do not use tables. Plan\r\nfirst.\r\n\r\n1. Read.\r\n2. **Tip:** test\r\n不要用表情。";
        assert!(
            ["Plan first", "- Read\n- Tip: test", "不要用表情"].iter().all(|it| says(text, it))
        );
        assert!(!says(text, "Use tables.") && !says(text, "用表情"));
    }

    #[test]
    fn signs_that_carry_meaning_keep_entries_apart() {
        assert!(same("- Likes  **Ｃ++**.", "likes c++"));
        assert!(!same("Likes C++", "Likes C#"));
    }
}
