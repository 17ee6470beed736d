//! The bot's side: it reads a plan, takes or turns down each item, and answers.

mod again;
mod choices;
mod draft;
mod history;
mod log;
mod rebase;
mod teach;
mod undo;

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillopt_core::{Limits, Workspace};
use skillopt_hosts::Host;
use skillopt_store::text::one_line;
use skillopt_store::{Error, Result, fs};

pub use self::choices::Choices;
use self::draft::Draft;
pub(crate) use self::history::forget;
use self::history::{History, Promotion};
pub use self::teach::{Taught, Way};
pub use self::undo::Undone;
use crate::inbox::{Inbox, Slot};
use crate::layout::Layout;
use crate::plan::{Ack, Answers, Decision, Item, ItemView, Plan, Target};
use crate::registry::{Delivery, Registry};
use crate::safety;
use crate::source::Local;

/// An acknowledgement repeats the answers on so many earlier plans.
const EARLIER_PLANS: usize = 5;

/// Promotes plans in one workspace.
#[derive(Debug)]
pub struct Promoter {
    layout: Layout,
    plan_file: PathBuf,
    /// The bot's name and inbox, unless the plan is a loose file.
    bot: Option<(String, Inbox)>,
    host: Option<Host>,
    /// Whether plans come to it as messages.
    has_session: bool,
}

/// A plan as it now stands.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Its id.
    pub plan: String,
    /// What it holds, in a sentence.
    pub summary: String,
    /// Why it was refused whole.
    pub alert: Option<String>,
    /// Its items, each with its decision.
    pub items: Vec<ItemView>,
    /// The number of the promotion that was just made.
    pub promotion: Option<usize>,
    /// The files that this changed.
    pub files: Vec<String>,
}

impl Promoter {
    /// For a bot of the `bots.yaml` in `dir`: the one of this name, else the one in `workspace`,
    /// else the only one.
    pub fn of_bot(dir: &Path, name: Option<&str>, workspace: Option<&Path>) -> Result<Self> {
        let registry = Registry::load(dir)?;
        let root = workspace.map(Layout::at).transpose()?.map(|layout| layout.root);
        let is_there = |bot: &&_| {
            root.is_none() || registry.layout(bot).ok().map(|layout| layout.root) == root
        };
        let candidates: Vec<_> = registry.bots.values().filter(is_there).collect();
        let bot = match (name, &candidates[..]) {
            (Some(name), _) => registry.bot(name)?,
            (None, [only]) => only,
            (None, _) => {
                return Err(Error::invalid("it is not clear which bot is meant")
                    .in_file(registry.path())
                    .with_hint(
                        "name it after `promote`; `skillopt supervisor status` lists the bots",
                    ));
            }
        };
        let inbox = Inbox::new(&registry.dir, &bot.name);
        Ok(Self {
            layout: registry.layout(bot)?,
            plan_file: inbox.path(Slot::Trigger),
            bot: Some((bot.name.clone(), inbox)),
            host: bot
                .host()?
                .or(Local::new(&registry, bot, None)?.host_store().and_then(|it| it.host())),
            has_session: bot.delivery == Delivery::Session,
        })
    }

    /// For the plan in `file`, with no registry and no inbox.
    pub fn of_file(workspace: &Path, file: &Path) -> Result<Self> {
        Ok(Self {
            layout: Layout::at(workspace)?,
            plan_file: file.into(),
            bot: None,
            host: None,
            has_session: false,
        })
    }

    /// Like [`Promoter::of_file`], in the nearest bot's folder at or above `start`.
    pub fn of_file_near(start: &Path, file: &Path) -> Result<Self> {
        Self::of_file(Layout::find(start)?, file)
    }

    /// Asks the Supervisor for a plan, and says whether there is an inbox to ask in.
    pub fn request(&self) -> Result<bool> {
        self.bot.iter().try_for_each(|(_, inbox)| inbox.write(Slot::Request, ""))?;
        Ok(self.bot.is_some())
    }

