//! What shows that each acceptance criterion is met.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::command::Outcome;
use super::old_code::Mended;
use super::suite::Test;
use super::{Failure, Gate, Verdict, Verifier};
use crate::Part;
use crate::failure::{Roll, UNPROVEN, is_same_test};
use crate::halt::Halt;
use crate::spec::Item;

/// The tests that the coding CLI has named, by their criterion's number.
pub(crate) type Claims = BTreeMap<usize, Vec<String>>;

/// What kind of thing supports a criterion or a constraint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Proof {
    /// A test fails on the old code, and passes now.
    Test,
    /// A configured check passes. For a criterion, it fails on the old code.
    Check,
    /// It is behaviour to preserve, and its test still passes.
    Preserved,
    /// Code has compared the change with it.
    Rule,
    /// Only a model that read the change says so.
    Review,
    /// Nothing does.
    None,
}

/// A criterion or a constraint, and what supports it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// Which of the two it is.
    pub part: Part,
    /// The spec's words.
    pub text: String,
    /// The kind of support.
    pub proof: Proof,
    /// The test or the check, or why there is none.
    pub detail: String,
}

impl Evidence {
    /// Whether a person must judge it. A review is enough for a constraint, but not for a criterion.
    pub fn is_open(&self) -> bool {
        self.proof == Proof::None || (self.proof, self.part) == (Proof::Review, Part::Acceptance)
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What the criteria are held against.
struct Findings<'a> {
    suite: &'a [Test],
    mended: &'a Mended,
    red: &'a Roll,
}

impl Verifier<'_> {
    pub(super) fn row(&self, part: Part, text: &str, proof: Proof, detail: &str) -> Evidence {
        let [text, detail] = [text, detail].map(|it| self.redactor.text(it).into());
        Evidence { part, text, proof, detail }
    }

    /// `red` is the outcome of tests that fail as they did before the run.
    pub(super) async fn criteria(
        &self,
        red: Option<Outcome>,
        verdict: &mut Verdict,
    ) -> Result<Option<Failure>, Halt> {
        let (suite, criteria) = (
            Test::all(self.checkpoints, self.now)?,
            Vec::from_iter(self.spec.items(Part::Acceptance)),
        );
        let (red_failure, red) = red.map_or_else(Default::default, |it| (it.failure, it.roll));
        let mut wanted =
            (1..).zip(&criteria).flat_map(|(number, it)| self.tests_for(number, it, &suite));
        let is_listed =
            |test: &Test| red.could_not_load(&test.path) && test.is_concern_of(self.spec);
        if wanted.any(|name| red.has_failed(&name)) || suite.iter().any(is_listed) {
            return Ok(red_failure);
        } else if self.is_idle {
            let idle = Failure::new(Gate::Criteria, UNPROVEN, "the run has changed no file".into());
            return Ok(red_failure.or(Some(idle)));
        } else if let Some(failure) = self.checks(verdict).await? {
            return Ok(Some(failure));
        }
        let checks: Vec<_> = criteria.iter().filter_map(|it| it.check()).collect();
        let mended = self.mended(&suite, &red, &checks).await?;
        if let Some(failure) = self.changed_tests(&mended, &red, verdict).await? {
            return Ok(Some(failure));
        }
        let (found, mut taken) =
            (Findings { suite: &suite, mended: &mended, red: &red }, HashSet::new());
        let rows: Vec<_> = (1..)
            .zip(&criteria)
            .map(|(number, it)| self.evidence(number, it, &found, &mut taken))
            .collect();
        let open = (1..)
            .zip(&rows)
            .zip(&criteria)
            .filter(|((_, row), item)| row.is_open() && !item.is_vague());
        let open: Vec<_> = open
            .map(|((number, row), _)| format!("{number}. {}: {}", row.text, row.detail))
            .collect();
        verdict.evidence.splice(0..0, rows);
        // A red test on the spec's own subject may be the very one that the work was to mend.
        let may_matter = |name: &String| {
            suite
                .iter()
                .find(|it| is_same_test(name, &it.name))
                .is_none_or(|it| it.is_concern_of(self.spec))
        };
        if !open.is_empty() && mended.tests.is_empty() && red.failed.iter().any(may_matter) {
            return Ok(red_failure);
        }
        verdict.still_red = red.names();
        let summary = "no test shows that every criterion is met".into();
        let failure =
            Failure { output: open.join("\n"), ..Failure::new(Gate::Criteria, UNPROVEN, summary) };
        Ok((self.may_ask_for_tests && !open.is_empty() && !mended.is_copy_unfit).then_some(failure))
    }

