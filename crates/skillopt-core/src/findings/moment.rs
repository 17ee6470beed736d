//! The moments of a skill's cases that may be findings, as code picks them.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_eval::{Answer, Cut, Step, own_calls};
use skillopt_store::text::words;

use super::{FindingKind, failures, promise};
use crate::case::moment_key;
use crate::signal::{Exchange, classify};
use crate::{Case, InterventionKind, Signal, SignalSource, pattern};

/// Praise of so many words says no more than thanks.
const BARE_THANKS: usize = 8;

/// One time that something may have gone wrong.
#[derive(Debug, Clone)]
pub struct Moment {
    /// Moments with the same key are read once, together.
    pub key: String,
    /// Identifies this one alone.
    pub(crate) id: String,
    /// Whether a person spoke or a tool failed.
    pub kind: FindingKind,
    pub(super) voice: Voice,
    /// The index of its case among the evidence's turns.
    pub turn: usize,
    /// The call that was refused, stopped or failed.
    pub call: Option<usize>,
    /// The call that then worked.
    pub(crate) repair: Option<usize>,
    /// The user's words or the error, which may hold secrets. Empty if the user gave none.
    pub quote: String,
    /// Whether code is sure that something went wrong.
    pub(crate) is_sure: bool,
    /// How many signs there are that it shows a habit.
    pub promise: u8,
}

/// Whose words a moment quotes, and in what mood.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Voice {
    Objection,
    Praise,
    /// The agent's own note of what happened.
    Note,
    /// The skill came in only after the agent had gone ahead without it.
    LateLoad,
    /// The user stopped it from loading.
    WrongLoad,
}

impl Moment {
    /// Every correction and recurring error in `turns`, which are newest first, in that order.
    /// `skill` makes the keys its own. The turns of a `whole_project` are about any kind of work.
    pub fn all(skill: &str, turns: &[Case], whole_project: bool) -> Vec<Self> {
        let said = turns.iter().enumerate().flat_map(|(turn, case)| corrections(skill, turn, case));
        let mut all: Vec<_> = said.chain(failures::moments(skill, turns)).collect();
        promise::weigh(&mut all, turns, whole_project);
        all
    }

    /// The praise for the turn with this index, if it is long enough to say what was good.
    pub fn of_praise(turn: usize, case: &Case) -> Option<Self> {
        let says_what =
            case.user_signal == Some(Signal::Praise) && words(followup(case)).len() > BARE_THANKS;
        says_what.then(|| Self::said("", turn, case, followup(case), Voice::Praise))
    }

    /// The agent's own note in `case.input`, if it tells of a failure, a correction or a rule.
    pub fn of_note(turn: usize, case: &Case) -> Option<Self> {
        static SETBACK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\b(?:fail|error|mistake|wrong|correct|complain|forg[oe]t|miss|retr[iy]|instead)|失败|错|纠正|抱怨|漏|重试|改用",
            )
        });
        let tells =
            SETBACK.is_match(&case.input) || classify(&Exchange::new("", "", &case.input)).lasting;
        tells.then(|| Self::said("", turn, case, &case.input, Voice::Note))
    }

    fn said(skill: &str, turn: usize, case: &Case, words: &str, voice: Voice) -> Self {
        let (key, quote) = (moment_key([skill, &case.id, words]), words.to_owned());
        let (kind, call, repair) = (FindingKind::Correction, None, None);
        Self {
            id: key.clone(),
            key,
            kind,
            voice,
            turn,
            call,
            repair,
            quote,
            is_sure: false,
            promise: 0,
        }
    }

    /// The recorded step that was at fault.
    pub(crate) fn faulty<'a>(&self, step: &'a Step, turns: &'a [Case]) -> Option<Cut<'a>> {
        step.last_in(&turns[self.turn], self.call)
    }

    /// The calls with which the agent took that step again, once it had been told. An answer to a
    /// complaint is as often an apology as a repair, so none is taken for one.
    pub(crate) fn repaired<'a>(
        &self,
        step: &'a Step,
        turns: &'a [Case],
    ) -> Option<(Cut<'a>, Answer)> {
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
    let moment = |words: &str, call, is_sure| Moment {
        call,
        is_sure,
        ..Moment::said(skill, turn, case, words, Voice::Objection)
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
        // A model that labels reactions in bulk takes most hints for consent.
        Some(SignalSource::Model) => followup.chars().count() <= promise::REMARK_CHARS,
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
