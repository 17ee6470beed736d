//! Finds agent hosts and reads their transcripts: nanobot, OpenClaw, Claude Code, Codex, Hermes,
//! and OpenAI-style messages from any other.
//!
//! An [`Environment`] finds each host's [`Store`], which holds [`Transcript`]s. A transcript gives
//! [`Turn`]s in the same form whichever host wrote it, and [`Chats`] makes cases of them.
//! [`HostReplayer`] runs a host's agent. [`settings`] tells which model a host uses, and [`install`]
//! has it call the heartbeat. Those two serve the `skillopt` command, and may change in any release.
//!
//! ```no_run
//! use skillopt_core::Workspace;
//! use skillopt_hosts::{Chats, Environment};
//!
//! let hosts = Environment::new("/home/me").with_variables(std::env::vars_os()).discover();
//! let report = Workspace::open("/home/me/.claude")?.import(&Chats::new(hosts))?;
//! println!("{} new cases", report.total().imported);
//! # Ok::<(), skillopt_core::Error>(())
//! ```

// No module imports from a group below its own.

// Plain values.
mod chat;
mod clip;
mod environment;
mod host;

// What hosts share, by job.
mod launch;
mod read;
pub mod settings;
mod trigger;

// What each host does in its own way.
mod adapter;
mod hosts;

// The same jobs for any host.
mod cases;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod install;
mod replay;
mod store;

pub use cases::{Chats, label_by_interventions};
pub use chat::{Call, Chat, Load, Origin, SkillUse, Turn};
pub use environment::Environment;
pub use host::Host;
pub use replay::HostReplayer;
pub use store::{Store, Transcript};
