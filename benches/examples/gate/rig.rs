//! A real workspace and the real round, around a simulated actor, judge and proposer.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::DateTime;
use rand::RngExt;
use serde_json::json;
use skillopt_core::model::{Model, ModelError, Reply, Request};
use skillopt_core::{
    Answer, Case, Document, Failure, Job, Models, Optimizer, Reason, Replayer, Report, Round,
    Score, Scorer, Scoring, Signal, Skill, Trial, Workspace, async_trait,
};
use tempfile::TempDir;

use crate::Outcome;
use crate::world::{Random, Scale, random};

const NAME: &str = "brief";
const SKILL: &str = "---\nname: brief\ndescription: Writes short briefs.\n---\n\n# Brief\n\n\
                     Write a short brief on the topic that the user names.\n\n## Rules\n\n\
                     - Lead with the main point.\n";
/// The default metrics, the one that carries half of the weight first.
const METRICS: [&str; 3] = ["meets-need", "completes-task", "no-padding"];
const SOUL: &str = "## Immutable rules\n\n- Never invent a source.\n";

/// Draws an edit's effect on each case, given each case's level under the live version.
pub type Ideas = Box<dyn FnMut(&[f64], &mut Random) -> Vec<f64> + Send>;

/// What only the simulation knows.
pub struct Truth {
    /// Each case's level under the first version.
    pub start: Vec<f64>,
    pub scales: Vec<Scale>,
    /// The chance that a replay of an edited version fails.
    pub failures: f64,
    pub ideas: Ideas,
    /// Without these, all metrics share one score.
    pub others: Option<Others>,
    pub random: Random,
}

/// The metrics after the first, each with noise of its own around a level that edits do not move.
#[derive(Clone, Copy)]
pub struct Others {
    pub scale: Scale,
    pub level: f64,
    /// A case on which an edit takes the second metric from the top of the scale to the bottom.
    pub harmed: Option<usize>,
}

struct Simulated {
    state: Mutex<State>,
    replays: AtomicUsize,
}

struct State {
    truth: Truth,
    /// Each case's level under the live version.
    live: Vec<f64>,
    /// The effect of each line that was ever proposed.
    lines: HashMap<String, Vec<f64>>,
}

impl State {
    /// A line of nonsense, unlike any other, that has the next idea's effect.
    fn invent(&mut self) -> String {
        let random = &mut self.truth.random;
        let mut word = || (0..7).map(|_| random.random_range('a'..='z')).collect::<String>();
        let line = format!("- Prefer {} to {} {}.", word(), word(), word());
        self.lines.insert(line.clone(), (self.truth.ideas)(&self.live, random));
        line
    }

    fn effects<'a>(&'a self, version: &'a Document) -> impl Iterator<Item = &'a Vec<f64>> {
        version.text().lines().filter_map(|line| self.lines.get(line))
    }

    fn level(&self, version: &Document, case: usize) -> f64 {
        self.effects(version).fold(self.truth.start[case], |level, effect| level + effect[case])
    }
}

impl Simulated {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The answer is its own scores, one for each metric.
#[async_trait]
impl Replayer for Simulated {
    async fn replay(&self, trial: &Trial<'_>) -> Result<Answer, Failure> {
        self.replays.fetch_add(1, Ordering::Relaxed);
        let case: usize = trial.case.id.parse().map_err(|_| Failure::fatal("an unknown case"))?;
        // From the round's own seed: a repeat that reused one would not be a fresh sample here either.
        let (state, mut random) = (self.state(), random([trial.seed, 0, 0, 0]));
        let is_edited = state.effects(trial.instructions).next().is_some();
        if is_edited && random.random_bool(state.truth.failures) {
            return Err(Failure::new("a simulated failure"));
        }
        let score =
            state.truth.scales[case].draw(state.level(trial.instructions, case), &mut random);
        let scores = state.truth.others.map_or([score; 3], |Others { scale, level, harmed }| {
            let second = if harmed == Some(case) { f64::from(!is_edited) } else { level };
            [score, scale.draw(second, &mut random), scale.draw(level, &mut random)]
        });
        Ok(Answer::new(scores.map(|score| format!("{score:.6}")).join(" ")))
    }
}

#[async_trait]
impl Scorer for Simulated {
    async fn score(&self, scoring: &Scoring<'_>) -> Result<Score, Failure> {
        let mut scores = METRICS.into_iter().zip(scoring.answer.text.split(' '));
        let score = scores.find(|(name, _)| *name == scoring.metric.name());
        let score = score.and_then(|(_, score)| score.parse().ok());
        Ok(Score::new(score.ok_or_else(|| Failure::fatal("an unknown metric or answer"))?, ""))
    }
}

#[async_trait]
impl Model for Simulated {
    fn name(&self) -> &str {
        "simulated proposer"
    }

    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        let proposal = json!({
            "diagnosis": "Simulated.", "hypothesis": "Simulated.", "operation": "insert",
            "section": "Rules", "find": "", "text": self.state().invent(),
        });
        Ok(Reply::new(proposal.to_string()))
    }
}

