//! The model that plans and reviews: the configured one, or else the coding CLI in a conversation
//! of its own.

use std::sync::Arc;
use std::time::Duration;

use chrono::Local;
use serde::de::DeserializeOwned;
use skillopt_base::budget::{Amount, Ledger, Meter};
use skillopt_base::model::{Message, Model, ModelError, ModelErrorKind, Reply, Request, Shape};
use skillopt_base::redact::Redactor;
use skillopt_base::text::estimate_tokens;

use crate::Project;
use crate::executor::{Executor, Job, Trouble};

const MAX_REPLY_TOKENS: usize = 4_000;

pub(crate) struct Adviser<'a> {
    pub project: &'a Project,
    pub model: Option<&'a Arc<dyn Model>>,
    pub executor: &'a Executor,
    pub redactor: &'a Redactor,
    pub timeout: Duration,
}

impl Adviser<'_> {
    /// `None` if there is nobody to ask: a plain command cannot be kept from changing files.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        mut messages: Vec<Message>,
        shape: Shape,
    ) -> Option<Result<T, ModelError>> {
        if self.model.is_none() && self.executor.cli().is_none() {
            return None;
        }
        for message in &mut messages {
            message.content = self.redactor.text(&message.content).into();
        }
        let mut request = Request::new(messages, MAX_REPLY_TOKENS);
        request.shape = Some(shape.clone());
        let reply = self.within_budget(&request).await;
        Some(reply.and_then(|text| shape.read(&self.redactor.text(&text))))
    }

    /// A call that fails, or is cut off, counts at its worst.
    async fn within_budget(&self, request: &Request) -> Result<String, ModelError> {
        let budget = &self.project.config.budget;
        let cap =
            Amount { calls: budget.calls_per_day as u64, tokens: budget.tokens_per_day as u64 };
        let ledger = Ledger::new(self.project.state_dir(), Local::now().date_naive());
        let (meter, asked) = (Meter::new(ledger, cap, cap), request.estimated_tokens() as u64);
        let refused = |why: String| ModelError::new(ModelErrorKind::Budget, why);
        let ticket = meter
            .reserve(asked + MAX_REPLY_TOKENS as u64)
            .map_err(|error| refused(error.to_string()))?
            .ok_or_else(|| refused("planning and reviewing would pass today's budget".into()))?;
        let reply = match self.model {
            Some(model) => {
                let reply = tokio::time::timeout(self.timeout, model.complete(request)).await;
                reply.map_err(|_| late())??
            }
            None => Reply::new(self.ask_cli(&request.messages).await?),
        };
        let estimate = asked + estimate_tokens(&reply.text) as u64;
        meter.settle(ticket, reply.usage.map_or(estimate, |used| used.input + used.output));
        Ok(reply.text)
    }

    async fn ask_cli(&self, messages: &[Message]) -> Result<String, ModelError> {
        let texts: Vec<_> = messages.iter().map(|message| message.content.as_str()).collect();
        let reply = self
            .executor
            .call(&texts.join("\n\n"), Job::Question, self.timeout, self.redactor)
            .await;
        let reply = reply.map_err(|e| ModelError::new(ModelErrorKind::Setup, e.to_string()))?;
        match reply.trouble {
            None => Ok(reply.text),
            Some(Trouble::Failed(error)) => Err(error),
            Some(Trouble::Silent | Trouble::Late) => Err(late()),
        }
    }
}

fn late() -> ModelError {
    ModelError::new(ModelErrorKind::Unavailable, "the model did not answer in time")
}
