//! `skillopt heartbeat`: what a host's trigger calls.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use serde_json::json;
use skillopt_core::{Error, ErrorKind, Heartbeat, Held, Result, Workspace};
use skillopt_hosts::Chats;
use skillopt_supervisor::Promoter;

use super::import;
use crate::context::{self, Context};
use crate::{out, progress};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt heartbeat                 Return at once; a due round goes on in the background
  skillopt heartbeat --wait --quiet  For cron: stay, and print only what needs a person

`skillopt install --help` shows how to set up a trigger.")]
pub struct Args {
    /// Stay until a due round has ended
    #[arg(long)]
    wait: bool,
    /// Print nothing in place of HEARTBEAT_OK
    #[arg(long)]
    quiet: bool,
    /// Do nothing if the last beat was less than this long ago
    #[arg(long, value_name = "MINUTES", default_value_t = 0, hide_default_value = true)]
    min_gap: u32,
    /// Answer as a hook of Claude Code or Codex
    #[arg(long, conflicts_with = "wait")]
    hook: bool,
    /// Only ask the Supervisor in this folder for a growth plan, and tell of one that waits
    #[arg(long, value_name = "DIR")]
    plans: Option<PathBuf>,
    /// Do the work of a due beat, on this skill if one is named
    #[arg(long, hide = true, value_name = "SKILL")]
    work: Option<String>,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    if let Some(picked) = &args.work {
        let picked = Some(picked.as_str()).filter(|name| !name.is_empty());
        context.optimizer()?.heartbeat_work(picked).await?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.hook {
        drain_stdin();
    }
    let beat = match beat(context, args).await {
        Ok(beat) => beat,
        Err(error) if has_been_said(context, args, &error) => Heartbeat::default(),
        Err(error) if error.kind() == ErrorKind::NotFound && (args.hook || args.quiet) => {
            let uninstall =
                "if it is gone for good, `skillopt uninstall --help` shows how to end this";
            return fail(args, error.with_hint(uninstall));
        }
        Err(error) => return fail(args, error),
    };
    if context.json {
        out::json(&beat);
    } else if beat.notices.is_empty() {
        if !args.quiet && !args.hook {
            out::line("HEARTBEAT_OK");
        }
    } else if args.hook {
        out::json(&json!({"systemMessage": beat.notices.join("\n")}));
    } else {
        beat.notices.iter().for_each(out::line);
    }
    Ok(ExitCode::SUCCESS)
}

/// A failing hook would show its user only an exit status.
fn fail(args: &Args, error: Error) -> Result<ExitCode> {
    if !args.hook {
        return Err(error);
    }
    let hint = error.hint().map_or(String::new(), |hint| format!(" ({hint})"));
    out::json(&json!({"systemMessage": format!("skillopt needs help: {error}{hint}")}));
    Ok(ExitCode::SUCCESS)
}

async fn beat(context: &Context, args: &Args) -> Result<Heartbeat> {
    if context::is_nested() {
        return Ok(Heartbeat::default());
    }
    if let Some(dir) = &args.plans {
        let mut beat = Heartbeat::default();
        let promoter = Promoter::of_bot(dir, None, context.named_folder())?;
        beat.notices.extend(promoter.beat(&context::own_program()?)?);
        return Ok(beat);
    }
    // Cron mails whatever a job prints, and hosts hand it to their model.
    let is_watched = io::stderr().is_terminal();
    let optimizer = match is_watched {
        true => context.optimizer()?,
        false => context.optimizer()?.on_progress(drop),
    };
    let chats = Chats::new(import::installed(None).unwrap_or_default());
    let min_gap = Duration::from_secs(60 * u64::from(args.min_gap));
    let mut beat = optimizer.beat(Some(&chats), min_gap)?;
    if beat.has_work && args.wait {
        beat.round = optimizer.heartbeat_work(beat.picked.as_deref()).await?;
        beat.round.iter().filter(|_| is_watched).for_each(|round| progress::say(&round.summary));
    } else if beat.has_work {
        detach(optimizer.workspace().root(), beat.picked.as_deref())?;
    }
    if beat.held != Some(Held::TooSoon) {
        beat.notices = optimizer.workspace().take_notices()?;
    }
    Ok(beat)
}

/// Whether `error` is a fault in the config that an earlier beat has reported, and nobody is
/// here who asked to see it again.
fn has_been_said(context: &Context, args: &Args, error: &Error) -> bool {
    let root = error.path().filter(|path| path.ends_with("skillopt.toml")).and_then(Path::parent);
    let is_old = root.is_some_and(|r| Workspace::beat_with_broken_config(r, error) == Ok(false));
    is_old && (args.hook || !(context.json || io::stderr().is_terminal()))
}

/// Starts the work in a process that outlives this one. It has no pipe of the host's, which would
/// keep the host waiting, and is not in the group that the host ends.
fn detach(root: &Path, picked: Option<&str>) -> Result<()> {
    let start = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--workspace").arg(root).current_dir(root);
        command.args(["heartbeat", &format!("--work={}", picked.unwrap_or_default())]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        // CREATE_NEW_PROCESS_GROUP | DETACHED_PROCESS
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, 0x200 | 0x8);
        command.spawn()
    };
    start().map(drop).map_err(|e| {
        Error::new(ErrorKind::Io, format!("cannot start the round in the background: {e}"))
            .with_hint("use `heartbeat --wait`")
    })
}

/// A host counts a hook as failed if its payload meets a closed pipe.
fn drain_stdin() {
    let (done, is_done) = std::sync::mpsc::channel();
    std::thread::spawn(move || done.send(io::copy(&mut io::stdin(), &mut io::sink()).is_ok()));
    let _ = is_done.recv_timeout(Duration::from_millis(250));
}
