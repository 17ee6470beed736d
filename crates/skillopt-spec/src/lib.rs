//! Spec runs and the lessons store. This crate is internal: its API may change in any release.
//!
//! A [`Runner`] takes a [`Spec`] in a [`Project`] through plan, steps, checks and repairs, until the
//! checks pass or it pauses with a [`Brief`]. What fixed each failure goes into [`Lessons`].
//!
//! [`Project::runs`], [`Project::report`] and [`Project::lessons_if_any`] only read.

mod adviser;
mod checkpoint;
mod config;
mod excerpt;
mod executor;
mod failure;
mod halt;
mod lessons;
mod plan;
mod project;
mod report;
mod run;
mod secrets;
mod spec;
mod test_files;
mod verify;

pub use checkpoint::{FileChange, How};
pub use failure::{Fault, Signature};
pub use halt::Reason;
pub use lessons::{GENERAL, Lesson, LessonCounts, Lessons, Match, Standing};
pub use project::{PlannerSettings, Project};
pub use report::{Period, Rates, Report};
pub use run::{
    Activity, Answer, Brief, RunStatus, Runner, Runs, State, Summary, TrailEntry, Undo, Undone,
};
pub use spec::{Finding, Part, Severity, Spec};
pub use verify::{Evidence, Proof};

/// A pattern that is written in this crate, compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| skillopt_store::text::pattern($source));
        &*PATTERN
    }};
}
pub(crate) use pattern;
