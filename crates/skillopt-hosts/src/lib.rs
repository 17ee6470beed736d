//! Finds agent hosts and reads their transcripts.

mod chat;
mod clip;
mod host;
mod read;
mod store;

pub use chat::{Call, Chat, Load, Origin, SkillUse, Turn};
pub use host::Host;
pub use store::{Environment, Store, Transcript};
