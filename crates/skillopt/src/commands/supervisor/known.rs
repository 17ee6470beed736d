//! The folders in which this user has run a Supervisor, so that a deletion can reach them.

use std::path::{Path, PathBuf};

use skillopt_core::{Error, ErrorKind, Result};
use skillopt_store::fs;
use skillopt_store::text::digest;

fn list() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".config/skillopt/supervisors"))
}

/// Notes a Supervisor that is about to read chats. One that is not noted forgets before its next analysis.
pub fn note(dir: &Path) {
    let noted = || -> Option<()> {
        let (list, dir) = (list()?, dir.canonicalize().ok()?);
        let file = list.join(digest([dir.to_str()?]));
        (!file.exists()).then_some(())?;
        fs::create_private_dir(&list).ok()?;
        fs::write_atomic(&file, dir.to_str()?.as_bytes()).ok()
    };
    let _ = noted();
}

/// Has each of them forget what was deleted from the workspace at `root`.
pub fn forget_deleted(root: &Path) -> Result<()> {
    let files = list().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let dirs = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
    for dir in dirs.map(PathBuf::from).filter(|dir| dir.is_absolute()) {
        let done = match super::open(&dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => Err(error),
            Ok(supervisor) => supervisor.forget_deleted(root),
        };
        done.map_err(|error: Error| {
            let cause = format!(
                "the cases are deleted, but a Supervisor may keep their words: {}",
                error.cause()
            );
            error.with_cause(cause)
        })?;
    }
    Ok(())
}
