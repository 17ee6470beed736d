//! Checks the metrics against the users: do the answers that they liked score higher?

mod draft;
mod pairs;
mod report;
mod weights;

use rand::seq::SliceRandom;
use skillopt_eval::replay::judged_calls;
use skillopt_eval::{Cut, Scored, Source, Task};
use skillopt_model::session::{Checkpoint, Seed};
use skillopt_store::text::{count, one_line, shorten};

pub use self::draft::DraftMetrics;
use crate::config::metric::Method;
use crate::findings::Subject;
use crate::history::{Agreement, Event, MetricSeparation, ScoreBasis, Separation, rounded};
use crate::replay::Harness;
use crate::{Answer, Case, Metric, Optimizer, Result, Score, Spent};
pub use pairs::{JudgeAccuracy, PairTally};
pub use report::{Calibration, Disagreement};

/// Complaints are rare, so they are looked for among so many of the newest cases.
const POOL: usize = 1_000;
/// With fewer answers on a side, even a perfect separation says next to nothing.
const FEWEST: usize = 3;
const MOST_A_SIDE: usize = 30;
const DISAGREEMENTS_SHOWN: usize = 5;

/// A recorded answer with its scores.
type Judged<'a> = (&'a Case, Scored);

impl Optimizer {
    /// Scores a skill's recorded answers, and reports how well each metric separates the liked from
    /// the disliked. If the metrics clearly run against the users, later wins wait for review.
    pub async fn calibrate(&self, skill: &str, seed: Option<u64>) -> Result<Calibration> {
        let subject = self.subject_with(skill, POOL)?;
        let Subject { skill, metrics, evidence, .. } = &subject;
        let seed = seed.map_or_else(Seed::random, Seed);
        let sample = balanced(evidence.cases(), seed);
        let mut report = Calibration::new(skill.name(), seed.0);
        report.count(sample.iter().copied());
        if report.has_enough() {
            let judged = self.score_recorded(&subject, sample, &mut report).await?;
            self.analyse(&subject, &judged, &mut report);
        }

        let yardstick = ScoreBasis::new(metrics, &self.models);
        if report.has_enough() {
            let event = Event::Calibrated {
                yardstick: yardstick.clone(),
                against_users: report.against_users,
                inconclusive: !report.auto_earned && !report.against_users,
                finding: Some(Box::new(report.finding())),
            };
            report.notes.extend(self.journal(skill, event));
        }
        report.needs_review = skill.history()?.runs_against_users(&yardstick);
        report.conclude();
        if self.workspace.mode(skill) == crate::Mode::Review && !report.needs_review {
            report.notes.push(match report.auto_earned {
                true => format!(
                    "To have its proven edits kept without review, put `mode = \"auto\"` under \
                     [skills.{}] in skillopt.toml.",
                    weights::table_name(skill.name())
                ),
                false => "`auto` is not earned yet, so stay in `review`.".into(),
            });
        }
        Ok(report)
    }

