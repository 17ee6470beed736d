//! The model judge. It sees one replay at a time, so it can neither tell the versions apart nor
//! favour a position. One call answers all questions, and the same replay is judged once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use skillopt_model::client::{FieldKind, Message, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Failure, Job, Seed, Session, Spent};
use skillopt_store::Result;
use skillopt_store::text::{digest, estimate_tokens, one_line};
use skillopt_store::threads::lock;
use tokio::sync::OnceCell;

use crate::case::Case;
use crate::metric::{Method, Metric};
use crate::replay::{Past, Shown};
use crate::{Answer, Cut, Score};

/// What the prompt's own words take, in its full and its compact form.
const FRAME_TOKENS: [usize; 2] = [250, 50];
/// What a question takes, and a reply.
const QUESTION_TOKENS: usize = 35;
const REPLY_TOKENS: usize = 70;
/// The most that the steps of one replay take.
const STEPS_TOKENS: usize = 2_000;

/// What the judge is asked about one replay.
pub(crate) struct Hearing<'a> {
    pub cut: Cut<'a>,
    pub answer: &'a Answer,
    pub questions: &'a [String],
    /// What this case's own user wanted, if that is known.
    pub wanted: Option<String>,
}

pub(crate) struct Judge<'a> {
    session: &'a Session,
    skill: &'a str,
    heard: Mutex<HashMap<String, Arc<OnceCell<Vec<Score>>>>>,
}

/// The judge's score of one answer to a whole case, on one metric that asks a question.
pub async fn judge_alone(
    session: &Session,
    metric: &Metric,
    case: &Case,
    answer: &Answer,
    seed: Seed,
) -> Result<Score, Failure> {
    let Method::Judge(question) = metric.method() else {
        return Err(Failure::fatal(format!("metric `{}` asks no question", metric.name())));
    };
    let questions = std::slice::from_ref(question);
    let hearing = Hearing { cut: Cut::whole(case), answer, questions, wanted: None };
    Ok(Judge::new(session, "").score(&hearing, true, seed).await?.remove(0))
}

fn reply_keys(hearing: &Hearing<'_>) -> Vec<String> {
    match hearing.questions.len() {
        1 => vec!["score".to_owned()],
        many => (1..=many).map(|number| format!("score_{number}")).collect(),
    }
}

impl<'a> Judge<'a> {
    pub fn new(session: &'a Session, skill: &'a str) -> Self {
        Self { session, skill, heard: Mutex::default() }
    }

    /// The likely cost of judging so many tokens of work from `cut`, on so many questions.
    pub fn estimate(&self, cut: Cut<'_>, work: usize, questions: usize) -> Result<Spent> {
        let frame = FRAME_TOKENS[usize::from(self.session.profile(Job::Judge)?.compact)];
        let expected = cut.case.expected.as_deref().map_or(0, estimate_tokens);
        let input = frame + questions * QUESTION_TOKENS + Past::size(cut) + expected + work;
        self.session.estimate(Job::Judge, input, REPLY_TOKENS)
    }

    fn prompt(&self, hearing: &Hearing<'_>, keys: &[String]) -> Result<Vec<Message>> {
        let Hearing { cut, answer, questions, wanted } = hearing;
        let compact = self.session.profile(Job::Judge)?.compact;
        let frame = FRAME_TOKENS[usize::from(compact)] + questions.len() * QUESTION_TOKENS;
        let room = self.session.prompt_room(Job::Judge)?.saturating_sub(frame);
        let for_work = room.saturating_sub(Past::size(*cut)).max(room / 2);

        let mut calls: Vec<_> = answer.tool_calls.iter().map(Shown::call).collect();
        let (mut text, mut wanted) = (answer.text.clone(), wanted.clone());
        let mut expected = cut.case.expected.clone();
        let steps =
            calls.iter_mut().flat_map(|call| call.result.iter_mut().chain([&mut call.text]));
        let mut texts: Vec<_> = steps.collect();
        if cut.is_stepwise() {
            prompt::fit(texts.iter_mut().map(|text| &mut **text), STEPS_TOKENS);
        }
        texts.extend(expected.iter_mut().chain(&mut wanted).chain([&mut text]));
        prompt::fit(texts, for_work);

        let past = Past::of(*cut, self.skill, room - for_work);
        let values = json!({
            "stepwise": cut.is_stepwise(), "past": past.shown(), "left_out": past.left_out,
            "expected": expected, "wanted": wanted, "calls": calls, "answer": text,
            "questions": questions, "keys": keys,
        });
        let template = match compact {
            true => include_str!("../prompts/judge-compact.md"),
            false => include_str!("../prompts/judge.md"),
        };
        Ok(prompt::render(template, &values))
    }

    /// Identifies what is asked, if anything is.
    pub fn key(&self, hearing: &Hearing<'_>) -> Option<String> {
        let keys = Some(reply_keys(hearing)).filter(|keys| !keys.is_empty())?;
        Some(digest(self.prompt(hearing, &keys).ok()?.iter().map(|message| &message.content)))
    }

    /// Lets an earlier round's judgement stand.
    pub fn remember(&self, key: String, scores: Vec<Score>) {
        lock(&self.heard).entry(key).or_insert_with(|| Arc::new(OnceCell::from(scores)));
    }

    /// One score per question. Unless `afresh` is set, an earlier judgement of the same stands.
    pub async fn score(
        &self,
        hearing: &Hearing<'_>,
        afresh: bool,
        seed: Seed,
    ) -> Result<Vec<Score>, Failure> {
        let keys = reply_keys(hearing);
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let messages = self.prompt(hearing, &keys)?;
        let key = digest(messages.iter().map(|message| &message.content));
        // Whichever of two equal replays comes first, a resumed round must ask the same.
        let seed = if afresh { seed } else { Seed(0).derive(&key) };
        let cell = match afresh {
            true => Arc::default(),
            false => lock(&self.heard).entry(key).or_default().clone(),
        };
        cell.get_or_try_init(|| self.ask(messages, &keys, seed)).await.cloned()
    }

    async fn ask(
        &self,
        messages: Vec<Message>,
        keys: &[String],
        seed: Seed,
    ) -> Result<Vec<Score>, Failure> {
        let mut fields: Vec<_> =
            keys.iter().map(|key| (&**key, FieldKind::Integer(1, 5))).collect();
        // Reasoning first helps a large model. A small one only rambles, and slowly.
        let at = if self.session.profile(Job::Judge)?.compact { fields.len() } else { 0 };
        fields.insert(at, ("reason", FieldKind::Text));
        let shape = (fields.into_iter())
            .fold(Shape::new("judgement"), |shape, (name, kind)| shape.field(name, kind));
        let reply: HashMap<String, Value> =
            self.session.ask(Job::Judge, messages, shape, seed).await?;
        let reason = one_line(reply["reason"].as_str().unwrap_or_default());
        let score = |key: &String| (reply[key].as_f64().unwrap_or(f64::NAN) - 1.0) / 4.0;
        Ok(keys.iter().map(|key| Score::new(score(key), &reason)).collect())
    }
}
