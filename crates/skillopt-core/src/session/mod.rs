//! One paid job's model calls: free of secrets, bounded, within budget, and never paid for twice.

mod checkpoint;
mod spent;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::de::DeserializeOwned;
use skillopt_base::budget::{Amount, Meter};
use skillopt_base::model::{
    Message, ModelError, ModelErrorKind, Profile, Reply, Request, Shape, Usage,
};
use skillopt_base::text::{digest, estimate_tokens};
use tokio::sync::Semaphore;

pub(crate) use checkpoint::Checkpoint;
pub use spent::Spent;

use crate::failure::Next;
use crate::{Failure, Job, Optimizer, Result};

/// After so many calls in a row found the server unavailable, it is taken to be down.
const OUTAGE: usize = 6;

/// A source of repeatable randomness, from which each step draws its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Seed(pub u64);

impl Seed {
    /// A fresh seed, small enough for every server and every JSON reader.
    pub fn random() -> Self {
        Self(rand::random::<u32>().into())
    }

    pub fn derive(self, label: impl std::fmt::Display) -> Self {
        let hex = digest([self.0.to_string(), label.to_string()]);
        Self(u64::from_str_radix(&hex, 16).unwrap_or_default())
    }

    pub fn rng(self) -> rand_chacha::ChaCha8Rng {
        rand::SeedableRng::seed_from_u64(self.0)
    }
}

pub(crate) struct Session<'a> {
    pub optimizer: &'a Optimizer,
    pub checkpoint: Checkpoint,
    meter: Meter,
    spent: Mutex<Spent>,
    slots: Semaphore,
    outage: AtomicUsize,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Session<'a> {
    pub fn new(optimizer: &'a Optimizer, checkpoint: Checkpoint) -> Self {
        let (workspace, spent) = (&optimizer.workspace, checkpoint.spent());
        let budget = &workspace.config.budget;
        let job_cap = Amount { calls: budget.calls_per_round, tokens: budget.tokens_per_round };
        let day_cap = Amount { calls: budget.calls_per_day, tokens: budget.tokens_per_day };
        Self {
            meter: Meter::new(workspace.ledger(), job_cap - spent.amount(), day_cap),
            slots: Semaphore::new(Self::concurrency(optimizer)),
            spent: Mutex::new(spent),
            outage: AtomicUsize::new(0),
            optimizer,
            checkpoint,
        }
    }

    /// One bound for all jobs, since they mostly share a server.
    pub fn concurrency(optimizer: &Optimizer) -> usize {
        let models = Job::ALL.into_iter().filter_map(|job| optimizer.models.assigned(job).ok());
        models.map(|job| job.model.profile().concurrency).min().unwrap_or(1).clamp(1, 1_000)
    }

    pub fn spent(&self) -> Spent {
        *lock(&self.spent)
    }

    pub fn remaining(&self) -> Result<Amount> {
        self.meter.remaining()
    }

    /// Secures the rest of a job that costs `total`, if the day has so much left.
    pub fn set_aside(&self, total: Spent) -> Result<bool> {
        self.meter.set_aside(total.amount() - self.spent().amount())
    }

    pub fn profile(&self, job: Job) -> Result<Profile> {
        Ok(self.optimizer.models.assigned(job)?.model.profile())
    }

    /// The longest reply to allow. Large models may think before they answer, which counts.
    pub fn reply_limit(&self, job: Job) -> Result<usize> {
        let assigned = self.optimizer.models.assigned(job)?;
        let profile = assigned.model.profile();
        let usual = if profile.compact { 200 } else { 4_096 };
        Ok(assigned.max_tokens.unwrap_or(usual.min(profile.context_tokens / 4)))
    }

    /// The tokens that a prompt may have, with a margin for our estimate being low.
    pub fn prompt_room(&self, job: Job) -> Result<usize> {
        Ok(self.profile(job)?.context_tokens.saturating_sub(self.reply_limit(job)?) * 4 / 5)
    }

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
        with_one_retry(|attempt| {
            let (messages, shape) = (messages.clone(), &shape);
            async move {
                let mut request = self.request(job, messages, seed.derive(attempt))?;
                request.shape = Some(shape.clone());
                // Ideas need variety, and so does a second try; a verdict does not.
                let freely = job == Job::Proposer || attempt > 0;
                request.temperature = Some(if freely { 0.7 } else { 0.0 });
                Ok(shape.read(&self.call(job, request).await?.text)?)
            }
        })
        .await
    }

    /// Makes one call, unless an interrupted run of this job has paid for it already.
    pub async fn call(&self, job: Job, mut request: Request) -> Result<Reply, Failure> {
        let assigned = self.optimizer.models.assigned(job)?;
        let redactor = &self.optimizer.workspace.redactor;
        for message in &mut request.messages {
            message.content = redactor.text(&message.content).into_owned();
        }
        let key = digest([job.to_string(), serde_json::json!(request).to_string()]);
        if let Some(reply) = self.checkpoint.take(&key) {
            return Ok(reply);
        }
        let _slot = self.slots.acquire().await;
        let prompt = request.estimated_tokens() as u64;
        let ticket = self.meter.reserve(prompt + prompt / 2 + request.max_tokens as u64)?;
        let ticket = ticket.ok_or_else(over_budget)?;

        let result = assigned.model.complete(&request).await;
        let spent = match &result {
            Ok(Reply { usage: Some(usage), .. }) | Err(ModelError { usage: Some(usage), .. }) => {
                Spent::of(*usage, assigned.prices, false)
            }
            Ok(reply) => {
                let written = estimate_tokens(&serde_json::json!(reply).to_string()) as u64;
                Spent::of(Usage::new(prompt, written), assigned.prices, true)
            }
            Err(error) if error.is_fatal() => Spent::of(Usage::default(), assigned.prices, false),
            Err(_) => Spent::of(Usage::new(prompt, 0), assigned.prices, true),
        };
        self.meter.settle(ticket, spent.tokens);
        lock(&self.spent).add(spent);
        self.checkpoint.put(&key, result.as_ref().ok(), spent)?;
        self.watch_for_outage(result)
    }

    fn watch_for_outage(&self, result: Result<Reply, ModelError>) -> Result<Reply, Failure> {
        match result {
            Err(error) if error.kind == ModelErrorKind::Unavailable => {
                let is_down = self.outage.fetch_add(1, Ordering::Relaxed) + 1 >= OUTAGE;
                Err(Failure { next: if is_down { Next::Stop } else { Next::Drop }, ..error.into() })
            }
            other => {
                self.outage.store(0, Ordering::Relaxed);
                Ok(other?)
            }
        }
    }
}

pub(crate) fn over_budget() -> ModelError {
    ModelError::new(ModelErrorKind::Budget, "the model calls would pass a spending cap")
        .with_hint("wait for tomorrow, or raise the caps under [budget] in skillopt.toml")
}

/// Runs `step` with attempt number 0 and, if its failure may pass, with 1.
pub(crate) async fn with_one_retry<T, F: Future<Output = Result<T, Failure>>>(
    step: impl Fn(usize) -> F,
) -> Result<T, Failure> {
    match step(0).await {
        Err(failure) if failure.next == Next::Retry => step(1).await,
        other => other,
    }
}
