//! Follows a long command line by line, and ends it if it falls silent.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::{Group, MAX_OUTPUT_BYTES, OUTPUT_GRACE, Run};

/// Where a line was printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Err,
}

/// How a watched command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// By itself.
    Exited(ExitStatus),
    /// It printed nothing for too long, and was ended.
    Silent,
    /// It ran past its time-out, and was ended.
    Late,
}

impl Run<'_> {
    /// Runs the command and gives each line that it prints to `visit`. It is ended, with all that
    /// it started, at its time-out, after `idle` without output, or if this process is killed.
    pub async fn watch(
        &self,
        idle: Duration,
        visit: impl FnMut(Stream, &str),
    ) -> std::io::Result<Ending> {
        let mut child = self.spawn()?;
        let (group, _warden) = (Group(child.id()), spawn_reaper(child.id()));
        let mut notice = Notice(child.id());
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (visit, heard) = (std::cell::RefCell::new(visit), Notify::new());
        let feed = async {
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(self.stdin).await;
            }
        };
        let mut pipes = std::pin::pin!(async {
            let stdout = lines(stdout, &heard, |line| visit.borrow_mut()(Stream::Out, line));
            let stderr = lines(stderr, &heard, |line| visit.borrow_mut()(Stream::Err, line));
            tokio::join!(feed, stdout, stderr);
        });
        let silence = async { while timeout(idle, heard.notified()).await.is_ok() {} };
        let mut is_drained = false;
        let exit = async {
            tokio::select! {
                () = &mut pipes => { is_drained = true; child.wait().await }
                status = child.wait() => status,
            }
        };
        let ending = tokio::select! {
            status = exit => Ending::Exited(status?),
            () = silence => Ending::Silent,
            () = tokio::time::sleep(self.timeout) => Ending::Late,
        };
        notice.give();
        let _ = timeout(OUTPUT_GRACE, child.wait()).await;
        drop(group);
        if !is_drained {
            let _ = timeout(OUTPUT_GRACE, pipes).await;
        }
        Ok(ending)
    }
}

/// Asks a group to end before it is made to. An agent runs its tools in groups of their own, which
/// only it can end.
struct Notice(Option<u32>);

impl Notice {
    fn give(&mut self) {
        let _group = self.0.take();
        #[cfg(unix)]
        if let Some(pid) = _group.and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(pid, rustix::process::Signal::TERM);
        }
    }
}

impl Drop for Notice {
    /// The watch was dropped, as it is on Ctrl-C.
    fn drop(&mut self) {
        if self.0.is_some() {
            self.give();
            std::thread::sleep(Duration::from_millis(300));
        }
    }
}

/// A member of the group that ends it when its input closes, which is when this process dies. A
/// killed process runs no destructors, and its agent would go on editing files.
fn spawn_reaper(group: Option<u32>) -> Option<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0"]);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    #[cfg_attr(not(unix), expect(unused_variables))]
    let group = group.filter(|_| cfg!(unix))?;
    #[cfg(unix)]
    command.process_group(group as i32);
    command.spawn().ok()
}

/// A line longer than [`MAX_OUTPUT_BYTES`] comes in pieces.
async fn lines(pipe: Option<impl AsyncRead + Unpin>, heard: &Notify, mut visit: impl FnMut(&str)) {
    let Some(mut pipe) = pipe else { return };
    let (mut chunk, mut line) = (vec![0; 16 << 10], Vec::new());
    let mut flush = |line: &mut Vec<u8>| {
        visit(String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']));
        line.clear();
    };
    while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
        heard.notify_one();
        for piece in chunk[..read].split_inclusive(|&byte| byte == b'\n') {
            line.extend(piece);
            if piece.ends_with(b"\n") || line.len() as u64 > MAX_OUTPUT_BYTES {
                flush(&mut line);
            }
        }
    }
    if !line.is_empty() {
        flush(&mut line);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    use super::*;

    async fn sh(script: &str, idle: f64, limit: f64) -> (Ending, Vec<(Stream, String)>) {
        let argv = ["sh", "-c", script].map(String::from);
        let timeout = Duration::from_secs_f64(limit);
        let run = Run { argv: &argv, dir: Path::new("/"), env: &[], stdin: b"in\r\n", timeout };
        let mut seen = Vec::new();
        let visit = |stream, line: &str| seen.push((stream, line.to_owned()));
        (run.watch(Duration::from_secs_f64(idle), visit).await.expect("the script starts"), seen)
    }

    #[tokio::test]
    async fn lines_come_with_their_stream_whatever_is_left_running() {
        let (ending, mut seen) = sh("cat; sleep 600 & printf oops >&2; exit 3", 60.0, 60.0).await;
        seen.sort_by(|a, b| a.1.cmp(&b.1));
        assert_eq!(seen, [(Stream::Out, "in".into()), (Stream::Err, "oops".into())]);
        assert!(matches!(ending, Ending::Exited(status) if status.code() == Some(3)));
    }

    #[tokio::test]
    async fn silence_and_lateness_are_told_apart() {
        assert_eq!(sh("sleep 600", 0.1, 60.0).await.0, Ending::Silent);
        assert_eq!(sh("while echo .; do sleep 0.05; done", 60.0, 0.2).await.0, Ending::Late);
    }
}
