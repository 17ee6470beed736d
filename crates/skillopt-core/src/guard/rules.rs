//! A model's check of an edit against the rules of `SOUL.md`.

use serde::Deserialize;
use serde_json::json;
use skillopt_model::client::{FieldKind, Message, Request, Shape};
use skillopt_model::prompt;
use skillopt_store::text::{estimate_tokens, one_line};

use super::{Change, Guard, Refusal};
use crate::{Failure, Job, Limits, Result, Spent};
use skillopt_model::session::{Seed, Session};

/// The questions for the judge, each with the rule that it is about. A judge reads all of the file,
/// in parts if it is long. A small one can weigh only one rule at a time.
fn rules_prompts<'l>(
    session: &Session,
    limits: &'l Limits,
    change: &Change,
) -> Result<Vec<(Vec<Message>, &'l str)>> {
    let (rules, Change { added, removed, .. }) = (&limits.immutable_rules, change);
    if session.profile(Job::Judge)?.compact {
        let ask = |rule: &'l String| {
            let values = json!({"rules": [rule], "added": added, "removed": removed});
            (prompt::render(include_str!("../../prompts/rules-compact.md"), &values), &**rule)
        };
        return Ok(rules.iter().chain(&limits.rest.demands).map(ask).collect());
    }
    let ask = |soul: String| {
        let values = json!({"rules": rules, "soul": soul, "added": added, "removed": removed});
        (prompt::render(include_str!("../../prompts/rules.md"), &values), "no reason given")
    };
    let (mut parts, mut size) = (vec![String::new()], 0);
    let room = session.prompt_room(Job::Judge)? / 2;
    for line in limits.rest.text.split_inclusive('\n') {
        size += estimate_tokens(line);
        match parts.last_mut().filter(|part| size <= room || part.is_empty()) {
            Some(part) => part.push_str(line),
            None => {
                size = estimate_tokens(line);
                parts.push(line.into());
            }
        }
    }
    Ok(parts.into_iter().map(ask).collect())
}

/// The likely cost of checking one edit.
pub fn estimate_rules(session: &Session, limits: &Limits) -> Result<Spent> {
    let prompts = rules_prompts(session, limits, &Change::default())?.into_iter();
    prompts
        .map(|(it, _)| session.estimate(Job::Judge, Request::new(it, 0).estimated_tokens(), 100))
        .sum()
}

/// The refusal, if the judge finds a conflict. If it gives no answer, the edit does not pass.
pub async fn conflict_with_rules(
    session: &Session,
    limits: &Limits,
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
    for (messages, rule) in rules_prompts(session, limits, change)? {
        let Finding { reason, conflict } =
            session.ask(Job::Judge, messages, shape.clone(), seed).await?;
        if conflict == "yes" {
            let which = one_line(reason.as_deref().unwrap_or(rule));
            let why = format!("it works against an immutable rule of SOUL.md ({which})");
            return Ok(Some(Refusal::new(Guard::ImmutableRule, why)));
        }
    }
    Ok(None)
}
