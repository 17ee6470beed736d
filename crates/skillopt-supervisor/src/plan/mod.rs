//! A growth plan, as it stands in `inbox/<bot>.trigger`.

mod ack;
mod apply;
mod identity;
mod item;
mod secrets;

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_store::config::from_yaml;
use skillopt_store::text::{count, digest, one_line};
use skillopt_store::{Error, Result};

pub use ack::{Ack, Answers, Decision, Ruling};
pub use apply::{Target, is_skill_name};
pub use identity::Key;
pub use item::{Action, Item, ItemKind, ItemView, MemoryUpdate, Method, NewSkill, UserUpdate};

/// Of plans and of acknowledgements. One that is written by hand may leave it out.
const FORMAT: u64 = 1;
const HINT: &str = "fix that line, or remove the file to drop the plan; nothing was changed";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Plan {
    v: u64,
    pub id: String,
    /// Whether its file gave no id.
    #[serde(skip)]
    is_unnamed: bool,
    pub bot: String,
    pub generated_at: String,
    pub supervisor_version: String,
    #[serde(deserialize_with = "crate::or_default")]
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withheld>,
    #[serde(deserialize_with = "crate::or_default")]
    task_exp: Vec<Method>,
    #[serde(deserialize_with = "crate::or_default")]
    refine_memory: Refinements,
    #[serde(deserialize_with = "crate::or_default")]
    new_skills: Vec<NewSkill>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Refinements {
    #[serde(deserialize_with = "crate::or_default")]
    memory_updates: Vec<MemoryUpdate>,
    #[serde(deserialize_with = "crate::or_default")]
    user_updates: Vec<UserUpdate>,
}

/// Something that an item rests on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Citation {
    /// The id of the turn, note or memory entry.
    pub id: String,
    /// The chat or the file that holds it.
    pub source: String,
    /// When it was said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<DateTime<Utc>>,
    /// How it begins. Only an item's first few citations have this.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub quote: String,
}

/// What replaying an item's turns with it and without it showed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The verdict.
    pub verdict: Verdict,
    /// The same in plain words.
    #[serde(default)]
    pub summary: String,
    /// The cases that were scored, or that there were.
    #[serde(default)]
    pub cases: usize,
    /// The score without the item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_score: Option<f64>,
    /// The score with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate_score: Option<f64>,
    /// Where the true difference plausibly lies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
}

/// The gate's word on an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It helps, by more than chance can explain.
    Better,
    /// It does harm.
    Worse,
    /// The replays show neither.
    Unproven,
    /// It rests on fewer tasks than the gate needs.
    TooFewCases,
    /// The replays failed, or did not fit the budget.
    NotTested,
}

impl Trial {
    /// Its summary or, if it has none, its verdict in words.
    pub fn words(&self) -> &str {
        match self.verdict {
            _ if !self.summary.trim().is_empty() => &self.summary,
            Verdict::Better => "It helps.",
            Verdict::Worse => "It does harm.",
            Verdict::Unproven => "No gain was shown.",
            Verdict::TooFewCases => "It has too few cases to be replayed.",
            Verdict::NotTested => "It was not replayed.",
        }
    }
}

/// A finding that was kept out of a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Withheld {
    /// What it was about. It quotes nothing that a guard refused.
    pub title: String,
    /// Why it was kept out.
    pub reason: String,
    /// The ids of the turns that it rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
}

impl Plan {
    /// A plan of these items, which are numbered here.
    pub fn of(items: Vec<Item>) -> Self {
        let mut plan = Self { v: FORMAT, ..Self::default() };
        for item in items {
            match item {
                Item::Method(it) => plan.task_exp.push(it),
                Item::Memory(it) => plan.refine_memory.memory_updates.push(it),
                Item::User(it) => plan.refine_memory.user_updates.push(it),
                Item::Skill(it) => plan.new_skills.push(it),
            }
        }
        plan.number();
        plan
    }

    pub fn parse(text: &str) -> Result<Self> {
        let plan = Self::parse_stored(text)?;
        match plan.items().is_empty() {
            true => Err(Error::invalid("the plan has no items").with_hint(HINT)),
            false => Ok(plan),
        }
    }

    /// Our own copy may have lost all its items with a deleted turn.
    pub fn parse_stored(text: &str) -> Result<Self> {
        check_version(text)?;
        let mut plan = Self { v: FORMAT, ..from_yaml(text, HINT)? };
        plan.number();
        if plan.id.is_empty() {
            // From what it says rather than from its bytes: saving it anew makes no new plan.
            plan.id = digest([serde_json::json!(plan).to_string()]);
            plan.is_unnamed = true;
        }
        plan.check().map_err(|cause| Error::invalid(cause).with_hint(HINT))?;
        Ok(plan)
    }

