//! Keeps an eye on kept edits, and undoes one that turns out to do harm.

use std::collections::HashSet;

use skillopt_eval::{Focus, Scored};
use skillopt_model::session::{Checkpoint, Seed};
use skillopt_store::text::count;

use crate::config::metric;
use crate::document::check_protected;
use crate::findings::{Checks, Readings, Subject};
use crate::history::{Event, Keep, Writer};
use crate::replay::Harness;
use crate::{Case, Decision, Document, Failure, Optimizer, Result, Skill, stats};

/// A keep is compared with so many of the reactions before it.
const REACTIONS_BEFORE: usize = 100;
/// It is measured again once it has this many new cases, then twice as many, and so on.
const FIRST_LOOK_CASES: usize = 20;
/// A kept edit is measured again on so many cases at most.
const MOST_CASES: usize = 30;

impl Optimizer {
    /// Undoes the skill's last kept edit if users have clearly complained more since. With
    /// `measure`, that version and the one before it are also replayed on the newest cases, and
    /// a drop beyond `max_drop` undoes it too. A skill that was edited since is left alone,
    /// and so is an edit in a section that is now protected.
    pub async fn watch(&self, skill: &Skill, measure: bool) -> Result<Option<Decision>> {
        Ok(self.watch_one(skill, |_, _| measure).await?)
    }

    /// Before a round, every skill that it could be about is watched. Trouble with that is no
    /// reason to stop the round.
    pub(crate) async fn watch_before_round(&self, name: Option<&str>) -> Vec<Decision> {
        let skills = match name {
            Some(name) => self.workspace.skill(name).into_iter().collect(),
            None => self.workspace.targets().skills,
        };
        let mut undone = Vec::new();
        for skill in &skills {
            match self.watch_if_due(skill).await {
                Ok(decision) => undone.extend(decision),
                Err(failure) => {
                    tracing::debug!("{} was not watched: {}", skill.name(), failure.error())
                }
            }
        }
        undone
    }

    pub(crate) async fn watch_if_due(&self, skill: &Skill) -> Result<Option<Decision>, Failure> {
        self.watch_one(skill, |new, looks| new >= FIRST_LOOK_CASES << looks.min(20)).await
    }

    /// `is_due` is given the number of cases since the keep, and of measurements so far.
    async fn watch_one(
        &self,
        skill: &Skill,
        is_due: impl Fn(usize, u32) -> bool,
    ) -> Result<Option<Decision>, Failure> {
        if !self.workspace.mode(skill).has_rounds() || skill.recent_history()?.keeps().is_empty() {
            return Ok(None);
        }
        let mut writer = Writer::open(&self.workspace, skill)?;
        let (history, live) = (writer.history.clone(), skill.read()?.version());
        let Some(keep) = history.keeps().pop().filter(|keep| keep.swap.to.version == live) else {
            return Ok(None);
        };
        let protected = self.workspace.read_protected(skill)?;
        if check_protected(&protected, &keep.swap.from.load(skill)?).is_err() {
            return Ok(None);
        }
        let mut cases = skill.skim_cases()?.cases;
        Readings::open(skill)?.relabel(skill, &mut cases);
        let [before, after] = around(&keep, cases);
        let complaints = |cases: &[Case]| -> Vec<bool> {
            cases.iter().filter_map(|case| Some(case.reaction()?.is_complaint())).collect()
        };
        let (old, new) = (complaints(&before), complaints(&after));
        let old = &old[old.len().saturating_sub(REACTIONS_BEFORE)..];
        if stats::reactions_worsened(old, &new) {
            let share = |all: &[bool]| {
                format!("{} of {}", all.iter().filter(|&&bad| bad).count(), all.len())
            };
            let why = format!(
                "Users complained of {} answers since the edit, against {} before.",
                share(&new),
                share(old)
            );
            return Ok(Some(writer.undo(why)?));
        }

        let is_look = |event: &&Event| matches!(event, Event::Watched { round, .. } if *round == keep.round());
        let looks = history.events().filter(is_look).count() as u32;
        if !is_due(after.len(), looks) {
            return Ok(None);
        }
        let max_drop = self.workspace.limits()?.max_drop;
        let pairs = self.measure_again(skill, &keep).await?;
        if !stats::dropped_beyond(&pairs, max_drop, looks + 1) {
            writer.append(Event::Watched { round: keep.round(), cases: pairs.len() })?;
            return Ok(None);
        }
        let (old, new): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let (cases, old, new) = (count(old.len(), "case"), stats::mean(&old), stats::mean(&new));
        let why = format!(
            "Measured again on {cases}, the edit scores {new:.2} against {old:.2} without it."
        );
        Ok(Some(writer.undo(why)?))
    }

    /// Each case's score under the version before a keep and under the kept one.
    async fn measure_again(
        &self,
        skill: &Skill,
        keep: &Keep<'_>,
    ) -> Result<Vec<(f64, f64)>, Failure> {
        let subject = self.subject(skill.clone(), self.workspace.limits()?)?;
        let step = format!("Measuring round {} of {} again", keep.round(), skill.name());
        let texts = [&keep.swap.from.load(skill)?, &subject.live];
        let pairs = self.replay_newest(&subject, texts, step).await?;
        let total = |scored: &Scored| metric::weighted(&subject.metrics, &scored.values());
        Ok(pairs.iter().map(|(old, new)| (total(old), total(new))).collect())
    }

    /// Replays two texts on the newest cases that the caps allow, once `step` is announced.
    async fn replay_newest(
        &self,
        Subject { skill, metrics, evidence, limits, .. }: &Subject,
        versions: [&Document; 2],
        step: String,
    ) -> Result<Vec<(Scored, Scored)>, Failure> {
        let (session, harness) =
            (self.session(Checkpoint::default()), Harness::new(self, skill, versions));
        let evaluator = harness.evaluator(&session, metrics, &evidence.turns);
        let kept = Checks::open(skill)?.of_keeps(&skill.recent_history()?, None);
        evaluator.hold_to(Vec::new(), kept);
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

/// One case per task in time order: those from before a keep, and those that it produced.
fn around(keep: &Keep<'_>, mut cases: Vec<Case>) -> [Vec<Case>; 2] {
    cases.sort_by_key(|case| case.timestamp);
    // An edit may spoil any turn of a task, so a complaint about one is a complaint about the task.
    let complaints = cases.iter().filter(|case| case.is_complaint());
    let spoilt: HashSet<_> = complaints.map(|case| case.task().to_owned()).collect();
    let mut tasks = HashSet::new();
    cases.retain(|case| {
        (case.is_complaint() || !spoilt.contains(case.task()))
            && tasks.insert(case.task().to_owned())
    });
    let is_later = |case: &Case| case.timestamp.is_some_and(|time| time >= keep.at);
    let (after, mut before): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| {
        case.skill_version.as_ref().map_or_else(|| is_later(case), |v| *v == keep.swap.to.version)
    });
    before.retain(|case| !is_later(case));
    [before, after]
}
