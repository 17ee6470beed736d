//! Answers a case again, under a version of the skill.

mod command;
mod files;
mod harness;
mod scorer;

pub(crate) use files::bootstrap;
pub(crate) use harness::Harness;
