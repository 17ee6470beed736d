//! What comes before a round's experiment: the day's limit, reading new moments, and the choice of
//! what to work on.

use skillopt_model::budget::Amount;
use skillopt_model::session::{Checkpoint, Next, Seed};
use skillopt_store::fs;
use skillopt_store::text::count;

use super::experiment::{self, Setting};
use super::resume::Identity;
use super::{Reason, Report, Round, Subject, skip, source};
use crate::history::{History, Writer};
use crate::metric::Method;
use crate::replay::Harness;
use crate::{Job, Mode, Optimizer, Result, Spent, findings};

pub(super) fn at_limit(limits: &crate::Limits) -> Report {
    if let Some(ban) = limits.ban() {
        return skip(Reason::DailyLimit, &ban, "change SOUL.md if rounds may run");
    }
    let limit = limits.max_rounds_per_day as usize;
    let why = format!("the limit is {} a day", count(limit, "round"));
    skip(Reason::DailyLimit, &why, "wait for tomorrow, or raise `max_rounds_per_day` in SOUL.md")
}

impl Optimizer {
    /// Runs the round, or only plans it if there is no `writer`.
    pub(super) async fn start(
        &self,
        mut subject: Subject,
        history: &History,
        writer: Option<Writer<'_>>,
        round: &Round,
    ) -> Result<Report> {
        if let Some(id) = round.finding.as_ref().filter(|id| !subject.has_finding(id)) {
            return Err(findings::no_such_finding(id));
        }
        let identity = &Identity::of(self, &mut subject, history, round);
        let (today, limit) =
            (self.workspace.ledger().day()?.rounds, subject.limits.max_rounds_per_day as usize);
        if today.len() >= limit && !today.contains(&identity.ledger_id(&subject.skill)) {
            return Ok(at_limit(&subject.limits));
        }
        let attempt = async |subject: &Subject, will_read, earlier, writer| {
            let source = &match source::choose(subject, history, round, will_read, identity.seed) {
                Ok(source) => source,
                Err(why) => {
                    return Ok(skip(Reason::NothingToImprove, why, "new cases may change that"));
                }
            };
            let setting = Setting {
                subject,
                history,
                identity,
                source,
                earlier,
                unattended: round.unattended,
                vouched: round.vouched && round.candidate.is_some() && !round.unattended,
            };
            experiment::run(self, setting, writer).await
        };
        let will_read = !identity.is_resumed
            && self.reads_for(&subject, round)
            && !subject.groups(history).unread.is_empty();
        // Nothing is read for a round that could not follow.
        let may_read = will_read && writer.is_some();
        if !may_read
            || attempt(&subject, true, Spent::default(), None).await?.reason != Reason::DryRun
        {
            return attempt(&subject, will_read, Spent::default(), writer).await;
        }

        self.check_can_keep(&subject)?;
        let session = self.session(Checkpoint::default());
        let failure = findings::read(&session, &subject, round.finding.as_deref()).await.err();
        let spent = session.spent();
        drop(session);
        let mut report = Report { spent, ..Report::default() };
        match &failure {
            Some(failure) if failure.next() == Next::Stop => report.fail_with(failure),
            _ => {
                let subject = self.subject(subject.skill, subject.limits)?;
                report = attempt(&subject, false, spent, writer).await?;
                report.spent = if report.round.is_some() { report.spent } else { spent };
                report.notes.extend(failure.map(|it| {
                    let why = self.workspace.redactor.text(it.error().cause());
                    format!("Some moments could not be read: {why}.")
                }));
            }
        }
        Ok(report)
    }

    /// A win that cannot go live is not worth paying for.
    pub(super) fn check_can_keep(&self, Subject { skill, .. }: &Subject) -> Result<()> {
        if self.workspace.mode(skill) == Mode::Auto {
            fs::check_writable(skill.file())
        } else {
            Ok(())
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

    pub(super) fn checks_rules(&self, subject: &Subject) -> bool {
        subject.limits.needs_check() && self.models.has(Job::Judge)
    }

    /// Finds a command or a host that would fail every replay of the skill.
    pub(crate) fn check_programs(&self, skill: &str) -> Result<()> {
        self.check_commands(Some(skill)).and_then(|()| self.check_replayer())
    }

    /// The room that the barest round on the skill takes, or why it has nothing to work on. The
    /// inner error is what would keep that round from starting.
    pub(crate) fn least_round(
        &self,
        subject: &Subject,
        history: &History,
    ) -> Result<Result<Amount>, &'static str> {
        let mut source = source::choose(subject, history, &Round::worst(), false, Seed(0))?;
        if self.can_read() {
            source.unread = subject.groups(history).unread;
        }
        let Subject { skill, live, metrics, evidence, .. } = subject;
        let (session, harness) =
            (self.session(Checkpoint::default()), Harness::new(self, skill, [live, live]));
        let evaluator = harness.evaluator(&session, metrics, &evidence.turns);
        Ok(self.quote(subject, &source, &session, &evaluator).map(|quote| quote.least()))
    }
}
