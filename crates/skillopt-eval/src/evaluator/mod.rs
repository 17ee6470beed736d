//! Replays cases under any text and scores the answers, many at a time.

mod estimate;
mod reuse;
mod rows;
mod scoring;
mod write_need;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use futures_util::stream::{FuturesUnordered, TryStreamExt};
use serde::{Deserialize, Serialize};
use skillopt_model::session::{Failure, Next, Seed, Session, with_one_retry};
use skillopt_store::Result;
use skillopt_store::text::digest;
use skillopt_store::threads::lock;
use tokio::sync::Semaphore;

pub use self::reuse::Receipt;
pub use self::write_need::Untestable;
use crate::case::Case;
use crate::judge::Judge;
use crate::metric::{self, Metric};
use crate::replay::{Actor, Chooser, Runner};
use crate::{Answer, Cut, Focus, Need, Score, Scorer};

/// An answer with its score on each metric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    /// The answer.
    pub answer: Answer,
    /// One per metric.
    pub scores: Vec<Score>,
    /// Of a new replay that a later round can use again.
    #[serde(skip)]
    pub receipt: Option<Receipt>,
}

impl Scored {
    /// The scores without their reasons.
    pub fn values(&self) -> Vec<f64> {
        self.scores.iter().map(|score| score.score).collect()
    }

    /// Each metric's mean. It is empty if `all` is.
    pub fn means(all: &[Self]) -> Vec<f64> {
        let of = |at: usize| all.iter().map(|one| one.scores[at].score).collect::<Vec<_>>();
        (0..all.first().map_or(0, |one| one.scores.len()))
            .map(|at| crate::stats::mean(&of(at)))
            .collect()
    }
}

