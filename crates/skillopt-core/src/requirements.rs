//! What a workspace asks of the program that runs its rounds.

use std::time::Duration;

use skillopt_store::process::find_program;

use crate::config::metric::Method;
use crate::config::{self, ModelConfig};
use crate::{Result, Workspace};

impl Workspace {
    /// Whether the config says anything under `[model]`.
    pub fn names_a_model(&self) -> bool {
        self.config.model != ModelConfig::default()
    }

    /// Whether calling the config's models would send a key or start a program of its choosing.
    pub fn reaches_for_secrets(&self) -> bool {
        let mut tables = self.config.model.tables();
        tables.any(|t| {
            let has_key = t.api_key_env.is_some() || t.api_key_file.is_some();
            has_key || t.extra_headers.is_some() || t.proxy.is_some() || t.cli_path.is_some()
        })
    }

    /// Finds a `claude` or `codex` that the config names as a model, and that cannot be started.
    pub fn check_model_programs(&self) -> Result<()> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        for settings in self.config.model.roles() {
            let Some(cli) = settings.cli else { continue };
            let own = settings.cli_path.map(|path| self.resolve(&path));
            let name = own.as_ref().map_or(cli.program().into(), |path| path.to_string_lossy());
            let folders = std::env::split_paths(&path);
            if find_program(&name, folders).is_none() {
                let cause = format!("the model's program `{name}` is not there, or cannot be run");
                return Err(config::invalid(self.root(), cause).with_hint(format!(
                    "install `{cli}`, or give its path in `cli_path` under [model]"
                )));
            }
        }
        Ok(())
    }

    /// The host that cases are to be replayed through, and the time that it has for each.
    pub fn host_replay(&self) -> Option<(&'static str, Duration)> {
        let replay = &self.config.replay;
        Some((replay.host?.name(), Duration::from_secs(replay.timeout_secs as u64)))
    }

    /// The names and texts of the files, such as `AGENTS.md`, that the host gives its agent.
    pub fn standing_instructions(&self) -> Vec<(&'static str, String)> {
        crate::replay::bootstrap(self, None)
    }

    /// The programs that rounds look for on the `PATH`, and the variables that they read, which a
    /// trigger may lack. `is_set` tells which variables the user's shell has.
    pub fn requirements(&self, is_set: impl Fn(&str) -> bool) -> (Vec<String>, Vec<String>) {
        let config = &self.config;
        let metrics = config.skills.values().flat_map(|skill| &skill.metrics);
        let scorers = metrics.filter_map(|metric| match metric.method() {
            Method::Command(argv) => argv.first(),
            _ => None,
        });
        let commands = config.replay.command.iter().flat_map(|command| command.0.first());
        let mut programs: Vec<_> =
            commands.chain(scorers).filter(|name| !name.contains('/')).cloned().collect();

        let mut variables = Vec::new();
        for model in config.model.roles() {
            programs.extend(model.cli.map(|cli| cli.program().to_owned()));
            if model.embedded == Some(true) || model.cli.is_some() {
                continue;
            }
            let defaults = [
                ("SKILLOPT_MODEL", model.name.is_none()),
                ("OPENAI_BASE_URL", model.base_url.is_none()),
                ("OPENAI_API_KEY", model.base_url.is_none() && model.api_key_env.is_none()),
            ];
            let used = defaults.into_iter().filter(|&(name, is_read)| is_read && is_set(name));
            variables.extend(used.map(|(name, _)| name.to_owned()).chain(model.api_key_env));
        }
        variables.sort();
        variables.dedup();
        (programs, variables)
    }
}
