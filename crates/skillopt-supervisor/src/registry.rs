//! `bots.yaml`: the bots, what may be read of each, and when.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_hosts::Host;
use skillopt_store::config::from_yaml;
use skillopt_store::text::one_line;
use skillopt_store::{Error, ErrorKind, Result, fs};

pub const FILE_NAME: &str = "bots.yaml";
const HINT: &str = "fix that line; docs/reference/config.md lists the keys";

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    #[serde(skip)]
    pub dir: PathBuf,
    #[serde(deserialize_with = "crate::or_default")]
    pub bots: BTreeMap<String, Bot>,
    #[serde(default)]
    pub research: Research,
}

/// One entry. Its paths are checked when it is used, so that it cannot stop the others.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Bot {
    #[serde(skip)]
    pub name: String,
    /// The bot's folder. A relative path starts at `bots.yaml`.
    pub workspace: Option<String>,
    /// `MEMORY.md`, history files and patterns such as `projects/*/memory/*.md`, if not in the
    /// usual places. Daily notes beside a history file are read too.
    pub memory_files: Option<Vec<String>>,
    /// A folder of transcripts in the workspace. The default is `sessions/`.
    pub session_dir: Option<String>,
    /// Its `SOUL.md`, `AGENTS.md` or `CLAUDE.md`, `TOOLS.md` and `USER.md`. Nothing is proposed for
    /// one that is left out.
    pub bootstrap_files: Option<Vec<String>>,
    /// The default is `skills/`.
    pub skills_dir: Option<String>,
    #[serde(deserialize_with = "crate::or_default")]
    pub schedule: Schedule,
    /// The host whose chats are read, if not the one that holds the workspace.
    pub host: Option<String>,
    /// `inbox` is the default. With `session`, nanobot or OpenClaw is also sent a message that
    /// names the plan.
    pub delivery: Delivery,
    /// The session for such messages, which is never analysed. The default is `system:supervisor`.
    pub supervisor_session: Option<String>,
    /// The program that sends them, if not the host's usual one.
    pub host_command: Vec<String>,
    /// The address of a remote bot, in place of `workspace`.
    pub url: Option<String>,
    /// The variable with its token.
    pub token_env: Option<String>,
}

/// What starts an analysis.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// The bot's request.
    #[default]
    #[serde(alias = "Idle", alias = "IDLE")]
    Idle,
    /// The clock.
    #[serde(alias = "Interval", alias = "INTERVAL")]
    Interval,
    /// A person.
    #[serde(alias = "Manual", alias = "MANUAL")]
    Manual,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    #[default]
    Inbox,
    /// The inbox, and a message into `supervisor_session`.
    Session,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Schedule {
    /// `idle` (the default) waits for the bot's request, `interval` for the clock, and `manual` for
    /// `supervisor plan`.
    pub mode: Mode,
    /// The least time between two analyses.
    #[serde(deserialize_with = "hours")]
    pub min_interval_hours: f64,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { mode: Mode::Idle, min_interval_hours: 6.0 }
    }
}

fn hours<'de, D: serde::Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let typed = skillopt_store::text::fold(&String::deserialize(input)?);
    let hours = typed.trim().parse().ok().filter(|hours: &f64| hours.is_finite() && *hours >= 0.0);
    hours.ok_or_else(|| serde::de::Error::custom(format!("`{typed}` is not a number of hours")))
}

impl Schedule {
    /// Whether `last` is far enough from `now`. A clock that was set back must not stop the bot.
    pub fn has_rested(&self, last: Option<DateTime<Utc>>, now: DateTime<Utc>) -> bool {
        let hours = |last: DateTime<Utc>| (now - last).num_seconds().abs() as f64 / 3600.0;
        last.is_none_or(|last| hours(last) >= self.min_interval_hours)
    }
}

/// Where a new skill may be looked up. By default, nowhere.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Research {
    /// A program that reads a new skill's name on stdin, and prints search results.
    pub search_command: Vec<String>,
    /// The hosts, or starts of addresses, from which up to three of those results are fetched.
    pub allowed_sites: Vec<String>,
}

