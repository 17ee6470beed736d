//! Ends a job once one kind of its calls keeps failing, since each further try is paid for.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use super::{Culprit, Failure, Job, Next, lock};
use crate::client::{FailureClass, ModelErrorKind};

/// So many cases that fail in a row end the job, before the first success and after it.
const FAILURES: [usize; 2] = [3, 6];
/// Each of these has paid for the longest reply that there can be.
const OVERRUNS: [usize; 2] = [2, 4];
/// One poor draft may make the actor ramble through all of its trial, and the next may be good.
const MAX_OVERLONG_REPLIES: usize = 8;

/// What is expected to fail together. A server may take one shape of reply and refuse another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Call { job: Job, shape: Option<String> },
    Run(String),
}

#[derive(Default)]
struct Streak {
    has_worked: bool,
    failures: usize,
    /// Each counts once. A few hard cases are tried again and again, often one after the other.
    failed: HashSet<String>,
    verdict: Option<Failure>,
}

#[derive(Default)]
pub(super) struct Streaks(Mutex<HashMap<Kind, Streak>>);

impl Streaks {
    /// Fails if this kind has been given up on.
    pub fn check(&self, kind: &Kind) -> Result<(), Failure> {
        lock(&self.0).get(kind).and_then(|streak| streak.verdict.clone()).map_or(Ok(()), Err)
    }

    /// Passes on the `result` for `case`, as the end of the job if it is one failure too many.
    pub fn note<T>(
        &self,
        kind: Kind,
        case: &str,
        result: Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut all = lock(&self.0);
        let streak = all.entry(kind.clone()).or_default();
        let failure = match result {
            Ok(value) => {
                (streak.has_worked, streak.failures) = (true, 0);
                return Ok(value);
            }
            Err(failure) => failure,
        };
        let (stage, class) = (usize::from(streak.has_worked), failure.class());
        // After a refusal of tools, the actor goes on without them.
        let is_fixed = failure.culprit() == Culprit::Model(ModelErrorKind::NoTools);
        // A server that is down is not the case's doing.
        let counts = failure.culprit() == Culprit::Model(ModelErrorKind::Unavailable)
            || streak.failed.insert(case.into());
        if is_fixed || failure.next() == Next::Stop || !counts {
            return Err(failure);
        }
        let most = match (class, &kind) {
            (Some(FailureClass::Rambled), Kind::Call { job: Job::Actor, .. }) => {
                MAX_OVERLONG_REPLIES
            }
            (Some(FailureClass::Overthought), _) if failure.next() == Next::Drop => OVERRUNS[stage],
            _ => FAILURES[stage],
        };
        streak.failures += 1;
        if streak.failures < most {
            return Err(failure);
        }
        let who = match kind {
            Kind::Call { job, .. } => format!("the {job}"),
            Kind::Run(what) => what,
        };
        Err(streak.verdict.get_or_insert(failure.given_up(&who, streak.failures)).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many of these the job ends. A dot is a success, and a letter a case that fails.
    fn ends_after(results: &str) -> Option<usize> {
        let (streaks, kind) = (Streaks::default(), Kind::Run("the replay".into()));
        let ends = |case: char| {
            let result = if case == '.' { Ok(()) } else { Err(Failure::new("it broke")) };
            let noted = streaks.note(kind.clone(), &case.to_string(), result);
            noted.is_err_and(|it| it.next() == Next::Stop) && streaks.check(&kind).is_err()
        };
        results.chars().position(ends).map(|at| at + 1)
    }

    #[test]
    fn only_new_cases_that_fail_in_a_row_end_a_job() {
        assert_eq!(ends_after("aabbcc"), Some(5));
        assert_eq!(ends_after("aabb.cdefgh"), Some(11));
        assert_eq!(ends_after("aabb.cd.efg.h.abcdefghabcdefgh"), None);
    }
}
