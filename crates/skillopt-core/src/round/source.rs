//! Where a round's edit comes from: the caller, an earlier near miss, a rule to drop, or the proposer.

use skillopt_base::text::similarity;

use super::{Origin, Outcome, Subject};
use crate::evidence::{Evidence, Split};
use crate::guard::{Change, bare};
use crate::history::{Finished, History};
use crate::session::Seed;
use crate::skill::Edit;
use crate::status::is_exhausted;
use crate::{Document, Result};

/// With so many new cases, the evidence is no longer the same.
const ENOUGH_NEW: usize = 5;
/// A rule is questioned once so many cases have arrived since it was added or last questioned.
const RULE_TENURE: usize = 30;
/// While users complain, dropping rules takes at most one round in so many.
const PRUNE_EVERY: usize = 8;

/// An edit to be tested.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub text: Document,
    pub diagnosis: Option<String>,
    pub hypothesis: String,
}

pub struct Source {
    pub origin: Origin,
    /// `None` if the proposer is to find one.
    pub candidate: Option<Candidate>,
    pub split: Split,
}

/// The source of this round's edit, or why there is nothing to try.
pub fn choose(
    subject: &Subject,
    history: &History,
    given: Option<&Document>,
    seed: Seed,
) -> Result<Source, &'static str> {
    let Subject { live, evidence, limits, .. } = subject;
    let ready = |origin, text, hypothesis: String, seen: &[String]| Source {
        candidate: Some(Candidate { text, diagnosis: None, hypothesis }),
        split: evidence.without(seen, limits.min_cases),
        origin,
    };
    if let Some(text) = given {
        if text.version() == live.version() {
            return Err("the candidate is the live version");
        }
        return Ok(ready(
            Origin::Candidate,
            text.clone(),
            "The supplied text is better.".into(),
            &[],
        ));
    }
    if !live.has_open_section() {
        return Err("every section is protected");
    }
    if is_exhausted(history, evidence) {
        return Err("these cases have had their rounds, and more would find gains by chance");
    }
    if let Some((earlier, text)) = near_miss(subject, history) {
        let hypothesis = earlier.report.hypothesis.clone().unwrap_or_default();
        return Ok(ready(Origin::Retry, text, hypothesis, &earlier.seen));
    }
    let is_due = || {
        let recent: Vec<_> = history.rounds().rev().take(PRUNE_EVERY).collect();
        recent.len() == PRUNE_EVERY && recent.iter().all(|round| round.origin != Origin::Prune)
    };
    match prunable(history, live, evidence) {
        Some((round, text)) if !evidence.has_leads(history) || is_due() => {
            let hypothesis = format!("The rule from round {round} is no longer needed.");
            Ok(ready(Origin::Prune, text, hypothesis, &[]))
        }
        _ if evidence.has_leads(history) => {
            let split = evidence.split(limits.min_cases, seed.derive("split"));
            Ok(Source { origin: Origin::Proposed, candidate: None, split })
        }
        _ => Err("there is no open complaint"),
    }
}

/// A proposed edit that narrowly missed, was not tried again, and now has new cases to meet.
fn near_miss<'h>(subject: &Subject, history: &'h History) -> Option<(&'h Finished, Document)> {
    let live = Some(subject.live.version());
    let tries = |round: &Finished| {
        let version = &round.report.candidate_version;
        history
            .rounds()
            .filter(|r| r.candidate_version == *version && r.outcome != Outcome::Failed)
            .count()
    };
    let earlier = history.finished().rev().find(|round| {
        round.near_miss
            && round.report.origin == Origin::Proposed
            && round.report.baseline_version == live
            && subject.evidence.new_since(round) >= ENOUGH_NEW
            && tries(round) == 1
    })?;
    Some((earlier, subject.skill.version(earlier.report.candidate_version.as_ref()?).ok()?))
}

/// The oldest proposed rule that is due to be questioned: its round, and the skill without it.
pub fn prunable(
    history: &History,
    live: &Document,
    evidence: &Evidence,
) -> Option<(u32, Document)> {
    let own = history.own_lines(live);
    own.chunk_by(|a, b| a.0.round() == b.0.round()).find_map(|lines| {
        let (keep, first) = &lines[0];
        let mut prunes =
            history.finished().rev().filter(|round| round.report.origin == Origin::Prune);
        let questioned =
            prunes.find(|round| round.change().removed.lines().any(|l| bare(l) == first));
        let is_due = keep.finished.report.origin != Origin::Candidate
            && evidence.new_since(questioned.unwrap_or(keep.finished)) >= RULE_TENURE;
        let drop = |text: Document, (_, line): &(_, String)| {
            Edit::Replace { find: line.clone(), text: String::new() }.apply(&text).ok()
        };
        is_due.then(|| Some((keep.round(), lines.iter().try_fold(live.clone(), drop)?)))?
    })
}

/// The round that turned down much the same edit, if the evidence is still much the same. What a
/// person or the watch turned down stays so.
pub fn repeats(history: &History, evidence: &Evidence, change: &Change) -> Option<u32> {
    let alike = |a: &str, b: &str| similarity(bare(a), bare(b)) >= 0.8;
    let rejected = history.finished().rev().filter(|round| {
        (round.report.outcome == Outcome::RolledBack && evidence.new_since(round) < ENOUGH_NEW)
            || history.overruled(round.round()).is_some()
    });
    let mut same = rejected.filter(|round| {
        let earlier = round.change();
        !earlier.is_empty()
            && alike(&earlier.added, &change.added)
            && alike(&earlier.removed, &change.removed)
    });
    same.next().map(Finished::round)
}
