//! Has the judge model read each moment once, from a short excerpt.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use skillopt_eval::action::{actions, quoted};
use skillopt_eval::{Step, Steps, own_calls};
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Next, Seed, Session};
use skillopt_store::text::{count, estimate_tokens, one_line, shorten, similarity};

use super::Subject;
use super::store::{Reading, Readings};
use super::{FindingKind, Moment};
use crate::{Case, Failure, Job, Result, Spent};

/// One run reads so many moments of a skill. The rest wait for the next.
const MOST_MOMENTS: usize = 40;
/// After so many failures in a row the model is taken to be unable.
const MOST_FAILURES: usize = 2;
/// An excerpt shows so many calls, and a moment is compared with so many of the newest needs.
const CALLS_SHOWN: usize = 8;
const NEEDS_SHOWN: usize = 12;
/// Needs that share this much of their words are one, whatever the model says.
const SAME_NEED: f64 = 0.6;
/// The characters that are shown of a skill, of a message and of a call.
const SKILL_CHARS: usize = 5_000;
const MESSAGE_CHARS: usize = 600;
const CALL_CHARS: usize = 300;
const NEED_CHARS: usize = 300;
/// What the prompt's own words and a reply take.
const FRAME_TOKENS: usize = 550;
const REPLY_TOKENS: usize = 60;
const NEW: &str = "none";

/// The likely cost of reading `unread`.
pub fn estimate(session: &Session, subject: &Subject, unread: &[Moment]) -> Result<Spent> {
    let skill = estimate_tokens(&shorten(subject.live.text(), SKILL_CHARS));
    let each = unread.iter().take(MOST_MOMENTS).map(|moment| {
        let case = &subject.evidence.turns[moment.turn];
        let said = [&case.input, &case.output, &moment.quote].map(|it| it.len().min(MESSAGE_CHARS));
        let chars =
            said.iter().sum::<usize>() + case.tool_calls.len().min(CALLS_SHOWN) * CALL_CHARS / 2;
        session.estimate(Job::Judge, FRAME_TOKENS + skill + chars / 4, REPLY_TOKENS)
    });
    each.sum()
}

/// Reads the skill's unread moments, `first` before all, and stores each reading at once.
pub async fn read(
    session: &Session,
    subject: &Subject,
    first: Option<&str>,
) -> Result<(), Failure> {
    let mut unread = subject.groups(&subject.skill.recent_history()?).unread;
    unread.sort_by_key(|moment| Some(moment.key.as_str()) != first);
    unread.truncate(MOST_MOMENTS);
    if unread.is_empty() {
        return Ok(());
    }
    session.step(format!("Reading {} of {}", count(unread.len(), "moment"), subject.skill.name()));
    let reader = Reader { session, subject, steps: Steps::of(&subject.evidence.turns) };
    let (mut readings, mut failures) = (subject.readings.clone(), Vec::new());
    // One after the other, since each may join a finding that the last one began.
    for (done, moment) in unread.iter().enumerate() {
        session.scored(done, unread.len());
        let shown: Vec<_> =
            subject.moments.iter().filter(|it| it.key == moment.key).take(2).collect();
        match reader.ask(&shown, &readings).await {
            Ok(reading) => {
                let mut cases: BTreeSet<_> =
                    shown.iter().map(|it| &subject.evidence.turns[it.turn].id).collect();
                // A need may repeat the words of one that the model was shown.
                if matches!(reading, Reading::Need { .. }) {
                    cases.extend(
                        known(&readings).into_iter().flat_map(|(id, _)| readings.sources(id)),
                    );
                }
                let cases = cases.into_iter().cloned().collect();
                readings.add(&subject.skill, &moment.key, cases, reading)?;
                failures.clear();
            }
            Err(failure) if failure.next() == Next::Stop || failures.len() + 1 >= MOST_FAILURES => {
                return Err(failure);
            }
            Err(failure) => failures.push(failure),
        }
    }
    session.scored(unread.len(), unread.len());
    failures.pop().map_or(Ok(()), Err)
}

struct Reader<'a> {
    session: &'a Session,
    subject: &'a Subject,
    steps: Steps,
}

