//! One insert, replace or delete, spliced into a skill so that every other byte stays.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::words;

use super::Document;
use super::outline::Section;
use super::steps::{ITEM, insertion_before, step_doing, step_named_by};
use crate::pattern;

/// One change to a skill's instructions.
#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    /// Adds text at the end of a section. If the skill has none of that title, the likeliest one.
    /// Text that says to come before a numbered step goes there instead.
    Insert { section: String, text: String },
    /// Adds text before the list item or the paragraph that holds a passage.
    InsertBefore { find: String, text: String },
    /// Replaces a passage that stands once in the skill. An empty `text` deletes it.
    Replace { find: String, text: String },
    /// Gives the skill another description.
    Describe(String),
}

impl Edit {
    /// Moves an insert about the call `action` before the numbered step that makes it, if it would
    /// else end that list or have no place. An agent reads a later step too late.
    pub fn at_step(self, skill: &Document, action: &str) -> Self {
        let (range, text) = match &self {
            Self::Insert { section, text } if step_named_by(skill, text).is_none() => {
                (choose_section(skill, section).range.clone(), text)
            }
            Self::InsertBefore { find, text } if locate(skill, find).is_err() => {
                (0..skill.text().len(), text)
            }
            _ => return self,
        };
        match step_doing(skill, &range, [action, text]).filter(|it| locate(skill, it).is_ok()) {
            Some(step) => Self::InsertBefore { find: step.into(), text: text.clone() },
            None => self,
        }
    }

    /// The edited skill, or why the edit does not fit it.
    pub fn apply(&self, skill: &Document) -> Result<Document, String> {
        let (range, text) = match self {
            Self::Describe(words) => return skill.with_description(words),
            Self::Insert { text, .. } | Self::InsertBefore { text, .. }
                if text.trim().is_empty() =>
            {
                return Err("it inserts nothing".into());
            }
            Self::Insert { section, text } => match step_named_by(skill, text) {
                Some(step) => insertion_before(skill.text(), step, text.trim()),
                None => insertion(skill, section, text.trim()),
            },
            Self::InsertBefore { find, text } => {
                insertion_before(skill.text(), locate(skill, find)?.start, text.trim())
            }
            Self::Replace { find, text } if text.trim().is_empty() => {
                (whole_lines(skill.text(), locate(skill, find)?), String::new())
            }
            Self::Replace { find, text } => {
                (restated(skill.text(), locate(skill, find)?, text.trim()), text.trim().to_owned())
            }
        };
        let text =
            text.replace("\r\n", "\n").replace('\n', line_end_near(skill.text(), range.start));
        Ok(skill.splice(range, &text))
    }
}

fn insertion(skill: &Document, title: &str, text: &str) -> (Range<usize>, String) {
    let source = skill.text();
    let section = choose_section(skill, title);
    let content = content_of(source, section);
    if content.is_empty() {
        let at = section.range.start;
        let open_line = !source[..at].is_empty() && !source[..at].ends_with('\n');
        let gap = if at < source.len() { "\n" } else { "" };
        return (at..at, format!("{}{text}\n{gap}", if open_line { "\n" } else { "" }));
    }
    // After the last line's trailing spaces, and before its line end.
    let end = section.range.start + content.len();
    let at = source[end..].find(['\r', '\n']).map_or(source.len(), |more| end + more);
    let item = section.last_item.filter(|_| !text.starts_with('#'));
    let added = match item.and_then(|start| ITEM.captures(&source[start..])) {
        Some(item) => {
            let marker =
                match (item.get(2), item.get(3).and_then(|n| n.as_str().parse::<u32>().ok())) {
                    (Some(bullet), _) => format!("{}{} ", &item[1], bullet.as_str()),
                    (None, number) => {
                        format!("{}{}{} ", &item[1], number.unwrap_or(0) + 1, &item[4])
                    }
                };
            let hanging = format!("\n{}", " ".repeat(marker.len()));
            format!("\n{marker}{}", ITEM.replace(text, "").replace('\n', &hanging))
        }
        None => format!("\n\n{text}"),
    };
    // A rule right under a new paragraph would turn it into a heading.
    let crowded = source[at..].lines().nth(1).is_some_and(|next| next.starts_with(['-', '=']));
    (at..at, if crowded { added + "\n" } else { added })
}

/// A section's text without the blank lines and the `---` rule that part it from the next.
fn content_of<'a>(source: &'a str, section: &Section) -> &'a str {
    let content = source[section.range.clone()].trim_end();
    match content.rsplit_once('\n') {
        Some((above, "---" | "***")) if section.range.start + above.len() >= section.body_start => {
            above.trim_end()
        }
        _ => content,
    }
}

