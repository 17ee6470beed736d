//! The model behind each role, from the config or from a host.

mod overview;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skillopt_model::client::{
    Address, ApiKey, Billing, Cli, CliModel, CliSettings, Endpoint, KeyFile, Model, OpenAiModel,
    Profile,
};
use skillopt_model::session;

pub use self::overview::{Assignment, DayCap, Destination};
use crate::config::{self, ModelConfig, Setting};
use crate::{Error, ErrorKind, Job, Result, Workspace};

pub(crate) const OPENAI_URL: &str = "https://api.openai.com/v1";

/// A job's model, and where it sends what it is given.
#[derive(Clone)]
pub(crate) struct Routed {
    pub assigned: session::Assigned,
    pub destination: Destination,
}

/// The model for each [`Job`]. A job may have none, if no command that is run needs it.
#[derive(Clone, Default)]
pub struct Models {
    jobs: [Option<Result<Routed>>; 3],
}

/// Builds the embedded model, given the name of its weights if the config has one.
type Embed<'a> = &'a dyn Fn(Option<&str>) -> Result<Arc<dyn Model>>;

impl Models {
    /// One model for every job.
    pub fn all(model: Arc<dyn Model>) -> Self {
        Job::ALL.into_iter().fold(Self::default(), |models, job| models.with(job, model.clone()))
    }

    /// Gives `job` to `model`.
    #[must_use]
    pub fn with(mut self, job: Job, model: Arc<dyn Model>) -> Self {
        let destination = Destination::InProcess;
        let assigned = session::Assigned::new(model);
        self.jobs[job as usize] = Some(Ok(Routed { assigned, destination }));
        self
    }

    /// The models that `skillopt.toml` names, else those of `OPENAI_BASE_URL`, `OPENAI_API_KEY`
    /// and `SKILLOPT_MODEL`. `env` looks up a variable. A setting that is wrong becomes an error
    /// only when its job is needed.
    pub fn configured(workspace: &Workspace, env: impl Fn(&str) -> Option<String>) -> Self {
        Self::configured_with(workspace, &env, &|_| {
            Err(Error::new(ErrorKind::Model, "this program has no embedded model")
                .with_hint("set `base_url` and `name` under [model] instead"))
        })
    }

    /// Like [`Models::configured`], for a program that has the embedded model.
    pub fn configured_with(
        workspace: &Workspace,
        env: &dyn Fn(&str) -> Option<String>,
        embed: Embed<'_>,
    ) -> Self {
        let env = |name: &str| env(name).filter(|value| !value.trim().is_empty());
        let settings = Job::ALL.map(|job| settings_for(&workspace.config.model, job, &env));
        let mut models = Self::default();
        for (at, own) in settings.iter().enumerate() {
            // Jobs with the same settings share a client, and what it learns of its server.
            models.jobs[at] = match settings[..at].iter().position(|other| other == own) {
                Some(same) => models.jobs[same].clone(),
                None => build(workspace, own, &env, embed).transpose(),
            };
        }
        models
    }

    /// Whether no job has a model, or even a mistaken setting for one.
    pub fn is_empty(&self) -> bool {
        self.jobs.iter().all(Option::is_none)
    }

    /// The model that does `job`.
    pub fn get(&self, job: Job) -> Result<Arc<dyn Model>> {
        Ok(self.assigned(job)?.model.clone())
    }

    pub(crate) fn has(&self, job: Job) -> bool {
        self.jobs[job as usize].is_some()
    }

    pub(crate) fn assigned(&self, job: Job) -> Result<&session::Assigned> {
        Ok(&self.routed(job)?.assigned)
    }

    pub(crate) fn routed(&self, job: Job) -> Result<&Routed> {
        let missing = || {
            Error::new(ErrorKind::Model, format!("no model is set for the {job}")).with_hint(
                "run `skillopt init`, or put `base_url`, `name` and `api_key_env` under [model] in \
                 skillopt.toml, or set OPENAI_BASE_URL, OPENAI_API_KEY and SKILLOPT_MODEL; for the \
                 small built-in model, put `embedded = true` under [model]",
            )
        };
        self.jobs[job as usize].as_ref().ok_or_else(missing)?.as_ref().map_err(Clone::clone)
    }
}

