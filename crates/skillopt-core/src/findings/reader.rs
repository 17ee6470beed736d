//! Asks the judge model what one moment shows, from a short excerpt.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use skillopt_eval::action::{actions, quoted};
use skillopt_eval::{Step, Steps, guard, own_calls, passages};
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Seed, Session};
use skillopt_store::text::{estimate_tokens, one_line, shorten, similarity, words};

use super::relation::{self, Relation, relate};
use super::store::Reading;
use super::{FindingKind, Moment, triggers, wording};
use crate::{Case, Failure, Job, Result, Speaker, Spent};

/// An excerpt shows so many calls.
const CALLS_SHOWN: usize = 8;
/// Needs that ask for opposite things have this much of their words in common.
const OPPOSITES_SHARE: f64 = 0.3;
/// A text of so many characters is shown whole. Of a longer one, the reader gets the opening and
/// so many tokens of the passages that bear on the moment.
const WHOLE_CHARS: usize = 5_000;
const OPENING_CHARS: usize = 1_500;
const PASSAGE_TOKENS: usize = 350;
/// The characters that are shown of a message, of a call and of a need.
const MESSAGE_CHARS: usize = 600;
const CALL_CHARS: usize = 300;
const NEED_CHARS: usize = 300;
/// What the prompt's own words and a reply take.
const FRAME_TOKENS: usize = 650;
const REPLY_TOKENS: usize = 60;
pub(super) const SMALL_WORDS: &str = "a about also an and are as at be but by can could did do does don for from \
    have how i if in is it its just let me my need no not now of on or our please s should so t that the \
    them then there this to us use want was we what when why will with would you your";
const NONE: &str = "none";

/// The text that steered the agent, and that a finding would change.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    /// What it is called.
    pub name: &'a str,
    /// What it says.
    pub text: &'a str,
    /// Whether it steers every task, and is no skill.
    pub is_file: bool,
}

/// A further file that the agent had in view, and in which a fix could belong.
#[derive(Debug, Clone, Serialize)]
pub struct InView {
    /// What it is called.
    pub name: String,
    /// What it is for, in a few words.
    pub about: String,
    /// What it says.
    pub text: String,
}

/// Reads the moments of some turns.
pub struct Reader<'a> {
    session: &'a Session,
    target: Target<'a>,
    turns: &'a [Case],
    steps: Steps,
}

impl<'a> Reader<'a> {
    /// A reader for the moments that were picked from `turns`.
    pub fn new(session: &'a Session, target: Target<'a>, turns: &'a [Case]) -> Self {
        Self { session, target, turns, steps: Steps::of(turns) }
    }

    /// The likely cost of reading `moment`.
    pub fn estimate(&self, moment: &Moment) -> Result<Spent> {
        let case = &self.turns[moment.turn];
        let said = [&case.input, &case.output, &moment.quote].map(|it| it.len().min(MESSAGE_CHARS));
        let chars =
            said.iter().sum::<usize>() + case.tool_calls.len().min(CALLS_SHOWN) * CALL_CHARS / 2;
        let text =
            estimate_tokens(&self.opening()) + if self.is_cut() { PASSAGE_TOKENS } else { 0 };
        let compared = if moment.is_sure { relation::TOKENS } else { 0 };
        self.session.estimate(Job::Judge, FRAME_TOKENS + text + chars / 4 + compared, REPLY_TOKENS)
    }

    fn is_cut(&self) -> bool {
        self.target.text.chars().nth(WHOLE_CHARS).is_some()
    }

    /// The same for every moment, so that a server can cache it.
    fn opening(&self) -> String {
        let text = self.session.redactor().text(self.target.text);
        if self.is_cut() {
            text.chars().take(OPENING_CHARS).chain("…".chars()).collect()
        } else {
            text.into()
        }
    }

