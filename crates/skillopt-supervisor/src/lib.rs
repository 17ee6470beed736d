//! The Supervisor reads a bot's memory and chats, and sends it a growth plan: better working
//! methods, a tidier memory, and the skills that it lacks.
//!
//! The two sides share only an inbox:
//!
//! - A [`Supervisor`] works in a folder with `bots.yaml`. It reads a bot through a `source`, finds
//!   patterns in `analysis`, and puts a `plan` in the inbox. It never writes to a workspace.
//! - A [`Promoter`] works for the bot. It takes or turns down each item, within the limits of
//!   `safety`, and answers with an acknowledgement.
//!
//! This crate is internal to skillopt and may change in any release.

mod analysis;
mod announce;
mod endpoint;
mod exchange;
mod finding;
mod forget;
mod inbox;
mod layout;
mod markdown;
mod plan;
mod promote;
mod register;
mod registry;
mod safety;
mod source;
mod state;
mod status;
mod supervisor;
mod topic;

pub use analysis::Engine;
pub use endpoint::Endpoint;
pub use plan::{Citation, Decision, ItemKind, ItemView, Trial, Verdict, Withheld};
pub use promote::{Choices, Promoter, Review, Taught, Undone, Way};
pub use register::{NewBot, Registered, register};
pub use registry::Mode;
use skillopt_store::config::or_default;
use skillopt_store::text::pattern;
pub use status::{BotState, BotStatus, Effect, PlanStatus, Rate, Status};
pub use supervisor::{Outcome, Supervisor, Visit};

/// `text` without its secrets.
fn redacted(text: &str) -> String {
    skillopt_store::redact::Redactor::default().text(text).into_owned()
}

/// The time, to the millisecond.
fn now() -> chrono::DateTime<chrono::Utc> {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 3)
}
