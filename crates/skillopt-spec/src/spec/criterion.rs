//! What the words of a criterion or a constraint say about how to check it.

use std::collections::HashSet;
use std::path::Path;

use skillopt_store::text::fold;

use super::{Item, Part, Spec};
use crate::pattern;

/// A constraint that needs no model.
#[derive(Debug, PartialEq)]
pub(crate) enum Rule<'a> {
    /// "Do not modify `path`"
    Leave(Vec<&'a str>),
    /// "Do not use `text`"
    Avoid(Vec<&'a str>),
}

impl Item {
    /// Only a constraint that says nothing else is a rule.
    pub fn rule(&self) -> Option<Rule<'_>> {
        let form = pattern!(
            r"(?ix)^(?:do\ not|don't|never|must\ not|禁止|不得|不要|严禁)\s*
            (?:(modify|change|edit|touch|修改|改动)|use|call|import|使用|调用|引入|导入)
            ((?:\s*(?:[,，、]|or|或)*\s*`[^`]+`)+)\s*[.。]?$"
        );
        let found = form.captures(&self.text)?;
        let things: Vec<_> = found.get(2)?.as_str().split('`').skip(1).step_by(2).collect();
        Some(if found.get(1).is_some() { Rule::Leave(things) } else { Rule::Avoid(things) })
    }

    /// The name in "(check: `name`)".
    pub fn check(&self) -> Option<&str> {
        Some(
            pattern!(r"(?i)[(（](?:check|检查)[:：]\s*`?([^`)）]+)")
                .captures(&self.text)?
                .get(1)?
                .as_str()
                .trim(),
        )
    }

    /// The name in "(test: `name`)".
    pub fn test(&self) -> Option<&str> {
        Some(
            pattern!(r"(?i)[(（](?:test|测试)[:：]\s*`?([^`)）]+)")
                .captures(&self.text)?
                .get(1)?
                .as_str()
                .trim(),
        )
    }

    /// Whether it asks only that something stay as it is.
    pub fn is_to_preserve(&self) -> bool {
        let stays = pattern!(
            r"\b(?:still|as before|unchanged|continues? to|keeps? (?:on )?\w+ing|preserved?)\b|仍|依然|依旧|保持不变|不受影响|照旧"
        );
        let text = fold(&self.text);
        let prose = pattern!("`[^`]*`").replace_all(&text, "");
        stays.is_match(&prose) || self.is_about_all_tests()
    }

    /// Whether it says no more than that the tests pass.
    pub fn is_about_all_tests(&self) -> bool {
        let all = pattern!(
            r"(?x)^(?:(?:all|the|existing|other|current|unit)\ )+(?:tests|test\ suite)
                \ (?:(?:must|should|still|continues?\ to)\ )*pass(?:es)?(?:\ unchanged)?\W*$
            |^(?:所有|全部|现有|已有|原有|的)+(?:单元)?测试(?:用例)?(?:仍然?|均|都|全部|必须)*通过\W*$"
        );
        all.is_match(&fold(&self.text))
    }

    /// What it has in backticks.
    pub fn code_spans(&self) -> impl Iterator<Item = &str> {
        self.text.split('`').skip(1).step_by(2)
    }
}

/// The numbers and quoted texts in code or prose.
pub(crate) fn literals(text: &str) -> HashSet<String> {
    let literal = pattern!(r#""([^"\n]+)"|\B'([^'\n]+)'|(-?(?-u:\b)\d+(?:\.\d+)?(?-u:\b))"#);
    let found = literal.captures_iter(text).filter_map(|it| it.iter().skip(1).flatten().next());
    found.map(|it| it.as_str().into()).collect()
}

impl Spec {
    /// Its title, requirements and criteria.
    pub(crate) fn work(&self) -> String {
        let items =
            [Part::Requirements, Part::Acceptance].into_iter().flat_map(|it| self.items(it));
        items.fold(self.title.clone(), |all, item| all + "\n" + &item.text)
    }

    /// The values that the criteria state which `count`.
    pub(crate) fn stated_values(&self, count: impl Fn(&Item) -> bool) -> HashSet<String> {
        let of = |it: &Item| {
            literals(&it.text).into_iter().chain(Vec::from_iter(it.code_spans().map(Into::into)))
        };
        self.items(Part::Acceptance).filter(|it| count(it)).flat_map(of).collect()
    }

    /// Whether it names the file or a folder above it as part of the work.
    pub(crate) fn lists(&self, path: &str) -> bool {
        let parts = [Part::Requirements, Part::Acceptance, Part::Deliverables];
        let (path, mut items) = (Path::new(path), parts.into_iter().flat_map(|it| self.items(it)));
        let is_it = |name: &str| {
            let name = Path::new(name.trim_start_matches("./").trim_end_matches('.'));
            let is_file =
                name.extension().is_some() && (path.ends_with(name) || name.ends_with(path));
            is_file || (name.components().next().is_some() && path.starts_with(name))
        };
        let names = pattern!(r"(?-u)[\w.-]*[./][\w./-]*");
        items.any(|item| names.find_iter(&item.text).any(|name| is_it(name.as_str())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(text: &str) -> Item {
        Item { line: 1, text: text.into() }
    }

    #[test]
    fn only_a_plain_prohibition_is_a_rule() {
        let avoided = Rule::Avoid(vec!["eval()", "exec"]);
        assert_eq!(item("Do not use `eval()` or `exec`.").rule(), Some(avoided));
        assert_eq!(item("禁止修改 `src/db.py`").rule(), Some(Rule::Leave(vec!["src/db.py"])));
        assert_eq!(item("Do not use `print` for errors").rule(), None);
    }

    #[test]
    fn behaviour_to_preserve_is_told_by_its_words() {
        let kept = ["`f(1)` still returns 2", "All existing tests pass.", "现有测试全部通过"];
        assert!(kept.iter().all(|it| item(it).is_to_preserve()));
        assert!(
            !["`f(still)` returns 2", "The tests for refunds pass"]
                .iter()
                .any(|it| item(it).is_to_preserve())
        );
    }
}
