//! One call of a model, or one run of another program, as a session makes it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use skillopt_store::text::digest;

use super::charge::Charge;
use super::streak::Kind;
use super::{Failure, Job, Next, Session, Spent, limits, lock, over_budget};
use crate::client::{FailureClass, ModelError, ModelErrorKind, Reply, Request, Role};

impl Session {
    /// Makes one call, unless an interrupted run of this job has paid for it already.
    pub async fn call(&self, job: Job, request: Request) -> Result<Reply, Failure> {
        self.call_for(job, request, Ok).await
    }

    /// The same, for what `read` makes of the reply. A reply that it cannot use is a failure too.
    pub(super) async fn call_for<T>(
        &self,
        job: Job,
        mut request: Request,
        read: impl FnOnce(Reply) -> Result<T, ModelError>,
    ) -> Result<T, Failure> {
        for message in &mut request.messages {
            message.content = self.redactor.text(&message.content).into_owned();
            message.tool_calls.iter_mut().for_each(|call| self.redactor.json(&mut call.arguments));
        }
        let key = digest([job.to_string(), serde_json::json!(request).to_string()]);
        let kind = Kind::Call { job, shape: request.shape.as_ref().map(|it| it.name.clone()) };
        // The same for each try, and under each version of a skill.
        let chat = request.messages.iter().filter(|message| message.role != Role::System);
        let case = digest(chat.map(|message| &message.content));
        let reply = match self.checkpoint.take(&key) {
            Some(reply) => Ok(reply),
            None => {
                let _slot = self.slots.acquire().await;
                self.streaks.check(&kind)?;
                self.send(job, &key, request).await
            }
        };
        self.streaks.note(kind, &case, reply.and_then(|reply| Ok(read(reply)?)))
    }

    /// Sends the request, with a larger limit each time that the model thinks until the last is
    /// used up. A limit that the user or the caller has chosen stays.
    async fn send(&self, job: Job, key: &str, mut request: Request) -> Result<Reply, Failure> {
        let (assigned, usual) = (self.assigned(job)?, self.reply_limit(job)?);
        let (model, is_usual) = (&assigned.model, request.max_tokens == usual);
        let room = match is_usual && assigned.max_tokens.is_none() {
            true => {
                model.profile().context_tokens.saturating_sub(request.estimated_tokens() * 5 / 4)
            }
            false => 0,
        };
        request.max_tokens = request.max_tokens.max(self.limits.of(model.name()).min(room));
        let first = request.max_tokens;
        loop {
            let charge = Charge::new(self, assigned, &request);
            let result = model.complete_counted(&request, &charge).await;
            let spent = charge.close(&result)?;
            if spent.calls > 0 {
                self.checkpoint.put(key, result.as_ref().ok(), spent)?;
            }
            match result {
                Err(error) if is_usual && error.class == Some(FailureClass::Overthought) => {
                    // At the same limit, a second try would only cost the same again.
                    let more = limits::raised(request.max_tokens, room);
                    request.max_tokens =
                        more.ok_or_else(|| Failure::from(error).then(Next::Drop))?;
                }
                Ok(reply) if request.max_tokens > first => {
                    let (name, limit) = (model.name(), request.max_tokens);
                    self.note(format!(
                        "{name} thinks at length, and now gets {limit} tokens a reply."
                    ));
                    self.limits.learn(name, limit);
                    return Ok(reply);
                }
                // The embedded model does not say how a reply failed, and small models ramble.
                Err(error) if error.kind == ModelErrorKind::BadReply && model.profile().compact => {
                    let class = error.class.or(Some(FailureClass::Rambled));
                    return Err(ModelError { class, ..error }.into());
                }
                result => return Ok(result?),
            }
        }
    }

    /// Does `work`, which runs a command or a host on `case`, as one call against the caps, unless
    /// an interrupted run of this job has its result under `key`. `what` names it in a failure.
    pub async fn run<T: Serialize + DeserializeOwned>(
        &self,
        what: &str,
        case: &str,
        key: &str,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        if let Some(result) = self.checkpoint.take(key) {
            return Ok(result);
        }
        let kind = Kind::Run(what.into());
        self.streaks.check(&kind)?;
        let spent = self.count_run()?;
        let result = work.await;
        self.checkpoint.put(key, result.as_ref().ok(), spent)?;
        self.streaks.note(kind, case, result)
    }

    /// Counts a run of a command or a host that is about to start, unless it would pass a cap.
    pub fn count_run(&self) -> Result<Spent, Failure> {
        let _ticket = self.meter.reserve(0, 0)?.ok_or_else(over_budget)?;
        lock(&self.spent).add(Spent::of_runs(1));
        Ok(Spent::of_runs(1))
    }
}