/// A job's own settings over the common ones, over the environment's. A key, and all else that
/// belongs to a server, is never carried over to another server.
fn settings_for(
    common: &ModelConfig,
    job: Job,
    env: &dyn Fn(&str) -> Option<String>,
) -> ModelConfig {
    let own = [&common.actor, &common.judge, &common.proposer][job as usize].as_deref();
    let mut environment = ModelConfig::default();
    // A key from a file, a header and a proxy serve only a server that is written beside them.
    let is_plain = |it: &ModelConfig| {
        it.api_key_file.is_none() && it.extra_headers.is_none() && it.proxy.is_none()
    };
    if own.into_iter().chain([common]).all(is_plain) {
        environment.base_url = Some(env("OPENAI_BASE_URL").unwrap_or_else(|| OPENAI_URL.into()));
        environment.api_key_env = env("OPENAI_API_KEY").map(|_| "OPENAI_API_KEY".into());
    }
    let mut common = common.over(&environment);
    if common.embedded != Some(true) && common.cli.is_none() {
        common.name = common.name.or_else(|| env("SKILLOPT_MODEL"));
    }
    let merged = own.map_or_else(|| common.clone(), |own| own.over(&common));
    ModelConfig { actor: None, judge: None, proposer: None, ..merged }
}

fn build(
    workspace: &Workspace,
    settings: &ModelConfig,
    env: &dyn Fn(&str) -> Option<String>,
    embed: Embed<'_>,
) -> Result<Option<Routed>> {
    let invalid = |cause: &str| config::invalid(workspace.root(), cause);
    if let Some(cause) = settings.contradiction() {
        return Err(invalid(cause).with_hint("fix [model]; docs/reference/models.md has examples"));
    }
    let (model, destination): (Arc<dyn Model>, _) = if settings.embedded == Some(true) {
        let file = settings.name.as_deref().filter(|name| name.ends_with(".gguf"));
        let file = file.map(|name| workspace.resolve(name.as_ref()).to_string_lossy().into_owned());
        (embed(file.as_deref().or(settings.name.as_deref()))?, Destination::InProcess)
    } else if let Some(cli) = settings.cli {
        let destination = Destination::Cli { cli, key_variable: settings.api_key_env.clone() };
        (Arc::new(CliModel::new(program(workspace, settings, cli, env)?)), destination)
    } else if let Some(name) = &settings.name {
        let endpoint = endpoint(workspace, settings, name, env)?;
        let address = Address::parse(&endpoint.base_url)?;
        let (key_variable, key_file) = (endpoint.key_env.clone(), endpoint.key_file.clone());
        let proxy = endpoint.shown_proxy();
        let destination = Destination::Server { address, key_variable, key_file, proxy };
        (Arc::new(OpenAiModel::new(endpoint)?), destination)
    } else if workspace.config.model.base_url.is_some() {
        return Err(invalid("[model] has no `name`").with_hint("add the model's name there"));
    } else {
        return Ok(None);
    };
    let max_tokens = settings.max_tokens.map(NonZeroUsize::get);
    let prices = settings.input_price.or(settings.output_price).map(|either| {
        [settings.input_price.unwrap_or(either), settings.output_price.unwrap_or(either)]
    });
    let cached_price = settings.cached_input_price;
    let assigned = session::Assigned { model, prices, cached_price, max_tokens };
    Ok(Some(Routed { assigned, destination }))
}

