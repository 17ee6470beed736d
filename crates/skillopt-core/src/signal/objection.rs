//! Tells an objection to the agent's work from the next job, by the grammar of the message.
//!
//! People seldom tell a working agent that it is wrong. They say what they see, or what they want
//! in its place. No one sign of that is proof, so the signs are added up.

use super::cues::Cue;
use super::prose::{Clause, Prose};

/// The weight from which a message objects. A statement that denies something just reaches it.
const ENOUGH: i32 = 4;

/// An objection starts within so many words. What comes later gives details.
const OPENING_WORDS: usize = 25;

/// A message of at most so many words has no room for a matter of its own.
const BRIEF: usize = 15;

/// The longer a message, the likelier it is to set out a job or to pass on a review.
const LONG: usize = 40;
const VERY_LONG: usize = 60;

/// Each sign with its weight in an opening statement, in an order or a question or after one, and
/// in a message that is pleased throughout. A sign counts once.
const SIGNS: [(Cue, [i32; 3]); 7] = [
    (Cue::Negates, [3, 1, 1]),
    (Cue::Disparages, [3, 1, 1]),
    (Cue::Persists, [3, 0, 0]),
    (Cue::Expects, [3, 0, 0]),
    (Cue::Retracts, [4, 1, 4]),
    (Cue::Confronts, [4, 4, 4]),
    (Cue::Replaces, [3, 3, 3]),
];

/// What a clause does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mood {
    Statement,
    Order,
    Question,
}

impl Mood {
    fn of(clause: &Clause) -> Self {
        let says = |cue: Cue| cue.is_in(&clause.text);
        if says(Cue::Confronts) {
            Self::Statement
        } else if clause.is_inquiry() {
            Self::Question
        } else if (says(Cue::Asks) || says(Cue::Proposes)) && !says(Cue::Retracts) {
            Self::Order
        } else if clause.end == '?' && !says(Cue::Describes) {
            Self::Question
        } else {
            Self::Statement
        }
    }
}

/// Whether a message speaks against what the agent has just done.
pub(super) fn objects(prose: &Prose) -> bool {
    opening_weight(prose) + shape_weight(prose) >= ENOUGH
}

/// The weight of what the first clauses say.
fn opening_weight(prose: &Prose) -> i32 {
    let mut weights = [0; SIGNS.len()];
    let [mut describes, mut approved, mut concedes] = [false; 3];
    let (mut words, mut states) = (0, true);
    // "Thanks, it doesn't crash now" denies a fault.
    let is_pleased =
        (prose.says(Cue::Thanks) || prose.says(Cue::Praises)) && !prose.says(Cue::Contrasts);
    for clause in &prose.clauses {
        if words > OPENING_WORDS {
            break;
        }
        words += clause.length();
        // After an order or a question, a denial describes the new job.
        states &= Mood::of(clause) == Mood::Statement;
        let claim = Cue::Supposes.cut(&clause.text);
        for (weight, &(cue, [stated, otherwise, pleased])) in weights.iter_mut().zip(&SIGNS) {
            if cue.is_in(claim) {
                let plain = if states { stated } else { otherwise };
                *weight = (*weight).max(if is_pleased { plain.min(pleased) } else { plain });
            }
        }
        describes |= states && Cue::Describes.is_in(claim);
        // "Nice, but" takes back what it gave.
        approved |= Cue::Approves.is_in(Cue::Contrasts.cut(claim));
        concedes |= states && approved && Cue::Contrasts.is_in(claim);
    }
    weights.iter().sum::<i32>() + i32::from(describes) + 2 * i32::from(concedes)
}

/// The weight of how the whole message is built.
fn shape_weight(prose: &Prose) -> i32 {
    let words: usize = prose.clauses.iter().map(Clause::length).sum();
    let wonders = prose.clauses.iter().any(|c| c.end == '?' && Mood::of(c) != Mood::Order);
    // "Option 2 does not work" chooses nothing.
    let assents = |c: &Clause| Cue::Agrees.is_in(&c.text) && !Cue::Negates.is_in(&c.text);
    let weights = [
        (prose.opens_with(Cue::Balks), 1),
        (words <= BRIEF && !wonders, 1),
        (prose.opens_with(Cue::Adds), -1),
        (words > LONG, -1),
        (words > VERY_LONG, -1),
        (wonders, -1),
        (prose.clauses.iter().any(Clause::is_inquiry), -2),
        // Output is pasted because the agent needs to see it.
        (prose.has_paste || prose.has_error, -3),
        (prose.clauses.first().is_some_and(assents) && !prose.says(Cue::Contrasts), -3),
    ];
    weights.into_iter().filter_map(|(holds, weight)| holds.then_some(weight)).sum()
}
