//! Two of the three questions: how the bot works, and which skills it lacks.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use skillopt_core::{Job, Signal};
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_store::Result;
use skillopt_store::text::{one_line, shorten, words};

use super::Analyst;
use super::page::{View, labels, language, list, stems, typed};
use crate::finding::{Finding, Findings};
use crate::plan::{Item, ItemKind, Method, NewSkill, is_skill_name};
use crate::source::{Kind, Record};

/// Findings, each with the earlier ones that the model took it for.
pub type Found = Result<Vec<(Finding, Vec<usize>)>>;

/// A question in its two forms. A small model gives one finding, with fewer keys.
pub struct Question {
    pub name: &'static str,
    pub prompts: [&'static str; 2],
    /// Each with its choices, or none for text.
    pub keys: &'static [(&'static str, &'static [&'static str])],
    pub compact_keys: &'static [&'static str],
}

const METHODS: Question = Question {
    name: "methods",
    prompts: [
        include_str!("../../prompts/methods.md"),
        include_str!("../../prompts/methods-compact.md"),
    ],
    keys: &[
        ("evidence", &[]),
        ("scene", &[]),
        ("current", &[]),
        ("suggested", &[]),
        ("about", &["method", "tool", "style"]),
        ("priority", &["high", "medium", "low"]),
    ],
    compact_keys: &["scene", "suggested", "evidence"],
};

