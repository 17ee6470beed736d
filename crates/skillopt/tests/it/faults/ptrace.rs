//! The few `ptrace` requests that the tracer needs.
#![expect(unsafe_code, reason = "ptrace has no safe interface in std")]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use libc::{c_int, pid_t, user_regs_struct};

/// A program that hangs is ended after so many seconds, which fails its test.
const PATIENCE: u32 = 600;

/// One thread of the traced process. A request to a thread that has just been killed does nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thread(pub pid_t);

pub enum Stop {
    /// Before or after a system call.
    Call,
    /// With the signal that it is to get, or 0.
    Other(c_int),
    Ended(ExitStatus),
}

/// Starts `command`, and gives its main thread, stopped before its first instruction. Its threads
/// are traced too, and the programs that it starts are not.
pub fn start(command: &mut Command) -> Thread {
    // SAFETY: these three calls are async-signal-safe, and take no pointer.
    unsafe {
        command.pre_exec(|| {
            // A shell's background jobs inherit an ignored Ctrl-C.
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::alarm(PATIENCE);
            match libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        });
    }
    #[expect(clippy::zombie_processes, reason = "`wait` reaps it")]
    let child = command.spawn().expect("the fault tests need the right to trace their children");
    let main = Thread(child.id() as pid_t);
    assert_eq!(wait().0, main);
    let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_EXITKILL;
    // SAFETY: the request takes no pointer.
    unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, main.0, 0_usize, options as usize) };
    main
}

/// The next stop in the process that this thread has started. Other tests' children are left alone.
pub fn wait() -> (Thread, Stop) {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let id = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD) };
    assert!(id > 0, "{}", io::Error::last_os_error());
    let status = ExitStatus::from_raw(status);
    let stop = match status.stopped_signal() {
        Some(signal) if signal == libc::SIGTRAP | 0x80 => Stop::Call,
        // These two announce a new thread.
        Some(libc::SIGTRAP | libc::SIGSTOP) => Stop::Other(0),
        Some(signal) => Stop::Other(signal),
        None => Stop::Ended(status),
    };
    (Thread(id), stop)
}

impl Thread {
    /// Lets it run until its next stop.
    pub fn resume(self, signal: c_int) {
        // SAFETY: the request takes no pointer.
        unsafe { libc::ptrace(libc::PTRACE_SYSCALL, self.0, 0_usize, signal as usize) };
    }

    /// Signals its process.
    pub fn signal(self, signal: c_int) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::kill(self.0, signal) };
    }

    pub fn registers(self) -> Option<user_regs_struct> {
        // SAFETY: the registers are plain integers, and the kernel writes no more than the struct.
        unsafe {
            let mut registers: user_regs_struct = std::mem::zeroed();
            let result = libc::ptrace(libc::PTRACE_GETREGS, self.0, 0_usize, &raw mut registers);
            (result == 0).then_some(registers)
        }
    }

    pub fn set_registers(self, registers: user_regs_struct) {
        // SAFETY: the kernel only reads `registers`.
        unsafe { libc::ptrace(libc::PTRACE_SETREGS, self.0, 0_usize, &raw const registers) };
    }

    pub fn word(self, address: u64) -> u64 {
        // SAFETY: the address is in the other process.
        unsafe { libc::ptrace(libc::PTRACE_PEEKDATA, self.0, address, 0_usize) as u64 }
    }

    pub fn set_word(self, address: u64, word: u64) {
        // SAFETY: the address is in the other process.
        unsafe { libc::ptrace(libc::PTRACE_POKEDATA, self.0, address, word) };
    }
}
