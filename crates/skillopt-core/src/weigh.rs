//! Tells whether someone's change to a skill made it worse, through the gate that rounds use.

use serde::Serialize;
use skillopt_eval::gate::{Aim, Rules, Verdict, default_max_pairs};
use skillopt_eval::metric::weighted;
use skillopt_eval::{Compared, Focus, Terms};
use skillopt_model::session::{Seed, Session};
use skillopt_store::text::{count, one_line, shorten};

use crate::findings::{Checks, Subject};
use crate::history::{Baseline, rounded};
use crate::replay::Harness;
use crate::{Case, Document, Effect, Error, Failure, Metric, Optimizer, Skill};

/// The gate takes no verdict from fewer differences.
pub(crate) const FEWEST_CASES: usize = 6;
/// Most changes are harmless, and ten cases that tie would let a large loss pass.
const FIRST_LOOK: usize = 20;
const LOSSES_NAMED: usize = 3;
const REQUEST_CHARS: usize = 160;

/// What was compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Aspect {
    /// The work that the agent does under the text.
    Instructions,
    /// Whether the skill loads when it should.
    Description,
}

/// How a new text does against the old one.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Weighed {
    /// What was compared.
    pub aspect: Aspect,
    /// The verdict.
    pub effect: Effect,
    /// The old text's score.
    pub old_score: f64,
    /// The new text's.
    pub new_score: f64,
    /// Where the true change lies, at 95%.
    pub interval: [f64; 2],
    /// The cases that were scored under both.
    pub cases: usize,
    /// All that in plain words. It quotes no case.
    pub summary: String,
    /// If it is worse, the cases that lost most.
    pub losses: Vec<Loss>,
}

/// A case that scores lower under the new text.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The case's id.
    pub case: String,
    /// What it asks, if it is one of the author's tests. A chat is private, and a log of CI is not.
    pub request: Option<String>,
    /// Its mean score under the old text.
    pub old_score: f64,
    /// The same under the new one.
    pub new_score: f64,
}

impl Aspect {
    /// Those in which two versions differ.
    pub(crate) fn changed([old, new]: [&Document; 2]) -> Vec<Self> {
        let [before, after] = [old, new].map(|whole| whole.with_text(whole.body()));
        let trigger = |it: &Document| (it.description(), it.field("when_to_use"));
        let is_described_anew =
            !old.is_none() && trigger(old) != trigger(new) && !new.is_called_by_hand();
        let all = [
            (Self::Instructions, !before.change_to(&after).is_empty()),
            (Self::Description, is_described_anew),
        ];
        all.into_iter().filter_map(|(aspect, differs)| differs.then_some(aspect)).collect()
    }
}

