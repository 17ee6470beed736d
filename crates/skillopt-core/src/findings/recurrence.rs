//! Whether a finding has come back since an edit for it was kept.

use std::fmt;

use serde::Serialize;
use skillopt_eval::Step;
use skillopt_store::text::count;

use super::{FindingKind, Group, Groups, Subject};
use crate::evidence::Evidence;
use crate::history::{History, Keep};

/// How often a finding happened before its last kept edit, and since, among the newest tasks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Recurrence {
    /// Before the edit.
    pub before: Chances,
    /// Since.
    pub since: Chances,
}

/// The tasks in which a finding could have happened, and did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Chances {
    /// The tasks that reached its step.
    pub chances: usize,
    /// Those in which it happened.
    pub times: usize,
}

impl Recurrence {
    pub(super) fn of(group: &Group, keeps: &[Keep<'_>], evidence: &Evidence) -> Option<Self> {
        let (kept, step, mut all) = (group.keeps(keeps).last()?.at, group.step()?, Self::default());
        for task in evidence.tasks() {
            // A task that began before the edit may go on after it.
            for (is_since, side) in [(false, &mut all.before), (true, &mut all.since)] {
                let is_then =
                    |at: &&usize| (evidence.turns[**at].timestamp >= Some(kept)) == is_since;
                let mut turns = task.iter().filter(is_then);
                let happened =
                    turns.clone().any(|&at| group.moments.iter().any(|it| it.turn == at));
                let could =
                    happened || turns.any(|&at| step.first_in(&evidence.turns[at]).is_some());
                side.times += usize::from(happened);
                side.chances += usize::from(could);
            }
        }
        Some(all)
    }
}

impl Subject {
    /// Each finding that has happened again since its last kept edit: what identifies that return,
    /// and the counts. It quotes no chat.
    pub(crate) fn recurred(&self, groups: &Groups, history: &History) -> Vec<(String, String)> {
        let keeps = history.keeps();
        let of = |group: &Group| {
            let counts =
                Recurrence::of(group, &keeps, &self.evidence).filter(|it| it.since.times > 0)?;
            Some((format!("{} {}", group.id, group.keeps(&keeps).count()), counts.to_string()))
        };
        groups.listed.iter().filter_map(of).collect()
    }
}

impl fmt::Display for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { before, since } = self;
        let (times, tasks) = (count(before.times, "time"), count(before.chances, "task"));
        write!(f, "{times} in {tasks} before, {} in {} since", since.times, since.chances)
    }
}

/// What would enforce a need that prose has failed to, in the host of its newest case.
pub(super) fn enforcement(group: &Group, evidence: &Evidence) -> String {
    let host = evidence.turns[group.moments[0].turn].extra.get("host").and_then(|it| it.as_str());
    let is_call = matches!(group.step(), Some(Step::Call(_)));
    let means = match (host, is_call) {
        _ if group.kind == FindingKind::MissedTrigger => {
            "A line in the instruction file that says when to load the skill, or a hook that names it,"
        }
        (Some("claude-code"), true) => {
            "A `PreToolUse` hook or a permission rule in `.claude/settings.json`"
        }
        (Some("claude-code"), false) => {
            "A `Stop` hook in `.claude/settings.json` that checks the answer"
        }
        (Some("codex"), true) => {
            "A rule in `.codex/rules` that forbids the command, or a git hook,"
        }
        (_, true) => {
            "A hook in your host that refuses the call, or a script that makes it rightly,"
        }
        (_, false) => "A hook in your host that checks each answer",
    };
    format!(
        "Two wordings of this rule were in view and were broken, so prose is not working. {means} would enforce it."
    )
}
