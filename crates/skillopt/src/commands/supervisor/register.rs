//! `skillopt supervisor register`: adds agents to `bots.yaml`.

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Error, ErrorKind, Result};
use skillopt_hosts::Host;
use skillopt_store::text::words;
use skillopt_supervisor::{NewBot, Registered, register};

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
pub struct Args {
    /// nanobot, openclaw, hermes, claude-code or codex [default: each one that is found]
    host: Option<Host>,
    /// The bot's name [default: its host's, or its folder's]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(context: &Context, dir: &Path, args: &Args) -> Result<ExitCode> {
    let mut found = match context.named_folder() {
        Some(folder) => {
            let workspace = folder.canonicalize().map_err(|e| Error::io("open", folder, &e))?;
            let name =
                words(&workspace.file_name().unwrap_or_default().to_string_lossy()).join("-");
            vec![NewBot { name, workspace, host: args.host }]
        }
        None => agents(args.host)?,
    };
    match (&args.name, &mut found[..]) {
        (Some(name), [only]) => only.name.clone_from(name),
        (Some(_), _) => {
            let error =
                Error::invalid(format!("--name is for one bot, and {} were found", found.len()));
            return Err(error.with_hint("name its folder with --workspace"));
        }
        (None, _) => {}
    }
    let mut rows = Vec::new();
    for bot in &found {
        let entry = register(dir, bot)?;
        if !context.json {
            show(&entry);
        }
        rows.push(entry);
    }
    if context.json {
        out::json(&json!({"bots": rows}));
    } else {
        let name = &rows[0].name;
        out::next(format_args!(
            "`skillopt supervisor plan {name}` makes a plan now, and `skillopt promote {name} \
             --install` teaches the bot to ask for plans and take them"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn show(Registered { name, workspace, added, left_out, .. }: &Registered) {
    match added {
        true => out::line(format_args!("Registered {name}, in {workspace}.")),
        false => out::line(format_args!("{workspace} is registered already, as {name}.")),
    }
    for place in left_out {
        out::styled(
            out::NOTICE,
            format_args!("  {place} is linked from outside it, so it is neither read nor changed."),
        );
    }
}

/// The agents on this machine, of which there is at least one.
fn agents(only: Option<Host>) -> Result<Vec<NewBot>> {
    let mut found = Vec::new();
    let environment = crate::context::environment()?;
    for &host in Host::ALL.iter().filter(|&&host| only.is_none_or(|only| only == host)) {
        let agents = match environment.agents(host) {
            Err(error) if only.is_none() => {
                out::problems(&[error]);
                continue;
            }
            agents => agents?,
        };
        for (at, agent) in
            agents.into_iter().enumerate().filter(|(_, agent)| agent.workspace.is_dir())
        {
            let own = agent.name.filter(|_| at > 0).unwrap_or_default();
            let name = words(&format!("{host} {own}")).join("-");
            found.push(NewBot { name, workspace: agent.workspace, host: Some(host) });
        }
    }
    if found.is_empty() {
        let cause = format!("found no workspace of {}", only.map_or("any host", Host::name));
        return Err(Error::new(ErrorKind::NotFound, cause)
            .with_hint("name the agent's folder with --workspace"));
    }
    Ok(found)
}
