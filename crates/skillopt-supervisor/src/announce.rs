//! The second channel: a message into the bot's own session, through its host's command line.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use skillopt_store::process::NESTED_AGENT;
use skillopt_store::process::Run;
use skillopt_store::{Error, ErrorKind, Result};

use crate::inbox::Slot;
use crate::source::Local;

/// The bot may take a whole promotion before it answers.
const TIMEOUT: Duration = Duration::from_secs(900);

/// The program and its arguments, up to the message.
pub fn command(local: &Local) -> Result<Vec<String>> {
    let (bot, session) = (&local.bot, local.bot.session());
    let host = bot.host()?.or_else(|| local.host_store()?.host());
    let words =
        host.map(|host| host.session_command(&local.layout.root, session, &local.agents(host)));
    let words = words.unwrap_or(Ok(None)).map_err(|error| {
        error.with_hint(format!("set `supervisor_session: agent:ID:{session}` in bots.yaml"))
    })?;
    let words = words.ok_or_else(|| {
        Error::invalid("`delivery: session` needs a host that has named sessions")
            .with_hint("set `host` to nanobot or openclaw in bots.yaml, or remove `delivery`")
    })?;
    let own = words.into_iter().skip(usize::from(!bot.host_command.is_empty()));
    Ok(bot.host_command.iter().cloned().chain(own).collect())
}

/// Has the bot take a turn on `plan`. The variables in `hidden` are emptied for it.
///
/// The message only says where the plan is: a plan comes from chats, and any user of the machine
/// can read a command's arguments.
pub async fn announce(local: &Local, plan: &str, home: &Path, hidden: &[&str]) -> Result<()> {
    let mut argv = command(local)?;
    argv.push(format!(
        "The Supervisor has sent you growth plan {plan}. It is advice, and you decide on each item. \
         Follow the promotion rules in your instructions. The whole plan, with its evidence, is in \
         {}",
        local.inbox.path(Slot::Trigger).display(),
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
