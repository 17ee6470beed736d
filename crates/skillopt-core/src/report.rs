//! What a round found. The terminal, the JSON, the journal and the log all show this one value.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_model::session::{Culprit, Next};

use crate::{Error, ErrorKind, Failure, Guard, Spent};

/// How a round ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The edit is now live.
    Kept,
    /// The edit waits for a person.
    Staged,
    /// The skill stays as it was.
    RolledBack,
    /// No edit was tried.
    #[default]
    Skipped,
    /// The round could not reach a verdict. The skill stays as it was.
    Failed,
}

/// Why a round ended as it did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The edit is proven to help, or to drop a rule that is not needed.
    Better,
    /// The edit fixes the cases that it was written for and harms no others, but those do not show
    /// the fault. It is not proven, and is only ever staged.
    Suggested,
    /// The edit does harm.
    Worse,
    /// The replays did not prove that the edit helps.
    Unproven,
    /// No check could tell the faulty steps from good ones, so no edit could be judged.
    CannotTell,
    /// A guard refused the edit.
    Guard,
    /// The skill has fewer cases than `min_cases`.
    TooFewCases,
    /// Today has had its rounds.
    DailyLimit,
    /// `SOUL.md` has a limit that cannot be read, and nobody is watching.
    UnreadLimit,
    /// The round does not fit the spending caps.
    Budget,
    /// Another round is running on the skill.
    Busy,
    /// There is no complaint to work on, or none that is new.
    #[default]
    NothingToImprove,
    /// The mode is `observe`.
    ObserveMode,
    /// The mode is `exclude`.
    Excluded,
    /// Only the plan was asked for.
    DryRun,
    /// Someone changed the skill while the round ran.
    SkillChanged,
    /// Too many replays or metric commands failed.
    ReplayFailed,
    /// A model is not set, or failed.
    ModelFailed,
    /// A file could not be read, written or understood.
    Error,
}

impl Reason {
    pub(crate) fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Model => Self::ModelFailed,
            ErrorKind::Budget => Self::Budget,
            ErrorKind::Conflict => Self::SkillChanged,
            _ => Self::Error,
        }
    }

    pub(crate) fn failure_summary(self) -> String {
        let why = match self {
            Self::SkillChanged => {
                "the skill was changed while the round ran, and that change stays"
            }
            Self::ReplayFailed => "replays or metric commands did not succeed",
            Self::ModelFailed => "a model gave no usable reply",
            Self::Budget => "the spending cap was reached before a verdict",
            _ => "a file could not be read or written",
        };
        format!("Failed: {why}.")
    }
}

/// Where a round's edit came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The proposer drafted it.
    #[default]
    Proposed,
    /// The caller supplied it.
    Candidate,
    /// It narrowly missed in an earlier round, and there are new cases.
    Retry,
    /// It drops a rule that an earlier round added.
    Prune,
}

/// One metric's mean under each version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MetricChange {
    /// The metric's name.
    pub name: String,
    /// Its share of the score.
    pub weight: f64,
    /// Under the live version.
    pub baseline_score: f64,
    /// Under the candidate.
    pub candidate_score: f64,
}

/// One answer that an edit makes far worse, on repeats too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Harm {
    /// The case's id.
    pub case: String,
    /// The metric that fell.
    pub metric: String,
}

/// How many tool calls found no answer in the recordings. Each ended its replay, and was judged as
/// an attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unanswered {
    /// Under the live version.
    pub baseline: usize,
    /// Under the candidate.
    pub candidate: usize,
}

/// What a round means to do, fitted to the budget.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Plan {
    /// Ideas to draft, at most.
    pub drafts: usize,
    /// Cases that the proposer reads.
    pub proposer_cases: usize,
    /// Cases that the gate draws from.
    pub gate_cases: usize,
    /// The gate's replays, if the verdict is clear at once.
    pub min_replays: usize,
    /// The gate's replays at most.
    pub max_replays: usize,
    /// The round's cost, if the verdict is clear at once.
    pub min_cost: Spent,
    /// The round's cost at most.
    pub max_cost: Spent,
}

