//! Decides which of the workspace's skills a chat really used.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use skillopt_core::Skill;
use skillopt_core::import::Versions;
use skillopt_store::text::digest;

use crate::adapter::SkillSearch;
use crate::environment::expand;
use crate::store::Kind;
use crate::{Host, Load, SkillUse, Store};

/// The workspace's skills. They are known by their index.
pub(super) struct Catalog<'a> {
    pub skills: &'a [Skill],
    pub versions: Vec<Versions<'a>>,
    /// By folder, and by file for the sake of commands.
    by_path: HashMap<&'a Path, usize>,
    by_name: HashMap<String, Vec<usize>>,
    /// The keys of their names without any `plugin:`.
    short_names: HashSet<String>,
    /// The same of the excluded ones.
    excluded: BTreeSet<String>,
    always_loaded: OnceLock<Vec<usize>>,
    /// Following a path's links takes a system call for each of its parts.
    real_paths: Mutex<HashMap<OsString, Option<PathBuf>>>,
}

/// What a use of a skill turns out to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Ours(usize),
    /// A skill of another project or of a plugin that the workspace lacks, whatever its name.
    Other,
    /// Words that only looked like a skill's name.
    Nothing,
}

/// Hosts turn a skill's name into a command by changing its letter case and hyphens.
fn plain(name: &str) -> String {
    name.rsplit('/').next().unwrap_or(name).to_lowercase().replace('_', "-")
}

fn key(name: &str) -> String {
    digest([plain(name)])
}

fn short_key(name: &str) -> String {
    key(name.rsplit(':').next().unwrap_or(name))
}

/// The name under which the workspace would list `skill`, if that has a prefix: `plugin:name`.
fn prefixed(skill: &SkillUse) -> Option<String> {
    // The path names the plugin even when an update has removed that version.
    let in_path = || {
        let folder = skill.folder.as_deref()?.to_str()?;
        match folder.split_once("/plugins/cache/") {
            Some((_, rest)) => rest.split('/').nth(1),
            None => folder.split_once("/extensions/")?.1.split('/').next(),
        }
    };
    let plugin = skill.plugin.as_deref().or_else(in_path)?;
    Some(format!("{}:{}", plugin.trim_start_matches('/'), skill.name))
}

impl<'a> Catalog<'a> {
    pub fn new(skills: &'a [Skill], excluded: &[String]) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, skill) in skills.iter().enumerate().filter(|(_, it)| !it.is_instruction_file())
        {
            by_name.entry(key(skill.name())).or_default().push(index);
        }
        let paths =
            |(index, skill): (usize, &'a Skill)| [(skill.dir(), index), (skill.file(), index)];
        Self {
            skills,
            versions: skills.iter().map(Versions::of).collect(),
            by_path: skills.iter().enumerate().flat_map(paths).collect(),
            by_name,
            short_names: skills.iter().map(|skill| short_key(skill.name())).collect(),
            excluded: excluded.iter().map(|name| short_key(name)).collect(),
            always_loaded: OnceLock::new(),
            real_paths: Mutex::default(),
        }
    }

    /// A note of `name`, if no skill has it. It is a digest, since the name may be a word of chat.
    pub fn lacks(&self, name: &str) -> Option<String> {
        Some(key(name)).filter(|key| !self.has_now(key))
    }

    /// Whether a skill has come that [`Self::lacks`] gave this note of.
    pub fn has_now(&self, note: &str) -> bool {
        self.short_names.contains(note)
    }

    /// Whether a skill of this name is excluded. One of another project is taken for the same.
    pub fn excludes(&self, name: &str) -> bool {
        !self.excluded.is_empty() && self.excluded.contains(&short_key(name))
    }

    /// Identifies the excluded skills and the instruction files, if there are any. When they change,
    /// the same chats give other cases.
    pub fn exclusions(&self) -> Option<String> {
        let files = self.skills.iter().take_while(|it| it.is_instruction_file()).map(Skill::name);
        let names: Vec<_> = self.excluded.iter().map(String::as_str).chain(files).collect();
        (!names.is_empty()).then(|| digest(names))
    }

    /// Whether any turn that uses no skill can be a case.
    pub fn has_instruction_file(&self) -> bool {
        self.skills.first().is_some_and(Skill::is_instruction_file)
    }

    /// The instruction file that steered `host` in `cwd`. A copy's chats all count as the project's.
    pub fn instruction_file(&self, cwd: Option<&Path>, host: Host, store: &Store) -> Option<usize> {
        let files = self.skills.iter().take_while(|it| it.is_instruction_file()).enumerate();
        let steers =
            |name: &&str| files.clone().find_map(|(at, it)| Some((at, it.steers_as(name)?)));
        let (index, project) = host.adapter().instruction_files().iter().find_map(steers)?;
        let Kind::Installed { home } = &store.kind else { return Some(index) };
        let place = Place { host, root: &store.root, home, catalog: self };
        let usual = host.project_folder().is_none().then(|| store.root.join("workspace"));
        let folder = cwd.or(usual.as_deref()).and_then(|folder| place.existing(folder))?;
        folder.starts_with(project).then_some(index)
    }

    /// The skill with exactly this name in the workspace.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.skills.iter().position(|skill| skill.name() == name)
    }

