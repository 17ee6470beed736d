//! The step of a case at which a text matters, and where a replay therefore starts.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use skillopt_store::text::words;

use crate::action::{actions, does, is_change};
use crate::case::{Case, Speaker, ToolCall};
use crate::effect::text_of;

/// A text this long does not come up twice by chance.
pub(crate) const TELLING_CHARS: usize = 24;
/// With one of these words, a line speaks of the final answer.
const ANSWER_WORDS: [&str; 8] =
    ["answer", "reply", "respond", "response", "summary", "report", "答", "复"];

/// A kind of step that many cases have.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The final answer.
    Answer,
    /// A tool call with this [action](crate::action).
    Call(String),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Answer => "final answer",
            Self::Call(action) => action,
        })
    }
}

/// A case, and the point from which it is replayed.
#[derive(Debug, Clone, Copy)]
pub struct Cut<'a> {
    /// The case.
    pub case: &'a Case,
    /// So many of its calls lie in the past. `None` replays it whole, from the request.
    pub(crate) at: Option<usize>,
    /// The step that is under test. The replay ends once it is taken.
    pub(crate) until: Option<&'a Step>,
    /// Whether its past gets several times the usual room.
    pub(crate) is_detailed: bool,
}

/// What decides where cases are cut.
#[derive(Debug, Clone, Copy)]
pub enum Focus<'a> {
    /// The step that a finding names.
    Step(&'a Step),
    /// The steps that the lines which differ between these texts speak of.
    Change([&'a str; 2]),
}

/// In how many tasks each action occurs, and each of its beginnings.
pub struct Steps(HashMap<String, usize>);

impl Steps {
    /// Counts the actions of `cases`.
    pub fn of(cases: &[Case]) -> Self {
        let mut seen = HashSet::new();
        for case in cases {
            for action in case.tool_calls.iter().flat_map(actions) {
                seen.extend(beginnings(&action).map(|start| (start.to_owned(), case.task())));
            }
        }
        let mut tasks = HashMap::new();
        seen.into_iter().for_each(|(action, _)| *tasks.entry(action).or_default() += 1);
        Self(tasks)
    }

    /// The step of `action`, as narrow as other tasks bear out. A word after a program may be a
    /// subcommand or a file's name, and only a subcommand recurs.
    pub fn step(&self, action: &str) -> Step {
        let recurs = |(more, start): &(usize, &str)| *more == 0 || self.0.get(*start) > Some(more);
        let narrowest = beginnings(action).enumerate().take_while(recurs).last();
        Step::Call(narrowest.map_or(action, |(_, start)| start).into())
    }
}

/// `git`, `git push` and `git push origin`, for the last of these.
fn beginnings(action: &str) -> impl Iterator<Item = &str> {
    action.match_indices(' ').map(|(at, _)| &action[..at]).chain([action])
}

impl Step {
    pub(crate) fn is_taken_by(&self, call: &ToolCall) -> bool {
        matches!(self, Self::Call(action) if does(call, action))
    }

    /// The case just before it first takes this step, if it does.
    pub fn first_in<'a>(&'a self, case: &'a Case) -> Option<Cut<'a>> {
        self.cuts(case).next()
    }

    /// The case just before it last takes this step, up to and with the call `limit`.
    pub fn last_in<'a>(&'a self, case: &'a Case, limit: Option<usize>) -> Option<Cut<'a>> {
        let is_in_time = |cut: &Cut<'_>| limit.is_none() || cut.at <= limit;
        self.cuts(case).filter(|cut| *self == Self::Answer || is_in_time(cut)).last()
    }

    /// Each time that the case takes this step.
    pub fn cuts<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = Cut<'a>> {
        let calls = own_calls(case).filter(|(_, call)| self.is_taken_by(call));
        let calls =
            calls.map(|(at, _)| Cut { case, at: Some(at), until: Some(self), is_detailed: false });
        calls.chain((*self == Self::Answer && has_answer(case)).then(|| Cut::answer(case)))
    }
}

/// The calls that a case made with its skill in view, and their indices.
pub fn own_calls(case: &Case) -> impl DoubleEndedIterator<Item = (usize, &ToolCall)> {
    let name = case.skill.as_deref().and_then(|name| name.rsplit('/').next());
    let loads = |call: &ToolCall| name.is_some() && call.loads_skill.as_deref() == name;
    let start = case.tool_calls.iter().position(loads).unwrap_or(0);
    case.tool_calls.iter().enumerate().skip(start).filter(|(_, call)| call.loads_skill.is_none())
}

/// A turn that was stopped in mid-work never came to its answer. A test has none recorded.
fn has_answer(case: &Case) -> bool {
    !case.output.trim().is_empty() || own_calls(case).next().is_none()
}

/// Whether the call sends or stores the case's answer, which a replay must then not see.
pub(crate) fn delivers_answer(call: &ToolCall, case: &Case) -> bool {
    let answer = case.output.trim();
    answer.chars().count() >= TELLING_CHARS && text_of(&call.arguments).contains(answer)
}

impl<'a> Cut<'a> {
    /// The same cut with more of its past, for the few replays that must meet a fault's cause.
    #[must_use]
    pub fn in_detail(self) -> Self {
        Self { is_detailed: true, ..self }
    }

    /// The whole case, from its request.
    pub fn whole(case: &'a Case) -> Self {
        Self { case, at: None, until: None, is_detailed: false }
    }

    /// Just before the call with this index.
    pub fn before(case: &'a Case, call: usize) -> Self {
        Self { case, at: Some(call.min(case.tool_calls.len())), until: None, is_detailed: false }
    }

    /// Just before the final answer. A case without tools is replayed whole.
    pub fn answer(case: &'a Case) -> Self {
        let has_tools = case.tool_calls.iter().any(|call| call.loads_skill.is_none())
            || case.context.iter().any(|turn| turn.role == Speaker::Tool);
        let delivery = case.tool_calls.iter().position(|call| delivers_answer(call, case));
        let at = has_tools.then(|| delivery.unwrap_or(case.tool_calls.len()));
        Self { case, at, until: None, is_detailed: false }
    }

    /// Just before the step that the user objected to, or else the last one.
    pub fn last(case: &'a Case) -> Self {
        let objected =
            own_calls(case).find(|(_, c)| case.is_complaint() && c.intervention.is_some());
        let call = objected.or_else(|| own_calls(case).next_back().filter(|_| !has_answer(case)));
        call.map_or_else(|| Self::answer(case), |(at, _)| Self::before(case, at))
    }

    /// Just before the last call, from where a replay has the longest past and may take most steps.
    pub fn dearest(case: &'a Case) -> Self {
        own_calls(case)
            .next_back()
            .map_or_else(|| Self::answer(case), |(at, _)| Self::before(case, at))
    }

    /// Just before the first call of another kind than `step`, preferably one that changes
    /// something, or else before the answer.
    pub(crate) fn besides(case: &'a Case, step: &Step) -> Self {
        let others = own_calls(case).filter(|(_, call)| !step.is_taken_by(call));
        let other = others.min_by_key(|(_, call)| !is_change(call));
        other.map_or_else(|| Self::last(case), |(at, _)| Self::before(case, at))
    }

    /// The call that the recording goes on with, unless it goes on with the answer.
    pub fn call(&self) -> Option<&'a ToolCall> {
        self.case.tool_calls.get(self.at?).filter(|call| !delivers_answer(call, self.case))
    }

    /// How many of the case's calls lie in the past.
    pub fn position(&self) -> usize {
        self.at.unwrap_or(0)
    }

    /// Whether a replay from here takes only the next few steps.
    pub fn is_stepwise(&self) -> bool {
        self.at.is_some()
    }

    /// Whether a replay from here is to take `step`.
    pub fn leads_to(&self, step: &Step) -> bool {
        match (self.at, self.call()) {
            (None, _) => step.first_in(self.case).is_some(),
            (_, Some(call)) => step.is_taken_by(call),
            (_, None) => *step == Step::Answer,
        }
    }
}

