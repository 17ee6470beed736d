//! Has a model write a need's check, and tries it on the evidence before it decides anything.
//! A judge is blind to some needs and a pattern may miss the point; the recorded steps show both.

use std::collections::HashMap;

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
/// Where the chats have no repair, so many faulty steps are mended by the model.
const OWN_REPAIRS: usize = 2;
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

impl Evaluator<'_> {
    /// The likely cost of [`Evaluator::write_need`], if it takes a pattern and a question.
    pub fn estimate_need(&self, faulty: &[Cut<'_>]) -> Result<Spent> {
        let faulty = &faulty[..faulty.len().min(EXAMPLES)];
        let writing =
            self.session.estimate(Job::Judge, 300 + faulty.len() * EXAMPLE_CHARS / 8, 30)?;
        let trials =
            faulty.iter().chain(faulty.first()).map(|&cut| self.judge.estimate(cut, 100, 1));
        let repairs =
            self.session.estimate(Job::Judge, 50 + EXAMPLE_CHARS / 8, EXAMPLE_CHARS / 8)?;
        Ok(writing.plus(repairs.scaled(OWN_REPAIRS as f64)).plus(trials.sum::<Result<_>>()?))
    }

    /// The need `text` with a check that fails the recorded step at each `faulty` cut, and passes
    /// each that was `repaired`. Where none was, the model's own repairs stand in.
    pub async fn write_need(
        &self,
        text: &str,
        step: &Step,
        faulty: &[Cut<'_>],
        repaired: &[(Cut<'_>, Answer)],
        seed: Seed,
    ) -> Result<Result<Need, Untestable>, Failure> {
        let bad: Vec<_> = faulty.iter().take(EXAMPLES).map(|&cut| (cut, cut.recorded())).collect();
        if bad.is_empty() {
            return Ok(Err(Untestable("has no recorded step to be tried on")));
        }
        let good = &match repaired {
            [] => self.repairs(text, &bad, seed).await?,
            _ => repaired[..repaired.len().min(EXAMPLES)].to_vec(),
        };
        if good.is_empty() {
            return Ok(Err(Untestable("has no good step to be tried on")));
        }
        // What the first repair changed suggests checks, whatever the model writes.
        let mended = good.first().map(|(cut, _)| cut.case.id.as_str());
        let mended = bad.iter().position(|(cut, _)| Some(&*cut.case.id) == mended).unwrap_or(0);
        let change = [shown(&bad).swap_remove(mended), shown(good).swap_remove(0)];
        let need = |check| Need { text: text.into(), step: step.clone(), check };
        let mut setbacks = Vec::new();
        for attempt in 0..TRIES {
            let values = json!({
                "need": text, "step": step.to_string(), "is_call": *step != Step::Answer, "setbacks": setbacks,
                "faulty": shown(&bad), "repaired": shown(good),
            });
            let messages = prompt::render(include_str!("../../prompts/check.md"), &values);
            let shape = Shape::new("check")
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
            let mut why = if draft.written().is_some() { TOO_PARTICULAR } else { "cannot be run" };
            for check in draft.checks(&format!("{text} {step}"), [&change[0], &change[1]]) {
                let need = need(check);
                match self.flaw(&need, [&bad, good]).await? {
                    None => return Ok(Ok(need)),
                    Some(flaw) if draft.written() == Some(need.check) => why = flaw,
                    Some(_) => {}
                }
            }
            setbacks.push(format!("The {} test `{}` {why}.", draft.test, draft.value));
        }
        let need = need(NeedCheck::Question(as_question(text)));
        Ok(self.flaw(&need, [&bad, good]).await?.map_or(Ok(need), |why| Err(Untestable(why))))
    }

    /// The model's own repairs of the first faulty steps, without those that change nothing.
    async fn repairs<'c>(
        &self,
        need: &str,
        bad: &[(Cut<'c>, Answer)],
        seed: Seed,
    ) -> Result<Vec<(Cut<'c>, Answer)>, Failure> {
        let template = match self.session.profile(Job::Judge)?.compact {
            true => include_str!("../../prompts/repair-compact.md"),
            false => include_str!("../../prompts/repair.md"),
        };
        let mut repairs = Vec::new();
        for (&(cut, _), faulty) in bad.iter().zip(shown(bad)).take(OWN_REPAIRS) {
            let values = json!({"need": need, "faulty": faulty});
            let messages = prompt::render(template, &values);
            let shape = Shape::new("check").field("fixed", FieldKind::Text);
            let reply: HashMap<String, String> =
                self.session.ask(Job::Judge, messages, shape, seed.derive(&cut.case.id)).await?;
            let fixed = reply["fixed"].trim();
            if !fixed.is_empty() && bare(fixed) != bare(&faulty) {
                let call = cut.call().map(|call| ToolCall::new(&call.name, fixed.into(), ""));
                repairs
                    .push((cut, call.as_ref().map_or_else(|| Answer::new(fixed), Answer::attempt)));
            }
        }
        Ok(repairs)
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

/// A text without its layout, which a model changes at will.
fn bare(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("```"));
    lines.flat_map(str::split_whitespace).collect()
}

fn shown(examples: &[(Cut<'_>, Answer)]) -> Vec<String> {
    let text = |(_, answer): &(_, Answer)| {
        let parts = answer.tool_calls.iter().map(content).chain([answer.text.clone()]);
        parts.map(|part| shorten(&part, EXAMPLE_CHARS).into_owned()).collect::<Vec<_>>().join("\n")
    };
    examples.iter().map(text).collect()
}
