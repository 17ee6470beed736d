//! `bots.yaml`: the bots, what may be read of each, and when.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillopt_base::text::one_line;
use skillopt_base::{Error, ErrorKind, Result, fs};
use skillopt_core::internal::from_yaml;
use skillopt_hosts::Host;

use crate::layout::Layout;

pub const FILE_NAME: &str = "bots.yaml";
const HINT: &str = "mend that line; docs/supervisor.md lists the keys";

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    #[serde(skip)]
    pub dir: PathBuf,
    #[serde(deserialize_with = "crate::or_empty")]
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
    pub workspace: Option<String>,
    pub memory_files: Option<Vec<String>>,
    pub session_dir: Option<String>,
    pub bootstrap_files: Option<Vec<String>>,
    pub skills_dir: Option<String>,
    pub supervisor_session: Option<String>,
    #[serde(deserialize_with = "crate::or_empty")]
    pub schedule: Schedule,
    pub host: Option<String>,
    pub delivery: Delivery,
    /// Stands for the host's program.
    pub host_command: Vec<String>,
    pub url: Option<String>,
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
    pub mode: Mode,
    #[serde(deserialize_with = "hours")]
    pub min_interval_hours: f64,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { mode: Mode::Idle, min_interval_hours: 6.0 }
    }
}

fn hours<'de, D: serde::Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let typed = skillopt_base::text::fold(&String::deserialize(input)?);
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
    pub search_command: Vec<String>,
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

    fn parse(text: &str) -> Result<Self> {
        let mut registry: Self = from_yaml(text, HINT)?;
        for (name, bot) in &mut registry.bots {
            check_name(name)?;
            bot.name.clone_from(name);
        }
        Ok(registry)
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
fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_plain && name.starts_with(char::is_alphanumeric) && name.len() <= 100 {
        return Ok(());
    }
    Err(Error::invalid(format!("`{}` cannot be a bot's name", one_line(name)))
        .with_hint("use letters, digits, `-`, `_` and `.`, and start with a letter or a digit"))
}

/// An entry for [`register`].
#[derive(Debug, Clone)]
pub struct NewBot {
    /// Its name in the registry and the inbox.
    pub name: String,
    /// Its folder.
    pub workspace: PathBuf,
    /// The host that runs it, if that is known.
    pub host: Option<Host>,
}

/// A workspace's entry, after [`register`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Registered {
    /// Its name, which is the earlier one if it was there already.
    pub name: String,
    /// Its folder.
    pub workspace: String,
    /// Whether it is new.
    pub added: bool,
    /// The places that a new entry does not list, because links lead them out of the workspace.
    pub left_out: Vec<String>,
}

/// Adds a bot to the `bots.yaml` in `dir`, and keeps all else that the file says. If the workspace
/// is there already, nothing changes.
pub fn register(dir: &Path, new: &NewBot) -> Result<Registered> {
    check_name(&new.name)?;
    let path = dir.join(FILE_NAME);
    fs::check_letter_case(&path)?;
    let bytes = if path.exists() { fs::read_small(&path)? } else { Vec::new() };
    let (text, saved) = fs::decode(&bytes).map_err(|e| e.in_file(&path))?;
    let text = if text.trim().is_empty() { "bots:\n".into() } else { text };
    let dir = dir.canonicalize().map_err(|e| Error::io("open", dir, &e))?;
    let known = Registry { dir, ..Registry::parse(&text).map_err(|e| e.in_file(&path))? };
    let entry = Bot { workspace: Some(new.workspace.display().to_string()), ..Bot::default() };
    let layout = known.layout(&entry)?;
    let workspace = layout.root.to_string_lossy().into_owned();
    let is_same = |bot: &&Bot| {
        let bare = Bot { workspace: bot.workspace.clone(), ..Bot::default() };
        known.layout(&bare).is_ok_and(|other| other.root == layout.root)
    };
    if let Some(bot) = known.bots.values().find(is_same) {
        let name = bot.name.clone();
        return Ok(Registered { name, workspace, added: false, left_out: Vec::new() });
    }
    if known.bots.contains_key(&new.name) {
        let error = Error::invalid(format!("another bot is named `{}`", new.name));
        return Err(error.in_file(path).with_hint("choose a name with --name"));
    }
    let (lines, left_out) = entry_for(&layout, new.host);
    let grown = with_entry(&text, &new.name, &lines)
        .filter(|grown| Registry::parse(grown).is_ok_and(|r| r.bots.len() == known.bots.len() + 1))
        .ok_or_else(|| {
            Error::invalid("an entry cannot be added to `bots` as it is written")
                .in_file(&path)
                .with_hint("put `bots:` on a line of its own, with the entries indented below it")
        })?;
    fs::create_private_dir(&known.dir.join(crate::inbox::FOLDER))?;
    fs::write_atomic(&path, &saved.encode(&grown))?;
    Ok(Registered { name: new.name.clone(), workspace, added: true, left_out })
}

