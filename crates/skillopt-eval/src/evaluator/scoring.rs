//! Scores one replay on every metric: by code where it can be, and by one call of the judge.

use futures_util::future::{try_join, try_join_all};
use skillopt_model::session::{Failure, Seed, with_one_retry};
use skillopt_store::text::digest;

use super::Evaluator;
use crate::case::Case;
use crate::judge::Hearing;
use crate::metric::{Method, Metric};
use crate::{Answer, Cut, Need, Score, Scorer, Scoring};

/// The judge is asked about so many needs at one step. Code checks any number.
const MOST_QUESTIONS: usize = 5;
const ANY_NEED: &str = include_str!("../../prompts/metric-meets-need.md");

/// One part of a metric's score: at hand, or the answer to this question.
type Part = Result<Score, String>;

/// What one metric's score is made of.
#[derive(Default)]
struct Parts {
    own: Vec<Part>,
    /// One for each need that an earlier edit has met.
    kept: Vec<Part>,
}

impl Parts {
    fn of(own: Part) -> Self {
        Self { own: vec![own], kept: Vec::new() }
    }

    fn questions(&self) -> impl Iterator<Item = &String> {
        self.own.iter().chain(&self.kept).filter_map(|part| part.as_ref().err())
    }

    /// Takes the answers to its questions from `judged`.
    ///
    /// The kept needs together count as much as the rest, and only as far as all hold. In a plain
    /// mean the tenth correction would weigh a tenth, and so would the loss of an earlier one.
    fn score(self, judged: &mut impl Iterator<Item = Score>, outside: Option<Score>) -> Score {
        let [mut own, kept] = [self.own, self.kept].map(|parts| {
            parts.into_iter().filter_map(|it| it.ok().or_else(|| judged.next())).collect::<Vec<_>>()
        });
        own.extend(outside);
        let mean = |scores: &[f64]| scores.iter().sum::<f64>() / scores.len() as f64;
        let scores: Vec<_> = own.iter().map(|it| it.score).collect();
        let all_kept = kept.iter().map(|it| it.score).min_by(f64::total_cmp);
        let halves = (!scores.is_empty()).then(|| mean(&scores)).into_iter().chain(all_kept);
        let worst = own.into_iter().chain(kept).min_by(|a, b| a.score.total_cmp(&b.score));
        Score::new(mean(&Vec::from_iter(halves)), worst.map(|it| it.reason).unwrap_or_default())
    }
}

