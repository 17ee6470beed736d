//! The stages of a round, from its plan to its entry in the journal.

use std::collections::BTreeSet;

use skillopt_eval::gate::Verdict;
use skillopt_eval::{Evaluator, Need, Untestable};
use skillopt_model::session::{Seed, Session};
use skillopt_store::fs::Lock;

use super::plan::{self, Fitted};
use super::rare::OnEvidence;
use super::resume::{Identity, discard_work};
use super::source::{Candidate, Source};
use super::trail::Trail;
use super::{Origin, Outcome, Reason, Report, Subject, answers, skip, verdict};
use crate::guard::{self, Change, Doubt, Guards, Refusal};
use crate::history::{Event, Finished, History, Swap, Writer, Yardstick};
use crate::replay::Harness;
use crate::{Document, Failure, Guard, Mode, Optimizer, Result, Spent};

/// What a round has settled before its experiment begins.
pub(super) struct Setting<'a> {
    pub subject: &'a Subject,
    pub history: &'a History,
    pub identity: &'a Identity,
    pub source: &'a Source,
    /// What reading its moments has cost.
    pub earlier: Spent,
    pub unattended: bool,
    /// Whether the skill's owner vouches for the edit.
    pub vouched: bool,
}

/// A round under way: what all its stages share.
pub(super) struct Experiment<'a> {
    pub optimizer: &'a Optimizer,
    pub subject: &'a Subject,
    pub history: &'a History,
    pub session: &'a Session,
    pub harness: &'a Harness<'a>,
    pub evaluator: &'a Evaluator<'a>,
    pub guards: &'a Guards<'a>,
    pub source: &'a Source,
    pub seed: Seed,
    earlier: Spent,
    unattended: bool,
    vouched: bool,
}

/// Runs the round, or only plans it if there is no `writer`.
pub(super) async fn run(
    optimizer: &Optimizer,
    Setting { subject, history, identity, source, earlier, unattended, vouched }: Setting<'_>,
    writer: Option<Writer<'_>>,
) -> Result<Report> {
    let trail = Trail::default();
    let optimizer = &trail.following(optimizer);
    let Subject { skill, live, metrics, evidence, limits, .. } = subject;
    let session = &optimizer.session_after(earlier, identity.checkpoint(optimizer, skill)?);
    let harness = &Harness::new(optimizer, skill, [live, live]);
    let evaluator = &harness.evaluator(session, metrics, &evidence.turns);
    let own_lines = history.own_lines(live).into_iter().map(|(_, line)| line).collect();
    let guards = &Guards::new(live, &evidence.turns, own_lines);
    let seed = identity.seed;
    let experiment = Experiment {
        optimizer,
        subject,
        history,
        session,
        harness,
        evaluator,
        guards,
        source,
        seed,
        earlier,
        unattended,
        vouched,
    };
    let mut record = experiment.blank_record(identity.number);

    if let Some(candidate) = &source.candidate
        && let Err(refusal) = experiment.guard(&candidate.text)
    {
        experiment.refuse(&mut record, writer.as_ref(), candidate, &refusal)?;
        return match writer {
            Some(mut writer) => experiment.finish(&mut writer, record, None, None),
            None => Ok(Report { round: None, ..record.report }),
        };
    }
    let fitted = match experiment.plan()? {
        Ok(fitted) => fitted,
        Err(skipped) => return Ok(skipped),
    };
    let Some(mut writer) = writer else {
        let report = skip(Reason::DryRun, "this is a dry run", "run it without --dry-run");
        let Report { origin, overlapped, finding, need, .. } = record.report;
        return Ok(Report { plan: Some(fitted.plan), origin, overlapped, finding, need, ..report });
    };
    optimizer.check_can_keep(subject)?;
    if !session.set_aside(fitted.plan.min_cost)? {
        let why = "other rounds have taken what was left of today's caps";
        return Ok(skip(Reason::Budget, why, "try again when they have ended"));
    }
    // In this order, a round that is counted can always go on as itself after a crash.
    identity.begin(subject, &mut writer)?;
    let limit = limits.max_rounds_per_day as usize;
    if !optimizer.workspace.ledger().admit(&identity.ledger_id(skill), limit)? {
        return Ok(super::start::at_limit(limits));
    }
    if identity.is_resumed {
        optimizer.step(format!("Going on with round {}, which was interrupted", identity.number));
    }
    record.report.plan = Some(fitted.plan.clone());
    let alive = trail.begin(optimizer, skill, identity.number);
    let winner = experiment.conduct(&writer, &fitted, &mut record).await;
    let winner = winner.inspect_err(|failure| record.report.fail_with(failure)).ok().flatten();
    experiment.finish(&mut writer, record, winner, alive)
}

