//! The needs that a round holds its replays to, each with a check that has passed its own test.

use skillopt_eval::{Need, Untestable};

use super::context::Context;
use super::verdict::End;
use crate::findings::{Checks, Group};
use crate::history::Ending;
use crate::{Failure, Job, Origin, Outcome, Reason};

/// A text that its owner supplied is held to so many of the open findings.
const FOR_A_CANDIDATE: usize = 3;

/// Has every later replay judged on the needs. Gives the check of the round's own, in words.
pub(super) async fn hold_replays_to(context: &Context<'_>) -> Result<Option<String>, Box<End>> {
    let [open, kept] = context.needs().await?.map_err(|Untestable(why)| {
        End::new(Outcome::Skipped, Reason::CannotTell, Ending::Untestable { why: why.into() })
    })?;
    let own = open.first().filter(|_| context.source.finding().is_some());
    let check = own.map(|need| context.for_the_log(&need.check_in_words()));
    context.evaluator.hold_to(open, kept);
    Ok(check)
}

impl Context<'_> {
    /// The round's own needs, and those of earlier keeps, which an edit must not undo.
    async fn needs(&self) -> Result<Result<[Vec<Need>; 2], Untestable>, Failure> {
        if !self.evaluator.checks_needs() {
            return Ok(Ok(Default::default()));
        }
        let (checks, mut needs) = (Checks::open(&self.subject.skill)?, Vec::new());
        let lead = self.source.lead.as_ref().filter(|lead| lead.need.is_some());
        match lead {
            Some(lead) => match self.checked(lead, &checks).await? {
                Ok(need) => needs.push(need),
                Err(untestable) => return Ok(Err(untestable)),
            },
            None if self.source.origin == Origin::Candidate => {
                let groups = self.subject.groups(self.history);
                for group in groups.open().take(FOR_A_CANDIDATE).collect::<Vec<_>>() {
                    needs.extend(self.checked(group, &checks).await?.ok());
                }
            }
            None => {}
        }
        let mut kept = checks.of_keeps(self.history, lead.map(|lead| &*lead.id));
        kept.retain(|kept| needs.iter().all(|need| need.text != kept.text));
        Ok(Ok([needs, kept]))
    }

    async fn checked(
        &self,
        group: &Group,
        checks: &Checks,
    ) -> Result<Result<Need, Untestable>, Failure> {
        let Some((text, step)) = &group.need else { return Ok(Err(Untestable("has no need"))) };
        let (skill, turns) = (&self.subject.skill, &self.subject.evidence.turns);
        let faulty: Vec<_> = group.moments.iter().filter_map(|it| it.faulty(step, turns)).collect();
        let repaired: Vec<_> =
            group.moments.iter().filter_map(|it| it.repaired(step, turns)).collect();
        let shown = faulty.iter().chain(repaired.iter().map(|(cut, _)| cut));
        let sources = self.subject.readings.sources(&group.id);
        let cases: Vec<_> = shown.map(|cut| &cut.case.id).chain(sources).cloned().collect();
        let judge = self.models.get(Job::Judge)?;
        if let Some(need) =
            checks.tried(&group.id, &cases, judge.name()).filter(|it| it.text == *text)
        {
            return Ok(Ok(need.clone()));
        }
        self.session.step(format!("Writing a check, and trying it on the evidence: {text}"));
        let need = self
            .evaluator
            .write_need(text, step, &faulty, &repaired, self.seed.derive("check"))
            .await?;
        if let Ok(need) = &need {
            self.session.step(need.check_in_words());
            Checks::add(skill, &group.id, cases, judge.name(), need.clone())?;
        }
        Ok(need)
    }
}
