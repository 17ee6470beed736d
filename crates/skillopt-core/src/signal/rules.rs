//! Weighs the cues in a message against each other and against the exchange.

use std::cell::OnceCell;

use super::context::Question;
use super::cues::Cue;
use super::prose::Prose;
use super::{Exchange, Reading};
use crate::Signal;

/// A message of at most so many words leans on what went before.
const SHORT: usize = 8;

/// A message of more words than this describes a matter of its own.
const LONG: usize = 40;

/// The share of topic words in common from which two messages have one topic.
const SAME_TOPIC: f64 = 0.4;

/// A next message in English or Chinese, with its exchange.
pub(super) struct Message<'a> {
    exchange: &'a Exchange<'a>,
    prose: Prose,
    question: Option<Question>,
    overlap: OnceCell<f64>,
}

impl<'a> Message<'a> {
    pub(super) fn new(exchange: &'a Exchange<'a>, prose: Prose) -> Self {
        let prose = prose.without_harmless();
        Self { exchange, prose, question: exchange.question(), overlap: OnceCell::new() }
    }

    /// The first of these that applies decides.
    pub(super) fn read(&self) -> Reading {
        (self.repeat())
            .or_else(|| self.complaint())
            .or_else(|| self.rule())
            .or_else(|| self.praise())
            .or_else(|| self.reply())
            .unwrap_or_else(|| self.rest())
    }

    fn repeat(&self) -> Option<Reading> {
        let routine = [Cue::Continues, Cue::Agrees, Cue::Thanks, Cue::Declines];
        let is_routine = || self.is_short() && routine.iter().any(|&cue| self.prose.says(cue));
        // "Status?" is asked again and again, and "run the tests" may be.
        let length = self.prose.length();
        let repeated = length > 1 && self.exchange.is_repeat() && !is_routine();
        repeated.then(|| Reading::same_task(Signal::Negative, length > 4))
    }

    fn complaint(&self) -> Option<Reading> {
        let claims: Vec<_> =
            self.prose.clauses.iter().map(|c| Cue::Supposes.cut(&c.text)).collect();
        let says = |cue: Cue| claims.iter().any(|claim| cue.is_in(claim));
        let negative = |sure| Some(Reading::same_task(Signal::Negative, sure));

        if self.prose.says(Cue::Owns) {
            return self.own_mistake(says(Cue::Rejects));
        }
        if says(Cue::Rejects) {
            return negative(!self.prose.says(Cue::Praises) && !self.prose.says(Cue::Turns));
        }
        if self.prose.says(Cue::Turns) || self.prose.says(Cue::Rules) {
            return None;
        }
        if self.prose.opens_with(Cue::Declines) {
            match self.question {
                Some(Question::Check) => return negative(true),
                None if !self.is_content() => return negative(false),
                _ => {}
            }
        }
        if self.prose.opens_with(Cue::Apologises) && !says(Cue::Faults) {
            return None;
        }
        let stated = || claims.iter().filter(|claim| !Cue::Asks.is_in(claim));
        let faults = || stated().any(|claim| Cue::Faults.is_in(claim)) && self.is_about_answer();
        let denies = || stated().any(|claim| Cue::Denies.is_in(claim)) && self.is_rebuttal();
        if says(Cue::Doubts) || faults() || denies() { negative(false) } else { None }
    }

    /// The answer is not to blame, so what counts is whether the user needs another.
    fn own_mistake(&self, also_rejects: bool) -> Option<Reading> {
        (!self.is_content()).then(|| Reading::same_task(Signal::FollowUpQuestion, !also_rejects))
    }

    fn rule(&self) -> Option<Reading> {
        let Some(at) = self.prose.clauses.iter().position(|c| Cue::Keeps.is_in(&c.text)) else {
            let rule = self.prose.says(Cue::Rules);
            return rule.then(|| Reading::same_task(Signal::FollowUpQuestion, true));
        };
        // "Remember this" is said of the answer, unless the thing to remember follows.
        let polite = |text: &str| Cue::Thanks.is_in(text) || Cue::Praises.is_in(text);
        let after = &self.prose.clauses[at + 1..];
        let more: Vec<_> =
            after.iter().filter(|c| !polite(&c.text) && !Cue::Keeps.is_in(&c.text)).collect();
        let is_rule = self.prose.clauses[at].end == ':'
            || more.iter().any(|clause| Cue::Rules.is_in(&clause.text));
        Some(match more.first() {
            None => Reading::new_task(Signal::Praise, true),
            Some(next) if !is_rule && Cue::Asks.is_in(&next.text) => {
                Reading { signal: Some(Signal::Praise), sure: false, same_task: self.wants_more() }
            }
            Some(_) => Reading::same_task(Signal::FollowUpQuestion, is_rule),
        })
    }

