//! Fills up a finding's few real cases with model-written variants. An edit that wins on those is
//! only ever a suggestion.

use std::collections::HashMap;

use serde_json::json;
use skillopt_eval::action::quoted;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Checkpoint, Failure, Seed, Session};
use skillopt_store::text::{count, shorten};

use super::reading::Reading;
use super::stages::Start;
use super::{Round, Stop, Subject, skip};
use crate::case::variant_id;
use crate::evidence::FEWEST_SEEN;
use crate::history::History;
use crate::{Case, Job, Optimizer, Reason, Report};

const REQUEST_CHARS: usize = 1_000;
const CALL_CHARS: usize = 200;
const CALLS_SHOWN: usize = 8;
/// One call writes so many at most, which a small model still manages.
const PER_CALL: usize = 5;

/// Whether the round is on a finding that has some real cases, and too few.
pub(super) fn are_needed(Subject { evidence, limits, .. }: &Subject, round: &Round) -> bool {
    let is_thin = (1..limits.min_cases).contains(&evidence.count);
    is_thin && round.finding.is_some() && round.candidate.is_none()
}

/// The subject with plain copies in the variants' places, which is enough to plan a round.
pub(super) fn with_copies(mut subject: Subject, history: &History, round: &Round) -> Subject {
    if !are_needed(&subject, round) {
        return subject;
    }
    subject.evidence.set_variants(Vec::new());
    let (groups, evidence) = (subject.groups(history), &subject.evidence);
    let lead = round.finding.as_ref().and_then(|id| groups.named(id));
    let step = lead.and_then(|lead| lead.step());
    let mut real = evidence.pick(&Vec::from_iter(0..evidence.count), step);
    let reaches = |case: &&Case| step.is_none_or(|step| step.first_in(case).is_some());
    if real.iter().any(reaches) {
        real.retain(reaches);
    }
    // The gate needs its full number besides those that the proposer reads.
    let seen = lead.map_or(0, |lead| lead.tasks.min(FEWEST_SEEN));
    let wanted = subject.limits.min_cases - evidence.count + seen;
    let copy = |at: usize| {
        let real = real[at * real.len() / wanted];
        let mut copy = copy(real, at);
        // A like request should load the same skill.
        if subject.listing.is_some() {
            (copy.expected, copy.user_signal) = (real.expected.clone(), real.user_signal);
        }
        copy
    };
    let copies = (0..wanted).map(copy).collect();
    subject.evidence.set_variants(copies);
    subject
}

/// No user has reacted to it, and no answer to it is known.
fn copy(real: &Case, number: usize) -> Case {
    let mut case = real.clone();
    (case.id, case.task_id) = (variant_id(&real.id, number + 1), None);
    (case.user_signal, case.signal_source, case.user_followup) = (None, None, None);
    (case.expected, case.assertions) = (None, Vec::new());
    case
}

impl Optimizer {
    /// Has the proposer give each copy a request of its own, if a round can follow.
    pub(super) async fn write_variants(
        &self,
        subject: Subject,
        start: Start<'_>,
        reading: Reading,
    ) -> Result<(Subject, Reading), Stop> {
        let mut subject = with_copies(subject, start.history, start.round);
        let Subject { evidence, .. } = &subject;
        if evidence.variants == 0
            || start.round.dry_run
            || self.could_follow(&subject, start).is_none()
        {
            return Ok((subject, reading));
        }
        let mut copies = evidence.turns[evidence.turns.len() - evidence.variants..].to_vec();
        let session = self.session_after(reading.spent, Checkpoint::default());
        let (real, wanted) = (count(evidence.count, "real case"), count(copies.len(), "variant"));
        session.step(format!("There are only {real}, so the proposer writes {wanted}"));
        // A variant comes from one case alone, so that it can be deleted with that.
        let alike = copies
            .chunk_by_mut(|a, b| crate::case::origin_id(&a.id) == crate::case::origin_id(&b.id));
        for batch in alike.flat_map(|all| all.chunks_mut(PER_CALL)).collect::<Vec<_>>() {
            let seed = start.identity.seed.derive(&batch[0].id);
            if let Err(failure) = reword(&session, batch, seed).await {
                let spent = reading.spent.plus(session.spent());
                return Err(Report { spent, ..Report::from_failure(&failure) }.into());
            }
        }
        if copies.iter().any(|case| case.input.is_empty()) {
            let why = "the proposer wrote too few variants to fill up the real cases";
            return Err(skip(Reason::TooFewCases, why, "try again, or wait for more cases"));
        }
        subject.evidence.set_variants(copies);
        Ok((subject, reading.plus(session.spent())))
    }
}

/// Gives copies of one case new requests.
async fn reword(session: &Session, copies: &mut [Case], seed: Seed) -> Result<(), Failure> {
    let keys: Vec<_> = (1..=copies.len()).map(|number| format!("request_{number}")).collect();
    let shape = keys.iter().fold(Shape::new("variants"), |it, key| it.field(key, FieldKind::Text));
    let calls = copies[0].tool_calls.iter().take(CALLS_SHOWN);
    let calls: Vec<_> = calls.map(|call| shorten(&quoted(call), CALL_CHARS).into_owned()).collect();
    let request = shorten(&copies[0].input, REQUEST_CHARS);
    let values = json!({"request": request, "calls": calls, "keys": keys});
    let messages = prompt::render(include_str!("../../prompts/variants.md"), &values);
    let reply: HashMap<String, String> = session.ask(Job::Proposer, messages, shape, seed).await?;
    for (case, key) in copies.iter_mut().zip(&keys) {
        case.input = reply.get(key).map_or("", |request| request.trim()).into();
    }
    Ok(())
}
