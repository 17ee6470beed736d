//! The bill for one call. Each of its requests is metered, whatever becomes of it.

use std::sync::Mutex;

use super::{Assigned, Session, Spent, lock, over_budget};
use crate::budget::Ticket;
use crate::client::{ModelError, ModelErrorKind, Reply, Request, Tally, Usage};
use skillopt_store::text::estimate_tokens;
use skillopt_store::{Error, Result};

pub(super) struct Charge<'a> {
    session: &'a Session,
    assigned: &'a Assigned,
    prompt: u64,
    max_tokens: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For the request that is on its way.
    ticket: Option<Ticket>,
    spent: Spent,
    /// Why the ledger could not be written. That is no fault of the model's.
    trouble: Option<Error>,
}

impl<'a> Charge<'a> {
    pub fn new(session: &'a Session, assigned: &'a Assigned, request: &Request) -> Self {
        let (prompt, max_tokens) = (request.estimated_tokens() as u64, request.max_tokens as u64);
        Self { session, assigned, prompt, max_tokens, state: Mutex::default() }
    }

    /// Settles the last request by its result, and gives what all of them cost.
    pub fn close(self, result: &Result<Reply, ModelError>) -> Result<Spent> {
        match result {
            Ok(Reply { usage: Some(usage), .. }) => self.settle(*usage, false),
            Ok(reply) => {
                let written = estimate_tokens(&serde_json::json!(reply).to_string()) as u64;
                self.settle(Usage::new(self.prompt, written), true);
            }
            Err(error) => self.failed(error.usage.or(error.is_fatal().then(Usage::default))),
        }
        let mut state = lock(&self.state);
        state.trouble.take().map_or(Ok(state.spent), Err)
    }

    fn settle(&self, usage: Usage, estimated: bool) {
        let mut state = lock(&self.state);
        let Some(ticket) = state.ticket.take() else { return };
        let spent = Spent::of(usage, self.assigned, estimated);
        self.session.meter.settle(ticket, spent.tokens);
        lock(&self.session.spent).add(spent);
        state.spent.add(spent);
    }
}

impl Tally for Charge<'_> {
    fn begin(&self) -> Result<(), ModelError> {
        let most = self.prompt + self.prompt / 2 + self.max_tokens;
        let mut state = lock(&self.state);
        let ticket = self.session.meter.reserve(self.prompt, most).map_err(|error| {
            ModelError::new(ModelErrorKind::Budget, state.trouble.insert(error).to_string())
        })?;
        state.ticket = Some(ticket.ok_or_else(over_budget)?);
        Ok(())
    }

    fn failed(&self, usage: Option<Usage>) {
        self.settle(usage.unwrap_or(Usage::new(self.prompt, 0)), usage.is_none());
    }
}

/// A request that is abandoned has been sent all the same.
impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.failed(None);
    }
}
