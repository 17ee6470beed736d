//! Internal to skillopt: a small language model that runs in the process.
//!
//! [`LocalModel::load`] opens a GGUF file, or makes one from a Hugging Face repository (`hub`). A
//! request becomes tokens (`chat`, `vocab`), the longest known prefix is taken from a cache
//! (`prefix`), the network computes the rest (`llama`), and a reply is drawn token by token
//! (`engine`, `sample`, `guess`), within a grammar if it is JSON or may call tools.

mod chat;
mod engine;
mod gguf;
mod guess;
mod hub;
mod llama;
mod model;
mod options;
mod prefix;
mod sample;
mod vocab;
mod worker;

pub use model::LocalModel;
pub use options::{DEFAULT_REPO, Options, Progress, Source};
