//! Puts what the gate found into the report, in plain words.

use skillopt_eval::Compared;
use skillopt_eval::gate::{Cause, Verdict};
use skillopt_store::text::count;

use super::source::Source;
use super::{Harm, MetricChange, Outcome, Reason, Report, Subject, Unanswered};
use crate::evidence::is_test;
use crate::history::rounded;

pub const OVERLAP: &str = "Too few cases to keep them apart: the proposer's and the gate's \
                           overlapped, so a gain may not carry over to new cases.";

/// Fills in the scores, and ends the report as a rollback unless [`win`] follows.
pub fn fill(report: &mut Report, compared: &Compared, subject: &Subject, source: &Source) {
    let comparison = &compared.comparison;
    let (before, after, [low, high]) =
        (comparison.baseline, comparison.candidate, comparison.interval);
    (report.baseline_score, report.candidate_score) = (Some(rounded(before)), Some(rounded(after)));
    report.interval = Some(comparison.interval.map(rounded));
    let rows = subject.metrics.iter().zip(&comparison.metrics).map(|(metric, both)| MetricChange {
        name: metric.name().to_owned(),
        weight: rounded(metric.weight()),
        baseline_score: rounded(both[0]),
        candidate_score: rounded(both[1]),
    });
    report.metrics = rows.collect();
    let [baseline, candidate] =
        [false, true].map(|side| compared.side(side).map(|it| it.answer.unanswered).sum());
    report.unanswered_tool_calls = Unanswered { baseline, candidate };
    report.cases = comparison.cases;
    let cases = subject.evidence.pick(&source.split.gate, source.step());
    let harmed = comparison.harmed.iter().map(|harm| Harm {
        case: cases[harm.case].id.clone(),
        metric: subject.metrics[harm.metric].name().into(),
    });
    report.harmed = harmed.collect();
    if compared.was_cut_short {
        report.notes.push("The round's budget ended the replays early.".into());
    }

    // What was shown, and no more: a step is not a finished task.
    let better = if compared.is_stepwise { "a better next step" } else { "a better answer" };
    let real = if cases.iter().any(|case| is_test(case)) { "" } else { "real " };
    let aimed = match source.step() {
        Some(_) => "the cases where the need applies",
        None => "the cases that users complained of",
    };
    let finding = match comparison.cause {
        Cause::GainProven => format!("the edit gives {better}, by more than chance can explain"),
        Cause::ComplaintsFixed => format!("the edit gives {better} in {aimed}, and the rest hold"),
        Cause::NoLossProven => "the skill does as well without that rule".into(),
        Cause::BeyondMaxDrop => {
            format!(
                "the measured score fell by more than the {}% allowed",
                rounded(subject.limits.max_drop * 100.0)
            )
        }
        Cause::MetricWrecked(at) => {
            format!("the edit wrecks the metric {}", subject.metrics[at].name())
        }
        Cause::PraisedWrecked => "the edit wrecks the cases that users praised".into(),
        Cause::ComplaintsWrecked => format!("the edit makes {aimed} worse"),
        Cause::NoDifference => "the edit made no difference".into(),
        _ if comparison.verdict == Verdict::Worse => "the edit does harm".into(),
        _ => "the difference could be chance".to_owned(),
    };
    report.summary = format!(
        "{finding}. The score went from {before:.2} to {after:.2} on {} {real}cases; the true \
         change is likely between {low:+.2} and {high:+.2}.",
        comparison.cases
    );
    if comparison.verdict != Verdict::Better {
        let reason =
            if comparison.verdict == Verdict::Worse { Reason::Worse } else { Reason::Unproven };
        report.end(Outcome::RolledBack, reason, format!("Rolled back: {}", report.summary));
    }
}

/// Ends the report of a proven edit.
pub fn win(report: &mut Report, why_staged: Option<String>) {
    let name = report.skill.clone().unwrap_or_default();
    if let Some(why) = why_staged {
        report.end(
            Outcome::Staged,
            Reason::Better,
            format!("Staged for review: {}", report.summary),
        );
        report.notes.push(format!("It is not live yet, because {why}."));
        report.hint = Some(review(&name));
    } else {
        report.end(Outcome::Kept, Reason::Better, format!("Kept: {}", report.summary));
        report.hint = Some(format!("`skillopt rollback {name}` undoes it"));
    }
}

/// Says why a rolled back edit could show no gain, which is no fault of the edit's.
pub fn not_reproduced(report: &mut Report) {
    let (name, round) = (report.skill.as_deref().unwrap_or_default(), report.round.unwrap_or(0));
    report.hint = Some(format!(
        "`skillopt diff {name} --round {round}` shows the edit, if you want to make it yourself"
    ));
    let note = "The live version did not make the mistake again, not even in the cases that had \
                it, so no edit could show a gain. Another round on these cases is unlikely to.";
    report.notes.push(note.into());
}

/// Ends the report of an edit that mends its own evidence, in so many cases, and harms no other.
pub fn suggest(report: &mut Report, mended: usize) {
    let summary = format!(
        "Staged as a suggestion: the edit mends the {} in which the fault showed, and does no harm \
         in {} others. The fault hardly comes up in those, so a gain is not proven.",
        count(mended, "case"),
        report.cases
    );
    report.end(Outcome::Staged, Reason::Suggested, summary);
    report.hint = Some(review(report.skill.as_deref().unwrap_or_default()));
}

fn review(name: &str) -> String {
    format!("`skillopt accept {name}` makes it live; `skillopt reject {name}` drops it")
}
