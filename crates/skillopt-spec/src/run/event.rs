//! What a run's journal holds. All text in it is free of secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::state::{Move, State};
use crate::failure::Roll;
use crate::verify::Verdict;
use crate::{Evidence, Fault, FileChange, Reason, Standing};

pub(super) const FORMAT: u64 = 2;

/// The config and the specs, each with its saved copy.
pub(super) type Inputs = BTreeMap<PathBuf, String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Line {
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Event {
    Started(Start),
    Moved(Move),
    /// The tests were run before any change, and left the workspace as in this checkpoint.
    Measured {
        tests_owed: usize,
        #[serde(default)]
        red: Roll,
        checkpoint: String,
    },
    /// The checks have been seen to write these files among the tests.
    Artefacts {
        paths: Vec<String>,
    },
    /// The coding CLI is about to be called. If nothing follows, the call was cut off.
    Calling {
        checkpoint: String,
    },
    Called(Turn),
    /// Files are about to be put back, and this folder has copies of them as they are.
    Kept {
        files: usize,
        folder: PathBuf,
    },
    /// The conversation is dropped, and the next one starts from a summary.
    Folded {
        tokens: usize,
    },
    Paused {
        brief: Brief,
        checkpoint: String,
    },
    Resumed(Resumption),
    Archived {
        to: PathBuf,
    },
    Abandoned {
        why: String,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Start {
    pub spec: PathBuf,
    pub title: String,
    /// Where the coding CLI works, and what the checkpoints are of.
    pub workspace: PathBuf,
    pub skill: Option<Skill>,
    pub inputs: Inputs,
    pub checkpoint: String,
}

/// The skill of which a run is a case.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Skill {
    pub name: String,
    pub workspace: PathBuf,
}

/// One call of the coding CLI.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Turn {
    /// The checkpoints around it.
    pub before: String,
    pub after: String,
    /// Whether we were not there to see it end, so that its changes may be anybody's.
    pub was_cut_off: bool,
    pub trouble: Option<String>,
    pub intent: String,
    pub reply: String,
    pub lesson: Option<String>,
    /// The tests that it has named, each with its criterion's number.
    #[serde(default)]
    pub claims: Vec<(usize, String)>,
    /// The files that it says it wrote, and how many did change.
    pub named_files: Vec<String>,
    pub changed_files: usize,
    pub errors: Vec<String>,
    pub conversation: Option<Conversation>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    pub steps: Vec<String>,
    /// The first step that the planning model says cannot be undone.
    pub irreversible: Option<String>,
    /// The active lessons that fit the spec: each id with its advice.
    #[serde(default)]
    pub lessons: Vec<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Conversation {
    pub session: String,
    pub tokens: usize,
    pub window: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Check {
    pub verdict: Verdict,
    /// Whether the repair did harm, and was taken back.
    pub is_undone: bool,
    /// The workspace afterwards.
    pub checkpoint: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Lookup {
    /// The highest similarity of any lesson.
    pub nearest: f64,
    pub offer: Option<Offer>,
    /// A lesson that matches, and is held back while it is on probation.
    pub withheld: Option<String>,
    /// Whether a person's own changes stand in for the repair.
    pub is_by_hand: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Offer {
    pub lesson: String,
    pub similarity: f64,
    pub standing: Standing,
    /// The part of the failure that it is for.
    pub fault: Fault,
    pub advice: String,
}

/// The checkpoints against which the work is compared. A person's changes are made part of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Baselines {
    /// The workspace without the run's work.
    pub origin: String,
    /// Holds the tests that were there before.
    pub old_tests: String,
    /// Holds the run's own tests, as they were last checked.
    pub own_tests: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Resumption {
    pub answer: Option<String>,
    pub is_approved: bool,
    /// Whether a person changed the workspace, the spec or the config meanwhile.
    pub was_edited: bool,
    pub inputs: Inputs,
    pub baselines: Baselines,
}

/// What a paused run tells the person who must decide.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Brief {
    /// Why it is paused.
    pub reason: Reason,
    /// The state in which it will go on.
    pub state: State,
    /// How far it has come, in a sentence.
    pub progress: String,
    /// What happened.
    pub cause: String,
    /// What can be done, each with its command.
    pub options: Vec<String>,
}

/// What a finished run changed and learned.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Each criterion and constraint, with what supports it.
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// How tests from before the run were changed, as the spec, the config or a person allowed.
    #[serde(default)]
    pub changed_tests: Vec<String>,
    /// Whether a person has accepted what nothing could check.
    #[serde(default)]
    pub is_accepted: bool,
    /// The files that the run has changed.
    pub changes: Vec<FileChange>,
    /// How many tests passed, if the tool said.
    pub tests_passed: Option<usize>,
    /// The ids of the new lessons.
    pub learned: Vec<String>,
    /// The ids of the lessons that were offered and helped.
    pub helped: Vec<String>,
    /// Those of the lessons on probation whose fix the coding CLI found by itself.
    #[serde(default)]
    pub confirmed: Vec<String>,
    /// What the verifier could not check, and why.
    pub unchecked: Vec<String>,
    /// What a person should look at.
    pub warnings: Vec<String>,
}
