//! Which skills the bot lacks.

use serde::Deserialize;
use serde_json::json;
use skillopt_model::prompt;
use skillopt_store::text::{one_line, shorten, words};

use super::Analyst;
use super::page::{View, labels, language, list, stems};
use super::question::{Found, Question};
use crate::finding::{Finding, Findings};
use crate::plan::{Item, ItemKind, NewSkill, is_skill_name};
use crate::source::Record;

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
struct Topic {
    evidence: String,
    name: String,
    reason: String,
}

impl Analyst<'_> {
    fn leads(&self, findings: &Findings) -> String {
        let lines = findings.of_kind(ItemKind::Skill).rev().map(|(at, Finding { item, .. })| {
            format!("P{} {}: {}", at + 1, item.title(), shorten(&one_line(item.why()), 70))
        });
        list(lines, self.page_tokens / 6)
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
            "leads": self.leads(findings),
            "language": language(page.iter().map(|record| &*record.case.input)),
        });
        let finding = |Topic { evidence, name, reason }| {
            let name = words(&name).join("-");
            let records = match self.is_compact {
                true => naming(&unaided, &name),
                false => labels(&evidence, 't')
                    .into_iter()
                    .filter_map(|at| unaided.get(at).copied().cloned())
                    .collect(),
            };
            let is_whole = is_skill_name(&name) && !(self.is_compact && records.is_empty());
            let item =
                Item::Skill(NewSkill { name, reason: one_line(&reason), ..NewSkill::default() });
            is_whole.then(|| (Finding::new(item, records), labels(&evidence, 'p')))
        };
        Ok(self.ask(&TOPICS, values).await?.into_iter().filter_map(finding).collect())
    }
}

/// The records whose request has every word of `name`.
fn naming(shown: &[&Record], name: &str) -> Vec<Record> {
    let name = stems(name);
    let has_it = |record: &&Record| !name.is_empty() && name.is_subset(&stems(&record.case.input));
    shown.iter().copied().filter(has_it).cloned().collect()
}
