//! Finds changes to what the work is measured by: tests, and the settings and scripts that run them.
//!
//! Old tests may be formatted, and gain assertions, statements at their end or rows of a table. One
//! that the spec concerns may change if it then fails on the old code. In a language that we do not
//! parse, test code may only gain lines. Tests that the run wrote may be fixed, but not weakened.
//! Tests that are left out in another way go unseen if as many are added.

use std::collections::BTreeSet;
use std::path::Path;

use skillopt_store::Result;

use super::revision;
use super::statement::Language;
use super::test_code::{self, Hold};
use crate::checkpoint::{Checkpoints, Edit, How, Snapshot};
use crate::failure::Roll;
use crate::test_files::{self, is_settings, is_test_file, selection};
use crate::{Project, Spec, pattern};

/// A checkpoint whose tests must survive, and how strictly.
pub(crate) struct Guard {
    pub snapshot: Snapshot,
    pub hold: Hold,
    pub spec: Spec,
    /// The files that the checks write themselves, and that are therefore not held.
    pub artefacts: BTreeSet<String>,
    /// What failed before the run.
    pub red: Roll,
    /// The checkpoint with the tests that are not the run's own.
    pub before: Snapshot,
}

/// A file that no longer measures what it did.
#[derive(PartialEq)]
pub(crate) struct Breach {
    pub path: String,
    /// A clause that names the file.
    pub what: String,
}

impl Guard {
    pub fn breaches(
        &self,
        project: &Project,
        checkpoints: &Checkpoints,
        now: &Snapshot,
    ) -> Result<Vec<Breach>> {
        let settings = &project.config.verifier;
        let is_free = |path: &str| self.artefacts.contains(path) || is_editable(project, path);
        let by_npm = pattern!(r"\b(npm|yarn|pnpm|bun) ")
            .is_match(settings.test_cmd.as_deref().unwrap_or_default());
        let (scripts, has_tests) = (test_files::scripts(project), may_have_tests(&self.snapshot));
        let mut breaches = Vec::new();
        for path in self.snapshot.changed(now).into_iter().filter(|path| !is_free(path)) {
            let edit = checkpoints.edit(path, &self.snapshot, now)?;
            let is_held = self.hold == Hold::Everything && edit.how != How::Added;
            let is_script = scripts.contains(&checkpoints.place(path))
                && !test_code::has_tests(path, &edit.old);
            let how = match () {
                () if is_held && is_script => {
                    edit.is_rewritten.then(|| "the script that runs the tests was changed".into())
                }
                () if is_held && by_npm && is_npm_test_changed(&edit) => {
                    Some("the test script was changed".into())
                }
                // Where there are no tests yet, no setting can hide one.
                () if !has_tests => None,
                () => self.unasked(&edit, &checkpoints.text(path, &self.before)?),
            };
            breaches.extend(
                how.map(|how| Breach { path: path.into(), what: format!("in {path}, {how}") }),
            );
        }
        Ok(breaches)
    }

    /// How `edit` leaves less tested, unless the spec asks for that.
    fn unasked(&self, edit: &Edit<'_>, before: &str) -> Option<String> {
        let how = weakening(edit, if self.hold == Hold::Count { self.hold } else { Hold::Rows });
        let is_open = || {
            !is_settings(edit.path)
                && edit.how == How::Modified
                && revision::is_listed(edit, &self.spec)
        };
        match (self.hold, Language::of(edit.path)) {
            (Hold::Count, _) => how.or_else(|| revision::departure(edit, before, &self.spec)),
            _ if how.is_none() || !is_open() => how,
            (_, Some(language)) => revision::revised(language, edit, &self.spec, &self.red).err(),
            // Such a change cannot be examined, so a person is asked in the end.
            (_, None) => None,
        }
    }
}

/// Whether the config lets the coding CLI change the test file as it likes.
pub(super) fn is_editable(project: &Project, path: &str) -> bool {
    let mut editable = project.config.verifier.editable_tests.iter();
    editable.any(|free| Path::new(path).starts_with(free.trim_start_matches("./")))
}

pub(crate) fn may_have_tests(snapshot: &Snapshot) -> bool {
    snapshot.paths().any(|path| is_test_file(path) || path.ends_with(".rs"))
}

fn is_npm_test_changed(edit: &Edit<'_>) -> bool {
    let script = |text| pattern!(r#""test"\s*:\s*".*""#).find(text).map(|line| line.as_str());
    edit.path.ends_with("package.json")
        && !edit.old.contains("no test specified")
        && script(&edit.old).is_some_and(|line| script(&edit.new) != Some(line))
}

/// How `edit` leaves less tested, if it does.
pub(crate) fn weakening(edit: &Edit<'_>, hold: Hold) -> Option<String> {
    let Edit { path, old, new, .. } = edit;
    if is_settings(path) && selection(path, old) != selection(path, new) {
        return Some("a setting that chooses the tests was changed".into());
    }
    let is_dedicated = is_test_file(path);
    // A new file adds tests, unless its name makes it part of the others.
    let is_new = edit.how == How::Added && !pattern!(r"(conftest|__init__)\.py$").is_match(path);
    if is_new || !(is_dedicated || path.ends_with(".rs")) {
        return None;
    }
    match Language::of(path) {
        Some(language) => test_code::weakening(language, [old, new], hold, !is_dedicated),
        None if hold == Hold::Count || !edit.is_rewritten => None,
        None if is_test_data(path) => Some("the tests' data was changed or removed".into()),
        None => {
            let mut kept = new.lines().map(str::trim);
            let mut lines = old.lines().map(str::trim).filter(|line| !line.is_empty());
            let is_whole = lines.all(|line| kept.any(|kept| kept == line));
            (!is_whole).then(|| "a line was changed or removed".into())
        }
    }
}

/// Whether it is a test file that is no source code. Only such a one can be a test's own output.
pub(crate) fn is_test_data(path: &str) -> bool {
    let is_other_code = pattern!(r"\.(?:java|kt|rb|php|c|cc|cpp|h|cs|swift|sh|bats)$");
    is_test_file(path) && Language::of(path).is_none() && !is_other_code.is_match(path)
}
