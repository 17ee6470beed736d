//! The moments of a skill's cases that may be findings, as code picks them.

use skillopt_eval::{Answer, Cut, Step, own_calls};

use super::{FindingKind, failures};
use crate::case::moment_key;
use crate::signal::{Exchange, classify};
use crate::{Case, InterventionKind, SignalSource};

/// One time that something may have gone wrong.
#[derive(Debug, Clone)]
pub struct Moment {
    /// Moments with the same key are read once, together.
    pub key: String,
    /// Identifies this one alone.
    pub id: String,
    pub kind: FindingKind,
    /// The index of its case among the evidence's turns.
    pub turn: usize,
    /// The call that was refused, stopped or failed.
    pub call: Option<usize>,
    /// The call that then worked.
    pub repair: Option<usize>,
    /// The user's words or the error, which may hold secrets. Empty if the user gave none.
    pub quote: String,
    /// Whether code is sure that something went wrong.
    pub is_sure: bool,
    /// How many signs there are that it shows a habit.
    pub promise: u8,
}

impl Moment {
    /// Every moment of `turns`, which are newest first, in that order.
    pub fn all(skill: &str, turns: &[Case]) -> Vec<Self> {
        let said = turns.iter().enumerate().flat_map(|(turn, case)| corrections(skill, turn, case));
        said.chain(failures::moments(skill, turns)).collect()
    }

    /// The recorded step that was at fault.
    pub fn faulty<'a>(&self, step: &'a Step, turns: &'a [Case]) -> Option<Cut<'a>> {
        step.last_in(&turns[self.turn], self.call)
    }

    /// The calls with which the agent took that step again, once it had been told. An answer to a
    /// complaint is as often an apology as a repair, so none is taken for one.
    pub fn repaired<'a>(&self, step: &'a Step, turns: &'a [Case]) -> Option<(Cut<'a>, Answer)> {
        let own = &turns[self.turn];
        if let Some(repair) = self.repair {
            return Some(Cut::before(own, repair).recorded_since(repair));
        }
        let again = |case: &'a Case, since: usize| {
            let cut =
                step.cuts(case).find(|cut| cut.call().is_some() && cut.position() >= since)?;
            (cut.call()?.intervention.is_none() && !cut.call()?.error)
                .then(|| cut.recorded_since(since))
        };
        let next_turn = || {
            let next = turns[..self.turn].iter().rfind(|later| later.task() == own.task())?;
            again(next, 0).filter(|_| !next.is_complaint())
        };
        let is_said = self.kind == FindingKind::Correction;
        is_said.then(|| self.call.and_then(|at| again(own, at + 1)).or_else(next_turn))?
    }
}

/// What the user said in the middle of a turn and after it, unless that is plainly no complaint.
fn corrections(skill: &str, turn: usize, case: &Case) -> Vec<Moment> {
    let moment = |words: &str, call, is_sure| {
        let key = moment_key([skill, &case.id, words]);
        let (kind, quote) = (FindingKind::Correction, words.to_owned());
        Moment { id: key.clone(), key, kind, turn, call, repair: None, quote, is_sure, promise: 0 }
    };
    let (mut found, mut wordless) = (Vec::new(), None);
    let followup = followup(case);
    let is_sure = case.is_complaint() && case.signal_source != Some(SignalSource::Guess);
    for (at, call) in own_calls(case).filter(|_| !case.automated) {
        match call.intervention.as_ref().map(|it| (it.kind, it.words.trim())) {
            Some((InterventionKind::Message, "")) | None => {}
            Some((_, "")) => wordless = Some(at),
            Some((InterventionKind::Message, words)) => {
                found.push(moment(words, Some(at), is_sure && followup.contains(words)));
            }
            Some((_, words)) => {
                let is_sure = !classify(&Exchange::new(&case.input, "", words)).excuses();
                found.push(moment(words, Some(at), is_sure));
            }
        }
    }
    let is_unsure = match case.signal_source {
        Some(source) => source == SignalSource::Guess,
        None => case.user_signal.is_none(),
    };
    let is_new = found.iter().all(|it| !followup.contains(&it.quote))
        && (found.is_empty() || !followup.is_empty());
    if is_new && (case.is_complaint() || (is_unsure && !followup.is_empty() && !case.automated)) {
        found.push(moment(followup, wordless, is_sure));
    }
    found.dedup_by(|a, b| a.key == b.key);
    found
}

fn followup(case: &Case) -> &str {
    case.user_followup.as_deref().unwrap_or_default().trim()
}
