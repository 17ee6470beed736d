//! Copies of the workspace, kept by content beside the runs. Git is not involved, so the user's
//! index, stash and branches stay as they are.

mod changes;
mod names;
mod objects;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillopt_store::{Error, Result, change, fs};
use walkdir::{DirEntry, WalkDir};

use crate::Project;
use crate::test_files::{self, is_repository};
pub(crate) use changes::Edit;
pub use changes::{FileChange, How};
pub(crate) use objects::Objects;

/// Limit: A larger file is left out of a spec run's checkpoints, and cannot be put back.
const MAX_FILE_BYTES: u64 = 20 << 20;
/// What tools keep for themselves. Build folders and virtual environments are known by a marker.
const NOT_SOURCE: [&str; 4] = [".skillopt", "node_modules", "__pycache__", ".tox"];
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The files of the workspace at one time, by their paths with `/`. Tests outside it have
/// paths that start with `..`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Snapshot(BTreeMap<String, Entry>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// Its object, and its permissions.
    File(String, u32),
    Link(PathBuf),
    /// Too large or unreadable. Only a change is noticed.
    Unsaved(String),
    /// A version control system's folder. Only its loss is noticed.
    Repository,
}

impl Snapshot {
    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The paths that differ in `other`, in order.
    pub fn changed<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let paths: BTreeSet<_> = self.0.keys().chain(other.0.keys()).map(String::as_str).collect();
        paths.into_iter().filter(|path| !self.agrees(path, other)).collect()
    }

    /// Takes over what changed from `before` to `after`.
    pub fn adopt(&mut self, before: &Self, after: &Self) {
        before.changed(after).into_iter().for_each(|path| self.copy(path, after));
    }

    /// Makes `path` as it is in `other`.
    pub fn copy(&mut self, path: &str, other: &Self) {
        match other.0.get(path) {
            Some(entry) => self.0.insert(path.into(), entry.clone()),
            None => self.0.remove(path),
        };
    }

    pub fn agrees(&self, path: &str, other: &Self) -> bool {
        self.0.get(path) == other.0.get(path)
    }

    /// Whether there is a copy of it.
    pub fn is_saved(&self, path: &str) -> bool {
        matches!(self.0.get(path), Some(Entry::File(..) | Entry::Link(_)))
    }

    /// Gives `path` the content of this object.
    pub fn put(&mut self, path: &str, object: String) {
        self.0.insert(path.into(), Entry::File(object, 0o644));
    }

    pub fn is_repository(&self, path: &str) -> bool {
        self.0.get(path) == Some(&Entry::Repository)
    }

    pub fn objects(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|entry| match entry {
            Entry::File(id, _) => Some(id.as_str()),
            _ => None,
        })
    }
}

pub(crate) struct Checkpoints {
    pub objects: Objects,
    top: PathBuf,
    project: Project,
    /// The object of each file that was read, while the file keeps its stamp.
    known: HashMap<PathBuf, (String, String)>,
}

impl Checkpoints {
    pub fn of(project: &Project) -> Self {
        Self {
            objects: Objects::at(project.state_dir().join("objects")),
            top: project.code_dir().into(),
            project: project.clone(),
            known: HashMap::new(),
        }
    }

    /// Saves the workspace as it is now, and gives the checkpoint's id.
    pub fn take(&mut self) -> Result<String> {
        let project = &self.project;
        // The workspace may be the project's folder.
        let own = [project.config_file(), project.spec_dir(), project.store()];
        let mut walks = vec![WalkDir::new(&self.top).min_depth(1)];
        let outside = test_files::outside(project).into_iter();
        walks.extend(outside.map(|path| WalkDir::new(path).follow_root_links(false)));
        let is_skipped = |entry: &DirEntry| {
            let has = |marker: &&str| entry.path().join(marker).exists();
            NOT_SOURCE.iter().any(|name| entry.file_name() == *name)
                || own.iter().any(|path| path == entry.path())
                || (entry.file_type().is_dir() && MARKERS.iter().any(has))
        };
        let mut snapshot = Snapshot::default();
        for walk in walks {
            let mut walk = walk.into_iter().filter_entry(|entry| !is_skipped(entry));
            while let Some(found) = walk.next() {
                let Ok(found) = found else { continue };
                if found.file_type().is_dir() && is_repository(found.path()) {
                    walk.skip_current_dir();
                }
                snapshot.0.extend(self.name(found.path()).zip(self.entry(found.path())?));
            }
        }
        self.save(&snapshot)
    }

    /// The way from the workspace's top to `file`.
    pub fn name(&self, file: &Path) -> Option<String> {
        let mut tops = self.top.ancestors().enumerate();
        let (ups, rest) = tops.find_map(|(ups, top)| Some((ups, file.strip_prefix(top).ok()?)))?;
        Some("../".repeat(ups) + &names::as_text(rest).replace(std::path::MAIN_SEPARATOR, "/"))
    }

    /// The workspace as it is now.
    pub fn now(&mut self) -> Result<Snapshot> {
        let id = self.take()?;
        self.load(&id)
    }

    pub fn save(&self, snapshot: &Snapshot) -> Result<String> {
        self.objects.put(serde_json::json!(snapshot).to_string().as_bytes())
    }

    pub fn load(&self, id: &str) -> Result<Snapshot> {
        serde_json::from_slice(&self.objects.get(id)?)
            .map_err(|e| Error::invalid(format!("checkpoint {id} cannot be read: {e}")))
    }

