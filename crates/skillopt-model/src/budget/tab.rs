//! What a running job has really sent, so that one that is killed is charged no more than that.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::Amount;
use skillopt_store::{Error, Result};

const PREFIX: &str = "ledger-tab-";

/// A file beside the ledger that its job keeps locked. It is rewritten in place and never synced,
/// since that happens for every call.
#[derive(Debug)]
pub(super) struct Tab(NamedTempFile);

impl Tab {
    /// The ledger must be locked, or the new file could be taken for a dead job's.
    pub fn open(dir: &Path) -> Result<Self> {
        let file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(dir);
        let locked = file.and_then(|file| file.as_file().lock().map(|()| file));
        let tab = Self(locked.map_err(|e| Error::io("write in", dir, &e))?);
        tab.write(Amount::default())?;
        Ok(tab)
    }

    pub fn name(&self) -> String {
        name(self.0.path())
    }

    pub fn write(&self, sent: Amount) -> Result<()> {
        // One width, so that each line covers the last.
        let (line, mut file) =
            (format!("{:20} {:20}\n", sent.calls, sent.tokens), self.0.as_file());
        let written = file.rewind().and_then(|()| file.write_all(line.as_bytes()));
        written.map_err(|e| Error::io("write", self.0.path(), &e))
    }
}

/// The tab of a job that ended without settling up.
pub(super) struct Abandoned {
    pub path: PathBuf,
    /// Unknown if the machine went down before the file reached the disk.
    pub sent: Option<Amount>,
}

pub(super) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The tabs in `dir` that nobody holds.
pub(super) fn abandoned(dir: &Path) -> Vec<Abandoned> {
    let paths = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: PathBuf| {
        let (mut file, mut line) = (File::open(&path).ok()?, String::new());
        file.try_lock_shared().ok()?;
        let sent = file.read_to_string(&mut line).ok().and_then(|_| {
            let (calls, tokens) = line.trim().split_once(' ')?;
            Some(Amount { calls: calls.parse().ok()?, tokens: tokens.trim().parse().ok()? })
        });
        Some(Abandoned { path, sent })
    };
    paths.filter(|path| name(path).starts_with(PREFIX)).filter_map(read).collect()
}
