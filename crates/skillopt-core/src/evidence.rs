//! The cases that a round works with, and who may see which.

use std::collections::HashMap;

use rand::RngExt;
use rand::seq::SliceRandom;
use skillopt_base::redact::Redactor;
use skillopt_base::text::{count, digest};

use crate::history::{Finished, History};
use crate::metric::Method;
use crate::session::Seed;
use crate::{Case, Metric, Origin};

/// A round draws from so many of the newest cases, or from twice `min_cases`.
const POOL: usize = 200;
/// The most cases that the proposer reads of those that fell short, and of those that went well.
const SHOWN: [usize; 2] = [6, 2];
/// So many reactions to a kept edit with no complaint among them settle the earlier complaints.
const SETTLED: usize = 10;

/// A skill's cases, one per task.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// Newest first.
    pub cases: Vec<Case>,
    /// How many there are, beyond the pool too.
    pub count: usize,
    /// Changes whenever a case or a reaction does.
    pub digest: String,
    /// Cases that a metric cannot score, for want of `expected`.
    pub unscorable: usize,
    /// Whether some cases are turns of one task.
    has_merged: bool,
}

/// Indices into [`Evidence::cases`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Split {
    pub seen: Vec<usize>,
    pub gate: Vec<usize>,
    pub overlapped: bool,
}

impl Evidence {
    /// The turns of one task count as one case: its first complaint, or else its first turn.
    pub fn new(all: Vec<Case>, metrics: &[Metric], min_cases: usize) -> Self {
        let needs_expected = metrics
            .iter()
            .any(|m| matches!(&m.method, Method::Check(check) if check.equals_expected));
        let (mut cases, unscorable): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|case| !needs_expected || case.expected.is_some());
        cases.sort_by_key(|case| case.timestamp);
        let turns = cases.len();
        let mut tasks: Vec<Case> = Vec::new();
        let mut places = HashMap::new();
        for case in cases {
            let task = case.task().to_owned();
            let place = *places.entry(task).or_insert(tasks.len());
            match tasks.get_mut(place) {
                Some(first) if case.is_complaint() && !first.is_complaint() => *first = case,
                Some(_) => {}
                None => tasks.push(case),
            }
        }
        let count = tasks.len();
        tasks.reverse();
        tasks.truncate(POOL.max(min_cases.saturating_mul(2)));
        let digest = digest(tasks.iter().map(mark));
        Self {
            cases: tasks,
            count,
            digest,
            unscorable: unscorable.len(),
            has_merged: count < turns,
        }
    }

    /// Removes secrets. The file may have been written by hand, or under other privacy settings.
    #[must_use]
    pub fn redacted(mut self, redactor: &Redactor) -> Self {
        self.cases.iter_mut().for_each(|case| case.prepare(redactor));
        self
    }

    /// How many cases a round lacks, and why, if the skill seems to have more.
    pub fn shortfall(&self, min_cases: usize) -> String {
        let mut text = count(min_cases.saturating_sub(self.count), "more case");
        if self.has_merged {
            text += " (the turns of a task count as one)";
        }
        if self.unscorable > 0 {
            text += &format!(" ({} lack the `expected` that a metric needs)", self.unscorable);
        }
        text
    }

    pub fn complaints(&self) -> usize {
        self.cases.iter().filter(|case| case.is_complaint()).count()
    }

    /// Whether there is anything for a proposer to go on: a complaint, or a known right answer.
    /// Complaints from before the last keep are settled once users have long been content with it.
    pub fn has_leads(&self, history: &History) -> bool {
        let mut keeps = history.keeps().into_iter();
        let kept_at =
            keeps.rfind(|keep| keep.finished.report.origin != Origin::Prune).map(|keep| keep.at);
        let since = self.cases.iter().filter(|case| kept_at.is_some() && case.timestamp >= kept_at);
        let reactions: Vec<_> = since.filter_map(Case::reaction).collect();
        let is_settled = reactions.len() >= SETTLED && !reactions.iter().any(|r| r.is_complaint());
        self.cases.iter().any(|case| (case.is_complaint() && !is_settled) || is_test(case))
    }

    /// How many cases have arrived since a round.
    pub fn new_since(&self, round: &Finished) -> usize {
        if self.digest == round.evidence {
            return 0;
        }
        // Cases may be imported late, and retention keeps their number from growing.
        let later = self.cases.iter().filter(|case| case.timestamp > round.report.timestamp);
        later.count().max(self.count.saturating_sub(round.case_count))
    }

    /// Gives the gate all cases but those with these ids, as far as `min_cases` allows.
    pub fn without(&self, ids: &[String], min_cases: usize) -> Split {
        let seen = (0..self.cases.len()).filter(|&at| ids.contains(&self.cases[at].id));
        self.around(seen.collect(), min_cases)
    }

    /// Shares the cases between the proposer and the gate, which gets at least half of the
    /// complaints. The proposer takes one from each two in time, so both get recent ones.
    pub fn split(&self, min_cases: usize, seed: Seed) -> Split {
        let mut rng = seed.rng();
        let those = |wanted: fn(&Case) -> bool| -> Vec<usize> {
            (0..self.cases.len()).filter(|&at| wanted(&self.cases[at])).collect()
        };
        let mut leads = those(Case::is_complaint);
        if leads.is_empty() {
            leads = those(is_test);
            leads.shuffle(&mut rng);
        }
        let spare = self.cases.len().saturating_sub(min_cases);
        let halves = leads.chunks_exact(2).map(|two| two[rng.random_range(0..2)]);
        let mut seen: Vec<_> = halves.take(SHOWN[0]).collect();
        if spare == 0 || seen.is_empty() {
            leads.truncate(SHOWN[0]);
            return Split { seen: leads, gate: those(|_| true), overlapped: true };
        }
        seen.truncate(spare);
        let mut liked = those(|case| case.reaction().is_some() && !case.is_complaint());
        liked.shuffle(&mut rng);
        // Only what the gate will not miss.
        let plenty = (self.cases.len() - seen.len()).saturating_sub(3 * min_cases);
        seen.extend(liked.into_iter().take(SHOWN[1].min(plenty)));
        self.around(seen, min_cases)
    }

    fn around(&self, seen: Vec<usize>, min_cases: usize) -> Split {
        let overlapped = !seen.is_empty() && self.cases.len() - seen.len() < min_cases;
        let gate = (0..self.cases.len()).filter(|at| overlapped || !seen.contains(at)).collect();
        Split { seen, gate, overlapped }
    }

    pub fn pick(&self, indices: &[usize]) -> Vec<&Case> {
        indices.iter().map(|&at| &self.cases[at]).collect()
    }
}

