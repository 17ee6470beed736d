//! `skillopt promote`: the bot's side of a growth plan.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::Result;
use skillopt_store::text::count;
use skillopt_supervisor::{Choices, Decision, ItemView, Promoter, Review, Taught, Undone, Way};

use crate::context::Context;
use crate::out::{self, BAD, BOLD, DIM, GOOD};

const OTHER_ACTIONS: [&str; 6] = ["plan", "accept", "accept_all", "reject", "request", "undo"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt promote                     List the plan's items
  skillopt promote --accept exp-001 --reject 'mem-002=Still true'
  skillopt promote --accept-all        As far as three files allow; the rest waits
  skillopt promote --undo              Take the last promotion back")]
pub struct Args {
    /// The bot's name in bots.yaml [default: the one in --workspace, or the only one]
    bot: Option<String>,
    /// The Supervisor's folder, with bots.yaml and inbox/
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub dir: PathBuf,
    /// Take the plan from this file, for --workspace or the nearest bot's folder
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bot", "dir", "request"])]
    plan: Option<PathBuf>,
    /// Adopt this item
    #[arg(long, value_name = "ID[=REASON]", value_parser = choice)]
    accept: Vec<(String, String)>,
    /// Adopt every open item that is not rejected
    #[arg(long)]
    accept_all: bool,
    /// Turn this item down. It is not proposed again
    #[arg(long, value_name = "ID=REASON", value_parser = rejection)]
    reject: Vec<(String, String)>,
    /// The user allows the accepted items to change the style in SOUL.md
    #[arg(long)]
    approve_soul: bool,
    /// Ask the Supervisor for a plan, if none waits
    #[arg(long)]
    request: bool,
    /// Restore the files as they were before the last promotion
    #[arg(long, conflicts_with_all = ["accept", "accept_all", "reject", "request"])]
    undo: bool,
    /// With --undo: take back only this item, which can then be decided again
    #[arg(long, value_name = "ID", requires = "undo")]
    item: Vec<String>,
    /// With --undo: also restore files that have changed since
    #[arg(long, requires = "undo")]
    force: bool,
    /// Teach the bot to ask for plans and take them, with a line in AGENTS.md and its host's trigger
    #[arg(long, conflicts_with_all = OTHER_ACTIONS)]
    install: bool,
    /// With --install: the bot uses its own file tools, and never runs skillopt
    #[arg(long, requires = "install")]
    file_tools: bool,
    /// Take that out again
    #[arg(long, conflicts_with_all = OTHER_ACTIONS, conflicts_with = "install")]
    uninstall: bool,
}

fn choice(text: &str) -> Result<(String, String), std::convert::Infallible> {
    let (id, reason) = text.split_once(['=', ':']).unwrap_or((text, ""));
    Ok((id.trim().into(), reason.trim().into()))
}

fn rejection(text: &str) -> Result<(String, String), &'static str> {
    let Ok((id, reason)) = choice(text);
    if reason.is_empty() {
        Err("give a reason, as in 'exp-001=We never do that'")
    } else {
        Ok((id, reason))
    }
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let workspace = context.named_folder();
    let promoter = match &args.plan {
        Some(file) => match workspace {
            Some(workspace) => Promoter::of_file(workspace, file)?,
            None => Promoter::of_file_near(&crate::context::here()?, file)?,
        },
        None => Promoter::of_bot(&args.dir, args.bot.as_deref(), workspace)?,
    };
    if args.install || args.uninstall {
        return teach(context, &promoter, &args).await;
    }
    if args.undo {
        let undone = promoter.undo(&args.item, args.force)?;
        match context.json {
            true => out::json(&undone),
            false => show_undone(&undone, args.force),
        }
        return Ok(ExitCode::SUCCESS);
    }
    let Args { accept, reject, accept_all, approve_soul, .. } = args;
    let is_listing = accept.is_empty() && reject.is_empty() && !accept_all;
    let Some(review) =
        promoter.promote(&Choices { accept, reject, accept_rest: accept_all, approve_soul })?
    else {
        let requested = args.request && promoter.request()?;
        match context.json {
            true => out::json(&json!({
                "plan": null, "summary": null, "alert": null, "items": [], "promotion": null,
                "files": [], "requested": requested,
            })),
            false => out::line(if requested {
                "No plan waits. Asked for one."
            } else {
                "No plan waits."
            }),
        }
        return Ok(ExitCode::SUCCESS);
    };
    if context.json {
        let mut fields = json!(review);
        fields["requested"] = false.into();
        out::json(&fields);
    } else if review.alert.is_none() {
        show(&review, is_listing, args.plan.as_deref());
    }
    if let Some(why) = &review.alert {
        out::aside(
            BAD,
            "alert",
            format_args!("plan {} is abnormal, and was refused whole: {why}", review.plan),
        );
        out::aside(
            out::NOTICE,
            "hint",
            "tell the user; nothing of it was applied, and memory/promotion-log.md has the record",
        );
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

async fn teach(context: &Context, promoter: &Promoter, args: &Args) -> Result<ExitCode> {
    let program = crate::context::own_program()?;
    let way = if args.file_tools { Way::FileTools } else { Way::Command(&program) };
    let hosts = crate::context::environment()?;
    let Taught { files, trigger, .. } = promoter.teach(args.install.then_some(way), &hosts).await?;
    let (steps, notes) = trigger.map(|plan| (plan.steps, plan.notes)).unwrap_or_default();
    if !context.json {
        steps.iter().for_each(|step| out::line(&step.summary));
        notes.iter().for_each(|note| out::line(format_args!("  - {note}")));
    }
    if context.json {
        out::json(&json!({"files": files, "steps": steps, "notes": notes}));
    } else if files.is_empty() {
        out::line(if steps.is_empty() { "Nothing had to change." } else { "Done." });
    } else if args.uninstall {
        out::line(format_args!("Took our line out of {}.", files.join(" and ")));
    } else {
        out::line(format_args!(
            "Put one line in {}. --uninstall takes it out.",
            files.join(" and ")
        ));
        out::next("keep `skillopt supervisor run` going");
    }
    Ok(ExitCode::SUCCESS)
}

fn show_undone(Undone { undone, items, files, kept, .. }: &Undone, was_forced: bool) {
    let (items, files) = (items.join(", "), files.join(", "));
    out::line(format_args!("Undid promotion {undone} for {items}: restored {files}."));
    for (file, place) in kept.iter().filter(|_| was_forced) {
        out::line(format_args!("  {file} as it was until now is in {place}"));
    }
}

fn show(review: &Review, is_listing: bool, plan: Option<&Path>) {
    out::styled(BOLD, format_args!("Plan {}. {}", review.plan, review.summary));
    let (open, done): (Vec<_>, Vec<_>) =
        review.items.iter().cloned().partition(|item| item.decision.is_open());
    if is_listing {
        open.iter().for_each(item);
    }
    if (!is_listing && !review.items.is_empty()) || !done.is_empty() {
        out::line("");
        table(if is_listing { &done } else { &review.items });
    }
    out::line("");
    if let (Some(number), false) = (review.promotion, review.files.is_empty()) {
        let which = plan.map_or(String::new(), |file| format!("--plan {} ", file.display()));
        out::styled(
            GOOD,
            format_args!(
                "Promotion {number} changed {}. {which}--undo takes it back.",
                review.files.join(", ")
            ),
        );
    }
    if !open.is_empty() {
        let left = count(open.len(), "item");
        out::styled(
            DIM,
            format_args!(
                "Next: decide on {left} with --accept ID, --reject 'ID=reason' or --accept-all"
            ),
        );
    }
}

fn item(item: &ItemView) {
    out::styled(
        BOLD,
        format_args!(
            "\n{}  {}  ({})",
            item.id,
            item.title,
            item.file.as_deref().unwrap_or("no file")
        ),
    );
    if item.decision == Decision::Waiting {
        out::line(format_args!("  Accepted earlier, and waiting: {}", item.reason));
    }
    if !item.why.is_empty() {
        out::line(format_args!("  Why: {}", item.why));
    }
    if !item.section.is_empty() {
        out::line(format_args!("  Under: {}", item.section));
    }
    item.removes.lines().for_each(|line| out::styled(BAD, format_args!("  - {line}")));
    item.adds.lines().for_each(|line| out::styled(GOOD, format_args!("  + {line}")));
    item.gate.iter().for_each(|trial| out::line(format_args!("  Gate: {}", trial.words())));
    let (quoted, others): (Vec<_>, Vec<_>) =
        item.evidence.iter().partition(|cited| !cited.quote.is_empty());
    for cited in quoted {
        let source = if cited.source.is_empty() { "its history" } else { &cited.source };
        out::styled(DIM, format_args!("  Seen in {source}: {}", cited.quote));
    }
    if item.evidence.is_empty() {
        out::styled(DIM, "  It cites no evidence.");
    } else if !others.is_empty() {
        out::styled(DIM, format_args!("  And in {} more.", others.len()));
    }
}

pub fn table(items: &[ItemView]) {
    let row = |item: &ItemView| {
        vec![item.id.clone(), item.standing.clone(), item.title.clone(), item.own_reason().into()]
    };
    out::table(&["Item", "Decision", "What", "Why"], items.iter().map(row));
}
