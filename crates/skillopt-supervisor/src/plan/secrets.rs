//! A plan as it may be kept or shown. One that was written by hand has passed no guard.

use skillopt_core::Traces;
use skillopt_store::redact::{MARK, Redactor};

use super::{Item, Plan, Trial};

impl Plan {
    /// The plan without secrets or cases. Its items may then have other keys.
    pub fn without_secrets(&self, redactor: &Redactor) -> Self {
        let items = self.items().into_iter().map(|item| item.without_secrets(redactor));
        let Self { task_exp, refine_memory, new_skills, .. } = Self::of(items.collect());
        let mut plan = Self { task_exp, refine_memory, new_skills, ..self.clone() };
        let withheld = plan.withheld.iter_mut().flat_map(|it| [&mut it.title, &mut it.reason]);
        clean(redactor, withheld.chain([&mut plan.summary]));
        plan.without_cases()
    }

    /// The plan without the items that rest on a `deleted` turn, if it has any.
    pub fn without_turns(&self, deleted: &Traces) -> Option<Self> {
        let rests_on_one = |item: &mut Item| {
            item.evidence_mut().iter().any(|cited| deleted.has_id(&cited.id))
                || matches!(item, Item::Skill(skill) if has_one(&skill.cases, deleted))
        };
        let mut items = self.items();
        let mut cited = self.withheld.iter().flat_map(|it| &it.evidence);
        let retells = cited.any(|id| deleted.has_id(id));
        (items.extract_if(.., rests_on_one).count() > 0 || retells).then(|| {
            let Self { task_exp, refine_memory, new_skills, .. } = Self::of(items);
            Self { task_exp, refine_memory, new_skills, withheld: Vec::new(), ..self.clone() }
        })
    }
}

impl Item {
    pub(super) fn without_secrets(mut self, redactor: &Redactor) -> Self {
        let cited = self.evidence_mut().iter_mut();
        clean(redactor, cited.flat_map(|it| [&mut it.source, &mut it.quote]));
        let texts = match &mut self {
            Self::Method(it) => {
                clean(redactor, summary(&mut it.gate));
                vec![
                    &mut it.scene,
                    &mut it.current,
                    &mut it.suggested,
                    &mut it.old,
                    &mut it.target_file,
                ]
            }
            Self::Memory(it) => vec![
                &mut it.reason,
                &mut it.section,
                &mut it.old,
                &mut it.content,
                &mut it.to,
                &mut it.file,
            ],
            Self::User(it) => {
                for value in [&mut it.old, &mut it.new] {
                    *value = clean_value(redactor, &it.field, value);
                }
                vec![&mut it.field, &mut it.reason, &mut it.section]
            }
            Self::Skill(it) => {
                clean(redactor, it.sources.iter_mut().chain(summary(&mut it.gate)));
                vec![&mut it.name, &mut it.reason, &mut it.skill_content]
            }
        };
        clean(redactor, texts);
        self
    }
}

fn has_one(cases: &str, deleted: &Traces) -> bool {
    let lines = skillopt_core::read_cases(cases.as_bytes()).unwrap_or_default().into_iter();
    let mut cases = lines.filter_map(|(_, case)| case.ok());
    cases.any(|mut case| deleted.holds(&case) || deleted.scrub(&mut case))
}

fn summary(gate: &mut Option<Trial>) -> Option<&mut String> {
    gate.as_mut().map(|trial| &mut trial.summary)
}

fn clean<'a>(redactor: &Redactor, texts: impl IntoIterator<Item = &'a mut String>) {
    texts.into_iter().for_each(|text| *text = redactor.text(text).into_owned());
}

/// Often only a field's name tells that its value is a password.
fn clean_value(redactor: &Redactor, field: &str, value: &str) -> String {
    let label = format!("{field}: ");
    redactor.text(&format!("{label}{value}")).strip_prefix(&label).unwrap_or(MARK).into()
}
