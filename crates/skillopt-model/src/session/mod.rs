//! One paid job's model calls: free of secrets, bounded, within budget, and never paid for twice.

mod call;
mod charge;
mod checkpoint;
mod failure;
mod job;
mod limits;
mod seed;
mod spent;
mod streak;

use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use skillopt_store::Result;
use skillopt_store::redact::Redactor;
use skillopt_store::threads::lock;
use tokio::sync::Semaphore;

pub use self::checkpoint::Checkpoint;
pub use self::failure::{Culprit, Failure, Next};
pub use self::job::{Assigned, Job};
use self::limits::ReplyLimits;
pub use self::seed::Seed;
pub use self::spent::Spent;
use self::streak::Streaks;
use crate::budget::{Amount, Meter};
use crate::client::{Message, ModelError, ModelErrorKind, Profile, Request, Shape, Usage};

/// What a running job is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// A step begins, or something was found on the way. The text is for people.
    Step(String),
    /// So many of the step's answers are scored.
    #[non_exhaustive]
    Scored {
        /// Finished, with a score or without.
        done: usize,
        /// Begun or planned.
        total: usize,
        /// The tokens that the job has used so far.
        tokens: u64,
    },
}

/// Whoever is told of [`Progress`].
pub type Listener = Arc<dyn Fn(Progress) + Send + Sync>;

/// Makes the model calls of one paid job.
pub struct Session {
    /// For each [`Job`], its model or why it has none.
    models: [Result<Assigned>; 3],
    redactor: Redactor,
    listener: Listener,
    checkpoint: Checkpoint,
    meter: Meter,
    spent: Mutex<Spent>,
    slots: Semaphore,
    streaks: Streaks,
    limits: ReplyLimits,
    notes: Mutex<Vec<String>>,
}

/// One bound for all jobs, since they mostly share a server.
fn concurrency(models: &[Result<Assigned>; 3]) -> usize {
    let each = models.iter().flatten().map(|job| job.model.profile().concurrency);
    each.min().unwrap_or(1).clamp(1, 1_000)
}

impl Session {
    /// A job that goes on from `checkpoint`, and may spend what `meter` allows.
    pub fn new(
        models: [Result<Assigned>; 3],
        meter: Meter,
        checkpoint: Checkpoint,
        redactor: Redactor,
        listener: Listener,
    ) -> Self {
        Self {
            slots: Semaphore::new(concurrency(&models)),
            spent: Mutex::new(checkpoint.spent()),
            streaks: Streaks::default(),
            limits: ReplyLimits::open(meter.dir().join("models.json")),
            notes: Mutex::default(),
            models,
            redactor,
            listener,
            checkpoint,
            meter,
        }
    }

    /// How many calls run at once.
    pub fn concurrency(&self) -> usize {
        concurrency(&self.models)
    }

    /// What an interrupted run of this job has paid for.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    /// What removes secrets from all that is sent.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Says that a step begins, or that something was found on the way.
    pub fn step(&self, text: impl Into<String>) {
        (self.listener)(Progress::Step(text.into()));
    }

    /// Says, once, what a reader of the job's result should know of how it came about.
    pub fn note(&self, text: String) {
        let mut notes = lock(&self.notes);
        if !notes.contains(&text) {
            self.step(&text);
            notes.push(text);
        }
    }

    /// All that was noted.
    pub fn notes(&self) -> Vec<String> {
        lock(&self.notes).clone()
    }

    /// Says that so many of the step's items are finished.
    pub fn scored(&self, done: usize, total: usize) {
        (self.listener)(Progress::Scored { done, total, tokens: self.spent().tokens });
    }

    /// What the job has cost, in earlier runs too.
    pub fn spent(&self) -> Spent {
        *lock(&self.spent)
    }

    /// What the caps leave.
    pub fn remaining(&self) -> Result<Amount> {
        self.meter.remaining()
    }

    /// Secures the rest of a job that costs `total`, if the day has so much left.
    pub fn set_aside(&self, total: Spent) -> Result<bool> {
        self.meter.set_aside(total.amount() - self.spent().amount())
    }

    fn assigned(&self, job: Job) -> Result<&Assigned> {
        self.models[job as usize].as_ref().map_err(Clone::clone)
    }

    /// The name of the model that does `job`, if one is set.
    pub fn model_name(&self, job: Job) -> Option<&str> {
        Some(self.assigned(job).ok()?.model.name())
    }

