//! Where a bot's files are. Every path into a workspace goes through here, and cannot leave it.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_hosts::Host;
use skillopt_store::text::one_line;
use skillopt_store::{Error, ErrorKind, Result, fs};

use crate::registry::{Bot, Registry};

const MEMORY_FILES: [&str; 4] =
    ["memory/MEMORY.md", "MEMORY.md", "memories/MEMORY.md", "memory/HISTORY.md"];
const BOOTSTRAP_FILES: [&str; 6] =
    ["SOUL.md", "AGENTS.md", "CLAUDE.md", "TOOLS.md", "USER.md", "memories/USER.md"];

/// A workspace and its registered files, by their paths within it.
#[derive(Debug, Clone)]
pub struct Layout {
    pub root: PathBuf,
    pub memory_files: Vec<String>,
    /// Those of the memory files that are given as patterns.
    note_patterns: Vec<String>,
    pub bootstrap_files: Vec<String>,
    pub session_dir: String,
    pub skills_dir: String,
}

/// The files that a plan may change: the allow-list.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Names {
    pub methods: String,
    pub tools: String,
    pub soul: String,
    pub user: String,
    pub memory: String,
    /// Further files of memory, whose entries may be corrected.
    #[serde(default)]
    pub notes: Vec<String>,
    pub skills_dir: String,
}

impl Registry {
    /// The files of a bot on this machine.
    pub fn layout(&self, bot: &Bot) -> Result<Layout> {
        let invalid = |cause: &str, hint: &str| {
            Error::invalid(cause.to_owned()).in_file(self.path()).with_hint(hint)
        };
        let given = bot.workspace.as_deref().map(str::trim).filter(|given| !given.is_empty());
        let given = given.ok_or_else(|| {
            let hint = "give its folder; for a bot with a `url`, run this on the bot's machine";
            invalid("the bot has no `workspace` on this machine", hint)
        })?;
        let mut layout = Layout::at(&fs::resolve(&self.dir, Path::new(given)))
            .map_err(|e| e.with_hint(format!("check `workspace` in {}", self.path().display())))?;
        if self.dir.starts_with(&layout.root) {
            return Err(invalid(
                "the Supervisor's folder is inside the bot's workspace, where the bot could \
                 change its settings",
                "move bots.yaml to a folder outside the workspace",
            ));
        }
        layout.take(bot).map_err(|e| e.in_file(self.path()))?;
        Ok(layout)
    }
}

impl Layout {
    /// A workspace with its files in the usual places.
    pub fn at(root: &Path) -> Result<Self> {
        let real = root.canonicalize().map_err(|e| Error::io("open", root, &e))?;
        if !real.is_dir() {
            return Err(Error::invalid("it is not a folder").in_file(root));
        }
        Ok(Self {
            root: real,
            memory_files: MEMORY_FILES.map(String::from).into(),
            note_patterns: Vec::new(),
            bootstrap_files: BOOTSTRAP_FILES.map(String::from).into(),
            session_dir: "sessions".into(),
            skills_dir: "skills".into(),
        })
    }

