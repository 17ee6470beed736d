//! Asks the judge model how a new need stands to the known ones.

use serde::Deserialize;
use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Seed, Session};
use skillopt_store::text::{similarity, words};

use crate::{Failure, Job};

/// What one comparison takes, with a few known needs.
pub(super) const TOKENS: usize = 400;
/// A very small model cannot compare needs, so those that share this much of their words are one.
const SAME_NEED: f64 = 0.6;

/// How one instruction stands to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Relation {
    /// One rule would meet both.
    Same,
    /// It asks for something else, which can be done as well.
    Further,
    /// Nobody could follow both.
    Opposite,
}

#[derive(Deserialize)]
struct Reply {
    closest: String,
    relation: Relation,
}

/// The place among `known` of the instruction that is closest to `need`, and how the two stand.
pub(crate) async fn relate(
    session: &Session,
    need: &str,
    known: &[&str],
) -> Result<(usize, Relation), Failure> {
    if known.is_empty() {
        return Ok((0, Relation::Further));
    }
    // Merely similar words prove nothing: opposites differ in one.
    if let Some(at) = known.iter().position(|it| words(it) == words(need)) {
        return Ok((at, Relation::Same));
    }
    if session.profile(Job::Judge)?.compact {
        let alike = known.iter().position(|it| similarity(it, need) >= SAME_NEED);
        return Ok(alike.map_or((0, Relation::Further), |at| (at, Relation::Same)));
    }
    let numbers: Vec<_> = (1..=known.len()).map(|number| number.to_string()).collect();
    let lines: Vec<_> = numbers.iter().zip(known).map(|(n, it)| format!("{n}. {it}")).collect();
    let values = json!({"known": lines, "need": need});
    let messages = prompt::render(include_str!("../../prompts/compare.md"), &values);
    let relations = ["same", "further", "opposite"].map(Into::into);
    let shape = Shape::new("comparison")
        .field("closest", FieldKind::Choice(numbers.clone()))
        .field("relation", FieldKind::Choice(relations.into()));
    let reply: Reply = session.ask(Job::Judge, messages, shape, Seed(0).derive(need)).await?;
    Ok((numbers.iter().position(|it| *it == reply.closest).unwrap_or(0), reply.relation))
}
