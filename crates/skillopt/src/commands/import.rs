//! `skillopt import`: turns the hosts' new transcript turns into cases.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::Settled;
use skillopt_core::{Error, ErrorKind, ImportReport, Job, Result, Workspace};
use skillopt_hosts::{Chats, Host, Store};
use skillopt_store::text::count;

use super::cases;
use crate::context::{self, Context};
use crate::{out, progress};

/// Why chats that were read may give no case, as in a project that was moved or cloned anew.
pub const ELSEWHERE: &str = "the chats of a project in another folder do not count here; if yours has moved, `skillopt import --help` shows how to take its old chats with --from";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt import                       New chats of every host on this machine
  skillopt import --from backup/claude  A copy of a host's folder")]
pub struct Args {
    /// Only this host: claude-code, codex, openclaw, nanobot, hermes, or openai for plain messages
    #[arg(long, value_name = "NAME")]
    host: Option<Host>,
    /// Read this folder or file, such as a copy of ~/.claude, and match skills by name
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Also read what earlier imports have read
    #[arg(long)]
    again: bool,
    /// Call no model, and leave unsure labels as the built-in rules guessed them
    #[arg(long)]
    no_model: bool,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    let stores = match &args.from {
        Some(path) => Store::detect(path, args.host)?,
        None => installed(args.host)?,
    };
    let chats = Chats::new(stores.clone())
        .again(args.again)
        .with_progress(|done, total| progress::bytes("Reading", done, total));
    let report = context.recording(workspace.clone()).import(&chats)?;
    out::problems(&report.problems);
    let has_news = !report.skills.is_empty();
    let settled = if has_news && !args.no_model { settle(context, &workspace).await } else { None };
    if context.json {
        let total = report.total();
        out::json(&json!({
            "imported": total.imported, "updated": total.updated, "complaints": total.complaints,
            "skills": report.skills,
            "transcripts": {"read": report.read, "unchanged": report.unchanged},
            "skipped_records": report.skipped_records, "problems": report.problems,
            "settled": settled.map_or(0, |result| result.settled),
        }));
    } else {
        show(&report, &stores, workspace.root());
        settled.filter(|result| result.settled > 0).inspect(|r| out::line(cases::describe(r)));
        if report.total().imported > 0 {
            out::next("`skillopt findings` shows what your agent got wrong");
        } else if report.skills.is_empty() && report.read > 0 && args.from.is_none() {
            out::aside(out::NOTICE, "hint", ELSEWHERE);
        }
    }
    let failed = !report.problems.is_empty() && report.skills.is_empty() && report.unchanged == 0;
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Has the judge, if there is one, settle unsure labels. The cases are stored whatever comes of it.
async fn settle(context: &Context, workspace: &Workspace) -> Option<Settled> {
    let models = context::models(workspace);
    // A very small model is not trusted over the rules unless the user asks for it.
    if models.is_empty() || models.get(Job::Judge).is_ok_and(|judge| judge.profile().compact) {
        return None;
    }
    let result = context.optimizer_with(workspace.clone(), models).settle_signals(None).await;
    let problems = result.as_ref().map_or_else(std::slice::from_ref, |result| &result.problems);
    out::problems(problems);
    if !problems.is_empty() {
        out::aside(
            out::NOTICE,
            "hint",
            "the cases are stored; `skillopt cases settle` tries again",
        );
    }
    result.ok()
}

/// The hosts on this machine. It is an error if the one that was asked for is not among them.
pub fn installed(only: Option<Host>) -> Result<Vec<Store>> {
    let hint = "set HOME, or name a host's folder with --from";
    let environment = context::environment().map_err(|error| error.with_hint(hint))?;
    let mut stores = environment.discover();
    let Some(host) = only else { return Ok(stores) };
    stores.retain(|store| store.host() == Some(host));
    if stores.is_empty() {
        let error = match environment.folder(host) {
            Some(folder) => {
                Error::new(ErrorKind::NotFound, format!("{host} is not installed here"))
                    .in_file(folder)
            }
            None => Error::invalid(format!("{host} messages have no usual place")),
        };
        return Err(error.with_hint("name the folder of its chats with --from"));
    }
    Ok(stores)
}

fn show(report: &ImportReport, stores: &[Store], workspace: &Path) {
    if stores.is_empty() {
        return out::line("Found no agent host. Name the folder of its chats with --from.");
    }
    let total = report.total();
    if !report.skills.is_empty() {
        let rows = report.skills.iter().map(|(name, got)| {
            let numbers = [got.imported, got.updated, got.complaints].map(|n| n.to_string());
            [name.clone()].into_iter().chain(numbers).collect()
        });
        out::table(&["Skill", ">New", ">Updated", ">Possible complaints"], rows);
        let (new, read) = (count(total.imported, "case"), count(report.read, "transcript"));
        out::line(format_args!("Imported {new} from {read}, and updated {}.", total.updated));
    } else if report.read > 0 {
        let (read, skills) = (count(report.read, "transcript"), workspace.join("skills"));
        out::line(format_args!(
            "Read {read}, and found no new use of a skill in {}.",
            skills.display()
        ));
    } else if report.unchanged > 0 {
        out::line(format_args!("Nothing new in {}.", count(report.unchanged, "transcript")));
    } else if report.problems.is_empty() {
        let places: Vec<_> =
            stores.iter().map(|store| store.path().display().to_string()).collect();
        out::line(format_args!("There are no chats yet in {}.", places.join(" or ")));
    }
    if report.skipped_records > 0 {
        let records = count(report.skipped_records as usize, "record");
        out::styled(
            out::DIM,
            format_args!("Skipped {records} of a kind that is unknown or damaged."),
        );
    }
}
