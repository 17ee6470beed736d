//! A turn that an agent recorded of itself, and that an import has brought in too, counts once.

use std::collections::HashMap;

use chrono::TimeDelta;
use skillopt_store::text::{digest, words};

use super::Case;

/// A host's transcript may give its times in another zone.
const SAME_TURN: TimeDelta = TimeDelta::days(1);

/// Identifies the user's words, however the agent has punctuated them.
pub(super) fn asked(case: &Case) -> String {
    super::of_stub(case, "asked").unwrap_or_else(|| digest(words(&case.input)))
}

/// Leaves the transcript's account of such a turn.
pub(super) fn drop_retold(cases: &mut Vec<Case>) {
    let is_hearsay = |case: &Case| case.extra.contains_key(Case::RECORDED_BY_AGENT);
    if !cases.iter().any(is_hearsay) {
        return;
    }
    let mut times = HashMap::<_, Vec<_>>::new();
    for case in cases.iter().filter(|case| !is_hearsay(case)) {
        times.entry(asked(case)).or_default().extend(case.timestamp);
    }
    let is_retold = |case: &Case| {
        let mut others = times.get(&asked(case)).into_iter().flatten();
        others.any(|&at| case.timestamp.is_some_and(|own| (own - at).abs() <= SAME_TURN))
    };
    cases.retain(|case| !(is_hearsay(case) && is_retold(case)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_account_goes_if_the_transcript_has_that_turn() {
        let case = |id: &str, input, day: i64| {
            let mut case = Case::new(input, id);
            (case.id, case.timestamp) =
                (id.into(), chrono::DateTime::from_timestamp(day * 86_400, 0));
            case.extra.extend(
                id.starts_with("told").then(|| (Case::RECORDED_BY_AGENT.into(), true.into())),
            );
            case
        };
        let mut cases = vec![
            case("told", "Brief me.", 1),
            case("read", "brief me", 1),
            case("told later", "Brief me.", 5),
            case("told else", "Any mail?", 1),
        ];
        drop_retold(&mut cases);
        assert_eq!(
            cases.iter().map(|it| &*it.id).collect::<Vec<_>>(),
            ["read", "told later", "told else"]
        );
    }
}
