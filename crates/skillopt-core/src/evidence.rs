//! The cases that a round works with, and who may see which.

use std::collections::HashMap;

use skillopt_eval::Step;
use skillopt_store::redact::Redactor;
use skillopt_store::text::{count, digest};

use crate::case::request;
use crate::config::metric::Method;
use crate::history::{Finished, History, PATIENCE};
use crate::{Case, Metric, Origin, Outcome};

/// A round draws from so many of the newest tasks, or from twice `min_cases`.
const POOL: usize = 200;
/// Rather than read fewer tasks than this, the proposer shares some with the gate.
pub const FEWEST_SEEN: usize = 3;

/// A skill's newest cases, gathered into tasks. A round counts each task as one case.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// Newest first. Some cannot be replayed, and belong to no task.
    pub turns: Vec<Case>,
    /// Newest first, each with the indices of its turns. The first stands for the task: its first
    /// complaint, or else its first turn.
    tasks: Vec<Vec<usize>>,
    /// How many tasks there are, beyond the pool too.
    pub count: usize,
    /// Changes whenever a case or a reaction does.
    pub digest: String,
    /// Cases that a metric cannot score, for want of `expected`.
    pub unscorable: usize,
    /// Cases about a picture or the like, which was not stored.
    pub with_media: usize,
    /// How many of the last tasks are model-written variants. `count` leaves them out.
    pub variants: usize,
    /// Whether some cases are turns of one task, or repeats of one request.
    has_merged: bool,
}

/// Indices of tasks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Split {
    pub seen: Vec<usize>,
    pub gate: Vec<usize>,
    pub overlapped: bool,
}

impl Evidence {
    /// It also keeps up to so many `older` complaints from beyond the pool, which belong to no task.
    pub fn new(mut turns: Vec<Case>, metrics: &[Metric], min_cases: usize, older: usize) -> Self {
        let needs_expected = metrics
            .iter()
            .any(|m| matches!(m.method(), Method::Check(check) if check.equals_expected));
        let is_unscorable = |case: &&Case| needs_expected && case.expected.is_none();
        turns.sort_by_key(|case| case.timestamp);
        let mut tasks: Vec<Vec<usize>> = Vec::new();
        let (mut by_id, mut by_request) = (HashMap::new(), HashMap::new());
        let usable = turns.iter().enumerate().filter(|(_, it)| !it.has_media && !is_unscorable(it));
        for (at, case) in usable {
            let place = *by_id
                .entry(case.task())
                .or_insert_with(|| *by_request.entry(request(case)).or_insert(tasks.len()));
            tasks.resize(tasks.len().max(place + 1), Vec::new());
            tasks[place].push(at);
        }
        let (count, has_merged) = (tasks.len(), tasks.iter().any(|task| task.len() > 1));
        let unscorable = turns.iter().filter(is_unscorable).count();
        let with_media = turns.iter().filter(|case| case.has_media).count();

        tasks.drain(..count.saturating_sub(POOL.max(min_cases.saturating_mul(2))));
        tasks.reverse();
        let oldest = tasks.last().filter(|_| tasks.len() < count).map_or(0, |task| task[0]);
        let last = turns.len().saturating_sub(1);
        for task in &mut tasks {
            let first_complaint = task.iter().position(|&at| turns[at].is_complaint());
            task[..=first_complaint.unwrap_or(0)].rotate_right(1);
            task.iter_mut().for_each(|at| *at = last - *at);
        }
        let older: Vec<_> =
            turns.drain(..oldest).rev().filter(Case::is_complaint).take(older).collect();
        turns.reverse();
        turns.extend(older);
        let digest = digest(tasks.iter().map(|task| mark(&turns[task[0]])));
        Self { turns, tasks, count, digest, unscorable, with_media, variants: 0, has_merged }
    }

    /// Removes secrets. The file may have been written by hand, or under other privacy settings.
    pub fn redact(&mut self, redactor: &Redactor) {
        self.turns.iter_mut().for_each(|case| case.prepare(redactor));
    }

    /// Makes a task of each of `variants`, in place of any earlier ones.
    pub fn set_variants(&mut self, variants: Vec<Case>) {
        self.turns.truncate(self.turns.len() - self.variants);
        self.tasks.truncate(self.tasks.len() - self.variants);
        self.variants = variants.len();
        self.tasks.extend((0..variants.len()).map(|at| vec![self.turns.len() + at]));
        self.turns.extend(variants);
    }

    /// The turns of each task.
    pub fn tasks(&self) -> impl Iterator<Item = &[usize]> {
        self.tasks.iter().map(Vec::as_slice)
    }

