//! Has a host, cron or systemd call `skillopt heartbeat`, and undoes that.
//!
//! An [`Installer`] only looks, and gives a [`Plan`]. Nothing changes until it is applied.
//!
//! ```no_run
//! use skillopt_hosts::{Environment, Host};
//! use skillopt_hosts::install::{Installer, Target, Trigger};
//!
//! # async fn tour() -> skillopt_core::Result<()> {
//! let environment = Environment::new("/home/me").with_variables(std::env::vars_os());
//! let installer = Installer::new(&environment, "/home/me/.claude".as_ref());
//! let trigger = Trigger::new("/usr/bin/skillopt");
//! let plan = installer.install(Target::Host(Host::ClaudeCode), &trigger).await?;
//! plan.apply().await?;
//! # Ok(()) }
//! ```

use std::path::Path;
use std::str::FromStr;

use skillopt_store::{Error, Result, text};

pub use crate::trigger::Target;
pub use crate::trigger::checklist::with_marked_line;
pub use crate::trigger::command::Trigger;
use crate::trigger::draft::Draft;
pub use crate::trigger::plan::{Plan, Step};
pub use crate::trigger::receipt::Installed;
use crate::trigger::{receipt, timers};
use crate::{Environment, Host};

impl Target {
    /// Every target: the hosts that keep time, those that have a hook, and the system's timers.
    fn all() -> Vec<Self> {
        let hosts = Host::ALL.iter().copied().filter(|host| host.facts().folder.is_some());
        let mut all: Vec<_> = hosts.map(Self::Host).collect();
        all.sort_by_key(|target| target.is_hook());
        all.extend(Self::TIMERS);
        all
    }

    /// Whether it fires after each turn, and not by the clock.
    fn is_hook(self) -> bool {
        self.host().is_some_and(|host| host.facts().has_hook)
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let (host, word) = (name.parse().ok().map(Self::Host), text::words(name).concat());
        let all = Self::all();
        let is_meant = |target: &Self| target.name() == word || Some(*target) == host;
        all.iter().copied().find(is_meant).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|target| target.name()).collect();
            Error::invalid(format!("`{}` is none of {}", text::one_line(name), names.join(", ")))
        })
    }
}

/// Plans the triggers of one workspace. Those of other workspaces are left alone.
#[derive(Clone, Copy)]
pub struct Installer<'a> {
    environment: &'a Environment,
    workspace: &'a Path,
    for_plans: bool,
}

impl<'a> Installer<'a> {
    /// `workspace` is the workspace's real path. To uninstall, it need not exist any more.
    pub fn new(environment: &'a Environment, workspace: &'a Path) -> Self {
        Self { environment, workspace, for_plans: false }
    }

    /// Has it deal with the triggers that look for growth plans, which stand beside the others.
    #[must_use]
    pub fn for_plans(self) -> Self {
        Self { for_plans: true, ..self }
    }

    /// Whether `host`, as it is installed, gives its agent the tasks in `HEARTBEAT.md`.
    pub async fn reads_checklist(&self, host: Host) -> Result<bool> {
        host.adapter().reads_checklist(&self.draft(Target::Host(host), None)?).await
    }

    /// What it takes for `target` to call the heartbeat. If it does already, there are no steps.
    pub async fn install(&self, target: Target, trigger: &Trigger) -> Result<Plan> {
        trigger.check(target, target.is_hook(), self.workspace)?;
        self.plan(target, Some(trigger)).await
    }

    /// What it takes to remove all that [`Installer::install`] added.
    pub async fn uninstall(&self, target: Target) -> Result<Plan> {
        self.plan(target, None).await
    }

    /// The workspace's triggers, as they were installed. No program is run.
    pub fn installed(&self) -> Result<Vec<Installed>> {
        let mut all = receipt::read(&self.environment.home)?;
        all.retain(|installed| {
            installed.workspace == self.workspace && installed.for_plans == self.for_plans
        });
        Ok(all)
    }

    /// Why a trigger cannot fire: its program is gone, or its entry in a file or a scheduler.
    pub async fn problem(&self, installed: &Installed) -> Option<Error> {
        if let Some(problem) = installed.problem() {
            return Some(problem);
        }
        let (target, is_job) =
            (installed.target, installed.place.as_deref().is_some_and(Path::is_dir));
        let scheduler = match target {
            Target::Cron => "your crontab",
            Target::Host(host) if is_job => host.facts().scheduler?,
            _ => return None,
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

    fn draft<'d>(&'d self, target: Target, wanted: Option<&'d Trigger>) -> Result<Draft<'d>> {
        let folder = target.host().and_then(|host| self.environment.folder(host));
        let variables = Host::ALL.iter().flat_map(|host| host.facts().variables).copied().collect();
        Draft::new(
            self.environment,
            (self.workspace, self.for_plans),
            target,
            wanted,
            folder,
            variables,
        )
    }

    async fn plan(&self, target: Target, wanted: Option<&Trigger>) -> Result<Plan> {
        let mut draft = self.draft(target, wanted)?;
        match target {
            Target::Host(host) => host.adapter().install(&mut draft).await?,
            Target::Cron => timers::cron(&mut draft).await?,
            Target::Systemd => timers::systemd(&mut draft).await?,
        }
        Ok(draft.finish())
    }
}
