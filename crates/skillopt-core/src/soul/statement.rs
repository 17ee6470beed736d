//! Decides what each number in a sentence is about, and whether it makes a usable limit.

use std::ops::Range;

use super::lexer::Sentence;
use super::vocabulary::Token::{self, *};

/// A limit that a sentence states.
#[derive(Debug, Clone, Copy)]
pub enum Limit {
    Cases(usize),
    Drop(f64),
    Rounds(u32),
}

/// Which limit a sentence tries to state.
#[derive(Debug, Clone, Copy)]
pub enum Topic {
    Cases,
    Drop,
    Rounds,
}

/// A limit, or why it cannot be read. The reason completes "…, but".
pub type Reading = Result<Limit, (Topic, &'static str)>;

/// How many tokens away a word can still say something of a number.
const REACH: usize = 60;

/// The limits in `sentence`, each with its line.
pub fn limits(sentence: &Sentence) -> Vec<(usize, Reading)> {
    let tokens = &sentence.tokens;
    let read = |at: usize| {
        let needs_number = sentence.need_a_number.binary_search(&at).is_ok();
        let from = at.saturating_sub(REACH);
        let (sentence, at) = (&tokens[from..tokens.len().min(at + REACH)], at - from);
        if forbids_rounds(sentence, at) {
            return Some(Ok(Limit::Rounds(0)));
        }
        let figure = Figure::at(sentence, at, needs_number)?;
        let judged = |topic, reading: Result<_, _>| Some(reading.map_err(|why| (topic, why)));
        match figure.topic()? {
            Topic::Cases => judged(Topic::Cases, figure.cases()),
            Topic::Drop => judged(Topic::Drop, figure.drop()),
            Topic::Rounds => judged(Topic::Rounds, figure.rounds()),
        }
    };
    (0..tokens.len()).filter_map(|at| Some((sentence.lines[at], read(at)?))).collect()
}

fn has(tokens: &[Token], wanted: &[Token]) -> bool {
    tokens.iter().any(|token| wanted.contains(token))
}

fn is_number(token: &Token) -> bool {
    matches!(token, Number(_) | Vague)
}

/// The tokens around `at`, up to the nearest that `ends` on each side.
fn stretch(tokens: &[Token], at: usize, ends: impl Fn(&Token) -> bool) -> Range<usize> {
    let start = tokens[..at].iter().rposition(&ends).map_or(0, |end| end + 1);
    start..tokens[at + 1..].iter().position(&ends).map_or(tokens.len(), |len| at + 1 + len)
}

/// Whether the token at `at` is the "no" of a plain "no rounds", with no condition on it.
fn forbids_rounds(sentence: &[Token], at: usize) -> bool {
    if sentence[at] != Not {
        return false;
    }
    let part = &sentence[stretch(sentence, at, |token| matches!(token, Comma | Colon))];
    part.iter().all(|token| matches!(token, Not | Optimize | Round | Day | Of))
        && (has(part, &[Round]) || has(part, &[Optimize]) && has(part, &[Day]))
        && !has(sentence, &[If, Period])
}

/// A number, or the place where one is missing, and the words around it.
struct Figure<'a> {
    value: Option<f64>,
    /// Nothing like a number stands here.
    is_missing: bool,
    sentence: &'a [Token],
    clause: &'a [Token],
    /// The clause, and those next to it that have no number of their own.
    context: &'a [Token],
    /// The clause before the number, back to any other number.
    before: &'a [Token],
    /// The clause after the number.
    after: &'a [Token],
}

