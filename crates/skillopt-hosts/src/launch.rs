//! How a host is started on a scratch folder.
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

use crate::Environment;

const POINTER: &str = include_str!("../prompts/replay-pointer.md");

/// How the request reaches a host. It is never an argument, which any user of the machine can read.
#[derive(Default)]
pub enum Delivery {
    #[default]
    Stdin,
    /// At the end of `AGENTS.md`, which nanobot puts into its prompt whole.
    Instructions,
    /// In this file of earlier messages, which Hermes puts before the turn.
    Prefill(PathBuf),
}

/// The folders of one replay.
pub struct Scratch<'a> {
    /// Stands in for the home folder.
    pub home: &'a Path,
    /// The host's folder in there, which is not made yet.
    pub own: PathBuf,
    /// The host's real folder.
    pub real: PathBuf,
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
    pub arguments: Vec<String>,
    pub delivery: Delivery,
    /// Whether it finds its login only through the user's own `HOME`.
    pub needs_real_home: bool,
}

impl Launch {
    /// Works in `dir`, with the skills in its `skills/` and the request on its input.
    pub fn new(dir: PathBuf, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&word| word.into()).collect();
        Self { skills: dir.join("skills"), dir, arguments, ..Self::default() }
    }

    /// Adds what every host needs, and makes the folder to work in.
    pub fn completed(mut self, scratch: &Scratch<'_>, environment: &Environment) -> Result<Self> {
        self.env.extend(NESTED_AGENT.map(|(name, value)| (name, value.into())));
        if !self.needs_real_home {
            self.env.push(("HOME", scratch.home.into()));
        }
        // A host from `pip install --user` lives in the real home.
        if cfg!(target_os = "linux") && environment.variable("PYTHONUSERBASE").is_none() {
            self.env.push(("PYTHONUSERBASE", environment.home.join(".local").into()));
        }
        create(&self.dir)?;
        Ok(self)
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
}

pub fn create(dir: &Path) -> Result<()> {
    std::fs::create_dir_all(dir).map_err(|e| Error::io("create", dir, &e))
}

/// Links those of `names` that are in `real` into `own`.
pub fn link(real: &Path, own: &Path, names: &[&str]) -> Result<()> {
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
