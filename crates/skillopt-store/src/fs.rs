//! Files that are whole after a crash and readable by their owner only, and locks.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, ErrorKind, Result};

/// Limit: A larger skill, `SOUL.md`, config, plan or message on stdin is refused.
pub const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Starts the name of a file that an atomic write is still filling.
pub const TEMP_PREFIX: &str = ".skillopt-";

/// How a text file was saved, so that an edited text can be saved the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Saved {
    encoding: &'static Encoding,
    bom: bool,
}

impl Saved {
    /// The bytes of `text` in this form.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = if self.bom { format!("\u{feff}{text}") } else { text.to_owned() };
        // encoding_rs decodes UTF-16, but by design never encodes it.
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
}

/// Decodes UTF-8, or UTF-16 with a byte order mark. Encoding the text again gives the same bytes.
pub fn decode(bytes: &[u8]) -> Result<(String, Saved)> {
    let (encoding, skip) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    match encoding.decode_without_bom_handling_and_without_replacement(&bytes[skip..]) {
        Some(text) if !text.contains('\0') => Ok((text.into(), Saved { encoding, bom: skip > 0 })),
        _ => Err(Error::invalid("it is not UTF-8 or UTF-16 text").with_hint("save it as UTF-8")),
    }
}

/// Reads a file of at most [`MAX_TEXT_BYTES`].
pub fn read_small(path: &Path) -> Result<Vec<u8>> {
    read_limited(File::open(path).map_err(|e| Error::io("read", path, &e))?, path)
}

/// Like [`read_small`], for a stream that errors call `path`. It stops reading at the limit.
pub fn read_limited(input: impl Read, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = input.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes);
    read.map_err(|e| Error::io("read", path, &e))?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        let cause = format!("it is larger than the limit of {} MB", MAX_TEXT_BYTES >> 20);
        return Err(Error::invalid(cause).in_file(path).with_hint("split or shorten it"));
    }
    Ok(bytes)
}

/// Reads a hand-written text file, or gives `None` if there is none.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match read_small(path) {
        Ok(bytes) => Ok(Some(decode(&bytes).map_err(|e| e.in_file(path))?.0)),
        Err(e) if e.kind() == ErrorKind::NotFound => Ok(None),
        Err(e) => Err(e),
    }
}

/// Fails if there is no file at `path`, but one whose name differs in letter case only. A system
/// that minds the case would pass over what Windows and macOS read.
pub fn check_letter_case(path: &Path) -> Result<()> {
    let (Some(dir), Some(name), false) = (path.parent(), path.file_name(), path.exists()) else {
        return Ok(());
    };
    let mut others = fs::read_dir(dir).into_iter().flatten().flatten().map(|it| it.file_name());
    match others.find(|other| other != name && other.eq_ignore_ascii_case(name)) {
        Some(other) => {
            Err(Error::invalid("it is not read, because of the letter case of its name")
                .in_file(dir.join(other))
                .with_hint(format!("rename it to {}", name.display())))
        }
        None => Ok(()),
    }
}

/// Reads one of our own JSON files, or gives `None` if there is none. Its `v` is the version of
/// its format, and one above `known` is an error.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, known: u64) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    let damaged = |e: serde_json::Error| {
        Error::invalid(format!("it is damaged: {e}")).in_file(path).with_hint("fix or remove it")
    };
    let value: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
    match value["v"].as_u64() {
        Some(found) if found > known => Err(Error::newer_format(found, known).in_file(path)),
        _ => serde_json::from_value(value).map(Some).map_err(damaged),
    }
}

/// Writes `value` atomically, as indented JSON.
pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    write_atomic_with(path, |file| {
        let mut bytes = serde_json::to_vec_pretty(value)?;
        bytes.push(b'\n');
        file.write_all(&bytes)
    })
}

/// Creates a folder that only its owner can enter and that git ignores. One that is there already
/// is the user's, and stays as it is.
pub fn create_private_dir(dir: &Path) -> Result<()> {
    let ignore = dir.join(".gitignore");
    // A folder of this name is ours, also if the user made it to hold a marker.
    let is_ours = dir.ends_with(".skillopt");
    if ignore.exists() || (dir.is_dir() && !is_ours && !is_half_made(dir)) {
        return Ok(());
    }
    // Another user's folder keeps its permissions.
    #[cfg(unix)]
    let _ = fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir).map_err(|e| Error::io("create", dir, &e))?;
    write_atomic(&ignore, b"*\n")
}

