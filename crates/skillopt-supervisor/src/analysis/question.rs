//! A question on a whole page of history. Facts and frequent tasks show in no one moment.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use skillopt_core::Job;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_store::Result;
use skillopt_store::text::{one_line, shorten};

use super::Analyst;
use super::page::list;
use crate::finding::Finding;
use crate::plan::ItemKind;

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
}