impl<'a> Focus<'a> {
    /// Where each case is cut.
    pub(crate) fn cuts(self, cases: &[&'a Case]) -> Vec<Cut<'a>> {
        let mentions = match self {
            Self::Step(step) => {
                let cut = |&case| step.first_in(case).unwrap_or_else(|| Cut::last(case));
                return cases.iter().map(cut).collect();
            }
            Self::Change(texts) => Mentions::of(texts),
        };
        cases.iter().map(|case| mentions.cut(case)).collect()
    }
}

/// The words of the changed lines, and of the headings above them, with how often each stands.
struct Mentions {
    lines: HashMap<String, usize>,
    headings: HashMap<String, usize>,
}

impl Mentions {
    fn of([old, new]: [&str; 2]) -> Self {
        let bare = |line| skillopt_store::markdown::without_bullet(line).trim();
        let mut this = Self { lines: HashMap::new(), headings: HashMap::new() };
        for (text, other) in [(old, new), (new, old)] {
            let same: HashSet<_> = other.lines().map(bare).collect();
            let mut above: Vec<(usize, &str)> = Vec::new();
            for line in text.lines() {
                let level = line.len() - line.trim_start_matches('#').len();
                if level > 0 {
                    above.retain(|&(outer, _)| outer < level);
                    above.push((level, line));
                }
                if !same.contains(bare(line)) {
                    count(&mut this.lines, line);
                    above.iter().for_each(|(_, heading)| count(&mut this.headings, heading));
                }
            }
        }
        this
    }

    fn cut<'a>(&self, case: &'a Case) -> Cut<'a> {
        let of_answer: usize = ANSWER_WORDS.iter().map(|word| times(&self.lines, word)).sum();
        let call = match most_named(case, &self.lines, |_| true) {
            Some((named, at)) if named > of_answer => Some(at),
            _ if of_answer > 0 && has_answer(case) => return Cut::answer(case),
            _ => most_named(case, &self.headings, is_change).map(|(_, at)| at),
        };
        call.map_or_else(|| Cut::last(case), |at| Cut::before(case, at))
    }
}

