//! What identifies a case's request and its reactions. The index keeps these in place of the texts.

use skillopt_eval::action::is_change;
use skillopt_store::text::{digest, one_line};

use super::{Case, of_stub};

/// Identifies all that the agent had to go on. The same words with other files or results, such as
/// "commit this" on another day, are another request.
pub(crate) fn request(case: &Case) -> String {
    if let Some(known) = of_stub(case, "request") {
        return known;
    }
    let said = case.context.iter().map(|turn| &turn.content).chain([&case.input]);
    let said = said.map(|text| one_line(&text.to_lowercase()));
    let read = case.tool_calls.iter().filter(|call| !is_change(call));
    let mut found: Vec<_> = read.map(|call| digest([&call.result])).collect();
    // With nothing read, only what the agent did tells such requests apart.
    if found.is_empty() {
        found.extend(case.tool_calls.iter().map(|call| digest([&call.result])));
    }
    found.sort();
    digest(said.chain(found))
}

/// The length of a key, which people type as a finding's id.
const KEY_CHARS: usize = 10;

/// One turn may be a case of several skills, so the first part is the skill's name.
pub fn moment_key(parts: [&str; 3]) -> String {
    digest(parts)[..KEY_CHARS].into()
}

/// The keys of the moments that a case's label rests on: what was said in mid-turn, if that was
/// taken for the reaction, and else the next message.
pub fn reaction_keys(skill: &str, case: &Case) -> Vec<String> {
    if let Some(known) = of_stub(case, "reactions") {
        return known;
    }
    let (followup, calls) =
        (case.user_followup.as_deref().unwrap_or_default().trim(), case.tool_calls.iter());
    let said = calls.filter_map(|call| Some(call.intervention.as_ref()?.words.trim()));
    let mut said: Vec<_> = said.filter(|it| !it.is_empty() && followup.contains(it)).collect();
    said.extend((said.is_empty() && !followup.is_empty()).then_some(followup));
    said.into_iter().map(|words| moment_key([skill, &case.id, words])).collect()
}

/// Stands between the id of a real case and the number of a model-written variant of it.
const VARIANT: &str = "~variant-";

pub fn variant_id(real: &str, number: usize) -> String {
    format!("{real}{VARIANT}{number}")
}

/// The id of the real case that `id` is, or is a variant of.
pub fn origin_id(id: &str) -> &str {
    id.rsplit_once(VARIANT).map_or(id, |(real, _)| real)
}
