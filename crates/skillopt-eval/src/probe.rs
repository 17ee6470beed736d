//! Tries the actor and the judge as a round would, on a tiny case with nothing of the user's in it.

use serde_json::json;
use skillopt_model::session::{Failure, Seed, Session, with_one_retry};

use crate::case::{Case, ToolCall};
use crate::metric::Metric;
use crate::replay::{Actor, Surroundings};
use crate::{Answer, Cut, judge_alone};

const SKILL: &str = "Tell the user what the note says, in a few words.";

struct Bare;

impl Surroundings for Bare {
    fn name(&self) -> &str {
        "notes"
    }

    fn standing(&self, _: &Case) -> Vec<(String, String)> {
        Vec::new()
    }

    fn files(&self) -> &[String] {
        &[]
    }

    fn read(&self, _: &str) -> Option<String> {
        None
    }
}

fn case() -> Case {
    let mut case = Case::new("What does the note say?", "It says hello.");
    case.tool_calls.push(ToolCall::new("read_note", json!({"number": 1}), "Hello."));
    case
}

/// Replays one step, with a tool on offer and a recorded call before it.
pub async fn actor(session: &Session) -> Result<(), Failure> {
    let cases = [case()];
    let actor = Actor::new(session, &Bare, SKILL, &cases)?;
    let replay = |attempt| actor.replay(SKILL, Cut::answer(&cases[0]), Seed(0).derive(attempt));
    with_one_retry(replay).await.map(drop)
}

/// Has one answer scored.
pub async fn judge(session: &Session) -> Result<(), Failure> {
    let (metric, case) = (Metric::completes_task(), case());
    judge_alone(session, &metric, &case, &Answer::new(&case.output), Seed(0)).await.map(drop)
}
