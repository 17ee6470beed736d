//! What git has to do with a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Whether `folder` lies in a git checkout.
pub(super) fn is_in_one(folder: &Path) -> bool {
    folder.ancestors().any(|above| above.join(".git").exists())
}

/// The files below a folder that git tracks, or `None` if git would not say.
pub(super) struct Tracked(Option<HashSet<PathBuf>>);

impl Tracked {
    pub fn under(folder: &Path) -> Self {
        if !is_in_one(folder) {
            return Self(Some(HashSet::new()));
        }
        let mut git = Command::new("git");
        // A checkout's own config can name a program to be run as the monitor.
        git.args(["-c", "core.fsmonitor=false", "ls-files", "-z"]).current_dir(folder);
        // A hook's variables would point git at another repository.
        let listed = git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").output().ok();
        Self(listed.filter(|listed| listed.status.success()).map(|listed| {
            String::from_utf8_lossy(&listed.stdout).split('\0').map(PathBuf::from).collect()
        }))
    }

    /// Whether git tracks `file`. In doubt it does, unless we have had git ignore it.
    pub fn has(&self, file: &Path, is_ignored: bool) -> bool {
        self.0.as_ref().map_or(!is_ignored, |files| files.contains(file))
    }
}
