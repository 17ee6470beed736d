//! Files named by their content.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use skillopt_store::text::digest;
use skillopt_store::{Error, ErrorKind, Result};

pub(crate) struct Objects(PathBuf);

impl Objects {
    pub fn at(dir: PathBuf) -> Self {
        Self(dir)
    }

    pub fn path(&self, id: &str) -> PathBuf {
        self.0.join(id)
    }

    /// Does not wait for the disk, which would take minutes for a large workspace. A copy that a
    /// power cut spoiled is noticed when it is read.
    pub fn put(&self, bytes: &[u8]) -> Result<String> {
        let id = digest([bytes]);
        let path = self.path(&id);
        if !path.metadata().is_ok_and(|file| file.len() == bytes.len() as u64) {
            let write = || -> std::io::Result<()> {
                std::fs::create_dir_all(&self.0)?;
                let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
                file.write_all(bytes)?;
                file.persist(&path).map(drop).map_err(|e| e.error)
            };
            write().map_err(|e| Error::io("write", &path, &e))?;
        }
        Ok(id)
    }

    pub fn get(&self, id: &str) -> Result<Vec<u8>> {
        let path = self.path(id);
        std::fs::read(&path).ok().filter(|bytes| digest([bytes]) == id).ok_or_else(|| {
            let kind = if path.exists() { ErrorKind::Invalid } else { ErrorKind::NotFound };
            Error::new(kind, "this part of a checkpoint is damaged, or was cleaned away")
                .in_file(path)
                .with_hint(
                    "start again from the workspace as it is, by giving `spec run` the flag --fresh",
                )
        })
    }

    /// Deletes all objects but `kept`, and gives the bytes freed.
    pub fn keep_only(&self, kept: &HashSet<String>) -> Result<u64> {
        let mut freed = 0;
        for file in std::fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if !kept.contains(&*file.file_name().to_string_lossy()) {
                freed += file.metadata().map_or(0, |file| file.len());
                std::fs::remove_file(file.path())
                    .map_err(|e| Error::io("delete", &file.path(), &e))?;
            }
        }
        Ok(freed)
    }
}