    /// The nearest folder at or above `start` that is a bot's. It need not have `skills/`.
    pub fn find(start: &Path) -> Result<&Path> {
        let signs = ["skills", "SOUL.md", "AGENTS.md", "CLAUDE.md", "memory/MEMORY.md"];
        let is_bots = |dir: &&Path| signs.iter().any(|sign| dir.join(sign).exists());
        start.ancestors().find(is_bots).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "there is no bot's folder here or above")
                .in_file(start)
                .with_hint("name it with --workspace")
        })
    }

    /// Takes the places that an entry names.
    fn take(&mut self, bot: &Bot) -> Result<()> {
        let one = |given: &String| {
            let name = self.relative(given).ok_or_else(|| outside(given))?;
            self.path(&name).map(|_| name)
        };
        let all = |given: &Vec<String>| given.iter().map(one).collect::<Result<Vec<_>>>();
        let memory = bot.memory_files.as_ref().map(all).transpose()?;
        let bootstrap = bot.bootstrap_files.as_ref().map(all).transpose()?;
        let sessions = bot.session_dir.as_ref().map(one).transpose()?;
        let skills = bot.skills_dir.as_ref().map(one).transpose()?;
        memory.into_iter().for_each(|files| self.memory_files = files);
        self.note_patterns = self.memory_files.extract_if(.., |name| name.contains('*')).collect();
        bootstrap.into_iter().for_each(|files| self.bootstrap_files = files);
        sessions.into_iter().for_each(|dir| self.session_dir = dir);
        skills.into_iter().for_each(|dir| self.skills_dir = dir);
        Ok(())
    }

    /// `given` as a plain path from the workspace, if by its letters it stays inside.
    fn relative(&self, given: &str) -> Option<String> {
        let given = given.trim().replace('\\', "/");
        plain_path(Path::new(&given).strip_prefix(&self.root).unwrap_or(given.as_ref()))
    }

    /// The place of `name`, unless its letters or a link on the way lead out of the workspace.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(self.relative(name).ok_or_else(|| outside(name))?);
        let existing = path.ancestors().find(|place| place.symlink_metadata().is_ok());
        match existing.map(Path::canonicalize) {
            Some(Ok(real)) if real.starts_with(&self.root) => Ok(path),
            _ => Err(outside(name).with_hint(
                "replace the link on that path with what it points to; a path that bots.yaml \
                 names can also be left out there",
            )),
        }
    }

    /// Like [`Layout::path`], for a place that an analysis can do without.
    pub fn readable(&self, name: &str) -> Result<PathBuf> {
        self.path(name).map_err(|_| not_read(&self.root.join(name)))
    }

    /// Whether `name` can be used: no link on the way leads out of the workspace.
    pub fn holds(&self, name: &str) -> bool {
        self.path(name).is_ok()
    }

    /// A file's bytes, or `None` if there is no such file. A pipe or a device is none.
    pub fn bytes(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(name)?;
        path.is_file().then(|| fs::read_small(&path)).transpose()
    }

    /// A file's text, which is empty if there is no such file.
    pub fn text(&self, name: &str) -> Result<String> {
        let decoded = fs::decode(&self.bytes(name)?.unwrap_or_default());
        Ok(decoded.map_err(|e| e.in_file(self.root.join(name)))?.0)
    }

    pub fn names(&self) -> Names {
        let registered = || self.bootstrap_files.iter().chain(&self.memory_files);
        let find = |titles: &[&str], usual: &str| {
            let all = || registered().filter(|name| titles.iter().any(|t| is_named(name, t)));
            let found = all().find(|name| self.root.join(name).exists()).or(all().next());
            found.map_or(usual, String::as_str).to_owned()
        };
        // Rounds read their limits from it in any letter case, so there must be no second one.
        let soul = Some(find(&["SOUL.md"], "SOUL.md")).filter(|name| name != "SOUL.md");
        let on_disk =
            || Some(fs::in_any_case(&self.root, "SOUL.md")?.file_name()?.to_str()?.into());
        Names {
            methods: find(&["AGENTS.md", "CLAUDE.md"], "AGENTS.md"),
            tools: find(&["TOOLS.md"], "TOOLS.md"),
            soul: soul.or_else(on_disk).unwrap_or_else(|| "SOUL.md".into()),
            user: find(&["USER.md"], "USER.md"),
            memory: find(&["MEMORY.md"], "memory/MEMORY.md"),
            notes: self.note_patterns.iter().flat_map(|pattern| self.matching(pattern)).collect(),
            skills_dir: self.skills_dir.clone(),
        }
    }

    /// The Markdown files that `pattern` matches. No link is followed.
    fn matching(&self, pattern: &str) -> Vec<String> {
        let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
        let Ok(glob) = glob.map(|glob| glob.compile_matcher()) else { return Vec::new() };
        let depth = pattern.split('/').count();
        let walk =
            walkdir::WalkDir::new(&self.root).min_depth(depth).max_depth(depth).sort_by_file_name();
        let files = walk.into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let names =
            files.filter_map(|entry| plain_path(entry.path().strip_prefix(&self.root).ok()?));
        let is_note = |name: &String| {
            name.ends_with(".md")
                && !["SOUL.md", "SKILL.md", "HEARTBEAT.md"].iter().any(|it| is_named(name, it))
        };
        names.filter(|name| glob.is_match(name) && is_note(name)).collect()
    }

    /// The memory and bootstrap files for a new entry: only those that its host shows the agent.
    pub fn likely_files(&self, host: Option<Host>) -> [Vec<String>; 2] {
        let Names { methods, tools, soul, user, memory, .. } = &self.names();
        let tools = self.root.join(tools).exists().then_some(tools.as_str());
        let memory = if host == Some(Host::OpenClaw) { "MEMORY.md" } else { memory };
        let files = match host {
            Some(Host::ClaudeCode) => {
                let notes = self.root.ends_with(".claude") && self.root.join("projects").is_dir();
                [
                    Vec::from_iter(notes.then_some("projects/*/memory/*.md")),
                    vec![&**soul, "CLAUDE.md"],
                ]
            }
            Some(Host::Codex) => [vec![], vec![&**soul]],
            Some(Host::Hermes) => [vec!["memories/MEMORY.md"], vec![soul, "memories/USER.md"]],
            _ => [
                vec![memory, "memory/HISTORY.md"],
                [&**soul, methods, user].into_iter().chain(tools).collect(),
            ],
        };
        files.map(|names| names.into_iter().map(String::from).collect())
    }
}

