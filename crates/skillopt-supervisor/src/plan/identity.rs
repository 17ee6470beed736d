//! What makes an item or a plan the same one. People edit plans and reuse ids, so a decision
//! belongs to what its item says.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use skillopt_store::text::digest;
use skillopt_store::{Error, Result};

use super::{Answers, Decision, Item, Plan};

/// An item's id, and a digest of the change that it makes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub id: String,
    pub digest: String,
}

impl Plan {
    /// One for each item, in order.
    pub fn keys(&self) -> Vec<Key> {
        let mut seen = HashMap::<_, usize>::new();
        let key = |item: &Item| {
            let place = if let Item::Method(it) = item { &it.target_file } else { item.section() };
            let kind = format!("{:?}{}", item.kind(), item.other_file());
            let change = digest([&*kind, place, item.removes(), &item.written()]);
            // An entry that stands there three times takes two equal removals.
            let nth = *seen.entry(change.clone()).and_modify(|nth| *nth += 1).or_default();
            Key { id: item.id().into(), digest: digest([change, nth.to_string()]) }
        };
        self.items().iter().map(key).collect()
    }

    /// Whether `read`, as it comes from a file, is still this plan.
    pub fn is_still(&self, read: &Self) -> bool {
        (read.is_unnamed || read.id == self.id) && read.keys() == self.keys()
    }

    /// If the plan has no id of its own and is an edit of one that was answered, takes that id.
    pub fn follow<'a>(&mut self, earlier: impl IntoIterator<Item = &'a Answers>) {
        if let Some(answers) = earlier.into_iter().find(|it| self.is_unnamed && self.goes_on(it)) {
            self.id.clone_from(&answers.plan);
        }
    }

    /// A finished plan is taken up again only where an item would otherwise remove a second entry.
    fn goes_on(&self, answers: &Answers) -> bool {
        let (items, keys) = (self.items(), self.keys());
        let shared: Vec<_> = (items.iter().zip(&keys))
            .filter_map(|(item, key)| Some((item, answers.by_digest(key)?.decision)))
            .collect();
        let is_same = shared.len() == keys.len() && shared.len() == answers.decisions.len();
        let binds = |(item, decision): &(&Item, Decision)| {
            !answers.is_final() || (*decision == Decision::Adopted && !item.removes().is_empty())
        };
        let is_named = !answers.plan.is_empty() && super::is_id(&answers.plan);
        is_named && (is_same || (answers.alert.is_none() && shared.iter().any(binds)))
    }

    /// Fails if `known`, the answers under this plan's id, are those on another plan.
    pub fn check_id_is_free(&self, known: &Answers, is_closed: bool) -> Result<()> {
        let keys = self.keys();
        let shared = keys.iter().filter(|key| known.by_digest(key).is_some()).count();
        if (is_closed && shared == 0) || (known.alert.is_some() && shared < keys.len()) {
            return Err(Error::invalid(format!("the id `{}` is that of an earlier plan", self.id))
                .with_hint("give this plan another `id`; nothing was changed"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Journals and acknowledgements hold these, so another digest would reopen decided items.
    #[test]
    fn digests_stay_as_they_were_stored() {
        let plan = "
task_exp:
- scene: Changing several files
  suggested: List the folder, plan, then edit. Do BETTER.
  target_file: AGENTS.md
refine_memory:
  memory_updates: [{action: update, section: Facts, old: Lives in Porto, content: Lives in Oslo}]
  user_updates: [{field: Role, old: Tester, new: Lead}]
new_skills: [{name: tides, skill_content: Name the harbour.}]";
        let keys = Plan::parse(plan).unwrap().keys();
        let digests: Vec<_> = keys.iter().map(|key| key.digest.as_str()).collect();
        assert_eq!(
            digests,
            ["83420d273c1342c9", "29b73b20855ba5c4", "da2fc7f17beba3b5", "c7445eed1e0a493f"]
        );
    }
}
