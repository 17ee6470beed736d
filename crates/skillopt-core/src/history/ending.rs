//! How a round ended, as the journal stores it. `wording` makes sentences of it.

use serde::{Deserialize, Serialize};

/// What it takes to explain a round's outcome and reason, beyond the figures of its report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ending {
    /// The live version did well where it was tried, so there was nothing to propose.
    #[default]
    NoFault,
    /// No check of the need held up on its own evidence.
    Untestable { why: String },
    /// A guard refused the edit. `why` may quote a case, and goes when that is deleted.
    Refused { why: Option<String>, may_vouch: bool },
    /// The gate decided.
    Gated(Gate),
    /// The gate found no harm, and the edit fixes a rare fault in so many cases that had it.
    Suggested { fixed_cases: usize },
    /// The edit newly meets the need in so many cases, and the gate proved no gain over all work.
    FixedAtStep { fixed_cases: usize },
    /// The edit won, but so many `real` cases had to be filled up with model-written `variants`.
    OnVariants { real: usize, variants: usize },
    /// The error itself may quote a command's output, so only its hint is stored.
    Failed { hint: Option<String> },
    /// A round from a version 1 journal, which stored only words.
    Worded { summary: String, hint: Option<String> },
}

/// What the gate found, and on what kind of cases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub found: Found,
    /// Whether single steps were replayed, rather than whole answers.
    pub is_stepwise: bool,
    /// Whether the edit was for a need, rather than for complaints that name none.
    pub has_need: bool,
    /// Whether some cases were an author's tests, or model-written.
    pub has_tests: bool,
    /// Whether the live version met the need even in the cases that had the fault.
    pub not_reproduced: bool,
    /// Whether the choice of a skill was replayed.
    #[serde(default)]
    pub is_choice: bool,
}

/// The ground of the gate's verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Gain,
    GainWhereAimed,
    NoLoss,
    Loss,
    BeyondMaxDrop(f64),
    MetricWrecked(String),
    PraisedWrecked,
    WreckedWhereAimed,
    /// A description loads its skill for so many requests that are not its own.
    TakesRequests(usize),
    NoDifference,
    Chance,
}

/// Something else that a person should know of a round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remark {
    Overlapped,
    RulesUnchecked,
    CutShort,
    NotReproduced,
    /// The winner met its need in so few of its replays that the finding stays open.
    FallsShort {
        met: usize,
        of: usize,
    },
    Staged(WhyStaged),
    /// The details went with a deleted case.
    Removed,
    /// From the model client, or from a version 1 journal.
    Text(String),
}

/// Why a proven edit waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhyStaged {
    /// The report lists the answers.
    Harm,
    /// A guard's doubt.
    Doubt(String),
    RulesUnchecked,
    ReviewMode,
    Description,
    MetricsAgainstUsers,
    TakenOutBefore,
    SingleRemark,
    Overlapped,
}
