//! How each host is started on a scratch folder.
//!
//! Logins are linked or read in place, never copied: a token that was renewed in a copy would log
//! the user out.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;
use skillopt_core::REPLAY_MARK;
use skillopt_model::prompt;
use skillopt_store::process::NESTED_AGENT;
use skillopt_store::{Error, Result, fs};

use crate::{Environment, Host};

const POINTER: &str = include_str!("../../prompts/replay-pointer.md");

/// How the request reaches a host. It is never an argument, which any user of the machine can read.
#[derive(Default)]
enum Delivery {
    #[default]
    Stdin,
    /// At the end of `AGENTS.md`, which nanobot puts into its prompt whole.
    Instructions,
    /// In this file of earlier messages, which Hermes puts before the turn.
    Prefill(PathBuf),
}

#[derive(Default)]
pub struct Launch {
    /// Where the agent works, and reads its standing instructions.
    pub dir: PathBuf,
    /// Where it finds skills.
    pub skills: PathBuf,
    /// Where it stores the chat, if it does.
    pub chats: PathBuf,
    pub env: Vec<(&'static str, OsString)>,
    arguments: Vec<String>,
    delivery: Delivery,
}

impl Launch {
    pub fn new(host: Host, environment: &Environment, home: &Path) -> Result<Self> {
        let real = environment.folder(host).and_then(|folder| std::path::absolute(folder).ok());
        let (real, own) = (real.unwrap_or_default(), home.join(host.folder().unwrap_or_default()));
        let mut this = match host {
            Host::Nanobot => Self::nanobot(&real, own)?,
            Host::Hermes => Self::hermes(&crate::install::hermes_profile(real)?, own)?,
            Host::OpenClaw => Self::openclaw(&real, home, own)?,
            Host::ClaudeCode => Self::claude(&real, home),
            Host::Codex => Self::codex(&real, home),
            Host::Messages => return Err(Error::invalid("plain messages have no agent")),
        };
        this.env.extend(NESTED_AGENT.map(|(name, value)| (name, value.into())));
        // Claude Code finds its login through the home folder.
        if host != Host::ClaudeCode {
            this.env.push(("HOME", home.into()));
        }
        // A host from `pip install --user` lives in the real home.
        if cfg!(target_os = "linux") && environment.variable("PYTHONUSERBASE").is_none() {
            this.env.push(("PYTHONUSERBASE", environment.home.join(".local").into()));
        }
        create(&this.dir)?;
        Ok(this)
    }

    /// The arguments and the input that put `request` to the agent.
    pub fn asking(&self, request: String) -> Result<(Vec<String>, String)> {
        let option = match &self.delivery {
            Delivery::Stdin => return Ok((self.arguments.clone(), request)),
            Delivery::Instructions => {
                fs::append(&self.dir.join("AGENTS.md"), format!("\n{request}\n").as_bytes())?;
                "--message"
            }
            Delivery::Prefill(file) => {
                fs::append(
                    file,
                    json!([{"role": "user", "content": request}]).to_string().as_bytes(),
                )?;
                "--query"
            }
        };
        let pointer = prompt::render(POINTER, &json!({"mark": REPLAY_MARK}));
        let pointer: String = pointer.into_iter().map(|message| message.content).collect();
        Ok(([&self.arguments[..], &[format!("{option}={pointer}")]].concat(), String::new()))
    }

    fn new_in(dir: PathBuf, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&word| word.into()).collect();
        Self { skills: dir.join("skills"), dir, arguments, ..Self::default() }
    }

    fn nanobot(real: &Path, own: PathBuf) -> Result<Self> {
        link(real, &own, &["auth"])?;
        // nanobot would follow a link, and store the chat beside the real file.
        let config = real.join("config.json");
        if config.exists() {
            fs::write_atomic(&own.join("config.json"), &fs::read_small(&config)?)?;
        }
        let dir = own.join("workspace");
        let arguments = ["agent", "--no-markdown", "--workspace", &dir.to_string_lossy()];
        let this = Self::new_in(dir.clone(), &arguments);
        Ok(Self { chats: own, delivery: Delivery::Instructions, ..this })
    }

    /// Not `--oneshot`, which approves every dangerous command.
    fn hermes(real: &Path, own: PathBuf) -> Result<Self> {
        link(real, &own, &["config.yaml", ".env", "auth.json", "auth.lock"])?;
        let (this, env) = (Self::new_in(own.clone(), &["chat", "-Q"]), own.clone().into());
        let file = own.join("request.json");
        let env = vec![("HERMES_HOME", env), ("HERMES_PREFILL_MESSAGES_FILE", file.clone().into())];
        Ok(Self { chats: own, env, delivery: Delivery::Prefill(file), ..this })
    }

    fn openclaw(real: &Path, home: &Path, own: PathBuf) -> Result<Self> {
        create(&own)?;
        let dir = home.join("workspace");
        let mut this = Self::new_in(dir.clone(), &["agent", "exec", "--json", "--message-file=-"]);
        this.arguments.push(format!("--cwd={}", dir.display()));
        this.arguments.push(format!("--state-dir={}", own.display()));
        Ok(Self { chats: own, env: vec![("OPENCLAW_STATE_DIR", real.into())], ..this })
    }

    /// The user's skills outrank a project's, so only the project's are loaded. The user's settings
    /// still hold, permissions and all.
    fn claude(real: &Path, home: &Path) -> Self {
        let dir = home.join("project");
        let mut this = Self::new_in(dir.clone(), &["-p", "--no-session-persistence", "--verbose"]);
        this.arguments
            .extend(["--output-format=stream-json", "--setting-sources=project"].map(Into::into));
        let settings = Some(real.join("settings.json")).filter(|file| file.is_file());
        this.arguments.extend(settings.map(|file| format!("--settings={}", file.display())));
        let env = vec![("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1".into())];
        Self { skills: dir.join(".claude").join("skills"), env, ..this }
    }

    fn codex(real: &Path, home: &Path) -> Self {
        let arguments = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "-"];
        let (dir, env) = (home.join("project"), vec![("CODEX_HOME", real.into())]);
        Self { skills: dir.join(".agents").join("skills"), env, ..Self::new_in(dir, &arguments) }
    }
}

fn create(dir: &Path) -> Result<()> {
    std::fs::create_dir_all(dir).map_err(|e| Error::io("create", dir, &e))
}

/// Links those of `names` that are in `real` into `own`.
fn link(real: &Path, own: &Path, names: &[&str]) -> Result<()> {
    create(own)?;
    for name in names.iter().filter(|name| real.join(name).exists()) {
        let from = real.join(name);
        symlink(&from, &own.join(name)).map_err(|e| Error::io("link to", &from, &e))?;
    }
    Ok(())
}

#[cfg(unix)]
fn symlink(from: &Path, to: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(from, to)
}

#[cfg(not(unix))]
fn symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
