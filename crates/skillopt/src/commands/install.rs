//! `skillopt install` and `uninstall`: have a host or a timer call the heartbeat.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Error, ErrorKind, Grant, Result, Workspace};
use skillopt_hosts::install::{Installer, Plan, Target, Trigger};
use skillopt_hosts::{Environment, HostReplayer};

use super::trust;
use crate::context::{self, Context};
use crate::out;

pub const UNINSTALL_EXAMPLES: &str = "Example:
  skillopt uninstall nanobot  Your cases and history stay";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt install nanobot --dry-run           See what it would change
  skillopt install claude-code                 A hook that runs after each turn
  skillopt -w ~/agent install cron --every 60  For any host, once an hour")]
pub struct Args {
    #[command(flatten)]
    what: What,
    /// The time between two beats
    #[arg(long, value_name = "MINUTES", default_value_t = Trigger::MINUTES)]
    every: u32,
}

#[derive(clap::Args)]
pub struct What {
    /// nanobot, openclaw, hermes, claude-code, codex, cron or systemd
    #[arg(value_name = "HOST")]
    target: Target,
    /// Print the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn install(context: &Context, args: &Args) -> Result<ExitCode> {
    let (What { target, dry_run }, environment) = (&args.what, context::environment()?);
    let workspace = workspace(context, &environment, *target)?;
    let trigger = trigger(&workspace, &environment)?.every(args.every);
    let mut plan =
        Installer::new(&environment, workspace.root()).install(*target, &trigger).await?;
    if context::models(&workspace).is_empty() {
        plan.notes.push(
            "No model is set, so no edit is proposed. `skillopt init --help` shows how to set one."
                .into(),
        );
    }
    // Limits that cannot be read are found before anything changes.
    let grants = workspace.grants()?;
    if !dry_run {
        context::refuse_if_nested("install a trigger")?;
        plan.apply().await?;
    }
    show_steps(context, &plan);
    if !dry_run {
        trust::approve(context, &workspace)?;
    } else if !context.json {
        trust::show("It would approve that unattended runs may:", &grants);
    }
    let root = workspace.root().display();
    let outcome = match plan.steps.is_empty() {
        true => format!("{target} already has the trigger for {root}."),
        false => format!("Installed: {target} has the trigger for {root}."),
    };
    let status = conclude(context, &args.what, &plan, workspace.root(), &grants, &outcome);
    if !dry_run && !context.json {
        out::next(format_args!("`{}` checks that it all works", workspace.command("doctor")));
    }
    Ok(status)
}

pub async fn uninstall(context: &Context, what: &What) -> Result<ExitCode> {
    let (target, environment) = (what.target, context::environment()?);
    let root = match workspace(context, &environment, target) {
        Ok(workspace) => workspace.root().to_owned(),
        Err(error) => remains(&error).ok_or(error)?,
    };
    let plan = Installer::new(&environment, &root).uninstall(target).await?;
    if !what.dry_run {
        plan.apply().await?;
    }
    show_steps(context, &plan);
    let outcome = match plan.steps.is_empty() {
        true => format!("{target} has no trigger for {}.", root.display()),
        false => format!("Uninstalled. The skills and cases in {} stay.", root.display()),
    };
    Ok(conclude(context, what, &plan, &root, &[], &outcome))
}

/// The workspace that was named, else the nearest one if the host works there, else the host's own.
fn workspace(context: &Context, environment: &Environment, target: Target) -> Result<Workspace> {
    let nearest = context.workspace();
    let Some(host) = target.host().filter(|_| !context.names_workspace()) else { return nearest };
    let own: Vec<_> = environment.agents(host)?.into_iter().map(|agent| agent.workspace).collect();
    let is_hosts = |root: &Path| {
        let in_project = host.project_folder().is_some_and(|folder| root.ends_with(folder));
        in_project || own.iter().any(|folder| folder.canonicalize().is_ok_and(|real| real == root))
    };
    let root = match &nearest {
        Ok(workspace) => Some(workspace.root().to_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(_) => return nearest,
    };
    // A home folder is nearest to `~/.claude` by chance; any other workspace one stands in by choice.
    let is_chosen = |root: &PathBuf| {
        is_hosts(root) || std::env::current_dir().is_ok_and(|here| here.starts_with(root))
    };
    let set_up = own.iter().find(|folder| folder.join(skillopt_core::CONFIG_FILE).is_file());
    match set_up.or(own.first()).filter(|_| !root.as_ref().is_some_and(is_chosen)) {
        Some(folder) => Workspace::open(folder),
        None => nearest,
    }
}

/// The workspace that could not be opened: a trigger can be removed even if its workspace is gone,
/// or has a config that cannot be read.
fn remains(error: &Error) -> Option<PathBuf> {
    let path = error.path()?;
    let root = match error.kind() {
        _ if path.ends_with("skillopt.toml") => path.parent()?,
        ErrorKind::NotFound => path,
        _ => return None,
    };
    let root = std::path::absolute(root).ok()?;
    root.ancestors().find_map(|above| {
        let rest = root.strip_prefix(above).ok()?;
        Some(above.canonicalize().ok()?.components().chain(rest.components()).collect())
    })
}

fn trigger(workspace: &Workspace, environment: &Environment) -> Result<Trigger> {
    let binary = crate::context::own_program()?;
    let (programs, variables) = workspace.requirements(|name| std::env::var_os(name).is_some());
    let replayer = HostReplayer::configured(workspace, environment.clone());
    let programs = programs.into_iter().chain(replayer.map(|host| host.program().to_owned()));
    Ok(Trigger::new(binary).with_programs(programs).with_variables(variables))
}

fn show_steps(context: &Context, plan: &Plan) {
    for step in plan.steps.iter().filter(|_| !context.json) {
        out::line(&step.summary);
        let lines = step.text.iter().flat_map(|text| text.lines());
        lines.for_each(|line| out::styled(out::DIM, format!("    {line}").trim_end()));
    }
}

fn conclude(
    context: &Context,
    what: &What,
    plan: &Plan,
    workspace: &Path,
    grants: &[Grant],
    outcome: &str,
) -> ExitCode {
    let has_steps = !plan.steps.is_empty();
    if context.json {
        out::json(&json!({
            "host": what.target, "workspace": workspace.to_string_lossy(), "dry_run": what.dry_run,
            "changed": has_steps && !what.dry_run, "steps": plan.steps, "notes": plan.notes,
            "grants": grants,
        }));
    } else {
        let is_pending = has_steps && what.dry_run;
        out::styled(
            out::BOLD,
            if is_pending { "That is the plan. Nothing was changed." } else { outcome },
        );
        plan.notes.iter().for_each(|note| out::line(format_args!("  - {note}")));
    }
    ExitCode::SUCCESS
}
