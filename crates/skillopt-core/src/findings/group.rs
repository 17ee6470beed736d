//! Gathers a skill's moments into findings, and tells how far each has come.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use skillopt_eval::Step;
use skillopt_store::text::words;

use super::Subject;
use super::store::Reading;
use super::{FindingKind, FindingState, Moment, triggers, wording};
use crate::history::{History, Keep, Remark};
use crate::signal::{Exchange, classify};
use crate::{Case, Origin, Outcome};

/// So many reactions to a kept edit with no complaint among them settle the complaints before it
/// that name no need.
const SETTLED: usize = 10;

/// A need that comes back after so many kept edits will not be met by more prose.
const MOST_WORDINGS: usize = 2;

/// The moments that show one thing.
#[derive(Debug, Clone)]
pub struct Group {
    pub id: String,
    pub kind: FindingKind,
    /// What should hold and where, if a model has said so.
    pub need: Option<(String, Step)>,
    /// Newest first, and never none.
    pub moments: Vec<Moment>,
    pub state: FindingState,
    pub tasks: usize,
    /// Whether a user said that it holds from now on.
    pub is_lasting: bool,
    pub is_unexplained: bool,
    /// The id of the finding that holds this one back by asking for the opposite.
    pub disputed_by: Option<String>,
    newest: Option<DateTime<Utc>>,
}

/// All that a skill's moments come to.
#[derive(Debug, Default)]
pub struct Groups {
    /// The findings, most pressing first.
    pub listed: Vec<Group>,
    /// The moments that a model has yet to read, one for each key, the surest first.
    pub unread: Vec<Moment>,
    /// The open complaints that name no need: unread or unexplained ones. Newest first.
    loose: Vec<Moment>,
}

impl Group {
    fn of(id: &str, need: Option<(String, Step)>, moments: Vec<Moment>, turns: &[Case]) -> Self {
        let cases = moments.iter().map(|moment| &turns[moment.turn]);
        let is_rule = |moment: &Moment| {
            moment.kind == FindingKind::Correction
                && classify(&Exchange::new("", "", &moment.quote)).lasting
        };
        let tasks = cases.clone().map(Case::task).collect::<HashSet<_>>().len();
        Self {
            id: id.into(),
            kind: moments[0].kind,
            state: FindingState::Open,
            is_lasting: tasks == 1 && moments.iter().any(is_rule),
            is_unexplained: false,
            disputed_by: None,
            newest: cases.filter_map(|case| case.timestamp).max(),
            tasks,
            need,
            moments,
        }
    }

    pub fn step(&self) -> Option<&Step> {
        self.need.as_ref().map(|(_, step)| step)
    }

    /// Those of `all` that were for this finding.
    pub fn keeps<'a, 'h>(&self, all: &'a [Keep<'h>]) -> impl Iterator<Item = &'a Keep<'h>> {
        all.iter().filter(|keep| keep.finished.report.finding.as_ref() == Some(&self.id))
    }

    /// Whether it rests on one remark that may have been meant for that time only.
    pub fn is_single_remark(&self) -> bool {
        self.tasks < 2 && !self.is_lasting
    }

    /// The smaller, the more pressing. What users said comes before what tools did, and a rule
    /// for the future counts like a second time.
    pub(super) fn rank(&self) -> impl Ord + Copy + use<> {
        let weight = self.tasks + usize::from(self.is_lasting);
        (
            // Words that are still unread say more than none.
            if self.is_unexplained { FindingState::Unread } else { self.state },
            self.is_unexplained,
            self.kind,
            Reverse(weight),
            // A need in words that the user never came near may be the reader's invention.
            self.need.as_ref().is_some_and(|(need, _)| {
                !self.moments.iter().any(|it| wording::is_grounded(need, &it.quote))
            }),
            Reverse(self.moments.iter().map(|moment| moment.promise).max()),
            Reverse(self.newest),
        )
    }

    fn has(&self, id: &str) -> bool {
        self.id == id || self.moments.iter().any(|moment| moment.key == id)
    }
}

/// Whether a kept edit has dealt with the moment. Early journals name only the cases that were read.
fn settles(keep: &Keep<'_>, moment: &Moment, turns: &[Case]) -> bool {
    match &keep.finished.moments {
        Some(ids) => ids.contains(&moment.id),
        None => keep.finished.seen.contains(&turns[moment.turn].id),
    }
}

impl Subject {
    /// Whether `id` names a finding, or a moment that was listed as one.
    pub(crate) fn has_finding(&self, id: &str) -> bool {
        let joined = match self.readings.get(id) {
            Some(Reading::Need { finding, .. }) => finding,
            _ => id,
        };
        self.is_place_of(joined)
            && (self.moments.iter().any(|moment| moment.key == id)
                || id == self.trigger_id()
                || self.readings.needs().iter().any(|(it, _)| *it == id))
    }

