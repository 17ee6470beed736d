//! Asks a model what is wrong with a skill, and for one edit that fixes it.

mod example;

use serde::Deserialize;
use serde_json::json;
use skillopt_eval::Step;
use skillopt_eval::guard::USUAL_GROWTH_CHARS;
use skillopt_model::client::{FieldKind, Message, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Seed, Session};
use skillopt_store::text::{estimate_tokens, is_chinese, one_line, shorten, words};

pub use self::example::Example;
use crate::config::metric::Method;
use crate::document::Edit;
use crate::evidence::Evidence;
use crate::findings::{Relation, relate};
use crate::history::{Finished, History};
use crate::{Document, Failure, Job, Metric, Outcome, Result, Spent};

const ROUNDS_RECALLED: usize = 8;
/// What the prompt's own words, the metrics and the history take at most.
const FRAME_TOKENS: usize = 1_200;
/// The most that is shown of one fault.
const EXAMPLE_TOKENS: usize = 700;
/// What a reply takes, and all of a compact prompt.
const REPLY_TOKENS: usize = 100;
const COMPACT_TOKENS: usize = 250;

/// The likely cost of one draft from so many faults.
pub fn estimate(
    session: &Session,
    live: &Document,
    evidence: &Evidence,
    faults: usize,
) -> Result<Spent> {
    let size = |case: &crate::Case| {
        (case.input.len() + case.output.len() + 200 * case.tool_calls.len() + 200) / 4
    };
    let examples = evidence.cases().take(faults).map(|it| size(it).min(EXAMPLE_TOKENS));
    let input = match session.profile(Job::Proposer)?.compact {
        true => COMPACT_TOKENS,
        false => FRAME_TOKENS / 2 + estimate_tokens(live.text()) + examples.sum::<usize>(),
    };
    session.estimate(Job::Proposer, input, REPLY_TOKENS)
}

fn short(text: &str, chars: usize) -> String {
    one_line(&shorten(&one_line(text), chars))
}

/// An edit, and the thinking behind it.
#[derive(Debug, Clone)]
pub struct Idea {
    pub diagnosis: String,
    pub hypothesis: String,
    pub edit: Edit,
}

pub struct Proposer<'a> {
    pub session: &'a Session,
    pub live: &'a Document,
    pub metrics: &'a [Metric],
    pub rules: &'a [String],
    pub history: &'a History,
    /// What should hold and where, if a finding says so.
    pub need: Option<&'a (String, Step)>,
    pub examples: Vec<Example>,
    /// Fixes that have helped elsewhere.
    pub advice: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Proposal {
    diagnosis: String,
    hypothesis: String,
    operation: String,
    section: String,
    find: String,
    #[serde(alias = "rule")]
    text: String,
}

