//! A throwaway copy of the project, in which the checks can meet another state of the code.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use skillopt_store::{Error, Result};
use tempfile::TempDir;

use crate::checkpoint::{Checkpoints, Snapshot};
use crate::test_files::is_repository;
use crate::{Project, pattern};

/// A package that is installed as editable would be imported from the real workspace. This puts the
/// copy ahead of what is installed, but behind Python's own modules, which `PYTHONPATH` cannot do.
const FIND_COPY: &str = "\
import os, sys
at = next((at for at, it in enumerate(sys.path) if it.endswith('-packages')), len(sys.path))
sys.path[at:at] = os.environ['SKILLOPT_COPY'].split(os.pathsep)
";

pub(super) struct Mirror<'a> {
    project: &'a Project,
    /// The real folder that the copy stands for.
    top: PathBuf,
    copy: PathBuf,
    /// It holds the copy and [`FIND_COPY`].
    dir: TempDir,
}

impl<'a> Mirror<'a> {
    /// Writes the files of `wanted`. What no checkpoint holds, such as installed packages, is linked
    /// in. `now` is the workspace as it is.
    pub fn new(
        project: &'a Project,
        checkpoints: &Checkpoints,
        wanted: &Snapshot,
        now: &Snapshot,
    ) -> Result<Self> {
        let (root, code) = (project.root(), project.code_dir());
        let shared = || root.ancestors().filter(|dir| code.starts_with(dir));
        // A part of a repository may depend on its neighbours.
        let top =
            shared().find(|dir| dir.join(".git").exists()).or(shared().next()).unwrap_or(root);
        let failed = |e| Error::io("copy", root, &e);
        let dir = tempfile::tempdir().map_err(failed)?;
        let copy =
            dir.path().canonicalize().map_err(failed)?.join(top.file_name().unwrap_or_default());
        let mirror = Self { project, top: top.into(), copy, dir };
        std::fs::write(mirror.dir.path().join("sitecustomize.py"), FIND_COPY).map_err(failed)?;

        let saved = |snapshot: &'_ Snapshot| {
            let paths = snapshot.paths().filter(|path| snapshot.is_saved(path));
            Vec::from_iter(paths.map(|path| (path.to_owned(), checkpoints.place(path))))
        };
        let (files, others) = (saved(wanted), saved(now));
        let held: HashSet<_> =
            files.iter().chain(&others).map(|(_, file)| file.as_path()).collect();
        let folders = held.iter().flat_map(|file| file.ancestors().skip(1));
        let folders = folders.chain(root.ancestors()).chain(code.ancestors());
        let folders: BTreeSet<_> = folders.filter(|dir| dir.starts_with(top)).collect();
        // A folder that only the new code has would let Python import it.
        let needed = files.iter().filter_map(|(_, file)| file.parent()).chain([root, code]);
        needed
            .filter(|dir| dir.starts_with(top))
            .try_for_each(|dir| std::fs::create_dir_all(mirror.place(dir)))
            .map_err(failed)?;
        for (path, file) in files.iter().filter(|(_, file)| file.starts_with(top)) {
            checkpoints.write(&mirror.place(file), path, wanted)?;
        }
        for folder in folders.iter().filter(|dir| mirror.place(dir).is_dir()) {
            mirror
                .link_in(folder, &|it| held.contains(it) || folders.contains(it))
                .map_err(failed)?;
        }
        Ok(mirror)
    }

    fn link_in(&self, folder: &Path, is_copied: &dyn Fn(&Path) -> bool) -> std::io::Result<()> {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (real, place) = (entry.path(), self.place(&entry.path()));
            let is_cache = real.ends_with("__pycache__")
                || (real.join("CACHEDIR.TAG").exists() && !real.join("pyvenv.cfg").exists());
            if is_copied(&real) || is_cache || is_repository(&real) || real.ends_with(".skillopt") {
                continue;
            }
            // An install empties this folder first, and must find only links there.
            if real.ends_with("node_modules") && real.is_dir() {
                std::fs::create_dir(&place)?;
                self.link_in(&real, &|it| it.ends_with(".cache") || it.ends_with(".vite"))?;
            } else {
                #[cfg(unix)]
                std::os::unix::fs::symlink(&real, &place)?;
            }
        }
        Ok(())
    }

    /// Where the copy has the `real` file or folder.
    pub fn place(&self, real: &Path) -> PathBuf {
        real.strip_prefix(&self.top).map_or(real.into(), |rest| self.copy.join(rest))
    }

    /// `text` with the copy's paths for the project's.
    pub fn inside(&self, text: &str) -> String {
        // Cargo would take what was built from the copy for the real code's.
        let text = pattern!(r"\bCARGO_TARGET_DIR=|--target-dir[= ]\S+").replace_all(
            text,
            |it: &regex::Captures<'_>| {
                if it[0].starts_with('-') { "" } else { "SKILLOPT_TARGET_DIR=" }
            },
        );
        let own = format!(r"{}\b", regex::escape(&self.top.to_string_lossy()));
        let (own, copy) = (regex::Regex::new(&own), self.copy.to_string_lossy());
        let moved = |found: &regex::Captures<'_>| match text[found.get_match().end()..]
            .starts_with(['-', '.'])
        {
            true => found[0].to_owned(),
            false => copy.to_string(),
        };
        own.map_or(text.to_string(), |own| own.replace_all(&text, moved).into())
    }

    /// An output as the project itself would have given it.
    pub fn outside(&self, output: &str) -> String {
        output.replace(&*self.copy.to_string_lossy(), &self.top.to_string_lossy())
    }

    /// What makes the tools use the copy's code, and run every test that they can.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let code = self.place(self.project.code_dir());
        let given = |name| std::env::var(name).unwrap_or_default();
        let src = Some(code.join("src")).filter(|src| !src.join("__init__.py").exists());
        let given_path = self.inside(&given("PYTHONPATH"));
        let paths = std::env::split_paths(&given_path)
            .filter(|it| it != Path::new(""))
            .chain([self.dir.path().into()]);
        vec![
            (
                "SKILLOPT_COPY",
                std::env::join_paths(src.into_iter().chain([code])).unwrap_or_default(),
            ),
            ("PYTHONPATH", std::env::join_paths(paths).unwrap_or_default()),
            (
                "PYTEST_ADDOPTS",
                format!("{} --continue-on-collection-errors", given("PYTEST_ADDOPTS")).into(),
            ),
            ("UV_NO_SYNC", "1".into()),
            ("CARGO_TARGET_DIR", self.project.build_cache().into()),
        ]
    }
}
