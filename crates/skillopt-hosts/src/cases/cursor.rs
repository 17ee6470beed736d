//! How far a transcript has been read, and whether it has changed since.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillopt_store::fs;
use skillopt_store::text::digest;

use super::attribute::Memory;
use crate::read::{self, Branch, Marks, Start};

/// Less than this is read again rather than remembered.
const MIN_RESUME_OFFSET: u64 = 64 << 10;
/// How many bytes of a file's start, and before the place to resume at, must be as they were.
const CHECKED_BYTES: u64 = 1024;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Cursor {
    pub stamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume: Option<Resume>,
    #[serde(skip_serializing_if = "Marks::is_empty")]
    pub chats: Marks,
    pub memory: Memory,
    /// The skills that were excluded when it was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclusions: Option<String>,
}

/// A turn in the middle of a file that is only appended to.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Resume {
    offset: u64,
    check: String,
    branch: Branch,
}

impl Resume {
    pub fn at(path: &Path, offset: u64, mut branch: Branch) -> Option<Self> {
        branch.retain(|(start, _)| *start < offset);
        (offset >= MIN_RESUME_OFFSET)
            .then(|| Some(Self { offset, check: check(path, offset).ok()?, branch }))?
    }
}

impl Cursor {
    /// Where to go on reading: at the start, if the file is no longer the one that was read.
    pub fn start(&mut self, path: &Path) -> Start {
        let marks = std::mem::take(&mut self.chats);
        match self
            .resume
            .take()
            .filter(|at| check(path, at.offset).is_ok_and(|now| now == at.check))
        {
            Some(Resume { offset, branch, .. }) => Start { offset, branch, marks },
            None => {
                self.memory.loaded.clear();
                Start { marks, ..Start::default() }
            }
        }
    }
}

fn check(path: &Path, offset: u64) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut parts = [[0; CHECKED_BYTES as usize]; 2];
    file.read_exact(&mut parts[0])?;
    file.seek(SeekFrom::Start(offset.saturating_sub(CHECKED_BYTES)))?;
    file.read_exact(&mut parts[1])?;
    Ok(digest(parts))
}

/// A text that changes when the transcript does, and its size. Nothing is opened.
pub(super) fn stamp(path: &Path) -> io::Result<(String, u64)> {
    let file = path.metadata()?;
    // While a host runs, all that is new may be in its database's log.
    let log = read::is_database(path)
        .then(|| read::beside(&path.canonicalize().ok()?, "-wal").metadata().ok());
    Ok(match log.flatten() {
        Some(log) => (format!("{} {}", fs::stamp(&file), fs::stamp(&log)), file.len() + log.len()),
        None => (fs::stamp(&file), file.len()),
    })
}
