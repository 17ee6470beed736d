//! Replays that an earlier round has paid for. Each stands in for one new replay of the very same
//! request to the same model, so a repeat is still a fresh sample.

use serde::{Deserialize, Serialize};
use skillopt_store::threads::lock;

use super::{Agent, Evaluator};
use crate::{Answer, Cut, Score};

/// What identifies a replay and its judgement, so that neither is paid for again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    replay: String,
    judged: Option<(String, Vec<Score>)>,
}

impl Evaluator<'_> {
    /// Lets each of these answers stand in for a replay that would be asked in the same way.
    pub fn reuse(&self, earlier: impl IntoIterator<Item = (Answer, Receipt)>) {
        lock(&self.earlier).extend(earlier);
    }

    pub(super) fn take_earlier(&self, text: &str, cut: Cut<'_>) -> Option<Answer> {
        let mut earlier = lock(&self.earlier);
        let key = (!earlier.is_empty()).then(|| self.replay_key(text, cut))??;
        let at = earlier.iter().position(|(_, receipt)| receipt.replay == key)?;
        let (answer, receipt) = earlier.remove(at);
        if let Some((key, scores)) = receipt.judged {
            self.judge.remember(key, scores);
        }
        Some(answer)
    }

    /// None if the answer rests on more than its opening request, such as a file that it read.
    pub(super) fn receipt(
        &self,
        text: &str,
        cut: Cut<'_>,
        answer: &Answer,
        judged: Option<(String, Vec<Score>)>,
    ) -> Option<Receipt> {
        let is_one_step = answer.tool_calls.iter().all(|call| call.result.is_empty());
        Some(Receipt { replay: self.replay_key(text, cut).filter(|_| is_one_step)?, judged })
    }

    fn replay_key(&self, text: &str, cut: Cut<'_>) -> Option<String> {
        let Agent::Actor(actor) = &self.agent else { return None };
        (**actor).as_ref().ok()?.key(text, cut)
    }
}