impl Registry {
    pub fn load(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().map_err(|e| Error::io("open", dir, &e))?;
        let path = dir.join(FILE_NAME);
        fs::check_letter_case(&path)?;
        let text = fs::read_text(&path)?.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "there is no registry of bots here")
                .in_file(&path)
                .with_hint("go to the Supervisor's folder, or run `skillopt supervisor register`")
        })?;
        Ok(Self { dir, ..Self::parse(&text).map_err(|e| e.in_file(path))? })
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut registry: Self = from_yaml(text, HINT)?;
        for (name, bot) in &mut registry.bots {
            check_name(name)?;
            bot.name.clone_from(name);
        }
        registry.check_lists(text).map(|()| registry)
    }

    /// To YAML, items with full-width commas between them are one.
    fn check_lists(&self, text: &str) -> Result<()> {
        let files = self.bots.values().flat_map(|bot| [&bot.memory_files, &bot.bootstrap_files]);
        let mut listed = files.flatten().flatten().chain(&self.research.allowed_sites);
        let Some(run_on) = listed.find(|item| item.contains(['，', '、'])) else { return Ok(()) };
        let line = text.lines().position(|line| line.contains(run_on));
        let error = Error::invalid(format!("`{}` has a full-width comma", one_line(run_on)));
        let error = error.with_hint("part the items of a list with `,`");
        Err(line.into_iter().fold(error, |error, at| error.at_line(at + 1)))
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join(FILE_NAME)
    }

    pub fn bot(&self, name: &str) -> Result<&Bot> {
        self.bots.get(name).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no bot named `{}`", one_line(name)))
                .in_file(self.path())
                .with_hint("`skillopt supervisor status` lists the bots")
        })
    }
}

impl Bot {
    pub fn host(&self) -> Result<Option<Host>> {
        self.host.as_deref().map(str::parse).transpose()
    }

    pub fn session(&self) -> &str {
        self.supervisor_session.as_deref().unwrap_or("system:supervisor")
    }
}

/// A name becomes part of file names and addresses.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_plain && name.starts_with(char::is_alphanumeric) && name.len() <= 100 {
        return Ok(());
    }
    Err(Error::invalid(format!("`{}` cannot be a bot's name", one_line(name)))
        .with_hint("use letters, digits, `-`, `_` and `.`, and start with a letter or a digit"))
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn mistakes_are_named_with_their_line() {
        let error = |text| Registry::parse(text).unwrap_err();
        let typo = error("bots:\n  a:\n    workspace: w\n    schedule:\n      mode: idel\n");
        assert_eq!((typo.line(), typo.hint()), (Some(5), Some("did you mean `idle`?")));
        let hours = error("bots:\n  a:\n    schedule: {min_interval_hours: -1}\n");
        assert!(hours.cause().contains("not a number of hours"), "{hours}");
        assert!(error("bots:\n  - name: a\n").cause().contains("no dash before them"));
        assert!(
            error("bots:\n  a:\n    memory_files: {a: b}\n").cause().contains("a list belongs")
        );
        assert!(error("bots:\n  ../a: {}\n").cause().contains("cannot be a bot's name"));
        assert!(error("bots:\n  a: {}\n  a: {}\n").cause().contains("duplicate"));
        assert!(error("bots:\n  a:\n    host：codex\n").cause().contains("`：` in place of"));
        assert_eq!(error("bots:\n  a:\n    memory_files: [a.md，b.md]\n").line(), Some(3));
        assert_eq!(error("\n").cause(), "it is empty");
    }

    #[test]
    fn a_bot_rests_for_its_interval_whichever_way_the_clock_moved() {
        let (schedule, now) = (Schedule::default(), Utc::now());
        let rested = |hours| schedule.has_rested(Some(now - TimeDelta::hours(hours)), now);
        assert_eq!([5, 6, -1, -900].map(rested), [false, true, false, true]);
        assert!(schedule.has_rested(None, now));
    }
}
