//! The judge's accuracy on labelled pairs of outputs, through the prompt that rounds use.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use futures_util::stream::{self, StreamExt};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use skillopt_eval::case::reader::for_each_record;
use skillopt_eval::judge_alone;
use skillopt_model::session::Next;
use skillopt_model::session::{Checkpoint, Seed, Session};
use skillopt_store::journal::Line;
use skillopt_store::text::{count, fold, one_line};

use crate::case::lenient;
use crate::history::rounded;
use crate::{Answer, Case, Error, Failure, Job, Metric, Optimizer, Result, Spent, stats};

const FORM: &str = "each line needs `input`, `output_1`, `output_2`, and a `label` of 1 or 2";

/// How often the judge prefers the output that was labelled better.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct JudgeAccuracy {
    /// The judge model's name.
    pub judge: String,
    /// Over all pairs.
    #[serde(flatten)]
    pub total: PairTally,
    /// For each `subset` that the file names.
    pub subsets: BTreeMap<String, PairTally>,
    /// Pairs that do not count, because the judge gave no score.
    pub failed: usize,
    /// What else a reader should know.
    pub notes: Vec<String>,
    /// What it cost.
    pub spent: Spent,
    /// Repeats the sample.
    pub seed: u64,
}

/// The judge's verdicts on some pairs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PairTally {
    /// How many were scored.
    pub pairs: usize,
    /// The better output scored higher.
    pub right: usize,
    /// It scored lower.
    pub wrong: usize,
    /// Both scored the same.
    pub tied: usize,
    /// The share that is right, a tie counting half. Chance gives 0.5.
    pub accuracy: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

impl PairTally {
    /// Each credit is 1, 0, or a half for a tie.
    fn of(credits: &[f64]) -> Self {
        let [right, wrong, tied] =
            [1.0, 0.0, 0.5].map(|kind| credits.iter().filter(|&&credit| credit == kind).count());
        let (accuracy, interval) = stats::mean_interval(credits);
        let (accuracy, interval) = (rounded(accuracy), interval.map(rounded));
        Self { pairs: credits.len(), right, wrong, tied, accuracy, interval }
    }
}

#[derive(Debug, PartialEq)]
struct Pair {
    subset: String,
    case: Case,
    /// The better one first. The judge sees each alone, so their order tells it nothing.
    outputs: [Answer; 2],
}

