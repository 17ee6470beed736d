//! Internal to skillopt: shows what changed, why, and whether it helped.
//!
//! Each page is a template, filled in `pages` from the core's read-only views. A [`Server`] sends
//! one page at a time, and [`report`] puts them all in one file. There is no script, and the
//! charts are inline SVG.

mod charts;
mod diff;
mod engine;
mod filters;
mod label;
mod links;
mod pages;
mod report;
mod server;
mod sources;

pub use report::{Written, report};
pub use server::Server;
pub use sources::{Opener, Sources};
