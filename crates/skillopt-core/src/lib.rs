//! The skillopt engine: it makes an agent's `SKILL.md` files better from everyday use, and keeps an
//! edit only if replaying real cases proves that it helps.
//!
//! A [`Workspace`] holds [`Skill`]s and their [`Case`]s. An [`Optimizer`] runs a [`Round`] on one
//! and gives a [`Report`]:
//!
//! ```no_run
//! use skillopt_core::{Case, Models, Optimizer, Round, Signal, Workspace};
//!
//! # async fn tour() -> skillopt_core::Result<()> {
//! let workspace = Workspace::open("my-agent")?;
//! let mut case = Case::new("Today's AI news?", "A startup raised money.");
//! case.user_signal = Some(Signal::FollowUpQuestion);
//! case.user_followup = Some("Which one, and how much?".into());
//! workspace.record(&workspace.skill("news-brief")?, vec![case])?;
//!
//! let models = Models::configured(&workspace, |name| std::env::var(name).ok());
//! let report = Optimizer::new(workspace, models).round(Round::worst()).await?;
//! println!("{}", report.summary);
//! # Ok(()) }
//! ```
//!
//! A host can bring its own [`model::Model`], its own agent as a [`Replayer`], and its own grader
//! as a [`Scorer`]. The engine never prints or exits; it logs through `tracing`.

mod calibrate;
mod case;
mod config;
mod eval;
mod evaluator;
mod evidence;
mod failure;
mod gate;
mod guard;
mod heartbeat;
mod history;
pub mod import;
#[doc(hidden)]
pub mod inspect;
#[doc(hidden)]
pub mod internal;
mod metric;
mod models;
mod needs;
mod optimizer;
mod propose;
mod rank;
mod replay;
mod round;
mod score;
mod session;
mod settle;
#[doc(hidden)]
pub mod setup;
pub mod signal;
mod skill;
mod soul;
#[doc(hidden)]
pub mod stats;
mod status;
mod trust;
mod watch;
mod workspace;

/// What a host implements to bring its own model client.
pub mod model {
    pub use skillopt_base::model::{
        Field, FieldKind, Message, Model, ModelError, ModelErrorKind, Profile, Reply, Request,
        Role, Shape, Tool, ToolRequest, Usage,
    };
}

pub use async_trait::async_trait;
pub use calibrate::{
    Agreement, Calibration, Disagreement, JudgeAccuracy, MetricSeparation, PairTally, Separation,
};
pub use case::{
    Case, Cases, Deleted, Labelled, Selection, Signal, SignalSource, Speaker, ToolCall, Turn,
    parse_time, read_cases, read_cases_in_batches,
};
pub use config::Mode;
pub use eval::{Eval, Evaluation, Measure, MetricMeasure};
pub use failure::Failure;
pub(crate) use gate::{Cause, Comparison, Verdict};
pub use guard::Guard;
pub use heartbeat::{Heartbeat, Held, Pulse, Trouble};
pub use history::{Action, Decision, History};
pub use import::{CaseSource, ImportReport, REPLAY_FOLDER_PREFIX, REPLAY_MARK};
pub use metric::Metric;
pub use models::{Job, Models};
pub use optimizer::{Optimizer, Progress};
pub use rank::Rates;
pub use replay::{Answer, Replayer, Trial};
pub use round::{MetricChange, Origin, Outcome, Plan, Reason, Report, Round, ScoredAnswer};
pub use score::{Score, Scorer, Scoring};
pub use session::Spent;
pub use settle::Settled;
pub use skill::{Document, Skill};
pub use skillopt_base::{Error, ErrorKind, Result};
pub use soul::Limits;
pub use status::{SkillStatus, State, Status};
pub use trust::{Approvals, Grant};
pub use workspace::{Skills, Workspace};

/// Compiles a pattern that is written in this crate.
pub(crate) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a built-in pattern is valid")
}
