//! Splits a spec into the steps that the coding CLI is given one by one.

use serde::Deserialize;
use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_store::text::{fold, shorten};

use crate::adviser::Adviser;
use crate::halt::Halt;
use crate::{Part, Spec};

const MAX_STEPS: usize = 6;
/// Each step is a paid turn of an agent, which does well with several requirements at once.
const REQUIREMENTS_PER_STEP: usize = 5;
const LAST_STEP: &str =
    "Write a test for each acceptance criterion that has none, and finish the deliverables.";

#[derive(Deserialize)]
struct Plan {
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    work: String,
    #[serde(default)]
    irreversible: String,
}

/// The adviser's plan or, if there is none, the spec's requirements in their order. With it comes
/// the first step that the adviser says cannot be undone.
pub(crate) async fn steps(
    spec: &Spec,
    adviser: &Adviser<'_>,
) -> Result<(Vec<String>, Option<String>), Halt> {
    let values = json!({"spec": spec.text, "max_steps": MAX_STEPS});
    let messages = prompt::render(include_str!("../prompts/plan.md"), &values);
    // As text, so that a plan that leaves the second field out is not lost.
    let step =
        Shape::new("step").field("work", FieldKind::Text).field("irreversible", FieldKind::Text);
    let mut irreversible = None;
    let shape = Shape::new("plan").field("steps", FieldKind::List(step));
    let mut works = match adviser.ask::<Plan>(messages, shape).await {
        Some(Ok(plan)) => {
            irreversible = plan
                .steps
                .iter()
                .find(|step| {
                    ["yes", "true", "是"].iter().any(|it| fold(&step.irreversible).starts_with(it))
                })
                .map(|step| shorten(&step.work, 1_000).into());
            plan.steps.iter().map(|step| shorten(step.work.trim(), 1_000).into()).collect()
        }
        Some(Err(error)) => {
            if let Some(pause) = Halt::for_account(&error) {
                return Err(pause);
            }
            tracing::warn!("the plan follows the spec's own order, because {error}");
            Vec::new()
        }
        None => Vec::new(),
    };
    works.retain(|work: &String| !work.is_empty());
    Ok((
        if works.is_empty() { in_order(spec) } else { grouped(&works, 1, MAX_STEPS) },
        irreversible,
    ))
}

fn in_order(spec: &Spec) -> Vec<String> {
    let requirements: Vec<_> =
        spec.items(Part::Requirements).map(|item| item.text.clone()).collect();
    let groups = grouped(&requirements, REQUIREMENTS_PER_STEP, MAX_STEPS - 1);
    groups.iter().map(|group| format!("Implement: {group}")).chain([LAST_STEP.into()]).collect()
}

/// Joins neighbours, at least `size` to a group, until there are at most `most` groups.
fn grouped(works: &[String], size: usize, most: usize) -> Vec<String> {
    works.chunks(works.len().div_ceil(most).max(size)).map(|group| group.join("; ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_spec_loses_no_requirement_and_gets_few_steps() {
        let points: String = (0..43).map(|number| format!("- need {number}.\n")).collect();
        let steps = in_order(&Spec::parse(&format!("## Requirements\n{points}")));
        assert_eq!((steps.len(), steps.concat().matches("need ").count()), (MAX_STEPS, 43));
    }
}
