//! What a spec lacks, and which of its criteria no test can decide.

use std::path::Path;

use serde::Serialize;
use skillopt_store::Error;
use skillopt_store::text::{fold, is_chinese};

use super::{Item, Part, Spec, risk};
use crate::{Project, pattern};

/// How much a [`Finding`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing.
    Note,
    /// A criterion that cannot be checked. Lint fails, and a run warns.
    Uncheckable,
    /// The spec cannot be run.
    Error,
}

/// Something to fix in a spec.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The section that it concerns.
    pub part: Part,
    /// Counted from 1. For a missing section, where it belongs.
    pub line: usize,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl Finding {
    /// The finding as an error in the spec at `path`.
    pub fn to_error(&self, path: &Path) -> Error {
        Error::invalid(&self.message).in_file(path).at_line(self.line).with_hint(&self.hint)
    }
}

/// A severity, a message and a hint.
type Flaw = (Severity, String, &'static str);

impl Spec {
    /// All that should be fixed, in the order of the sections.
    pub fn lint(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for part in Part::ALL {
            findings.extend(self.lack(part));
            findings.extend(self.items(part).filter_map(|item| {
                let (severity, message, hint) = flaw(part, item)?;
                Some(Finding { severity, part, line: item.line, message, hint: hint.into() })
            }));
        }
        findings
    }

    /// The same, and each check that it cites and `project` does not have.
    pub fn lint_in(&self, project: &Project) -> Vec<Finding> {
        let mut findings = self.lint();
        for part in [Part::Acceptance, Part::Constraints] {
            findings.extend(self.items(part).filter_map(|item| {
                let name =
                    item.check().filter(|it| !project.config.verifier.checks.contains_key(*it))?;
                let message = format!("this cannot be checked: `verifier.checks` has no `{name}`");
                let hint = "give its command there, in config.yaml".into();
                Some(Finding {
                    severity: Severity::Uncheckable,
                    part,
                    line: item.line,
                    message,
                    hint,
                })
            }));
        }
        findings.sort_by_key(|it| it.part as usize);
        findings
    }

    fn lack(&self, part: Part) -> Option<Finding> {
        let section = &self.sections[part as usize];
        let may_be_none = matches!(part, Part::Constraints | Part::Deliverables);
        let or_none = if may_be_none { ", or \"- none\"" } else { "" };
        let (line, message, hint) = match section.line {
            Some(_) if may_be_none && !section.items.is_empty() => return None,
            Some(_) if self.items(part).next().is_some() => return None,
            Some(line) => {
                (line, format!("the {part} section is empty"), format!("add a point{or_none}"))
            }
            None => {
                let next = self.sections[part as usize..].iter().find_map(|section| section.line);
                let last = self.sections.iter().flat_map(|s| &s.items).map(|item| item.line).max();
                let heading = part.headings()[usize::from(is_chinese(&self.text))];
                let hint = format!("add `## {heading}` with a list under it{or_none}");
                (next.or(last).unwrap_or(1), format!("the {part} section is missing"), hint)
            }
        };
        Some(Finding { severity: Severity::Error, part, line, message, hint })
    }
}

fn flaw(part: Part, item: &Item) -> Option<Flaw> {
    match part {
        Part::Acceptance | Part::Constraints if item.check().is_some() => None,
        Part::Acceptance if item.test().is_some() => None,
        Part::Acceptance => criterion_flaw(&item.text),
        Part::Deliverables => deliverable_flaw(item),
        Part::Requirements => risk::is_bulk(&item.text).then(|| {
            let message = "this deletes or overwrites in bulk or for good".into();
            (Severity::Note, message, "a run will pause for your approval before it starts")
        }),
        Part::Constraints => item.rule().is_none().then(|| {
            let message = "only a model can check this constraint; without one, the run ends unchecked";
            let hint = "name a command of `verifier.checks` with (check: `name`), or write \"Do not use `x`\"";
            (Severity::Note, message.into(), hint)
        }),
    }
}

impl Item {
    /// Whether it is a criterion for which no test can be written.
    pub fn is_vague(&self) -> bool {
        flaw(Part::Acceptance, self).is_some_and(|flaw| flaw.0 == Severity::Uncheckable)
    }
}

fn criterion_flaw(text: &str) -> Option<Flaw> {
    const HINT: &str = "say what a test would see: an input and its result, or a number and a unit";
    let vague = pattern!(
        r"(?x)\b(?:good|great|nice(?:ly)?|excellent|fast|quick(?:ly)?|slow|performant|efficient(?:ly)?
        |user.friendly|friendly|intuitive|easy|smooth(?:ly)?|seamless(?:ly)?|elegant|beautiful|robust
        |reliabl[ey]|scalable|maintainable|readable|responsive|reasonabl[ey]|appropriate(?:ly)?
        |properly|gracefully|real.?time|high.quality|as\ expected|as\ soon\ as\ possible
        |works?\ (?:well|fine|correctly)|(?:is|be|are)\ (?:clean|secure|stable|simple))\b
        |良好|优异|优秀|友好|流畅|美观|优雅|易用|好用|易于|高效|快速|迅速|尽快|尽量|尽可能|及时|实时|稳定|可靠
        |健壮|合理|适当|足够|高性能|高质量|可维护|可扩展|简洁|体验|正常(?:工作|运行)|[要很较]快"
    );
    let measure = pattern!(
        r#"\d|[`"“「]|[一二两三四五六七八九十百]+(?:次|秒|个|条|分钟)|\b(?:once|twice|zero)\b"#
    );
    let text = fold(text);
    // A number in one clause does not make the next one measurable.
    let clauses = text.split([',', ';', '。']).filter(|clause| !measure.is_match(clause));
    let bounded = pattern!(r"\d\s*(?:ms|s\b|sec|min|%|秒|毫秒|分钟)").is_match(&text);
    if let Some(word) = clauses.filter(|_| !bounded).find_map(|clause| vague.find(clause)) {
        let message = format!("this criterion cannot be checked: \"{}\" is vague", word.as_str());
        return Some((Severity::Uncheckable, message, HINT));
    }
    let observable = pattern!(
        r"(?x)\b(?:return|rais|throw|reject|refus|fail|pass|contain|includ|equal|print|exit|writ|log
        |creat|delet|remov|send|sent|show|list|stor|sav|match|lock|giv|leav|sort|never|exist|updat)
        |返回|抛出|拒绝|失败|通过|包含|等于|输出|写入|记录|生成|创建|删除|发送|显示|保存|不得|不能|不会|存在|更新"
    );
    (!measure.is_match(&text) && !observable.is_match(&text))
        .then(|| (Severity::Note, "this criterion names nothing to observe".into(), HINT))
}

