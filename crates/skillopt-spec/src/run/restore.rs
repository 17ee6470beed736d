//! The one place where files are put back. Nothing tells what the coding CLI wrote from what a
//! person saved at the same time, so a copy of each file is kept first, and the trail says where.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use skillopt_store::{Error, Result, fs};

use super::event::{Event, Turn};
use super::inputs;
use super::record::Record;
use crate::checkpoint::{Checkpoints, Snapshot};
use crate::verify::{Breach, Guard, Hold};
use crate::{Project, Spec};

/// In a run's folder. `spec clean` leaves it alone.
pub(super) const KEPT: &str = "kept";

pub(super) struct Restorer<'a> {
    pub project: &'a Project,
    pub record: &'a mut Record,
    pub checkpoints: &'a mut Checkpoints,
}

impl Restorer<'_> {
    /// Makes `paths` as they are in `wanted`, and gives those that had to stay.
    pub fn put_back(&mut self, paths: &[&str], wanted: &Snapshot) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let (now, mut copies) = (self.checkpoints.now()?, Copies::new(self.project, self.record));
        for path in paths.iter().filter(|path| !now.agrees(path, wanted)) {
            if let Some(bytes) = self.checkpoints.content(path, &now)? {
                copies.add(&self.checkpoints.place(path), &bytes)?;
            }
        }
        copies.log(self.record)?;
        let left = self.checkpoints.revert(paths, &now, wanted)?;
        self.checkpoints.drop_bytecode(paths);
        Ok(left)
    }

    /// Takes back what `turns` changed, and gives the files that were changed again since, which
    /// stay.
    pub fn undo(&mut self, turns: &[Turn]) -> Result<Vec<String>> {
        let now = self.checkpoints.now()?;
        let (mut wanted, mut left) = (now.clone(), BTreeSet::new());
        for turn in turns.iter().rev() {
            let before = self.checkpoints.load(&turn.before)?;
            let after = self.checkpoints.load(&turn.after)?;
            for path in before.changed(&after) {
                if wanted.agrees(path, &after) || wanted.agrees(path, &before) {
                    wanted.copy(path, &before);
                    left.remove(path);
                } else {
                    left.insert(path.to_owned());
                }
            }
        }
        left.extend(self.put_back(&now.changed(&wanted), &wanted)?);
        Ok(left.into_iter().collect())
    }

    /// Puts back the specs and the config, and gives those that had changed.
    pub fn inputs(&mut self) -> Result<Vec<PathBuf>> {
        let (root, changed) = (self.project.root(), inputs::changed(self.project, self.record));
        let mut copies = Copies::new(self.project, self.record);
        for file in changed.iter().map(|name| root.join(name)).filter(|file| file.exists()) {
            copies.add(&file, &std::fs::read(&file).map_err(|e| Error::io("read", &file, &e))?)?;
        }
        copies.log(self.record)?;
        for name in &changed {
            let old = self.checkpoints.objects.get(&self.record.inputs[name])?;
            inputs::make_folder_of(&root.join(name))?;
            fs::write_atomic(&root.join(name), &old)?;
        }
        Ok(changed)
    }

    /// Puts back the specs, the config and the tests, and says what had been done to them.
    pub fn tampering(&mut self) -> Result<Vec<Breach>> {
        let inputs = self.inputs()?.into_iter().map(|name| name.display().to_string());
        let mut found: Vec<_> =
            inputs.map(|path| Breach { what: format!("{path} was changed"), path }).collect();
        for guard in guards(self.record, self.checkpoints)? {
            let now = self.checkpoints.now()?;
            let breaches = guard.breaches(self.project, self.checkpoints, &now)?;
            let paths: Vec<_> = breaches.iter().map(|breach| breach.path.as_str()).collect();
            self.put_back(&paths, &guard.snapshot)?;
            found.extend(breaches);
        }
        found.dedup();
        Ok(found)
    }

    /// The files from before the run that are destroyed since `before`, if that is a bulk change
    /// which nobody allowed. A whole repository always is one.
    pub fn destroyed(&self, before: &Snapshot, now: &Snapshot) -> Result<Vec<String>> {
        let (limit, changed) = (self.project.config.executor.bulk_files, before.changed(now));
        let is_history_lost = changed.iter().any(|path| before.is_repository(path));
        if self.record.leave.bulk || (changed.len() < limit && !is_history_lost) {
            return Ok(Vec::new());
        }
        let origin = self.checkpoints.load(&self.record.baselines.origin)?;
        let mut destroyed = Vec::new();
        for path in changed.into_iter().filter(|path| origin.has(path)) {
            if self.checkpoints.edit(path, before, now)?.destroys() {
                destroyed.push(path.to_owned());
            }
        }
        let is_bulk =
            destroyed.len() >= limit || destroyed.iter().any(|path| before.is_repository(path));
        Ok(if is_bulk { destroyed } else { Vec::new() })
    }
}

/// The checkpoints whose tests must survive. The later goes first, so that a file gets back what
/// the run had added to it.
pub(super) fn guards(record: &Record, checkpoints: &Checkpoints) -> Result<Vec<Guard>> {
    let (baselines, saved) = (&record.baselines, record.inputs.get(&record.start.spec));
    let text = saved.map(|id| checkpoints.objects.get(id)).transpose()?.unwrap_or_default();
    let spec = Spec::parse(&fs::decode(&text)?.0);
    let own = baselines.own_tests.iter().map(|id| (id, Hold::Count));
    let guard = |(id, hold): (&String, _)| {
        let (spec, artefacts) = (spec.clone(), record.artefacts.clone());
        Ok(Guard {
            snapshot: checkpoints.load(id)?,
            hold,
            spec,
            artefacts,
            red: record.red_before.clone(),
            before: checkpoints.load(&baselines.old_tests)?,
        })
    };
    own.chain([(&baselines.old_tests, Hold::Everything)])
        .filter(|_| !record.leave.test_edits)
        .map(guard)
        .collect()
}

/// A new numbered folder of copies, laid out like the project.
struct Copies<'a> {
    project: &'a Project,
    folder: PathBuf,
    files: usize,
}

impl<'a> Copies<'a> {
    fn new(project: &'a Project, record: &Record) -> Self {
        let mut folders = (1..u32::MAX).map(|n| record.dir.join(KEPT).join(n.to_string()));
        Self { project, folder: folders.find(|dir| !dir.exists()).unwrap_or_default(), files: 0 }
    }

    fn add(&mut self, file: &Path, bytes: &[u8]) -> Result<()> {
        let steps = self.project.relative(file).components();
        let name: PathBuf = steps.filter(|step| matches!(step, Component::Normal(_))).collect();
        let mut copy = self.folder.join(name).into_os_string();
        // Under its own name, Jest would run the copy of a test.
        copy.push(".kept");
        inputs::make_folder_of(copy.as_ref())?;
        self.files += 1;
        fs::write_atomic(copy.as_ref(), bytes)
    }

    fn log(self, record: &mut Record) -> Result<()> {
        if self.files > 0 {
            let folder = self.project.relative(&self.folder).into();
            record.log(Event::Kept { files: self.files, folder })?;
        }
        Ok(())
    }
}
