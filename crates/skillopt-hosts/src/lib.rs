//! Finds agent hosts and reads their transcripts: nanobot, OpenClaw, Claude Code, Codex, Hermes,
//! and OpenAI-style messages from any other.
//!
//! An [`Environment`] finds each host's [`Store`], which holds [`Transcript`]s. A transcript gives
//! [`Turn`]s in the same form whichever host wrote it, and [`Chats`] makes cases of them.
//! [`HostReplayer`] runs a host's agent. Items that these pages leave out serve the `skillopt`
//! command, and may change in any release.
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

mod cases;
mod chat;
mod clip;
#[cfg(fuzzing)]
pub mod fuzzing;
mod host;
#[doc(hidden)]
pub mod install;
mod program;
mod read;
mod replay;
#[doc(hidden)]
pub mod settings;
mod store;

pub use cases::Chats;
#[doc(hidden)]
pub use cases::heed_interventions;
pub use chat::{Call, Chat, Load, Origin, SkillUse, Turn};
pub use host::Host;
pub use replay::HostReplayer;
pub use store::{Environment, Store, Transcript};
