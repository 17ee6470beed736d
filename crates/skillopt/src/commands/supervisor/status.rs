//! `skillopt supervisor status`: plans, adoption and effect.

use std::process::ExitCode;

use skillopt_core::{Error, ErrorKind, Result};
use skillopt_store::text::count;
use skillopt_supervisor::{BotStatus, Effect, PlanStatus, Rate, Supervisor};

use crate::context::Context;
use crate::out::{self, BAD, BOLD, DIM};

pub fn run(context: &Context, supervisor: &Supervisor, only: Option<&str>) -> Result<ExitCode> {
    let mut status = supervisor.status();
    status.bots.retain(|bot| only.is_none_or(|name| name == bot.name));
    if let (Some(name), true) = (only, status.bots.is_empty()) {
        let error = Error::new(ErrorKind::NotFound, format!("there is no bot named `{name}`"));
        return Err(error.with_hint("leave the name out to list the bots"));
    }
    if context.json {
        out::json(&status);
        return Ok(ExitCode::SUCCESS);
    }
    out::table(
        &["Bot", "Mode", "Last analysis", ">Plans", "Adopted", "State"],
        status.bots.iter().map(row),
    );
    for bot in &status.bots {
        for plan in bot
            .plans
            .iter()
            .filter(|plan| only.is_some() || plan.alert.is_some() || !plan.promotions.is_empty())
        {
            show(&bot.name, plan, only.is_some());
        }
    }
    if status.bots.iter().flat_map(|bot| &bot.plans).any(|plan| !plan.promotions.is_empty()) {
        out::styled(
            DIM,
            "\nIntervals are at 95%. Other things change with time too, so a change is no proof.",
        );
    }
    status.bots.iter().filter_map(|bot| bot.next.as_ref()).for_each(out::next);
    Ok(ExitCode::SUCCESS)
}

fn row(bot: &BotStatus) -> Vec<String> {
    vec![
        bot.name.clone(),
        format!("{:?}", bot.mode).to_lowercase(),
        bot.last_analysis.map_or("never".into(), |at| at.format("%F %R UTC").to_string()),
        bot.plans.len().to_string(),
        rate(bot.adoption, "item"),
        match &bot.error {
            Some(error) => error.to_string(),
            None if bot.remote => format!("{} (remote, not contacted)", bot.state),
            None => bot.state.to_string(),
        },
    ]
}

fn rate(rate: Option<Rate>, noun: &str) -> String {
    rate.map_or("-".into(), |Rate { rate, interval, of, .. }| {
        let [rate, low, high] = [rate, interval[0], interval[1]].map(|share| share * 100.0);
        format!("{rate:.0}% of {} ({low:.0} to {high:.0})", count(of, noun))
    })
}

fn show(bot: &str, plan: &PlanStatus, with_items: bool) {
    out::styled(BOLD, format_args!("\n{bot}, plan {}", plan.id));
    plan.alert.iter().for_each(|why| out::styled(BAD, format_args!("Refused as abnormal: {why}.")));
    if with_items {
        out::line(&plan.summary);
        super::super::promote::table(&plan.items);
    }
    if plan.promotions.is_empty() {
        return;
    }
    let row = |effect: &Effect| {
        let change =
            effect.change.zip(effect.interval).map_or("-".into(), |(change, [low, high])| {
                format!(
                    "{:+.0} points ({:+.0} to {:+.0})",
                    change * 100.0,
                    low * 100.0,
                    high * 100.0
                )
            });
        vec![
            effect.at.format("%F %R UTC").to_string(),
            rate(effect.before, "task"),
            rate(effect.after, "task"),
            change,
        ]
    };
    out::table(
        &["Promotion", "No complaint before", "No complaint after", "Change"],
        plan.promotions.iter().map(row),
    );
}
