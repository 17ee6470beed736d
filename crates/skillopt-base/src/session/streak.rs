//! Ends a job once one kind of its calls keeps failing, since each further try is paid for.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Culprit, Failure, Job, Next, lock};
use crate::model::{Lapse, ModelErrorKind};

/// So many failures in a row end the job, before the first success and after it. Most are tried
/// twice, so four are two cases.
const FAILURES: [usize; 2] = [4, 8];
/// The client has tried each of these several times already.
const OUTAGES: [usize; 2] = [3, 6];
/// Each of these has paid for the longest reply that there can be.
const OVERRUNS: [usize; 2] = [2, 4];
/// One poor draft may make the actor ramble through all of its trial, and the next may be good.
const BAD_ANSWERS: usize = 10;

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
    verdict: Option<Failure>,
}

#[derive(Default)]
pub(super) struct Streaks(Mutex<HashMap<Kind, Streak>>);

impl Streaks {
    /// Fails if this kind has been given up on.
    pub fn check(&self, kind: &Kind) -> Result<(), Failure> {
        lock(&self.0).get(kind).and_then(|streak| streak.verdict.clone()).map_or(Ok(()), Err)
    }

    /// Passes `result` on, as the end of the job if it is one failure too many.
    pub fn note<T>(&self, kind: Kind, result: Result<T, Failure>) -> Result<T, Failure> {
        let mut all = lock(&self.0);
        let streak = all.entry(kind.clone()).or_default();
        let failure = match result {
            Ok(value) => {
                (streak.has_worked, streak.failures) = (true, 0);
                return Ok(value);
            }
            Err(failure) => failure,
        };
        let (stage, lapse) = (usize::from(streak.has_worked), failure.lapse());
        let most = match (failure.culprit(), &kind) {
            // The actor goes on without tools.
            (Culprit::Model(ModelErrorKind::NoTools), _) => return Err(failure),
            _ if failure.next() == Next::Stop => return Err(failure),
            (Culprit::Model(ModelErrorKind::Unavailable), _) => OUTAGES[stage],
            (_, Kind::Call { job: Job::Actor, .. }) if lapse == Some(Lapse::Rambled) => BAD_ANSWERS,
            _ if lapse == Some(Lapse::Overthought) && failure.next() == Next::Drop => {
                OVERRUNS[stage]
            }
            // After two drafts it is asked in a plainer form.
            (_, Kind::Call { job: Job::Proposer, .. }) => FAILURES[stage] + 1,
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
