//! Finds programs as the user's shell would.

use std::path::PathBuf;

use skillopt_store::process::find_program;

use crate::Environment;

impl Environment {
    /// The folders of `PATH`, but for relative ones, which mean nothing to a trigger.
    pub(crate) fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        let folders = std::env::split_paths(self.variable("PATH").unwrap_or_default());
        folders.filter(|folder| folder.is_absolute())
    }

    /// The first program of this name on the `PATH`.
    #[doc(hidden)]
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        find_program(name, self.search_path())
    }
}
