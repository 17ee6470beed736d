//! Runs the build and test commands, and does not take their exit status on trust.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Instant;

use skillopt_store::Error;
use skillopt_store::process::{Ending, Run};
use skillopt_store::text::{count, shorten};

use super::mirror::Mirror;
use super::{Failure, Gate, Verdict, Verifier, script};
use crate::excerpt::Excerpt;
use crate::failure::{NO_TESTS, Roll, Tally, without_colour};
use crate::halt::{Halt, Reason};
use crate::{Fault, pattern};

/// So much of each end of an output is searched for failures.
const READ_BYTES: usize = 512 << 10;
const TIMEOUT: &str = "Timeout";
/// Runs `$1` so that a pipe fails if any part of it does, where `sh` or else `bash` can. A part
/// that only lost its reader, as `yes` does, has not failed.
const PIPED: &str = r#"exec 2>&1
for shell in sh bash; do
    if $shell -c 'set -o pipefail' 2>/dev/null; then
        $shell -o pipefail -c "$1" sh
        status=$?
        exit $((status == 141 ? 0 : status))
    fi
done
exec sh -c "$1""#;

#[derive(Default)]
pub(super) struct Outcome {
    pub failure: Option<Failure>,
    pub tally: Option<Tally>,
    pub roll: Roll,
    pub output: String,
}

impl Outcome {
    pub fn broken(gate: Gate, cause: String) -> Self {
        Self { failure: Some(Failure::new(gate, "Failure", cause)), ..Self::default() }
    }
}

impl Verifier<'_> {
    /// A failure is run again as it is. If it goes away, a third run decides: one good run says
    /// little where there is a race.
    pub(super) async fn command(
        &self,
        gate: Gate,
        command: &str,
        verdict: &mut Verdict,
    ) -> Result<Outcome, Halt> {
        let mut outcome = self.once(gate, command, None).await?;
        let may_pass =
            |failure: &Failure| failure.faults.iter().all(|f| f.signature.error_type != TIMEOUT);
        if outcome.failure.as_ref().is_some_and(may_pass)
            && !self.is_red_as_before(&outcome)
            && self.once(gate, command, None).await?.failure.is_none()
        {
            verdict.is_flaky = true;
            outcome = self.once(gate, command, None).await?;
        }
        if gate == Gate::Tests {
            verdict.tally = outcome.tally;
            if outcome.failure.is_none() && outcome.tally.is_none() {
                verdict.unchecked.push(
                    "how many tests ran: the test command prints no summary that is known".into(),
                );
            }
        }
        Ok(outcome)
    }

    /// Whether all tests ran, and only those failed that did before the run.
    pub(super) fn is_red_as_before(&self, Outcome { failure, tally, roll, .. }: &Outcome) -> bool {
        let named = roll.failed.len() + roll.unloaded.len();
        let is_late = |it: &Failure| it.faults.iter().any(|f| f.signature.error_type == TIMEOUT);
        failure.as_ref().is_some_and(|it| it.gate == Gate::Tests && !is_late(it))
            && tally.is_some_and(|it| it.failed <= named && it.ran() >= self.tests_owed)
            && !roll.is_partial
            && roll.is_within(self.red_before)
    }

    /// Runs `command` in the project, or in a copy of it.
    pub(super) async fn once(
        &self,
        gate: Gate,
        command: &str,
        copy: Option<&Mirror<'_>>,
    ) -> Result<Outcome, Halt> {
        let (ending, output) = self.execute(command, copy).await?;
        let tally = Tally::read(&output).filter(|_| gate == Gate::Tests);
        let failure = self.failure_in(gate, command, ending, &output, tally)?;
        let roll =
            failure.as_ref().map(|_| Roll::read(&without_colour(&output))).unwrap_or_default();
        Ok(Outcome { failure, tally, roll, output })
    }

    fn failure_in(
        &self,
        gate: Gate,
        command: &str,
        ending: Ending,
        output: &str,
        tally: Option<Tally>,
    ) -> Result<Option<Failure>, Halt> {
        let what = match gate {
            Gate::Build => "the build",
            Gate::Tests => "the tests",
            _ => "the check",
        };
        let shown = shorten(output.trim(), self.project.config.executor.max_output_chars);
        let failed = |failure| Some(Failure { output: shown.clone().into(), ..failure });
        let Ending::Exited(status) = ending else {
            if Instant::now() >= self.deadline {
                return Err(Halt::Pause(Reason::TimeLimit, format!("time ran out during {what}")));
            }
            let seconds = self.project.config.verifier.timeout.as_secs_f64();
            let summary = format!("{what} did not finish within {seconds} s");
            return Ok(failed(Failure::new(gate, TIMEOUT, summary)));
        };
        if let Some(tool) = missing_tool(command, output).filter(|_| !status.success()) {
            return Err(Halt::Pause(
                Reason::MissingTool,
                format!("{what} cannot run: `{tool}` is not installed"),
            ));
        }
        let is_masked =
            !gives_runners_status(command) && tally.is_some_and(|tally| tally.failed > 0);
        let is_clean = status.success() && !is_masked;
        let ran = tally.map(Tally::ran);
        // A tool that ends well without its summary was made to quit early.
        let is_cut_short = is_clean
            && tally.is_none()
            && (self.tests_owed > 0 || should_print_summary(command, output));
        let is_empty = ran == Some(0)
            && (is_clean || pattern!(r"(?i)no tests? (ran|found|files found)").is_match(output));
        let failure = if gate == Gate::Tests && (is_empty || is_cut_short) {
            failed(Failure::new(gate, NO_TESTS, "no test ran".into()))
        } else if !is_clean {
            let faults = Fault::all_in(output);
            let first = faults.first().map_or("", |fault| &fault.message);
            failed(Failure {
                gate,
                summary: format!("{what} failed ({first})"),
                output: String::new(),
                faults,
            })
        } else {
            ran.filter(|&ran| ran < self.tests_owed).and_then(|ran| {
                let dropped = format!(
                    "{} ran, and there were at least {}",
                    count(ran, "test"),
                    self.tests_owed
                );
                Verdict::tampered(&[dropped]).failure
            })
        };
        Ok(failure)
    }

    async fn execute(
        &self,
        command: &str,
        copy: Option<&Mirror<'_>>,
    ) -> Result<(Ending, String), Error> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        let timeout = self.project.config.verifier.timeout.min(left);
        // Cargo stops at the first suite with a failure, and the others must be known too.
        let whole = if command.contains("--no-fail-fast") {
            "cargo test"
        } else {
            "cargo test --no-fail-fast"
        };
        let command = script::strict(&command.replace("cargo test", whole));
        let command = &copy.map_or(command.clone(), |copy| copy.inside(&command));
        // One pipe keeps the lines in the order in which they were printed.
        let plain = format!("exec 2>&1; {command}");
        let script = if command.replace("||", "").contains('|') { PIPED } else { &plain };
        let argv = ["sh", "-c", script, "sh", command].map(String::from);
        // `CI` keeps Jest and Vitest from watching for changes, and from writing snapshots.
        let more = copy.map(Mirror::variables).unwrap_or_default();
        let mut env = vec![("CI", OsStr::new("1")), ("NO_COLOR", OsStr::new("1"))];
        env.extend(more.iter().map(|(name, value)| (*name, value.as_os_str())));
        let root = self.project.root();
        let run = Run {
            argv: &argv,
            dir: &copy.map_or(root.into(), |copy| copy.place(root)),
            env: &env,
            stdin: b"",
            timeout,
        };
        let mut output = Excerpt::new(READ_BYTES);
        let ending = run.watch(timeout, |_, line| output.push(line)).await;
        let ending = ending.map_err(|e| Error::io("start", Path::new("sh"), &e))?;
        let output = output.text();
        let output = copy.map(|copy| copy.outside(&output)).unwrap_or(output);
        Ok((ending, self.redactor.text(&output).into()))
    }
}

