//! The command line.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use skillopt_core::{Action, Result};

use crate::commands;
use crate::context::{Context, Global};

const EXAMPLES: &str = "\
Examples:
  skillopt demo                      Watch a real round on a sample workspace
  skillopt init                      Set it up for your own agent
  skillopt install claude-code       Have your agent run it from then on
  skillopt status                    See which skill does worst
  skillopt -w ~/.claude round        Try to improve it now";
const DASHBOARD_EXAMPLES: &str = "\
It listens on 127.0.0.1 only. To reach it from elsewhere, forward its port with `ssh -L`.

Example:
  skillopt dashboard --port 8123";
const REPORT_EXAMPLES: &str = "\
Example:
  skillopt report --output skills.html";
const LESSONS_EXAMPLES: &str = "\
Examples:
  skillopt lessons list
  skillopt lessons report  Do they help?";

/// Makes an agent's SKILL.md files better from everyday use, and proves each edit.
#[derive(Parser)]
#[command(name = "skillopt", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch a correction become a proven edit, on sample chats
    Demo(commands::demo::Args),
    /// Find your agent, read its chats, and show what it got wrong
    Init(commands::init::Args),
    /// Check the set-up, and say how to fix it
    Doctor(commands::doctor::Args),
    /// Store the cases on stdin (JSON Lines)
    Record(commands::record::Args),
    /// Label a recorded case by the user's next message, on stdin
    React(commands::react::Args),
    /// Turn the agent's new chats into cases
    Import(commands::import::Args),
    /// Label the exchanges on stdin (JSON Lines of request, answer and next_message)
    #[command(after_help = commands::signal::EXAMPLES)]
    Signal,
    /// List a skill's cases, or label or delete some
    Cases(commands::cases::Args),
    /// Show how each skill is doing, and what to do next
    #[command(after_help = commands::status::EXAMPLES)]
    Status,
    /// List what went wrong and could go wrong again
    Findings(commands::findings::Args),
    /// Try one edit on a skill, and keep it if it is proven better
    Round(commands::round::Args),
    /// Import, and on every fourth call start a round: for a timer or a hook
    Heartbeat(commands::heartbeat::Args),
    /// Have an agent host, cron or systemd call the heartbeat
    Install(commands::install::Args),
    /// Remove what `install` added
    #[command(after_help = commands::install::UNINSTALL_EXAMPLES)]
    Uninstall(commands::install::What),
    /// Approve commands, servers and looser settings for unattended runs
    #[command(after_help = commands::trust::EXAMPLES)]
    Trust(commands::trust::Args),
    /// Measure a skill, alone or against another text or no skill
    Eval(commands::eval::Args),
    /// Say whether the skills that differ from a git revision have got worse
    Check(commands::check::Args),
    /// Write tests and trigger requests into a skill's folder, for `check`
    DraftTests(commands::draft_tests::Args),
    /// Show the list from which the agent chooses a skill
    Listing(commands::listing::Args),
    /// Check a skill's metrics against its users' reactions
    Calibrate(commands::calibrate::Args),
    /// Show a skill's rounds
    Log(commands::log::Args),
    /// Show what a round changed
    Diff(commands::diff::Args),
    /// See what changed, why, and whether it helped, in a browser
    #[command(after_help = DASHBOARD_EXAMPLES)]
    Dashboard(commands::dashboard::Args),
    /// Write the dashboard's pages as one HTML file, without chat
    #[command(after_help = REPORT_EXAMPLES)]
    Report(commands::report::Args),
    /// Make the edit that waits for review live
    Accept(commands::review::Accept),
    /// Drop the edit that waits for review
    #[command(after_help = commands::review::REJECT_EXAMPLES)]
    Reject(commands::review::Overrule),
    /// Undo the last edit that was kept
    #[command(after_help = commands::review::ROLLBACK_EXAMPLES)]
    Rollback(commands::review::Rollback),
    /// Undo kept edits that have turned out to do harm, and notice rewrites
    Watch(commands::watch::Args),
    /// Analyse whole agents, and send them growth plans
    Supervisor(commands::supervisor::Args),
    /// List, accept or reject the items of a growth plan
    Promote(commands::promote::Args),
    /// Serve an agent over the Model Context Protocol, on stdio
    #[command(after_help = commands::mcp::EXAMPLES)]
    Mcp,
    /// Drive a coding CLI until a spec's checks pass
    #[command(subcommand, after_help = commands::spec::EXAMPLES)]
    Spec(commands::spec::Command),
    /// Show and manage what spec runs have learned
    #[command(subcommand, after_help = LESSONS_EXAMPLES)]
    Lessons(commands::lessons::Command),
    /// Print the script that completes these commands in a shell
    Completions(commands::shell::Completions),
    /// Print the manual page, or write one for every command
    Man(commands::shell::Man),
}

