//! Keeps chat private in an `eval/` folder that may be the user's own.

use std::path::Path;

use skillopt_store::fs;

use crate::Result;

pub(super) const HEADING: &str = "# skillopt: these files hold private chat";
const OURS: &str = "/cases.jsonl\n/archive.jsonl\n/retired.jsonl\n/criteria.jsonl\n/metrics.json\n\
                    /advice.jsonl\n/.lock\n/.skillopt-*\n/index-cache.json\n";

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

/// A `.gitignore` of `eval/` as it was before we wrote to it. Cases that a program has put there may
/// be chat, so git need not see those now.
pub(super) fn without_our_lines(text: &str, hides_cases: bool) -> String {
    let (before, after) = text.split_once(HEADING).unwrap_or((text, ""));
    let is_theirs = |line: &&str| !line.is_empty() && !OURS.lines().any(|ours| ours == *line);
    let lines = after.lines().filter(is_theirs).filter(|line| *line != "/.gitignore");
    let mut rest = match before {
        "*\n" => String::new(),
        _ if before == text => return text.into(),
        _ => before.strip_suffix('\n').unwrap_or(before).to_owned(),
    };
    let cases = if rest.is_empty() { "/cases.jsonl\n/.gitignore" } else { "/cases.jsonl" };
    for line in lines.chain(hides_cases.then_some(cases)) {
        rest.extend((!rest.is_empty() && !rest.ends_with('\n')).then_some('\n'));
        rest.extend([line, "\n"]);
    }
    rest
}

/// Takes a file that is about to get chat out of other people's reach, where we have the right to.
#[cfg(unix)]
pub(crate) fn make_owner_only(path: &Path) {
    use std::os::unix::fs::PermissionsExt;
    let Ok(mode) = path.metadata().map(|file| file.permissions().mode()) else { return };
    if mode & 0o077 != 0
        && let Err(error) = std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700))
    {
        tracing::warn!("others can read {}: {error}", path.display());
    }
}

#[cfg(not(unix))]
pub(crate) fn make_owner_only(_: &Path) {}
