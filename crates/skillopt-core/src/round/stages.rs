//! A round on one skill, stage by stage. Each stage lives in the module that it names.

use super::context::Context;
use super::plan::Fitted;
use super::reading::Reading;
use super::record::Experiment;
use super::resume::Identity;
use super::trail::Trail;
use super::verdict::End;
use super::{
    Round, Stop, Subject, draft, edit, needs, plan, record, source, start, trial, variants, verdict,
};
use crate::history::{History, Writer};
use crate::replay::Harness;
use crate::{Limits, Optimizer, Report, Skill};

/// What is settled before anything is read or spent.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub round: &'a Round,
    pub history: &'a History,
    pub identity: &'a Identity,
}

impl Optimizer {
    /// Runs a round on `skill`. One that is skipped has a report too.
    pub(crate) async fn run_round(
        &self,
        skill: Skill,
        round: &Round,
        limits: Limits,
    ) -> crate::Result<Report> {
        self.run(skill, round, limits).await.or_else(Stop::report)
    }

    /// Makes sure that a round may run, and brings the findings up to date for it.
    async fn run(&self, skill: Skill, round: &Round, limits: Limits) -> Result<Report, Stop> {
        let (history, writer) = start::open(&self.workspace, &skill, round)?;
        let subject = self.subject(skill, limits)?;
        start::check_ready(&subject, &history, round)?;
        let (identity, subject) = self.identify(subject, &history, round);
        start::check_daily_limit(&self.workspace, &subject, &identity)?;
        let start = Start { round, history: &history, identity: &identity };
        let subject = variants::with_copies(subject, &history, round);
        let (subject, reading) = self.read_moments(subject, start).await?;
        let subject = self.for_description(subject, &history, round)?;
        let (subject, reading) = self.write_variants(subject, start, reading).await?;
        let report =
            self.try_edit(&subject, start, &reading, writer).await.or_else(Stop::report)?;
        Ok(reading.added_to(report))
    }

    /// Chooses what to work on, fits that to the budget, runs the experiment and records it. A dry
    /// run has no `writer`.
    async fn try_edit(
        &self,
        subject: &Subject,
        start: Start<'_>,
        reading: &Reading,
        writer: Option<Writer<'_>>,
    ) -> Result<Report, Stop> {
        let source = source::choose(
            subject,
            start.history,
            start.round,
            reading.is_pending,
            start.identity.seed,
        )?;
        let (Subject { skill, live, .. }, trail) = (subject, Trail::default());
        let followed = trail.following(self);
        let session = followed
            .session_after(reading.spent, start.identity.checkpoint(&self.workspace, skill)?);
        let harness =
            Harness::new(&followed, skill, [live, live]).choosing_from(subject.listing.as_ref());
        let context = &self.context(subject, &source, start, reading.spent, &session, &harness);

        if let Some(refused) = edit::guard_supplied(context, writer.as_ref())? {
            return record::write(context, Experiment::ended(refused), writer, None);
        }
        let fitted = plan::fit(context, self.check_programs(skill.name()))?;
        let Some(mut writer) = writer else { return Ok(record::dry_run(context, fitted.plan)) };
        start::begin(context, &fitted, start.identity, &mut writer)?;
        let alive = trail.begin(skill, context.number, self.workspace.now());
        let experiment = experiment(context, &fitted, &writer).await;
        record::write(context, experiment, Some(writer), alive)
    }
}

/// The stages that call models. One that cannot go on gives the round's end, and the rest are
/// left out.
async fn experiment(context: &Context<'_>, fitted: &Fitted, writer: &Writer<'_>) -> Experiment {
    let allowed = edit::check_supplied_against_rules(context, writer).await;
    let check = after(&allowed, |()| needs::hold_replays_to(context)).await;
    let edit = after(&check, |_| draft::find_edit(context, fitted, writer)).await;
    let before_gate = context.evaluator.replays();
    let trial = after(&edit, |edit| trial::run_gate(context, edit, fitted)).await;
    let gate_replays = context.evaluator.replays() - before_gate;
    let end = after(&trial, |trial| verdict::decide(context, trial, fitted)).await;
    Experiment {
        plan: Some(fitted.plan.clone()),
        check: check.ok().flatten(),
        edit: edit.ok(),
        trial: trial.ok(),
        gate_replays,
        end: end.unwrap_or_else(|early| *early),
    }
}

/// Runs `stage` on the result of the one before, unless that has ended the round.
async fn after<'a, T, U, F>(
    earlier: &'a Result<T, Box<End>>,
    stage: impl FnOnce(&'a T) -> F,
) -> Result<U, Box<End>>
where
    F: Future<Output = Result<U, Box<End>>>,
{
    stage(earlier.as_ref().map_err(Clone::clone)?).await
}
