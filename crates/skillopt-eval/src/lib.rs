//! Says which of two texts makes an agent do better, on real cases. It knows no workspace and
//! touches no file.
//!
//! [`compare`] is the whole job. It cuts each case just before a [`Step`], has the agent go on from
//! there under both texts, scores what it did, and lets the [gate] decide. An [`Evaluator`] holds
//! what that takes: the models, the metrics, and the [`Need`]s that users have shown. Before
//! any of that is paid for, the [guards](guard) refuse what an edit may not do.
//!
//! This crate is internal to skillopt and may change in any release. Hosts use `skillopt-core`.

pub mod action;
pub mod case;
mod compare;
mod effect;
mod evaluator;
pub mod gate;
pub mod guard;
mod judge;
pub mod metric;
mod need;
pub mod passages;
pub mod probe;
pub mod replay;
mod score;
pub mod stats;
mod step;

pub use self::compare::{Compared, ScoredAnswer, Terms, compare};
pub use self::effect::{same_target, shell_command, targets};
pub use self::evaluator::{Agent, Evaluator, Receipt, Scored, Scorers, Source, Task, Untestable};
pub use self::judge::judge_alone;
pub use self::need::{Need, NeedCheck};
pub use self::replay::Answer;
pub use self::score::{Score, Scorer, Scoring};
pub use self::step::{Cut, Focus, Step, Steps, own_calls};
