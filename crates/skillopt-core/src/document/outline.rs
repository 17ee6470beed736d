//! Where a skill's frontmatter and sections lie, as byte ranges of its text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::markdown::{self, Kind};
use skillopt_store::text::words;

use super::protect;
use crate::pattern;

/// A line of the self-optimization section's YAML.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\A\s*(?:- *)?(?:metrics|name|weight|judge|check|baseline_score|target_score) *[:：]",
    )
});

/// A heading and the text up to the next one. The text before the first heading has level 0.
#[derive(Debug, Clone, PartialEq)]
pub struct Section {
    pub title: String,
    pub level: usize,
    pub range: Range<usize>,
    /// Where the heading ends.
    pub body_start: usize,
    /// Where the last item starts, if the section ends in a list.
    pub last_item: Option<usize>,
    /// Whether its owner has protected it, and so its subsections.
    pub is_protected: bool,
}

/// The structure of a skill's text.
#[derive(Debug, Clone, PartialEq)]
pub struct Outline {
    pub frontmatter: Range<usize>,
    pub sections: Vec<Section>,
    /// The self-optimization sections with their subsections. There should be one at most.
    pub tuning: Vec<Range<usize>>,
    /// The titles that the config protects.
    pub listed: Vec<String>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let outline = markdown::Outline::of(text);
        let (mut sections, markers) = read_sections(&outline);
        let ends: Vec<_> = sections.iter().skip(1).map(|next| next.range.start).collect();
        for (section, end) in sections.iter_mut().zip(ends.into_iter().chain([text.len()])) {
            section.range.end = end;
        }
        markers.iter().for_each(|marker| protect::mark(&outline.text, marker, &mut sections));
        let tuning = sections.iter().enumerate().filter(|(_, section)| section.is_tuning());
        let tuning = tuning.map(|(at, section)| {
            let next = sections[at + 1..].iter().find(|next| next.level <= section.level);
            section.range.start..next.map_or(text.len(), |next| next.range.start)
        });
        Self {
            frontmatter: outline.frontmatter,
            tuning: tuning.collect(),
            sections,
            listed: Vec::new(),
        }
    }

    /// The parts that measure or describe the skill, in order. No edit may touch them.
    pub fn protected(&self) -> impl Iterator<Item = Range<usize>> {
        [self.frontmatter.clone()].into_iter().chain(self.tuning.iter().cloned())
    }

    /// The sections that an edit may touch.
    pub fn editable(&self) -> impl DoubleEndedIterator<Item = &Section> {
        let closed: Vec<_> = self.protected_sections().map(|(_, range)| range).collect();
        let is_within = |part: &Range<usize>, own: &Section| {
            own.is_protected || (own.level > 0 && part.contains(&own.range.start))
        };
        self.instructions().filter(move |own| !closed.iter().any(|part| is_within(part, own)))
    }

    /// The sections that the agent is to follow.
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &Section> {
        let open =
            |section: &&Section| !self.tuning.iter().any(|t| t.contains(&section.range.start));
        self.sections.iter().filter(move |section| section.level == 0 || open(section))
    }

    /// The index of the section that holds the byte at `offset`.
    pub fn section_at(&self, offset: usize) -> usize {
        section_at(&self.sections, offset)
    }
}

pub(super) fn section_at(sections: &[Section], offset: usize) -> usize {
    sections.partition_point(|section| section.range.start <= offset).saturating_sub(1)
}

impl Section {
    fn new(title: String, level: usize, heading: Range<usize>) -> Self {
        Self {
            title,
            level,
            body_start: heading.end,
            range: heading,
            last_item: None,
            is_protected: false,
        }
    }

    fn is_tuning(&self) -> bool {
        is_tuning_title(&self.title)
    }
}

pub(super) fn is_tuning_title(title: &str) -> bool {
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        let english = "selfoptimi[sz]ation(?:config|configuration|settings)?";
        let chinese = "自我?[优優]化(?:配置|设置|設定)?";
        pattern(&format!("^[0-9一二三四五六七八九十]*(?:{english}|{chinese}){{1,2}}$"))
    });
    TITLE.is_match(&words(title).concat())
}

/// The sections, each ending with its heading for now, and where the markers of protection are.
fn read_sections(outline: &markdown::Outline) -> (Vec<Section>, Vec<Range<usize>>) {
    let (text, start) = (&outline.text, outline.frontmatter.end);
    let mut current = Section::new(String::new(), 0, start..start);
    let (mut sections, mut markers) = (Vec::new(), Vec::new());
    for part in &outline.parts {
        let range = part.range.clone();
        match part.kind {
            Kind::Block => current.last_item = None,
            Kind::Item => current.last_item = Some(outline.line_start(part)),
            Kind::Html | Kind::InnerHtml => {
                let known = markers.len();
                markers.extend(protect::markers(text, range));
                current.last_item.take_if(|_| part.kind == Kind::Html && markers.len() == known);
            }
            Kind::Heading(level) => {
                let source = text[range.clone()].lines().next().unwrap_or_default();
                // Bare YAML has `# comments`, and may stand above a `---` rule.
                let is_yaml = SETTING.is_match(source)
                    || (level == 1 && SETTING.is_match(&text[range.end..]));
                if !(current.is_tuning() && is_yaml) {
                    let title =
                        protect::without_markers(source).trim_matches(['#', ' ', '\t']).to_owned();
                    let next = Section::new(title, level, outline.line_start(part)..range.end);
                    sections.push(std::mem::replace(&mut current, next));
                }
            }
        }
    }
    sections.push(current);
    (sections, markers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(text: &str) -> Vec<String> {
        Outline::of(text).sections.into_iter().skip(1).map(|section| section.title).collect()
    }

    #[test]
    fn a_hash_in_a_fence_or_in_frontmatter_is_no_heading() {
        let text = "---\n# note\nname: x\n---\nTitle\n=====\n```sh\n# comment\n```\n## Steps ##\n";
        assert_eq!(titles(text), ["Title", "Steps"]);
        assert_eq!(titles(&text.replace('\n', "\r\n")), ["Title", "Steps"]);
    }

    #[test]
    fn a_lone_carriage_return_ends_a_line() {
        let text = "### A\nB\n---\n- b\n- c\n<!-- skillopt: protect -->\n## C\n```\nc\n```\n## D\n";
        assert_eq!(titles(text), ["A", "B", "C", "D"]);
        for (at, _) in text.match_indices('\n') {
            let mixed = [&text[..at], "\r", &text[at + 1..]].concat();
            assert_eq!(Outline::of(&mixed), Outline::of(text), "{mixed:?}");
        }
    }

    #[test]
    fn an_unclosed_fence_hides_nothing() {
        let text = "# A\n```\ncode\n\n## Self-optimization\ntarget_score: 0.9\n";
        assert_eq!(&text[Outline::of(text).tuning[0].clone()], &text[14..]);
    }

    #[test]
    fn unclosed_frontmatter_is_still_protected() {
        assert_eq!(Outline::of("---\nname: x\n\n# A\n").frontmatter, 0..12);
    }

    #[test]
    fn yaml_comments_do_not_end_the_tuning_section() {
        let tuning = "## 自优化配置\n# 指标\nmetrics: []\n\ntarget_score: 0.9\n---\n";
        let text = format!("# A\n{tuning}## Notes\n");
        assert_eq!(&text[Outline::of(&text).tuning[0].clone()], tuning);
    }
}