/// What a case adds to the digest. An author rewrites a test under the same id.
fn mark(case: &Case) -> String {
    match is_test(case) {
        true => {
            serde_json::json!([case.id, case.input, case.expected, case.assertions]).to_string()
        }
        false => format!("{} {:?}", case.id, case.reaction()),
    }
}

/// A case that no user reacted to, but whose right answer is known.
fn is_test(case: &Case) -> bool {
    case.reaction().is_none() && (case.expected.is_some() || !case.assertions.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Signal;

    fn cases(count: usize, complaints: usize) -> Vec<Case> {
        let case = |at: usize| Case {
            id: at.to_string(),
            user_signal: Some(if at < complaints { Signal::Negative } else { Signal::Satisfied }),
            ..Case::new("request", "answer")
        };
        (0..count).map(case).collect()
    }

    #[test]
    fn the_gate_gets_unseen_cases_and_half_of_the_complaints() {
        for (count, complaints) in [(11, 2), (12, 6), (15, 5), (40, 3), (100, 60)] {
            let evidence = Evidence::new(cases(count, complaints), &[], 10);
            let split = evidence.split(10, Seed(count as u64));
            let in_gate = evidence.pick(&split.gate).iter().filter(|c| c.is_complaint()).count();
            assert!(!split.overlapped && !split.seen.is_empty(), "{split:?}");
            assert!(split.gate.len() >= 10 && 2 * in_gate >= complaints, "{split:?}");
            assert!(split.seen.iter().all(|at| !split.gate.contains(at)), "{split:?}");
        }
    }

    #[test]
    fn with_no_case_to_spare_the_two_overlap() {
        for (count, complaints) in [(10, 4), (20, 1)] {
            let split = Evidence::new(cases(count, complaints), &[], 10).split(10, Seed(1));
            assert!(split.overlapped && split.gate.len() == count && !split.seen.is_empty());
        }
    }

    #[test]
    fn the_turns_of_a_task_are_one_case() {
        let mut turns = cases(4, 0);
        turns[2].user_signal = Some(Signal::FollowUpQuestion);
        turns[1..].iter_mut().for_each(|turn| turn.task_id = Some("task".into()));
        let ids: Vec<_> = Evidence::new(turns, &[], 10).cases.into_iter().map(|c| c.id).collect();
        assert_eq!(ids, ["2", "0"]);
    }
}
