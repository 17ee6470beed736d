//! The spec, the config and the test scripts beside it, which the coding CLI must leave alone.

use std::path::{Path, PathBuf};

use skillopt_base::text::digest;
use skillopt_base::{Error, Result, fs};

use super::event::{Event, Inputs};
use super::record::Record;
use super::task::Task;
use crate::checkpoint::Objects;
use crate::{Project, verify};

const ARCHIVE: &str = "archive";

pub(super) fn save(project: &Project, spec: &Path, objects: &Objects) -> Result<Inputs> {
    let dir = project.code_dir();
    let scripts = verify::scripts(project)
        .into_iter()
        .filter(|path| !path.starts_with(&dir) && path.is_file());
    let files = [project.config_file(), spec.into()].into_iter().chain(scripts);
    let saved = files.map(|file| {
        let bytes = std::fs::read(&file).map_err(|e| Error::io("read", &file, &e))?;
        Ok((project.relative(&file).into(), objects.put(&bytes)?))
    });
    saved.collect()
}

/// The inputs that are no longer as they were saved.
pub(super) fn changed<'a>(project: &Project, record: &'a Record) -> Vec<&'a PathBuf> {
    let is_same = |name, id: &str| {
        std::fs::read(project.root().join(name)).is_ok_and(|bytes| digest([bytes]) == id)
    };
    record.inputs.iter().filter(|(name, id)| !is_same(*name, id)).map(|(name, _)| name).collect()
}

/// Puts the inputs back, and says which had changed. It may have been a person's edit, so the
/// changed text is kept in the run's folder.
pub(super) fn restore(
    project: &Project,
    record: &Record,
    objects: &Objects,
) -> Result<Vec<String>> {
    let restored = changed(project, record).into_iter().map(|name| {
        let (file, old) = (project.root().join(name), objects.get(&record.inputs[name])?);
        let mut what = format!("{} was changed, and is put back", name.display());
        if let Ok(new) = std::fs::read(&file) {
            let copy =
                unused(record.dir.join("changed").join(name.file_name().unwrap_or_default()))?;
            fs::write_atomic(&copy, &new)?;
            what += &format!(" (the changed text is in {})", project.relative(&copy).display());
        }
        make_folder_of(&file)?;
        fs::write_atomic(&file, &old).map(|()| what)
    });
    restored.collect()
}

impl Task<'_> {
    pub(super) fn restore_inputs(&self) -> Result<Vec<String>> {
        restore(&self.project, &self.record, &self.checkpoints.objects)
    }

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

fn make_folder_of(file: &Path) -> Result<()> {
    let dir = file.parent().unwrap_or(file);
    std::fs::create_dir_all(dir).map_err(|e| Error::io("create", dir, &e))
}
