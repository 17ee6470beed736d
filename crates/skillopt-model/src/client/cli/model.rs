//! A [`Cli`] as a plain model: one process for each call, in an empty folder and without tools.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tokio::sync::OnceCell;

use super::{Billing, Cli, claude, codex};
use crate::client::{Model, ModelError, ModelErrorKind, Profile, Reply, Request, Role};
use crate::prompt;
use skillopt_store::process::{Ended, Failure, Run};
use skillopt_store::text;

/// Stands in where a request has no instructions, since the program's own speak of its tools.
const PLAIN_SYSTEM: &str = "Answer the user.";

/// Which program to run, and how.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CliSettings {
    /// The program's kind.
    pub cli: Cli,
    /// Where it is. By default it is looked for on the `PATH`.
    pub program: PathBuf,
    /// The model's name. By default the program's own settings decide.
    pub name: Option<String>,
    /// Replaces the program's `PATH`.
    pub search_path: Option<OsString>,
    /// The folder of the user's settings for `codex`, whose MCP servers must be turned off by name.
    pub codex_home: Option<PathBuf>,
    /// Whether its login pays, or a key.
    pub billing: Billing,
    /// The longest that one call may take.
    pub timeout: Duration,
    /// How often `claude` tries again after a passing failure. `codex` has its own settings.
    pub retries: u32,
    /// What the model can take.
    pub profile: Profile,
}

impl CliSettings {
    /// The program on the `PATH`, with its usual model.
    pub fn new(cli: Cli) -> Self {
        Self {
            cli,
            program: cli.program().into(),
            name: None,
            search_path: None,
            codex_home: None,
            billing: Billing::default(),
            timeout: Duration::from_secs(600),
            retries: 4,
            // Each call is a process of some hundred megabytes.
            profile: Profile { concurrency: 2, tools: false, ..Profile::default() },
        }
    }
}

/// What follows the program's name, and the variables that it gets.
#[derive(Default)]
pub(super) struct Launch {
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
}

/// A model that is reached through `claude` or `codex`, with whatever login that program has.
#[derive(Debug)]
pub struct CliModel {
    settings: CliSettings,
    name: String,
    catalogue: OnceCell<Option<String>>,
}

impl CliModel {
    /// Nothing is started until the first call.
    pub fn new(settings: CliSettings) -> Self {
        let name =
            settings.name.iter().fold(settings.cli.to_string(), |cli, m| format!("{cli}:{m}"));
        Self { settings, name, catalogue: OnceCell::new() }
    }

    async fn launch(&self, scratch: &Path, system: &str, chat: &str) -> Result<Launch, ModelError> {
        let system = write(scratch, "system.md", system)?;
        if self.settings.cli == Cli::Claude {
            return Ok(claude::launch(&self.settings, &system));
        }
        let list = async || {
            let listed = self.run(codex::list_models(), scratch, "").await.ok()?;
            codex::without_tools(&listed.stdout)
        };
        let catalogue = self.catalogue.get_or_init(list).await.as_ref();
        let catalogue = catalogue.map(|text| write(scratch, "models.json", text)).transpose()?;
        let mut launch = codex::launch(&self.settings, &system, catalogue.as_deref(), chat)?;
        let home = codex::home_without_instructions(&self.settings, scratch).map_err(no_scratch)?;
        launch.variables.extend(home.map(|home| ("CODEX_HOME", home.to_string_lossy().into())));
        Ok(launch)
    }

    async fn run(&self, launch: Launch, scratch: &Path, stdin: &str) -> Result<Ended, ModelError> {
        let CliSettings { cli, program, search_path, billing, timeout, .. } = &self.settings;
        let dir = scratch.join("empty");
        std::fs::create_dir_all(&dir).map_err(no_scratch)?;
        let argv = [vec![program.to_string_lossy().into_owned()], launch.arguments].concat();
        let mut env: Vec<_> = launch.variables.iter().map(|(k, v)| (*k, OsStr::new(v))).collect();
        env.extend(
            skillopt_store::process::NESTED_AGENT.map(|(name, value)| (name, value.as_ref())),
        );
        env.extend(billing.variables(*cli).map(|(name, value)| (name, value.as_ref())));
        env.extend(search_path.as_deref().map(|path| ("PATH", path)));
        let run =
            Run { argv: &argv, dir: &dir, env: &env, stdin: stdin.as_bytes(), timeout: *timeout };
        run.ended().await.map_err(|failure| match failure {
            Failure::Start(_) => ModelError::new(
                ModelErrorKind::Setup,
                format!("`{}` {failure}", argv[0]),
            )
            .with_hint(format!(
                "install `{cli}`, or give its path in `cli_path` under [model] in skillopt.toml"
            )),
            Failure::Failed(_) => cli.explain(&failure.to_string()),
        })
    }

