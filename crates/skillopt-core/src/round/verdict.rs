//! Puts what the gate found into the report, in plain words.

use super::compare::Compared;
use super::{MetricChange, Outcome, Reason, Report, Subject};
use crate::history::rounded;
use crate::{Cause, Verdict};

pub const OVERLAP: &str = "Too few cases to keep them apart: the proposer's and the gate's \
                           overlapped, so a gain may not carry over to new cases.";
const BLIND: &str = "The edit changes which tools are called, and the recordings could not answer \
                     many of the calls. To test it on the real agent, set `replay.command` in \
                     skillopt.toml.";

/// Fills in the scores, and ends the report as a rollback unless [`win`] follows.
pub fn fill(report: &mut Report, compared: &Compared, subject: &Subject) {
    let comparison = &compared.comparison;
    let (before, after, [low, high]) =
        (comparison.baseline, comparison.candidate, comparison.interval);
    (report.baseline_score, report.candidate_score) = (Some(rounded(before)), Some(rounded(after)));
    report.interval = Some(comparison.interval.map(rounded));
    let rows = subject.metrics.iter().zip(&comparison.metrics).map(|(metric, both)| MetricChange {
        name: metric.name.clone(),
        weight: rounded(metric.weight),
        baseline_score: rounded(both[0]),
        candidate_score: rounded(both[1]),
    });
    report.metrics = rows.collect();
    let [baseline, candidate] = compared.unanswered();
    report.unanswered_tool_calls = super::Unanswered { baseline, candidate };
    report.notes.extend(compared.is_blind().then(|| BLIND.into()));

    let finding = match comparison.cause {
        Cause::GainProven => "the edit helps, by more than chance can explain".into(),
        Cause::ComplaintsFixed => {
            "the edit mends the cases that users complained of, and the rest hold".into()
        }
        Cause::NoLossProven => "the skill does as well without that rule".into(),
        Cause::BeyondMaxDrop => {
            format!(
                "the measured score fell by more than the {}% allowed",
                rounded(subject.limits.max_drop * 100.0)
            )
        }
        Cause::MetricWrecked(at) => {
            format!("the edit wrecks the metric {}", subject.metrics[at].name)
        }
        Cause::PraisedWrecked => "the edit wrecks the cases that users praised".into(),
        Cause::ComplaintsWrecked => {
            "the edit makes the cases that users complained of worse".into()
        }
        Cause::NoDifference => "the edit made no difference".into(),
        _ if comparison.verdict == Verdict::Worse => "the edit does harm".into(),
        _ => "the difference could be chance".to_owned(),
    };
    report.summary = format!(
        "{finding}. The score went from {before:.2} to {after:.2} on {} cases; the true change is \
         likely between {low:+.2} and {high:+.2}.",
        comparison.cases
    );
    if comparison.verdict != Verdict::Better {
        let reason =
            if comparison.verdict == Verdict::Worse { Reason::Worse } else { Reason::Unproven };
        report.end(Outcome::RolledBack, reason, format!("Rolled back: {}", report.summary));
    }
}

/// Ends the report of a proven edit.
pub fn win(report: &mut Report, why_staged: Option<&str>) {
    let name = report.skill.clone().unwrap_or_default();
    if let Some(why) = why_staged {
        report.end(
            Outcome::Staged,
            Reason::Better,
            format!("Staged for review: {}", report.summary),
        );
        report.notes.push(format!("It is not live yet, because {why}."));
        report.hint = Some(format!(
            "`skillopt accept {name}` makes it live; `skillopt reject {name}` drops it"
        ));
    } else {
        report.end(Outcome::Kept, Reason::Better, format!("Kept: {}", report.summary));
        report.hint = Some(format!("`skillopt rollback {name}` undoes it"));
    }
}
