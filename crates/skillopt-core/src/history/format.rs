//! A line of the journal, and the migration of version 1.
//!
//! Version 1 stored a round's sentences, and its edit only as a diff. It is migrated as it is read,
//! so one journal may hold lines of both versions.

use serde::{Deserialize, Serialize, Serializer};
use skillopt_store::journal::Line;

use super::{ChangedLines, Ending, Entry, Finished, Remark};
use crate::{Error, Report, Result};

pub(super) const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct Versioned<T> {
    pub v: u64,
    #[serde(flatten)]
    pub entry: T,
}

/// The entry on a line of any known version. A newer one is an error of the kind `NewerFormat`.
pub(super) fn parse(line: &Line<'_>) -> Result<Entry> {
    let parsed = line.parse::<Versioned<Entry>>();
    let version = parsed.as_ref().map(|it| it.v);
    let version = version.or_else(|_| line.parse::<Versioned<()>>().map(|it| it.v));
    if let Some(newer) = version.ok().filter(|&v| v > FORMAT) {
        return Err(Error::newer_format(newer, FORMAT).at_line(line.number));
    }
    let Versioned { v, mut entry } = parsed?;
    if let Some(round) = entry.event.finished_mut() {
        if v < FORMAT {
            migrate_from_v1(round);
        }
        round.put_in_words();
    }
    Ok(entry)
}

fn migrate_from_v1(round: &mut Finished) {
    let Report { summary, hint, notes, diff, .. } = &round.report;
    round.ending = Ending::Worded { summary: summary.clone(), hint: hint.clone() };
    round.remarks = notes.iter().cloned().map(Remark::Text).collect();
    let lines = diff.iter().flat_map(|diff| diff.lines());
    let marked = |mark| lines.clone().filter_map(move |line| line.strip_prefix(mark));
    round.change = ChangedLines::new(marked('+'), marked('-'));
}

/// Stores a report without what [`Finished::put_in_words`] makes again.
pub(super) fn without_words<S: Serializer>(report: &Report, out: S) -> Result<S::Ok, S::Error> {
    let mut fields = serde_json::to_value(report).map_err(serde::ser::Error::custom)?;
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, _| !["summary", "hint", "notes", "error"].contains(&name.as_str()));
    }
    fields.serialize(out)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::history::Event;

    fn read(stored: &Value) -> Entry {
        parse(&Line { number: 1, bytes: Some(stored.to_string().as_bytes()) }).unwrap()
    }

    fn rewritten(entry: &Entry) -> Value {
        json!(Versioned { v: FORMAT, entry })
    }

    #[test]
    fn a_round_of_version_1_keeps_its_words_and_gains_its_changed_lines() {
        let round = json!({
            "event": "finished", "skill": "news", "round": 2, "outcome": "staged",
            "reason": "better", "summary": "Staged for review: the edit helps.",
            "hint": "accept it", "notes": ["It is not live yet."],
            "diff": "@@ -1,3 +1,4 @@\n 1. Read.\n-2. Sum up.\n-- Shout.\n+2. Cite.\n+\n+3. Sum up.\n",
        });
        let at = "2026-12-30T01:02:37.009Z";
        let mut finished = round.clone();
        (finished["v"], finished["at"]) = (1.into(), at.into());
        let intent = json!({"v": 1, "at": at, "event": "writing", "version": "a", "then": round});
        for old in [finished, intent] {
            // Deleting a case stores a line again, as version 2.
            for mut entry in [read(&old), read(&rewritten(&read(&old)))] {
                let Finished { report, change, .. } = entry.event.finished_mut().unwrap();
                assert_eq!((&*change.added, &*change.removed), ("2. Cite.", "- Shout."));
                for field in ["summary", "hint", "notes", "diff", "outcome"] {
                    assert_eq!(json!(report)[field], round[field]);
                }
            }
        }
    }

    #[test]
    fn a_round_is_stored_without_sentences_and_read_with_them() {
        let entry = read(&json!({
            "v": 2, "at": "2027-01-01T00:00:00Z", "event": "finished", "skill": "news", "round": 3,
            "outcome": "staged", "reason": "better", "baseline_score": 0.25, "candidate_score": 1.0,
            "interval": [0.5, 0.9], "cases": 12, "remarks": [{"staged": "review_mode"}],
            "ending": {
                "kind": "gated", "found": "gain", "is_stepwise": true, "has_need": true,
                "has_tests": false, "not_reproduced": false,
            },
        }));
        let Event::Finished(round) = &entry.event else { panic!("{entry:?}") };
        let Report { summary, hint, notes, .. } = &round.report;
        assert!(summary.starts_with("Staged for review: the edit gives a better next step"));
        assert!(summary.contains("from 0.25 to 1.00 on 12 real cases"), "{summary}");
        assert!(hint.as_ref().unwrap().contains("skillopt accept news"));
        assert_eq!(notes, &["It is not live yet, because the mode is `review`."]);
        let stored = rewritten(&entry);
        assert_eq!(["summary", "hint", "notes"].map(|field| stored.get(field)), [None; 3]);
    }
}