    fn plan(&self) -> Result<Option<Plan>> {
        let text = match &self.bot {
            Some((_, inbox)) => inbox.read(Slot::Trigger)?,
            None => Some(
                fs::decode(&fs::read_small(&self.plan_file)?)
                    .map_err(|e| e.in_file(&self.plan_file))?
                    .0,
            ),
        };
        let plan = text
            .map(|text| Plan::parse(&text))
            .transpose()
            .map_err(|e| e.in_file(&self.plan_file))?;
        match (&plan, &self.bot) {
            (Some(plan), Some((name, _))) if !plan.bot.is_empty() && plan.bot != *name => {
                let error =
                    Error::invalid(format!("this plan is for the bot `{}`", one_line(&plan.bot)));
                Err(error.in_file(&self.plan_file).with_hint("move it to that bot's inbox"))
            }
            _ => Ok(plan),
        }
    }

    /// The history, if there is one: a mere look leaves nothing in the workspace.
    fn history(&self) -> Result<Option<History<'_>>> {
        // An acknowledgement that we may not replace must fail before any file changes.
        self.bot.iter().try_for_each(|(_, inbox)| inbox.ack().map(drop))?;
        History::exists(&self.layout).then(|| History::open(&self.layout)).transpose()
    }

    /// Carries out `choices`, or gives `None` if no plan waits. An abnormal plan is refused whatever
    /// was chosen.
    pub fn promote(&self, choices: &Choices) -> Result<Option<Review>> {
        let mut history = self.history()?;
        history.as_mut().map(|history| self.end_undoing(history)).transpose()?;
        let Some(mut plan) = self.plan()? else { return self.decide_again(history, choices) };
        if let Some(history) = &history {
            history.recognise(&mut plan).map_err(|e| e.in_file(&self.plan_file))?;
        }
        let (items, alarm) = (plan.items(), self.alarm(&plan)?);
        let chosen = if alarm.is_some() { Vec::new() } else { choices.resolve(&items)? };
        if history.is_none() && (alarm.is_some() || !chosen.is_empty()) {
            history = Some(History::open(&self.layout)?);
        }
        let Some(mut history) = history else {
            return Ok(Some(self.review(plan, &Answers::default(), None)));
        };

        let known = history.rulings(&plan.id).about(&plan.keys());
        if alarm.is_none() {
            choices.check_against(&known)?;
        }
        let mut draft = Draft::new(&self.layout, &plan);
        let is_open = |item: &Item| {
            let decision = known.on(item.id()).map_or(Decision::Pending, |ruling| ruling.decision);
            decision.is_open() || (decision == Decision::Undone && choices.names(item.id()))
        };
        let mut is_new = false;
        for item in items.iter().filter(|item| alarm.is_some() && is_open(item)) {
            draft.rule(item, Decision::Rejected, "the plan is abnormal").title =
                format!("{:?}", item.kind());
            is_new = true;
        }
        for (item, is_accepted, reason) in chosen.into_iter().filter(|(item, ..)| is_open(item)) {
            if is_accepted {
                draft.accept(item, reason, choices.approve_soul)?;
            } else {
                draft.rule(item, Decision::Rejected, reason);
            }
            is_new = true;
        }
        let promotion = is_new.then(|| draft.commit(&mut history, alarm)).transpose()?;
        let answers = self.acknowledge(&history, &plan.id, Some(&plan))?;
        if answers.alert.is_some() {
            self.alert(&plan.id);
        }
        Ok(Some(self.review(plan, &answers, promotion)))
    }

    /// Why the plan must be refused whole.
    fn alarm(&self, plan: &Plan) -> Result<Option<String>> {
        let names = self.layout.names();
        // The bot's rules bind it even where they are linked in from outside.
        let path = self.layout.root.join(&names.soul);
        let soul = if path.is_file() { fs::read_text(&path)? } else { None };
        let soul = Limits::parse(&soul.unwrap_or_default()).map_err(|e| e.in_file(path))?;
        let of = |item: &Item| {
            // By what it would really remove: a plan need only name a part of an entry.
            let Target::File(file) = item.target(&names) else { return None };
            let applied = item.apply(&self.layout.text(&file).ok()?).ok()?;
            safety::drops_safety_rule(&applied.place, &applied.removed, item.adds(), &soul)
                .then(|| safety::DROPS_A_RULE.into())
        };
        let why = |item: &Item| {
            Some(format!(
                "item {}: {}",
                item.id(),
                safety::alarm(item, &names, &soul).or_else(|| of(item))?
            ))
        };
        Ok(plan.items().iter().find_map(why))
    }

    /// Has the next heartbeat tell the user. The log and the acknowledgement say it in any case.
    fn alert(&self, plan: &str) {
        let text = format!("A growth plan was refused as abnormal. {} says why.", log::NAME);
        let told = Workspace::open(&self.layout.root)
            .and_then(|workspace| workspace.notify(&format!("plan {plan}"), &text));
        if let Err(error) = told {
            tracing::debug!("no heartbeat will tell of it: {error}");
        }
    }

    /// Writes the answers on the plan `id` to the inbox. If `waiting` is that plan and nothing of it
    /// is open, it is then removed.
    fn acknowledge(
        &self,
        history: &History<'_>,
        id: &str,
        waiting: Option<&Plan>,
    ) -> Result<Answers> {
        let rulings = history.rulings(id);
        let is_untouched = rulings.decisions.is_empty();
        let answers =
            waiting.map_or_else(|| history.answers(id), |plan| rulings.about(&plan.keys()));
        let Some((_, inbox)) = self.bot.as_ref().filter(|_| !is_untouched) else {
            return Ok(answers);
        };
        let mut earlier: Vec<&str> = Vec::new();
        for promotion in history.promotions.iter().rev() {
            if promotion.plan != id
                && !earlier.contains(&&*promotion.plan)
                && earlier.len() < EARLIER_PLANS
            {
                earlier.push(&promotion.plan);
            }
        }
        let uncollected = inbox.ack()?.map(|text| Ack::read(&text));
        if let Some(Err(_)) = uncollected {
            inbox.set_ack_aside()?;
        }
        let uncollected = uncollected.and_then(Result::ok);
        let mut plans = uncollected.map(|(_, plans)| plans).unwrap_or_default();
        plans.retain(|it| earlier.contains(&&*it.id) || (it.id == id && waiting.is_none()));
        plans.extend(waiting.map(|plan| plan.without_secrets(&Default::default())));
        let earlier = earlier.into_iter().map(|plan| history.answers(plan)).collect();
        inbox.write(Slot::Ack, &Ack::write(answers.clone(), earlier, plans)?)?;
        // The Supervisor may have been quick enough to send the next plan already.
        if let Some(done) = waiting.filter(|_| answers.is_final())
            && self.plan().ok().flatten().is_some_and(|read| done.is_still(&read))
        {
            inbox.remove(Slot::Trigger)?;
        }
        Ok(answers)
    }

    fn review(&self, plan: Plan, answers: &Answers, promotion: Option<Promotion>) -> Review {
        let names = self.layout.names();
        let view = |item: Item| {
            let ruling = answers.on(item.id());
            item.view(ruling, Some(&names))
        };
        Review {
            items: plan.items().into_iter().map(view).collect(),
            plan: plan.id,
            summary: crate::redacted(&plan.summary),
            alert: answers.alert.clone(),
            promotion: promotion.as_ref().map(|promotion| promotion.number),
            files: promotion
                .into_iter()
                .flat_map(|it| it.changes)
                .map(|change| change.file)
                .collect(),
        }
    }
}
