//! Opens another program's database while it runs, without writing a byte or holding it up.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

static ESCAPED: AsciiSet = NON_ALPHANUMERIC.remove(b'/');

/// The file beside the database that ends in `suffix`.
pub fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Opens a database for reading.
///
/// Even a read-only connection creates `-wal` and `-shm` files and writes to the second, so each
/// state that a database can be found in needs its own way in.
pub fn open(path: &Path) -> rusqlite::Result<Connection> {
    let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (logged, shared) = (beside(&path, "-wal").exists(), beside(&path, "-shm").exists());
    let options = match (logged, shared) {
        (true, true) => "readonly_shm=1",
        // A copy: nobody has it open, and the log's index is built in memory.
        (true, false) if cfg!(windows) => "vfs=win32-none",
        (true, false) => "vfs=unix-none",
        (false, _) => "immutable=1",
    };
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), &ESCAPED);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{name}?{options}"), flags)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.busy_timeout(Duration::from_secs(2))?;
    if logged && !shared {
        db.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    Ok(db)
}
