//! What a run asks of the lessons, and what it gives back.

use std::collections::HashSet;

use chrono::Utc;
use skillopt_store::Result;
use skillopt_store::text::{count, shorten};

use super::brief::reason_to_stop;
use super::event::{Lookup, Offer, Summary};
use super::record::Record;
use super::state::{Failed, Move};
use super::task::Task;
use crate::halt::Halt;
use crate::lessons::UNEXPLAINED;
use crate::verify::Gate;
use crate::{Fault, Lesson, Match, Part, Standing};

const PATCH_CHARS: usize = 1_500;

impl Task<'_> {
    pub(super) fn look_up(&mut self, stage: Failed) -> Result<Move, Halt> {
        self.count_offers(false)?;
        let leave = &self.record.leave;
        if leave.was_edited && !leave.test_edits && !leave.has_untold_answer() {
            return Ok(stage.looked_up(Lookup { is_by_hand: true, ..Lookup::default() }));
        }
        let lookup = self.search()?;
        match reason_to_stop(&self.record, self.project.config.agent.max_iterations, lookup.nearest)
        {
            Some((reason, cause)) => Err(Halt::Pause(reason, cause)),
            None => Ok(stage.looked_up(lookup)),
        }
    }

    /// The active lessons that fit the spec, each id with its advice.
    pub(super) fn lessons_up_front(&self) -> Result<Vec<(String, String)>> {
        let files = self.checkpoints.load(&self.record.start.checkpoint)?;
        let named: Vec<_> = self.spec.items(Part::Deliverables).flat_map(|it| it.paths()).collect();
        let endings: HashSet<_> = files
            .paths()
            .chain(named.iter().map(String::as_str))
            .filter_map(|it| Some(it.rsplit_once('.')?.1))
            .collect();
        let advice = |it: Lesson| {
            (it.id, format!("The failure: {}\nThe fix: {}", it.trigger_context, it.solution))
        };
        Ok(self
            .lessons
            .fitting(&self.spec.work(), &self.spec.category, &endings)?
            .into_iter()
            .map(advice)
            .collect())
    }

    /// The best lesson that may be offered for any part of the failure. None is offered twice.
    fn search(&self) -> Result<Lookup> {
        let (record, mut lookup) = (&self.record, Lookup::default());
        for fault in record.failure().iter().flat_map(|failure| &failure.faults) {
            let found = self.lessons.similar(&fault.signature, &self.spec.category)?;
            lookup.nearest = found.first().map_or(0.0, |best| best.similarity).max(lookup.nearest);
            let was_tried = (1..record.attempts.len()).any(|number| {
                record.targets(number).any(|f| f.signature.is_same(&fault.signature))
            });
            for Match { similarity, lesson } in
                self.matching(found).filter(|m| !record.was_offered(&m.lesson.id))
            {
                if lesson.status == Standing::Probation && !was_tried {
                    lookup.withheld.get_or_insert(lesson.id);
                } else if lookup.offer.as_ref().is_none_or(|best| similarity > best.similarity) {
                    let Lesson { id, status, trigger_context, solution, patch, .. } = lesson;
                    let advice =
                        format!("The failure: {trigger_context}\nThe fix: {solution}\n{patch}");
                    lookup.offer = Some(Offer {
                        lesson: id,
                        similarity,
                        standing: status,
                        fault: fault.clone(),
                        advice,
                    });
                }
            }
        }
        Ok(lookup)
    }

    fn matching(&self, found: Vec<Match>) -> impl Iterator<Item = Match> {
        let threshold = self.project.config.memory.similarity_threshold;
        found.into_iter().filter(move |found| found.similarity >= threshold)
    }

    /// Counts each offer whose outcome is known, and gives the lessons that helped. A hit is known
    /// only once the run `has_passed`.
    fn count_offers(&self, has_passed: bool) -> Result<Vec<String>> {
        let (record, mut helped) = (&self.record, Vec::new());
        for (number, attempt) in record.attempts.iter().enumerate() {
            let Some(offer) = &attempt.lookup.offer else { continue };
            let is_hit = has_passed && record.is_fixed(number, &offer.fault);
            if is_hit || record.missed(number, &offer.fault) {
                let occasion = format!("{} {number}", record.key());
                self.lessons.count_offer(&offer.lesson, &occasion, is_hit, Utc::now())?;
            }
            helped.extend(is_hit.then(|| offer.lesson.clone()));
        }
        Ok(helped)
    }

    /// Stores what fixed each failure, now that the checks pass.
    pub(super) fn learn(&self, summary: &mut Summary) -> Result<()> {
        summary.helped = self.count_offers(true)?;
        let (record, mut new) = (&self.record, Vec::<Lesson>::new());
        for number in 1..record.attempts.len() {
            for fault in record.targets(number).filter(|fault| record.is_fixed(number, fault)) {
                let has_failed =
                    |id: &String| record.was_offered(id) && !summary.helped.contains(id);
                let known = self.lessons.similar(&fault.signature, &self.spec.category)?;
                let known: Vec<_> = self.matching(known).map(|found| found.lesson).collect();
                let (fix, withheld) =
                    (self.lesson(number, fault)?, &record.attempts[number].lookup.withheld);
                // The agent has found by itself what a lesson on probation would have told it.
                if let Some(Lesson { id, .. }) =
                    known.iter().find(|it| Some(&it.id) == withheld.as_ref() && it.has_fix_of(&fix))
                {
                    self.lessons.count_offer(
                        id,
                        &format!("{} {number} unaided", record.key()),
                        true,
                        Utc::now(),
                    )?;
                    summary.confirmed.push(id.clone());
                }
                new.extend(known.iter().all(|it| has_failed(&it.id)).then_some(fix));
            }
        }
        let most = self.project.config.memory.max_lessons_per_task;
        if new.len() > most {
            let more = count(new.len() - most, "more lesson");
            summary.warnings.push(format!(
                "review this run: it would have taught {more} than max_lessons_per_task allows"
            ));
        }
        // A run that ended unchecked has learned already.
        summary.learned = record.summary.iter().flat_map(|it| it.learned.clone()).collect();
        summary.learned.extend(self.lessons.add(&new[..new.len().min(most)], &self.redactor)?);
        Ok(())
    }

    fn lesson(&self, number: usize, fault: &Fault) -> Result<Lesson> {
        let turns = &self.record.attempts[number].turns;
        let (first, last) = (&turns[0], &turns[turns.len() - 1]);
        let (before, after) =
            (self.checkpoints.load(&first.before)?, self.checkpoints.load(&last.after)?);
        let solution =
            match (last.lesson.as_ref().filter(|l| !l.trim().is_empty()), last.reply.trim()) {
                (Some(lesson), _) => lesson.clone(),
                (None, "") => {
                    format!("Change {}{UNEXPLAINED}", before.changed(&after).join(", "))
                }
                (None, reply) => shorten(reply, 600).into(),
            };
        let patch = self.checkpoints.diff(&before, &after, &self.redactor, PATCH_CHARS)?;
        Ok(Lesson {
            category: self.spec.category.clone(),
            trigger_context: format!("{}\n{}", fault.message, fault.code).trim().into(),
            patch: shorten(&patch, PATCH_CHARS).into(),
            source_spec: self.spec.title.clone(),
            ..Lesson::new(fault.signature.clone(), solution, Utc::now())
        })
    }
}

