//! The skillopt engine: it makes an agent's `SKILL.md` files better from everyday use, and keeps an
//! edit only if replaying real cases proves that it helps.
//!
//! A host does three things. It records each turn that used a skill, reports the user's next
//! message, and ticks the heartbeat:
//!
//! ```no_run
//! use skillopt_core::{Approvals, Case, Models, Optimizer, Workspace};
//!
//! # async fn tour(home: &str) -> skillopt_core::Result<()> {
//! let workspace = Workspace::open("my-agent")?;
//! let models = Models::configured(&workspace, |name| std::env::var(name).ok());
//! let mut chat = workspace.chat();
//! let optimizer = Optimizer::new(workspace, models).with_approvals(Approvals::in_home(home));
//!
//! chat.record("news-brief", Case::new("Today's AI news?", "A startup raised money.")).await?;
//! chat.user_said("Which one, and how much?").await?; // Labels that turn.
//!
//! // From a timer. Every fourth beat gives the worst skill a round.
//! for notice in optimizer.heartbeat().await?.notices {
//!     println!("{notice}");
//! }
//! # Ok(()) }
//! ```
//!
//! A kept edit is written to the skill's `SKILL.md`, so the host's next turn follows it.
//!
//! # Your own parts
//!
//! | To bring | Implement | And pass it to |
//! |---|---|---|
//! | a model client | [`model::Model`] | [`Models::all`] or [`Models::with`] |
//! | your agent, to replay cases | [`Replayer`] | [`Optimizer::with_replayer`] |
//! | a grader | [`Scorer`] | [`Optimizer::with_scorer`] |
//! | stored chats | [`CaseSource`] | [`Workspace::import`] |
//!
//! # Progress and cancellation
//!
//! ```no_run
//! use skillopt_core::{Optimizer, Round};
//!
//! # async fn tour(optimizer: Optimizer, stop: impl Future<Output = ()>) -> skillopt_core::Result<()> {
//! let optimizer = optimizer.on_progress(|progress| println!("{progress:?}"));
//! let mut round = optimizer.start_round(Round::on("news-brief"));
//! tokio::select! {
//!     report = &mut round => println!("{}", report?.summary),
//!     () = stop => drop(round.cancel().await), // The next round goes on from here.
//! }
//! # Ok(()) }
//! ```
//!
//! # On your runtime
//!
//! Any tokio runtime with its time and I/O drivers will do, and every future is `Send`. [`Chat`],
//! [`Optimizer::heartbeat`] and [`Optimizer::start_round`] work on the runtime's blocking threads,
//! and hold up none of your tasks. All else reads and writes files on the thread that calls it.
//!
//! The engine never prints or exits; it logs through `tracing`.
//!
//! # Stability
//!
//! What these pages show keeps working in later releases, except for a break whose upgrade step is
//! in the changelog.

mod advice;
mod calibrate;
mod case;
mod chat;
mod check;
mod config;
mod document;
mod draft_tests;
mod eval;
mod evidence;
mod findings;
mod heartbeat;
mod history;
pub mod import;
#[cfg(any(test, fuzzing))]
pub mod invariants;
mod library;
mod listing;
mod models;
mod optimizer;
mod pick;
mod probe;
#[cfg(test)]
mod properties;
mod propose;
mod pulse;
mod rank;
mod remeasure;
mod replay;
mod replayer;
mod report;
mod requests;
mod requirements;
mod round;
mod running;
mod settle;
pub mod signal;
mod skill;
mod soul;
mod status;
mod trust;
pub mod view;
mod watch;
mod weigh;
mod workspace;

/// What a host implements to bring its own model client.
pub mod model {
    pub use skillopt_model::client::{
        Field, FieldKind, Message, Model, ModelError, ModelErrorKind, Profile, Reply, Request,
        Role, Shape, Tool, ToolRequest, Usage,
    };
}

/// The reader behind [`Finding`]s, for turns that lie in no workspace. The Supervisor uses it.
pub mod reader {
    pub use crate::findings::{InView, Moment, Reader, Reading, Target};
}

pub use async_trait::async_trait;
pub use calibrate::{Calibration, Disagreement, DraftMetrics, JudgeAccuracy, PairTally};
pub use case::{
    Case, Cases, Deleted, Intervention, InterventionKind, Labelled, Reaction, Selection, Signal,
    SignalSource, Speaker, Task, ToolCall, Traces, Turn, loads_any, parse_time, read_cases,
    read_cases_in_batches,
};
pub use chat::Chat;
pub use check::Checked;
pub use config::metric::Metric;
pub use config::{CONFIG_FILE, ListingHost, Mode, Privacy};
pub use document::Document;
pub use draft_tests::DraftedTests;
pub use eval::{Eval, Evaluation, Measure, MetricMeasure};
pub use findings::{Chances, Finding, FindingKind, FindingState, Findings, Quote, Recurrence};
pub use heartbeat::{Heartbeat, Held};
pub use history::{
    Action, Agreement, Decision, Effect, History, MetricSeparation, Remeasured, Rewrite, Separation,
};
pub use import::{CaseSource, ImportReport, REPLAY_FOLDER_PREFIX, REPLAY_MARK};
pub use library::LibraryAdvice;
pub use listing::{Listed, Listing};
pub use models::{Assignment, DayCap, Destination, Models};
pub use optimizer::Optimizer;
pub use pulse::{Pulse, Trouble};
pub use rank::Rates;
pub use replayer::{Replayer, Trial};
pub use report::{Harm, MetricChange, Origin, Outcome, Plan, Reason, Report, Unanswered};
pub use round::Round;
pub use running::Running;
pub use settle::Settled;
pub use skill::Skill;
pub use skillopt_eval::guard::Guard;
pub(crate) use skillopt_eval::stats;
pub use skillopt_eval::{Answer, Score, ScoredAnswer, Scorer, Scoring};
pub use skillopt_model::session::{Failure, Job, Progress, Spent};
pub(crate) use skillopt_store::text::pattern;
pub use skillopt_store::{Error, ErrorKind, Result};
pub use soul::Limits;
pub use status::{SkillStatus, State, Status};
pub use trust::{Approvals, Grant};
pub use weigh::{Aspect, Loss, Weighed};
pub use workspace::{Skills, Workspace};
