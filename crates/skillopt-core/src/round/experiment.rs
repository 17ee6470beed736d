//! The stages of a round, from its plan to its entry in the journal.

use skillopt_base::fs::{self, Lock};
use skillopt_base::text::count;

use super::plan::{self, Fitted, Prices, Wishes};
use super::resume::{Identity, discard_work};
use super::source::{self, Candidate, Source};
use super::trail::Trail;
use super::{Origin, Outcome, Reason, Report, Round, Subject, answers, skip, verdict};
use crate::evaluator::Evaluator;
use crate::failure::Next;
use crate::gate::Aim;
use crate::guard::{self, Change, Guards, Refusal};
use crate::history::{Baseline, Event, Finished, History, Swap, Writer, Yardstick};
use crate::propose::Example;
use crate::session::{Seed, Session};
use crate::{Document, Failure, Guard, Job, Mode, Optimizer, Result, Spent, Verdict};

/// A round under way: what all its stages share.
pub(super) struct Experiment<'a> {
    pub optimizer: &'a Optimizer,
    pub subject: &'a Subject,
    pub history: &'a History,
    pub session: &'a Session<'a>,
    pub evaluator: &'a Evaluator<'a>,
    pub guards: &'a Guards<'a>,
    pub source: &'a Source,
    pub seed: Seed,
    unattended: bool,
}

/// Runs the round, or only plans it if there is no `writer`.
pub(super) async fn run(
    optimizer: &Optimizer,
    mut subject: Subject,
    history: &History,
    writer: Option<Writer<'_>>,
    round: &Round,
) -> Result<Report> {
    let trail = Trail::default();
    let optimizer = &trail.following(optimizer);
    let identity = Identity::of(optimizer, &mut subject, history, round);
    let (subject, seed) = (&subject, identity.seed);
    let Subject { skill, live, metrics, evidence, limits } = subject;
    let (ledger, id) = (optimizer.workspace.ledger(), identity.ledger_id(skill));
    let limit = limits.max_rounds_per_day as usize;
    let at_limit = || {
        let why = format!("the limit is {} a day", count(limit, "round"));
        skip(Reason::DailyLimit, &why, "wait for tomorrow, or raise the limit in SOUL.md")
    };
    let today = ledger.day()?.rounds;
    if today.len() >= limit && !today.contains(&id) {
        return Ok(at_limit());
    }
    let source = &match source::choose(subject, history, round.candidate.as_ref(), seed) {
        Ok(source) => source,
        Err(why) => return Ok(skip(Reason::NothingToImprove, why, "new cases may change that")),
    };

    let session = &Session::new(optimizer, identity.checkpoint(optimizer, skill)?);
    let evaluator = &Evaluator::new(session, skill, live, metrics)?;
    let own_lines = history.own_lines(live).into_iter().map(|(_, line)| line).collect();
    let guards = &Guards::new(live, &evidence.cases, own_lines);
    let unattended = round.unattended;
    let experiment = Experiment {
        optimizer,
        subject,
        history,
        session,
        evaluator,
        guards,
        source,
        seed,
        unattended,
    };
    let mut record = experiment.blank_record(identity.number);

    if let Some(candidate) = &source.candidate
        && let Err(refusal) = guards.check(&candidate.text)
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
        let (origin, overlapped) = (source.origin, source.split.overlapped);
        return Ok(Report { plan: Some(fitted.plan), origin, overlapped, ..report });
    };
    if optimizer.workspace.mode(skill) == Mode::Auto {
        // A win that cannot go live is not worth paying for.
        fs::check_writable(skill.file())?;
    }
    if !session.set_aside(fitted.plan.min_cost)? {
        let why = "other rounds have taken what was left of today's caps";
        return Ok(skip(Reason::Budget, why, "try again when they have ended"));
    }
    // In this order, a round that is counted can always go on as itself after a crash.
    identity.begin(subject, &mut writer)?;
    if !ledger.admit(&id, limit)? {
        return Ok(at_limit());
    }
    if identity.is_resumed {
        optimizer.step(format!("Going on with round {}, which was interrupted", identity.number));
    }
    record.report.plan = Some(fitted.plan.clone());
    let alive = trail.begin(optimizer, skill, identity.number);
    let winner =
        experiment.conduct(&writer, &fitted, &mut record).await.unwrap_or_else(|failure| {
            record.report.fail(failure.reason, &failure.error);
            record.report.failure_lasts =
                failure.next == Next::Stop && failure.reason != Reason::Budget;
            None
        });
    experiment.finish(&mut writer, record, winner, alive)
}

