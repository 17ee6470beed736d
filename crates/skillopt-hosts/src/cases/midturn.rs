//! Labels a case by what its user said while the agent was at work.

use skillopt_core::signal::{Exchange, classify};
use skillopt_core::{Case, InterventionKind, Signal, SignalSource};

/// Makes a typed refusal or a correction in mid-turn the reaction to `case`, in place of the next
/// message: by then the agent has usually made up for it, and is thanked. What was said before
/// `skill` was loaded does not count against it.
pub fn label_by_interventions(case: &mut Case, skill: Option<&str>) {
    if case.automated {
        return;
    }
    let calls = &case.tool_calls;
    let load =
        calls.iter().position(|call| skill.is_some() && call.loads_skill.as_deref() == skill);
    let (mut objections, mut is_sure) = (Vec::<&str>::new(), false);
    for said in calls[load.unwrap_or(0)..].iter().filter_map(|call| call.intervention.as_ref()) {
        if said.words.is_empty() || objections.contains(&&*said.words) {
            continue;
        }
        let reading = classify(&Exchange::new(&case.input, "", &said.words));
        let is_refusal = said.kind == InterventionKind::Refusal && !reading.excuses();
        if is_refusal || reading.signal == Some(Signal::Negative) {
            objections.push(&said.words);
            is_sure |= is_refusal || reading.sure;
        }
    }
    let has_plainer =
        case.user_followup.is_some() && case.is_complaint() && case.signal_source.is_none();
    if !objections.is_empty() && (is_sure || !has_plainer) {
        case.user_followup = Some(objections.join("\n\n"));
        case.user_signal = Some(Signal::Negative);
        case.signal_source = (!is_sure).then_some(SignalSource::Guess);
    }
}
