//! Each bot's plans, how much of them it adopted, and how its users took that.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use chrono::{DateTime, Utc};
use futures_util::FutureExt;
use serde::Serialize;
use skillopt_eval::stats::mean_interval;
use skillopt_store::redact::Redactor;
use skillopt_store::text::shell_word;
use skillopt_store::threads::side_by_side;
use skillopt_store::{Error, Result};

use crate::Supervisor;
use crate::exchange::Exchange;
use crate::layout::Names;
use crate::plan::{Decision, Item, ItemView, Withheld};
use crate::registry::{Bot, Mode};
use crate::source::{Local, Mark, Source};
use crate::state::{Progress, State};

/// The most tasks on either side of a promotion that are compared.
const WINDOW: usize = 200;

/// All that `supervisor status` shows.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// By name.
    pub bots: Vec<BotStatus>,
}

/// One bot's growth.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct BotStatus {
    /// Its name.
    pub name: String,
    /// How things stand with it.
    pub state: BotState,
    /// What a person can do now. A command in it stands in backticks.
    pub next: Option<String>,
    /// What starts its analyses.
    pub mode: Mode,
    /// Whether it is on another machine. Its reactions are then those of its last analysis.
    pub remote: bool,
    /// When it was last analysed.
    pub last_analysis: Option<DateTime<Utc>>,
    /// What all its analyses have cost.
    pub tokens: u64,
    /// The share of the items that it adopted and kept, of those that it adopted or rejected.
    pub adoption: Option<Rate>,
    /// Oldest first.
    pub plans: Vec<PlanStatus>,
    /// What is wrong with its entry or its records, or why its last analysis failed.
    pub error: Option<Error>,
}

/// How things stand with a bot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BotState {
    /// Its entry or its records cannot be used, or its last analysis failed.
    Failing,
    /// It refused its last plan as abnormal.
    Refused,
    /// Its last plan has items to decide.
    PlanOpen,
    /// It has had no analysis.
    #[default]
    NotAnalysed,
    /// Nothing waits.
    UpToDate,
}

impl fmt::Display for BotState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Failing => "in trouble",
            Self::Refused => "refused its last plan",
            Self::PlanOpen => "has a plan to answer",
            Self::NotAnalysed => "not analysed yet",
            Self::UpToDate => "up to date",
        })
    }
}

impl BotStatus {
    fn sum_up(&mut self) {
        let name = shell_word(&self.name);
        let (state, next) = match (&self.error, self.plans.last()) {
            (Some(error), _) => (BotState::Failing, error.hint().map(Into::into)),
            (_, Some(plan)) if plan.alert.is_some() => {
                let next = "find out where that item came from; the bot's promotion-log.md has it";
                (BotState::Refused, Some(next.into()))
            }
            (_, Some(plan)) if plan.open && self.remote => {
                (BotState::PlanOpen, Some("decide on its items on the bot's own machine".into()))
            }
            (_, Some(plan)) if plan.open => {
                (BotState::PlanOpen, Some(format!("`skillopt promote {name}` lists its items")))
            }
            (_, None) if self.last_analysis.is_none() => {
                let next = format!("`skillopt supervisor plan {name}` analyses it now");
                (BotState::NotAnalysed, Some(next))
            }
            _ => (BotState::UpToDate, None),
        };
        (self.state, self.next) = (state, next);
    }
}

/// One plan, and what came of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PlanStatus {
    /// Its id.
    pub id: String,
    /// When it was made, as the plan gives it.
    pub generated_at: String,
    /// What it holds, in a sentence.
    pub summary: String,
    /// Whether the bot has yet to finish with it.
    pub open: bool,
    /// Why the bot refused it whole.
    pub alert: Option<String>,
    /// Its items, each with the bot's decision.
    pub items: Vec<ItemView>,
    /// What was kept out of it.
    pub withheld: Vec<Withheld>,
    /// One for each time that the bot adopted some of it.
    pub promotions: Vec<Effect>,
}

/// The share of tasks that users did not complain of, before and after a promotion. Other things
/// change with time too, so it is an observation and no proof.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// When the items were adopted.
    pub at: DateTime<Utc>,
    /// Since the last promotion of the plan before.
    pub before: Option<Rate>,
    /// Until the first promotion of the plan after.
    pub after: Option<Rate>,
    /// `after` minus `before`.
    pub change: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<[f64; 2]>,
}

