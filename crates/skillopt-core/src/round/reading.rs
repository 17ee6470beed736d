//! Has a model read the skill's new moments, so that the round works on today's findings.

use skillopt_model::session::{Checkpoint, Next};

use super::stages::Start;
use super::{Round, Stop, Subject, edit, plan, source, start};
use crate::config::metric::Method;
use crate::replay::Harness;
use crate::{Job, Optimizer, Report, Spent, findings};

/// How the reading went.
#[derive(Default)]
pub(super) struct Reading {
    /// Whether there are moments that a round would read, and this one has not.
    pub is_pending: bool,
    pub spent: Spent,
    /// Why some moments could not be read.
    trouble: Option<String>,
}

impl Reading {
    /// With the cost of more work before the round.
    pub fn plus(self, more: Spent) -> Self {
        Self { spent: self.spent.plus(more), ..self }
    }

    /// A round that began has counted the reading's cost already.
    pub fn added_to(self, report: Report) -> Report {
        let note = self.trouble.map(|why| format!("Some moments could not be read: {why}."));
        Report {
            spent: if report.round.is_some() { report.spent } else { self.spent },
            notes: report.notes.into_iter().chain(note).collect(),
            ..report
        }
    }
}

impl Optimizer {
    /// Gives the subject as it is after the reading.
    pub(super) async fn read_moments(
        &self,
        subject: Subject,
        start: Start<'_>,
    ) -> Result<(Subject, Reading), Stop> {
        let Start { round, history, identity } = start;
        // A round on a finding that has been read spends its budget on that one.
        let groups = subject.groups(history);
        let named = round.finding.as_ref().and_then(|id| groups.named(id));
        let is_read = named.is_some_and(|finding| finding.need.is_some());
        let is_pending = !identity.is_resumed
            && self.reads_for(&subject, round)
            && !groups.unread.is_empty()
            && !is_read;
        if !is_pending || round.dry_run || self.could_follow(&subject, start).is_none() {
            return Ok((subject, Reading { is_pending, ..Reading::default() }));
        }
        start::check_can_keep(&self.workspace, &subject.skill)?;
        let session = self.session(Checkpoint::default());
        let failure = findings::read(&session, &subject, round.finding.as_deref()).await.err();
        let spent = session.spent();
        drop(session);
        if let Some(failure) = failure.as_ref().filter(|it| it.next() == Next::Stop) {
            return Err(Report { spent, ..Report::from_failure(failure) }.into());
        }
        let trouble = failure.map(|it| self.workspace.redactor.text(it.error().cause()).into());
        let subject = self.subject(subject.skill, subject.limits)?;
        Ok((subject, Reading { is_pending: false, spent, trouble }))
    }

    /// The plan of the round that could follow a reading. With none, nothing is read, and the
    /// round's own stages say what is in the way.
    pub(super) fn could_follow(&self, subject: &Subject, start: Start<'_>) -> Option<plan::Fitted> {
        let Subject { skill, live, .. } = subject;
        let source =
            source::choose(subject, start.history, start.round, true, start.identity.seed).ok()?;
        let session = self.session(start.identity.checkpoint(&self.workspace, skill).ok()?);
        let harness =
            Harness::new(self, skill, [live, live]).choosing_from(subject.listing.as_ref());
        let context = self.context(subject, &source, start, Spent::default(), &session, &harness);
        match edit::guard_supplied(&context, None) {
            Ok(None) => plan::fit(&context, self.check_programs(skill.name())).ok(),
            _ => None,
        }
    }

    /// Whether there is a model to read moments unasked. A very small one is not trusted over the
    /// rules.
    pub(crate) fn can_read(&self) -> bool {
        self.models.get(Job::Judge).is_ok_and(|judge| !judge.profile().compact)
    }

    /// A supplied text has a use for findings only if it is scored on their needs.
    fn reads_for(&self, subject: &Subject, round: &Round) -> bool {
        let asks_needs = self.scorer.is_none()
            && subject.metrics.iter().any(|it| matches!(it.method(), Method::Need));
        self.can_read() && (round.candidate.is_none() || round.finding.is_some() || asks_needs)
    }
}