fn choose_section<'a>(skill: &'a Document, title: &str) -> &'a Section {
    static LIKELY: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?i)\b(?:rules|guidelines|output|response|style)\b|规则|输出|要求",
            r"(?i)\b(?:instructions|steps|workflow|process|procedure|how)\b|执行|步骤|流程",
        ]
        .map(pattern)
    });
    let (outline, wanted) = (skill.outline(), words(title));
    let has_text = |s: &&Section| !skill.text()[s.body_start..s.range.end].trim().is_empty();
    let named = outline.editable().find(|s| !wanted.is_empty() && words(&s.title) == wanted);
    let likely =
        |titles: &Regex| outline.editable().filter(has_text).find(|s| titles.is_match(&s.title));
    named
        .or_else(|| LIKELY.iter().find_map(likely))
        .or_else(|| outline.editable().find(|s| s.level > 0 && has_text(s)))
        .or_else(|| outline.editable().find(has_text))
        .or_else(|| outline.editable().next_back())
        .unwrap_or(&outline.sections[0])
}

/// Where `passage` stands. Models do not reproduce line ends and indents, so any space matches.
fn locate(skill: &Document, passage: &str) -> Result<Range<usize>, String> {
    let parts: Vec<_> = passage.split_whitespace().map(regex::escape).collect();
    let finder = Regex::new(&parts.join(r"\s+")).ok().filter(|_| !parts.is_empty());
    let finder = finder.ok_or("it names no passage to change")?;
    let mut found = finder.find_iter(skill.text()).map(|found| found.range()).filter(|range| {
        skill.outline().protected().all(|part| range.end <= part.start || part.end <= range.start)
    });
    match (found.next(), found.next()) {
        (Some(range), None) => Ok(range),
        (Some(_), Some(_)) => Err("the passage to change stands more than once".into()),
        (None, _) => Err("the passage to change is not in the skill's instructions".into()),
    }
}

/// Widens a replacement that names a few words, and gives their whole line anew.
fn restated(text: &str, range: Range<usize>, new: &str) -> Range<usize> {
    let head = ITEM.replace(text[..range.start].rsplit('\n').next().unwrap_or_default(), "");
    if head.trim().is_empty() || !new.starts_with(&*head) {
        return range;
    }
    let tail = text[range.end..].lines().next().unwrap_or_default().trim_end();
    range.start - head.len()..range.end + if new.ends_with(tail) { tail.len() } else { 0 }
}

/// Widens a deletion that would leave only a list marker or a blank line behind.
fn whole_lines(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    let end = text[range.end..].find('\n').map_or(text.len(), |at| range.end + at + 1);
    let is_alone = ITEM.replace(&text[start..range.start], "").trim().is_empty()
        && text[range.end..end].trim().is_empty();
    if !is_alone {
        return range;
    }
    let blank_above = ["\n\n", "\n\r\n"].into_iter().find(|gap| text[..start].ends_with(gap));
    let blank_below = end == text.len() || text[end..].starts_with(['\r', '\n']);
    start - blank_above.filter(|_| blank_below).map_or(0, |gap| gap.len() - 1)..end
}