/// The result of a round. Fields are absent where the round did not get that far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// The skill, unless none could be picked.
    pub skill: Option<String>,
    /// The round's number within the skill. A skipped round has none.
    pub round: Option<u32>,
    /// How it ended.
    pub outcome: Outcome,
    /// Why.
    pub reason: Reason,
    /// The verdict in plain words.
    pub summary: String,
    /// What went wrong. It may quote a command's output, so the journal leaves it out.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub error: Option<Error>,
    /// What to do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Whether trying again would meet the same failure.
    #[serde(skip)]
    pub(crate) failure_lasts: bool,
    /// When it ended.
    pub timestamp: Option<DateTime<Utc>>,
    /// Where the edit came from.
    pub origin: Origin,
    /// The id of the finding that it worked on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    /// That finding's need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need: Option<String>,
    /// How replays were held to the need, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The pattern that the proposer found in the complaints.
    pub diagnosis: Option<String>,
    /// What the edit should bring about.
    pub hypothesis: Option<String>,
    /// The edit, as a unified diff.
    pub diff: Option<String>,
    /// About how many tokens the edit adds to each turn that reads the file. It may be negative.
    #[serde(default)]
    pub added_tokens: Option<i64>,
    /// The guard that refused the edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    /// The live version's score in the gate.
    pub baseline_score: Option<f64>,
    /// The candidate's score in the gate. A winner's is flattered by having won.
    pub candidate_score: Option<f64>,
    /// Where the true difference between the two plausibly lies.
    pub interval: Option<[f64; 2]>,
    /// A winner's score when measured afresh, which becomes the skill's baseline.
    pub measured_score: Option<f64>,
    /// Both scores, per metric.
    pub metrics: Vec<MetricChange>,
    /// The answers that a winning edit makes far worse. It is then staged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub harmed: Vec<Harm>,
    /// Distinct cases that the gate scored under both versions.
    pub cases: usize,
    /// The gate's replays, each of one version on one case.
    pub replays: usize,
    /// Replays outside the gate, to screen drafts and to measure a winner afresh.
    pub other_replays: usize,
    /// Tool calls that the recordings could not answer, under each version.
    pub unanswered_tool_calls: Unanswered,
    /// Whether the gate had to use cases that the proposer had read.
    pub overlapped: bool,
    /// Checks that need a model, which was not set.
    pub checks_not_run: Vec<String>,
    /// Whatever else a person should know.
    pub notes: Vec<String>,
    /// The version that was live.
    pub baseline_version: Option<String>,
    /// The version that was tried, if it is stored.
    pub candidate_version: Option<String>,
    /// Decides the split, the order of cases and the models' sampling.
    pub seed: Option<u64>,
    /// What it cost.
    pub spent: Spent,
    /// What it meant to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

impl Report {
    /// The report of a round that `error` kept from starting.
    pub fn from_error(skill: Option<&str>, error: &Error) -> Self {
        Self {
            skill: skill.map(Into::into),
            summary: format!("Failed: {}.", error.cause()),
            failure_lasts: true,
            ..Self::failed(Reason::of(error), error)
        }
    }

    /// What the round took, and the seed that repeats it, in one line.
    pub fn cost(&self) -> String {
        let replays = skillopt_store::text::count(self.replays + self.other_replays, "replay");
        format!("{replays}; {}; seed {}", self.spent, self.seed.unwrap_or(0))
    }

    pub(crate) fn skipped(reason: Reason, why: &str, hint: &str) -> Self {
        let (summary, hint) = (format!("Skipped: {why}."), Some(hint.into()));
        Self { outcome: Outcome::Skipped, reason, summary, hint, ..Self::default() }
    }

    /// The report of a failed replay or model call.
    pub(crate) fn from_failure(failure: &Failure) -> Self {
        let reason = match failure.culprit() {
            Culprit::Program => Reason::ReplayFailed,
            _ => Reason::of(failure.error()),
        };
        let failure_lasts = failure.next() == Next::Stop && reason != Reason::Budget;
        Self { failure_lasts, ..Self::failed(reason, failure.error()) }
    }

    pub(crate) fn failed(reason: Reason, error: &Error) -> Self {
        Self {
            outcome: Outcome::Failed,
            reason,
            summary: reason.failure_summary(),
            error: Some(error.clone()),
            hint: error.hint().map(Into::into),
            ..Self::default()
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Kept => "kept",
            Self::Staged => "staged",
            Self::RolledBack => "not kept",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        })
    }
}