impl Proposer<'_> {
    pub fn is_compact(&self) -> Result<bool> {
        Ok(self.session.profile(Job::Proposer)?.compact)
    }

    /// The prompt for the round's draft number `turn`, from 0. `drafts` describes the earlier ones.
    /// The compact form asks only for a rule.
    fn prompt(&self, turn: usize, drafts: &[String], compact: bool) -> Result<Vec<Message>> {
        let skill = self.live.body();
        let language = if is_chinese(&skill) { "Chinese" } else { "the skill's own language" };
        let recalled = self.history.finished().rev().filter(|round| round.report.diff.is_some());
        // What a person turned down is recalled for longer than what the gate did.
        let mut overruled = 0;
        let recalled = recalled.enumerate().filter(|(age, round)| {
            let is_overruled = self.history.overruled(round.round()).is_some();
            overruled += usize::from(is_overruled);
            *age < ROUNDS_RECALLED || (is_overruled && overruled <= ROUNDS_RECALLED)
        });
        let recalled: Vec<_> = recalled.map(|(_, round)| round).collect();
        if compact {
            let mut complaints: Vec<_> = self
                .examples
                .iter()
                .map(Example::complaint)
                .chain(self.advice.iter().map(|advice| short(advice, 200)))
                .collect();
            // A small model given one prompt says one thing, so each draft starts elsewhere.
            let turn = turn % complaints.len().max(1);
            complaints.rotate_left(turn);
            let earlier = recalled.iter().filter_map(|round| self.rejected_rule(round));
            let failed: Vec<_> =
                drafts.last().cloned().into_iter().chain(earlier).take(2).collect();
            let values = json!({"language": language, "complaints": complaints, "failed": failed});
            return Ok(prompt::render(include_str!("../../prompts/propose-compact.md"), &values));
        }
        let mut cases = self.examples.clone();
        let texts = cases.iter_mut().flat_map(|case| {
            [
                &mut case.request,
                &mut case.calls,
                &mut case.answer,
                &mut case.expected,
                &mut case.feedback,
                &mut case.repair,
            ]
        });
        let room = self.session.prompt_room(Job::Proposer)?;
        let room = room.saturating_sub(estimate_tokens(&skill) + FRAME_TOKENS).max(500);
        prompt::fit(texts, room.min(EXAMPLE_TOKENS * self.examples.len()));
        let metrics = self.metrics.iter().map(|metric| match metric.method() {
            Method::Judge(question) => format!("{}: {}", metric.name(), one_line(question)),
            _ => metric.name().to_owned(),
        });
        let values = json!({
            "skill": skill, "language": language, "max_chars": USUAL_GROWTH_CHARS * 2 / 3,
            "rules": self.rules, "metrics": metrics.collect::<Vec<_>>(), "cases": cases,
            "history": recalled.iter().rev().map(|round| self.recall(round)).collect::<Vec<_>>(),
            "drafts": drafts, "protected": self.live.protected_titles(),
            "advice": self.advice, "need": self.need.map(|(need, _)| need),
            "step": self.need.map(|(_, step)| step.to_string()),
        });
        Ok(prompt::render(include_str!("../../prompts/propose.md"), &values))
    }

    /// A rule that did not stay, in one line for a small model.
    fn rejected_rule(&self, round: &Finished) -> Option<String> {
        let rule = one_line(skillopt_store::markdown::without_bullet(&round.change.added));
        match self.history.overruled(round.round()) {
            Some(why) => Some(format!("{rule} ({})", short(why, 200))),
            None => (round.report.outcome == Outcome::RolledBack).then_some(rule),
        }
    }

    /// What an earlier round tried and how that went, metric by metric.
    fn recall(&self, round: &Finished) -> String {
        let (report, change) = (&round.report, &round.change);
        let mut lines = vec![format!(
            "Round {}. {}",
            round.round(),
            report.hypothesis.as_deref().unwrap_or_default()
        )];
        for (label, text) in [("Removed", &change.removed), ("Added", &change.added)] {
            lines.extend((!text.is_empty()).then(|| format!("{label}: {}", shorten(text, 400))));
        }
        lines.push(report.summary.clone());
        let moves = report.metrics.iter();
        lines.extend(
            moves.map(|m| {
                format!("{}: {:.2} to {:.2}", m.name, m.baseline_score, m.candidate_score)
            }),
        );
        lines.extend(
            self.history.overruled(round.round()).map(|why| format!("Then turned down: {why}")),
        );
        lines.join("\n")
    }

    pub async fn draft(
        &self,
        turn: usize,
        drafts: &[String],
        compact: bool,
        seed: Seed,
    ) -> Result<Idea, Failure> {
        let texts = |shape: Shape, names: &[&str]| {
            names.iter().fold(shape, |shape, name| shape.field(*name, FieldKind::Text))
        };
        let shape = if compact {
            texts(Shape::new("rule"), &["diagnosis", "rule"])
        } else {
            // The instruction comes first: a model that has picked a place bends it to fit there.
            let operations = ["insert", "insert_before", "replace", "delete"].map(Into::into);
            let shape = texts(Shape::new("proposal"), &["diagnosis", "hypothesis", "text"]);
            texts(
                shape.field("operation", FieldKind::Choice(operations.into())),
                &["section", "find"],
            )
        };
        let messages = self.prompt(turn, drafts, compact)?;
        let Proposal { diagnosis, hypothesis, operation, section, find, text } =
            self.session.ask(Job::Proposer, messages, shape, seed).await?;
        let hypothesis = match hypothesis.trim() {
            "" => "The edit will remove the cause of these complaints.".into(),
            given => one_line(&shorten(given, 500)),
        };
        let edit = match operation.as_str() {
            "replace" => Edit::Replace { find, text },
            "delete" => Edit::Replace { find, text: String::new() },
            "insert_before" if !find.trim().is_empty() => Edit::InsertBefore { find, text },
            _ => Edit::Insert { section, text },
        };
        let diagnosis = one_line(&shorten(&diagnosis, 500));
        self.sparing(Idea { diagnosis, hypothesis, edit: self.placed(edit) }).await
    }

    /// A small model replaces some line at random, and the cases may never miss what it said. So
    /// a line that the new one does not restate stays, unless it stands against the need.
    async fn sparing(&self, idea: Idea) -> Result<Idea, Failure> {
        let (Some((need, _)), Edit::Replace { find, text }) = (self.need, &idea.edit) else {
            return Ok(idea);
        };
        let (old, new) = (words(find), words(text));
        let is_restated = 2 * old.iter().filter(|word| new.contains(word)).count() > old.len();
        let is_there = !old.is_empty() && self.live.text().contains(find.trim());
        if new.is_empty()
            || is_restated
            || !is_there
            || relate(self.session, need, &[&one_line(find)]).await?.1 != Relation::Further
        {
            return Ok(idea);
        }
        let edit = self.placed(Edit::Insert { section: String::new(), text: text.clone() });
        Ok(Idea { edit, ..idea })
    }

    /// The need in its own words, if a finding names one. It takes no model.
    pub fn need_as_rule(&self) -> Option<Idea> {
        let edit = Edit::Insert { section: String::new(), text: self.need?.0.clone() };
        let hypothesis = "The agent will meet the need once the skill states it.".into();
        Some(Idea { diagnosis: String::new(), hypothesis, edit: self.placed(edit) })
    }

    fn placed(&self, edit: Edit) -> Edit {
        match self.need {
            Some((_, Step::Call(action))) => edit.at_step(self.live, action),
            _ => edit,
        }
    }
}
