//! The files that an agent has around it: the host's bootstrap files and the skill's references.

use std::path::{Path, PathBuf};

use skillopt_store::fs;

use crate::skill::DATA_FOLDERS;
use crate::{Skill, Workspace};

/// Memory files are left out: they may hold the user's reaction to the very case being replayed.
const BOOTSTRAP: [&str; 6] =
    ["AGENTS.md", "CLAUDE.md", "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md"];

/// The names and texts of the standing instructions that the host gives its agent. A skill that
/// serves many projects also meets those of the project in `working_dir`.
pub fn bootstrap(workspace: &Workspace, working_dir: Option<&str>) -> Vec<(&'static str, String)> {
    let root = workspace.root();
    // A project keeps them beside its `.claude` or `.agents` folder.
    let project = root.parent().filter(|_| root.ends_with(".claude") || root.ends_with(".agents"));
    let read = |dir: &Path, names: &[&'static str]| -> Vec<_> {
        names
            .iter()
            .filter_map(|&name| Some((name, fs::read_text(&dir.join(name)).ok()??)))
            .collect()
    };
    let mut files: Vec<_> =
        [root].into_iter().chain(project).flat_map(|dir| read(dir, &BOOTSTRAP)).collect();
    let folders = working_dir.map(Path::new).filter(|dir| dir.is_absolute()).map(Path::ancestors);
    let mut above = folders.into_iter().flatten().map(|dir| read(dir, &BOOTSTRAP[..2]));
    for file in above.find(|found| !found.is_empty()).unwrap_or_default() {
        if files.iter().all(|(_, known)| *known != file.1) {
            files.push(file);
        }
    }
    files
}

/// The skill's files but `SKILL.md` and our own, relative to its folder. Unless `all` is set, only
/// those that a model may be shown: none that is hidden or that a link brings in from outside.
pub fn others(skill: &Skill, all: bool) -> Vec<PathBuf> {
    if skill.is_instruction_file() {
        return Vec::new();
    }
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