    fn check(&self) -> Result<(), String> {
        let (items, mut ids) = (self.items(), HashSet::new());
        let mut all = items.iter().map(Item::id).chain([self.id.as_str()]);
        if let Some(id) = all.find(|id| !is_id(id)) {
            return Err(format!("`{}` is no id: use letters, digits, `-` and `_`", one_line(id)));
        }
        for item in &items {
            if !ids.insert(item.id()) {
                return Err(format!("two items have the id `{}`", item.id()));
            }
            item.check().map_err(|lack| format!("item `{}` {lack}", item.id()))?;
        }
        Ok(())
    }

    /// Gives an id to each item that has none.
    fn number(&mut self) {
        fn fill<'a>(prefix: &str, ids: impl Iterator<Item = &'a mut String>) {
            let unnamed = ids.zip(1..).filter(|(id, _)| id.is_empty());
            unnamed.for_each(|(id, number)| *id = format!("{prefix}-{number:03}"));
        }
        fill("exp", self.task_exp.iter_mut().map(|it| &mut it.id));
        fill("mem", self.refine_memory.memory_updates.iter_mut().map(|it| &mut it.id));
        fill("user", self.refine_memory.user_updates.iter_mut().map(|it| &mut it.id));
        fill("skill", self.new_skills.iter_mut().map(|it| &mut it.id));
    }

    pub fn items(&self) -> Vec<Item> {
        let Refinements { memory_updates, user_updates } = self.refine_memory.clone();
        (self.task_exp.iter().cloned().map(Item::Method))
            .chain(memory_updates.into_iter().map(Item::Memory))
            .chain(user_updates.into_iter().map(Item::User))
            .chain(self.new_skills.iter().cloned().map(Item::Skill))
            .collect()
    }

    /// How many items of each kind it has, in words.
    pub fn contents(&self) -> String {
        let Refinements { memory_updates, user_updates } = &self.refine_memory;
        let kinds = [
            (self.task_exp.len(), "working method"),
            (memory_updates.len(), "memory change"),
            (user_updates.len(), "profile change"),
            (self.new_skills.len(), "new skill"),
        ];
        let present = kinds.into_iter().filter(|(number, _)| *number > 0);
        present.map(|(number, noun)| count(number, noun)).collect::<Vec<_>>().join(", ")
    }

    /// The plan without the chats that its skills bring along.
    pub fn without_cases(mut self) -> Self {
        self.new_skills.iter_mut().for_each(|skill| skill.cases.clear());
        self
    }

    pub fn to_yaml(&self) -> Result<String> {
        to_yaml(self)
    }
}

/// Refuses a newer format before anything else is read of it.
fn check_version(text: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Version {
        v: u64,
    }
    match from_yaml(text, HINT) {
        Ok(Version { v }) if v > FORMAT => Err(Error::newer_format(v, FORMAT)),
        _ => Ok(()),
    }
}

fn is_id(id: &str) -> bool {
    id.len() <= 64 && id.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
}

fn to_yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(|e| Error::invalid(format!("cannot write YAML: {e}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_the_round_trip() {
        let long = "word ".repeat(60);
        for text in [
            "yes",
            "0.10",
            " lead\n\ttab: #x\n\n",
            "名字：\"a\" \\ ---\n---\n",
            &long,
            "a\u{1b}\r\nb",
        ] {
            let method = Method { scene: "s".into(), suggested: text.into(), ..Method::default() };
            let plan = Plan { id: "1".into(), ..Plan::of(vec![Item::Method(method)]) };
            assert_eq!(Plan::parse(&plan.to_yaml().unwrap()).unwrap(), plan, "{text:?}");
        }
    }

    #[test]
    fn a_plan_without_an_id_keeps_one_however_it_is_saved() {
        let text = "task_exp:\nrefine_memory:\n  user_updates:\n    - {field: Age, new: 41}\n";
        let id = |text: &str| Plan::parse(text).unwrap().id;
        assert_eq!(id(text), id(&format!("# note\r\n{}", text.replace('\n', "\r\n"))));
        assert_ne!(id(text), id(&text.replace("41", "42")));
    }

    #[test]
    fn what_cannot_be_followed_is_an_error() {
        let cause = |text| Plan::parse(text).unwrap_err().cause().to_owned();
        assert_eq!(cause("summary: none\n"), "the plan has no items");
        assert_eq!(cause("task_exp:\n  - scene: a\n"), "item `exp-001` has no `suggested`");
        assert_eq!(cause("run: [x]\n"), "unknown key `run`");
        assert!(cause("v: 2\nrun: [x]\n").contains("version 2"));
    }
}
