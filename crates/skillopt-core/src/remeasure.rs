//! Measures someone else's rewrite of a skill against the text before it. It undoes nothing.

use skillopt_store::text::count;

use crate::findings::Checks;
use crate::history::{Baseline, Event, Writer, rounded};
use crate::replay::Harness;
use crate::round::Subject;
use crate::{
    Document, Effect, Failure, Optimizer, Remeasured, Result, Rewrite, Skill, Workspace, metric,
    stats,
};
use skillopt_eval::{Focus, Scored};
use skillopt_model::session::{Checkpoint, Seed};

const MOST_CASES: usize = 30;

impl Workspace {
    /// Stores the skill's text, and journals it as a rewrite if someone else has changed it. Gives
    /// the rewrite that waits to be measured. A skill whose round is running is left for later.
    #[doc(hidden)]
    pub fn notice_rewrite(&self, skill: &Skill) -> Result<Option<Rewrite>> {
        // Without cases nothing could be measured, and the folder is left as it is.
        let is_used =
            [skill.cases_file(), skill.own_cases_file(), skill.tests_file(), skill.journal_file()];
        if self.excludes(skill) || !is_used.iter().any(|file| file.exists()) {
            return Ok(None);
        }
        let Some(mut writer) = Writer::try_open(self, skill)? else { return Ok(None) };
        writer.see()?;
        Ok(writer.history.journalled_rewrites().pop().filter(|last| last.measured.is_none()))
    }
}

impl Optimizer {
    /// If someone else has rewritten the skill, replays the old and the new text on its newest
    /// cases, within the spending caps, and journals which is better. It gives `None` if no
    /// rewrite waits for that, if there are fewer than `min_cases`, or if the mode allows no replay.
    #[doc(hidden)]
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
        let waiting = writer.history.journalled_rewrites().pop().filter(|r| r.measured.is_none());
        let subject = self.subject(skill.clone(), workspace.limits()?)?;
        let Some(rewrite) = waiting.filter(|_| subject.evidence.count >= subject.limits.min_cases)
        else {
            return Ok(None);
        };
        let (found, baseline) = self.compare_rewrite(&subject, &rewrite).await?;
        writer.append(Event::Measured(baseline))?;
        writer.append(Event::Remeasured(found.clone()))?;
        Ok(Some(Rewrite { measured: Some(found), ..rewrite }))
    }

    async fn compare_rewrite(
        &self,
        subject: &Subject,
        rewrite: &Rewrite,
    ) -> Result<(Remeasured, Baseline), Failure> {
        let Subject { skill, metrics, .. } = subject;
        let (old, new) = (skill.version(&rewrite.against)?, skill.version(&rewrite.to)?);
        let step = format!("Measuring the rewrite of {} against its earlier text", skill.name());
        let pairs = self.replay_newest(subject, [&old, &new], step).await?;
        let (old, new): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let totals = |side: &[Scored]| {
            side.iter().map(|it| metric::weighted(metrics, &it.values())).collect::<Vec<_>>()
        };
        let found =
            verdict(&totals(&old), &totals(&new), subject.evidence.count, self.workspace.now());
        let (means, interval) = (Scored::means(&new), stats::mean_interval(&totals(&new)).1);
        let (version, interval) = (rewrite.to.clone(), interval.map(rounded));
        Ok((found, Baseline::new(version, metrics, &means, interval, new.len(), &self.models)))
    }

    /// Replays two texts on the newest cases that the caps allow, once `step` is announced.
    pub(crate) async fn replay_newest(
        &self,
        Subject { skill, metrics, evidence, limits, .. }: &Subject,
        versions: [&Document; 2],
        step: String,
    ) -> Result<Vec<(Scored, Scored)>, Failure> {
        let (session, harness) =
            (self.session(Checkpoint::default()), Harness::new(self, skill, versions));
        let evaluator = harness.evaluator(&session, metrics, &evidence.turns);
        evaluator.hold_to(Checks::open(skill)?.of_keeps(&skill.recent_history()?));
        let [old, new] = versions.map(|version| harness.text(version));
        let cases: Vec<_> = evidence.cases().take(MOST_CASES.max(limits.min_cases)).collect();
        let cuts = evaluator.cuts(&cases, Focus::Change([&old, &new]));
        let each = evaluator.estimate_replay(&cuts)?.scaled(2.0);
        let cuts = evaluator.within_budget(cuts, each, limits.min_cases)?;
        self.step(step);
        let pairs = evaluator.replay_both([&old, &new], &cuts, Seed::random()).await?;
        if pairs.len() < limits.min_cases {
            return Err(evaluator.why_too_few());
        }
        Ok(pairs)
    }
}

/// From each case's score under either text, for some of so many `cases`.
fn verdict(
    old: &[f64],
    new: &[f64],
    cases: usize,
    timestamp: chrono::DateTime<chrono::Utc>,
) -> Remeasured {
    let [low, high] = stats::difference_interval(old, new, cases).1.map(rounded);
    let (effect, finding) = match () {
        () if low > 0.0 => (Effect::Better, "The skill got better"),
        () if high < 0.0 => (Effect::Worse, "The skill got worse"),
        () => (Effect::NoClearChange, "There is no clear change"),
    };
    let [old_score, new_score] = [old, new].map(|scores| rounded(stats::mean(scores)));
    let summary = format!(
        "{finding}: the score went from {old_score:.2} to {new_score:.2} on {}; the true change is \
         likely between {low:+.2} and {high:+.2}.",
        count(new.len(), "case")
    );
    let (interval, cases) = ([low, high], new.len());
    Remeasured { effect, old_score, new_score, interval, cases, summary, timestamp }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_beyond_chance_is_called_one() {
        let effect = |new: &[f64]| verdict(&[0.5; 12], new, 12, Default::default()).effect;
        assert_eq!(effect(&[0.75; 12]), Effect::Better);
        assert_eq!(effect(&[0.25; 12]), Effect::Worse);
        assert_eq!(effect(&[0.5; 12]), Effect::NoClearChange);
        assert_eq!(effect(&[1.0, 0.0, 0.75].repeat(4)), Effect::NoClearChange);
    }
}
