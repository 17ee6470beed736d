//! The skill for a round that names none.

use skillopt_store::text::count;

use super::{SkillStatus, State};
use crate::{Optimizer, Reason, Result, Skill};

impl Optimizer {
    /// The worst skill that is ready for a round, or why there is none.
    pub(crate) fn pick_skill(&self) -> Result<Result<Skill, Reason>> {
        let skills = self.status()?.skills;
        // If none can run, the round of the worst says what stands in the way.
        let first = |state| skills.iter().find(|row| row.state == state);
        if let Some(row) = first(State::Ready).or(first(State::Blocked)) {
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