    /// One case for each task, newest first.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = &Case> + Clone {
        self.tasks.iter().map(|task| &self.turns[task[0]])
    }

    /// How many cases a round lacks, and why, if the skill seems to have more.
    pub fn shortfall(&self, min_cases: usize) -> String {
        let mut text = count(min_cases.saturating_sub(self.count), "more case");
        if self.has_merged {
            text += " (the turns of a task count as one, and so do repeats of a request)";
        }
        if self.unscorable > 0 {
            text += &format!(" ({} lack the `expected` that a metric needs)", self.unscorable);
        }
        if self.with_media > 0 {
            text += &format!(" ({} came with a picture or a recording)", self.with_media);
        }
        text
    }

    /// How many cases have arrived since a round.
    pub fn new_since(&self, round: &Finished) -> usize {
        if self.digest == round.evidence {
            return 0;
        }
        // Cases may be imported late, and retention keeps their number from growing.
        let later = self.cases().filter(|case| case.timestamp > round.report.timestamp);
        later.count().max(self.count.saturating_sub(round.case_count))
    }

    /// Whether these very cases have had all the rounds that they can bear, on one finding or on none.
    pub fn is_exhausted(&self, history: &History, finding: Option<&String>) -> bool {
        let same = history.finished().filter(|round| round.evidence == self.digest);
        let own = same.filter(|it| {
            it.report.origin != Origin::Candidate && it.report.finding.as_ref() == finding
        });
        own.filter(|round| round.report.outcome != Outcome::Failed).count() >= PATIENCE
    }

    /// The task of the turn with this index.
    pub fn task_of(&self, turn: usize) -> Option<usize> {
        self.tasks.iter().position(|task| task.contains(&turn))
    }

    /// The tasks that no user reacted to, but whose right answer is known.
    pub fn tests(&self) -> Vec<usize> {
        self.cases().enumerate().filter(|(_, case)| is_test(case)).map(|(at, _)| at).collect()
    }

    /// Gives the gate all tasks but those with these ids, as far as `min_cases` allows.
    pub fn without(&self, ids: &[String], min_cases: usize) -> Split {
        let has_one =
            |&at: &usize| self.tasks[at].iter().any(|&it| ids.contains(&self.turns[it].id));
        self.around((0..self.tasks.len()).filter(has_one).collect(), min_cases)
    }

    /// Gives the proposer the tasks in `wanted`, as far as the gate can spare them.
    pub fn split(&self, mut wanted: Vec<usize>, min_cases: usize) -> Split {
        wanted.truncate(self.tasks.len().saturating_sub(min_cases).max(FEWEST_SEEN));
        self.around(wanted, min_cases)
    }

    fn around(&self, seen: Vec<usize>, min_cases: usize) -> Split {
        let mut gate: Vec<_> = (0..self.tasks.len()).filter(|at| !seen.contains(at)).collect();
        let lacking = min_cases.saturating_sub(gate.len()).min(seen.len());
        gate.extend(seen.iter().rev().take(lacking));
        Split { seen, gate, overlapped: lacking > 0 }
    }

    /// One case of each of these tasks: one that reaches `step`, if there is one.
    pub fn pick(&self, tasks: &[usize], step: Option<&Step>) -> Vec<&Case> {
        let reaches = |case: &&Case| step.is_some_and(|step| step.first_in(case).is_some());
        let turn = |&task: &usize| {
            let mut turns = self.tasks[task].iter().map(|&at| &self.turns[at]);
            turns.find(reaches).unwrap_or(&self.turns[self.tasks[task][0]])
        };
        tasks.iter().map(turn).collect()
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
pub fn is_test(case: &Case) -> bool {
    case.reaction().is_none() && (case.expected.is_some() || !case.assertions.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Signal, ToolCall};

    fn cases(count: usize) -> Vec<Case> {
        let case = |at: usize| {
            let mut case = Case::new(format!("request {at}"), "answer");
            case.id = at.to_string();
            case
        };
        (0..count).map(case).collect()
    }

    fn ids(turns: Vec<Case>) -> Vec<String> {
        Evidence::new(turns, &[], 10, 0).cases().map(|case| case.id.clone()).collect()
    }

    #[test]
    fn the_gate_gets_other_cases_than_the_proposer_unless_there_are_too_few() {
        for (count, wanted, seen, shared) in
            [(14, 3, 3, 0), (14, 6, 4, 0), (12, 6, 3, 1), (10, 1, 1, 1)]
        {
            let split = Evidence::new(cases(count), &[], 10, 0).split((0..wanted).collect(), 10);
            let both = split.seen.iter().filter(|at| split.gate.contains(at)).count();
            assert_eq!((split.seen.len(), both, split.overlapped), (seen, shared, shared > 0));
            assert!(split.gate.len() >= 10, "{split:?}");
        }
    }

    #[test]
    fn the_turns_of_a_task_are_one_case() {
        let mut turns = cases(4);
        turns[2].user_signal = Some(Signal::FollowUpQuestion);
        turns[1..].iter_mut().for_each(|turn| turn.task_id = Some("task".into()));
        assert_eq!(ids(turns), ["2", "0"]);
    }

    #[test]
    fn repeats_of_a_request_are_one_case_unless_the_agent_found_something_else() {
        let mut turns = cases(20);
        for (at, turn) in turns.iter_mut().enumerate() {
            turn.input = format!("{} {}", ["Sum up", "sum  up"][at % 3 / 2], at % 4);
        }
        assert_eq!(ids(turns.clone()), ["3", "2", "1", "0"]);
        turns[19].tool_calls.push(ToolCall::new("read", serde_json::Value::Null, "news"));
        assert_eq!(ids(turns).len(), 5);
    }

    #[test]
    fn a_case_about_a_picture_is_left_out_and_only_the_newest_are_held() {
        let mut turns = cases(300);
        turns[299].has_media = true;
        let evidence = Evidence::new(turns, &[], 10, 0);
        assert_eq!((evidence.count, evidence.turns.len()), (299, 201));
        let held: Vec<_> = evidence.cases().map(|case| case.id.as_str()).collect();
        assert_eq!((held[0], held[199]), ("298", "99"));
    }
}
