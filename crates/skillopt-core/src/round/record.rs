//! Makes one record of what the stages found, journals it and, if the edit is kept, makes it live.

use std::collections::BTreeSet;

use skillopt_eval::Compared;
use skillopt_store::fs::Lock;

use super::context::Context;
use super::edit::NotedEdit;
use super::trial::Trial;
use super::verdict::End;
use super::{Stop, Subject};
use crate::history::{Event, Finished, Remark, Swap, Writer, discard_work, rounded, store_failure};
use crate::{
    Document, Harm, MetricChange, Origin, Outcome, Plan, Reason, Report, Result, Unanswered,
};

/// Fewer replays at the need's step say too little about how well it is met.
const FEWEST_FOR_SHORTFALL: usize = 6;

/// What each stage gave, as far as the round got.
#[derive(Default)]
pub(super) struct Experiment {
    pub plan: Option<Plan>,
    /// How replays were held to the round's need, in words.
    pub check: Option<String>,
    pub edit: Option<NotedEdit>,
    pub trial: Option<Trial>,
    pub gate_replays: usize,
    pub end: End,
}

impl Experiment {
    /// One that ended before it was planned.
    pub fn ended(end: End) -> Self {
        Self { end, ..Self::default() }
    }
}

pub(super) fn dry_run(context: &Context<'_>, plan: Plan) -> Report {
    let Context { source, .. } = context;
    Report {
        plan: Some(plan),
        origin: source.origin,
        overlapped: source.split.overlapped,
        finding: source.finding().cloned(),
        need: source.need().map(|(need, _)| need.clone()),
        ..Report::skipped(Reason::DryRun, "this is a dry run", "run it without --dry-run")
    }
}

/// With no `writer`, it only gives the report. The round counts as running while `alive` is held.
pub(super) fn write(
    context: &Context<'_>,
    mut experiment: Experiment,
    writer: Option<Writer<'_>>,
    alive: Option<Lock>,
) -> Result<Report, Stop> {
    let Context { subject: Subject { skill, live, .. }, workspace, source, .. } = context;
    let mut record = finished(context, &experiment);
    let Some(mut writer) = writer else {
        return Ok(Report { round: None, timestamp: None, ..record.report });
    };
    writer.store(live)?;
    let is_journalled = match &experiment.end.winner {
        Some(winner) => make_live(&mut writer, live, &winner.text, &record),
        None => Ok(false),
    };
    if let Err(error) = &is_journalled {
        let failed = End::failed(Report::failed(Reason::of(error), error));
        experiment.end = End { winner: experiment.end.winner.take(), ..failed };
        record = finished(context, &experiment);
    }
    if is_journalled != Ok(true) {
        writer.append(Event::Finished(Box::new(record.clone())))?;
    }
    // Only now has it a verdict to show. Not every system can remove a file that is open.
    drop(alive);
    if let Err(error) = discard_work(skill) {
        tracing::warn!("{error}");
    }
    let End { error, failure_lasts, .. } = experiment.end;
    let error = error.map(|it| it.clone().with_cause(workspace.redactor.text(it.cause())));
    if let Some(Err(lost)) =
        error.as_ref().map(|it| store_failure(skill, context.number, it.cause()))
    {
        tracing::debug!("the cause is not stored: {lost}");
    }
    Ok(Report {
        error,
        failure_lasts,
        // A need is often in the user's own words, which only the journal must do without.
        need: source.need().map(|(need, _)| need.clone()),
        ..record.report
    })
}

/// Writes a kept edit together with its record, and gives whether it was one. A staged edit too
/// fails if the skill is no longer the text that it was `tested` against.
fn make_live(
    writer: &mut Writer<'_>,
    tested: &Document,
    winner: &Document,
    record: &Finished,
) -> Result<bool> {
    let current = writer.live(&tested.version())?;
    if record.report.outcome != Outcome::Kept {
        return Ok(false);
    }
    let kept = Finished { swap: Some(Swap::new(&current, winner)), ..record.clone() };
    writer.swap(&current, winner, Event::Finished(Box::new(kept))).map(|()| true)
}

