//! The files that an agent has around it: the host's bootstrap files and the skill's references.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillopt_base::fs;

use crate::skill::DATA_FOLDERS;
use crate::{Skill, Workspace};

/// Memory files are left out: they may hold the user's reaction to the very case being replayed.
const BOOTSTRAP: [&str; 6] =
    ["AGENTS.md", "CLAUDE.md", "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md"];

#[derive(Debug, Clone, Serialize)]
pub struct BootstrapFile {
    pub name: &'static str,
    pub text: String,
}

/// The standing instructions that the host gives its agent.
pub fn bootstrap(workspace: &Workspace) -> Vec<BootstrapFile> {
    let root = workspace.root();
    // A project keeps them beside its `.claude` or `.agents` folder.
    let project = root.parent().filter(|_| root.ends_with(".claude") || root.ends_with(".agents"));
    let read = |dir: &Path| {
        let texts = BOOTSTRAP.map(|name| Some((name, fs::read_text(&dir.join(name)).ok()??)));
        texts.into_iter().flatten().map(|(name, text)| BootstrapFile { name, text })
    };
    [root].into_iter().chain(project).flat_map(read).collect()
}

/// The skill's files but `SKILL.md` and our own, relative to its folder. Unless `all` is set, only
/// those that a model may be shown: none that is hidden or that a link brings in from outside.
pub fn others(skill: &Skill, all: bool) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(skill.dir()).min_depth(1).follow_links(all);
    let wanted = walk.sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_ours = DATA_FOLDERS.contains(&&*name) || name.eq_ignore_ascii_case("skill.md");
        // `evals/` holds the expected answers of the skill's own test cases.
        let is_private = name == ".git" || (entry.depth() == 1 && (is_ours || name == "evals"));
        !is_private && (all || !(name.starts_with('.') || name == "node_modules"))
    });
    let files = wanted.flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|entry| Some(entry.path().strip_prefix(skill.dir()).ok()?.into())).collect()
}