    fn praise(&self) -> Option<Reading> {
        let praises = |text| Cue::Praises.is_in(Cue::Supposes.cut(text)) && !Cue::Asks.is_in(text);
        let mut statements = self.prose.clauses.iter().filter(|clause| clause.end != '?');
        statements.any(|clause| praises(&clause.text)).then(|| Reading {
            signal: Some(Signal::Praise),
            sure: self.is_short() || self.prose.opens_with(Cue::Praises),
            same_task: !self.prose.says(Cue::Turns) && (self.wants_more() || self.takes_offer()),
        })
    }

    /// A reply to the agent's own question.
    fn reply(&self) -> Option<Reading> {
        let real = self.question? == Question::Real;
        let plain = [Cue::Agrees, Cue::Declines].iter().any(|&cue| self.prose.opens_with(cue));
        if plain || self.takes_offer() {
            let sure = self.prose.length() <= 4;
            return Some(Reading { signal: Some(Signal::Satisfied), sure, same_task: real });
        }
        let other = [Cue::Asks, Cue::Turns, Cue::Thanks].iter().any(|&cue| self.prose.says(cue));
        (real && !other).then(|| Reading::same_task(Signal::FollowUpQuestion, false))
    }

    fn rest(&self) -> Reading {
        let says = |cue| self.prose.says(cue);
        if says(Cue::Turns) {
            Reading::new_task(Signal::Satisfied, true)
        } else if self.wants_more() {
            Reading::same_task(Signal::FollowUpQuestion, self.prose.length() <= 2 * SHORT)
        } else if self.only_thanks() {
            Reading::new_task(Signal::Satisfied, true)
        } else if self.is_short() && self.prose.opens_with(Cue::Agrees) {
            Reading::same_task(Signal::Satisfied, false)
        } else if self.goes_on() {
            Reading::same_task(Signal::FollowUpQuestion, false)
        } else {
            let sure = self.prose.opens_with(Cue::Asks) && self.overlap() == 0.0;
            Reading::new_task(Signal::Satisfied, sure)
        }
    }

    fn is_short(&self) -> bool {
        self.prose.length() <= SHORT
    }

    fn overlap(&self) -> f64 {
        *self.overlap.get_or_init(|| self.exchange.overlap(&self.prose))
    }

    fn is_content(&self) -> bool {
        let pleased = self.prose.says(Cue::Thanks) || self.prose.says(Cue::Praises);
        pleased && !self.wants_more()
    }

    fn only_thanks(&self) -> bool {
        let asks = self.prose.is_question() || self.prose.says(Cue::Asks);
        self.is_short() && !asks && self.prose.says(Cue::Thanks)
    }

    fn wants_more(&self) -> bool {
        self.prose.says(Cue::Extends) || self.prose.says(Cue::Continues)
    }

    fn takes_offer(&self) -> bool {
        self.question == Some(Question::Real) && self.prose.says(Cue::Agrees)
    }

    /// Whether a fault that the message names lies in the answer rather than elsewhere.
    fn is_about_answer(&self) -> bool {
        let tied = || self.prose.says(Cue::Refers) || self.overlap() >= SAME_TOPIC / 2.0;
        // In a long message or among pasted material, the fault is as likely to be in that.
        let buried = self.prose.length() > if self.prose.has_paste { 2 * SHORT } else { LONG };
        // A pasted error may be a complaint, or what the agent needed to see: `goes_on` has it.
        !buried && !self.prose.has_error && (self.prose.length() <= 5 || tied())
    }

    /// Whether the message is a brief statement in the answer's own terms.
    fn is_rebuttal(&self) -> bool {
        let asks = self.prose.is_question() || self.prose.says(Cue::Asks);
        let brief = self.prose.length() <= LONG && !self.prose.has_paste;
        let expected = self.question == Some(Question::Real) || self.prose.has_error;
        let objects = || self.prose.opens_with(Cue::Joins) || self.prose.says(Cue::Refers);
        let needed = if objects() { SAME_TOPIC / 2.0 } else { SAME_TOPIC };
        brief && !asks && !expected && !self.is_content() && self.overlap() >= needed
    }

    /// Whether a message with no plainer cue stays on the subject.
    fn goes_on(&self) -> bool {
        let leans = self.prose.says(Cue::Refers) && !self.prose.says(Cue::Presents);
        (self.prose.has_error && self.exchange.gave_code())
            || self.prose.opens_with(Cue::Joins)
            || (leans && (self.is_short() || self.overlap() >= SAME_TOPIC / 2.0))
            || self.overlap() >= SAME_TOPIC
    }
}
