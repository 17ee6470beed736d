//! The lessons store: what fixed each kind of failure, and whether that has kept helping.

mod lesson;
mod lookup;
mod store;
#[cfg(test)]
mod tests;

pub use lesson::{Lesson, Standing};
pub use lookup::Match;
pub use store::{LessonCounts, Lessons};

/// The category of a spec that names none. Such a spec sees every lesson, and every spec sees its.
pub const GENERAL: &str = "general";
pub(crate) use lesson::UNEXPLAINED;
