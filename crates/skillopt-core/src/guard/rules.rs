//! A model's check of an edit against the immutable rules of `SOUL.md`.

use serde::Deserialize;
use serde_json::json;
use skillopt_base::model::{FieldKind, Message, Request, Shape};
use skillopt_base::prompt;
use skillopt_base::text::one_line;

use super::{Change, Guard, Refusal};
use crate::{Failure, Job, Result, Spent};
use skillopt_base::session::{Seed, Session};

/// The questions for the judge: one for all rules or, for a small model, one for each.
fn rules_prompts(
    session: &Session,
    rules: &[String],
    change: &Change,
) -> Result<Vec<Vec<Message>>> {
    let (template, at_once) = match session.profile(Job::Judge)?.compact {
        true => (include_str!("../../prompts/rules-compact.md"), 1),
        false => (include_str!("../../prompts/rules.md"), rules.len().max(1)),
    };
    let values = |rules| json!({"rules": rules, "added": change.added, "removed": change.removed});
    Ok(rules.chunks(at_once).map(|rules| prompt::render(template, &values(rules))).collect())
}

/// The likely cost of checking one edit.
pub fn estimate_rules(session: &Session, rules: &[String]) -> Result<Spent> {
    let prompts = rules_prompts(session, rules, &Change::default())?.into_iter();
    prompts
        .map(|it| session.estimate(Job::Judge, Request::new(it, 0).estimated_tokens(), 100))
        .sum()
}

/// The refusal, if the judge finds a conflict. If it gives no answer, the edit does not pass.
pub async fn conflict_with_rules(
    session: &Session,
    rules: &[String],
    change: &Change,
    seed: Seed,
) -> Result<Option<Refusal>, Failure> {
    #[derive(Deserialize)]
    struct Finding {
        reason: Option<String>,
        conflict: String,
    }
    let mut shape = Shape::new("rule_check");
    if !session.profile(Job::Judge)?.compact {
        shape = shape.field("reason", FieldKind::Text);
    }
    let shape = shape.field("conflict", FieldKind::Choice(vec!["yes".into(), "no".into()]));
    for (messages, rule) in rules_prompts(session, rules, change)?.into_iter().zip(rules) {
        let Finding { reason, conflict } =
            session.ask(Job::Judge, messages, shape.clone(), seed).await?;
        if conflict == "yes" {
            let which = one_line(reason.as_ref().unwrap_or(rule));
            let why = format!("it works against an immutable rule of SOUL.md ({which})");
            return Ok(Some(Refusal::new(Guard::ImmutableRule, why)));
        }
    }
    Ok(None)
}
