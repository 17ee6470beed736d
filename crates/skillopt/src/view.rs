//! Results as people read them.

use skillopt_core::{Outcome, Plan, Report};
use skillopt_store::text::{count, one_line};

use crate::out::{self, BAD, BOLD, DIM, GOOD, NOTICE, PLAIN};

/// A round: the verdict, what was wrong, what was tried, what it scored, and what to do next.
pub fn report(report: &Report) {
    details(report);
    if let (None, Some(hint)) = (&report.error, &report.hint) {
        out::next(hint);
    }
}

/// The same without the next step.
pub fn details(report: &Report) {
    if let Some(skill) = &report.skill {
        let number = report.round.map(|number| format!(", round {number}")).unwrap_or_default();
        out::styled(BOLD, format_args!("{skill}{number}"));
    }
    let colour = match report.outcome {
        Outcome::Kept | Outcome::Staged => GOOD,
        Outcome::Failed => BAD,
        _ => NOTICE,
    };
    out::styled(colour.bold(), &report.summary);
    if let Some(score) =
        report.measured_score.filter(|score| Some(*score) != report.candidate_score)
    {
        out::line(format_args!("Measured afresh, the new version scores {score:.2}."));
    }
    report.notes.iter().map(out::hint).for_each(out::line);
    out::line("");
    for (label, text) in [
        ("Need:      ", &report.need),
        ("Check:     ", &report.check),
        ("Diagnosis: ", &report.diagnosis),
        ("Hypothesis:", &report.hypothesis),
    ] {
        text.as_ref().inspect(|text| out::line(format_args!("{label} {}", one_line(text))));
    }
    if let Some(text) = &report.diff {
        out::line("");
        diff(text);
        if let Some(tokens) = report.added_tokens {
            out::styled(
                out::DIM,
                format_args!("About {tokens:+} tokens in each turn that reads the file"),
            );
        }
        out::line("");
    }
    if let (Some(before), Some(after)) = (report.baseline_score, report.candidate_score) {
        let rows = report
            .metrics
            .iter()
            .map(|m| (m.name.as_str(), Some(m.weight), m.baseline_score, m.candidate_score));
        let rows =
            rows.chain([("Score", None, before, after)]).map(|(name, weight, before, after)| {
                let weight = weight.map(|weight| format!("{weight:.2}")).unwrap_or_default();
                let numbers =
                    [format!("{before:.2}"), format!("{after:.2}"), out::signed(after - before)];
                [name.to_owned(), weight].into_iter().chain(numbers).collect()
            });
        out::table(&["Metric", ">Weight", ">Before", ">After", ">Change"], rows);
        out::line("");
    }
    if let (None, Some(planned)) = (report.round, &report.plan) {
        plan(planned);
    }
    if report.round.is_some() {
        out::styled(DIM, report.cost());
    }
}

fn plan(plan: &Plan) {
    if plan.drafts > 0 {
        out::line(format_args!(
            "Drafts:   up to {}, from {}",
            plan.drafts,
            count(plan.proposer_cases, "case")
        ));
    }
    let Plan { min_replays, max_replays, gate_cases, .. } = plan;
    out::line(format_args!(
        "Gate:     {min_replays} to {max_replays} replays, on up to {gate_cases} cases"
    ));
    out::line(format_args!("At least: {}", plan.min_cost));
    out::line(format_args!("At most:  {}\n", plan.max_cost));
}

/// A unified diff, in colour.
pub fn diff(text: &str) {
    for line in text.lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => DIM,
            _ => PLAIN,
        };
        out::styled(style, line);
    }
}