    /// The id of the finding that gathers its missed triggers.
    pub(crate) fn trigger_id(&self) -> String {
        triggers::finding_id(&self.skill.first_name())
    }

    /// Whether the finding's fix belongs in this very file. One whose part is gone is its owner's.
    fn is_place_of(&self, finding: &str) -> bool {
        let is_there = |path: &String| self.skill.owner().part(path).is_editable_part();
        self.readings.file_of(finding).filter(is_there).as_deref() == self.skill.part_path()
    }

    pub(crate) fn groups(&self, history: &History) -> Groups {
        let (turns, keeps, mut groups) = (&self.evidence.turns, history.keeps(), Groups::default());
        let (mut read, mut keys) = (HashMap::<&str, Vec<_>>::new(), HashSet::new());
        let (trigger_id, mut missed) = (self.trigger_id(), Vec::new());
        for moment in self.moments.iter().filter(|it| !self.readings.is_dismissed(&it.key)) {
            match self.readings.get(&moment.key) {
                _ if moment.kind == FindingKind::MissedTrigger && moment.is_sure => {
                    missed.push(moment.clone())
                }
                Some(Reading::MissedTrigger) => missed.push(moment.clone()),
                Some(Reading::Need { finding, step, .. }) => {
                    read.entry(finding).or_default().push((moment.clone(), step));
                }
                Some(Reading::OneOff | Reading::OtherWork) => {}
                _ if self.skill.part_path().is_some() => {}
                _ if keeps.iter().any(|keep| settles(keep, moment, turns)) => {}
                Some(Reading::Unexplained) => groups.loose.push(moment.clone()),
                None => {
                    groups.loose.extend(moment.is_sure.then(|| moment.clone()));
                    let is_new = !moment.quote.is_empty() && keys.insert(&moment.key);
                    groups.unread.extend(is_new.then(|| moment.clone()));
                }
            }
        }
        // Nearly every turn of a project has an unsure reaction, and reading them all would be dear.
        groups.unread.retain(|moment| moment.promise > 0 || !self.skill.is_instruction_file());
        groups.unread.sort_by_key(|moment| (Reverse(moment.promise), !moment.is_sure, moment.kind));
        if let Some(since) = self.content_since(&keeps) {
            groups.loose.retain(|moment| turns[moment.turn].timestamp >= Some(since));
        }
        for (id, need) in self.readings.needs().into_iter().filter(|(id, _)| self.is_place_of(id)) {
            let Some((moments, steps)): Option<(Vec<_>, Vec<_>)> =
                read.remove(id).map(|all| all.into_iter().unzip())
            else {
                continue;
            };
            let votes = |step: &&&Step| steps.iter().filter(|other| other == step).count();
            let step = steps.iter().max_by_key(votes).map_or(Step::Answer, |&step| step.clone());
            let need = self.wording(id, &moments).unwrap_or(need).to_owned();
            let mut group = Group::of(id, Some((need, step)), moments, turns);
            group.state = self.state_of(&group, history, &keeps);
            groups.listed.push(group);
        }
        groups.mark_disputes(&self.readings.opposites());
        if !missed.is_empty()
            && self.can_miss_triggers()
            && !self.readings.is_dismissed(&trigger_id)
        {
            let need = Some((triggers::NEED.into(), Step::Answer));
            let mut group = Group {
                kind: FindingKind::MissedTrigger,
                ..Group::of(&trigger_id, need, missed, turns)
            };
            group.state = self.state_of(&group, history, &keeps);
            groups.listed.push(group);
        }
        groups.listed.extend(self.unread_groups(&groups.loose));
        groups.listed.sort_by_key(Group::rank);
        groups
    }

    /// The best of the needs that were read into these moments, unless the user has given theirs.
    fn wording(&self, id: &str, moments: &[Moment]) -> Option<&str> {
        let read = moments.iter().filter_map(|it| match self.readings.get(&it.key)? {
            Reading::Need { need, .. } => Some((it.quote.as_str(), need.as_str())),
            _ => None,
        });
        wording::best_supported(&read.collect::<Vec<_>>()).filter(|_| !self.readings.is_decided(id))
    }

