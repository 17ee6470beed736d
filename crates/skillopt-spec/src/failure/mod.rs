//! Reads a test tool's output: how many tests ran, and the signature of each failure.

mod contrast;
mod normalise;
mod roll;
mod signature;
mod tally;
#[cfg(test)]
mod tests;
mod tools;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use skillopt_store::text::{one_line, shorten, words};

pub(crate) use roll::{EVERY_FILE, Roll, is_same_test};
pub use signature::Signature;
pub(crate) use signature::{ASSERTION, Sketch, code_likeness};
pub(crate) use tally::Tally;

use crate::pattern;

/// The error type of a test command that ran no test.
pub(crate) const NO_TESTS: &str = "NoTests";
/// That of work which no test shows to be done.
pub(crate) const UNPROVEN: &str = "Unproven";
/// More failures than this in one output are mostly echoes of the first.
const MAX_FAULTS: usize = 8;

/// One kind of failure in a tool's output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// What is left of it without names, paths and numbers.
    pub signature: Signature,
    /// The error as the tool put it.
    pub message: String,
    /// The line of code that failed, if the tool showed it.
    pub code: String,
}

impl Fault {
    /// The distinct failures in `output`, in order. There is one even if no tool is recognised.
    pub fn all_in(output: &str) -> Vec<Self> {
        let mut faults: Vec<Self> = Vec::new();
        for fault in tools::read(&without_colour(output)).into_iter().map(Self::from) {
            match faults.iter_mut().find(|known| known.signature.is_same(&fault.signature)) {
                Some(known) => known.signature.add_clues(fault.signature.clues),
                None => faults.push(fault),
            }
            if faults.len() == MAX_FAULTS {
                break;
            }
        }
        faults
    }

    /// A failure that the verifier found itself.
    pub(crate) fn of_kind(error_type: &str, message: &str) -> Self {
        tools::Raw::new("", error_type, message, "").into()
    }

    /// Whether it says enough to be known again. That no test ran, or that a command failed
    /// without a word, does not.
    pub(crate) fn is_specific(&self) -> bool {
        ![NO_TESTS, UNPROVEN].contains(&&*self.signature.error_type)
            && self.signature.keyword != tools::SILENCE
    }

    /// A broken constraint. The names in it are what it is about, so they stay.
    pub(crate) fn of_constraint(text: &str) -> Self {
        let mut fault = Self::of_kind("Constraint", text);
        fault.signature.keyword = words(text).join(" ");
        fault
    }
}

impl From<tools::Raw> for Fault {
    fn from(raw: tools::Raw) -> Self {
        let [message, code] = [&raw.message, &raw.code].map(|text| one_line(&shorten(text, 400)));
        let contrast = raw.comparison.as_ref().map(|compared| compared.describe(&code));
        let mut signature = Signature {
            language: raw.language.into(),
            keyword: contrast.unwrap_or_else(|| normalise::message(&message)),
            shape: normalise::code(&code),
            clues: Vec::new(),
            error_type: raw.error_type,
        };
        if signature.needs_clue() {
            let is_assertion = signature.is_assertion();
            let subject = if is_assertion { normalise::subject(&code) } else { String::new() };
            let details = match raw.comparison {
                // Then what was put to the test is in the code, if anywhere.
                Some(compared) if compared.is_bare() => {
                    Vec::from_iter((!code.is_empty()).then(|| normalise::steady(&code)))
                }
                Some(compared) => compared.details(),
                None => vec![normalise::steady(&message)],
            };
            signature.add_clues(details.iter().map(|it| one_line(&format!("{subject} {it}"))));
        }
        Self { message: format!("{}: {message}", signature.error_type), signature, code }
    }
}

/// `text` without a terminal's escape sequences.
pub(crate) fn without_colour(text: &str) -> Cow<'_, str> {
    pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(text, "")
}
