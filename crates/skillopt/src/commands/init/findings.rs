//! The end of a first run: what the agent keeps getting wrong.

use skillopt_core::{Findings, Optimizer, Result, Workspace};

use super::{Init, Outcome};
use crate::commands::findings;
use crate::{out, progress};

const SHOWN: usize = 5;

/// Says which files will get the turns that use no skill, before any is stored.
pub(super) fn announce(workspace: &Workspace) {
    let targets = workspace.targets().skills;
    let files: Vec<_> = targets
        .iter()
        .filter(|it| it.is_instruction_file() && !workspace.excludes(it))
        .map(|it| it.name())
        .collect();
    if !files.is_empty() {
        let files = files.join(" or ");
        out::line(format_args!(
            "Turns here that use no skill are stored too, as cases of {files}. Its edits wait for you."
        ));
    }
}

pub(super) fn show(workspace: &Workspace, found: &Findings) {
    if !found.findings.is_empty() {
        out::line("\nWhat your agent has got wrong:\n");
        findings::show(found, SHOWN);
    }
    findings::ask_for_consent(workspace);
}

impl Init<'_> {
    /// The findings, read by the model if it works and the user lets it.
    pub(super) async fn find(
        &self,
        optimizer: &Optimizer,
        outcome: &mut Outcome,
    ) -> Result<Findings> {
        let cost = (outcome.model_works == Some(true)).then(|| optimizer.reading_cost().ok());
        let Some(cost) = cost.flatten().filter(|cost| cost.calls > 0) else {
            return optimizer.findings(None);
        };
        let to: Vec<_> = outcome.outlook.recipients.iter().map(|it| &*it.provider).collect();
        let to = to.join(" and ");
        progress::say(&format!(
            "Excerpts of your chats go to {to} to be read, the most promising first: about {cost}"
        ));
        if self.asker.confirm("Read them now?", true).await == Some(false) {
            return optimizer.findings(None);
        }
        let found = optimizer.read_findings(None).await?;
        out::problems(&found.problems);
        outcome.problems.extend(found.problems.iter().cloned());
        Ok(found)
    }
}