impl Cli {
    pub fn from_command_line() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&crate::help::grouped(Self::command()).try_get_matches()?)
    }
}

impl Command {
    /// The folder that `--dir` names.
    pub fn supervisor_dir(&self) -> Option<PathBuf> {
        let dir = match self {
            Self::Supervisor(args) => &args.dir,
            Self::Promote(args) => &args.dir,
            _ => return None,
        };
        Some(dir.clone()).filter(|dir| dir != Path::new("."))
    }

    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Demo(args) => commands::demo::run(context, args).await,
            Self::Init(args) => commands::init::run(context, &args).await,
            Self::Doctor(args) => commands::doctor::run(context, &args).await,
            Self::Record(args) => commands::record::run(context, &args),
            Self::React(args) => commands::react::run(context, &args),
            Self::Mcp => commands::mcp::run(context).await,
            Self::Import(args) => commands::import::run(context, &args).await,
            Self::Signal => commands::signal::run(),
            Self::Cases(args) => commands::cases::run(context, &args).await,
            Self::Status => commands::status::run(context),
            Self::Findings(args) => commands::findings::run(context, &args).await,
            Self::Round(args) => commands::round::run(context, args).await,
            Self::Heartbeat(args) => commands::heartbeat::run(context, &args).await,
            Self::Install(args) => commands::install::install(context, &args).await,
            Self::Uninstall(what) => commands::install::uninstall(context, &what).await,
            Self::Trust(args) => commands::trust::run(context, &context.workspace()?, &args),
            Self::Eval(args) => commands::eval::run(context, args).await,
            Self::Check(args) => commands::check::run(context, &args).await,
            Self::DraftTests(args) => commands::draft_tests::run(context, &args).await,
            Self::Listing(args) => commands::listing::run(context, &args),
            Self::Calibrate(args) => commands::calibrate::run(context, args).await,
            Self::Log(args) => commands::log::run(context, &args),
            Self::Diff(args) => commands::diff::run(context, &args),
            Self::Dashboard(args) => commands::dashboard::run(context, args).await,
            Self::Report(args) => commands::report::run(context, args),
            Self::Accept(args) => commands::review::accept(context, args),
            Self::Reject(args) => commands::review::decide(context, Action::Rejected, &args),
            Self::Rollback(args) => commands::review::rollback(context, &args),
            Self::Watch(args) => commands::watch::run(context, &args).await,
            Self::Supervisor(args) => commands::supervisor::run(context, args).await,
            Self::Promote(args) => commands::promote::run(context, args).await,
            Self::Spec(command) => commands::spec::run(context, command).await,
            Self::Lessons(command) => commands::lessons::run(context, command),
            Self::Completions(args) => {
                Ok(commands::shell::completions(context, Cli::command(), &args))
            }
            Self::Man(args) => commands::shell::man(context, Cli::command(), &args),
        }
    }
}

#[cfg(test)]
mod tests {
    use skillopt_store::text::pattern;

    use super::*;

    fn sources(dir: &Path) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(dir).into_iter().flatten().map(|it| it.unwrap().path());
        entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
    }

    #[test]
    fn every_command_in_a_message_is_whole_and_has_no_placeholder() {
        let (quoted, value) = (pattern(r"`(skillopt [^`]+)`"), pattern(r"\{\w*\}"));
        let (mut checked, mut wrong) = (0, Vec::new());
        let crates = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap();
        for file in crates.flat_map(|it| sources(&it.unwrap().path().join("src"))) {
            let text = std::fs::read_to_string(&file).unwrap().replace("\\\n", "");
            let code = text.split("#[cfg(test)]").next().unwrap().lines();
            let code = code.filter(|line| !line.trim_start().starts_with("//"));
            for found in code.flat_map(|line| quoted.captures_iter(line)) {
                let command =
                    value.replace_all(&found[1].replace("{target}", "cron"), "1").into_owned();
                let is_whole = Cli::try_parse_from(command.split_whitespace())
                    .map_or_else(|usage| !usage.use_stderr(), |_| true);
                if !is_whole
                    || command.replace("HEAD", "").contains(|c: char| c.is_uppercase() || c == '<')
                {
                    wrong.push(format!("{}: {command}", file.display()));
                }
                checked += 1;
            }
        }
        assert!(wrong.is_empty() && checked > 50, "{wrong:#?}");
    }
}
