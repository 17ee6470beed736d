//! Keeps chat private in an `eval/` folder that may be the user's own.

use std::path::Path;

use skillopt_base::fs;

use crate::Result;

const HEADING: &str = "# skillopt: these files hold private chat";
const OURS: &str = "/cases.jsonl\n/archive.jsonl\n/retired.jsonl\n/criteria.jsonl\n/metrics.json\n\
                    /advice.jsonl\n/.lock\n/.skillopt-*\n";

/// Makes `dir` ready for chat. A folder that was there keeps its permissions, and git goes on seeing
/// the user's own files in it. Our lines are added once, so whoever takes one out is obeyed.
pub(crate) fn prepare_eval_dir(dir: &Path) -> Result<()> {
    fs::create_private_dir(dir)?;
    let path = dir.join(".gitignore");
    let lines = match std::fs::read(&path) {
        Err(_) => format!("{HEADING}\n{OURS}/.gitignore\n"),
        Ok(bytes) => {
            let text = String::from_utf8_lossy(&bytes);
            if text.lines().any(|line| [HEADING, "*"].contains(&line.trim())) {
                return Ok(());
            }
            format!("\n{HEADING}\n{OURS}")
        }
    };
    fs::append(&path, lines.as_bytes())
}

/// Takes a file that is about to get chat out of other people's reach, where we have the right to.
#[cfg(unix)]
pub(super) fn make_owner_only(path: &Path) {
    use std::os::unix::fs::PermissionsExt;
    let Ok(mode) = path.metadata().map(|file| file.permissions().mode()) else { return };
    if mode & 0o077 != 0
        && let Err(error) = std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700))
    {
        tracing::warn!("others can read {}: {error}", path.display());
    }
}

#[cfg(not(unix))]
pub(super) fn make_owner_only(_: &Path) {}
