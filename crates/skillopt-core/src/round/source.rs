//! Where a round's edit comes from: the caller, an earlier near miss, a rule to drop, or the proposer.

use rand::seq::SliceRandom;
use skillopt_eval::Step;
use skillopt_eval::guard::Change;
use skillopt_model::session::Seed;
use skillopt_store::markdown::without_bullet;
use skillopt_store::text::similarity;

use super::{Round, Stop, Subject, skip};
use crate::config::metric::Method;
use crate::document::Edit;
use crate::evidence::{Evidence, FEWEST_SEEN, Split};
use crate::findings::{Group, Groups, Moment};
use crate::history::{Finished, History};
use crate::{Document, FindingKind, FindingState, Origin, Outcome, Reason, Result};

/// The proposer reads so many tasks of a finding at most, and so many of other faults.
const MOST_SEEN: [usize; 2] = [12, 6];
/// A version with this score has nothing left to gain on its metrics.
const PERFECT: f64 = 0.99;
/// With so many new cases, the evidence is no longer the same.
const ENOUGH_NEW: usize = 5;
/// A rule is questioned once so many cases have arrived since it was added or last questioned.
const CASES_BEFORE_PRUNING: usize = 30;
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
    /// What the edit is for. If the proposer has none, it works from known right answers.
    pub lead: Option<Group>,
    pub split: Split,
    /// The moments that are still to be read, which may change all of this.
    pub unread: Vec<Moment>,
}

impl Source {
    /// What should hold and where, if the lead says so.
    pub fn need(&self) -> Option<&(String, Step)> {
        self.lead.as_ref()?.need.as_ref()
    }

    /// The id of the finding that the edit is for.
    pub fn finding(&self) -> Option<&String> {
        self.lead.as_ref().filter(|lead| lead.need.is_some()).map(|lead| &lead.id)
    }

    pub fn step(&self) -> Option<&Step> {
        self.lead.as_ref()?.step()
    }

    /// The moments that the proposer reads: all of its lead but those that were left to the gate.
    pub fn shown(&self, evidence: &Evidence) -> Vec<&Moment> {
        let moments = self.lead.iter().flat_map(|lead| &lead.moments);
        let is_seen =
            |it: &&Moment| evidence.task_of(it.turn).is_none_or(|at| self.split.seen.contains(&at));
        moments.filter(is_seen).take(2 * MOST_SEEN[0]).collect()
    }
}

/// The source of this round's edit, or why there is nothing to try. If the round `will_read`, the
/// moments that a reading may make findings of count as leads.
pub(super) fn choose(
    subject: &Subject,
    history: &History,
    round: &Round,
    will_read: bool,
    seed: Seed,
) -> Result<Source, Stop> {
    let (Subject { live, evidence, limits, .. }, groups) = (subject, subject.groups(history));
    let unread = if will_read { groups.unread.clone() } else { Vec::new() };
    let named = round.finding.as_ref().map(|id| groups.named(id).cloned());
    let named = named
        .map(|it| {
            it.ok_or_else(|| nothing("that turned out to be no finding, or has been dealt with"))
        })
        .transpose()?;
    let ready = |origin, text, hypothesis: String, lead, split| {
        let candidate = Some(Candidate { text, diagnosis: None, hypothesis });
        Ok(Source { origin, candidate, lead, split, unread: unread.clone() })
    };
    let without = |seen: &[String]| evidence.without(seen, limits.min_cases);
    if let Some(text) = &round.candidate {
        if text.version() == live.version() {
            return Err(nothing("the candidate is the live version"));
        }
        let hypothesis = "The supplied text is better.".into();
        return ready(Origin::Candidate, text.clone(), hypothesis, named, without(&[]));
    }
    if !live.has_open_section() {
        return Err(nothing("every section is protected"));
    }
    if named.as_ref().is_some_and(|it| it.state == FindingState::Fixed) {
        return Err(nothing("an edit for that finding was kept, and it has not come back"));
    }
    let is_free = named.is_none();
    let is_perfect = is_perfect(subject, history);
    let lead = named.or_else(|| lead(subject, history, &groups, will_read, is_perfect));
    let finding = lead.as_ref().filter(|lead| lead.need.is_some()).map(|lead| &lead.id);
    if unread.is_empty() && evidence.is_exhausted(history, finding) {
        return Err(nothing(
            "these cases have had their rounds, and more would find gains by chance",
        ));
    }
    let suggested = subject.due_for_retest(history).and_then(|earlier| {
        Some((earlier, subject.skill.version(earlier.report.candidate_version.as_ref()?).ok()?))
    });
    // A description is tested on requests, and any other edit on cases.
    let fits = |(earlier, _): &(&Finished, _)| {
        (earlier.report.finding == Some(subject.trigger_id())) == subject.listing.is_some()
    };
    if let Some((earlier, text)) =
        suggested.or_else(|| near_miss(subject, history)).filter(|it| is_free && fits(it))
    {
        let hypothesis = earlier.report.hypothesis.clone().unwrap_or_default();
        let lead = earlier.report.finding.as_ref().and_then(|id| groups.named(id)).cloned();
        return ready(Origin::Retry, text, hypothesis, lead, without(&earlier.seen));
    }
    let tests = if is_perfect { Vec::new() } else { evidence.tests() };
    let has_leads = lead.is_some() || !tests.is_empty();
    let is_due = || {
        let recent: Vec<_> = history.rounds().rev().take(PRUNE_EVERY).collect();
        recent.len() == PRUNE_EVERY && recent.iter().all(|round| round.origin != Origin::Prune)
    };
    match prunable(history, live, evidence) {
        Some((round, text)) if is_free && subject.listing.is_none() && (!has_leads || is_due()) => {
            let hypothesis = format!("The rule from round {round} is no longer needed.");
            ready(Origin::Prune, text, hypothesis, None, without(&[]))
        }
        _ if has_leads => {
            let split =
                evidence.split(to_show(lead.as_ref(), tests, evidence, seed), limits.min_cases);
            Ok(Source { origin: Origin::Proposed, candidate: None, lead, split, unread })
        }
        _ => Err(nothing("there is no open complaint")),
    }
}