    async fn score_recorded<'s>(
        &self,
        Subject { skill, live, metrics, .. }: &Subject,
        sample: Vec<&'s Case>,
        report: &mut Calibration,
    ) -> Result<Vec<Judged<'s>>> {
        let session = self.session(Checkpoint::default());
        let harness = Harness::new(self, skill, [live, live]);
        let evaluator = harness.evaluator(&session, metrics, &[]);
        let answer = |case: &&Case| {
            let mut answer = Answer::new(&case.output);
            answer.tool_calls = judged_calls(case, skill.name());
            answer
        };
        let answers: Vec<_> = sample.iter().map(answer).collect();
        let costs = sample
            .iter()
            .zip(&answers)
            .map(|(case, it)| evaluator.estimate_scoring(Cut::whole(case), it));
        let total: Spent = costs.sum::<Result<_>>()?;
        let each = total.scaled(1.0 / sample.len() as f64);
        let cases = evaluator.within_budget(sample, each, 2 * FEWEST)?;
        self.step(format!("Scoring {}", count(cases.len(), "recorded answer")));
        let seed = Seed(report.seed);
        let rows = cases.iter().zip(&answers).map(|(&case, answer)| {
            vec![Task {
                source: Source::Given(answer),
                cut: Cut::whole(case),
                seed: seed.derive(&case.id),
            }]
        });
        let rows = evaluator.run_rows(&rows.collect::<Vec<_>>(), each).await?;
        report.notes.extend(evaluator.shortfall(answers.len(), &rows));
        report.spent = session.spent();

        let is_cut_short = rows.len() < cases.len();
        let judged =
            cases.into_iter().zip(rows).filter_map(|(case, row)| Some((case, row?.pop()?)));
        let judged: Vec<_> = judged.collect();
        report.count(judged.iter().map(|(case, _)| *case));
        match report.has_enough() {
            true => Ok(judged),
            false if is_cut_short => Err(skillopt_model::session::over_budget().into()),
            false => Err(evaluator.why_too_few().into()),
        }
    }

    fn analyse(&self, subject: &Subject, judged: &[Judged<'_>], report: &mut Calibration) {
        let metrics = &subject.metrics;
        let separation = |value: &dyn Fn(&Scored) -> f64| {
            let side = |disliked| -> Vec<_> {
                let those = judged.iter().filter(|(case, _)| case.is_complaint() == disliked);
                those.map(|(_, scored)| rounded(value(scored))).collect()
            };
            Separation::of(&side(false), &side(true))
        };
        let rows = metrics.iter().enumerate().map(|(at, metric)| {
            let mut separation = separation(&|scored| scored.scores[at].score);
            if is_circular(metric) {
                separation.agreement = Agreement::Circular;
            }
            let (name, weight) = (metric.name().to_owned(), rounded(metric.weight()));
            MetricSeparation { name, weight, suggested_weight: None, separation }
        });
        report.metrics = rows.collect();
        report.weighted =
            Some(separation(&|s| crate::config::metric::weighted(metrics, &s.values())));

        // Only metrics that know nothing of the reaction can be put to this test.
        let share = |metric: &Metric| if is_circular(metric) { 0.0 } else { metric.weight() };
        let shares: f64 = metrics.iter().map(share).sum();
        if shares > 0.0 {
            let independent = |scored: &Scored| {
                let parts = metrics.iter().zip(&scored.scores).map(|(m, s)| share(m) * s.score);
                rounded(parts.sum::<f64>() / shares)
            };
            report.decide(separation(&independent));
            report.disagreements = self.disagreements(judged, &independent);
        }
        report.suggested_config = weights::suggest(&subject.skill, metrics, &mut report.metrics);
    }

    /// The answers whose scores are farthest from the reaction, among those that the other side
    /// has matched or passed.
    fn disagreements(
        &self,
        judged: &[Judged<'_>],
        value: &dyn Fn(&Scored) -> f64,
    ) -> Vec<Disagreement> {
        let miss = |(case, scored): &Judged<'_>| match case.is_complaint() {
            true => value(scored),
            false => 1.0 - value(scored),
        };
        let is_misplaced = |one: &&Judged<'_>| {
            let mut others = judged.iter().filter(|o| o.0.is_complaint() != one.0.is_complaint());
            miss(one) >= 0.5 && others.any(|other| rounded(miss(one) + miss(other)) >= 1.0)
        };
        let mut worst: Vec<_> = judged.iter().filter(is_misplaced).collect();
        worst.sort_by(|a, b| miss(b).total_cmp(&miss(a)));
        let short = |text: &str| one_line(&shorten(&self.workspace.redactor.text(text), 200));
        let shown =
            worst.into_iter().take(DISAGREEMENTS_SHOWN).map(|(case, scored)| Disagreement {
                case: case.id.clone(),
                user_signal: case.reaction(),
                input: short(&case.input),
                output: short(&case.output),
                user_followup: case
                    .user_followup
                    .as_deref()
                    .filter(|_| case.is_complaint())
                    .map(short),
                score: value(scored),
                scores: scored
                    .scores
                    .iter()
                    .map(|s| Score::new(s.score, short(&s.reason)))
                    .collect(),
            });
        shown.collect()
    }
}

/// Whether the metric is made from the very reaction that it would be checked against.
fn is_circular(metric: &Metric) -> bool {
    matches!(metric.method(), Method::Need)
}

/// Liked and disliked answers by turns, so that whatever start the budget pays for is balanced.
fn balanced<'a>(cases: impl Iterator<Item = &'a Case>, seed: Seed) -> Vec<&'a Case> {
    let has_answer = |case: &Case| !case.output.trim().is_empty() || !case.tool_calls.is_empty();
    let mut usable: Vec<_> =
        cases.filter(|case| case.reaction().is_some() && has_answer(case)).collect();
    usable.shuffle(&mut seed.derive("sample").rng());
    let (disliked, liked): (Vec<_>, Vec<_>) = usable.into_iter().partition(|c| c.is_complaint());
    (0..MOST_A_SIDE).flat_map(|at| [disliked.get(at), liked.get(at)]).flatten().copied().collect()
}