fn count(counts: &mut HashMap<String, usize>, line: &str) {
    words(line).into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
}

/// How often `word` stands, with any ending: `commit` also counts `committing`.
fn times(counts: &HashMap<String, usize>, word: &str) -> usize {
    let stem = word.strip_suffix('e').filter(|stem| stem.len() > 3).unwrap_or(word);
    let is_form = |said: &&String| *said == word || (stem.len() > 3 && said.starts_with(stem));
    counts.iter().filter(|(said, _)| is_form(said)).map(|(_, times)| times).sum()
}

/// The first call of the action that is named most, and how often that is. Of equals the later
/// action wins, since a rule that names two, as in "test before you commit", holds at the second.
fn most_named(
    case: &Case,
    counts: &HashMap<String, usize>,
    wanted: impl Fn(&ToolCall) -> bool,
) -> Option<(usize, usize)> {
    let mut seen = HashSet::new();
    let named = own_calls(case).filter(|(_, call)| wanted(call)).filter_map(|(at, call)| {
        let new = actions(call).into_iter().filter(|action| seen.insert(action.clone()));
        let most = new.map(|action| words(&action).iter().map(|word| times(counts, word)).sum());
        Some((most.max().filter(|&named| named > 0)?, at))
    });
    named.max()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn case(id: &str, commands: &[&str]) -> Case {
        let call = |command: &&str| ToolCall::new("Bash", json!({"command": command}), "ok");
        let tool_calls = commands.iter().map(call).collect();
        Case { id: id.into(), tool_calls, ..Case::new("Commit this.", "Committed.") }
    }

    #[test]
    fn a_change_is_replayed_at_the_step_that_it_speaks_of() {
        let case = case("a", &["git status", "go test ./...", "git add a.go", "git commit -m x"]);
        let at = |old: &str, line: &str| {
            Focus::Change([old, &format!("{old}- {line}\n")]).cuts(&[&case])[0].position()
        };
        assert_eq!(at("# Work\n", "Run the tests before committing."), 3);
        assert_eq!(at("# Work\n", "Quote the paths of git add."), 2);
        assert_eq!(at("# Work\n", "Be calm."), 4);
        assert_eq!(at("# Commits\n## Header\n", "Keep it under 50 characters."), 3);
        assert_eq!(at("# Commits\n", "End your reply with the hash."), 4);
    }

    #[test]
    fn a_step_is_as_narrow_as_other_tasks_bear_out() {
        let cases = [case("a", &["git add my notes.md", "wc my a.md"]), case("b", &["git add b"])];
        assert_eq!(Steps::of(&cases).step("git add my"), Step::Call("git add".into()));
        assert_eq!(Steps::of(&cases).step("wc my"), Step::Call("wc".into()));
    }

    #[test]
    fn work_from_before_the_skill_was_loaded_is_no_step_of_its_own() {
        let mut case = case("a", &["git commit -m early", "load", "git commit -m late"]);
        (case.skill, case.tool_calls[1].loads_skill) = (Some("ship".into()), Some("ship".into()));
        let step = Step::Call("git commit".into());
        assert_eq!(step.first_in(&case).map(|cut| cut.position()), Some(2));
    }

    #[test]
    fn a_call_that_sends_the_answer_is_the_answer() {
        let mut case = case("a", &["cat feed.md"]);
        case.output = "Chips are up and rates are down today.".into();
        case.tool_calls.push(ToolCall::new("message", json!({"text": case.output}), "sent"));
        let cut = Cut::answer(&case);
        assert_eq!((cut.position(), cut.leads_to(&Step::Answer)), (1, true));
    }
}
