//! Has a model write a need's check, and tries it on the evidence before it decides anything.
//! A judge is blind to some needs and a pattern may miss the point; the recorded steps show both.

use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Failure, Job, Seed, Spent};
use skillopt_store::Result;
use skillopt_store::text::shorten;

use crate::action::content;
use crate::case::ToolCall;
use crate::need::{Draft, Need, NeedCheck, as_question};
use crate::{Answer, Cut, Evaluator, Step};

/// So many checks are written. After those, the judge is asked about the need in its own words.
const TRIES: usize = 3;
/// A check is tried on so many faulty steps, and on so many repaired ones.
const EXAMPLES: usize = 4;
const EXAMPLE_CHARS: usize = 700;
const TESTS: [&str; 8] = [
    "starts_with",
    "ends_with",
    "contains",
    "lacks",
    "matches",
    "does_not_match",
    "max_words",
    "question",
];

/// No check could tell the faulty steps from good ones. This is why the last one failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Untestable(pub &'static str);

const PASSES_FAULTY: &str = "passes a faulty step";
const TOO_PARTICULAR: &str = "fits only one example";
const FAILS_GOOD: &str = "fails a good step";

/// The model's own repair of the step at `cut`.
fn repair<'c>(fixed: &str, cut: Cut<'c>) -> Option<(Cut<'c>, Answer)> {
    let fixed = Some(fixed.trim()).filter(|fixed| !fixed.is_empty())?;
    let attempt = |call: &ToolCall| Answer::attempt(&ToolCall::new(&call.name, fixed.into(), ""));
    Some((cut, cut.call().map_or_else(|| Answer::new(fixed), attempt)))
}

impl Evaluator<'_> {
    /// The likely cost of [`Evaluator::write_need`], if it takes a pattern and a question.
    pub fn estimate_need(&self, faulty: &[Cut<'_>]) -> Result<Spent> {
        let faulty = &faulty[..faulty.len().min(EXAMPLES)];
        let writing =
            self.session.estimate(Job::Judge, 300 + faulty.len() * EXAMPLE_CHARS / 8, 100)?;
        let trials =
            faulty.iter().chain(faulty.first()).map(|&cut| self.judge.estimate(cut, 100, 1));
        Ok(writing.plus(trials.sum::<Result<_>>()?))
    }

    /// The need `text` with a check that fails the recorded step at each `faulty` cut, and passes
    /// each that was `repaired`. Where none was, the model's own repair stands in.
    pub async fn write_need(
        &self,
        text: &str,
        step: &Step,
        faulty: &[Cut<'_>],
        repaired: &[(Cut<'_>, Answer)],
        seed: Seed,
    ) -> Result<Result<Need, Untestable>, Failure> {
        let bad: Vec<_> = faulty.iter().take(EXAMPLES).map(|&cut| (cut, cut.recorded())).collect();
        let good = &repaired[..repaired.len().min(EXAMPLES)];
        let Some(&(first, _)) = bad.first() else {
            return Ok(Err(Untestable("has no recorded step to be tried on")));
        };
        let need = |check| Need { text: text.into(), step: step.clone(), check };
        let (mut setbacks, mut good_or_own) = (Vec::new(), good.to_vec());
        for attempt in 0..TRIES {
            let values = json!({
                "need": text, "step": step.to_string(), "is_call": *step != Step::Answer, "setbacks": setbacks,
                "faulty": shown(&bad), "repaired": shown(good),
            });
            let messages = prompt::render(include_str!("../../prompts/check.md"), &values);
            let shape = Shape::new("check")
                .field("fixed", FieldKind::Text)
                .field("test", FieldKind::Choice(TESTS.map(Into::into).into()))
                .field("value", FieldKind::Text);
            let draft: Draft = match attempt {
                0 => self.session.ask(Job::Judge, messages, shape, seed).await?,
                _ => {
                    self.session
                        .ask_freely(Job::Judge, messages, shape, seed.derive(attempt))
                        .await?
                }
            };
            if good.is_empty() {
                good_or_own = Vec::from_iter(repair(&draft.fixed, first));
            }
            let mut why = if draft.written().is_some() { TOO_PARTICULAR } else { "cannot be run" };
            for check in draft.checks(&format!("{text} {step}"), &shown(&bad)[0]) {
                let need = need(check);
                match self.flaw(&need, [&bad, &good_or_own]).await? {
                    None => return Ok(Ok(need)),
                    Some(flaw) if draft.written() == Some(need.check) => why = flaw,
                    Some(_) => {}
                }
            }
            setbacks.push(format!("The {} test `{}` {why}.", draft.test, draft.value));
        }
        let need = need(NeedCheck::Question(as_question(text)));
        Ok(self
            .flaw(&need, [&bad, &good_or_own])
            .await?
            .map_or(Ok(need), |why| Err(Untestable(why))))
    }

    /// What the check gets wrong, if anything.
    async fn flaw(
        &self,
        need: &Need,
        [bad, good]: [&[(Cut<'_>, Answer)]; 2],
    ) -> Result<Option<&'static str>, Failure> {
        for (examples, passes, flaw) in [(bad, false, PASSES_FAULTY), (good, true, FAILS_GOOD)] {
            for (cut, answer) in examples {
                let score = self.try_need(need, *cut, answer).await?.score;
                if (score > 0.5) != passes {
                    return Ok(Some(flaw));
                }
            }
        }
        Ok(None)
    }
}

fn shown(examples: &[(Cut<'_>, Answer)]) -> Vec<String> {
    let text = |(_, answer): &(_, Answer)| {
        let parts = answer.tool_calls.iter().map(content).chain([answer.text.clone()]);
        parts.map(|part| shorten(&part, EXAMPLE_CHARS).into_owned()).collect::<Vec<_>>().join("\n")
    };
    examples.iter().map(text).collect()
}
