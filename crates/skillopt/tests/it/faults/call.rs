//! Tells from a system call's registers whether it changes a file, and which.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use libc::user_regs_struct;

use super::ptrace::Thread;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Opens a file that is there, for writing. That changes nothing yet.
    Open,
    Create,
    /// Writes as many bytes as its third argument says.
    Write,
    /// Adds bytes in any other way.
    Fill,
    Rename,
    Remove,
    Sync,
    /// Sets a length, an owner or permissions.
    Set,
}

#[derive(Debug, Clone)]
pub struct Change {
    pub kind: Kind,
    pub path: PathBuf,
}

impl Change {
    /// The change that `thread` is about to make, if any.
    pub fn of(thread: Thread, registers: &user_regs_struct) -> Option<Self> {
        let &user_regs_struct { rdi: a, rsi: b, rdx: c, r10: d, .. } = registers;
        let file = |descriptor: u64| {
            let link = match descriptor as i32 {
                libc::AT_FDCWD => "cwd".into(),
                number => format!("fd/{number}"),
            };
            std::fs::read_link(format!("/proc/{}/{link}", thread.0)).ok()
        };
        let within = |folder, name| Some(file(folder)?.join(text(thread, name)));
        let named = |name| within(libc::AT_FDCWD as u64, name);
        let (kind, path) = match registers.orig_rax as i64 {
            libc::SYS_open => return Self::opening(b as i32, || named(a)),
            libc::SYS_openat => return Self::opening(c as i32, || within(a, b)),
            libc::SYS_mkdir => (Kind::Create, named(a)),
            libc::SYS_mkdirat => (Kind::Create, within(a, b)),
            libc::SYS_link | libc::SYS_symlink => (Kind::Create, named(b)),
            libc::SYS_linkat => (Kind::Create, within(c, d)),
            libc::SYS_symlinkat => (Kind::Create, within(b, c)),
            libc::SYS_write | libc::SYS_pwrite64 => (Kind::Write, file(a)),
            libc::SYS_writev | libc::SYS_pwritev | libc::SYS_fallocate | libc::SYS_sendfile => {
                (Kind::Fill, file(a))
            }
            libc::SYS_copy_file_range => (Kind::Fill, file(c)),
            libc::SYS_rename => (Kind::Rename, named(b)),
            libc::SYS_renameat | libc::SYS_renameat2 => (Kind::Rename, within(c, d)),
            libc::SYS_unlink | libc::SYS_rmdir => (Kind::Remove, named(a)),
            libc::SYS_unlinkat => (Kind::Remove, within(a, b)),
            libc::SYS_fsync | libc::SYS_fdatasync => (Kind::Sync, file(a)),
            libc::SYS_ftruncate | libc::SYS_fchmod | libc::SYS_fchown => (Kind::Set, file(a)),
            libc::SYS_truncate | libc::SYS_chmod | libc::SYS_chown => (Kind::Set, named(a)),
            libc::SYS_fchmodat | libc::SYS_fchownat => (Kind::Set, within(a, b)),
            _ => return None,
        };
        // The kernel says that a name is taken before it looks at the disk.
        path.filter(|path| kind != Kind::Create || !path.exists()).map(|path| Self { kind, path })
    }

    fn opening(flags: i32, path: impl FnOnce() -> Option<PathBuf>) -> Option<Self> {
        let has = |flag| flags & flag == flag;
        let path = (flags & libc::O_ACCMODE != libc::O_RDONLY).then(path)??;
        let kind = match path.exists() {
            _ if has(libc::O_TMPFILE) => Kind::Create,
            false if has(libc::O_CREAT) => Kind::Create,
            false => return None,
            true if has(libc::O_TRUNC) => Kind::Set,
            true => Kind::Open,
        };
        Some(Self { kind, path })
    }
}

fn text(thread: Thread, address: u64) -> OsString {
    // From a whole word on, so that no read reaches into the page after the text.
    let words = (address & !7..).step_by(8).map(|at| thread.word(at));
    let bytes = words.flat_map(u64::to_le_bytes).skip(address as usize % 8);
    OsString::from_vec(bytes.take(libc::PATH_MAX as usize).take_while(|&b| b != 0).collect())
}
