//! `skillopt supervisor run` and `plan`.

use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use skillopt_core::Result;
use skillopt_store::text::count;
use skillopt_supervisor::{Engine, Outcome, Supervisor, Visit};

use crate::context::{self, Context};
use crate::out::{self, DIM, GOOD, NOTICE, PLAIN};

/// A bot that failed or was skipped rests for a minute, and twice as long each time up to 64 minutes.
const FIRST_REST: Duration = Duration::from_secs(60);
const MAX_DOUBLINGS: u32 = 6;

#[derive(clap::Args)]
pub struct Args {
    /// Make one pass, and end
    #[arg(long)]
    once: bool,
    /// Started by cron or a service: use only what `supervisor trust` has approved
    #[arg(long)]
    unattended: bool,
    /// The time between two passes
    #[arg(long, value_name = "SECONDS", default_value_t = 10, conflicts_with = "once")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    poll: u64,
}

fn engine(context: &Context, supervisor: &Supervisor, unattended: bool) -> Result<Engine> {
    let mut settings = context::hiding_keys(supervisor.settings()?);
    if unattended {
        let hint = "check bots.yaml and skillopt.toml, then run `skillopt supervisor trust` there";
        let reworded = |e: skillopt_core::Error| {
            skillopt_core::Error::new(e.kind(), e.cause().replace("no round runs", "nothing runs"))
                .with_hint(hint)
        };
        settings = context.approvals().require(&settings).map_err(reworded)?;
    }
    context.end_in_good_order();
    Ok(Engine { models: context::models(&settings), settings })
}

pub async fn plan(context: &Context, supervisor: &Supervisor, bots: &[String]) -> Result<ExitCode> {
    let visits = supervisor.pass(&engine(context, supervisor, false)?, bots, true).await;
    Ok(report(context, &visits, true))
}

pub async fn run(context: &Context, supervisor: &Supervisor, args: &Args) -> Result<ExitCode> {
    let (engine, bots) = (&engine(context, supervisor, args.unattended)?, supervisor.bots());
    if args.once {
        return Ok(report(context, &supervisor.pass(engine, &bots, false).await, bots.len() == 1));
    }
    out::aside(DIM, "watching", format_args!("{}; Ctrl-C ends it", count(bots.len(), "bot")));
    let poll = Duration::from_secs(args.poll);
    join_all(bots.chunks(1).map(|bot| watch(context, supervisor, engine, bot, poll))).await;
    std::future::pending().await
}

/// Visits one bot for good, at its own pace, so that a slow one holds up no other.
async fn watch(
    context: &Context,
    supervisor: &Supervisor,
    engine: &Engine,
    bot: &[String],
    poll: Duration,
) {
    let mut setbacks = 0;
    loop {
        let mut rest = poll;
        for visit in supervisor.pass(engine, bot, false).await {
            if matches!(visit.outcome, Outcome::Failed | Outcome::Skipped) {
                rest = rest.max(FIRST_REST * 2u32.pow(setbacks));
                setbacks = MAX_DOUBLINGS.min(setbacks + 1);
            } else {
                setbacks = 0;
            }
            match (visit.is_news(), context.json) {
                (true, true) => out::json(&visit),
                (true, false) => show(&visit),
                (false, _) => {}
            }
        }
        tokio::time::sleep(rest).await;
    }
}

/// Bots to which nothing happened are only counted, unless `all` are wanted.
fn report(context: &Context, visits: &[Visit], all: bool) -> ExitCode {
    let (shown, quiet): (Vec<_>, Vec<_>) = visits.iter().partition(|visit| all || visit.is_news());
    if context.json {
        out::json(&json!({"bots": visits}));
        visits.iter().for_each(show_error);
    } else {
        shown.into_iter().for_each(show);
        if !quiet.is_empty() || visits.is_empty() {
            out::line(format_args!("Nothing to do for {}.", count(quiet.len(), "bot")));
        }
    }
    let has_failed = visits.iter().any(|visit| visit.outcome == Outcome::Failed);
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn show(visit: &Visit) {
    let Visit { bot, summary, notes, withheld, spent, .. } = visit;
    notes.iter().for_each(|note| out::line(format_args!("{bot}: {note}")));
    if visit.error.is_some() {
        return show_error(visit);
    }
    let is_planned = visit.outcome == Outcome::Planned;
    out::styled(if is_planned { GOOD } else { PLAIN }, format_args!("{bot}: {summary}"));
    for item in withheld {
        out::styled(NOTICE, format_args!("  Withheld {}: {}", item.title, item.reason));
    }
    if spent.calls > 0 {
        out::styled(DIM, format_args!("  {spent}"));
    }
    if is_planned {
        out::styled(DIM, out::hint(format!("  Next: `skillopt promote {bot}` lists its items")));
    }
}

fn show_error(Visit { bot, error, .. }: &Visit) {
    if let Some(error) = error {
        out::aside(out::BAD, "error", format_args!("{bot}: {error}"));
        error.hint().inspect(|hint| out::aside(NOTICE, "hint", hint));
    }
}
