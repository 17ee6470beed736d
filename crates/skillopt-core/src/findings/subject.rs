//! A skill with its cases and its moments, as a round or a measurement finds it.

use super::{Moment, Readings, triggers};
use crate::evidence::{Evidence, FEWEST_SEEN};
use crate::history::{Finished, History};
use crate::{Case, Document, Limits, Listing, Metric, Optimizer, Result, Skill};

/// A busy project fills the pool of tasks in days, and a habit may take weeks to show twice.
const OLDER_COMPLAINTS: usize = 400;

pub(crate) struct Subject {
    pub skill: Skill,
    pub live: Document,
    pub metrics: Vec<Metric>,
    pub evidence: Evidence,
    pub limits: Limits,
    /// What may be findings, and what a model has made of it.
    pub moments: Vec<Moment>,
    pub readings: Readings,
    /// The list that the actor chooses from, if the description is under test. The evidence is then
    /// requests, each with whether the skill should load.
    pub listing: Option<Listing>,
}

impl Subject {
    /// Whether the agent is meant to load it by its description.
    pub fn can_miss_triggers(&self) -> bool {
        self.skill.is_in_a_folder()
            && !self.live.is_called_by_hand()
            && !self.live.is_always_loaded()
    }

    /// The suggested edit that now has enough real cases to be tested on.
    pub fn due_for_retest<'h>(&self, history: &'h History) -> Option<&'h Finished> {
        let is_current = |it: &&Finished| it.report.baseline_version == Some(self.live.version());
        let has_enough = |it: &&Finished| {
            self.evidence.count >= self.limits.min_cases + it.seen.len().min(FEWEST_SEEN)
        };
        history.suggestion().filter(is_current).filter(has_enough)
    }
}

impl Optimizer {
    /// Reads a skill with its metrics and cases.
    pub(crate) fn subject(&self, skill: Skill, limits: Limits) -> Result<Subject> {
        self.subject_among(skill, limits, |_| true)
    }

    /// The same, with only the `wanted` cases.
    pub(crate) fn subject_among(
        &self,
        skill: Skill,
        limits: Limits,
        wanted: impl Fn(&Case) -> bool,
    ) -> Result<Subject> {
        let private = crate::case::Traces::loose(self.workspace.excluded_turns());
        let crate::Cases { mut cases, problems } =
            skill.owner().cases_and_tests_without(&private)?;
        problems.iter().for_each(|problem| tracing::warn!("skipped {problem}"));
        cases.retain(wanted);
        let readings = Readings::open(&skill)?;
        readings.relabel(skill.owner(), &mut cases);
        let mut subject = self.subject_of(skill, limits, cases, readings)?;
        subject.evidence.redact(&self.workspace.redactor);
        Ok(subject)
    }

    /// A skill with at least so many of its newest cases, if it has them.
    pub(crate) fn subject_with(&self, name: &str, cases: usize) -> Result<Subject> {
        // The pool of cases is twice `min_cases`, and no other limit applies outside a round.
        let limits = crate::Limits { min_cases: cases.div_ceil(2), ..Default::default() };
        self.subject(self.workspace.skill(name)?, limits)
    }

    /// The same from relabelled `cases`, which keep any secrets.
    pub(crate) fn subject_of(
        &self,
        skill: Skill,
        limits: Limits,
        mut cases: Vec<Case>,
        readings: Readings,
    ) -> Result<Subject> {
        let live = self.workspace.read_protected(&skill)?;
        let metrics = self.workspace.metrics(&skill, &live)?;
        cases.retain(|case| !self.workspace.uses_excluded(case));
        let (owner, is_file) = (skill.owner(), skill.is_instruction_file());
        let older = if is_file { OLDER_COMPLAINTS } else { 0 };
        let mut evidence = Evidence::new(cases, &metrics, limits.min_cases, older);
        owner.fill_in(&mut evidence.turns)?;
        let scope = skill.part_path().map(|_| skill.scope());
        if scope.is_some() {
            let mut turns = evidence.turns;
            skill.keep_in_view(&mut turns);
            turns.reverse();
            evidence = Evidence::new(turns, &metrics, limits.min_cases, older);
        }
        // A case's steps begin where its skill was loaded, and a file need not name the skill.
        evidence.turns.iter_mut().for_each(|case| case.skill = Some(owner.name().into()));
        let moments = Moment::all(&owner.first_name(), &evidence.turns, is_file);
        // A replay must meet the version under test, and not the one that was read then.
        let calls = evidence.turns.iter_mut().flat_map(|case| &mut case.tool_calls);
        for call in calls.filter(|call| scope.as_ref().is_some_and(|it| it.is_opened_by(call))) {
            call.loads_skill.get_or_insert_with(|| skill.name().into());
        }
        let mut subject =
            Subject { skill, live, metrics, evidence, limits, moments, readings, listing: None };
        if subject.can_miss_triggers() {
            let Subject { skill, evidence, moments, .. } = &mut subject;
            moments.extend(triggers::moments(&skill.first_name(), skill.name(), &evidence.turns));
        }
        Ok(subject)
    }
}