const TOPICS: Question = Question {
    name: "missing_skills",
    prompts: [
        include_str!("../../prompts/topics.md"),
        include_str!("../../prompts/topics-compact.md"),
    ],
    keys: &[("evidence", &[]), ("name", &[]), ("reason", &[])],
    compact_keys: &["name"],
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Advice {
    evidence: String,
    scene: String,
    current: String,
    suggested: String,
    about: String,
    priority: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Topic {
    evidence: String,
    name: String,
    reason: String,
}

impl Analyst<'_> {
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        question: &Question,
        values: Value,
    ) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Reply<T> {
            findings: Vec<T>,
        }
        let messages = prompt::render(question.prompts[usize::from(self.is_compact)], &values);
        let shape = Shape::new(question.name);
        if self.is_compact {
            let shape = question
                .compact_keys
                .iter()
                .fold(shape, |shape, key| shape.field(*key, FieldKind::Text));
            let finding = self.session.ask(Job::Proposer, messages, shape, self.seed).await?;
            self.answers.update(|count| count + 1);
            return Ok(vec![finding]);
        }
        let each = question.keys.iter().fold(Shape::new("finding"), |each, (key, choices)| {
            let choices: Vec<_> = choices.iter().map(|&choice| choice.into()).collect();
            each.field(
                *key,
                if choices.is_empty() { FieldKind::Text } else { FieldKind::Choice(choices) },
            )
        });
        let shape = shape.field("findings", FieldKind::List(each));
        let reply: Reply<T> = self.session.ask(Job::Proposer, messages, shape, self.seed).await?;
        self.answers.update(|count| count + 1);
        Ok(reply.findings)
    }

    /// What the bot has turned down of these kinds, newest first.
    pub(super) fn vetoes(&self, kinds: &[ItemKind]) -> String {
        let vetoed = self.vetoed.iter().rev().filter(|(item, _)| kinds.contains(&item.kind()));
        let lines = vetoed.map(|(item, reason)| {
            format!("- {} ({})", item.title(), shorten(&one_line(reason), 70))
        });
        list(lines, self.page_tokens / 12)
    }

    fn leads(&self, findings: &Findings, kind: ItemKind) -> String {
        let lines = findings.of_kind(kind).rev().map(|(at, Finding { item, .. })| {
            format!("P{} {}: {}", at + 1, item.title(), shorten(&one_line(item.why()), 70))
        });
        list(lines, self.page_tokens / 6)
    }

    pub(super) async fn ask_methods(&self, page: &[Record], findings: &Findings) -> Found {
        let (snapshot, names) = (self.snapshot, &self.snapshot.names);
        let shown: Vec<_> = page
            .iter()
            .filter(|record| !self.is_compact || record.kind == Kind::Note || stands_out(record))
            .collect();
        if shown.is_empty() || !snapshot.files.contains_key(&names.methods) {
            return Ok(Vec::new());
        }
        let mut known = [&names.methods, &names.tools].map(|name| snapshot.text(name).to_owned());
        prompt::fit(&mut known, self.page_tokens / 4);
        let values = json!({
            "work": self.work(shown.iter().copied(), View::Whole), "known": known.join("\n").trim(),
            "vetoed": self.vetoes(&[ItemKind::Method]), "leads": self.leads(findings, ItemKind::Method),
            "language": language(page.iter().map(|record| &*record.case.input)),
        });
        let finding = |advice: Advice| {
            let target = match &*advice.about {
                // Today's hosts no longer read a TOOLS.md, and so leave none.
                "tool" if !snapshot.text(&names.tools).is_empty() => &names.tools,
                "style" if !snapshot.text(&names.soul).is_empty() => &names.soul,
                _ => &names.methods,
            };
            let subject = format!("{} {} {}", advice.scene, advice.current, advice.suggested);
            // Advice is more abstract than its cause, so a turn that stands out needs no word of it.
            let records = cited(&shown, &advice.evidence, &subject, stands_out);
            let method = Method {
                scene: one_line(&advice.scene),
                current: one_line(&advice.current),
                suggested: advice.suggested.trim().into(),
                target_file: target.clone(),
                priority: if advice.priority.is_empty() {
                    "medium".into()
                } else {
                    advice.priority
                },
                ..Method::default()
            };
            let is_whole =
                !(records.is_empty() || method.scene.is_empty() || method.suggested.is_empty());
            is_whole.then(|| {
                (Finding { item: Item::Method(method), records }, labels(&advice.evidence, 'p'))
            })
        };
        Ok(self.ask(&METHODS, values).await?.into_iter().filter_map(finding).collect())
    }

    pub(super) async fn ask_topics(&self, page: &[Record], findings: &Findings) -> Found {
        let unaided: Vec<_> = page.iter().filter(|record| !record.has_skill).collect();
        let Some(skills) = self.snapshot.skills.as_ref().filter(|_| !unaided.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut known: Vec<_> =
            skills.iter().map(|(name, about)| format!("- {name}: {about}")).collect();
        prompt::fit(&mut known, self.page_tokens / 4);
        let values = json!({
            "work": self.work(unaided.iter().copied(), if self.is_compact { View::Words } else { View::Whole }),
            "known": known.join("\n"), "vetoed": self.vetoes(&[ItemKind::Skill]),
            "leads": self.leads(findings, ItemKind::Skill),
            "language": language(page.iter().map(|record| &*record.case.input)),
        });
        let finding = |Topic { evidence, name, reason }| {
            let name = words(&name).join("-");
            let records = match self.is_compact {
                true => naming(&unaided, &name),
                false => cited(&unaided, &evidence, &format!("{name} {reason}"), |_| false),
            };
            let is_whole = is_skill_name(&name) && !records.is_empty();
            let item =
                Item::Skill(NewSkill { name, reason: one_line(&reason), ..NewSkill::default() });
            is_whole.then(|| (Finding { item, records }, labels(&evidence, 'p')))
        };
        Ok(self.ask(&TOPICS, values).await?.into_iter().filter_map(finding).collect())
    }
}

/// The records that `evidence` names, if they were `shown` and have to do with `subject`.
fn cited(
    shown: &[&Record],
    evidence: &str,
    subject: &str,
    counts_anyway: fn(&Record) -> bool,
) -> Vec<Record> {
    let subject = stems(subject);
    let bears = |record: &&Record| {
        let calls =
            record.case.tool_calls.iter().map(|call| format!("{} {}", call.name, call.arguments));
        let mut texts = [typed(&record.case), record.case.output.clone()].into_iter().chain(calls);
        counts_anyway(record) || texts.any(|text| !stems(&text).is_disjoint(&subject))
    };
    let named = labels(evidence, 't').into_iter().filter_map(|at| shown.get(at).copied());
    named.filter(bears).cloned().collect()
}

/// The records whose request has every word of `name`.
fn naming(shown: &[&Record], name: &str) -> Vec<Record> {
    let name = stems(name);
    let has_it = |record: &&Record| !name.is_empty() && name.is_subset(&stems(&record.case.input));
    shown.iter().copied().filter(has_it).cloned().collect()
}

fn stands_out(Record { case, .. }: &Record) -> bool {
    case.user_signal.is_some_and(|signal| signal != Signal::Satisfied)
        || case.tool_calls.iter().any(|call| call.error)
}
