//! Runs a configured command without a shell, within a time and an output limit.

mod find;
mod watch;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::text;
pub use find::find_program;
pub use watch::{Ending, Stream};

/// Set for every agent that we start, so that its hooks do not start us again.
pub const NESTED: &str = "SKILLOPT_NESTED";
/// The variables of such an agent. Under a hook we inherit `CLAUDECODE`, and with that set some
/// releases of Claude Code refuse to start.
pub const NESTED_AGENT: [(&str, &str); 2] = [(NESTED, "1"), ("CLAUDECODE", "")];

/// Limit: A command that prints more is ended, and fails.
pub const MAX_OUTPUT_BYTES: u64 = 4 << 20;
const KEPT_STDERR_BYTES: u64 = 16 << 10;
/// How long output may still arrive after the command has ended.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);

/// One run of a command.
#[derive(Debug)]
pub struct Run<'a> {
    /// The program and its arguments. A relative path starts at `dir`.
    pub argv: &'a [String],
    /// The working folder.
    pub dir: &'a Path,
    /// Variables to add to the environment.
    pub env: &'a [(&'a str, &'a OsStr)],
    /// What the command reads.
    pub stdin: &'a [u8],
    /// When to end the command and all that it started.
    pub timeout: Duration,
}

/// Why a command gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// It could not be started, so trying again is no use.
    #[error("cannot be started: {0}")]
    Start(std::io::Error),
    /// It ran and failed.
    #[error("{0}")]
    Failed(String),
}

/// A command that ran to its end, well or not.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ended {
    /// How it ended.
    pub status: ExitStatus,
    /// What it printed.
    pub stdout: String,
    /// The start of what it printed to stderr.
    pub stderr: String,
}

impl Ended {
    /// Its exit status and its complaint, as one short line.
    pub fn complaint(&self) -> String {
        let said = text::one_line(&text::shorten(&self.stderr, 400));
        format!("ended with {}{}{said}", self.status, if said.is_empty() { "" } else { ": " })
    }
}

/// Ends a command's whole process group, also when the future that runs it is dropped.
struct Group(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(pid) = self.0.and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(pid, rustix::process::Signal::KILL);
        }
    }
}

impl Run<'_> {
    /// Runs the command to its end and gives its stdout.
    pub async fn output(&self) -> Result<String, Failure> {
        let ended = self.ended().await?;
        if ended.status.success() {
            Ok(ended.stdout)
        } else {
            Err(Failure::Failed(ended.complaint()))
        }
    }

    /// Like [`Run::output`], for a command that explains its failures on stdout.
    pub async fn ended(&self) -> Result<Ended, Failure> {
        let mut child = self.spawn().map_err(Failure::Start)?;
        let _group = Group(child.id());
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let status = {
            let feed = async {
                if let Some(mut stdin) = stdin {
                    // A command is free to ignore its input.
                    let _ = stdin.write_all(self.stdin).await;
                }
            };
            let mut pipes = std::pin::pin!(async {
                let stderr = collect(stderr, &mut err, KEPT_STDERR_BYTES);
                let rest = async { Ok(tokio::join!(feed, stderr)) };
                tokio::try_join!(within_limit(stdout, &mut out), rest)
            });
            let finish = async {
                tokio::select! {
                    read = &mut pipes => {
                        if read.is_err() {
                            let _ = child.start_kill();
                        }
                        child.wait().await
                    }
                    status = child.wait() => {
                        // A helper that it left running may hold the pipes open for ever.
                        let _ = tokio::time::timeout(OUTPUT_GRACE, &mut pipes).await;
                        status
                    }
                }
            };
            tokio::time::timeout(self.timeout, finish).await
        };
        let cause = match status {
            Err(_) => format!("did not finish within {} s", self.timeout.as_secs_f64()),
            Ok(Err(e)) => format!("could not be waited for: {e}"),
            Ok(Ok(_)) if out.len() as u64 > MAX_OUTPUT_BYTES => {
                format!("printed more than {} MB", MAX_OUTPUT_BYTES >> 20)
            }
            Ok(Ok(status)) => {
                let [stdout, stderr] = [out, err].map(|b| encoding_rs::UTF_8.decode(&b).0.into());
                return Ok(Ended { status, stdout, stderr });
            }
        };
        Err(Failure::Failed(cause))
    }

    fn spawn(&self) -> std::io::Result<tokio::process::Child> {
        let (program, args) =
            self.argv.split_first().ok_or_else(|| std::io::Error::other("the command is empty"))?;
        // Platforms disagree on whether a relative path starts at the child's folder or ours.
        let has_folder = Path::new(program).components().count() > 1;
        let mut command = tokio::process::Command::new(match has_folder {
            true => self.dir.join(program),
            false => program.into(),
        });
        command.args(args).current_dir(self.dir).envs(self.env.iter().copied()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        command.spawn()
    }
}

/// Reads to the end, or fails at the first byte past [`MAX_OUTPUT_BYTES`].
async fn within_limit(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) -> Result<(), ()> {
    if let Some(pipe) = pipe {
        let _ = pipe.take(MAX_OUTPUT_BYTES + 1).read_to_end(into).await;
    }
    if into.len() as u64 > MAX_OUTPUT_BYTES { Err(()) } else { Ok(()) }
}

/// Keeps the first `limit` bytes and drains the rest, so that the command never blocks on a pipe.
async fn collect(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>, limit: u64) {
    if let Some(mut pipe) = pipe {
        let _ = (&mut pipe).take(limit).read_to_end(into).await;
        let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    async fn sh(script: &str, stdin: &[u8], seconds: f64) -> Result<String, String> {
        let argv = ["sh", "-c", script].map(String::from);
        let timeout = Duration::from_secs_f64(seconds);
        let run = Run { argv: &argv, dir: Path::new("/"), env: &[], stdin, timeout };
        run.output().await.map_err(|e| e.to_string())
    }

    #[tokio::test]
    async fn large_input_is_piped_or_ignored() {
        let input = "x".repeat(1 << 20);
        assert_eq!(sh("cat", input.as_bytes(), 60.0).await.unwrap(), input);
        assert_eq!(sh("echo hi", input.as_bytes(), 60.0).await.unwrap(), "hi\n");
    }

    #[tokio::test]
    async fn failures_say_why() {
        let failed = sh("echo 0.5; echo oops >&2; exit 3", b"", 60.0).await;
        assert_eq!(failed.unwrap_err(), "ended with exit status: 3: oops");
        assert_eq!(sh("sleep 600", b"", 0.1).await.unwrap_err(), "did not finish within 0.1 s");
        let flood = sh("head -c 5000000 /dev/zero", b"", 60.0).await;
        assert_eq!(flood.unwrap_err(), "printed more than 4 MB");
    }

    #[tokio::test]
    async fn a_helper_left_running_does_not_hold_up_the_answer() {
        assert_eq!(sh("sleep 600 & echo done", b"", 60.0).await.unwrap(), "done\n");
    }

    #[tokio::test]
    async fn endless_output_ends_the_command_at_the_limit() {
        let cause = sh("yes; sleep 600", b"", 60.0).await.unwrap_err();
        assert_eq!(cause, "printed more than 4 MB");
    }
}
