//! Whether turns that use no skill may be stored. Release 0.1.0 stored none, so a workspace that it
//! has used waits for its user to agree.

use skillopt_store::fs;

use super::Workspace;
use crate::{Result, Skill};

/// In the workspace's own folder, it says that the workspace began with such turns stored.
const MARKER: &str = "instructions";
/// Without the marker, any of these was written by that release.
const SIGNS_OF_USE: [&str; 3] = ["import.json", "heartbeat.json", "ledger.json"];

impl Workspace {
    /// Whether turns that use no skill become cases of the instruction file.
    pub fn learns_instructions(&self) -> bool {
        let has = |name: &&str| self.state.dir().join(name).exists();
        let is_new = || !self.config.is_from_init && !SIGNS_OF_USE.iter().any(has);
        self.config.instructions.unwrap_or_else(|| has(&MARKER) || is_new())
    }

    /// The instruction files that would get cases if the user agreed, and has not said either way.
    pub fn instructions_awaiting_consent(&self) -> Vec<String> {
        let waits = self.config.instructions.is_none() && !self.learns_instructions();
        let files = if waits { Skill::instruction_files(self.root()) } else { Vec::new() };
        files.iter().map(|file| file.name().into()).collect()
    }

    /// Keeps a new workspace from passing for an old one once it has been used.
    pub(crate) fn note_if_new(&self) -> Result<()> {
        let marker = self.state.dir().join(MARKER);
        if self.config.instructions.is_some() || marker.exists() || !self.learns_instructions() {
            return Ok(());
        }
        fs::create_private_dir(self.state.dir())?;
        fs::write_atomic(&marker, b"")
    }
}