    /// The skills that `host` puts into every prompt.
    pub fn always_loaded(&self, host: Host) -> &[usize] {
        if !host.facts().has_always_loaded_skills {
            return &[];
        }
        let is_always = |&index: &usize| self.skills[index].is_always_loaded();
        self.always_loaded.get_or_init(|| (0..self.skills.len()).filter(is_always).collect())
    }

    /// Finds a skill that `host` used while it worked in `cwd`.
    pub fn find(&self, skill: &SkillUse, cwd: Option<&Path>, host: Host, store: &Store) -> Found {
        let listed = prefixed(skill).and_then(|name| self.index_of(&name));
        if let Some(index) = listed.filter(|&index| self.skills[index].is_in_plugin()) {
            return Found::Ours(index);
        }
        let found = match &store.kind {
            Kind::Installed { home } => {
                let place = Place { host, root: &store.root, home, catalog: self };
                let folder = place.real_folder(skill, cwd).or_else(|| place.command(skill, cwd));
                folder
                    .map(|real| self.by_path.get(&*real).map_or(Found::Other, |&i| Found::Ours(i)))
            }
            Kind::Copied | Kind::Loose => listed.or_else(|| self.named(skill)).map(Found::Ours),
        };
        found.unwrap_or(if skill.load == Load::Mentioned { Found::Nothing } else { Found::Other })
    }

    fn real(&self, path: &Path) -> Option<PathBuf> {
        let mut known = self.real_paths.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(path.into()).or_insert_with(|| path.canonicalize().ok()).clone()
    }

    /// Where two skills share a name, the category has to match too.
    fn named(&self, skill: &SkillUse) -> Option<usize> {
        match self.by_name.get(&key(&skill.name))?.as_slice() {
            [only] => Some(*only),
            several => several.iter().copied().find(|&index| {
                let name = self.skills[index].name();
                skill.folder.as_ref().map_or(name == skill.name, |folder| folder.ends_with(name))
            }),
        }
    }
}

/// A host on this machine.
struct Place<'a> {
    host: Host,
    root: &'a Path,
    home: &'a Path,
    catalog: &'a Catalog<'a>,
}

impl Place<'_> {
    fn real_folder(&self, skill: &SkillUse, cwd: Option<&Path>) -> Option<PathBuf> {
        let has_projects = self.host.project_folder().is_some();
        let given = skill.folder.as_deref().and_then(|folder| self.existing(folder));
        // A path that is gone was a deleted project's, or else that of the host's own sandbox.
        if given.is_some() || skill.plugin.is_some() || (skill.folder.is_some() && has_projects) {
            return given;
        }
        let cwd = cwd.and_then(|cwd| self.existing(cwd));
        let known = self.catalog.named(skill).map(|index| &self.catalog.skills[index]);
        self.search_path(cwd.as_deref()).into_iter().find_map(|skills| {
            let named = [skill.name.clone(), plain(&skill.name)].map(|name| skills.join(name));
            named.into_iter().find_map(|folder| self.catalog.real(&folder)).or_else(|| {
                // It may be in a category's folder.
                let (folder, skills) = (known?.dir(), self.catalog.real(&skills)?);
                folder.starts_with(skills).then(|| folder.to_owned())
            })
        })
    }

    /// The file of a Claude Code command, whose path no transcript gives.
    fn command(&self, skill: &SkillUse, cwd: Option<&Path>) -> Option<PathBuf> {
        if !self.host.facts().has_commands || skill.folder.is_some() {
            return None;
        }
        let name =
            prefixed(skill).map_or_else(|| skill.name.clone(), |name| name.replace(':', "/"));
        let cwd = cwd.and_then(|cwd| self.existing(cwd));
        let file = |skills: &PathBuf| skills.with_file_name("commands").join(format!("{name}.md"));
        self.search_path(cwd.as_deref()).iter().find_map(|skills| self.catalog.real(&file(skills)))
    }

    /// The folders in which the host looks for a skill's name, in its own order.
    fn search_path(&self, cwd: Option<&Path>) -> Vec<PathBuf> {
        self.host.adapter().skill_folders(&SkillSearch { root: self.root, home: self.home, cwd })
    }

    /// Where a path of the transcript really is today. Its home may have been moved or mounted
    /// elsewhere since, and its git worktree removed.
    fn existing(&self, path: &Path) -> Option<PathBuf> {
        let path = expand(path, self.home);
        if path.is_absolute()
            && let Some(real) = self.catalog.real(&path)
        {
            return Some(real);
        }
        let text = path.to_str()?.replace('\\', "/");
        if let Some((project, rest)) = text.split_once("/.claude/worktrees/") {
            return self.existing(
                &Path::new(project).join(rest.split_once('/').map_or("", |(_, rest)| rest)),
            );
        }
        let within_home = match text.split_once('/')? {
            ("", rest) if rest.starts_with("root/") => &rest["root/".len()..],
            (_, rest) => {
                ["home/", "Users/"]
                    .iter()
                    .find_map(|homes| rest.strip_prefix(homes)?.split_once('/'))?
                    .1
            }
        };
        let homes = [Some(self.home), self.root.parent()];
        homes.into_iter().flatten().find_map(|home| self.catalog.real(&home.join(within_home)))
    }
}
