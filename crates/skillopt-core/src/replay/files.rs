//! The files that a host gives its agent in every turn.

use std::path::Path;

use skillopt_store::fs;

use crate::Workspace;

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
