//! The model that plans and reviews: the configured one, or else the coding CLI in a conversation
//! of its own.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use skillopt_model::client::{Message, Model, ModelError, ModelErrorKind, Request, Shape};
use skillopt_model::session::{self, Assigned, Checkpoint, Culprit, Failure, Seed, Session};
use skillopt_store::redact::Redactor;
use skillopt_store::text::estimate_tokens;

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
        let reply = match self.model {
            Some(model) => {
                let asking = self.ask_model(model, messages, &shape);
                let reply = tokio::time::timeout(self.timeout, asking).await;
                reply.map_or_else(|_| Err(late()), |reply| reply.map_err(model_error))
            }
            None => self.ask_cli_within_budget(messages).await,
        };
        Some(reply.and_then(|text| shape.read(&self.redactor.text(&text))))
    }

    async fn ask_model(
        &self,
        model: &Arc<dyn Model>,
        messages: Vec<Message>,
        shape: &Shape,
    ) -> Result<String, Failure> {
        let models = session::Job::ALL.map(|_| Ok(Assigned::new(model.clone())));
        let (meter, redactor) = (self.project.meter(), self.redactor.clone());
        let session = Session::new(models, meter, Checkpoint::default(), redactor, Arc::new(drop));
        let mut request = session.request(session::Job::Proposer, messages, Seed(0))?;
        // A resumed run that asks again needs a fresh sample.
        (request.shape, request.seed) = (Some(shape.clone()), None);
        Ok(session.call(session::Job::Proposer, request).await?.text)
    }

    async fn ask_cli_within_budget(&self, messages: Vec<Message>) -> Result<String, ModelError> {
        let (meter, request) = (self.project.meter(), Request::new(messages, MAX_REPLY_TOKENS));
        let asked = request.estimated_tokens() as u64;
        let ticket = meter.reserve(asked, asked + MAX_REPLY_TOKENS as u64);
        let ticket = ticket
            .map_err(|error| ModelError::new(ModelErrorKind::Budget, error.to_string()))?
            .ok_or_else(session::over_budget)?;
        let text = self.ask_cli(&request.messages).await?;
        meter.settle(ticket, asked + estimate_tokens(&text) as u64);
        Ok(text)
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

fn model_error(failure: Failure) -> ModelError {
    let kind = match failure.culprit() {
        Culprit::Model(kind) => kind,
        // Only the ledger can fail otherwise.
        _ => ModelErrorKind::Budget,
    };
    ModelError::new(kind, failure.error().to_string())
}

fn late() -> ModelError {
    ModelError::new(ModelErrorKind::Unavailable, "the model did not answer in time")
}