impl Reader<'_> {
    /// Secrets go first: half a key no longer looks like one.
    fn short(&self, text: &str, chars: usize) -> String {
        shorten(&self.session.redactor().text(text), chars).into_owned()
    }

    /// What is shown of one moment, and the steps that it has.
    fn excerpt(&self, moment: &Moment) -> (Value, Vec<Step>) {
        let case: &Case = &self.subject.evidence.turns[moment.turn];
        let text = |at: usize| one_line(&self.short(&quoted(&case.tool_calls[at]), CALL_CHARS));
        let is_said = moment.kind == FindingKind::Correction;
        let calls =
            own_calls(case).rev().filter(|(at, _)| moment.call.is_none_or(|last| *at <= last));
        let mut calls: Vec<_> = calls.take(if is_said { CALLS_SHOWN } else { 1 }).collect();
        calls.reverse();
        let mut steps: Vec<_> = calls
            .iter()
            .flat_map(|(_, call)| actions(call))
            .map(|it| self.steps.step(&it))
            .collect();
        let has_answer = moment.call.is_none() && (!case.output.is_empty() || steps.is_empty());
        steps.extend(has_answer.then_some(Step::Answer));
        let excerpt = json!({
            "request": self.short(&case.input, MESSAGE_CHARS),
            "calls": calls.iter().map(|(at, _)| text(*at)).collect::<Vec<_>>(),
            "answer": has_answer.then(|| self.short(&case.output, MESSAGE_CHARS)),
            "stepped_in": moment.call.is_some(),
            "quote": self.short(&moment.quote, MESSAGE_CHARS),
            "worked": moment.repair.map(text),
        });
        (excerpt, steps)
    }

    async fn ask(&self, shown: &[&Moment], readings: &Readings) -> Result<Reading, Failure> {
        let (excerpts, steps): (Vec<_>, Vec<_>) = shown.iter().map(|it| self.excerpt(it)).unzip();
        // The latest step comes first.
        let mut choices: Vec<&Step> = Vec::new();
        for step in steps[0].iter().rev() {
            choices.extend((!choices.contains(&step)).then_some(step));
        }
        let names: Vec<_> = choices.iter().map(ToString::to_string).collect();
        let known = known(readings);
        let (key, is_said) = (&shown[0].key, shown[0].kind == FindingKind::Correction);
        let values = json!({
            "name": self.subject.skill.name(), "excerpts": excerpts,
            "is_file": self.subject.skill.is_instruction_file(),
            "skill": self.short(self.subject.live.text(), SKILL_CHARS), "steps": names,
            "known": known.iter().map(|(_, need)| need).collect::<Vec<_>>(),
        });
        let opening = match is_said {
            true => include_str!("../../prompts/read-remark.md"),
            false => include_str!("../../prompts/read-error.md"),
        };
        let template = [opening, include_str!("../../prompts/read-choices.md")].concat();
        let messages = prompt::render(&template, &values);
        let shape = shape(is_said, &names, known.len());
        let reply: HashMap<String, String> =
            self.session.ask(Job::Judge, messages, shape, Seed(0).derive(key)).await?;

        let need = one_line(&self.short(&reply["need"], NEED_CHARS));
        let chosen = reply.get("same_as").and_then(|it| known.get(it.parse::<usize>().ok()? - 1));
        let alike = || known.iter().find(|(_, known)| similarity(known, &need) >= SAME_NEED);
        let finding = chosen.or_else(alike).map_or(key.as_str(), |(id, _)| id).to_owned();
        let step = names.iter().position(|name| Some(name) == reply.get("step")).unwrap_or(0);
        Ok(match reply["about"].as_str() {
            // What has come up before is no one-off.
            about
                if !need.is_empty()
                    && (about == "habit" || (about == "one_off" && chosen.is_some())) =>
            {
                Reading::Need { finding, need, step: choices[step].clone() }
            }
            "habit" | "unexplained" if is_said => Reading::Unexplained,
            "one_off" => Reading::OneOff,
            _ => Reading::OtherWork,
        })
    }
}

/// The newest findings' ids and needs.
fn known(readings: &Readings) -> Vec<(&str, &str)> {
    let mut all = readings.needs();
    all.split_off(all.len().saturating_sub(NEEDS_SHOWN))
}

/// Nothing is asked that has only one possible answer.
fn shape(is_said: bool, steps: &[String], known: usize) -> Shape {
    let kinds = ["habit", "one_off", "other_work", "unexplained"];
    let kinds = kinds[..kinds.len() - usize::from(!is_said)].iter().map(|&kind| kind.into());
    let mut shape = Shape::new("reading")
        .field("about", FieldKind::Choice(kinds.collect()))
        .field("need", FieldKind::Text);
    if steps.len() > 1 {
        shape = shape.field("step", FieldKind::Choice(steps.into()));
    }
    if known > 0 {
        let numbers = (1..=known).map(|number| number.to_string());
        shape = shape
            .field("same_as", FieldKind::Choice([NEW.into()].into_iter().chain(numbers).collect()));
    }
    shape
}
