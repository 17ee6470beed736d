//! How far each source has been read. Losing this costs time, and no case.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skillopt_store::fs::{self, Lock};

use crate::{Error, Result};

const FORMAT: u64 = 1;

pub(super) type Cursor = Box<RawValue>;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    v: u64,
    #[serde(default)]
    cursors: T,
}

/// The cursors of a workspace, and the right to import into it.
pub(super) struct Cursors {
    path: PathBuf,
    cursors: BTreeMap<String, Cursor>,
    changed: bool,
    _lock: Lock,
}

impl Cursors {
    pub fn lock(dir: &Path) -> Result<Self> {
        let lock = crate::case::lock_imports(dir)?;
        let path = dir.join("import.json");
        let bytes = match std::fs::read(&path) {
            Err(e) if e.kind() == io::ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|e| Error::io("read", &path, &e))?,
        };
        let cursors = match serde_json::from_slice::<Stored<Option<&RawValue>>>(&bytes) {
            Ok(Stored { v, .. }) if v > FORMAT => {
                return Err(Error::newer_format(v, FORMAT).in_file(path));
            }
            Ok(Stored { cursors: Some(raw), .. }) => {
                serde_json::from_str(raw.get()).unwrap_or_default()
            }
            _ => BTreeMap::new(),
        };
        Ok(Self { path, cursors, changed: false, _lock: lock })
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.cursors.get(key)?.get()).ok()
    }

    pub fn set(&mut self, key: String, cursor: Cursor) {
        self.cursors.insert(key, cursor);
        self.changed = true;
    }

    pub fn remove_where(&mut self, is_gone: impl Fn(&str) -> bool) {
        let before = self.cursors.len();
        self.cursors.retain(|key, _| !is_gone(key));
        self.changed |= self.cursors.len() < before;
    }

    pub fn save(&self) -> Result<()> {
        if !self.changed {
            return Ok(());
        }
        fs::write_atomic_with(&self.path, |file| {
            let mut out = BufWriter::new(file);
            serde_json::to_writer(&mut out, &Stored { v: FORMAT, cursors: &self.cursors })?;
            out.flush()
        })
    }
}
