//! Takes the turns that a bot's owner has deleted out of all that the Supervisor keeps of the bot.

use skillopt_base::Result;
use skillopt_core::internal::Traces;

use crate::inbox::Slot;
use crate::plan::Plan;
use crate::source::{Local, Source};
use crate::state::{Event, State};

pub fn local(bot: &Local, state: &mut State) -> Result<()> {
    let deleted = &bot.deleted()?;
    // The inbox first: the stored plan may have been read from there, and would be again.
    match rest_of(bot.inbox.read(Slot::Trigger)?, deleted) {
        Some(rest) if rest.items().is_empty() => bot.inbox.remove(Slot::Trigger)?,
        Some(rest) => bot.inbox.write(Slot::Trigger, &rest.to_yaml()?)?,
        None => {}
    }
    in_state(state, deleted)
}

pub async fn remote(bot: &Source, state: &mut State) -> Result<()> {
    let deleted = &bot.snapshot().await?.deleted;
    match rest_of(bot.trigger().await?, deleted) {
        Some(rest) if rest.items().is_empty() => bot.remove(Slot::Trigger).await?,
        Some(rest) => bot.deliver(rest.to_yaml()?).await?,
        None => {}
    }
    in_state(state, deleted)
}

fn rest_of(trigger: Option<String>, deleted: &Traces) -> Option<Plan> {
    Plan::parse(&trigger.filter(|_| !deleted.is_empty())?).ok()?.without_turns(deleted)
}

/// A finding or an item that rests on one of them goes whole, since a model worded it after them.
fn in_state(state: &mut State, deleted: &Traces) -> Result<()> {
    if deleted.is_empty() {
        return Ok(());
    }
    let mut leads = state.leads()?;
    let (before, mut has_changed) = (leads.len(), false);
    leads.retain(|lead| !lead.records.iter().any(|record| deleted.holds(&record.case)));
    for record in leads.iter_mut().flat_map(|lead| &mut lead.records) {
        has_changed |= deleted.scrub(&mut record.case);
    }
    if has_changed || leads.len() < before {
        state.store_leads(&leads)?;
    }
    let ids: Vec<_> =
        state.plans.iter().map(|it| (it.answers.plan.clone(), it.is_closed)).collect();
    for (id, is_closed) in ids {
        let Some(rest) = state.plan(&id).ok().and_then(|it| it.without_turns(deleted)) else {
            continue;
        };
        if rest.items().is_empty() && !is_closed {
            state.append(Event::Closed { plan: id })?;
        }
        state.store_plan(&rest)?;
    }
    Ok(())
}
