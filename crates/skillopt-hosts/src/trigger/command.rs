//! The command that a trigger runs, as a shell reads it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use skillopt_store::{Error, Result};

use super::Target;
use crate::Environment;

const MINUTES_A_DAY: u32 = 24 * 60;
/// Where programs are found without our help.
const SYSTEM_PATH: [&str; 2] = ["/usr/bin", "/bin"];

/// What is to be called, and how often.
#[derive(Debug, Clone)]
pub struct Trigger {
    pub(crate) binary: PathBuf,
    pub(crate) minutes: u32,
    programs: Vec<String>,
    pub(crate) variables: Vec<String>,
    /// The Supervisor's folder, if it is only to look for growth plans.
    supervisor: Option<PathBuf>,
}

impl Trigger {
    /// The usual time between two beats, which is that of nanobot's and OpenClaw's heartbeats.
    pub const MINUTES: u32 = 30;

    /// Calls the `skillopt` program at the absolute path `binary`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let (programs, variables) = (Vec::new(), Vec::new());
        Self {
            binary: binary.into(),
            minutes: Self::MINUTES,
            programs,
            variables,
            supervisor: None,
        }
    }

    /// Sets the time between two beats. With 0, a hook beats after every turn.
    #[must_use]
    pub fn every(mut self, minutes: u32) -> Self {
        self.minutes = minutes;
        self
    }

    /// Names the programs that rounds run, so that the trigger's `PATH` has their folders.
    #[must_use]
    pub fn with_programs(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.programs.extend(names);
        self
    }

    /// Names the variables that rounds read. They may hold keys, so they are never copied: the
    /// plan's notes say how to hand them on.
    #[must_use]
    pub fn with_variables(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.variables.extend(names);
        self
    }

    /// Has it look for the growth plans of the Supervisor in `dir`, and do nothing else.
    #[must_use]
    pub fn for_plans_in(mut self, dir: impl Into<PathBuf>) -> Self {
        self.supervisor = Some(dir.into());
        self
    }

    pub(crate) fn check(&self, target: Target, is_hook: bool, workspace: &Path) -> Result<()> {
        if cfg!(windows) {
            return Err(Error::invalid("triggers are written for a Unix shell").with_hint(
                "have Task Scheduler run `skillopt heartbeat --wait` in the workspace",
            ));
        }
        if let Some(path) = [&self.binary, workspace].into_iter().find(|path| path.is_relative()) {
            return Err(Error::invalid("a trigger needs an absolute path").in_file(path));
        }
        let least = u32::from(!is_hook);
        if !(least..=MINUTES_A_DAY).contains(&self.minutes) {
            let cause = format!("{target} cannot beat every {} minutes", self.minutes);
            let hint = format!("choose from {least} to {MINUTES_A_DAY}");
            return Err(Error::invalid(cause).with_hint(hint));
        }
        Ok(())
    }

    /// The bare command, for a trigger that has the variables of the user's shell.
    pub(crate) fn command(&self, workspace: &Path, flags: &str) -> Result<String> {
        let (binary, workspace) = (quote(self.binary.as_os_str())?, quote(workspace.as_os_str())?);
        let dir = self.supervisor.as_ref().map(|dir| quote(dir.as_os_str())).transpose()?;
        let plans = dir.map(|dir| format!("--plans {dir} ")).unwrap_or_default();
        Ok(format!("{binary} -w {workspace} heartbeat {plans}{flags}").trim_end().into())
    }

    /// The assignments, each with a space after it, that any other trigger puts first: the
    /// variables with these `names`, and `PATH`.
    pub(crate) fn assignments(
        &self,
        environment: &Environment,
        names: &BTreeSet<&str>,
    ) -> Result<String> {
        let mut text = String::new();
        for name in names {
            if let Some(value) = environment.variable(name) {
                text += &format!("{name}={} ", quote(value.as_ref())?);
            }
        }
        if let Some(path) = self.path(environment) {
            text += &format!("PATH={} ", quote(&path)?);
        }
        Ok(text)
    }

    fn path(&self, environment: &Environment) -> Option<std::ffi::OsString> {
        // Agents that come from npm start by looking for Node.
        let node = Some("node").filter(|_| !self.programs.is_empty());
        let names = self.programs.iter().map(String::as_str).chain(node);
        let found: Vec<_> = names.filter_map(|name| environment.program(name)).collect();
        let system = SYSTEM_PATH.map(PathBuf::from);
        let mut folders = Vec::new();
        for folder in environment.search_path() {
            let is_needed = found.iter().any(|program| program.parent() == Some(&folder));
            if is_needed && !folders.contains(&folder) && !system.contains(&folder) {
                folders.push(folder);
            }
        }
        let joined = std::env::join_paths(folders.iter().chain(&system)).ok();
        joined.filter(|_| !folders.is_empty())
    }
}

/// One word of a shell's command. Any `%` or `\` ends up between single quotes, which the line for
/// cron relies on.
pub(crate) fn quote(word: &OsStr) -> Result<String> {
    let Some(text) = word.to_str().filter(|text| !text.contains(char::is_control)) else {
        let cause = "a trigger cannot name a path with a line break, or one that is not UTF-8";
        return Err(Error::invalid(cause).in_file(word).with_hint("rename it"));
    };
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+:@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return Ok(text.into());
    }
    Ok(format!("'{}'", text.replace('\'', r#"'"'"'"#)))
}
