//! Runs the binary, and makes one thing go wrong at a chosen system call.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use libc::user_regs_struct;

use super::call::{Change, Kind};
use super::ptrace::{self, Stop, Thread};
use crate::sandbox::{Output, Sandbox};

pub const DAY: i64 = 86_400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// SIGKILL, before the call is made.
    Kill,
    /// SIGKILL, and the next write gets half way.
    Tear,
    /// SIGINT.
    CtrlC,
    /// The call fails, a write half way. From then on nothing that needs room succeeds.
    DiskFull,
    /// From then on, nothing can be changed or opened for writing.
    ReadOnly,
    /// This one call fails.
    IoError,
    /// The clock moves by so many seconds.
    Jump(i64),
}

/// Counted from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Point {
    /// Among the calls that change a file or flush it.
    Write(usize),
    /// Among all system calls.
    Call(usize),
}

/// One run of the binary.
pub struct Trial<'a> {
    sandbox: &'a Sandbox,
    args: &'a [&'a str],
    stdin: &'a str,
    fault: Option<(Fault, Point)>,
    folder: PathBuf,
    /// The seconds by which the clock is ahead.
    clock: Option<i64>,
}

pub struct Traced {
    pub output: Output,
    /// The signal that ended it.
    pub signal: Option<i32>,
    pub calls: usize,
    pub writes: Vec<Change>,
    /// The fault, if the run came as far as that.
    pub fault: Option<Fault>,
}

