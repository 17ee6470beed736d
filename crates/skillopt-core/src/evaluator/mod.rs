//! Replays cases under any version of a skill and scores the answers, many at a time.

mod estimate;
mod rows;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::{try_join, try_join_all};
use futures_util::stream::{FuturesUnordered, TryStreamExt};
use serde::{Deserialize, Serialize};
use skillopt_base::text::digest;
use tokio::sync::Semaphore;

use crate::failure::Next;
use crate::metric::{self, Method};
use crate::replay::{self, Actor, CommandReplayer};
use crate::score::{CommandScorer, Criteria, Judge};
use crate::session::{Seed, Session, lock, with_one_retry};
use crate::{
    Answer, Case, Document, Failure, Metric, Progress, Replayer, Result, Score, Scorer, Scoring,
    Skill, Trial,
};

/// An answer with its score on each metric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scored {
    pub answer: Answer,
    pub scores: Vec<Score>,
}

impl Scored {
    pub fn values(&self) -> Vec<f64> {
        self.scores.iter().map(|score| score.score).collect()
    }
}

/// Where an answer to be scored comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// A replay under this version.
    Replay(&'a Document),
    /// It is at hand.
    Given(&'a Answer),
}

#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub source: Source<'a>,
    pub case: &'a Case,
    /// Must differ between any two tasks of a session.
    pub seed: Seed,
}

