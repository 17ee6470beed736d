//! Takes in what a bot has left in its inbox. Each step is journaled before a file goes, and may be
//! repeated, so a crash at any point loses nothing.

use skillopt_base::text::one_line;
use skillopt_base::{Error, Result};

use crate::inbox::{Mail, Slot};
use crate::plan::{Ack, Answers, Decision, Plan};
use crate::source::Source;
use crate::state::{Event, State};

pub struct Exchange<'a> {
    pub source: &'a Source,
    pub state: &'a mut State,
}

impl Exchange<'_> {
    pub async fn collect(&mut self, mail: &Mail, notes: &mut Vec<String>) -> Result<()> {
        if mail.trigger && self.state.open_plan().is_none() {
            self.adopt().await?;
        }
        let mut is_answered = false;
        if let Some(text) = &mail.ack {
            let all = Ack::read(text).unwrap_or_else(|error| {
                notes.push(format!(
                    "Its acknowledgement gives no decisions that can be read: {error}."
                ));
                vec![Answers::default()]
            });
            let latest = all.first().map(|answers| &answers.plan).filter(|plan| !plan.is_empty());
            if let Some(plan) = latest.filter(|plan| self.state.find(plan).is_none()) {
                notes.push(format!("It answered a plan `{}` that was never sent.", one_line(plan)));
            }
            for answers in all.into_iter().rev() {
                is_answered |= self.note(answers)?;
            }
        }
        if let Some(open) = self.state.open_plan() {
            // A bot with only file tools may just remove the plan when it is done.
            if !is_answered && (mail.trigger || !open.is_delivered) {
                return self.drop_stray_ack(mail).await;
            }
            let plan = open.answers.plan.clone();
            notes.push(closing_words(&open.answers));
            // The cases are chat, and are the bot's now.
            self.state.store_plan(&self.state.plan(&plan)?.without_cases())?;
            self.state.append(Event::Closed { plan })?;
        }
        if mail.trigger {
            self.source.remove(Slot::Trigger).await?;
        }
        // Only if it is still what was read: an undo may have replaced it since.
        if mail.ack.is_some() && self.source.mail().await?.ack == mail.ack {
            self.source.remove(Slot::Ack).await?;
        }
        Ok(())
    }

    /// A plan that someone put in the inbox by hand is followed like our own.
    async fn adopt(&mut self) -> Result<()> {
        let Some(text) = self.source.trigger().await? else { return Ok(()) };
        let in_inbox = |error: Error| match self.source {
            Source::Local(local) => error.in_file(local.inbox.path(Slot::Trigger)),
            Source::Remote(_) => error.in_file("the trigger in its inbox"),
        };
        let plan = Plan::parse(&text).map_err(in_inbox)?;
        if self.state.find(&plan.id).is_none() {
            self.state.store_plan(&plan)?;
            self.state.append(Event::Delivered { plan: plan.id })?;
        }
        Ok(())
    }

    /// Journals what is new in `given`, and says whether it is the last word on the open plan.
    fn note(&mut self, mut given: Answers) -> Result<bool> {
        let open =
            self.state.open_plan().map(|open| (open.answers.plan.clone(), open.is_delivered));
        if given.plan.is_empty() {
            given.plan =
                open.clone().filter(|(_, is_delivered)| *is_delivered).unwrap_or_default().0;
        }
        let Some(known) = self.state.find(&given.plan) else { return Ok(false) };
        let mut merged = known.answers.clone();
        merged.alert = given.alert.or(merged.alert);
        for mut ruling in given.decisions {
            let same = merged.on(&ruling.id).filter(|old| old.decision == ruling.decision);
            ruling.at = ruling.at.or(same.and_then(|old| old.at)).or(Some(crate::now()));
            merged.set(ruling);
        }
        let is_last_word = open.is_some_and(|(plan, _)| plan == merged.plan) && merged.is_final();
        if merged != known.answers {
            self.state.append(Event::Answered(merged))?;
        }
        Ok(is_last_word)
    }

    /// An answer to no open plan is in the journal by now, and must not be taken for a later one.
    async fn drop_stray_ack(&self, mail: &Mail) -> Result<()> {
        let latest = mail.ack.as_ref().map(|text| Ack::read(text).unwrap_or_default());
        let is_partial = |all: Vec<Answers>| all.first().is_some_and(|answers| !answers.is_final());
        match latest.map(is_partial) {
            Some(false) if self.source.mail().await?.ack == mail.ack => {
                self.source.remove(Slot::Ack).await
            }
            _ => Ok(()),
        }
    }
}

fn closing_words(answers: &Answers) -> String {
    let tally =
        |decision| answers.decisions.iter().filter(|ruling| ruling.decision == decision).count();
    let (plan, adopted, rejected) =
        (&answers.plan, tally(Decision::Adopted), tally(Decision::Rejected));
    match &answers.alert {
        Some(alert) => format!("ALERT: it refused plan {plan} as abnormal: {}.", one_line(alert)),
        None if answers.decisions.is_empty() => {
            format!("It closed plan {plan} without naming its decisions.")
        }
        None => format!("It closed plan {plan}: {adopted} adopted, {rejected} rejected."),
    }
}