fn deliverable_flaw(item: &Item) -> Option<Flaw> {
    let paths = item.paths();
    if let Some(path) = paths.iter().find(|path| path.split('/').any(|step| step == "..")) {
        let message = format!("`{path}` lies outside the workspace");
        return Some((Severity::Error, message, "give a path from the workspace's top"));
    }
    paths.is_empty().then(|| {
        let message = "this deliverable names no file, so only a model can check it".into();
        (Severity::Note, message, "name its path")
    })
}

#[cfg(test)]
mod tests {
    use super::super::tests::SPEC;
    use super::*;

    fn faults(text: &str) -> Vec<(Severity, Part, usize)> {
        let findings = Spec::parse(text).lint().into_iter();
        findings
            .filter(|f| f.severity > Severity::Note)
            .map(|f| (f.severity, f.part, f.line))
            .collect()
    }

    #[test]
    fn a_missing_or_empty_part_is_named_with_its_place() {
        assert_eq!(faults(SPEC), []);
        let missing = SPEC.replace("## 验收标准\n- 重复核销返回 409\n", "");
        assert_eq!(faults(&missing), [(Severity::Error, Part::Acceptance, 8)]);
        let empty = SPEC.replace("- 不得新增依赖", "");
        assert_eq!(faults(&empty), [(Severity::Error, Part::Constraints, 10)]);
        assert_eq!(faults(&SPEC.replace("不得新增依赖", "无")), []);
        assert_eq!(
            faults(&SPEC.replace("src/", "../")),
            [(Severity::Error, Part::Deliverables, 14)]
        );
        assert_eq!(faults("").len(), 4);
    }

    #[test]
    fn a_criterion_needs_something_to_measure() {
        for (text, severity) in [
            ("页面加载流畅", Some(Severity::Uncheckable)),
            ("索引必须实时刷新", Some(Severity::Uncheckable)),
            ("Returns 200, and the API is fast", Some(Severity::Uncheckable)),
            ("Customers are happy", Some(Severity::Note)),
            ("索引实时刷新，延时不超过５秒", None),
            ("It is fast: under 50 ms", None),
            ("A wrong password is rejected", None),
        ] {
            assert_eq!(criterion_flaw(text).map(|flaw| flaw.0), severity, "{text}");
        }
    }
}