impl Experiment<'_> {
    fn blank_record(&self, number: u32) -> Finished {
        let (Subject { skill, live, evidence, .. }, source) = (self.subject, self.source);
        let need = source.lead.as_ref().and_then(|lead| Some((&lead.id, &lead.need.as_ref()?.0)));
        let mut report = Report {
            skill: Some(skill.name().into()),
            round: Some(number),
            origin: source.origin,
            finding: need.map(|(id, _)| id.clone()),
            need: need.map(|(_, need)| self.for_the_log(need)),
            overlapped: source.split.overlapped,
            baseline_version: Some(live.version()),
            seed: Some(self.seed.0),
            ..Report::default()
        };
        if source.split.overlapped {
            report.notes.push(verdict::OVERLAP.into());
        }
        if self.has_unchecked_rules() {
            report.checks_not_run.push("immutable_rules".into());
            report.notes.push(
                "The check against SOUL.md's immutable rules was not run: it needs a model.".into(),
            );
        }
        let shown =
            source.shown(evidence).into_iter().filter(|_| source.origin == Origin::Proposed);
        let seen = shown
            .map(|moment| &evidence.turns[moment.turn])
            .chain(evidence.pick(&source.split.seen, None));
        let seen: BTreeSet<_> = seen.map(|case| case.id.clone()).collect();
        Finished {
            report,
            seen: seen.into_iter().collect(),
            evidence: evidence.digest.clone(),
            case_count: evidence.count,
            ..Finished::default()
        }
    }

    fn has_unchecked_rules(&self) -> bool {
        self.subject.limits.has_rules() && !self.optimizer.checks_rules(self.subject)
    }

    /// Puts an edit through the guards that need no model. With a doubt, it can only be staged.
    pub fn guard(&self, edited: &Document) -> Result<Option<Doubt>, Refusal> {
        if self.vouched {
            return self.guard_vouched(edited).map(|()| None);
        }
        self.guards.check(edited)?;
        let replay = &self.optimizer.workspace.config.replay;
        let acts =
            self.optimizer.replayer.is_some() || replay.command.is_some() || replay.host.is_some();
        match self.guards.doubt(edited) {
            // Even to test it, a real agent would do what it says.
            Some(Doubt::Planted(why)) if acts => Err(Refusal::new(Guard::Planted, why)),
            doubt => Ok(doubt),
        }
    }

    fn guard_vouched(&self, edited: &Document) -> Result<(), Refusal> {
        self.guards.check_vouched(edited, self.subject.limits.rest.one_aspect)
    }

    pub async fn check_rules(&self, change: &Change) -> Result<Option<Refusal>, Failure> {
        if !self.optimizer.checks_rules(self.subject) {
            return Ok(None);
        }
        let limits = &self.subject.limits;
        self.guards.check_rules(self.session, limits, change, self.seed.derive("rules")).await
    }

    /// The plan, or the report that none fits. It is an error if a model that it needs is not set.
    fn plan(&self) -> Result<Result<Fitted, Report>> {
        let Self { optimizer, subject, session, .. } = self;
        // A mistyped command is found before it can use up one of the day's rounds.
        if let Err(error) = optimizer.check_programs(subject.skill.name()) {
            let mut report = Report { failure_lasts: true, ..Report::default() };
            report.fail(Reason::ReplayFailed, &error);
            return Ok(Err(report));
        }
        let quote = optimizer.quote(subject, self.source, session, self.evaluator)?;
        // What an interrupted run has paid for is part of the plan, and is not paid for again.
        let left = session.remaining()? + session.checkpoint().spent().amount();
        let caps = &optimizer.workspace.config.budget;
        Ok(quote.fit(left, caps, self.earlier).ok_or_else(|| {
            let (why, hint) = plan::shortage(quote.least(), left, caps);
            skip(Reason::Budget, &why, hint)
        }))
    }

    /// Finds the edit and tests it. It gives the text if that is kept or staged.
    async fn conduct(
        &self,
        writer: &Writer<'_>,
        fitted: &Fitted,
        record: &mut Finished,
    ) -> Result<Option<Document>, Failure> {
        let Subject { skill, live, .. } = self.subject;
        let Some(candidate) = self.find_edit(writer, fitted, record).await? else {
            return Ok(None);
        };
        self.describe(record, Some(writer), &candidate, true)?;

        let before = self.evaluator.replays();
        let compared = self.compare(&candidate.text, fitted).await;
        record.report.replays = self.evaluator.replays() - before;
        let compared = compared?;
        answers::store(&self.optimizer.workspace, skill, record.round(), &compared.answers)?;
        verdict::fill(&mut record.report, &compared, self.subject, self.source);
        let replayed: BTreeSet<_> = compared.answers.iter().map(|it| it.case.clone()).collect();
        record.replayed = replayed.into_iter().collect();
        record.near_miss = compared.comparison.near_miss;
        record.baselines.push(self.gate_score(live, &compared, 0));
        if compared.comparison.verdict != Verdict::Better {
            let found = self.mends_rare_fault(&candidate.text, &compared).await?;
            let Some(OnEvidence::Mended(mended)) = found else {
                found.inspect(|_| verdict::not_reproduced(&mut record.report));
                return Ok(None);
            };
            record.baselines.push(self.gate_score(&candidate.text, &compared, 1));
            record.moments = Some(self.dealt_with(&compared));
            verdict::suggest(&mut record.report, mended);
            return Ok(Some(candidate.text));
        }

        let fresh = self.measure_afresh(&candidate.text, &compared, fitted).await;
        let baseline = fresh.unwrap_or_else(|| self.gate_score(&candidate.text, &compared, 1));
        record.report.measured_score = Some(baseline.score);
        record.baselines.push(baseline);
        record.moments = Some(self.dealt_with(&compared));
        let why_staged = self.reason_to_stage(&candidate.text, &record.report);
        verdict::win(&mut record.report, why_staged);
        Ok(Some(candidate.text.with_score(record.report.measured_score)))
    }

    /// The edit that is fit for the gate, with the evaluator ready to judge it. If there is none,
    /// the record says why.
    async fn find_edit(
        &self,
        writer: &Writer<'_>,
        fitted: &Fitted,
        record: &mut Finished,
    ) -> Result<Option<Candidate>, Failure> {
        if let Some(given) = &self.source.candidate
            && let Some(refusal) =
                self.check_rules(&Change::between(&self.subject.live, &given.text)).await?
        {
            self.refuse(record, Some(writer), given, &refusal)?;
            return Ok(None);
        }
        match self.needs().await? {
            Ok(needs) => {
                let own = needs.first().filter(|_| record.report.finding.is_some());
                let check = own.map(Need::check_in_words);
                record.report.check = check.map(|check| self.for_the_log(&check));
                self.evaluator.hold_to(needs);
            }
            Err(Untestable(why)) => {
                let summary = format!(
                    "Cannot tell: no check of this need holds up on its own evidence, and the last \
                     one {why}. No edit was tried."
                );
                record.report.end(Outcome::Skipped, Reason::CannotTell, summary);
                record.report.hint = Some("set a stronger model under [model.judge] in skillopt.toml, or give the skill a metric for it".into());
                return Ok(None);
            }
        }
        if let Some(given) = &self.source.candidate {
            return Ok(Some(given.clone()));
        }
        match self.propose(fitted).await? {
            Some((draft, None)) => return Ok(Some(draft)),
            Some((draft, Some(refusal))) => self.refuse(record, Some(writer), &draft, &refusal)?,
            None => {
                let summary =
                    "Nothing to improve: the live version did well on the cases that were tried.";
                record.report.end(Outcome::Skipped, Reason::NothingToImprove, summary);
            }
        }
        Ok(None)
    }

    fn reason_to_stage(&self, winner: &Document, report: &Report) -> Option<String> {
        let (Subject { skill, metrics, live, .. }, source) = (self.subject, self.source);
        let harmed = report.harmed.iter().map(|it| format!("case {} on {}", it.case, it.metric));
        let is_proposed = source.origin != Origin::Candidate;
        let why = if !report.harmed.is_empty() {
            &format!("it does far worse in {}", harmed.collect::<Vec<_>>().join(", and in "))
        } else if let Ok(Some(doubt)) = self.guard(winner) {
            &self.for_the_log(&doubt.to_string())
        } else if let Some(why) = self.guards.reservation().filter(|_| !self.vouched) {
            why
        } else if self.has_unchecked_rules() {
            "no model could check it against the rules of SOUL.md"
        } else if self.optimizer.workspace.mode(skill) == Mode::Review {
            "the mode is `review`"
        } else if self.history.runs_against_users(&Yardstick::new(metrics, &self.optimizer.models))
        {
            "calibration found that the metrics run against the users' reactions"
        } else if is_proposed && self.history.was_taken_out(&Change::between(live, winner)) {
            "it puts back an edit that someone took out"
        } else if is_proposed && source.lead.as_ref().is_some_and(|lead| lead.is_single_remark()) {
            "it rests on a single remark, which may have been meant for that time only"
        } else if self.unattended && source.split.overlapped {
            "the proposer had read some of the gate's cases"
        } else {
            return None;
        };
        Some(why.into())
    }

    /// Notes the edit. Its text is stored only if it `is_clean` of chat and secrets.
    fn describe(
        &self,
        record: &mut Finished,
        writer: Option<&Writer<'_>>,
        candidate: &Candidate,
        is_clean: bool,
    ) -> Result<()> {
        let report = &mut record.report;
        report.diagnosis = candidate.diagnosis.as_deref().map(|text| self.for_the_log(text));
        report.hypothesis = Some(self.for_the_log(&candidate.hypothesis));
        if is_clean {
            let diff = guard::unified_diff(&self.subject.live, &candidate.text);
            report.diff = Some(self.optimizer.workspace.redactor.text(&diff).into_owned());
            report.candidate_version = writer.map(|w| w.store(&candidate.text)).transpose()?;
        }
        Ok(())
    }

    fn refuse(
        &self,
        record: &mut Finished,
        writer: Option<&Writer<'_>>,
        candidate: &Candidate,
        refusal: &Refusal,
    ) -> Result<()> {
        let is_clean = !matches!(refusal.guard, Guard::Secret | Guard::CopiedText);
        self.describe(record, writer, candidate, is_clean)?;
        let why = match refusal.guard {
            Guard::ImmutableRule | Guard::Planted => self.for_the_log(&refusal.why),
            _ => refusal.why.clone(),
        };
        record.report.guard = Some(refusal.guard);
        let mut summary = format!("Refused before any replay: {why}.");
        if self.source.origin == Origin::Candidate
            && refusal.guard != Guard::ImmutableRule
            && self.guard_vouched(&candidate.text).is_ok()
        {
            summary += " If you wrote this edit yourself, `--vouch` tests it anyway.";
            record.report.hint = Some("run the same command with `--vouch`".into());
        }
        record.report.end(Outcome::RolledBack, Reason::Guard, summary);
        Ok(())
    }

    /// A model's words without secrets or quotes from the chats.
    pub fn for_the_log(&self, text: &str) -> String {
        self.guards.quotes.scrub(&self.optimizer.workspace.redactor.text(text))
    }

    /// Journals the round and, if it is kept, makes `winner` live.
    fn finish(
        &self,
        writer: &mut Writer<'_>,
        mut record: Finished,
        winner: Option<Document>,
        alive: Option<Lock>,
    ) -> Result<Report> {
        let Subject { skill, live, .. } = self.subject;
        let workspace = &self.optimizer.workspace;
        writer.store(live)?;
        record.report.timestamp = Some(workspace.now());
        record.report.spent = self.earlier.plus(self.session.spent());
        record.report.notes.extend(self.session.notes());
        record.report.other_replays = self.evaluator.replays() - record.report.replays;
        let event = |record: &Finished| {
            let report = Report { error: None, ..record.report.clone() };
            Event::Finished(Box::new(Finished { report, ..record.clone() }))
        };
        let written = match winner.map(|text| (text, writer.live(&live.version()))) {
            Some((text, Ok(current))) if record.report.outcome == Outcome::Kept => {
                let kept = Finished { swap: Some(Swap::new(&current, &text)), ..record.clone() };
                writer.swap(&current, &text, event(&kept)).map(|()| true)
            }
            Some((_, Err(changed))) => Err(changed),
            _ => Ok(false),
        };
        if let Err(error) = &written {
            record.report.fail(Reason::of(error), error);
        }
        if written != Ok(true) {
            writer.append(event(&record))?;
        }
        // Only now has it a verdict to show. Not every system can remove a file that is open.
        drop(alive);
        if let Err(error) = discard_work(skill) {
            tracing::warn!("{error}");
        }
        let clean =
            |error: &crate::Error| error.clone().with_cause(workspace.redactor.text(error.cause()));
        record.report.error = record.report.error.as_ref().map(clean);
        // A need is often in the user's own words, which only the journal must do without.
        let need = self.source.need();
        record.report.need = need.map(|(need, _)| need.clone());
        Ok(record.report)
    }
}
