//! A fault as the proposer reads it.

use serde::Serialize;
use skillopt_eval::action::quoted;
use skillopt_eval::{Scored, Step, own_calls};
use skillopt_store::redact::Redactor;
use skillopt_store::text::shorten;

use super::short;
use crate::findings::Moment;
use crate::{Case, FindingKind, ToolCall};

/// Without a step to go by, so many of a case's last calls are shown.
const CALLS_SHOWN: usize = 5;
/// The characters that are shown of a call and of its result.
const CALL_CHARS: usize = 1_000;
const RESULT_CHARS: usize = 400;
/// A score below this is a shortfall.
const GOOD: f64 = 0.7;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Example {
    pub(super) request: String,
    pub(super) calls: String,
    pub(super) answer: String,
    pub(super) expected: String,
    pub(super) feedback: String,
    /// Who gave that: the tag under which it is shown.
    feedback_from: &'static str,
    pub(super) repair: String,
}

impl Example {
    /// A moment of real use: the step that went wrong, what was said, and how it was put right.
    pub fn of(moment: &Moment, step: Option<&Step>, turns: &[Case], redactor: &Redactor) -> Self {
        let case = &turns[moment.turn];
        let faulty = step.and_then(|step| moment.faulty(step, turns)?.call());
        let repaired = step.and_then(|step| moment.repaired(step, turns));
        let mut example = Self::whole(case, &case.output);
        if let Some(call) = faulty.or(moment.call.map(|at| &case.tool_calls[at])) {
            (example.calls, example.answer) = (listed([call]), String::new());
        }
        Self {
            feedback: redactor.text(&moment.quote).into_owned(),
            feedback_from: if moment.kind == FindingKind::Correction {
                "user_said"
            } else {
                "error"
            },
            repair: repaired.map(|(_, steps)| listed(&steps.tool_calls)).unwrap_or_default(),
            ..example
        }
    }

    /// A case that no user reacted to, if the live version's answer fell short.
    pub fn probed(case: &Case, scored: &Scored) -> Option<Self> {
        let shortfalls = scored.scores.iter().filter(|score| score.score < GOOD);
        let mut reasons: Vec<_> = shortfalls.map(|score| score.reason.as_str()).collect();
        reasons.dedup();
        (!reasons.is_empty()).then(|| Self {
            feedback: reasons.join(" "),
            feedback_from: "grader_said",
            ..Self::whole(case, &scored.answer.text)
        })
    }

    fn whole(case: &Case, answer: &str) -> Self {
        let last: Vec<_> = own_calls(case).rev().take(CALLS_SHOWN).collect();
        let call = |(_, call): &(_, &ToolCall)| {
            format!("{} gave: {}", short(&quoted(call), 200), shorten(&call.result, RESULT_CHARS))
        };
        Self {
            request: case.input.clone(),
            calls: last.iter().rev().map(call).collect::<Vec<_>>().join("\n"),
            answer: answer.into(),
            expected: case.expected.clone().unwrap_or_default(),
            ..Self::default()
        }
    }

    /// The fault in one short line, for a small model.
    pub(super) fn complaint(&self) -> String {
        match (self.feedback.as_str(), self.expected.as_str()) {
            ("", "") => format!("This answer was not good enough: {}", short(&self.answer, 70)),
            (feedback, "") => short(feedback, 200),
            (feedback, expected) => {
                format!("{} The right answer was: {}", short(feedback, 200), short(expected, 70))
            }
        }
    }
}

fn listed<'a>(calls: impl IntoIterator<Item = &'a ToolCall>) -> String {
    let each = calls.into_iter().map(|call| shorten(&quoted(call), CALL_CHARS).into_owned());
    each.collect::<Vec<_>>().join("\n")
}
