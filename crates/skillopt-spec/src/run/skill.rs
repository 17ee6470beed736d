//! Feeds a run to the skill loop: the run as a case, and its proven lessons as advice.

use serde_json::json;
use skillopt_core::{Case, Signal, ToolCall, Workspace};
use skillopt_store::Result;
use skillopt_store::text::shorten;

use super::event::Skill;
use super::task::Task;
use crate::Standing;

const DIFF_CHARS: usize = 8_000;

impl Task<'_> {
    pub(super) fn tell_skill(&self) -> Result<()> {
        let Some(Skill { name, workspace: root }) = &self.record.start.skill else { return Ok(()) };
        let workspace = Workspace::open(root)?;
        let skill = workspace.skill(name)?;
        workspace.record(&skill, Vec::from_iter(self.case()?))?;
        for id in self.record.summary.iter().flat_map(|summary| &summary.helped) {
            if let Some(lesson) =
                self.lessons.get(id)?.filter(|lesson| lesson.status == Standing::Active)
                && workspace.advise(&skill, &lesson.solution)?
            {
                (self.runner.progress)(&format!("Offered {id} to the next round of {name}"));
            }
        }
        Ok(())
    }

    /// Records each lesson that has held as a failed call of the project's instruction file. The
    /// second such case makes it a finding.
    pub(super) fn tell_instruction_file(&self) -> Result<()> {
        let held = self.record.summary.iter().flat_map(|it| it.helped.iter().chain(&it.confirmed));
        for id in held {
            let found = [self.project.code_dir(), self.project.root()]
                .into_iter()
                .flat_map(Workspace::open)
                .find_map(|workspace| {
                    let file = workspace
                        .targets()
                        .skills
                        .into_iter()
                        .find(|it| it.is_instruction_file())?;
                    Some((workspace, file))
                });
            let Some(((workspace, file), lesson)) = found.zip(self.lessons.get(id)?) else {
                continue;
            };
            let command = self.project.commands().last().unwrap_or_default();
            let mut call = ToolCall::new(
                "Bash",
                json!({"command": self.clean(command)}),
                lesson.trigger_context,
            );
            call.error = true;
            let mut case = Case::new(self.clean(&self.spec.text), &lesson.solution);
            case.id = format!("spec-{}-{id}", self.record.key());
            (case.timestamp, case.tool_calls) = (Some(self.record.started_at), vec![call]);
            case.extra.insert("lesson".into(), lesson.solution.into());
            workspace.record(&file, vec![case])?;
        }
        Ok(())
    }

    /// The first attempt is what the skill alone achieved, and the verifier stands in for the user.
    fn case(&self) -> Result<Option<Case>> {
        let (record, first) = (&self.record, &self.record.attempts[0]);
        let Some(check) = &first.check else { return Ok(None) };
        let [before, after] =
            [&record.start.checkpoint, &check.checkpoint].map(|id| self.checkpoints.load(id));
        let diff = self.checkpoints.diff(&before?, &after?, &self.redactor, DIFF_CHARS)?;
        let reply = first.turns.last().map_or("", |turn| &turn.reply);
        let mut case =
            Case::new(self.clean(&self.spec.text), self.clean(&format!("{reply}\n\n{diff}")));
        case.id = format!("spec-{}", record.key());
        case.timestamp = Some(record.started_at);
        case.user_signal =
            Some(check.verdict.failure().map_or(Signal::Satisfied, |_| Signal::Negative));
        case.user_followup = check.verdict.failure().map(|failure| {
            format!("Verification failed: {}\n{}", failure.summary, shorten(&failure.output, 1_000))
        });
        case.extra.insert("spec_run".into(), record.id.as_str().into());
        Ok(Some(case))
    }
}
