//! Test support for skillopt: a scripted, OpenAI-compatible model server on loopback.
//!
//! ```
//! use skillopt_testkit::{Response, Server};
//!
//! let server = Server::start(|request| match request.schema_name() {
//!     Some("judgement") => Response::text(r#"{"reason": "fine", "score": 4}"#),
//!     _ => Response::text(format!("You said: {}", request.last_user())),
//! });
//! // Point the code under test at `server.base_url()`, then look at `server.received()`.
//! assert!(server.base_url().ends_with("/v1"));
//! ```

mod received;
mod response;
mod server;

pub use received::Received;
pub use response::Response;
pub use server::Server;