/// Whether the last part of `path` is `title`, in any letter case.
pub fn is_named(path: &str, title: &str) -> bool {
    path.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case(title))
}

/// `path` without `.` and doubled slashes, if it only ever goes down.
pub fn plain_path(path: &Path) -> Option<String> {
    let parts =
        path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
            Component::Normal(name) => {
                name.to_str().filter(|name| *name != "~" && !name.ends_with(':'))
            }
            _ => None,
        });
    Some(parts.collect::<Option<Vec<_>>>()?.join("/")).filter(|path| !path.is_empty())
}

pub fn not_read(path: &Path) -> Error {
    Error::invalid("it leads outside the bot's workspace, and was not read").in_file(path)
}

fn outside(name: &str) -> Error {
    Error::invalid(format!("`{}` leads outside the bot's workspace", one_line(name)))
        .with_hint("name a place inside it, with no `..`")
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_soul_is_the_one_that_rounds_read() {
        let dir = tempfile::tempdir().unwrap();
        let soul = || Layout::at(dir.path()).unwrap().names().soul;
        assert_eq!(soul(), "SOUL.md");
        std::fs::write(dir.path().join("soul.md"), "").unwrap();
        assert_eq!(soul(), "soul.md");
    }

    #[test]
    fn no_path_leaves_the_workspace() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("bot");
        std::fs::create_dir_all(root.join("memory")).unwrap();
        symlink(dir.path(), root.join("up")).unwrap();
        symlink(dir.path().join("absent"), root.join("dangling")).unwrap();
        symlink(root.join("memory"), root.join("notes")).unwrap();
        let layout = Layout::at(&root).unwrap();
        let beside = dir.path().join("x").display().to_string();
        for name in ["../x", "memory/../../x", "..\\x", "~/x", "up/new/x", "dangling", &beside, ""]
        {
            assert!(layout.path(name).is_err(), "{name}");
        }
        let inside = layout.root.join("USER.md").display().to_string();
        for name in ["./USER.md", "notes/new.md", "skills/a/SKILL.md", &inside] {
            assert!(layout.path(name).is_ok(), "{name}");
        }
    }
}
