//! Measures someone else's rewrite of a skill against the text before it. It undoes nothing.

use skillopt_model::session::{Checkpoint, Seed};

use crate::history::{Event, Writer};
use crate::weigh::{Aspect, FEWEST_CASES, Weighed};
use crate::{Effect, Failure, Optimizer, Remeasured, Result, Rewrite, Skill, Workspace};

impl Workspace {
    /// Stores the skill's text, and journals it as a rewrite if someone else has changed it. Gives
    /// the rewrite that waits to be measured. A skill whose round is running is left for later.
    pub fn notice_rewrite(&self, skill: &Skill) -> Result<Option<Rewrite>> {
        // Without cases nothing could be measured, and the folder is left as it is.
        let is_used =
            [skill.cases_file(), skill.own_cases_file(), skill.tests_file(), skill.journal_file()];
        if self.excludes(skill) || !is_used.iter().any(|file| file.exists()) {
            return Ok(None);
        }
        let Some(mut writer) = Writer::try_open(self, skill)? else { return Ok(None) };
        writer.see()?;
        Ok(writer.history.unmeasured_rewrite())
    }
}

impl Optimizer {
    /// If someone else has rewritten the skill, compares the old and the new text as a
    /// [check](Self::check) does, within the spending caps, and journals which is better. It gives `None` if no
    /// rewrite waits for that, if there are fewer than `min_cases`, or if the mode allows no replay.
    pub async fn measure_rewrite(&self, skill: &Skill) -> Result<Option<Rewrite>> {
        Ok(self.try_measure_rewrite(skill).await?)
    }

    pub(crate) async fn try_measure_rewrite(
        &self,
        skill: &Skill,
    ) -> Result<Option<Rewrite>, Failure> {
        let workspace = &self.workspace;
        if workspace.notice_rewrite(skill)?.is_none() || !workspace.mode(skill).has_rounds() {
            return Ok(None);
        }
        let mut writer = Writer::open(workspace, skill)?;
        let waiting = writer.history.unmeasured_rewrite();
        let subject = self.subject(skill.clone(), workspace.limits()?)?;
        let Some(rewrite) = waiting else { return Ok(None) };
        let (old, new) = (skill.version(&rewrite.against)?, skill.version(&rewrite.to)?);
        let (session, mut subject, mut all) =
            (self.session(Checkpoint::default()), subject, Vec::new());
        for aspect in Aspect::changed([&old, &new]) {
            if aspect == Aspect::Description {
                subject = self.with_requests(subject, &writer.history)?;
            }
            let least = subject.limits.min_cases.max(FEWEST_CASES);
            if subject.evidence.count < least {
                continue;
            }
            self.step(format!(
                "Measuring the rewrite of {} against its earlier text",
                skill.name()
            ));
            let (weighed, score) =
                self.weigh(&session, &subject, [&old, &new], least, Seed::random()).await?;
            if aspect == Aspect::Instructions {
                writer.append(Event::Measured(score))?;
            }
            all.push(weighed);
        }
        let Some(gravest) = all.into_iter().min_by_key(|it| it.effect != Effect::Worse) else {
            return Ok(None);
        };
        let Weighed { aspect, effect, old_score, new_score, interval, cases, mut summary, .. } =
            gravest;
        if aspect == Aspect::Description {
            summary.insert_str(0, "Its description was tested. ");
        }
        let found = Remeasured {
            effect,
            old_score,
            new_score,
            interval,
            cases,
            summary,
            timestamp: workspace.now(),
        };
        writer.append(Event::Remeasured(found.clone()))?;
        Ok(Some(Rewrite { measured: Some(found), ..rewrite }))
    }
}
