//! Calls models. A [`session`] redacts, meters and checkpoints each call, and a [`client`] makes it:
//! over HTTP, or through an agent's CLI. It knows nothing of workspaces.
//!
//! This crate is internal to skillopt and may change in any release. Hosts use `skillopt-core`.

pub mod budget;
pub mod client;
pub mod http;
mod message;
pub mod prompt;
pub mod session;