impl<'a> Figure<'a> {
    fn at(sentence: &'a [Token], at: usize, needs_number: bool) -> Option<Self> {
        let clause = stretch(sentence, at, |token| *token == Comma);
        let after = &sentence[at + 1..clause.end];
        // "At least cases", "最多 轮"
        let lacks_count = needs_number
            && matches!(
                after,
                [Case | Sample | Round | Rollback | Day, ..]
                    | [Replay | Optimize]
                    | [Replay | Optimize, Case | Round | Times | Day, ..]
            );
        let (value, is_missing) = match sentence[at] {
            Number(value) => (Some(value), false),
            Vague => (None, false),
            // "At least lots of cases", "min_cases: ?"
            AtLeast | AtMost | Over | Under | Colon
                if !sentence[clause.clone()].iter().any(is_number)
                    && (lacks_count
                        || sentence[at] != Under
                            && matches!(after.first(), None | Some(Word | Times | Percent))) =>
            {
                (None, true)
            }
            _ => return None,
        };
        let alone = stretch(sentence, at, is_number);
        let commas = || alone.clone().filter(|&index| sentence[index] == Comma);
        let start = if alone.start == 0 { Some(0) } else { commas().next() };
        let end = if alone.end == sentence.len() { Some(alone.end) } else { commas().next_back() };
        let context = start.unwrap_or(at).min(clause.start)..end.unwrap_or(at).max(clause.end);
        Some(Self {
            value,
            is_missing,
            sentence,
            context: &sentence[context],
            before: &sentence[alone.start.max(clause.start)..at + usize::from(is_missing)],
            clause: &sentence[clause],
            after,
        })
    }

    /// Whether the clause says nothing that we do not know.
    fn is_bare(&self) -> bool {
        !has(if self.is_missing { self.before } else { self.clause }, &[Word, OtherTopic])
    }

    /// Whether the number is the value of a name, as in "rounds per day: 3", and counts no noun.
    fn is_value(&self) -> bool {
        if self.is_missing {
            return self.before.ends_with(&[Colon]) && self.is_bare();
        }
        let mut rest = self.after.iter().skip_while(|token| matches!(token, AtLeast | AtMost));
        matches!(rest.next(), None | Some(Colon | Bracket | Day))
    }

    /// What the number counts, and what follows that. `adjectives` unknown words may come between.
    fn unit(&self, adjectives: usize) -> Option<(Token, &'a [Token])> {
        let mut unknown = 0;
        let at = self.after.iter().position(|token| {
            let is_adjective = matches!(token, Word | Skill | Edit);
            unknown += usize::from(is_adjective);
            let describes = is_adjective || matches!(token, AtLeast | AtMost | Of);
            !describes || unknown > adjectives
        })?;
        Some((self.after[at], &self.after[at + 1..]))
    }

    fn topic(&self) -> Option<Topic> {
        let is_bounded = has(self.clause, &[AtLeast, AtMost, Over, Under, Colon]);
        if self.value.is_none() && !is_bounded && !has(self.clause, &[Percent, Day, Replay]) {
            None
        } else if self.is_about_rounds() {
            Some(Topic::Rounds)
        } else if self.is_about_drop() {
            Some(Topic::Drop)
        } else {
            self.is_about_cases().then_some(Topic::Cases)
        }
    }

    fn is_about_cases(&self) -> bool {
        let is_replayed = has(self.context, &[Replay]);
        let is_minimum = has(self.before, &[AtLeast, Under]) || has(self.after, &[AtLeast]);
        let is_edit = has(self.sentence, &[Optimize, Round, EachRound, Rollback, Edit, Skill]);
        let is_ours = is_edit || has(self.sentence, &[Replay]);
        match self.unit(if is_replayed { 4 } else { 1 }) {
            Some((Percent, [Of, Case, ..])) => is_replayed,
            Some((Percent | Period | Round, _)) => false,
            _ if self.is_missing && !self.is_value() && !is_replayed => false,
            Some((Case, _)) => is_replayed || is_minimum && (is_ours || self.is_bare()),
            Some((Sample, _)) if is_replayed => is_minimum || is_edit,
            Some((Sample, _)) => is_minimum && has(self.context, &[Optimize]),
            Some((Replay, _)) => is_minimum,
            Some((Times, _)) => is_minimum && has(self.before, &[Replay]) && self.is_bare(),
            _ if !self.is_value() => false,
            _ if has(self.before, &[Replay]) => is_minimum || has(self.before, &[Case, Sample]),
            _ => has(self.before, &[Case]) && is_minimum && (is_ours || !has(self.before, &[Word])),
        }
    }

