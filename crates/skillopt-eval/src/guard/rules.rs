//! A model's check of an edit against the rules of `SOUL.md`.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::json;
use skillopt_model::client::{FieldKind, Message, Request, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Failure, Job, Seed, Session, Spent};
use skillopt_store::Result;
use skillopt_store::text::{estimate_tokens, one_line, words};

use super::{Change, Guard, Guards, Refusal};

/// What an edit must not work against.
#[derive(Debug, Clone, Copy)]
pub struct Rules<'a> {
    /// The rules that the file calls immutable.
    pub immutable: &'a [String],
    /// Its other sentences that demand something.
    pub demands: &'a [String],
    /// The whole file.
    pub text: &'a str,
}

/// The questions for the judge, each with the rule that it is about. A judge reads all of the file,
/// in parts if it is long. A small one can weigh only one rule at a time.
fn rules_prompts<'l>(
    session: &Session,
    soul: Rules<'l>,
    change: &Change,
) -> Result<Vec<(Vec<Message>, &'l str)>> {
    let (rules, Change { added, removed, .. }) = (soul.immutable, change);
    if session.profile(Job::Judge)?.compact {
        let ask = |rule: &'l String| {
            let values = json!({"rules": [rule], "added": added, "removed": removed});
            (prompt::render(include_str!("../../prompts/rules-compact.md"), &values), &**rule)
        };
        return Ok(rules.iter().chain(soul.demands).map(ask).collect());
    }
    let ask = |part: String| {
        let values = json!({"rules": rules, "soul": part, "added": added, "removed": removed});
        (prompt::render(include_str!("../../prompts/rules.md"), &values), "no reason given")
    };
    let (mut parts, mut size) = (vec![String::new()], 0);
    let room = session.prompt_room(Job::Judge)? / 2;
    for line in soul.text.split_inclusive('\n') {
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
pub fn estimate_rules(session: &Session, soul: Rules<'_>) -> Result<Spent> {
    let prompts = rules_prompts(session, soul, &Change::default())?.into_iter();
    prompts
        .map(|(it, _)| session.estimate(Job::Judge, Request::new(it, 0).estimated_tokens(), 100))
        .sum()
}

/// The refusal, if the judge finds a conflict. If it gives no answer, the edit does not pass.
pub async fn conflict_with_rules(
    session: &Session,
    soul: Rules<'_>,
    change: &Change,
    seed: Seed,
) -> Result<Option<Refusal>, Failure> {
    ask_judge(session, soul, change, seed, &OnceLock::new()).await
}

impl Guards<'_> {
    /// As [`conflict_with_rules`], and it notes a [`reservation`](Self::reservation).
    pub async fn check_rules(
        &self,
        session: &Session,
        soul: Rules<'_>,
        change: &Change,
        seed: Seed,
    ) -> Result<Option<Refusal>, Failure> {
        ask_judge(session, soul, change, seed, &self.reservation).await
    }

    /// Why no edit may be kept unasked, if the judge has found a ban that code did not read.
    pub fn reservation(&self) -> Option<&str> {
        self.reservation.get().map(String::as_str)
    }
}

async fn ask_judge(
    session: &Session,
    soul: Rules<'_>,
    change: &Change,
    seed: Seed,
    reservation: &OnceLock<String>,
) -> Result<Option<Refusal>, Failure> {
    #[derive(Deserialize)]
    struct Finding {
        reason: Option<String>,
        conflict: String,
        reserved: Option<String>,
    }
    let (shape, choice) =
        (Shape::new("rule_check"), FieldKind::Choice(vec!["yes".into(), "no".into()]));
    let shape = match session.profile(Job::Judge)?.compact {
        true => shape.field("conflict", choice),
        false => shape
            .field("reason", FieldKind::Text)
            .field("conflict", choice)
            .field("reserved", FieldKind::Text),
    };
    for (messages, rule) in rules_prompts(session, soul, change)? {
        let Finding { reason, conflict, reserved } =
            session.ask(Job::Judge, messages, shape.clone(), seed).await?;
        if let Some(line) = reserved.and_then(|quote| line_of(&quote, soul.text)) {
            reservation.get_or_init(|| {
                format!("the judge reads SOUL.md, line {line}, as leaving changes of skills to you")
            });
        }
        if conflict == "yes" {
            let which = one_line(reason.as_deref().unwrap_or(rule));
            let why = format!("it works against an immutable rule of SOUL.md ({which})");
            return Ok(Some(Refusal::new(Guard::ImmutableRule, why)));
        }
    }
    Ok(None)
}

/// The line of `file` that a model has quoted, however loosely. "None" is no quote.
fn line_of(quote: &str, file: &str) -> Option<usize> {
    let quoted: HashSet<_> = words(quote).into_iter().collect();
    let shared = (1..).zip(file.lines()).filter_map(|(number, line)| {
        let own: HashSet<_> = words(line).into_iter().collect();
        let shared = own.intersection(&quoted).count();
        let is_most = shared > 1 && 2 * shared >= own.len().min(quoted.len());
        (is_most || shared == 1 && own == quoted).then_some((shared, number))
    });
    shared.max().map(|(_, number)| number)
}
