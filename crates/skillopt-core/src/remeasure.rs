//! Measures someone else's rewrite of a skill against the text before it. It undoes nothing.

use skillopt_eval::stats::Change;
use skillopt_eval::{Focus, Scored};
use skillopt_model::session::{Checkpoint, Seed};

use crate::config::metric;
use crate::findings::Checks;
use crate::findings::Subject;
use crate::history::{Baseline, Event, Writer, rounded};
use crate::replay::Harness;
use crate::{
    Document, Effect, Failure, Optimizer, Remeasured, Result, Rewrite, Skill, Workspace, stats,
};

const MOST_CASES: usize = 30;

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
        Ok(writer.history.journalled_rewrites().pop().filter(|last| last.measured.is_none()))
    }
}

impl Optimizer {
    /// If someone else has rewritten the skill, replays the old and the new text on its newest
    /// cases, within the spending caps, and journals which is better. It gives `None` if no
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
        let found = verdict(
            Change::between(&totals(&old), &totals(&new), subject.evidence.count),
            self.workspace.now(),
        );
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

fn verdict(change: Change, timestamp: chrono::DateTime<chrono::Utc>) -> Remeasured {
    let effect = change.effect();
    let finding = match effect {
        Effect::Better => "The skill got better",
        Effect::Worse => "The skill got worse",
        _ => "There is no clear change",
    };
    Remeasured {
        old_score: rounded(change.before),
        new_score: rounded(change.after),
        interval: change.interval.map(rounded),
        cases: change.cases,
        summary: format!("{finding}: {change}."),
        effect,
        timestamp,
    }
}
