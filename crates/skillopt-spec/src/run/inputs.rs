//! The specs and the config, which the coding CLI must leave alone.

use std::path::{Path, PathBuf};

use skillopt_base::text::digest;
use skillopt_base::{Error, Result};

use super::event::{Event, Inputs};
use super::record::Record;
use super::task::Task;
use crate::Project;
use crate::checkpoint::Objects;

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

impl Task<'_> {
    /// Moves a finished spec out of the spec folder. One that lies elsewhere stays.
    pub(super) fn archive(&mut self) -> Result<()> {
        let (spec, dir) =
            (self.project.root().join(&self.record.start.spec), self.project.spec_dir());
        let Ok(name) = spec.strip_prefix(&dir) else { return Ok(()) };
        if !self.project.config.spec.auto_archive_done || name.starts_with(ARCHIVE) {
            return Ok(());
        }
        let to = unused(dir.join(ARCHIVE).join(name))?;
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