/// A share of some count.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// From 0 to 1.
    pub rate: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// How many it is a share of.
    pub of: usize,
}

impl Rate {
    fn new(outcomes: impl Iterator<Item = bool>) -> Option<Self> {
        let scores: Vec<f64> = outcomes.map(f64::from).collect();
        let (rate, interval) = mean_interval(&scores);
        (!scores.is_empty()).then_some(Self { rate, interval, of: scores.len() })
    }
}

impl Supervisor {
    /// Reads the records of all bots. It writes nothing, and calls no model and no other machine.
    pub fn status(&self) -> Status {
        self.status_of(|_| true)
    }

    /// Like [`Supervisor::status`], for the bots whose names are `wanted`.
    pub fn status_of(&self, wanted: impl Fn(&str) -> bool) -> Status {
        let of = |bot: &&Bot| {
            let (name, mode, remote) = (bot.name.clone(), bot.schedule.mode, bot.url.is_some());
            let mut status = BotStatus { name, mode, remote, ..BotStatus::default() };
            if let Err(error) = self.fill(bot, &mut status) {
                status.error = Some(error);
            }
            status.sum_up();
            status
        };
        let bots: Vec<_> = self.registry.bots.values().filter(|bot| wanted(&bot.name)).collect();
        Status { bots: side_by_side(&bots, of) }
    }

    fn fill(&self, bot: &Bot, status: &mut BotStatus) -> Result<()> {
        let mut state = State::load(&self.registry.dir, &bot.name)?.into_preview();
        let local = bot.url.is_none().then(|| self.local(bot)).transpose();
        let unread =
            local.iter().flatten().find_map(|local| preview_inbox(local, &mut state).err());
        (status.last_analysis, status.tokens) = (state.last_analysis, state.tokens);
        status.error = unread.or_else(|| state.failures.last().cloned());
        let names = local.iter().flatten().next().map(|local| local.layout.names());
        let plans = state.plans.iter().map(|plan| plan_status(&state, plan, names.as_ref()));
        status.plans = plans.collect::<Result<_>>()?;
        let decisions = status.plans.iter().flat_map(|plan| &plan.items).map(|item| item.decision);
        let decided =
            decisions.filter(|decision| *decision == Decision::Adopted || decision.is_veto());
        status.adoption = Rate::new(decided.map(|decision| decision == Decision::Adopted));

        let local = local?;
        let times: Vec<_> = state.plans.iter().map(promotion_times).collect();
        if times.iter().all(BTreeSet::is_empty) {
            return Ok(());
        }
        let mut reading = state.reading()?;
        reading.marks.extend(local.iter().flat_map(|local| local.reactions(&reading.stamps)));
        let tasks = tasks(reading.marks);
        for (at, plan) in status.plans.iter_mut().enumerate() {
            let span = [times[..at].iter().flatten().max(), times[at + 1..].iter().flatten().min()];
            plan.promotions = times[at].iter().map(|&time| effect(&tasks, time, span)).collect();
        }
        Ok(())
    }
}

/// Brings `state` up to what the bot has left in its inbox since the last pass.
fn preview_inbox(local: &Local, state: &mut State) -> Result<()> {
    let (source, mail) = (&Source::Local(Box::new(local.clone())), local.inbox.mail()?);
    let mut exchange =
        Exchange { source, state, redactor: &Redactor::default(), notes: &mut Vec::new() };
    // A local bot's inbox is read without waiting.
    exchange.collect(&mail).now_or_never().unwrap_or(Ok(()))
}

fn plan_status(
    state: &State,
    Progress { answers, is_closed, .. }: &Progress,
    names: Option<&Names>,
) -> Result<PlanStatus> {
    let plan = state.plan(&answers.plan)?;
    let view = |item: Item| {
        let ruling = answers.on(item.id());
        let mut view = item.view(ruling, names);
        if *is_closed && view.decision.is_open() {
            view.standing = "not decided".into();
            view.reason = "the plan was closed without a decision on it".into();
        }
        view
    };
    Ok(PlanStatus {
        items: plan.items().into_iter().map(view).collect(),
        id: plan.id,
        generated_at: plan.generated_at,
        summary: plan.summary,
        withheld: plan.withheld,
        open: !is_closed,
        alert: answers.alert.clone(),
        promotions: Vec::new(),
    })
}