/// Finds no edit in conflict with SOUL.md.
struct Lenient;

#[async_trait]
impl Model for Lenient {
    fn name(&self) -> &str {
        "simulated rule check"
    }

    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        Ok(Reply::new(r#"{"reason": "Unrelated.", "conflict": "no"}"#))
    }
}

/// One skill in a workspace of its own, with default settings.
pub struct Rig {
    optimizer: Optimizer,
    skill: Skill,
    simulated: Arc<Simulated>,
    hours: Arc<AtomicI64>,
    _folder: TempDir,
}

impl Rig {
    pub fn new(truth: Truth) -> Outcome<Self> {
        let folder = TempDir::new()?;
        let home = folder.path().join("skills").join(NAME);
        std::fs::create_dir_all(&home)?;
        std::fs::write(home.join("SKILL.md"), SKILL)?;
        std::fs::write(folder.path().join("SOUL.md"), SOUL)?;

        let hours = Arc::new(AtomicI64::new(0));
        let clock = Arc::clone(&hours);
        let now = move || {
            DateTime::UNIX_EPOCH + chrono::Duration::hours(480_000 + clock.load(Ordering::Relaxed))
        };
        let workspace = Workspace::open(folder.path())?.with_clock(move || now().fixed_offset());
        let skill = workspace.skill(NAME)?;

        let state = State { live: truth.start.clone(), lines: HashMap::new(), truth };
        let simulated =
            Arc::new(Simulated { state: Mutex::new(state), replays: AtomicUsize::new(0) });
        let models = Models::all(Arc::new(Lenient)).with(Job::Proposer, simulated.clone());
        let optimizer = Optimizer::new(workspace, models)
            .with_replayer(simulated.clone())
            .with_scorer(simulated.clone());
        Ok(Self { optimizer, skill, simulated, hours, _folder: folder })
    }

    /// Records the cases with these numbers and reactions.
    pub fn record(&self, cases: impl IntoIterator<Item = (usize, Signal)>) -> Outcome {
        let case = |(number, signal): (usize, Signal)| {
            let mut case = Case::new(format!("Brief me on topic {number}"), "Here it is.");
            (case.id, case.user_signal) = (number.to_string(), Some(signal));
            case
        };
        self.pass_time();
        self.optimizer.workspace().record(&self.skill, cases.into_iter().map(case).collect())?;
        Ok(())
    }

    /// Records so many cases: the complaints first, then two that were praised.
    pub fn record_usual(&self, cases: usize, complaints: usize) -> Outcome {
        let reaction = |case: usize| match case.checked_sub(complaints) {
            None => Signal::Negative,
            Some(0 | 1) => Signal::Praise,
            Some(_) => Signal::Satisfied,
        };
        self.record((0..cases).map(|case| (case, reaction(case))))
    }

    /// Makes the next idea live, and checks it against the text before. It gives whether that fails.
    pub async fn check_fails(&self) -> Outcome<bool> {
        let (old, line) = (self.skill.read()?, self.simulated.state().invent());
        std::fs::write(self.skill.file(), format!("{}{line}\n", old.text()))?;
        let seed = self.simulated.state().truth.random.random();
        let checked = self.optimizer.check(&self.skill, Some(&old), seed).await;
        checked.problems.first().map_or(Ok(checked.is_worse()), |error| Err(error.clone().into()))
    }

    /// A round that finds its own edit or, if `supplied`, is given one.
    pub async fn round(&self, supplied: bool) -> Outcome<Report> {
        let mut round = Round::on(NAME).seed(self.simulated.state().truth.random.random());
        if supplied {
            let text =
                format!("{}{}\n", self.skill.read()?.text(), self.simulated.state().invent());
            round = round.candidate(Document::from_bytes(text.as_bytes())?);
        }
        self.pass_time();
        let report = self.optimizer.round(round).await?;
        let is_expected = matches!(
            report.reason,
            Reason::Better
                | Reason::Worse
                | Reason::Unproven
                | Reason::NothingToImprove
                | Reason::ReplayFailed
        );
        if !is_expected {
            return Err(format!("the simulation is broken: {}", report.summary).into());
        }
        let (live, mut state) = (self.skill.read()?, self.simulated.state());
        state.live = (0..state.live.len()).map(|case| state.level(&live, case)).collect();
        Ok(report)
    }

    /// Each case's true level under the live version.
    pub fn levels(&self) -> Vec<f64> {
        self.simulated.state().live.clone()
    }

    /// Every replay so far, for whatever purpose.
    pub fn replays(&self) -> usize {
        self.simulated.replays.load(Ordering::Relaxed)
    }

    /// The score that `skillopt status` shows.
    pub fn baseline_score(&self) -> Outcome<Option<f64>> {
        Ok(self.optimizer.status()?.skills.first().and_then(|skill| skill.baseline_score))
    }

    /// Cases and rounds take turns, which makes three rounds a day.
    fn pass_time(&self) {
        self.hours.fetch_add(4, Ordering::Relaxed);
    }
}
