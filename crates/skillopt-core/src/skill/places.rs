//! The places beside `skills/` from which a workspace's host loads skills.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_store::settings;

use super::{Form, Skill, discover};
use crate::Error;

/// Where OpenClaw keeps the skills that an agent wrote, within that agent's folder.
const WORKSHOP: &str = "agent/workshop-skills";
const MAX_COMMAND_DEPTH: usize = 3;

/// What is known of the host that works in a workspace.
pub(crate) struct Places<'a> {
    pub root: &'a Path,
    /// OpenClaw's own folder and the agent's id, if the workspace's path does not tell them.
    pub openclaw: Option<&'a (PathBuf, Option<String>)>,
}

impl Places<'_> {
    /// The skills by name, and what stood in the way of any others. Of two with one name, the host
    /// loads only the first, so the other is left out.
    pub fn skills(&self) -> (Vec<Skill>, Vec<Error>) {
        let (mut skills, mut problems) = (Vec::new(), Vec::new());
        let mut found_in = |folder: &Path| {
            let found = folder.symlink_metadata().is_ok().then(|| discover(folder));
            let (skills, more) = found.unwrap_or_default();
            problems.extend(more);
            skills
        };
        for folder in self.folders() {
            skills.extend(found_in(&folder));
        }
        skills.extend(self.commands(self.root, None));
        for (plugin, folder) in self.plugins() {
            skills.extend(found_in(&folder.join("skills")).into_iter().map(|skill| {
                let name = format!("{plugin}:{}", skill.name);
                Skill { name, in_plugin: true, ..skill }
            }));
            skills.extend(self.commands(&folder, Some(&plugin)));
        }
        let mut names = HashSet::new();
        skills.retain(|skill| names.insert(skill.name.clone()));
        skills.sort_by(|a, b| a.name.cmp(&b.name));
        (skills, problems)
    }

    /// The folders of skills, in the host's order.
    fn folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.root.join("skills")];
        if let Some((host, id)) = self.openclaw() {
            // An agent with a workspace of its own keeps its skills to that.
            let works_here = |agent: &PathBuf| match id {
                Some(id) => agent.ends_with(id),
                None => !host.join(format!("workspace-{}", name_of(agent))).is_dir(),
            };
            let agents = subfolders(&host.join("agents")).into_iter().filter(works_here);
            folders.extend([self.root.join(".agents/skills"), host.join("skills")]);
            folders.extend(agents.map(|agent| agent.join(WORKSHOP)));
        }
        folders
    }

    fn openclaw(&self) -> Option<(&Path, Option<&str>)> {
        if let Some((host, id)) = self.openclaw {
            return Some((host, id.as_deref()));
        }
        let host = self.root.parent()?;
        let id = self.root.file_name()?.to_str()?.strip_prefix("workspace")?.strip_prefix('-');
        let is_host = name_of(host).starts_with(".openclaw") || host.join("openclaw.json").exists();
        is_host.then_some((host, id))
    }

    /// Claude Code's commands, under the names that are typed: `git/push.md` is `git:push`.
    fn commands(&self, owner: &Path, plugin: Option<&str>) -> Vec<Skill> {
        let folder = owner.join("commands");
        let walk = walkdir::WalkDir::new(&folder).min_depth(1).max_depth(MAX_COMMAND_DEPTH);
        let walk = walk.follow_links(true).sort_by_file_name().into_iter();
        let visible = walk.filter_entry(|entry| !name_of(entry.path()).starts_with('.'));
        let command = |entry: walkdir::DirEntry| {
            let path = entry.path().strip_prefix(&folder).ok()?.to_str()?.strip_suffix(".md")?;
            if !entry.file_type().is_file() || name_of(entry.path()) == "README.md" {
                return None;
            }
            let parts: Vec<_> = plugin.into_iter().chain(path.split(['/', '\\'])).collect();
            let name = parts.join(":").replace(char::is_control, "\u{fffd}");
            let file = entry.path().canonicalize().ok()?;
            Some(Skill::new(name, PathBuf::new(), file, Form::File, plugin.is_some()))
        };
        visible.flatten().filter_map(command).collect()
    }

    /// The folder of each installed plugin, by the plugin's name.
    fn plugins(&self) -> BTreeMap<String, PathBuf> {
        let mut plugins = installed(&self.root.join("plugins"));
        if self.root.ends_with(".agents") {
            plugins.extend(installed(&self.root.with_file_name(".codex").join("plugins")));
        }
        let extensions = self.openclaw().map(|(host, _)| subfolders(&host.join("extensions")));
        plugins.extend(extensions.into_iter().flatten().map(|folder| (name_of(&folder), folder)));
        plugins
    }
}

/// The plugins in a `plugins` folder of Claude Code or Codex. Both keep each version in
/// `cache/<marketplace>/<plugin>/<version>`, and Claude Code lists the ones in use.
fn installed(folder: &Path) -> BTreeMap<String, PathBuf> {
    let cache = subfolders(&folder.join("cache"));
    let newest = |plugin: PathBuf| {
        let written = |version: &PathBuf| version.metadata().and_then(|it| it.modified()).ok();
        Some((name_of(&plugin), subfolders(&plugin).into_iter().max_by_key(written)?))
    };
    let cached: BTreeMap<_, _> =
        cache.iter().flat_map(|market| subfolders(market)).filter_map(newest).collect();
    let list = settings::read(&folder.join("installed_plugins.json")).unwrap_or_default();
    let Some(listed) = list["plugins"].as_object() else { return cached };
    let locate = |(id, entry): (&String, &Value)| {
        let name = id.split('@').next()?.replace(char::is_control, "\u{fffd}");
        // The list's first format has one entry for a plugin, and its second has several.
        let given = entry.get(0).unwrap_or(entry)["installPath"].as_str().map(PathBuf::from);
        let path = given.filter(|path| path.is_dir()).or_else(|| cached.get(&name).cloned())?;
        Some((name, path))
    };
    listed.iter().filter_map(locate).collect()
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).filter(|p| p.is_dir()).collect();
    folders.sort();
    folders
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "\u{fffd}")
}
