//! Has a host, cron or systemd call `skillopt heartbeat`, and undoes that.
//!
//! An [`Installer`] only looks, and gives a [`Plan`]. Nothing changes until it is applied.
//!
//! ```no_run
//! use skillopt_hosts::Environment;
//! use skillopt_hosts::install::{Installer, Target, Trigger};
//!
//! # async fn tour() -> skillopt_core::Result<()> {
//! let environment = Environment::new("/home/me").with_variables(std::env::vars_os());
//! let installer = Installer::new(&environment, "/home/me/.claude".as_ref());
//! let plan = installer.install(Target::ClaudeCode, &Trigger::new("/usr/bin/skillopt")).await?;
//! plan.apply().await?;
//! # Ok(()) }
//! ```

mod checklist;
mod draft;
mod hermes;
mod hooks;
mod json;
mod marked;
mod openclaw;
mod plan;
mod receipt;
mod timers;
mod trigger;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillopt_store::{Error, Result, text};

#[doc(hidden)]
pub use self::checklist::with_marked_line;
use self::draft::Draft;
pub(crate) use self::hermes::profile as hermes_profile;
pub use self::plan::{Plan, Step};
pub use self::receipt::Installed;
pub use self::trigger::Trigger;
use crate::{Environment, Host};

/// What can call the heartbeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Target {
    /// A task in `HEARTBEAT.md`.
    Nanobot,
    /// A command job, or in releases before 2026.8 a task in `HEARTBEAT.md`.
    #[serde(rename = "openclaw")]
    OpenClaw,
    /// A script job.
    Hermes,
    /// A hook that runs after each turn.
    ClaudeCode,
    /// A hook that runs after each turn.
    Codex,
    /// A line in the user's crontab.
    Cron,
    /// A timer of the user's systemd.
    Systemd,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[
        Self::Nanobot,
        Self::OpenClaw,
        Self::Hermes,
        Self::ClaudeCode,
        Self::Codex,
        Self::Cron,
        Self::Systemd,
    ];

    /// The agent host, unless this is a timer of the system.
    pub fn host(self) -> Option<Host> {
        match self {
            Self::Nanobot => Some(Host::Nanobot),
            Self::OpenClaw => Some(Host::OpenClaw),
            Self::Hermes => Some(Host::Hermes),
            Self::ClaudeCode => Some(Host::ClaudeCode),
            Self::Codex => Some(Host::Codex),
            Self::Cron | Self::Systemd => None,
        }
    }

    /// The name that commands take.
    pub fn name(self) -> &'static str {
        self.host().map_or(if self == Self::Cron { "cron" } else { "systemd" }, Host::name)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let (host, word) = (name.parse::<Host>().ok(), text::words(name).concat());
        let is_meant =
            |target: &&Self| target.name() == word || (host.is_some() && target.host() == host);
        Self::ALL.iter().find(is_meant).copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|target| target.name()).collect();
            Error::invalid(format!("`{}` is none of {}", text::one_line(name), names.join(", ")))
        })
    }
}

/// Plans the triggers of one workspace. Those of other workspaces are left alone.
#[derive(Clone, Copy)]
pub struct Installer<'a> {
    environment: &'a Environment,
    workspace: &'a Path,
}

impl<'a> Installer<'a> {
    /// `workspace` is the workspace's real path. To uninstall, it need not exist any more.
    pub fn new(environment: &'a Environment, workspace: &'a Path) -> Self {
        Self { environment, workspace }
    }

    /// What it takes for `target` to call the heartbeat. If it does already, there are no steps.
    pub async fn install(&self, target: Target, trigger: &Trigger) -> Result<Plan> {
        trigger.check(target, self.workspace)?;
        self.plan(target, Some(trigger)).await
    }

    /// What it takes to remove all that [`Installer::install`] added.
    pub async fn uninstall(&self, target: Target) -> Result<Plan> {
        self.plan(target, None).await
    }

    /// The workspace's triggers, as they were installed. No program is run.
    pub fn installed(&self) -> Result<Vec<Installed>> {
        let mut all = receipt::read(&self.environment.home)?;
        all.retain(|installed| installed.workspace == self.workspace);
        Ok(all)
    }

    /// Why a trigger cannot fire: its program is gone, or its entry in a file or a scheduler.
    pub async fn problem(&self, installed: &Installed) -> Option<Error> {
        let is_job = installed.place.as_ref().is_some_and(|place| place.is_dir());
        let (target, scheduler) = match (installed.problem(), installed.target) {
            (None, target @ Target::Cron) => (target, "your crontab"),
            (None, target @ Target::OpenClaw) if is_job => (target, "OpenClaw's jobs"),
            (problem, _) => return problem,
        };
        // With nothing to take out, it is not there.
        match self.uninstall(target).await {
            Ok(plan) => plan.steps.is_empty().then(|| {
                Error::invalid(format!("the trigger is no longer in {scheduler}"))
                    .with_hint(format!("run `skillopt install {target}` again"))
            }),
            Err(error) => Some(error),
        }
    }

    async fn plan(&self, target: Target, wanted: Option<&Trigger>) -> Result<Plan> {
        let mut draft = Draft::new(self.environment, self.workspace, target, wanted)?;
        match target {
            Target::Nanobot => checklist::nanobot(&mut draft)?,
            Target::OpenClaw => openclaw::plan(&mut draft).await?,
            Target::Hermes => hermes::plan(&mut draft)?,
            Target::ClaudeCode | Target::Codex => hooks::plan(&mut draft)?,
            Target::Cron => timers::cron(&mut draft).await?,
            Target::Systemd => timers::systemd(&mut draft).await?,
        }
        Ok(draft.finish())
    }
}
