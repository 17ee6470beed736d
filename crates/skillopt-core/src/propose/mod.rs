//! Asks a model what is wrong with a skill, and for one edit that mends it.

mod labels;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillopt_base::model::{FieldKind, Message, Shape};
use skillopt_base::prompt;
use skillopt_base::text::{estimate_tokens, is_chinese, one_line, shorten};

pub use self::labels::labels;
use crate::evaluator::Scored;
use crate::guard::USUAL_GROWTH_CHARS;
use crate::history::{Finished, History};
use crate::metric::Method;
use crate::session::{Seed, Session};
use crate::skill::Edit;
use crate::{Case, Document, Failure, Job, Metric, Outcome, Result};

const ROUNDS_RECALLED: usize = 8;
/// What the prompt's own words, the metrics and the history take.
const FRAME_TOKENS: usize = 1_200;

/// A case as the proposer reads it.
#[derive(Debug, Clone, Serialize)]
pub struct Example {
    fell_short: bool,
    /// Whether the answer is the live version's in this round, rather than one that a user saw.
    is_probe: bool,
    request: String,
    tools: String,
    answer: String,
    expected: String,
    feedback: String,
}

impl Example {
    pub fn recorded(case: &Case) -> Self {
        let calls = case.tool_calls.iter().filter(|call| call.loads_skill.is_none()).map(|call| {
            let call = call.as_text();
            format!(
                "{} {} gave: {}",
                call.name,
                shorten(&call.arguments, 200),
                shorten(&call.result, 600)
            )
        });
        Self {
            fell_short: case.is_complaint(),
            is_probe: false,
            request: case.input.clone(),
            tools: calls.collect::<Vec<_>>().join("\n"),
            answer: case.output.clone(),
            expected: case.expected.clone().unwrap_or_default(),
            feedback: case
                .user_followup
                .clone()
                .filter(|_| case.is_complaint())
                .unwrap_or_default(),
        }
    }

    /// A case that no user reacted to, with the live version's answer and what its scores say.
    pub fn replayed(case: &Case, scored: &Scored) -> Self {
        let lapses: Vec<_> = scored.scores.iter().filter(|score| score.score < 0.7).collect();
        Self {
            fell_short: !lapses.is_empty(),
            is_probe: true,
            answer: scored.answer.text.clone(),
            feedback: lapses
                .iter()
                .map(|score| score.reason.as_str())
                .collect::<Vec<_>>()
                .join(" "),
            ..Self::recorded(case)
        }
    }

    pub fn fell_short(&self) -> bool {
        self.fell_short
    }

    /// The case in one short line, for a small model.
    fn complaint(&self) -> String {
        match (self.feedback.as_str(), self.expected.as_str()) {
            ("", "") => format!("This answer was not good enough: {}", short(&self.answer, 70)),
            (feedback, "") => short(feedback, 200),
            (feedback, expected) => {
                format!("{} The right answer was: {}", short(feedback, 200), short(expected, 70))
            }
        }
    }
}

fn short(text: &str, chars: usize) -> String {
    one_line(&shorten(&one_line(text), chars))
}

