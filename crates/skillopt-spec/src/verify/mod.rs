//! The verifier, which alone decides that a task is done.

mod changed_tests;
mod command;
mod constraints;
mod evidence;
mod imports;
mod integrity;
mod mirror;
mod old_code;
mod revision;
mod script;
mod statement;
mod suite;
mod table;
mod test_code;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use skillopt_store::redact::Redactor;

use crate::adviser::Adviser;
use crate::checkpoint::{Checkpoints, Snapshot};
use crate::failure::{ASSERTION, Roll, Tally, UNPROVEN};
use crate::halt::{Halt, Reason};
use crate::{Fault, Part, Project, Spec};
use command::Outcome;
pub(crate) use evidence::Claims;
pub use evidence::{Evidence, Proof};
pub(crate) use integrity::{Breach, Guard, is_test_data, may_have_tests, weakening};
pub(crate) use test_code::Hold;

/// The checks, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gate {
    /// The tests, the spec and the config are as they were.
    Integrity,
    Build,
    Tests,
    Files,
    Criteria,
    Constraints,
}

/// The first check that failed, free of secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub gate: Gate,
    /// One clause.
    pub summary: String,
    pub output: String,
    pub faults: Vec<Fault>,
}

/// Only this module makes one, so only it can pass a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    failure: Option<Failure>,
    pub tally: Option<Tally>,
    /// Whether a command failed, and passed when it was run again with nothing changed.
    pub is_flaky: bool,
    /// What could not be checked.
    pub unchecked: Vec<String>,
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// The tests that fail as they did before the run, and are no part of its work.
    #[serde(default)]
    pub still_red: Vec<String>,
}

impl Failure {
    fn new(gate: Gate, error_type: &str, summary: String) -> Self {
        Self {
            gate,
            faults: vec![Fault::of_kind(error_type, &summary)],
            summary,
            output: String::new(),
        }
    }

    /// Whether all that is wrong is criteria with no test.
    pub fn asks_for_tests(&self) -> bool {
        !self.output.is_empty() && self.faults.iter().any(|it| it.signature.error_type == UNPROVEN)
    }

    pub fn has(&self, fault: &Fault) -> bool {
        self.faults.iter().any(|own| own.signature.is_same(&fault.signature))
    }
}

impl Verdict {
    /// The verdict on work that changed what it is measured by.
    pub fn tampered(what: &[String]) -> Self {
        let summary = format!("what measures the work was changed: {}", what.join("; "));
        Self {
            failure: Some(Failure::new(Gate::Integrity, "Tampering", summary)),
            ..Self::default()
        }
    }

    #[cfg(test)]
    pub fn scripted(passes: bool) -> Self {
        if passes { Self::default() } else { Self::tampered(&[]) }
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    pub fn gate(&self) -> Option<Gate> {
        self.failure().map(|failure| failure.gate)
    }

    pub fn passed_tests(&self) -> usize {
        self.tally.map_or(0, |tally| tally.passed)
    }

    /// Whether the repair that led here from `before` did harm.
    pub fn is_worse_than(&self, before: &Self) -> bool {
        match self.gate() {
            Some(Gate::Integrity) => true,
            _ if self.is_flaky || before.is_flaky => false,
            Some(Gate::Build) => before.gate() > Some(Gate::Build),
            Some(Gate::Tests) => self.passed_tests() < before.passed_tests(),
            _ => false,
        }
    }

    /// Whether the faults of `before` that are gone here were fixed, and not just hidden behind
    /// new ones.
    pub fn is_progress_from(&self, before: &Self) -> bool {
        let (Some(now), Some(then)) = (self.failure(), before.failure()) else { return true };
        let is_nothing_new = now.faults.iter().all(|fault| then.has(fault));
        let passes_more = now.gate != Gate::Tests || self.passed_tests() > before.passed_tests();
        now.gate > then.gate || (is_nothing_new && passes_more)
    }

    /// How many tests a pass must run after this verdict. A test that broke down may be counted
    /// twice, or be a whole file.
    pub fn tests_owed(&self) -> usize {
        let only_assertions =
            |f: &Failure| f.faults.iter().all(|f| f.signature.error_type == ASSERTION);
        match self.tally.filter(|tally| !tally.is_rough) {
            Some(tally) if self.failure().is_some_and(only_assertions) => {
                tally.passed + tally.failed.min(1)
            }
            Some(tally) => tally.passed,
            None => 0,
        }
    }
}

pub(crate) struct Verifier<'a> {
    pub project: &'a Project,
    pub spec: &'a Spec,
    pub adviser: Adviser<'a>,
    pub redactor: &'a Redactor,
    pub checkpoints: &'a Checkpoints,
    /// The workspace without the run's work, and with it.
    pub origin: &'a Snapshot,
    pub now: &'a Snapshot,
    /// The code as it was, and the tests that may change only as the spec asks.
    pub old_code: &'a Snapshot,
    pub held_tests: Option<&'a Snapshot>,
    /// The files that the checks write themselves.
    pub artefacts: &'a BTreeSet<String>,
    /// Whether nothing has changed but what the checks write.
    pub is_idle: bool,
    pub red_before: &'a Roll,
    pub claims: Claims,
    /// Whether a criterion with no test fails the check. If not, it is left for a person.
    pub may_ask_for_tests: bool,
    /// Fewer tests than this means that some were dropped.
    pub tests_owed: usize,
    pub deadline: Instant,
}