/// The lines of a new entry, and the places that it leaves out.
fn entry_for(layout: &Layout, host: Option<Host>) -> (Vec<String>, Vec<String>) {
    let mut lines = vec![format!("workspace: {}", json!(layout.root.to_string_lossy()))];
    lines.extend(host.map(|host| format!("host: {host}")));
    let mut left_out = Vec::new();
    let keys = ["memory_files", "bootstrap_files"];
    for (key, mut files) in keys.into_iter().zip(layout.likely_files(host)) {
        left_out.extend(files.extract_if(.., |file| !layout.holds(file)));
        lines.push(format!("{key}: [{}]", files.join(", ")));
    }
    for (key, folder) in [("session_dir", "sessions/"), ("skills_dir", "skills/")] {
        match layout.holds(folder) {
            true => lines.push(format!("{key}: {folder}")),
            false => left_out.push(folder.into()),
        }
    }
    lines.extend(["schedule:", "  mode: idle", "  min_interval_hours: 6"].map(String::from));
    (lines, left_out)
}

/// `text` with an entry right below `bots:`, indented like the others.
fn with_entry(text: &str, name: &str, lines: &[String]) -> Option<String> {
    let header = crate::pattern(r"(?mR)^bots: *(#.*)?$").find(text)?;
    let (above, below) = text.split_at(header.end());
    let first = below.lines().find(|l| !l.trim().is_empty() && !l.trim().starts_with('#'));
    let depth = first.map_or(0, |line| line.len() - line.trim_start().len());
    let indent = " ".repeat(if depth == 0 { 2 } else { depth });
    let end = crate::markdown::line_end(text);
    let body: String = lines.iter().map(|line| format!("{end}{indent}{indent}{line}")).collect();
    Some(format!("{above}{end}{indent}{}:{body}{below}", json!(name)))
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
        assert!(error("bots:\n  ../a: {}\n").cause().contains("cannot be a bot's name"));
        assert!(error("bots:\n  a: {}\n  a: {}\n").cause().contains("duplicate"));
        assert!(error("bots:\n  a:\n    host：codex\n").cause().contains("`：` in place of"));
        assert_eq!(error("\n").cause(), "it is empty");
    }

    #[test]
    fn a_bot_rests_for_its_interval_whichever_way_the_clock_moved() {
        let (schedule, now) = (Schedule::default(), Utc::now());
        let rested = |hours| schedule.has_rested(Some(now - TimeDelta::hours(hours)), now);
        assert_eq!([5, 6, -1, -900].map(rested), [false, true, false, true]);
        assert!(schedule.has_rested(None, now));
    }

    #[test]
    fn an_entry_is_added_in_the_style_of_the_file() {
        let text = "# mine\r\nbots:  # all\r\n    old:\r\n        workspace: a\r\n";
        assert_eq!(
            with_entry(text, "new", &["workspace: b".into()]).unwrap(),
            text.replace("    old", "    \"new\":\r\n        workspace: b\r\n    old")
        );
    }
}