fn promotion_times(plan: &Progress) -> BTreeSet<DateTime<Utc>> {
    let adopted =
        plan.answers.decisions.iter().filter(|ruling| ruling.decision == Decision::Adopted);
    adopted.filter_map(|ruling| ruling.at).collect()
}

/// Each task that a user reacted to, in order: when it began, and whether it went without a
/// complaint. The turns of a task are not independent, so they count as one.
fn tasks(marks: Vec<Mark>) -> Vec<(DateTime<Utc>, bool)> {
    let reactions = marks
        .into_iter()
        .filter_map(|mark| Some((mark.id, (mark.task?, mark.time?, mark.signal?))));
    let mut tasks = HashMap::new();
    for (task, time, signal) in reactions.collect::<HashMap<_, _>>().into_values() {
        let (began, went_well) = tasks.entry(task).or_insert((time, true));
        (*began, *went_well) = (time.min(*began), *went_well && !signal.is_complaint());
    }
    let mut tasks: Vec<_> = tasks.into_values().collect();
    tasks.sort();
    tasks
}

fn effect(
    tasks: &[(DateTime<Utc>, bool)],
    at: DateTime<Utc>,
    [from, to]: [Option<&DateTime<Utc>>; 2],
) -> Effect {
    let (earlier, later) = tasks.split_at(tasks.partition_point(|(time, _)| *time < at));
    let earlier = earlier.iter().rev().take_while(|(time, _)| from.is_none_or(|from| time >= from));
    let later = later.iter().take_while(|(time, _)| to.is_none_or(|to| time < to));
    let before = Rate::new(earlier.take(WINDOW).map(|task| task.1));
    let after = Rate::new(later.take(WINDOW).map(|task| task.1));
    let both = before.zip(after);
    // Newcombe's interval for a difference, from those of the two shares.
    let interval = both.map(|(b, a)| {
        let below = (a.rate - a.interval[0]).hypot(b.interval[1] - b.rate);
        let above = (a.interval[1] - a.rate).hypot(b.rate - b.interval[0]);
        [a.rate - b.rate - below, a.rate - b.rate + above]
    });
    Effect { at, before, after, change: both.map(|(b, a)| a.rate - b.rate), interval }
}

#[cfg(test)]
mod tests {
    use skillopt_core::Signal;

    use super::*;

    fn time(second: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(second, 0).unwrap()
    }

    #[test]
    fn the_interval_of_a_change_is_close_to_newcombes() {
        // With Wilson's intervals, 56 of 70 against 48 of 80 gives 0.052 to 0.334.
        let tasks: Vec<_> =
            (0..150).map(|at| (time(at), at < 48 || (80..136).contains(&at))).collect();
        let [low, high] = effect(&tasks, time(80), [None, None]).interval.unwrap();
        assert!((low - 0.052).abs() < 0.01 && (high - 0.334).abs() < 0.015, "{low} {high}");
        let bounded = effect(&tasks, time(80), [Some(&time(70)), Some(&time(85))]);
        assert_eq!([bounded.before, bounded.after].map(|side| side.unwrap().of), [10, 5]);
        assert!(effect(&tasks, time(150), [None, None]).change.is_none());
    }

    #[test]
    fn a_task_counts_once_and_with_its_latest_reactions() {
        let mark = |id: &str, task: &str, at, signal| Mark {
            id: id.into(),
            task: Some(task.into()),
            time: Some(time(at)),
            signal,
        };
        let marks = vec![
            mark("1", "a", 1, Some(Signal::Negative)),
            mark("2", "a", 2, Some(Signal::Praise)),
            mark("3", "b", 3, None),
            mark("3", "b", 3, Some(Signal::Satisfied)),
            mark("4", "c", 4, None),
        ];
        assert_eq!(tasks(marks), [(time(1), false), (time(3), true)]);
    }
}
