//! Puts an item through the gate: the bot's file with it and without it, on the item's own turns.

use std::collections::HashSet;

use skillopt_core::{Case, Document, Job, Metric};
use skillopt_eval::gate::{self, Aim, Comparison, Rules, default_max_pairs};
use skillopt_eval::replay::{Actor, Surroundings};
use skillopt_eval::{Agent, Evaluator, Focus, Scorers, Terms};
use skillopt_store::text::count;
use skillopt_store::{Error, Result};

use super::Analyst;
use crate::finding::Finding;
use crate::plan::{Item, Trial, Verdict};

/// The name under which the actor is given the text under test.
const NAME: &str = "under-test";

/// The bot's other instruction files, by their usual names.
struct Standing(Vec<(String, String)>);

impl Surroundings for Standing {
    fn name(&self) -> &str {
        NAME
    }

    fn standing(&self, _: &Case) -> Vec<(String, String)> {
        self.0.clone()
    }

    fn files(&self) -> &[String] {
        &[]
    }

    fn read(&self, _: &str) -> Option<String> {
        None
    }
}

impl Analyst<'_> {
    pub(super) async fn trial(&self, finding: &Finding) -> Option<Trial> {
        if !matches!(finding.item, Item::Method(_) | Item::Skill(_)) {
            return None;
        }
        let (cases, least) = (one_per_task(finding.turns()), self.limits.min_cases);
        let has = count(cases.len(), "case");
        let untried = |verdict, summary| Trial {
            verdict,
            summary,
            cases: cases.len(),
            baseline_score: None,
            candidate_score: None,
            interval: None,
        };
        if cases.len() < least {
            let why = format!("Not replayed: it has {has}, and the gate needs {least}.");
            return Some(untried(Verdict::TooFewCases, why));
        }
        (self.tell)(format!("replaying {has} for {}", super::verify::noun(&finding.item)));
        Some(match self.compare(&finding.item, &cases).await {
            Ok(comparison) => tried(&comparison),
            Err(error) => {
                let why = self.redacted(&format!("The replays failed: {}.", error.cause()));
                untried(Verdict::NotTested, why)
            }
        })
    }

    async fn compare(&self, item: &Item, cases: &[Case]) -> Result<Comparison> {
        let (file, texts) =
            self.versions(item).ok_or_else(|| Error::invalid("it does not apply"))?;
        let (session, names) = (&self.session, &self.snapshot.names);
        let all = [
            ("AGENTS.md", &names.methods),
            ("SOUL.md", &names.soul),
            ("USER.md", &names.user),
            ("TOOLS.md", &names.tools),
        ];
        let others = all.into_iter().filter(|(_, name)| **name != file);
        let others =
            others.map(|(title, name)| (title.into(), self.snapshot.text(name).to_owned()));
        let standing = Standing(others.filter(|(_, text)| !text.is_empty()).collect());
        let actor = session.profile(Job::Actor)?;
        let [old, new] = texts.map(|text| Document::from_bytes(text.as_bytes()));
        let [old, new] = [old?, new?].map(|version| version.as_given_to(actor));

        let longest = if new.len() > old.len() { &new } else { &old };
        let agent = Agent::Actor(Box::new(Actor::new(session, &standing, longest, cases)));
        let (metrics, scorers) = (Metric::defaults(), Scorers { judged: None, commands: None });
        let evaluator =
            Evaluator::new(session, NAME, &metrics, agent, scorers, session.concurrency());
        let (cases, min_cases) = (Vec::from_iter(cases), self.limits.min_cases);
        let cuts = evaluator.cuts(&cases, Focus::Change([&old, &new]));
        let each = evaluator.estimate_replay(&cuts)?.scaled(2.0);
        if evaluator.within_budget(cuts, each, min_cases)?.len() < min_cases {
            return Err(Error::invalid("there are too few cases"));
        }
        let max_pairs = default_max_pairs(cases.len(), min_cases);
        let rules = Rules { min_cases, max_drop: self.limits.max_drop, max_pairs, aim: Aim::Gain };
        let terms = Terms { rules, step: None, max_tokens: u64::MAX, seed: self.seed };
        Ok(skillopt_eval::compare(&evaluator, [&old, &new], &cases, terms).await?.comparison)
    }
}

/// As in a round: a task's first complaint, or else its first turn.
fn one_per_task(mut turns: Vec<Case>) -> Vec<Case> {
    turns.sort_by_key(|case| (!case.is_complaint(), case.timestamp));
    let mut tasks = HashSet::new();
    turns.retain(|case| tasks.insert(case.task().to_owned()));
    turns
}

fn tried(comparison: &Comparison) -> Trial {
    let (verdict, finding) = match comparison.verdict {
        gate::Verdict::Better => (Verdict::Better, "It helps"),
        gate::Verdict::Worse => (Verdict::Worse, "It does harm"),
        _ => (Verdict::Unproven, "No gain is proven"),
    };
    let (change, round) = (comparison.change(), |score: f64| (score * 1e3).round() / 1e3);
    Trial {
        verdict,
        summary: format!("{finding} on the cases that it was drawn from: {change}."),
        cases: change.cases,
        baseline_score: Some(round(change.before)),
        candidate_score: Some(round(change.after)),
        interval: Some(change.interval.map(round)),
    }
}
