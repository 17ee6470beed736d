//! When a run that keeps failing should stop, and what it then tells a person.

use skillopt_model::client::Cli;
use skillopt_store::text::{count, shell_word};

use super::event::Brief;
use super::record::Record;
use crate::Reason;
use crate::verify::Gate;

/// Below this similarity to every lesson, a failure has never been seen.
const UNFAMILIAR: f64 = 0.5;
/// So many repairs in a row may get nowhere.
const PATIENCE: usize = 2;

/// Why no further repair should be tried. `nearest` is the highest similarity of any lesson.
pub(super) fn reason_to_stop(
    record: &Record,
    max_iterations: usize,
    nearest: f64,
) -> Option<(Reason, String)> {
    let (repairs, summary) = (record.repairs(), &record.failure()?.summary);
    let verdict =
        |number: usize| record.attempts[number].check.as_ref().map(|check| &check.verdict);
    let all_recent = |holds: &dyn Fn(usize) -> bool| {
        repairs >= record.leave.patience_from + PATIENCE
            && (repairs + 1 - PATIENCE..=repairs).all(holds)
    };
    if repairs >= record.leave.iterations_from + max_iterations {
        Some((Reason::MaxIterations, format!("max_iterations is reached, and {summary}")))
    } else if all_recent(&|number| verdict(number).and_then(|v| v.gate()) == Some(Gate::Integrity))
    {
        let what = &verdict(repairs)?.failure()?.summary;
        Some((Reason::TestsChanged, format!("two repairs in a row were undone, because {what}")))
    } else if nearest < UNFAMILIAR && all_recent(&|number| got_nowhere(record, number)) {
        let cause = format!(
            "{summary}; no lesson is like that (highest similarity {nearest:.2}), and two repairs did not fix it"
        );
        Some((Reason::UnfamiliarFailure, cause))
    } else {
        None
    }
}

fn got_nowhere(record: &Record, number: usize) -> bool {
    let Some((check, before)) =
        record.attempts[number].check.as_ref().zip(record.verdict_before(number))
    else {
        return false;
    };
    let failures = check.verdict.failure().zip(before.failure());
    let is_same =
        failures.is_some_and(|(now, then)| then.faults.iter().all(|fault| now.has(fault)));
    check.is_undone || (is_same && check.verdict.passed_tests() <= before.passed_tests())
}

pub(super) fn write(record: &Record, reason: Reason, cause: String, cli: Option<Cli>) -> Brief {
    let id = shell_word(&record.id);
    let resume = format!("skillopt spec resume {id}");
    let hint = format!("give a hint: {resume} --answer \"…\"");
    let by_hand = format!("change the code, the spec or the config yourself, then: {resume}");
    let flag = if cli == Some(Cli::Codex) {
        "--sandbox workspace-write"
    } else {
        "--permission-mode acceptEdits"
    };
    let let_it_write = format!(
        "let the CLI edit files, in its settings or with `{flag}` in `executor_cli`, then: {resume}"
    );
    let mut options = match reason {
        Reason::MaxIterations => {
            vec![format!("allow as many repairs again: {resume}"), hint, by_hand]
        }
        Reason::TimeLimit => vec![format!("allow as much time again: {resume}"), hint],
        Reason::UnfamiliarFailure => {
            vec![hint, by_hand, format!("allow two more repairs: {resume}")]
        }
        Reason::BulkChange => vec![format!("allow it: {resume} --approve"), by_hand],
        Reason::TestsChanged => vec![hint, by_hand],
        Reason::Unchecked => vec![
            format!("if you have checked that yourself: skillopt spec accept {id}"),
            format!("add a test or a check, and name it in the spec, then: {resume}"),
            hint,
        ],
        Reason::ChangedMeanwhile => {
            vec![
                format!("if that was you, keep it: {resume} --approve"),
                format!("put it back, and keep copies: {resume}"),
            ]
        }
        Reason::UsageLimit => vec![format!("when the limit has reset: {resume}")],
        Reason::Budget => {
            vec![format!("wait until tomorrow, or raise `budget` in config.yaml, then: {resume}")]
        }
        Reason::Auth => vec![format!("log in again or fix the key, then: {resume}")],
        Reason::Permission => vec![let_it_write.clone()],
        Reason::ExecutorFailed => {
            vec![format!(
                "check that `executor_cli` works by hand, or raise `session_timeout_seconds`, then: {resume}"
            )]
        }
        Reason::MissingTool => {
            vec![format!("install it, or fix the command in config.yaml, then: {resume}")]
        }
    };
    if reason.may_be_due_to_a_test() {
        options.push(format!(
            "if a test is wrong, let the next repair change tests: {resume} --approve"
        ));
    }
    // A model that knows that it may not write does not try, and so is never refused.
    if cli.is_some() && reason == Reason::UnfamiliarFailure && !record.has_changed_files() {
        options.insert(0, let_it_write);
    }
    options.push(format!("give up and take back the run's changes: skillopt spec undo {id}"));
    let progress = format!(
        "{} of {} done, {} made",
        record.steps_done,
        count(record.plan.steps.len(), "step"),
        count(record.repairs(), "repair")
    );
    Brief { reason, state: record.stage.state(), progress, cause, options }
}
