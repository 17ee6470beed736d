//! Runs today's tests on the code as it was, to see which of them the work made pass, and the old
//! tests on today's code.

use std::collections::HashSet;

use skillopt_store::Result;

use super::command::Outcome;
use super::mirror::Mirror;
use super::statement::Language;
use super::suite::{Test, identifiers};
use super::{Gate, Verifier};
use crate::checkpoint::{Edit, Snapshot};
use crate::failure::{EVERY_FILE, Roll};
use crate::halt::{Halt, Reason};
use crate::pattern;
use crate::test_files::{self, is_settings, is_test_file};

/// What fails on the old code, and passes on the new in the same place.
#[derive(Default)]
pub(super) struct Mended {
    pub tests: Vec<String>,
    pub checks: Vec<String>,
    /// Whether the test command does as a whole, and does not say for which test.
    pub is_unnamed: bool,
    /// What the tool said of the old code.
    pub old: Roll,
    /// Whether a copy of the new code fails too, so that a copy shows nothing.
    pub is_copy_unfit: bool,
}

/// What the commands gave in one copy.
struct Trial {
    tests: Outcome,
    failed_checks: Vec<String>,
}

impl Verifier<'_> {
    /// `red` is what fails in the workspace itself, and `checks` are the ones to try too.
    pub(super) async fn mended(
        &self,
        suite: &[Test],
        red: &Roll,
        checks: &[&str],
    ) -> Result<Mended, Halt> {
        let wanted = self.old_code_with_new_tests()?;
        if wanted.changed(self.now).is_empty() {
            return Ok(Mended::default());
        }
        let old = self.trial(&wanted, checks).await?;
        let is_red_alike =
            old.tests.failure.is_none() || (old.tests.roll == *red && !red.is_empty());
        let new = match is_red_alike && old.failed_checks.is_empty() {
            true => None,
            false => Some(self.trial(self.now, checks).await?),
        };
        self.reinstall().await?;
        let Some(new) = new else { return Ok(Mended::default()) };

        let checks =
            old.failed_checks.into_iter().filter(|it| !new.failed_checks.contains(it)).collect();
        let (mut roll, new) = (old.tests.roll, new.tests);
        let is_copy_unfit = new.failure.is_some() && !new.roll.is_within(red);
        if is_red_alike || (is_copy_unfit && (new.roll.failed.is_empty() || new.roll.is_partial)) {
            return Ok(Mended { checks, is_copy_unfit, ..Mended::default() });
        }
        if roll.is_empty() && old.tests.tally.is_none_or(|it| it.ran() == 0) && new.tally.is_some()
        {
            roll.unloaded.push(EVERY_FILE.into());
        }
        let mut tests = roll.failed.clone();
        if !roll.unloaded.is_empty() {
            let needs_the_work = self.need_of_the_work(&old.tests.output)?;
            let is_mended =
                |it: &&Test| roll.could_not_load(&it.path) && !new.roll.could_not_load(&it.path);
            tests.extend(
                suite
                    .iter()
                    .filter(is_mended)
                    .filter(|it| needs_the_work(it))
                    .map(|it| it.name.clone()),
            );
        }
        tests.retain(|name| !new.roll.has_failed(name) && !red.has_failed(name));
        tests.dedup();
        let is_unnamed = new.failure.is_none()
            && roll.failed.is_empty()
            && (roll.is_empty() || suite.is_empty());
        Ok(Mended { tests, checks, is_unnamed, old: roll, is_copy_unfit })
    }

    /// What fails on the new code, beyond the `red` tests, with the tests of `edits` as they are in `held`.
    pub(super) async fn outdated(
        &self,
        held: &Snapshot,
        edits: &[Edit<'_>],
        red: &Roll,
    ) -> Result<Roll, Halt> {
        let mut wanted = self.now.clone();
        for Edit { path, old, new, .. } in edits {
            if is_test_file(path) {
                wanted.copy(path, held);
            } else {
                let ([code, _], [_, tests]) = (split_rust(new), split_rust(old));
                wanted.put(path, self.checkpoints.objects.put((code + &tests).as_bytes())?);
            }
        }
        let mut roll = self.trial(&wanted, &[]).await?.tests.roll;
        self.reinstall().await?;
        roll.failed.retain(|name| !red.failed.contains(name));
        Ok(roll)
    }

    fn old_code_with_new_tests(&self) -> Result<Snapshot> {
        let (mut wanted, scripts) = (self.old_code.clone(), test_files::scripts(self.project));
        let is_for_tools = pattern!(r"\.(?:lock|snap)$|-lock\.\w+$|(?:^|/)go\.(?:mod|sum)$");
        for path in self.old_code.changed(self.now) {
            let is_script = scripts.contains(&self.checkpoints.place(path));
            if is_test_file(path) || is_settings(path) || is_script || is_for_tools.is_match(path) {
                wanted.copy(path, self.now);
            } else if path.ends_with(".rs") && wanted.has(path) {
                let edit = self.checkpoints.edit(path, self.old_code, self.now)?;
                let ([code, _], [new_code, tests]) = (split_rust(&edit.old), split_rust(&edit.new));
                match code.trim() == new_code.trim() {
                    true => wanted.copy(path, self.now),
                    false => {
                        wanted.put(path, self.checkpoints.objects.put((code + &tests).as_bytes())?)
                    }
                }
            }
        }
        Ok(wanted)
    }

    async fn trial(&self, wanted: &Snapshot, checks: &[&str]) -> Result<Trial, Halt> {
        let mirror = Mirror::new(self.project, self.checkpoints, wanted, self.now)?;
        let (settings, mut failed_checks) = (&self.project.config.verifier, Vec::new());
        let run = async |gate, command: &str| match self.once(gate, command, Some(&mirror)).await {
            // The work may have brought the tool.
            Err(Halt::Pause(Reason::MissingTool, cause)) => Ok(Outcome::broken(gate, cause)),
            outcome => outcome,
        };
        let built = run(Gate::Build, settings.build_cmd.as_deref().unwrap_or("true")).await?;
        let tests = match built.failure {
            Some(_) => built,
            None => run(Gate::Tests, settings.test_cmd.as_deref().unwrap_or_default()).await?,
        };
        for (name, command) in
            settings.checks.iter().filter(|(name, _)| checks.contains(&name.as_str()))
        {
            failed_checks.extend(run(Gate::Criteria, command).await?.failure.map(|_| name.clone()));
        }
        Ok(Trial { tests, failed_checks })
    }

    /// A command that installs the project has just installed a copy, which is now gone.
    async fn reinstall(&self) -> Result<(), Halt> {
        let installs = pattern!(
            r"\b(?:pip3?|poetry|pdm|cargo|go|make|maturin|setup\.py) (?:-\S+ )*(?:install|develop)|\buv sync"
        );
        let commands = self
            .project
            .commands()
            .chain(self.project.config.verifier.checks.values().map(String::as_str));
        for command in commands.filter(|it| installs.is_match(it)) {
            self.once(Gate::Build, command, None).await?;
        }
        Ok(())
    }

    /// A file that does not load on the old code takes all its tests along, also those that would
    /// pass there. Gives the question whether a test needs what the work added.
    fn need_of_the_work(&self, complaint: &str) -> Result<impl Fn(&Test) -> bool + use<>> {
        let definition = pattern!(
            r"(?m)\b(?:def|class|fn|func(?: \(.*?\))?|function|struct|enum|trait|type|const|static) (\w+)|^(?:module\.)?(?:exports\.)?(\w+) ?="
        );
        let defined = |line: &str| {
            Some(definition.captures(line)?.iter().skip(1).flatten().next()?.as_str().to_owned())
        };
        let (mut old, mut added, missed) = (HashSet::new(), HashSet::new(), identifiers(complaint));
        for path in self.now.paths().filter(|it| Language::of(it).is_some() && !is_test_file(it)) {
            let edit = self.checkpoints.edit(path, self.old_code, self.now)?;
            let [[was, _], [is, _]] = [&edit.old, &edit.new].map(|text| split_rust(text));
            let (lines, words) = (HashSet::<&str>::from_iter(was.lines()), identifiers(&was));
            old.extend(was.lines().filter_map(defined));
            added.extend(is.lines().filter(|line| !lines.contains(line)).filter_map(defined));
            let is_missed =
                |word: &&str| !was.is_empty() && !words.contains(word) && missed.contains(word);
            added.extend(
                identifiers(&is)
                    .into_iter()
                    .filter(is_missed)
                    .filter(|it| it.len() > 4)
                    .map(String::from),
            );
        }
        Ok(move |test: &Test| {
            let uses_added = identifiers(&test.code()).iter().any(|name| added.contains(*name));
            !test.is_idle() && (uses_added || !test.calls().any(|name| old.contains(name)))
        })
    }
}

/// A Rust file's code, and the tests and test modules in it, laid out as rustfmt does.
fn split_rust(text: &str) -> [String; 2] {
    let tests = pattern!(
        r"(?m)^#\[(?:cfg\((?:all\()?test\b.*|(?:\w+::)?test)\]\s*(?:[^\n{]*;|(?s:.*?)(?:^\}|\z))\r?\n?"
    );
    [
        tests.replace_all(text, "").into(),
        tests.find_iter(text).flat_map(|it| ["\n", it.as_str()]).collect(),
    ]
}
