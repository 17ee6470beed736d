//! What a person does from a page. Each is the call that the command of the same name makes.

use serde::Deserialize;
use skillopt_core::view::SkillView;
use skillopt_core::{Action, Error, ErrorKind, Result, Selection, Signal, Skill, Workspace};
use skillopt_store::redact::Redactor;
use skillopt_store::text::{count, one_line};
use skillopt_supervisor::{Choices, Decision, ItemView, Promoter};

use crate::Sources;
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
    #[serde(default)]
    item: String,
    #[serde(default)]
    approve_soul: bool,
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
        sources: &Sources,
        place: &Place,
        options: &Options,
        earlier: &[Done],
    ) -> Result<Done> {
        let seen = options.seen.as_deref().unwrap_or_default();
        if let (Verb::Accept | Verb::Reject, Place::Bot(name)) = (self.action, place) {
            return Ok(Done { message: self.promote(sources, name, seen)?, deleted: None });
        }
        let optimizer = (sources.workspace)()?;
        let workspace = optimizer.workspace();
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
                    Ok(skill) => {
                        let message = delete(workspace, &skill, id)?;
                        (sources.after_deletion)(workspace.root())?;
                        Ok(Done { message, deleted })
                    }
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
            self.check_is_same_reason(workspace.redactor(), &decision.why)?;
            return Ok(decision.to_string());
        }
        if round.is_none_or(|round| dossier.fingerprint(&round) != seen) {
            return Err(stale("the skill"));
        }
        let why = Some(self.why.trim()).filter(|why| !why.is_empty());
        Ok(workspace.decide(skill, number, action, why)?.to_string())
    }

    /// A double click repeats its reason. Another reason would be lost without a word.
    fn check_is_same_reason(&self, redactor: &Redactor, stored: &str) -> Result<()> {
        let given = one_line(&redactor.text(self.why.trim()));
        if given.is_empty() || given == stored {
            return Ok(());
        }
        let cause = format!("that was decided already, with the reason “{stored}”");
        Err(Error::new(ErrorKind::Conflict, cause)
            .with_hint(format!("your reason, “{given}”, was not stored")))
    }

    /// Decides on one item of a bot's plan, if it still says what was `seen`.
    fn promote(&self, sources: &Sources, bot: &str, seen: &str) -> Result<String> {
        let is_accepted = self.action == Verb::Accept;
        let wanted = if is_accepted { Decision::Adopted } else { Decision::Rejected };
        let is_it = |item: &ItemView| item.id == self.item && item.fingerprint() == seen;
        let plan = sources.bots(|name| name == bot)?.pop().and_then(|mut it| it.plans.pop());
        let item = plan.and_then(|plan| plan.items.into_iter().find(is_it));
        let mut item = item.ok_or_else(|| stale("the plan"))?;
        if item.decision == wanted {
            self.check_is_same_reason(&Redactor::default(), &item.reason)?;
        } else if !item.decision.is_open() {
            return Err(stale("the plan"));
        } else if !is_accepted && self.why.trim().is_empty() {
            return Err(Error::invalid("a rejection needs a reason").with_hint("give one"));
        } else {
            let mut choices = Choices { approve_soul: self.approve_soul, ..Choices::default() };
            let list = if is_accepted { &mut choices.accept } else { &mut choices.reject };
            list.push((self.item.clone(), self.why.trim().into()));
            let promoter = Promoter::of_bot(&sources.supervisor_dir, Some(bot), None)?;
            let review = promoter.promote(&choices)?.ok_or_else(|| stale("the plan"))?;
            if let Some(why) = review.alert {
                let cause = format!("the plan is abnormal, and was refused whole: {why}");
                return Err(Error::invalid(cause).with_hint("nothing of it was applied"));
            }
            item = review.items.into_iter().find(|it| it.id == self.item).unwrap_or(item);
        }
        let why = (item.decision != wanted).then(|| format!(": {}", item.reason));
        Ok(format!("Item {} is {}{}.", item.id, item.decision, why.unwrap_or_default()))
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
