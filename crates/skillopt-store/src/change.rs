//! Changes files, and undoes that, without writing over what someone else has done meanwhile.
//!
//! A [`Change`] says what one file holds before and after. A [`FileChange`] has the bytes, for work
//! that is undone by the same process. A [`StoredChange`] names [`Versions`], and can go into a
//! journal before the file is touched: after a crash, [`Versions::state`] tells how far it got. An
//! undo is the reversed change, and can be undone in turn.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text::digest;
use crate::{Error, ErrorKind, Result, fs};

/// What a file holds before and after. `None` is no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change<F, V> {
    /// Which file it is.
    pub file: F,
    /// What it holds before.
    pub before: Option<V>,
    /// What it holds after.
    pub after: Option<V>,
}

/// A change with the file's path and bytes.
pub type FileChange = Change<PathBuf, Vec<u8>>;

/// A change with the caller's name for the file, and the names of two [`Versions`].
pub type StoredChange = Change<String, String>;

/// How a file stands to a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It is as it was before.
    Before,
    /// It is as the change leaves it.
    After,
    /// Someone else has changed it.
    Conflict,
}

impl<F, V: PartialEq> Change<F, V> {
    /// Whether it leaves the file as it is.
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    fn state(&self, now: &Option<V>) -> State {
        match now {
            now if *now == self.before => State::Before,
            now if *now == self.after => State::After,
            _ => State::Conflict,
        }
    }
}

impl FileChange {
    /// Makes the change, if the file is as it was before.
    pub fn apply(&self) -> Result<()> {
        self.go_to(self.after.as_deref(), State::Before)
    }

    /// Takes the change back, if the file is as it left it.
    pub fn undo(&self) -> Result<()> {
        self.go_to(
            self.before.as_deref(),
            if self.is_empty() { State::Before } else { State::After },
        )
    }

    fn go_to(&self, bytes: Option<&[u8]>, from: State) -> Result<()> {
        let check = || match self.state(&read(&self.file)?) == from {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Conflict, "it has just been changed")
                .in_file(&self.file)
                .with_hint("run the command again")),
        };
        check()?;
        let Some(bytes) = bytes else { return fs::remove(&self.file) };
        create_folder_of(&self.file)?;
        fs::write_atomic_with(&self.file, |file| {
            file.write_all(bytes)?;
            file.sync_all()?;
            // Hosts and editors take no lock of ours, so look again as late as can be.
            check().map_err(io::Error::other)
        })
    }
}

/// A folder that keeps versions of files, each under the digest of its bytes.
#[derive(Debug, Clone)]
pub struct Versions {
    dir: PathBuf,
}

impl Versions {
    /// The versions in `dir`, which the caller creates and locks.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// Keeps both versions of `file`, and gives the change from one to the other.
    pub fn record(
        &self,
        file: String,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
    ) -> Result<StoredChange> {
        Ok(Change { file, before: self.keep(before)?, after: self.keep(after)? })
    }

    /// The change that undoes `change` in a file that holds `now`. That is kept too, so that not
    /// even undoing by force loses anything.
    pub fn reverse(&self, change: StoredChange, now: Option<&[u8]>) -> Result<StoredChange> {
        Ok(Change { file: change.file, before: self.keep(now)?, after: change.before })
    }

    /// How a file that holds `now` stands to `change`.
    pub fn state(change: &StoredChange, now: Option<&[u8]>) -> State {
        change.state(&now.map(|bytes| digest([bytes])))
    }

    /// What `change` puts in its file. It is an error if that version is lost or damaged.
    pub fn after(&self, change: &StoredChange) -> Result<Option<Vec<u8>>> {
        let Some(name) = &change.after else { return Ok(None) };
        let path = self.dir.join(name);
        let bytes = fs::read_small(&path)?;
        if digest([&bytes]) != *name {
            let error = Error::invalid("this stored version is damaged");
            return Err(error.in_file(path).with_hint("restore it from a backup"));
        }
        Ok(Some(bytes))
    }

    fn keep(&self, bytes: Option<&[u8]>) -> Result<Option<String>> {
        let Some(bytes) = bytes else { return Ok(None) };
        let name = digest([bytes]);
        fs::write_atomic(&self.dir.join(&name), bytes)?;
        Ok(Some(name))
    }
}

/// The bytes at `path`, or `None` if there is no file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read_small(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        // Writing would put a file in the link's place.
        Err(_) if path.is_symlink() => Err(Error::invalid("it is a link that leads nowhere")
            .in_file(path)
            .with_hint("repair or remove the link")),
        found => Ok(found.ok()),
    }
}

/// Puts `bytes` at `path` in one step, making its folder if need be. `None` removes the file.
pub fn write(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    let Some(bytes) = bytes else { return fs::remove(path) };
    create_folder_of(path)?;
    fs::write_atomic(path, bytes)
}

fn create_folder_of(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).map_err(|e| Error::io("create", folder, &e))
}

/// Fails if `path` cannot be replaced, or if its owner has made it read-only, which an atomic write
/// would not notice.
pub fn check_allowed(path: &Path) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    if real.metadata().is_ok_and(|it| it.permissions().readonly()) {
        let hint = "make it writable if it may change; nothing was changed";
        return Err(Error::invalid("it is read-only").in_file(real).with_hint(hint));
    }
    fs::check_writable(&real)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_change_nor_its_undo_writes_over_someone_else() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("new/file");
        let change = FileChange { file: file.clone(), before: None, after: Some(b"ours".into()) };
        change.apply().unwrap();
        change.undo().unwrap();
        assert!(!file.exists());

        std::fs::write(&file, "theirs").unwrap();
        for refused in [change.apply(), change.undo()] {
            assert_eq!(refused.unwrap_err().kind(), ErrorKind::Conflict);
        }
        assert_eq!(std::fs::read(&file).unwrap(), b"theirs");
    }

    #[test]
    fn a_forced_undo_keeps_what_it_replaces_and_restores_no_damaged_version() {
        let dir = tempfile::tempdir().unwrap();
        let versions = Versions::new(dir.path());
        let change = versions.record("a".into(), Some(b"old"), Some(b"new")).unwrap();
        assert_eq!(Versions::state(&change, Some(b"theirs")), State::Conflict);

        let undo = versions.reverse(change, Some(b"theirs")).unwrap();
        assert_eq!(versions.after(&undo).unwrap().unwrap(), b"old");
        let redo = versions.reverse(undo.clone(), Some(b"old")).unwrap();
        assert_eq!(versions.after(&redo).unwrap().unwrap(), b"theirs");

        std::fs::write(dir.path().join(undo.after.as_ref().unwrap()), "olf").unwrap();
        assert!(versions.after(&undo).is_err());
    }
}