/// Where an answer to be scored comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A replay under this text.
    Replay(&'a str),
    /// It is at hand.
    Given(&'a Answer),
}

/// One answer to get and to score.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// Where the answer comes from.
    pub source: Source<'a>,
    /// What it answers.
    pub cut: Cut<'a>,
    /// Must differ between any two tasks of a session.
    pub seed: Seed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Judging {
    /// An earlier judgement of the same replay stands.
    Once,
    Afresh,
    /// By the check of the first need, which mostly takes no judge.
    NeedAlone,
}

/// Who answers the cases.
pub enum Agent<'a> {
    /// The actor model. An error here matters only once something is to be replayed.
    Actor(Box<Result<Actor<'a>>>),
    /// Something that runs whole tasks.
    Runner(&'a dyn Runner),
    /// The actor model, which only chooses a skill.
    Chooser(Chooser<'a>),
}

/// The scorers that are no model of ours.
#[derive(Clone, Copy, Default)]
pub struct Scorers<'a> {
    /// Takes the judge's place.
    pub judged: Option<&'a dyn Scorer>,
    /// Scores the metrics that name a command.
    pub commands: Option<&'a dyn Scorer>,
}

/// Replays and scores, within one session's budget.
pub struct Evaluator<'a> {
    pub(crate) session: &'a Session,
    pub(crate) judge: Judge<'a>,
    metrics: &'a [Metric],
    agent: Agent<'a>,
    scorers: Scorers<'a>,
    /// The open ones, and the kept ones.
    needs: OnceLock<[Vec<Need>; 2]>,
    /// Bounds commands and a host's own code, as the session bounds model calls.
    slots: Semaphore,
    replays: AtomicUsize,
    /// Whether a task has got its score on every metric.
    is_proven: AtomicBool,
    last_failure: Mutex<Option<Failure>>,
    earlier: Mutex<Vec<(Answer, Receipt)>>,
}

impl<'a> Evaluator<'a> {
    /// An evaluator for the texts of the skill `name`. So many runs of a [`Runner`] or a
    /// [`Scorer`] as `concurrency` says go at once.
    pub fn new(
        session: &'a Session,
        name: &'a str,
        metrics: &'a [Metric],
        agent: Agent<'a>,
        scorers: Scorers<'a>,
        concurrency: usize,
    ) -> Self {
        Self {
            judge: Judge::new(session, name),
            needs: OnceLock::new(),
            slots: Semaphore::new(concurrency.clamp(1, 1_000)),
            replays: AtomicUsize::new(0),
            is_proven: AtomicBool::new(false),
            last_failure: Mutex::new(None),
            earlier: Mutex::default(),
            session,
            metrics,
            agent,
            scorers,
        }
    }

    /// Holds every later replay to the needs that apply at its step: the `open` ones, which an edit
    /// is to meet, and those that `kept` edits have met. Scores under different needs cannot be
    /// compared, so only the first call counts.
    pub fn hold_to(&self, open: Vec<Need>, kept: Vec<Need>) {
        self.needs.get_or_init(|| [open, kept]);
    }

    /// What answers are scored on.
    pub fn metrics(&self) -> &'a [Metric] {
        self.metrics
    }

    /// The weighted score.
    pub fn total(&self, scored: &Scored) -> f64 {
        metric::weighted(self.metrics, &scored.values())
    }

    /// How many replays were asked for so far.
    pub fn replays(&self) -> usize {
        self.replays.load(Ordering::Relaxed)
    }

    /// Why too few cases were scored: the latest failure that dropped one.
    pub fn why_too_few(&self) -> Failure {
        lock(&self.last_failure).clone().unwrap_or_else(|| Failure::new("there are too few cases"))
    }

    /// Where this agent replays each case.
    pub fn cuts<'c>(&self, cases: &[&'c Case], focus: Focus<'c>) -> Vec<Cut<'c>> {
        let has_tools =
            matches!(&self.agent, Agent::Actor(it) if (**it).as_ref().is_ok_and(Actor::can_call));
        let cuts = match focus {
            Focus::Change(_) if !has_tools => cases.iter().map(|case| Cut::answer(case)).collect(),
            _ => focus.cuts(cases),
        };
        cuts.into_iter().map(|cut| self.fitted(cut)).collect()
    }

    /// `cut`, or its whole case if the agent can start only at a request.
    pub fn fitted<'c>(&self, cut: Cut<'c>) -> Cut<'c> {
        if matches!(self.agent, Agent::Actor(_)) { cut } else { Cut::whole(cut.case) }
    }

    /// Does all tasks. One that fails gives `None`; a failure that all would meet ends the rest.
    pub async fn run(&self, tasks: &[Task<'_>]) -> Result<Vec<Option<Scored>>, Failure> {
        self.run_judging(tasks, Judging::Once).await
    }

    pub(crate) async fn run_judging(
        &self,
        tasks: &[Task<'_>],
        judging: Judging,
    ) -> Result<Vec<Option<Scored>>, Failure> {
        let attempt = |at: usize| async move {
            match self.one(&tasks[at], judging).await {
                Ok(scored) => Ok((at, Some(scored))),
                Err(failure) if failure.next() == Next::Stop => Err(failure),
                Err(failure) => {
                    let (case, why) = (&tasks[at].cut.case.id, failure.error());
                    tracing::debug!("case {case} was dropped: {why}");
                    *lock(&self.last_failure) = Some(failure);
                    Ok((at, None))
                }
            }
        };
        let (mut results, mut waiting) = (vec![None; tasks.len()], 0..tasks.len());
        let (mut running, mut done) = (FuturesUnordered::new(), 0);
        let mut has_scored = self.is_proven.load(Ordering::Relaxed);
        loop {
            self.session.scored(done, tasks.len());
            // All replays run before their judgements. One task goes first, so that a judge that
            // cannot work is found before they are paid for.
            let more = if has_scored { tasks.len() } else { 1 };
            running.extend(waiting.by_ref().take(more).map(attempt));
            let Some((at, scored)) = running.try_next().await? else { return Ok(results) };
            has_scored |= scored.is_some();
            self.is_proven.fetch_or(has_scored && judging != Judging::NeedAlone, Ordering::Relaxed);
            (results[at], done) = (scored, done + 1);
        }
    }

    /// Replays from each cut once under `text`.
    pub async fn replay_each(
        &self,
        text: &str,
        cuts: &[Cut<'_>],
        seed: Seed,
    ) -> Result<Vec<Option<Scored>>, Failure> {
        self.run(&replays(text, cuts, seed)).await
    }

    /// Like [`Evaluator::replay_each`], with one score for each: that of the first need's check.
    pub async fn check_each(
        &self,
        text: &str,
        cuts: &[Cut<'_>],
        seed: Seed,
    ) -> Result<Vec<Option<Scored>>, Failure> {
        self.run_judging(&replays(text, cuts, seed), Judging::NeedAlone).await
    }

    /// Replays from each cut once under both texts, and gives the pairs with no failed side.
    pub async fn replay_both(
        &self,
        texts: [&str; 2],
        cuts: &[Cut<'_>],
        seed: Seed,
    ) -> Result<Vec<(Scored, Scored)>, Failure> {
        let first = self.replay_each(texts[0], cuts, seed.derive(0)).await?;
        let second = self.replay_each(texts[1], cuts, seed.derive(1)).await?;
        Ok(first.into_iter().zip(second).filter_map(|(a, b)| a.zip(b)).collect())
    }

    async fn one(&self, task: &Task<'_>, judging: Judging) -> Result<Scored, Failure> {
        let (answer, new_under) = match task.source {
            Source::Given(answer) => (answer.clone(), None),
            Source::Replay(text) => {
                self.replays.fetch_add(1, Ordering::Relaxed);
                let replay = |attempt| self.replay(text, task.cut, task.seed.derive(attempt));
                match (judging == Judging::Once).then(|| self.take_earlier(text, task.cut)) {
                    Some(Some(earlier)) => (earlier, None),
                    _ => (with_one_retry(replay).await?, Some(text)),
                }
            }
        };
        let (scores, judged) = match (judging, self.needs.get().and_then(|[open, _]| open.first()))
        {
            (Judging::NeedAlone, Some(need)) => {
                (vec![self.try_need(need, task.cut, &answer).await?], None)
            }
            _ => self.score(task.cut, &answer, judging == Judging::Afresh, task.seed).await?,
        };
        // Repeats that look for harm are of cases that were picked for their scores.
        let new_under = new_under.filter(|_| judging == Judging::Once);
        let receipt = new_under.and_then(|text| self.receipt(text, task.cut, &answer, judged));
        Ok(Scored { answer, scores, receipt })
    }

    async fn replay(&self, text: &str, cut: Cut<'_>, seed: Seed) -> Result<Answer, Failure> {
        match &self.agent {
            Agent::Actor(actor) => {
                (**actor).as_ref().map_err(Clone::clone)?.replay(text, cut, seed).await
            }
            Agent::Chooser(chooser) => chooser.replay(text, cut.case, seed).await,
            Agent::Runner(runner) => {
                let key = digest([text, &seed.0.to_string()]);
                self.outside("the replay", cut.case, key, runner.run(text, cut.case, seed.0)).await
            }
        }
    }

    /// A run of a command or of a host's own code.
    async fn outside<T: Serialize + serde::de::DeserializeOwned>(
        &self,
        what: &str,
        case: &Case,
        key: String,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let _slot = self.slots.acquire().await;
        self.session.run(what, &case.id, &key, work).await
    }
}

fn replays<'t>(text: &'t str, cuts: &[Cut<'t>], seed: Seed) -> Vec<Task<'t>> {
    let task = |&cut: &Cut<'t>| Task {
        source: Source::Replay(text),
        cut,
        seed: seed.derive(&cut.case.id),
    };
    cuts.iter().map(task).collect()
}
