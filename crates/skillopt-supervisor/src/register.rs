//! Adds an entry to `bots.yaml`, and leaves the rest of the file as it was typed.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillopt_hosts::Host;
use skillopt_store::{Error, Result, fs};

use crate::layout::Layout;
use crate::registry::{Bot, FILE_NAME, Registry, check_name};

/// An entry for [`register`].
#[derive(Debug, Clone)]
pub struct NewBot {
    /// Its name in the registry and the inbox.
    pub name: String,
    /// Its folder.
    pub workspace: PathBuf,
    /// The host that runs it, if that is known.
    pub host: Option<Host>,
}

/// A workspace's entry, after [`register`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Registered {
    /// Its name, which is the earlier one if it was there already.
    pub name: String,
    /// Its folder.
    pub workspace: String,
    /// Whether it is new.
    pub added: bool,
    /// The places that a new entry does not list, because links lead them out of the workspace.
    pub left_out: Vec<String>,
}

/// Adds a bot to the `bots.yaml` in `dir`, and keeps all else that the file says. If the workspace
/// is there already, nothing changes.
pub fn register(dir: &Path, new: &NewBot) -> Result<Registered> {
    check_name(&new.name)?;
    let path = dir.join(FILE_NAME);
    fs::check_letter_case(&path)?;
    let bytes = if path.exists() { fs::read_small(&path)? } else { Vec::new() };
    let (text, saved) = fs::decode(&bytes).map_err(|e| e.in_file(&path))?;
    let text = if text.trim().is_empty() { "bots:\n".into() } else { text };
    let dir = dir.canonicalize().map_err(|e| Error::io("open", dir, &e))?;
    let known = Registry { dir, ..Registry::parse(&text).map_err(|e| e.in_file(&path))? };
    let entry = Bot { workspace: Some(new.workspace.display().to_string()), ..Bot::default() };
    let layout = known.layout(&entry)?;
    let workspace = layout.root.to_string_lossy().into_owned();
    let is_same = |bot: &&Bot| {
        let bare = Bot { workspace: bot.workspace.clone(), ..Bot::default() };
        known.layout(&bare).is_ok_and(|other| other.root == layout.root)
    };
    if let Some(bot) = known.bots.values().find(is_same) {
        let name = bot.name.clone();
        return Ok(Registered { name, workspace, added: false, left_out: Vec::new() });
    }
    if known.bots.contains_key(&new.name) {
        let error = Error::invalid(format!("another bot is named `{}`", new.name));
        return Err(error.in_file(path).with_hint("choose a name with --name"));
    }
    let (lines, left_out) = entry_for(&layout, new.host);
    let grown = with_entry(&text, &new.name, &lines)
        .filter(|grown| Registry::parse(grown).is_ok_and(|r| r.bots.len() == known.bots.len() + 1))
        .ok_or_else(|| {
            Error::invalid("an entry cannot be added to `bots` as it is written")
                .in_file(&path)
                .with_hint("put `bots:` on a line of its own, with the entries indented below it")
        })?;
    fs::create_private_dir(&known.dir.join(crate::inbox::FOLDER))?;
    fs::write_atomic(&path, &saved.encode(&grown))?;
    Ok(Registered { name: new.name.clone(), workspace, added: true, left_out })
}

/// The lines of a new entry, and the places that it leaves out.
fn entry_for(layout: &Layout, host: Option<Host>) -> (Vec<String>, Vec<String>) {
    let mut lines = vec![format!("workspace: {}", json!(layout.root.to_string_lossy()))];
    lines.extend(host.map(|host| format!("host: {host}")));
    let mut left_out = Vec::new();
    let keys = ["memory_files", "bootstrap_files"];
    for (key, mut files) in keys.into_iter().zip(layout.likely_files(host)) {
        left_out.extend(files.extract_if(.., |file| !layout.holds(file)));
        lines.push(format!("{key}: [{}]", files.join(", ")));
    }
    for (key, folder) in [("session_dir", "sessions/"), ("skills_dir", "skills/")] {
        match layout.holds(folder) {
            true => lines.push(format!("{key}: {folder}")),
            false => left_out.push(folder.into()),
        }
    }
    lines.extend(["schedule:", "  mode: idle", "  min_interval_hours: 6"].map(String::from));
    (lines, left_out)
}

/// `text` with an entry right below `bots:`, indented like the others.
fn with_entry(text: &str, name: &str, lines: &[String]) -> Option<String> {
    let header = crate::pattern(r"(?mR)^bots: *(#.*)?$").find(text)?;
    let (above, below) = text.split_at(header.end());
    let first = below.lines().find(|l| !l.trim().is_empty() && !l.trim().starts_with('#'));
    let depth = first.map_or(0, |line| line.len() - line.trim_start().len());
    let indent = " ".repeat(if depth == 0 { 2 } else { depth });
    let end = crate::markdown::line_end(text);
    let body: String = lines.iter().map(|line| format!("{end}{indent}{indent}{line}")).collect();
    Some(format!("{above}{end}{indent}{}:{body}{below}", json!(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_added_in_the_style_of_the_file() {
        let text = "# mine\r\nbots:  # all\r\n    old:\r\n        workspace: a\r\n";
        assert_eq!(
            with_entry(text, "new", &["workspace: b".into()]).unwrap(),
            text.replace("    old", "    \"new\":\r\n        workspace: b\r\n    old")
        );
    }
}
