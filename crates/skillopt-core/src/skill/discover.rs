//! Finds the skills under a `skills/` folder, through links and category folders.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use skillopt_store::fs::in_any_case;

use super::{Form, Skill};
use crate::Error;

const FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 4;

/// The skills under `root` by name, and what stood in the way of any others.
pub fn discover(root: &Path) -> (Vec<Skill>, Vec<Error>) {
    let (mut skills, mut problems) = (Vec::new(), Vec::new());
    let walk = walkdir::WalkDir::new(root).min_depth(1).max_depth(MAX_DEPTH).follow_links(true);
    let mut entries = walk.sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.file_type().is_dir() && may_hold_skills(&entry.file_name().to_string_lossy())
    });
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) => {
                let Some(file) = in_any_case(entry.path(), FILE) else { continue };
                entries.skip_current_dir();
                match locate(root, entry.path(), &file) {
                    Ok(skill) => skills.push(skill),
                    Err(e) => problems.push(Error::io("resolve", entry.path(), &e)),
                }
            }
            // A link back to a parent has no I/O error, and hides nothing.
            Err(e) => problems.extend(e.io_error().map(|cause| {
                Error::io("read", e.path().unwrap_or(root), cause)
                    .with_hint("fix or remove the link or folder")
            })),
        }
    }
    shorten_names(&mut skills);
    skills.sort_by(|a, b| a.name.cmp(&b.name));
    (skills, problems)
}

/// The skill whose folder is `name`, right under `root`. It takes no walk through all the others.
pub fn find_plain(root: &Path, name: &str) -> Option<Skill> {
    // From the listing, since some file systems would open the folder under any letter case.
    let entry = fs::read_dir(root).ok()?.flatten().find(|entry| entry.file_name() == name)?;
    let folder = Some(entry.path()).filter(|_| may_hold_skills(name))?;
    locate(root, &folder, &in_any_case(&folder, FILE)?).ok()
}

fn may_hold_skills(folder: &str) -> bool {
    !folder.starts_with('.') && folder != "node_modules"
}

fn locate(root: &Path, folder: &Path, file: &Path) -> std::io::Result<Skill> {
    let parts = folder.strip_prefix(root).unwrap_or(folder).iter();
    let name = parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
    // A name goes into many messages, and must not start a line of its own there.
    let name = name.replace(char::is_control, "\u{fffd}");
    let dir = folder.canonicalize()?;
    let file = dir.join(file.file_name().unwrap_or_default());
    Ok(Skill::new(name, dir, file, Form::Folder, false))
}

/// Drops the category from each name that is unique without it, and second links of one name.
fn shorten_names(skills: &mut Vec<Skill>) {
    let short = |skill: &Skill| skill.name.rsplit('/').next().unwrap_or_default().to_owned();
    let mut folders: HashMap<String, Vec<PathBuf>> = HashMap::new();
    skills.retain(|skill| {
        let known = folders.entry(short(skill)).or_default();
        let new = !known.contains(&skill.dir);
        known.extend(new.then(|| skill.dir.clone()));
        new
    });
    for skill in skills {
        if folders[&short(skill)].len() == 1 {
            skill.name = short(skill);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_categories_and_letter_case_are_found_and_a_dead_link_stops_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("skills");
        for file in [
            "skills/plain/SKILL.md",
            "skills/plain/examples/inner/SKILL.md",
            "skills/office/lower/skill.md",
            "skills/office/twin/SKILL.md",
            "skills/web/twin/SKILL.MD",
            "skills/.system/hidden/SKILL.md",
            "elsewhere/real/SKILL.md",
        ] {
            let file = dir.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "text").unwrap();
        }
        symlink(dir.path().join("elsewhere/real"), root.join("linked")).unwrap();
        symlink(dir.path().join("gone"), root.join("dead")).unwrap();
        symlink(&root, root.join("web/loop")).unwrap();

        let (skills, problems) = discover(&root);
        let names: Vec<_> = skills.iter().map(Skill::name).collect();
        assert_eq!(names, ["linked", "lower", "office/twin", "plain", "web/twin"]);
        assert!(skills[0].dir().ends_with("elsewhere/real"));
        assert_eq!(find_plain(&root, "linked").as_ref(), Some(&skills[0]));
        for name in ["Plain", "office", "lower", "dead", "plain/examples/inner"] {
            assert_eq!(find_plain(&root, name), None, "{name}");
        }
        assert_eq!(problems.len(), 1);
        assert!(problems[0].path().unwrap().ends_with("dead"));
    }
}
