//! A small model often narrates a call and makes up its result, at any length. It does far better
//! if it is asked to name the call. The first replays show which kind the actor is.

use std::sync::OnceLock;

use serde_json::{Value, json};
use skillopt_model::client::{FieldKind, ModelErrorKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Culprit, Failure, Job, Seed};
use skillopt_store::text::{digest, estimate_tokens};
use tokio::sync::Mutex;

use super::actor::{CALL_TOKENS, tidied};
use super::{Actor, Answer};
use crate::Cut;
use crate::action::quoted;
use crate::case::ToolCall;

/// So many replays in a row with a real call show that a model makes them.
const ENOUGH_CALLS: usize = 5;

/// It is settled once, so that both versions are replayed alike.
#[derive(Default)]
pub(super) struct Manner {
    narrates: OnceLock<bool>,
    /// The real calls so far. Replays take turns until the matter is settled.
    calls: Mutex<usize>,
}

fn is_unusable(failure: &Failure) -> bool {
    failure.culprit() == Culprit::Model(ModelErrorKind::BadReply)
}

/// Enough for a call like the recorded one, and for a few words about it.
fn short_limit(due: &ToolCall) -> usize {
    CALL_TOKENS + 2 * estimate_tokens(&quoted(due))
}

impl Actor<'_> {
    /// Identifies all that a replay is asked, but for its seed, and who answers and judges it.
    pub(crate) fn key(&self, text: &str, cut: Cut<'_>) -> Option<String> {
        let request = self.opening(text, cut, self.shows_calls(), Seed(0)).ok()?;
        let narrates = cut.call().is_some() && self.manner.narrates.get() == Some(&true);
        let models = [Job::Actor, Job::Judge].map(|job| self.session.model_name(job));
        let asked =
            json!([models, cut.case.id, request.messages, request.tools, cut.until, narrates]);
        Some(digest([asked.to_string()]))
    }

    pub(crate) async fn replay(
        &self,
        text: &str,
        cut: Cut<'_>,
        seed: Seed,
    ) -> Result<Answer, Failure> {
        let Some(due) = cut.call() else { return self.take_steps(text, cut, None, seed).await };
        if self.manner.narrates.get().is_none() {
            let mut calls = self.manner.calls.lock().await;
            if self.can_call() && self.manner.narrates.get().is_none() {
                return self.probe(text, cut, due, &mut calls, seed).await;
            }
        }
        if (!self.can_call() || self.manner.narrates.get() == Some(&true))
            && let Some(attempt) = self.name_call(text, cut, due, None, seed).await?
        {
            return Ok(attempt);
        }
        self.take_steps(text, cut, None, seed).await
    }

    /// A replay with a short limit. A model that thinks first fails that in both ways.
    async fn probe(
        &self,
        text: &str,
        cut: Cut<'_>,
        due: &ToolCall,
        calls: &mut usize,
        seed: Seed,
    ) -> Result<Answer, Failure> {
        let limit = Some(short_limit(due));
        let said = match self.take_steps(text, cut, limit, seed).await {
            Ok(answer) if !answer.tool_calls.is_empty() => {
                *calls += 1;
                if *calls >= ENOUGH_CALLS {
                    self.manner.narrates.get_or_init(|| false);
                }
                return Ok(answer);
            }
            Err(failure) if !is_unusable(&failure) => return Err(failure),
            said => said.ok(),
        };
        let named = self.name_call(text, cut, due, limit, seed).await?;
        self.manner.narrates.get_or_init(|| named.is_some());
        match named.or(said) {
            Some(answer) => Ok(answer),
            None => self.take_steps(text, cut, None, seed).await,
        }
    }

    /// Asks for the next call as text, in place of the recorded one that is `due`.
    async fn name_call(
        &self,
        text: &str,
        cut: Cut<'_>,
        due: &ToolCall,
        limit: Option<usize>,
        seed: Seed,
    ) -> Result<Option<Answer>, Failure> {
        let mut request = self.opening(text, cut, false, seed)?;
        let question = prompt::render(include_str!("../../prompts/actor-call.md"), &json!({}));
        let shape = Shape::new("next_call").field("call", FieldKind::Text);
        request.messages = tidied([request.messages, question].concat());
        (request.tools, request.shape) = (Vec::new(), Some(shape.clone()));
        request.max_tokens = request.max_tokens.min(limit.unwrap_or(usize::MAX));
        let named: Option<Value> = match self.session.call(Job::Actor, request).await {
            Err(failure) if is_unusable(&failure) => None,
            reply => shape.read(&reply?.text).ok(),
        };
        let call = named.as_ref().and_then(|it| it["call"].as_str()).map(str::trim);
        let call = call.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("nothing"));
        Ok(call.map(|call| Answer::attempt(&ToolCall::new(&due.name, call.into(), ""))))
    }
}