    /// Runs the configured checks that the spec cites, up to the first that fails.
    async fn checks(&self, verdict: &mut Verdict) -> Result<Option<Failure>, Halt> {
        let items =
            || [Part::Acceptance, Part::Constraints].into_iter().flat_map(|it| self.spec.items(it));
        for (name, command) in &self.project.config.verifier.checks {
            if items().any(|item| item.check() == Some(name))
                && let Some(failure) = self.command(Gate::Criteria, command, verdict).await?.failure
            {
                return Ok(Some(Failure {
                    summary: format!("for `{name}`, {}", failure.summary),
                    ..failure
                }));
            }
        }
        Ok(None)
    }

    /// The tests that the spec names for a criterion, or else those that match it or were claimed.
    fn tests_for(&self, number: usize, criterion: &Item, suite: &[Test]) -> Vec<String> {
        let matching =
            suite.iter().filter(|test| test.is_for(criterion)).map(|test| test.name.clone());
        let claimed = self.claims.get(&number).into_iter().flatten().cloned();
        criterion.test().map_or_else(|| matching.chain(claimed).collect(), |name| vec![name.into()])
    }

    /// A test that is only claimed counts for one criterion, and is then `taken`.
    fn evidence(
        &self,
        number: usize,
        criterion: &Item,
        found: &Findings<'_>,
        taken: &mut HashSet<String>,
    ) -> Evidence {
        let Findings { suite, mended, red } = found;
        let row = |proof, detail: &str| self.row(Part::Acceptance, &criterion.text, proof, detail);
        if let Some(name) = criterion.check() {
            return match () {
                () if !self.project.config.verifier.checks.contains_key(name) => {
                    row(Proof::None, &unknown_check(name))
                }
                () if mended.checks.iter().any(|it| it == name) => row(Proof::Check, name),
                () if criterion.is_to_preserve() => row(Proof::Preserved, name),
                () => row(Proof::None, &format!("`{name}` is not seen to fail on the old code")),
            };
        }
        let mut names = self.tests_for(number, criterion, suite);
        let test = |name: &str| suite.iter().find(|test| is_same_test(name, &test.name));
        let is_own = |name: &str| {
            criterion.test().is_some() || test(name).is_some_and(|it| it.is_for(criterion))
        };
        let had_names = !names.is_empty();
        names.retain(|name| is_own(name) || !taken.iter().any(|it| is_same_test(it, name)));
        let flipped =
            names.iter().find(|name| mended.tests.iter().any(|it| is_same_test(it, name)));
        let passes = |name: &&String| {
            test(name).is_some_and(|it| !it.is_idle() && !red.could_not_load(&it.path))
        };
        let kept = names.iter().filter(|_| criterion.is_to_preserve()).find(passes);
        if let Some(name) = flipped.or(kept) {
            taken.insert(name.clone());
            return row(if flipped.is_some() { Proof::Test } else { Proof::Preserved }, name);
        } else if criterion.is_about_all_tests() && red.is_empty() {
            return row(Proof::Preserved, "all tests");
        }
        let others = self.spec.items(Part::Acceptance).filter(|it| *it != criterion);
        let is_alone = criterion.test().is_none()
            && Vec::from_iter(others)
                .iter()
                .all(|it| it.is_to_preserve() && !criterion.is_to_preserve());
        match (mended.tests.first(), names.first()) {
            (Some(name), _) if is_alone => row(Proof::Test, name),
            _ if is_alone && mended.is_unnamed => row(Proof::Test, "the test command"),
            _ if mended.is_copy_unfit => {
                row(Proof::None, "the tests do not pass in a copy of the project")
            }
            (_, Some(name)) if test(name).is_some_and(|it| mended.old.could_not_load(&it.path)) => {
                row(
                    Proof::None,
                    &format!("`{name}` does not load on the old code, and may not need the work"),
                )
            }
            (_, Some(name)) => {
                row(Proof::None, &format!("`{name}` is not seen to fail on the old code"))
            }
            _ if had_names => row(Proof::None, "its test counts for another criterion"),
            _ if is_alone => row(Proof::None, "no test fails on the old code and passes now"),
            _ => row(Proof::None, "no test is named for it"),
        }
    }
}

pub(super) fn unknown_check(name: &str) -> String {
    format!("`verifier.checks` has no `{name}`")
}
