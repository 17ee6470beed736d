//! Finds programs as a shell would.

use std::path::{Path, PathBuf};

/// The first program of this name in `folders`.
pub fn find_program(name: &str, mut folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    let endings: &[_] = if cfg!(windows) { &[".exe", ".cmd", ""] } else { &[""] };
    folders.find_map(|folder| {
        endings.iter().map(|end| folder.join([name, end].concat())).find(|file| can_run(file))
    })
}

fn can_run(file: &Path) -> bool {
    let Ok(about) = file.metadata() else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&about.permissions()) & 0o111 == 0 {
        return false;
    }
    about.is_file()
}
