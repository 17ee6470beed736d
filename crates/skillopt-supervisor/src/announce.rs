//! The second channel: a message into the bot's own session, through its host's command line.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use skillopt_base::process::NESTED_AGENT;
use skillopt_base::process::Run;
use skillopt_base::text::shorten;
use skillopt_base::{Error, ErrorKind, Result};
use skillopt_hosts::Host;
use skillopt_hosts::settings::Agent;

use crate::inbox::Slot;
use crate::plan::Plan;
use crate::source::Local;

/// The bot may take a whole promotion before it answers.
const TIMEOUT: Duration = Duration::from_secs(900);
/// Well within what one argument may hold, in any script.
const MAX_PLAN_CHARS: usize = 8_000;

/// The program and its arguments, up to the message.
pub fn command(local: &Local) -> Result<Vec<String>> {
    let (bot, root) = (&local.bot, local.layout.root.to_string_lossy());
    let host = bot.host()?.or_else(|| local.host_store()?.host());
    let key;
    let words = match host {
        Some(Host::Nanobot) => {
            vec!["nanobot", "agent", "--workspace", &root, "--session", bot.session()]
        }
        Some(Host::OpenClaw) => {
            key = openclaw_key(local)?;
            vec!["openclaw", "agent", "--session-key", &key]
        }
        _ => {
            return Err(Error::invalid("`delivery: session` needs a host that has named sessions")
                .with_hint(
                    "set `host` to nanobot or openclaw in bots.yaml, or remove `delivery`",
                ));
        }
    };
    let own =
        words.into_iter().chain(["--message"]).skip(usize::from(!bot.host_command.is_empty()));
    Ok(bot.host_command.iter().cloned().chain(own.map(String::from)).collect())
}

/// A key that names no agent goes to the default one.
fn openclaw_key(local: &Local) -> Result<String> {
    let (session, agents) = (local.bot.session(), local.agents(Host::OpenClaw));
    let is_ours =
        |agent: &&Agent| agent.workspace.canonicalize().is_ok_and(|dir| dir == local.layout.root);
    if session.starts_with("agent:") || agents.iter().all(|agent| agent.name.is_none()) {
        return Ok(session.into());
    }
    match agents.iter().find(is_ours).map(|agent| &agent.name) {
        Some(Some(id)) => Ok(format!("agent:{id}:{session}")),
        Some(None) => Ok(session.into()),
        None => Err(Error::invalid("none of OpenClaw's agents has this workspace")
            .with_hint(format!("set `supervisor_session: agent:ID:{session}` in bots.yaml"))),
    }
}

/// Has the bot take a turn on `plan`. The variables in `hidden` are emptied for it.
pub async fn announce(local: &Local, plan: Plan, home: &Path, hidden: &[&str]) -> Result<()> {
    let mut argv = command(local)?;
    let items = plan.items().into_iter().map(|item| {
        let removes =
            Some(item.removes()).filter(|text| !text.is_empty() && !item.adds().is_empty());
        let removes = removes.map(|text| format!("\nIn place of: {text}")).unwrap_or_default();
        format!("{} {}\nWhy: {}{removes}\n{}", item.id(), item.title(), item.why(), item.adds())
    });
    argv.push(format!(
        "The Supervisor has sent you growth plan {}. It is advice, and you decide on each item. \
         Follow the promotion rules in your instructions. The whole plan, with its evidence, is in \
         {}\n\n{}\n\n{}",
        plan.id,
        local.inbox.path(Slot::Trigger).display(),
        plan.summary,
        shorten(&items.collect::<Vec<_>>().join("\n\n"), MAX_PLAN_CHARS),
    ));
    let mut env: Vec<_> = hidden.iter().map(|&name| (name, OsStr::new(""))).collect();
    env.extend(NESTED_AGENT.map(|(name, value)| (name, OsStr::new(value))));
    let run = Run { argv: &argv, dir: home, env: &env, stdin: b"", timeout: TIMEOUT };
    run.output().await.map(drop).map_err(|failure| {
        Error::new(ErrorKind::Io, format!("`{}` {failure}", argv[0])).with_hint(
            "the plan is in the inbox all the same; check `host` and `host_command` in bots.yaml",
        )
    })
}
