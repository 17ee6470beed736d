//! What the bot or its user chose to do with a plan, checked before anything changes.

use skillopt_store::text::one_line;
use skillopt_store::{Error, Result};

use crate::plan::{Answers, Decision, Item};

/// What to do with a plan's items. With nothing chosen, they are only listed.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    /// Ids, each with a reason, which may be empty.
    pub accept: Vec<(String, String)>,
    /// Ids, each with a reason.
    pub reject: Vec<(String, String)>,
    /// Also accepts every open item that is not named.
    pub accept_rest: bool,
    /// The user allows the accepted items to change the style in `SOUL.md`.
    pub approve_soul: bool,
}

impl Choices {
    /// Each chosen item in the plan's order, with whether it is accepted and why.
    pub(super) fn resolve<'a>(
        &'a self,
        items: &'a [Item],
    ) -> Result<Vec<(&'a Item, bool, &'a str)>> {
        let find =
            |list: &'a [(String, String)], id: &str| list.iter().find(|(named, _)| named == id);
        for (id, _) in self.accept.iter().chain(&self.reject) {
            let cause = if items.iter().all(|item| item.id() != id) {
                "is not in the plan"
            } else if find(&self.accept, id).and(find(&self.reject, id)).is_some() {
                "is both accepted and rejected"
            } else {
                continue;
            };
            let ids: Vec<_> = items.iter().map(Item::id).collect();
            let error = Error::invalid(format!("the item `{}` {cause}", one_line(id)));
            return Err(
                error.with_hint(format!("nothing was changed; the items are {}", ids.join(", ")))
            );
        }
        let choose =
            |item: &'a Item| match (find(&self.accept, item.id()), find(&self.reject, item.id())) {
                (Some((_, reason)), _) => Some((item, true, reason.as_str())),
                (_, Some((_, reason))) => Some((item, false, reason.as_str())),
                _ => self.accept_rest.then_some((item, true, "")),
            };
        Ok(items.iter().filter_map(choose).collect())
    }

    pub(super) fn names(&self, id: &str) -> bool {
        self.accept.iter().chain(&self.reject).any(|(named, _)| named == id)
    }

    /// A named item must be open or undone, or have been decided the same way.
    pub(super) fn check_against(&self, known: &Answers) -> Result<()> {
        let accepted = self.accept.iter().map(|(id, _)| (id, Decision::Adopted));
        for (id, wanted) in
            accepted.chain(self.reject.iter().map(|(id, _)| (id, Decision::Rejected)))
        {
            let decision = known.on(id).map_or(Decision::Pending, |ruling| ruling.decision);
            let hint = match decision {
                _ if decision.is_open() || [wanted, Decision::Undone].contains(&decision) => {
                    continue;
                }
                Decision::Adopted => "nothing was changed; --undo --item ID takes it back",
                _ => "nothing was changed; to decide again, put it in a plan with another `id`",
            };
            return Err(
                Error::invalid(format!("the item `{id}` is {decision} already")).with_hint(hint)
            );
        }
        Ok(())
    }
}
