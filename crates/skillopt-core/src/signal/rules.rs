//! Weighs the cues in a message against each other and against the exchange.

use std::cell::OnceCell;

use skillopt_eval::case::Signal;
use skillopt_store::text;

use super::context::Question;
use super::cues::Cue;
use super::prose::{Clause, Prose};
use super::{Exchange, Reading, objection};

/// A message of at most so many words leans on what went before.
const SHORT: usize = 8;

/// A message of more words than this describes a matter of its own.
const LONG: usize = 40;

/// An objection comes first. Later clauses give the details of whatever is asked for.
const OPENING_CLAUSES: usize = 4;

/// The share of topic words in common from which two messages have one topic.
const SAME_TOPIC: f64 = 0.4;

/// A next message in English or Chinese, with its exchange.
pub(super) struct Message<'a> {
    exchange: &'a Exchange<'a>,
    prose: Prose,
    question: Option<Question>,
    overlap: OnceCell<f64>,
    worked: OnceCell<bool>,
}

impl<'a> Message<'a> {
    pub(super) fn new(exchange: &'a Exchange<'a>, prose: Prose) -> Self {
        let prose = prose.without_harmless();
        let (overlap, worked) = Default::default();
        Self { exchange, prose, question: exchange.question(), overlap, worked }
    }

    /// The first of these that applies decides.
    pub(super) fn read(&self) -> Reading {
        let reading = (self.repeat())
            .or_else(|| self.complaint())
            .or_else(|| self.rule())
            .or_else(|| self.praise())
            .or_else(|| self.reply())
            .unwrap_or_else(|| self.rest());
        let is_negative = reading.signal == Some(Signal::Negative);
        let is_order = |c: &Clause| c.end != '?' && Cue::Asks.is_in(&c.text);
        Reading {
            lasting: self.is_lasting(),
            blames_agent: is_negative && self.prose.says(Cue::Blames),
            answers_agent: reading.same_task && self.question == Some(Question::Real),
            asks_for_work: self.prose.clauses.iter().any(is_order),
            ..reading
        }
    }

    fn is_lasting(&self) -> bool {
        let lasts = |clause: &Clause| clause.end != '?' && Cue::Lasts.is_in(&clause.text);
        self.gives_rule() || self.prose.clauses.iter().any(|c| lasts(c) && !is_thanks(c))
    }

    /// "Never mind" is no rule.
    fn gives_rule(&self) -> bool {
        self.prose.clauses.iter().any(|c| Cue::Rules.is_in(&c.text) && !is_thanks(c))
    }

    fn repeat(&self) -> Option<Reading> {
        let routine = [Cue::Continues, Cue::Agrees, Cue::Thanks, Cue::Declines];
        let is_routine = || self.is_short() && routine.iter().any(|&cue| self.prose.says(cue));
        // "Status?" is asked again and again, and "run the tests" may be.
        let length = self.prose.length();
        let repeated = length > 1 && self.exchange.is_repeat() && !is_routine();
        // A working agent is also sent a message again after a stop or a dropped connection.
        repeated.then(|| Reading::same_task(Signal::Negative, length > 4 && !self.worked()))
    }

