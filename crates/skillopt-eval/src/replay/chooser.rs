//! Replays one step that needs no judge: the agent's choice among the installed skills.

use std::collections::HashMap;

use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Failure, Job, Seed, Session, Spent};
use skillopt_store::Result;
use skillopt_store::text::{estimate_tokens, shorten};

use super::Answer;
use crate::case::Case;

const REQUEST_CHARS: usize = 1_500;
const FRAME_TOKENS: usize = 80;
const REPLY_TOKENS: usize = 15;
const NONE: &str = "none";

/// The actor model, shown a list of skills and a request. The text under test is the whole list.
pub struct Chooser<'a> {
    /// Its calls' session.
    pub session: &'a Session,
    /// The skill whose description is under test.
    pub name: &'a str,
    /// All that can be chosen.
    pub names: Vec<String>,
    /// The size of the list.
    pub tokens: usize,
}

impl Chooser<'_> {
    /// A replay's answer, and a case's `expected`, if the skill loads and if it does not.
    pub fn outcome(loads: bool) -> &'static str {
        if loads { "It loads the skill." } else { "It does not load the skill." }
    }

    pub(crate) fn estimate(&self, case: &Case) -> Result<Spent> {
        let request = estimate_tokens(&shorten(&case.input, REQUEST_CHARS));
        self.session.estimate(Job::Actor, FRAME_TOKENS + self.tokens + request, REPLY_TOKENS)
    }

    pub(crate) async fn replay(
        &self,
        listing: &str,
        case: &Case,
        seed: Seed,
    ) -> Result<Answer, Failure> {
        let listing = self.session.redactor().text(listing);
        let values = json!({"listing": listing, "request": shorten(&case.input, REQUEST_CHARS)});
        let messages = prompt::render(include_str!("../../prompts/choose.md"), &values);
        let choices = [NONE.into()].into_iter().chain(self.names.iter().cloned()).collect();
        let shape = Shape::new("choice").field("skill", FieldKind::Choice(choices));
        let reply: HashMap<String, String> =
            self.session.ask(Job::Actor, messages, shape, seed).await?;
        Ok(Answer::new(Self::outcome(reply["skill"] == self.name)))
    }
}
