//! The tests in a checkpoint, and which of them a spec speaks of.

use std::collections::HashSet;

use skillopt_store::Result;
use skillopt_store::text::words;

use super::statement::{Language, Statement};
use super::test_code;
use crate::checkpoint::{Checkpoints, Snapshot};
use crate::failure::is_same_test;
use crate::spec::{Item, literals};
use crate::test_files::is_test_file;
use crate::{Spec, pattern};

pub(super) struct Test {
    pub path: String,
    pub name: String,
    pub statement: Statement,
    language: Language,
}

impl Test {
    pub fn all_in(path: &str, text: &str) -> Vec<Self> {
        let Some(language) = Language::of(path) else { return Vec::new() };
        let statements = test_code::parse(language, text, !is_test_file(path));
        let test = |(name, statement): (&str, &Statement)| Self {
            path: path.into(),
            name: name.into(),
            statement: statement.clone(),
            language,
        };
        test_code::tests(&statements).into_iter().map(test).collect()
    }

    pub fn all(checkpoints: &Checkpoints, snapshot: &Snapshot) -> Result<Vec<Self>> {
        let may_have = |path: &&str| {
            Language::of(path).is_some_and(|it| it == Language::Rust || is_test_file(path))
        };
        let read = |path| Ok(Self::all_in(path, &checkpoints.text(path, snapshot)?));
        let files: Result<Vec<_>> = snapshot.paths().filter(may_have).map(read).collect();
        Ok(files?.into_iter().flatten().collect())
    }

    /// With its decorators or attributes, which may hold its data.
    pub fn code(&self) -> String {
        format!("{} {}", self.statement.marks, self.statement.code)
    }

    /// The functions that it calls, but for those with which tests are written.
    pub fn calls(&self) -> impl Iterator<Item = &str> {
        let is_tool = pattern!(
            r"^(?:(?i:assert|test)\w*|expect|it|function|to[A-Z]\w*|\w*[eE]quals?|ok|is|end|plan|raises|throws|len|Ok|Some|unwrap)$"
        );
        let called = pattern!(r"([^\W\d]\w*)!?\(").captures_iter(&self.statement.code);
        let called = called.filter_map(|found| Some(found.get(1)?.as_str()));
        called.filter(move |name| *name != self.name && !is_tool.is_match(name))
    }

    /// Whether it is skipped, or calls and asserts nothing that could fail.
    pub fn is_idle(&self) -> bool {
        let own = std::slice::from_ref(&self.statement);
        let reads = pattern!(r"\b[A-Z][A-Z_]{2,}\b|\w\.\w+[\[=,)]").is_match(&self.statement.code);
        test_code::skips(own, &HashSet::from([&*self.name])) > 0
            || (self.calls().next().is_none() && !reads)
    }

    /// Whether the criterion names it, or it makes the very call of the criterion with all its values.
    pub fn is_for(&self, criterion: &Item) -> bool {
        let code = self.code();
        let is_there = |span: &str| {
            let statements = self.language.parse(span);
            code.contains(span) || statements.iter().all(|it| code.contains(&it.code))
        };
        let is_named =
            |span: &str| pattern!("(?i)test").is_match(span) && is_same_test(span, &self.name);
        criterion.code_spans().any(is_named)
            || (criterion.code_spans().any(|span| pattern!(r"\w\(.+\)").is_match(span))
                && criterion.code_spans().all(is_there)
                && literals(&criterion.text).is_subset(&literals(&code)))
    }

    /// Whether the spec's work speaks of the test, of its subject, or of something that it uses.
    pub fn is_concern_of(&self, spec: &Spec) -> bool {
        let work = spec.work();
        let (names, said) = (identifiers(&work), words(&work));
        let is_telling = |word: &String| {
            word.chars().count() > 3
                && !pattern!(r"^(?:tests?|with|when|should|returns?|that|from)$").is_match(word)
        };
        let constants = pattern!(r"\b[A-Z][A-Z_]{2,}\b").find_iter(&self.statement.code);
        spec.text.contains(&self.name)
            || self.calls().chain(constants.map(|it| it.as_str())).any(|name| names.contains(name))
            || words(&self.name).into_iter().filter(is_telling).any(|word| said.contains(&word))
    }
}

/// The names and numbers in code or prose.
pub(super) fn identifiers(text: &str) -> HashSet<&str> {
    pattern!(r"[\w&&\P{Han}]+|\p{Han}").find_iter(text).map(|it| it.as_str()).collect()
}
