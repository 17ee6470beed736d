//! The further files that come into view with a skill or an instruction file: references, imported
//! files, rules, and the instruction files of subfolders. A part has a history of its own, and its
//! owner's cases and findings.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use serde_json::Value;
use skillopt_eval::action::is_change;
use skillopt_eval::case::{Case, ToolCall};
use skillopt_eval::{same_target, targets};
use skillopt_store::fs::{self, Lock};
use skillopt_store::markdown::frontmatter;

use super::{Form, Skill, instructions};
use crate::Result;

/// Among the owner's records, it has a folder for each part that a finding has named.
pub(super) const FOLDER: &str = "eval/parts";
const RULES: &str = ".claude/rules/";
/// Instruction files are looked for down to so many folders below the project.
const MAX_DEPTH: usize = 5;

/// When an agent has a part in view.
pub(crate) enum Scope {
    /// Once it has read the file, whose path ends so.
    Read(String),
    /// In every task.
    Always,
    /// While it works below this folder.
    Folder(String),
    /// While it works on a file that one of these patterns matches.
    Paths(Vec<String>, GlobSet),
}

impl Scope {
    pub fn holds_in(&self, case: &Case) -> bool {
        let mut paths = case.tool_calls.iter().flat_map(|call| targets(&call.arguments));
        match self {
            Self::Read(_) => case.tool_calls.iter().any(|call| self.is_opened_by(call)),
            Self::Always => true,
            // The chat may come from a checkout in another place.
            Self::Folder(folder) => paths
                .chain(case.working_dir.clone())
                .any(|path| format!("/{path}/").contains(&format!("/{folder}/"))),
            Self::Paths(_, patterns) => paths.any(|path| patterns.is_match(path)),
        }
    }

    pub fn is_opened_by(&self, call: &ToolCall) -> bool {
        let Self::Read(file) = self else { return false };
        !is_change(call) && targets(&call.arguments).iter().any(|it| same_target(it, file))
    }

    pub fn in_words(&self) -> String {
        match self {
            Self::Read(_) => "a reference that the agent read for this task".into(),
            Self::Always => "in view in every task".into(),
            Self::Folder(folder) => format!("in view only for work in {folder}/"),
            Self::Paths(patterns, _) => format!("in view only for work on {}", patterns.join(", ")),
        }
    }

    /// That of a Claude Code rule, whose frontmatter may list `paths`.
    fn of_rule(text: &str) -> Self {
        let yaml = frontmatter(text).trim().trim_start_matches("---").trim_end_matches("---");
        let fields = serde_saphyr::from_str::<Value>(yaml).unwrap_or_default();
        let listed = fields["paths"].as_array().into_iter().flatten().chain([&fields["paths"]]);
        let patterns: Vec<String> = listed.filter_map(Value::as_str).map(Into::into).collect();
        let glob =
            |it: &String| GlobBuilder::new(&format!("**/{it}")).literal_separator(true).build();
        match patterns.is_empty() && !yaml.contains("paths:") {
            true => Self::Always,
            false => {
                let set = GlobSet::new(patterns.iter().flat_map(glob)).unwrap_or_default();
                Self::Paths(patterns, set)
            }
        }
    }
}

impl Skill {
    /// The skill or instruction file that holds its cases and findings: itself, unless it is a part.
    pub(crate) fn owner(&self) -> &Self {
        self.part_of.as_ref().map_or(self, |(owner, _)| owner)
    }

    /// If it is a part, its path from its owner's folder or project.
    pub(crate) fn part_path(&self) -> Option<&str> {
        self.part_of.as_ref().map(|(_, path)| path.as_str())
    }

    /// The parts that have records, also those whose file is gone.
    pub(crate) fn parts(&self) -> Vec<Self> {
        let folders = std::fs::read_dir(self.data.join(FOLDER)).into_iter().flatten().flatten();
        let names =
            folders.filter(|it| it.path().is_dir()).flat_map(|it| it.file_name().into_string());
        let mut parts: Vec<_> = names.map(|name| self.part(&name.replace('+', "/"))).collect();
        parts.sort_by(|a, b| a.name.cmp(&b.name));
        parts
    }

    /// Every Markdown file that could become a part. It walks the project, so it is for rare use.
    pub(crate) fn possible_parts(&self) -> Vec<Self> {
        let files: Vec<_> = match &self.project {
            Some(project) => instructions::imported_by(&self.file)
                .into_iter()
                .chain(self.below(project))
                .collect(),
            None if self.has_own_folder() => {
                self.other_files(false).iter().map(|it| self.dir.join(it)).collect()
            }
            None => Vec::new(),
        };
        let path = |file: &PathBuf| {
            Some(file.strip_prefix(self.base()).ok()?.to_str()?.replace('\\', "/"))
        };
        let mut parts: Vec<_> = files.iter().filter_map(path).map(|it| self.part(&it)).collect();
        parts.retain(Self::is_editable_part);
        parts
    }