/// Whether `dir` is as a crash within [`create_private_dir`] leaves it: closed to others, and empty.
fn is_half_made(dir: &Path) -> bool {
    #[cfg(unix)]
    if dir.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0) {
        return false;
    }
    fs::read_dir(dir).is_ok_and(|entries| entries.flatten().all(|entry| is_leftover(&entry)))
}

fn is_leftover(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(TEMP_PREFIX)
        && entry.file_type().is_ok_and(|kind| kind.is_file())
}

/// Removes the copies that killed atomic writes have left in `dir`. The caller holds a lock that
/// keeps running ones out.
pub fn remove_leftovers(dir: &Path) -> Result<()> {
    let entries = match fs::read_dir(dir) {
        Err(e) if e.kind() == io::ErrorKind::NotFound => return Ok(()),
        other => other.map_err(|e| Error::io("list", dir, &e))?,
    };
    let mut leftovers = entries.flatten().filter(is_leftover).map(|entry| entry.path());
    leftovers
        .try_for_each(|path| fs::remove_file(&path).map_err(|e| Error::io("remove", &path, &e)))
}

/// The folder in which an atomic write of `path` takes place.
pub fn real_folder(path: &Path) -> PathBuf {
    folder_of(&fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())).into()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Fails as an atomic write of `path` would in a folder that cannot be written, and changes nothing.
pub fn check_writable(path: &Path) -> Result<()> {
    let folder = real_folder(path);
    let nearest = folder.ancestors().find(|dir| dir.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(nearest).map(drop).map_err(|e| Error::io("write", path, &e))
}

/// Replaces a file in one step, through any link to it, keeping its permissions. A new file is
/// readable by its owner only.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomic_with(path, |file| file.write_all(bytes))
}

/// Like [`write_atomic`], for content that is streamed. If `fill` fails, nothing changes.
pub fn write_atomic_with(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let dir = folder_of(&target);
    let write = || -> io::Result<()> {
        let mut temp = tempfile::Builder::new().prefix(TEMP_PREFIX).tempfile_in(dir)?;
        fill(temp.as_file_mut())?;
        if let Ok(old) = fs::metadata(&target) {
            keep_owner(temp.as_file(), &old);
            temp.as_file().set_permissions(old.permissions())?;
        }
        temp.as_file().sync_all()?;
        temp.persist(&target).map_err(|e| e.error)?;
        // Makes the rename durable. Windows cannot open a folder, and needs no such step.
        let _ = File::open(dir).and_then(|dir| dir.sync_all());
        Ok(())
    };
    write().map_err(|e| Error::io("write", path, &e))
}

/// A job run as root must not take a file away from its user. Others may lack the right to try.
#[cfg(unix)]
fn keep_owner(file: &File, old: &fs::Metadata) {
    use std::os::unix::fs::MetadataExt;
    let _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()));
}

#[cfg(not(unix))]
fn keep_owner(_: &File, _: &fs::Metadata) {}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(e) if e.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", path, &e)),
        _ => Ok(()),
    }
}

/// A path from a config file, where `~` is the home folder and others start at `root`.
pub fn resolve(root: &Path, path: &Path) -> std::path::PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    in_home.map_or_else(|| root.join(path), |(rest, home)| home.join(rest))
}

/// The file of this name in `dir`, in any letter case. Capitals win where there are several.
pub fn in_any_case(dir: &Path, name: &str) -> Option<std::path::PathBuf> {
    let names = fs::read_dir(dir).ok()?.flatten().map(|entry| entry.file_name());
    names.filter(|found| found.eq_ignore_ascii_case(name)).min().map(|found| dir.join(found))
}

/// Text that changes when a file does.
pub fn stamp(file: &fs::Metadata) -> String {
    let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    // A file that replaces another may have the same size, and a time that was copied.
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(file);
    #[cfg(not(unix))]
    let inode = 0;
    format!("{:x}-{:x}-{inode:x}", file.len(), modified.unwrap_or_default().as_nanos())
}

