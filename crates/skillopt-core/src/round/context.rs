//! What the stages of an experiment read. None of them changes it.

use skillopt_eval::Evaluator;
use skillopt_eval::guard::Guards;
use skillopt_model::session::{Seed, Session};

use super::Subject;
use super::source::Source;
use super::stages::Start;
use crate::history::History;
use crate::replay::Harness;
use crate::{Job, Models, Optimizer, Spent, Workspace};

pub(super) struct Context<'a> {
    pub workspace: &'a Workspace,
    pub models: &'a Models,
    pub subject: &'a Subject,
    pub history: &'a History,
    pub source: &'a Source,
    pub session: &'a Session,
    pub harness: &'a Harness<'a>,
    pub evaluator: Evaluator<'a>,
    pub guards: Guards<'a>,
    pub number: u32,
    pub seed: Seed,
    /// What reading the round's moments has cost.
    pub earlier: Spent,
    pub unattended: bool,
    /// Whether the skill's owner vouches for the edit.
    pub vouched: bool,
    /// Whether a replay really carries out what the skill says.
    pub has_real_agent: bool,
}

impl Optimizer {
    pub(super) fn context<'a>(
        &'a self,
        subject: &'a Subject,
        source: &'a Source,
        Start { round, history, identity }: Start<'a>,
        earlier: Spent,
        session: &'a Session,
        harness: &'a Harness<'a>,
    ) -> Context<'a> {
        let Subject { live, metrics, evidence, .. } = subject;
        let own_lines = history.own_lines(live).into_iter().map(|(_, line)| line).collect();
        Context {
            workspace: &self.workspace,
            models: &self.models,
            subject,
            history,
            source,
            session,
            harness,
            evaluator: harness.evaluator(session, metrics, &evidence.turns),
            guards: live.guards(&evidence.turns, own_lines),
            number: identity.number,
            seed: identity.seed,
            earlier,
            unattended: round.unattended,
            vouched: round.vouched && round.candidate.is_some() && !round.unattended,
            has_real_agent: subject.listing.is_none() && !self.uses_actor_for(&subject.skill),
        }
    }
}

impl Subject {
    /// Whether a model checks edits against the rules of `SOUL.md`.
    pub(super) fn checks_rules(&self, models: &Models) -> bool {
        self.limits.needs_check() && models.has(Job::Judge)
    }
}

impl Context<'_> {
    pub fn has_unchecked_rules(&self) -> bool {
        self.subject.limits.has_rules() && !self.subject.checks_rules(self.models)
    }

    /// A model's words without secrets or quotes from the chats.
    pub fn for_the_log(&self, text: &str) -> String {
        self.guards.quotes.scrub(&self.workspace.redactor.text(text))
    }
}
