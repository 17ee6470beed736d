//! Steps and repairs: what the coding CLI is told, and what is done when it fails.

use std::time::Duration;

use serde_json::{Value, json};
use skillopt_model::client::ModelErrorKind;
use skillopt_model::prompt;
use skillopt_store::text::{count, estimate_tokens, one_line, shorten};

use super::event::{Conversation, Event, Turn};
use super::state::{Advised, Executing, Move};
use super::task::Task;
use crate::excerpt::some_of;
use crate::executor::{Job, Reply, Trouble};
use crate::halt::{Halt, Reason};
use crate::spec::risk;
use crate::{Part, Standing, pattern};

const DEFAULT_WINDOW_TOKENS: usize = 200_000;
/// About what a coding CLI's own instructions and tools take, where it does not say.
const FRAME_TOKENS: usize = 8_000;

fn render(template: &str, values: &Value) -> String {
    prompt::render(template, values).into_iter().map(|message| message.content).collect()
}

impl Task<'_> {
    pub(super) async fn step(&mut self, stage: Executing) -> Result<Move, Halt> {
        let (steps, done) = (&self.record.plan.steps, self.record.steps_done);
        let Some(work) = steps.get(done) else { return Ok(stage.implemented()) };
        let values = json!({"number": done + 1, "total": steps.len(), "work": work, "notices": self.notices()});
        self.work("step", &render(include_str!("../../prompts/step.md"), &values)).await?;
        Ok(stage.stepped())
    }

    pub(super) async fn repair(&mut self, stage: Advised) -> Result<Move, Halt> {
        let (record, lookup) = (&self.record, &self.record.attempt().lookup);
        let Some(failure) = record.failure().filter(|_| !lookup.is_by_hand) else {
            return Ok(stage.repaired());
        };
        let last = record.attempts.iter().rev().find_map(|attempt| attempt.check.as_ref());
        let undone = last.filter(|check| check.is_undone).and_then(|check| check.verdict.failure());
        let offer = lookup.offer.as_ref();
        let values = json!({
            "number": record.repairs() + 1, "summary": failure.summary, "output": failure.output,
            "flaky": record.verdict().is_some_and(|verdict| verdict.is_flaky),
            "undone": undone.map(|failure| &failure.summary), "notices": self.notices(),
            "unproven": failure.asks_for_tests(), "lesson": offer.map(|offer| &offer.advice),
            "unconfirmed": offer.is_some_and(|offer| offer.standing != Standing::Active),
        });
        self.work("repair", &render(include_str!("../../prompts/repair.md"), &values)).await?;
        Ok(stage.repaired())
    }

    /// Calls the coding CLI until it has answered `request`. No failure here uses an iteration.
    async fn work(&mut self, phase: &'static str, request: &str) -> Result<(), Halt> {
        self.refuse_bulk_work()?;
        let mut retries = 0;
        loop {
            let had_session = self.record.conversation.is_some();
            let reply = self.call(phase, request).await?;
            let Some(trouble) = &reply.trouble else { return self.refuse_idleness(phase, &reply) };
            match trouble {
                Trouble::Late => return Err(self.out_of_time()),
                Trouble::Silent => {}
                Trouble::Failed(error) => {
                    Halt::for_account(error).map_or(Ok(()), Err)?;
                    // The next call starts a new conversation, which is no retry.
                    if had_session && self.record.conversation.is_none() {
                        continue;
                    }
                }
            }
            if retries == self.project.config.executor.retry_on_timeout {
                let cause =
                    format!("{} (tried {})", self.explain(trouble), count(retries + 1, "time"));
                return Err(Halt::Pause(Reason::ExecutorFailed, cause));
            }
            retries += 1;
            tokio::time::sleep(Duration::from_millis(250 << retries.min(7))).await;
        }
    }

    async fn call(&mut self, phase: &'static str, request: &str) -> Result<Reply, Halt> {
        let timeout = self.time_left()?;
        if self.project.meter().reserve(0, 0)?.is_none() {
            let cause = "another run of the coding CLI would pass today's budget";
            return Err(Halt::Pause(Reason::Budget, cause.into()));
        }
        if let Some(tokens) = self.tokens_to_fold(request) {
            self.log(Event::Folded { tokens })?;
        }
        let earlier = self.record.conversation.clone();
        let prompt = if earlier.is_some() {
            request.into()
        } else {
            format!("{}\n\n{request}\n", self.opening())
        };
        let before = self.checkpoints.take()?;
        self.log(Event::Calling { checkpoint: before.clone() })?;
        let session = earlier.as_ref().map(|conversation| conversation.session.as_str());
        let reply = self
            .executor
            .call(
                &prompt,
                Job::Work { phase, run: &self.record.id, session },
                timeout,
                &self.redactor,
            )
            .await?;
        let after = self.checkpoints.take()?;
        let (old, new) = (self.checkpoints.load(&before)?, self.checkpoints.load(&after)?);
        // The call may have written a new secret, and spoken of it.
        self.note_secrets(&new);
        let turn = Turn {
            before,
            after,
            was_cut_off: false,
            trouble: reply.trouble.as_ref().map(|trouble| self.clean(&self.explain(trouble))),
            intent: self.clean(&reply.intent),
            reply: self.clean(&reply.text),
            lesson: reply.lesson.as_ref().map(|lesson| self.clean(lesson)),
            claims: reply.claims.clone(),
            named_files: reply.files.clone(),
            changed_files: old.changed(&new).len(),
            errors: reply.errors.iter().map(|error| self.clean(error)).collect(),
            conversation: conversation(earlier, &prompt, &reply),
        };
        self.log(Event::Called(turn))?;
        self.undo_bulk_change(&old, &new)?;
        Ok(reply)
    }

    fn explain(&self, trouble: &Trouble) -> String {
        match trouble {
            Trouble::Failed(error) => error.message.clone(),
            Trouble::Late => "the coding CLI was ended at the time limit".into(),
            Trouble::Silent => {
                let seconds = self.project.config.agent.idle.as_secs_f64();
                format!("the coding CLI timed out after {seconds} s without output")
            }
        }
    }

    /// The size of the conversation, if `request` would take it past the threshold.
    fn tokens_to_fold(&self, request: &str) -> Option<usize> {
        let (conversation, settings) =
            (self.record.conversation.as_ref()?, &self.project.config.executor);
        let window = settings.context_tokens.map(Into::into).or(conversation.window);
        let limit =
            window.unwrap_or(DEFAULT_WINDOW_TOKENS) as f64 * settings.context_fold_threshold;
        ((conversation.tokens + estimate_tokens(request)) as f64 >= limit)
            .then_some(conversation.tokens)
    }

    /// The spec and the rules, and a summary of all that has happened: goal, accepted, open.
    fn opening(&self) -> String {
        let record = &self.record;
        let (done, to_do) =
            record.plan.steps.split_at(record.steps_done.min(record.plan.steps.len()));
        let mut accepted: Vec<_> = done.iter().map(|step| format!("Step done: {step}")).collect();
        let mut open: Vec<_> = to_do.iter().map(|step| format!("Step to do: {step}")).collect();
        let passed = record.verdict().map_or(0, |verdict| verdict.passed_tests());
        accepted.extend((passed > 0).then(|| format!("Passing: {}", count(passed, "test"))));
        open.extend(record.failure().map(|failure| format!("Verification: {}", failure.summary)));
        for (number, attempt) in record.attempts.iter().enumerate().skip(1) {
            if let Some((turn, check)) = attempt.turns.last().zip(attempt.check.as_ref()) {
                let fate = if check.is_undone { "was undone" } else { "was not enough" };
                let said = turn.lesson.as_ref().unwrap_or(&turn.intent);
                open.push(format!("Repair {number} {fate}: {}", one_line(&shorten(said, 300))));
            }
        }
        let errors = record
            .attempt()
            .turns
            .last()
            .into_iter()
            .flat_map(|turn| turn.errors.iter().rev().take(3));
        open.extend(errors.map(|error| format!("An error that was seen last time: {error}")));
        let values = json!({
            "spec": self.spec.text, "title": self.spec.title, "root": self.project.root().to_string_lossy(),
            "commands": Vec::from_iter(self.project.commands().map(|command| self.clean(command))),
            "criteria": Vec::from_iter(self.spec.items(Part::Acceptance).map(|item| &item.text)),
            "editable": self.project.config.verifier.editable_tests, "red": some_of(&record.red_before.names()),
            "lessons": Vec::from_iter(record.plan.lessons.iter().map(|(_, advice)| advice)),
            "accepted": accepted, "open": open, "answers": record.leave.answers[..record.leave.answers_told],
        });
        render(include_str!("../../prompts/opening.md"), &values)
    }

    /// What people have said and allowed since the last step or repair.
    fn notices(&self) -> Vec<String> {
        let leave = &self.record.leave;
        let answers = leave.answers[leave.answers_told..].iter();
        let allowed = [
            (
                leave.was_edited,
                "A person has changed files meanwhile. Read them again, and keep those changes.",
            ),
            (leave.test_edits, "This once you may change existing tests that contradict the spec."),
            (
                leave.bulk,
                "Deleting or overwriting in bulk or for good is approved. If you did so before, it was undone.",
            ),
        ];
        let allowed =
            allowed.into_iter().filter(|(holds, _)| *holds).map(|(_, notice)| notice.into());
        answers
            .map(|answer| format!("The person who owns the spec says: {answer}"))
            .chain(allowed)
            .collect()
    }

    /// The agent reads the whole spec and may run ahead of its step, so any risky line stops it.
    fn refuse_bulk_work(&self) -> Result<(), Halt> {
        let (items, plan) = ([Part::Requirements, Part::Deliverables], &self.record.plan);
        let items = items.into_iter().flat_map(|part| self.spec.items(part));
        let mut works = items.map(|item| &item.text).chain(&plan.steps);
        let work = works.find(|work| risk::is_bulk(work)).or(plan.irreversible.as_ref());
        work.filter(|_| !self.record.leave.bulk).map_or(Ok(()), |work| {
            let cause = format!("this deletes or overwrites in bulk, or cannot be undone: {work}");
            Err(Halt::Pause(Reason::BulkChange, cause))
        })
    }

    /// Going on would only burn iterations if the CLI may not write.
    fn refuse_idleness(&self, phase: &str, reply: &Reply) -> Result<(), Halt> {
        // A step may rightly change nothing, and be refused some other tool on the way.
        let is_blocked = reply
            .denied
            .iter()
            .any(|what| phase == "repair" || pattern!("(?i)writ|edit").is_match(what));
        if !is_blocked || self.record.has_changed_files() {
            return Ok(());
        }
        let cause =
            format!("the coding CLI changed nothing, and was refused: {}", reply.denied.join(", "));
        Err(Halt::Pause(Reason::Permission, cause))
    }
}

/// The conversation in which the next call can go on.
fn conversation(
    earlier: Option<Conversation>,
    prompt: &str,
    reply: &Reply,
) -> Option<Conversation> {
    if let Some(trouble) = &reply.trouble {
        let is_lost =
            pattern!(r"(?i)no (conversation|rollout|session).* found|(session|thread).* not found");
        let is_over = matches!(trouble, Trouble::Failed(e) if e.kind == ModelErrorKind::TooLong || is_lost.is_match(&e.message));
        // A first call that failed may not have saved the spec that it was given.
        if is_over || earlier.is_none() {
            return None;
        }
    }
    let grown = earlier.as_ref().map_or(FRAME_TOKENS, |c| c.tokens)
        + estimate_tokens(prompt)
        + reply.printed_tokens;
    Some(Conversation {
        tokens: reply.context_tokens.unwrap_or(grown),
        window: reply.window_tokens.or(earlier.as_ref().and_then(|earlier| earlier.window)),
        session: reply.session.clone().or(earlier.map(|earlier| earlier.session))?,
    })
}
