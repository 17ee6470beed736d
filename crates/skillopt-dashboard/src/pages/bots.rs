//! The Supervisor's bots: their plans, what they adopted, and what came of it.

use serde_json::{Value, json};
use skillopt_core::Result;
use skillopt_store::text::shell_word;
use skillopt_supervisor::{BotStatus, Decision, Effect, ItemView, PlanStatus, Verdict};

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
        let plans = plans.skip(part.start).take(part.len()).map(|plan| self.plan(plan));
        let values = json!({
            "bot": self.bot_row(bot), "word": shell_word(&bot.name), "back": self.links.to(&Place::Bots),
            "plans": plans.collect::<Vec<_>>(), "paging": paging,
        });
        self.page_body(&place, bot.name.clone(), "bot.html", &values)
    }

    fn bot_row(&self, bot: &BotStatus) -> Value {
        let label = match (&bot.error, bot.plans.last()) {
            (Some(_), _) => Label::new("in trouble", "bad"),
            (None, Some(plan)) if plan.open => Label::new("has a plan to answer", "wait"),
            (None, _) if bot.last_analysis.is_none() => Label::new("not analysed yet", "quiet"),
            _ => Label::new("up to date", "good"),
        };
        let latest = bot.plans.iter().flat_map(|plan| &plan.promotions).next_back();
        json!({
            "name": bot.name, "link": self.links.to(&Place::Bot(bot.name.clone())), "label": label,
            "mode": bot.mode, "remote": bot.remote, "at": bot.last_analysis, "tokens": bot.tokens,
            "plans": bot.plans.len(), "adoption": bot.adoption, "effect": latest.map(effect),
            "error": self.private(bot.error.as_ref().map(ToString::to_string)),
        })
    }

    /// Every word of a plan is drawn from the bot's chats and memory.
    fn plan(&self, plan: &PlanStatus) -> Value {
        let label = match (&plan.alert, plan.open) {
            (Some(_), _) => Label::new("refused", "bad"),
            (None, true) => Label::new("open", "wait"),
            (None, false) => Label::new("answered", "quiet"),
        };
        json!({
            "id": plan.id, "is_open": plan.open, "label": label, "summary": self.private(&plan.summary),
            "alert": self.private(&plan.alert), "withheld": self.private(&plan.withheld),
            "items": plan.items.iter().map(|item| self.item(item)).collect::<Vec<_>>(),
            "effects": plan.promotions.iter().map(effect).collect::<Vec<_>>(),
        })
    }

    fn item(&self, item: &ItemView) -> Value {
        let tone = match item.decision {
            Decision::Adopted => "good",
            Decision::Rejected | Decision::Undone => "bad",
            Decision::Pending | Decision::Waiting => "wait",
            _ => "quiet",
        };
        let [removes, adds] = [&item.removes, &item.adds].map(|text| long(text));
        let quotes = item.evidence.iter().map(|cited| &cited.quote).filter(|q| !q.is_empty());
        let words = json!({
            "title": item.title, "why": item.why, "reason": item.reason,
            "diff": crate::diff::replacing(&removes, &adds), "quotes": quotes.collect::<Vec<_>>(),
            "gate": item.gate.as_ref().map(|gate| &gate.summary),
        });
        let gate = item.gate.as_ref();
        json!({
            "kind": item.kind, "label": Label::new(item.decision, tone), "words": self.private(words),
            "is_proven": gate.is_some_and(|gate| gate.verdict == Verdict::Better),
            "before": gate.and_then(|g| g.baseline_score), "after": gate.and_then(|g| g.candidate_score),
        })
    }
}

fn effect(Effect { at, before, after, change, interval, .. }: &Effect) -> Value {
    let range = change.zip(*interval).map(|(change, ends)| charts::range(change, ends));
    json!({"at": at, "before": before, "after": after, "range": range})
}