/// The line end in use at `offset`, since some files mix them.
fn line_end_near(text: &str, offset: usize) -> &'static str {
    let feed = text[offset..].find('\n').map(|at| offset + at).or_else(|| text.rfind('\n'));
    if feed.is_some_and(|at| text[..at].ends_with('\r')) { "\r\n" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(text: &str, edit: Edit) -> Result<String, String> {
        let edited = edit.apply(&Document::from_bytes(text.as_bytes()).unwrap())?;
        Ok(String::from_utf8(edited.to_bytes()).unwrap())
    }

    fn insert(text: &str, section: &str) -> String {
        apply(text, Edit::Insert { section: section.into(), text: "- New.".into() }).unwrap()
    }

    fn replace(text: &str, find: &str, with: &str) -> Result<String, String> {
        apply(text, Edit::Replace { find: find.into(), text: with.into() })
    }

    #[test]
    fn an_insert_continues_the_list_of_its_section() {
        assert_eq!(
            insert("\u{feff}# A\r\n## 步骤\r\n1. 一\r\n2. 二  \r\n\r\n## B\r\nb", "## 步骤"),
            "\u{feff}# A\r\n## 步骤\r\n1. 一\r\n2. 二  \r\n3. New.\r\n\r\n## B\r\nb"
        );
        assert_eq!(insert("* a\n  * nested", ""), "* a\n  * nested\n* New.");
    }

    #[test]
    fn an_insert_without_a_section_finds_the_rules_and_avoids_the_metrics() {
        assert_eq!(
            insert("# A\nIntro.\n## Rules\nBe kind.\n\n---\n## Links\nx\n", "Nowhere"),
            "# A\nIntro.\n## Rules\nBe kind.\n\n- New.\n\n---\n## Links\nx\n"
        );
        assert_eq!(
            insert("---\nname: a\n---\n## Self-optimization\nmetrics: []\n", "Self-optimization"),
            "---\nname: a\n---\n- New.\n\n## Self-optimization\nmetrics: []\n"
        );
        assert_eq!(insert("---\nname: a\n---", ""), "---\nname: a\n---\n- New.\n");
    }

    #[test]
    fn a_step_stands_before_the_one_that_it_must_precede() {
        let skill = "## Steps\r\n1. Stage the files.\r\n2. Commit them,\r\n   once.\r\n3. Push.\r\n\r\n## B\r\n1. b\r\n";
        let with = |line: &str| {
            skill
                .replace("3. Push", "4. Push")
                .replace("2. Commit", &format!("2. {line}\r\n3. Commit"))
        };
        let (section, text) = ("Steps".to_owned(), "Before committing, run the tests.");
        assert_eq!(apply(skill, Edit::Insert { section, text: text.into() }).unwrap(), with(text));
        let before = |skill, find: &str| {
            apply(skill, Edit::InsertBefore { find: find.into(), text: "- Test.".into() }).unwrap()
        };
        assert_eq!(before(skill, "once."), with("Test."));
        assert_eq!(before("* a\n* b\n", "b"), "* a\n* Test.\n* b\n");
        assert_eq!(before("1. a\n1. b\n", "a"), "1. Test.\n1. a\n1. b\n");
        assert_eq!(
            before("# T\nOne.\n\nTwo,\nthree.\n", "three"),
            "# T\nOne.\n\n- Test.\n\nTwo,\nthree.\n"
        );
        let chinese =
            Edit::Insert { section: String::new(), text: "提交之前先运行测试。".into() };
        assert_eq!(
            apply("1. 暂存\n2. 提交改动\n", chinese).unwrap(),
            "1. 暂存\n2. 提交之前先运行测试。\n3. 提交改动\n"
        );
    }

    #[test]
    fn a_rule_about_a_call_stands_before_the_step_that_makes_it() {
        let skill =
            "## Steps\n1. Build.\n2. Ship it with `npm publish`.\n3. Tag.\n\n## Notes\n- a\n";
        let placed = |edit: Edit, action| {
            apply(skill, edit.at_step(&Document::from_bytes(skill.as_bytes()).unwrap(), action))
        };
        let insert =
            |section: &str, text: &str| Edit::Insert { section: section.into(), text: text.into() };
        let lost = Edit::InsertBefore { find: "npm publish web".into(), text: "Use beta.".into() };
        let moved = skill.replace("3. Tag", "4. Tag").replace("2. Ship", "2. Use beta.\n3. Ship");
        assert_eq!(placed(insert("Steps", "Use beta."), "npm publish").unwrap(), moved);
        assert_eq!(placed(lost.clone(), "npm publish").unwrap(), moved);
        assert!(placed(lost, "npm test").is_err());
        for (stays, action) in [
            (insert("Notes", "Use beta."), "npm publish"),
            (insert("Steps", "Afterwards, announce it."), "npm publish"),
            (insert("Steps", "Use beta."), "npm test"),
        ] {
            assert_eq!(placed(stays.clone(), action), apply(skill, stays));
        }
    }

    #[test]
    fn a_replacement_matches_across_line_ends_and_only_once() {
        let text = "---\nname: Be brief\n---\r\nBe\r\n  brief. Be kind.\r\n";
        assert_eq!(
            replace(text, "Be brief", "Be\nshort").unwrap(),
            "---\nname: Be brief\n---\r\nBe\r\nshort. Be kind.\r\n"
        );
        assert!(replace(text, "Be", "x").unwrap_err().contains("more than once"));
        assert!(replace(text, "name", "x").unwrap_err().contains("not in the skill"));
    }

    #[test]
    fn a_replacement_that_restates_its_line_does_not_double_it() {
        let text = "1. Build with `make`.\r\n2. Ship.\r\n";
        let expected = text.replace("make", "make all");
        assert_eq!(replace(text, "make", "Build with `make all`.").unwrap(), expected);
        assert_eq!(replace(text, "make", "make all").unwrap(), expected);
    }

    #[test]
    fn a_deletion_leaves_no_empty_item_or_gap() {
        assert_eq!(replace("- a\n- b\n- c\n", "b", "").unwrap(), "- a\n- c\n");
        assert_eq!(replace("a\r\n\r\nb\r\n\r\nc", "b", "").unwrap(), "a\r\n\r\nc");
        assert_eq!(replace("a b\n", "b", "").unwrap(), "a \n");
    }
}
