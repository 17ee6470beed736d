//! A spec: what is wanted, when it is done, within what bounds, and in which files.

mod criterion;
mod deliverable;
mod lint;
pub(crate) mod risk;

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillopt_store::Result;
use skillopt_store::markdown::{Outline, Role};
use skillopt_store::text::fold;

use crate::lessons::GENERAL;
use crate::pattern;
use crate::project::read_input;
pub(crate) use criterion::{Rule, literals};
pub use lint::{Finding, Severity};

/// One of a spec's four sections.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// What is wanted.
    Requirements,
    /// When it is done.
    Acceptance,
    /// What the work must keep to.
    Constraints,
    /// What must exist at the end.
    Deliverables,
}

/// One point of a section.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Item {
    pub line: usize,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Section {
    /// The line of its heading, or `None` if it has none.
    line: Option<usize>,
    items: Vec<Item>,
}

/// A spec as it was read. [`Spec::lint`] says what it lacks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    pub(crate) title: String,
    /// Keeps its lessons apart from those of other categories.
    pub(crate) category: String,
    pub(crate) text: String,
    sections: [Section; 4],
}

impl Part {
    const ALL: [Self; 4] =
        [Self::Requirements, Self::Acceptance, Self::Constraints, Self::Deliverables];

    /// Its usual heading, in English and in Chinese.
    fn headings(self) -> [&'static str; 2] {
        match self {
            Self::Requirements => ["Requirements", "功能需求"],
            Self::Acceptance => ["Acceptance criteria", "验收标准"],
            Self::Constraints => ["Constraints", "约束条件"],
            Self::Deliverables => ["Deliverables", "交付物清单"],
        }
    }

    /// The part that a heading names. It may do so in both languages.
    fn named(heading: &str) -> Option<Self> {
        let names = pattern!(
            r"(?x)^(?:
              ((?:functional\ |feature\ )?requirements?|features|功能需求|功能要求|需求(?:描述|说明)?)
            | (acceptance(?:\ criteri(?:a|on)|\ tests)?|definition\ of\ done|验收(?:标准|条件)?|驗收標準)
            | ((?:technical\ )?constraints?|non-functional\ requirements|(?:技术)?约束(?:条件)?|限制(?:条件)?|約束條件)
            | (deliverables?(?:\ list)?|交付物?(?:清单|清單|列表)?|交付内容)
            )(?:\s*[(/|].*|\s+\p{Han}+)?$"
        );
        let heading = fold(heading);
        let bare = pattern!(r"^(?:[^\p{L}]|[一二三四五六七八九十]+[、.)])+|[^\p{L})]+$");
        let bare = bare.replace_all(&heading, "");
        let first = pattern!(r"^(\p{Han}+) [a-z ]+$").replace(&bare, "$1");
        let found = names.captures(&first)?;
        Self::ALL.into_iter().find(|&part| found.get(part as usize + 1).is_some())
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [english, chinese] = self.headings();
        write!(f, "{} ({chinese})", english.to_lowercase())
    }
}

impl Spec {
    /// Reads the spec at `path`. One with no title is named after its file.
    pub fn read(path: &Path) -> Result<Self> {
        let mut spec = Self::parse(&read_input(path)?);
        if spec.title.is_empty() {
            spec.title = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        Ok(spec)
    }

    pub(crate) fn parse(text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        // A spec copied from a web page can arrive as one line.
        let is_flat = !text.trim().contains('\n');
        let text = match is_flat {
            true => pattern!(r" (#{2,6}|-) ").replace_all(text.trim(), "\n$1 ").into(),
            false => text,
        };
        let mut reader = Reader::default();
        let blank = |comment: &regex::Captures<'_>| comment[0].replace(|c| c != '\n', "");
        // Indents mean nothing here, and a pasted spec may have one on every line.
        let visible = pattern!(r"(?s)<!--.*?-->").replace_all(&text, blank);
        let lines: Vec<_> = visible.lines().map(str::trim).collect();
        for ((number, line), outlined) in
            (1..).zip(&lines).zip(Outline::of(&lines.join("\n")).lines())
        {
            reader.take(if is_flat { 1 } else { number }, line, outlined.role);
        }
        let mut spec = Self { text, ..reader.spec };
        if spec.category.is_empty() {
            spec.category = GENERAL.into();
        }
        spec
    }

    /// The points of `part`, without a "none" that only fills the section.
    pub(crate) fn items(&self, part: Part) -> impl Iterator<Item = &Item> {
        let is_none = pattern!(r"(?i)^(none|n/a|无|暂无)[.。]?$");
        self.sections[part as usize].items.iter().filter(|item| !is_none.is_match(&item.text))
    }
}

#[derive(Default)]
struct Reader {
    spec: Spec,
    /// The part being read, and the depth of its heading.
    current: Option<(Part, usize)>,
    /// Whether a plain line goes on with the last item.
    is_open: bool,
}

impl Reader {
    fn take(&mut self, number: usize, line: &str, role: Role) {
        /// A heading that is only a bold or plain line ranks below all others.
        const PLAIN: usize = 7;
        if role == Role::Fence {
            return;
        }
        if role == Role::Code {
            // Deliverables are often listed in a code block; other code belongs to its item.
            if matches!(self.current, Some((Part::Deliverables, _))) && !line.contains(' ') {
                self.is_open = false;
                self.add(number, line);
            }
            return;
        }
        let bullet =
            pattern!(r"^(?:[-*+](?:\s+|$)|[•·－]\s*|\d+[.)]\s+|\d+[、．）]\s*)(?:\[[ xX]\]\s*)?");
        let depth = line.chars().take_while(|c| matches!(c, '#' | '＃')).count();
        let part = Part::named(line).filter(|_| !line.starts_with(['-', '+', '|', '•']));
        if let Some(part) = part {
            self.spec.sections[part as usize].line.get_or_insert(number);
            (self.current, self.is_open) =
                (Some((part, if depth > 0 { depth } else { PLAIN })), false);
        } else if depth > 0 {
            self.heading(depth, line.trim_matches(['#', '＃']).trim());
        } else if !line.contains(char::is_alphanumeric) {
            self.is_open = false;
        } else if self.current.is_none() {
            let category = pattern!(r"(?i)^[-*\s]*(?:category|类别|分类)\**\s*[:：][*\s]*(.+)");
            if let Some(found) = category.captures(line) {
                self.spec.category = fold(found[1].trim_matches(['`', '"', ' ']));
            }
        } else {
            self.is_open &= !bullet.is_match(line) && !line.starts_with('|');
            self.add(number, bullet.replace(line, "").trim_matches(['|', ' ']));
        }
    }

