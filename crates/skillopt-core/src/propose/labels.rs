//! Drafts for a skill that sorts requests under a few labels. A small model seldom thinks of
//! naming them, or names only the one that it saw last.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_store::text::is_chinese;

use super::{Idea, Proposer, short};
use crate::skill::Edit;
use crate::{Case, Failure, Job};
use skillopt_model::session::Seed;

const MOST_LABELS: usize = 8;
const LABEL_CHARS: usize = 24;
const MEANING_CHARS: usize = 60;

/// The labels, if every case's right answer is one of a few short ones. An answer that only one
/// case has could be private, so it counts only if `skill` names it already.
pub fn labels<'a>(cases: impl Iterator<Item = &'a Case>, skill: &str) -> Vec<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for case in cases {
        *counts.entry(case.expected.as_deref().unwrap_or_default().trim()).or_default() += 1;
    }
    let is_label = |(label, &count): (&&str, &usize)| {
        (1..=LABEL_CHARS).contains(&label.chars().count())
            && !label.contains('\n')
            && (count > 1 || skill.contains(label))
    };
    let is_closed = (2..=MOST_LABELS).contains(&counts.len()) && counts.iter().all(is_label);
    counts.into_keys().filter(|_| is_closed).map(Into::into).collect()
}

impl Proposer<'_> {
    /// The first draft explains the labels and the second only names them. Later ones are free.
    pub(super) async fn draft_labels(
        &self,
        turn: usize,
        seed: Seed,
    ) -> Result<Option<Idea>, Failure> {
        if self.labels.is_empty() || turn > 1 {
            return Ok(None);
        }
        let skill = self.live.body();
        let mut text = match is_chinese(&skill) {
            true => format!("只回答其中一个标签：{}。", self.labels.join("、")),
            false => format!("Reply with only one of these labels: {}.", self.labels.join(", ")),
        };
        let mut hypothesis = "Naming the labels will keep the answers to them.";
        if turn == 0 {
            let meanings = self.meanings(&skill, seed).await?;
            let line = |label: &String| {
                Some(format!("{label}: {}\n", short(meanings.get(label)?, MEANING_CHARS)))
            };
            text.insert_str(0, &self.labels.iter().filter_map(line).collect::<String>());
            hypothesis = "Saying what each label means will lead to the right one.";
        }
        Ok(Some(Idea {
            diagnosis: "The answers do not give the right label.".into(),
            hypothesis: hypothesis.into(),
            edit: Edit::Insert { section: String::new(), text },
        }))
    }

    async fn meanings(&self, skill: &str, seed: Seed) -> Result<HashMap<String, String>, Failure> {
        let cases = self.examples.iter();
        let cases =
            cases.map(|c| json!({"request": short(&c.request, 160), "expected": c.expected}));
        let values = json!({
            "language": if is_chinese(skill) { "Chinese" } else { "" }, "skill": short(skill, 600),
            "cases": cases.collect::<Vec<_>>(), "labels": self.labels,
        });
        let messages = prompt::render(include_str!("../../prompts/propose-labels.md"), &values);
        let shape =
            self.labels.iter().fold(Shape::new("labels"), |s, l| s.field(l, FieldKind::Text));
        self.session.ask(Job::Proposer, messages, shape, seed).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(answers: &[&str], skill: &str) -> Vec<String> {
        let case = |answer: &&str| {
            let mut case = Case::new("a", "b");
            case.expected = Some((*answer).into());
            case
        };
        labels(answers.iter().map(case).collect::<Vec<_>>().iter(), skill)
    }

    #[test]
    fn only_a_few_short_shared_answers_are_labels() {
        assert_eq!(found(&["bug", "idea ", "bug", "idea"], ""), ["bug", "idea"]);
        assert_eq!(found(&["bug", "bug", "idea"], "A bug or an idea?"), ["bug", "idea"]);
        assert_eq!(found(&["bug", "bug", "Ann's PIN is 7301"], ""), [""; 0]);
        assert_eq!(found(&["bug", "bug", "", ""], ""), [""; 0]);
        assert_eq!(found(&["bug", "bug"], ""), [""; 0]);
    }
}
