//! Replays a case through an installed host, whose agent runs its real tools.

pub(crate) mod answer;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use skillopt_core::{
    Answer, Failure, REPLAY_FOLDER_PREFIX, REPLAY_MARK, Replayer, Trial, Workspace, async_trait,
};
use skillopt_model::prompt;
use skillopt_store::process::{self, Run};
use skillopt_store::{Error, ErrorKind, Result, text};

use crate::launch::{Launch, Scratch};
use crate::{Environment, Host};

const PROMPT: &str = include_str!("../../prompts/replay.md");
/// The most of each earlier message that is passed on.
const MAX_EARLIER_CHARS: usize = 4_000;

/// Answers each case with one turn of an installed host, in a scratch folder that holds the version
/// under test and the workspace's standing instructions.
///
/// The agent has the user's own model, login and tools, and **those tools really run**. The scratch
/// folder keeps its files and chats apart from the user's, but is no sandbox.
#[derive(Clone)]
pub struct HostReplayer {
    host: Host,
    environment: Environment,
    workspace: Workspace,
}

impl HostReplayer {
    /// The replayer that the workspace asks for with `host` under `[replay]`, if it does.
    pub fn configured(workspace: &Workspace, environment: Environment) -> Option<Self> {
        let host = workspace.host_replay()?.0.parse().ok()?;
        Some(Self { host, environment, workspace: workspace.clone() })
    }

    /// The name of the host's program.
    pub fn program(&self) -> &'static str {
        self.host.facts().cli.map_or(self.host.name(), |cli| cli.program())
    }

    fn find(&self) -> Result<PathBuf> {
        self.environment.program(self.program()).ok_or_else(|| {
            let cause = format!("replay needs `{}`, which is not on the PATH", self.program());
            Error::new(ErrorKind::NotFound, cause)
                .with_hint("add its folder to PATH; for a trigger, then install that again")
        })
    }

    fn launch(&self, home: &Path) -> Result<Launch> {
        let real = self.environment.folder(self.host).and_then(|it| std::path::absolute(it).ok());
        let own = home.join(self.host.facts().folder.unwrap_or_default());
        let scratch = Scratch { home, own, real: real.unwrap_or_default() };
        self.host.adapter().launch(&scratch)?.completed(&scratch, &self.environment)
    }

    /// Fills the scratch workspace, and gives the request.
    fn prepare(&self, trial: &Trial<'_>, launch: &Launch) -> Result<String> {
        // A skill may stand in a category's folder.
        let name = trial.skill.name().rsplit('/').next().unwrap_or_default();
        let folder = launch.skills.join(name);
        trial.copy_skill_to(&folder)?;
        let file = folder.join("SKILL.md");
        let has_skill = !trial.instructions.to_bytes().is_empty();
        if !has_skill {
            skillopt_store::fs::remove(&file)?;
        }
        for (name, text) in self.workspace.standing_instructions() {
            let path = launch.dir.join(name);
            // A project may have one beside its `.claude` folder and one in it.
            let mut file = skillopt_store::fs::open_private(&path)?;
            writeln!(file, "{text}").map_err(|e| Error::io("write", &path, &e))?;
        }
        Ok(request(trial, name, Some(file.as_path()).filter(|_| has_skill)))
    }
}

#[async_trait]
impl Replayer for HostReplayer {
    fn check(&self) -> Result<()> {
        self.find().map(drop)
    }

    async fn replay(&self, trial: &Trial<'_>) -> Result<Answer, Failure> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let scratch = builder.prefix(REPLAY_FOLDER_PREFIX).tempdir();
        let scratch = scratch.map_err(|e| Error::io("write in", &std::env::temp_dir(), &e))?;
        let launch = self.launch(scratch.path())?;
        let (arguments, stdin) = launch.asking(self.prepare(trial, &launch)?)?;
        let argv = [vec![self.find()?.to_string_lossy().into()], arguments].concat();
        let env: Vec<_> = launch.env.iter().map(|(name, value)| (*name, value.as_ref())).collect();
        let timeout = self.workspace.host_replay().map_or(Duration::ZERO, |(_, timeout)| timeout);
        let run =
            Run { argv: &argv, dir: &launch.dir, env: &env, stdin: stdin.as_bytes(), timeout };
        match run.ended().await {
            Ok(ended) => answer::read(self.host, &ended, &launch.chats).map_err(|cause| {
                let cause = skillopt_store::redact::Redactor::default().text(&cause).into_owned();
                let cause = text::one_line(&text::shorten(&cause, 400));
                Failure::new(format!("`{}` {cause}", self.program()))
            }),
            Err(e @ process::Failure::Start(_)) => {
                Err(Failure::fatal(format!("`{}` {e}", argv[0])))
            }
            Err(e) => Err(Failure::new(format!("`{}` {e}", self.program()))),
        }
    }
}

fn request(trial: &Trial<'_>, name: &str, file: Option<&Path>) -> String {
    let earlier = trial.case.context.iter().map(|turn| {
        json!({"role": turn.role, "content": text::shorten(&turn.content, MAX_EARLIER_CHARS)})
    });
    let values = json!({
        "mark": REPLAY_MARK, "name": name, "file": file.map(Path::to_string_lossy),
        "earlier": earlier.collect::<Vec<_>>(), "input": trial.case.input,
    });
    prompt::render(PROMPT, &values).into_iter().map(|message| message.content).collect()
}
