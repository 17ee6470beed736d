//! What a person does from a page. Each is the call that the command of the same name makes.

use serde::Deserialize;
use skillopt_base::text::count;
use skillopt_core::{Action, Error, ErrorKind, Result, Selection, Signal, Skill, Workspace};

use crate::filters::reaction;
use crate::links::{Options, Place};

/// A form's fields.
#[derive(Deserialize)]
pub struct Asked {
    action: Verb,
    #[serde(default)]
    why: String,
    #[serde(default)]
    signal: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Accept,
    Reject,
    Rollback,
    Label,
    Delete,
}

impl Asked {
    pub fn deletes(&self) -> bool {
        self.action == Verb::Delete
    }

    /// Does it, and says what was done.
    pub fn carry_out(
        &self,
        workspace: &Workspace,
        place: &Place,
        options: &Options,
    ) -> Result<String> {
        let decide =
            |name, round, action| self.decide(workspace, &workspace.skill(name)?, round, action);
        match (self.action, place, &options.case) {
            (Verb::Accept, Place::Round(name, round), _) => decide(name, *round, Action::Accepted),
            (Verb::Reject, Place::Round(name, round), _) => decide(name, *round, Action::Rejected),
            (Verb::Rollback, Place::Round(name, round), _) => {
                decide(name, *round, Action::RolledBack)
            }
            (Verb::Label, Place::Cases(name), Some(id)) => {
                self.label(workspace, &holder(workspace, name, id)?, id)
            }
            (Verb::Delete, Place::Cases(name), Some(id)) => {
                delete(workspace, &holder(workspace, name, id)?, id)
            }
            _ => Err(Error::invalid("this page has no such action")),
        }
    }

    fn decide(
        &self,
        workspace: &Workspace,
        skill: &Skill,
        round: u32,
        action: Action,
    ) -> Result<String> {
        // A double click sends the form twice, and the browser shows only the second answer.
        let earlier = skill.history()?.decisions().rfind(|decision| decision.round == round);
        let why = Some(self.why.trim()).filter(|why| !why.is_empty());
        let decision = match earlier.filter(|decision| decision.action == action) {
            Some(decision) => decision,
            None => workspace.decide(skill, round, action, why)?,
        };
        Ok(decision.to_string())
    }

    fn label(&self, workspace: &Workspace, skill: &Skill, id: &str) -> Result<String> {
        let signal = (self.signal != "none").then(|| self.signal.parse::<Signal>()).transpose()?;
        let skills = workspace.label_case(skill, id, signal)?.skills.join(", ");
        Ok(format!("The reaction is now “{}” in {skills}.", reaction(signal)))
    }
}

fn delete(workspace: &Workspace, skill: &Skill, id: &str) -> Result<String> {
    let deleted = workspace.delete_cases(skill, &Selection::ids([id]))?;
    let each =
        deleted.cases.iter().map(|(name, ids)| format!("{} of {name}", count(ids.len(), "case")));
    Ok(format!("Deleted {}.", each.collect::<Vec<_>>().join(", ")))
}

/// The skill, if it has this very id. The core takes the start of an id too, so a stale page's
/// `c1` could mean `c10`.
fn holder(workspace: &Workspace, name: &str, id: &str) -> Result<Skill> {
    let skill = workspace.skill(name)?;
    match skill.cases()?.cases.iter().any(|case| case.id == id) {
        true => Ok(skill),
        false => Err(Error::new(ErrorKind::NotFound, "that case is no longer there")
            .with_hint("nothing was changed")),
    }
}