impl Experiment<'_> {
    fn blank_record(&self, number: u32) -> Finished {
        let (Subject { skill, live, evidence, .. }, split) = (self.subject, &self.source.split);
        let mut report = Report {
            skill: Some(skill.name().into()),
            round: Some(number),
            origin: self.source.origin,
            overlapped: split.overlapped,
            baseline_version: Some(live.version()),
            seed: Some(self.seed.0),
            ..Report::default()
        };
        if split.overlapped {
            report.notes.push(verdict::OVERLAP.into());
        }
        if !self.subject.limits.immutable_rules.is_empty() && !self.checks_rules() {
            report.checks_not_run.push("immutable_rules".into());
            report.notes.push(
                "The check against SOUL.md's immutable rules was not run: it needs a model.".into(),
            );
        }
        let seen = evidence.pick(&split.seen).iter().map(|case| case.id.clone()).collect();
        Finished {
            report,
            seen,
            evidence: evidence.digest.clone(),
            case_count: evidence.count,
            ..Finished::default()
        }
    }

    fn checks_rules(&self) -> bool {
        !self.subject.limits.immutable_rules.is_empty() && self.optimizer.models.has(Job::Judge)
    }

    pub async fn check_rules(&self, change: &Change) -> Result<Option<Refusal>, Failure> {
        if !self.checks_rules() {
            return Ok(None);
        }
        let rules = &self.subject.limits.immutable_rules;
        guard::conflict_with_rules(self.session, rules, change, self.seed.derive("rules")).await
    }

    /// The plan, or the report that none fits. It is an error if a model that it needs is not set.
    fn plan(&self) -> Result<Result<Fitted, Report>> {
        if let Some(failed) = self.missing_program() {
            return Ok(Err(failed));
        }
        let Subject { live, evidence, limits, .. } = self.subject;
        let (gate, seen) =
            (evidence.pick(&self.source.split.gate), evidence.pick(&self.source.split.seen));
        let proposes = self.source.origin == Origin::Proposed;
        let mut draft = Spent::default();
        if proposes {
            let proposer = self.proposer(seen.iter().map(|case| Example::recorded(case)).collect());
            draft = self
                .session
                .estimate(Job::Proposer, proposer.prompt(0, &[], proposer.is_compact()?)?)?;
        }
        if self.checks_rules() {
            let rules = &limits.immutable_rules;
            for prompt in guard::rules_prompts(self.session, rules, &Change::default())? {
                draft.add(self.session.estimate(Job::Judge, prompt)?);
            }
        }
        let replay = self.evaluator.estimate_replay(live, &gate)?;
        let prices = Prices { replay, criterion: self.evaluator.estimate_criterion(&gate)?, draft };
        let wishes = Wishes {
            drafts: if proposes { self.optimizer.workspace.config.round.drafts } else { 0 },
            seen: if proposes { seen.len() } else { 0 },
            probes: if proposes && evidence.complaints() == 0 { seen.len() } else { 0 },
            gate_cases: gate.len(),
            min_cases: limits.min_cases,
            is_slow: self.session.profile(Job::Actor).is_ok_and(|profile| profile.compact),
        };
        // What an interrupted run has paid for is part of the plan, and is not paid for again.
        let budget = self.session.remaining()? + self.session.checkpoint.spent().amount();
        let headroom = self.session.headroom(if replay.calls > 0 { replay } else { draft });
        Ok(plan::fit(wishes, prices, budget - headroom).map_err(|least| {
            let needs = least.amount() + headroom;
            let (needs, left, unit) = match needs.calls > budget.calls {
                true => (needs.calls, budget.calls, "calls"),
                false => (needs.tokens, budget.tokens, "tokens"),
            };
            let why = format!("the round needs room for {needs} {unit}, and the caps leave {left}");
            skip(
                Reason::Budget,
                &why,
                "wait for tomorrow, or raise the caps under [budget] in skillopt.toml",
            )
        }))
    }

    /// A mistyped command is found before it can use up one of the day's rounds.
    fn missing_program(&self) -> Option<Report> {
        let root = self.optimizer.workspace.root();
        let mut programs = self.optimizer.commands(&self.subject.metrics).map(|argv| &argv[0]);
        let missing = programs.find(|name| name.contains('/') && !root.join(name).exists());
        let missing = missing.map(|name| {
            crate::config::invalid(root, format!("the command `{name}` does not exist"))
                .with_hint("give its path from the workspace")
        });
        let error = missing.or_else(|| self.optimizer.check_replayer().err())?;
        let mut report = Report { failure_lasts: true, ..Report::default() };
        report.fail(Reason::ReplayFailed, &error);
        Some(report)
    }

    /// Finds the edit and tests it. It gives the text if that is to go live.
    async fn conduct(
        &self,
        writer: &Writer<'_>,
        fitted: &Fitted,
        record: &mut Finished,
    ) -> Result<Option<Document>, Failure> {
        let Subject { skill, live, metrics, .. } = self.subject;
        let (candidate, refusal) = match &self.source.candidate {
            Some(given) => {
                (given.clone(), self.check_rules(&Change::between(live, &given.text)).await?)
            }
            None => match self.propose(fitted).await? {
                Some(found) => found,
                None => {
                    let summary = "Nothing to improve: the live version did well on the cases that were tried.";
                    record.report.end(Outcome::Skipped, Reason::NothingToImprove, summary);
                    return Ok(None);
                }
            },
        };
        if let Some(refusal) = refusal {
            self.refuse(record, Some(writer), &candidate, &refusal)?;
            return Ok(None);
        }
        self.describe(record, Some(writer), &candidate, true)?;

        let prunes = self.guards.only_drops_own_lines(&Change::between(live, &candidate.text));
        let aim = if prunes { Aim::NoLoss } else { Aim::Gain };
        let compared = self.compare(&candidate.text, aim, fitted, &mut record.report).await?;
        let (comparison, models) = (&compared.comparison, &self.optimizer.models);
        answers::store(&self.optimizer.workspace, skill, record.round(), &compared.answers)?;
        verdict::fill(&mut record.report, &compared, self.subject);
        record.replayed = compared.case_ids();
        record.near_miss = comparison.near_miss;
        let means =
            |side: usize| comparison.metrics.iter().map(|both| both[side]).collect::<Vec<_>>();
        record.baselines.push(Baseline::new(
            live.version(),
            metrics,
            &means(0),
            comparison.score_intervals[0],
            comparison.cases,
            models,
        ));
        if comparison.verdict != Verdict::Better {
            return Ok(None);
        }

        let fresh = self.measure_afresh(&candidate.text, &compared, fitted.fresh_cases).await;
        let (means, interval, cases) =
            fresh.unwrap_or_else(|| (means(1), comparison.score_intervals[1], comparison.cases));
        let baseline =
            Baseline::new(candidate.text.version(), metrics, &means, interval, cases, models);
        record.report.measured_score = Some(baseline.score);
        record.baselines.push(baseline);
        let why_staged = self.reason_to_stage(&candidate.text, compared.is_blind());
        verdict::win(&mut record.report, why_staged);
        Ok(Some(candidate.text.with_score(record.report.measured_score)))
    }

    fn reason_to_stage(&self, winner: &Document, is_blind: bool) -> Option<&'static str> {
        let Subject { skill, metrics, .. } = self.subject;
        if self.optimizer.workspace.mode(skill) == Mode::Review {
            Some("the mode is `review`")
        } else if self.history.runs_against_users(&Yardstick::new(metrics, &self.optimizer.models))
        {
            Some("calibration found that the metrics run against the users' reactions")
        } else if self.source.origin != Origin::Candidate
            && self.history.was_taken_out(&Change::between(&self.subject.live, winner))
        {
            Some("it puts back an edit that someone took out")
        } else if self.unattended && self.source.split.overlapped {
            Some("the proposer had read some of the gate's cases")
        } else {
            is_blind.then_some("the recordings could not answer its tool calls")
        }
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
            Guard::ImmutableRule => self.for_the_log(&refusal.why),
            _ => refusal.why.clone(),
        };
        record.report.guard = Some(refusal.guard);
        record.report.end(
            Outcome::RolledBack,
            Reason::Guard,
            format!("Refused before any replay: {why}."),
        );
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
        record.report.spent = self.session.spent();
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
        Ok(record.report)
    }
}