fn endpoint(
    workspace: &Workspace,
    settings: &ModelConfig,
    name: &str,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<Endpoint> {
    let base_url = settings.base_url.as_deref().unwrap_or(OPENAI_URL);
    let mut endpoint = Endpoint::new(base_url, name);
    endpoint.key_env.clone_from(&settings.api_key_env);
    endpoint.key_file = workspace.key_file(settings);
    endpoint.api_key = match &endpoint.key_file {
        Some(file) => Some(file.key_for(&Address::parse(base_url)?)?),
        None => settings.api_key_env.as_deref().and_then(env).map(ApiKey::new),
    };
    if base_url == OPENAI_URL && endpoint.api_key.is_none() {
        // Chat text must not travel to a provider that the user never chose.
        return Err(Error::new(
            ErrorKind::Model,
            format!("model `{name}` has no server or no key"),
        )
        .with_hint("set `base_url` under [model], or a key for OpenAI in OPENAI_API_KEY"));
    }
    endpoint.timeout = timeout(settings).unwrap_or(endpoint.timeout);
    endpoint.retries = settings.retries.unwrap_or(endpoint.retries);
    endpoint.temperature = settings.temperature;
    endpoint.token_limit_field = settings.token_limit_field.unwrap_or_default();
    endpoint.extra_body = settings.extra_body.clone().unwrap_or_default();
    endpoint.proxy = settings.proxy.as_ref().map(|it| filled(workspace, it, env)).transpose()?;
    for (name, value) in settings.extra_headers.iter().flatten() {
        endpoint.extra_headers.push((name.clone(), filled(workspace, value, env)?));
    }
    endpoint.profile = profile(settings, endpoint.profile);
    Ok(endpoint)
}

/// The text that `setting` stands for.
fn filled(
    workspace: &Workspace,
    setting: &Setting,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<String> {
    let mut rest = match setting {
        Setting::Text(text) => text.as_str(),
        Setting::InFile { file, field } => {
            return KeyFile::new(workspace.resolve(file), Some(field.clone())).setting();
        }
    };
    let mut text = String::new();
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
    {
        let value = env(name).ok_or_else(|| {
            config::invalid(workspace.root(), format!("[model] needs {name}, which is not set"))
                .with_hint(
                    "set that variable, or give { file = \"…\", field = \"…\" } in its place",
                )
        })?;
        (text, rest) = (text + before + &value, after);
    }
    Ok(text + rest)
}

fn program(
    workspace: &Workspace,
    settings: &ModelConfig,
    cli: Cli,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<CliSettings> {
    let mut program = CliSettings::new(cli);
    if let Some(path) = &settings.cli_path {
        program.program = workspace.resolve(path);
        // A script from npm needs the `node` beside it, and cron's PATH has neither.
        let inherited = env("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let beside = program.program.parent().map(PathBuf::from);
        let folders = beside.into_iter().chain(std::env::split_paths(&inherited));
        program.search_path = std::env::join_paths(folders).ok();
    }
    let (variable, usual) = match cli {
        Cli::Codex => ("CODEX_HOME", "~/.codex"),
        _ => ("CLAUDE_CONFIG_DIR", "~/.claude"),
    };
    let folder = env(variable).map_or_else(|| workspace.resolve(usual.as_ref()), PathBuf::from);
    program.billing = Billing::new(cli, settings.api_key_env.as_deref(), &folder, env)
        .map_err(|error| error.in_file(workspace.root().join(config::CONFIG_FILE)))?;
    program.codex_home = Some(folder).filter(|_| cli == Cli::Codex);
    program.name.clone_from(&settings.name);
    program.timeout = timeout(settings).unwrap_or(program.timeout);
    program.retries = settings.retries.unwrap_or(program.retries);
    program.profile = profile(settings, program.profile);
    Ok(program)
}

fn timeout(settings: &ModelConfig) -> Option<Duration> {
    settings.timeout_secs.map(|seconds| Duration::from_secs(seconds.get() as u64))
}

fn profile(settings: &ModelConfig, mut profile: Profile) -> Profile {
    profile.context_tokens =
        settings.context_tokens.map_or(profile.context_tokens, NonZeroUsize::get);
    profile.concurrency = settings.concurrency.map_or(profile.concurrency, NonZeroUsize::get);
    profile.compact = settings.compact.unwrap_or(profile.compact);
    profile.tools = settings.tools.unwrap_or(!profile.compact);
    profile
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// The judge's server, model and key variable.
    fn judge(config: &str) -> [String; 3] {
        let env = |name: &str| match name {
            "OPENAI_BASE_URL" => Some("http://env/v1".into()),
            "OPENAI_API_KEY" => Some("key".into()),
            "SKILLOPT_MODEL" => Some("env-model".into()),
            _ => None,
        };
        let settings = settings_for(&Config::parse(config).unwrap().model, Job::Judge, &env);
        [settings.base_url, settings.name, settings.api_key_env].map(Option::unwrap_or_default)
    }

    #[test]
    fn a_key_goes_to_its_own_server_only() {
        let own = "[model]\nbase_url = 'http://a/v1'\nname = 'm'\n";
        let keyed = format!("{own}api_key_env = 'A'\n[model.judge]\nname = 'j'\n");
        assert_eq!(judge(""), ["http://env/v1", "env-model", "OPENAI_API_KEY"]);
        assert_eq!(judge("[model]\nbase_url = 'http://env/v1/'")[2], "OPENAI_API_KEY");
        assert_eq!(judge(own), ["http://a/v1", "m", ""]);
        assert_eq!(judge(&keyed), ["http://a/v1", "j", "A"]);
        assert_eq!(judge(&format!("{keyed}base_url = 'http://b/v1'")), ["http://b/v1", "j", ""]);
    }

    #[test]
    fn a_keys_file_and_a_program_stay_with_their_own_route() {
        let judge = |config: &str| {
            let env = |_: &str| Some("http://env/v1".into());
            settings_for(&Config::parse(config).unwrap().model, Job::Judge, &env)
        };
        let keyed = "[model]\nbase_url = 'http://a/v1'\napi_key_file = 'f'\n[model.judge]\n";
        assert!(judge(keyed).api_key_file.is_some());
        for other in ["base_url = 'http://b/v1'", "api_key_env = 'B'", "cli = 'claude'"] {
            let settings = judge(&format!("{keyed}{other}"));
            assert_eq!(
                (&settings.api_key_file, settings.contradiction()),
                (&None, None),
                "{other}"
            );
        }
        for table in ["model", "model.judge"] {
            assert!(judge(&format!("[{table}]\napi_key_file = 'f'")).contradiction().is_some());
        }
        let program = judge("[model]\ncli = 'codex'");
        assert_eq!(program, ModelConfig { cli: Some(Cli::Codex), ..ModelConfig::default() });
        assert_eq!(judge("[model]\ncli = 'codex'\n[model.judge]\nbase_url = 'http://b'").cli, None);
    }
}