impl Optimizer {
    /// Has the judge score each output of the pairs in `file` alone, on the default metric
    /// `completes-task`. With a `limit`, it takes a sample that `seed` decides.
    pub async fn judge_accuracy(
        &self,
        file: &Path,
        limit: Option<usize>,
        seed: u64,
    ) -> Result<JudgeAccuracy> {
        let mut pairs = read(file)?;
        // Shuffled even without a limit: a cap may end the run, and files are sorted by subset.
        pairs.shuffle(&mut Seed(seed).derive("pairs").rng());
        pairs.truncate(limit.unwrap_or(usize::MAX).max(1));
        let judge = self.models.get(Job::Judge)?.name().to_owned();
        let (session, metric) = (self.session(Checkpoint::default()), Metric::completes_task());
        self.step(format!("Scoring both outputs of {}", count(pairs.len(), "pair")));

        let scoring: Vec<_> = (pairs.iter().enumerate())
            .map(|(at, pair)| credit(&session, &metric, pair, Seed(seed).derive(at)))
            .collect();
        let mut running = stream::iter(scoring).buffered(2 * session.concurrency());
        let (mut scored, mut failures, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for (done, pair) in pairs.iter().enumerate() {
            session.scored(done, pairs.len());
            match running.next().await {
                Some(Ok(credit)) => scored.push((&pair.subset, credit)),
                Some(Err(failure)) if failure.next() != Next::Stop => failures.push(failure),
                Some(Err(failure)) if !failure.is_over_budget() || scored.is_empty() => {
                    return Err(failure.into());
                }
                _ => {
                    notes.push(format!(
                        "The spending caps allowed {done} of {} pairs.",
                        pairs.len()
                    ));
                    break;
                }
            }
        }
        let failed = failures.len();
        match failures.pop() {
            Some(last) if scored.is_empty() => return Err(last.into()),
            Some(last) => {
                notes.push(format!("Left out, {}: {}", count(failed, "pair"), last.error()))
            }
            None => {}
        }
        let mut subsets = BTreeMap::<String, Vec<f64>>::new();
        for (subset, credit) in scored.iter().filter(|(subset, _)| !subset.is_empty()) {
            subsets.entry((*subset).clone()).or_default().push(*credit);
        }
        let subsets = subsets.into_iter().map(|(name, all)| (name, PairTally::of(&all))).collect();
        let total = PairTally::of(&scored.iter().map(|(_, credit)| *credit).collect::<Vec<_>>());
        Ok(JudgeAccuracy { judge, total, subsets, failed, notes, spent: session.spent(), seed })
    }
}

async fn credit(
    session: &Session,
    metric: &Metric,
    Pair { case, outputs, .. }: &Pair,
    seed: Seed,
) -> Result<f64, Failure> {
    let mut scores = [0.0; 2];
    for (score, answer) in scores.iter_mut().zip(outputs) {
        *score = judge_alone(session, metric, case, answer, seed).await?.score;
    }
    Ok(if scores[0] == scores[1] { 0.5 } else { f64::from(scores[0] > scores[1]) })
}

/// A bad line stops the run before it spends: a figure on part of a benchmark would mislead.
fn read(path: &Path) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    let scan = |file| {
        for_each_record(file, |line| {
            let pair = parse(&line).map_err(|e| e.at_line(line.number).with_hint(FORM));
            pairs.push(pair.map_err(io::Error::other)?);
            Ok(())
        })
    };
    File::open(path).and_then(scan).map_err(|e| Error::io("read", path, &e))?;
    match pairs.is_empty() {
        true => Err(Error::invalid("it holds no pairs").in_file(path).with_hint(FORM)),
        false => Ok(pairs),
    }
}

fn parse(line: &Line<'_>) -> Result<Pair> {
    #[derive(Deserialize)]
    struct Written {
        #[serde(default, deserialize_with = "lenient::text")]
        subset: String,
        #[serde(deserialize_with = "lenient::text")]
        input: String,
        #[serde(deserialize_with = "lenient::text")]
        output_1: String,
        #[serde(deserialize_with = "lenient::text")]
        output_2: String,
        #[serde(deserialize_with = "lenient::text")]
        label: String,
    }
    let Written { subset, input, output_1, output_2, label } =
        skillopt_store::lenient::object(line)?;
    if input.trim().is_empty() {
        return Err(Error::invalid("`input` is empty"));
    }
    let outputs = match fold(label.trim()).parse::<f64>() {
        Ok(1.0) => [output_1, output_2],
        Ok(2.0) => [output_2, output_1],
        _ => return Err(Error::invalid("`label` is neither 1 nor 2")),
    };
    let (subset, case) = (one_line(&subset), Case::new(input, ""));
    Ok(Pair { subset, case, outputs: outputs.map(Answer::new) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(label: &str) -> Result<Pair> {
        let text = format!(r#"{{"input": "q", "output_1": "a", "output_2": 7, "label": {label}}}"#);
        parse(&Line { number: 1, bytes: Some(text.as_bytes()) })
    }

    #[test]
    fn the_label_names_the_better_output() {
        assert_eq!(pair("1").unwrap().outputs[0].text, "a");
        for label in ["2", "2.0", "\" 2\"", "\"２\""] {
            assert_eq!(pair(label).unwrap().outputs[0].text, "7", "{label}");
        }
        for label in ["0", "null", "true"] {
            assert_eq!(pair(label).unwrap_err().cause(), "`label` is neither 1 nor 2");
        }
    }
}