    /// A link may lead anywhere, and a file that is a target by itself has a history already.
    pub(crate) fn is_editable_part(&self) -> bool {
        let path = self.part_path().unwrap_or_default().to_lowercase();
        path.ends_with(".md")
            && !path.contains('+')
            && !["agents.md", "claude.md", ".claude/claude.md"].contains(&&*path)
            && !["soul.md", "skill.md"].contains(&path.rsplit('/').next().unwrap_or_default())
            && self.file != self.owner().file
            && self.file.canonicalize().is_ok_and(|real| real == self.file && real.is_file())
    }

    pub(crate) fn scope(&self) -> Scope {
        let Some((owner, path)) = &self.part_of else { return Scope::Always };
        match path.rsplit_once('/') {
            _ if owner.project.is_none() => {
                let folder = owner.dir.file_name().unwrap_or_default().to_string_lossy();
                Scope::Read(format!("{folder}/{path}"))
            }
            _ if path.starts_with(RULES) => {
                Scope::of_rule(&fs::read_text(&self.file).ok().flatten().unwrap_or_default())
            }
            Some((folder, "CLAUDE.md" | "AGENTS.md")) => Scope::Folder(folder.into()),
            _ => Scope::Always,
        }
    }

    /// For a part, leaves only the tasks in which the agent had it in view.
    pub(crate) fn keep_in_view(&self, turns: &mut Vec<Case>) {
        let Some(scope) = self.part_path().map(|_| self.scope()) else { return };
        let seen = turns.iter().filter(|case| scope.holds_in(case));
        let tasks: HashSet<_> = seen.map(|case| case.task().to_owned()).collect();
        turns.retain(|case| tasks.contains(case.task()));
    }

    /// Like [`Skill::try_lock`], for its parts too, whose rounds write about its cases.
    pub(crate) fn try_lock_with_parts(&self) -> Result<Option<Vec<Lock>>> {
        [self.clone()].into_iter().chain(self.parts()).map(|it| it.try_lock()).collect()
    }

    fn base(&self) -> &Path {
        self.project.as_deref().unwrap_or(&self.dir)
    }

    pub(crate) fn part(&self, path: &str) -> Self {
        let name =
            if self.project.is_some() { path.into() } else { format!("{}/{path}", self.name) };
        let data = self.data.join(FOLDER).join(path.replace('/', "+"));
        Self {
            state: self.state.clone(),
            part_of: Some((Box::new(self.clone()), path.into())),
            ..Self::new(name, data, self.base().join(path), Form::File, self.in_plugin)
        }
    }

    /// The rules and the instruction files in subfolders that a host loads along with this file.
    fn below(&self, project: &Path) -> Vec<PathBuf> {
        let walk = |root: PathBuf| {
            let walk =
                walkdir::WalkDir::new(root).min_depth(1).max_depth(MAX_DEPTH).sort_by_file_name();
            let own = walk.into_iter().filter_entry(|entry| {
                let name = entry.file_name().to_string_lossy();
                !name.starts_with('.') && !["node_modules", "target", "vendor"].contains(&&*name)
            });
            own.flatten().map(walkdir::DirEntry::into_path)
        };
        let rules = self.steers_as("CLAUDE.md").map(|_| walk(project.join(RULES)));
        let nested =
            walk(project.into()).filter(|it| self.loaded_as.iter().any(|name| it.ends_with(name)));
        rules.into_iter().flatten().chain(nested).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn touching(path: &str) -> Case {
        let mut case = Case::new("Fix it.", "Done.");
        case.tool_calls.push(ToolCall::new("Read", json!({"file_path": path}), ""));
        case
    }

    #[test]
    fn a_rule_is_in_view_for_the_paths_that_it_lists() {
        let rule =
            Scope::of_rule("---\r\npaths:\r\n  - \"src/**/*.{ts,tsx}\"\r\n---\r\nUse hooks.");
        assert!(rule.holds_in(&touching("/home/a/app/src/ui/page.tsx")));
        assert!(!rule.holds_in(&touching("/home/a/app/docs/page.tsx")));
        assert!(Scope::of_rule("Use tabs.").holds_in(&touching("a.go")));
    }

    #[test]
    fn a_folders_file_is_in_view_below_that_folder_only() {
        let scope = Scope::Folder("api".into());
        assert!(
            scope.holds_in(&touching("api/main.go")) && !scope.holds_in(&touching("rapid/api.go"))
        );
    }
}