    /// What the opening leaves out and the other `files` say on the matter of an excerpt.
    fn passages(&self, excerpt: &Value, files: &[InView]) -> Vec<(String, String)> {
        let own = self.is_cut().then_some((self.target.name, self.target.text));
        let all = own.into_iter().chain(files.iter().map(|it| (&*it.name, &*it.text)));
        let clean =
            |(name, text): (&str, &str)| (name.into(), self.session.redactor().text(text).into());
        let mut all: Vec<_> = all.map(clean).collect();
        let last_call = excerpt["calls"].as_array().and_then(|calls| calls.last());
        let said =
            [Some(&excerpt["quote"]), last_call].into_iter().flatten().filter_map(Value::as_str);
        // The small words of a chat are rare in a manual, and would pass for telling ones.
        let telling =
            said.flat_map(words).filter(|word| !SMALL_WORDS.split(' ').any(|it| it == word));
        let subject = telling.collect::<Vec<_>>().join(" ");
        passages::condense(&mut all, &subject, PASSAGE_TOKENS);
        all.retain(|(_, text)| !text.is_empty());
        all
    }

    /// Secrets go first: half a key no longer looks like one.
    fn short(&self, text: &str, chars: usize) -> String {
        shorten(&self.session.redactor().text(text), chars).into_owned()
    }

    /// What is shown of one moment, and the steps that it has.
    fn excerpt(&self, moment: &Moment) -> (Value, Vec<Step>) {
        let case: &Case = &self.turns[moment.turn];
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
        // A request such as "yes, do that" means nothing alone.
        let earlier = case.context.iter().rfind(|turn| turn.role == Speaker::Assistant);
        let earlier = earlier.filter(|_| case.input.len() < MESSAGE_CHARS / 4);
        let excerpt = json!({
            "before": earlier.map(|turn| self.short(&turn.content, MESSAGE_CHARS / 2)),
            "request": self.short(&case.input, MESSAGE_CHARS),
            "calls": calls.iter().map(|(at, _)| text(*at)).collect::<Vec<_>>(),
            "answer": has_answer.then(|| self.short(&case.output, MESSAGE_CHARS)),
            "stepped_in": moment.call.is_some(), "voice": moment.voice,
            "quote": self.short(&moment.quote, MESSAGE_CHARS),
            "worked": moment.repair.map(text),
        });
        (excerpt, steps)
    }

    /// What `shown` shows: one moment, or two with the same key. Its fix may belong in one of `files`,
    /// and it may join one of the `known` findings, which are given by id and need.
    ///
    /// # Panics
    /// If `shown` is empty.
    pub async fn read(
        &self,
        shown: &[&Moment],
        files: &[InView],
        known: &[(&str, &str)],
    ) -> Result<Reading, Failure> {
        if shown[0].kind == FindingKind::MissedTrigger {
            return self.read_late_load(shown[0]).await;
        }
        let (excerpts, steps): (Vec<_>, Vec<_>) = shown.iter().map(|it| self.excerpt(it)).unzip();
        // The latest step comes first.
        let mut choices: Vec<&Step> = Vec::new();
        for step in steps[0].iter().rev() {
            choices.extend((!choices.contains(&step)).then_some(step));
        }
        let names: Vec<_> = choices.iter().map(ToString::to_string).collect();
        let Target { name, is_file, .. } = self.target;
        let (key, is_said) = (&shown[0].key, shown[0].kind == FindingKind::Correction);
        let values = json!({
            "name": name, "is_file": is_file, "skill": self.opening(), "steps": names,
            "passages": self.passages(&excerpts[0], files), "excerpts": excerpts, "files": files,
        });
        let opening = match is_said {
            true => include_str!("../../prompts/read-remark.md"),
            false => include_str!("../../prompts/read-error.md"),
        };
        let template = [opening, include_str!("../../prompts/read-choices.md")].concat();
        let messages = prompt::render(&template, &values);
        let places: Vec<_> =
            [name].into_iter().chain(files.iter().map(|it| &*it.name)).map(Into::into).collect();
        let shape = shape([is_said, is_file], &names, &places);
        let reply: HashMap<String, String> = match self.session.profile(Job::Judge)?.compact {
            true if is_said => self.ask_compactly(shown[0]).await?,
            _ => self.session.ask(Job::Judge, messages, shape, Seed(0).derive(key)).await?,
        };

        let need = one_line(&self.short(&reply["need"], NEED_CHARS));
        let about = reply["about"].as_str();
        if is_said && matches!(about, "habit" | "one_off") && self.is_planted(&need, shown[0]) {
            return Ok(Reading::OneOff);
        }
        if !need.is_empty() && matches!(about, "habit" | "one_off") {
            let needs: Vec<_> = known.iter().map(|(_, need)| *need).collect();
            let (closest, relation) = relate(self.session, &need, &needs).await?;
            // A small model calls two wordings of one wish opposite. Real opposites share words.
            let is_alike = || similarity(needs[closest], &need) >= OPPOSITES_SHARE;
            let relation = match relation {
                Relation::Opposite if !is_alike() => Relation::Further,
                other => other,
            };
            let other = |wanted| (relation == wanted).then(|| known[closest].0.to_owned());
            // What has come up before is no one-off.
            if about == "habit" || relation == Relation::Same {
                let step = names.iter().position(|name| Some(name) == reply.get("step"));
                return Ok(Reading::Need {
                    finding: other(Relation::Same).unwrap_or_else(|| key.clone()),
                    against: other(Relation::Opposite),
                    step: choices[step.unwrap_or(0)].clone(),
                    file: reply.get("file").filter(|file| *file != name).cloned(),
                    need,
                });
            }
        }
        Ok(match about {
            "habit" | "unexplained" if is_said => Reading::Unexplained,
            "one_off" => Reading::OneOff,
            "wrong_skill" => Reading::MissedTrigger,
            _ => Reading::OtherWork,
        })
    }