    /// Where `path` is on the disk.
    pub fn place(&self, path: &str) -> PathBuf {
        let mut place = self.top.clone();
        for step in names::as_path(path).components() {
            match step {
                Component::ParentDir => drop(place.pop()),
                step => place.push(step),
            }
        }
        place
    }

    /// What `path` holds in `snapshot`, if there is a copy. A link holds its target.
    pub fn content(&self, path: &str, snapshot: &Snapshot) -> Result<Option<Vec<u8>>> {
        Ok(match snapshot.0.get(path) {
            Some(Entry::File(id, _)) => Some(self.objects.get(id)?),
            Some(Entry::Link(target)) => Some(target.as_os_str().as_encoded_bytes().into()),
            _ => None,
        })
    }

    /// Puts `paths` back as they were `before`, if they are still as they were `after`. Gives
    /// those that it had to leave: someone has changed them since, or there is no copy.
    pub fn revert(
        &mut self,
        paths: &[&str],
        after: &Snapshot,
        before: &Snapshot,
    ) -> Result<Vec<String>> {
        let (mut left, mut paths) = (Vec::new(), paths.to_vec());
        // New files go first, since one may stand where a folder was.
        paths.sort_by_key(|path| before.has(path));
        for path in paths {
            let (file, old) = (self.place(path), before.0.get(path));
            let now = self.entry(&file)?;
            if now.as_ref() == old {
                continue;
            }
            let is_unsaved = [old, now.as_ref()]
                .iter()
                .any(|entry| matches!(entry, Some(Entry::Unsaved(_) | Entry::Repository)));
            let mut folders = file.ancestors().skip(1).take_while(|dir| !self.top.starts_with(dir));
            let is_blocked = folders.any(|dir| dir.is_symlink() || dir.is_file())
                || (now.is_none() && file.read_dir().is_ok_and(|mut files| files.next().is_some()));
            if now.as_ref() != after.0.get(path) || is_unsaved || is_blocked {
                left.push(path.to_owned());
            } else {
                self.write(&file, path, before)?;
            }
        }
        Ok(left)
    }

    /// Python trusts bytecode whose source has the same size and second, so a quick small repair
    /// would be tested without taking effect.
    pub fn drop_bytecode(&self, paths: &[&str]) {
        for source in paths.iter().filter(|path| path.ends_with(".py")).map(|p| self.place(p)) {
            let prefix = format!("{}.", source.file_stem().unwrap_or_default().to_string_lossy());
            let cached = std::fs::read_dir(source.with_file_name("__pycache__"));
            for file in cached.into_iter().flatten().flatten() {
                let name = file.file_name().to_string_lossy().into_owned();
                if name.starts_with(&prefix) && name.ends_with(".pyc") {
                    let _ = std::fs::remove_file(file.path());
                }
            }
        }
    }

    fn entry(&mut self, path: &Path) -> Result<Option<Entry>> {
        let Ok(file) = path.symlink_metadata() else { return Ok(None) };
        if is_repository(path) {
            return Ok(Some(Entry::Repository));
        } else if !file.is_file() {
            return Ok(path.read_link().ok().map(|target| match target.to_str() {
                Some(_) => Entry::Link(target),
                None => Entry::Unsaved(names::as_text(&target)),
            }));
        }
        let stamp = fs::stamp(&file);
        if let Some((_, id)) = self.known.get(path).filter(|(known, _)| *known == stamp) {
            return Ok(Some(Entry::File(id.clone(), mode(&file))));
        }
        let Some(Ok(bytes)) = (file.len() <= MAX_FILE_BYTES).then(|| std::fs::read(path)) else {
            return Ok(Some(Entry::Unsaved(stamp)));
        };
        let id = self.objects.put(&bytes)?;
        // A file that was written just now could be written again within its clock's tick.
        let age = file.modified().ok().and_then(|at| at.elapsed().ok());
        if age.is_some_and(|age| age > Duration::from_secs(2)) {
            self.known.insert(path.into(), (stamp, id.clone()));
        }
        Ok(Some(Entry::File(id, mode(&file))))
    }

    /// Makes `file` what `path` is in `snapshot`.
    pub fn write(&self, file: &Path, path: &str, snapshot: &Snapshot) -> Result<()> {
        let entry = snapshot.0.get(path);
        let failed = |e| Error::io("restore", file, &e);
        let bytes = match entry {
            Some(Entry::File(id, _)) => Some(self.objects.get(id)?),
            _ => None,
        };
        if file.is_symlink() || (file.is_file() && bytes.is_none()) {
            std::fs::remove_file(file).map_err(failed)?;
        } else if file.is_dir() {
            std::fs::remove_dir(file).map_err(failed)?;
        }
        if let Some(bytes) = bytes {
            change::write(file, Some(&bytes))?;
        }
        #[cfg(unix)]
        match entry {
            Some(&Entry::File(_, mode)) => {
                let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
                std::fs::set_permissions(file, permissions).map_err(failed)?;
            }
            Some(Entry::Link(target)) => {
                file.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(failed)?;
                std::os::unix::fs::symlink(target, file).map_err(failed)?
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(unix)]
fn mode(file: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(file) & 0o777
}

#[cfg(not(unix))]
fn mode(_: &Metadata) -> u32 {
    0
}
