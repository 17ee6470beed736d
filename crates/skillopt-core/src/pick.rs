//! Where a round begins: earlier edits are watched, a skill is picked, and `round` takes it from there.

use skillopt_store::text::count;

use crate::{Optimizer, Reason, Report, Result, Round, Running, Skill, SkillStatus, State};

impl Optimizer {
    /// Runs one round. A round that began and failed is a [`Report`] too; an error means that
    /// none could begin. Dropping the future stops the round, and the next one goes on from there.
    pub async fn round(&self, mut round: Round) -> Result<Report> {
        if let (None, Some(id)) = (&round.skill, &round.finding) {
            round.skill = Some(self.skill_of_finding(id)?.name().into());
        }
        let limits = self.workspace.limits()?;
        let (root, mut notes) = (self.workspace.root(), Vec::new());
        if round.candidate.is_none() && !round.dry_run {
            let undone = self.watch_before_round(round.skill.as_deref()).await;
            notes.extend(
                undone
                    .iter()
                    .map(|d| format!("Round {} of {} was undone. {}", d.round, d.skill, d.why)),
            );
        }
        let skill = self.skill_for(&round)?;
        let report = if let Some(unread) = limits.unread(root).filter(|_| round.unattended) {
            let hint = unread.hint().unwrap_or_default();
            let held = Report::skipped(Reason::UnreadLimit, &unread.to_string(), hint);
            Report { skill: round.skill, ..held }
        } else {
            notes.extend(limits.problems(root).iter().map(|it| format!("{it}.")));
            match skill {
                Ok(skill) => {
                    let (name, mut this) = (skill.name().to_owned(), self.clone());
                    this.workspace.hold_day();
                    let report = this.run_round(skill, &round, limits).await?;
                    Report { skill: Some(name), ..report }
                }
                Err(reason) => Report::skipped(
                    reason,
                    "no skill is ready for a round",
                    "`skillopt status` says what each waits for",
                ),
            }
        };
        let report = Report { notes: [notes, report.notes].concat(), ..report };
        if let Err(error) = self.workspace.note_success(&report) {
            tracing::warn!("{error}");
        }
        Ok(report)
    }

    /// Starts a [round](Self::round) that holds up none of the caller's tasks. After a
    /// cancellation, the next round goes on from there and pays for nothing twice.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn start_round(&self, round: Round) -> Running<Report> {
        let this = self.clone();
        Running::start(async move { this.round(round).await })
    }

    /// The skill that the round is on, or why none is ready.
    fn skill_for(&self, round: &Round) -> Result<Result<Skill, Reason>> {
        match &round.skill {
            Some(name) => self.workspace.skill(name).map(Ok),
            None => match &self.workspace.skills().skills[..] {
                [only] if round.candidate.is_some() => Ok(Ok(only.clone())),
                _ => self.pick_skill(),
            },
        }
    }

    /// The worst skill that is ready for a round, or why there is none.
    fn pick_skill(&self) -> Result<Result<Skill, Reason>> {
        let skills = self.status()?.skills;
        // If none can run, the round of the worst says what stands in the way.
        let first = |state| skills.iter().find(|row| row.state == state);
        if let Some(row) = first(State::Ready).or(first(State::Blocked)).or(first(State::Running)) {
            let complaints = count(row.complaints, "complaint");
            self.step(format!("Picked {}: {complaints} in {}", row.name, count(row.cases, "case")));
            return self.workspace.skill(&row.name).map(Ok);
        }
        let is_excluded = |row: &SkillStatus| row.state == State::Excluded;
        let (excluded, skills): (Vec<_>, Vec<_>) = skills.into_iter().partition(is_excluded);
        let all = |state| !skills.is_empty() && skills.iter().all(|row| row.state == state);
        let wanting =
            skills.iter().any(|row| row.state == State::TooFewCases && row.complaints > 0);
        Ok(Err(match () {
            () if skills.is_empty() && !excluded.is_empty() => Reason::Excluded,
            () if all(State::Observing) => Reason::ObserveMode,
            () if wanting || all(State::TooFewCases) => Reason::TooFewCases,
            () => Reason::NothingToImprove,
        }))
    }
}