impl Optimizer {
    /// Compares the old and the new of `versions` on the subject's evidence, and gives the new one's
    /// score too. No verdict rests on fewer cases than `least`.
    pub(crate) async fn weigh(
        &self,
        session: &Session,
        subject: &Subject,
        versions: [&Document; 2],
        least: usize,
        seed: Seed,
    ) -> Result<(Weighed, Baseline), Failure> {
        let Subject { skill, metrics, evidence, listing, .. } = subject;
        let (aspect, noun, file) = match listing {
            Some(_) => (Aspect::Description, "request", skill.triggers_file()),
            None => (Aspect::Instructions, "case", skill.tests_file()),
        };
        let cases: Vec<_> = evidence.cases().collect();
        if cases.len() < least {
            let cause = format!("it has {}, and a verdict takes {least}", count(cases.len(), noun));
            let hint = match skill.is_in_a_folder() {
                true => format!(
                    "add some to {}; `skillopt draft-tests --help` shows how to draft a first set",
                    file.display()
                ),
                false => "import the chats that used it".into(),
            };
            return Err(Error::invalid(cause).with_hint(hint).into());
        }
        let harness = Harness::new(self, skill, versions).choosing_from(listing.as_ref());
        let evaluator = harness.evaluator(session, metrics, &evidence.turns);
        let kept = Checks::open(skill)?.of_keeps(&skill.recent_history()?, None);
        evaluator.hold_to(Vec::new(), kept);
        let [old, new] = versions.map(|version| harness.text(version));
        let each =
            evaluator.estimate_replay(&evaluator.cuts(&cases, Focus::Change([&old, &new])))?;
        let wanted = vec![(); default_max_pairs(cases.len(), least)];
        let max_pairs = evaluator.within_budget(wanted, each.scaled(2.0), least)?.len();
        // A few cases may fail, and the rest still give a verdict.
        let min_cases = (cases.len() * 9 / 10).min(FIRST_LOOK).max(least).min(max_pairs);
        // The gate proves gains, at a known rate of error. So the old text stands as the candidate.
        let rules = Rules { min_cases, max_drop: 0.0, max_pairs, aim: Aim::SureGain };
        let terms = Terms { rules, step: None, max_tokens: u64::MAX, seed };
        let compared = skillopt_eval::compare(&evaluator, [&new, &old], &cases, terms).await?;

        let found = &compared.comparison;
        let change = found.change().reversed();
        let effect = if found.verdict == Verdict::Better { Effect::Worse } else { change.effect() };
        let losses = match effect {
            Effect::Worse => losses(&compared, &cases, metrics, &self.test_requests(skill)),
            _ => Vec::new(),
        };
        let (figures, loss) = (change.described(noun), (-change.interval[0]).max(0.0));
        let summary = match effect {
            Effect::Worse => format!("The skill got worse: the {figures}."),
            Effect::Better => format!("The skill got better: the {figures}."),
            _ => format!(
                "No difference shown: the {figures}. A loss of up to {loss:.2} could have been missed."
            ),
        };
        let means: Vec<_> = found.metrics.iter().map(|both| both[0]).collect();
        let score = Baseline::new(
            versions[1].version(),
            metrics,
            &means,
            found.score_intervals[0].map(rounded),
            found.cases,
            &self.models,
        );
        let (old_score, new_score, interval) =
            (rounded(change.before), rounded(change.after), change.interval.map(rounded));
        Ok((
            Weighed {
                aspect,
                effect,
                old_score,
                new_score,
                interval,
                cases: change.cases,
                summary,
                losses,
            },
            score,
        ))
    }

    /// What the author's tests ask, as the evidence has it. An id cannot tell a test from a chat,
    /// since a host may choose any.
    fn test_requests(&self, skill: &Skill) -> Vec<String> {
        let triggers = skill.trigger_tests().into_iter().flatten().map(|(case, _)| case);
        let tests = skill.tests().into_iter().flatten().chain(triggers);
        let request = |mut case: Case| {
            case.prepare(&self.workspace.redactor);
            case.input
        };
        tests.map(request).collect()
    }
}

/// The largest losses in a comparison whose candidate was the old text.
fn losses(
    compared: &Compared,
    cases: &[&Case],
    metrics: &[Metric],
    public: &[String],
) -> Vec<Loss> {
    let loss = |case: &&Case| {
        let [old, new] = [true, false].map(|side| {
            let replays = compared.side(side).filter(|it| it.case == case.id);
            let scores: Vec<_> = replays
                .map(|it| weighted(metrics, &Vec::from_iter(it.scores.iter().map(|it| it.score))))
                .collect();
            rounded(scores.iter().sum::<f64>() / scores.len().max(1) as f64)
        });
        let request = || shorten(&one_line(&case.input), REQUEST_CHARS).into_owned();
        (new < old).then(|| Loss {
            case: case.id.clone(),
            request: public.contains(&case.input).then(request),
            old_score: old,
            new_score: new,
        })
    };
    let mut losses: Vec<_> = cases.iter().filter_map(loss).collect();
    losses.sort_by(|a, b| (a.new_score - a.old_score).total_cmp(&(b.new_score - b.old_score)));
    losses.truncate(LOSSES_NAMED);
    losses
}
