//! The slow part of a due heartbeat, which may call models.

use std::collections::HashSet;

use skillopt_model::session::{Checkpoint, Culprit};
use skillopt_store::fs::{self, Lock};

use super::rewrites::report_of;
use super::{Memory, Part, eligible};
use crate::{
    Error, ErrorKind, Failure, Optimizer, Outcome, Reason, Report, Result, Round, Skill, Workspace,
    findings,
};

impl Optimizer {
    /// Looks after the skills that have changed, then runs a round on `picked`, or on a skill in
    /// which that has found a need. It checks the approvals itself, since it may run in another
    /// process than the beat that asked for it.
    pub async fn heartbeat_work(&self, picked: Option<&str>) -> Result<Option<Report>> {
        let Some(_lock) = self.workspace.try_work_lock()? else { return Ok(None) };
        let (this, _) = self.cleared()?;
        this.maintain().await?;
        let is_held = this.is_at_limit()? || this.workspace.limits()?.obstacle().is_some();
        let report = match picked {
            None if is_held => None,
            _ => this.round_from(picked).await?,
        };
        let (standings, _) = this.standings()?;
        this.workspace.remember(|memory| this.workspace.announce(memory, &standings))?;
        Ok(report)
    }

    /// Sees to rewrites, unsure labels, new moments and kept edits, in the skills whose files have changed.
    /// Trouble with that is no reason to stop the round, which will meet and report it too.
    async fn maintain(&self) -> Result<()> {
        let workspace = &self.workspace;
        let memory = Memory::read(&workspace.state_dir())?;
        let (mut changed, _) = self.standings()?;
        changed.retain(|standing| !standing.is_maintained(&memory));
        let mut skills: Vec<Skill> = workspace.targets().skills;
        let names: HashSet<_> = changed.iter().map(|standing| standing.row.name.as_str()).collect();
        skills.retain(|skill| names.contains(skill.name()));
        let mut waiting = self.measure_rewrites(&skills).await?;
        skills.retain(|skill| workspace.mode(skill).has_rounds());
        if self.can_read()
            && let Err(error) = self.settle_among(&skills).await
        {
            tracing::debug!("no label was settled: {error}");
        }
        for skill in &skills {
            // A skill that could not be looked after comes up again, and the failure backs off.
            if let Err(failure) = self.read_and_watch(skill).await {
                workspace.note_failure(skill.name(), &report_of(&failure))?;
                waiting.push(skill.name().into());
            }
        }
        changed.retain(|standing| !waiting.contains(&standing.row.name));
        let stamps = changed.into_iter().map(|standing| (standing.row.name, standing.stamp));
        workspace.remember(|memory| memory.maintained.extend(stamps))
    }

    /// Reads the skill's new moments, so that the watch counts only complaints about its work.
    async fn read_and_watch(&self, skill: &Skill) -> Result<(), Failure> {
        if self.can_read()
            && let Ok(subject) = self.subject(skill.clone(), self.workspace.limits()?)
            && let Err(failure) =
                findings::read(&self.session(Checkpoint::default()), &subject, None).await
        {
            tracing::debug!("moments of {} are left unread: {}", skill.name(), failure.error());
        }
        match self.watch_if_due(skill).await {
            // A file that is broken is announced as such, and its fixing brings us back.
            Err(failure)
                if failure.culprit() != Culprit::Other
                    || failure.is_over_budget()
                    || failure.error().kind() == ErrorKind::Model =>
            {
                Err(failure)
            }
            _ => Ok(()),
        }
    }

    /// A skill whose round cannot start must not keep the next worst from its turn.
    async fn round_from(&self, picked: Option<&str>) -> Result<Option<Report>> {
        let memory = Memory::read(&self.workspace.state_dir())?;
        let (standings, _) = self.standings()?;
        let mut names = eligible(&standings, &memory);
        names.sort_by_key(|name| Some(*name) != picked);
        let mut first_skip = None;
        for name in names {
            let result = self.round(Round::on(name).unattended(true)).await;
            let report = result.unwrap_or_else(|error| Report::from_error(Some(name), &error));
            self.workspace.note_failure(name, &report)?;
            let has_not_begun = report.outcome == Outcome::Skipped && report.round.is_none();
            if !has_not_begun || report.reason == Reason::DailyLimit {
                return Ok(Some(report));
            }
            first_skip.get_or_insert(report);
        }
        Ok(first_skip)
    }
}

impl Workspace {
    pub(super) fn try_work_lock(&self) -> Result<Option<Lock>> {
        fs::create_private_dir(&self.state_dir())?;
        Lock::try_take(&self.state_dir().join("heartbeat-work.lock"))
    }

    pub(super) fn note_failure(&self, skill: &str, report: &Report) -> Result<()> {
        // With the whole day's budget left, tomorrow will be no better.
        let never_fits = report.outcome == Outcome::Skipped
            && report.reason == Reason::Budget
            && self.ledger().day()?.rounds.is_empty();
        let part = match (report.outcome, report.reason) {
            (Outcome::Failed, Reason::SkillChanged) => return Ok(()),
            (Outcome::Failed, Reason::ModelFailed) => Part::Model,
            (Outcome::Failed, _) => Part::Skill(skill),
            _ if never_fits => Part::Skill(skill),
            _ => return Ok(()),
        };
        // The words of a command or a failed reply may quote a chat, so those are not stored.
        let is_quotable = report.failure_lasts && report.reason != Reason::ReplayFailed;
        let error = match report.error.as_ref().filter(|_| is_quotable) {
            Some(error) => error.clone(),
            None => {
                let word = skillopt_store::text::shell_word(skill);
                let hint = format!("`{}` shows more", self.command(&format!("round {word}")));
                Error::invalid(format!("no verdict on {skill}. {}", report.summary)).with_hint(hint)
            }
        };
        self.remember(|memory| {
            self.note(memory, part, Some(&error), report.failure_lasts);
            if matches!(part, Part::Model) {
                memory.suspects.retain(|suspect| suspect != skill);
                memory.suspects.push(skill.into());
            }
        })
    }
}
