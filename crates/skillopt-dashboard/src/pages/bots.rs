//! The Supervisor's bots: their plans, what they adopted, and what came of it.

use serde_json::{Value, json};
use skillopt_core::Result;
use skillopt_supervisor::{BotState, BotStatus, Decision, Effect, ItemView, PlanStatus, Verdict};

use super::{Label, PageBody, View, long};
use crate::charts;
use crate::links::{Options, Place};

const PLANS_A_PAGE: usize = 5;

impl View<'_> {
    pub fn bots(&self, bots: &[BotStatus]) -> Result<PageBody> {
        let rows: Vec<_> = bots.iter().map(|bot| self.bot_row(bot)).collect();
        self.page_body(&Place::Bots, "Bots".into(), "bots.html", &json!({"bots": rows}))
    }

    pub fn bot(&self, bot: &BotStatus, options: &Options) -> Result<PageBody> {
        let (place, plans) = (Place::Bot(bot.name.clone()), bot.plans.iter().rev());
        let size = self.part_size(PLANS_A_PAGE, plans.len());
        let (part, paging) = self.paging(&place, options, plans.len(), size);
        let plans = plans.skip(part.start).take(part.len()).map(|plan| self.plan(bot, plan));
        let values = json!({
            "bot": self.bot_row(bot), "back": self.links.to(&Place::Bots),
            "plans": plans.collect::<Vec<_>>(), "paging": paging,
        });
        self.page_body(&place, bot.name.clone(), "bot.html", &values)
    }

    fn bot_row(&self, bot: &BotStatus) -> Value {
        let tone = match bot.state {
            BotState::Failing | BotState::Refused => "bad",
            BotState::PlanOpen => "wait",
            BotState::UpToDate => "good",
            _ => "quiet",
        };
        let label = Label::new(bot.state, tone);
        let latest = bot.plans.iter().flat_map(|plan| &plan.promotions).next_back();
        json!({
            "name": bot.name, "link": self.links.to(&Place::Bot(bot.name.clone())), "label": label,
            "mode": bot.mode, "remote": bot.remote, "at": bot.last_analysis, "tokens": bot.tokens,
            "plans": bot.plans.len(), "adoption": bot.adoption, "effect": latest.map(effect),
            "next": bot.next.as_ref().filter(|_| self.chat || bot.error.is_none()),
            "error": self.private(bot.error.as_ref().map(ToString::to_string)),
        })
    }

    /// Every word of a plan is drawn from the bot's chats and memory.
    fn plan(&self, bot: &BotStatus, plan: &PlanStatus) -> Value {
        let label = match (&plan.alert, plan.open) {
            (Some(_), _) => Label::new("refused", "bad"),
            (None, true) => Label::new("open", "wait"),
            (None, false) => Label::new("answered", "quiet"),
        };
        let is_ours = plan.open && !bot.remote && self.links.is_live();
        let item = |item: &ItemView| {
            let about = Options { seen: Some(item.fingerprint()), ..Options::default() };
            let action = (is_ours && item.decision.is_open())
                .then(|| self.links.with(&Place::Bot(bot.name.clone()), &about));
            self.item(item, action)
        };
        json!({
            "id": plan.id, "is_open": plan.open, "label": label, "summary": self.private(&plan.summary),
            "alert": self.private(&plan.alert), "withheld": self.private(&plan.withheld),
            "items": plan.items.iter().map(item).collect::<Vec<_>>(),
            "effects": plan.promotions.iter().map(effect).collect::<Vec<_>>(),
        })
    }

    /// A decision on it is sent to `action`, if it can be made here.
    fn item(&self, item: &ItemView, action: Option<String>) -> Value {
        let tone = match item.decision {
            Decision::Adopted => "good",
            Decision::Rejected | Decision::Undone => "bad",
            Decision::Pending | Decision::Waiting => "wait",
            _ => "quiet",
        };
        let [removes, adds] = [&item.removes, &item.adds].map(|text| long(text));
        let quotes = item.evidence.iter().map(|cited| &cited.quote).filter(|q| !q.is_empty());
        let words = json!({
            "id": item.id, "file": item.file, "section": item.section,
            "title": item.title, "why": item.why, "reason": item.own_reason(),
            "diff": crate::diff::replacing(&removes, &adds), "quotes": quotes.collect::<Vec<_>>(),
            "gate": item.gate.as_ref().map(|gate| &gate.summary),
        });
        let gate = item.gate.as_ref();
        json!({
            "kind": item.kind, "label": Label::new(&item.standing, tone), "words": self.private(words),
            "action": action, "is_soul": item.file.as_ref().is_some_and(|it| it.ends_with("SOUL.md")),
            "is_proven": gate.is_some_and(|gate| gate.verdict == Verdict::Better),
            "before": gate.and_then(|g| g.baseline_score), "after": gate.and_then(|g| g.candidate_score),
        })
    }
}

fn effect(Effect { at, before, after, change, interval, .. }: &Effect) -> Value {
    let range = change.zip(*interval).map(|(change, ends)| charts::range(change, ends));
    json!({"at": at, "before": before, "after": after, "range": range})
}
