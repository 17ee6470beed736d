//! Who gets chat text, and what that may cost in a day.

use std::sync::Arc;

use serde::Serialize;
use skillopt_model::client::{Address, Cli, KeyFile};
use skillopt_store::text::is_variable_name;

use super::Models;
use crate::{Job, Result, Workspace};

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

impl Models {
    /// Each different model. Jobs that have none are left out.
    pub fn assignments(&self) -> Vec<Assignment> {
        let is_shared = |a, b| match (self.get(a), self.get(b)) {
            (Ok(a), Ok(b)) => Arc::ptr_eq(&a, &b),
            (a, b) => a.err() == b.err(),
        };
        let mut all: Vec<Assignment> = Vec::new();
        for job in Job::ALL.into_iter().filter(|&job| self.has(job)) {
            match all.iter_mut().find(|other| is_shared(other.jobs[0], job)) {
                Some(other) => other.jobs.push(job),
                None => {
                    let model = self
                        .routed(job)
                        .map(|a| (a.assigned.model.name().into(), a.destination.clone()));
                    all.push(Assignment { jobs: vec![job], model });
                }
            }
        }
        all
    }

    /// What `SOUL.md` and the budget allow a day, at the prices of the dearest model.
    pub fn day_cap(&self, workspace: &Workspace) -> Result<DayCap> {
        let budget = &workspace.config.budget;
        let prices: Option<Vec<_>> =
            Job::ALL.into_iter().map(|job| self.assigned(job).ok()?.prices).collect();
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
}
