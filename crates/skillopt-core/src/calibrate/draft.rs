//! Has the proposer draft metrics from a skill's own text.
//!
//! It sees no chat: `skillopt.toml` may be published, and metrics that were made from the users'
//! reactions would agree with them in `calibrate` for no good reason.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Checkpoint, Seed};
use skillopt_store::text::{one_line, words};

use super::weights;
use crate::config::metric::{Method, fingerprint};
use crate::{Error, ErrorKind, Job, Metric, Optimizer, Result};

const MOST: usize = 3;
const MAX_QUESTION_CHARS: usize = 300;
/// The drafts' share of the score. The rest stays with the defaults, which know the user's need.
const SHARE: f64 = 0.4;
/// What the prompt's own words take.
const FRAME_TOKENS: usize = 400;

/// Metrics for one skill, for a person to read before they count.
#[derive(Debug, Clone, Serialize)]
pub struct DraftMetrics {
    /// The skill's name.
    pub skill: String,
    /// The default metrics and the drafted ones, as `skillopt.toml` takes them.
    pub config: String,
    /// Whether the skill has metrics of its own, which these would replace.
    pub replaces: bool,
}

impl Optimizer {
    /// Drafts up to three questions for the judge. Nothing is written.
    pub async fn draft_metrics(&self, skill: &str) -> Result<DraftMetrics> {
        let workspace = &self.workspace;
        let skill = workspace.skill(skill)?;
        let live = skill.read()?;
        let replaces =
            fingerprint(&workspace.metrics(&skill, &live)?) != fingerprint(&Metric::defaults());

        let session = self.session(Checkpoint::default());
        // Secrets go first: half a key no longer looks like one.
        let mut text = workspace.redactor.text(live.text()).into_owned();
        prompt::fit([&mut text], session.prompt_room(Job::Proposer)?.saturating_sub(FRAME_TOKENS));
        let fields = (1..=MOST).flat_map(|at| [format!("name_{at}"), format!("question_{at}")]);
        let shape =
            fields.fold(Shape::new("metrics"), |shape, name| shape.field(name, FieldKind::Text));
        let messages =
            prompt::render(include_str!("../../prompts/metrics.md"), &json!({"skill": text}));
        self.step(format!("Drafting metrics for {}", skill.name()));
        let reply = session.ask(Job::Proposer, messages, shape, Seed::random()).await?;

        let metrics = with_defaults(&reply).ok_or_else(|| {
            Error::new(ErrorKind::Model, "the model drafted no metric that can be used")
                .with_hint("try again, or keep the default metrics")
        })?;
        let weights: Vec<_> = metrics.iter().map(Metric::weight).collect();
        let config = weights::config(skill.name(), &metrics, &weights);
        Ok(DraftMetrics { skill: skill.name().into(), config, replaces })
    }
}

/// The defaults and the usable drafts, if there are any. A draft is only ever a question.
fn with_defaults(reply: &HashMap<String, String>) -> Option<Vec<Metric>> {
    let mut metrics = Metric::defaults();
    let defaults = metrics.len();
    for at in 1..=MOST {
        let name = words(reply.get(&format!("name_{at}"))?);
        let name = name[..name.len().min(6)].join("-");
        let question = one_line(reply.get(&format!("question_{at}"))?);
        let fits = (1..=MAX_QUESTION_CHARS).contains(&question.chars().count());
        if fits && !name.is_empty() && metrics.iter().all(|metric| metric.name() != name) {
            metrics.push(Metric::new(name, 0.0, Method::Judge(question)));
        }
    }
    let each = SHARE / Some(metrics.len() - defaults).filter(|count| *count > 0)? as f64;
    let weighed = |(at, metric): (usize, &Metric)| {
        let weight = if at < defaults { metric.weight() * (1.0 - SHARE) } else { each };
        Metric::new(metric.name(), weight, metric.method().clone())
    };
    Some(metrics.iter().enumerate().map(weighed).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drafted(drafts: [(&str, &str); MOST]) -> Option<Vec<(String, f64)>> {
        let fields = drafts.iter().zip(1..).flat_map(|((name, question), at)| {
            [
                (format!("name_{at}"), name.to_string()),
                (format!("question_{at}"), question.to_string()),
            ]
        });
        let metrics = with_defaults(&fields.collect())?;
        Some(
            metrics[3..].iter().map(|metric| (metric.name().to_owned(), metric.weight())).collect(),
        )
    }

    #[test]
    fn empty_overlong_and_repeated_drafts_are_dropped() {
        let drafts =
            [("Names Sources!", "Named?"), ("no padding", "Short?"), ("names_sources", "?")];
        assert_eq!(drafted(drafts), Some(vec![("names-sources".into(), SHARE)]));
        assert_eq!(drafted([("a", ""), ("", "Good?"), ("c", &"long ".repeat(99))]), None);
    }
}
