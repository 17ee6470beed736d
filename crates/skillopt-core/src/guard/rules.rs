//! A model's check of an edit against the immutable rules of `SOUL.md`.

use serde::Deserialize;
use serde_json::json;
use skillopt_base::model::{FieldKind, Message, Shape};
use skillopt_base::prompt;
use skillopt_base::text::one_line;

use super::{Change, Guard, Refusal};
use crate::session::{Seed, Session};
use crate::{Failure, Job, Result};

pub fn rules_prompt(
    session: &Session<'_>,
    rules: &[String],
    change: &Change,
) -> Result<Vec<Message>> {
    let template = match session.profile(Job::Judge)?.compact {
        true => include_str!("../../prompts/rules-compact.md"),
        false => include_str!("../../prompts/rules.md"),
    };
    let values = json!({"rules": rules, "added": change.added, "removed": change.removed});
    Ok(prompt::render(template, &values))
}

/// The refusal, if the judge finds a conflict. If it gives no answer, the edit does not pass.
pub async fn conflict_with_rules(
    session: &Session<'_>,
    rules: &[String],
    change: &Change,
    seed: Seed,
) -> Result<Option<Refusal>, Failure> {
    #[derive(Deserialize)]
    struct Finding {
        reason: String,
        conflict: String,
    }
    let shape = Shape::new("rule_check")
        .field("reason", FieldKind::Text)
        .field("conflict", FieldKind::Choice(vec!["yes".into(), "no".into()]));
    let found: Finding =
        session.ask(Job::Judge, rules_prompt(session, rules, change)?, shape, seed).await?;
    let why =
        format!("it works against an immutable rule of SOUL.md ({})", one_line(&found.reason));
    Ok((found.conflict == "yes").then(|| Refusal::new(Guard::ImmutableRule, why)))
}
