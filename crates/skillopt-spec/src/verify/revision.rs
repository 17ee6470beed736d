//! Tells a change to a test that the spec asks for from one that only makes it pass.

use std::collections::HashSet;

use skillopt_store::text::similarity;

use super::imports;
use super::statement::{Language, Statement};
use super::suite::{Test, identifiers};
use super::table::has_same_form;
use super::test_code::{self, Hold};
use crate::Spec;
use crate::checkpoint::Edit;
use crate::failure::Roll;
use crate::spec::literals;
use crate::test_files::is_test_file;

/// What an edit of a listed file changes.
pub(super) struct Revision {
    pub tests: Vec<Revised>,
    /// Whether the helpers or tables around the tests have other values.
    pub has_new_data: bool,
}

/// A test that now says something else.
pub(super) struct Revised {
    pub test: Test,
    pub old_name: String,
    /// Whether all that is new in it is in the spec's own words, as after a renaming.
    pub follows_spec: bool,
    pub has_same_form: bool,
}

/// Each test that the edit alters, with what took its place: one of its name, or else the most alike
/// of the new ones.
fn altered(edit: &Edit<'_>) -> Vec<(Test, Option<Test>)> {
    let [mut old, mut new] = [&edit.old, &edit.new].map(|text| Test::all_in(edit.path, text));
    old.retain(|Test { statement: old, .. }| {
        let lives_on = |it: &Test| Hold::Rows.lives_on(old, &it.statement);
        new.iter().position(lives_on).map(|at| new.remove(at)).is_none()
    });
    let with_heir = |test: Test| {
        let fit =
            |it: &Test| f64::from(it.name == test.name) + similarity(&it.code(), &test.code());
        let best = (0..new.len()).max_by(|&a, &b| fit(&new[a]).total_cmp(&fit(&new[b])));
        let heir = best.map(|at| new.remove(at));
        (test, heir)
    };
    old.into_iter().map(with_heir).collect()
}

/// How code stops expecting a value that a criterion states, with no other such in its place.
fn lost_value(what: &str, versions: [&str; 2], stated: &HashSet<String>) -> Option<String> {
    let [had, has] = versions.map(|code| &literals(code) & stated);
    let lost = had.difference(&has).min().filter(|_| has.is_subset(&had))?;
    Some(format!("{what} lost the value `{lost}`, which a criterion states"))
}

fn value_lost_by(old: &Test, new: &Test, stated: &HashSet<String>) -> Option<String> {
    lost_value(&format!("the test `{}`", old.name), [&old.code(), &new.code()], stated)
}

/// How the mending of a test that the run wrote leaves its criterion untested, if it does. `before`
/// is the file as the run found it.
pub(super) fn departure(edit: &Edit<'_>, before: &str, spec: &Spec) -> Option<String> {
    let (stated, found) = (spec.stated_values(|_| true), Test::all_in(edit.path, before));
    let mut own = altered(edit);
    own.retain(|(test, _)| found.iter().all(|it| it.name != test.name));
    own.iter().find_map(|(old, new)| value_lost_by(old, new.as_ref()?, &stated))
}

/// Whether the spec makes the file's tests part of the work, by its path or by a test's name.
pub(super) fn is_listed(edit: &Edit<'_>, spec: &Spec) -> bool {
    let is_named = |test: &Test| spec.text.contains(&format!("`{}`", test.name));
    spec.lists(edit.path) || Test::all_in(edit.path, &edit.old).iter().any(is_named)
}

/// The tests that an edit of a listed file revises, or how it goes beyond the spec.
pub(super) fn revised(
    language: Language,
    edit: &Edit<'_>,
    spec: &Spec,
    red: &Roll,
) -> Result<Revision, String> {
    let [old, new] =
        [&edit.old, &edit.new].map(|it| test_code::parse(language, it, !is_test_file(edit.path)));
    let known = test_code::tests(&old).into_iter().map(|(name, _)| name).collect();
    if test_code::skips(&new, &known) > test_code::skips(&old, &known) {
        return Err("a test was skipped".into());
    }
    test_code::redefined(&old, &new).map_or(Ok(()), Err)?;
    let asked = identifiers(&spec.text);
    let follows_spec = |old: &str, new: &str| {
        let (had, has) = (identifiers(old), identifiers(new));
        has != had && has.difference(&had).all(|word| asked.contains(word))
    };
    let [old, new] = [old, new].map(without_tests);
    let (had, has) = (text_of(&old), text_of(&new));
    let how = test_code::alteration(language, Hold::Rows, &old, &new);
    let [(_, old_rest), (new_imports, new_rest)] = [&old, &new].map(|scope| {
        scope.iter().cloned().partition::<Vec<_>, _>(|it| imports::of(it, language).is_some())
    });
    let has_new_data = how.is_some()
        && has_same_form(&text_of(&old_rest), &text_of(&new_rest))
        && test_code::alteration(language, Hold::Rows, &old, &[new_imports, old_rest].concat())
            .is_none();
    // A test that passed on the old code cannot have stated what is to change.
    let was_red = |name: &str| red.has_failed(name) || red.could_not_load(edit.path);
    let stated = |was_red: bool| spec.stated_values(|it| was_red || it.is_to_preserve());
    let has_red = Test::all_in(edit.path, &edit.old).iter().any(|it| was_red(&it.name));
    lost_value("the tests' data", [&had, &has], &stated(has_red)).map_or(Ok(()), Err)?;
    how.filter(|_| !has_new_data && !follows_spec(&had, &has)).map_or(Ok(()), Err)?;
    let revise = |(old, new): (Test, Option<Test>)| {
        let beyond = |how: &str| Err(format!("the test `{}` {how}", old.name));
        match new {
            None => beyond("was removed"),
            Some(new) if new.statement.assertions() < old.statement.assertions() => {
                beyond("lost an assertion")
            }
            Some(_) if !old.is_concern_of(spec) => {
                beyond("was changed, and the spec does not concern it")
            }
            Some(test) => {
                value_lost_by(&old, &test, &stated(was_red(&old.name))).map_or(Ok(()), Err)?;
                let renamed = old.code().replace(&old.name, &test.name);
                Ok(Revised {
                    follows_spec: follows_spec(&renamed, &test.code()),
                    has_same_form: has_same_form(&renamed, &test.code()),
                    old_name: old.name,
                    test,
                })
            }
        }
    };
    let tests = altered(edit).into_iter().map(revise).collect::<Result<_, _>>()?;
    Ok(Revision { tests, has_new_data })
}

/// The imports, helpers and data around the tests.
fn without_tests(scope: Vec<Statement>) -> Vec<Statement> {
    let others = scope.into_iter().filter(|it| it.test_name().is_none());
    let emptied = |mut it: Statement| {
        if !test_code::tests(&it.body).is_empty() || it.is_group() {
            it.body = without_tests(it.body);
            it.code = format!("{} {}", it.head, text_of(&it.body));
        }
        it
    };
    others.map(emptied).collect()
}

fn text_of(scope: &[Statement]) -> String {
    scope.iter().map(|it| format!("{} {} ", it.marks, it.code)).collect()
}
