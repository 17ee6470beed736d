//! Takes in what a bot has left in its inbox. Each step is journaled before a file goes, and may be
//! repeated, so a crash at any point loses nothing.

use skillopt_store::redact::Redactor;
use skillopt_store::text::one_line;
use skillopt_store::{Error, Result};

use crate::inbox::{Mail, Slot};
use crate::plan::{Ack, Answers, Decision, Key, Plan, Ruling};
use crate::source::Source;
use crate::state::{Event, State};

pub struct Exchange<'a> {
    pub source: &'a Source,
    pub state: &'a mut State,
    pub redactor: &'a Redactor,
    /// What there is to tell of it.
    pub notes: &'a mut Vec<String>,
}

impl Exchange<'_> {
    pub async fn collect(&mut self, mail: &Mail) -> Result<()> {
        let trigger = if mail.trigger { self.source.trigger().await? } else { None };
        if mail.trigger && trigger.is_none() {
            // The bot has just finished, and `mail` may lack its last word.
            return Ok(());
        }
        let ack = mail.ack.as_deref().map(Ack::read).transpose();
        let (acks, copies) = ack.map_err(|e| self.in_inbox(e, Slot::Ack))?.unwrap_or_default();
        let sent = self.state.open_plan().filter(|open| open.is_delivered);
        let sent = sent.map(|open| open.answers.plan.clone());
        let waiting = match &trigger {
            // A bot that cannot remove a file may empty it.
            Some(text) if text.trim().is_empty() && mail.ack.is_some() => sent.clone(),
            Some(text) => Some(self.take(text, acks.first())?),
            None => None,
        };
        let mut answered = Vec::new();
        for (at, mut answers) in acks.into_iter().enumerate().rev() {
            if answers.plan.is_empty() {
                answers.plan = sent.clone().or(waiting.clone()).unwrap_or_default();
            }
            let plan = answers.plan.clone();
            if let Some(copy) =
                copies.iter().find(|it| it.id == plan && waiting.as_ref() != Some(&plan))
            {
                self.take_copy(copy, &answers)?;
            }
            if self.state.find(&plan).is_some() {
                let is_last_word = self.note(answers, waiting.as_ref() == Some(&plan))?;
                answered.extend(is_last_word.then_some(plan));
            } else if at == 0 && !plan.is_empty() {
                let plan = self.clean(&plan);
                self.notes.push(format!("It answered a plan `{plan}` that we have not seen."));
            }
        }
        self.close(&answered, waiting.as_ref())?;

        if self.state.is_preview() {
            return Ok(());
        }
        // Each file goes only if it is still what was read.
        let is_done = waiting.and_then(|id| self.state.find(&id)).is_none_or(|it| it.is_closed);
        if trigger.is_some() && is_done && self.source.trigger().await? == trigger {
            self.source.remove(Slot::Trigger).await?;
        }
        if mail.ack.is_some() && self.source.mail().await?.ack == mail.ack {
            self.source.remove(Slot::Ack).await?;
        }
        Ok(())
    }

    fn clean(&self, text: &str) -> String {
        one_line(&self.redactor.text(text))
    }

    /// An error may quote the file, and a bot may have put a secret there.
    fn in_inbox(&self, error: Error, slot: Slot) -> Error {
        let clean = Error::new(error.kind(), self.clean(error.cause()));
        let clean = error.hint().into_iter().fold(clean, Error::with_hint);
        let clean = error.line().into_iter().fold(clean, Error::at_line);
        match self.source {
            Source::Local(local) => clean.in_file(local.inbox.path(slot)),
            Source::Remote(_) => clean.in_file(format!("the {} in its inbox", slot.name())),
        }
    }

    /// Gives the id of the plan in the inbox. One that a person wrote or edited is followed like
    /// our own.
    fn take(&mut self, text: &str, ack: Option<&Answers>) -> Result<String> {
        let mut plan = Plan::parse(text).map_err(|e| self.in_inbox(e, Slot::Trigger))?;
        if self.state.find(&plan.id).is_none() {
            let last = self.state.plans.last().map(|last| &last.answers);
            plan.follow(ack.into_iter().chain(last));
        }
        if let Some(known) = self.state.find(&plan.id) {
            let keys = self.state.keys(&plan.id)?;
            // One that was closed with items undecided gets another chance.
            let answers = known.answers.about(&keys);
            let is_back = known.is_closed && answers.alert.is_none() && !answers.is_final();
            if keys == plan.keys() && known.is_delivered && !is_back {
                return Ok(plan.id);
            }
            if known.is_closed {
                plan.check_id_is_free(&answers, true)
                    .map_err(|e| self.in_inbox(e, Slot::Trigger))?;
            }
        }
        self.follow(&plan, plan.keys()).map(|()| plan.id)
    }

    /// Takes a plan that was written or edited, and decided, between two passes.
    fn take_copy(&mut self, copy: &Plan, answers: &Answers) -> Result<()> {
        let key = |it: &Ruling| Key { id: it.id.clone(), digest: it.digest.clone() };
        let keys: Vec<_> = answers.decisions.iter().map(key).collect();
        let is_known = self.state.find(&copy.id).is_some() && self.state.keys(&copy.id)? == keys;
        if is_known { Ok(()) } else { self.follow(copy, keys) }
    }

    fn follow(&mut self, plan: &Plan, items: Vec<Key>) -> Result<()> {
        self.state.store_plan(&plan.without_secrets(self.redactor))?;
        if let Some(known) = self.state.find(&plan.id) {
            let answers = known.answers.about(&items);
            self.state.append(Event::Answered(answers))?;
        }
        self.state.append(Event::Delivered { plan: plan.id.clone(), items })
    }

    /// Journals what is new in `given`, and says whether it is the last word on its plan.
    fn note(&mut self, mut given: Answers, is_in_inbox: bool) -> Result<bool> {
        let keys = self.state.keys(&given.plan)?;
        let Some(known) = self.state.find(&given.plan) else { return Ok(false) };
        for ruling in &mut given.decisions {
            // The item was edited, and the plan was gone before we could read it again.
            if !is_in_inbox && keys.iter().all(|key| key.digest != ruling.digest) {
                ruling.digest.clear();
            }
        }
        let mut merged = known.answers.about(&keys);
        merged.alert = given.alert.as_ref().map(|alert| self.clean(alert)).or(merged.alert);
        for (old, mut new) in merged.decisions.iter_mut().zip(given.about(&keys).decisions) {
            if new.decision != Decision::Pending {
                let since = old.at.filter(|_| old.decision == new.decision);
                new.at = new.at.or(since).or(Some(crate::now()));
                new.reason = self.clean(&new.reason);
                *old = new;
            }
        }
        let is_last_word = given.decisions.is_empty() || given.alert.is_some() || merged.is_final();
        // `promote` gives a digest with each ruling, and knows what it has left open.
        if !is_last_word && is_in_inbox && given.decisions.iter().all(|it| it.digest.is_empty()) {
            let open = merged.decisions.iter().filter(|ruling| ruling.decision.is_open());
            let open: Vec<_> = open.map(|ruling| ruling.id.as_str()).collect();
            self.notes.push(format!("Its acknowledgement leaves {} open.", open.join(", ")));
        }
        if merged != known.answers {
            self.state.append(Event::Answered(merged))?;
        }
        Ok(is_last_word)
    }

    /// Closes each plan that is answered, or that has left the inbox: a bot with only file tools
    /// may just remove it, and a person may put another in its place.
    fn close(&mut self, answered: &[String], waiting: Option<&String>) -> Result<()> {
        let open = self.state.plans.iter().filter(|it| !it.is_closed && it.is_delivered);
        let ended: Vec<_> = (open.map(|it| it.answers.clone()))
            .filter(|it| answered.contains(&it.plan) || waiting != Some(&it.plan))
            .collect();
        for answers in ended {
            self.notes.push(closing_words(&answers));
            // The cases are chat, and are the bot's now.
            self.state.store_plan(&self.state.plan(&answers.plan)?.without_cases())?;
            self.state.append(Event::Closed { plan: answers.plan })?;
        }
        Ok(())
    }
}

fn closing_words(answers: &Answers) -> String {
    let tally =
        |decision| answers.decisions.iter().filter(|ruling| ruling.decision == decision).count();
    let [adopted, rejected, pending] =
        [Decision::Adopted, Decision::Rejected, Decision::Pending].map(tally);
    let plan = &answers.plan;
    match &answers.alert {
        Some(alert) => format!("ALERT: it refused plan {plan} as abnormal: {}.", one_line(alert)),
        None if pending == answers.decisions.len() => {
            format!("It closed plan {plan} without naming its decisions.")
        }
        None => {
            let rest = if pending > 0 { format!(", {pending} undecided") } else { String::new() };
            format!("It closed plan {plan}: {adopted} adopted, {rejected} rejected{rest}.")
        }
    }
}