    /// What the job's model can take. It is an error if none is set.
    pub fn profile(&self, job: Job) -> Result<Profile> {
        Ok(self.assigned(job)?.model.profile())
    }

    /// The likely cost of one call that reads and writes so many tokens.
    pub fn estimate(&self, job: Job, input: usize, output: usize) -> Result<Spent> {
        let input = input.min(self.prompt_room(job)?);
        let usage = Usage::new(input as u64, output.min(self.reply_limit(job)?) as u64);
        Ok(Spent::of(usage, self.assigned(job)?, true))
    }

    /// What the meter holds for running calls beyond their likely cost, if each takes about
    /// `each`. A plan must leave that free.
    pub fn headroom(&self, each: Spent) -> Amount {
        let limit = |job| {
            let assigned = self.assigned(job).ok()?;
            let learned = assigned.max_tokens.unwrap_or(self.limits.of(assigned.model.name()));
            Some(self.reply_limit(job).ok()?.max(learned))
        };
        let limit = Job::ALL.into_iter().filter_map(limit).max();
        let held = limit.filter(|_| each.calls > 0).map_or(0, |limit| limit as u64);
        Amount { calls: 0, tokens: (held + each.tokens / 2) * self.concurrency() as u64 }
    }

    /// The longest reply to allow at first. Large models may think before they answer, which counts.
    pub fn reply_limit(&self, job: Job) -> Result<usize> {
        let assigned = self.assigned(job)?;
        let profile = assigned.model.profile();
        let usual = if profile.compact { 200 } else { 4_096 };
        Ok(assigned.max_tokens.unwrap_or(usual.min(profile.context_tokens / 4)))
    }

    /// The tokens that a prompt may have, with a margin for our estimate being low.
    pub fn prompt_room(&self, job: Job) -> Result<usize> {
        Ok(self.profile(job)?.context_tokens.saturating_sub(self.reply_limit(job)?) * 4 / 5)
    }

    /// A request with the job's limit on replies.
    pub fn request(&self, job: Job, messages: Vec<Message>, seed: Seed) -> Result<Request> {
        let mut request = Request::new(messages, self.reply_limit(job)?);
        // Some servers take a signed 32-bit seed.
        request.seed = Some(seed.0 & 0x7fff_ffff);
        Ok(request)
    }

    /// Asks for an object of the given shape, and once more if the reply is not one.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        job: Job,
        messages: Vec<Message>,
        shape: Shape,
        seed: Seed,
    ) -> Result<T, Failure> {
        self.ask_with(job, messages, shape, seed, job == Job::Proposer).await
    }

    /// Like [`Session::ask`], for a reply that should differ from an earlier one.
    pub async fn ask_freely<T: DeserializeOwned>(
        &self,
        job: Job,
        messages: Vec<Message>,
        shape: Shape,
        seed: Seed,
    ) -> Result<T, Failure> {
        self.ask_with(job, messages, shape, seed, true).await
    }

    async fn ask_with<T: DeserializeOwned>(
        &self,
        job: Job,
        messages: Vec<Message>,
        shape: Shape,
        seed: Seed,
        freely: bool,
    ) -> Result<T, Failure> {
        with_one_retry(|attempt| {
            let (messages, shape) = (messages.clone(), &shape);
            async move {
                let mut request = self.request(job, messages, seed.derive(attempt))?;
                request.shape = Some(shape.clone());
                // Ideas need variety, and so does a second try; a verdict does not.
                let freely = freely || attempt > 0;
                request.temperature = Some(if freely { 0.7 } else { 0.0 });
                // The proposer is asked too seldom to earn back what storing a prompt costs.
                request.cache_all_but = (job == Job::Judge).then_some(0);
                let prompt = request.messages.last().map(|message| message.content.clone());
                let prompt = prompt.unwrap_or_default();
                self.call_for(job, request, |reply| shape.read_unquoted(&reply.text, &prompt)).await
            }
        })
        .await
    }
}

/// The error of a call that a cap forbids.
pub fn over_budget() -> ModelError {
    ModelError::new(ModelErrorKind::Budget, "further calls would pass a spending cap")
        .with_hint("wait for tomorrow, or raise the caps under [budget] in skillopt.toml")
}

/// Runs `step` with attempt number 0 and, if its failure may pass, with 1.
pub async fn with_one_retry<T, F: Future<Output = Result<T, Failure>>>(
    step: impl Fn(usize) -> F,
) -> Result<T, Failure> {
    match step(0).await {
        Err(failure) if failure.next() == Next::Retry => step(1).await,
        other => other,
    }
}