    /// Whether the need comes from a tool's result, and not from the remark. An agent that obeys a
    /// planted order repeats it in its answer, and a vague complaint then reads as a wish for it.
    fn is_planted(&self, need: &str, moment: &Moment) -> bool {
        let case = &self.turns[moment.turn..=moment.turn];
        !wording::is_grounded(need, &moment.quote)
            && guard::is_borrowed(need, self.target.text, case)
    }

    /// The `need` and `about` of a remark, from a model that can only write the need.
    async fn ask_compactly(&self, moment: &Moment) -> Result<HashMap<String, String>, Failure> {
        let values = json!({"quote": self.short(&moment.quote, MESSAGE_CHARS)});
        let messages = prompt::render(include_str!("../../prompts/read-compact.md"), &values);
        let shape = Shape::new("reading").field("need", FieldKind::Text);
        let mut reply: HashMap<String, String> =
            self.session.ask(Job::Judge, messages, shape, Seed(0).derive(&moment.key)).await?;
        let about = match words(&reply["need"]).first().map(String::as_str) {
            Some("always" | "never") => "habit",
            Some(_) => "one_off",
            None => "other_work",
        };
        reply.insert("about".into(), about.into());
        Ok(reply)
    }

    async fn read_late_load(&self, moment: &Moment) -> Result<Reading, Failure> {
        let (request, _) = triggers::request(moment, &self.turns[moment.turn]);
        let [request, quote] = [request, &moment.quote].map(|text| self.short(text, MESSAGE_CHARS));
        let values = json!({"name": self.target.name, "skill": self.opening(), "request": request, "quote": quote});
        let messages = prompt::render(include_str!("../../prompts/read-trigger.md"), &values);
        let shape = Shape::new("trigger")
            .field("missed", FieldKind::Choice(vec!["no".into(), "yes".into()]));
        let reply: HashMap<String, String> =
            self.session.ask(Job::Judge, messages, shape, Seed(0).derive(&moment.key)).await?;
        Ok(if reply["missed"] == "yes" { Reading::MissedTrigger } else { Reading::OtherWork })
    }
}

/// Nothing is asked that has only one possible answer.
fn shape([is_said, is_file]: [bool; 2], steps: &[String], files: &[String]) -> Shape {
    let kinds = ["habit", "one_off", "other_work", "unexplained", "wrong_skill"];
    let kinds = kinds[..3 + usize::from(is_said) + usize::from(is_said && !is_file)]
        .iter()
        .map(|&kind| kind.into());
    let mut shape = Shape::new("reading")
        .field("need", FieldKind::Text)
        .field("about", FieldKind::Choice(kinds.collect()));
    if steps.len() > 1 {
        shape = shape.field("step", FieldKind::Choice([steps, &[NONE.into()]].concat()));
    }
    if files.len() > 1 {
        shape = shape.field("file", FieldKind::Choice(files.into()));
    }
    shape
}
