//! The instruction files that a host gives its agent in every turn of a project.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::fs;

use super::{Form, Skill};

/// Claude Code follows imports to this depth.
const MAX_IMPORTS: usize = 4;

/// The folder whose instruction files belong to the workspace at `root`. A host's global folder has
/// none, since one project's habit must not land in a file that all projects read.
fn project(root: &Path) -> Option<&Path> {
    let is_hidden = [".claude", ".agents", ".codex"].iter().any(|name| root.ends_with(name));
    let project = if is_hidden { root.parent()? } else { root };
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    (home.as_deref() != Some(project)).then_some(project)
}

/// The files that hold the project's `CLAUDE.md` and `AGENTS.md`, each once.
pub(super) fn all(root: &Path) -> Vec<Skill> {
    let Some(project) = project(root) else { return Vec::new() };
    let mut files = Vec::<Skill>::new();
    for (loaded_as, places) in
        [("CLAUDE.md", &["CLAUDE.md", ".claude/CLAUDE.md"][..]), ("AGENTS.md", &["AGENTS.md"])]
    {
        let found = places.iter().find_map(|place| project.join(place).canonicalize().ok());
        let file = found.map(|it| if loaded_as == "CLAUDE.md" { through_imports(it) } else { it });
        let Some((name, file)) = file.and_then(|it| name(project, &it).zip(Some(it))) else {
            continue;
        };
        match files.iter_mut().find(|known| known.file == file) {
            Some(known) => known.loaded_as.push(loaded_as),
            None => files.push(Skill {
                project: Some(project.into()),
                loaded_as: vec![loaded_as],
                ..Skill::new(name, PathBuf::new(), file, Form::File, false)
            }),
        }
    }
    files
}

/// What the file is called, unless it is not the project's own to edit.
fn name(project: &Path, file: &Path) -> Option<String> {
    let path = file.strip_prefix(project).ok()?.to_str()?.replace('\\', "/");
    let is_soul = file.file_name()?.eq_ignore_ascii_case("SOUL.md");
    let name = path.trim_start_matches(".claude/").trim_start_matches('.');
    (file.is_file() && name.ends_with(".md") && !is_soul).then(|| name.into())
}

/// A file that says nothing but `@other` stands for that one.
fn through_imports(file: PathBuf) -> PathBuf {
    let imported = |file: &PathBuf| {
        let text = fs::read_text(file).ok()??;
        let mut lines =
            text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
        let first = lines.next()?.strip_prefix('@')?;
        let is_only_imports = lines.all(|line| line.starts_with('@'));
        file.with_file_name(first).canonicalize().ok().filter(|_| is_only_imports)
    };
    std::iter::successors(Some(file.clone()), imported).take(MAX_IMPORTS + 1).last().unwrap_or(file)
}

/// The files that `file` imports with `@path` outside code, and those that these import.
pub(super) fn imported_by(file: &Path) -> Vec<PathBuf> {
    static CODE_OR_IMPORT: LazyLock<Regex> =
        LazyLock::new(|| crate::pattern(r"(?s:```.*?```)|`[^`\n]*`|(?:^|\s)@(\S+\.md)\b"));
    let (mut all, mut last) = (Vec::new(), vec![file.to_owned()]);
    for _ in 0..MAX_IMPORTS {
        for file in std::mem::take(&mut last) {
            let text = fs::read_text(&file).ok().flatten().unwrap_or_default();
            let named = CODE_OR_IMPORT.captures_iter(&text).filter_map(|it| it.get(1));
            for found in named.flat_map(|it| file.with_file_name(it.as_str()).canonicalize()) {
                if !all.contains(&found) {
                    all.push(found.clone());
                    last.push(found);
                }
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(root: &str, files: &[(&str, &str)]) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        let project = dir.path().canonicalize().unwrap().join("project");
        for (name, text) in files {
            std::fs::create_dir_all(project.join(name).parent().unwrap()).unwrap();
            std::fs::write(project.join(name), text).unwrap();
        }
        let shown = |it: Skill| format!("{} as {}", it.name, it.loaded_as.join(" "));
        all(&project.join(root)).into_iter().map(shown).collect()
    }

    #[test]
    fn a_file_that_only_imports_stands_for_the_imported_one() {
        let agents = ("AGENTS.md", "Be brief.");
        let both = ["AGENTS.md as CLAUDE.md AGENTS.md"];
        assert_eq!(found("", &[("CLAUDE.md", "# Notes\r\n@AGENTS.md\r\n"), agents]), both);
        assert_eq!(found(".claude", &[(".claude/CLAUDE.md", "@../AGENTS.md"), agents]), both);
        let own = found("", &[("CLAUDE.md", "@AGENTS.md\nUse tabs."), agents]);
        assert_eq!(own, ["CLAUDE.md as CLAUDE.md", "AGENTS.md as AGENTS.md"]);
    }

    #[test]
    fn neither_the_soul_nor_a_file_outside_the_project_is_a_target() {
        assert!(found("", &[("CLAUDE.md", "@SOUL.md"), ("SOUL.md", "Be kind.")]).is_empty());
        assert!(found("", &[("CLAUDE.md", "@../all.md"), ("../all.md", "Be kind.")]).is_empty());
    }
}