    /// "The score stays within 3% of the baseline", "评分保持在基线的 3% 以内".
    fn is_share_of_baseline(&self) -> bool {
        let scores = self.clause.iter().filter(|token| **token == Score).count();
        let is_ours =
            scores > 1 || scores == 1 && has(self.sentence, &[Optimize, Skill, EachRound]);
        let is_of_it = match self.after {
            [Percent] | [Percent, AtMost | AtLeast] => {
                has(self.before, &[Score]) && !has(self.clause, &[Rollback])
            }
            [Percent, Of, Score, ..] | [Percent, Of, Word, Score, ..] => true,
            _ => false,
        };
        is_ours && is_of_it && self.side().is_some() && !has(self.clause, &[Drop, DropTo])
    }

    /// The bound of a share, which in Chinese follows the sign.
    fn side(&self) -> Option<Token> {
        let last = self.after.last().filter(|token| matches!(token, AtMost | AtLeast));
        self.bound().or(last.copied())
    }

    fn is_about_drop(&self) -> bool {
        let is_share =
            matches!(self.after, [Percent, ..]) || self.is_missing && has(self.after, &[Percent]);
        let falls = |tokens| has(tokens, &[Drop, DropTo]);
        let scope = if falls(self.clause) || !self.is_bare() { self.clause } else { self.context };
        let (is_scored, is_undone) = (has(self.context, &[Score]), has(self.context, &[Rollback]));
        if has(scope, &[OtherTopic]) && !is_undone {
            return false;
        }
        let is_named = (falls(self.before) || has(self.before, &[Rollback]))
            && has(self.before, &[AtMost, Score])
            && !has(self.before, &[Word, Under]);
        if is_named && (is_share || self.is_value()) || self.is_share_of_baseline() {
            return true;
        }
        // In "if the disk space drops by 5%, roll back", something else drops.
        let has_other_subject = scope.windows(2).any(|pair| pair[0] == Word && falls(&pair[1..]));
        let is_ours = is_undone && (!has_other_subject || has(self.context, &[Edit, Optimize]));
        if is_share || self.value.is_some_and(|value| value.fract() != 0.0) {
            let counts_other = matches!(self.after.first(), Some(Period | Times));
            return falls(scope) && (is_scored || is_ours) && !counts_other;
        }
        // "Drops by more than 5 points", "by more than a little".
        let lead = self.before.iter().rposition(|token| matches!(token, Drop | DropTo));
        let is_amount = lead.is_some_and(|at| self.before[at + 1..].iter().all(|t| *t == Over));
        is_amount
            && is_scored
            && is_undone
            && matches!(self.after.first(), None | Some(Word | Rollback))
    }

    fn is_about_rounds(&self) -> bool {
        let scope = if self.is_bare() { self.context } else { self.clause };
        let is_ours = has(scope, &[Optimize]) || has(scope, &[Edit]) && has(scope, &[Skill]);
        let is_timed = has(self.context, &[Day, Period]);
        let is_capped = has(self.before, &[AtMost]);
        if has(self.clause, &[OtherTopic]) && !(is_ours && is_timed) {
            return false;
        }
        match self.unit(if self.is_missing { 2 } else { usize::from(is_ours) }) {
            Some((Round, [Of, Word | Sample | Case | Replay, ..])) if !is_ours => false,
            Some((Round, _)) if self.is_missing => is_capped && is_timed,
            Some((Round, _)) if is_timed => {
                is_ours || is_capped || has(self.clause, &[Day]) || self.is_bare()
            }
            Some((Round, _)) => (is_capped || self.value == Some(0.0)) && self.is_bare(),
            Some((Optimize, [Word, ..])) if !is_capped => false,
            Some((Optimize | Day, _)) if self.is_missing && self.is_bare() => {
                is_ours && is_capped && is_timed && !has(self.after, &[Word])
            }
            Some((Optimize, rest)) if !self.is_missing => {
                is_timed || is_capped && rest.starts_with(&[Round]) && self.is_bare()
            }
            // In "report on experiments once a day", something else is done once a day.
            Some((Times, _)) if has(self.clause, &[OtherTopic]) => false,
            Some((Times, _)) if self.is_bare() => {
                is_timed && (is_ours || has(self.before, &[Round]))
            }
            Some((Times, _)) => is_timed && is_ours && (is_capped || !has(self.before, &[Word])),
            _ if !self.is_value() => false,
            _ if has(self.before, &[Round]) => {
                (is_timed || is_capped) && (is_ours || !has(self.before, &[Word]))
            }
            _ => has(self.before, &[Optimize]) && is_timed && (is_capped || self.is_bare()),
        }
    }

