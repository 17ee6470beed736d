//! What `init` and `doctor` ask of a config: who gets chat text, what it may cost, and whether the
//! models answer. It is no part of the stable API.

mod metrics;
mod probe;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use skillopt_model::client::{Address, Cli, KeyFile};
use skillopt_store::text::is_variable_name;

pub use metrics::DraftMetrics;
pub use probe::{check_model_programs, probe};

use crate::config::{self, Config, ModelConfig};
use crate::{Job, Mode, Models, Optimizer, Result, Workspace};

/// The name of a workspace's config.
pub const CONFIG_FILE: &str = config::FILE_NAME;

/// Where a model's prompts go.
#[derive(Clone)]
pub enum Destination {
    /// To a server.
    Server {
        /// Its address.
        address: Address,
        /// The variable that holds its key, if one does.
        key_variable: Option<String>,
        /// The file that does.
        key_file: Option<KeyFile>,
        /// The proxy on the way, if the config names one.
        proxy: Option<String>,
    },
    /// To a program, and from there to its provider.
    Cli {
        /// Which one.
        cli: Cli,
        /// The variable whose key pays in place of the program's login.
        key_variable: Option<String>,
    },
    /// To the embedded model, or to a host's own client.
    InProcess,
}

impl Destination {
    /// The variable that holds its key. The key itself may have been written in that place.
    pub fn key_variable(&self) -> Option<&str> {
        let (Self::Server { key_variable, .. } | Self::Cli { key_variable, .. }) = self else {
            return None;
        };
        key_variable.as_deref().filter(|name| is_variable_name(name))
    }

    /// Where its key is, in words.
    pub fn key_place(&self) -> Option<String> {
        match self {
            Self::Server { key_file: Some(file), .. } => Some(file.to_string()),
            _ => self.key_variable().map(|name| format!("the variable {name}")),
        }
    }
}

/// One model, or one mistaken setting, with the jobs that it is set for.
pub struct Assignment {
    /// There is at least one.
    pub jobs: Vec<Job>,
    /// The model's name, and where its prompts go.
    pub model: Result<(String, Destination)>,
}

/// The most that a day's work may take.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct DayCap {
    /// Rounds.
    pub rounds: u32,
    /// Model calls.
    pub calls: u64,
    /// Tokens.
    pub tokens: u64,
    /// What those tokens cost if all are read, and if all are written, when every model has prices.
    pub cost: Option<[f64; 2]>,
}

/// The workspace at `root` as it would be with this `skillopt.toml`. Neither need exist.
pub fn preview(root: &Path, config: &str) -> Result<Workspace> {
    let config = Config::parse(config).map_err(|e| e.in_file(root.join(CONFIG_FILE)))?;
    Ok(Workspace::with_config(root.canonicalize().unwrap_or_else(|_| root.into()), config))
}

/// Whether the config says anything under `[model]`.
pub fn names_a_model(workspace: &Workspace) -> bool {
    workspace.config.model != ModelConfig::default()
}

/// Whether calling the config's models would send a key or start a program of its choosing.
pub fn reaches_for_secrets(workspace: &Workspace) -> bool {
    let mut tables = workspace.config.model.tables();
    tables.any(|t| {
        let has_key = t.api_key_env.is_some() || t.api_key_file.is_some();
        has_key || t.extra_headers.is_some() || t.proxy.is_some() || t.cli_path.is_some()
    })
}

/// The mode of skills that have none of their own.
pub fn usual_mode(workspace: &Workspace) -> Mode {
    workspace.config.mode
}

/// The jobs that rounds in this workspace need a model for.
pub fn needed_jobs(optimizer: &Optimizer) -> Vec<Job> {
    let workspace = &optimizer.workspace;
    let modes = workspace.config.skills.values().filter_map(|skill| skill.mode);
    let has_rounds = modes.chain([usual_mode(workspace)]).any(|mode| mode != Mode::Observe);
    let is_needed = |job: &Job| has_rounds && (*job != Job::Actor || optimizer.uses_actor());
    Job::ALL.into_iter().filter(is_needed).collect()
}

/// Each different model. Jobs that have none are left out.
pub fn assignments(models: &Models) -> Vec<Assignment> {
    let is_shared = |a, b| match (models.get(a), models.get(b)) {
        (Ok(a), Ok(b)) => Arc::ptr_eq(&a, &b),
        (a, b) => a.err() == b.err(),
    };
    let mut all: Vec<Assignment> = Vec::new();
    for job in Job::ALL.into_iter().filter(|&job| models.has(job)) {
        match all.iter_mut().find(|other| is_shared(other.jobs[0], job)) {
            Some(other) => other.jobs.push(job),
            None => {
                let model = models
                    .routed(job)
                    .map(|a| (a.assigned.model.name().into(), a.destination.clone()));
                all.push(Assignment { jobs: vec![job], model });
            }
        }
    }
    all
}

/// What `SOUL.md` and the budget allow a day, at the prices of the dearest model.
pub fn day_cap(workspace: &Workspace, models: &Models) -> Result<DayCap> {
    let budget = &workspace.config.budget;
    let prices: Option<Vec<_>> =
        Job::ALL.into_iter().map(|job| models.assigned(job).ok()?.prices).collect();
    let cost = |prices: Vec<[f64; 2]>| {
        let dearest = |side: usize| prices.iter().map(|price| price[side]).fold(0.0, f64::max);
        [0, 1].map(|side| dearest(side) * budget.tokens_per_day as f64 / 1e6)
    };
    Ok(DayCap {
        rounds: workspace.limits()?.max_rounds_per_day,
        calls: budget.calls_per_day,
        tokens: budget.tokens_per_day,
        cost: prices.map(cost),
    })
}
