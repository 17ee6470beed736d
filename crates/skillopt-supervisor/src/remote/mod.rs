//! A bot on another machine: the endpoint that runs there, and our client for it.

mod client;
mod server;

pub use client::Client;
pub use server::Endpoint;

/// The largest request or reply: a batch of history, or the ids of all that was read.
const MAX_BODY_BYTES: usize = 64 << 20;