impl Record {
    fn was_offered(&self, id: &str) -> bool {
        self.attempts
            .iter()
            .filter_map(|attempt| attempt.lookup.offer.as_ref())
            .any(|offer| offer.lesson == id)
    }

    /// The faults that repair `number` was to fix, if there is anything to learn from them.
    pub(super) fn targets(&self, number: usize) -> impl Iterator<Item = &Fault> {
        let failure = self.verdict_before(number).and_then(|verdict| verdict.failure());
        let teaches =
            failure.filter(|failure| !matches!(failure.gate, Gate::Integrity | Gate::Files));
        teaches.into_iter().flat_map(|failure| &failure.faults).filter(|fault| fault.is_specific())
    }

    /// Whether the agent changed something in repair `number`, and so fixed a steady `fault`,
    /// which never came back.
    fn is_fixed(&self, number: usize, fault: &Fault) -> bool {
        let attempt = &self.attempts[number];
        let mut checks =
            self.attempts[number..].iter().filter_map(|attempt| attempt.check.as_ref());
        self.was_steady(number)
            && attempt.turns.iter().any(|turn| turn.changed_files > 0)
            && attempt.check.as_ref().zip(self.verdict_before(number)).is_some_and(
                |(check, before)| !check.is_undone && check.verdict.is_progress_from(before),
            )
            && checks.all(|check| {
                check.is_undone || !check.verdict.failure().is_some_and(|f| f.has(fault))
            })
    }

    /// Whether repair `number` did harm, or left a steady `fault` with no more tests passing.
    fn missed(&self, number: usize, fault: &Fault) -> bool {
        let passed_before = self.verdict_before(number).map_or(0, |verdict| verdict.passed_tests());
        let is_miss = self.attempts[number].check.as_ref().is_some_and(|check| {
            let stays = check.verdict.failure().is_some_and(|failure| failure.has(fault));
            check.is_undone || (stays && check.verdict.passed_tests() <= passed_before)
        });
        is_miss && self.was_steady(number)
    }

    fn was_steady(&self, number: usize) -> bool {
        self.verdict_before(number).is_some_and(|verdict| !verdict.is_flaky)
    }
}
