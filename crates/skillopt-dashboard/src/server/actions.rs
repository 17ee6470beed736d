//! What a person does from a page. Each is the call that the command of the same name makes.

use serde::Deserialize;
use skillopt_core::view::SkillView;
use skillopt_core::{
    Action, Error, ErrorKind, Optimizer, Result, Selection, Signal, Skill, Workspace,
};
use skillopt_store::text::count;

use crate::filters::reaction;
use crate::links::{Options, Place};
use crate::pages;

/// A form's fields.
#[derive(Deserialize)]
pub struct Asked {
    action: Verb,
    #[serde(default)]
    why: String,
    #[serde(default)]
    signal: String,
    #[serde(default)]
    finding: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Accept,
    Reject,
    Rollback,
    Label,
    Delete,
    Dismiss,
}

/// What an action did.
#[derive(Clone)]
pub struct Done {
    pub message: String,
    /// The page and the id of a case that was deleted.
    pub deleted: Option<(Place, String)>,
}

impl Asked {
    /// Does it, unless that would act on something other than what the page showed.
    ///
    /// A double click sends a form twice, and the browser shows only the second answer. So what
    /// has been done already is reported as done.
    pub fn carry_out(
        &self,
        optimizer: &Optimizer,
        place: &Place,
        options: &Options,
        earlier: &[Done],
    ) -> Result<Done> {
        let workspace = optimizer.workspace();
        let seen = options.seen.as_deref().unwrap_or_default();
        let decide = |name, round, action| {
            self.decide(workspace, &workspace.skill(name)?, round, action, seen)
        };
        let message = match (self.action, place, &options.case) {
            (Verb::Accept, Place::Round(name, round), _) => decide(name, *round, Action::Accepted),
            (Verb::Reject, Place::Round(name, round), _) => decide(name, *round, Action::Rejected),
            (Verb::Rollback, Place::Round(name, round), _) => {
                decide(name, *round, Action::RolledBack)
            }
            (Verb::Label, Place::Cases(name), Some(id)) => {
                self.label(workspace, &holder(workspace, name, id, seen)?, id)
            }
            (Verb::Delete, Place::Cases(name), Some(id)) => {
                let deleted = Some((place.clone(), id.clone()));
                return match holder(workspace, name, id, seen) {
                    Ok(skill) => Ok(Done { message: delete(workspace, &skill, id)?, deleted }),
                    Err(gone) if gone.kind() == ErrorKind::NotFound => {
                        earlier.iter().rfind(|done| done.deleted == deleted).cloned().ok_or(gone)
                    }
                    Err(error) => Err(error),
                };
            }
            (Verb::Dismiss, Place::Overview, _) => optimizer
                .dismiss_finding(&self.finding)
                .map(|()| "The finding is dismissed.".into()),
            _ => Err(Error::invalid("this page has no such action")),
        };
        Ok(Done { message: message?, deleted: None })
    }

    fn decide(
        &self,
        workspace: &Workspace,
        skill: &Skill,
        number: u32,
        action: Action,
        seen: &str,
    ) -> Result<String> {
        let dossier = SkillView::open(workspace, skill)?;
        let round = dossier.rounds().rfind(|round| round.number == number);
        let last = round.and_then(|round| round.decisions.last());
        if let Some(decision) = last.filter(|decision| decision.action == action) {
            return Ok(decision.to_string());
        }
        if round.is_none_or(|round| dossier.fingerprint(&round) != seen) {
            return Err(stale("the skill"));
        }
        let why = Some(self.why.trim()).filter(|why| !why.is_empty());
        Ok(workspace.decide(skill, number, action, why)?.to_string())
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
    let left = deleted.left_in.iter().map(|it| format!(" The words stay in {}.", it.display()));
    Ok(format!("Deleted {}.{}", each.collect::<Vec<_>>().join(", "), left.collect::<String>()))
}

/// The skill, if it has the case that was `seen` under this very id. The core takes the start of
/// an id too, so a stale page's `c1` could mean `c10`.
fn holder(workspace: &Workspace, name: &str, id: &str, seen: &str) -> Result<Skill> {
    let skill = workspace.skill(name)?;
    match skill.cases()?.cases.iter().find(|case| case.id == id) {
        Some(case) if pages::fingerprint(case) == seen => Ok(skill),
        Some(_) => Err(stale("that case")),
        None => Err(Error::new(ErrorKind::NotFound, "that case is no longer there")
            .with_hint("nothing was changed")),
    }
}

fn stale(what: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("{what} has changed since the page was loaded"))
        .with_hint("nothing was done; go back, and look at it as it is now")
}