    /// The time of the last keep, if users have long been content with it.
    fn content_since(&self, keeps: &[Keep<'_>]) -> Option<DateTime<Utc>> {
        let kept = keeps.iter().rfind(|keep| keep.finished.report.origin != Origin::Prune)?.at;
        let since = self.evidence.cases().filter(|case| case.timestamp >= Some(kept));
        let reactions: Vec<_> = since.filter_map(Case::reaction).collect();
        (reactions.len() >= SETTLED && !reactions.iter().any(|it| it.is_complaint()))
            .then_some(kept)
    }

    fn state_of(&self, group: &Group, history: &History, keeps: &[Keep<'_>]) -> FindingState {
        let turns = &self.evidence.turns;
        // Evidence that is imported late still comes from before the edit.
        let has_fixed = |keep: &Keep<'_>| {
            let is_older = |it: &Moment| turns[it.turn].timestamp.is_some_and(|at| at < keep.at);
            let is_settled = |moment: &Moment| settles(keep, moment, turns);
            let is_own = keep.finished.report.finding.as_ref() == Some(&group.id);
            let falls_short = |it: &Remark| matches!(it, Remark::FallsShort { .. });
            !(is_own && keep.finished.remarks.iter().any(falls_short))
                && group.moments.iter().all(|it| is_settled(it) || (is_own && is_older(it)))
        };
        let staged = history.staged().filter(|it| it.baseline_version == Some(self.live.version()));
        match () {
            () if keeps.iter().any(has_fixed) => FindingState::Fixed,
            () if staged.is_some_and(|it| it.finding.as_ref() == Some(&group.id)) => {
                FindingState::Staged
            }
            () if group.keeps(keeps).count() >= MOST_WORDINGS => FindingState::Unenforced,
            () => FindingState::Open,
        }
    }

    /// Unread moments as they are, those in the same words together, and the unexplained ones as
    /// one finding if there are several.
    fn unread_groups(&self, loose: &[Moment]) -> Vec<Group> {
        let (mut alike, mut places) = (Vec::<(bool, Vec<Moment>)>::new(), HashMap::new());
        for moment in loose {
            let is_unexplained =
                moment.quote.is_empty() || self.readings.get(&moment.key).is_some();
            let same = match moment.kind {
                _ if is_unexplained => None,
                FindingKind::Correction => Some(words(&moment.quote).join(" ")),
                _ => Some(moment.key.clone()),
            };
            let place = *places.entry(same).or_insert(alike.len());
            alike.resize(alike.len().max(place + 1), (is_unexplained, Vec::new()));
            alike[place].1.push(moment.clone());
        }
        let groups = alike.into_iter().filter_map(|(is_unexplained, moments)| {
            let id = moments.last()?.key.clone();
            let state = if is_unexplained { FindingState::Open } else { FindingState::Unread };
            Some(Group {
                state,
                is_unexplained,
                ..Group::of(&id, None, moments, &self.evidence.turns)
            })
        });
        groups.filter(|group| !group.is_unexplained || group.tasks > 1).collect()
    }
}

impl Groups {
    /// Of two opposite wishes, the later one holds once it is said twice or the other has had its
    /// edit. Until then nothing shows which the user means.
    fn mark_disputes(&mut self, opposites: &[[&str; 2]]) {
        for [id, other] in opposites {
            let place = |id: &str| self.listed.iter().position(|it| it.id == id);
            let Some((at, rival)) = place(id).zip(place(other)) else { continue };
            let (own, rival) = (&self.listed[at], &self.listed[rival]);
            let holds =
                own.newest > rival.newest && (own.tasks > 1 || rival.state == FindingState::Fixed);
            if own.state == FindingState::Open && !holds {
                let own = &mut self.listed[at];
                (own.state, own.disputed_by) = (FindingState::Disputed, Some((*other).into()));
            }
        }
    }

    /// The finding that has this id, or had it before it was read and joined another.
    pub fn named(&self, id: &str) -> Option<&Group> {
        self.listed.iter().find(|group| group.has(id))
    }

    /// The findings that have a need, and that a round may choose.
    pub fn open(&self) -> impl Iterator<Item = &Group> {
        self.listed.iter().filter(|it| it.need.is_some() && it.state <= FindingState::Staged)
    }

    /// The finding whose turn it is: the most pressing of those that have lost the fewest rounds.
    pub fn next(&self, history: &History) -> Option<&Group> {
        let tries = |group: &&Group| {
            let own = history.rounds().filter(|it| it.finding.as_ref() == Some(&group.id));
            own.filter(|it| it.outcome != Outcome::Failed && it.timestamp >= group.newest).count()
        };
        self.open().min_by_key(tries)
    }

    /// The open complaints that name no need, as one lead. With `unsure`, the moments that only a
    /// reading could make complaints of are among them.
    pub fn loose(&self, unsure: bool, turns: &[Case]) -> Option<Group> {
        let unsure = self
            .unread
            .iter()
            .filter(|it| unsure && !it.is_sure && it.kind != FindingKind::MissedTrigger);
        let moments: Vec<_> = self.loose.iter().chain(unsure).cloned().collect();
        Some(Group::of(&moments.last()?.key.clone(), None, moments, turns))
    }
}
