//! Takes the turns that a bot's owner has deleted out of all that the Supervisor keeps of the bot.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;
use skillopt_core::Case;
use skillopt_core::{Traces, loads_any};
use skillopt_store::{Result, fs, journal};

use crate::inbox::Slot;
use crate::plan::Plan;
use crate::source::{Local, Snapshot, Source};
use crate::state::{Event, State};

/// What stands in the place of a reason or a title.
const REMOVED: &str = "(removed with a deleted case)";

/// The items that are gone, by their plan's id and their own.
#[derive(Default)]
pub struct Lost(HashSet<(String, String)>);

pub fn local(bot: &Local, state: &mut State) -> Result<Lost> {
    let deleted = &bot.deleted()?;
    // The inbox first: the stored plan may have been read from there, and would be again.
    match rest_of(bot.inbox.read(Slot::Trigger)?, deleted) {
        Some(rest) if rest.items().is_empty() => bot.inbox.remove(Slot::Trigger)?,
        Some(rest) => bot.inbox.write(Slot::Trigger, &rest.to_yaml()?)?,
        None => {}
    }
    in_state(state, deleted, &bot.excluded()?)
}

pub async fn remote(bot: &Source, state: &mut State) -> Result<()> {
    let Snapshot { deleted, excluded, .. } = &bot.snapshot().await?;
    match rest_of(bot.trigger().await?, deleted) {
        Some(rest) if rest.items().is_empty() => bot.remove(Slot::Trigger).await?,
        Some(rest) => bot.deliver(rest.to_yaml()?).await?,
        None => {}
    }
    in_state(state, deleted, excluded).map(drop)
}

fn rest_of(trigger: Option<String>, deleted: &Traces) -> Option<Plan> {
    Plan::parse(&trigger.filter(|_| !deleted.is_empty())?).ok()?.without_turns(deleted)
}

/// A finding or an item that rests on one of them goes whole, since a model worded it after them.
fn in_state(state: &mut State, deleted: &Traces, excluded: &[String]) -> Result<Lost> {
    let mut lost = Lost::default();
    if deleted.is_empty() && excluded.is_empty() {
        return Ok(lost);
    }
    let mut leads = state.leads()?;
    let (before, mut has_changed) = (leads.len(), false);
    let is_private = |case: &Case| deleted.holds(case) || loads_any(case, excluded);
    leads.retain(|lead| !lead.records.iter().any(|record| is_private(&record.case)));
    for record in leads.iter_mut().flat_map(|lead| &mut lead.records) {
        has_changed |= deleted.scrub(&mut record.case);
    }
    if has_changed || leads.len() < before {
        state.store_leads(&leads)?;
    }
    let mut errors = state.errors()?;
    if !errors.is_empty() {
        errors.retain_mut(|record| !is_private(&record.case) && !deleted.scrub(&mut record.case));
        state.store_errors(&errors)?;
    }
    let ids: Vec<_> =
        state.plans.iter().map(|it| (it.answers.plan.clone(), it.is_closed)).collect();
    let mut rests = Vec::new();
    for (id, is_closed) in ids {
        let Ok(plan) = state.plan(&id) else { continue };
        let Some(rest) = plan.without_turns(deleted) else { continue };
        let (all, left) = (plan.items(), rest.items());
        let gone = all.iter().filter(|item| left.iter().all(|other| other.id() != item.id()));
        lost.0.extend(gone.map(|item| (id.clone(), item.id().to_owned())));
        if left.is_empty() && !is_closed {
            state.append(Event::Closed { plan: id })?;
        }
        rests.push(rest);
    }
    lost.clear_journal(&state.journal_file())?;
    rests.iter().try_for_each(|rest| state.store_plan(rest)).map(|()| lost)
}

impl Lost {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the items' titles, and the reasons of the decisions on them, out of a journal. It gives
    /// those texts.
    pub fn clear_journal(&self, path: &Path) -> Result<Vec<String>> {
        let (mut texts, mut lines) = (Vec::new(), Vec::new());
        journal::scan(path, |line| {
            match line.parse::<Value>() {
                Ok(mut event) => {
                    let plan = event["plan"].as_str().unwrap_or_default().to_owned();
                    self.clear(&mut event, &plan, &mut texts);
                    lines.extend(event.to_string().into_bytes());
                }
                Err(_) => lines.extend(line.bytes.unwrap_or_default()),
            }
            lines.push(b'\n');
            Ok(())
        })?;
        if !texts.is_empty() {
            fs::write_atomic(path, &lines)?;
        }
        Ok(texts)
    }

    fn clear(&self, value: &mut Value, plan: &str, texts: &mut Vec<String>) {
        let id = value["id"].as_str().or(value["ruling"]["id"].as_str());
        let is_lost = id.is_some_and(|id| self.0.contains(&(plan.into(), id.into())));
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| self.clear(it, plan, texts)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    match field {
                        Value::String(text) if is_lost && ["reason", "title"].contains(&&**key) => {
                            texts.extend(
                                (!text.is_empty()).then(|| std::mem::replace(text, REMOVED.into())),
                            );
                        }
                        _ => self.clear(field, plan, texts),
                    }
                }
            }
            _ => {}
        }
    }
}

/// Takes `texts` out of the entries of a promotion log.
pub fn clear_text(path: &Path, texts: &[String]) -> Result<()> {
    let Some(bytes) = std::fs::read(path).ok().filter(|_| !texts.is_empty()) else { return Ok(()) };
    let (old, saved) = fs::decode(&bytes).map_err(|e| e.in_file(path))?;
    let without =
        |text: String, lost: &String| text.replace(&format!(": {lost}"), &format!(": {REMOVED}"));
    fs::write_atomic(path, &saved.encode(&texts.iter().fold(old, without)))
}
