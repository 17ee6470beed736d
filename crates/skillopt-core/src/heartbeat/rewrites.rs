//! What a due heartbeat does about skills that someone else has changed.

use chrono::TimeDelta;
use skillopt_model::budget::Amount;
use skillopt_store::text::shell_word;

use super::{Memory, Part};
use crate::{Effect, Failure, Optimizer, Outcome, Report, Result, Rewrite, Skill, Workspace};

impl Optimizer {
    /// Journals the rewrites among `skills`, and measures one. Gives the skills that must wait.
    pub(super) async fn measure_rewrites(&self, skills: &[Skill]) -> Result<Vec<String>> {
        let workspace = &self.workspace;
        let (mut waiting, mut has_spent) = (Vec::new(), false);
        for skill in skills {
            let rewrite = workspace.notice_rewrite(skill).unwrap_or_else(|error| {
                tracing::debug!("{} was not looked at: {error}", skill.name());
                None
            });
            // A team edits its instruction file too often for each change to be measured unasked.
            if rewrite.is_none()
                || skill.is_instruction_file()
                || skill.part_path().is_some()
                || !workspace.mode(skill).has_rounds()
            {
                continue;
            }
            if has_spent || !workspace.may_measure(skill)? {
                waiting.push(skill.name().to_owned());
                continue;
            }
            match self.try_measure_rewrite(skill).await {
                // Too few cases. The next one changes the skill's files, and brings us back.
                Ok(None) => continue,
                Ok(Some(rewrite)) => {
                    workspace.announce_rewrite(skill, &rewrite)?;
                    if self.uses_actor() {
                        workspace.remember(|memory| memory.clear_trouble(Part::Model))?;
                    }
                }
                Err(failure) => {
                    workspace.note_failure(skill.name(), &report_of(&failure))?;
                    waiting.push(skill.name().to_owned());
                }
            }
            has_spent = true;
        }
        Ok(waiting)
    }
}

/// A failed measurement backs off like a failed round.
pub(super) fn report_of(failure: &Failure) -> Report {
    let mut report = Report::from_failure(failure);
    if failure.is_over_budget() {
        report.outcome = Outcome::Skipped;
    }
    report
}

impl Workspace {
    /// Some hosts rewrite their skills all day, and that must leave the rounds their budget.
    fn may_measure(&self, skill: &Skill) -> Result<bool> {
        let budget = &self.config.budget;
        let half = Amount { calls: budget.calls_per_day / 2, tokens: budget.tokens_per_day / 2 };
        let rewrites = skill.history()?.journalled_rewrites();
        let last = rewrites.iter().rev().find_map(|rewrite| rewrite.measured.as_ref());
        Ok(last.is_none_or(|last| (self.now() - last.timestamp).abs() >= TimeDelta::days(1))
            && self.ledger().day()?.spent.fits(half)
            && !Memory::read(&self.state_dir())?.is_resting(Part::Skill(skill.name())))
    }

    fn announce_rewrite(&self, skill: &Skill, rewrite: &Rewrite) -> Result<()> {
        let (name, found) = (skill.name(), rewrite.summary());
        let diff = self.command(&format!("diff {} --rewrite", shell_word(name)));
        let is_worse = rewrite.measured.as_ref().is_some_and(|it| it.effect == Effect::Worse);
        let undo = self.command(&format!("rollback {} --rewrite", shell_word(name)));
        let undo =
            if is_worse { format!(", and `{undo}` restores the old text") } else { String::new() };
        let text = format!(
            "The skill {name} was rewritten outside skillopt, which has left it so. {found} \
             `{diff}` shows the change{undo}."
        );
        self.remember(|memory| {
            memory.clear_trouble(Part::Skill(name));
            memory.notify(&format!("rewrite {name} {} {}", rewrite.to, rewrite.timestamp), &text);
        })
    }
}
