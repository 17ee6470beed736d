//! What `status` says. The terminal, the JSON and the dashboard show these values as they are.

use std::fmt;

use serde::{Deserialize, Serialize};
use skillopt_store::text::count;

use crate::rank::Rates;
use crate::{Error, Limits, Pulse, Rewrite};

/// A workspace at a glance.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// What most needs a person, in a few words.
    pub summary: String,
    /// What they can do about it. A command in it stands in backticks.
    pub next: Option<String>,
    /// What `SOUL.md` allows.
    pub limits: Limits,
    /// Rounds that began to spend today.
    pub rounds_today: usize,
    /// Tokens spent today.
    pub tokens_today: u64,
    /// The cap on those.
    pub tokens_per_day: u64,
    /// When the heartbeat last ran, and what troubles it.
    pub heartbeat: Pulse,
    /// Worst first. Skills that no user has reacted to come last.
    pub skills: Vec<SkillStatus>,
    /// Bad lines, dead links and broken skills. None of them stops the rest.
    pub problems: Vec<Error>,
}

/// One skill's standing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillStatus {
    /// Its name.
    pub name: String,
    /// The folder of its records: `eval/cases.jsonl`, `experiments/log.md` and the rest.
    #[serde(default)]
    pub data_dir: String,
    /// How many cases it has, with the tests in its `evals/evals.json`.
    pub cases: usize,
    /// How many of them are complaints about this skill's work: those that a model found to be,
    /// and unread ones that the rules are sure of.
    pub complaints: usize,
    /// How many of its [findings](Optimizer::findings) have no kept edit yet.
    pub findings: usize,
    /// The live version's last score, unless the metrics or the judge have changed since.
    pub baseline_score: Option<f64>,
    /// Its users' reactions, if there are any.
    #[serde(flatten)]
    pub rates: Option<Rates>,
    /// Whether a round that names no skill could pick it.
    pub state: State,
    /// Whether its wins are staged, because calibration found its metrics to run against its users.
    pub needs_review: bool,
    /// The titles of the sections that no edit may touch.
    pub protected: Vec<String>,
    /// Someone else's rewrite, if the live text comes from one.
    pub rewrite: Option<Rewrite>,
    /// All that in words.
    pub note: String,
    /// What a person can do about it now. A command in it stands in backticks.
    pub next: Option<String>,
}

/// Whether a skill is ready for a round, or what it waits for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// A round can run.
    Ready,
    /// A round is running on it.
    Running,
    /// A round would not start now, for want of a model, a command or budget.
    Blocked,
    /// It has fewer cases than `min_cases`.
    TooFewCases,
    /// Nobody has complained.
    Content,
    /// It has reached its `target_score`, and nobody has complained since.
    AtTarget,
    /// Its last rounds led nowhere and no case has arrived since, or all of it is protected.
    Waiting,
    /// An edit waits for `accept` or `reject`.
    InReview,
    /// Its mode is `observe`.
    Observing,
    /// Its mode is `exclude`.
    Excluded,
    /// Its files cannot be used.
    #[default]
    Broken,
}

impl SkillStatus {
    /// Gives it a state, and a note that starts with `headline`.
    pub(super) fn set_state(&mut self, state: State, headline: String, next: Option<String>) {
        self.next = next;
        let review = "its metrics run against its users, so wins wait for review";
        let rewrite = self.rewrite.as_ref().map(|rewrite| match &rewrite.measured {
            Some(m) => {
                format!("rewritten: {} ({:.2} to {:.2})", m.effect, m.old_score, m.new_score)
            }
            None => "rewritten, not measured".into(),
        });
        let protected = format!("protected: {}", self.protected.join(", "));
        let parts = [
            Some(headline),
            self.needs_review.then(|| review.into()),
            rewrite,
            (!self.protected.is_empty()).then_some(protected),
        ];
        (self.state, self.note) =
            (state, parts.into_iter().flatten().collect::<Vec<_>>().join("; "));
    }
}

impl Status {
    /// The one thing that most needs a person, and what they can do about it.
    pub(super) fn sum_up(&mut self) {
        let those = |state| self.skills.iter().filter(move |row| row.state == state);
        let said = |state, noun, [one, many]: [&str; 2], rest: &str| {
            let (first, number) = (those(state).next()?, those(state).count());
            let verb = if number == 1 { one } else { many };
            Some((format!("{} {verb} {rest}", count(number, noun)), first.next.clone()))
        };
        let most_pressing = said(State::InReview, "edit", ["waits", "wait"], "for your review")
            .or_else(|| said(State::Running, "round", ["is", "are"], "running"))
            .or_else(|| said(State::Ready, "skill", ["is", "are"], "ready for a round"))
            .or_else(|| said(State::Blocked, "skill", ["is", "are"], "held up"));
        let used = self.skills.iter().filter(|row| row.cases > 0);
        (self.summary, self.next) = most_pressing.unwrap_or_else(|| match used.clone().next() {
            Some(_) => {
                let later = || "go on using your agent, and correct it as usual".into();
                let next = used.clone().find_map(|row| row.next.clone()).unwrap_or_else(later);
                ("No skill is due for a round".into(), Some(next))
            }
            None if self.skills.is_empty() => {
                let next = "put a folder with a SKILL.md under skills/, or try `skillopt demo`";
                ("There are no skills yet".into(), Some(next.into()))
            }
            None => ("There are no cases to learn from yet".into(), Some(IMPORT.into())),
        });
    }
}

pub(super) const IMPORT: &str = "use your agent, and `skillopt import` then reads its new chats";

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ready => "ready",
            Self::Running => "in a round",
            Self::Blocked => "held up",
            Self::TooFewCases => "gathering cases",
            Self::Content => "nothing to fix",
            Self::AtTarget => "at its target score",
            Self::Waiting => "waiting",
            Self::InReview => "in review",
            Self::Observing => "only recording",
            Self::Excluded => "excluded",
            Self::Broken => "broken",
        })
    }
}
