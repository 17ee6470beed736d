//! Advice from outside the loop, such as a lesson of spec runs. The proposer reads it in the
//! skill's next round, and the gate judges the edit like any other.

use serde::{Deserialize, Serialize};
use skillopt_store::journal;
use skillopt_store::text::{one_line, shorten};

use crate::{History, Origin, Result, Skill, Workspace};

const FILE: &str = "advice.jsonl";
const FORMAT: u64 = 1;
const MAX_CHARS: usize = 600;
/// A round makes one edit, so it is shown only the newest few.
const MAX_SHOWN: usize = 3;

#[derive(Serialize, Deserialize)]
struct Advice {
    text: String,
    /// The first round that could see it.
    round: u32,
}

impl Workspace {
    /// Offers `text` to the proposer in the next round of `skill`. Gives `false` if it has been
    /// offered before.
    pub fn advise(&self, skill: &Skill, text: &str) -> Result<bool> {
        let text = one_line(&shorten(&self.redactor.text(text), MAX_CHARS));
        let file = skill.eval_dir().join(FILE);
        if journal::read_versioned::<Advice>(&file, FORMAT)?.iter().any(|old| old.text == text) {
            return Ok(false);
        }
        skill.prepare_eval()?;
        let round = skill.history()?.next_round();
        journal::append_versioned(&file, FORMAT, &Advice { text, round }).map(|()| true)
    }
}

/// The advice that no round has drafted an edit with yet, newest first.
pub(crate) fn waiting(skill: &Skill, history: &History) -> Vec<String> {
    let mut finished = history.finished().rev();
    let drafted = finished.find(|f| f.report.origin == Origin::Proposed && f.report.diff.is_some());
    let all = journal::read_versioned::<Advice>(&skill.eval_dir().join(FILE), FORMAT);
    let all = all.inspect_err(|error| tracing::warn!("advice is left out: {error}"));
    let is_new = |advice: &Advice| drafted.is_none_or(|round| round.round() < advice.round);
    all.into_iter().flatten().rev().filter(is_new).take(MAX_SHOWN).map(|a| a.text).collect()
}
