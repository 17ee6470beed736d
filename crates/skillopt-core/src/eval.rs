//! Measures a skill without changing it: alone, against another text, or against no skill at all.

use rand::seq::SliceRandom;
use serde::Serialize;
use skillopt_eval::stats::{Change, Effect};
use skillopt_eval::{Cut, Focus, Scored, Source, Task};
use skillopt_model::session::{Checkpoint, Seed};
use skillopt_store::text::count;

use crate::findings::Checks;
use crate::findings::Subject;
use crate::history::{Baseline, Event, Writer, rounded};
use crate::replay::Harness;
use crate::{Case, Document, Error, ErrorKind, Optimizer, Result, Skill, Spent, stats};

const DEFAULT_CASES: usize = 50;

/// What to measure, and how.
#[derive(Debug, Clone)]
pub struct Eval {
    skill: String,
    rival: Option<Document>,
    cases: usize,
    seed: Option<u64>,
}

impl Eval {
    /// Measures the live version of the skill of this name.
    pub fn of(skill: impl Into<String>) -> Self {
        Self { skill: skill.into(), rival: None, cases: DEFAULT_CASES, seed: None }
    }

    /// Also replays each case under this text.
    #[must_use]
    pub fn against(mut self, text: Document) -> Self {
        self.rival = Some(text);
        self
    }

    /// Also replays each case with an empty `SKILL.md` and none of the skill's other files.
    #[must_use]
    pub fn without_skill(self) -> Self {
        self.against(Document::none())
    }

    /// Takes so many cases at most, in place of 50.
    #[must_use]
    pub fn cases(mut self, most: usize) -> Self {
        self.cases = most.max(1);
        self
    }

    /// Fixes the seed, which is otherwise random.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }
}

/// What [`Optimizer::eval`] found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The skill's name.
    pub skill: String,
    /// The weighted score.
    #[serde(flatten)]
    pub total: Measure,
    /// The same for each metric.
    pub metrics: Vec<MetricMeasure>,
    /// The finding in one sentence.
    pub summary: String,
    /// What else a reader should know.
    pub notes: Vec<String>,
    /// The cases that were scored, under both versions if there are two.
    pub cases: usize,
    /// One version on one case counts as one.
    pub replays: usize,
    /// What it cost.
    pub spent: Spent,
    /// Repeats the choice of cases.
    pub seed: u64,
}

/// A score of the live version, and of the other one if there is one. Intervals are at 95%.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measure {
    /// The live version's mean.
    pub score: f64,
    /// Where its true value likely lies.
    pub score_interval: [f64; 2],
    /// `score` again, under the name that a round gives it.
    pub baseline_score: f64,
    /// The other version's mean.
    pub candidate_score: Option<f64>,
    /// The other version's mean minus the live one's.
    pub difference: Option<f64>,
    /// That of `difference`, as in a round. With one version, that of `score`.
    pub interval: [f64; 2],
}

/// One metric's part of an [`Evaluation`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MetricMeasure {
    /// The metric's name.
    pub name: String,
    /// Its share of the score.
    pub weight: f64,
    /// What it measured.
    #[serde(flatten)]
    pub measure: Measure,
}

impl Measure {
    /// Each row is one case: the live version's answer, and perhaps the other's. The skill has so
    /// many `cases` in all.
    fn of(rows: &[Vec<Scored>], cases: usize, value: impl Fn(&Scored) -> f64) -> Self {
        let side = |at| rows.iter().filter_map(|row| row.get(at)).map(&value).collect::<Vec<_>>();
        let (live, other): (Vec<f64>, Vec<f64>) = (side(0), side(1));
        let (score, score_interval) = stats::mean_interval(&live);
        let paired = (!other.is_empty()).then(|| stats::difference_interval(&live, &other, cases));
        Self {
            score: rounded(score),
            score_interval: score_interval.map(rounded),
            baseline_score: rounded(score),
            candidate_score: paired.map(|_| rounded(stats::mean(&other))),
            difference: paired.map(|(gain, _)| rounded(gain)),
            interval: paired.map_or(score_interval, |(_, interval)| interval).map(rounded),
        }
    }

    fn sentence(&self, cases: usize, is_without_skill: bool) -> String {
        let (score, interval @ [low, high]) = (self.score, self.interval);
        let Some(other) = self.candidate_score else {
            return format!(
                "It scores {score:.2} on {}; the true score is likely between {low:.2} and \
                 {high:.2}.",
                count(cases, "case")
            );
        };
        let switch = Change { before: score, after: other, interval, cases };
        let finding = match (is_without_skill, switch.effect()) {
            (true, Effect::Better) => "The agent does better without the skill",
            (true, Effect::Worse) => "The skill helps",
            (false, Effect::Better) => "The other version is better",
            (false, Effect::Worse) => "The live version is better",
            _ => "No difference is proven",
        };
        match is_without_skill {
            true => format!("{finding}: with the skill, {}.", switch.reversed()),
            false => format!("{finding}: with the other version, {switch}."),
        }
    }
}

