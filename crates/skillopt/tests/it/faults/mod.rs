//! The binary is killed, and its disk, clock and provider fail. docs/figures.md has the overview.
//!
//! Faults are made from outside, at system calls: `ptrace` holds the process, `call` reads what it
//! is about to do, and `tracer` strikes. `sweep` does that at each write of a command, and `audit`
//! has the checks that several scenes share.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod audit;
mod call;
mod cases;
mod clock;
mod crowd;
mod findings;
mod life;
mod moving;
mod promote;
mod ptrace;
mod round;
mod spec;
mod stage;
mod sweep;
mod tracer;
