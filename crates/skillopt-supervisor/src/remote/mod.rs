//! A bot on another machine: the endpoint that runs there, and our client for it.

mod client;
mod server;

pub use client::Client;
pub use server::Endpoint;

/// The largest request or reply: a batch of history, or the ids of all that was read.
const MAX_BODY_BYTES: usize = 64 << 20;

/// A reply's body, unless it is longer than `most`.
pub async fn body(mut response: reqwest::Response, most: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
        if body.len() + chunk.len() > most {
            return Err(format!("the reply is larger than {} MB", most >> 20));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// What went wrong in the end, without the address, which may hold a password.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source());
    chain.last().unwrap_or(&error).to_string()
}
