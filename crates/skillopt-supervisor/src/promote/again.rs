//! Decides anew on items that were undone, once their plan has left the inbox.

use skillopt_store::text::one_line;
use skillopt_store::{Error, ErrorKind, Result};

use super::draft::MAX_FILES;
use super::history::{History, Line, Promotion};
use super::{Choices, Promoter, Review};
use crate::plan::{Decision, Key, Ruling};

impl Promoter {
    /// Gives `None` if `choices` name no item.
    pub(super) fn decide_again(
        &self,
        history: Option<History<'_>>,
        choices: &Choices,
    ) -> Result<Option<Review>> {
        let accepted = choices.accept.iter().map(|named| (named, Decision::Adopted));
        let named: Vec<_> = accepted
            .chain(choices.reject.iter().map(|named| (named, Decision::Rejected)))
            .collect();
        let Some(((first, _), _)) = named.first() else { return Ok(None) };
        let mut history = history.ok_or_else(|| no_item(first))?;
        let (at, standing) = (crate::now(), history.standing());
        let undone = standing.iter().filter(|(_, line)| line.ruling.decision == Decision::Undone);
        let plan = undone.clone().find(|(_, line)| line.ruling.id == *first);
        let plan = plan.ok_or_else(|| no_item(first))?.0.plan.clone();
        let mut lines = Vec::<Line>::new();
        for ((id, reason), decision) in named {
            let is_it =
                |(of, line): &&(&Promotion, &Line)| of.plan == plan && line.ruling.id == *id;
            let found =
                undone.clone().find(is_it).filter(|_| lines.iter().all(|it| it.ruling.id != *id));
            let (_, line) = found.ok_or_else(|| no_item(id))?;
            let reason = one_line(&crate::redacted(reason));
            lines.push(Line {
                ruling: Ruling { decision, reason, at: Some(at), ..line.ruling.clone() },
                ..(*line).clone()
            });
        }
        let adopted: Vec<_> =
            lines.iter().filter(|it| it.ruling.decision == Decision::Adopted).collect();
        let changes = self.changes_for(&history, &adopted, false)?;
        let refusal = match () {
            () if changes.len() > MAX_FILES => {
                Some(format!("one promotion changes at most {MAX_FILES} files"))
            }
            () if !choices.approve_soul
                && changes.iter().any(|it| it.file == self.layout.names().soul) =>
            {
                Some("a change to SOUL.md needs the user's approval (--approve-soul)".into())
            }
            () => None,
        };
        if let Some(cause) = refusal {
            return Err(Error::invalid(cause).with_hint("nothing was changed"));
        }
        let key = |it: Ruling| Key { id: it.id, digest: it.digest };
        let items = history.answers(&plan).decisions.into_iter().map(key).collect();
        let told =
            lines.iter().map(|line| format!("{} is {}.", line.ruling.id, line.ruling.decision));
        let summary = told.collect::<Vec<_>>().join(" ");
        let made = history.commit(Promotion {
            at,
            plan: plan.clone(),
            items,
            lines,
            changes,
            ..Promotion::default()
        })?;
        let (promotion, files) =
            (Some(made.number), made.changes.iter().map(|it| it.file.clone()).collect());
        self.acknowledge(&history, &plan, None)?;
        Ok(Some(Review { plan, summary, alert: None, items: Vec::new(), promotion, files }))
    }
}

fn no_item(id: &str) -> Error {
    let cause = format!("no plan waits, so there is no item `{}`", one_line(id));
    Error::new(ErrorKind::NotFound, cause)
        .with_hint("nothing was changed; an item that --undo has taken back can be decided again")
}