impl Evaluator<'_> {
    /// Whether the score takes account of needs, so that their checks are worth writing.
    pub fn checks_needs(&self) -> bool {
        self.scorers.judged.is_none()
            && self.metrics.iter().any(|m| matches!(m.method, Method::Need))
    }

    /// One score per metric, and what the judge said with the key of what it was asked.
    pub(super) async fn score(
        &self,
        cut: Cut<'_>,
        answer: &Answer,
        afresh: bool,
        seed: Seed,
    ) -> Result<(Vec<Score>, Option<(String, Vec<Score>)>), Failure> {
        let parts: Vec<_> = self.metrics.iter().map(|m| self.parts(m, cut, answer)).collect();
        let questions: Vec<_> = parts.iter().flat_map(Parts::questions).cloned().collect();
        let wanted = wanted(cut.case).filter(|_| questions.iter().any(|it| it == ANY_NEED.trim()));
        let hearing = Hearing { cut, answer, questions: &questions, wanted };
        let outside =
            self.metrics.iter().map(|metric| self.score_outside(metric, cut, answer, seed));
        let (judged, outside) =
            try_join(self.judge.score(&hearing, afresh, seed), try_join_all(outside)).await?;

        let heard = self.judge.key(&hearing).map(|key| (key, judged.clone()));
        let mut judged = judged.into_iter();
        let scores = parts.into_iter().zip(outside);
        Ok((scores.map(|(parts, outside)| parts.score(&mut judged, outside)).collect(), heard))
    }

    /// How many questions the judge gets about a replay from `cut`.
    pub(super) fn questions(&self, cut: Cut<'_>) -> usize {
        let parts = self.metrics.iter().map(|m| self.parts(m, cut, &Answer::default()));
        parts.map(|parts| parts.questions().count()).sum()
    }

    /// Empty if the metric is scored outside.
    fn parts(&self, metric: &Metric, cut: Cut<'_>, answer: &Answer) -> Parts {
        match &metric.method {
            _ if self.outside_scorer(metric).is_some() => Parts::default(),
            Method::Check(check) => {
                let failure = check.failure(final_text(cut, answer), cut.case.expected.as_deref());
                Parts::of(Ok(failure
                    .map_or(Score::new(1.0, ""), |why| Score::new(0.0, format!("It {why}.")))))
            }
            Method::Judge(question) => Parts::of(Err(question.trim().into())),
            Method::Need => self.parts_of_needs(cut, answer),
            Method::Command(_) => Parts::default(),
        }
    }

    fn parts_of_needs(&self, cut: Cut<'_>, answer: &Answer) -> Parts {
        let mut questions = 0..MOST_QUESTIONS;
        let mut parts = |needs: &Vec<Need>| -> Vec<Part> {
            let here = needs.iter().filter(|need| cut.leads_to(&need.step));
            let parts = here.map(|need| part(need, cut, answer));
            parts.filter(|part| part.is_ok() || questions.next().is_some()).collect()
        };
        let [mut own, kept] =
            self.needs.get().map(|needs| needs.each_ref().map(&mut parts)).unwrap_or_default();
        // A complaint is part of a need, if there is one. A test's own terms are not.
        let has_terms = !cut.case.assertions.is_empty() || cut.case.expected.is_some();
        if has_terms || (own.is_empty() && kept.is_empty()) {
            own.push(Err(ANY_NEED.trim().into()));
        }
        Parts { own, kept }
    }

    /// Whether `answer` meets the first open need, if that applies at `cut` and code can tell.
    pub(crate) fn meets_need(&self, cut: Cut<'_>, answer: &Answer) -> Option<bool> {
        let [open, _] = self.needs.get()?;
        let need = open.first().filter(|need| cut.leads_to(&need.step))?;
        part(need, cut, answer).ok().map(|it| it.score > 0.0)
    }

    /// The score of one need alone, as a replay would get it.
    pub(crate) async fn try_need(
        &self,
        need: &Need,
        cut: Cut<'_>,
        answer: &Answer,
    ) -> Result<Score, Failure> {
        let questions = match part(need, cut, answer) {
            Ok(score) => return Ok(score),
            Err(question) => [question],
        };
        let hearing = Hearing { cut, answer, questions: &questions, wanted: None };
        Ok(self.judge.score(&hearing, false, Seed(0)).await?.remove(0))
    }

    pub(super) fn outside_scorer(&self, metric: &Metric) -> Option<&dyn Scorer> {
        match metric.method {
            Method::Check(_) => None,
            Method::Command(_) => self.scorers.commands,
            Method::Judge(_) | Method::Need => self.scorers.judged,
        }
    }

    async fn score_outside(
        &self,
        metric: &Metric,
        cut: Cut<'_>,
        answer: &Answer,
        seed: Seed,
    ) -> Result<Option<Score>, Failure> {
        let scorer = match (self.outside_scorer(metric), &metric.method) {
            (Some(scorer), _) => scorer,
            (None, Method::Command(_)) => return Err(Failure::fatal("no command may run here")),
            (None, _) => return Ok(None),
        };
        let answer = &Answer { text: final_text(cut, answer).into(), ..answer.clone() };
        let what = &format!("metric `{}`", metric.name);
        let scoring = with_one_retry(|attempt| {
            let seed = seed.derive(&metric.name).derive(attempt).0;
            self.outside(what, cut.case, digest([&seed.to_string(), &answer.text]), async move {
                let score = scorer.score(&Scoring { metric, case: cut.case, answer, seed }).await?;
                if !(0.0..=1.0).contains(&score.score) {
                    let (name, score) = (&metric.name, score.score);
                    return Err(Failure::new(format!("metric `{name}` gave {score}, not 0 to 1")));
                }
                Ok(score)
            })
        });
        scoring.await.map(Some)
    }
}

fn part(need: &Need, cut: Cut<'_>, answer: &Answer) -> Part {
    need.score(answer, final_text(cut, answer), !cut.is_stepwise() && answer.tool_calls.is_empty())
}

/// A replay that ends at a call has no final answer, so the rest of the task is taken as recorded.
/// Stopping early then neither earns nor costs anything on a metric of the answer.
fn final_text<'a>(cut: Cut<'a>, answer: &'a Answer) -> &'a str {
    if answer.is_attempt() && cut.is_stepwise() { &cut.case.output } else { &answer.text }
}

/// What this case alone asks of an answer: its author's assertions, or its user's complaint.
fn wanted(case: &Case) -> Option<String> {
    let complaint = case.user_followup.as_ref().filter(|_| case.is_complaint());
    match complaint {
        _ if !case.assertions.is_empty() => Some(case.assertions.join("\n")),
        Some(words) => Some(format!("To another answer to this request, they said: {words}")),
        None => case.expected.as_ref().map(|_| "Agrees with the reference answer.".into()),
    }
}