    fn heading(&mut self, depth: usize, text: &str) {
        if self.spec.title.is_empty() && self.current.is_none() {
            let label = pattern!(
                r"(?i)^(?:任务规格|规格|任务|(?:task )?spec(?:ification)?|task)\s*[:：]\s*"
            );
            self.spec.title = label.replace(text, "").into();
        }
        self.current.take_if(|(_, own)| depth <= *own);
        self.is_open = false;
    }

    fn add(&mut self, line: usize, text: &str) {
        let Some((part, _)) = self.current.filter(|_| !text.is_empty()) else { return };
        let items = &mut self.spec.sections[part as usize].items;
        match items.last_mut().filter(|_| self.is_open) {
            Some(last) => last.text.extend([" ", text]),
            None => items.push(Item { line, text: text.into() }),
        }
        self.is_open = part != Part::Deliverables;
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub const SPEC: &str = "\
# 任务规格：优惠券核销

## 功能需求
- 提供 POST /api/redeem 接口
- 一张券只能用一次

## 验收标准
- 重复核销返回 409

## 约束条件
- 不得新增依赖

## 交付物清单
- src/coupon.py
- 更新路由表
";

    fn points(text: &str) -> Vec<Vec<String>> {
        let spec = Spec::parse(text);
        Part::ALL.map(|part| spec.items(part).map(|item| item.text.clone()).collect()).into()
    }

    #[test]
    fn the_four_parts_are_read_with_their_lines() {
        let spec = Spec::parse(SPEC);
        assert_eq!((spec.title.as_str(), spec.category.as_str()), ("优惠券核销", GENERAL));
        let criteria: Vec<_> = spec.items(Part::Acceptance).collect();
        assert_eq!(criteria, [&Item { line: 8, text: "重复核销返回 409".into() }]);
        assert_eq!(points(SPEC).iter().map(Vec::len).collect::<Vec<_>>(), [2, 1, 1, 2]);
    }

    #[test]
    fn every_way_of_writing_it_reads_the_same() {
        for text in [
            SPEC.split_whitespace().collect::<Vec<_>>().join(" "),
            SPEC.replace('\n', "\r\n"),
            SPEC.replace("## ", "##").replace("- ", "1. "),
            SPEC.replace("## 功能需求", "**一、功能需求：**").replace("- ", "- [ ] "),
            SPEC.replace("## 功能需求", "Requirements\n------------"),
            SPEC.replace("验收标准", "2. Acceptance Criteria (验收标准)\n### Errors"),
            SPEC.replace("约束条件", "约束条件 Constraints").replace("- ", "• "),
            SPEC.replace("409", "409\n```\n# 约束条件\n```\n<!-- - a note\n- more -->"),
            format!("{SPEC}\n## Notes\n- ask later\n"),
        ] {
            assert_eq!(points(&text), points(SPEC), "{text}");
        }
    }

    #[test]
    fn a_category_stands_above_the_sections() {
        for line in ["Category: Inventory", "**类别：** inventory", "---\ncategory: inventory\n---"]
        {
            assert_eq!(Spec::parse(&format!("{line}\n{SPEC}")).category, "inventory");
        }
    }
}