/// The faults as wrong and right answers side by side, if a check found them all against known
/// answers. A user's own words say more than that, so a complaint rules this form out.
fn contrasts(examples: &[Example]) -> Option<Vec<Value>> {
    let faults = examples.iter().filter(|case| case.fell_short);
    let contrasts = faults.map(|case| {
        (case.is_probe && !case.expected.is_empty()).then(|| {
            let [request, answer, expected] =
                [&case.request, &case.answer, &case.expected].map(|text| short(text, 160));
            json!({"request": request, "answer": answer, "expected": expected})
        })
    });
    contrasts.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

/// An edit, and the thinking behind it.
#[derive(Debug, Clone)]
pub struct Idea {
    pub diagnosis: String,
    pub hypothesis: String,
    pub edit: Edit,
}

pub struct Proposer<'a> {
    pub session: &'a Session<'a>,
    pub live: &'a Document,
    pub metrics: &'a [Metric],
    pub rules: &'a [String],
    pub history: &'a History,
    pub examples: Vec<Example>,
    /// All the right answers, if they are few.
    pub labels: Vec<String>,
    /// Fixes that have helped elsewhere.
    pub advice: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Proposal {
    diagnosis: String,
    hypothesis: String,
    operation: String,
    section: String,
    find: String,
    #[serde(alias = "rule")]
    text: String,
}

impl Proposer<'_> {
    pub fn is_compact(&self) -> Result<bool> {
        Ok(self.session.profile(Job::Proposer)?.compact)
    }

    /// The prompt for the round's draft number `turn`, from 0. `drafts` describes the earlier ones,
    /// if they are in yet. The compact form asks only for a rule.
    pub fn prompt(&self, turn: usize, drafts: &[String], compact: bool) -> Result<Vec<Message>> {
        let skill = self.live.body();
        let language = if is_chinese(&skill) { "Chinese" } else { "the skill's own language" };
        let recalled = self.history.finished().rev().filter(|round| round.report.diff.is_some());
        // What a person turned down is recalled for longer than what the gate did.
        let mut overruled = 0;
        let recalled = recalled.enumerate().filter(|(age, round)| {
            let is_overruled = self.history.overruled(round.round()).is_some();
            overruled += usize::from(is_overruled);
            *age < ROUNDS_RECALLED || (is_overruled && overruled <= ROUNDS_RECALLED)
        });
        let recalled: Vec<_> = recalled.map(|(_, round)| round).collect();
        if compact {
            let mut complaints: Vec<_> = self
                .examples
                .iter()
                .filter(|case| case.fell_short)
                .map(Example::complaint)
                .chain(self.advice.iter().map(|advice| short(advice, 200)))
                .collect();
            // A small model given one prompt says one thing, so each draft starts elsewhere.
            let turn = turn % complaints.len().max(1);
            complaints.rotate_left(turn);
            let failed: Vec<_> = recalled.iter().filter_map(|r| self.setback(r)).take(2).collect();
            if let Some(cases) = contrasts(&self.examples) {
                let skill = short(&skill, 600);
                let values =
                    json!({"language": language, "skill": skill, "cases": cases, "failed": failed});
                return Ok(prompt::render(
                    include_str!("../../prompts/propose-answers.md"),
                    &values,
                ));
            }
            let values = json!({"language": language, "complaints": complaints, "failed": failed});
            return Ok(prompt::render(include_str!("../../prompts/propose-compact.md"), &values));
        }
        let mut cases = self.examples.clone();
        let texts = cases.iter_mut().flat_map(|case| {
            [
                &mut case.request,
                &mut case.tools,
                &mut case.answer,
                &mut case.expected,
                &mut case.feedback,
            ]
        });
        let room = self.session.prompt_room(Job::Proposer)?;
        prompt::fit(texts, room.saturating_sub(estimate_tokens(&skill) + FRAME_TOKENS).max(500));
        let metrics = self.metrics.iter().map(|metric| match &metric.method {
            Method::Judge(question) => format!("{}: {}", metric.name, one_line(question)),
            _ => metric.name.clone(),
        });
        let values = json!({
            "skill": skill, "language": language, "max_chars": USUAL_GROWTH_CHARS * 2 / 3,
            "rules": self.rules, "metrics": metrics.collect::<Vec<_>>(), "cases": cases,
            "history": recalled.iter().rev().map(|round| self.recall(round)).collect::<Vec<_>>(),
            "drafts": drafts, "turn": turn, "protected": self.live.protected_titles(),
            "advice": self.advice,
        });
        Ok(prompt::render(include_str!("../../prompts/propose.md"), &values))
    }

    /// A rule that did not stay, in one line for a small model.
    fn setback(&self, round: &Finished) -> Option<String> {
        let rule = one_line(crate::guard::bare(&round.change().added));
        match self.history.overruled(round.round()) {
            Some(why) => Some(format!("{rule} ({})", short(why, 200))),
            None => (round.report.outcome == Outcome::RolledBack).then_some(rule),
        }
    }

    /// What an earlier round tried and how that went, metric by metric.
    fn recall(&self, round: &Finished) -> String {
        let (report, change) = (&round.report, round.change());
        let mut lines = vec![format!(
            "Round {}. {}",
            round.round(),
            report.hypothesis.as_deref().unwrap_or_default()
        )];
        for (label, text) in [("Removed", change.removed), ("Added", change.added)] {
            lines.extend((!text.is_empty()).then(|| format!("{label}: {}", shorten(&text, 400))));
        }
        lines.push(report.summary.clone());
        let moves = report.metrics.iter();
        lines.extend(
            moves.map(|m| {
                format!("{}: {:.2} to {:.2}", m.name, m.baseline_score, m.candidate_score)
            }),
        );
        lines.extend(
            self.history.overruled(round.round()).map(|why| format!("Then turned down: {why}")),
        );
        lines.join("\n")
    }

    pub async fn draft(
        &self,
        turn: usize,
        drafts: &[String],
        compact: bool,
        seed: Seed,
    ) -> Result<Idea, Failure> {
        if compact && let Some(idea) = self.draft_labels(turn, seed).await? {
            return Ok(idea);
        }
        let texts = |shape: Shape, names: &[&str]| {
            names.iter().fold(shape, |shape, name| shape.field(*name, FieldKind::Text))
        };
        let shape = if compact {
            texts(Shape::new("rule"), &["diagnosis", "rule"])
        } else {
            let operations =
                FieldKind::Choice(["insert", "replace", "delete"].map(Into::into).into());
            let shape = texts(Shape::new("proposal"), &["diagnosis", "hypothesis"]);
            texts(shape.field("operation", operations), &["section", "find", "text"])
        };
        let messages = self.prompt(turn, drafts, compact)?;
        let Proposal { diagnosis, hypothesis, operation, section, find, text } =
            self.session.ask(Job::Proposer, messages, shape, seed).await?;
        let hypothesis = match hypothesis.trim() {
            "" => "The edit will remove the cause of these complaints.".into(),
            given => one_line(&shorten(given, 500)),
        };
        let edit = match operation.as_str() {
            "replace" => Edit::Replace { find, text },
            "delete" => Edit::Replace { find, text: String::new() },
            _ => Edit::Insert { section, text },
        };
        Ok(Idea { diagnosis: one_line(&shorten(&diagnosis, 500)), hypothesis, edit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probe(expected: &str, fell_short: bool) -> Example {
        let case =
            Case { expected: Some(expected.into()), ..Case::new("What is\n2 + 2?", "Five.") };
        Example { fell_short, is_probe: true, ..Example::recorded(&case) }
    }

    #[test]
    fn a_small_model_sees_wrong_answers_beside_the_right_ones() {
        let cases = contrasts(&[probe("4", true), probe("Five.", false)]);
        let values = json!({"language": "", "skill": "Add up.", "cases": cases, "failed": []});
        let messages = prompt::render(include_str!("../../prompts/propose-answers.md"), &values);
        assert_eq!(
            messages.last().unwrap().content,
            "Instruction: Add up.\n\nRequest: What is 2 + 2?\nWrong: Five.\nRight: 4"
        );
    }

    #[test]
    fn a_complaint_or_a_fault_with_no_right_answer_rules_that_out() {
        let complaint = Example { is_probe: false, ..probe("4", true) };
        assert_eq!(contrasts(&[probe("4", true), complaint]), None);
        assert_eq!(contrasts(&[probe("4", true), probe("", true)]), None);
        assert_eq!(contrasts(&[probe("4", false)]), None);
    }
}
