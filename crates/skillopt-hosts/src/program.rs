//! Finds programs as the user's shell would.

use std::path::{Path, PathBuf};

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
        let endings: &[_] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
        self.search_path().find_map(|folder| {
            endings.iter().map(|end| folder.join([name, end].concat())).find(|file| can_run(file))
        })
    }
}

fn can_run(file: &Path) -> bool {
    let Ok(about) = file.metadata() else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&about.permissions()) & 0o111 == 0 {
        return false;
    }
    about.is_file()
}
