//! Replay through the user's own command, on a scratch copy of the skill.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use serde_json::json;
use skillopt_store::process::Run;

use crate::{Answer, Error, Failure, REPLAY_FOLDER_PREFIX, Workspace};
use crate::{Replayer, Trial};

pub struct CommandReplayer<'a> {
    pub workspace: &'a Workspace,
    pub argv: &'a [String],
}

#[async_trait]
impl Replayer for CommandReplayer<'_> {
    async fn replay(&self, trial: &Trial<'_>) -> Result<Answer, Failure> {
        let temp = tempfile::Builder::new().prefix(REPLAY_FOLDER_PREFIX).tempdir();
        let temp = temp.map_err(|e| Error::io("create a folder in", &std::env::temp_dir(), &e))?;
        let copy = temp.path().join(trial.skill.name());
        trial.copy_skill_to(&copy)?;

        let mut case = json!(trial.case);
        if let Some(fields) = case.as_object_mut() {
            fields.retain(|key, _| key != "output" && key != "user_signal");
        }
        let stdin = json!({"skill": trial.skill.name(), "case": case}).to_string() + "\n";
        let run = Run {
            argv: self.argv,
            dir: self.workspace.root(),
            env: &[("SKILLOPT_SKILL_DIR", copy.as_os_str())],
            stdin: stdin.as_bytes(),
            timeout: Duration::from_secs(self.workspace.config.replay.timeout_secs as u64),
        };
        let output = run.output().await.map_err(|e| Failure::of_command(self.argv, &e))?;
        Ok(Answer::new(output.trim_end_matches(['\r', '\n'])))
    }
}

impl Trial<'_> {
    /// Fills `folder` with the skill's files, the case's input files and the version under test.
    /// Cases and history are left out.
    pub fn copy_skill_to(&self, folder: &Path) -> crate::Result<()> {
        copy_skill(self, folder).map_err(|e| Error::io("copy", self.skill.dir(), &e))
    }
}

/// Copies contents rather than links, so that nothing the command writes reaches the real skill.
fn copy_skill(trial: &Trial<'_>, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    let own = if trial.instructions.is_none() { Vec::new() } else { trial.skill.other_files(true) };
    let inputs = trial.skill.input_files(trial.case);
    for relative in own.into_iter().chain(inputs).collect::<BTreeSet<_>>() {
        let target = to.join(&relative);
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        fs::copy(trial.skill.dir().join(&relative), target)?;
    }
    let own_name = trial.skill.file().file_name().unwrap_or_default();
    [own_name, "SKILL.md".as_ref()]
        .into_iter()
        .try_for_each(|name| fs::write(to.join(name), trial.instructions.to_bytes()))
}