pub(crate) struct Evaluator<'a> {
    pub session: &'a Session<'a>,
    pub metrics: &'a [Metric],
    skill: &'a Skill,
    /// An error here matters only once something is to be replayed.
    actor: Option<Result<Actor<'a>>>,
    criteria: Criteria,
    /// Bounds commands and a host's own code, as the session bounds model calls.
    slots: Semaphore,
    replays: AtomicUsize,
    last_failure: Mutex<Option<Failure>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        session: &'a Session<'a>,
        skill: &'a Skill,
        live: &Document,
        metrics: &'a [Metric],
    ) -> Result<Self> {
        let optimizer = session.optimizer;
        Ok(Self {
            actor: optimizer.uses_actor().then(|| Actor::new(session, skill, live)),
            criteria: Criteria::open(skill)?,
            slots: Semaphore::new(optimizer.workspace.config.replay.concurrency.min(1_000)),
            replays: AtomicUsize::new(0),
            last_failure: Mutex::new(None),
            session,
            metrics,
            skill,
        })
    }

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

    /// Does all tasks. One that fails gives `None`; a failure that all would meet ends the rest.
    pub async fn run(&self, tasks: &[Task<'_>]) -> Result<Vec<Option<Scored>>, Failure> {
        // Criteria wait for no answer, so they are written while the replays run.
        let criteria = self.write_criteria(tasks.iter().map(|task| task.case).collect());
        Ok(try_join(criteria, self.run_all(tasks)).await?.1)
    }

    /// Writes the criteria that these cases lack. One that fails is left to whoever needs it.
    pub async fn write_criteria(&self, mut cases: Vec<&Case>) -> Result<(), Failure> {
        let mut ids = HashSet::new();
        cases.retain(|case| self.needs_criteria() && ids.insert(&case.id));
        let writing = cases.into_iter().map(|case| async move {
            match self.criteria.of(self.session, case).await {
                Err(failure) if failure.next == Next::Stop => Err(failure),
                _ => Ok(()),
            }
        });
        try_join_all(writing).await.map(drop)
    }

    fn needs_criteria(&self) -> bool {
        self.uses_judge() && self.metrics.iter().any(|m| matches!(m.method, Method::Need))
    }

    fn uses_judge(&self) -> bool {
        self.session.optimizer.scorer.is_none()
    }

    async fn run_all(&self, tasks: &[Task<'_>]) -> Result<Vec<Option<Scored>>, Failure> {
        let mut running: FuturesUnordered<_> = tasks
            .iter()
            .enumerate()
            .map(|(at, task)| async move {
                match self.one(task).await {
                    Ok(scored) => Ok((at, Some(scored))),
                    Err(failure) if failure.next == Next::Stop => Err(failure),
                    Err(failure) => {
                        tracing::debug!("case {} was dropped: {}", task.case.id, failure.error);
                        *lock(&self.last_failure) = Some(failure);
                        Ok((at, None))
                    }
                }
            })
            .collect();
        let mut results = vec![None; tasks.len()];
        let tell =
            |done| self.session.optimizer.tell(Progress::Scored { done, total: tasks.len() });
        tell(0);
        while let Some((at, scored)) = running.try_next().await? {
            results[at] = scored;
            tell(tasks.len() - running.len());
        }
        Ok(results)
    }

    /// Replays each case once under `version`.
    pub async fn replay_each(
        &self,
        version: &Document,
        cases: &[&Case],
        seed: Seed,
    ) -> Result<Vec<Option<Scored>>, Failure> {
        let task =
            |&case| Task { source: Source::Replay(version), case, seed: seed.derive(&case.id) };
        self.run(&cases.iter().map(task).collect::<Vec<_>>()).await
    }

    /// Replays each case once under both versions, and gives the pairs with no failed side.
    pub async fn replay_both(
        &self,
        versions: [&Document; 2],
        cases: &[&Case],
        seed: Seed,
    ) -> Result<Vec<(Scored, Scored)>, Failure> {
        let first = self.replay_each(versions[0], cases, seed.derive(0)).await?;
        let second = self.replay_each(versions[1], cases, seed.derive(1)).await?;
        Ok(first.into_iter().zip(second).filter_map(|(a, b)| a.zip(b)).collect())
    }

    /// Each metric's mean.
    pub fn means(&self, scored: &[Scored]) -> Vec<f64> {
        let of = |at: usize| scored.iter().map(|one| one.scores[at].score).collect::<Vec<_>>();
        (0..self.metrics.len()).map(|at| crate::stats::mean(&of(at))).collect()
    }

    async fn one(&self, task: &Task<'_>) -> Result<Scored, Failure> {
        let answer = match task.source {
            Source::Given(answer) => answer.clone(),
            Source::Replay(version) => {
                self.replays.fetch_add(1, Ordering::Relaxed);
                with_one_retry(|attempt| self.replay(version, task.case, task.seed.derive(attempt)))
                    .await?
            }
        };
        let scorings = self.metrics.iter().map(|metric| {
            let seed = task.seed.derive(&metric.name).0;
            self.score(Scoring { metric, case: task.case, answer: &answer, seed })
        });
        let scores = try_join_all(scorings).await?;
        Ok(Scored { answer, scores })
    }

    async fn replay(&self, version: &Document, case: &Case, seed: Seed) -> Result<Answer, Failure> {
        if let Some(actor) = &self.actor {
            return actor.as_ref().map_err(Clone::clone)?.replay(version, case, seed).await;
        }
        let optimizer = self.session.optimizer;
        optimizer.check_replayer()?;
        let workspace = &optimizer.workspace;
        let argv = workspace.config.replay.command.as_ref().map_or(&[][..], |command| &command.0);
        let command = CommandReplayer { workspace, argv };
        let replayer: &dyn Replayer = optimizer.replayer.as_deref().unwrap_or(&command);
        let case = &replay::question(case, self.skill);
        let trial = Trial { skill: self.skill, instructions: version, case, seed: seed.0 };
        self.outside(format!("{} {}", version.version(), seed.0), replayer.replay(&trial)).await
    }

    async fn score(&self, scoring: Scoring<'_>) -> Result<Score, Failure> {
        let optimizer = self.session.optimizer;
        match (&scoring.metric.method, &optimizer.scorer) {
            (Method::Check(check), _) => {
                let failure = check.failure(&scoring.answer.text, scoring.case.expected.as_deref());
                Ok(failure.map_or(Score::new(1.0, ""), |why| Score::new(0.0, format!("It {why}."))))
            }
            (Method::Command(argv), _) => {
                let scorer =
                    CommandScorer { workspace: &optimizer.workspace, skill: self.skill, argv };
                self.score_outside(&scorer, scoring).await
            }
            (_, Some(scorer)) => self.score_outside(scorer.as_ref(), scoring).await,
            (Method::Judge(_), None) => Judge(self.session).score(&scoring, None).await,
            (Method::Need, None) => {
                let criterion = self.criteria.of(self.session, scoring.case).await?;
                Judge(self.session).score(&scoring, Some(&criterion)).await
            }
        }
    }

    async fn score_outside(
        &self,
        scorer: &dyn Scorer,
        scoring: Scoring<'_>,
    ) -> Result<Score, Failure> {
        with_one_retry(|attempt| {
            let scoring = Scoring { seed: Seed(scoring.seed).derive(attempt).0, ..scoring };
            let key = digest([&scoring.seed.to_string(), &scoring.answer.text]);
            self.outside(key, async move {
                let score = scorer.score(&scoring).await?;
                if !(0.0..=1.0).contains(&score.score) {
                    let (name, score) = (&scoring.metric.name, score.score);
                    return Err(Failure::new(format!("metric `{name}` gave {score}, not 0 to 1")));
                }
                Ok(score)
            })
        })
        .await
    }

    /// Work that the session does not see, bounded and checkpointed like a model call.
    async fn outside<T: Serialize + serde::de::DeserializeOwned>(
        &self,
        key: String,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let _slot = self.slots.acquire().await;
        self.session.checkpoint.or_else(key, work).await
    }
}
