//! The steps of an install or an uninstall, and taking them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use skillopt_store::change::FileChange;
use skillopt_store::process::{Ended, Run};
use skillopt_store::{Error, ErrorKind, Result};

use super::command::quote;
use super::receipt::{self, Installed};

/// Hosts are slow to start on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(180);

/// What an install or an uninstall comes to.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// What will be done, in order.
    pub steps: Vec<Step>,
    /// What is left for the user to do or to know.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) home: PathBuf,
    #[serde(skip)]
    pub(crate) old: Vec<Installed>,
    #[serde(skip)]
    pub(crate) new: Option<Installed>,
}

/// A change to one file, or one command. It shows our part only, never the user's text.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// What it does, in one line.
    pub summary: String,
    /// The text that it adds.
    pub text: Option<String>,
    #[serde(skip)]
    action: Action,
}

#[derive(Clone)]
enum Action {
    File(FileChange),
    Run(Program),
}

/// The bytes may hold keys.
impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A run of a host's or the system's program.
#[derive(Clone)]
pub(crate) struct Program {
    argv: Vec<String>,
    stdin: String,
    /// What to do if it fails.
    hint: &'static str,
}

impl Program {
    pub fn new(path: &Path, hint: &'static str) -> Self {
        Self { argv: vec![path.to_string_lossy().into()], stdin: String::new(), hint }
    }

    pub fn with(&self, arguments: &[&str]) -> Self {
        let mut this = self.clone();
        this.argv.extend(arguments.iter().map(|&word| word.to_owned()));
        this
    }

    pub fn reading(self, stdin: String) -> Self {
        Self { stdin, ..self }
    }

    /// Runs it, whatever its exit status.
    pub async fn ended(&self) -> Result<Ended> {
        let (argv, stdin) = (&self.argv, self.stdin.as_bytes());
        let run = Run { argv, dir: Path::new("/"), env: &[], stdin, timeout: TIMEOUT };
        run.ended().await.map_err(|failure| self.error(&failure.to_string()))
    }

    pub async fn output(&self) -> Result<String> {
        let mut ended = self.ended().await?;
        if ended.status.success() {
            return Ok(ended.stdout);
        }
        if ended.stderr.trim().is_empty() {
            ended.stderr = std::mem::take(&mut ended.stdout);
        }
        Err(self.error(&ended.complaint()))
    }

    pub fn error(&self, what: &str) -> Error {
        Error::new(ErrorKind::Io, format!("`{self}` {what}")).with_hint(self.hint)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.argv.iter().map(|word| quote(word.as_ref()).unwrap_or(word.clone()));
        f.write_str(&words.collect::<Vec<_>>().join(" "))
    }
}

impl Step {
    pub(crate) fn file(change: FileChange, text: Option<String>) -> Self {
        let verb = match (&change.before, &change.after, &text) {
            (None, ..) => "Create",
            (_, None, _) => "Remove",
            (.., Some(_)) => "Put the trigger in",
            (.., None) => "Take the trigger out of",
        };
        let summary = format!("{verb} {}", change.file.display());
        Self { summary, text, action: Action::File(change) }
    }

    pub(crate) fn run(program: Program) -> Self {
        Self { summary: format!("Run {program}"), text: None, action: Action::Run(program) }
    }

    async fn take(&self) -> Result<()> {
        match &self.action {
            Action::Run(program) => program.output().await.map(drop),
            Action::File(change) => change.apply(),
        }
    }

    fn undo(&self) {
        if let Action::File(change) = &self.action
            && let Err(error) = change.undo()
        {
            tracing::warn!("a file could not be put back: {error}");
        }
    }
}

impl Plan {
    /// Takes the steps. If one fails, the files that earlier ones changed are put back.
    pub async fn apply(&self) -> Result<()> {
        if self.steps.is_empty() && self.old == self.new.as_slice() {
            return Ok(());
        }
        let _lock = receipt::lock(&self.home)?;
        for (done, step) in self.steps.iter().enumerate() {
            if let Err(error) = step.take().await {
                self.steps[..done].iter().rev().for_each(Step::undo);
                remove_empty_folders(self.new.as_slice());
                return Err(error);
            }
        }
        if self.new.is_none() {
            remove_empty_folders(&self.old);
        }
        receipt::replace(&self.home, &self.old, self.new.as_ref())
    }
}

fn remove_empty_folders(triggers: &[Installed]) {
    for folder in triggers.iter().flat_map(|trigger| &trigger.made.folders) {
        let _ = std::fs::remove_dir(folder);
    }
}