impl Verifier<'_> {
    /// Runs the checks in their order, up to the first that fails.
    pub async fn verify(&self) -> Result<Verdict, Halt> {
        let mut verdict = Verdict::default();
        verdict.failure = self.first_failure(&mut verdict).await?;
        Ok(verdict)
    }

    /// How many tests any later pass must run, and which are red, going by the workspace as it is.
    pub async fn measure(&self) -> Result<(usize, Roll), Halt> {
        let (settings, mut last) = (&self.project.config.verifier, Outcome::default());
        for (gate, command) in
            [(Gate::Build, &settings.build_cmd), (Gate::Tests, &settings.test_cmd)]
        {
            let Some(command) = command else { continue };
            match self.once(gate, command, None).await {
                Ok(outcome) => last = outcome,
                // Installing it may be part of the work.
                Err(Halt::Pause(Reason::MissingTool, _)) => {}
                Err(halt) => return Err(halt),
            }
        }
        let Outcome { failure, tally, roll, .. } = last;
        Ok((Verdict { failure, tally, ..Verdict::default() }.tests_owed(), roll))
    }

    async fn first_failure(&self, verdict: &mut Verdict) -> Result<Option<Failure>, Halt> {
        let settings = &self.project.config.verifier;
        if let Some(command) = &settings.build_cmd
            && let Some(failure) = self.command(Gate::Build, command, verdict).await?.failure
        {
            return Ok(Some(failure));
        }
        let command = settings.test_cmd.as_deref().unwrap_or_default();
        let tests = self.command(Gate::Tests, command, verdict).await?;
        let is_red = self.is_red_as_before(&tests);
        if let Some(failure) =
            tests.failure.clone().filter(|_| !is_red).or_else(|| self.missing_files())
        {
            return Ok(Some(failure));
        }
        if is_red && command::goes_on_after_tests(command) {
            let why = "it stops at the tests that were red before the run";
            verdict.evidence.push(self.row(
                Part::Constraints,
                "The rest of `test_cmd`",
                Proof::None,
                why,
            ));
        }
        match self.criteria(is_red.then_some(tests), verdict).await? {
            None => self.constraints(verdict).await,
            failure => Ok(failure),
        }
    }

    fn missing_files(&self) -> Option<Failure> {
        let (dir, root) = (self.project.code_dir(), self.project.root());
        let is_there = |name: &String| {
            // A path may also start from the config's folder, as the commands' paths do.
            let from_root = Some(root.join(name)).filter(|path| path.starts_with(dir));
            [dir.join(name)].iter().chain(&from_root).any(|path| has_content(path))
        };
        let deliverables = self.spec.items(Part::Deliverables).flat_map(|item| item.paths());
        let wanted =
            self.project.config.verifier.required_files.iter().cloned().chain(deliverables);
        let missing: Vec<_> = wanted.filter(|name| !is_there(name)).collect();
        let summary = format!("these are missing or empty: {}", missing.join(", "));
        (!missing.is_empty()).then(|| Failure::new(Gate::Files, "MissingFiles", summary))
    }
}

fn has_content(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let may_be_empty =
        name.starts_with(['.', '_']) || ["py.typed", "requirements.txt"].contains(&&*name);
    path.metadata().is_ok_and(|file| file.is_dir() || file.len() > 0 || may_be_empty)
}