    fn reply(&self, ended: &Ended) -> Result<Reply, ModelError> {
        let (cli, output) = (self.settings.cli, self.settings.cli.read(&ended.stdout));
        let error = match (output.error, output.text) {
            (Some(said), _) => cli.explain(&said),
            (None, _) if !ended.status.success() => {
                // Warnings come first on stderr, and may speak of anything.
                let lines: Vec<_> =
                    ended.stderr.lines().filter(|l| !l.starts_with("WARN")).collect();
                let error = cli.explain(&format!("{}: {}", ended.status, lines.join("\n")));
                let cannot_run = matches!(ended.status.code(), Some(126 | 127));
                ModelError {
                    kind: if cannot_run { ModelErrorKind::Setup } else { error.kind },
                    ..error
                }
            }
            (None, Some(text)) if output.finished => {
                return Ok(Reply { usage: output.usage, ..Reply::new(text) });
            }
            (None, _) => {
                let what =
                    if output.finished { "gave an empty reply" } else { "printed no result" };
                ModelError::new(ModelErrorKind::BadReply, format!("`{cli}` {what}"))
                    .with_hint(format!("check that `{cli}` works by hand, and is up to date"))
            }
        };
        let hint = match error.kind {
            ModelErrorKind::Auth => error.hint.map(|hint| {
                format!("{hint}; it gets a key only through `api_key_env` in skillopt.toml")
            }),
            _ => error.hint,
        };
        Err(ModelError { usage: output.usage, hint, ..error })
    }
}

#[async_trait]
impl Model for CliModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn profile(&self) -> Profile {
        Profile { tools: false, ..self.settings.profile }
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        if !request.tools.is_empty() {
            let message = format!("{} runs without tools", text::one_line(self.name()));
            return Err(ModelError::new(ModelErrorKind::NoTools, message));
        }
        let (system, chat) = flatten(request);
        let scratch = tempfile::Builder::new().prefix("skillopt-model-").tempdir();
        let scratch = scratch.map_err(no_scratch)?;
        let launch = self.launch(scratch.path(), &system, &chat).await?;
        self.reply(&self.run(launch, scratch.path(), &chat).await?)
    }
}

/// The instructions, and the rest of the chat as one message.
fn flatten(request: &Request) -> (String, String) {
    let (system, mut earlier): (Vec<_>, Vec<_>) =
        request.messages.iter().partition(|message| message.role == Role::System);
    let system = system.iter().map(|m| m.content.as_str()).collect::<Vec<_>>().join("\n\n");
    let latest = earlier.pop().map_or("", |message| &message.content);
    let values = json!({"earlier": earlier, "latest": latest});
    let chat = prompt::render(include_str!("../../../prompts/cli-chat.md"), &values);
    let system = if system.trim().is_empty() { PLAIN_SYSTEM.into() } else { system };
    (system, chat.into_iter().map(|message| message.content).collect())
}

/// Texts go in files and on stdin, since any user of the machine can read a command's arguments.
fn write(scratch: &Path, name: &str, text: &str) -> Result<String, ModelError> {
    use std::io::Write;
    let path = std::path::absolute(scratch.join(name)).map_err(no_scratch)?;
    let mut file = skillopt_store::fs::open_private(&path).map_err(no_scratch)?;
    file.write_all(text.as_bytes()).map_err(no_scratch)?;
    Ok(path.to_string_lossy().into_owned())
}

fn no_scratch(cause: impl std::fmt::Display) -> ModelError {
    ModelError::new(ModelErrorKind::Setup, format!("cannot make a scratch folder: {cause}"))
        .with_hint("check that TMPDIR can be written, and has room")
}
