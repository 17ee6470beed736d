//! What must hold before a round runs, and before it spends.

use skillopt_store::fs;
use skillopt_store::text::count;

use super::context::Context;
use super::plan::Fitted;
use super::resume::Identity;
use super::{Round, Stop, Subject, skip};
use crate::history::{History, Writer};
use crate::{Limits, Mode, Reason, Result, Skill, Workspace, findings};

pub(crate) const WAIT_FOR_ROUND: &str = "wait for the round that is running";
pub(crate) const ALLOW_ROUNDS: &str =
    "set `mode` to \"review\" in skillopt.toml, so that rounds may run";

/// The skill's history and, unless this is a dry run, its lock.
pub(super) fn open<'w>(
    workspace: &'w Workspace,
    skill: &Skill,
    round: &Round,
) -> Result<(History, Option<Writer<'w>>), Stop> {
    let mode = workspace.mode(skill);
    if !mode.has_rounds() {
        let hint = ALLOW_ROUNDS;
        return Err(match mode {
            Mode::Exclude => skip(Reason::Excluded, "the mode is `exclude`", hint),
            _ => skip(Reason::ObserveMode, "the mode is `observe`", hint),
        });
    }
    if round.dry_run {
        return Ok((skill.recent_history()?, None));
    }
    let writer = Writer::try_open(workspace, skill)?.ok_or_else(|| {
        skip(Reason::Busy, "another round is running on this skill", WAIT_FOR_ROUND)
    })?;
    Ok((writer.history.clone(), Some(writer)))
}

pub(super) fn check_ready(subject: &Subject, history: &History, round: &Round) -> Result<(), Stop> {
    let Subject { evidence, limits, live, .. } = subject;
    let staged = history.staged().filter(|it| it.baseline_version == Some(live.version()));
    if round.unattended && staged.is_some() && subject.due_for_retest(history).is_none() {
        // A win would take its place, and a person would accept an edit that they never read.
        let why = "an edit waits for its owner's review";
        return Err(skip(Reason::Busy, why, "a round can run once that is decided"));
    }
    if evidence.count < limits.min_cases && !super::variants::are_needed(subject, round) {
        let why = format!("a round needs {}", evidence.shortfall(limits.min_cases));
        let hint = "`skillopt import` reads new chats, and `skillopt findings` shows what can be \
                    tried on fewer cases";
        return Err(skip(Reason::TooFewCases, &why, hint));
    }
    match round.finding.as_ref().filter(|id| !subject.has_finding(id)) {
        Some(id) => Err(findings::no_such_finding(id).into()),
        None => Ok(()),
    }
}

/// An interrupted round has been counted already, and may go on.
pub(super) fn check_daily_limit(
    workspace: &Workspace,
    Subject { skill, limits, .. }: &Subject,
    identity: &Identity,
) -> Result<(), Stop> {
    let today = workspace.ledger().day()?.rounds;
    let has_room = today.len() < limits.max_rounds_per_day as usize;
    if has_room || today.contains(&identity.ledger_id(skill)) {
        Ok(())
    } else {
        Err(at_limit(limits))
    }
}

/// A win that cannot go live is not worth paying for.
pub(super) fn check_can_keep(workspace: &Workspace, skill: &Skill) -> Result<()> {
    if workspace.mode(skill) == Mode::Auto { fs::check_writable(skill.file()) } else { Ok(()) }
}

/// Books the round's cost, journals its start and counts it as one of the day's.
pub(super) fn begin(
    context: &Context<'_>,
    fitted: &Fitted,
    identity: &Identity,
    writer: &mut Writer<'_>,
) -> Result<(), Stop> {
    let Context { workspace, subject, session, .. } = context;
    let Subject { skill, limits, .. } = subject;
    check_can_keep(workspace, skill)?;
    if !session.set_aside(fitted.plan.min_cost)? {
        let why = "other rounds have taken what was left of today's caps";
        return Err(skip(Reason::Budget, why, "try again when they have ended"));
    }
    // In this order, a round that is counted can always go on as itself after a crash.
    identity.begin(subject, writer)?;
    if !workspace.ledger().admit(&identity.ledger_id(skill), limits.max_rounds_per_day as usize)? {
        return Err(at_limit(limits));
    }
    if identity.is_resumed {
        session.step(format!("Going on with round {}, which was interrupted", identity.number));
    }
    Ok(())
}

fn at_limit(limits: &Limits) -> Stop {
    if let Some(ban) = limits.ban() {
        return skip(Reason::DailyLimit, &ban, "change SOUL.md if rounds may run");
    }
    let why = format!("the limit is {} a day", count(limits.max_rounds_per_day as usize, "round"));
    skip(Reason::DailyLimit, &why, "wait for tomorrow, or raise `max_rounds_per_day` in SOUL.md")
}