fn nothing(why: &str) -> Stop {
    skip(
        Reason::NothingToImprove,
        why,
        "`skillopt findings` shows what is open, and new chats may add to it",
    )
}

/// The finding whose turn it is, or else the complaints that name no need.
fn lead(
    subject: &Subject,
    history: &History,
    groups: &Groups,
    will_read: bool,
    is_perfect: bool,
) -> Option<Group> {
    // A perfect score says nothing of a need that was not asked about.
    let asks_needs = subject.metrics.iter().any(|metric| matches!(metric.method(), Method::Need));
    let finding = groups
        .next(history)
        .filter(|it| asks_needs || !is_perfect || it.kind == FindingKind::MissedTrigger)
        .cloned();
    // Complaints about a whole project share no cause that one edit could remove.
    let may_be_loose = !is_perfect && (will_read || !subject.skill.is_instruction_file());
    finding.or_else(|| groups.loose(will_read, &subject.evidence.turns).filter(|_| may_be_loose))
}

/// Whether the live version was kept with a perfect score on these very cases.
fn is_perfect(Subject { live, evidence, .. }: &Subject, history: &History) -> bool {
    history.keeps().last().is_some_and(|keep| {
        keep.swap.to.version == live.version()
            && keep.finished.evidence == evidence.digest
            && keep.finished.report.measured_score >= Some(PERFECT)
    })
}

/// The tasks that the proposer should read. A need holds in every case, so the gate can do without
/// its evidence. Other faults show only in their own cases, and the gate gets half of those.
fn to_show(
    lead: Option<&Group>,
    mut tasks: Vec<usize>,
    evidence: &Evidence,
    seed: Seed,
) -> Vec<usize> {
    if let Some(lead) = lead {
        tasks.clear();
        for task in lead.moments.iter().filter_map(|moment| evidence.task_of(moment.turn)) {
            tasks.extend((!tasks.contains(&task)).then_some(task));
        }
    }
    if lead.is_some_and(|lead| lead.need.is_some() && lead.kind != FindingKind::MissedTrigger) {
        tasks.truncate(MOST_SEEN[0]);
        return tasks;
    }
    let fewest = if lead.is_some() { 1 } else { FEWEST_SEEN };
    let half = (tasks.len() / 2).clamp(fewest, MOST_SEEN[1]);
    // Of the newest, so that both get recent ones.
    tasks.truncate(if lead.is_some() { 2 * half } else { usize::MAX });
    tasks.shuffle(&mut seed.derive("split").rng());
    tasks.truncate(half);
    tasks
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
            && round.report.outcome == Outcome::RolledBack
            && round.report.origin == Origin::Proposed
            && round.report.baseline_version == live
            && subject.evidence.new_since(round) >= ENOUGH_NEW
            && tries(round) == 1
    })?;
    Some((earlier, subject.skill.version(earlier.report.candidate_version.as_ref()?).ok()?))
}

/// The oldest proposed rule that is due to be questioned: its round, and the skill without it.
fn prunable(history: &History, live: &Document, evidence: &Evidence) -> Option<(u32, Document)> {
    let own = history.own_lines(live);
    own.chunk_by(|a, b| a.0.round() == b.0.round()).find_map(|lines| {
        let (keep, first) = &lines[0];
        let mut prunes =
            history.finished().rev().filter(|round| round.report.origin == Origin::Prune);
        let questioned =
            prunes.find(|round| round.change.removed.lines().any(|l| without_bullet(l) == first));
        let is_due = keep.finished.report.origin != Origin::Candidate
            && live.body().contains(first)
            && evidence.new_since(questioned.unwrap_or(keep.finished)) >= CASES_BEFORE_PRUNING;
        let drop = |text: Document, (_, line): &(_, String)| {
            Edit::Replace { find: line.clone(), text: String::new() }.apply(&text).ok()
        };
        is_due.then(|| Some((keep.round(), lines.iter().try_fold(live.clone(), drop)?)))?
    })
}

/// The round that turned down much the same edit, if the evidence is still much the same. What a
/// person or the watch turned down stays so.
pub fn repeats(history: &History, evidence: &Evidence, change: &Change) -> Option<u32> {
    let alike = |a: &str, b: &str| similarity(without_bullet(a), without_bullet(b)) >= 0.8;
    let rejected = history.finished().rev().filter(|round| {
        (round.report.outcome == Outcome::RolledBack && evidence.new_since(round) < ENOUGH_NEW)
            || history.overruled(round.round()).is_some()
    });
    let mut same = rejected.filter(|round| {
        let earlier = &round.change;
        !earlier.is_empty()
            && alike(&earlier.added, &change.added)
            && alike(&earlier.removed, &change.removed)
    });
    same.next().map(Finished::round)
}
