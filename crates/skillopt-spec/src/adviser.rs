//! The model that plans and reviews: the configured one, or else the coding CLI in a conversation
//! of its own.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use skillopt_base::model::{Message, Model, ModelError, ModelErrorKind, Request, Shape};
use skillopt_base::redact::Redactor;

use crate::executor::{Executor, Job, Trouble};

const MAX_REPLY_TOKENS: usize = 4_000;

pub(crate) struct Adviser<'a> {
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
        for message in &mut messages {
            message.content = self.redactor.text(&message.content).into();
        }
        let reply = match self.model {
            Some(model) => self.ask_model(model.as_ref(), messages, &shape).await,
            None if self.executor.cli().is_some() => self.ask_cli(&messages).await,
            None => return None,
        };
        Some(reply.and_then(|text| shape.read(&self.redactor.text(&text))))
    }

    async fn ask_model(
        &self,
        model: &dyn Model,
        messages: Vec<Message>,
        shape: &Shape,
    ) -> Result<String, ModelError> {
        let mut request = Request::new(messages, MAX_REPLY_TOKENS);
        request.shape = Some(shape.clone());
        let reply = tokio::time::timeout(self.timeout, model.complete(&request)).await;
        Ok(reply.map_err(|_| late())??.text)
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
