//! What differs in a round on a missed trigger: it edits the description, and replays the agent's
//! choice of a skill.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;
use skillopt_eval::Compared;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::Seed;
use skillopt_store::text::{one_line, shorten};

use super::context::Context;
use super::{Round, Stop, Subject, skip};
use crate::document::Edit;
use crate::history::History;
use crate::library::Likeness;
use crate::propose::Idea;
use crate::requests::should_load;
use crate::{Failure, FindingKind, Job, Listing, Optimizer, Reason};

/// The characters that the proposer reads of the skill, and of a request or another description.
const SKILL_CHARS: usize = 2_500;
const LINE_CHARS: usize = 250;
const NEIGHBOURS: usize = 5;
/// Every turn pays for a description, so a new one is no longer than this, or than the old.
const USUAL_CHARS: usize = 400;
const ROUNDS_RECALLED: usize = 3;
/// A request is taken if the skill loads for it so much more often.
const TAKEN: f64 = 0.5;

impl Optimizer {
    /// The subject with its requests, if the round's finding is a missed trigger.
    pub(super) fn for_description(
        &self,
        subject: Subject,
        history: &History,
        round: &Round,
    ) -> Result<Subject, Stop> {
        let groups = subject.groups(history);
        let lead =
            round.finding.as_ref().map_or_else(|| groups.next(history), |id| groups.named(id));
        if round.candidate.is_some() || lead.is_none_or(|it| it.kind != FindingKind::MissedTrigger)
        {
            return Ok(subject);
        }
        let subject = self.with_requests(subject, history)?;
        let Some(listing) = &subject.listing else { return Ok(subject) };
        let is_hidden = |it: &crate::Listed| {
            it.name == subject.skill.name() && it.is_cut && it.description.is_empty()
        };
        if listing.skills().iter().any(is_hidden) {
            let why =
                format!("{} does not show its agent this skill's description", listing.host());
            return Err(skip(Reason::NothingToImprove, &why, "`skillopt doctor` says what to do"));
        }
        if subject.evidence.count < subject.limits.min_cases && round.finding.is_none() {
            let why = format!(
                "a round on its description needs {}",
                subject.evidence.shortfall(subject.limits.min_cases)
            );
            return Err(skip(
                Reason::TooFewCases,
                &why,
                "`skillopt findings` shows what can be tried on fewer cases",
            ));
        }
        Ok(subject)
    }
}

impl Context<'_> {
    /// Other skills' requests are not shown: what a model writes must go when its cases do.
    pub(super) async fn draft_description(
        &self,
        listing: &Listing,
        drafts: &[String],
        seed: Seed,
    ) -> Result<Idea, Failure> {
        #[derive(Deserialize)]
        struct Reply {
            diagnosis: String,
            description: String,
        }
        let Subject { skill, live, evidence, .. } = self.subject;
        let short =
            |text: &str, chars| shorten(&self.session.redactor().text(text), chars).into_owned();
        let cases =
            self.source.shown(evidence).into_iter().map(|moment| &evidence.turns[moment.turn]);
        let (missed, wrong): (Vec<_>, Vec<_>) = cases.partition(|case| should_load(case));
        let [missed, wrong] = [missed, wrong].map(|all| {
            Vec::from_iter(all.iter().map(|it| one_line(&short(&it.input, LINE_CHARS))))
        });
        let (body, description) = (live.body(), live.description());
        let opening: String =
            self.session.redactor().text(&body).chars().take(SKILL_CHARS).collect();

        let others: Vec<_> =
            listing.entries().iter().filter(|(name, _)| name != skill.name()).collect();
        let likeness =
            Likeness::among([&*opening].into_iter().chain(others.iter().map(|(_, it)| &**it)));
        let mut nearest: Vec<_> = (0..others.len()).collect();
        nearest.sort_by(|&a, &b| likeness.of(0, b + 1).total_cmp(&likeness.of(0, a + 1)));
        let others = nearest
            .into_iter()
            .take(NEIGHBOURS)
            .map(|at| format!("{}: {}", others[at].0, short(&others[at].1, LINE_CHARS)));

        let long = live
            .with_description(&"x".repeat(USUAL_CHARS.max(description.chars().count()).min(1_024)));
        let seen = listing
            .with(skill.name(), long.as_ref().unwrap_or(live))
            .skills()
            .into_iter()
            .find(|it| it.name == skill.name());
        let max_chars = seen
            .map(|it| it.description.chars().count())
            .filter(|chars| *chars > 0)
            .unwrap_or(USUAL_CHARS);
        let earlier = self.history.finished().rev().filter(|it| {
            it.report.finding.as_ref() == self.source.finding() && !it.change.is_empty()
        });
        let earlier = earlier
            .take(ROUNDS_RECALLED)
            .map(|it| format!("{} ({})", it.change.added, it.report.summary));
        let values = json!({
            "name": skill.name(), "skill": opening, "description": short(&description, usize::MAX), "max_chars": max_chars,
            "others": others.collect::<Vec<_>>(), "missed": missed, "wrong": wrong,
            "drafts": earlier.chain(drafts.iter().cloned()).collect::<Vec<_>>(),
        });
        let messages = prompt::render(include_str!("../../prompts/describe.md"), &values);
        let shape = Shape::new("description")
            .field("diagnosis", FieldKind::Text)
            .field("description", FieldKind::Text);
        let Reply { diagnosis, description } =
            self.session.ask_freely(Job::Proposer, messages, shape, seed).await?;
        let hypothesis = "With this description, the agent chooses rightly.".into();
        Ok(Idea { diagnosis, hypothesis, edit: Edit::Describe(description) })
    }

    /// For how many requests that are not its own the new description loads the skill, where the
    /// old one did not.
    pub(super) fn requests_taken(&self, compared: &Compared) -> usize {
        let others = self
            .subject
            .evidence
            .cases()
            .filter(|it| self.subject.listing.is_some() && !should_load(it));
        let mut losses: HashMap<_, _> = others.map(|case| (&case.id, (0.0, 0.0))).collect();
        for answer in &compared.answers {
            if let Some((loss, pairs)) = losses.get_mut(&answer.case) {
                *loss +=
                    if answer.candidate { -answer.scores[0].score } else { answer.scores[0].score };
                *pairs += 0.5;
            }
        }
        losses.values().filter(|(loss, pairs)| *loss > TAKEN * pairs).count()
    }
}
