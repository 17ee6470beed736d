//! Judges changes to the tests that were there before, by running their old versions on the new code.

use super::integrity::{is_editable, weakening};
use super::old_code::Mended;
use super::revision::{self, Revised};
use super::statement::Language;
use super::suite::Test;
use super::{Failure, Hold, Proof, Verdict, Verifier};
use crate::Part;
use crate::checkpoint::Edit;
use crate::failure::{Roll, is_same_test};
use crate::halt::Halt;

/// Why a change to a file of tests is not simply allowed.
enum Doubt {
    Weakened(String),
    Unexamined(String),
}

impl Verifier<'_> {
    pub(super) async fn changed_tests(
        &self,
        mended: &Mended,
        red: &Roll,
        verdict: &mut Verdict,
    ) -> Result<Option<Failure>, Halt> {
        let Some(held) = self.held_tests else { return Ok(None) };
        let mut edits = Vec::new();
        for edit in self.checkpoints.edits(held, self.now) {
            let edit = edit?;
            let is_free =
                is_editable(self.project, edit.path) || self.artefacts.contains(edit.path);
            let is_allowed =
                revision::is_listed(&edit, self.spec) || weakening(&edit, Hold::Rows).is_none();
            if !is_free && is_allowed && weakening(&edit, Hold::Everything).is_some() {
                edits.push(edit);
            }
        }
        if edits.is_empty() {
            return Ok(None);
        }
        let outdated = self.outdated(held, &edits, red).await?;
        let mut weakened = Vec::new();
        for edit in &edits {
            match self.examine(edit, mended, &outdated) {
                Ok(()) => {}
                Err(Doubt::Weakened(how)) => {
                    weakened.push(format!("in {}, {how}; put it back", edit.path));
                }
                Err(Doubt::Unexamined(why)) => {
                    let what = format!("The change to {}", edit.path);
                    verdict.evidence.push(self.row(Part::Deliverables, &what, Proof::None, &why));
                }
            }
        }
        Ok(Verdict::tampered(&weakened).failure.filter(|_| !weakened.is_empty()))
    }

    /// `outdated` are the tests that fail on the new code as they were written.
    fn examine(&self, edit: &Edit<'_>, mended: &Mended, outdated: &Roll) -> Result<(), Doubt> {
        let Some(language) = Language::of(edit.path).filter(|_| !mended.is_copy_unfit) else {
            let why = "it alters what is tested, and could not be examined";
            return Err(Doubt::Unexamined(why.into()));
        };
        let is_listed = revision::is_listed(edit, self.spec);
        let old_tests = Test::all_in(edit.path, &edit.old);
        for name in &outdated.failed {
            let test = old_tests.iter().find(|it| is_same_test(name, &it.name));
            if test.map_or(!is_listed && old_tests.is_empty(), |it| {
                !is_listed || !it.is_concern_of(self.spec)
            }) {
                let how =
                    format!("`{name}` fails as it was written, and the spec does not change it");
                return Err(Doubt::Weakened(how));
            }
        }
        if !is_listed {
            return Ok(());
        }
        let revision = revision::revised(language, edit, self.spec, self.red_before)
            .map_err(Doubt::Weakened)?;
        if revision.has_new_data && outdated.is_empty() {
            let how = "values that the tests use were changed, though they pass with the old ones";
            return Err(Doubt::Weakened(how.into()));
        }
        for Revised { test, old_name, follows_spec, has_same_form } in revision.tests {
            let name = test.name;
            let needed_other_values = has_same_form && outdated.has_failed(&old_name);
            match mended.old.could_not_load(edit.path) {
                _ if mended.old.has_failed(&name) || needed_other_values => {}
                true if follows_spec => {}
                true => {
                    let why = format!("`{name}` could not run on the old code");
                    return Err(Doubt::Unexamined(why));
                }
                false => {
                    let how =
                        format!("the test `{name}` was changed, and passes on the old code too");
                    return Err(Doubt::Weakened(how));
                }
            }
        }
        Ok(())
    }
}
