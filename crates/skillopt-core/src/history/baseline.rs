//! A version's measured score, and `eval/metrics.json`, which shows the live version's.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use skillopt_store::fs;

use super::{Event, History};
use crate::config::metric;
use crate::{Job, Metric, Models, Result};

const FORMAT: u64 = 1;

/// What a score was measured with. Scores under different yardsticks cannot be compared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ScoreBasis {
    metrics: String,
    judge: Option<String>,
}

impl ScoreBasis {
    pub fn new(metrics: &[Metric], models: &Models) -> Self {
        let judge = models.get(Job::Judge).ok().filter(|_| metrics.iter().any(Metric::is_judged));
        Self {
            metrics: metric::fingerprint(metrics),
            judge: judge.map(|model| model.name().into()),
        }
    }

    /// Whether a score under `self` still holds. A judge that is not set now has not changed.
    pub fn holds_under(&self, now: &Self) -> bool {
        self.metrics == now.metrics && (now.judge.is_none() || self.judge == now.judge)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub version: String,
    pub score: f64,
    /// Where the true score likely lies, at 95%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// Each metric's `score` and `weight`, by name.
    pub metrics: Map<String, Value>,
    pub cases: usize,
    pub yardstick: ScoreBasis,
}

impl Baseline {
    /// `means` has one score per metric.
    pub fn new(
        version: String,
        metrics: &[Metric],
        means: &[f64],
        interval: [f64; 2],
        cases: usize,
        models: &Models,
    ) -> Self {
        let rows = metrics.iter().zip(means).map(|(metric, &mean)| {
            (
                metric.name().to_owned(),
                json!({"score": rounded(mean), "weight": rounded(metric.weight())}),
            )
        });
        let (score, yardstick) =
            (metric::weighted(metrics, means), ScoreBasis::new(metrics, models));
        let (score, interval) = (rounded(score), Some(interval.map(rounded)));
        Self { version, score, interval, metrics: rows.collect(), cases, yardstick }
    }
}

/// Drops the noise that sums of fractions leave in the last digits.
pub fn rounded(score: f64) -> f64 {
    (score * 1e6).round() / 1e6 + 0.0
}

impl History {
    /// Every measurement, newest first.
    pub(crate) fn baselines(&self) -> impl Iterator<Item = &Baseline> {
        self.events().rev().flat_map(|event| match event {
            Event::Finished(finished) => finished.baselines.as_slice(),
            Event::Measured(baseline) => std::slice::from_ref(baseline),
            _ => &[],
        })
    }

    /// The last measurement of a version.
    pub(crate) fn baseline(&self, version: &str) -> Option<&Baseline> {
        self.baselines().find(|baseline| baseline.version == version)
    }

    /// Whether the last calibration of these metrics found them to run against the users.
    pub(crate) fn runs_against_users(&self, now: &ScoreBasis) -> bool {
        let found = self.events().rev().find_map(|event| match event {
            Event::Calibrated { yardstick, against_users, inconclusive: false, .. }
                if yardstick.holds_under(now) =>
            {
                Some(*against_users)
            }
            _ => None,
        });
        found.unwrap_or(false)
    }

    /// Brings `metrics.json` up to date for the live version. Keys that are not ours stay.
    pub(super) fn write_metrics(&self) -> Result<()> {
        let path = self.skill.eval_dir().join("metrics.json");
        let version = self.skill.read()?.version();
        let old: Map<String, Value> = fs::read_json(&path, FORMAT)?.unwrap_or_default();
        let Value::Object(ours) = (match self.baseline(&version) {
            Some(Baseline { score, metrics, cases, .. }) => json!({
                "v": FORMAT, "version": version, "baseline_score": score, "metrics": metrics,
                "cases": cases,
            }),
            None if old.contains_key("v") => json!({
                "version": version, "baseline_score": null, "metrics": {}, "cases": 0,
            }),
            None => Value::Null,
        }) else {
            return Ok(());
        };
        let mut new = old.clone();
        new.extend(ours);
        if new != old {
            self.skill.prepare_eval()?;
            fs::write_json(&path, &new)?;
        }
        Ok(())
    }
}