/// Identifies the last 4 KB before `end`, which ties a cache to a file that is only appended to. It
/// leaves the file at `end`.
pub fn fingerprint_before(file: &mut File, end: u64) -> io::Result<String> {
    let mut bytes = vec![0; end.min(4 << 10) as usize];
    file.seek(SeekFrom::Start(end - bytes.len() as u64))?;
    file.read_exact(&mut bytes)?;
    Ok(crate::text::digest([bytes]))
}

/// Opens a file for reading and appending, creating it for its owner only.
pub fn open_private(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path).map_err(|e| Error::io("open", path, &e))
}

/// Appends all of `bytes` or, as on a full disk, none. A new file is readable by its owner only.
pub fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    append_to(&open_private(path)?, bytes, |_| Ok(())).map_err(|e| Error::io("append to", path, &e))
}

/// Like [`append`], where `finish` must succeed too.
pub(crate) fn append_to(
    mut file: &File,
    bytes: &[u8],
    finish: fn(&File) -> io::Result<()>,
) -> io::Result<()> {
    let start = file.metadata()?.len();
    file.write_all(bytes).and_then(|()| finish(file)).inspect_err(|_| {
        let mut added = Vec::new();
        let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut added));
        // Not if someone else has appended meanwhile.
        if read.is_ok() && !added.is_empty() && bytes.starts_with(&added) {
            let _ = file.set_len(start);
        }
    })
}

/// An exclusive lock between processes. It ends when dropped, or when its process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock that the file at `path` stands for.
    pub fn wait(path: &Path) -> Result<Self> {
        let file = open_private(path)?;
        file.lock().map_err(|e| Error::io("lock", path, &e))?;
        Ok(Self(file))
    }

    /// Takes the lock, or gives `None` if someone holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        Self::try_take_file(open_private(path)?, path)
    }

    /// Like [`Lock::try_take`] on a folder itself, which leaves nothing in it. Not every system
    /// can do that.
    pub fn try_take_folder(dir: &Path) -> Result<Option<Self>> {
        Self::try_take_file(File::open(dir).map_err(|e| Error::io("open", dir, &e))?, dir)
    }

    fn try_take_file(file: File, path: &Path) -> Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(e)) => Err(Error::io("lock", path, &e)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is just starting shares the file.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_round_trips() {
        let utf16: Vec<u8> = "\u{feff}技能\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in ["技能\r\n".as_bytes(), "\u{feff}技能\r\n".as_bytes(), &utf16] {
            let (text, saved) = decode(bytes).unwrap();
            assert_eq!(text, "技能\r\n");
            assert_eq!(saved.encode(&text), bytes);
        }
        assert!(decode(b"caf\xe9").is_err());
    }

    #[cfg(unix)]
    #[test]
    fn a_private_folder_that_a_crash_left_half_made_is_finished_and_the_users_is_not() {
        use std::os::unix::fs::PermissionsExt;
        let is_taken_over = |mode, file| {
            let dir = tempfile::tempdir().unwrap();
            fs::set_permissions(dir.path(), fs::Permissions::from_mode(mode)).unwrap();
            fs::write(dir.path().join(file), "").unwrap();
            create_private_dir(dir.path()).unwrap();
            dir.path().join(".gitignore").exists()
        };
        assert!(is_taken_over(0o700, ".skillopt-x"));
        assert!(!is_taken_over(0o700, "mine") && !is_taken_over(0o755, ".skillopt-x"));
    }

    #[test]
    fn a_failed_append_takes_back_its_own_bytes_only() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("log");
        append(&path, b"a").unwrap();
        let file = open_private(&path).unwrap();
        assert!(append_to(&file, b"b", |_| Err(io::ErrorKind::StorageFull.into())).is_err());
        let overtaken = |mut file: &File| file.write_all(b"d").and(Err(io::Error::other("full")));
        assert!(append_to(&file, b"c", overtaken).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"acd");
    }

    #[test]
    fn a_lock_is_exclusive_until_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let held = Lock::wait(&path).unwrap();
        assert!(Lock::try_take(&path).unwrap().is_none());
        drop(held);
        assert!(Lock::try_take(&path).unwrap().is_some());
    }

    #[cfg(unix)]
    #[test]
    fn an_atomic_write_keeps_links_and_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let dir = tempfile::tempdir().unwrap();
        let (real, link) = (dir.path().join("real"), dir.path().join("link"));
        fs::write(&real, "old").unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o664)).unwrap();
        symlink(&real, &link).unwrap();
        write_atomic(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"new");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o664);
    }
}