impl Optimizer {
    /// Replays and scores a skill's cases, and journals the live version's score as its baseline.
    /// It is no round: it changes no skill, and only the spending caps limit it.
    pub async fn eval(&self, eval: Eval) -> Result<Evaluation> {
        let subject = self.subject_with(&eval.skill, eval.cases)?;
        let Subject { skill, live, metrics, evidence, .. } = &subject;
        let seed = eval.seed.map_or_else(Seed::random, Seed);
        let mut cases: Vec<_> = evidence.cases().collect();
        if cases.is_empty() {
            return Err(no_cases(&subject));
        }
        cases.shuffle(&mut seed.derive("cases").rng());
        cases.truncate(eval.cases);
        let mut notes = self.notes_on(&subject, &cases);

        let versions = [live, eval.rival.as_ref().unwrap_or(live)];
        let (session, harness) =
            (self.session(Checkpoint::default()), Harness::new(self, skill, versions));
        let evaluator = harness.evaluator(&session, metrics, &evidence.turns);
        let kept = Checks::open(skill)?.of_keeps(&skill.recent_history()?, None);
        evaluator.hold_to(Vec::new(), kept);
        let both = versions.map(|version| harness.text(version));
        let texts = &both[..1 + usize::from(eval.rival.is_some())];
        // A version alone matters wherever any of its lines does.
        let other = if eval.rival.is_some() { &both[1] } else { "" };
        let cuts = evaluator.cuts(&cases, Focus::Change([&both[0], other]));
        let each = evaluator.estimate_replay(&cuts)?.scaled(texts.len() as f64);
        let (wanted, cuts) = (cuts.len(), evaluator.within_budget(cuts, each, 1)?);
        notes.extend(cuts.iter().any(Cut::is_stepwise).then(|| STEPWISE.into()));
        self.step(format!("Replaying and scoring {}", count(cuts.len(), "case")));
        let rows: Vec<_> = cuts.iter().map(|&cut| tasks(cut, texts, seed)).collect();
        let rows = evaluator.run_rows(&rows, each).await?;
        notes.extend(evaluator.shortfall(wanted, &rows));
        let rows: Vec<_> = rows.into_iter().flatten().collect();
        if rows.is_empty() {
            return Err(evaluator.why_too_few().into());
        }

        let means = Scored::means(&rows.iter().map(|row| row[0].clone()).collect::<Vec<_>>());
        let total = Measure::of(&rows, evidence.count, |scored| evaluator.total(scored));
        let (version, interval) = (live.version(), total.score_interval);
        let baseline = Baseline::new(version, metrics, &means, interval, rows.len(), &self.models);
        notes.extend(self.journal(skill, Event::Measured(baseline)));
        let metrics = metrics.iter().enumerate().map(|(at, metric)| MetricMeasure {
            name: metric.name().to_owned(),
            weight: rounded(metric.weight()),
            measure: Measure::of(&rows, evidence.count, |scored| scored.scores[at].score),
        });
        Ok(Evaluation {
            skill: skill.name().into(),
            metrics: metrics.collect(),
            summary: total.sentence(rows.len(), eval.rival.as_ref().is_some_and(Document::is_none)),
            cases: rows.len(),
            replays: evaluator.replays(),
            spent: session.spent(),
            seed: seed.0,
            total,
            notes,
        })
    }

    /// Journals a measurement. It has been paid for, so trouble here is only a note on it.
    pub(crate) fn journal(&self, skill: &Skill, event: Event) -> Option<String> {
        let written = Writer::open(&self.workspace, skill).and_then(|mut w| w.append(event));
        written.err().map(|error| format!("This result was not recorded: {}.", error.cause()))
    }

    fn notes_on(&self, Subject { evidence, .. }: &Subject, cases: &[&Case]) -> Vec<String> {
        let mut notes = Vec::new();
        if cases.len() < evidence.count {
            let (taken, all) = (cases.len(), evidence.count);
            notes.push(format!("These are {taken} of its {all} cases; `--cases` takes more."));
        }
        if evidence.unscorable > 0 {
            let left_out = count(evidence.unscorable, "case");
            notes.push(format!(
                "Left out for want of the `expected` that a metric needs: {left_out}."
            ));
        }
        if evidence.with_media > 0 {
            let left_out = count(evidence.with_media, "case");
            notes.push(format!(
                "Left out for a picture or a recording that is not stored: {left_out}."
            ));
        }
        if self.uses_actor() && cases.iter().any(|case| crate::case::has_unread_file(case)) {
            notes.push(UNREAD.into());
        }
        notes
    }
}

const STEPWISE: &str = "Cases with tool calls were scored on the next step, and not on a finished \
                        task. To run whole tasks, set `replay.host` or `replay.command`.";
const UNREAD: &str = "Some input files are not text, so the actor saw only their names. An agent \
                      behind `replay.command` gets the files themselves.";

fn tasks<'a>(cut: Cut<'a>, texts: &'a [String], seed: Seed) -> Vec<Task<'a>> {
    let task = |(side, text): (_, &'a String)| {
        let seed = seed.derive(format!("{side} {}", cut.case.id));
        Task { source: Source::Replay(text), cut, seed }
    };
    texts.iter().enumerate().map(task).collect()
}

/// A file that could not be read is the likeliest reason.
fn no_cases(Subject { skill, evidence, .. }: &Subject) -> Error {
    let problem = skill.cases_and_tests().ok().and_then(|found| found.problems.into_iter().next());
    let (cause, hint) = match (problem, evidence.unscorable) {
        (Some(problem), 0) => return problem,
        (_, 0) => (
            "this skill has no cases",
            "`skillopt import` reads them from your chats; or write evals/evals.json",
        ),
        _ => ("no case has the `expected` that a metric needs", "add it, or change the metric"),
    };
    Error::new(ErrorKind::NotFound, cause).in_file(skill.dir()).with_hint(hint)
}
