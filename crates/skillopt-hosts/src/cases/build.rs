//! Writes a turn down as a case, within the size limits.

use serde_json::{Value, json};
use skillopt_core::{Case, Intervention, Speaker, ToolCall};
use skillopt_store::redact::Redactor;
use skillopt_store::text::common_limit;

use crate::{Call, Chat, Turn, clip};

/// The limits of a case, in characters. The manual states them too.
pub(super) struct Limits {
    pub message: usize,
    calls: usize,
    result: usize,
    arguments: usize,
    all_results: usize,
    all_arguments: usize,
    earlier_message: usize,
    /// Whether the calls of earlier turns are kept.
    has_earlier_calls: bool,
}

/// A skill's case may be replayed whole.
pub(super) const WHOLE: Limits = Limits {
    message: 64_000,
    calls: 200,
    result: 32_000,
    arguments: 8_000,
    all_results: 128_000,
    all_arguments: 64_000,
    earlier_message: 16_000,
    has_earlier_calls: true,
};
/// Nearly every turn is an instruction file's case, which holds only what one step's replay shows.
pub(super) const BRIEF: Limits = Limits {
    message: 4_000,
    calls: 40,
    result: 1_500,
    arguments: 1_500,
    all_results: 8_000,
    all_arguments: 8_000,
    earlier_message: 800,
    has_earlier_calls: false,
};
const MAX_INTERVENTION: usize = 16_000;

/// The case of `turn`, which follows the turns in `earlier`.
pub(super) fn case(
    chat: &Chat,
    earlier: &[&Turn],
    turn: &Turn,
    limits: &Limits,
    redactor: &Redactor,
) -> Case {
    let cut = |text: &str, max_chars| clip::copy(text, max_chars, redactor);
    let mut case = Case::new(cut(&turn.input, limits.message), cut(&turn.answer, limits.message));
    case.id.clone_from(&turn.id);
    case.timestamp = turn.time;
    case.automated = turn.is_automated();
    case.interrupted = turn.interrupted;
    case.has_media = turn.has_media;
    case.working_dir = turn.folder.as_ref().map(|folder| folder.to_string_lossy().into_owned());
    case.token_cost = turn.tokens;
    case.execution_time_ms = turn.duration_ms;
    case.tool_calls = calls(&turn.calls, 1, limits, redactor);
    case.extra.insert("host".into(), chat.host.name().into());
    case.extra.insert("session".into(), chat.name.as_str().into());
    for turn in earlier {
        let said =
            |role, text: &str| skillopt_core::Turn::new(role, cut(text, limits.earlier_message));
        case.context.push(said(Speaker::User, &turn.input));
        // Together, the earlier turns get as much room for their tools as the turn itself.
        let kept = if limits.has_earlier_calls { &turn.calls[..] } else { &[] };
        let tools = calls(kept, earlier.len(), limits, redactor).into_iter();
        case.context.extend(tools.filter(|call| call.loads_skill.is_none()).map(as_context));
        case.context
            .extend((!turn.answer.is_empty()).then(|| said(Speaker::Assistant, &turn.answer)));
    }
    case
}

/// The calls within one of `shares` equal shares of the limits. The longest are cut first, and of
/// too many, those in the middle go, unless they load a skill or the user stepped in.
fn calls(all: &[Call], shares: usize, limits: &Limits, redactor: &Redactor) -> Vec<ToolCall> {
    let half = limits.calls / shares / 2;
    let is_kept = |&(at, call): &(usize, &Call)| {
        at < half
            || at + half >= all.len()
            || call.loads_skill.is_some()
            || call.intervention.is_some()
    };
    let kept: Vec<_> = all.iter().enumerate().filter(is_kept).map(|(_, call)| call).collect();
    // A replay is given the version under test, and must not find another one in the recording.
    let result: fn(&Call) -> &str =
        |call| if call.loads_skill.is_some() { "" } else { &call.result };
    let limit = |text: fn(&Call) -> &str, each: usize, together: usize| {
        if kept.iter().map(|call| text(call).len().min(each)).sum::<usize>() <= together / shares {
            return each;
        }
        let lengths: Vec<_> =
            kept.iter().map(|call| text(call).chars().count().min(each)).collect();
        match lengths.iter().sum::<usize>() > together / shares {
            true => common_limit(&lengths, together / shares).min(each),
            false => each,
        }
    };
    let max_result = limit(result, limits.result, limits.all_results);
    let max_arguments = limit(|call| &call.arguments, limits.arguments, limits.all_arguments);
    let convert = |call: &&Call| {
        let arguments = clip::arguments(&call.arguments, max_arguments, redactor);
        let mut stored =
            ToolCall::new(&call.name, arguments, clip::copy(result(call), max_result, redactor));
        stored.error = call.error;
        stored.loads_skill.clone_from(&call.loads_skill);
        stored.intervention = call.intervention.as_ref().map(|it| {
            Intervention::new(it.kind, clip::copy(&it.words, MAX_INTERVENTION, redactor))
        });
        stored
    };
    kept.iter().map(convert).collect()
}

/// Roughly the memory that `case` takes.
pub(super) fn size(case: &Case) -> usize {
    let texts = [&case.input, &case.output]
        .into_iter()
        .chain(case.context.iter().map(|turn| &turn.content));
    texts.chain(case.tool_calls.iter().map(|call| &call.result)).map(|text| text.len() + 300).sum()
}

fn as_context(call: ToolCall) -> skillopt_core::Turn {
    let mut turn = skillopt_core::Turn::new(Speaker::Tool, call.result);
    turn.extra.insert("name".into(), call.name.into());
    turn.extra.insert("arguments".into(), call.arguments);
    turn.extra.extend(call.error.then(|| ("error".into(), Value::Bool(true))));
    turn.extra.extend(call.intervention.map(|it| ("intervention".into(), json!(it))));
    turn
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_results_give_way_to_short_ones_and_the_ends_stay() {
        let call = |n: usize| Call {
            name: n.to_string(),
            result: if n == 1 { "short".into() } else { "lorem ".repeat(300) },
            loads_skill: (n == 150).then(|| "news".into()),
            ..Call::default()
        };
        let kept = calls(&(0..300).map(call).collect::<Vec<_>>(), 1, &WHOLE, &Redactor::default());
        let names = [99, 100, 101, 200].map(|at| kept[at].name.as_str());
        assert_eq!((kept.len(), names), (201, ["99", "150", "200", "299"]));
        assert_eq!((kept[1].result.as_str(), kept[100].result.as_str()), ("short", ""));
        let total: usize = kept.iter().map(|call| call.result.chars().count()).sum();
        assert!((WHOLE.all_results * 9 / 10..=WHOLE.all_results).contains(&total), "{total}");
    }
}