    /// The last comparison before the number, turned round if the clause denies it.
    fn bound(&self) -> Option<Token> {
        let is_bound = |token: &&Token| matches!(token, AtLeast | AtMost | Over | Under);
        let bound = self.before.iter().rfind(is_bound).or(self.after.first().filter(is_bound))?;
        Some(match bound {
            Over if has(self.before, &[Not]) => AtMost,
            Under if has(self.before, &[Not]) => AtLeast,
            bound => *bound,
        })
    }

    fn count(&self) -> Result<u32, &'static str> {
        match self.value.ok_or("it does not give one number")? {
            value if value < 0.0 => Err("its number is negative"),
            value if value.fract() != 0.0 => Err("its number is not a whole one"),
            value if value > 1e6 => Err("its number is over a million"),
            value => Ok(value as u32),
        }
    }

    fn cases(&self) -> Result<Limit, &'static str> {
        if self.after.starts_with(&[Percent]) {
            return Err("it gives a share, not a count");
        }
        match (self.bound(), self.count()? as usize) {
            (Some(AtMost), _) => Err("only a minimum can be set"),
            (Some(Over), count) => Ok(Limit::Cases(count + 1)),
            (_, 0) => Err("an edit cannot be proven on no cases"),
            (_, count) => Ok(Limit::Cases(count)),
        }
    }

    fn drop(&self) -> Result<Limit, &'static str> {
        let value = self.value.ok_or("it does not give one number")?;
        let is_level = self.is_share_of_baseline() && self.side() != Some(AtMost);
        if is_level || has(self.before, &[DropTo]) {
            return Err("it gives a level to fall to, not a share to fall by");
        }
        let is_percent = self.after.starts_with(&[Percent]) || has(self.before, &[Percent]);
        if !is_percent && value >= 1.0 {
            return Err("its number is neither a percentage nor a share below 1");
        }
        // Rounded, so that 0.7% is 0.007 and not a hair less.
        let share = (value * if is_percent { 1e7 } else { 1e9 }).round() / 1e9;
        (0.0..=1.0)
            .contains(&share)
            .then_some(Limit::Drop(share))
            .ok_or("it is not from 0% to 100%")
    }

    fn rounds(&self) -> Result<Limit, &'static str> {
        let count = self.count()?;
        let is_time = |token: &&Token| matches!(token, Day | Period);
        let near = self.after.iter().take_while(|token| !matches!(token, Word | Bracket | Colon));
        let time = (self.before.iter().rfind(is_time).filter(|time| **time == Day))
            .or_else(|| near.clone().find(is_time))
            .or_else(|| self.clause.iter().find(is_time))
            .or_else(|| self.context.iter().find(is_time));
        if count > 0 && time != Some(&Day) {
            return Err("rounds can only be limited per day");
        }
        match self.bound() {
            Some(AtLeast) => Err("only a maximum can be set"),
            Some(Under) => Ok(Limit::Rounds(count.saturating_sub(1))),
            _ => Ok(Limit::Rounds(count)),
        }
    }
}
