//! The Supervisor: growth plans for whole agents. This crate is internal: its API may change in any release.
