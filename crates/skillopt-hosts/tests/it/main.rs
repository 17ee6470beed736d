//! Imports of small model-written chats, in the format of each host.
#![expect(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod claude;
mod code_mode;
mod databases;
mod every_host;
mod finding;
mod formats;
mod home;
mod labels;
mod midturn;
mod not_the_user;
mod others;
mod places;
mod settings;
