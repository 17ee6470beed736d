//! The specs and the config, which the coding CLI must leave alone.

use std::path::{Path, PathBuf};

use skillopt_store::text::digest;
use skillopt_store::{Error, Result};

use super::event::{Event, Inputs};
use super::record::Record;
use super::task::Task;
use crate::Project;
use crate::checkpoint::{Checkpoints, Objects};

const ARCHIVE: &str = "archive";

pub(super) fn save(project: &Project, spec: &Path, objects: &Objects) -> Result<Inputs> {
    let waiting = project.waiting_specs().unwrap_or_default();
    let files = [project.config_file(), spec.into()].into_iter().chain(waiting);
    let saved = files.map(|file| {
        let bytes = std::fs::read(&file).map_err(|e| Error::io("read", &file, &e))?;
        Ok((project.relative(&file).into(), objects.put(&bytes)?))
    });
    saved.collect()
}

/// The inputs that are no longer as they were saved.
pub(super) fn changed(project: &Project, record: &Record) -> Vec<PathBuf> {
    let is_same = |name, id: &str| {
        std::fs::read(project.root().join(name)).is_ok_and(|bytes| digest([bytes]) == id)
    };
    let changed = record.inputs.iter().filter(|(name, id)| !is_same(*name, id));
    changed.map(|(name, _)| name.clone()).collect()
}

/// Lets go of the specs that other runs have finished and archived meanwhile.
pub(super) fn forget_archived(project: &Project, record: &mut Record) {
    for other in project.records().0.iter().filter(|other| other.archived.is_some()) {
        if !project.root().join(&other.start.spec).exists() {
            record.inputs.remove(&other.start.spec);
        }
    }
}

/// Where a finished spec goes. One that lies outside the spec folder stays.
fn place_in_archive(project: &Project, record: &Record) -> Option<PathBuf> {
    let (spec, dir) = (project.root().join(&record.start.spec), project.spec_dir());
    let name = spec.strip_prefix(&dir).ok().filter(|name| !name.starts_with(ARCHIVE))?;
    project.config.spec.auto_archive_done.then(|| dir.join(ARCHIVE).join(name))
}

/// Whether the run passed, was cut off before it could archive its spec, and nothing has changed.
pub(super) fn only_lacks_archiving(project: &Project, record: &Record) -> bool {
    let is_as_checked = || {
        let now = Checkpoints::of(&project.working_in(&record.start.workspace)).take();
        now.ok() == record.attempt().check.as_ref().map(|check| check.checkpoint.clone())
    };
    record.is_done()
        && record.archived.is_none()
        && place_in_archive(project, record).is_some()
        && changed(project, record).is_empty()
        && is_as_checked()
}

impl Task<'_> {
    /// Moves a finished spec out of the spec folder.
    pub(super) fn archive(&mut self) -> Result<()> {
        let Some(place) = place_in_archive(&self.project, &self.record) else { return Ok(()) };
        let (spec, to) = (self.project.root().join(&self.record.start.spec), unused(place)?);
        std::fs::rename(&spec, &to).map_err(|e| Error::io("move", &spec, &e))?;
        self.log(Event::Archived { to: self.project.relative(&to).into() })
    }
}

/// `wanted` or, if that is taken, the same with a number. Its folder is made.
fn unused(wanted: PathBuf) -> Result<PathBuf> {
    make_folder_of(&wanted)?;
    let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
    let ending =
        wanted.extension().map(|e| format!(".{}", e.to_string_lossy())).unwrap_or_default();
    let numbered = (2..).map(|number| wanted.with_file_name(format!("{stem}-{number}{ending}")));
    Ok([wanted.clone()].into_iter().chain(numbered).find(|path| !path.exists()).unwrap_or_default())
}

pub(super) fn make_folder_of(file: &Path) -> Result<()> {
    let dir = file.parent().unwrap_or(file);
    std::fs::create_dir_all(dir).map_err(|e| Error::io("create", dir, &e))
}
