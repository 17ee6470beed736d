//! The model judge. It sees one answer and one question at a time, so it can neither tell the
//! versions apart nor favour a position.

use serde::Deserialize;
use serde_json::json;
use skillopt_base::model::{FieldKind, Message, Shape};
use skillopt_base::prompt;
use skillopt_base::text::one_line;

use super::{Score, Scoring};
use crate::metric::Method;
use crate::session::{Seed, Session};
use crate::{Failure, Job, Result, ToolCall};

/// What the prompt's own words and the question take.
const FRAME_TOKENS: usize = 400;

pub struct Judge<'a>(pub &'a Session<'a>);

#[derive(Deserialize)]
struct Judgement {
    reason: String,
    score: u8,
}

impl Judge<'_> {
    pub fn prompt(&self, scoring: &Scoring<'_>, criterion: Option<&str>) -> Result<Vec<Message>> {
        let Scoring { case, answer, metric, .. } = scoring;
        let mut calls: Vec<_> = answer.tool_calls.iter().map(ToolCall::as_text).collect();
        let (mut context, mut expected) = (case.context.clone(), case.expected.clone());
        let (mut request, mut answer) = (case.input.clone(), answer.text.clone());
        let texts = calls.iter_mut().flat_map(|call| [&mut call.arguments, &mut call.result]);
        let texts = texts.chain(context.iter_mut().map(|turn| &mut turn.content));
        prompt::fit(
            texts.chain(&mut expected).chain([&mut request, &mut answer]),
            self.0.prompt_room(Job::Judge)?.saturating_sub(FRAME_TOKENS),
        );
        let question = match &metric.method {
            Method::Judge(question) => question,
            _ => include_str!("../../prompts/metric-meets-need.md"),
        };
        let template = match self.0.profile(Job::Judge)?.compact {
            true => include_str!("../../prompts/judge-compact.md"),
            false => include_str!("../../prompts/judge.md"),
        };
        let values = json!({
            "question": question.trim(), "criterion": criterion, "context": context,
            "request": request, "calls": calls, "expected": expected, "answer": answer,
        });
        Ok(prompt::render(template, &values))
    }

    pub async fn score(
        &self,
        scoring: &Scoring<'_>,
        criterion: Option<&str>,
    ) -> Result<Score, Failure> {
        let mut fields = [("reason", FieldKind::Text), ("score", FieldKind::Integer(1, 5))];
        // Reasoning first helps a large model. A small one only rambles, and slowly.
        if self.0.profile(Job::Judge)?.compact {
            fields.reverse();
        }
        let shape = fields
            .into_iter()
            .fold(Shape::new("judgement"), |shape, (name, kind)| shape.field(name, kind));
        let messages = self.prompt(scoring, criterion)?;
        let Judgement { reason, score } =
            self.0.ask(Job::Judge, messages, shape, Seed(scoring.seed)).await?;
        Ok(Score::new(f64::from(score - 1) / 4.0, one_line(&reason)))
    }
}