    fn complaint(&self) -> Option<Reading> {
        // What comes late in a long message to a working agent is likely to be pasted, or details.
        let is_bulky = self.prose.has_paste || self.prose.length() > LONG;
        let own = if is_bulky && self.worked() { OPENING_CLAUSES } else { usize::MAX };
        let claims: Vec<_> =
            self.prose.clauses.iter().take(own).map(|c| Cue::Supposes.cut(&c.text)).collect();
        let says = |cue: Cue| claims.iter().any(|claim| cue.is_in(claim));
        let negative = |sure| Some(Reading::same_task(Signal::Negative, sure));

        if self.prose.says(Cue::Owns) {
            let mut others = claims.iter().filter(|claim| !Cue::Owns.is_in(claim));
            return self.own_mistake(others.any(|claim| Cue::Rejects.is_in(claim)));
        }
        if let Some(at) = claims.iter().position(|claim| Cue::Rejects.is_in(claim)) {
            let is_mixed = self.prose.says(Cue::Praises)
                || self.prose.says(Cue::Turns)
                || self.prose.opens_with(Cue::Agrees);
            return negative(!is_mixed && at < OPENING_CLAUSES);
        }
        if self.prose.says(Cue::Turns) || self.prose.says(Cue::Rules) {
            return None;
        }
        if self.prose.opens_with(Cue::Declines) {
            match self.question {
                Some(Question::Check) => return negative(true),
                None if !self.is_content() => return negative(false),
                Some(Question::Real) if self.redirects() => return negative(false),
                _ => {}
            }
        }
        if self.prose.opens_with(Cue::Apologises) && !says(Cue::Faults) {
            // "Sorry, I meant Monday" owns a mistake, unless the apology is only politeness.
            return says(Cue::Doubts).then(|| self.own_mistake(true)).flatten();
        }
        // To a working agent, a doubt that is late, in an order or beside a question is a job.
        let doubts = |claim: &&str| Cue::Doubts.is_in(claim) && !Cue::Proposes.is_in(claim);
        let opens = || claims.iter().take(2).any(doubts);
        if says(Cue::Doubts) && (!self.worked() || (opens() && !self.is_inquiry())) {
            return negative(false);
        }
        let statements = self.prose.clauses.iter().zip(&claims).filter(|(c, _)| !c.is_inquiry());
        let stated = || statements.clone().map(|it| it.1).filter(|claim| !Cue::Asks.is_in(claim));
        let faults = || stated().any(|claim| Cue::Faults.is_in(claim)) && self.is_about_answer();
        let denies = || stated().any(|claim| Cue::Denies.is_in(claim)) && self.is_rebuttal();
        // A working agent is told of failing tests and the like all day, and is not their cause.
        // An objection needs no word in common with its answer, since the user sees the result.
        let is_english = !self.prose.chars().any(text::is_han);
        let is_complaint = match self.worked() {
            true => objection::objects(&self.prose) || (!is_english && (faults() || denies())),
            false => faults() || denies(),
        };
        if is_complaint { negative(false) } else { None }
    }

    fn worked(&self) -> bool {
        *self.worked.get_or_init(|| self.exchange.agent_worked())
    }

    /// Whether the user wants to know something, and says the rest to explain the question.
    fn is_inquiry(&self) -> bool {
        self.prose.clauses.iter().any(Clause::is_inquiry)
    }

    /// Whether a "no" to the agent's offer goes on to say what it should have offered.
    fn redirects(&self) -> bool {
        self.prose.length() > 4 && !self.is_content()
    }

    /// The answer is not to blame, and was no success either unless the user says so.
    fn own_mistake(&self, may_reject: bool) -> Option<Reading> {
        let says_so = self.is_content() && (self.only_thanks() || self.prose.says(Cue::Praises));
        (!says_so).then(|| Reading { same_task: true, ..Reading::unlabelled(!may_reject) })
    }

    fn rule(&self) -> Option<Reading> {
        let Some(at) = self.prose.clauses.iter().position(|c| Cue::Keeps.is_in(&c.text)) else {
            return self.gives_rule().then(|| Reading::same_task(Signal::FollowUpQuestion, true));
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
                Reading { same_task: self.wants_more(), ..Reading::new_task(Signal::Praise, false) }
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
            ..Reading::default()
        })
    }

    /// A reply to the agent's own question.
    fn reply(&self) -> Option<Reading> {
        let real = self.question? == Question::Real;
        let plain = [Cue::Agrees, Cue::Declines].iter().any(|&cue| self.prose.opens_with(cue));
        if plain || self.takes_offer() {
            let sure = self.prose.length() <= 4;
            return Some(Reading { same_task: real, ..Reading::new_task(Signal::Satisfied, sure) });
        }
        let other = [Cue::Asks, Cue::Turns, Cue::Thanks].iter().any(|&cue| self.prose.says(cue));
        (real && !other).then(|| Reading::same_task(Signal::FollowUpQuestion, false))
    }

    fn rest(&self) -> Reading {
        let says = |cue| self.prose.says(cue);
        if says(Cue::Turns) {
            Reading::new_task(Signal::Satisfied, true)
        } else if self.wants_more() {
            // "Go on" may find nothing lacking.
            let sure = says(Cue::Extends) && self.prose.length() <= 2 * SHORT;
            Reading::same_task(Signal::FollowUpQuestion, sure)
        } else if self.only_thanks() {
            Reading::new_task(Signal::Satisfied, true)
        } else if self.is_short() && self.prose.opens_with(Cue::Agrees) {
            Reading::same_task(Signal::Satisfied, false)
        } else if self.goes_on() {
            Reading::same_task(Signal::FollowUpQuestion, false)
        } else {
            // A question may hint at what the answer lacked, and then shares no word with it.
            let is_order = self.prose.opens_with(Cue::Asks) && !self.is_inquiry();
            let sure = is_order && self.overlap() == 0.0;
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

fn is_thanks(clause: &Clause) -> bool {
    Cue::Thanks.is_in(&clause.text)
}