impl<'a> Trial<'a> {
    pub fn new(sandbox: &'a Sandbox, args: &'a [&'a str]) -> Self {
        let folder = sandbox.home().canonicalize().unwrap();
        Self { sandbox, args, stdin: "", fault: None, folder, clock: None }
    }

    pub fn stdin(self, stdin: &'a str) -> Self {
        Self { stdin, ..self }
    }

    pub fn fault(self, fault: Fault, point: Point) -> Self {
        let clock = self.clock.or(matches!(fault, Fault::Jump(_)).then_some(0));
        Self { fault: Some((fault, point)), clock, ..self }
    }

    /// Looks only at the writes in this folder of the workspace.
    pub fn within(self, folder: &str) -> Self {
        Self { folder: self.sandbox.path(folder).canonicalize().unwrap(), ..self }
    }

    /// Starts with the clock at noon, UTC, on this day after the epoch.
    pub fn on_day(self, day: i64) -> Self {
        Self { clock: Some(day * DAY + DAY / 2 - chrono::Utc::now().timestamp()), ..self }
    }

    pub fn run(self) -> Traced {
        // Files, since nobody would be free to empty a pipe.
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(self.stdin.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let mut command = self.sandbox.command(self.args);
        command
            .stdin(stdin)
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        command.envs(self.clock.map(|_| ("TZ", "UTC")));
        let main = ptrace::start(&mut command);
        if self.clock.is_some() {
            hide_vdso(main);
        }
        let (owed, writes) = Default::default();
        let mut tracer = Tracer { trial: self, main, owed, calls: 0, writes, struck: None };
        let status = tracer.follow();
        Traced {
            output: Output { code: status.code(), stdout: read(stdout), stderr: read(stderr) },
            signal: status.signal(),
            calls: tracer.calls,
            writes: tracer.writes,
            fault: tracer.struck,
        }
    }
}

fn read(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

/// Makes a new process ask the kernel for the time, where we can see it. Its stack holds a count,
/// the arguments, the environment, and then the pairs among which it finds the faster way.
fn hide_vdso(thread: Thread) {
    let top = thread.registers().unwrap().rsp;
    let mut places = (top + 8..).step_by(8);
    let end = places.by_ref().filter(|&at| thread.word(at) == 0).nth(1).unwrap();
    let keys = (end + 8..).step_by(16).take_while(|&at| thread.word(at) != libc::AT_NULL);
    for at in keys.filter(|&at| thread.word(at) == libc::AT_SYSINFO_EHDR) {
        thread.set_word(at, libc::AT_IGNORE);
    }
}

struct Tracer<'a> {
    trial: Trial<'a>,
    main: Thread,
    /// For each thread that is in a call, what is to be done when that returns.
    owed: HashMap<Thread, Owed>,
    calls: usize,
    writes: Vec<Change>,
    struck: Option<Fault>,
}

enum Owed {
    Nothing,
    Error(i32),
    /// The length of a write that was cut. The program counts on finding it in its register.
    Length(u64),
    Kill,
    /// Shifts the time at this address.
    Time(u64),
}

impl Tracer<'_> {
    fn follow(&mut self) -> std::process::ExitStatus {
        self.main.resume(0);
        loop {
            match ptrace::wait() {
                (thread, Stop::Ended(status)) if thread == self.main => return status,
                (_, Stop::Ended(_)) => {}
                (thread, Stop::Other(signal)) => thread.resume(signal),
                (thread, Stop::Call) => {
                    match self.owed.remove(&thread) {
                        Some(owed) => self.leave(thread, &owed),
                        None => self.enter(thread),
                    }
                    thread.resume(0);
                }
            }
        }
    }

    fn enter(&mut self, thread: Thread) {
        let Some(registers) = thread.registers() else { return };
        let change = Change::of(thread, &registers);
        let change = change.filter(|change| change.path.starts_with(&self.trial.folder));
        let kind = change.as_ref().map(|change| change.kind);
        let (call, write) = (Point::Call(self.calls), Point::Write(self.writes.len()));
        self.calls += 1;
        self.writes.extend(change.filter(|change| change.kind != Kind::Open));
        let has_written = write != Point::Write(self.writes.len());
        let now = self.trial.fault.filter(|&(_, at)| at == call || (has_written && at == write));
        if let Some((fault, _)) = now {
            self.strike(fault);
        }
        let owed = match kind {
            Some(kind) => self.hinder(kind, now.is_some(), registers.rdx),
            None if asks_the_time(&registers) => Owed::Time(registers.rsi),
            None => Owed::Nothing,
        };
        match owed {
            // There is no call of this number, so the kernel does nothing.
            Owed::Error(_) => {
                thread.set_registers(user_regs_struct { orig_rax: u64::MAX, ..registers });
            }
            Owed::Length(_) | Owed::Kill => {
                thread.set_registers(user_regs_struct { rdx: registers.rdx / 2, ..registers });
            }
            Owed::Nothing | Owed::Time(_) => {}
        }
        self.owed.insert(thread, owed);
    }

    fn strike(&mut self, fault: Fault) {
        self.struck = Some(fault);
        match fault {
            Fault::Kill => self.main.signal(libc::SIGKILL),
            Fault::CtrlC => self.main.signal(libc::SIGINT),
            Fault::Jump(seconds) => self.trial.clock = self.trial.clock.map(|by| by + seconds),
            Fault::Tear | Fault::DiskFull | Fault::ReadOnly | Fault::IoError => {}
        }
    }

    /// What becomes of a change of this kind. `is_first` if the fault has just struck.
    fn hinder(&self, kind: Kind, is_first: bool, length: u64) -> Owed {
        match (self.struck, kind) {
            (Some(Fault::Tear), Kind::Write) => Owed::Kill,
            (Some(Fault::DiskFull), Kind::Write) if is_first && length > 1 => Owed::Length(length),
            (Some(Fault::DiskFull), Kind::Create | Kind::Write | Kind::Fill) => {
                Owed::Error(libc::ENOSPC)
            }
            (Some(Fault::DiskFull), Kind::Rename | Kind::Sync) if is_first => {
                Owed::Error(libc::ENOSPC)
            }
            (Some(Fault::ReadOnly), _) => Owed::Error(libc::EROFS),
            (Some(Fault::IoError), _) if is_first => Owed::Error(libc::EIO),
            _ => Owed::Nothing,
        }
    }

    fn leave(&self, thread: Thread, owed: &Owed) {
        let set = |change: &dyn Fn(&mut user_regs_struct)| {
            if let Some(mut registers) = thread.registers() {
                change(&mut registers);
                thread.set_registers(registers);
            }
        };
        match (owed, self.trial.clock) {
            (&Owed::Error(number), _) => set(&|it| it.rax = i64::from(-number) as u64),
            (&Owed::Length(length), _) => set(&|it| it.rdx = length),
            (Owed::Kill, _) => self.main.signal(libc::SIGKILL),
            (&Owed::Time(at), Some(by)) => {
                thread.set_word(at, thread.word(at).wrapping_add_signed(by));
            }
            _ => {}
        }
    }
}

fn asks_the_time(registers: &user_regs_struct) -> bool {
    registers.orig_rax as i64 == libc::SYS_clock_gettime
        && registers.rdi as i32 == libc::CLOCK_REALTIME
}