/// A program or Python module that the command itself names and that is not installed. No repair
/// of the code would help.
fn missing_tool<'a>(command: &str, output: &'a str) -> Option<&'a str> {
    let missing = pattern!(
        r"(?m)^sh: (?:(?:line )?\d+: )?([\w.+-]+): (?:command )?not found|^\S*python[\d.]*: No module named (pytest|nose2|tox)$"
    );
    let found = missing.captures(output)?;
    let tool = found.get(1).or(found.get(2))?.as_str();
    command.split([' ', ';', '&', '|', '(']).any(|word| word == tool).then_some(tool)
}

fn names_runner(command: &str) -> bool {
    pattern!(r"(?:^|[\s/])(?:pytest|unittest|jest|vitest|cargo test|go test)(?:\s|$)")
        .is_match(command)
}

/// Whether the exit status is a known runner's own. A script or a later command could hide a failure.
fn gives_runners_status(command: &str) -> bool {
    let is_plain = |part: &str| {
        let is_setup = pattern!(r"^\s*(?:cd|export|source|\.)\s").is_match(part);
        !part.trim().contains(['|', ';', '\n']) && (is_setup || names_runner(part))
    };
    command.split("&&").all(is_plain)
}

/// Whether the command may do more after its tests, which a red test keeps it from.
pub(super) fn goes_on_after_tests(command: &str) -> bool {
    let is_step = |part: &&str| !pattern!(r"^\s*(?:#|$|echo\b)").is_match(part);
    let mut steps = pattern!(r"&&|;|\n").split(command).filter(is_step);
    steps.any(|step| {
        names_runner(step)
            || pattern!(r"\b(?:npm|yarn|pnpm|make) .*test|mocha|--test\b").is_match(step)
    }) && steps.next().is_some()
}

/// Whether the command runs a tool that always prints a summary, unless it is cut short.
fn should_print_summary(command: &str, output: &str) -> bool {
    let is_known = names_runner(command);
    let is_reshaped = pattern!(r">[^&]|-json|--reporter|--format").is_match(command);
    is_known && !is_reshaped && !pattern!(r"(?m)\.[sx]*\s+\[ ?\d+%\]$").is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runner_itself_is_believed_over_its_summary() {
        assert!(gives_runners_status("cd ./workspace && python -m pytest tests/\n"));
        for hiding in ["sh run_tests.sh", "npm test", "pytest a\npytest b", "pytest || true"] {
            assert!(!gives_runners_status(hiding), "{hiding}");
        }
    }

    #[test]
    fn a_piped_runner_owes_its_summary() {
        assert!(should_print_summary(
            "pytest -q 2>&1 | tail -20",
            "ImportError while loading conftest"
        ));
        assert!(!should_print_summary("./check.sh | tail -20", ""));
    }
}
