//! The state machine.
//!
//! ```text
//! pending ─▶ executing ─▶ unverified ─▶ passed ─▶ done
//!                              │           ▲  ╲      ▲
//!                              ▼           │   unchecked
//!                           failed ─▶ advised ─▶ repaired
//!                              ▲                    │
//!                              └────────────────────┘
//! ```
//!
//! A [`Move`] can only be had from the token of the stage that it leaves, and a token only from
//! being in that stage. So code that goes from a failure to "done" without a lookup, a repair and
//! a passing check does not compile, and a journal that does is refused.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::event::{Check, Lookup, Plan, Summary};
use crate::Evidence;

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It has no plan yet.
    Pending,
    /// The coding CLI works through the steps.
    Executing,
    /// The steps are done, and the checks are due.
    Unverified,
    /// A check failed.
    Failed,
    /// The lessons were searched, and a repair is due.
    Advised,
    /// A repair was made, and the checks are due.
    Repaired,
    /// All checks passed.
    Passed,
    /// All checks passed, but some criterion or constraint has none. A person must accept it.
    Unchecked,
    /// The lessons are stored, and the summary is written.
    Done,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Pending(());
#[derive(Debug, Clone, Copy)]
pub(super) struct Executing(());
#[derive(Debug, Clone, Copy)]
pub(super) struct Unverified(());
#[derive(Debug, Clone, Copy)]
pub(super) struct Failed(());
#[derive(Debug, Clone, Copy)]
pub(super) struct Advised(());
#[derive(Debug, Clone, Copy)]
pub(super) struct Passed(());
#[derive(Debug, Clone, Copy)]
pub(super) struct Unchecked(());

/// A [`State`] with the token for leaving it.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stage {
    Pending(Pending),
    Executing(Executing),
    Unverified(Unverified),
    Failed(Failed),
    Advised(Advised),
    Repaired(Unverified),
    Passed(Passed),
    Unchecked(Unchecked),
    Done,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Move(Transition);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "move", rename_all = "snake_case")]
pub(super) enum Transition {
    Planned(Plan),
    Stepped,
    Implemented,
    Checked(Check),
    LookedUp(Lookup),
    Repaired,
    Finished(Summary),
    Accepted,
}

impl Pending {
    pub fn planned(self, plan: Plan) -> Move {
        Move(Transition::Planned(plan))
    }
}

impl Executing {
    pub fn stepped(self) -> Move {
        Move(Transition::Stepped)
    }

    pub fn implemented(self) -> Move {
        Move(Transition::Implemented)
    }
}

impl Unverified {
    pub fn checked(self, check: Check) -> Move {
        Move(Transition::Checked(check))
    }
}

impl Failed {
    pub fn looked_up(self, lookup: Lookup) -> Move {
        Move(Transition::LookedUp(lookup))
    }
}

impl Advised {
    pub fn repaired(self) -> Move {
        Move(Transition::Repaired)
    }
}

impl Passed {
    pub fn finished(self, summary: Summary) -> Move {
        Move(Transition::Finished(summary))
    }
}

impl Unchecked {
    pub fn accepted(self) -> Move {
        Move(Transition::Accepted)
    }

    /// A person may add what was lacking, and have it checked again.
    pub fn reopened(self) -> Unverified {
        Unverified(())
    }
}

impl Move {
    pub fn transition(&self) -> &Transition {
        &self.0
    }
}

impl Stage {
    pub const START: Self = Self::Pending(Pending(()));

    /// Where `step` leads, or `None` if it does not start here.
    pub fn after(self, step: &Move) -> Option<Self> {
        Some(match (self, &step.0) {
            (Self::Pending(_), Transition::Planned(_))
            | (Self::Executing(_), Transition::Stepped) => Self::Executing(Executing(())),
            (Self::Executing(_), Transition::Implemented) => Self::Unverified(Unverified(())),
            (
                Self::Unverified(_) | Self::Repaired(_) | Self::Unchecked(_),
                Transition::Checked(check),
            ) => match check.verdict.failure() {
                Some(_) => Self::Failed(Failed(())),
                None => Self::Passed(Passed(())),
            },
            (Self::Failed(_), Transition::LookedUp(_)) => Self::Advised(Advised(())),
            (Self::Advised(_), Transition::Repaired) => Self::Repaired(Unverified(())),
            (Self::Passed(_), Transition::Finished(it))
                if it.evidence.iter().any(Evidence::is_open) =>
            {
                Self::Unchecked(Unchecked(()))
            }
            (Self::Passed(_), Transition::Finished(_))
            | (Self::Unchecked(_), Transition::Accepted) => Self::Done,
            _ => return None,
        })
    }

    pub fn state(self) -> State {
        match self {
            Self::Pending(_) => State::Pending,
            Self::Executing(_) => State::Executing,
            Self::Unverified(_) => State::Unverified,
            Self::Failed(_) => State::Failed,
            Self::Advised(_) => State::Advised,
            Self::Repaired(_) => State::Repaired,
            Self::Passed(_) => State::Passed,
            Self::Unchecked(_) => State::Unchecked,
            Self::Done => State::Done,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::Verdict;

    #[test]
    fn from_a_failure_the_only_way_to_done_is_lookup_repair_and_a_pass() {
        let check = |passes| Check {
            verdict: Verdict::scripted(passes),
            is_undone: false,
            checkpoint: String::new(),
        };
        let moves = [
            Transition::Planned(Plan::default()),
            Transition::Accepted,
            Transition::Stepped,
            Transition::Implemented,
            Transition::Checked(check(false)),
            Transition::Checked(check(true)),
            Transition::LookedUp(Lookup::default()),
            Transition::Repaired,
            Transition::Finished(Summary::default()),
        ];
        let next = |stage: Stage| {
            Vec::from_iter(moves.iter().filter_map(|m| stage.after(&Move(m.clone()))))
        };
        let (mut stage, mut choices) = (Stage::Failed(Failed(())), Vec::new());
        while let [.., last] = next(stage)[..] {
            choices.push(Vec::from_iter(next(stage).into_iter().map(Stage::state)));
            stage = last;
        }
        let expected: [&[State]; 4] = [
            &[State::Advised],
            &[State::Repaired],
            &[State::Failed, State::Passed],
            &[State::Done],
        ];
        assert_eq!(choices, expected);
    }
}