fn finished(context: &Context<'_>, experiment: &Experiment) -> Finished {
    let (Subject { live, evidence, .. }, end) = (context.subject, &experiment.end);
    let compared = experiment.trial.as_ref().map(|trial| &trial.compared);
    let edit = experiment.edit.as_ref().or(end.refused.as_ref().map(|(edit, _)| edit));
    let before = compared.map(|compared| context.gate_score(live, compared, 0));
    let remarks = [
        context.source.split.overlapped.then_some(Remark::Overlapped),
        context.has_unchecked_rules().then_some(Remark::RulesUnchecked),
        compared.is_some_and(|it| it.was_cut_short).then_some(Remark::CutShort),
        end.remark.clone(),
        compared
            .filter(|_| end.winner.is_some() && context.source.finding().is_some())
            .and_then(shortfall),
    ];
    let from_models = context.session.notes().into_iter().map(Remark::Text);
    let mut record = Finished {
        report: report(context, experiment, edit),
        ending: end.ending.clone(),
        remarks: remarks.into_iter().flatten().chain(from_models).collect(),
        change: edit.map(|edit| edit.change.clone()).unwrap_or_default(),
        swap: None,
        baselines: before
            .into_iter()
            .chain(end.winner.iter().map(|it| it.baseline.clone()))
            .filter(|_| context.subject.listing.is_none())
            .collect(),
        evidence: evidence.digest.clone(),
        case_count: evidence.count,
        seen: seen(context),
        replayed: distinct(compared.iter().flat_map(|it| &it.answers).map(|answer| &answer.case)),
        near_miss: compared.is_some_and(|it| it.comparison.near_miss),
        moments: end.winner.as_ref().map(|winner| winner.moments.clone()),
    };
    record.put_in_words();
    record
}

/// An edit can be better than before, and still miss its need a third of the time or more.
fn shortfall(Compared { need_met, .. }: &Compared) -> Option<Remark> {
    let (met, of) = (need_met.iter().filter(|&&it| it).count(), need_met.len());
    (of >= FEWEST_FOR_SHORTFALL && 3 * met <= 2 * of).then_some(Remark::FallsShort { met, of })
}

fn report(context: &Context<'_>, experiment: &Experiment, edit: Option<&NotedEdit>) -> Report {
    let (Context { subject, source, .. }, end) = (context, &experiment.end);
    let unchecked = context.has_unchecked_rules().then(|| "immutable_rules".into());
    Report {
        skill: Some(subject.skill.name().into()),
        round: Some(context.number),
        outcome: end.outcome,
        reason: end.reason,
        timestamp: Some(context.workspace.now()),
        origin: source.origin,
        finding: source.finding().cloned(),
        need: source.need().map(|(need, _)| context.for_the_log(need)),
        check: experiment.check.clone(),
        diagnosis: edit.and_then(|edit| edit.diagnosis.clone()),
        hypothesis: edit.map(|edit| edit.hypothesis.clone()),
        diff: edit.and_then(|edit| edit.diff.clone()),
        added_tokens: edit.and_then(|edit| edit.added_tokens),
        guard: end.refused.as_ref().map(|(_, guard)| *guard),
        measured_score: end.winner.as_ref().and_then(|winner| winner.measured_score),
        replays: experiment.gate_replays,
        other_replays: context.evaluator.replays() - experiment.gate_replays,
        overlapped: source.split.overlapped,
        checks_not_run: unchecked.into_iter().collect(),
        baseline_version: Some(subject.live.version()),
        candidate_version: edit.and_then(|edit| edit.version.clone()),
        seed: Some(context.seed.0),
        spent: context.earlier.plus(context.session.spent()),
        plan: experiment.plan.clone(),
        ..experiment.trial.as_ref().map(|it| scores(context, &it.compared)).unwrap_or_default()
    }
}

/// The gate's part of the report.
fn scores(Context { subject, source, .. }: &Context<'_>, compared: &Compared) -> Report {
    let comparison = &compared.comparison;
    let rows = subject.metrics.iter().zip(&comparison.metrics).map(|(metric, both)| MetricChange {
        name: metric.name().to_owned(),
        weight: rounded(metric.weight()),
        baseline_score: rounded(both[0]),
        candidate_score: rounded(both[1]),
    });
    let cases = subject.evidence.pick(&source.split.gate, source.step());
    let harmed = comparison.harmed.iter().map(|harm| Harm {
        case: cases[harm.case].id.clone(),
        metric: subject.metrics[harm.metric].name().into(),
    });
    let [baseline, candidate] =
        [false, true].map(|side| compared.side(side).map(|it| it.answer.unanswered).sum());
    Report {
        baseline_score: Some(rounded(comparison.baseline)),
        candidate_score: Some(rounded(comparison.candidate)),
        interval: Some(comparison.interval.map(rounded)),
        metrics: rows.collect(),
        harmed: harmed.collect(),
        cases: comparison.cases,
        unanswered_tool_calls: Unanswered { baseline, candidate },
        ..Report::default()
    }
}

/// The cases that the proposer read.
fn seen(Context { subject: Subject { evidence, .. }, source, .. }: &Context<'_>) -> Vec<String> {
    let shown = source.shown(evidence).into_iter().filter(|_| source.origin == Origin::Proposed);
    let turns = shown.map(|moment| &evidence.turns[moment.turn]);
    distinct(turns.chain(evidence.pick(&source.split.seen, None)).map(|case| &case.id))
}

fn distinct<'a>(ids: impl Iterator<Item = &'a String>) -> Vec<String> {
    ids.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}
