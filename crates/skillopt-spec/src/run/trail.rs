//! A line for people about each event.

use chrono::{DateTime, Utc};
use serde::Serialize;
use skillopt_store::text::{count, one_line, shorten};

use super::event::{Check, Event, Lookup, Plan, Turn};
use super::record::Record;
use super::state::{State, Transition};
use crate::excerpt::some_of;
use crate::{Evidence, Reason};

/// One thing that happened in a run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TrailEntry {
    /// When.
    pub at: DateTime<Utc>,
    /// The state afterwards.
    pub state: State,
    /// What, in a line.
    pub note: String,
}

/// `record` is the run before the event.
pub(super) fn describe(event: &Event, record: &Record) -> Option<String> {
    let note = match event {
        Event::Started(_) | Event::Calling { .. } | Event::Artefacts { .. } => return None,
        Event::Measured { red, .. } if !red.failed.is_empty() => {
            format!("Red before any change: {}", some_of(&red.names()))
        }
        Event::Measured { tests_owed: 0, .. } => return None,
        Event::Measured { tests_owed, .. } => {
            format!("Counted at least {} before any change", count(*tests_owed, "test"))
        }
        Event::Moved(step) => moved(step.transition(), record),
        Event::Called(Turn { was_cut_off: true, .. }) => "The coding CLI was cut off".into(),
        Event::Called(turn) => {
            turn.trouble.as_ref().map(|trouble| format!("No result: {trouble}"))?
        }
        Event::Kept { files, folder } => {
            format!("Putting back {}, after copying to {}", count(*files, "file"), folder.display())
        }
        Event::Folded { tokens } => {
            format!("Folded a conversation of about {tokens} tokens into a summary")
        }
        Event::Paused { brief, .. } if brief.reason == Reason::Unchecked => {
            format!("Unchecked: {}", brief.cause)
        }
        Event::Paused { brief, .. } => format!("Paused: {}", brief.cause),
        Event::Resumed(resumption) => match &resumption.answer {
            Some(answer) => format!("Resumed with the answer: {answer}"),
            None if resumption.is_approved => "Resumed with approval".into(),
            None => "Resumed".into(),
        },
        Event::Archived { to } => format!("Archived the spec as {}", to.display()),
        Event::Abandoned { .. } if record.is_done() => "Its changes were undone".into(),
        Event::Abandoned { why } => format!("Abandoned: {why}"),
    };
    Some(one_line(&shorten(&note, 400)))
}

fn moved(transition: &Transition, record: &Record) -> String {
    let work = || {
        let turn = record.attempt().turns.last();
        turn.map_or("by hand".into(), |turn| {
            let said =
                if turn.intent.is_empty() { String::new() } else { format!(". {}", turn.intent) };
            format!("{} changed{said}", count(turn.changed_files, "file"))
        })
    };
    match transition {
        Transition::Planned(Plan { steps, lessons, .. }) => {
            let given = lessons.iter().map(|(id, _)| format!(", with {id}"));
            format!("Planned {}{}", count(steps.len(), "step"), given.collect::<String>())
        }
        Transition::Stepped => {
            format!("Step {} of {}: {}", record.steps_done + 1, record.plan.steps.len(), work())
        }
        Transition::Implemented => "All steps are done".into(),
        Transition::Checked(check) => checked(check),
        Transition::LookedUp(lookup) => looked_up(lookup),
        Transition::Repaired => format!("Repair {}: {}", record.repairs() + 1, work()),
        Transition::Finished(summary) => {
            let end =
                if summary.evidence.iter().any(Evidence::is_open) { "Summed up" } else { "Done" };
            match summary.learned.is_empty() {
                true => end.into(),
                false => format!("{end}, and learned {}", summary.learned.join(", ")),
            }
        }
        Transition::Accepted => "Accepted by a person".into(),
    }
}

fn checked(check: &Check) -> String {
    let flaky = if check.verdict.is_flaky { ", though not on every run" } else { "" };
    match check.verdict.failure() {
        Some(failure) if check.is_undone => {
            format!("Undid the repair, because {}", failure.summary)
        }
        Some(failure) => format!("Not done: {}{flaky}", failure.summary),
        None => format!("All checks pass{flaky}"),
    }
}

fn looked_up(lookup: &Lookup) -> String {
    match (&lookup.offer, &lookup.withheld) {
        _ if lookup.is_by_hand => "Checking a person's changes first".into(),
        (Some(offer), _) => format!(
            "Offering {} ({}, similarity {:.2})",
            offer.lesson, offer.standing, offer.similarity
        ),
        (None, Some(lesson)) => {
            format!("{lesson} matches but is on probation, so this repair is unaided")
        }
        (None, None) => format!("No lesson to offer (highest similarity {:.2})", lookup.nearest),
    }
}
